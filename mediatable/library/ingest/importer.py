"""Scanning and scoring a library in the background."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np

from mediatable.concepts.registry import (
    CLIP_MODEL,
    DEFAULT_MODEL,
    MODEL_SPECS,
    ModelInfo,
    find_model,
)
from mediatable.library.entities.provisional import can_stand_in
from mediatable.library.ingest.directory_monitor import DirectoryMonitor
from mediatable.library.ingest.run_control import RunControl
from mediatable.library.ingest.scan_queue import ImportStatistics, ScanJob, ScanQueue
from mediatable.library.ingest.scanner import Scanner
from mediatable.library.ingest.scheduler import ScoringScheduler
from mediatable.library.ingest.scoring_loop import ScoringLoop
from mediatable.library.ingest.scoring_queue import ScoringPass
from mediatable.library.ingest.write_tracker import WriteTracker
from mediatable.library.storage.store import Store
from mediatable.media.formats import MIN_PREVIEWED_BYTES
from mediatable.scoring.backend import ScoringBackend
from mediatable.scoring.pool import Pool
from mediatable.sources.web.credentials import Credentials
from mediatable.sources.web.photos import Search, WebPhoto, is_web_url, make_photo_from_url
from mediatable.sources.web.search import find_photos
from mediatable.utils.arrays import Ints
from mediatable.utils.files import AnyPath
from mediatable.utils.foreground import lower_thread_priority

SLOW_MODEL_RANK = MODEL_SPECS[CLIP_MODEL].quality_rank
"""From this rank on, a first pass over even the small files adds only a few percent."""
JOIN_TIMEOUT_SECONDS = 1
"""An unreachable network drive can block a scan for minutes."""


class ImportStatus(NamedTuple):
    """A snapshot of an import's progress."""

    is_scanning: bool = False
    done_count: int = 0
    remaining_count: int = 0
    rate: float = 0
    """Pictures per second."""
    is_paused: bool = False
    error_message: str = ""
    """Why it is paused, unless the user paused it."""
    scoring_pass: ScoringPass | None = None
    """The pass that is running, or that ran last."""

    @property
    def is_busy(self) -> bool:
        return self.is_scanning or self.remaining_count > 0


