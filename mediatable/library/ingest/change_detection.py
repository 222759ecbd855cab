"""Comparing the rows of a library with the files on disk, by size and modification time."""

import os
import stat
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from mediatable.library.entities.paths import PathIndex
from mediatable.library.storage.table import Table
from mediatable.media.metadata.takeout import get_takeout_paths
from mediatable.media.sidecar_paths import get_sidecar_paths
from mediatable.utils.arrays import Bools, Ints
from mediatable.utils.files import clamp_time
from mediatable.utils.foreground import FOREGROUND_GATE

STAT_BATCH_SIZE = 200_000


class FoundFile(NamedTuple):
    """A file as a scan saw it."""

    directory: bytes
    name: bytes
    size: int
    modified: int
    sidecar_digest: int
    device: int
    inode: int

    @property
    def path(self) -> bytes:
        return os.path.join(self.directory, self.name)


type FilePredicate = Callable[[FoundFile], bool]


def get_device_digest(status: os.stat_result) -> int:
    """Return the non-zero value of the `device` column for the file system in `status`."""
    return status.st_dev % 0xFFFF_FFFF + 1


def _get_inode_digest(status: os.stat_result) -> int:
    return status.st_ino % 0xFFFF_FFFF + 1


def _get_takeout_candidates(path: bytes, json_names: Collection[bytes] | None) -> list[bytes]:
    if json_names is None:
        return get_takeout_paths(path)
    candidates = get_takeout_paths(path) if json_names else []
    return [candidate for candidate in candidates if os.path.basename(candidate) in json_names]


def stat_file(
    directory: bytes,
    name: bytes,
    check_sidecars: bool = True,
    json_names: Collection[bytes] | None = None,
) -> FoundFile:
    """Describe the file `name` in `directory`. Raise OSError if it is not a regular file.

    XMP sidecars are looked for if `check_sidecars`. Google Takeout's are looked for among the
    directory's `json_names` or, if those are unknown, on disk.
    """
    FOREGROUND_GATE.wait()
    path = os.path.join(directory, name)
    status, digest = os.stat(path), 0
    if not stat.S_ISREG(status.st_mode):
        raise OSError("Not a file")
    xmp_paths = get_sidecar_paths(path) if check_sidecars else ()
    for sidecar_path in (*xmp_paths, *_get_takeout_candidates(path, json_names)):
        with suppress(OSError):
            sidecar = os.stat(sidecar_path)
            length_difference = len(sidecar_path) - len(path)
            digest ^= (sidecar.st_mtime_ns + sidecar.st_size + length_difference) % (1 << 63)
    modified = clamp_time(status.st_mtime_ns)
    return FoundFile(
        directory,
        name,
        status.st_size,
        modified,
        digest,
        get_device_digest(status),
        _get_inode_digest(status),
    )


def is_on_mounted_device(path: bytes, device: int) -> bool:
    """Return whether the closest existing ancestor of `path` is on the file system `device`.

    If so, a file that is missing at `path` was deleted or moved; if not, its drive is unplugged.
    """
    while (parent := os.path.dirname(path)) != path:
        with suppress(OSError):
            return get_device_digest(os.stat(parent)) == device
        path = parent
    return False


