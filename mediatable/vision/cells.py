"""Sums over square cells of an image, computed once and shared by overlapping descriptors.

Loops run in ascending order over whole vectors. The excess lanes at the end of a row or plane go
to padding, or are overwritten by the next row or plane.
"""

import numpy as np

from mediatable.utils.arrays import Floats, UInt8s, UInt16s
from mediatable.vision.jit import simd_kernel
from mediatable.vision.simd import (
    broadcast,
    convert,
    get_item,
    load,
    load_clipped,
    load_strided,
    maximum,
    minimum,
    sqrt,
    store,
    store_clipped,
    subtract_saturating,
)

CELLS_PER_SIDE = 4
"""Cells along one side of a descriptor."""

MAX_CELL_SIZE = 11
"""The largest cell size in pixels whose sums fit 16 bits."""

MAX_WIDTH = 512
"""The largest image width in pixels."""

LANES = 16
WIDE_LANES = 64
STRIDED_LANES = 8
PADDING = 128
"""Items after the end of a buffer: enough for the excess lanes of any vector at any offset."""


@simd_kernel
def _sum_windows(values: UInt16s, count: int, length: int, stride: int) -> None:
    """Replace each of the first `count` `values` by the sum of `length` of them, `stride` apart.

    Vectorised, this is faster than summing only the windows that are needed.
    """
    for x in range(0, count, WIDE_LANES):
        total = load(values, x, WIDE_LANES)
        for step in range(1, length):
            total += load(values, x + step * stride, WIDE_LANES)
        store(values, x, total)


