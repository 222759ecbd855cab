"""The central widget: the current view, or a welcome page if the library is empty."""

from importlib.resources import files

from PySide6.QtCore import Signal
from PySide6.QtGui import QIcon, QPalette
from PySide6.QtWidgets import QLabel, QPushButton, QStackedWidget, QWidget

from mediatable.gui.state.image_cache import ImageCache
from mediatable.gui.state.settings import Settings
from mediatable.gui.state.view_state import ViewState
from mediatable.gui.views.audit_view import AuditView
from mediatable.gui.views.compare_view import CompareView
from mediatable.gui.views.discover import DiscoverView
from mediatable.gui.views.grid_view import DEFAULT_ZOOM, GridView
from mediatable.gui.views.overview import Overview
from mediatable.gui.views.pane_geometry import Zoom
from mediatable.gui.views.picture_list import PictureListView
from mediatable.gui.views.review_view import ReviewView
from mediatable.gui.views.scatter import ScatterView
from mediatable.gui.views.table_view import TableView
from mediatable.gui.views.viewer import Viewer
from mediatable.gui.widgets.drawing import CENTRE, create_plain_label, get_scaled_font
from mediatable.gui.widgets.layouts import HORIZONTAL, VERTICAL, set_box_layout

MODES = {
    "table": ("&Table", "T"),
    "grid": ("&Grid", "G"),
    "viewer": ("&Viewer", "V"),
    "compare": ("Co&mpare", "Shift+V"),
    "scatter": ("Scatter&plot", "P"),
    "review": ("Revie&w", "Q"),
    "audit": ("&Audit", "A"),
    "discover": ("Discov&er", "K"),
}
"""The menu title and shortcut of each view mode."""
COMPUTED_MODES = ("review", "audit", "discover")
"""These start a computation, so a library does not reopen in them."""
PANE_MODES = ("viewer", "compare")
"""These share their zoom, and return to the previous mode."""


class WelcomePage(QWidget):
    """Instructions and import buttons for an empty library."""

    def __init__(self) -> None:
        super().__init__()
        self.setAutoFillBackground(True)
        self.setBackgroundRole(QPalette.ColorRole.Base)
        icon, title = QLabel(), create_plain_label("Drop folders, pictures or videos here")
        icon.setPixmap(QIcon(str(files("mediatable.assets") / "icon.svg")).pixmap(72))
        title.setFont(get_scaled_font(self, 1.7, bold=True))
        text = create_plain_label(
            "Each picture is scored for concepts such as cat, car and person.\n"
            "Click a concept to sort by it, and press 1 to 9 to file pictures in buckets.\n"
            "Your files are never changed or moved."
        )
        text.setAlignment(CENTRE)
        text.setForegroundRole(QPalette.ColorRole.PlaceholderText)
        self.add_directory_button = QPushButton("Add a Folder…")
        self.flickr_button = QPushButton("Search Flickr…")
        for button in (self.add_directory_button, self.flickr_button):
            button.setMinimumSize(150, 34)
        buttons = set_box_layout(
            QWidget(), HORIZONTAL, self.add_directory_button, self.flickr_button, spacing=10
        )
        lines = [
            set_box_layout(QWidget(), HORIZONTAL, None, widget, None)
            for widget in (icon, title, text, buttons)
        ]
        set_box_layout(self, VERTICAL, None, *lines, None, spacing=14)
        self.setFocusProxy(self.add_directory_button)


class ViewStack(QStackedWidget):
    """Holds the views and the welcome page, and displays one."""

    mode_changed = Signal()

    def __init__(self, view_state: ViewState, image_cache: ImageCache, settings: Settings) -> None:
        super().__init__()
        self._view_state = view_state
        self.table = TableView(view_state, image_cache, settings.setdefault("columns", {}))
        self.grid = GridView(view_state, image_cache, settings.get("zoom", DEFAULT_ZOOM))
        self.viewer = Viewer(view_state, image_cache)
        self.compare = CompareView(view_state, image_cache)
        self._pane_views = {"viewer": self.viewer, "compare": self.compare}
        self.scatter = ScatterView(view_state, image_cache)
        self.review = ReviewView(view_state, image_cache)
        self.audit = AuditView(view_state, image_cache)
        self.discover = DiscoverView(view_state, image_cache)
        self.welcome_page = WelcomePage()
        self._pages = {
            "table": self._create_page_with_overview(self.table),
            "grid": self._create_page_with_overview(self.grid),
            **self._pane_views,
            "scatter": self.scatter,
            "review": self.review,
            "audit": self.audit,
            "discover": self.discover,
        }
        self.mode = self._mode_before_viewer = "table"
        for page in (self.welcome_page, *self._pages.values()):
            self.addWidget(page)
        for view in (self.table, self.grid, self.scatter.plot):
            view.activated.connect(lambda: self.set_mode("viewer"))
        for pane_view in self._pane_views.values():
            pane_view.closed.connect(self.leave_viewer)
        view_state.session.opened.connect(
            lambda: self.set_mode(view_state.session.autosave.view.get("mode", "table"))
        )
        view_state.session.changed.connect(self._update_current_page)

    def _create_page_with_overview(self, view: PictureListView) -> QWidget:
        page = set_box_layout(
            QWidget(), HORIZONTAL, view, Overview(self._view_state, view), stretch_widget=view
        )
        page.setFocusProxy(view)
        return page

    def set_mode(self, mode: str) -> None:
        """Display and focus the view named `mode`. An unknown name selects the table."""
        previous_view = self._pane_views.get(self.mode)
        self.mode = mode if mode in self._pages else "table"
        if view := self._pane_views.get(self.mode):
            view.set_zoom(previous_view.zoom_state if previous_view else Zoom())
        else:
            self._mode_before_viewer = self.mode
        self._view_state.session.autosave.view["mode"] = (
            "grid" if self.mode in (*COMPUTED_MODES, "compare") else self.mode
        )
        self._update_current_page()
        self.focus_current_view()
        self.mode_changed.emit()

    def leave_viewer(self) -> None:
        """Return to the view that was displayed before the viewer or the compare view."""
        self.set_mode(self._mode_before_viewer)

    def focus_current_view(self) -> None:
        (self.currentWidget() or self).setFocus()

    def zoom(self, steps: int) -> None:
        """Zoom the current view by `steps`; 0 resets the zoom."""
        if self.mode == "scatter":
            self.scatter.plot.zoom(steps)
        elif self.mode in ("table", "grid"):
            (self.table if self.mode == "table" else self.grid).zoom(steps)
        elif view := self._pane_views.get(self.mode):
            view.zoom(steps)

    def toggle_actual_size(self) -> None:
        """Toggle between the fitted size and 1:1 pixels, opening the viewer if necessary."""
        if self.mode not in PANE_MODES:
            self.set_mode("viewer")
        self._pane_views[self.mode].toggle_actual_size()

    def _update_current_page(self) -> None:
        page = (
            self.welcome_page if self._view_state.table["removed"].all() else self._pages[self.mode]
        )
        if page is not self.currentWidget():
            self.setCurrentWidget(page)
            self.focus_current_view()
