"""Choosing which model scores which rows next."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from mediatable.library.entities.rankings import get_text_searches
from mediatable.library.ingest.scoring_queue import ScoringPass, ScoringQueue
from mediatable.library.similarity.text_search import prioritize_rows
from mediatable.library.storage.table import Table
from mediatable.utils.arrays import Ints

FIRST_ROUND_SIZE = 24
ROUND_GROWTH_FACTOR = 1.3
MAX_PRIORITY_ROWS = 2000
"""With more, each save would touch pages all over the library."""


class ScoringScheduler:
    """Runs `passes` in order, each until it has no pending row. `priority_rows` go first."""

    def __init__(
        self, library_path: Path, passes: Sequence[ScoringPass], priority_rows: Ints
    ) -> None:
        self._library_path, self._table = library_path, Table()
        self._queues = list(map(ScoringQueue, passes))
        self._search_id, self._round_size = "", 0.0
        for queue in [queue for queue in self._queues if not queue.scoring_pass.is_preview][:1]:
            queue.priority_rows = priority_rows[:MAX_PRIORITY_ROWS]

    @property
    def waiting_count(self) -> int:
        """The number of rows that the current pass has left."""
        return next((queue.waiting_count for queue in self._queues if queue.waiting_count), 0)

    def update(self, table: Table, row_limit: int) -> None:
        """Queue the pending rows of `table` below `row_limit`."""
        self._table = table
        for queue in self._queues:
            queue.update(table, row_limit)

    def reset(self, in_flight: Mapping[int, ScoringPass]) -> None:
        """Let every pending row be taken again, except those `in_flight`."""
        for queue in self._queues:
            queue.reset({row for row, other in in_flight.items() if other == queue.scoring_pass})

    def take(
        self, count: int, visible_rows: Ints, in_flight: Mapping[int, ScoringPass]
    ) -> dict[int, ScoringPass]:
        """Return up to `count` rows with their pass, those among `visible_rows` first.

        Return an empty dict while `in_flight` holds rows of another pass: task keys are row ids
        and must be unique.
        """
        queue = next((queue for queue in self._queues if queue.waiting_count), None)
        if (
            queue is None
            or next(iter(in_flight.values()), queue.scoring_pass) != queue.scoring_pass
        ):
            return {}
        self._prioritize_search_results(queue)
        if 0 < self._round_size < 3 * FIRST_ROUND_SIZE and len(queue.priority_rows):
            visible_rows = visible_rows[:0]  # The search results are about to displace them.
        return dict.fromkeys(queue.take(count, visible_rows), queue.scoring_pass)

    def _prioritize_search_results(self, queue: ScoringQueue) -> None:
        """Put the likeliest results of the latest text search first, in rounds of growing size."""
        for search in get_text_searches(self._table)[-1:]:
            model, is_new = queue.scoring_pass.model, search.id != self._search_id
            if search.model == model.id and (is_new or not len(queue.priority_rows)):
                self._search_id = search.id
                self._round_size = (
                    FIRST_ROUND_SIZE if is_new else self._round_size * ROUND_GROWTH_FACTOR
                )
                count = round(min(self._round_size, self._table.row_count))
                rows = prioritize_rows(
                    self._library_path, self._table, model, search, queue.waiting_mask, count
                )
                queue.priority_rows = np.sort(rows)  # Neighbouring rows are saved together.
