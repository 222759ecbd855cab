"""The part of a plot that is displayed."""

from typing import NamedTuple

from mediatable.gui.widgets.scale import Scale
from mediatable.utils.arrays import Floats

MAX_ZOOM_FACTOR = 1000
TICK_INTERVAL_COUNT = 4


class Viewport(NamedTuple):
    """A square within the unit square, onto which a plot's scales map its values."""

    left: float = 0
    bottom: float = 0
    extent: float = 1

    def project[T: (float, Floats)](self, x: T, y: T) -> tuple[T, T]:
        """Map `x` and `y` from the unit square to fractions of this viewport."""
        if self.extent == 1:
            return x, y
        return (x - self.left) / self.extent, (y - self.bottom) / self.extent

    def pan(self, x_fraction: float, y_fraction: float) -> Viewport:
        """Return this viewport moved by fractions of its extent, up to the unit square's edges."""
        left, bottom = self.left + x_fraction * self.extent, self.bottom + y_fraction * self.extent
        limit = 1 - self.extent
        return Viewport(min(max(left, 0), limit), min(max(bottom, 0), limit), self.extent)

    def zoom(self, factor: float, x_fraction: float, y_fraction: float) -> Viewport:
        """Return this viewport magnified by `factor`, around the point at those fractions of it."""
        extent = min(max(self.extent / factor, 1 / MAX_ZOOM_FACTOR), 1)
        shift = self.extent / extent - 1
        return self._replace(extent=extent).pan(x_fraction * shift, y_fraction * shift)

    def get_ticks(self, scale: Scale, start: float) -> list[tuple[float, float]]:
        """Return the (fraction, value) of the ticks of `scale`. `start` is `left` or `bottom`."""
        if self.extent == 1:
            return scale.get_ticks()
        fractions = [index / TICK_INTERVAL_COUNT for index in range(TICK_INTERVAL_COUNT + 1)]
        return [(f, scale.denormalize(start + f * self.extent)) for f in fractions]
