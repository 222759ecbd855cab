"""A write-ahead journal of exported ratings, so that a killed export leaves none unrecorded.

Without it, a scan would take such a rating for the file's own, and the original would be lost.
"""

import os
from collections.abc import Mapping

import numpy as np

from mediatable.library.entities.ratings import claim_file_ratings, decode_rating
from mediatable.library.entities.shots import get_file_rows, include_child_rows
from mediatable.library.export.source_files import get_offline_reason
from mediatable.library.storage.store import Store
from mediatable.library.storage.transaction import Transaction
from mediatable.media.sidecar_paths import get_sidecar_paths
from mediatable.media.sidecars import load_sidecars
from mediatable.media.xmp_rating import read_added_rating, read_rating
from mediatable.utils.arrays import Ints

JOURNAL_KEY = "rating-journal"
"""The record of a [row, *JournalEntry] for each file whose sidecar an export may have changed."""

type JournalEntry = tuple[int, int]
"""The codes of the rating to export, which is 0 to take one back, and of the file's own."""


def update_journal(transaction: Transaction, entries: Mapping[int, JournalEntry | None]) -> None:
    """Add `entries` to the journal by row, and remove the rows whose entry is None."""
    journal = {row: entry for row, *entry in transaction.get_record(JOURNAL_KEY) or ()}
    record = [[row, *entry] for row, entry in {**journal, **entries}.items() if entry]
    transaction.set_record(JOURNAL_KEY, record or None)


def commit_entries(transaction: Transaction, entries: Mapping[int, JournalEntry]) -> None:
    """Record that the sidecars of the rows of `entries` were written."""
    rows = np.array([*entries], np.int64)
    codes, file_codes = np.array([*entries.values()], np.uint8).reshape(-1, 2).T
    transaction.set_cells("rating-exported", rows, codes)
    transaction.set_cells("rating-conflict", rows, False)
    # A scan may have read some of the new sidecars already.
    file_ratings = np.array([*map(decode_rating, file_codes.tolist())], np.float32)
    claim_file_ratings(transaction, rows, codes, file_ratings)
    copy_ratings_to_shots(transaction, rows)
    transaction.needs_backup |= bool(entries)


def copy_ratings_to_shots(transaction: Transaction, rows: Ints) -> None:
    """Give the later shots of the file `rows` their file's own rating and conflict flag."""
    shots = include_child_rows(transaction.table, rows)
    for key in ("rating", "rating-conflict"):
        cells = transaction.get_cells(key, get_file_rows(transaction.table, shots))
        transaction.set_cells(key, shots, cells)


def recover_journal(store: Store) -> None:
    """Commit the journal's entries whose sidecars were written, and discard the others.

    The entry of a file that cannot be reached stays, because its drive may come back.
    """
    if JOURNAL_KEY not in store.table.records:
        return
    with store.transaction(derived=True) as transaction:
        table, written_entries, checked_rows = transaction.table, {}, []
        for row, code, file_code in table.records.get(JOURNAL_KEY, ()):
            if not get_offline_reason(table, row) and os.path.isfile(path := table.get_path(row)):
                checked_rows.append(row)
                if _is_written(path, code, file_code):
                    written_entries[row] = code, file_code
        commit_entries(transaction, written_entries)
        update_journal(transaction, dict.fromkeys(checked_rows))


def _is_written(picture_path: bytes, code: int, file_code: int) -> bool:
    """Return whether the sidecars of `picture_path` are as an export of `code` leaves them."""
    for sidecar in load_sidecars(get_sidecar_paths(picture_path), skip_invalid=True):
        if (rating := read_rating(sidecar.xmp)) is not None:
            if code:
                return read_added_rating(sidecar.xmp) == decode_rating(code)
            return rating == decode_rating(file_code)
    return not code
