"""Set operations on integer arrays, by sorting.

numpy's own use a hash table. On a million rows that is 50 times slower, and holds the GIL.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mediatable.utils.arrays import Bools, Ints


def sort_distinct(*arrays: ArrayLike) -> Ints:
    """Return the distinct values of all `arrays`, in ascending order."""
    values = np.concatenate([np.asarray(array, np.int64).ravel() for array in arrays])
    values.sort()
    is_first = np.ones(len(values), bool)
    is_first[1:] = values[1:] != values[:-1]
    return values.compress(is_first)


def subtract_sets(values: ArrayLike, excluded_values: ArrayLike) -> Ints:
    """Return the distinct `values` that are not among `excluded_values`, in ascending order."""
    distinct = sort_distinct(values)
    return distinct.compress(~match_members(distinct, np.asarray(excluded_values, np.int64)))


def match_members[T: np.integer](values: NDArray[T], members: NDArray[T]) -> Bools:
    """Return whether each of `values` is among `members`, even if they span a wide range."""
    if not len(members):
        return np.zeros(len(values), bool)
    members = np.sort(members)
    mask: Bools = members.take(members.searchsorted(values), mode="clip") == values
    return mask
