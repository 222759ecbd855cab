"""The main window, which composes the state, controllers, panels and views."""

import os
from pathlib import Path

from PySide6.QtCore import QByteArray, QChildEvent, QEvent, Qt
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QGuiApplication
from PySide6.QtWidgets import QDialog, QMainWindow, QPushButton, QSplitter, QWidget

from mediatable.concepts.registry import SHARP_MODEL
from mediatable.gui.controllers.buckets import BucketController
from mediatable.gui.controllers.categories import CategoryController
from mediatable.gui.controllers.culling import CullingController
from mediatable.gui.controllers.discovery import DiscoveryController
from mediatable.gui.controllers.files import FileController
from mediatable.gui.controllers.help import HelpController
from mediatable.gui.controllers.import_export import ImportExportController
from mediatable.gui.controllers.libraries import LibraryController
from mediatable.gui.controllers.models import ModelController
from mediatable.gui.controllers.search import SearchController
from mediatable.gui.dialogs.common import ProgressTaskRunner, polish_dialog, show_errors
from mediatable.gui.dialogs.flickr import FlickrDialog
from mediatable.gui.panels.browse_panel import BrowsePanel
from mediatable.gui.panels.download_offer import DownloadOffer
from mediatable.gui.panels.histogram import RangePanel
from mediatable.gui.panels.preview import Preview
from mediatable.gui.panels.sidebar import Sidebar
from mediatable.gui.panels.status_bar import StatusBar
from mediatable.gui.panels.suggestions import SuggestionPanel
from mediatable.gui.panels.top_bar import TopBar
from mediatable.gui.state.image_cache import ImageCache
from mediatable.gui.state.session import Session
from mediatable.gui.state.settings import Settings
from mediatable.gui.state.task_runner import TaskRunner
from mediatable.gui.state.view_state import NO_ROWS, ViewState
from mediatable.gui.views.stack import COMPUTED_MODES, PANE_MODES, ViewStack
from mediatable.gui.widgets.layouts import VERTICAL, set_box_layout
from mediatable.gui.widgets.mime_data import (
    accept_as_copy,
    extract_paths_and_urls,
    find_library_path,
)
from mediatable.gui.widgets.theme import apply_theme
from mediatable.utils.files import decode_for_display
from mediatable.utils.foreground import FOREGROUND_GATE


