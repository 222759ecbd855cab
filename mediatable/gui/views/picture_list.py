"""The base class of the table and grid: scrolling, selection and dragging over the result set.

Qt's item views store state per row and per selected range, which is too slow for a million rows.
These views paint only the visible rows, directly from the column arrays.
"""

import numpy as np
from PySide6.QtCore import QEvent, QPoint, QRect, Qt, QTimer, Signal
from PySide6.QtGui import (
    QHelpEvent,
    QHideEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QRegion,
    QResizeEvent,
    QShowEvent,
)
from PySide6.QtWidgets import QAbstractScrollArea, QApplication, QFrame, QToolTip

from mediatable.gui.state.image_cache import ImageCache
from mediatable.gui.state.selection import find_view_index
from mediatable.gui.state.view_state import DUPLICATES_SCOPE, NO_ROWS, ViewState
from mediatable.gui.views.dragging import drag_selection
from mediatable.gui.widgets.drawing import WRAPPED, format_plain_tooltip
from mediatable.gui.widgets.row_summary import format_stack_paths
from mediatable.gui.widgets.theme import get_theme
from mediatable.utils.arrays import Ints

MAX_SCROLL = 2**31 - 1
SCROLL_PAUSE_MILLISECONDS = 100
"""While scrolling, lines are moved rather than repainted. New scores show after this pause."""
Key, Modifier = Qt.Key, Qt.KeyboardModifier


