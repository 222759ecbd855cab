"""Ward's hierarchy by matrix products. SciPy's holds the GIL, which would stall the window."""

import numpy as np

from mediatable.utils.arrays import Doubles, Floats, Ints

BLOCK_ROW_COUNT = 128
MIN_SQUARED_DISTANCE = 1e-5
"""A smaller squared distance between unit vectors is rounding error."""


def compute_ward_linkage(points: Floats) -> Doubles:
    """Return the linkage matrix of the unit vectors `points` (n, d), in SciPy's format.

    Each round merges all pairs of clusters that are each other's nearest. Under Ward's criterion a
    merge brings no cluster nearer, so only those that lost their nearest search again.
    """
    count = len(points)
    centres, sizes, labels = points.copy(), np.ones(count, np.float32), np.arange(count)
    nearest, costs, heights = np.zeros(count, np.int64), np.zeros(count), np.zeros(count)
    active = stale = np.arange(count)
    linkage = np.zeros((count - 1, 4))
    while len(active) > 1:
        indices = np.searchsorted(active, stale)
        indices, costs[stale] = _find_nearest(centres[active], sizes[active], indices)
        nearest[stale] = active[indices]
        left = active[(nearest[nearest[active]] == active) & (active < nearest[active])]
        left = left if len(left) else active[[costs[active].argmin()]]  # Rounding made a cycle.
        right, merges = nearest[left], count - len(active) + np.arange(len(left))
        sizes[left] += sizes[right]
        heights[left] = np.maximum.reduce([np.sqrt(costs[left]), heights[left], heights[right]])
        linkage[merges] = np.column_stack([labels[left], labels[right], heights[left], sizes[left]])
        centres[left] += (centres[right] - centres[left]) * (sizes[right] / sizes[left])[:, None]
        labels[left], active = count + merges, np.setdiff1d(active, right, assume_unique=True)
        stale = active[np.isin(nearest[active], [left, right])]
    order = np.argsort(linkage[:, 2], kind="stable")
    new_labels = np.concatenate([np.arange(count), count + np.argsort(order)])
    linkage[:, :2] = new_labels[linkage[:, :2].astype(np.int64)]
    return linkage[order]


def _find_nearest(centres: Floats, sizes: Floats, indices: Ints) -> tuple[Ints, Floats]:
    """Return the nearest other cluster to each of `indices`, and the squared Ward distance."""
    half_squares, inverses = np.einsum("ij,ij->i", centres, centres) / 2, 0.25 / sizes
    nearest, costs = np.empty_like(indices), np.empty(len(indices), np.float32)
    for start in range(0, len(indices), BLOCK_ROW_COUNT):
        block = indices[start : start + BLOCK_ROW_COUNT]
        cells = np.arange(len(block)), block
        distances = half_squares[block, None] + half_squares - centres[block] @ centres.T
        distances[cells] = np.inf
        is_equal = distances < MIN_SQUARED_DISTANCE / 2
        distances /= inverses[block, None] + inverses
        if is_equal.any():  # Pair equal points off, or they would all choose the same one.
            distances = np.where(
                is_equal, -1 / (1 + (block[:, None] ^ np.arange(len(sizes)))), distances
            )
        nearest[start : start + len(block)] = distances.argmin(axis=1)
        costs[start : start + len(block)] = distances.min(axis=1).clip(min=0)
    return nearest, costs