class MainWindow(QMainWindow):
    """The window for `library_path`, or for the most recent library if it is None."""

    def __init__(self, library_path: Path | None = None) -> None:
        super().__init__()
        self.settings = Settings()
        self._hidden_panes: list[QWidget] = []
        """The panes that full screen has hidden."""
        self._apply_theme()
        self.session = Session(self)
        self.view_state = ViewState(self.session)
        self.image_cache = ImageCache(self.session)
        self.progress_runner = ProgressTaskRunner(self)
        self.bucket_controller = BucketController(self, self.view_state, self.settings)
        self.culling_controller = CullingController(self, self.view_state, self.settings)
        self.library_controller = LibraryController(
            self, self.view_state, self.settings, self.progress_runner
        )
        self.import_export_controller = ImportExportController(
            self, self.view_state, self.progress_runner
        )
        self.views = ViewStack(self.view_state, self.image_cache, self.settings)
        self.model_controller = ModelController(self, self.view_state)
        self.search_controller = SearchController(
            self, self.view_state, self.views, self.progress_runner, self.model_controller
        )
        self.category_controller = CategoryController(
            self, self.view_state, self.views, self.progress_runner, self.model_controller
        )
        self.discovery_controller = DiscoveryController(
            self.view_state, self.views, self.progress_runner, self.category_controller.categorize
        )
        self.file_controller = FileController(self, self.view_state)
        self.help_controller = HelpController(self)
        self.suggestion_panel = SuggestionPanel(
            self.view_state,
            self.image_cache,
            lambda: (
                self.settings.get("suggestions", True) and self.views.mode not in COMPUTED_MODES
            ),
        )
        self.top_bar = TopBar(self.view_state, self.views)
        self.download_offer = DownloadOffer()
        self.sidebar = Sidebar(self.view_state)
        self.browse_panel = BrowsePanel(self.view_state)
        self.preview = Preview(self.view_state, self.image_cache)
        self.range_panel = RangePanel(self.view_state)
        self.status_bar = StatusBar(self.view_state, self.model_controller.fill_menu)
        self._create_layout()
        self.setAcceptDrops(True)
        self.session.opened.connect(self._update_title)
        self.session.error_occurred.connect(lambda message: show_errors(self, message))
        self.views.mode_changed.connect(self.suggestion_panel.refresh)
        self.views.mode_changed.connect(self._update_prediction_staleness)
        self.session.polled.connect(self._update_prediction_staleness)
        self.sidebar.dropped.connect(self.bucket_controller.set_membership)
        self.browse_panel.finished.connect(self.views.focus_current_view)
        self.sidebar.scope_activated.connect(self.views.focus_current_view)
        self.sidebar.scope_activated.connect(self.search_controller.open_duplicates)
        self.top_bar.search_requested.connect(self.search_controller.search_by_text)
        self.top_bar.matches_only_box.toggled.connect(
            self.search_controller.text_matches.set_filter_enabled
        )
        self.preview.dropped.connect(self.search_controller.find_similar_to_file)
        self.views.scatter.map_button.clicked.connect(self.search_controller.show_map)
        self.status_bar.sharpen_button.clicked.connect(
            lambda: self.model_controller.use_model(SHARP_MODEL, download_confirmed=True)
        )
        self.download_offer.accepted.connect(self.model_controller.download_models)
        self.views.welcome_page.flickr_button.clicked.connect(self.search_flickr)
        self.views.welcome_page.add_directory_button.clicked.connect(
            self.library_controller.add_directory
        )
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._apply_theme)
        self.library_controller.open_initial_library(library_path)
        self.session.poll()

    def _create_layout(self) -> None:
        """Arrange the panes, and restore the saved geometry."""
        new_bucket_button = QPushButton("+  New Bucket", flat=True)
        new_bucket_button.clicked.connect(lambda: self.bucket_controller.create_bucket(NO_ROWS))
        new_bucket_button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.inspector_pane = set_box_layout(
            QWidget(), VERTICAL, self.preview, self.range_panel, stretch_widget=self.preview
        )
        left_pane = self._left_splitter = QSplitter(Qt.Orientation.Vertical, handleWidth=1)
        left_pane.addWidget(
            set_box_layout(QWidget(), VERTICAL, self.sidebar, new_bucket_button, margins=(0, 4))
        )
        left_pane.addWidget(self.browse_panel)
        left_pane.setChildrenCollapsible(False)
        left_pane.setSizes(self.settings.get("left_panes", [1000, 480]))
        self.browse_panel.tab_bar.setCurrentIndex(self.settings.get("browse_tab", 0))
        centre_pane = set_box_layout(
            QWidget(),
            VERTICAL,
            self.download_offer,
            self.top_bar,
            self.views,
            self.suggestion_panel,
            stretch_widget=self.views,
        )
        self._splitter = QSplitter(handleWidth=1, childrenCollapsible=False)
        for pane in (left_pane, centre_pane, self.inspector_pane):
            self._splitter.addWidget(pane)
        self._splitter.setStretchFactor(1, 1)
        self.setCentralWidget(self._splitter)
        self.setStatusBar(self.status_bar)
        screen_size = self.screen().availableSize()
        self.resize(min(screen_size.width(), 1480), min(screen_size.height(), 900))
        geometry = QByteArray.fromBase64(self.settings.get("geometry", "").encode())
        if not self.restoreGeometry(geometry) and self.height() == screen_size.height():
            self.setWindowState(Qt.WindowState.WindowMaximized)
        self._splitter.setSizes(self.settings.get("panes", [208, self.width() - 490, 280]))
        self.inspector_pane.setVisible(self.settings.get("preview", True))

    def _update_title(self) -> None:
        self.setWindowTitle(
            f"{decode_for_display(os.fsencode(self.session.service.path.stem))} – MediaTable"
        )

    def _update_prediction_staleness(self) -> None:
        is_stale = self.category_controller.is_prediction_stale
        if is_stale != self.preview.is_prediction_stale:
            self.preview.set_prediction_stale(is_stale)

    def _apply_theme(self) -> None:
        apply_theme(self.settings.get("theme", "system"))

    def set_theme(self, name: str) -> None:
        """Apply and store the theme `name`: "light", "dark" or "system"."""
        self.settings["theme"] = name
        self._apply_theme()

    def toggle_advance(self) -> None:
        """Toggle whether assigning a bucket advances to the next picture."""
        self.settings["advance"] = not self.settings.get("advance", True)

    def toggle_suggestions(self) -> None:
        self.settings["suggestions"] = not self.settings.get("suggestions", True)
        self.suggestion_panel.refresh()

    def toggle_preview(self) -> None:
        self.inspector_pane.setVisible(self.inspector_pane.isHidden())

    def toggle_full_screen(self) -> None:
        self.setWindowState(self.windowState() ^ Qt.WindowState.WindowFullScreen)

    def _set_panes_hidden(self, is_hidden: bool) -> None:
        """Hide the panes around the view, or show those that this has hidden."""
        if is_hidden and not self._hidden_panes:
            panes = self._left_splitter, self.inspector_pane, self.top_bar
            self._hidden_panes = [pane for pane in panes if not pane.isHidden()]
        for pane in self._hidden_panes:
            pane.setHidden(is_hidden)
        if not is_hidden:
            self._hidden_panes = []

    def explain_concept(self, step: int) -> None:
        """Show the heat map of the concept `step` lines on in the preview."""
        self.inspector_pane.show()
        self.preview.cycle_concept(step)

    def focus_query(self) -> None:
        self.top_bar.show()
        self.top_bar.query_box.setFocus()
        self.top_bar.query_box.selectAll()

    def focus_range(self) -> None:
        self.inspector_pane.show()
        self.range_panel.histogram.setFocus()

    def focus_sidebar(self) -> None:
        """Move the keyboard focus between the sidebar and the current view."""
        self._left_splitter.show()
        self.views.focus_current_view() if self.sidebar.hasFocus() else self.sidebar.setFocus()

    def focus_browse_panel(self) -> None:
        self._left_splitter.show()
        self.browse_panel.focus_next_tab()

    def handle_escape(self) -> None:
        """Focus the current view; if it has the focus, go back one step or clear the selection."""
        if not self.views.isAncestorOf(self.focusWidget() or self.views):
            self.views.focus_current_view()
        elif self.views.mode in PANE_MODES:
            self.views.leave_viewer()
        elif self.preview.heat_map_state.concept is not None:
            self.preview.heat_map_state.set_concept(None)
        elif self.isFullScreen():
            self.toggle_full_screen()
        else:
            self.view_state.selection.clear()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if extract_paths_and_urls(event.mimeData()):
            accept_as_copy(event)

    def childEvent(self, event: QChildEvent) -> None:
        if event.polished() and isinstance(dialog := event.child(), QDialog):
            polish_dialog(dialog)
        super().childEvent(event)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.WindowStateChange:
            self._set_panes_hidden(self.isFullScreen())
        super().changeEvent(event)

    def event(self, event: QEvent) -> bool:
        if event.type() != QEvent.Type.UpdateRequest:
            return super().event(event)
        with FOREGROUND_GATE.hold():  # All widgets paint within this event.
            return super().event(event)

    def dropEvent(self, event: QDropEvent) -> None:
        self._open_or_import(extract_paths_and_urls(event.mimeData()))
        accept_as_copy(event)

    def import_from_clipboard(self) -> None:
        """Import the paths or URLs on the clipboard."""
        if sources := extract_paths_and_urls(QGuiApplication.clipboard().mimeData()):
            self._open_or_import(sources)
        else:
            self.status_bar.show_notification("The clipboard holds no files or picture addresses.")

    def _open_or_import(self, sources: list[Path | str]) -> None:
        """Open `sources` if it is a single library file; otherwise import it."""
        if library_path := find_library_path(sources):
            self.library_controller.open_library(library_path)
        else:
            self.session.add_paths(sources)

    def search_flickr(self) -> None:
        """Show the Flickr dialog, creating it on first use."""
        dialog = self.findChild(FlickrDialog) or FlickrDialog(self, self.session)
        dialog.show()
        dialog.activateWindow()

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self.session.finish_commands():  # Stay open, so that the error can be read.
            event.ignore()
            return
        if is_full_screen := self.isFullScreen():
            self.toggle_full_screen()
        self.settings.update(
            geometry=bytes(self.saveGeometry().toBase64().data()).decode(),
            zoom=self.views.grid.zoom_level,
            left_panes=self._left_splitter.sizes(),
            browse_tab=self.browse_panel.tab_bar.currentIndex(),
        )
        self.settings["preview"] = not self.inspector_pane.isHidden()
        if self.settings["preview"] and not is_full_screen:
            self.settings["panes"] = self._splitter.sizes()
        self.settings.save()
        self.progress_runner.wait_for_tasks()
        self.session.close()
        for runner in self.findChildren(TaskRunner):
            runner.wait_for_tasks()