class PictureListView(QAbstractScrollArea):
    """A virtualized list of pictures in lines. Subclasses define the line geometry and painting."""

    activated = Signal()
    scrolled = Signal()

    def __init__(self, view_state: ViewState, image_cache: ImageCache) -> None:
        super().__init__()
        self.view_state, self.image_cache = view_state, image_cache
        self._painted_rows, self._painted_first_index = NO_ROWS, 0
        self._press_state: tuple[QPoint, int] | None = None
        self._scroll_timer = QTimer(self, singleShot=True, interval=SCROLL_PAUSE_MILLISECONDS)
        self._scroll_timer.timeout.connect(self.viewport().update)
        self._keeps_pixels = False
        self.setFrameShape(QFrame.Shape.NoFrame)
        # The overview replaces the vertical scroll bar.
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        view_state.results_changed.connect(self._handle_results_changed)
        view_state.selection.current_index_set.connect(self.ensure_visible)
        view_state.saved_position.restored.connect(self.scroll_to)
        view_state.selection.changed.connect(self.viewport().update)
        view_state.session.changed.connect(self._update_unless_scrolling)
        image_cache.images_loaded.connect(self._update_loaded_items)

    @property
    def line_height(self) -> int:
        raise NotImplementedError

    @property
    def items_per_line(self) -> int:
        return 1

    @property
    def thumbnail_size(self) -> int:
        raise NotImplementedError

    @property
    def pinned_height(self) -> int:
        """The height of the strip at the viewport's top that may hold content that stays put."""
        return 0

    def get_line_start(self, line: int) -> int:
        """Return the first view index of `line`. Beyond the last line, it is out of range."""
        return line * self.items_per_line

    def get_line_number(self, view_index: int) -> int:
        """Return the line that contains `view_index`."""
        return view_index // self.items_per_line

    def get_line_top(self, line: int) -> int:
        """Return the y coordinate of `line` in the scrolled content."""
        return line * self.line_height

    def get_line_at(self, y: int) -> int:
        """Return the last line that starts at or above the content coordinate `y`."""
        return y // self.line_height

    def paint_rows(self, painter: QPainter, first_index: int, rows: Ints) -> None:
        """Paint `rows`, some of the visible lines, whose view indices start at `first_index`."""
        raise NotImplementedError

    def get_tooltip(self, point: QPoint, row: int) -> str:
        """Return the tooltip text for `row` at the viewport position `point`."""
        return format_stack_paths(self.view_state.table, row)

    @property
    def thumbnail_device_size(self) -> int:
        return round(self.thumbnail_size * self.devicePixelRatioF())

    def get_visible_range(self) -> tuple[int, int]:
        """Return the half-open range of view indices in the viewport."""
        scroll_offset, row_count = self.verticalScrollBar().value(), len(self.view_state.order)
        line_range = (
            self.get_line_at(scroll_offset),
            self.get_line_at(scroll_offset + self.viewport().height() - 1) + 1,
        )
        return min(self.get_line_start(line_range[0]), row_count), min(
            self.get_line_start(line_range[1]), row_count
        )

    def get_item_rect(self, view_index: int) -> QRect:
        """Return the rectangle of `view_index` in viewport coordinates."""
        column = view_index - self.get_line_start(line := self.get_line_number(view_index))
        width = self.viewport().width() // self.items_per_line
        return QRect(
            column * width,
            self.get_line_top(line) - self.verticalScrollBar().value(),
            width,
            self.line_height,
        )

    def get_row_at(self, point: QPoint) -> int | None:
        """Return the row last painted at `point`, even if the order has changed since, or None."""
        column = point.x() // max(self.viewport().width() // self.items_per_line, 1)
        line = self.get_line_at(y := point.y() + self.verticalScrollBar().value())
        if not 0 <= y - self.get_line_top(line) < self.line_height:
            return None
        view_index = self.get_line_start(line) + min(column, self.items_per_line - 1)
        painted_index, is_on_line = (
            view_index - self._painted_first_index,
            view_index < self.get_line_start(line + 1),
        )
        return (
            int(self._painted_rows[painted_index])
            if is_on_line and 0 <= painted_index < len(self._painted_rows)
            else None
        )

    def scroll_to(self, view_index: int) -> None:
        """Scroll the line of `view_index` to the top."""
        self.verticalScrollBar().setValue(
            min(self.get_line_top(self.get_line_number(view_index)), MAX_SCROLL)
        )

    def ensure_visible(self, view_index: int) -> None:
        """Scroll the minimum distance that makes `view_index` fully visible."""
        rect, scroll_bar = self.get_item_rect(view_index), self.verticalScrollBar()
        scroll_delta = min(rect.top(), max(rect.bottom() + 1 - self.viewport().height(), 0))
        scroll_bar.setValue(min(scroll_bar.value() + scroll_delta, MAX_SCROLL))

    def update_layout(self) -> None:
        """Recompute the scroll range, report the viewport and schedule a repaint."""
        height, scroll_bar = self.viewport().height(), self.verticalScrollBar()
        last_line = self.get_line_number(len(self.view_state.order) - 1)
        content_height = self.get_line_top(last_line) + self.line_height if last_line >= 0 else 0
        scroll_bar.setRange(0, min(max(content_height - height, 0), MAX_SCROLL))
        scroll_bar.setPageStep(height)
        scroll_bar.setSingleStep(44)
        self._report_viewport()
        self._update_unless_scrolling() if self._keeps_pixels else self.viewport().update()

    def _update_unless_scrolling(self) -> None:
        if not self._scroll_timer.isActive():
            self.viewport().update()

    def _update_loaded_items(self) -> None:
        first_index, stop_index = self.get_visible_range()
        rows = self.view_state.order[first_index:stop_index].tolist()
        for view_index, row in enumerate(rows, first_index):
            if row in self.image_cache.last_loaded_rows:
                self.viewport().update(self.get_item_rect(view_index))

    def _handle_results_changed(self, query_changed: bool) -> None:
        if query_changed:
            self._painted_rows = NO_ROWS
            self.verticalScrollBar().setValue(0)
        rows = self.view_state.order[self._painted_first_index :][: len(self._painted_rows)]
        self._keeps_pixels = bool(len(rows)) and np.array_equal(rows, self._painted_rows)
        self.update_layout()
        self._keeps_pixels = False

    def _report_viewport(self) -> None:
        if self.isVisible() and self.view_state.session.is_open:
            self.view_state.set_viewport(
                *self.get_visible_range(), self.verticalScrollBar().value() > 0
            )
            self.scrolled.emit()

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        viewport = self.viewport()
        pinned_rect = QRect(0, 0, viewport.width(), self.pinned_height)
        if dx or abs(dy) >= viewport.height() - pinned_rect.height():
            viewport.update()
        else:
            viewport.scroll(0, dy, viewport.rect().adjusted(0, pinned_rect.height(), 0, 0))
            viewport.update(pinned_rect)
        self._scroll_timer.start()
        self._report_viewport()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.update_layout()

    def showEvent(self, event: QShowEvent) -> None:
        if event.spontaneous():
            return
        top_index = self.view_state.top_index
        self.update_layout()
        self.scroll_to(top_index)
        if self.view_state.selection.current_index >= 0:
            self.ensure_visible(self.view_state.selection.current_index)

    def hideEvent(self, event: QHideEvent) -> None:
        self.image_cache.request_images(self, [])

    def paintEvent(self, event: QPaintEvent) -> None:
        first_index, stop_index = self.get_visible_range()
        order, theme = self.view_state.order, get_theme(self)
        self._painted_rows, self._painted_first_index = order[first_index:stop_index], first_index
        # Before painting, because this computes the cache keys in one batch.
        prefetch_rows = order[stop_index : 2 * stop_index - first_index]
        self.image_cache.request_images(
            self,
            [
                (row, self.thumbnail_device_size)
                for row in np.append(self._painted_rows, prefetch_rows).tolist()
            ],
        )
        with QPainter(self.viewport()) as painter:
            painter.fillRect(event.rect(), theme.base)
            for start, stop in self._find_damaged_ranges(event.region(), first_index, stop_index):
                self.paint_rows(painter, start, order[start:stop])
            if not len(order) and self.view_state.is_idle:
                painter.setPen(theme.secondary_text)
                painter.setFont(self.font())
                painter.drawText(self.viewport().rect(), WRAPPED, self._get_empty_message())

    def _find_damaged_ranges(
        self, region: QRegion, first_index: int, stop_index: int
    ) -> list[tuple[int, int]]:
        """Return the view index ranges of the lines that, with their gaps, intersect `region`."""
        ranges: list[tuple[int, int]] = []
        offset, start = self.verticalScrollBar().value(), first_index
        line, top = self.get_line_number(first_index), 0
        while start < stop_index:
            stop = min(self.get_line_start(line + 1), stop_index)
            is_last = stop == stop_index
            bottom = self.viewport().height() if is_last else self.get_line_top(line + 1) - offset
            if region.intersects(QRect(0, top, self.viewport().width(), max(bottom - top, 1))):
                ranges.append(
                    (ranges.pop()[0] if ranges and ranges[-1][1] == start else start, stop)
                )
            top = self.get_line_top(line) + self.line_height - offset
            line, start = line + 1, stop
        return ranges

    def _get_empty_message(self) -> str:
        if self.view_state.query.strip():
            return "No picture matches the filter."
        if self.view_state.scope == DUPLICATES_SCOPE:
            return "No duplicates are known. Press D to look for them."
        if (bucket := self.view_state.bucket) and not bucket.query:
            shortcut_hint = (
                f", or select them and press {bucket.shortcut}" if bucket.shortcut else ""
            )
            return f"This bucket is empty.\nDrag pictures onto its name{shortcut_hint}."
        return "There are no pictures here."

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            row = self.get_row_at(event.pos())
            QToolTip.showText(
                event.globalPos(),
                "" if row is None else format_plain_tooltip(self.get_tooltip(event.pos(), row)),
                self,
            )
            return True
        return super().viewportEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        view_state, line = (
            self.view_state,
            self.get_line_number(self.view_state.selection.current_index),
        )
        lines_per_page = max(self.viewport().height() // self.line_height, 1)
        line_offsets = {
            Key.Key_Up: -1,
            Key.Key_Down: 1,
            Key.Key_PageUp: -lines_per_page,
            Key.Key_PageDown: lines_per_page,
        }
        column = view_state.selection.current_index - self.get_line_start(line)
        target_indices = {
            key: min(
                self.get_line_start(line + line_offset) + column,
                self.get_line_start(line + line_offset + 1) - 1,
            )
            for key, line_offset in line_offsets.items()
        }
        if self.items_per_line > 1:
            target_indices |= {
                Key.Key_Left: view_state.selection.current_index - 1,
                Key.Key_Right: view_state.selection.current_index + 1,
            }
        if view_state.selection.current_index < 0:
            target_indices = dict.fromkeys(target_indices, view_state.top_index)
        target_indices |= {Key.Key_Home: 0, Key.Key_End: len(view_state.order)}
        if event.key() in target_indices:
            view_state.selection.set_current_index(
                target_indices[Key(event.key())], *_parse_selection_modifiers(event.modifiers())
            )
        elif event.key() == Key.Key_Space and view_state.selection.current_index >= 0:
            view_state.selection.toggle(view_state.selection.current_index)
        elif event.key() in (Key.Key_Return, Key.Key_Enter):
            self.activated.emit()
        else:
            super().keyPressEvent(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        view_state, row = self.view_state, self.get_row_at(event.position().toPoint())
        extend, keep_selection = _parse_selection_modifiers(event.modifiers())
        self._press_state = None
        if row is None or (view_index := find_view_index(view_state.result_set, row)) < 0:
            view_state.selection.clear()
        elif keep_selection and not extend:
            view_state.selection.toggle(view_index)
        else:
            # A press on the selection may start a drag or open a menu, so the selection collapses
            # to one row only on release.
            view_state.selection.set_current_index(
                view_index,
                extend,
                keep_selection or (not extend and bool(view_state.selection.mask[row])),
            )
            if event.button() == Qt.MouseButton.LeftButton and not extend:
                self._press_state = event.position().toPoint(), row

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if (
            self._press_state
            and (view_index := find_view_index(self.view_state.result_set, self._press_state[1]))
            >= 0
        ):
            self.view_state.selection.set_current_index(view_index)
        self._press_state = None

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if self.get_row_at(event.position().toPoint()) is not None:
            self.activated.emit()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if not self._press_state:
            return
        press_position, row = self._press_state
        if (
            event.position().toPoint() - press_position
        ).manhattanLength() >= QApplication.startDragDistance():
            self._press_state = None
            icon = self.image_cache.get_image(row, self.thumbnail_device_size)
            drag_selection(self, self.view_state, icon)


def _parse_selection_modifiers(modifiers: Qt.KeyboardModifier) -> tuple[bool, bool]:
    """Return (extend, keep_selection): whether `modifiers` has Shift, and whether it has Ctrl."""
    return bool(modifiers & Modifier.ShiftModifier), bool(modifiers & Modifier.ControlModifier)
