"""Deciding which picture each moved, changed or missing file is. A row is a picture, not a path.

In order of precedence, a file belongs to: the row that has its path, size and time; a displaced
row that has its fingerprint; a displaced row that had its path, if the worker finds it to be the
same picture. Any other file gets a new row.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from operator import eq

import numpy as np

from mediatable.library.entities.decisions import (
    copy_bucket_membership,
    has_decisions,
    resolve_successors,
    retire_rows,
)
from mediatable.library.entities.paths import PathIndex
from mediatable.library.entities.shots import (
    copy_parent_columns,
    copy_shot_rows,
    get_child_rows,
    get_file_rows,
)
from mediatable.library.ingest.change_detection import FileChangeTracker, FoundFile
from mediatable.library.ingest.evidence import write_evidence
from mediatable.library.ingest.file_rows import append_files, assign_edited_files, assign_files
from mediatable.library.ingest.identification import Identifier
from mediatable.library.ingest.relinking import match_by_content, read_fingerprint
from mediatable.library.storage.store import Store
from mediatable.library.storage.table import Table
from mediatable.library.storage.transaction import Transaction
from mediatable.scoring.messages import IdentifyResult
from mediatable.scoring.pool import Pool
from mediatable.utils.arrays import Ints

MAX_CANDIDATES = 4
"""The number of pictures that had a path, latest first, with which its new file is compared."""


@dataclass
class ScanChanges:
    """What a scan has changed in the library."""

    added_count: int = 0
    moved_count: int = 0
    edited_count: int = 0
    rows: list[int] = field(default_factory=list)
    """The rows of the files that it visited. A row may occur more than once."""


class Reconciler:
    """Resolves the differences that `tracker` has found, and adds them to `changes`."""

    def __init__(
        self,
        store: Store,
        tracker: FileChangeTracker,
        changes: ScanChanges,
        get_pool: Callable[[], Pool],
        checkpoint: Callable[[], None],
    ) -> None:
        self._store, self._tracker, self._changes = store, tracker, changes
        self._table, self._get_pool, self._checkpoint = tracker.table, get_pool, checkpoint

    @cached_property
    def _former_rows(self) -> dict[bytes, int]:
        column = self._table.texts["former"]
        rows = np.flatnonzero(column.non_empty_mask)
        return dict(zip(column.take(rows), rows.tolist(), strict=True))

    def needs_reconciling(self, file: FoundFile) -> bool:
        """Return whether `file`, whose path has no row, could be a known picture."""
        is_at_former_path = bool(self._former_rows) and file.path in self._former_rows
        return is_at_former_path or self._tracker.has_displaced_row(file.size)

    def reconcile(
        self,
        deferred_files: Iterable[FoundFile],
        accepts_new_file: Callable[[FoundFile], bool],
        derived: bool = False,
    ) -> None:
        """Give `deferred_files` and the changed files their rows, and mark missing rows offline.

        A file at an unknown path gets a new row only if `accepts_new_file`. Files are read before
        the library is locked; `derived` is passed to `Store.transaction`.
        """
        tracker, table, index = self._tracker, self._table, PathIndex(self._table)
        holders = {
            file: index.find_row(file.directory, file.name)
            for file in [*deferred_files, *tracker.replacement_files.values()]
        }
        for holder in holders.values():
            for row in self._get_previous_rows(holder):
                tracker.check_row(row)
        # A file that matches its own row is not the replacement of another row with that path.
        holders = {
            file: row for file, row in holders.items() if row is None or tracker.displaced_mask[row]
        }
        # This compares the rows of those sizes, among which a partial scan finds returned ones.
        sizes = [
            size for size in {file.size for file in holders} if tracker.has_displaced_row(size)
        ]
        returned_rows = self._find_returned_rows(index)
        returned_paths = set(table.get_paths(returned_rows))
        holders = {file: row for file, row in holders.items() if file.path not in returned_paths}
        displaced = np.flatnonzero(tracker.displaced_mask)
        moved = match_by_content(
            table, holders, displaced[np.isin(table["size"][displaced], sizes)], self._checkpoint
        )
        unmatched = {file: row for file, row in holders.items() if file not in moved}
        candidates = {
            file: [row for row in self._get_previous_rows(holder) if tracker.displaced_mask[row]]
            for file, holder in unmatched.items()
        }
        identifier = Identifier(self._store.path, table, self._get_pool)
        identified = identifier.identify(candidates, self._checkpoint)
        # An edited file whose original was kept under another name: both have the decisions.
        moved_rows = set(moved.values())
        edited = {file: match for file, match in identified.items() if match[0] not in moved_rows}
        source_rows = {file: row for file, (row, _) in identified.items() if file not in edited}
        source_rows |= self._find_returned_originals(unmatched.keys() - identified.keys())
        new_files = [
            file
            for file, holder in unmatched.items()
            if file not in edited and (holder is not None or accepts_new_file(file))
        ]
        with self._store.transaction(derived=derived) as transaction:
            # Another process may have reconciled some of the same rows and files meanwhile.
            is_current = np.zeros(transaction.row_count, bool)
            is_current[_filter_unmodified_rows(displaced, table, transaction.table)] = True
            index.update(transaction.table)

            def is_pending(file: FoundFile, row: int | None = None) -> bool:
                holder = index.find_row(file.directory, file.name)
                rows = [other for other in (holder, row) if other is not None]
                return holder == holders[file] and all(is_current[other] for other in rows)

            missing_rows = np.flatnonzero(is_current & ~transaction.table["offline"])
            transaction.set_cells("offline", missing_rows, True)
            self._save_unchanged(transaction, returned_rows)
            moved = {file: row for file, row in moved.items() if is_pending(file, row)}
            edited = {file: match for file, match in edited.items() if is_pending(file, match[0])}
            new_files = list(filter(is_pending, new_files))
            self._save_moved(transaction, moved)
            self._save_edited(transaction, edited)
            new_rows = self._save_new(transaction, new_files, source_rows, candidates)
            is_undecided = [file in identifier.undecided_files for file in new_files]
            transaction.set_cells("unidentified", new_rows, is_undecided)
            changed_rows = _to_array([*moved.values(), *(row for row, _ in edited.values())])
            if len(changed_rows) and has_decisions(transaction.table, changed_rows).any():
                transaction.needs_backup = True
            _retire_partial_files(
                transaction, {row for file in (*edited, *new_files) for row in candidates[file]}
            )
            children = get_child_rows(transaction.table)
            parents = get_file_rows(transaction.table, children)
            is_changed = np.isin(parents, transaction.changed_rows)
            copy_parent_columns(transaction, children[is_changed], parents[is_changed])

    def _get_previous_rows(self, holder: int | None) -> list[int]:
        """Return `holder` and the rows that had its path before it, latest first."""
        table, rows, row = self._table, list[int](), -1 if holder is None else holder
        while row >= 0 and len(rows) < MAX_CANDIDATES:
            if rows and (row in rows or table.get_path(row) != table.get_path(rows[0])):
                break
            rows.append(row)
            row = int(table["replaces"][row]) - 1
        return rows

    def _find_returned_rows(self, index: PathIndex) -> Ints:
        """Return the offline rows whose file is back, unless another row accounts for it."""
        table, tracker = self._table, self._tracker
        rows = np.flatnonzero(tracker.unchanged_mask & table["offline"])
        holders = index.find_rows(*(table.texts[key].take(rows) for key in ("folder", "name")))
        returned_rows: Ints = rows[(holders == rows) | tracker.displaced_mask[holders]]
        return returned_rows

    def _find_returned_originals(self, files: Iterable[FoundFile]) -> dict[FoundFile, int]:
        """Return the `files` that have the former path and the contents of a row, with that row.

        What looked like a move was then a copy, as when the original's drive was unplugged.
        """
        table, originals = self._table, {}
        for file in files:
            row = self._former_rows.get(file.path)
            if row is None or table["size"][row] != file.size:
                continue
            row = int(get_file_rows(table, _to_array([row]))[0])
            if (fingerprint := table["fingerprint"][row]) == 0:
                is_original = table["modified"][row] == file.modified
            else:
                is_original = read_fingerprint(file.path, self._checkpoint) == fingerprint
            if is_original:
                originals[file] = row
        return originals

    def _save_unchanged(self, transaction: Transaction, returned_rows: Ints) -> None:
        table, files = self._table, self._tracker.updated_files
        returned_rows = _filter_unmodified_rows(returned_rows, table, transaction.table)
        transaction.set_cells("offline", returned_rows, False)
        rows, digests = _to_array(files), [file.sidecar_digest for file in files.values()]
        transaction.set_cells("read", rows[table["sidecar"][rows] != digests], False)
        transaction.set_cells("sidecar", rows, digests)
        transaction.set_cells("device", rows, [file.device for file in files.values()])
        transaction.set_cells("inode", rows, [file.inode for file in files.values()])
        if len(returned_rows):
            transaction.mark_paths_changed()

    def _save_moved(self, transaction: Transaction, matches: dict[FoundFile, int]) -> None:
        table, rows = self._table, _to_array(matches.values())
        paths = zip(matches, rows.tolist(), table.get_paths(rows), strict=True)
        old_paths = {row: old_path for file, row, old_path in paths if old_path != file.path}
        renamed_rows = [
            row for file, row in matches.items() if file.name != table.texts["name"][row]
        ]
        digests = [file.sidecar_digest for file in matches]
        transaction.set_cells("read", rows[table["sidecar"][rows] != digests], False)
        transaction.set_cells("outdated", renamed_rows, True)  # A name may hold a date.
        transaction.set_cells("former", list(old_paths), list(old_paths.values()))
        transaction.set_cells("replaces", list(old_paths), 0)
        assign_files(transaction, rows, list(matches))
        dated_rows = rows[~np.isnan(table["taken"][rows])]
        transaction.set_cells("date", dated_rows, table["taken"][dated_rows])
        if old_paths or table["offline"][rows].any():
            transaction.mark_paths_changed()
        self._changes.rows += rows.tolist()
        self._changes.moved_count += len(old_paths)

    def _save_edited(
        self, transaction: Transaction, matches: dict[FoundFile, tuple[int, IdentifyResult]]
    ) -> None:
        rows = _to_array(row for row, _ in matches.values())
        assign_edited_files(transaction, rows, list(matches))
        if not self._store.is_read_only:  # The file may change again before it is scored.
            write_evidence(transaction, self._store.path, dict(matches.values()))
        if self._table["offline"][rows].any():
            transaction.mark_paths_changed()
        self._changes.rows += rows.tolist()
        self._changes.edited_count += len(rows)

    def _save_new(
        self,
        transaction: Transaction,
        files: list[FoundFile],
        source_rows: dict[FoundFile, int],
        candidates: dict[FoundFile, list[int]],
    ) -> Ints:
        """Return new rows for `files`, with the decisions of any `source_rows`.

        Each records which of its `candidates` it replaces.
        """
        if not files:
            return _to_array([])
        table, rows = transaction.table, append_files(transaction, files)
        new_rows = dict(zip(files, rows.tolist(), strict=True))
        copies = [file for file in files if file in source_rows]
        sources = resolve_successors(table, _to_array(source_rows[file] for file in copies))
        targets = _to_array(new_rows[file] for file in copies)
        copy_bucket_membership(transaction, *copy_shot_rows(transaction, targets, sources))
        previous_rows = _to_array({row for file in files for row in candidates[file]})
        missing_rows = previous_rows[transaction.get_cells("offline", previous_rows)]
        decided = set(missing_rows[has_decisions(table, missing_rows)].tolist())
        kept = set(missing_rows[table["width"][missing_rows] > 0].tolist())
        replaced_rows = {
            new_rows[file]: previous[0] + 1
            for file in files
            if (
                previous := [row for row in candidates[file] if row in decided]
                or [row for row in candidates[file] if row in kept]
            )
        }
        transaction.set_cells("replaces", list(replaced_rows), list(replaced_rows.values()))
        self._changes.rows += rows.tolist()
        self._changes.added_count += len(files)
        return rows


def _retire_partial_files(transaction: Transaction, replaced_rows: Iterable[int]) -> None:
    """Retire the `replaced_rows` that were never decoded or filed, such as partial copies."""
    table, rows = transaction.table, _to_array(replaced_rows)
    rows = rows[transaction.get_cells("offline", rows) & (table["width"][rows] == 0)]
    if len(rows):
        retire_rows(transaction, rows[~has_decisions(table, rows)])


def _to_array(rows: Iterable[int]) -> Ints:
    return np.fromiter(rows, np.int64)


def _filter_unmodified_rows(rows: Ints, old: Table, new: Table) -> Ints:
    """Return those of `rows` that have the same path, size and time in `old` and `new`."""
    for key in ("size", "modified"):
        rows = rows[old[key][rows] == new[key][rows]]
    if old.records.get("moves") != new.records.get("moves"):
        rows = rows[
            np.fromiter(map(eq, old.get_paths(rows), new.get_paths(rows), strict=True), bool)
        ]
    return rows