class Importer:
    """Scans into `store` and scores with `backend`. No method but `close` blocks.

    `get_pool` returns the local worker, which a scan needs to identify changed files. If it
    `is_live`, changes in the source directories are scanned as they happen, and its threads
    yield to the window.
    """

    def __init__(
        self,
        store: Store,
        backend: ScoringBackend,
        get_pool: Callable[[], Pool],
        is_live: bool = False,
    ) -> None:
        self._store, self._backend, self._control = store, backend, RunControl()
        self._deferral_count = 0
        writes = WriteTracker() if is_live else None
        self._scans = ScanQueue(store, self._control, get_pool, writes)
        self._scoring = ScoringLoop(store, backend, self._control, self._scans)
        self.monitor = writes and DirectoryMonitor(store, writes, self._offer_scan)
        loops = {"scan": self._scans.run, "scoring": self._scoring.run}
        if self.monitor:
            loops["monitor"] = self.monitor.run

        def run_loop(name: str) -> None:
            if is_live:
                lower_thread_priority()
            loops[name]()

        self._threads = [
            threading.Thread(target=run_loop, args=[name], name=name, daemon=True) for name in loops
        ]
        for thread in self._threads:
            thread.start()

    @property
    def status(self) -> ImportStatus:
        control, scoring = self._control, self._scoring
        with control.changed:
            return ImportStatus(
                scoring.is_behind_scans,
                scoring.meter.count,
                scoring.remaining_count,
                scoring.meter.rate,
                control.is_paused,
                control.error_message,
                scoring.scoring_pass,
            )

    @property
    def statistics(self) -> ImportStatistics:
        return self._scans.statistics

    @property
    def scored_count(self) -> int:
        """The number of files that a model has scored."""
        return self._scoring.scored_count

    def set_models(self, models: Sequence[ModelInfo], priority_rows: Ints | None = None) -> None:
        """Score with `models` in turn, `priority_rows` first. With none, rows stay unscored."""
        for model in models[:1]:
            self._backend.load_model(model)
        passes = [ScoringPass(model) for model in models]
        # Previews go first, unless a cluster scores or they could not stand in for the scores.
        if models and isinstance(self._backend, Pool):
            preview_model = find_model(DEFAULT_MODEL)
            if can_stand_in(preview_model, models[0]):
                is_slow = models[0].quality_rank >= SLOW_MODEL_RANK
                min_file_bytes = 0 if is_slow else MIN_PREVIEWED_BYTES
                passes.insert(0, ScoringPass(preview_model, True, min_file_bytes))
        rows = np.zeros(0, np.int64) if priority_rows is None else priority_rows
        with self._control.changed:
            self._scoring.scheduler = ScoringScheduler(self._store.path, passes, rows)
            self._control.changed.notify_all()

    def set_visible_rows(self, rows: Ints) -> None:
        """Score `rows` before all others."""
        self._scoring.visible_rows = rows

    def score_pending(self) -> None:
        """Score the pending rows, without looking for files."""
        self._request(lambda _: None)

    def add(self, paths: Sequence[AnyPath]) -> None:
        """Add `paths`: files, directories, and http or https URLs of pictures."""
        urls = [str(path) for path in paths if is_web_url(path)]
        photos = {photo.origin: photo for photo in map(make_photo_from_url, urls)}
        local_paths = [
            os.path.join(os.getcwdb(), os.fsencode(path)) for path in paths if not is_web_url(path)
        ]
        if local_paths or not photos:
            self._request(lambda scanner: scanner.add(local_paths))
        if photos:
            self._download(lambda _: iter(photos.values()))

    def add_search_results(self, search: Search, credentials: Credentials | None) -> None:
        """Download the photos that `search` finds: on Flickr with `credentials`, else Openverse."""
        self._download(partial(find_photos, search, credentials))

    def rescan(self) -> None:
        """Scan everything that was added before."""
        self._request(Scanner.rescan)

    def recheck(self, rows: Ints) -> None:
        """Scan the files of `rows`, which were found to be missing or different."""
        self._request(lambda scanner: scanner.recheck(rows), is_automatic=True)

    def set_paused(self, is_paused: bool) -> None:
        """Pause or resume scanning and scoring. Resuming repeats a scan that failed."""
        with self._control.changed:
            self._scoring.meter.reset(keep_count=True)
            self._control.set_paused(is_paused)

    def cancel(self) -> None:
        """Stop scanning and scoring. Unscored rows stay, and the next scan has them scored."""
        with self._control.changed:
            self._scans.cancel()
            self.set_paused(False)

    def close(self) -> None:
        """Stop the threads."""
        self._control.close()
        if self.monitor:
            self.monitor.close()
        for thread in self._threads:
            thread.join(JOIN_TIMEOUT_SECONDS)

    def _download(self, photos: Callable[[threading.Event], Iterator[WebPhoto]]) -> None:
        def download(scanner: Scanner) -> None:
            from mediatable.library.ingest.web import import_photos  # It imports the HTTP client.

            import_photos(self._store, scanner, photos)

        self._request(download)

    @contextmanager
    def defer_automatic_scans(self) -> Iterator[None]:
        """Collect the changes on disk during the block, and scan them once after it."""
        with self._control.changed:
            self._deferral_count += 1
        try:
            yield
        finally:
            with self._control.changed:
                self._deferral_count -= 1

    def _offer_scan(self, job: ScanJob) -> bool:
        """Queue the automatic `job` unless another scan is queued. Return whether it was."""
        with self._control.changed:
            is_blocked = self._scans.is_busy or self._control.is_paused or self._deferral_count
            if is_accepted := not is_blocked:
                self._request(job, is_automatic=True)
            return is_accepted

    def _request(self, job: ScanJob, is_automatic: bool = False) -> None:
        with self._control.changed:
            if not self.status.is_busy:
                self._scoring.meter.reset()
            self._scans.request(job, is_automatic)
