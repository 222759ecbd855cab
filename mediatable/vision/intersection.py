"""The histogram intersection kernel between all training images."""

import cv2
import numpy as np

from mediatable.utils.arrays import Doubles, UInt8s, UInt32s
from mediatable.utils.parallel import ProgressCallback, parallel_map
from mediatable.vision.jit import simd_kernel
from mediatable.vision.simd import (
    broadcast,
    convert,
    count_trailing_zeros,
    get_item,
    load,
    load_clipped,
    minimum,
    pack_bits,
    prefetch,
    store,
)

BLOCK_ROWS = 128
"""The histograms that another is intersected with at once, one in each lane of a vector."""
TILE_BINS = 2048
"""A tile of this many bins of a block stays in the L2 cache."""
BATCH_BINS = 256
"""This many bytes can be added before a 16-bit lane overflows."""
SCAN_LANES = 64


@simd_kernel
def _add_intersections(histograms: UInt8s, first_bin: int, tile: UInt8s, sums: UInt32s) -> None:
    """Add to each row of `sums` the intersections of that row of `histograms` with `tile`.

    `tile` (bins, BLOCK_ROWS) starts at `first_bin`, and has a histogram in each column. It is
    padded with zeros to a multiple of `BATCH_BINS` bins. Empty bins, the majority, are skipped.
    """
    _, bin_count = histograms.shape
    for row in range(len(sums)):
        row_start = row * bin_count + first_bin
        for batch_start in range(0, len(tile), BATCH_BINS):
            total = broadcast(np.uint16(0), BLOCK_ROWS)
            for start in range(batch_start, batch_start + BATCH_BINS, SCAN_LANES):
                prefetch(histograms, row_start + bin_count + start)
                occupied = pack_bits(load_clipped(histograms, row_start + start, SCAN_LANES) != 0)
                while occupied:
                    index = start + count_trailing_zeros(occupied)
                    occupied &= occupied - np.uint64(1)
                    values = load(tile, index * BLOCK_ROWS, BLOCK_ROWS)
                    minima = minimum(values, get_item(histograms, row_start + index))
                    total += convert(minima, np.uint16)
            previous = load(sums, row * BLOCK_ROWS, BLOCK_ROWS)
            store(sums, row * BLOCK_ROWS, previous + convert(total, np.uint32))


def _intersect_block(histograms: UInt8s, start: int) -> UInt32s:
    """Return the intersections of all rows up to the end of the block at `start`, with its rows."""
    block = histograms[start : start + BLOCK_ROWS]
    sums = np.zeros((start + len(block), BLOCK_ROWS), np.uint32)
    for first_bin in range(0, histograms.shape[1], TILE_BINS):
        bins = cv2.transpose(block[:, first_bin : first_bin + TILE_BINS])
        tile = np.zeros((-(-len(bins) // BATCH_BINS) * BATCH_BINS, BLOCK_ROWS), np.uint8)
        tile[: len(bins), : len(block)] = bins
        _add_intersections(histograms, first_bin, tile, sums)
    return sums[:, : len(block)]


def compute_intersection_kernel(
    histograms: UInt8s, row_sums: Doubles, progress: ProgressCallback
) -> Doubles:
    """Return sum(min(a, b)) / sqrt(sum(a) sum(b)) for all pairs of rows of `histograms`.

    `row_sums` (n,) are the sums of the rows.
    """
    histograms, gram = np.ascontiguousarray(histograms), np.empty((len(histograms),) * 2)

    def fill_block(start: int) -> None:
        sums = _intersect_block(histograms, start)
        gram[: len(sums), start : len(sums)], gram[start : len(sums), : len(sums)] = sums, sums.T

    block_starts = range(0, len(histograms), BLOCK_ROWS)
    # Interleave expensive and cheap blocks, so that progress is linear.
    interleaved_starts = [
        block_starts[i // 2 if i % 2 else -1 - i // 2] for i in range(len(block_starts))
    ]
    list(parallel_map(fill_block, interleaved_starts, "Comparing pictures", progress))
    gram /= np.sqrt(row_sums)
    gram /= np.sqrt(row_sums)[:, None]
    return gram
