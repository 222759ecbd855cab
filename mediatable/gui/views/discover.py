"""The Discover view: the list of clusters, and its toolbar."""

from PySide6.QtWidgets import QSpinBox, QWidget

from mediatable.gui.state.image_cache import ImageCache
from mediatable.gui.state.view_state import ViewState
from mediatable.gui.views.cluster_list import ClusterList
from mediatable.gui.widgets.controls import create_button, create_footer, create_toolbar
from mediatable.gui.widgets.layouts import VERTICAL, set_box_layout
from mediatable.library.entities.clusters import MAX_CLUSTERS
from mediatable.utils.formatting import format_count


class DiscoverView(QWidget):
    """Displays the clusters. `DiscoveryController` handles its commands."""

    def __init__(self, view_state: ViewState, image_cache: ImageCache) -> None:
        super().__init__()
        self._view_state = view_state
        self.cluster_list = clusters = ClusterList(view_state, image_cache)
        self.count_box = QSpinBox(maximum=MAX_CLUSTERS)
        self.count_box.setSpecialValueText("Automatic")
        self.count_box.setAccessibleName("Number of clusters")
        self.count_box.setToolTip("The number of clusters to find")
        self.find_button = create_button(
            "Find Clusters", tooltip="Cluster the pictures that the filter shows. Key: Shift+K"
        )
        self.categorize_button = create_button(
            "Categorize…", tooltip="Sort the pictures into classes with these names"
        )
        self._cluster_buttons = [
            create_button(
                "Make a Bucket (B)",
                clusters.file_requested.emit,
                "File this cluster under its name",
            ),
            create_button("Rename (F2)", clusters.start_renaming, "Edit this cluster's name"),
            create_button(
                "Show Alone (Enter)", clusters.open_requested.emit, "Show this cluster in the grid"
            ),
            self.categorize_button,
        ]
        self.summary_label = create_footer()
        toolbar = create_toolbar(self.count_box, self.find_button, *self._cluster_buttons, None)
        set_box_layout(
            self, VERTICAL, toolbar, clusters, self.summary_label, stretch_widget=clusters
        )
        self.setFocusProxy(clusters)
        self.count_box.lineEdit().returnPressed.connect(self.find_button.click)
        clusters.items_changed.connect(self._update_toolbar)

    def _update_toolbar(self) -> None:
        items = self.cluster_list.cluster_items
        for button in self._cluster_buttons:
            button.setEnabled(bool(items))
        clustered_count = sum(len(item.cluster.rows) for item in items)
        text = (
            f"{format_count(len(items), 'cluster')} of {format_count(clustered_count, 'picture')}."
        )
        if (other_count := len(self._view_state.order) - clustered_count) > 0:
            text += (
                f" Not clustered: {other_count:,}. Find Clusters includes those that are scored."
            )
        self.summary_label.setText(text if items else "")
