"""Growing one tree of a random forest by information gain."""

import numpy as np

from mediatable.utils.arrays import Doubles, Int32s, Ints, UInt8s, UInt16s
from mediatable.vision.jit import kernel
from mediatable.vision.simd import get_item, prefetch, store

GROUP_SIZE = 8
"""The candidate splits that one pass over the samples tests: one for each bit of a byte."""
PREFETCH_SAMPLES = 32


@kernel
def _compute_purity(counts: Doubles) -> float:
    """Return the negative label entropy of each row of `counts` (2, classes), weighted by size."""
    purity = 0.0
    for child_counts in counts:
        total = child_counts.sum()
        for count in child_counts:
            if count > 0:
                purity += count * np.log(count / total)
    return purity


@kernel
def _count_outcomes(
    descriptors: UInt8s,
    labels: UInt16s,
    samples: Int32s,
    axes: Ints,
    thresholds: UInt8s,
    outcomes: UInt8s,
    histogram: Int32s,
) -> None:
    """Test `samples` on a group of splits, and write their `outcomes`, a bit for each split.

    `histogram` (classes, 256) receives the number of samples with each label and outcome.
    """
    histogram.fill(0)
    dimension_count, last_index = descriptors.shape[1], len(samples) - 1
    for index in range(len(samples)):
        upcoming = np.int64(get_item(samples, min(index + PREFETCH_SAMPLES, last_index)))
        prefetch(labels, upcoming)
        prefetch(descriptors, upcoming * dimension_count)
        prefetch(descriptors, (upcoming + 1) * dimension_count - 1)
        sample, outcome = get_item(samples, index), 0
        for bit in range(GROUP_SIZE):
            value = get_item(descriptors, sample * dimension_count + get_item(axes, bit))
            outcome |= int(value > get_item(thresholds, bit)) << bit
        store(outcomes, index, outcome)
        cell = (np.int64(get_item(labels, sample)) << GROUP_SIZE) + outcome
        store(histogram, cell, get_item(histogram, cell) + 1)


@kernel
def _partition_samples(samples: Int32s, outcomes: UInt8s, bit: int, buffer: Int32s) -> int:
    """Move the `samples` whose outcome lacks `bit` to the front, stably, and return their count."""
    left_count = right_count = 0
    for index in range(len(samples)):  # Both stores are unconditional, to avoid a branch.
        sample, goes_right = get_item(samples, index), get_item(outcomes, index) >> bit & 1
        store(samples, left_count, sample)
        store(buffer, right_count, sample)
        left_count, right_count = left_count + 1 - goes_right, right_count + goes_right
    for index in range(right_count):
        store(samples, left_count + index, get_item(buffer, index))
    return left_count


@kernel
def _count_children(histogram: Int32s, bit: int, counts: Doubles) -> None:
    """Write to `counts` (2, classes) the samples of `histogram` on each side of the split `bit`."""
    for label in range(len(histogram)):
        total = right_count = 0
        for outcome in range(1 << GROUP_SIZE):
            total += histogram[label, outcome]
            right_count += histogram[label, outcome] * (outcome >> bit & 1)
        counts[0, label], counts[1, label] = total - right_count, right_count


@kernel
def _split_node(
    descriptors: UInt8s,
    labels: UInt16s,
    samples: Int32s,
    draws: Doubles,
    histogram: Int32s,
    outcomes: UInt8s,
    buffer: Int32s,
) -> tuple[int, int]:
    """Partition `samples` by the best candidate in `draws`; return that split and the left count.

    `outcomes` (groups, n) and `buffer` (n,) are scratch space, as is `histogram`.
    """
    axes, thresholds = np.zeros(GROUP_SIZE, np.int64), np.zeros(GROUP_SIZE, np.uint8)
    counts = np.empty((2, len(histogram)))
    best_purity, best_index, split = -1e300, 0, 0
    for group in range(len(outcomes)):
        first = group * GROUP_SIZE
        group_size = min(GROUP_SIZE, len(draws) - first)
        for bit in range(group_size):
            axes[bit] = int(draws[first + bit, 0] * descriptors.shape[1])
            sample = samples[int(draws[first + bit, 1] * len(samples))]
            thresholds[bit] = descriptors[sample, axes[bit]]
        _count_outcomes(descriptors, labels, samples, axes, thresholds, outcomes[group], histogram)
        for bit in range(group_size):
            _count_children(histogram, bit, counts)
            purity = _compute_purity(counts)
            if purity > best_purity:
                best_purity, best_index = purity, first + bit
                split = axes[bit] << 8 | thresholds[bit]
    best_outcomes = outcomes[best_index // GROUP_SIZE]
    return split, _partition_samples(samples, best_outcomes, best_index % GROUP_SIZE, buffer)


def grow_tree(descriptors: UInt8s, labels: UInt16s, draws: Doubles) -> UInt16s:
    """Grow a complete tree on `descriptors` (n, dimensions) and `labels` (n,); return its splits.

    `draws` (leaves, candidates, 2) holds two random numbers for each candidate split of each node.
    The splits are as in `ForestVocabulary.splits_`.
    """
    leaf_count, candidate_count, _ = draws.shape
    splits = np.full(leaf_count, 0xFF, np.uint16)
    buffers = (
        np.empty((int(labels.max()) + 1, 1 << GROUP_SIZE), np.int32),
        np.empty((-(-candidate_count // GROUP_SIZE), len(labels)), np.uint8),
        np.empty(len(labels), np.int32),
    )
    # Depth first, so that the descriptors of a subtree stay in the processor's cache.
    stack = [(1, np.arange(len(labels), dtype=np.int32))]
    while stack:
        node, samples = stack.pop()
        if node < leaf_count and len(samples):
            splits[node], middle = _split_node(descriptors, labels, samples, draws[node], *buffers)
            stack += (2 * node + 1, samples[middle:]), (2 * node, samples[:middle])
    return splits
