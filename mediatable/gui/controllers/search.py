"""Commands for similarity search, text search, duplicate detection and the similarity map."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QFileDialog, QWidget

from mediatable.errors import format_error_with_path
from mediatable.gui.controllers.models import ModelController
from mediatable.gui.controllers.text_matches import TextMatchController
from mediatable.gui.dialogs.common import ProgressTaskRunner, show_errors
from mediatable.gui.state.view_state import DUPLICATES_SCOPE, ViewState
from mediatable.gui.views.stack import ViewStack
from mediatable.library.entities.fields import DETAIL_FIELDS
from mediatable.library.entities.rankings import Ranking, get_ranking_column_name
from mediatable.library.query.sorting import Sort
from mediatable.library.service.search import SearchService
from mediatable.library.similarity.duplicate_groups import DuplicateGroups
from mediatable.library.similarity.search_model import select_search_model
from mediatable.utils.formatting import format_count


class SearchController(QObject):
    """Runs searches off the GUI thread, and displays their results."""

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
        self._views, self._progress_runner, self._model_controller = (
            views,
            progress_runner,
            model_controller,
        )
        self.text_matches = TextMatchController(view_state)

    def find_similar_to_selection(self) -> None:
        """Sort by similarity to the selected pictures."""
        if not len(rows := self._view_state.selection.get_rows()):
            self._session.notified.emit("Select a picture first.")
            return
        name = DETAIL_FIELDS["name"].format_cell(self._session.table, int(rows[0]))
        label = name if len(rows) == 1 else format_count(len(rows), "picture")
        self._sort_by_ranking(lambda search: search.rank_by_rows(rows, label))

    def find_similar_to_file(self, path: Path | None = None) -> None:
        """Sort by similarity to the image at `path`, prompting for it if it is None."""
        if example_path := path or QFileDialog.getOpenFileName(self._window, "More Like a File")[0]:
            self._sort_by_ranking(lambda search: search.rank_by_files([example_path]))

    def search_by_text(self, text: str) -> None:
        """Sort by relevance to `text`, downloading its model if needed."""

        def start_search() -> None:
            self._session.notified.emit(f"Searching for “{text.strip()}”…")
            self._sort_by_ranking(lambda search: search.rank_by_text(text))

        self._model_controller.ensure_weights(
            select_search_model(self._session.table), start_search
        )

    def _sort_by_ranking(self, make_ranking: Callable[[SearchService], Ranking]) -> None:
        """Save the result of `make_ranking` off the GUI thread, and sort by its column."""
        view_state, session, search = self._view_state, self._session, self._session.service.search

        def compute_ranking() -> Ranking:
            search.save_ranking(ranking := make_ranking(search))
            return ranking

        def on_success(ranking: Ranking) -> None:
            session.poll()
            is_text_search = ranking.kind == "phrase"
            if is_text_search:
                # Unfreeze the order, so that it updates as scores arrive.
                view_state.selection.clear()
                session.resume_scoring()
            session.notified.emit(
                f"Sorted by {'' if is_text_search else 'likeness to '}“{ranking.text}”"
            )
            resets_scope = view_state.scope == DUPLICATES_SCOPE or (
                view_state.bucket and not is_text_search
            )
            view_state.set_query(
                scope="" if resets_scope else None,
                sort=Sort(get_ranking_column_name(session.table, ranking)),
            )
            if is_text_search:
                self.text_matches.set_search(ranking)
            if self._views.mode not in ("table", "grid"):
                self._views.set_mode("grid")

        session.ranking_runner.run(
            compute_ranking,
            on_success,
            lambda error: show_errors(self._window, format_error_with_path(error)),
        )

    def find_duplicates(self) -> None:
        """Detect duplicates, and display their groups in the grid."""
        self._search_duplicates(similar=False)

    def find_similar_groups(self) -> None:
        """Detect duplicates, bursts and look-alikes, and display their groups in the grid."""
        self._search_duplicates(similar=True)

    def _search_duplicates(self, similar: bool) -> None:
        def on_success(groups: DuplicateGroups) -> None:
            self._session.poll()
            self._session.notified.emit(groups.summary)
            self._view_state.set_query(scope=DUPLICATES_SCOPE)
            self._views.set_mode("grid")

        self._progress_runner.start(
            "Looking for duplicates",
            partial(self._session.service.search.find_duplicates, similar=similar),
            on_success,
        )

    def open_duplicates(self) -> None:
        """If the scope is Duplicates, display the groups, running detection first if there are
        none.
        """
        if self._view_state.scope == DUPLICATES_SCOPE:
            duplicate_mask = self._session.table["group"] > 0
            self._views.set_mode("grid") if duplicate_mask.any() else self.find_duplicates()

    def show_map(self) -> None:
        """Compute the t-SNE projection, and display it in the scatterplot."""

        def on_success(_: object) -> None:
            self._session.poll()
            self._views.scatter.show_map()
            self._views.set_mode("scatter")

        self._progress_runner.start(
            "Laying out the map",
            self._session.service.search.compute_map,
            on_success,
        )
