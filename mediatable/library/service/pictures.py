"""Use cases: finding pictures by path, and changing their state and location."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mediatable.errors import MediaTableError
from mediatable.library.editing.directories import relocate_directory, remove_directory
from mediatable.library.editing.undo_stack import EditResult
from mediatable.library.entities.decisions import (
    get_replacement_mask,
    move_decisions,
    resolve_captures,
    resolve_successors,
    retire_rows,
)
from mediatable.library.entities.paths import find_rows_by_path
from mediatable.library.entities.shots import ShotIndex, get_file_rows
from mediatable.library.entities.stacks import include_stack_rows
from mediatable.library.ingest.change_detection import find_stale_rows
from mediatable.library.ingest.evidence import save_evidence
from mediatable.library.ingest.scanner import retry_rows
from mediatable.library.ingest.stacking import update_stacks
from mediatable.library.service.context import ServiceContext
from mediatable.library.storage.table import Table
from mediatable.library.storage.transaction import Transaction
from mediatable.utils.arrays import Ints
from mediatable.utils.files import AnyPath, as_path, decode_for_display
from mediatable.utils.formatting import format_count
from mediatable.utils.integer_sets import sort_distinct, subtract_sets


def describe_rows(rows: Ints) -> str:
    """Return the number of `rows` in words, for the label of an edit."""
    return format_count(len(rows), "picture")


class PictureService:
    def __init__(self, context: ServiceContext) -> None:
        self._context, self._store, self._undo_stack = context, context.store, context.undo_stack

    def verify_rows(self, rows: Ints) -> Table:
        """Return a table in which no path of an online row among `rows` leads to another picture.

        Rows whose files have changed since the last scan are reconciled first.
        """
        table = self._store.table
        if not self._store.is_closed:
            stale_rows = find_stale_rows(table, resolve_successors(table, rows))
            if len(stale_rows):
                self._context.create_scanner().recheck(stale_rows)
        return self._store.table

    def verify_paths(self, paths: Sequence[AnyPath], add_unknown: bool = False) -> Table:
        """Return a table in which the rows at `paths` are those of the pictures there now.

        With `add_unknown`, files that the library lacks, or that were removed from it, are added
        without being scored.
        """
        table = self._store.refresh()
        rows, unknown_paths = find_rows_by_path(table, paths, include_removed=True)
        stale_rows = find_stale_rows(table, rows)
        unknown_paths = [path for path in unknown_paths if os.path.exists(path)]
        if len(stale_rows) or (unknown_paths and not add_unknown):
            self._context.create_scanner().recheck(stale_rows, unknown_paths)
        directories = [path for path in paths if os.path.isdir(path)]
        if add_unknown and (unknown_paths or directories or table["removed"][rows].any()):
            scanner = self._context.create_scanner()
            scanner.add([path for path in paths if os.path.exists(path)])
        return self._store.table

    def record_evidence(self, rows: Ints) -> None:
        """Store what is needed to recognise `rows` after a move or an edit, where it is missing."""
        save_evidence(self._store, rows, self._context.get_pool)

    def find_rows(self, paths: Sequence[AnyPath], add_unknown: bool = False) -> Ints:
        """Return the rows of the pictures that are now at the files and directories `paths`.

        Raise `MediaTableError` if a path has none. `add_unknown` is as for `verify_paths`.
        """
        _, unknown_paths = find_rows_by_path(self._store.refresh(), paths)
        if not (missing_paths := [path for path in unknown_paths if not os.path.exists(path)]):
            table = self.verify_paths(paths, add_unknown)
            rows, missing_paths = find_rows_by_path(table, paths, include_removed=True)
        if missing_paths:
            raise MediaTableError(
                f"The library has no picture at {as_path(missing_paths[0])}. Nothing was changed."
            )
        is_removed, file_rows = table["removed"][rows], get_file_rows(table, rows)
        if len(removed_files := subtract_sets(file_rows, file_rows[~is_removed])):
            raise MediaTableError(
                f"{as_path(table.get_path(removed_files[0]))} was removed from the library. "
                "Add it again first. Nothing was changed."
            )
        return np.compress(~is_removed, rows)

    def get_current_paths(self, rows: Ints) -> list[bytes]:
        """Return the paths of `rows`, without those that now lead to another picture."""
        table = self.verify_rows(rows)
        rows = resolve_successors(table, rows)
        pairs = zip(table.get_paths(rows), table["offline"][rows].tolist(), strict=True)
        return [path for path, is_offline in pairs if not (is_offline and os.path.exists(path))]

    def set_hidden(self, rows: Ints, hidden: bool = True) -> EditResult | None:
        """Hide `rows`, or show them again unless `hidden`."""
        return self._set_flag("Hide" if hidden else "Unhide", "hidden", rows, hidden)

    def set_seen(self, rows: Ints, seen: bool) -> EditResult | None:
        """Mark `rows` as `seen` or unseen, as a step that can be undone."""
        return self._set_flag("Mark as seen:" if seen else "Mark as unseen:", "seen", rows, seen)

    def remove(self, rows: Ints) -> EditResult | None:
        """Remove `rows` from the library. Their files and buckets stay."""
        return self._set_flag("Remove from the library:", "removed", rows, True)

    def remove_directory(self, directory: bytes) -> EditResult | None:
        """Remove the pictures under `directory` from the library."""
        label = f"Remove {decode_for_display(directory)}"
        result = self._undo_stack.apply(
            label, lambda transaction: remove_directory(transaction, directory)
        )
        update_stacks(self._store)  # A stack may have a member in another directory.
        return result

    def relocate(self, old: AnyPath, new: AnyPath) -> tuple[EditResult | None, int]:
        """Record that the directory `old` is now `new`. Also return its number of pictures."""
        counts: list[int] = []
        result = self._undo_stack.apply(
            "Relocate a folder",
            lambda transaction: counts.append(relocate_directory(transaction, old, new)),
        )
        return result, counts[0]

    def carry_over(self, rows: Ints) -> tuple[EditResult | None, int]:
        """Give the replacements among `rows` the decisions of the pictures that they replaced.

        Also return the number of those replacements.
        """
        table = self._store.refresh()
        files = sort_distinct(get_file_rows(table, include_stack_rows(table, rows)))
        files = files[get_replacement_mask(table)[files]]

        def carry_over(transaction: Transaction) -> None:
            current = transaction.table
            targets = files[get_replacement_mask(current)[files]]
            sources = current["replaces"][targets].astype(np.int64) - 1
            source_rows, target_rows = ShotIndex(current).pair_rows(sources, targets)
            move_decisions(transaction, source_rows, target_rows)
            retire_rows(
                transaction, source_rows
            )  # No successor: a restore must be able to undo it.
            transaction.set_cells("replaces", targets, 0)

        label = f"Carry decisions over to {describe_rows(files)}"
        return self._undo_stack.apply(label, carry_over), len(files)

    def retry_failed(self, rows: Ints | None = None) -> int:
        """Make the failed files among `rows`, or all, pending again. Return their number."""
        with self._store.transaction() as transaction:
            table = transaction.table
            is_failed = table.texts["problem"].non_empty_mask & (table["parent"] == 0)
            rows = np.arange(table.row_count) if rows is None else include_stack_rows(table, rows)
            rows = rows[is_failed[rows]]
            retry_rows(transaction, rows)
        return len(rows)

    def save_view(self, view: Mapping[str, Any], seen_rows: Sequence[int]) -> None:
        """Save the window's `view` state, and mark `seen_rows` as seen, without undo."""
        if self._store.refresh().records.get("view") != view or seen_rows:
            with self._store.transaction(derived=True) as transaction:
                transaction.set_cells("seen", seen_rows, True)
                transaction.set_record("view", view)

    def _set_flag(self, verb: str, key: str, rows: Ints, value: bool) -> EditResult | None:
        def set_cells(transaction: Transaction) -> None:
            transaction.set_cells(key, resolve_captures(transaction.table, rows), value)

        return self._undo_stack.apply(f"{verb} {describe_rows(rows)}", set_cells)
