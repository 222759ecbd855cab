"""A tree of directories, dates or locations with counts, whose nodes write terms to the query."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from PySide6.QtCore import QAbstractTableModel, QEvent, QPointF, QRect, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QPalette, QPen, QShowEvent
from PySide6.QtWidgets import (
    QFrame,
    QHeaderView,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
)

from mediatable.errors import MediaTableError
from mediatable.gui.panels.sidebar import INDENT_PIXELS, Index, draw_count, draw_highlight
from mediatable.gui.state.throttled_runner import ThrottledTaskRunner
from mediatable.gui.state.view_state import NO_ROWS, ViewState
from mediatable.gui.widgets.drawing import ELIDE, LEFT, draw_elided, format_plain_tooltip
from mediatable.gui.widgets.theme import get_theme
from mediatable.library.query.facet_tree import ROOT, FacetCounts
from mediatable.library.query.facets import Facet
from mediatable.library.query.lexer import QueryError

Key, DataRole = Qt.Key, Qt.ItemDataRole
EXPANDER_PIXELS, MAX_INDENT_DEPTH = 14, 6


class FacetModel(QAbstractTableModel):
    """The listed nodes as one flat column.

    A `QTreeView` calls its model for every child of an expanded node, which stalls for thousands.
    """

    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.facet_counts: FacetCounts | None = None
        self.nodes = NO_ROWS
        self.expanded_queries: set[str] = set()
        """Expanded nodes are known by query, because their indices differ between trees."""

    def set_counts(self, facet_counts: FacetCounts | None) -> None:
        """List the nodes of `facet_counts` that `expanded_queries` makes visible."""
        self.beginResetModel()
        self.facet_counts, self.nodes = facet_counts, NO_ROWS
        if facet_counts:
            expanded_nodes = map(facet_counts.tree.nodes.find_node, self.expanded_queries)
            self.nodes = facet_counts.list_nodes(filter(None, expanded_nodes))
        self.endResetModel()

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.nodes)

    def columnCount(self, parent: Index | None = None) -> int:
        return 1

    def data(self, index: Index, role: int = DataRole.DisplayRole) -> Any:
        if not self.facet_counts:
            return None
        node, nodes = self.nodes.item(index.row()), self.facet_counts.tree.nodes
        if role == DataRole.DisplayRole:
            return nodes.labels[node].replace("\n", " ")
        if role == DataRole.AccessibleDescriptionRole:
            return f"{self.facet_counts.counts[node]:,}"
        return format_plain_tooltip(nodes.queries[node]) if role == DataRole.ToolTipRole else None

    def get_query(self, row: int) -> str:
        """Return the query of the node at `row`, or the root's if there is none."""
        if not self.facet_counts or row < 0:
            return ""
        return self.facet_counts.tree.nodes.queries[int(self.nodes[row])]

    def find_row(self, node: int | None) -> int:
        """Return the row of `node`, or else of its nearest listed ancestor; -1 for None."""
        if node is None or not self.facet_counts:
            return -1
        for candidate in (node, *self.facet_counts.tree.get_ancestors(node)):
            if len(rows := np.flatnonzero(self.nodes == candidate)):
                return int(rows[0])
        return -1

    def is_expandable(self, row: int) -> bool:
        node = self.nodes.item(row)
        return bool(self.facet_counts and node and len(self.facet_counts.get_children(node)))

    def is_expanded(self, row: int) -> bool:
        return self.get_query(row) in self.expanded_queries

    def get_indent(self, row: int) -> int:
        """Return the distance in pixels from the left edge to the expander of `row`."""
        depth = self.facet_counts.tree.depths.item(self.nodes[row]) if self.facet_counts else 0
        return 8 + INDENT_PIXELS * min(max(depth - 1, 0), MAX_INDENT_DEPTH)


