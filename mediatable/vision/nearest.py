"""Nearest-neighbour search by matrix product, and k-means."""

import warnings
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from mediatable.utils.arrays import Floats, Ints

BLOCK_ELEMENTS = 1 << 18
"""The number of dot products computed at a time, which stay in the L2 cache."""
MIN_BLOCK_ROWS = 128


def normalize_rows(rows: Floats) -> Floats:
    """Return `rows` scaled to unit L2 norm along the last axis. A zero row stays zero."""
    norms = np.linalg.norm(rows, axis=-1, keepdims=True)
    normalized: Floats = np.divide(rows, np.maximum(norms, 1e-12))
    return normalized


def find_top_matches(
    points: Floats, candidates: Floats, count: int = 1, penalties: Floats | None = None
) -> tuple[Ints, Floats]:
    """Find the `count` `candidates` (m, d) with the highest score for each of `points` (n, d).

    The score is the dot product minus `penalties` (m,). Return the indices and the scores, both
    (n, count), best first.
    """
    count, block_rows = (
        min(count, len(candidates)),
        max(BLOCK_ELEMENTS // len(candidates), MIN_BLOCK_ROWS),
    )
    indices = np.empty((len(points), count), np.int64)
    values = np.empty((len(points), count), np.float32)
    for start in range(0, len(points), block_rows):
        block = slice(start, start + block_rows)
        products = points[block] @ candidates.T
        if penalties is not None:
            products -= penalties
        indices[block], values[block] = select_top_scores(products, count)
    return indices, values


def select_top_scores(scores: Floats, count: int) -> tuple[Ints, Floats]:
    """Return the indices and values of the `count` highest `scores` (n, m) of each row, best first.

    Those elements of `scores` are overwritten with -inf.
    """
    indices = np.empty((len(scores), count), np.int64)
    values, row_indices = np.empty(indices.shape, np.float32), np.arange(len(scores))
    # For a small count, repeated argmax is several times faster than a partition.
    for rank in range(count):
        indices[:, rank] = best = scores.argmax(axis=1)
        values[:, rank], scores[row_indices, best] = scores[row_indices, best], -np.inf
    return indices, values


def find_nearest_centres(points: Floats, centres: Floats, count: int = 1) -> Ints:
    """Return the (n, count) indices of the `centres` nearest to `points`, by Euclidean distance."""
    return find_top_matches(points, centres, count, np.einsum("ij,ij->i", centres, centres) / 2)[0]


def fit_k_means(
    points: Floats,
    cluster_count: int,
    rng: np.random.Generator,
    iteration_count: int = 10,
    thread_count: int = 1,
) -> Floats:
    """Return (cluster_count, d) centres of `points` (n, d), computed on `thread_count` threads.

    Centres start at points drawn with `rng`, and are updated up to `iteration_count` times.
    """
    from sklearn import config_context
    from sklearn.cluster import KMeans

    centres = points[rng.choice(len(points), cluster_count, replace=False)]
    estimator = KMeans(cluster_count, init=centres, n_init=1, max_iter=iteration_count, tol=0)
    warnings.filterwarnings("ignore", "Number of distinct clusters")  # Equal points are valid.
    with (
        _get_openmp_controller().limit(limits=thread_count),
        config_context(assume_finite=True, skip_parameter_validation=True),
    ):
        return np.asarray(estimator.fit(points).cluster_centers_)


@cache
def _get_openmp_controller() -> ThreadpoolController:
    """Return the controller of scikit-learn's OpenMP, whose limit is per calling thread."""
    return ThreadpoolController().select(user_api="openmp")
