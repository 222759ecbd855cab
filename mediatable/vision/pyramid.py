"""Word histograms of horizontal bands."""

from dataclasses import dataclass, field

import numpy as np

from mediatable.utils.arrays import Ints, UInt8s, UInt16s
from mediatable.vision.estimator import Estimator, require, require_range, store_as
from mediatable.vision.jit import simd_kernel
from mediatable.vision.simd import (
    broadcast,
    convert,
    get_item,
    load,
    minimum,
    store,
    store_clipped,
)

LANES = 32


@simd_kernel
def _count_words(
    words: UInt16s, column_count: int, band_count: int, counts: UInt16s, histogram: UInt8s
) -> None:
    """Write to `histogram` (trees, regions, leaves). `counts` is (bands + 1, padded leaves)."""
    tree_count, row_count, row_length = words.shape
    _, region_count, leaf_count = histogram.shape
    _, pitch = counts.shape
    for tree in range(tree_count):
        for index in range(0, counts.size, LANES):
            store(counts, index, broadcast(np.uint16(0), LANES))
        for row in range(row_count):
            band_start = (2 * row + 1) * band_count // (2 * row_count) * pitch
            row_start = (tree * row_count + row) * row_length
            for i in range(row_start, row_start + column_count):
                index = band_start + get_item(words, i)
                store(counts, index, get_item(counts, index) + 1)
        for region in range(region_count):
            for leaf in range(0, leaf_count, LANES):
                index, total_index = region * pitch + leaf, band_count * pitch + leaf
                region_counts = load(counts, index, LANES)
                store(counts, total_index, load(counts, total_index, LANES) + region_counts)
                saturated = convert(minimum(region_counts, 255), np.uint8)
                store_clipped(
                    histogram, (tree * region_count + region) * leaf_count + leaf, saturated
                )


@dataclass
class BandPyramid(Estimator, part="bands"):
    """A histogram for each horizontal band, and optionally one for the whole image."""

    band_count: int = field(default=3, metadata=store_as("bands", setting="bands"))
    include_global: bool = field(default=False, metadata=store_as("whole", setting="whole"))

    @property
    def region_count(self) -> int:
        """The number of histograms for each tree."""
        return self.band_count + self.include_global

    def transform(self, words: UInt16s, column_count: int, leaf_count: int) -> UInt8s:
        """Count the first `column_count` columns of `words` (trees, rows, columns).

        Return (trees * region_count * leaf_count,) counts, which saturate at 255.
        """
        counts = np.empty((self.band_count + 1, -(-leaf_count // LANES) * LANES), np.uint16)
        histogram = np.empty((len(words), self.region_count, leaf_count), np.uint8)
        _count_words(words, column_count, self.band_count, counts, histogram)
        return histogram.ravel()

    def assign_bins(self, words: UInt16s, leaf_count: int) -> Ints:
        """Return the bins in which `transform` counts `words` (trees, rows, columns).

        The result is (trees, regions, rows, columns), for a word's band and, if any, the whole.
        """
        tree_count, row_count, _ = words.shape
        bands = (2 * np.arange(row_count) + 1) * self.band_count // (2 * row_count)
        regions = np.array([bands, np.full(row_count, self.band_count)][: 1 + self.include_global])
        histogram_indices = np.arange(tree_count)[:, None, None] * self.region_count + regions
        bins: Ints = histogram_indices[..., None] * leaf_count + words[:, None]
        return bins

    def validate(self) -> None:
        """Raise ValueError if a field is out of range or inconsistent with another."""
        require_range("bands", self.band_count, 1, 8)
        require(isinstance(self.include_global, bool), "a bool for whole", self.include_global)