class FacetList(QTableView):
    """The tree of `facet`. It counts only while it is visible. Emits `finished` on Enter."""

    finished = Signal()

    def __init__(self, view_state: ViewState, facet: Facet) -> None:
        super().__init__(showGrid=False)
        self._view_state, self.facet = view_state, facet
        self.facet_model = FacetModel(self)
        self._is_syncing = False
        self._counted_inputs: object = None
        self._revealed_terms: str | None = None
        self.count_runner = ThrottledTaskRunner(self, self._create_task, self._set_counts)
        self.setModel(self.facet_model)
        self.setItemDelegate(_FacetDelegate(self))
        self.setTabKeyNavigation(False)
        self.setAccessibleName(facet.title)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.viewport().setBackgroundRole(QPalette.ColorRole.Window)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.horizontalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 7)
        self.verticalHeader().hide()
        self.selectionModel().selectionChanged.connect(self._apply_selected_node)
        view_state.session.opened.connect(self._reset)
        view_state.results_changed.connect(self._request_counts)

    def _reset(self) -> None:
        self.count_runner.discard_callbacks()
        self.facet_model.expanded_queries.clear()
        self.facet_model.set_counts(None)
        self._counted_inputs = self._revealed_terms = None

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._request_counts(True)

    def _request_counts(self, is_new_query: bool) -> None:
        queries = self._view_state.result_set.queries
        inputs = self._view_state.table.revisions, queries
        if self.isVisible() and queries and inputs != self._counted_inputs:
            self._counted_inputs = inputs
            self.count_runner.request() if is_new_query else self.count_runner.request_throttled()

    def _create_task(self) -> Callable[[], FacetCounts | None]:
        service, queries = self._view_state.session.service, self._view_state.result_set.queries

        def count_facet() -> FacetCounts | None:
            with suppress(MediaTableError):  # The query box reports it.
                return service.queries.count_facet(self.facet, *queries)
            return None

        return count_facet

    def _set_counts(self, facet_counts: FacetCounts | None) -> None:
        """Display `facet_counts`, and reveal the active node if it has changed."""
        if facet_counts is None:
            return
        model, nodes = self.facet_model, facet_counts.tree.nodes
        if len(model.nodes) <= 1 and len(top_nodes := facet_counts.get_children(ROOT)) == 1:
            model.expanded_queries.add(nodes.queries[top_nodes[0]])
        terms = self._get_terms()
        node, is_new_node = nodes.find_node(terms), terms != self._revealed_terms
        self._revealed_terms = terms
        if node and is_new_node:
            ancestors = facet_counts.tree.get_ancestors(node)
            model.expanded_queries.update(nodes.queries[ancestor] for ancestor in ancestors)
        self._update_rows(facet_counts, node)
        if is_new_node:
            self.scrollTo(self.currentIndex())

    def _get_terms(self) -> str:
        """Return this facet's terms in the query, which may be newer than the counts."""
        with suppress(QueryError):
            return self.facet.split_query(self._view_state.query)[1]
        return self._revealed_terms or ""

    def _update_rows(self, facet_counts: FacetCounts, selected_node: int | None) -> None:
        """Reset the model and select `selected_node`, keeping the query and the scroll position."""
        self._is_syncing, scroll_value = True, self.verticalScrollBar().value()
        self.facet_model.set_counts(facet_counts)
        self.setCurrentIndex(self.facet_model.index(self.facet_model.find_row(selected_node), 0))
        self.doItemsLayout()
        self.verticalScrollBar().setValue(scroll_value)
        self._is_syncing = False

    def _apply_selected_node(self) -> None:
        if not self._is_syncing:
            self._apply_row(next((index.row() for index in self.selectedIndexes()), -1))

    def _apply_row(self, row: int) -> None:
        """Replace this facet's terms in the query with those of `row`; -1 removes them."""
        view_state = self._view_state
        try:
            query = self.facet.replace_terms(view_state.query, self.facet_model.get_query(row))
        except QueryError as error:
            view_state.session.notified.emit(f"Correct the filter first. {error.reason}")
            return
        if query != view_state.query:
            view_state.set_query(query=query)

    def _toggle_expanded(self, row: int) -> None:
        model = self.facet_model
        if model.facet_counts and model.is_expandable(row):
            model.expanded_queries ^= {model.get_query(row)}
            selected_node = model.facet_counts.tree.nodes.find_node(self._get_terms())
            self._update_rows(model.facet_counts, selected_node)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        point, model = event.position().toPoint(), self.facet_model
        if (row := self.rowAt(point.y())) < 0 or event.button() != Qt.MouseButton.LeftButton:
            return
        is_on_expander = point.x() < model.get_indent(row) + EXPANDER_PIXELS
        if model.is_expandable(row) and (
            is_on_expander or event.type() == QEvent.Type.MouseButtonDblClick
        ):
            self._toggle_expanded(row)
        else:
            self.setCurrentIndex(model.index(row, 0))
            self._apply_row(row)  # The row may be selected already, for a collapsed descendant.

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        """Ignore `event`, so that a drag from an expander does not select its row."""

    def keyPressEvent(self, event: QKeyEvent) -> None:
        model, row, key = self.facet_model, self.currentIndex().row(), event.key()
        if key in (Key.Key_Return, Key.Key_Enter):
            self.finished.emit()
        elif key in (Key.Key_Home, Key.Key_End):
            self.setCurrentIndex(model.index(0 if key == Key.Key_Home else model.rowCount() - 1, 0))
        elif key in (Key.Key_Left, Key.Key_Right) and row >= 0 and model.facet_counts:
            if model.is_expandable(row) and model.is_expanded(row) == (key == Key.Key_Left):
                self._toggle_expanded(row)
            elif key == Key.Key_Left:
                parent = model.facet_counts.tree.parents.item(model.nodes[row])
                self.setCurrentIndex(model.index(model.find_row(parent), 0))
            elif model.is_expandable(row):
                self.setCurrentIndex(model.index(row + 1, 0))
        else:
            super().keyPressEvent(event)

    def keyboardSearch(self, search: str) -> None:
        """Ignore `search`: letters are the window's shortcuts, and Qt would read every row."""


class _FacetDelegate(QStyledItemDelegate):
    def __init__(self, view: FacetList) -> None:
        super().__init__(view)
        self._view = view

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        view, model, row = self._view, self._view.facet_model, index.row()
        if not model.facet_counts:
            return
        theme, rect = get_theme(view), option.rect.adjusted(model.get_indent(row), 0, -10, 0)
        painter.fillRect(option.rect, theme.window)  # Covers the style's own highlight.
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if option.state & QStyle.StateFlag.State_Selected:
            draw_highlight(painter, option.rect, theme, view.hasFocus())
        if model.is_expandable(row):
            painter.setPen(QPen(theme.secondary_text, 1.4))
            _draw_chevron(painter, rect, model.is_expanded(row))
        rect.adjust(EXPANDER_PIXELS if row else 2, 0, 0, 0)
        rect = draw_count(painter, rect, view, model.facet_counts.counts.item(model.nodes[row]))
        draw_elided(painter, rect, index.data(), LEFT, ELIDE.ElideMiddle)
        painter.restore()


def _draw_chevron(painter: QPainter, rect: QRect, points_down: bool) -> None:
    centre = QPointF(rect.left() + 6, rect.toRectF().center().y())
    offsets = [(-1.75, -3.5), (1.75, 0), (-1.75, 3.5)]
    painter.drawPolyline([centre + QPointF(*(xy[::-1] if points_down else xy)) for xy in offsets])
