"""Average precision as the Pascal VOC challenge defines it, and retrieval metrics."""

from collections.abc import Callable

import numpy as np

from mediatable.utils.arrays import Doubles, Floats, Int8s, Ints
from mediatable.utils.parallel import ProgressCallback, ignore_progress

KENTUCKY_TOP_K = 4


def compute_precision_recall_curve(scores: Floats, targets: Int8s) -> tuple[Doubles, Doubles]:
    """Return recalls from 0 to 1, and the interpolated precision at each.

    `scores` and `targets` are (n,). Targets of 0 are ignored.
    """
    order = np.argsort(-scores[targets != 0], kind="stable")
    sorted_scores, is_positive = scores[targets != 0][order], targets[targets != 0][order] > 0
    # Tied scores share one threshold, so the result is independent of file order.
    threshold_indices = np.flatnonzero(np.append(sorted_scores[1:] != sorted_scores[:-1], True))
    true_positives = np.cumsum(is_positive)[threshold_indices]
    precision = np.maximum.accumulate((true_positives / (threshold_indices + 1))[::-1])[::-1]
    recall_increases = np.diff(true_positives, prepend=0) > 0
    return np.append(0, true_positives[recall_increases] / true_positives[-1]), np.append(
        precision[0], precision[recall_increases]
    )


def compute_average_precision(scores: Floats, targets: Int8s, eleven_point: bool) -> float:
    """Return the average precision of `scores` (n,), or NaN if no entry of `targets` is positive.

    It is the mean at eleven recalls if `eleven_point`, and otherwise the area under the curve.
    """
    if not (targets > 0).any():
        return float("nan")
    recall, precision = compute_precision_recall_curve(scores, targets)
    if eleven_point:
        return float(precision[np.searchsorted(recall, np.arange(11) / 10)].mean())
    return float(precision[1:] @ np.diff(recall))


def compute_retrieval_scores(
    get_similarities: Callable[[int], Floats],
    groups: Ints,
    progress: ProgressCallback = ignore_progress,
) -> tuple[float, float, int]:
    """Return the Kentucky score, the mean average precision, and the number of queries.

    `get_similarities(row)` returns the (n,) similarities to that image, and `groups` (n,) is the
    group of each. Every image in a group of two or more is a query.
    """
    queries, match_counts, precisions = np.flatnonzero(np.bincount(groups)[groups] > 1), [], []
    for completed, query in enumerate(queries.tolist()):
        progress("Comparing", completed, len(queries))
        scores, is_same_group = get_similarities(query), groups == groups[query]
        match_counts.append(
            is_same_group[np.lexsort((is_same_group, -scores))[:KENTUCKY_TOP_K]].sum()
        )
        targets = np.where(is_same_group, 1, -1).astype(np.int8)
        targets[query] = 0
        precisions.append(compute_average_precision(scores, targets, eleven_point=False))
    return float(np.mean(match_counts)), float(np.mean(precisions)), len(queries)
