"""Separable PCA, applied to the planes of cells one axis at a time."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from mediatable.utils.arrays import Doubles, Floats, Int32s, UInt8s
from mediatable.vision.cells import CELLS_PER_SIDE
from mediatable.vision.descriptors import DescriptorGrid
from mediatable.vision.estimator import Estimator, require, require_array, store_as
from mediatable.vision.jit import simd_kernel
from mediatable.vision.simd import (
    broadcast,
    convert,
    convolve,
    get_item,
    load,
    load_clipped,
    maximum,
    minimum,
    store,
    store_clipped,
)

CODES_PER_DEVIATION = 32
"""A byte then spans four standard deviations on each side of the mean."""

LANES = 32


@simd_kernel
def _project_cells(
    cells: Floats,
    gains: Floats,
    channel_axes: Floats,
    horizontal_axes: Floats,
    vertical_axes: Floats,
    components: Int32s,
    offsets: Floats,
    mixed: Floats,
    horizontal: Floats,
    codes: UInt8s,
) -> None:
    """Write the `codes` of each component. `mixed` and `horizontal` are padded planes."""
    channel_count, row_count, column_count = cells.shape
    cell_count, code_count = row_count * column_count, gains.size
    channel_axis = horizontal_axis = np.int32(-1)
    # Components are sorted, so consecutive ones share the first two passes.
    for k in range(len(components)):
        if get_item(components, 2 * k) != channel_axis:
            channel_axis, horizontal_axis = get_item(components, 2 * k), np.int32(-1)
            for i in range(0, cell_count + CELLS_PER_SIDE - 1, LANES):
                value = broadcast(np.float32(0), LANES)
                for channel in range(channel_count):
                    weight = get_item(channel_axes, channel_axis * channel_count + channel)
                    value += load_clipped(cells, channel * cell_count + i, LANES) * weight
                store(mixed, i, value)
        if get_item(components, 2 * k + 1) != horizontal_axis:
            horizontal_axis = get_item(components, 2 * k + 1)
            weights = load(horizontal_axes, horizontal_axis * CELLS_PER_SIDE, CELLS_PER_SIDE)
            for i in range(0, cell_count, LANES):
                store(horizontal, i, convolve(mixed, i, 1, weights, LANES))
        weights = load(vertical_axes, k * CELLS_PER_SIDE, CELLS_PER_SIDE)
        offset = get_item(offsets, k)
        for i in range(0, code_count, LANES):
            value = convolve(horizontal, i, column_count, weights, LANES)
            code = convert(value * load_clipped(gains, i, LANES) + offset, np.int32)
            store_clipped(
                codes, k * code_count + i, convert(minimum(maximum(code, 0), 255), np.uint8)
            )


def _compute_principal_axes(covariance: Doubles) -> Floats:
    """Return the eigenvectors of `covariance`, as rows of decreasing variance."""
    return np.ascontiguousarray(np.linalg.eigh(covariance)[1].T[::-1], np.float32)


@dataclass
class SeparablePca(Estimator, part="separable-pca"):
    """Multilinear PCA: each component is the product of a channel, a horizontal and a vertical
    axis.

    Image statistics are nearly stationary, so the components are close to those of plain PCA, at a
    tenth of the multiplications. Coordinates are quantised to bytes.
    """

    component_count: int = field(default=32, metadata=store_as("dimensions", setting="dimensions"))

    channel_axes_: Floats = field(init=False, repr=False, metadata=store_as("channel_axes_"))
    horizontal_axes_: Floats = field(init=False, repr=False, metadata=store_as("across_axes_"))
    components_: Int32s = field(init=False, repr=False, metadata=store_as("components_"))
    """The indices of the channel axis and the horizontal axis of each component."""
    vertical_axes_: Floats = field(init=False, repr=False, metadata=store_as("down_axes_"))
    """The vertical axis of each component, multiplied by its scale."""
    offsets_: Floats = field(init=False, repr=False, metadata=store_as("offsets_"))

    def fit(self, descriptors: Floats) -> Self:
        """Keep the components of highest variance in `descriptors` (n, channels, 4, 4)."""
        shape, vectors = descriptors.shape[1:], descriptors.reshape(len(descriptors), -1)
        centre = vectors.mean(axis=0, dtype=float)
        centred = vectors - centre.astype(np.float32)
        covariance = (centred.T @ centred).astype(float) / len(centred)
        channel, vertical, horizontal = (
            _compute_principal_axes(np.einsum(partial_trace, covariance.reshape(shape * 2)))
            for partial_trace in ("cyxCyx->cC", "cyxcYx->yY", "cyxcyX->xX")
        )
        rotation = np.einsum("Cc,Xx,Yy->CXYcyx", channel, horizontal, vertical).reshape(*shape, -1)
        variance = (rotation @ covariance * rotation).sum(axis=-1)
        mean, deviation = rotation @ centre, np.sqrt(variance.clip(min=0))
        top_indices = np.sort(np.argsort(-deviation, axis=None)[: self.component_count])
        selected = np.unravel_index(top_indices, deviation.shape)
        scales = CODES_PER_DEVIATION / np.maximum(deviation[selected], 1e-3)
        self.channel_axes_, self.horizontal_axes_ = channel, horizontal
        self.components_ = np.column_stack(selected[:2]).astype(np.int32)
        self.vertical_axes_ = (vertical[selected[2]] * scales[:, None]).astype(np.float32)
        self.offsets_ = (128 - mean[selected] * scales).astype(np.float32)
        return self

    def transform(self, grid: DescriptorGrid) -> UInt8s:
        """Return the (component_count, rows, columns + 3) coordinates of `grid`'s descriptors."""
        axes = self.channel_axes_, self.horizontal_axes_, self.vertical_axes_
        cells, gains = grid
        mixed = np.empty(cells.size // len(cells) + 2 * LANES, np.float32)
        horizontal = np.empty(len(mixed), np.float32)
        codes = np.empty((len(self.components_), *gains.shape), np.uint8)
        _project_cells(
            cells, gains, *axes, self.components_, self.offsets_, mixed, horizontal, codes
        )
        return codes

    def validate(self) -> None:
        """Raise ValueError if a field is out of range or inconsistent with another."""
        channel_count = len(self.channel_axes_)
        require_array(self.channel_axes_, np.float32, channel_count, channel_count)
        require_array(self.horizontal_axes_, np.float32, CELLS_PER_SIDE, CELLS_PER_SIDE)
        require_array(self.components_, np.int32, self.component_count, 2)
        require_array(self.vertical_axes_, np.float32, self.component_count, CELLS_PER_SIDE)
        require_array(self.offsets_, np.float32, self.component_count)
        in_range = (self.components_ >= 0) & (self.components_ < (channel_count, CELLS_PER_SIDE))
        invalid_indices = self.components_[~in_range].tolist()
        require(in_range.all(), "components_ to index existing axes", invalid_indices)
