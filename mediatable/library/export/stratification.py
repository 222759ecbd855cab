"""Distributing groups of pictures over splits, so that each class has the requested shares."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mediatable.library.entities.splits import UNASSIGNED
from mediatable.utils.arrays import Ints


def stratify_groups(
    classes: Sequence[Ints], splits: Ints, draws: NDArray[np.float64], fractions: Sequence[float]
) -> Ints:
    """Return `splits`, the split index of each group, with those in `classes` all assigned.

    Each of `classes` has the group of each of its pictures. `draws` has a uniform random number
    for each group. Small classes go first, because a group can be in several.
    """
    splits, shares = splits.copy(), np.array(fractions)
    shortfalls = np.zeros(len(shares))
    for picture_groups in sorted(classes, key=len):
        groups, sizes = np.unique(picture_groups, return_counts=True)
        is_new = splits[groups] == UNASSIGNED
        counts = np.bincount(splits[groups[~is_new]], sizes[~is_new], len(shares)).astype(int)
        exact_quotas = shares * len(picture_groups)
        quotas = _round_quotas(exact_quotas, shortfalls)
        shortfalls += exact_quotas - quotas
        groups, sizes = groups[is_new], sizes[is_new]
        # The order uses the low digits of the draws, and the choice of a split the high ones.
        order = np.lexsort((draws[groups] * 2**20 % 1, -sizes))
        splits[groups[order]] = _fill_quotas(
            sizes[order].tolist(), draws[groups[order]].tolist(), counts.tolist(), quotas.tolist()
        )
    return splits


def _round_quotas(exact_quotas: NDArray[np.float64], shortfalls: NDArray[np.float64]) -> Ints:
    """Round `exact_quotas` with their sum kept, and to at least 1 where the sum allows.

    The `shortfalls` of earlier classes decide, so that many small classes do not round one way.
    """
    quotas = np.floor(exact_quotas + 1e-6).astype(np.int64)
    priorities = np.where(exact_quotas - quotas > 1e-6, exact_quotas - quotas + shortfalls, -np.inf)
    quotas[np.argsort(-priorities, kind="stable")[: round(exact_quotas.sum()) - quotas.sum()]] += 1
    for index in np.flatnonzero((exact_quotas > 0) & (quotas == 0)):
        donor = len(quotas) - 1 - quotas[::-1].argmax()
        if quotas[donor] > 1 or donor > index:
            quotas[donor] -= 1
            quotas[index] = 1
    return quotas


def _fill_quotas(
    sizes: list[int], draws: list[float], counts: list[int], quotas: list[int]
) -> list[int]:
    """Return a split for each group of `sizes`, largest first, and add them to `counts`.

    A group is drawn among the splits that it fits, in proportion to their remaining capacity. The
    last groups are reserved for the splits that are still empty.
    """
    splits = []
    for index, (size, draw) in enumerate(zip(sizes, draws, strict=True)):
        capacities = [quota - count for quota, count in zip(quotas, counts, strict=True)]
        weights = [capacity * (capacity >= size) for capacity in capacities]
        empty_splits = [i for i, count in enumerate(counts) if quotas[i] and not count]
        if len(empty_splits) >= len(sizes) - index:
            split = empty_splits[0]
        elif total := sum(weights):
            split = (draw * total >= weights[0]) + (draw * total >= weights[0] + weights[1])
        else:
            split = capacities.index(max(capacities))
        counts[split] += size
        splits.append(split)
    return splits
