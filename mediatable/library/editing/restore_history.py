"""Restoring what a backup knows about earlier exports, so that later ones continue them.

This describes files outside the library. It is therefore merged, not replaced, and never undone.
"""

import numpy as np

from mediatable.library.entities.decisions import resolve_successors
from mediatable.library.entities.ratings import claim_file_ratings, detect_conflicts
from mediatable.library.entities.splits import decode_splits, find_first_splits, save_splits
from mediatable.library.storage.table import Table
from mediatable.library.storage.transaction import Transaction
from mediatable.utils.arrays import Ints

HISTORY_RECORD_PREFIXES = ("split", "mirror")
PREDECESSORS_KEY = "predecessors"
"""The record of the ids of the other libraries whose backups were restored into this one."""


def get_library_ids(table: Table) -> list[str]:
    """Return the id of `table`, followed by those of the libraries whose exports it continues."""
    return [table.records["id"], *table.records.get(PREDECESSORS_KEY, ())]


def restore_export_history(transaction: Transaction, backup: Table, rows: Ints) -> None:
    """Merge the export history of `backup`, whose rows are `rows` here, or negative if retired."""
    own_id, *predecessors = get_library_ids(transaction.table)
    predecessors = sorted({*predecessors, *get_library_ids(backup)} - {own_id})
    transaction.set_record(PREDECESSORS_KEY, predecessors or None)
    for key, layout in backup.get_records("mirror").items():
        transaction.set_record(key, transaction.get_record(key) or layout)
    _restore_splits(transaction, backup, rows)
    _restore_sidecar_state(transaction, backup, rows)


def _restore_splits(transaction: Transaction, backup: Table, rows: Ints) -> None:
    row_count = transaction.row_count
    for key, record in backup.get_records("split").items():
        target_rows = rows[resolve_successors(backup, np.arange(backup.row_count))]
        is_matched = target_rows >= 0
        current_splits = decode_splits(transaction.get_record(key), row_count)
        splits = find_first_splits(
            np.append(np.arange(row_count), target_rows[is_matched]),
            np.append(current_splits, decode_splits(record, backup.row_count)[is_matched]),
            row_count,
        )
        save_splits(transaction, key, splits)


def _restore_sidecar_state(transaction: Transaction, backup: Table, rows: Ints) -> None:
    """Mark the files that have sidecars, and tell exported ratings from the files' own."""
    sources = np.flatnonzero(backup["exported"] & (rows >= 0))
    sources = sources[~transaction.get_cells("exported", rows[sources])]
    targets = rows[sources]
    transaction.set_cells("exported", targets, True)
    file_ratings, codes = (
        transaction.get_cells("rating", targets),
        backup["rating-exported"][sources],
    )
    is_appended = targets >= transaction.table.row_count
    transaction.set_cells("rating-exported", targets[is_appended], codes[is_appended])
    claim_file_ratings(transaction, targets, codes, backup["rating"][sources])
    conflicts = np.where(
        is_appended,
        backup["rating-conflict"][sources],
        detect_conflicts(backup, sources, file_ratings, backup["stars"][sources]),
    )
    transaction.set_cells("rating-conflict", targets[conflicts], True)
