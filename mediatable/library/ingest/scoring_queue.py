"""The order in which the pending rows of one pass are sent to the worker."""

from typing import NamedTuple

import numpy as np

from mediatable.concepts.registry import ModelInfo
from mediatable.library.entities.shots import get_active_file_mask
from mediatable.library.entities.stacks import get_cover_rows, get_stacks
from mediatable.library.ingest.namesakes import FileKind, Namesakes, get_file_kinds
from mediatable.library.storage.schema import get_norm_key
from mediatable.library.storage.table import Table
from mediatable.media.formats import MIN_PREVIEWED_BYTES
from mediatable.utils.arrays import Bools, Ints


def get_pending_mask(table: Table, model: ModelInfo) -> Bools:
    """Return the mask of the file rows that need scores from `model`, or their metadata read."""
    unscored = np.isnan(table[get_norm_key(model.id)]) & ~table.texts["problem"].non_empty_mask
    unscored[get_stacks(table).rows] = False
    mask: Bools = (unscored | ~table["read"]) & ~table["offline"] & get_active_file_mask(table)
    return mask


def get_outdated_mask(table: Table) -> Bools:
    """Return the mask of the file rows whose metadata is to be read again."""
    if not table["outdated"].any():
        return table["outdated"]
    mask: Bools = table["outdated"] & ~table["offline"] & get_active_file_mask(table)
    return mask


def get_preview_mask(table: Table, min_file_bytes: int) -> Bools:
    """Return the mask of the new files of at least `min_file_bytes` that have not been opened."""
    mask: Bools = (table["size"] >= min_file_bytes) & ~table["read"] & ~table["previewed"]
    mask &= (table["fingerprint"] == 0) & ~table["offline"] & ~table["removed"]
    return mask


class ScoringPass(NamedTuple):
    """One run of `model` over the files, or over only their embedded previews."""

    model: ModelInfo
    is_preview: bool = False
    min_file_bytes: int = MIN_PREVIEWED_BYTES
    """A preview pass skips smaller files. Below `MIN_PREVIEWED_BYTES`, it decodes their picture."""


def plan_tasks(
    table: Table, rows: Ints, scoring_pass: ScoringPass, namesakes: Namesakes
) -> list[tuple[bool, bool]]:
    """Return `ScoreTask.predict` and `ScoreTask.decode` for each of `rows`.

    A RAW file or video that has a namesake is first only read. It is scored in a later round,
    unless it has joined a stack by then.
    """
    is_read, has_namesake = table["read"][rows], namesakes.contains(rows)
    is_companion = has_namesake & (get_file_kinds(table, rows) > FileKind.STILL.value)
    is_covered = np.where(
        table["stack"][rows] > 0, get_cover_rows(table, rows) != rows, is_companion & ~is_read
    )
    is_unscored = np.isnan(table[get_norm_key(scoring_pass.model.id)][rows])
    predicts = (is_unscored & ~is_covered) | table["edited"][rows]
    if scoring_pass.is_preview:
        decodes = predicts & (table["size"][rows] < MIN_PREVIEWED_BYTES)
    else:
        has_failed = table.texts["problem"].non_empty_mask[rows]
        decodes = has_failed | (~table["appearance"][rows] & (~is_read | has_namesake))
    return list(zip(predicts.tolist(), decodes.tolist(), strict=True))


class ScoringQueue:
    """Visible rows first, then priority rows, then the rest. A row is taken once until `reset`."""

    def __init__(self, scoring_pass: ScoringPass) -> None:
        self.scoring_pass = scoring_pass
        self.waiting_mask: Bools = np.zeros(0, bool)
        self.waiting_count = 0
        self.priority_rows: Ints = np.zeros(0, np.int64)
        self._table = Table()
        self._taken_mask: Bools = np.zeros(0, bool)
        self._queued_rows: Ints = np.zeros(0, np.int64)

    def update(self, table: Table, row_limit: int) -> None:
        """Queue the pending rows of `table`.

        Rows from `row_limit` on were added by another process, which will score them itself.
        """
        if table is self._table:
            return
        self._table = table
        self._taken_mask = np.pad(self._taken_mask, (0, table.row_count - len(self._taken_mask)))
        model, is_preview, min_file_bytes = self.scoring_pass
        pending_mask = (
            get_preview_mask(table, min_file_bytes)
            if is_preview
            else get_pending_mask(table, model)
        )
        self.waiting_mask = pending_mask & ~self._taken_mask
        self._queued_rows = np.flatnonzero(self.waiting_mask[:row_limit])
        if not is_preview:  # Outdated rows have their scores, so they come last.
            outdated_mask = get_outdated_mask(table) & ~self.waiting_mask & ~self._taken_mask
            outdated_rows = np.flatnonzero(outdated_mask[:row_limit])
            self._queued_rows = np.append(self._queued_rows, outdated_rows)
            self.waiting_mask |= outdated_mask
        self.waiting_count = len(self._queued_rows)

    def reset(self, in_flight_rows: set[int]) -> None:
        """Let the next `update` queue every pending row again, except `in_flight_rows`."""
        self._taken_mask = np.zeros(max(in_flight_rows, default=-1) + 1, bool)
        self._taken_mask[list(in_flight_rows)] = True
        self._table = Table()

    def take(self, count: int, visible_rows: Ints) -> list[int]:
        """Remove and return up to `count` rows, those among `visible_rows` first."""
        rows = self._claim(self._filter_waiting(visible_rows)[:count])
        head, self.priority_rows = np.split(
            self._filter_waiting(self.priority_rows), [count - len(rows)]
        )
        rows += self._claim(head)
        while len(rows) < count and len(self._queued_rows):
            head, self._queued_rows = np.split(self._queued_rows, [count - len(rows)])
            rows += self._claim(head[self.waiting_mask[head]])
        self.waiting_count = max(0, self.waiting_count - len(rows)) if len(self._queued_rows) else 0
        return rows

    def _filter_waiting(self, rows: Ints) -> Ints:
        rows = rows[rows < len(self.waiting_mask)]
        return rows[self.waiting_mask[rows]]

    def _claim(self, rows: Ints) -> list[int]:
        self.waiting_mask[rows], self._taken_mask[rows] = False, True
        claimed_rows: list[int] = rows.tolist()
        return claimed_rows
