"""The thread that sends pending rows to the worker and saves the results."""

import time

import numpy as np

from mediatable.library.ingest.merging import merge_missing_rows
from mediatable.library.ingest.namesakes import Namesakes
from mediatable.library.ingest.result_writer import (
    is_of_current_file,
    save_preview_results,
    save_results,
)
from mediatable.library.ingest.run_control import RunControl
from mediatable.library.ingest.scan_queue import ScanQueue
from mediatable.library.ingest.scanner import SAVE_INTERVAL_SECONDS
from mediatable.library.ingest.scheduler import ScoringScheduler
from mediatable.library.ingest.scoring_queue import ScoringPass, plan_tasks
from mediatable.library.ingest.stacking import update_stacks, update_stacks_of_rows
from mediatable.library.ingest.throughput import ThroughputMeter
from mediatable.library.storage.store import Store
from mediatable.library.storage.table import Table
from mediatable.scoring.backend import ScoringBackend
from mediatable.scoring.messages import ScoreResult, ScoreTask
from mediatable.utils.arrays import Ints

POLL_INTERVAL_SECONDS = 0.02
ROWS_PER_SAVE_INTERVAL = 250_000
"""After a save the window evaluates its query again, so a larger library is saved less often."""


class ScoringLoop:
    """Scores the rows that `scans` has accounted for, with `backend`."""

    def __init__(
        self, store: Store, backend: ScoringBackend, control: RunControl, scans: ScanQueue
    ) -> None:
        self._store, self._backend, self._control, self._scans = store, backend, control, scans
        self.scheduler = ScoringScheduler(store.path, (), np.zeros(0, np.int64))
        self.visible_rows: Ints = np.zeros(0, np.int64)
        self.scoring_pass: ScoringPass | None = None
        """The pass that is running, or that ran last."""
        self.meter = ThroughputMeter()
        self.remaining_count = self.scored_count = 0
        self._synced_with: tuple[ScoringScheduler, int] = self.scheduler, 0
        self._in_flight: dict[int, ScoringPass] = {}
        self._task_paths: dict[int, bytes] = {}
        self._rechecked_paths: set[bytes] = set()
        self._needs_merge = self._needs_requeue = False
        self._namesakes = Namesakes(Table())

    @property
    def is_behind_scans(self) -> bool:
        """Whether `remaining_count` may be about to grow."""
        return self._scans.is_busy or self._synced_with != (self.scheduler, self._scans.generation)

    def run(self) -> None:
        """Submit and save until the control is closed or the backend fails."""
        control, unsaved = self._control, list[ScoreResult]()
        next_save_time, previous_limit = 0.0, 0
        while not control.is_closed:
            with control.changed:
                is_idle = not (self.is_behind_scans or self.remaining_count)
                if not self._in_flight and (control.is_paused or is_idle):
                    self._rechecked_paths.clear()
                    control.changed.wait()
                    continue
                scheduler, generation = self.scheduler, self._scans.generation
                row_limit, table = self._scans.row_limit, self._store.table
            try:
                if (scheduler, generation) != self._synced_with or previous_limit == 0 < row_limit:
                    scheduler.reset(self._in_flight)
                scheduler.update(table, previous_limit := row_limit)
                if row_limit and not control.is_paused:
                    self._submit_tasks(scheduler, table)
                time.sleep(POLL_INTERVAL_SECONDS)
                unsaved += self._backend.score_queue.collect()
                is_due = time.monotonic() > next_save_time or len(unsaved) == len(self._in_flight)
                if unsaved and is_due:
                    results, unsaved = unsaved, []
                    self._save_results(results)
                    interval_count = max(1, table.row_count / ROWS_PER_SAVE_INTERVAL)
                    next_save_time = time.monotonic() + SAVE_INTERVAL_SECONDS * interval_count
                if not (self._in_flight or scheduler.waiting_count):
                    self._finish_round(scheduler, row_limit)
            except Exception as error:
                control.fail(error)
                if self._backend.error_message:
                    return
                scheduler.reset(self._in_flight)
                scheduler.update(table, row_limit)
            with control.changed:
                self.remaining_count = scheduler.waiting_count + len(self._in_flight)
                self._synced_with = scheduler, generation

    def _finish_round(self, scheduler: ScoringScheduler, row_limit: int) -> None:
        """Merge the new rows, and queue the rows that were read and turned out to need scores."""
        if self._needs_merge:
            self._needs_merge = False
            if merge_missing_rows(self._store):
                update_stacks(self._store)
                self._needs_requeue = True
        if self._needs_requeue:
            self._needs_requeue = False
            scheduler.reset(self._in_flight)
            scheduler.update(self._store.table, row_limit)

    def _submit_tasks(self, scheduler: ScoringScheduler, table: Table) -> None:
        queue = self._backend.score_queue
        passes = scheduler.take(queue.available_capacity, self.visible_rows, self._in_flight)
        for scoring_pass in set(passes.values()):
            if scoring_pass != self.scoring_pass:
                with self._control.changed:
                    self.scoring_pass = scoring_pass
                    self.meter.reset()
            (model, is_preview, _), rows = scoring_pass, np.array(list(passes))
            model_path, paths = self._backend.load_model(model), table.get_paths(rows)
            self._namesakes = self._namesakes.refresh(table)
            flags = plan_tasks(table, rows, scoring_pass, self._namesakes)
            queue.submit(
                [
                    ScoreTask(row, path, model_path, True, predict, decode, is_preview)
                    for row, path, (predict, decode) in zip(passes, paths, flags, strict=True)
                ]
            )
            self._in_flight |= passes
            self._task_paths.update(zip(passes, paths, strict=True))

    def _save_results(self, results: list[ScoreResult]) -> None:
        """Save `results`, except those of files that changed after the scan; recheck those."""
        ((model, is_preview, _),) = {self._in_flight.pop(result.key) for result in results}
        paths = {result.key: self._task_paths.pop(result.key) for result in results}
        with self._store.transaction() as transaction:
            table = transaction.table
            current = [
                result for result in results if is_of_current_file(table, result, paths[result.key])
            ]
            if is_preview:
                save_preview_results(transaction, model, current)
            else:
                save_results(transaction, self._store.path, model, current)
        current_rows = np.array([result.key for result in current], np.int64)
        self._namesakes = self._namesakes.refresh(self._store.table)
        update_stacks_of_rows(self._store, current_rows, self._namesakes)
        self._needs_requeue |= not is_preview and any(not result.scores for result in current)
        self._needs_merge |= not is_preview and bool(table["unmerged"][list(paths)].any())
        # Once for each path, or a file that is still being written would keep the import busy.
        stale_rows = paths.keys() - {result.key for result in current}
        if rows := [row for row in stale_rows if paths[row] not in self._rechecked_paths]:
            self._rechecked_paths.update(paths[row] for row in rows)
            self._scans.request(lambda scanner: scanner.recheck(np.array(rows)))
        with self._control.changed:
            self.meter.add(len(current))
            self.scored_count += sum(bool(result.scores) and not is_preview for result in current)
