"""A histogram of one column, with two handles that write a range into the query."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from PySide6.QtCore import QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QShowEvent
from PySide6.QtWidgets import QWidget

from mediatable.errors import MediaTableError
from mediatable.gui.state.task_runner import ExclusiveTaskRunner
from mediatable.gui.state.view_state import ViewState
from mediatable.gui.widgets.drawing import (
    CENTRE,
    LEFT,
    create_plain_label,
    draw_dot,
    get_scaled_font,
)
from mediatable.gui.widgets.layouts import HORIZONTAL, VERTICAL, set_box_layout
from mediatable.gui.widgets.scale import FieldSelector, Scale
from mediatable.gui.widgets.theme import get_theme
from mediatable.gui.widgets.ticks import compute_ticks
from mediatable.library.entities.fields import ValueKind, format_value
from mediatable.library.query.parser import evaluate_query
from mediatable.library.query.ranges import Range, set_range, split_range
from mediatable.utils.arrays import Ints

BIN_COUNT = 40
LABEL_HEIGHT = 16
type HistogramData = tuple[Scale, Ints] | None


class RangePanel(QWidget):
    """The histogram and its column selector."""

    def __init__(self, view_state: ViewState) -> None:
        super().__init__()
        self.field_selector = FieldSelector("Column to filter by")
        self.histogram = Histogram(view_state, self.field_selector)
        bar = set_box_layout(
            QWidget(),
            HORIZONTAL,
            create_plain_label("Range of"),
            self.field_selector,
            stretch_widget=self.field_selector,
            spacing=6,
        )
        set_box_layout(self, VERTICAL, bar, self.histogram, spacing=6, margins=(10, 6))


class Histogram(QWidget):
    """The distribution of the selected column, with lower (0) and upper (1) range handles."""

    def __init__(self, view_state: ViewState, field_selector: FieldSelector) -> None:
        super().__init__()
        self._view_state, self._field_selector = view_state, field_selector
        self._data: HistogramData = None
        self._dragged_handle: int | None = None
        self._sort_field_name = ""
        self.count_runner = ExclusiveTaskRunner(self, self._create_task, self._set_data)
        self.setFixedHeight(100)
        self.setAccessibleName("Range")
        self.setToolTip(
            "Drag the handles. Left and Right move the lower one; with Shift, the upper."
        )
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        view_state.session.opened.connect(self._handle_library_opened)
        view_state.results_changed.connect(self._request_counts)
        view_state.query_changed.connect(self._select_sort_field)
        field_selector.currentIndexChanged.connect(self._handle_field_changed)

    @property
    def track_rect(self) -> QRect:
        return self.rect().adjusted(7, LABEL_HEIGHT + 2, -7, -LABEL_HEIGHT - 10)

    def _handle_library_opened(self) -> None:
        """Select the sort column of the new library, or else its first column."""
        self._field_selector.load_fields(self._view_state.table)
        self._field_selector.setCurrentIndex(0)
        self._sort_field_name = ""
        self._select_sort_field()
        self._handle_field_changed()

    def _handle_field_changed(self) -> None:
        """Discard the bins and the scale, which would misplace the new column's range."""
        self.count_runner.discard_callbacks()
        self._data = None
        self._request_counts()
        self.update()

    def _select_sort_field(self) -> None:
        if self._sort_field_name != self._view_state.sort.by:
            self._sort_field_name = self._view_state.sort.by
            self._field_selector.load_fields(self._view_state.table)
            self._field_selector.select_field(self._sort_field_name)
        self.update()

    def showEvent(self, event: QShowEvent) -> None:
        self._request_counts()

    def _request_counts(self) -> None:
        self._field_selector.load_fields(self._view_state.table)
        if self.isVisible():
            self.count_runner.request()

    def _create_task(self) -> Callable[[], HistogramData]:
        """Return a task that bins the rows that match the query without this column's range."""
        view_state, field = self._view_state, self._field_selector.field
        table, scope, query = view_state.table, view_state.scope_query, view_state.query

        def compute_histogram() -> HistogramData:
            with suppress(MediaTableError):
                values = field.get_values(table)
                values = values[
                    evaluate_query(table, scope, split_range(query, field)[0]) & ~np.isnan(values)
                ]
                scale = Scale.from_values(field.kind, values)
                bins = (scale.normalize(values) * (BIN_COUNT - 1e-3)).astype(np.uint8)
                return scale, np.bincount(bins, minlength=BIN_COUNT)
            return None

        return compute_histogram

    def _set_data(self, data: HistogramData) -> None:
        self._data = data or self._data
        self.update()

    def _get_range(self) -> Range:
        """Return the query's range for the selected column; unbounded if the query is invalid."""
        with suppress(MediaTableError):
            return split_range(self._view_state.query, self._field_selector.field)[1]
        return Range()

    def _get_handle_positions(self, scale: Scale) -> list[float]:
        """Return the positions of the lower and upper handles on `scale`, in [0, 1]."""
        return [
            default_position if bound is None else float(scale.normalize(np.array(bound)))
            for default_position, bound in enumerate(self._get_range())
        ]

    def _move_handle(self, handle: int, position: float) -> None:
        """Move `handle` to `position` and update the query.

        The end of the track removes the bound.
        """
        if not self._data or not self._data[1].any():
            return
        scale, field, bounds = self._data[0], self._field_selector.field, list(self._get_range())
        other_position = self._get_handle_positions(scale)[1 - handle]
        position = max(position, other_position) if handle else min(position, other_position)
        value = scale.denormalize(position)
        value = (
            round(value) if field.kind is ValueKind.NUMBER and field.key != "megapixels" else value
        )
        bounds[handle] = None if (position >= 1 if handle else position <= 0) else value
        with suppress(MediaTableError):
            self._view_state.set_query(
                query=set_range(self._view_state.query, field, Range(*bounds))
            )

    def _get_track_position(self, event: QMouseEvent) -> float:
        return (event.position().x() - self.track_rect.left()) / self.track_rect.width()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self._data:
            self._dragged_handle = int(
                self._get_track_position(event) > sum(self._get_handle_positions(self._data[0])) / 2
            )
            self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._dragged_handle is not None:
            self._move_handle(self._dragged_handle, self._get_track_position(event))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._dragged_handle = None

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() not in (Qt.Key.Key_Left, Qt.Key.Key_Right) or not self._data:
            super().keyPressEvent(event)
            return
        handle, previous_query = (
            int(bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)),
            self._view_state.query,
        )
        start_position, direction = (
            self._get_handle_positions(self._data[0])[handle],
            1 if event.key() == Qt.Key.Key_Right else -1,
        )
        # A single step may round to the same date or rating.
        for step_count in range(1, BIN_COUNT + 1):
            if self._view_state.query == previous_query:
                self._move_handle(handle, start_position + direction * step_count / BIN_COUNT)

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self._data:
            return
        scale, counts = self._data
        with QPainter(self) as painter:
            painter.setFont(get_scaled_font(self, 0.85))
            painter.setPen(get_theme(self).secondary_text)
            if counts.any():
                positions = self._get_handle_positions(scale)
                self._paint_ticks(painter, scale)
                self._paint_bars(painter, counts, *positions)
                self._paint_handles(painter, *positions)
            painter.drawText(
                QRect(0, 0, self.width(), LABEL_HEIGHT) if counts.any() else self.rect(),
                CENTRE,
                self.get_caption(),
            )

    def get_caption(self) -> str:
        """Return the values at the two handles, or a notice if the column has no values."""
        if not self._data:
            return ""
        scale, counts = self._data
        if not counts.any():
            return "None of these pictures has a value"
        values = map(scale.denormalize, self._get_handle_positions(scale))
        if scale.kind is ValueKind.SCORE:
            return " to ".join(f"{value:.0%}" for value in values)
        return " to ".join(format_value(value, scale.kind) for value in values)

    def _get_track_x(self, position: float) -> float:
        return self.track_rect.left() + position * self.track_rect.width()

    def _paint_bars(self, painter: QPainter, counts: Ints, low: float, high: float) -> None:
        theme, track = get_theme(self), self.track_rect
        width, heights = track.width() / BIN_COUNT, np.sqrt(counts / counts.max()) * track.height()
        for bin_index in np.flatnonzero(counts).tolist():
            height = max(heights.item(bin_index), 1)
            bar = QRectF(
                track.left() + bin_index * width, track.bottom() - height, width - 1, height
            )
            is_in_range = low <= (bin_index + 0.5) / BIN_COUNT <= high
            painter.fillRect(bar, theme.score_colours[60] if is_in_range else theme.border)

    def _paint_handles(self, painter: QPainter, low: float, high: float) -> None:
        theme, top = get_theme(self), self.track_rect.bottom() + 2
        for start, stop, colour in ((0, 1, theme.border), (low, high, theme.accent)):
            left, right = self._get_track_x(start), self._get_track_x(stop)
            painter.fillRect(QRectF(left, top, right - left, 3), colour)
        for position in (low, high):
            centre = QPointF(self._get_track_x(position), top + 1.5)
            draw_dot(painter, centre, 6.5, theme.accent)
            draw_dot(painter, centre, 2 if self.hasFocus() else 4.5, theme.base)

    def _paint_ticks(self, painter: QPainter, scale: Scale) -> None:
        """Paint each tick, with its label unless that would touch the previous label."""
        min_left, colour = 0.0, painter.pen().color()
        for position, label in compute_ticks(scale):
            x, width = self._get_track_x(position), painter.fontMetrics().horizontalAdvance(label)
            painter.fillRect(QRectF(round(x), self.track_rect.bottom() + 6, 1, 4), colour)
            if (left := min(max(x - width / 2, 0), self.width() - width)) >= min_left:
                rect = QRectF(left, self.height() - LABEL_HEIGHT, width + 1, LABEL_HEIGHT)
                painter.drawText(rect, LEFT, label)
                min_left = left + width + 6
