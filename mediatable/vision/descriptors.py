"""Dense descriptors: one for each block of 4x4 neighbouring cells.

Descriptors are never materialised for scoring. Each cell belongs to sixteen of them, so the later
stages work on the planes of cells.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

from mediatable.utils.arrays import Floats, Pixels, UInt8s
from mediatable.vision.cells import (
    CELLS_PER_SIDE,
    MAX_CELL_SIZE,
    MAX_WIDTH,
    compute_colour_cells,
    compute_surf_cells,
)
from mediatable.vision.estimator import Estimator, require, require_range, store_as


class ImageOctaves:
    """An image, and cached greyscale copies of it at full size, half size, and so on."""

    def __init__(self, pixels: Pixels) -> None:
        require_range("the image width", pixels.shape[1], 0, MAX_WIDTH)
        # Any other layout, or a read-only array, would compile the kernels again.
        self.pixels = pixels = pixels if pixels.flags.carray else pixels.copy()
        self._grey = [pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)]

    def get_grey(self, octave: int) -> UInt8s:
        """Return the greyscale image, halved `octave` times."""
        while len(self._grey) <= octave:
            height, width = self._grey[-1].shape[0] // 2, self._grey[-1].shape[1] // 2
            cropped = self._grey[-1][: 2 * height, : 2 * width]
            self._grey.append(cv2.resize(cropped, (width, height), interpolation=cv2.INTER_AREA))
        return np.asarray(self._grey[octave], np.uint8)


class DescriptorGrid(NamedTuple):
    """The cells of an image, and the gain that normalises each descriptor.

    The descriptor at (row, column) is `cells[:, row:row+4, column:column+4] * gains[row, column]`.
    """

    cells: Floats
    """(channels, rows + 3, columns + 3)"""
    gains: Floats
    """(rows, columns + 3). The three padding columns let kernels treat a plane as one long row."""

    @property
    def shape(self) -> tuple[int, int]:
        """The (row count, column count) of descriptors."""
        return self.gains.shape[0], self.gains.shape[1] - CELLS_PER_SIDE + 1

    def extract_descriptors(self, rows: np.ndarray, columns: np.ndarray) -> Floats:
        """Return the descriptors at `rows` and `columns`, as (n, channels, 4, 4)."""
        blocks = np.lib.stride_tricks.sliding_window_view(
            self.cells, (CELLS_PER_SIDE, CELLS_PER_SIDE), axis=(1, 2)
        )
        return (
            np.moveaxis(blocks[:, rows, columns], 1, 0)
            * self.gains[rows, columns, None, None, None]
        )


@dataclass
class Descriptor(Estimator):
    """An extractor of dense descriptors on a grid of cells."""

    cell_size: int = field(metadata=store_as("cell", setting="cell"))
    """Pixels along one side of a cell, which is also the step between descriptors."""

    @property
    def channel_count(self) -> int:
        """The number of values in each cell."""
        raise NotImplementedError

    @property
    def needs_colour(self) -> bool:
        """Whether the input must be decoded in colour."""
        return False

    @property
    def min_size_pixels(self) -> int:
        """The smallest image width and height that hold one descriptor."""
        return CELLS_PER_SIDE * self.cell_size

    def transform(self, image: ImageOctaves) -> DescriptorGrid:
        """Return the descriptors of `image`."""
        raise NotImplementedError

    def validate(self) -> None:
        """Raise ValueError if a field is out of range or inconsistent with another."""
        require_range("cell", self.cell_size, 2, MAX_CELL_SIZE)


@dataclass
class DenseSurf(Descriptor, part="dense-surf"):
    """Upright SURF on a grid (Uijlings, Smeulders and Scha, 2010), square-rooted and normalised."""

    octave: int = field(default=0, metadata=store_as("octave"))
    """The number of times that the image is halved first."""
    orientation_count: int = field(default=4, metadata=store_as("orientations"))
    """4 gives standard 64-dimensional SURF; 8 adds the diagonals."""
    blur: bool = field(default=False, metadata=store_as("soft", setting="soft"))
    """Whether responses are blurred across neighbouring cells."""
    response_offset: float = field(default=0.25, metadata=store_as("pedestal", setting="pedestal"))
    """Grey levels added to each response, so that JPEG noise in a flat area is not amplified."""

    @property
    def channel_count(self) -> int:
        """One channel for each orientation."""
        return self.orientation_count

    @property
    def min_size_pixels(self) -> int:
        """The smallest image width and height that hold one descriptor at `octave`."""
        return (CELLS_PER_SIDE * self.cell_size + 1) << self.octave

    def transform(self, image: ImageOctaves) -> DescriptorGrid:
        """Return the SURF descriptors of `image`."""
        parameters = self.cell_size, self.orientation_count, self.blur, float(self.response_offset)
        return DescriptorGrid(*compute_surf_cells(image.get_grey(self.octave), *parameters))

    def validate(self) -> None:
        """Raise ValueError if a field is out of range or inconsistent with another."""
        super().validate()
        require(self.orientation_count in (4, 8), "4 or 8 orientations", self.orientation_count)
        require(self.response_offset > 0, "pedestal > 0", self.response_offset)
        require_range("octave", self.octave, 0, 3)


@dataclass
class DenseColour(Descriptor, part="dense-colour"):
    """The mean colours of the cells, not normalised."""

    @property
    def channel_count(self) -> int:
        """Brightness, red-green and yellow-blue."""
        return 3

    @property
    def needs_colour(self) -> bool:
        """Always true."""
        return True

    def transform(self, image: ImageOctaves) -> DescriptorGrid:
        """Return the colour descriptors of `image`, with gains of 1."""
        pixels = image.pixels
        cells = compute_colour_cells(
            pixels if pixels.ndim == 3 else np.dstack([pixels] * 3), self.cell_size
        )
        _, row_count, column_count = cells.shape
        gains = np.empty((row_count - CELLS_PER_SIDE + 1, column_count), np.float32)
        gains.fill(1)  # `np.ones` is a Python function, which holds the GIL for longer.
        return DescriptorGrid(cells, gains)
