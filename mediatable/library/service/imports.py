"""Use cases: adding, rescanning and scoring, in the background or until done."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass

import numpy as np

from mediatable.concepts.registry import ModelInfo, select_best_installed_model
from mediatable.errors import MediaTableError, format_error_with_path
from mediatable.library.entities.decisions import get_replacement_mask
from mediatable.library.entities.models import get_active_model, get_known_models
from mediatable.library.entities.rankings import Ranking, get_text_searches
from mediatable.library.ingest.evidence import find_rows_lacking_evidence, request_evidence
from mediatable.library.ingest.importer import Importer, ImportStatus
from mediatable.library.ingest.scan_queue import ImportStatistics
from mediatable.library.ingest.scoring_queue import get_outdated_mask, get_pending_mask
from mediatable.library.service.context import ServiceContext
from mediatable.library.service.models import ModelService
from mediatable.library.similarity.search_model import select_search_model
from mediatable.library.storage.table import Table
from mediatable.scoring.backend import open_backend
from mediatable.scoring.pool import Pool
from mediatable.sources.directories import SkippedFiles
from mediatable.sources.web.credentials import Credentials
from mediatable.sources.web.photos import Search
from mediatable.utils.arrays import Ints
from mediatable.utils.files import AnyPath, decode_for_display
from mediatable.utils.formatting import format_count
from mediatable.utils.parallel import ProgressCallback, ignore_progress

PROGRESS_INTERVAL_SECONDS = 0.02
WAIT_INTERVAL_SECONDS = 0.1


@dataclass(frozen=True)
class ImportResult:
    """The numbers of files that an import added, found moved or edited, and scored."""

    added: int
    moved: int
    edited: int
    scored: int
    unreadable: dict[str, str]
    """The reason for each path or URL that gave no scores."""
    passed_over: SkippedFiles
    """The other files in the directories."""
    notices: list[str]


class ImportService:
    """`run` imports until done. After `start`, the other methods steer a background import.

    Of those, only `select_models` and `resume` wait for the library file.
    """

    def __init__(self, context: ServiceContext, models: ModelService) -> None:
        self._context, self._store, self._model_service = context, context.store, models
        self._background: tuple[Importer, Pool] | None = None
        self._models: list[ModelInfo] = []
        self._model_error = ""
        self._selected_for: object = None
        self._evidence_revision = self._store.table.records.get("decided")
        self._selection_lock = threading.Lock()
        self._reported_counts = 0, 0

    def run(
        self,
        request: Callable[[Importer], None],
        model: ModelInfo,
        workers: int | None = None,
        scheduler: str | None = None,
        progress: ProgressCallback = ignore_progress,
    ) -> ImportResult:
        """Pass an importer to `request`, and wait until `model` has scored all pending rows.

        It scores on `workers` threads, or on the dask cluster at the address `scheduler`.
        """
        first_new_row = self._store.table.row_count
        with open_backend(workers, scheduler) as backend:
            get_pool = (lambda: backend) if isinstance(backend, Pool) else self._context.get_pool
            with closing(Importer(self._store, backend, get_pool)) as importer:
                importer.set_models([model])
                request(importer)
                while (status := importer.status).is_busy and not status.error_message:
                    total = status.done_count + status.remaining_count
                    progress("Scoring", status.done_count, total)
                    time.sleep(PROGRESS_INTERVAL_SECONDS)
        table, statistics = self._store.table, importer.statistics
        if message := status.error_message or " ".join(statistics.web_errors):
            if count := statistics.added_count:
                message += f" {format_count(count, 'picture')} had been added by then."
            raise MediaTableError(message)
        rows = statistics.rows[table.texts["problem"].non_empty_mask[statistics.rows]]
        rows = rows[~table["removed"][rows]]
        reasons = map(decode_for_display, table.texts["problem"].take(rows))
        errors = {**statistics.errors, **dict(zip(table.get_paths(rows), reasons, strict=True))}
        notices = list(statistics.web_notices)
        if count := int(np.count_nonzero(get_replacement_mask(table)[first_new_row:])):
            notices.append(
                f"{format_count(count, 'file')} took the path of another picture that you filed or "
                "hid. The query is:replacement lists them, and carry-over moves the decisions."
            )
        return ImportResult(
            added=statistics.added_count,
            moved=statistics.moved_count,
            edited=statistics.edited_count,
            scored=importer.scored_count,
            unreadable={os.fsdecode(path): reason for path, reason in errors.items()},
            passed_over=statistics.skipped_files,
            notices=notices,
        )

    def score_pending(self, model: ModelInfo, progress: ProgressCallback = ignore_progress) -> None:
        """Wait until `model` has scored all pending rows, in the background import if it runs."""
        while get_pending_mask(self._store.table, model).any():
            if model not in self._models or (status := self.status).is_paused or not status.is_busy:
                self.run(Importer.score_pending, model, progress=progress)
                return
            progress("Scoring", status.done_count, status.done_count + status.remaining_count)
            time.sleep(WAIT_INTERVAL_SECONDS)

    def start(self) -> None:
        """Start, or restart, the background import with a rescan. It then follows the disk."""
        self.stop()
        pool = self._context.get_pool()
        self._background = Importer(self._store, pool, self._context.get_pool, is_live=True), pool
        self._reported_counts, self._selected_for = (0, 0), None
        self.select_models()
        self._importer.rescan()

    def stop(self) -> None:
        """Stop the background import, if it was started."""
        if self._background:
            self._models = []
            self._importer.close()

    def defer_automatic_scans(self) -> AbstractContextManager[None]:
        """Return a context in which changes on disk are only collected, for one scan after it."""
        return self._importer.defer_automatic_scans() if self._background else nullcontext()

    @property
    def _importer(self) -> Importer:
        if self._background is None:
            raise RuntimeError("The background import was not started.")
        return self._background[0]

    @property
    def status(self) -> ImportStatus:
        status = self._importer.status
        return status._replace(error_message=status.error_message or self._model_error)

    @property
    def statistics(self) -> ImportStatistics:
        return self._importer.statistics

    @property
    def is_model_ready(self) -> bool:
        """Whether the worker has loaded the models that it was asked for."""
        return bool(self._background and self._background[1].is_ready)

    def select_models(self, priority_rows: Ints | None = None) -> None:
        """Score with the library's model, then with those of its text searches.

        This does nothing unless those have changed or there are `priority_rows` to score first.
        A model that cannot be used is reported in `status`.
        """
        with self._selection_lock:
            is_current = _get_model_requirements(self._store.table) == self._selected_for
            if is_current and priority_rows is None:
                return
            models, error_message = [], ""
            try:
                required = [self._model_service.activate(default=select_best_installed_model())]
                table = self._store.table
                required += [
                    select_search_model(table, search) for search in _get_latest_searches(table)
                ]
                for model in dict.fromkeys(required):
                    model.check_weights()
                    if model in get_known_models(self._store.table):
                        models.append(model)
            except (MediaTableError, OSError) as error:
                error_message = format_error_with_path(error)
            self._selected_for = _get_model_requirements(self._store.table)
            self._models, self._model_error = (
                [] if self._store.is_read_only else models,
                error_message,
            )
            self._importer.set_models(self._models, priority_rows)

    def resume(self, rescan: bool = True, priority_rows: Ints | None = None) -> None:
        """Go on after a pause or an error, restarting the worker if it has failed.

        If the import was idle, it rescans or, without `rescan`, only scores the pending rows.
        """
        if self._model_error or (self._background and self._background[1].error_message):
            self.start()
        self.select_models(priority_rows)
        was_paused = self._importer.status.is_paused
        self._importer.set_paused(False)
        if not rescan:
            self._importer.score_pending()
        elif not (was_paused or self._importer.status.is_busy):
            self._importer.rescan()

    def read_missing_evidence(self) -> None:
        """Have newly decided rows from format 1 read, so that an edit of them is recognised."""
        table = self._store.table
        if table.records.get("decided") != self._evidence_revision and not self._store.is_read_only:
            self._evidence_revision = table.records.get("decided")
            if len(find_rows_lacking_evidence(table)):
                with self._store.transaction() as transaction:
                    request_evidence(transaction)
                self._importer.score_pending()

    def add(self, paths: Sequence[AnyPath]) -> None:
        """Add the files, directories and URLs `paths`."""
        self._importer.add(paths)

    def add_search_results(self, search: Search, credentials: Credentials | None) -> None:
        """Download what `search` finds: on Flickr with `credentials`, else on Openverse."""
        self._importer.add_search_results(search, credentials)

    def rescan(self) -> None:
        """Scan everything that was added before."""
        self._importer.rescan()

    def recheck(self, rows: Ints) -> None:
        """Scan the files of `rows`, which were found to be missing or different."""
        self._importer.recheck(rows)

    def pause(self) -> None:
        """Pause scanning and scoring."""
        self._importer.set_paused(True)

    def cancel(self) -> None:
        """Stop scanning and scoring. The rows that were added stay."""
        self._importer.cancel()

    def set_visible_rows(self, rows: Ints) -> None:
        """Score `rows` before all others."""
        self._importer.set_visible_rows(rows)

    def count_pending(self, table: Table) -> int:
        """Return the number of files in `table` that one of the selected models has yet to read."""
        masks = [get_pending_mask(table, m) | get_outdated_mask(table) for m in self._models]
        return int(np.count_nonzero(np.logical_or.reduce(masks)))

    def take_web_messages(self) -> list[str]:
        """Return the errors and notices of web searches that no earlier call returned."""
        statistics, (error_count, notice_count) = self.statistics, self._reported_counts
        self._reported_counts = len(statistics.web_errors), len(statistics.web_notices)
        return [*statistics.web_errors[error_count:], *statistics.web_notices[notice_count:]]


def _get_latest_searches(table: Table) -> list[Ranking]:
    """Return the latest text search of each model, the most recent first."""
    searches: dict[str, Ranking] = {}
    for search in reversed(get_text_searches(table)):
        searches.setdefault(search.model, search)
    return list(searches.values())


def _get_model_requirements(table: Table) -> tuple[ModelInfo | None, list[str]]:
    return get_active_model(table), [search.model for search in _get_latest_searches(table)]
