"""The rows that a window shows, in an order that can be frozen while the library changes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mediatable.library.entities.fields import ValueKind, find_field
from mediatable.library.entities.stacks import get_stacks
from mediatable.library.query.burst_layout import NO_BURSTS, BurstLayout, arrange_bursts
from mediatable.library.query.parser import evaluate_file_query, evaluate_query
from mediatable.library.query.sections import Sections
from mediatable.library.query.sorting import Sort, sort_rows
from mediatable.library.storage.table import Table
from mediatable.utils.arrays import Bools, Ints


@dataclass(frozen=True, eq=False)
class ResultSet:
    """An immutable snapshot of the rows that match `queries`, ordered by `sort`."""

    queries: tuple[str, ...]
    sort: Sort
    sorted_rows: Ints
    """All rows in sort order, so that a row that becomes visible again returns to its index."""
    visible_mask: Bools
    order: Ints
    """The visible rows in sort order."""
    sort_values: NDArray[Any]
    """The sort column's values when the rows were sorted."""
    sections: Sections
    stale_row_count: int = 0
    """Number of rows that evaluating and sorting again would add or move."""
    new_row_count: int = 0
    """Number of those rows that are not shown yet, or that were appended without sorting."""
    bursts: BurstLayout = NO_BURSTS
    unstacked: ResultSet | None = None
    """The result set before `stack_bursts`."""

    @classmethod
    def from_query(
        cls, table: Table, queries: tuple[str, ...], sort: Sort, collapse_stacks: bool = True
    ) -> ResultSet:
        """Evaluate `queries` on `table`, and order the rows by `sort`.

        With `collapse_stacks`, a stack is represented by its cover.
        """
        evaluate = evaluate_query if collapse_stacks else evaluate_file_query
        visible_mask, sort_values = evaluate(table, *queries), _get_sort_values(table, sort)
        sorted_rows = sort_rows(table, sort)
        order = _select_visible_rows(sorted_rows, visible_mask)
        sections = Sections.from_sort(table, sort, order)
        return cls(queries, sort, sorted_rows, visible_mask, order, sort_values, sections)

    def stack_bursts(
        self,
        table: Table,
        expanded_bursts: frozenset[int] | None,
        previous_order: Ints | None = None,
    ) -> ResultSet:
        """Return this result set with its bursts stacked, unless `expanded_bursts` is None.

        Its order is the object `previous_order` if they are equal, so that views keep their state.
        """
        if expanded_bursts is None:
            return self
        order, mask, bursts = arrange_bursts(table, self.order, self.visible_mask, expanded_bursts)
        if previous_order is not None and np.array_equal(order, previous_order):
            order = previous_order
        sections = self.sections.with_bursts(order, bursts)
        return replace(
            self, order=order, visible_mask=mask, sections=sections, bursts=bursts, unstacked=self
        )

    def update_preserving_order(
        self, table: Table, queries: tuple[str, ...], edited_rows: Ints
    ) -> ResultSet:
        """Return a result set for the new state of `table` and `queries`, without sorting again.

        New rows are appended. Of the existing rows, only `edited_rows` can change visibility,
        and a row that has joined a stack is replaced by the cover.
        """
        match_mask, old_row_count = evaluate_query(table, *queries), len(self.visible_mask)
        visible_mask = np.concatenate([self.visible_mask, match_mask[old_row_count:]])
        visible_mask = get_stacks(table).collapse(visible_mask)
        visible_mask[edited_rows] = match_mask[edited_rows]
        sorted_rows = self.sorted_rows
        if table.row_count > old_row_count:
            sorted_rows = np.concatenate([sorted_rows, np.arange(old_row_count, table.row_count)])
        moved_mask = np.full(table.row_count, self.sort != Sort())
        old_values, new_values = (
            self.sort_values,
            _get_sort_values(table, self.sort)[: len(self.sort_values)],
        )
        moved_mask[: len(old_values)] = (old_values != new_values) & (
            (old_values == old_values) | (new_values == new_values)
        )
        order = (
            self.order
            if np.array_equal(visible_mask, self.visible_mask)
            else _select_visible_rows(sorted_rows, visible_mask)
        )
        moved_mask &= match_mask
        if moved_mask.any() and _is_sorted_by_score(table, self.sort, order):
            moved_mask[:] = False
        new_mask = match_mask & ~visible_mask
        new_mask[len(old_values) :] |= moved_mask[len(old_values) :]
        return ResultSet(
            queries,
            self.sort,
            sorted_rows,
            visible_mask,
            order,
            old_values,
            self.sections.with_order(order),
            stale_row_count=int(np.count_nonzero(moved_mask | new_mask)),
            new_row_count=int(np.count_nonzero(new_mask)),
        )


def _is_sorted_by_score(table: Table, sort: Sort, order: Ints) -> bool:
    """Return whether `sort` is by a score, and the scores in `table` still agree with `order`."""
    if (field := find_field(table, sort.by)) is None or field.kind is not ValueKind.SCORE:
        return False
    scores = table[field.key].take(order)
    earlier, later = scores[:-1], scores[1:]
    return bool(((earlier <= later if sort.reverse else earlier >= later) | np.isnan(later)).all())


def _select_visible_rows(sorted_rows: Ints, visible_mask: Bools) -> Ints:
    return (
        sorted_rows if visible_mask.all() else sorted_rows.compress(visible_mask.take(sorted_rows))
    )


def _get_sort_values(table: Table, sort: Sort) -> NDArray[Any]:
    """Return the values whose change makes the position of a row under `sort` stale."""
    if (field := find_field(table, sort.by)) is None:
        return np.zeros(table.row_count, bool)
    if field.kind is ValueKind.SCORE:  # Only covers are shown, so their own scores suffice.
        return table[field.key]
    return (
        table.texts[field.key].non_empty_mask
        if field.kind is ValueKind.TEXT
        else field.get_values(table)
    )
