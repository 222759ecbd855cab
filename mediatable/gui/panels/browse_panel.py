"""The tabs for browsing by directory, date or location."""

from contextlib import suppress

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QStackedWidget, QTabBar, QWidget

from mediatable.gui.panels.facet_list import FacetList
from mediatable.gui.state.view_state import ViewState
from mediatable.gui.widgets.drawing import CENTRE, draw_elided, get_scaled_font
from mediatable.gui.widgets.layouts import VERTICAL, set_box_layout
from mediatable.gui.widgets.theme import get_theme
from mediatable.library.query.facets import FACETS
from mediatable.library.query.lexer import QueryError


class BrowsePanel(QWidget):
    """A tab for each facet. Emits `finished` on Enter."""

    finished = Signal()

    def __init__(self, view_state: ViewState) -> None:
        super().__init__()
        self.tab_bar, self._stack = _FacetTabBar(view_state), QStackedWidget()
        self.facet_lists = [FacetList(view_state, facet) for facet in FACETS]
        for facet_list in self.facet_lists:
            self._stack.addWidget(facet_list)
            facet_list.finished.connect(self.finished)
        set_box_layout(self, VERTICAL, self.tab_bar, self._stack, spacing=3)
        self.tab_bar.currentChanged.connect(self._stack.setCurrentIndex)

    @property
    def current_list(self) -> FacetList:
        return self.facet_lists[self.tab_bar.currentIndex()]

    def focus_next_tab(self) -> None:
        """Focus the current tab's list; if it has the focus already, the next tab's."""
        if self.current_list.hasFocus():
            self.tab_bar.setCurrentIndex((self.tab_bar.currentIndex() + 1) % len(FACETS))
        self.current_list.setFocus()


class _FacetTabBar(QTabBar):
    """Flat tabs. The title of a facet that has terms in the query is in the accent colour."""

    def __init__(self, view_state: ViewState) -> None:
        super().__init__(drawBase=False, expanding=True, usesScrollButtons=False)
        self._view_state = view_state
        self.setAccessibleName("Browse by")
        self.setElideMode(Qt.TextElideMode.ElideRight)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.setToolTip("Key: F7")
        self.setFont(get_scaled_font(self, 0.9))
        for facet in FACETS:
            self.addTab(facet.title)
        view_state.query_changed.connect(self.update)

    def paintEvent(self, event: QPaintEvent) -> None:
        theme = get_theme(self)
        with QPainter(self) as painter:
            painter.fillRect(0, self.height() - 1, self.width(), 1, theme.border)
            for index, facet in enumerate(FACETS):
                rect, is_current = self.tabRect(index), index == self.currentIndex()
                painter.setPen(theme.text if is_current else theme.secondary_text)
                with suppress(QueryError):
                    if facet.split_query(self._view_state.query)[1]:
                        painter.setPen(theme.accent)
                draw_elided(painter, rect, facet.title, CENTRE)
                if is_current:
                    painter.fillRect(rect.adjusted(6, rect.height() - 2, -6, 0), theme.accent)
