"""Use cases: finding and naming clusters, filing one in a bucket, and isolating a selection."""

from typing import NamedTuple

import numpy as np

from mediatable.concepts.vocabulary import load_vocabulary
from mediatable.errors import MediaTableError
from mediatable.library.editing.bucket_editor import BucketEditor
from mediatable.library.editing.undo_stack import EditResult
from mediatable.library.entities.bucket_groups import (
    get_exclusive_key,
    get_group_names,
    select_alternatives,
)
from mediatable.library.entities.buckets import get_buckets, normalize_name
from mediatable.library.entities.clusters import CLUSTERS_KEY, MAX_CLUSTERS, has_renamed_clusters
from mediatable.library.service.context import ServiceContext
from mediatable.library.service.pictures import describe_rows
from mediatable.library.service.search import SearchService
from mediatable.library.similarity.signatures import NO_SIGNATURES_MESSAGE, get_best_signatures
from mediatable.library.storage.transaction import Transaction
from mediatable.utils.arrays import Bools, Ints
from mediatable.utils.formatting import format_count
from mediatable.utils.parallel import ProgressCallback, ignore_progress

MAX_UNCLUSTERED_SHARE = 0.1
"""The share of scored rows that the saved clusters may omit and still describe a result set."""


class Clustering(NamedTuple):
    """`rows` with their clusters' `numbers` and `names`: by number, and the most typical first."""

    rows: Ints
    numbers: Ints
    names: np.ndarray
    summary: str


class DiscoveryService:
    def __init__(self, context: ServiceContext, search: SearchService) -> None:
        self._store, self._undo_stack, self._search = context.store, context.undo_stack, search

    def needs_clustering(self, include_mask: Bools) -> bool:
        """Return whether the saved clusters omit too many scored rows of `include_mask`.

        Clusters that the user has renamed are never replaced unasked, so they give False.
        """
        table = self._store.table
        if not table.records.get(CLUSTERS_KEY):
            return bool(include_mask.any())
        signatures = get_best_signatures(self._store.path, table)
        if not signatures or has_renamed_clusters(table):
            return False
        is_scored = include_mask & ~np.isnan(signatures.norms[: len(include_mask)])
        is_omitted = is_scored & np.isnan(table["cluster"][: len(include_mask)])
        return bool(
            np.count_nonzero(is_omitted) > MAX_UNCLUSTERED_SHARE * np.count_nonzero(is_scored)
        )

    def find_clusters(
        self, rows: Ints, count: int | None = None, progress: ProgressCallback = ignore_progress
    ) -> Clustering:
        """Split the scored ones of `rows` into `count` named clusters, replacing the saved ones.

        With None, the count is chosen from the pictures. The largest cluster is number 1.
        """
        # These import scipy, which would delay the start of the window and of every command.
        from mediatable.library.similarity import cluster_names, clusters

        if count is not None and count not in range(1, MAX_CLUSTERS + 1):
            raise MediaTableError(f"count must be from 1 to {MAX_CLUSTERS}, not {count}.")
        table, requested_count = self._search.verify_signatures(), len(rows)
        if not (signatures := get_best_signatures(self._store.path, table)):
            raise MediaTableError(NO_SIGNATURES_MESSAGE)
        if not len(rows := signatures.filter_rows(np.sort(rows))):
            raise MediaTableError("There is no scored picture to cluster.")
        if count is not None and count > len(rows):
            raise MediaTableError(f"Cannot split {describe_rows(rows)} into {count} clusters.")
        vocabulary = load_vocabulary(signatures.model)
        groups = clusters.cluster_rows(
            signatures, rows, vocabulary, count, table["offline"], progress
        )
        typical_rows = [*map(clusters.select_typical_rows, groups)]
        names = (
            cluster_names.name_from_vocabulary(signatures, vocabulary, typical_rows)
            if vocabulary
            else cluster_names.name_from_concepts(table, typical_rows)
        )
        rows, indices = np.concatenate(groups), np.repeat(range(len(groups)), [*map(len, groups)])
        column = np.full(table.row_count, np.nan, np.float32)
        column[rows] = indices + 1
        records = [
            {"name": name, "typical": typical.tolist()}
            for name, typical in zip(names, typical_rows, strict=True)
        ]
        with self._store.transaction(derived=True) as transaction:
            transaction.replace_column("cluster", column)
            transaction.set_record(CLUSTERS_KEY, records)
        summary = f"Found {format_count(len(groups), 'cluster')} in {describe_rows(rows)}."
        if unscored_count := requested_count - len(rows):
            summary += f" Left out {unscored_count:,} that {signatures.model.name} has not scored."
        if not vocabulary:
            summary += " The model clip gives better clusters and names."
        return Clustering(rows, indices + 1, np.array(names, object)[indices], summary)

    def rename_cluster(self, number: int, name: str) -> None:
        """Set the `name` of the saved cluster `number`."""
        with self._store.transaction(derived=True) as transaction:
            records = list(transaction.get_record(CLUSTERS_KEY) or ())
            if not 1 <= number <= len(records):
                raise MediaTableError(f"There is no cluster {number}.")
            records[number - 1] = records[number - 1] | {
                "name": normalize_name(name),
                "renamed": True,
            }
            transaction.set_record(CLUSTERS_KEY, records)

    def file_cluster(self, name: str, rows: Ints, confirmed_rows: Ints) -> EditResult | None:
        """Put a cluster's `rows` in the bucket `name`, creating it if needed, as one step.

        All but `confirmed_rows`, which the user has seen, are marked as predicted. A rejection
        stands, and a prediction does not override another bucket of an exclusive group.
        """

        def edit(transaction: Transaction) -> None:
            table, editor = transaction.table, BucketEditor(transaction)
            bucket = editor.get_or_create(name)
            editor.file_rows(
                bucket.key, confirmed_rows[~table[bucket.rejected_key][confirmed_rows]]
            )
            is_open = ~table["edited"][rows]
            for group in ("", *get_group_names(bucket.name)):
                if table.records.get(get_exclusive_key(group)):
                    for other in select_alternatives(get_buckets(table), bucket, group):
                        is_open &= ~table[other.key][rows]
            editor.add_predicted(bucket.key, rows[is_open])

        return self._undo_stack.apply(f"File a cluster in “{normalize_name(name)}”", edit)

    def isolate_rows(self, mask: Bools) -> None:
        """Make the query `is:isolated` match exactly the rows of `mask`."""
        with self._store.transaction(derived=True) as transaction:
            transaction.replace_column("isolated", mask)
