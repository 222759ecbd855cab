"""Disjoint groups of duplicates while they are being merged."""

import numpy as np

from mediatable.library.entities.dates import get_capture_times
from mediatable.library.storage.table import Table
from mediatable.utils.arrays import Ints


class GroupForest:
    """A union-find structure over the rows of `table`, which tracks the captures in each group.

    SciPy's `DisjointSet` is slower here, as it has no vectorized way to label every row.
    """

    def __init__(self, table: Table) -> None:
        self._table, self._parents = table, np.arange(table.row_count)
        self._capture_times = get_capture_times(table)
        self._captures: dict[int, dict[bytes, float]] = {}
        """By the root of each merged group: the capture time that each camera has in it."""

    def _find_root(self, row: int) -> int:
        while (parent := self._parents.item(row)) != row:
            self._parents[row] = row = self._parents.item(parent)
        return row

    def _get_captures(self, root: int) -> dict[bytes, float]:
        if root in self._captures:
            return self._captures[root]
        camera, taken = self._table.texts["camera"][root], self._capture_times.item(root)
        return {camera: taken} if camera and not np.isnan(taken) else {}

    def are_connected(self, first: int, second: int) -> bool:
        """Return whether the rows `first` and `second` are in one group."""
        return self._find_root(first) == self._find_root(second)

    def are_separate_captures(self, first: int, second: int) -> bool:
        """Return whether one camera has different capture times in the groups of the two rows.

        Whole groups are compared, so a copy without metadata cannot link two shots of a burst.
        """
        captures, others = (self._get_captures(self._find_root(row)) for row in (first, second))
        return any(others.get(camera, taken) != taken for camera, taken in captures.items())

    def merge(self, first: int, second: int) -> None:
        """Merge the groups of the rows `first` and `second`."""
        root, child = sorted((self._find_root(first), self._find_root(second)))
        if root != child:
            self._captures[root] = self._get_captures(root) | self._get_captures(child)
            self._captures.pop(child, None)
            self._parents[child] = root

    def get_labels(self) -> Ints:
        """Return each row's label, which is the lowest row of its group."""
        while not np.array_equal(grandparents := self._parents[self._parents], self._parents):
            self._parents = grandparents
        return self._parents.copy()
