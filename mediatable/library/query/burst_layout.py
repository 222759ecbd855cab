"""Stacking the bursts among the rows that a window shows."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mediatable.library.entities.ratings import get_ratings
from mediatable.library.storage.table import Table
from mediatable.utils.arrays import Bools, Ints
from mediatable.utils.integer_sets import subtract_sets


class BurstBadge(NamedTuple):
    """What a view shows on one frame of a burst."""

    frame_count: int
    frame_index: int
    is_expanded: bool
    is_proposed: bool


@dataclass(frozen=True, eq=False)
class BurstLayout:
    """The bursts that have at least two frames among some rows."""

    frames: Ints
    """The rows of each burst in turn, in view order."""
    offsets: Ints
    """The index in `frames` at which each burst starts, and then its length."""
    burst_ids: Ints
    proposed_rows: Ints
    """Each burst's online frame with the highest rating and, among those, the highest sharpness."""
    expanded_mask: Bools
    """Indexed by burst."""
    frame_indices: Ints
    """Indexed by row: its index in `frames`, or -1."""

    def find_bursts(self, rows: Ints) -> Ints:
        """Return the indices of the bursts that have a frame among `rows`."""
        mask = np.zeros(len(self.frame_indices), bool)
        mask[rows.compress(rows < len(mask))] = True
        return np.flatnonzero(np.logical_or.reduceat(mask.take(self.frames), self.offsets[:-1]))

    def get_badge(self, row: int) -> BurstBadge | None:
        """Return the badge of `row`, or None if it is in no burst."""
        if (burst := self._find_burst(row)) is None:
            return None
        start, stop = self.offsets[burst : burst + 2].tolist()
        return BurstBadge(
            stop - start,
            self.frame_indices.item(row) - start,
            self.expanded_mask.item(burst),
            self.proposed_rows.item(burst) == row,
        )

    def get_frames(self, row: int) -> Ints:
        """Return the frames of the burst of `row`, or only `row` if it is in none."""
        if (burst := self._find_burst(row)) is None:
            return np.array([row], np.int64)
        return self.frames[self.offsets[burst] : self.offsets[burst + 1]]

    def get_proposed_row(self, row: int | None) -> int | None:
        """Return the proposed frame of the burst of `row`, or None if it is in none."""
        burst = None if row is None else self._find_burst(row)
        return None if burst is None else self.proposed_rows.item(burst)

    def get_other_frames(self, rows: Ints) -> Ints:
        """Return the frames that are not among `rows`, but in a burst with one that is."""
        burst_mask = np.zeros(len(self.burst_ids), bool)
        burst_mask[self.find_bursts(rows)] = True
        return subtract_sets(self.frames[burst_mask.repeat(np.diff(self.offsets))], rows)

    def _find_burst(self, row: int) -> int | None:
        if row >= len(self.frame_indices) or (index := self.frame_indices[row]) < 0:
            return None
        return int(self.offsets.searchsorted(index, "right")) - 1


_NO_ROWS = np.zeros(0, np.int64)
NO_BURSTS = BurstLayout(
    _NO_ROWS, np.zeros(1, np.int64), _NO_ROWS, _NO_ROWS, np.zeros(0, bool), _NO_ROWS
)


def build_burst_layout(
    table: Table, order: Ints, expanded_bursts: Collection[int] = ()
) -> BurstLayout:
    """Group the rows `order` by burst. `expanded_bursts` are values of the column `burst`."""
    rows = order.compress(order < table.row_count)
    rows = rows.compress(table["burst"].take(rows) > 0)
    ids = table["burst"].take(rows)
    has_others = np.bincount(ids).take(ids) > 1
    if not len(rows := rows.compress(has_others)):
        return NO_BURSTS
    frames = rows[np.argsort(ids.compress(has_others), kind="stable")]
    ids = table["burst"].take(frames).astype(np.int64)
    offsets = np.append(np.flatnonzero(np.diff(ids, prepend=0)), len(frames))
    starts, frame_counts = offsets[:-1], np.diff(offsets)
    is_best = np.ones(len(frames), bool)
    ratings, sharpness = np.nan_to_num(get_ratings(table, frames)), table["sharpness"][frames]
    for values in (~table["offline"][frames], ratings, np.nan_to_num(sharpness, nan=-1), -frames):
        candidates = np.where(is_best, values, -np.inf)
        is_best = candidates == np.maximum.reduceat(candidates, starts).repeat(frame_counts)
    frame_indices = np.full(table.row_count, -1)
    frame_indices[frames] = np.arange(len(frames))
    expanded_mask = np.isin(ids[starts], np.fromiter(expanded_bursts, np.int64))
    return BurstLayout(frames, offsets, ids[starts], frames[is_best], expanded_mask, frame_indices)


def arrange_bursts(
    table: Table, order: Ints, visible_mask: Bools, expanded_bursts: Collection[int]
) -> tuple[Ints, Bools, BurstLayout]:
    """Return `order` and its `visible_mask` with the bursts stacked, and their layout.

    A burst has the index of its first frame. It shows the proposed frame, or all its frames if it
    is among `expanded_bursts`.
    """
    if (layout := build_burst_layout(table, order, expanded_bursts)) is NO_BURSTS:
        return order, visible_mask, layout
    frame_counts, frames = np.diff(layout.offsets), layout.frames
    is_shown = layout.expanded_mask.repeat(frame_counts)
    is_shown |= frames == layout.proposed_rows.repeat(frame_counts)
    view_indices = np.empty(len(visible_mask), np.int64)
    view_indices[order] = np.arange(len(order))
    view_indices[frames] = view_indices[frames[layout.offsets[:-1]]].repeat(frame_counts)
    visible_mask = visible_mask.copy()
    visible_mask[frames[~is_shown]] = False
    order = order.compress(visible_mask.take(order))
    return order[np.argsort(view_indices.take(order), kind="stable")], visible_mask, layout
