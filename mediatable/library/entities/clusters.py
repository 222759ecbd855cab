"""The clusters that were last found in a library: the column `cluster`, and one record."""

from typing import NamedTuple

import numpy as np

from mediatable.library.storage.table import Table
from mediatable.utils.arrays import Bools, Ints

CLUSTERS_KEY = "clusters"
"""The record with the `name` and the `typical` rows of each cluster, in order of their numbers."""
MAX_CLUSTERS = 500
TYPICAL_ROW_COUNT = 24


class Cluster(NamedTuple):
    """A cluster, whose `number` starts at 1. `typical_rows` are some of its `rows`."""

    number: int
    name: str
    rows: Ints
    typical_rows: Ints


def group_rows(rows: Ints, labels: np.ndarray, label_count: int) -> list[Ints]:
    """Split `rows` by their `labels`, from 0 to `label_count` - 1, keeping their order."""
    sizes = np.bincount(labels := labels.astype(np.int16), minlength=label_count)
    return np.split(rows[np.argsort(labels, kind="stable")], sizes.cumsum()[:-1])


def get_clusters(table: Table, include_mask: Bools) -> list[Cluster]:
    """Return the clusters of `table`, restricted to `include_mask`, omitting empty ones."""
    if not (records := table.records.get(CLUSTERS_KEY)):
        return []
    numbers = table["cluster"][: len(include_mask)]
    rows = np.flatnonzero(include_mask[: len(numbers)] & (numbers > 0))
    groups, clusters = group_rows(rows, numbers[rows] - 1, len(records)), []
    for number, (record, members) in enumerate(zip(records, groups, strict=True), 1):
        stored_rows = [
            row
            for row in record["typical"]
            if row < len(numbers) and include_mask[row] and numbers[row] == number
        ]
        typical_rows = [*dict.fromkeys([*stored_rows, *members[:TYPICAL_ROW_COUNT].tolist()])]
        if typical_rows:
            clusters.append(
                Cluster(number, record["name"], members, np.array(typical_rows[:TYPICAL_ROW_COUNT]))
            )
    return clusters


def has_renamed_clusters(table: Table) -> bool:
    """Return whether the user has renamed any of the saved clusters of `table`."""
    return any(record.get("renamed") for record in table.records.get(CLUSTERS_KEY, ()))
