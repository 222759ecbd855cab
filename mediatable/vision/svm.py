"""Intersection-kernel SVMs evaluated by table look-up (Maji, Berg and Malik, 2008).

The decision function is a sum over bins of a function of that bin's count alone. Counts are
quantised to a few levels, so a table with a row for each bin and level represents it completely.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from mediatable.utils.arrays import Doubles, Floats, Int8s, Ints, UInt8s, UInt32s
from mediatable.utils.parallel import ProgressCallback, ignore_progress, parallel_map
from mediatable.vision.classifier import Classifier
from mediatable.vision.dual_svm import fit_dual_svms
from mediatable.vision.estimator import require, require_array, require_range, store_as
from mediatable.vision.intersection import compute_intersection_kernel
from mediatable.vision.jit import kernel, simd_kernel
from mediatable.vision.simd import (
    broadcast,
    convert,
    count_trailing_zeros,
    get_item,
    load_clipped,
    maximum,
    minimum,
    pack_bits,
    prefetch,
    store,
    store_clipped,
)

LANE_COUNT = 8
"""The table's rows are padded to a multiple of this many bytes."""
SCAN_LANES = 64
CLASS_LANES = 32
BATCH_ROWS = 256
"""This many bytes can be added before a 16-bit lane overflows."""
PREFETCH_ROWS = 48
"""The table exceeds the processor's L2 cache, so a row is requested this many rows early."""
ZERO_POINT = 128
"""The byte that represents zero in the table."""
BLOCK_BINS = 1024
"""The number of bins tabulated at a time."""
MAX_GRAM_ROWS = 12_000
"""More images than this are fitted without a kernel matrix, whose cost is quadratic."""


@simd_kernel
def _sum_table_rows(
    counts: UInt8s,
    level_by_count: UInt8s,
    level_values: UInt8s,
    starts: UInt32s,
    table: UInt8s,
    scales: Doubles,
    biases: Doubles,
    rows: UInt32s,
    decisions: Doubles,
) -> None:
    """Write the `decisions` for `counts`. `rows` is a buffer of `len(counts) + PREFETCH_ROWS`.

    They are the sum of the selected rows of `table`, divided by the root of the histogram's sum,
    times `scales` plus `biases`.
    """
    _, row_length = table.shape
    row_count = histogram_sum = 0
    for start in range(0, len(counts), SCAN_LANES):  # Five bins in six are empty.
        occupied = pack_bits(load_clipped(counts, start, SCAN_LANES) != 0)
        while occupied:
            bin_index = start + count_trailing_zeros(occupied)
            occupied &= occupied - np.uint64(1)
            level = get_item(level_by_count, get_item(counts, bin_index))
            histogram_sum += get_item(level_values, level)
            first, last = get_item(starts, bin_index), get_item(starts, bin_index + 1)
            seen_in_training = last > first
            store(rows, row_count, minimum(last, first + level) * seen_in_training)
            row_count += 1
    for column in range(0, row_length, CLASS_LANES):
        total = broadcast(np.int32(-ZERO_POINT * row_count), CLASS_LANES)
        for start in range(0, row_count, BATCH_ROWS):
            batch_total = broadcast(np.uint16(0), CLASS_LANES)
            for i in range(start, minimum(row_count, start + BATCH_ROWS)):
                upcoming = get_item(rows, i + PREFETCH_ROWS) * row_length + column
                prefetch(table, upcoming)
                prefetch(table, upcoming + (CLASS_LANES - 1))
                entries = load_clipped(table, get_item(rows, i) * row_length + column, CLASS_LANES)
                batch_total += convert(entries, np.uint16)
            total += convert(batch_total, np.int32)
        normalized = convert(total, np.float64) / math.sqrt(maximum(histogram_sum, 1))
        scaled = normalized * load_clipped(scales, column, CLASS_LANES)
        store_clipped(decisions, column, scaled + load_clipped(biases, column, CLASS_LANES))


@kernel
def _sum_weights_by_level(histograms: UInt8s, level_by_count: UInt8s, weights: Floats) -> Floats:
    """Return (bins, levels, classes): the summed `weights` of the images at each bin and level."""
    sums = np.zeros((histograms.shape[1], level_by_count.max() + 1, weights.shape[1]), np.float32)
    for image in range(len(histograms)):
        weight = weights[image]
        for index in range(histograms.shape[1]):
            if histograms[image, index]:
                out = sums[index, level_by_count[histograms[image, index]]]
                for concept in range(len(weight)):
                    out[concept] += weight[concept]
    return sums


