"""Recognising known files under other paths, by their contents."""

from collections.abc import Callable, Iterable

import numpy as np

from mediatable.library.entities.matching import Candidate, pair_by_key
from mediatable.library.ingest.change_detection import FoundFile
from mediatable.library.storage.table import Table
from mediatable.media.fingerprint import compute_fingerprint
from mediatable.utils.arrays import Ints


def read_fingerprint(path: bytes, checkpoint: Callable[[], None]) -> int:
    """Return the fingerprint of `path`, or 0 if it is unreadable. `checkpoint` may raise."""
    checkpoint()
    try:
        with open(path, "rb") as stream:
            return compute_fingerprint(stream, checkpoint)
    except OSError:
        return 0


def match_by_content(
    table: Table, files: Iterable[FoundFile], rows: Ints, checkpoint: Callable[[], None]
) -> dict[FoundFile, int]:
    """Pair `files` with those of `rows` that had the same contents, each at most once."""
    files, has_fingerprint = list(files), table["fingerprint"][rows] != 0

    def list_rows(selected_rows: Ints, *keys: str) -> Iterable[Candidate[int]]:
        columns = (np.asarray(table.get_cells(key, selected_rows), object) for key in keys)
        values = zip(*columns, strict=True)
        return zip(selected_rows.tolist(), table.get_paths(selected_rows), values, strict=True)

    sizes = set(table["size"][rows[has_fingerprint]].tolist())
    matches = pair_by_key(
        (
            (file, file.path, (file.size, read_fingerprint(file.path, checkpoint)))
            for file in files
            if file.size in sizes
        ),
        list_rows(rows[has_fingerprint], "size", "fingerprint"),
    )
    # A row that was never read has no fingerprint, so its size and time must do.
    matches |= pair_by_key(
        ((file, file.path, (file.size, file.modified)) for file in files if file not in matches),
        list_rows(rows[~has_fingerprint], "size", "modified"),
        keys_identify=False,
    )
    return matches
