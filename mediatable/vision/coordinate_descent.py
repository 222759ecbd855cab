"""Fitting intersection-kernel SVMs without a kernel matrix, by dual coordinate descent.

A level in unary is a sparse binary vector, and the intersection of two levels is a weighted dot
product of those vectors. The SVMs are therefore linear, and fit in time linear in the image count.
"""

import numpy as np

from mediatable.utils.arrays import Doubles, Floats, Int8s, Ints, UInt8s, UInt32s
from mediatable.utils.parallel import ProgressCallback, parallel_map
from mediatable.vision.jit import kernel
from mediatable.vision.simd import broadcast, load, store

EPOCH_COUNT = 2
LANE_COUNT = 20
"""The number of classes that are fitted together, as one SIMD vector."""
BIAS_KERNEL = 0.005
"""The constant that is added to the kernel to learn the bias."""


@kernel
def _encode_unary(histogram: UInt8s, level_by_value: UInt8s, starts: UInt32s) -> UInt32s:
    """Return the feature index of each level of each bin, up to its level in `histogram`."""
    bins, bin_count = np.empty(len(histogram) + 1, np.uint32), np.uint64(0)
    for index in range(len(histogram)):
        bins[bin_count] = index
        bin_count += np.uint64(histogram[index] != 0)
    max_level = level_by_value[-1]
    features, end = np.empty((np.int64(bin_count) + 1) * max_level, np.uint32), np.uint64(0)
    for index in bins[:bin_count]:
        for level in range(max_level):  # A constant trip count avoids mispredicted branches.
            features[end + np.uint64(level)] = starts[index] + level
        end += level_by_value[histogram[index]]
    return features[:end]


@kernel
def _sum_rows(table: Floats, features: UInt32s) -> Floats:
    total, result = broadcast(np.float32(0), LANE_COUNT), np.empty(LANE_COUNT, np.float32)
    for feature in features:
        total += load(table, feature * LANE_COUNT, LANE_COUNT)
    store(result, 0, total)
    return result


@kernel
def _add_to_rows(table: Floats, features: UInt32s, gains: Floats, step: Floats) -> None:
    for feature in features:
        index, change = feature * LANE_COUNT, load(step, 0, LANE_COUNT) * gains[feature]
        store(table, index, load(table, index, LANE_COUNT) + change)


class _UnaryFeatures:
    """The unary features of `histograms`, and their kernel values with the mean image."""

    def __init__(self, histograms: UInt8s, row_sums: Doubles, level_values: UInt8s) -> None:
        self._histograms, self.scales = histograms, row_sums**-0.5
        self._level_by_value = np.searchsorted(level_values[:-1], np.arange(256)).astype(np.uint8)
        max_levels = self._level_by_value[histograms.max(axis=0)]
        self._starts = np.cumulative_sum(max_levels, dtype=np.uint32, include_initial=True)
        levels = np.arange(self._starts[-1]) - self._starts[:-1].repeat(max_levels)
        self.gains = np.diff(level_values).astype(np.float32)[levels]
        mean = np.zeros(len(self.gains))
        for row, scale in enumerate(self.scales):
            np.add.at(mean, self.encode_row(row), scale / len(histograms))
        mean *= self.gains
        self.mean_kernels = self.scales * [
            mean.take(self.encode_row(row)).sum() for row in range(len(histograms))
        ]
        self.offset = self.mean_kernels.mean() + BIAS_KERNEL

    def encode_row(self, row: int) -> UInt32s:
        """Return the indices of the nonzero features of the image `row`."""
        return _encode_unary(self._histograms[row], self._level_by_value, self._starts)


class _Solver:
    """`LANE_COUNT` SVMs on the centred kernel, which converges in a few epochs."""

    def __init__(self, features: _UnaryFeatures, targets: Int8s, penalty: float) -> None:
        self._features, self._targets, self._penalty = features, targets, penalty
        self.duals = np.zeros(targets.shape)
        self._table = np.zeros((len(features.gains), LANE_COUNT), np.float32)
        self._dual_sums, self._biases = np.zeros(LANE_COUNT), np.full(LANE_COUNT, -1.0)

    def compute_decisions(self, row: int, indices: UInt32s) -> Doubles:
        """Return the decision values of the image `row`, whose features are `indices`."""
        products = _sum_rows(self._table, indices) * self._features.scales[row]
        return np.asarray(
            products - self._dual_sums * self._features.mean_kernels[row] + self._biases
        )

    def optimize_row(self, row: int) -> None:
        """Minimise the dual objective over the weights of the image `row`."""
        features, signs = self._features, self._targets[row]
        indices = features.encode_row(row)
        curvature = 1 - 2 * features.mean_kernels[row] + features.offset
        duals = self.duals[row] + (signs - self.compute_decisions(row, indices)) / curvature
        step = signs * np.clip(signs * duals, 0, self._penalty) - self.duals[row]
        self.duals[row] += step
        self._dual_sums += step
        self._biases += step * (features.offset - features.mean_kernels[row])
        scaled_step = (step * features.scales[row]).astype(np.float32)
        _add_to_rows(self._table, indices, features.gains, scaled_step)


def _fit_lanes(
    features: _UnaryFeatures,
    penalty: float,
    targets: Int8s,
    folds: Ints,
    progress: ProgressCallback,
) -> tuple[Doubles, Doubles]:
    """Return the dual weights and the held-out decisions for `targets` (n, LANE_COUNT).

    The weights are the mean of the folds' models, which also averages out the solver's noise.
    """
    held_out_decisions = np.empty(targets.shape)

    def fit_without_fold(fold: int) -> Doubles:
        solver, rng = _Solver(features, targets, penalty), np.random.default_rng(fold)
        for _ in range(EPOCH_COUNT):
            for row in rng.permutation(np.flatnonzero(folds != fold)).tolist():
                solver.optimize_row(row)
        for row in np.flatnonzero(folds == fold).tolist():
            held_out_decisions[row] = solver.compute_decisions(row, features.encode_row(row))
        return solver.duals

    fold_indices = np.unique(folds).tolist()
    fold_duals = list(parallel_map(fit_without_fold, fold_indices, "Fitting classifiers", progress))
    return np.mean(fold_duals, axis=0), held_out_decisions


def fit_by_coordinate_descent(
    histograms: UInt8s,
    row_sums: Doubles,
    level_values: UInt8s,
    penalty: float,
    targets: Int8s,
    folds: Ints,
    progress: ProgressCallback,
) -> tuple[Doubles, Doubles, Doubles]:
    """Approximate `fit_dual_svms` on the intersection kernel of `histograms` (n, bins).

    Each entry of `histograms` is one of `level_values`, and `row_sums` (n,) are the rows' sums.
    """
    features, class_count = _UnaryFeatures(histograms, row_sums, level_values), targets.shape[1]
    padded_targets = np.pad(targets, ((0, 0), (0, -class_count % LANE_COUNT)))
    solutions = [
        _fit_lanes(features, penalty, lane_targets, folds, progress)
        for lane_targets in np.hsplit(padded_targets, padded_targets.shape[1] // LANE_COUNT)
    ]
    duals, held_out_decisions = (
        np.hstack(blocks)[:, :class_count] for blocks in zip(*solutions, strict=True)
    )
    biases = (features.offset - features.mean_kernels) @ duals - 1
    return duals - duals.mean(axis=0), biases, held_out_decisions
