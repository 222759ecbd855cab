"""The toolbar above the views: mode buttons, query box, text search and refresh button."""

from functools import partial

from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtGui import QPalette
from PySide6.QtWidgets import QCheckBox, QLineEdit, QPushButton, QToolButton, QWidget

from mediatable.gui.panels.query_box import QueryBox, QueryErrorLabel
from mediatable.gui.state.view_state import ViewState
from mediatable.gui.views.stack import COMPUTED_MODES, MODES, ViewStack
from mediatable.gui.widgets.drawing import format_native_shortcut, get_scaled_font
from mediatable.gui.widgets.layouts import HORIZONTAL, VERTICAL, set_box_layout
from mediatable.gui.widgets.theme import get_theme


class TopBar(QWidget):
    """The toolbar. Emits `search_requested` with the text of a search."""

    search_requested = Signal(str)

    def __init__(self, view_state: ViewState, views: ViewStack) -> None:
        super().__init__()
        self._view_state, self._views = view_state, views
        self.query_box, self.error_label = QueryBox(view_state), QueryErrorLabel(view_state)
        self.search_edit = QLineEdit(placeholderText="Search by text:  red bicycle in snow")
        self.search_edit.setAccessibleName("Search by text")
        self.search_edit.setToolTip(
            f"Describe a picture, and press Enter. Key: {format_native_shortcut('Ctrl+T')}"
        )
        self.search_edit.setTextMargins(self.query_box.textMargins())
        self.search_edit.setFixedWidth(
            self.fontMetrics().horizontalAdvance(self.search_edit.placeholderText()) + 24
        )
        self.search_edit.setAcceptDrops(False)
        self.search_edit.returnPressed.connect(self._submit_search)
        self.matches_only_box = QCheckBox("Matches only")
        self.matches_only_box.setToolTip("Filter by the text search, as well as sorting by it")
        self.matches_only_box.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.refresh_button = QPushButton()
        self.refresh_button.setToolTip("The order holds still while you work. Key: F5")
        self.refresh_button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._mode_buttons: dict[str, QToolButton] = {}
        for mode, (title, shortcut) in MODES.items():
            button = self._mode_buttons[mode] = QToolButton(autoRaise=True)
            button.setCheckable(True)
            button.setToolTip(f"Key: {shortcut}")
            button.setText(title.replace("&", ""))
            button.setFont(get_scaled_font(self, 1, bold=True))
            button.setFixedWidth(button.sizeHint().width())  # The others stay put when it is bold.
            button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            button.clicked.connect(partial(self._set_mode, mode))
        mode_bar = set_box_layout(
            QWidget(),
            HORIZONTAL,
            *self._mode_buttons.values(),
            None,
            self.refresh_button,
            spacing=2,
        )
        mode_bar.setFixedHeight(self.refresh_button.sizeHint().height())
        filter_bar = set_box_layout(
            QWidget(),
            HORIZONTAL,
            self.query_box,
            self.search_edit,
            self.matches_only_box,
            stretch_widget=self.query_box,
            spacing=8,
        )
        bars = set_box_layout(QWidget(), VERTICAL, mode_bar, filter_bar, spacing=3, margins=(6, 4))
        set_box_layout(self, VERTICAL, bars, self.error_label)
        self.refresh_button.hide()
        self.query_box.finished.connect(views.focus_current_view)
        self.refresh_button.clicked.connect(lambda: view_state.set_query())
        views.mode_changed.connect(self._update_mode_buttons)
        views.mode_changed.connect(self._update_refresh_button)
        view_state.results_changed.connect(self._update_refresh_button)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange:
            self._update_refresh_button()
        super().changeEvent(event)

    def focus_search(self) -> None:
        self.show()
        self.search_edit.setFocus()
        self.search_edit.selectAll()

    def _submit_search(self) -> None:
        self._views.focus_current_view()
        if self.search_edit.text().strip():
            self.search_requested.emit(self.search_edit.text())

    def _set_mode(self, mode: str, _: bool = False) -> None:
        self._views.set_mode(mode)

    def _update_mode_buttons(self) -> None:
        for mode, button in self._mode_buttons.items():
            button.setChecked(mode == self._views.mode)
            button.setFont(get_scaled_font(self, 1, bold=button.isChecked()))

    def _update_refresh_button(self) -> None:
        result_set, theme = self._view_state.result_set, get_theme(self)
        palette = QPalette()
        palette.setColor(QPalette.ColorRole.Button, theme.selection)
        self.refresh_button.setPalette(palette)
        reason = f"{count:,} new" if (count := result_set.new_row_count) else "Order changed"
        self.refresh_button.setText(f"  {reason}, refresh  ")
        uses_order = self._views.mode not in COMPUTED_MODES
        self.refresh_button.setVisible(uses_order and result_set.stale_row_count > 0)
