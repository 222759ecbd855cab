"""Rasterization of up to millions of scatterplot points."""

from dataclasses import dataclass

import numpy as np

from mediatable.gui.views.viewport import Viewport
from mediatable.gui.widgets.scale import Scale
from mediatable.library.entities.buckets import get_buckets
from mediatable.library.entities.fields import Field
from mediatable.library.service import Table
from mediatable.utils.arrays import Bools, Int32s, Ints, UInt32s

OPAQUE = 0xFF000000
PADDING = 5
"""Pixels around the plot, so that dots on its edge are not clipped."""


def get_bucket_colours(table: Table, rows: Ints) -> UInt32s:
    """Return the ARGB colour of the first bucket of each of `rows`, or 0 (transparent)."""
    colours = np.zeros(len(rows), np.uint32)
    for bucket in reversed(get_buckets(table)):
        if bucket.key in table.arrays:
            colours[table[bucket.key].take(rows)] = OPAQUE | int(bucket.colour[1:], 16)
    return colours


@dataclass(frozen=True, eq=False)
class Points:
    """Rows projected to the pixels of a plot."""

    scales: tuple[Scale, Scale]
    viewport: Viewport
    has_values: bool
    """Whether any row has both values, in the viewport or not."""
    rows: Ints
    """The rows in the viewport."""
    pixel_indices: Int32s
    """The row-major pixel index of each of `rows`."""
    row_by_pixel: Int32s
    """Shape (height, width): one of the rows at each pixel, or -1."""

    @classmethod
    def from_table(
        cls,
        table: Table,
        visible_mask: Bools,
        fields: tuple[Field, Field],
        viewport: Viewport,
        width: int,
        height: int,
    ) -> Points:
        """Project the rows in `visible_mask` by the (x, y) `fields`, omitting rows with NaN."""
        x, y = (field.get_values(table)[: len(visible_mask)] for field in fields)
        rows = np.flatnonzero(visible_mask & ~np.isnan(x) & ~np.isnan(y))
        if len(rows) < len(visible_mask):
            x, y = x.take(rows), y.take(rows)
        scales = Scale.from_values(fields[0].kind, x), Scale.from_values(fields[1].kind, y)
        x, y = viewport.project(
            *(
                np.nan_to_num(s.normalize(v), copy=False)
                for s, v in zip(scales, (x, y), strict=True)
            )
        )
        has_values = bool(len(rows))
        if viewport.extent < 1:
            indices = np.flatnonzero((x >= 0) & (x <= 1) & (y >= 0) & (y <= 1))
            rows, x, y = rows.take(indices), x.take(indices), y.take(indices)
        pixel_x = (x * (width - 1 - 2 * PADDING)).astype(np.int32)
        pixel_y = (y * (height - 1 - 2 * PADDING)).astype(np.int32)
        pixel_indices = (height - 1 - PADDING - pixel_y) * np.int32(width) + pixel_x + PADDING
        row_by_pixel = np.full(height * width, -1, np.int32)
        row_by_pixel[pixel_indices] = rows
        return cls(
            scales, viewport, has_values, rows, pixel_indices, row_by_pixel.reshape(height, width)
        )

    def get_rows_in_mask(self, pixel_mask: Bools) -> Ints:
        """Return the rows whose pixel is set in the (height, width) `pixel_mask`."""
        return self.rows[pixel_mask.reshape(-1).take(self.pixel_indices)]

    def find_nearest_row(self, x: int, y: int, radius: int = 6) -> int | None:
        """Return the row nearest to (`x`, `y`) within `radius` pixels on each axis, or None."""
        left, top = max(x - radius, 0), max(y - radius, 0)
        patch = self.row_by_pixel[top : max(y + radius + 1, 0), left : max(x + radius + 1, 0)]
        y_offsets, x_offsets = np.nonzero(patch >= 0)
        if not len(y_offsets):
            return None
        nearest = np.argmin((y_offsets + top - y) ** 2 + (x_offsets + left - x) ** 2)
        return int(patch[y_offsets[nearest], x_offsets[nearest]])

    def render(self, table: Table, foreground_colour: int, pixel_ratio: float) -> UInt32s:
        """Return ARGB pixels in `foreground_colour`, with opacity increasing with point density.

        Bucket members are drawn on top in their bucket's colour.
        """
        point_counts = np.bincount(self.pixel_indices, minlength=self.row_by_pixel.size)
        alphas = (110 + 145 * np.log1p(np.arange(64)) / np.log(64)).astype(
            np.uint32
        ) << 24 | np.uint32(foreground_colour & 0xFFFFFF)
        alphas[0] = 0
        pixels = self._dilate(alphas.take(point_counts, mode="clip"), pixel_ratio)
        colours = get_bucket_colours(table, self.rows)
        if (bucketed_indices := np.flatnonzero(colours)).size:
            layer = np.zeros(self.row_by_pixel.size, np.uint32)
            layer[self.pixel_indices[bucketed_indices]] = colours[bucketed_indices]
            layer = self._dilate(layer, pixel_ratio)
            np.copyto(pixels, layer, where=layer > 0)
        return pixels

    def render_selection(
        self, selection: Bools, foreground_colour: int, pixel_ratio: float
    ) -> UInt32s:
        """Return ARGB pixels with the rows of the mask `selection` in `foreground_colour`."""
        layer = np.zeros(self.row_by_pixel.size, np.uint32)
        layer[self.pixel_indices[selection.take(self.rows, mode="clip")]] = foreground_colour
        return self._dilate(layer, pixel_ratio)

    def _dilate(self, pixels: UInt32s, pixel_ratio: float) -> UInt32s:
        """Dilate each of `pixels` into a dot, whose radius decreases with the point count."""
        radius = min(
            round(
                pixel_ratio * (3 if len(self.rows) < 500 else 2 if len(self.rows) < 20_000 else 0.4)
            ),
            PADDING,
        )
        width = self.row_by_pixel.shape[1]
        for iteration in range(radius):
            source = pixels.copy()
            for offset in (1, width, width - 1, width + 1)[: 2 if iteration % 2 else 4]:
                np.maximum(pixels[offset:], source[:-offset], out=pixels[offset:])
                np.maximum(pixels[:-offset], source[offset:], out=pixels[:-offset])
        return pixels.reshape(self.row_by_pixel.shape)
