"""A page of captioned pictures that fits the widget, for answering questions about them."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QEvent, QPoint, QRect, Qt, Signal
from PySide6.QtGui import (
    QHideEvent,
    QImage,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QShowEvent,
)
from PySide6.QtWidgets import QWidget

from mediatable.gui.state.image_cache import ImageCache
from mediatable.gui.state.selection import find_view_index
from mediatable.gui.state.view_state import ViewState
from mediatable.gui.widgets.drawing import (
    RIGHT,
    WRAPPED,
    draw_chips,
    draw_elided,
    draw_picture,
    get_scaled_font,
)
from mediatable.gui.widgets.theme import get_theme

Key = Qt.Key
PREFERRED_TILE_SIZE, PADDING, CAPTION_HEIGHT = 156, 5, 20
MIN_TILE_COUNT, MAX_TILE_COUNT = 6, 48
IMAGE_SIZE_STEP = 32
"""Requested sizes are multiples of this, so that resizing the window decodes few images again."""


class Tile(NamedTuple):
    row: int
    chips: Sequence[tuple[str, str]]
    """(name, colour) pairs."""
    note: str
    is_marked: bool = False


class TilePage(QWidget):
    """Draws `tiles`. The current tile follows the arrow keys, and the pointer if it is tracked.

    It is also the selection, so that the preview shows it and other commands apply to it. The
    keys of `commands` take precedence over the window's shortcuts.
    """

    clicked = Signal()

    def __init__(
        self,
        view_state: ViewState,
        image_cache: ImageCache,
        commands: Mapping[int, Callable[[], object]],
    ) -> None:
        super().__init__()
        self._view_state, self._image_cache, self._commands = view_state, image_cache, commands
        self.tiles: Sequence[Tile] = ()
        self.current_index, self._message = 0, ""
        self.painted_images: dict[int, bool] = {}
        """For each row whose result has been painted, whether that was a picture or an error."""
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMouseTracking(True)
        image_cache.images_loaded.connect(self.update)
        view_state.selection.changed.connect(self._select_current_row)

    @property
    def capacity(self) -> int:
        """The number of tiles that fit at about `PREFERRED_TILE_SIZE`."""
        count = (self.width() // PREFERRED_TILE_SIZE) * round(self.height() / PREFERRED_TILE_SIZE)
        return min(max(count, MIN_TILE_COUNT), MAX_TILE_COUNT)

    @property
    def current_tile(self) -> Tile | None:
        return self.tiles[self.current_index] if self.tiles else None

    @property
    def answerable_tile(self) -> Tile | None:
        """The current tile once it has been painted, so that no key answers for an unseen one."""
        tile = self.current_tile
        return tile if tile and tile.row in self.painted_images else None

    def set_tiles(self, tiles: Sequence[Tile], message: str = "") -> None:
        """Display `tiles`, or `message` if there are none. A row that remains stays current."""
        indices = {tile.row: index for index, tile in enumerate(tiles)}
        current_row = tile.row if (tile := self.current_tile) else -1
        self.tiles, self._message = tiles, message
        self.painted_images = {r: shown for r, shown in self.painted_images.items() if r in indices}
        self.set_current_index(indices.get(current_row, self.current_index))

    def set_current_index(self, index: int) -> None:
        self.current_index = max(min(index, len(self.tiles) - 1), 0)
        self._select_current_row()
        self.update()

    def _select_current_row(self) -> None:
        if not self.isVisible():
            return
        selection, tile = self._view_state.selection, self.current_tile
        view_index = find_view_index(self._view_state.result_set, tile.row if tile else None)
        if view_index < 0 and (selection.current_index >= 0 or selection.mask.any()):
            selection.clear()
        elif view_index >= 0 and (
            view_index != selection.current_index or np.count_nonzero(selection.mask) != 1
        ):
            selection.set_current_index(view_index)

    def _get_grid_shape(self) -> tuple[int, int]:
        """Return the numbers of columns and lines that give the largest tiles."""
        count = max(len(self.tiles), self.capacity)
        shapes = [(columns, math.ceil(count / columns)) for columns in range(1, count + 1)]
        return max(shapes, key=lambda shape: min(self.width() / shape[0], self.height() / shape[1]))

    def get_tile_rect(self, index: int) -> QRect:
        column_count, line_count = self._get_grid_shape()
        width, height = self.width() // column_count, self.height() // line_count
        return QRect(index % column_count * width, index // column_count * height, width, height)

    def _move_to_point(self, point: QPoint) -> bool:
        """Make the tile at `point` current, and return whether there is one."""
        for index in range(len(self.tiles)):
            if self.get_tile_rect(index).contains(point):
                if index != self.current_index:
                    self.set_current_index(index)
                return True
        return False

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._move_to_point(event.position().toPoint())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self._move_to_point(event.position().toPoint()) and (
            event.button() == Qt.MouseButton.LeftButton
        ):
            self.clicked.emit()

    def _find_command(self, event: QKeyEvent) -> Callable[[], object] | None:
        # Some keyboard layouts need Shift for the digits.
        ignored = Qt.KeyboardModifier.KeypadModifier
        ignored |= Qt.KeyboardModifier.ShiftModifier if event.text().isdigit() else ignored
        return None if event.modifiers() & ~ignored else self._commands.get(event.key())

    def event(self, event: QEvent) -> bool:
        is_override = event.type() == QEvent.Type.ShortcutOverride
        if is_override and isinstance(event, QKeyEvent) and self._find_command(event):
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        column_count = self._get_grid_shape()[0]
        steps = {
            Key.Key_Left: -1,
            Key.Key_Right: 1,
            Key.Key_Up: -column_count,
            Key.Key_Down: column_count,
        }
        if command := self._find_command(event):
            if not event.isAutoRepeat():
                command()
        elif event.key() not in steps:
            super().keyPressEvent(event)
        elif 0 <= (index := self.current_index + steps[Key(event.key())]) < len(self.tiles):
            self.set_current_index(index)

    def showEvent(self, event: QShowEvent) -> None:
        self._select_current_row()

    def hideEvent(self, event: QHideEvent) -> None:
        self._image_cache.request_images(self, [])

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, size = get_theme(self), self.get_tile_rect(0).width() * self.devicePixelRatioF()
        image_size = math.ceil(size / IMAGE_SIZE_STEP) * IMAGE_SIZE_STEP
        self._image_cache.request_images(self, [(tile.row, image_size) for tile in self.tiles])
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), theme.base)
            if not self.tiles:
                painter.setPen(theme.secondary_text)
                painter.drawText(self.rect().adjusted(40, 0, -40, 0), WRAPPED, self._message)
            painter.setFont(get_scaled_font(self, 0.9))
            for index, tile in enumerate(self.tiles):
                if (image := self._image_cache.get_image(tile.row, image_size)) is not None:
                    self.painted_images[tile.row] = isinstance(image, QImage)
                self._paint_tile(painter, index, image)

    def _paint_tile(self, painter: QPainter, index: int, image: QImage | str | None) -> None:
        theme, tile = get_theme(self), self.tiles[index]
        rect = self.get_tile_rect(index).adjusted(2, 2, -2, -2)
        if tile.is_marked:
            painter.fillRect(rect, theme.picture_selection)
        inner = rect.adjusted(PADDING, PADDING, -PADDING, -PADDING)
        draw_picture(painter, inner.adjusted(0, 0, 0, -CAPTION_HEIGHT - 3), image, theme)
        caption = inner.adjusted(0, inner.height() - CAPTION_HEIGHT, 0, 0)
        note_width = painter.fontMetrics().horizontalAdvance(tile.note) + 2
        note_width = min(note_width, caption.width() * 3 // 5)
        painter.setPen(theme.text)
        draw_elided(
            painter, caption.adjusted(caption.width() - note_width, 0, 0, 0), tile.note, RIGHT
        )
        draw_chips(painter, caption.adjusted(0, 0, -note_width, 0), tile.chips)
        if index == self.current_index:
            painter.setPen(QPen(theme.accent, 2))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawRect(rect)
