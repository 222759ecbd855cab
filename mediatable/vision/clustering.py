"""Clustering of unit vectors: Ward's hierarchy, a cut chosen by silhouette, and then k-means."""

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import fcluster

from mediatable.utils.arrays import Floats, Ints
from mediatable.vision.nearest import find_top_matches, normalize_rows
from mediatable.vision.ward import compute_ward_linkage

SMOOTHING_NEIGHBOUR_COUNT = 5
POINTS_PER_SMOOTHING_NEIGHBOUR = 20
"""Fewer points are smoothed over fewer neighbours, which would be in other clusters."""
MAX_AUTOMATIC_COUNT = 200
MIN_AUTOMATIC_MEAN_SIZE = 4
CANDIDATE_CUT_COUNT = 22
K_MEANS_ITERATION_COUNT = 5


def reduce_dimensions(features: Floats, component_count: int) -> Floats:
    """Return the first `component_count` principal coordinates of `features`, of unit length."""
    centred = features - features.mean(axis=0)
    return normalize_rows(centred @ np.linalg.eigh(centred.T @ centred)[1][:, -component_count:])


def _sum_by_label(points: Floats, labels: Ints) -> Floats:
    ones = np.ones(len(labels), np.float32)
    return np.asarray(sparse.csr_array((ones, (labels, np.arange(len(labels))))) @ points)


def compute_centres(points: Floats, labels: Ints) -> Floats:
    """Return the mean direction of the `points` that have each of `labels`, which start at 0."""
    return normalize_rows(_sum_by_label(points, labels))


def refine_labels(
    points: Floats, labels: Ints, iteration_count: int = K_MEANS_ITERATION_COUNT
) -> Ints:
    """Run spherical k-means from `labels`, stopping before a cluster would become empty."""
    for _ in range(iteration_count):
        centres = compute_centres(points, labels)
        new_labels = (points @ centres.T).argmax(axis=1)
        if not np.bincount(new_labels, minlength=len(centres)).all():
            break
        labels = new_labels
    return labels


def compute_silhouette(points: Floats, labels: Ints) -> float:
    """Return the mean silhouette of the unit vectors `points` under the cosine distance.

    A mean distance to a cluster is one dot product with its sum, so this takes linear time.
    """
    sizes, own_cells = np.bincount(labels), (np.arange(len(labels)), labels)
    products = points @ _sum_by_label(points, labels).T
    own_distances = 1 - (products[own_cells] - 1) / np.maximum(sizes[labels] - 1, 1)
    products /= sizes.astype(np.float32)
    products[own_cells] = -1
    other_distances = 1 - products.max(axis=1)
    scales = np.maximum(np.maximum(own_distances, other_distances), 1e-9)
    return float(np.mean((other_distances - own_distances) / scales * (sizes[labels] > 1)))


def _build_hierarchy(points: Floats) -> np.ndarray:
    """Return Ward's linkage matrix of `points`, each of them averaged with its neighbours."""
    count = min(SMOOTHING_NEIGHBOUR_COUNT, len(points) // POINTS_PER_SMOOTHING_NEIGHBOUR)
    neighbour_sums = points[find_top_matches(points, points, 1 + count)[0]].sum(axis=1)
    # The extra weight keeps two points distinct if they have the same neighbours.
    return compute_ward_linkage(normalize_rows(neighbour_sums + points / np.float32(4)))


def find_clusters(points: Floats, cluster_count: int | None = None) -> Ints:
    """Return a label, from 0, for each of the unit vectors `points` (n, d). Time is O(n²).

    There are `cluster_count` clusters, or fewer if there are not that many distinct points. With
    None, the count is that with the highest silhouette, from the fourth root of n upwards.
    """
    if not np.ptp(points, axis=0).any():
        return np.zeros(len(points), np.int64)
    hierarchy = _build_hierarchy(points)
    distinct_count = 1 + int(np.count_nonzero(hierarchy[:, 2]))

    def cut_hierarchy(count: int) -> Ints:
        return fcluster(hierarchy, min(count, distinct_count), "maxclust").astype(np.int64) - 1

    if cluster_count is not None:
        return refine_labels(points, cut_hierarchy(cluster_count))
    max_count = np.clip(len(points) // MIN_AUTOMATIC_MEAN_SIZE, 2, MAX_AUTOMATIC_COUNT)
    # Without a clear structure the silhouette peaks at two clusters, which tell the user little.
    min_count = max(round(len(points) ** 0.25), 2)
    counts = np.unique(np.geomspace(min_count, max_count, CANDIDATE_CUT_COUNT).round().astype(int))
    candidates = (refine_labels(points, cut_hierarchy(count), 1) for count in counts.tolist())
    return refine_labels(points, max(candidates, key=lambda cut: compute_silhouette(points, cut)))
