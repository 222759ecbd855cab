"""The base class of the viewer and the compare view: large pictures that share one zoom."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRect, QRectF, QSize, QSizeF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QHideEvent,
    QImage,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QApplication, QWidget

from mediatable.gui.state.image_cache import ImageCache
from mediatable.gui.state.sharpness_loader import SharpnessLoader
from mediatable.gui.state.view_state import ViewState
from mediatable.gui.views.dragging import drag_selection
from mediatable.gui.views.pane_caption import CAPTION_HEIGHT, SEPARATOR, paint_caption
from mediatable.gui.views.pane_geometry import PaneGeometry, Zoom
from mediatable.gui.widgets.drawing import WRAPPED
from mediatable.gui.widgets.theme import DARK

BACKGROUND_COLOUR = QColor("#121316")
ZOOM_STEP = 1.5
PAN_STEP = 80
MAX_SMOOTHED_MAGNIFICATION = 5
MAX_ZOOMED_PIXELS = 100_000_000
"""The pixels of all panes together, at 3 bytes each."""
MAX_PREFETCHED_PIXELS = 36_000_000
Key = Qt.Key
ARROW_DIRECTIONS: dict[int, tuple[int, int]] = {
    Key.Key_Left: (-1, 0),
    Key.Key_Right: (1, 0),
    Key.Key_Up: (0, -1),
    Key.Key_Down: (0, 1),
}


class Pane(NamedTuple):
    """The rectangle that holds the picture `row` and, at its bottom, the caption."""

    row: int
    rect: QRect


class PaneView(QWidget):
    """Paints, zooms and pans the panes that a subclass lays out. Emits `closed` on Enter."""

    closed = Signal()

    def __init__(self, view_state: ViewState, image_cache: ImageCache) -> None:
        super().__init__()
        self._view_state, self._image_cache = view_state, image_cache
        self._sharpness_loader = SharpnessLoader(view_state.session)
        self.zoom_state = Zoom()
        self._pointer_position: QPointF | None = None
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        view_state.session.opened.connect(lambda: self.set_zoom(Zoom()))
        view_state.session.changed.connect(self.update)
        image_cache.images_loaded.connect(self.update)

    def get_panes(self) -> list[Pane]:
        raise NotImplementedError

    def get_prefetch_rows(self) -> Sequence[int]:
        """Return the rows that may be displayed next, the likeliest first."""
        raise NotImplementedError

    def get_placeholder_rows(self) -> Sequence[int]:
        """Return the rows that may be displayed before they can be decoded."""
        return ()

    def format_position(self, pane: Pane) -> str:
        """Return the text that starts the status in the caption of `pane`."""
        raise NotImplementedError

    def handle_navigation_key(self, key: int) -> bool:
        """Move to another picture, or return False if `key` is not for that."""
        raise NotImplementedError

    def get_geometry(self, pane: Pane) -> PaneGeometry:
        table, rect = self._view_state.table, pane.rect.adjusted(0, 0, 0, -CAPTION_HEIGHT)
        size = QSize(table["width"].item(pane.row), table["height"].item(pane.row))
        if size.isEmpty():  # The file has not been read yet.
            image = self._image_cache.get_image(pane.row, max(rect.width(), rect.height()))
            size = image.size() if isinstance(image, QImage) else QSize(1, 1)
            size.scale(rect.size() * 2, Qt.AspectRatioMode.KeepAspectRatio)
        return PaneGeometry(rect, size.expandedTo(QSize(1, 1)), self.devicePixelRatioF())

    def find_pane(self, position: QPointF | None = None) -> Pane | None:
        """Return the pane at `position`, or else the current one."""
        panes, current_row = self.get_panes(), self._view_state.selection.current_row
        matches = [pane for pane in panes if position and pane.rect.contains(position.toPoint())]
        return next(iter(matches + [pane for pane in panes if pane.row == current_row]), None)

    @property
    def zoom_factor(self) -> float:
        """The scale of the current picture relative to its fitted size."""
        if not (pane := self.find_pane()):
            return 1
        geometry = self.get_geometry(pane)
        return geometry.get_long_side(self.zoom_state) / geometry.fit_long_side

    def set_zoom(self, zoom_state: Zoom) -> None:
        self.zoom_state = zoom_state
        self.update()

    def zoom(self, steps: float, anchor: QPointF | None = None) -> None:
        """Zoom by `steps` around `anchor`, or reset to the fitted size if `steps` is 0."""
        if pane := self.find_pane(anchor):
            geometry = self.get_geometry(pane)
            long_side = geometry.get_long_side(self.zoom_state) * ZOOM_STEP**steps if steps else 0
            self.set_zoom(geometry.rescale(self.zoom_state, long_side, anchor))

    def toggle_actual_size(self, anchor: QPointF | None = None) -> None:
        """Toggle between the fitted size and 1:1 pixels, or twice that size for a small picture."""
        if pane := self.find_pane(anchor):
            geometry = self.get_geometry(pane)
            long_side = geometry.native_long_side / geometry.pixel_ratio
            if geometry.get_long_side(self.zoom_state) > geometry.fit_long_side:
                long_side = 0
            elif long_side < geometry.fit_long_side + 1:
                long_side = 2 * geometry.fit_long_side
            self.set_zoom(geometry.rescale(self.zoom_state, long_side, anchor))

    def _pan_by(self, offset: QPointF) -> None:
        if pane := self.find_pane():
            self.set_zoom(self.get_geometry(pane).pan(self.zoom_state, offset))

    def _get_image_sizes(self, pane: Pane, pane_count: int) -> tuple[int, int]:
        """Return the size at which to decode `pane` when it is fitted, and at the current zoom."""
        geometry = self.get_geometry(pane)
        max_pixel_count = MAX_ZOOMED_PIXELS // pane_count
        return geometry.fit_image_size, geometry.get_image_size(self.zoom_state, max_pixel_count)

    def request_images(self) -> None:
        """Request the panes' images, and then those of the next rows within a memory limit."""
        panes, current_pane = self.get_panes(), self.find_pane()
        panes.sort(key=lambda pane: pane != current_pane)
        sizes = [self._get_image_sizes(pane, len(panes)) for pane in panes]
        requests = [
            (pane.row, pane_sizes[index])
            for index in (0, 1)
            for pane, pane_sizes in zip(panes, sizes, strict=True)
        ]
        remaining_pixel_count: float = MAX_PREFETCHED_PIXELS
        for index, row in enumerate(self.get_prefetch_rows() if panes else ()):
            pane = panes[0]._replace(row=row)
            for size in sorted(set(self._get_image_sizes(pane, len(panes))[: 1 if index else 2])):
                if (
                    pixel_count := self.get_geometry(pane).count_pixels(size)
                ) <= remaining_pixel_count:
                    remaining_pixel_count -= pixel_count
                    requests.append((row, size))
        placeholder_rows = [*(pane.row for pane in panes), *self.get_placeholder_rows()]
        self._image_cache.request_images(self, requests, placeholder_rows)
        self._sharpness_loader.request_rows(sorted(pane.row for pane in panes))

    def is_loaded(self, pane: Pane) -> bool:
        """Return whether `pane` has its image at the resolution that the zoom needs."""
        _, size = self._get_image_sizes(pane, len(self.get_panes()))
        return self._image_cache.has_image(pane.row, size)

    def hideEvent(self, event: QHideEvent) -> None:
        self._image_cache.request_images(self, [])
        self._sharpness_loader.request_rows([])

    def paintEvent(self, event: QPaintEvent) -> None:
        panes = self.get_panes()
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), BACKGROUND_COLOUR)
            if not panes:
                painter.setPen(DARK.secondary_text)
                painter.drawText(self.rect(), WRAPPED, "There are no pictures here.")
            for pane in panes:
                self._paint_picture(painter, pane, len(panes))
                self.paint_frame(painter, pane)
                magnification = self.get_geometry(pane).get_magnification(self.zoom_state)
                has_size = self._view_state.table["width"].item(pane.row) > 0
                status = [
                    "" if self.is_loaded(pane) else "Loading…",
                    self.format_position(pane),
                    f"Zoom {magnification:.0%}" if has_size else "",
                ]
                text = SEPARATOR.join(filter(None, status))
                paint_caption(painter, get_caption_rect(pane), self._view_state, pane.row, text)
        self.request_images()

    def paint_frame(self, painter: QPainter, pane: Pane) -> None:
        """Paint what lies above the picture of `pane` and below its caption's text."""
        painter.fillRect(get_caption_rect(pane), DARK.window)

    def _paint_picture(self, painter: QPainter, pane: Pane, pane_count: int) -> None:
        geometry, (fit_size, size) = (
            self.get_geometry(pane),
            self._get_image_sizes(pane, pane_count),
        )
        image = self._image_cache.get_image(pane.row, size)
        if image is None:
            image = self._image_cache.get_image(pane.row, fit_size)
        if not isinstance(image, QImage):
            painter.setPen(DARK.secondary_text)
            painter.drawText(geometry.rect, WRAPPED, image or "")
            return
        target, pixel_ratio = geometry.get_target(self.zoom_state), geometry.pixel_ratio
        image_size = QSizeF(image.size()) / pixel_ratio
        difference = image_size - target.size()
        # Aligned to device pixels, an image of matching size is copied without resampling.
        is_resampled = max(abs(difference.width()), abs(difference.height())) > 1
        if not is_resampled:
            top_left = QPointF((target.topLeft() * pixel_ratio).toPoint()) / pixel_ratio
            target = QRectF(top_left, image_size)
        painter.save()
        painter.setClipRect(geometry.rect)
        painter.setRenderHint(
            QPainter.RenderHint.SmoothPixmapTransform,
            is_resampled
            and geometry.get_magnification(self.zoom_state) < MAX_SMOOTHED_MAGNIFICATION,
        )
        painter.drawImage(target, image)
        painter.restore()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = event.key()
        if key in ARROW_DIRECTIONS and event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self._pan_by(QPointF(*ARROW_DIRECTIONS[key]) * -PAN_STEP)
        elif key in (Key.Key_Return, Key.Key_Enter):
            self.closed.emit()
        elif not self.handle_navigation_key(key):
            super().keyPressEvent(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if wheel_delta := event.angleDelta().y():
            self.zoom(wheel_delta / 240, event.position())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        is_left_button = event.button() == Qt.MouseButton.LeftButton
        self._pointer_position = event.position() if is_left_button else None

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._pointer_position = None

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        """Pan a zoomed picture, or drag the file of a fitted one."""
        if self._pointer_position is None or not (pane := self.find_pane()):
            return
        offset = event.position() - self._pointer_position
        if self.zoom_factor > 1:
            self._pointer_position = event.position()
            self._pan_by(offset)
        elif offset.manhattanLength() >= QApplication.startDragDistance():
            self._pointer_position, selection = None, self._view_state.selection
            selection.set_current_index(selection.current_index)
            drag_selection(self, self._view_state, self._image_cache.get_image(pane.row, 1))

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.toggle_actual_size(event.position())


def get_caption_rect(pane: Pane) -> QRect:
    return pane.rect.adjusted(0, pane.rect.height() - CAPTION_HEIGHT, 0, 0)
