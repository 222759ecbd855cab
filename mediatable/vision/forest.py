"""A visual vocabulary of supervised random trees (Moosmann, Nowak and Jurie, 2008)."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from mediatable.utils.arrays import Ints, UInt8s, UInt16s
from mediatable.vision.estimator import Estimator, require, require_array, require_range, store_as
from mediatable.vision.jit import simd_kernel
from mediatable.vision.simd import (
    broadcast,
    convert,
    get_item,
    load,
    load_clipped,
    minimum,
    select,
    store,
    store_clipped,
    subtract_saturating,
)
from mediatable.vision.tree_growing import grow_tree

BLOCK_SIZE = 256
"""Descriptors that traverse a tree together. Their coordinates stay in the L1 cache."""

LANES = 128
"""Descriptors in one vector. `BLOCK_SIZE` is a multiple of this."""

EXHAUSTIVE_LEVELS = 6
"""Near the root, testing every node on a whole block is faster than traversal per descriptor."""


@simd_kernel
def _test_split(
    block: UInt8s, splits: UInt16s, root: int, nodes: UInt16s, i: int, goes_right: UInt8s
) -> None:
    """Write to `goes_right[i]` whether descriptor `i` of `block` exceeds the split of its node."""
    split = get_item(splits, root + get_item(nodes, i))
    store(goes_right, i, get_item(block, (split & 0xFF00) + i) > np.uint8(split))


@simd_kernel
def _traverse_trees(
    codes: UInt8s,
    splits: UInt16s,
    depth: int,
    block: UInt8s,
    nodes: UInt16s,
    goes_right: UInt8s,
    words: UInt16s,
) -> None:
    """Write to `words` (trees, ...) the leaf of `codes` (dimensions, ...) in each tree of `splits`.

    `block` (dimensions, BLOCK_SIZE), `nodes` and `goes_right` (both BLOCK_SIZE) are buffers.
    """
    tree_count, leaf_count = splits.shape
    descriptor_count = words.size // tree_count
    # The partial block is first, because its excess lanes overwrite the next tree's first words.
    for start in range((descriptor_count - 1) & -BLOCK_SIZE, -1, -BLOCK_SIZE):
        block_length = minimum(descriptor_count - start, BLOCK_SIZE)
        for axis in range(len(codes)):
            coordinates = load_clipped(codes, axis * descriptor_count + start, BLOCK_SIZE)
            store(block, axis * BLOCK_SIZE, coordinates)
        for tree in range(tree_count):
            root = tree * leaf_count
            for first in range(0, block_length, LANES):
                upper_nodes = excess = broadcast(np.uint8(1), LANES)
                for level in range(minimum(depth, EXHAUSTIVE_LEVELS)):
                    for node in range(1 << level, 2 << level):
                        split = get_item(splits, root + node)
                        values = load(block, (split & 0xFF00) + first, LANES)
                        node_excess = subtract_saturating(values, split)
                        excess = select(upper_nodes == node, node_excess, excess)
                    upper_nodes += upper_nodes + minimum(excess, 1)
                current = convert(upper_nodes, np.uint16)
                for _ in range(EXHAUSTIVE_LEVELS, depth):
                    store(nodes, first, current)
                    # Level by level and unrolled, the loads of many descriptors overlap.
                    for i in range(first, minimum(block_length, first + LANES), 4):
                        _test_split(block, splits, root, nodes, i, goes_right)
                        _test_split(block, splits, root, nodes, i + 1, goes_right)
                        _test_split(block, splits, root, nodes, i + 2, goes_right)
                        _test_split(block, splits, root, nodes, i + 3, goes_right)
                    current += current + convert(load(goes_right, first, LANES), np.uint16)
                store_clipped(words, tree * descriptor_count + start + first, current - leaf_count)


@dataclass
class ForestVocabulary(Estimator, part="forest"):
    """A random forest whose leaves are words. Each tree assigns one word to a descriptor."""

    tree_count: int = field(default=4, metadata=store_as("trees", setting="trees"))
    depth: int = field(default=10, metadata=store_as("depth", setting="depth"))
    candidate_count: int = field(default=8, metadata=store_as("candidates"))
    """Each split is the best of this many random ones, by information gain."""

    splits_: UInt16s = field(init=False, repr=False, metadata=store_as("splits_"))
    """(trees, leaves): axis * 256 + threshold. The root is 1; n's children are 2n and 2n + 1."""

    @property
    def leaf_count(self) -> int:
        """The number of leaves in each tree."""
        return 1 << self.depth

    def fit(self, codes: UInt8s, labels: Ints, rng: np.random.Generator) -> Self:
        """Grow the trees on `codes` (dimensions, n) and class `labels` (n,), drawing from `rng`."""
        draws = rng.random((self.tree_count, self.leaf_count, self.candidate_count, 2))
        descriptors, short_labels = np.ascontiguousarray(codes.T), labels.astype(np.uint16)
        self.splits_ = np.array([grow_tree(descriptors, short_labels, tree) for tree in draws])
        return self

    def transform(self, codes: UInt8s) -> UInt16s:
        """Return the (trees, ...) leaf indices of `codes` (dimensions, ...)."""
        words = np.empty((len(self.splits_), *codes.shape[1:]), np.uint16)
        block = np.empty((len(codes), BLOCK_SIZE), np.uint8)
        buffers = block, np.empty(BLOCK_SIZE, np.uint16), np.empty(BLOCK_SIZE, np.uint8)
        _traverse_trees(np.ascontiguousarray(codes), self.splits_, self.depth, *buffers, words)
        return words

    @property
    def used_dimension_count(self) -> int:
        """One more than the highest axis that a split tests."""
        return int(self.splits_.max() >> 8) + 1

    def validate(self) -> None:
        """Raise ValueError if a field is out of range or inconsistent with another."""
        require(self.tree_count >= 1, "trees >= 1", self.tree_count)
        require_range("depth", self.depth, 1, 15)
        require_array(self.splits_, np.uint16, self.tree_count, self.leaf_count)
