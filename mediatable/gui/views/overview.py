"""A heat map of the whole result set, which also serves as the scroll bar."""

import weakref

import numpy as np
from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QWheelEvent
from PySide6.QtWidgets import QApplication, QWidget

from mediatable.gui.state.view_state import ViewState
from mediatable.gui.views.picture_list import PictureListView
from mediatable.gui.views.points import get_bucket_colours
from mediatable.gui.widgets.drawing import pixels_to_image
from mediatable.gui.widgets.theme import get_theme
from mediatable.library.entities.fields import get_score_fields

WIDTH, PLAIN_WIDTH = 47, 13
MIN_HEAT_MAP_ROW_COUNT = 500
"""Fewer rows give blocks that form no pattern, so the overview is then a plain scroll bar."""
BUCKET_STRIP_WIDTH = 6
SAMPLES_PER_LINE = 6
"""Rows sampled for each line of pixels."""
MAX_CONCEPTS = 40
MIN_HANDLE_HEIGHT = 10


class Overview(QWidget):
    """The heat map and scroll handle beside `view`."""

    def __init__(self, view_state: ViewState, view: PictureListView) -> None:
        super().__init__()
        self._view_state, self._view = view_state, view
        self._cache_key: tuple[object, ...] = ()
        self._score_image = self._bucket_image = QImage()
        self.setAccessibleName("Overview")
        self._update_width()
        view_state.results_changed.connect(self._update_width)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        for signal in (view_state.results_changed, view.scrolled):
            signal.connect(lambda *_: self.update())

    @property
    def has_heat_map(self) -> bool:
        return len(self._view_state.order) >= MIN_HEAT_MAP_ROW_COUNT

    def _update_width(self) -> None:
        tooltip = "The scores and buckets of everything shown, top to bottom. Click to go there."
        self.setToolTip(tooltip if self.has_heat_map else "")
        self.setFixedWidth(WIDTH if self.has_heat_map else PLAIN_WIDTH)

    def _update_images(self) -> None:
        """Render the score and bucket images, unless their inputs are unchanged."""
        table, order, theme = self._view_state.table, self._view_state.order, get_theme(self)
        # A result set follows each change of the table. A hidden overview must not keep it alive.
        cache_key = weakref.ref(self._view_state.result_set), self.height(), id(theme)
        if cache_key == self._cache_key:
            return
        self._cache_key = cache_key
        line_count = min(len(order), self.height())
        rows = order[
            np.arange(line_count * SAMPLES_PER_LINE) * len(order) // (line_count * SAMPLES_PER_LINE)
        ]
        scores = [
            table.take(field.key, rows) for field in get_score_fields(table)[:MAX_CONCEPTS]
        ] or [np.zeros(len(rows))]
        means = (
            np.nan_to_num(np.array(scores))
            .reshape(len(scores), line_count, SAMPLES_PER_LINE)
            .mean(axis=2)
            .T
        )
        self._score_image = pixels_to_image(
            theme.score_pixels[(100 * means).astype(int).clip(0, 100)]
        )
        self._bucket_image = pixels_to_image(
            get_bucket_colours(table, rows).reshape(line_count, SAMPLES_PER_LINE)
        )

    def get_handle_rect(self) -> QRect | None:
        """Return the handle, or None if the view fits. On a heat map it spans the visible rows."""
        scroll_bar, height = self._view.verticalScrollBar(), self.height()
        if not scroll_bar.maximum():
            return None
        if self.has_heat_map:
            (start, stop), length = self._view.get_visible_range(), len(self._view_state.order)
        else:
            start, page_height = scroll_bar.value(), scroll_bar.pageStep()
            stop, length = start + page_height, scroll_bar.maximum() + page_height
        handle_height = max(height * (stop - start) // length, MIN_HANDLE_HEIGHT)
        top = min(height * start // length, height - handle_height - 1)
        return QRect(1, top, self.width() - 2, handle_height)

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, height = get_theme(self), self.height()
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), theme.base)
            painter.fillRect(0, 0, 1, height, theme.border)
            if self.has_heat_map:
                self._update_images()
                painter.drawImage(QRect(1, 0, BUCKET_STRIP_WIDTH, height), self._bucket_image)
                painter.drawImage(
                    QRect(1 + BUCKET_STRIP_WIDTH, 0, WIDTH - 1 - BUCKET_STRIP_WIDTH, height),
                    self._score_image,
                )
            if handle := self.get_handle_rect():
                fill_colour = QColor(theme.accent)
                fill_colour.setAlpha(60)
                painter.fillRect(handle, fill_colour)
                painter.setPen(theme.accent)
                painter.drawRect(handle)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        fraction = event.position().y() / max(self.height() - 1, 1)
        if self.has_heat_map:
            first_index, stop_index = self._view.get_visible_range()
            view_index = int(fraction * len(self._view_state.order))
            self._view.scroll_to(max(view_index - (stop_index - first_index) // 2, 0))
        else:
            scroll_bar = self._view.verticalScrollBar()
            length = scroll_bar.maximum() + scroll_bar.pageStep()
            scroll_bar.setValue(round(fraction * length - scroll_bar.pageStep() / 2))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        QApplication.sendEvent(self._view.verticalScrollBar(), event)
