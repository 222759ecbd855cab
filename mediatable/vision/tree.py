"""A vocabulary tree (Nistér and Stewénius, 2006), with or without a learned metric at each node."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from mediatable.utils.arrays import Doubles, Floats, Ints
from mediatable.utils.parallel import ProgressCallback, ignore_progress, parallel_map
from mediatable.vision.codebook import Vocabulary, require_enough_descriptors
from mediatable.vision.dense_sift import DESCRIPTOR_LENGTH
from mediatable.vision.estimator import require, require_array, require_range, store_as
from mediatable.vision.nearest import find_nearest_centres, fit_k_means

MAX_LEAVES = 65_535
MAX_CLUSTERED_POINTS = 20_000
"""The largest number of points that k-means is run on at one node."""
PARENT_PAIR_WEIGHT = 400
"""A node's metric is shrunk towards its parent's, which is weighted as this many pairs."""
MIN_PAIRS = 100


class Metric(NamedTuple):
    """A Mahalanobis metric, and the covariances that it was learned from."""

    must_link: Doubles
    """The covariance of the differences between two views of one point."""
    cannot_link: Doubles
    """The same, for different points."""
    axes: Floats
    """The projection after which Euclidean distances equal the Mahalanobis distances."""


def learn_metric(vectors: Floats, warped_vectors: Floats, parent: Metric | None) -> Metric | None:
    """Learn a metric from the likelihood ratio of Gaussian matching and other pairs (KISSME).

    `vectors` and `warped_vectors` are (n, 128) matching descriptors, with NaN where there is no
    match. With fewer than `MIN_PAIRS` matches, return `parent`.
    """
    matched_rows = np.flatnonzero(~np.isnan(warped_vectors[:, 0]))
    if len(matched_rows) < MIN_PAIRS:
        return parent
    differences = vectors[matched_rows] - warped_vectors[matched_rows]
    must_link, cannot_link = differences.T @ differences / len(matched_rows), 2 * np.cov(vectors.T)
    if parent:
        node_weight = len(matched_rows) / (len(matched_rows) + PARENT_PAIR_WEIGHT)
        must_link = node_weight * must_link + (1 - node_weight) * parent.must_link
        cannot_link = node_weight * cannot_link + (1 - node_weight) * parent.cannot_link
    ridge = np.eye(len(must_link)) * (0.02 * np.trace(must_link) / len(must_link) + 1e-9)
    eigenvalues, axes = np.linalg.eigh(
        np.linalg.inv(must_link + ridge) - np.linalg.inv(cannot_link + ridge)
    )
    return Metric(must_link, cannot_link, (axes * np.sqrt(eigenvalues.clip(0))).astype(np.float32))


@dataclass
class VocabularyTree(Vocabulary, part="tree"):
    """Hierarchical k-means, whose leaves are words.

    Under any metric the nearest centre has the largest linear score, so a node stores only one
    hyperplane for each branch, and a tree with learned metrics is as small and fast as a plain one.
    """

    branch_count: int = field(default=8, metadata=store_as("branches", setting="branches"))
    depth: int = field(default=5, metadata=store_as("depth", setting="depth"))
    learn_metrics: bool = field(default=False, metadata=store_as("metrics", setting="metrics"))

    planes_: Floats = field(init=False, repr=False, metadata=store_as("planes_"))
    """(nodes, branches, 129), level by level; the last entry is the offset."""

    @property
    def learns_from_pairs(self) -> bool:  # type: ignore[override]
        """Whether `fit` uses `warped_vectors`."""
        return self.learn_metrics

    @property
    def size(self) -> int:
        """The number of leaves."""
        return int(self.branch_count**self.depth)

    @property
    def sample_count(self) -> int:
        """The number of descriptors to sample for `fit`."""
        return 15 * self.size

    def fit(
        self,
        vectors: Floats,
        rng: np.random.Generator,
        progress: ProgressCallback = ignore_progress,
        warped_vectors: Floats | None = None,
    ) -> Self:
        """Grow the tree on `vectors` (n, 128), level by level. See `Vocabulary.fit`."""
        require_enough_descriptors(vectors, self.size, "a lower depth")
        Node = tuple[Ints, Metric | None, np.random.Generator]

        def split_node(node: Node) -> tuple[Floats, list[Node]]:
            rows, metric, rng = node
            points = vectors[rows]
            if self.learn_metrics and warped_vectors is not None:
                metric = learn_metric(points, warped_vectors[rows], metric)
            planes = np.zeros((self.branch_count, DESCRIPTOR_LENGTH + 1), np.float32)
            planes[:, -1], labels = -1e9, rows[:0]
            if len(points):
                points = points @ metric.axes if metric else points
                sample = rng.permutation(points)[:MAX_CLUSTERED_POINTS]
                centres = fit_k_means(sample, min(self.branch_count, len(points)), rng)
                planes[: len(centres), :-1] = centres @ metric.axes.T if metric else centres
                planes[: len(centres), -1] = -(centres**2).sum(axis=1) / 2
                labels = find_nearest_centres(points, centres)[:, 0]
            children = enumerate(rng.spawn(self.branch_count))
            return planes, [
                (rows[labels == index], metric, child_rng) for index, child_rng in children
            ]

        level: list[Node] = [(np.arange(len(vectors)), None, rng)]
        node_planes: list[Floats] = []
        for depth in range(1, self.depth + 1):
            splits = list(
                parallel_map(split_node, level, f"Growing level {depth} of the tree", progress)
            )
            node_planes += [planes for planes, _ in splits]
            level = [child for _, children in splits for child in children]
        self.planes_ = np.array(node_planes)
        return self

    def transform(self, vectors: Floats, neighbour_count: int = 1) -> Ints:
        """Return the (n, 1) leaf index of `vectors` (n, 128). `neighbour_count` is ignored."""
        points = np.column_stack([vectors, np.ones(len(vectors), np.float32)])[:, :, None]
        nodes = np.zeros(len(vectors), np.int64)
        for _ in range(self.depth):
            nodes = (
                nodes * self.branch_count + 1 + (self.planes_[nodes] @ points).argmax(axis=1)[:, 0]
            )
        return nodes[:, None] - len(self.planes_)

    def validate(self) -> None:
        """Raise ValueError if a field is out of range or inconsistent with another."""
        require(self.branch_count >= 2, "branches >= 2", self.branch_count)
        require_range("depth", self.depth, 1, 15)
        require(self.size <= MAX_LEAVES, f"at most {MAX_LEAVES:,} leaves", self.size)
        node_count = (self.size - 1) // (self.branch_count - 1)
        require_array(
            self.planes_, np.float32, node_count, self.branch_count, DESCRIPTOR_LENGTH + 1
        )
