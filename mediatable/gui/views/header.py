"""The table header: column titles, widths, order and visibility."""

from bisect import bisect_left
from functools import partial
from itertools import accumulate
from typing import Any

from PySide6.QtCore import QPoint, QPointF, QRect, QSize, Qt, Signal
from PySide6.QtGui import QPainter, QStandardItemModel
from PySide6.QtWidgets import QHeaderView, QMenu, QWidget

from mediatable.gui.state.view_state import ViewState
from mediatable.gui.views.columns import (
    ATTRIBUTION_COLUMNS,
    LEADING_COLUMNS,
    PREDICTION_COLUMNS,
    THUMBNAIL_FIELD,
    TRAILING_COLUMNS,
    Column,
    get_score_columns,
)
from mediatable.gui.widgets.drawing import (
    draw_elided,
    escape_menu_text,
    format_plain_tooltip,
    get_scaled_font,
)
from mediatable.gui.widgets.theme import get_theme
from mediatable.library.entities.rankings import Ranking, get_ranking_title, get_rankings

SCORE_WIDTH_RANGE = (20, 36)
MAX_LABEL_WIDTH = 110
RESERVED_TEXT_WIDTH = 90
"""The name and directory columns get this much extra width before the score columns widen."""
COLLAPSIBLE_NAMES = ("size", "folder", "date")
"""Hidden in this order if that makes the table fit. The preview shows their values too."""
FROZEN_NAMES = (THUMBNAIL_FIELD.name, "name")
"""These do not scroll horizontally, unless they take more than half of the width."""


