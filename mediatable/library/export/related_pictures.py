"""Finding the pictures that must share a split, because one gives away much of another."""

import numpy as np

from mediatable.library.entities.decisions import resolve_successors
from mediatable.library.entities.shots import get_file_rows
from mediatable.library.entities.stacks import get_cover_rows
from mediatable.library.export.base import ExportJob
from mediatable.library.export.source_files import recheck_rows
from mediatable.library.similarity.bursts import find_successive_pairs
from mediatable.library.similarity.candidate_pairs import compute_pair_cosines
from mediatable.library.similarity.duplicates import label_duplicates
from mediatable.library.similarity.signatures import get_active_signatures
from mediatable.library.storage.table import Table
from mediatable.utils.arrays import Ints

MAX_LOOK_ALIKE_COUNT = 8
"""A larger group is a chain of look-alikes, which with `clip` can be most of a class."""
NEIGHBOUR_MARGIN = 0.25
"""The part of the way from the model's `same_picture_cosine` to 1 that consecutive files need."""


def find_recorded_pairs(table: Table) -> Ints:
    """Return pairs of rows that the columns of `table` show to be related.

    These are a video's shots, a stack's files, a row and its successor, identical files and bursts.
    """
    rows = np.arange(table.row_count)
    references = (get(table, rows) for get in (get_file_rows, get_cover_rows, resolve_successors))
    read_rows = np.flatnonzero(table["fingerprint"])
    pairs = [np.column_stack([rows, others])[rows != others] for others in references]
    pairs.append(_pair_neighbours(read_rows, table["fingerprint"][read_rows]))
    return np.vstack([*pairs, find_successive_pairs(table, np.ones(len(rows), bool))])


def _pair_neighbours(rows: Ints, keys: np.ndarray, order_keys: np.ndarray | None = None) -> Ints:
    """Return each of `rows` with the next, by `order_keys`, that has the same value in `keys`."""
    order = np.lexsort((rows if order_keys is None else order_keys, keys))
    rows, keys = rows[order], keys[order]
    return np.compress(keys[:-1] == keys[1:], np.column_stack([rows[:-1], rows[1:]]), axis=0)


def find_visual_pairs(job: ExportJob, table: Table, rows: Ints) -> tuple[Ints, Ints]:
    """Search `rows` of `table` for duplicates. Return the pairs of copies, and of look-alikes."""

    def verify_rows(candidate_rows: Ints) -> Table:
        recheck_rows(job, candidate_rows)
        return job.store.table

    levels = label_duplicates(job.store, job.get_pool, verify_rows, rows, job.progress)
    copy_pairs, similar_pairs = (_pair_neighbours(rows, labels[rows]) for labels in levels[1:])
    # The frames of a burst have consecutive names, so those pairs are always compared.
    signatures = get_active_signatures(job.store.path, table)
    scored_rows = rows[~np.isnan(signatures.norms[rows])]
    directory_ranks, name_ranks = (
        table.texts[k].sort_ranks[scored_rows] for k in ("folder", "name")
    )
    neighbours = _pair_neighbours(scored_rows, directory_ranks, name_ranks)
    min_cosine = signatures.model.same_picture_cosine
    min_cosine += NEIGHBOUR_MARGIN * (1 - min_cosine)
    neighbours = neighbours[compute_pair_cosines(signatures, neighbours) >= min_cosine]
    labels = levels[2]
    distinct_counts = np.bincount(labels[rows], levels[1][rows] == rows, len(labels))
    is_chained = distinct_counts[labels[similar_pairs[:, 0]]] > MAX_LOOK_ALIKE_COUNT
    return copy_pairs, np.vstack([similar_pairs[~is_chained], neighbours])


def label_components(row_count: int, *pair_arrays: Ints) -> Ints:
    """Return a number for each of `row_count` rows, equal for those that `pair_arrays` connect."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    first, second = np.vstack(pair_arrays).T
    graph = coo_array((np.ones(len(first), bool), (first, second)), (row_count, row_count))
    return connected_components(graph.tocsr(), directed=False)[1].astype(np.int64)
