"""Commands that predict classes for the pictures shown, review them, and file them accordingly."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QFileDialog, QWidget

from mediatable.errors import MediaTableError
from mediatable.gui.controllers.models import ModelController
from mediatable.gui.dialogs.common import ProgressTaskRunner, prompt_for_lines, show_errors
from mediatable.gui.dialogs.file_rest import FileRestDialog
from mediatable.gui.state.view_state import ViewState
from mediatable.gui.views.stack import ViewStack
from mediatable.library.entities.buckets import get_buckets
from mediatable.library.entities.categories import (
    find_empty_categories,
    get_entries,
    parse_categories,
)
from mediatable.library.query.sorting import Sort
from mediatable.library.service.categories import Predictions
from mediatable.library.service.review import Review
from mediatable.library.similarity.search_model import select_search_model
from mediatable.utils.parallel import ProgressCallback

STALE_PREDICTIONS_MESSAGE = (
    "Predicted and Confidence are from before the review. Bucket > Categorize updates them."
)
ABORTED_REVIEW_MESSAGE = "The review was not started. Click Classes to start it."


class CategoryController(QObject):
    """Each command refits to the present answers, and applies to the pictures that are shown."""

    def __init__(
        self,
        window: QWidget,
        view_state: ViewState,
        views: ViewStack,
        progress_runner: ProgressTaskRunner,
        model_controller: ModelController,
    ) -> None:
        super().__init__(window)
        self._window, self._view_state, self._session = window, view_state, view_state.session
        self._progress_runner, self._model_controller = progress_runner, model_controller
        self._views, self.review_runner = views, ProgressTaskRunner(window, modal=False)
        self.review_runner.setParent(self._session)  # Closing the library then cancels it.
        self._reviewed_queries: tuple[str, ...] | None = None
        """The scope and filter of the review that is open or starting."""
        self._stale_revision: int | None = None
        """The revision of the column `confidence` when a review ended, until it is refitted."""
        views.mode_changed.connect(self._update_review)
        view_state.results_changed.connect(self._update_review)
        views.review.categorize_requested.connect(self.categorize)
        views.review.filing_requested.connect(self.file_remaining)
        self._session.opened.connect(self._reset)

    @property
    def is_prediction_stale(self) -> bool:
        """Predictions are stale during a review, and until they are rewritten after it."""
        revision = self._session.table.revisions.get("confidence", -1)
        return self._views.mode == "review" or revision == self._stale_revision

    def get_entries(self) -> list[str]:
        """Return the classes that were last categorized by, as they were typed."""
        return get_entries(self._session.table)

    def categorize(self, names: Sequence[str] = ()) -> None:
        """Prompt for the classes, offering `names`, predict them, and open their review."""
        bucket_names = [b.name for b in get_buckets(self._session.table) if not b.query]
        prompt = "One class on each line,\nas a name or as\n“name: description”"
        entries = prompt_for_lines(
            self._window,
            "Categorize",
            prompt,
            names or self.get_entries() or bucket_names,
        )
        queries = self._view_state.result_set.queries

        def open_review(review: Review, _: Predictions) -> None:
            self._reviewed_queries = (*queries, *review.entries)
            self._view_state.set_query(sort=Sort("confidence", reverse=True))
            self._views.set_mode("review")
            self._show_review(review)

        if entries is not None:
            self._predict(entries, open_review)

    def file_remaining(self) -> None:
        """Prompt for a confidence, and file the unfiled pictures that reach it as predicted."""

        def prompt_and_file(review: Review, predictions: Predictions) -> None:
            min_confidence = FileRestDialog(self._window, predictions).prompt_for_confidence()
            if min_confidence is not None:
                self._session.submit(
                    lambda service: service.categories.file_predictions(
                        review.entries, predictions, min_confidence
                    )
                )

        self._predict(self.get_entries(), prompt_and_file)

    def save_model(self) -> None:
        """Prompt for a file, and save the categorizer there as a model."""

        def prompt_and_save(review: Review, _: Predictions) -> None:
            service = self._session.service
            default_path = str(service.path.with_suffix(".npz"))
            title, name_filter = "Save the Categorizer", "Models (*.npz)"
            if path := QFileDialog.getSaveFileName(self._window, title, default_path, name_filter)[
                0
            ]:
                message = f"Saved {path}. Use it in any library from File > Model > From a File."
                self._progress_runner.start(
                    "Saving the model",
                    lambda _: service.categories.save_model(review, Path(path)),
                    lambda _: self._session.notified.emit(message),
                )

        self._predict(self.get_entries(), prompt_and_save)

    def confirm_selection(self) -> None:
        """Confirm the predicted buckets of the selected pictures."""
        rows = self._view_state.selection.get_rows()
        self._session.submit(lambda service: service.buckets.confirm(rows))

    def _get_queries(self) -> tuple[str, ...]:
        """Return what a review depends on. Renaming a bucket changes the entries."""
        return (*self._view_state.result_set.queries, *self.get_entries())

    def _reset(self) -> None:
        self._reviewed_queries = self._stale_revision = None
        self._views.review.set_review(None)

    def _show_review(self, review: Review) -> None:
        self._views.review.set_review(review)
        self._session.submit(lambda _: review.create_buckets())

    def _update_review(self) -> None:
        """Start a review of the pictures shown, or on leaving it update the two columns."""
        view, service = self._views.review, self._session.service
        queries = self._get_queries() if self._views.mode == "review" else None
        if queries == self._reviewed_queries or self.review_runner.is_busy:
            return
        previous_review, entries, rows = view.review, self.get_entries(), self._view_state.order
        self._reviewed_queries = queries
        if previous_review:
            self._stale_revision = self._session.table.revisions.get("confidence")

        def update(progress: ProgressCallback) -> Review | str:
            try:
                if queries is not None:
                    return service.categories.start_review(entries, rows, progress)
                if previous_review and list(previous_review.entries) == entries:
                    service.categories.predict(previous_review, progress)
            except MediaTableError as error:
                return str(error)
            return ""

        def show_result(result: Review | str) -> None:
            if previous_review and queries is None and not result:
                self._stale_revision = None  # Equal predictions leave the revision as it was.
            self._session.poll()
            if service is self._session.service and queries == self._reviewed_queries:
                if isinstance(result, str):
                    view.set_review(None, result)
                else:
                    self._show_review(result)
            self._update_review()

        def handle_abort() -> None:
            if queries is None:
                self._session.notified.emit(STALE_PREDICTIONS_MESSAGE)
            show_result(ABORTED_REVIEW_MESSAGE)

        view.set_review(None, "") if entries else view.set_review(None)
        if entries:
            start = partial(
                self.review_runner.start, "Categorizing", update, show_result, handle_abort
            )
            self._session.call_after_commands(start)

    def _predict(
        self, entries: list[str], on_success: Callable[[Review, Predictions], None]
    ) -> None:
        session, rows, categories = (
            self._session,
            self._view_state.order,
            self._session.service.categories,
        )

        def predict(progress: ProgressCallback) -> tuple[Review, Predictions]:
            review = categories.start_review(entries, rows, progress)
            return review, categories.predict(review, progress)

        def publish(result: tuple[Review, Predictions]) -> None:
            self._stale_revision = None
            session.poll()
            on_success(*result)

        def start() -> None:
            start_task = partial(self._progress_runner.start, "Categorizing", predict, publish)
            session.call_after_commands(start_task)

        try:
            empty_categories = find_empty_categories(
                session.table, parse_categories(session.table, entries)
            )
        except MediaTableError as error:
            show_errors(self._window, str(error))
            return
        if empty_categories:
            self._model_controller.ensure_weights(select_search_model(session.table), start)
        else:
            start()
