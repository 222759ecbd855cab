"""Writing what a scan has seen of files into their rows."""

import time
from collections.abc import Sequence

from mediatable.library.ingest.change_detection import FoundFile
from mediatable.library.ingest.namesakes import compute_stem_keys
from mediatable.library.storage.transaction import Transaction
from mediatable.utils.arrays import Ints


def to_local_seconds(nanoseconds: int) -> float:
    """Convert a file time in `nanoseconds` since 1970 to seconds on the local clock."""
    seconds = max(nanoseconds // 1_000_000_000, 0)
    return seconds + time.localtime(seconds).tm_gmtoff


def assign_files(transaction: Transaction, rows: Ints, files: Sequence[FoundFile]) -> None:
    """Point `rows` at `files`, and mark them online."""
    directories, names = [file.directory for file in files], [file.name for file in files]
    columns = {
        "folder": directories,
        "name": names,
        "stem": compute_stem_keys(directories, names),
        "size": [file.size for file in files],
        "modified": [file.modified for file in files],
        "sidecar": [file.sidecar_digest for file in files],
        "device": [file.device for file in files],
        "inode": [file.inode for file in files],
        "date": [to_local_seconds(file.modified) for file in files],
    }
    for key, values in columns.items():
        transaction.set_cells(key, rows, values)  # type: ignore[arg-type]
    transaction.set_cells("offline", rows, False)


def append_files(transaction: Transaction, files: Sequence[FoundFile]) -> Ints:
    """Append a row for each of `files`, and return the rows."""
    rows = transaction.append_rows(len(files))
    assign_files(transaction, rows, files)
    transaction.set_cells("unmerged", rows, True)
    return rows


def assign_edited_files(transaction: Transaction, rows: Ints, files: Sequence[FoundFile]) -> None:
    """Point `rows` at `files`, which are new versions of their pictures.

    They keep their scores until they are scored again.
    """
    assign_files(transaction, rows, files)
    transaction.set_cells("read", rows, False)
    transaction.set_cells("fingerprint", rows, 0)
    transaction.set_cells("problem", rows, b"")
    transaction.set_cells("edited", rows, True)
