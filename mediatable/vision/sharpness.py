"""A measure of sharpness, for ranking the frames of one scene.

It is the amplitude of fine detail relative to that of coarse detail, so exposure and contrast
cancel. Each of four directions is measured separately, since shaking blurs only along its path.
"""

import cv2
import numpy as np

from mediatable.utils.arrays import Floats, Pixels

BINOMIAL_KERNEL = np.array([1, 4, 6, 4, 1], np.float32) / 16
DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))
TILE_SIZE = 16
"""The least side of a tile, in samples."""
MIN_SIZE_PIXELS = 32
MAX_DENSE_PIXELS = 1_000_000
"""A larger picture is sampled at every second pixel."""
NOISE_QUANTILE = 0.1
"""The tile at this quantile of energy is taken to hold only noise."""
NOISE_MARGIN = 1.5
"""That tile is quieter than average, so this multiple of its energy is subtracted."""
MIN_ENERGY = 0.5
"""Added to the coarse energy, so that a blank picture does not divide noise by noise."""


def compute_sharpness(pixels: Pixels) -> float:
    """Return the sharpness of the grey `pixels`: 0 without detail, and rarely above 100."""
    if min(pixels.shape) < MIN_SIZE_PIXELS:
        return 0.0
    fine = _smooth(pixels)
    coarse = _smooth(cv2.pyrDown(cv2.pyrDown(fine)))
    step = 1 if pixels.size <= MAX_DENSE_PIXELS else 2
    ratios = [
        _measure_energy(fine, direction, step)
        / (_measure_energy(coarse, direction, 1) + MIN_ENERGY)
        for direction in DIRECTIONS
    ]
    return float(50 * np.sqrt(np.prod(ratios) ** (1 / len(ratios))))


def _smooth(pixels: np.ndarray) -> Floats:
    return np.asarray(cv2.sepFilter2D(pixels, cv2.CV_32F, BINOMIAL_KERNEL, BINOMIAL_KERNEL))


def _measure_energy(image: Floats, direction: tuple[int, int], step: int) -> float:
    """Return the mean square of the second difference of `image` in `direction`, without noise."""
    height, width = image.shape
    before, centre, after = (
        image[1 + y : height - 1 + y : step, 1 + x : width - 1 + x : step]
        for y, x in np.outer((-1, 0, 1), direction).tolist()
    )
    differences = before + after
    differences -= centre
    differences -= centre
    np.square(differences, out=differences)
    row_count, column_count = (max(1, length // TILE_SIZE) for length in differences.shape)
    tiles = cv2.resize(differences, (column_count, row_count), interpolation=cv2.INTER_AREA)
    noise = np.quantile(tiles, NOISE_QUANTILE) if tiles.size > 1 else 0
    row_weights, column_weights = map(_make_window, tiles.shape)
    return float(row_weights @ np.maximum(tiles - NOISE_MARGIN * noise, 0) @ column_weights)


def _make_window(length: int) -> np.ndarray:
    """Return `length` weights that sum to 1 and fade towards both ends.

    The subject is seldom at the border, and that is where the frames of a burst differ in content.
    """
    weights = np.sin(np.pi * (np.arange(length) + 0.5) / length)
    return np.asarray(weights / weights.sum())
