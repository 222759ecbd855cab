"""Where a picture is drawn in a pane, and at which size it is decoded."""

import math
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRect, QRectF, QSize, QSizeF

from mediatable.scoring.messages import MAX_THUMBNAIL_SIZE_PIXELS

MAX_IMAGE_SIZE = 8192
MAX_FIT_SCALE = 4
MAX_MAGNIFICATION = 16


class Zoom(NamedTuple):
    """A zoom and pan that apply to any picture.

    Pictures of one camera get the same magnification, whichever way up they are, and copies of
    different resolutions show the same area.
    """

    long_side: float = 0
    """The displayed length of the longer side, in logical pixels. 0 fits the picture."""
    centre_x: float = 0.5
    centre_y: float = 0.5
    """The point in the middle of the pane, as fractions of the picture's size."""


class PaneGeometry(NamedTuple):
    """A picture of `picture_size` pixels in `rect`, on a screen with `pixel_ratio`."""

    rect: QRect
    picture_size: QSize
    pixel_ratio: float

    @property
    def native_long_side(self) -> int:
        return max(self.picture_size.width(), self.picture_size.height())

    @property
    def fit_long_side(self) -> float:
        size = self.picture_size
        scale = min(self.rect.width() / size.width(), self.rect.height() / size.height())
        return max(min(scale, MAX_FIT_SCALE) * self.native_long_side, 1)

    def get_long_side(self, zoom: Zoom) -> float:
        """Return `zoom.long_side`, limited to the range that this picture allows."""
        limit = MAX_MAGNIFICATION * self.native_long_side / self.pixel_ratio
        return max(min(zoom.long_side, limit), self.fit_long_side)

    def get_magnification(self, zoom: Zoom) -> float:
        """Return the number of device pixels per picture pixel."""
        return self.get_long_side(zoom) * self.pixel_ratio / self.native_long_side

    def get_target(self, zoom: Zoom) -> QRectF:
        """Return the rectangle of the whole picture. It leaves no gap that panning could fill."""
        size = QSizeF(self.picture_size) * (self.get_long_side(zoom) / self.native_long_side)
        centre = QRectF(self.rect).center()
        x = _clamp_centre(zoom.centre_x, self.rect.width() / size.width())
        y = _clamp_centre(zoom.centre_y, self.rect.height() / size.height())
        return QRectF(centre - QPointF(x * size.width(), y * size.height()), size)

    def pan(self, zoom: Zoom, offset: QPointF) -> Zoom:
        """Return `zoom` with the picture moved by `offset`."""
        return self._make_zoom(zoom.long_side, self.get_target(zoom).translated(offset))

    def rescale(self, zoom: Zoom, long_side: float, anchor: QPointF | None = None) -> Zoom:
        """Return `zoom` at `long_side`, keeping `anchor` (default: the pane's centre) fixed."""
        long_side = self.get_long_side(Zoom(long_side))
        if long_side < self.fit_long_side + 1:
            return Zoom()
        anchor = QRectF(self.rect).center() if anchor is None else anchor
        target, factor = self.get_target(zoom), long_side / self.get_long_side(zoom)
        top_left = anchor + (target.topLeft() - anchor) * factor
        return self._make_zoom(long_side, QRectF(top_left, target.size() * factor))

    def _make_zoom(self, long_side: float, target: QRectF) -> Zoom:
        offset = QRectF(self.rect).center() - target.topLeft()
        return Zoom(
            long_side,
            _clamp_centre(offset.x() / target.width(), self.rect.width() / target.width()),
            _clamp_centre(offset.y() / target.height(), self.rect.height() / target.height()),
        )

    @property
    def fit_image_size(self) -> int:
        """The longer side of the image that fills the pane without resampling."""
        device_size = min(round(self.fit_long_side * self.pixel_ratio), MAX_IMAGE_SIZE)
        return max(device_size, MAX_THUMBNAIL_SIZE_PIXELS + 1)  # Thumbnails are cached lossily.

    def get_image_size(self, zoom: Zoom, max_pixel_count: int) -> int:
        """Return the longer side of the image for `zoom`, of at most `max_pixel_count` pixels."""
        if self.get_long_side(zoom) == self.fit_long_side:
            return self.fit_image_size
        size = self.native_long_side
        scale = math.sqrt(max_pixel_count / self.count_pixels(size))
        while size >= 2 * self.get_long_side(zoom) * self.pixel_ratio:
            size //= 2  # Few sizes, so that most zoom steps need no decoding.
        return max(
            min(size, int(scale * self.native_long_side), MAX_IMAGE_SIZE), self.fit_image_size
        )

    def count_pixels(self, image_size: int) -> float:
        """Return the number of pixels of the image whose longer side is at most `image_size`."""
        scale = min(image_size / self.native_long_side, 1)
        return self.picture_size.width() * self.picture_size.height() * scale**2


def _clamp_centre(centre: float, visible_fraction: float) -> float:
    margin = min(visible_fraction, 1) / 2
    return min(max(centre, margin), 1 - margin)
