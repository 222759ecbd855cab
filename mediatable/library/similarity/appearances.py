"""Appearance records: a small thumbnail for each row, to recognise an edited file by.

They are in one file beside the signatures. Each record starts with the fingerprint of the file
that it was made from, so a stale or unwritten record is never used and no fsync is needed.
"""

from contextlib import suppress
from pathlib import Path

import numpy as np

from mediatable.library.entities.shots import get_file_rows
from mediatable.library.similarity.signatures import write_row_entries
from mediatable.library.storage.layout import get_backups_directory, get_signatures_directory
from mediatable.library.storage.table import Table
from mediatable.library.storage.transaction import Transaction
from mediatable.utils.arrays import Ints, UInt8s, UInt64s
from mediatable.utils.integer_sets import match_members

ARCHIVE_NAME = "appearances.uint8"
"""The records of all files that ever had decisions in a backup, which all backups share."""
THUMBNAIL_SIZE = 32
THUMBNAIL_BYTES = THUMBNAIL_SIZE**2
RECORD_DTYPE = np.dtype([("fingerprint", "<u8"), ("thumbnail", f"V{THUMBNAIL_BYTES}")])


def _get_path(library_path: Path, table: Table) -> Path:
    return get_signatures_directory(library_path) / f"{table.records['id']}-appearance.uint8"


def save_appearances(
    transaction: Transaction,
    library_path: Path,
    rows: Ints,
    fingerprints: UInt64s,
    thumbnails: bytes,
) -> None:
    """Store the concatenated `thumbnails` of `rows`, whose files have these `fingerprints`."""
    if len(rows):
        records = np.empty(len(rows), RECORD_DTYPE)
        records["fingerprint"] = fingerprints
        records["thumbnail"] = np.frombuffer(thumbnails, RECORD_DTYPE["thumbnail"])
        path = _get_path(library_path, transaction.table)
        write_row_entries(path, library_path, rows, records, sync=False)
        transaction.set_cells("appearance", rows, True)


def read_appearances(library_path: Path, table: Table, rows: Ints) -> tuple[Ints, UInt8s]:
    """Return those of `rows` that have a thumbnail of their current file, and the thumbnails."""
    records = np.zeros(0, RECORD_DTYPE)
    with suppress(OSError):
        mapped = np.asarray(_map_records(_get_path(library_path, table)))
        rows = rows[rows < len(mapped)]
        records = mapped.take(rows)
    rows = rows[: len(records)]
    fingerprints = table["fingerprint"][get_file_rows(table, rows)]
    is_valid = (records["fingerprint"] == fingerprints) & (fingerprints != 0)
    if not is_valid.all():
        rows, records = rows[is_valid], records[is_valid]
    thumbnails = records["thumbnail"][:, None].view(np.uint8)
    return rows, thumbnails.reshape(-1, THUMBNAIL_SIZE, THUMBNAIL_SIZE)


def read_appearance(library_path: Path, table: Table, row: int) -> bytes:
    """Return the thumbnail of `row`, or nothing if there is none for its current file."""
    return read_appearances(library_path, table, np.array([row]))[1].tobytes()


def archive_appearances(library_path: Path, table: Table, rows: Ints) -> None:
    """Append the records of `rows` to the archive among the backups, unless it has them."""
    archive_path = get_backups_directory(library_path) / ARCHIVE_NAME
    rows = rows[table["appearance"][rows]]
    archive = _map_records(archive_path)
    rows = rows[~match_members(table["fingerprint"][rows], archive["fingerprint"])]
    records = _map_records(_get_path(library_path, table))
    rows = rows[rows < len(records)]
    if len(rows := rows[records["fingerprint"][rows] == table["fingerprint"][rows]]):
        indices = len(archive) + np.arange(len(rows))
        write_row_entries(archive_path, library_path, indices, records[rows], sync=False)


def restore_appearances(transaction: Transaction, library_path: Path, backup_path: Path) -> None:
    """Give the file rows that lack an appearance theirs from the archive beside `backup_path`."""
    table, archive = transaction.table, _map_records(backup_path.with_name(ARCHIVE_NAME))
    indices = {value: index for index, value in enumerate(archive["fingerprint"].tolist())}
    rows = np.flatnonzero(
        ~table["appearance"] & (table["parent"] == 0) & (table["fingerprint"] > 0)
    )
    rows = rows[match_members(table["fingerprint"][rows], archive["fingerprint"])]
    records = archive[[indices[value] for value in table["fingerprint"][rows].tolist()]]
    save_appearances(
        transaction, library_path, rows, records["fingerprint"], records["thumbnail"].tobytes()
    )


def _map_records(path: Path) -> np.ndarray:
    count = path.stat().st_size // RECORD_DTYPE.itemsize if path.is_file() else 0
    return np.memmap(path, RECORD_DTYPE, "r", shape=count) if count else np.zeros(0, RECORD_DTYPE)
