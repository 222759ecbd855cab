"""Finding the files that may be halves of one capture, by their directory and stem.

The column `stem` holds a digest of both, with the file's `FileKind` in its two lowest bits. It is
0 where it is yet to be computed.
"""

from collections.abc import Iterable
from enum import IntEnum
from functools import cached_property

import numpy as np
import xxhash

from mediatable.library.storage.table import Table
from mediatable.library.storage.transaction import Transaction
from mediatable.media.formats import RAW_EXTENSIONS, get_extension
from mediatable.media.sidecar_paths import get_stem
from mediatable.utils.arrays import Bools, Ints, UInt32s

KIND_BITS = np.uint32(3)
UNPAIRED_STEM_KEY = 4
"""The key of every file of `FileKind.OTHER`."""
CHUNK_SIZE = 50_000


class FileKind(IntEnum):
    """The part that a file can have in a stack. The lowest kind in a stack is its cover."""

    OTHER = 0
    STILL = 1
    RAW = 2
    VIDEO = 3


KINDS_BY_EXTENSION = {
    **dict.fromkeys((b".jpg", b".jpeg", b".heic", b".heif", b".hif"), FileKind.STILL.value),
    **dict.fromkeys(RAW_EXTENSIONS, FileKind.RAW.value),
    **dict.fromkeys((b".mov", b".mp4"), FileKind.VIDEO.value),
}


def compute_stem_keys(directories: Iterable[bytes], names: Iterable[bytes]) -> list[int]:
    """Return the cell of the column `stem` for each of `names` in its one of `directories`."""
    return [
        xxhash.xxh32_intdigest(directory + b"/" + get_stem(name).lower()) & ~3 | kind
        if (kind := KINDS_BY_EXTENSION.get(get_extension(name)))
        else UNPAIRED_STEM_KEY
        for directory, name in zip(directories, names, strict=True)
    ]


def fill_stem_keys(transaction: Transaction) -> None:
    """Compute the missing cells of the column `stem`, as after an upgrade or a relocation."""
    table = transaction.table
    rows = np.flatnonzero((table["stem"] == 0) & (table["parent"] == 0))
    for chunk in np.array_split(rows, len(rows) // CHUNK_SIZE + 1):
        paths = (table.texts[key].take(chunk) for key in ("folder", "name"))
        transaction.set_cells("stem", chunk, compute_stem_keys(*paths))


def get_file_kinds(table: Table, rows: Ints | slice = slice(None)) -> UInt32s:
    """Return the `FileKind` value of each of `rows`."""
    kinds: UInt32s = table["stem"][rows] & KIND_BITS
    return kinds


class Namesakes:
    """The pairs of a still and a *companion*, a RAW file or video, whose `stem` digests agree."""

    def __init__(self, table: Table) -> None:
        self.revision = table.revisions.get("stem")
        self._keys, self._kinds = table["stem"], get_file_kinds(table)

    @cached_property
    def pairs(self) -> tuple[Ints, Ints]:
        """The companion and the still of each pair. A row may be in several."""
        companions = np.flatnonzero(self._kinds > FileKind.STILL.value)
        if not len(companions):
            return companions, companions
        stills = np.flatnonzero(self._kinds == FileKind.STILL.value)
        stills = stills[np.argsort(self._keys[stills])]
        companions = companions[np.argsort(self._keys[companions])]
        still_keys = self._keys[stills]
        expected_keys = self._keys[companions] & ~KIND_BITS | FileKind.STILL.value
        starts = still_keys.searchsorted(expected_keys)
        counts = still_keys.searchsorted(expected_keys, "right") - starts
        indices = np.arange(counts.sum()) + np.repeat(starts - counts.cumsum() + counts, counts)
        return companions.repeat(counts), stills[indices]

    @cached_property
    def _mask(self) -> Bools:
        mask = np.zeros(len(self._keys) + 1, bool)
        mask[np.concatenate(self.pairs)] = True
        return mask

    def contains(self, rows: Ints) -> Bools:
        """Return whether each of `rows` is in a pair."""
        return self._mask.take(rows, mode="clip")

    def refresh(self, table: Table) -> Namesakes:
        """Return the namesakes of the later `table`, which are these unless a stem changed."""
        return self if table.revisions.get("stem") == self.revision else Namesakes(table)