@dataclass
class IntersectionSvm(Classifier, part="intersection-svm"):
    """One SVM for each class, on the square roots of word counts."""

    penalty: float = field(default=3.0, metadata=store_as("penalty", setting="penalty"))
    """The SVM's C."""
    level_thresholds: tuple[int, ...] = field(
        default=(1, 2, 3, 4, 6, 9, 13, 19, 28, 42, 64, 100), metadata=store_as("steps")
    )
    """The smallest count of each level."""

    max_levels_: UInt8s = field(init=False, repr=False, metadata=store_as("heights_"))
    """The highest level of each bin in training. A higher level has the same intersections."""
    table_: UInt8s = field(init=False, repr=False, metadata=store_as("table_"))
    """A row of zeros, then for each bin a row for each level; a column for each class."""
    scales_: Doubles = field(init=False, repr=False, metadata=store_as("scales_"))
    biases_: Doubles = field(init=False, repr=False, metadata=store_as("biases_"))

    @property
    def shape(self) -> tuple[int, int]:
        """The fitted (bin count, class count)."""
        return len(self.max_levels_), len(self.biases_)

    @cached_property
    def level_by_count(self) -> UInt8s:
        """The level of each count from 0 to 255."""
        return np.searchsorted(self.level_thresholds, np.arange(256), side="right").astype(np.uint8)

    @cached_property
    def level_values(self) -> UInt8s:
        """The value of each level in the kernel."""
        return np.round(15 * np.sqrt((0, *self.level_thresholds))).astype(np.uint8)

    def fit(
        self,
        counts: UInt8s,
        targets: Int8s,
        folds: Ints,
        progress: ProgressCallback = ignore_progress,
    ) -> Doubles:
        """Fit the SVMs and build the table, overwriting `counts`. See `Classifier.fit`."""
        self.max_levels_ = self.level_by_count[counts.max(axis=0)]
        histograms, value_by_count = counts, self.level_values[self.level_by_count]
        for histogram in histograms:
            histogram[:] = value_by_count[histogram]
        row_sums = histograms.sum(axis=1, dtype=float)
        if len(histograms) > MAX_GRAM_ROWS:
            from mediatable.vision.coordinate_descent import fit_by_coordinate_descent

            solution = fit_by_coordinate_descent(
                histograms, row_sums, self.level_values, self.penalty, targets, folds, progress
            )
        else:
            gram = compute_intersection_kernel(histograms, row_sums, progress)
            solution = fit_dual_svms(gram, self.penalty, targets, folds, progress)
        weights, self.biases_, held_out_decisions = solution
        self._build_table(
            histograms, (weights / np.sqrt(row_sums)[:, None]).astype(np.float32), progress
        )
        return held_out_decisions

    def _build_table(self, histograms: UInt8s, weights: Floats, progress: ProgressCallback) -> None:
        level_by_value = np.searchsorted(self.level_values[:-1], np.arange(256)).astype(np.uint8)
        intersections = np.minimum.outer(self.level_values, self.level_values).astype(np.float32)
        levels = np.arange(len(self.level_values))

        def compute_block_rows(start: int) -> Floats:
            bins = slice(start, start + BLOCK_BINS)
            block = np.ascontiguousarray(histograms[:, bins])
            rows = intersections @ _sum_weights_by_level(block, level_by_value, weights)
            return np.asarray(rows[(levels > 0) & (levels <= self.max_levels_[bins, None])])

        block_starts = range(0, histograms.shape[1], BLOCK_BINS)
        exact_table = np.concatenate(
            list(parallel_map(compute_block_rows, block_starts, "Building tables", progress))
        )
        class_count = weights.shape[1]
        self.scales_ = np.maximum(np.abs(exact_table).max(axis=0), 1e-12).astype(float) / (
            ZERO_POINT - 1
        )
        self.table_ = np.full(
            (len(exact_table) + 1, -(-class_count // LANE_COUNT) * LANE_COUNT), ZERO_POINT, np.uint8
        )
        self.table_[1:, :class_count] = (
            np.round(exact_table / self.scales_.astype(np.float32)) + ZERO_POINT
        )

    @cached_property
    def _lookup_arrays(self) -> tuple[UInt8s, UInt8s, UInt32s, UInt8s]:
        starts = np.cumulative_sum(self.max_levels_, dtype=np.uint32, include_initial=True)
        return self.level_by_count, self.level_values, starts, self.table_

    def decision_function(self, counts: UInt8s) -> Doubles:
        """Return the decision value of each class for `counts` (bins,)."""
        rows = np.empty(len(counts) + PREFETCH_ROWS, np.uint32)
        counts, biases = np.ascontiguousarray(counts), np.ascontiguousarray(self.biases_)
        decisions = np.empty(len(biases))
        _sum_table_rows(counts, *self._lookup_arrays, self.scales_, biases, rows, decisions)
        return decisions

    def compute_bin_terms(self, counts: UInt8s, class_index: int) -> Doubles:
        """Return what each bin of `counts` adds to the bias in the decision for `class_index`."""
        level_by_count, level_values, starts, table = self._lookup_arrays
        levels = level_by_count[counts]
        seen_levels = np.minimum(levels, self.max_levels_)
        rows = np.where(seen_levels > 0, starts[:-1] + seen_levels, 0)
        scale = self.scales_[class_index] / math.sqrt(max(int(level_values[levels].sum()), 1))
        terms: Doubles = (table[rows, class_index].astype(float) - ZERO_POINT) * scale
        return terms

    def validate(self) -> None:
        """Raise ValueError if a field is out of range or inconsistent with another."""
        class_count, level_thresholds = len(self.biases_), list(self.level_thresholds)
        require(
            level_thresholds == sorted(set(level_thresholds)) and level_thresholds[:1] == [1],
            "steps increasing from 1",
            level_thresholds,
        )
        require_range("steps", level_thresholds[-1], 1, 255)
        require_array(self.max_levels_, np.uint8, len(self.max_levels_))
        require_array(self.scales_, np.float64, class_count)
        require_array(self.biases_, np.float64, class_count)
        require_array(
            self.table_,
            np.uint8,
            int(self.max_levels_.sum()) + 1,
            -(-class_count // LANE_COUNT) * LANE_COUNT,
        )
