"""The search for duplicates. Descriptors give candidate pairs, and the decoded pictures decide.

Groups grow in rounds, as in Borůvka's algorithm: after the first, each group takes part through
one representative. A group of n pictures therefore costs O(n) comparisons.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from threadpoolctl import threadpool_limits

from mediatable.library.entities.shots import get_file_rows
from mediatable.library.query.parser import evaluate_query
from mediatable.library.similarity.candidate_pairs import (
    SIMILAR_CRITERIA,
    Descriptors,
    compute_pair_cosines,
    concatenate_descriptors,
    describe_appearances,
    describe_signatures,
    find_candidate_pairs,
    find_nearest_rows,
    get_copy_criteria,
    remove_repeated_pairs,
)
from mediatable.library.similarity.duplicate_groups import DuplicateGroups, save_groups
from mediatable.library.similarity.group_forest import GroupForest
from mediatable.library.similarity.pair_comparison import (
    compute_missing_appearances,
    describe_file,
    run_compare_tasks,
)
from mediatable.library.similarity.signatures import get_active_signatures
from mediatable.library.storage.schema import get_norm_key
from mediatable.library.storage.store import Store
from mediatable.library.storage.table import Table
from mediatable.scoring.messages import CompareTask
from mediatable.scoring.pool import Pool
from mediatable.utils.arrays import Bools, Ints
from mediatable.utils.integer_sets import sort_distinct
from mediatable.utils.parallel import ProgressCallback, ignore_progress
from mediatable.vision.neighbour_index import PairCriteria

MIN_SIMILAR_CORRELATION = 0.5
MIN_EXPANDED_SIZE = 3
MAX_EXPANDED_COUNT = 64
"""In each round, this many of the largest groups that grew are compared with every row."""


def find_duplicates(
    store: Store,
    get_pool: Callable[[], Pool],
    verify_rows: Callable[[Ints], Table],
    similar: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> DuplicateGroups:
    """Group the copies among the visible pictures of `store`, and save the groups.

    `similar` adds bursts and look-alikes. `verify_rows` reconciles rows with their files, and is
    called before any row is read or reported.
    """
    search = _DuplicateSearch(store, get_pool, verify_rows, similar, progress)
    duplicates = search.number_groups(*search.find_labels())
    save_groups(store, duplicates)
    return duplicates


def label_duplicates(
    store: Store,
    get_pool: Callable[[], Pool],
    verify_rows: Callable[[Ints], Table],
    rows: Ints,
    progress: ProgressCallback,
) -> list[Ints]:
    """Search among `rows` as `find_duplicates` does, without saving the groups.

    Return one array for each of `KINDS`, with a row of its group for each row of the library.
    """
    return _DuplicateSearch(store, get_pool, verify_rows, True, progress, rows).find_labels()


class _DuplicateSearch:
    """One search. Its arrays cover the rows that the library had at the start."""

    def __init__(
        self,
        store: Store,
        get_pool: Callable[[], Pool],
        verify_rows: Callable[[Ints], Table],
        similar: bool,
        progress: ProgressCallback,
        rows: Ints | None = None,
    ) -> None:
        self._store, self._get_pool, self._reconcile_rows = store, get_pool, verify_rows
        self._includes_similar, self._progress = similar, progress
        self._initial_table = self._table = table = store.table
        self._signatures = get_active_signatures(store.path, table)
        visible_mask = evaluate_query(table, "not is:failed")
        if rows is not None:
            visible_mask = np.isin(np.arange(table.row_count), rows)
        self._eligible_mask: Bools = visible_mask & ~np.isnan(self._signatures.norms)
        self._unchecked_mask: Bools = visible_mask & ~self._eligible_mask
        self._verified_mask = np.zeros(table.row_count, bool)
        self._forest = GroupForest(table)
        self._compared_pairs: set[tuple[int, int]] = set()
        self._correlated_pairs: list[tuple[int, int]] = []

    def find_labels(self) -> list[Ints]:
        """Run the search, and return each row's label at each level of `KINDS`."""
        with threadpool_limits(1):  # parallel_map already runs one thread per core.
            return self._find_levels()

    def _find_levels(self) -> list[Ints]:
        originals = self._find_identical_files()
        rows = np.flatnonzero(self._eligible_mask & (originals == np.arange(len(originals))))
        levels = [originals] * 3
        if len(rows) > 1:
            self._get_pool()  # The worker's start and the serial PCA fit overlap with reading.
            with ThreadPoolExecutor(1) as executor:
                future = executor.submit(
                    describe_signatures, self._signatures, rows, ignore_progress
                )
                appearances = self._describe_appearances(rows)
            descriptor_sets = [signatures := future.result(), appearances]
            self._grow_groups(rows, descriptor_sets, self._merge_copies)
            levels[1:] = [self._forest.get_labels()[originals]] * 2
            if self._includes_similar:
                for pair in self._correlated_pairs:
                    self._forest.merge(*pair)
                self._grow_groups(rows, [signatures], self._merge_look_alikes, SIMILAR_CRITERIA)
                levels[2] = self._forest.get_labels()[originals]
        return levels

    def _verify_rows(self, rows: Ints) -> None:
        """Make those `rows` ineligible whose pixels have changed or whose path was taken over."""
        rows = sort_distinct(rows[~self._verified_mask[rows]])
        if not len(rows):
            return
        self._progress("Checking files", 0, 0)
        self._verified_mask[rows] = True
        self._table = table = self._reconcile_rows(rows)
        fingerprints = [
            t["fingerprint"][get_file_rows(t, rows)] for t in (self._initial_table, table)
        ]
        norms = table[get_norm_key(self._signatures.model.id)][rows]
        is_current = (fingerprints[0] == fingerprints[1]) & (norms == self._signatures.norms[rows])
        is_offline = table["offline"][rows]
        is_current[is_offline] &= ~np.fromiter(
            map(os.path.exists, table.get_paths(rows[is_offline])), bool
        )
        self._eligible_mask[rows] &= is_current & ~table["removed"][rows]
        self._unchecked_mask[rows] |= ~is_current & ~table["removed"][rows]

    def _find_identical_files(self) -> Ints:
        """Return, for each row, one row with the same bytes and shot, online if there is one."""
        table, rows = self._table, np.flatnonzero(self._eligible_mask)
        milliseconds = np.nan_to_num(table["time"][rows] * 1000).astype(np.uint64)
        keys = table["fingerprint"][get_file_rows(table, rows)] + milliseconds
        sorted_keys = np.sort(keys)
        is_repeated = np.isin(keys, sorted_keys[1:][np.diff(sorted_keys) == 0])
        rows, keys = rows[is_repeated], keys[is_repeated]
        self._verify_rows(rows)
        order = np.argsort(self._table["offline"][rows], kind="stable")
        order = order[self._eligible_mask[rows[order]]]
        _, firsts, inverse = np.unique(keys[order], return_index=True, return_inverse=True)
        originals = np.arange(table.row_count)
        originals[rows[order]] = rows[order][firsts[inverse]]
        return originals

    def _describe_appearances(self, rows: Ints) -> Descriptors:
        """Return the descriptors of `rows`, after computing the thumbnails that are missing."""
        store, progress = self._store, self._progress
        descriptors = describe_appearances(store.path, self._table, rows, progress)
        is_described = np.zeros(len(self._eligible_mask), bool)
        is_described[descriptors.rows] = True
        missing_rows = rows[~is_described[rows] & ~self._table["offline"][rows]]
        if store.is_read_only or not len(missing_rows):
            return descriptors
        compute_missing_appearances(store, self._get_pool, missing_rows, progress)
        added = describe_appearances(store.path, self._table, missing_rows, progress)
        return concatenate_descriptors([descriptors, added])

    def _grow_groups(
        self,
        rows: Ints,
        descriptor_sets: list[Descriptors],
        merge_pairs: Callable[[Ints], None],
        fixed_criteria: PairCriteria | None = None,
    ) -> None:
        """Pass candidate pairs among `rows` to `merge_pairs` until no group grows."""
        criteria = [fixed_criteria or get_copy_criteria(len(s.rows)) for s in descriptor_sets]
        sizes = self._count_represented_rows(rows)
        batches = [
            find_candidate_pairs(descriptors.select_rows(sizes > 0), limits, self._progress)
            for descriptors, limits in zip(descriptor_sets, criteria, strict=True)
        ]
        while True:
            merge_pairs(remove_repeated_pairs(np.vstack(batches)))
            previous_sizes, sizes = sizes, self._count_represented_rows(rows)
            if not (has_grown := sizes > previous_sizes).any():
                return
            large_rows = np.flatnonzero(has_grown & (sizes >= MIN_EXPANDED_SIZE))
            large_rows = large_rows[np.argsort(-sizes[large_rows])[:MAX_EXPANDED_COUNT]]
            batches = []
            for descriptors, limits in zip(descriptor_sets, criteria, strict=True):
                grouped = descriptors.select_rows(sizes > 1)
                pairs = find_candidate_pairs(grouped, limits, self._progress)
                batches += [
                    pairs[has_grown[pairs].any(axis=1)],
                    find_nearest_rows(descriptors, large_rows, 2 * sizes[large_rows], sizes > 0),
                ]

    def _count_represented_rows(self, rows: Ints) -> Ints:
        """Return each group's size at its representative, the largest of its `rows`, else 0."""
        table, labels = self._initial_table, self._forest.get_labels()
        rows = rows[self._eligible_mask[rows]]
        group_sizes = np.bincount(labels[rows], minlength=len(labels))[labels[rows]]
        sizes = np.zeros(len(labels), np.int64)
        sizes[rows[group_sizes == 1]] = 1
        rows, group_sizes = rows[group_sizes > 1], group_sizes[group_sizes > 1]
        areas = table["width"][rows].astype(np.int64) * table["height"][rows]
        order = np.lexsort((-table["size"][rows], -areas))
        best = order[np.unique(labels[rows[order]], return_index=True)[1]]
        sizes[rows[best]] = group_sizes[best]
        return sizes

    def _select_eligible_pairs(self, pairs: Ints) -> Ints:
        self._verify_rows(pairs.ravel())
        return np.compress(self._eligible_mask[pairs].all(axis=1), pairs, axis=0)

    def _can_be_copies(self, first: int, second: int) -> bool:
        """Return False for separate captures, a photo and a video, or two shots of one video."""
        rows = np.array([first, second])
        is_still, file_rows = np.isnan(self._table["time"][rows]), get_file_rows(self._table, rows)
        return bool(
            is_still[0] == is_still[1]
            and file_rows[0] != file_rows[1]
            and not self._forest.are_separate_captures(first, second)
        )

    def _merge_copies(self, pairs: Ints) -> None:
        """Have the worker compare `pairs`, and merge the groups of those that are copies."""
        pairs = self._select_eligible_pairs(pairs)
        table, forest = self._table, self._forest
        is_offline = table["offline"][pairs]
        self._unchecked_mask[pairs[is_offline]] = True
        online_pairs: list[tuple[int, int]] = [
            (first, second) for first, second in pairs[~is_offline.any(axis=1)].tolist()
        ]

        def make_task(key: int) -> CompareTask | None:
            pair = online_pairs[key]
            if pair in self._compared_pairs or forest.are_connected(*pair):
                return None
            if not (self._includes_similar or self._can_be_copies(*pair)):
                return None
            self._compared_pairs.add(pair)
            return CompareTask(key, describe_file(table, pair[0]), describe_file(table, pair[1]))

        for result in run_compare_tasks(
            self._get_pool, len(online_pairs), make_task, "Comparing pictures", self._progress
        ):
            pair = online_pairs[result.key]
            if result.error_message:
                self._unchecked_mask[pair[result.failed_index]] = True
            elif result.is_copy and self._can_be_copies(*pair):
                forest.merge(*pair)
            elif result.correlation >= MIN_SIMILAR_CORRELATION:
                self._correlated_pairs.append(pair)

    def _merge_look_alikes(self, pairs: Ints) -> None:
        """Merge the groups of those `pairs` whose signatures are as close as those of edits."""
        cosines = compute_pair_cosines(self._signatures, pairs)
        pairs = pairs[cosines >= self._signatures.model.same_picture_cosine]
        for first, second in self._select_eligible_pairs(pairs).tolist():
            self._forest.merge(first, second)

    def number_groups(self, identical: Ints, copies: Ints, labels: Ints) -> DuplicateGroups:
        """Return the groups of `labels`, which those of `copies` and `identical` subdivide."""
        rows = np.flatnonzero(np.bincount(labels)[labels] > 1)
        _, firsts, inverse = np.unique(labels[rows], return_index=True, return_inverse=True)
        first_rows = rows[firsts[inverse]]
        groups = np.unique(first_rows, return_inverse=True)[1]
        kind_indices = np.zeros(len(firsts), np.int64)
        for kind_index, finer_labels in enumerate((identical, copies), 1):
            kind_indices[groups[finer_labels[rows] != finer_labels[first_rows]]] = kind_index
        order = np.argsort(groups, kind="stable")
        unchecked_count = int(self._unchecked_mask.sum())
        return DuplicateGroups(rows[order], groups[order] + 1, kind_indices, unchecked_count)