class FileChangeTracker:
    """Records, for one scan of `table`, which rows' files are unchanged, changed or missing.

    A row whose path has a different file is left undecided until that file `is_finished`.
    """

    def __init__(self, table: Table, is_finished: FilePredicate = lambda _: True) -> None:
        self.table, self._is_finished = table, is_finished
        self.undecided_sizes: set[int] = set()
        """The file sizes of the undecided rows, whose pictures may have moved."""
        self.unchanged_mask = np.zeros(table.row_count, bool)
        self.displaced_mask = np.zeros(table.row_count, bool)
        """The rows whose file is missing or different."""
        self.replacement_files: dict[int, FoundFile] = {}
        """The different files, by the row whose path they have."""
        self.updated_files: dict[int, FoundFile] = {}
        """The unchanged files whose sidecars, device or inode differ from their row's."""
        self._sizes, self._times = table["size"], table["modified"]
        self._sidecars, self._devices = table["sidecar"], table["device"]
        self._inodes = table["inode"]
        self._listings: dict[bytes, set[bytes]] = {}
        self._has_displaced_size: dict[int, bool] = {}

    def compare(self, row: int, file: FoundFile | None) -> None:
        """Record that `file`, or with None nothing, is at the path of `row`."""
        if file and file.size == self._sizes.item(row) and file.modified == self._times.item(row):
            inode = self._inodes.item(row)
            # Among files of equal size and time, another inode may mean another picture.
            if inode in (file.inode, 0) or not self._ambiguous_mask[row]:
                self.unchanged_mask[row] = True
                stored = self._sidecars.item(row), self._devices.item(row), inode
                if (file.sidecar_digest, file.device, file.inode) != stored:
                    self.updated_files[row] = file
                return
        if file and not self._is_finished(file):
            self.undecided_sizes.add(self._sizes.item(row))
            return
        self.displaced_mask[row] = True
        if file:
            self.replacement_files[row] = file

    @cached_property
    def _ambiguous_mask(self) -> Bools:
        """The rows whose size and time a row with other contents has too."""
        stamps = self._times.view(np.uint64) * np.uint64(0x9E37_79B9_7F4A_7C15) + self._sizes.view(
            np.uint64
        )
        order = np.argsort(stamps)
        sorted_stamps, fingerprints = stamps[order], self.table["fingerprint"][order]
        differs = (sorted_stamps[1:] == sorted_stamps[:-1]) & (
            fingerprints[1:] != fingerprints[:-1]
        )
        return np.isin(stamps, sorted_stamps[1:][differs])

    def check(self, directory: bytes, rows: Ints) -> None:
        """Compare those of `rows`, all in `directory`, that were not compared yet."""
        is_compared = self.unchanged_mask[rows] | self.displaced_mask[rows]
        rows = rows[~is_compared & (self.table["parent"][rows] == 0)]
        if not len(rows) or not directory:  # A row without a directory is retired.
            return
        # The listing has a name's true case, even where the file system ignores case.
        if directory not in self._listings:
            self._listings[directory] = set()
            with suppress(OSError):
                self._listings[directory] = set(os.listdir(directory))
        if not (listing := self._listings[directory]):
            self.displaced_mask[rows] = True
            return
        for row, name in zip(rows.tolist(), self.table.texts["name"].take(rows), strict=True):
            file = None
            with suppress(OSError):
                file = stat_file(directory, name, True, listing) if name in listing else None
            self.compare(row, file)

    def check_row(self, row: int) -> None:
        """Compare `row`, unless it was compared already."""
        self.check(self.table.texts["folder"][row], np.array([row]))

    @cached_property
    def _size_index(self) -> tuple[Ints, Ints]:
        order = np.argsort(self._sizes)
        return order, self._sizes[order]

    def has_displaced_row(self, size: int) -> bool:
        """Return whether a file of `size` bytes could be a known one that has moved."""
        if not self.table.row_count:
            return False
        if size not in self._has_displaced_size:
            order, sizes = self._size_index
            rows = order[sizes.searchsorted(size) : sizes.searchsorted(size, "right")]
            for row in rows.tolist():
                self.check_row(row)
            self._has_displaced_size[size] = bool(self.displaced_mask[rows].any())
        return self._has_displaced_size[size] or size in self.undecided_sizes


def find_stale_rows(table: Table, rows: Ints) -> Ints:
    """Return those of `rows` whose path does not hold what `table` says, with one stat each.

    Rows in a directory that does not exist are skipped: their paths lead to no picture.
    """
    stale_rows, directory_exists, index = list[int](), cache(os.path.isdir), PathIndex(table)

    def is_current(row: int, path: bytes) -> bool:
        try:
            status = os.stat(path)
        except OSError:
            return bool(offline[row])
        if offline[row]:  # Its path is accounted for if it is the current path of another row.
            holder = index.find_row(*os.path.split(path))
            return holder is not None and not offline[holder] and is_current(holder, path)
        return (
            status.st_size == sizes.item(row)
            and clamp_time(status.st_mtime_ns) == times.item(row)
            and inodes.item(row) in (0, _get_inode_digest(status))
        )

    offline, sizes, times, inodes = (table[key] for key in ("offline", "size", "modified", "inode"))
    if len(rows) > table.row_count // 2:  # One test for each directory, and not for each row.
        rows = rows[table.texts["folder"].match_predicate(directory_exists)[rows]]
    for chunk in np.array_split(rows, len(rows) // STAT_BATCH_SIZE + 1):
        directories = table.texts["folder"].take(chunk)
        chunk = chunk[np.fromiter(map(directory_exists, directories), bool, len(chunk))]
        pairs = zip(chunk.tolist(), table.get_paths(chunk), strict=True)
        stale_rows += [row for row, path in pairs if not is_current(row, path)]
    return np.array(stale_rows, np.int64)
