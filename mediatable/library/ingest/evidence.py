"""Storing the evidence by which a decided picture is recognised after a move or an edit."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from mediatable.library.entities.decisions import has_decisions
from mediatable.library.entities.shots import get_file_rows
from mediatable.library.ingest.relinking import read_fingerprint
from mediatable.library.similarity.appearances import save_appearances
from mediatable.library.storage.store import Store
from mediatable.library.storage.table import Table
from mediatable.library.storage.transaction import Transaction
from mediatable.scoring.messages import IdentifyResult, IdentifyTask
from mediatable.scoring.pool import Pool
from mediatable.utils.arrays import Ints
from mediatable.utils.files import read_file_stamp
from mediatable.utils.integer_sets import sort_distinct

MAX_DECODED_FILES = 1000
"""The most that one call of `save_evidence` decodes. The next import reads the rest."""


def save_evidence(store: Store, rows: Ints, get_pool: Callable[[], Pool]) -> None:
    """Read the files of those `rows` that lack an appearance, without running a model."""
    table = store.table
    rows = get_file_rows(table, rows)
    rows = sort_distinct(rows[~table["appearance"][rows] & ~table["offline"][rows]])
    rows = rows[~table.texts["problem"].non_empty_mask[rows] & np.isnan(table["time"][rows])]
    unread_rows = rows[MAX_DECODED_FILES:][table["fingerprint"][rows[MAX_DECODED_FILES:]] == 0]
    fingerprints = {row: read_fingerprint(table.get_path(row), lambda: None) for row in unread_rows}
    decoded_rows = [row for row in rows[:MAX_DECODED_FILES].tolist() if _is_current(table, row)]
    tasks = [IdentifyTask(row, table.get_path(row), ()) for row in decoded_rows]
    results = get_pool().identify_queue.run(tasks) if tasks else []
    if results or fingerprints:
        with store.transaction() as transaction:
            table, transaction.needs_backup = transaction.table, True
            fingerprints = {
                row: value for row, value in fingerprints.items() if _is_current(table, row)
            }
            transaction.set_cells("fingerprint", [*fingerprints], [*fingerprints.values()])
            current = {
                task.key: result
                for task, result in zip(tasks, results, strict=True)
                if task.path == table.get_path(task.key) and _is_current(table, task.key)
            }
            write_evidence(transaction, store.path, current)


def write_evidence(
    transaction: Transaction, library_path: Path, results: dict[int, IdentifyResult]
) -> None:
    """Store the fingerprint and appearance in each of `results`, which are by row."""
    infos = {row: result.file_info for row, result in results.items() if result.file_info}
    transaction.set_cells("fingerprint", [*infos], [info.fingerprint for info in infos.values()])
    stills = {row: info for row, info in infos.items() if results[row].appearance}
    transaction.set_cells("width", [*stills], [info.width for info in stills.values()])
    transaction.set_cells("height", [*stills], [info.height for info in stills.values()])
    fingerprints = np.array([info.fingerprint for info in stills.values()], np.uint64)
    thumbnails = b"".join(results[row].appearance for row in stills)
    save_appearances(transaction, library_path, np.array([*stills]), fingerprints, thumbnails)


def find_rows_lacking_evidence(table: Table) -> Ints:
    """Return the decided, decoded rows that have no appearance, as rows from format 1 have not."""
    mask = table["read"] & ~table["appearance"] & ~table["offline"] & ~table["removed"]
    rows = np.flatnonzero(mask)
    if not len(rows := rows[(table["parent"][rows] == 0) & (table["width"][rows] > 0)]):
        return np.zeros(0, np.int64)
    return np.compress(
        has_decisions(table, rows) & ~table.texts["problem"].non_empty_mask[rows], rows
    )


def request_evidence(transaction: Transaction) -> None:
    """Make the rows of `find_rows_lacking_evidence` pending, so that they are read again."""
    transaction.set_cells("read", find_rows_lacking_evidence(transaction.table), False)


def _is_current(table: Table, row: int) -> bool:
    return read_file_stamp(table.get_path(row)) == (table["size"][row], table["modified"][row])
