"""Dense SIFT. Each cell's histogram is computed once and shared by overlapping descriptors."""

import math

import numpy as np

from mediatable.utils.arrays import Floats
from mediatable.vision.cells import CELLS_PER_SIDE
from mediatable.vision.jit import kernel

ORIENTATION_COUNT = 8
DESCRIPTOR_LENGTH = CELLS_PER_SIDE * CELLS_PER_SIDE * ORIENTATION_COUNT
CLIP_THRESHOLD = 0.2
"""Lowe's cap on one entry of a unit descriptor."""


@kernel
def _bin_row_gradients(
    above: Floats, row: Floats, below: Floats, polar: Floats, planes: Floats
) -> None:
    """Split each gradient of `row` between the two nearest of eight orientation `planes`.

    The arctangent is approximated by a cubic. `polar` (2, width) is a work buffer.
    """
    right, above, below, magnitudes, angles = row[2:], above[1:], below[1:], polar[0], polar[1]
    for x in range(len(right)):
        dx, dy = right[x] - row[x], below[x] - above[x]
        ratio = min(abs(dx), abs(dy)) / (max(abs(dx), abs(dy)) + np.float32(1e-12))
        correction = (
            ratio * (np.float32(1) - ratio) * (np.float32(0.3116) + np.float32(0.0844) * ratio)
        )
        angle = np.float32(2) - ratio - correction if abs(dy) > abs(dx) else ratio + correction
        angle = np.float32(4) - angle if dx < 0 else angle
        angles[x] = np.float32(8) - angle if dy < 0 else angle
        magnitudes[x] = np.sqrt(dx * dx + dy * dy) * np.float32(0.5)
    for direction in range(ORIENTATION_COUNT):
        plane, bin_angle = (
            planes[direction * (len(planes) // ORIENTATION_COUNT) + 1 :],
            np.float32(direction),
        )
        for x in range(len(right)):
            distance = abs(angles[x] - bin_angle)
            plane[x] = magnitudes[x] * max(
                np.float32(1) - distance, distance - np.float32(7), np.float32(0)
            )


@kernel
def _accumulate_weighted(
    before: Floats, after: Floats, weight: np.float32, out: Floats, is_first: bool
) -> None:
    """Add `weight * (before + after)` to `out`, or overwrite `out` if `is_first`."""
    if is_first:
        for i in range(len(out)):
            out[i] = weight * (before[i] + after[i])
    else:
        for i in range(len(out)):
            out[i] += weight * (before[i] + after[i])


@kernel
def _compute_cell_row(
    ring_buffer: Floats, centre_row: int, pitch: int, buffers: Floats, out: Floats
) -> None:
    """Write to `out` the tent-weighted histograms of the cells centred on `centre_row`.

    Cells are `pitch` pixels apart. `ring_buffer` holds the most recent rows of gradients.
    """
    cell_size, size = len(ring_buffer) // 2, ring_buffer.shape[1]
    vertical, horizontal = buffers[0], buffers[1, :size]
    for distance in range(cell_size):
        weight = np.float32((cell_size - distance) / cell_size**2 / (1 if distance else 2))
        before, after = (
            ring_buffer[(centre_row - distance) % len(ring_buffer)],
            ring_buffer[(centre_row + distance) % len(ring_buffer)],
        )
        _accumulate_weighted(
            before, after, weight, vertical[cell_size : cell_size + size], distance == 0
        )
    for distance in range(cell_size):
        weight, centre = (
            np.float32((cell_size - distance) / cell_size**2 / (1 if distance else 2)),
            cell_size + cell_size // 2,
        )
        _accumulate_weighted(
            vertical[centre - distance :],
            vertical[centre + distance :],
            weight,
            horizontal,
            distance == 0,
        )
    plane_size = np.uint64(size // ORIENTATION_COUNT)
    for column in range(len(out) // ORIENTATION_COUNT):
        for k in range(ORIENTATION_COUNT):
            out[np.uint64(column * ORIENTATION_COUNT + k)] = horizontal[
                np.uint64(k) * plane_size + np.uint64(column * pitch)
            ]


@kernel
def _gather_cells(
    cells: Floats, stride: int, vectors: Floats, cell_row: int, cell_column: int
) -> None:
    """Copy the cell at (`cell_row`, `cell_column`) of each descriptor from `cells` to `vectors`."""
    out = vectors.reshape(-1)[(cell_row * CELLS_PER_SIDE + cell_column) * ORIENTATION_COUNT :]
    for column in range(len(vectors)):
        source, target = (
            np.uint64(column * stride * ORIENTATION_COUNT),
            np.uint64(column * DESCRIPTOR_LENGTH),
        )
        for k in range(ORIENTATION_COUNT):
            out[target + np.uint64(k)] = cells[source + np.uint64(k)]


@kernel
def _normalize_descriptor(vector: Floats, use_square_root: bool, min_gradient: float) -> None:
    """Clip and normalise `vector` in place, scaling it down if weaker than `min_gradient`."""
    energy, total = np.float32(1e-20), np.float32(1e-20)
    for i in range(DESCRIPTOR_LENGTH):
        energy += vector[i] * vector[i]
        total += vector[i]
    length = min(total / np.float32(CELLS_PER_SIDE * CELLS_PER_SIDE * min_gradient), np.float32(1))
    limit, squared_norm = np.float32(CLIP_THRESHOLD) * np.sqrt(energy), np.float32(1e-20)
    for i in range(DESCRIPTOR_LENGTH):
        clipped = min(vector[i], limit)
        vector[i] = np.sqrt(clipped) if use_square_root else clipped
        squared_norm += vector[i] * vector[i]
    gain = length / np.sqrt(squared_norm)
    for i in range(DESCRIPTOR_LENGTH):
        vector[i] *= gain


@kernel
def compute_dense_sift(
    grey: Floats, cell_size: int, step: int, use_square_root: bool, min_gradient: float
) -> tuple[Floats, Floats]:
    """Return the (n, 128) descriptors of `grey` and their (n, 2) coordinates, in row-major order.

    Coordinates are from 0 to 1. The parameters are those of `DenseSift`.
    """
    (height, width), pitch, patch_size = (
        grey.shape,
        math.gcd(cell_size, step),
        CELLS_PER_SIDE * cell_size,
    )
    row_count, column_count = (height - patch_size) // step + 1, (width - patch_size) // step + 1
    vectors = np.empty((row_count, column_count, DESCRIPTOR_LENGTH), np.float32)
    coordinates = np.empty((row_count, column_count, 2), np.float32)
    # Ring buffers hold only the last few rows of gradients and cells, so they stay in cache.
    gradients = np.zeros((2 * cell_size, ORIENTATION_COUNT * (width + cell_size)), np.float32)
    cells = np.empty(
        (patch_size // pitch, ((width - cell_size) // pitch + 1) * ORIENTATION_COUNT), np.float32
    )
    buffers = np.zeros((2, gradients.shape[1] + 3 * cell_size), np.float32)
    polar = np.empty((2, width), np.float32)
    for y in range(1, height + cell_size):
        if y < height - 1:
            _bin_row_gradients(
                grey[y - 1], grey[y], grey[y + 1], polar, gradients[y % (2 * cell_size)]
            )
        else:
            gradients[y % (2 * cell_size)] = 0
        cell_top = (
            y - (cell_size - 1) - cell_size // 2
        )  # The top edge of the cells that this row completes.
        if cell_top < 0 or cell_top % pitch:
            continue
        _compute_cell_row(
            gradients,
            cell_top + cell_size // 2,
            pitch,
            buffers,
            cells[cell_top // pitch % len(cells)],
        )
        patch_top = cell_top - patch_size + cell_size
        if patch_top < 0 or patch_top % step or patch_top // step >= row_count:
            continue
        row_vectors = vectors[patch_top // step]
        for cell_row in range(CELLS_PER_SIDE):
            source = cells[(patch_top + cell_row * cell_size) // pitch % len(cells)]
            for cell_column in range(CELLS_PER_SIDE):
                _gather_cells(
                    source[cell_column * cell_size // pitch * ORIENTATION_COUNT :],
                    step // pitch,
                    row_vectors,
                    cell_row,
                    cell_column,
                )
        for column in range(column_count):
            _normalize_descriptor(row_vectors[column], use_square_root, min_gradient)
            coordinates[patch_top // step, column, 0] = (column * step + patch_size / 2) / width
            coordinates[patch_top // step, column, 1] = (patch_top + patch_size / 2) / height
    return vectors.reshape(-1, DESCRIPTOR_LENGTH), coordinates.reshape(-1, 2)
