"""Use cases: finding pictures by example, by text, by a bucket, by their copies, or on a map."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mediatable.concepts.registry import ModelInfo
from mediatable.errors import MediaTableError
from mediatable.library.entities.buckets import Bucket
from mediatable.library.entities.models import get_known_models, register_model
from mediatable.library.entities.rankings import Ranking, find_ranking
from mediatable.library.entities.stacks import get_cover_rows
from mediatable.library.ingest.scoring_queue import get_pending_mask
from mediatable.library.query.parser import evaluate_query
from mediatable.library.service.context import ServiceContext
from mediatable.library.service.imports import ImportService
from mediatable.library.service.pictures import PictureService
from mediatable.library.similarity.duplicate_groups import DuplicateGroups
from mediatable.library.similarity.duplicates import find_duplicates
from mediatable.library.similarity.example_search import (
    make_ranking_from_files,
    make_ranking_from_rows,
)
from mediatable.library.similarity.learning import (
    get_referenced_buckets,
    get_suggested_rows,
    update_bucket_rankings,
)
from mediatable.library.similarity.projection import compute_tsne_projection
from mediatable.library.similarity.scoring import (
    compute_ranking_scores,
    delete_ranking,
    save_ranking,
    select_top_k,
)
from mediatable.library.similarity.search_model import select_search_model
from mediatable.library.similarity.signatures import (
    Signatures,
    get_active_signatures,
    remove_stale_signatures,
)
from mediatable.library.similarity.text_search import make_text_ranking, save_text_ranking
from mediatable.library.storage.schema import MAP_KEYS
from mediatable.library.storage.table import Table
from mediatable.utils.arrays import Floats, Ints
from mediatable.utils.files import AnyPath
from mediatable.utils.integer_sets import sort_distinct
from mediatable.utils.parallel import ProgressCallback, ignore_progress


class RankedRows(NamedTuple):
    """Rows with their scores, best first."""

    rows: Ints
    scores: Floats


class SearchService:
    """A search makes a `Ranking`, which is saved as a column or read once with `select_top`."""

    def __init__(
        self, context: ServiceContext, imports: ImportService, pictures: PictureService
    ) -> None:
        self._context, self._store = context, context.store
        self._imports, self._pictures = imports, pictures

    def rank_by_rows(self, rows: Ints, label: str = "") -> Ranking:
        """Return a ranking by likeness to the pictures `rows`, which `label` describes."""
        signatures = get_active_signatures(self._store.path, table := self.verify_signatures())
        return make_ranking_from_rows(signatures, sort_distinct(get_cover_rows(table, rows)), label)

    def rank_by_files(self, paths: Sequence[AnyPath]) -> Ranking:
        """Return a ranking by likeness to the pictures at `paths`, in the library or not."""
        self._pictures.verify_paths(paths)
        signatures = get_active_signatures(self._store.path, table := self.verify_signatures())
        return make_ranking_from_files(signatures, table, list(paths), self._context.get_pool)

    def rank_by_text(self, text: str) -> Ranking:
        """Return a ranking by how well pictures fit `text`."""
        ranking = make_text_ranking(self.verify_signatures(), text, self._context.get_pool)
        with self._store.transaction(derived=True) as transaction:
            register_model(transaction, select_search_model(transaction.table, ranking))
        return ranking

    def save_ranking(self, ranking: Ranking) -> None:
        """Save `ranking` as a column, which pictures join as they are scored."""
        if ranking.kind == "phrase":
            save_text_ranking(self._store, ranking)
        else:
            save_ranking(self._store, self._get_signatures(ranking), ranking)

    def delete_ranking(self, ranking: Ranking) -> None:
        """Delete the column of `ranking`."""
        with self._store.transaction(derived=True) as transaction:
            delete_ranking(transaction, ranking)

    def score_pending(self, ranking: Ranking, progress: ProgressCallback = ignore_progress) -> None:
        """Have the model of `ranking` score the pictures that it has not seen, and wait."""
        self._imports.score_pending(self._get_model(ranking), progress)

    def select_top(self, ranking: Ranking, count: int | None) -> RankedRows:
        """Return the `count` best visible pictures under `ranking`, or all with None."""
        table = self._store.table
        signatures = Signatures(self._store.path, table, self._get_model(ranking))
        scores = compute_ranking_scores(signatures, ranking)
        rows = select_top_k(scores, evaluate_query(table), count)
        return RankedRows(rows, scores[rows])

    def get_final_scores(self, table: Table, ranking: Ranking) -> Floats | None:
        """Return the visible pictures' saved scores under `ranking`, or None if any is pending."""
        if get_pending_mask(table, self._get_model(ranking)).any():
            return None
        scores: Floats = table[ranking.column][evaluate_query(table)]
        return scores

    def update_bucket_rankings(self, *buckets: Bucket) -> None:
        """Refit the buckets' stale score columns, and create those of `buckets`."""
        update_bucket_rankings(self._store, [*get_referenced_buckets(self._store.table), *buckets])

    def suggest(self, bucket: Bucket, count: int | None) -> RankedRows | None:
        """Return the `count` likeliest pictures that are neither in `bucket` nor rejected.

        Return None if the bucket has no scored member to learn from.
        """
        if bucket.query:
            raise MediaTableError(f"“{bucket.name}” is a live bucket, which doesn't learn.")
        self.verify_signatures()
        self.update_bucket_rankings(bucket)
        if not (ranking := find_ranking(table := self._store.table, bucket.key)):
            return None
        rows = get_suggested_rows(table, bucket, count)
        return RankedRows(rows, table[ranking.column][rows])

    def find_duplicates(
        self, progress: ProgressCallback = ignore_progress, similar: bool = False
    ) -> DuplicateGroups:
        """Group the copies among the visible pictures, and save the groups as a column.

        `similar` adds bursts and look-alikes.
        """
        self.verify_signatures()
        get_pool, verify_rows = self._context.get_pool, self._pictures.verify_rows
        return find_duplicates(self._store, get_pool, verify_rows, similar, progress)

    def compute_map(self, progress: ProgressCallback = ignore_progress) -> tuple[Ints, Floats]:
        """Save the map's columns. Return the visible rows on it, and their (x, y) coordinates."""
        self.verify_signatures()
        compute_tsne_projection(self._store, progress)
        table = self._store.table
        rows = np.flatnonzero(evaluate_query(table) & ~np.isnan(table[MAP_KEYS[0]]))
        return rows, np.column_stack([table[key][rows] for key in MAP_KEYS])

    def verify_signatures(self) -> Table:
        """Return the latest table, in which a row whose signature is lost counts as unscored."""
        with self._store.transaction(derived=True) as transaction:
            remove_stale_signatures(transaction, self._store.path)
        return self._store.table

    def _get_model(self, ranking: Ranking) -> ModelInfo:
        return next(m for m in get_known_models(self._store.table) if m.id == ranking.model)

    def _get_signatures(self, ranking: Ranking) -> Signatures:
        return Signatures(self._store.path, self._store.table, self._get_model(ranking))
