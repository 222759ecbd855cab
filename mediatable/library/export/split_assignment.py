"""Giving each picture a split, and keeping it in the library for later exports."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
import xxhash
from numpy.typing import NDArray

from mediatable.library.entities.splits import (
    UNASSIGNED,
    decode_splits,
    find_first_splits,
    save_splits,
)
from mediatable.library.entities.stacks import get_cover_rows
from mediatable.library.export.base import ExportJob
from mediatable.library.export.manifest import ManifestEntry
from mediatable.library.export.related_pictures import (
    find_recorded_pairs,
    find_visual_pairs,
    label_components,
)
from mediatable.library.export.split_ratios import SPLIT_NAMES, SplitRatios
from mediatable.library.export.stratification import stratify_groups
from mediatable.library.storage.table import Table
from mediatable.utils.arrays import Ints
from mediatable.utils.integer_sets import sort_distinct


class SplitAssignment:
    """The splits under `ratios` of the rows of `table`, for a destination that has `entries`."""

    def __init__(
        self, job: ExportJob, table: Table, ratios: SplitRatios, entries: Collection[ManifestEntry]
    ) -> None:
        self._job, self._table, self._ratios = job, table, ratios
        ratios_text = str(ratios)
        seed_counts = Counter(entry.seed for entry in entries if entry.ratios == ratios_text)
        earlier_seed = max(seed_counts, key=seed_counts.__getitem__, default=0)
        self.seed = earlier_seed if job.options.seed is None else job.options.seed
        self._record_key = f"split/{ratios}/{self.seed}"
        self._splits = np.full(table.row_count, UNASSIGNED)
        # The manifest stands in for a library that was read-only, or is an older copy.
        for entry in entries:
            is_same_split = (entry.ratios, entry.seed) == (ratios_text, self.seed)
            if is_same_split and entry.row >= 0 and entry.split_name in SPLIT_NAMES:
                self._splits[entry.row] = SPLIT_NAMES.index(entry.split_name)
        self._splits = self._merge_record(job.store.table, self._splits)[: table.row_count]
        self.moved_count = 0
        """The number of pictures that left their split to join a related picture."""

    def get_name(self, row: int) -> str:
        """Return the name of the split of `row`, which was passed to `assign_rows`."""
        return str(SPLIT_NAMES[self._splits[row]])

    def assign_rows(self, classes: Sequence[Ints]) -> None:
        """Give a split to the rows of each of `classes` that have none, and save all splits."""
        table, earlier_splits = self._table, self._splits
        was_assigned = earlier_splits != UNASSIGNED
        rows = sort_distinct(np.flatnonzero(was_assigned), *classes)
        rows = sort_distinct(rows, get_cover_rows(table, rows))  # Only a cover has a signature.
        pairs, look_alike_pairs = find_recorded_pairs(table), np.zeros((0, 2), np.int64)
        if len(rows) > 1 and not was_assigned[rows].all():
            copy_pairs, look_alike_pairs = find_visual_pairs(self._job, table, rows)
            pairs = np.vstack([pairs, copy_pairs])
        groups = label_components(table.row_count, pairs)
        splits = find_first_splits(groups, earlier_splits, len(groups))[groups]
        # Look-alikes vary with the model and the collection, so they move no assigned picture.
        groups = label_components(table.row_count, pairs, look_alike_pairs)
        group_splits = stratify_groups(
            [groups[class_rows] for class_rows in classes],
            find_first_splits(groups, splits, len(groups)),
            self._draw_numbers(groups, rows[splits[rows] == UNASSIGNED]),
            self._ratios,
        )
        self._splits = np.full(table.row_count, UNASSIGNED)
        self._splits[rows] = np.where(splits == UNASSIGNED, group_splits[groups], splits)[rows]
        self.moved_count = int((self._splits != earlier_splits)[was_assigned].sum())
        self._save_splits(earlier_splits)

    def _draw_numbers(self, groups: Ints, rows: Ints) -> NDArray[np.float64]:
        """Return a number in [0, 1) for each group of `rows`, from its content and the seed."""
        keys = np.zeros(len(groups), "<u8")
        np.maximum.at(keys, groups[rows], self._table["fingerprint"][rows])
        draws = np.zeros(len(groups))
        for group in sort_distinct(groups[rows]).tolist():
            digest = xxhash.xxh3_64_intdigest(keys[group : group + 1].tobytes(), self.seed)
            draws[group] = (digest >> 11) / 2**53
        return draws

    def _merge_record(self, table: Table, splits: Ints) -> Ints:
        """Return the splits that `table` has saved, and `splits` for the other rows."""
        merged = decode_splits(table.records.get(self._record_key), table.row_count)
        np.copyto(merged[: len(splits)], splits, where=merged[: len(splits)] == UNASSIGNED)
        return merged

    def _save_splits(self, earlier_splits: Ints) -> None:
        """Save the splits. A row that a concurrent export has assigned keeps that split."""
        with self._job.store.transaction(derived=True) as transaction:
            splits = self._merge_record(transaction.table, self._splits)
            rows = np.flatnonzero(earlier_splits != UNASSIGNED)
            splits[rows] = self._splits[rows]
            save_splits(transaction, self._record_key, splits)
        self._splits = splits
