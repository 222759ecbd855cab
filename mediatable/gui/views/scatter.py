"""A scatterplot of any two numeric columns, or of the similarity map, with its toolbar."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QWidget

from mediatable.gui.state.image_cache import ImageCache
from mediatable.gui.state.view_state import ViewState
from mediatable.gui.views.plot import Plot
from mediatable.gui.widgets.controls import create_button, create_footer, create_toolbar
from mediatable.gui.widgets.drawing import create_plain_label
from mediatable.gui.widgets.layouts import VERTICAL, set_box_layout
from mediatable.gui.widgets.scale import FieldSelector
from mediatable.library.entities.fields import get_map_fields

HINT = "Draw around points: select.    With Shift: add.    Wheel: zoom.    Space and drag: pan."


class ScatterView(QWidget):
    """The plot and its axis selectors."""

    map_shown = Signal()

    def __init__(self, view_state: ViewState, image_cache: ImageCache) -> None:
        super().__init__()
        self.x_selector, self.y_selector = FieldSelector("Across", 0), FieldSelector("Up", 1)
        self.plot = Plot(view_state, image_cache, self.x_selector, self.y_selector)
        self.map_button = create_button("Map by Similarity")
        self.isolate_button = create_button(
            "Show Alone", tooltip="Show only the selected pictures, in the grid. Key: I"
        )
        self.isolate_button.setEnabled(False)
        self.thumbnails_box = QCheckBox("Thumbnails")
        self.thumbnails_box.toggled.connect(self.plot.set_thumbnails_visible)
        self.thumbnails_box.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        toolbar = create_toolbar(
            create_plain_label("Across"),
            self.x_selector,
            create_plain_label("  Up"),
            self.y_selector,
            self.map_button,
            self.isolate_button,
            self.thumbnails_box,
            None,
        )
        footer = create_footer(HINT)
        set_box_layout(self, VERTICAL, toolbar, self.plot, footer, stretch_widget=self.plot)
        self.setFocusProxy(self.plot)
        self._session = view_state.session
        self._session.opened.connect(self._restore_axes)
        self._session.autosave.about_to_save.connect(self._save_axes)
        view_state.selection.changed.connect(
            lambda: self.isolate_button.setEnabled(bool(view_state.selection.mask.any()))
        )

    def show_map(self) -> None:
        """Set the axes to the coordinates of the similarity map."""
        self._set_axes([field.name for field in get_map_fields(self._session.table)])
        self.thumbnails_box.setChecked(True)
        self.map_shown.emit()

    def _restore_axes(self) -> None:
        self._set_axes(self._session.autosave.view.get("axes", ["", ""]))
        self.thumbnails_box.setChecked(self._session.autosave.view.get("plot-thumbnails", False))

    def _set_axes(self, names: list[str]) -> None:
        for axis, name in zip((self.x_selector, self.y_selector), names, strict=True):
            axis.load_fields(self._session.table)
            axis.select_field(name)

    def _save_axes(self) -> None:
        self._session.autosave.view["plot-thumbnails"] = self.thumbnails_box.isChecked()
        self._session.autosave.view["axes"] = [
            self.x_selector.currentData(),
            self.y_selector.currentData(),
        ]
