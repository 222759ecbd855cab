"""Commands that find clusters, file them in buckets, and show a cluster or a selection alone."""

import logging
import re
from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QObject

from mediatable.gui.controllers.selected_rows import require_selected_rows
from mediatable.gui.dialogs.common import ProgressTaskRunner
from mediatable.gui.state.task_runner import TaskRunner
from mediatable.gui.state.view_state import ViewState
from mediatable.gui.views.stack import ViewStack
from mediatable.library.service.discovery import Clustering

ISOLATED_QUERY = "is:isolated"
CLUSTER_QUERY_PATTERN = re.compile(r"(?:\((?P<base>.*)\) and )?cluster = \d+")
"""The filter that shows one cluster of the pictures that `base` matches."""

logger = logging.getLogger(__name__)


class DiscoveryController(QObject):
    """`categorize` opens the Categorize dialog with some names."""

    def __init__(
        self,
        view_state: ViewState,
        views: ViewStack,
        progress_runner: ProgressTaskRunner,
        categorize: Callable[[Sequence[str]], None],
    ) -> None:
        super().__init__(view_state.session)
        self._view_state, self._session, self._views = view_state, view_state.session, views
        self._progress_runner, self._map_runner = progress_runner, TaskRunner(self)
        self._list = cluster_list = views.discover.cluster_list
        views.discover.find_button.clicked.connect(self.find_clusters)
        views.discover.categorize_button.clicked.connect(
            lambda: categorize([item.cluster.name for item in cluster_list.cluster_items])
        )
        cluster_list.file_requested.connect(self._file_cluster)
        cluster_list.open_requested.connect(self._show_cluster)
        cluster_list.renamed.connect(self._rename_cluster)
        cluster_list.picture_activated.connect(lambda: views.set_mode("viewer"))
        views.scatter.isolate_button.clicked.connect(self.isolate_selection)
        views.scatter.map_shown.connect(self._find_clusters_for_map)
        views.mode_changed.connect(self._handle_mode_changed)

    @property
    def _needs_clusters(self) -> bool:
        """Whether no clusters are being found, and the saved ones do not cover the results."""
        is_busy = self._progress_runner.is_busy or self._map_runner.is_busy
        visible_mask = self._view_state.result_set.visible_mask
        return not is_busy and self._session.service.discovery.needs_clustering(visible_mask)

    def find_clusters(self) -> None:
        """Cluster the pictures that are shown, and display the clusters."""

        def show_clusters(clustering: Clustering) -> None:
            self._session.poll()
            self._session.notified.emit(clustering.summary)
            if self._views.mode != "discover":
                self._views.set_mode("discover")
            self._views.focus_current_view()
            self._list.setCurrentRow(0)

        self._session.finish_commands()
        self._map_runner.deliver_results()
        count, rows = self._views.discover.count_box.value() or None, self._view_state.order
        task = partial(self._session.service.discovery.find_clusters, rows, count)
        self._progress_runner.start("Finding clusters", task, show_clusters)

    def isolate_selection(self) -> None:
        """Show only the selected pictures, in the grid."""
        if not len(require_selected_rows(self._view_state)):
            return
        mask = self._view_state.selection.mask
        self._session.submit(
            lambda service: service.discovery.isolate_rows(mask),
            partial(self._show_in_grid, ISOLATED_QUERY),
        )

    def _show_in_grid(self, query: str) -> None:
        self._view_state.selection.clear()
        self._view_state.set_query(query=query)
        self._views.set_mode("grid")

    def _show_cluster(self) -> None:
        if cluster := self._list.current_cluster:
            prefix = f"({query}) and " if (query := self._view_state.query.strip()) else ""
            self._show_in_grid(f"{prefix}cluster = {cluster.number}")

    def _file_cluster(self) -> None:
        """File the current cluster under its name, and make the next one current."""
        if cluster := self._list.current_cluster:
            seen_rows = self._list.get_displayed_rows(cluster)
            self._session.submit(
                lambda service: service.discovery.file_cluster(
                    cluster.name, cluster.rows, seen_rows
                )
            )
            self._list.setCurrentRow(min(self._list.currentRow() + 1, self._list.count() - 1))

    def _rename_cluster(self, number: int, name: str) -> None:
        self._session.submit(lambda service: service.discovery.rename_cluster(number, name))

    def _handle_mode_changed(self) -> None:
        """On entering Discover, undo the filter of one cluster, or cluster the results."""
        if self._views.mode != "discover":
            return
        # The view displays little of a selection, which the filing keys would act on.
        self._view_state.selection.clear()
        if match := CLUSTER_QUERY_PATTERN.fullmatch(self._view_state.query):
            self._view_state.set_query(query=match["base"] or "")
        elif self._needs_clusters:
            self.find_clusters()

    def _find_clusters_for_map(self) -> None:
        """Find missing clusters in the background, so that the map gains their names."""
        if self._needs_clusters:
            self._map_runner.run(
                partial(self._session.service.discovery.find_clusters, self._view_state.order),
                lambda _: self._session.poll(),
                lambda error: logger.warning("Could not name the map's clusters", exc_info=error),
            )