class Header(QHeaderView):
    """The table's header. Emits `changed` when the column layout changes.

    It scrolls by hiding whole sections, so that frozen columns need no hit testing of their own.
    """

    changed = Signal()

    def __init__(
        self,
        view_state: ViewState,
        column_settings: dict[str, Any],
        parent: QWidget,
    ) -> None:
        """`column_settings` is updated in place with the user's changes, keyed by column name."""
        super().__init__(Qt.Orientation.Horizontal, parent)
        self._view_state, self._column_settings = view_state, column_settings
        self.thumbnail_width = 0
        self._model = QStandardItemModel(self)
        self._is_updating, self._available_width = False, 0
        self.columns: list[Column] = []
        self._widths: dict[int, int] = {}
        """The width of each displayed column by index, even if it is scrolled out of view."""
        self._scrollable_indices: list[int] = []
        self.max_scroll_position = self._scroll_position = 0
        self.setModel(self._model)
        self.setFont(get_scaled_font(self, 0.95))
        self.setSectionsClickable(True)
        self.setSectionsMovable(True)
        self.setMinimumSectionSize(SCORE_WIDTH_RANGE[0])
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.customContextMenuRequested.connect(self._show_menu)
        self.sectionClicked.connect(
            lambda index: view_state.sort_by(self.columns[index].field.name)
        )
        self.sectionResized.connect(self._save_column_width)
        self.sectionMoved.connect(self._save_column_order)
        view_state.query_changed.connect(self.viewport().update)
        view_state.query_changed.connect(self.changed)  # The sort column is never collapsed.
        view_state.session.opened.connect(self._load_columns)
        view_state.session.changed.connect(self._load_columns)

    def get_visible_columns(self) -> list[tuple[Column, int, int]]:
        """Return (column, left, width) for each column in the viewport, from left to right."""
        indices = (self.logicalIndex(visual_index) for visual_index in range(self.count()))
        geometries = (
            (self.columns[index], self.sectionViewportPosition(index), self.sectionSize(index))
            for index in indices
        )
        return [
            (column, left, width)
            for column, left, width in geometries
            if width and -width < left < self.width()
        ]

    def sizeHint(self) -> QSize:
        label_widths = [
            self.fontMetrics().horizontalAdvance(column.title)
            for index, column in enumerate(self.columns)
            if column.is_score and index in self._widths
        ]
        return QSize(self.length(), min(max(label_widths, default=0), MAX_LABEL_WIDTH) + 26)

    def _get_min_width(self, column: Column) -> int:
        """Return the width that the user gave `column`, or else the narrowest automatic one."""
        default_width = (
            self.thumbnail_width
            if column.field is THUMBNAIL_FIELD
            else SCORE_WIDTH_RANGE[0]
            if column.is_score
            else self.fontMetrics().horizontalAdvance(column.sample_text) + 12
        )
        return int(self._column_settings.get("widths", {}).get(column.field.name, default_width))

    def _select_visible_columns(self, available_width: int) -> dict[int, Column]:
        """Return the columns to display by index, less the fewest that must collapse to fit.

        The sort column does not collapse, nor any once the user has shown or resized a column.
        """
        user_hidden = self._column_settings.get("hidden", {})
        columns = {
            index: column
            for index, column in enumerate(self.columns)
            if not user_hidden.get(column.field.name, column.hidden)
        }
        if self._column_settings.get("widths") or not all(user_hidden.values()):
            return columns
        names = [name for name in COLLAPSIBLE_NAMES if name != self._view_state.sort.by]
        for count in range(len(names) + 1):
            remaining = {i: c for i, c in columns.items() if c.field.name not in names[:count]}
            if sum(map(self._get_min_width, remaining.values())) <= available_width:
                return remaining
        return columns

    def fit_columns(self, available_width: int) -> None:
        """Distribute `available_width` among the columns that have no user-set width."""
        self._available_width = available_width
        user_widths = self._column_settings.get("widths", {})
        visible_columns = self._select_visible_columns(available_width)
        widths = {index: self._get_min_width(column) for index, column in visible_columns.items()}
        automatic_indices = [
            index
            for index, column in visible_columns.items()
            if column.field.name not in user_widths
        ]
        if score_indices := [
            index for index in automatic_indices if visible_columns[index].is_score
        ]:
            # Attribution columns are too wide to fit beside the scores; they need scrolling.
            other_indices = [
                index
                for index in visible_columns
                if index not in score_indices and visible_columns[index] not in ATTRIBUTION_COLUMNS
            ]
            other_width = sum(widths[index] for index in other_indices) + RESERVED_TEXT_WIDTH
            score_width = (available_width - other_width) // len(score_indices)
            widths |= dict.fromkeys(
                score_indices, min(max(score_width, SCORE_WIDTH_RANGE[0]), SCORE_WIDTH_RANGE[1])
            )
        stretch_indices = [
            index
            for index in automatic_indices
            if visible_columns[index].field.name in ("name", "folder", "keywords")
        ]
        if (extra_width := available_width - sum(widths.values())) < 0:
            extra_width = RESERVED_TEXT_WIDTH  # The table scrolls in any case.
        for index in stretch_indices:
            widths[index] += extra_width // len(stretch_indices)
        self._widths = widths
        self._update_scroll_range()
        self.set_scroll_position(self._scroll_position)

    def _update_scroll_range(self) -> None:
        """Find the columns that scroll, and how many must do so for the last one to fit."""
        widths = self._widths
        frozen_indices = [i for i in widths if self.columns[i].field.name in FROZEN_NAMES]
        if 2 * sum(widths[index] for index in frozen_indices) > self._available_width:
            frozen_indices = []
        self._scrollable_indices = sorted(widths.keys() - frozen_indices, key=self.visualIndex)
        excess_width = sum(widths.values()) - self._available_width
        offsets = [0, *accumulate(widths[index] for index in self._scrollable_indices[:-1])]
        self.max_scroll_position = min(bisect_left(offsets, excess_width), len(offsets) - 1)

    def set_scroll_position(self, column_count: int) -> None:
        """Scroll the first `column_count` columns that are not frozen out of view."""
        self._scroll_position, self._is_updating = column_count, True
        indices = self._widths.keys() - self._scrollable_indices[:column_count]
        for index in range(len(self.columns)):
            self.setSectionHidden(index, index not in indices)
        for index in indices:
            self.resizeSection(index, self._widths[index])
        self._is_updating = False

    def fill_menu(self, menu: QMenu) -> None:
        """Replace the contents of `menu` with the column visibility and order actions."""
        menu.clear()
        score_menu = QMenu("Scores", menu)
        for index, column in enumerate(self.columns):
            action = (score_menu if column.is_score else menu).addAction(
                escape_menu_text(column.title)
            )
            action.setCheckable(True)
            action.setChecked(index in self._widths)
            action.toggled.connect(
                lambda is_visible, name=column.field.name: self.show_column(name, is_visible)
            )
        menu.addMenu(score_menu)
        for ranking in get_rankings(table := self._view_state.table):
            if ranking.kind != "bucket":
                text = escape_menu_text(f"Remove “{get_ranking_title(table, ranking)}”")
                menu.addAction(text, partial(self._delete_ranking, ranking=ranking))
        menu.addSeparator()
        menu.addAction("Move Sorted Column Left", lambda: self._move_sort_column(-1))
        menu.addAction("Move Sorted Column Right", lambda: self._move_sort_column(1))
        menu.addAction("Reset Columns", self._reset_columns)

    def show_column(self, name: str, is_visible: bool) -> None:
        """Set the visibility of the column `name` to `is_visible`."""
        self._column_settings.setdefault("hidden", {})[name] = not is_visible
        self._apply_column_settings()

    def _delete_ranking(self, *, ranking: Ranking) -> None:
        self._view_state.session.submit(lambda service: service.search.delete_ranking(ranking))

    def _move_sort_column(self, offset: int) -> None:
        """Move the sort column by `offset` visual positions."""
        for index, column in enumerate(self.columns):
            if (
                column.field.name == self._view_state.sort.by
                and 0 <= self.visualIndex(index) + offset < self.count()
            ):
                self.moveSection(self.visualIndex(index), self.visualIndex(index) + offset)

    def _show_menu(self, point: QPoint) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.fill_menu(menu)
        menu.popup(self.mapToGlobal(point))

    def _reset_columns(self) -> None:
        for key in ("widths", "order", "hidden"):
            self._column_settings.pop(key, None)
        self._apply_column_settings()

    def _load_columns(self) -> None:
        """Rebuild the sections if the library's columns have changed."""
        score_columns = get_score_columns(self._view_state.table)
        if "confidence" in self._view_state.table.revisions:
            score_columns = [*PREDICTION_COLUMNS, *score_columns]
        has_no_downloads = "origin" not in self._view_state.table.revisions
        attribution_columns = [
            column._replace(hidden=has_no_downloads) for column in ATTRIBUTION_COLUMNS
        ]
        if (
            columns := [*LEADING_COLUMNS, *score_columns, *TRAILING_COLUMNS, *attribution_columns]
        ) != self.columns:
            self.columns, self._is_updating = columns, True
            self._model.setColumnCount(0)
            self._model.setColumnCount(len(columns))
            for index, column in enumerate(columns):
                model_note = f"\nScored with {column.model_name}" * bool(column.model_name)
                tooltip = format_plain_tooltip(
                    f"Sort by {column.field.name if column.is_score else column.title}{model_note}"
                    if column.field.name
                    else "Sort in the order added"
                )
                self._model.setHeaderData(index, self.orientation(), column.title)
                self._model.setHeaderData(
                    index, self.orientation(), tooltip, Qt.ItemDataRole.ToolTipRole
                )
            self._apply_column_settings()

    def _apply_column_settings(self) -> None:
        """Apply the saved order, visibility and widths to the sections."""
        self._is_updating = True
        names = [column.field.name for column in self.columns]
        order = [name for name in self._column_settings.get("order", []) if name in names]
        for index, name in enumerate(names):
            # Insert a new column after its predecessor in the default order.
            if name not in order:
                order.insert(order.index(names[index - 1]) + 1 if index else 0, name)
        for visual_index, name in enumerate(order):
            self.moveSection(self.visualIndex(names.index(name)), visual_index)
        self.fit_columns(self._available_width)
        self.changed.emit()

    def _save_column_width(self, index: int, _: int, width: int) -> None:
        if not self._is_updating:
            self._column_settings.setdefault("widths", {})[self.columns[index].field.name] = width
            self.changed.emit()

    def _save_column_order(self) -> None:
        if not self._is_updating:
            self._column_settings["order"] = [
                self.columns[self.logicalIndex(index)].field.name for index in range(self.count())
            ]
            self.changed.emit()

    def paintSection(self, painter: QPainter, rect: QRect, index: int) -> None:
        column, theme, sort = self.columns[index], get_theme(self), self._view_state.sort
        is_sorted = sort.by == column.field.name and column.field is not THUMBNAIL_FIELD
        painter.fillRect(rect, theme.selection if is_sorted else theme.window)
        painter.fillRect(rect.left(), rect.bottom(), rect.width(), 1, theme.border)
        painter.fillRect(rect.right(), rect.bottom() - 8, 1, 8, theme.border)
        painter.setFont(self.font())
        painter.setPen(
            theme.accent if is_sorted else theme.text if column.is_score else theme.secondary_text
        )
        if is_sorted:
            arrow_offset = 2 if column.is_score != sort.reverse else -2
            x, y = rect.center().x() + 1, rect.top() + 8 if column.is_score else rect.bottom() - 32
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setBrush(theme.accent)
            painter.drawPolygon(
                [
                    QPointF(x - 3.5, y - arrow_offset),
                    QPointF(x + 3.5, y - arrow_offset),
                    QPointF(x, y + arrow_offset),
                ]
            )
        if column.is_score:
            if column.colour:
                painter.fillRect(rect.left(), rect.bottom() - 2, rect.width() - 1, 3, column.colour)
            painter.translate(rect.left(), rect.bottom() - 6)
            painter.rotate(-90)
            draw_elided(painter, QRect(0, 0, rect.height() - 20, rect.width()), column.title)
        elif column.field is not THUMBNAIL_FIELD:
            draw_elided(
                painter,
                QRect(rect.left() + 5, rect.bottom() - 25, rect.width() - 9, 24),
                column.title,
                column.align,
            )
