"""Undo and redo."""

from collections import deque
from typing import NamedTuple

import numpy as np

from mediatable.library.editing.bucket_editor import BucketEditor
from mediatable.library.editing.rating_editor import clear_obsolete_conflicts
from mediatable.library.editing.restore_history import HISTORY_RECORD_PREFIXES
from mediatable.library.entities.categories import CLASSES_KEY
from mediatable.library.entities.decisions import resolve_successors
from mediatable.library.entities.shots import get_child_rows, get_file_rows
from mediatable.library.entities.stack_decisions import (
    ChangedCells,
    copy_to_later_members,
    get_other_members,
)
from mediatable.library.storage.schema import get_key_prefix, is_decision
from mediatable.library.storage.store import Store
from mediatable.library.storage.table import Table
from mediatable.library.storage.transaction import EditFunction, Transaction
from mediatable.utils.arrays import Ints

MAX_ENTRIES = 1000


class UndoEntry(NamedTuple):
    label: str
    revert: EditFunction


class EditResult(NamedTuple):
    """A committed edit, undo or redo."""

    label: str
    rows: Ints
    """The rows that it changed."""


class UndoStack:
    """The edits made through one `store`. A method returns None if it changed nothing."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._undo_entries: deque[UndoEntry] = deque(maxlen=MAX_ENTRIES)
        self._redo_entries: deque[UndoEntry] = deque()

    @property
    def can_undo(self) -> bool:
        return bool(self._undo_entries)

    @property
    def can_redo(self) -> bool:
        return bool(self._redo_entries)

    def apply(self, label: str, edit: EditFunction) -> EditResult | None:
        """Commit `edit` as one step, which `label` describes."""
        with self._store.transaction() as transaction:
            edit(transaction)
            transaction.needs_backup = True
        if not transaction.changed_keys:
            return None
        self._undo_entries.append(UndoEntry(label, _make_inverse(transaction)))
        self._redo_entries.clear()
        return EditResult(label, transaction.changed_rows)

    def undo(self) -> EditResult | None:
        """Revert the last step."""
        return self._revert_last(self._undo_entries, self._redo_entries)

    def redo(self) -> EditResult | None:
        """Repeat the last step that was undone."""
        return self._revert_last(self._redo_entries, self._undo_entries)

    def _revert_last(self, source: deque[UndoEntry], target: deque[UndoEntry]) -> EditResult | None:
        if not source:
            return None
        with self._store.transaction() as transaction:
            source[-1].revert(transaction)
            transaction.needs_backup = True
        label = source.pop().label
        target.append(UndoEntry(label, _make_inverse(transaction)))
        return EditResult(label, transaction.changed_rows)


def _make_inverse(committed: Transaction) -> EditFunction:
    """Return an edit that reverts only what `committed` changed, so other edits survive."""
    undo_log = committed.undo_log[::-1]
    records = {
        key: (committed.table.records.get(key), value)
        for key, value in committed.records.items()
        if "/" in key and get_key_prefix(key) not in HISTORY_RECORD_PREFIXES
    }
    bucket_records = {
        key: records.pop(key) for key in [*records] if get_key_prefix(key) == "bucket"
    }
    refilled_buckets = {
        key: committed.table.records[key]
        for key, _, old_values in undo_log
        if get_key_prefix(key) == "bucket" and key in committed.table.records and old_values.any()
    }
    old_classes, new_classes = (
        r.get(CLASSES_KEY) for r in (committed.table.records, committed.records)
    )
    changed_paths = "moves" in committed.records
    retired_rows = any(change.key == "successor" for change in undo_log)
    decided_rows = [(key, rows) for key, rows, _ in undo_log if is_decision(key)]
    earlier_members = get_other_members(committed.table, decided_rows)
    uncut_rows = _select_uncut_rows(committed.table, decided_rows)

    def revert(transaction: Transaction) -> None:
        for key, stored_rows, old_values in undo_log:
            rows = stored_rows.astype(int)
            if is_decision(key) and not retired_rows:  # A scan may have merged rows since.
                rows = resolve_successors(transaction.table, rows)
            transaction.set_cells(key, rows, old_values)
        if not retired_rows:
            cells = [
                (key, resolve_successors(transaction.table, rows.astype(int)))
                for key, rows in decided_rows
            ]
            copy_to_later_members(transaction, cells, earlier_members)
            _copy_to_later_shots(transaction, cells, uncut_rows)
        for key, stored_rows, _ in undo_log:
            if key == "removed":  # A retired row has no file to come back to.
                rows = stored_rows.astype(int)
                transaction.set_cells(key, rows[transaction.get_cells("folder", rows) == b""], True)
        for key, (old_value, _) in records.items():
            transaction.set_record(key, old_value)
        if new_classes and transaction.get_record(CLASSES_KEY) == new_classes:
            transaction.set_record(CLASSES_KEY, old_classes)
        clear_obsolete_conflicts(transaction)
        # Members that return to a bucket that another process has deleted bring it back.
        deleted_buckets = {
            key: (record, None)
            for key, record in refilled_buckets.items()
            if transaction.get_record(key) is None
        }
        if bucket_records or deleted_buckets:
            BucketEditor(transaction).revert(bucket_records | deleted_buckets)
        if changed_paths:
            transaction.mark_paths_changed()

    return revert


def _select_uncut_rows(table: Table, cells: ChangedCells) -> Ints:
    """Return the rows in `cells` that are no shot: stills, and videos not yet cut into shots."""
    rows = np.concatenate([np.zeros(0, np.int64), *(rows for _, rows in cells)])
    rows = rows[rows < table.row_count]
    return rows.compress(np.isnan(table["time"][rows]))


def _copy_to_later_shots(transaction: Transaction, cells: ChangedCells, uncut_rows: Ints) -> None:
    """Copy `cells` to the shots that `uncut_rows` have got since, which inherited them."""
    children = get_child_rows(transaction.table) if len(uncut_rows) else uncut_rows
    parents = get_file_rows(transaction.table, children)
    is_later = np.isin(parents, uncut_rows)
    for key, rows in cells if is_later.any() else ():
        mask = is_later & np.isin(parents, rows)
        transaction.set_cells(key, children[mask], transaction.get_cells(key, parents[mask]))
