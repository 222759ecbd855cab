"""Stacks: the files of one capture, such as a RAW file and its JPEG.

One member, the *cover*, has the scores and the signature, and represents the stack. Every member
stores the decisions, so none is lost with a file.
"""

from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from mediatable.library.storage.table import Table
from mediatable.utils.arrays import Bools, Ints


class Stacks:
    """Groups of rows. `references` holds the cover's row plus one for each member, else 0."""

    def __init__(self, references: NDArray[Any]) -> None:
        members = np.flatnonzero(references)
        self.rows: Ints = members[references[members] != members + 1]
        """The members that are not covers, in ascending order."""
        self.covers: Ints = references[self.rows].astype(np.int64) - 1
        """The cover of each of `rows`."""

    def collapse(self, mask: Bools) -> Bools:
        """Return `mask` with each cover set if any member is, and the other members cleared."""
        if not len(self.rows):
            return mask
        collapsed = mask.copy()
        collapsed[self.covers.compress(mask.take(self.rows))] = True
        collapsed[self.rows] = False
        return collapsed

    def spread[T: np.generic](self, values: NDArray[T]) -> NDArray[T]:
        """Return the column `values` with each cover's value on all members of its stack."""
        if not len(self.rows):
            return values
        spread = values.copy()
        spread[self.rows] = values.take(self.covers)
        return spread

    @cached_property
    def _rows_by_cover(self) -> tuple[Ints, Ints]:
        order = np.argsort(self.covers, kind="stable")
        return self.covers[order], self.rows[order]

    def get_members(self, cover: int) -> Ints:
        """Return `cover`, followed by the other members of its stack."""
        covers, rows = self._rows_by_cover
        return np.append(cover, rows[slice(*covers.searchsorted([cover, cover + 1]))])


_NO_STACKS = Stacks(np.zeros(0, np.int32))
_stacks_by_table: WeakKeyDictionary[Table, Stacks] = WeakKeyDictionary()


def get_stacks(table: Table) -> Stacks:
    """Return the stacks of `table`."""
    if "stack" not in table.arrays:
        return _NO_STACKS
    if (stacks := _stacks_by_table.get(table)) is None:
        stacks = _stacks_by_table[table] = Stacks(table["stack"])
    return stacks


def get_cover_rows(table: Table, rows: Ints) -> Ints:
    """Return the cover of each of `rows`, or the row itself if it is in no stack."""
    references = table["stack"][rows]
    return np.where(references > 0, references - 1, rows)


def collapse_stack_rows(table: Table, rows: Ints) -> Ints:
    """Return one of `rows` for each capture, in order: its cover, or else its first member."""
    if not table["stack"][rows].any():
        return rows
    covers = get_cover_rows(table, rows)
    order = np.argsort(covers != rows, kind="stable")
    return rows[np.sort(order[np.unique(covers[order], return_index=True)[1]])]


def include_stack_rows(table: Table, rows: Ints, visible_only: bool = False) -> Ints:
    """Return `rows`, each followed by the members of its stack that are not among them.

    `visible_only` adds no removed member, and no hidden one to a row that is not hidden.
    """
    references = table["stack"][rows] if "stack" in table.arrays else rows[:0]
    if not len(indices := np.flatnonzero(references)):
        return rows
    last_indices = np.full(table.row_count + 1, -1, np.int32)
    last_indices[references[indices]] = indices
    is_added = last_indices.take(table["stack"]) >= 0
    is_added[rows] = False
    added = np.flatnonzero(is_added)
    anchors = last_indices[table["stack"][added]]
    if visible_only:
        hidden = table["hidden"]
        is_visible = ~table["removed"][added] & (~hidden[added] | hidden[rows[anchors]])
        added, anchors = added[is_visible], anchors[is_visible]
    return np.insert(rows, anchors + 1, added)
