"""The thread that runs scans, one at a time."""

from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError
from dataclasses import dataclass, field

import numpy as np

from mediatable.library.entities.models import delete_superseded_models
from mediatable.library.entities.paths import set_source_directory
from mediatable.library.ingest.run_control import RunControl
from mediatable.library.ingest.scanner import Scanner
from mediatable.library.ingest.write_tracker import WriteTracker
from mediatable.library.similarity.signatures import remove_stale_signatures
from mediatable.library.storage.store import Store
from mediatable.scoring.pool import Pool
from mediatable.sources.directories import SkippedFiles
from mediatable.utils.arrays import Ints

type ScanJob = Callable[[Scanner], None]


@dataclass(frozen=True)
class ImportStatistics:
    """The totals of the scans so far."""

    added_count: int = 0
    moved_count: int = 0
    edited_count: int = 0
    rows: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    """The rows of the files that were visited."""
    errors: Mapping[bytes, str] = field(default_factory=dict)
    """The paths and URLs that got no row, with the reasons."""
    skipped_files: SkippedFiles = field(default_factory=SkippedFiles)
    """Those of the last scan that skipped any."""
    web_errors: tuple[str, ...] = ()
    web_notices: tuple[str, ...] = ()

    def add_scan(self, scanner: Scanner) -> ImportStatistics:
        """Return these totals plus those of `scanner`."""
        changes = scanner.changes
        return ImportStatistics(
            self.added_count + changes.added_count,
            self.moved_count + changes.moved_count,
            self.edited_count + changes.edited_count,
            np.flatnonzero(np.bincount(np.append(self.rows, np.array(changes.rows, np.int64)))),
            {**self.errors, **scanner.errors},
            scanner.skipped_files if scanner.skipped_files.count else self.skipped_files,
            (*self.web_errors, *filter(None, [scanner.web_error])),
            (*self.web_notices, *filter(None, [scanner.web_notice])),
        )


class ScanQueue:
    """Runs the requested scans of `store` in order. A failed scan is repeated on resuming.

    `writes` is passed to each `Scanner`.
    """

    def __init__(
        self,
        store: Store,
        control: RunControl,
        get_pool: Callable[[], Pool],
        writes: WriteTracker | None = None,
    ) -> None:
        self._writes = writes
        self._store, self._control, self._get_pool = store, control, get_pool
        self._jobs: deque[tuple[ScanJob, bool]] = deque()
        self._cancel_count, self._is_cancelled = 0, False
        self.generation = 0
        """Increases whenever rows that were tried already may need scoring again."""
        self.row_limit = 0
        """The number of rows that this queue's scans have accounted for."""
        self.statistics = ImportStatistics()

    @property
    def is_busy(self) -> bool:
        return bool(self._jobs)

    def request(self, job: ScanJob, is_automatic: bool = True) -> None:
        """Queue `job`, which is called with a new `Scanner`.

        After `cancel`, scoring resumes only with a job that the user asked for, and not with one
        that `is_automatic`.
        """
        with self._control.changed:
            self._is_cancelled &= is_automatic
            self._jobs.append((job, is_automatic))
            self._control.changed.notify_all()

    def cancel(self) -> None:
        """Stop the running scan and discard the queued ones."""
        with self._control.changed:
            self._cancel_count += 1
            self._is_cancelled = True
            self._jobs.clear()
            self.row_limit = 0
            self.generation += 1

    def run(self) -> None:
        """Run jobs until the control is closed."""
        control = self._control
        while True:
            with control.changed:
                control.changed.wait_for(
                    lambda: control.is_closed or (self._jobs and not control.is_paused)
                )
                if control.is_closed:
                    return
                (job, is_automatic), cancel_count = self._jobs[0], self._cancel_count
            try:
                self._run_job(job, is_automatic, cancel_count)
            except Exception as error:
                control.fail(error)
                continue
            with control.changed:
                if cancel_count == self._cancel_count:
                    self._jobs.popleft()
                    self._update_row_limit()
                    self.generation += 1
                control.changed.notify_all()

    def _update_row_limit(self) -> None:
        self.row_limit = 0 if self._is_cancelled else self._store.table.row_count

    def _run_job(self, job: ScanJob, is_automatic: bool, cancel_count: int) -> None:
        control = self._control

        def checkpoint() -> None:
            with control.changed:
                control.changed.wait_for(lambda: not control.is_paused or control.is_closed)
                if control.is_closed or cancel_count != self._cancel_count:
                    raise CancelledError
                if changes.added_count:
                    self._update_row_limit()

        with self._store.transaction(derived=True) as transaction:
            delete_superseded_models(transaction)
        with self._store.transaction(derived=True) as transaction:
            remove_stale_signatures(transaction, self._store.path)
        scanner = Scanner(self._store, self._get_pool, checkpoint, self._writes, is_automatic)
        changes = scanner.changes  # With `scanner` in it, `checkpoint` would form a cycle.
        try:
            job(scanner)
        except CancelledError:
            if not control.is_closed:  # The next rescan must not resume a cancelled scan.
                with self._store.transaction() as transaction:
                    for directory in scanner.new_source_directories:
                        set_source_directory(transaction, directory, watched=False)
        self.statistics = self.statistics.add_scan(scanner)