@simd_kernel
def _average_haar_responses(grey: UInt8s, cell_size: int, sums: UInt16s, means: Floats) -> None:
    """Write the mean rectified 2x2 Haar response in each cell to `means`, a row per orientation.

    Four orientations are the positive and negative parts of dx and dy, which represent SURF's dx,
    |dx|, dy and |dy|. With eight, each response is split between the two nearest directions,
    without computing an angle.
    """
    height, width = grey.shape
    orientation_count, plane_pitch = means.shape
    column_count, pitch = (width - 1) // cell_size, (width + LANES - 1) // LANES * LANES
    zero = broadcast(np.uint16(0), LANES)
    for row in range((height - 1) // cell_size):
        for x in range(0, column_count * cell_size, LANES):
            sum_0 = sum_1 = sum_2 = sum_3 = sum_4 = sum_5 = sum_6 = sum_7 = zero
            top_left = top_right = zero
            for y in range(cell_size + 1):
                index = (row * cell_size + y) * width + x
                left = convert(load_clipped(grey, index, LANES), np.uint16)
                right = convert(load_clipped(grey, index + 1, LANES), np.uint16)
                if y:
                    south_east = subtract_saturating(right, top_left)
                    north_west = subtract_saturating(top_left, right)
                    north_east = subtract_saturating(top_right, left)
                    south_west = subtract_saturating(left, top_right)
                    diagonal = maximum(south_east, north_west)
                    antidiagonal = maximum(north_east, south_west)
                    sum_0 += minimum(north_east, south_east)
                    sum_1 += subtract_saturating(south_east, antidiagonal)
                    sum_2 += minimum(south_east, south_west)
                    sum_3 += subtract_saturating(south_west, diagonal)
                    sum_4 += minimum(south_west, north_west)
                    sum_5 += subtract_saturating(north_west, antidiagonal)
                    sum_6 += minimum(north_west, north_east)
                    sum_7 += subtract_saturating(north_east, diagonal)
                top_left, top_right = left, right
            if orientation_count == 4:  # An axis is twice its direction plus both adjacent ones.
                sum_0, sum_1, sum_2, sum_3 = (
                    sum_0 * 2 + sum_7 + sum_1,
                    sum_2 * 2 + sum_1 + sum_3,
                    sum_4 * 2 + sum_3 + sum_5,
                    sum_6 * 2 + sum_5 + sum_7,
                )
            store(sums, x, sum_0)
            store(sums, x + pitch, sum_1)
            store(sums, x + 2 * pitch, sum_2)
            store(sums, x + 3 * pitch, sum_3)
            store(sums, x + 4 * pitch, sum_4)
            store(sums, x + 5 * pitch, sum_5)
            store(sums, x + 6 * pitch, sum_6)
            store(sums, x + 7 * pitch, sum_7)
        _sum_windows(sums, orientation_count * pitch, cell_size, 1)
        for channel in range(orientation_count):
            for column in range(0, column_count, STRIDED_LANES):
                totals = load_strided(
                    sums, channel * pitch + column * cell_size, cell_size, STRIDED_LANES
                )
                index = channel * plane_pitch + row * column_count + column
                store(means, index, convert(totals, np.float32) * (1 / (cell_size * cell_size)))


@simd_kernel
def _blur_planes(planes: Floats, cell_count: int, column_count: int, rows: Floats) -> None:
    """Blur each row of `planes` in place as a grid, with a 1-2-1 filter and replicated edges.

    This makes descriptors less sensitive to small shifts. `rows` receives the horizontal pass, and
    a copy of its first and last row.
    """
    plane_count, pitch = planes.shape
    for start in range(0, plane_count * pitch, pitch):
        for i in range(0, cell_count, LANES):
            sides = load(planes, start + i, LANES) + load(planes, start + i + 2, LANES)
            store(
                rows, column_count + i + 1, sides * 0.25 + load(planes, start + i + 1, LANES) * 0.5
            )
        for i in range(0, cell_count, column_count):
            first, last = start + i, start + i + column_count - 1
            store(
                rows,
                column_count + i,
                0.75 * get_item(planes, first) + 0.25 * get_item(planes, first + 1),
            )
            store(
                rows,
                2 * column_count + i - 1,
                0.75 * get_item(planes, last) + 0.25 * get_item(planes, last - 1),
            )
        for i in range(column_count):
            store(rows, i, get_item(rows, column_count + i))
            store(rows, cell_count + column_count + i, get_item(rows, cell_count + i))
        for i in range(0, cell_count, LANES):
            sides = load(rows, i, LANES) + load(rows, i + 2 * column_count, LANES)
            store(planes, start + i, sides * 0.25 + load(rows, i + column_count, LANES) * 0.5)


@simd_kernel
def _normalize_cells(
    means: Floats, response_offset: float, energy: Floats, cells: Floats, gains: Floats
) -> None:
    """Write `sqrt(means + response_offset)` to `cells`, and each block's 1 / L2 norm to `gains`."""
    channel_count, row_count, column_count = cells.shape
    cell_count, (_, pitch) = row_count * column_count, means.shape
    zero = broadcast(np.float32(0), LANES)
    for i in range(0, cell_count, LANES):
        store(energy, i, zero)
    for channel in range(channel_count):
        for i in range(0, cell_count, LANES):
            response = load(means, channel * pitch + i, LANES) + response_offset
            store(energy, i, load(energy, i, LANES) + response)
            store_clipped(cells, channel * cell_count + i, sqrt(response))
    store(energy, cell_count, zero)
    for i in range(0, cell_count, LANES):
        total = load(energy, i, LANES) + load(energy, i + 1, LANES)
        store(energy, i, total + load(energy, i + 2, LANES) + load(energy, i + 3, LANES))
    for i in range(0, gains.size, LANES):
        total = load(energy, i, LANES) + load(energy, i + column_count, LANES)
        total += load(energy, i + 2 * column_count, LANES)
        total += load(energy, i + 3 * column_count, LANES)
        store_clipped(gains, i, broadcast(np.float32(1), LANES) / sqrt(total))


@simd_kernel
def _fill_surf_cells(
    grey: UInt8s,
    cell_size: int,
    blur: bool,
    response_offset: float,
    sums: UInt16s,
    means: Floats,
    plane: Floats,
    cells: Floats,
    gains: Floats,
) -> None:
    """Run the steps in one kernel, because each return to Python contends for the GIL."""
    _, row_count, column_count = cells.shape
    _average_haar_responses(grey, cell_size, sums, means)
    if blur:
        _blur_planes(means, row_count * column_count, column_count, plane)
    _normalize_cells(means, response_offset, plane, cells, gains)


def compute_surf_cells(
    grey: UInt8s, cell_size: int, orientation_count: int, blur: bool, response_offset: float
) -> tuple[Floats, Floats]:
    """Return the square-rooted Haar cells of `grey`, and the gain that normalises each block.

    `grey` is (height, width), and the other parameters are those of `DenseSurf`. The cells are
    (orientation_count, rows, columns).
    """
    height, width = grey.shape
    row_count, column_count = (height - 1) // cell_size, (width - 1) // cell_size
    cell_count = row_count * column_count
    sums = np.empty(8 * (width + LANES) + PADDING, np.uint16)
    means = np.empty((orientation_count, cell_count + PADDING), np.float32)
    plane = np.empty(cell_count + 2 * column_count + PADDING, np.float32)
    cells = np.empty((orientation_count, row_count, column_count), np.float32)
    gains = np.empty((row_count - CELLS_PER_SIDE + 1, column_count), np.float32)
    _fill_surf_cells(grey, cell_size, blur, response_offset, sums, means, plane, cells, gains)
    return cells, gains


@simd_kernel
def _average_colours(rgb: UInt8s, cell_size: int, sums: UInt16s, cells: Floats) -> None:
    _, row_count, column_count = cells.shape
    _, width, _ = rgb.shape
    row_length, cell_count = 3 * width, row_count * column_count
    area = cell_size * cell_size
    for row in range(row_count):
        for x in range(0, row_length, WIDE_LANES):
            total = broadcast(np.uint16(0), WIDE_LANES)
            for y in range(row * cell_size, (row + 1) * cell_size):
                total += convert(load_clipped(rgb, y * row_length + x, WIDE_LANES), np.uint16)
            store(sums, x, total)
        _sum_windows(sums, row_length, cell_size, 3)
        for column in range(column_count):
            x, index = 3 * cell_size * column, row * column_count + column
            red, green = np.float32(get_item(sums, x)), np.float32(get_item(sums, x + 1))
            blue = np.float32(get_item(sums, x + 2))
            store(cells, index, (red + green + blue) * np.float32(0.1 / area))
            store(cells, index + cell_count, (red - green) * np.float32(0.5 / area))
            yellow_blue = red + green - blue - blue
            store(cells, index + 2 * cell_count, yellow_blue * np.float32(0.25 / area))


def compute_colour_cells(rgb: UInt8s, cell_size: int) -> Floats:
    """Return the mean brightness, red-green and yellow-blue in each cell of `cell_size` pixels.

    `rgb` is (height, width, 3), and the result is (3, rows, columns). Brightness is scaled down, so
    that colour dominates the principal axes.
    """
    height, width, _ = rgb.shape
    cells = np.empty((3, height // cell_size, width // cell_size), np.float32)
    _average_colours(rgb, cell_size, np.empty(3 * width + PADDING, np.uint16), cells)
    return cells
