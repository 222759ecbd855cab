"""Bucket classifiers: ridge regression from signatures to members and rejections."""

import threading
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import xxhash

from mediatable.library.entities.buckets import Bucket, get_buckets, get_confirmed_mask
from mediatable.library.entities.rankings import COLUMN_PREFIXES, Ranking, get_rankings
from mediatable.library.query.parser import evaluate_query
from mediatable.library.similarity.scoring import (
    delete_ranking,
    get_orphaned_rankings,
    sample_evenly,
    save_ranking,
    select_top_k,
)
from mediatable.library.similarity.signatures import Signatures, get_best_signatures
from mediatable.library.storage.store import Store
from mediatable.library.storage.table import Table
from mediatable.utils.arrays import Floats, Ints
from mediatable.utils.integer_sets import subtract_sets
from mediatable.utils.text import normalize_case

MAX_LABELLED_SAMPLE_COUNT = 300
"""Limit on members, and separately on rejections. Larger sets are sampled evenly."""
BACKGROUND_SAMPLE_COUNT = 400
"""Number of unlabelled pictures that are used as negative examples."""
LABEL_RIDGE_PENALTY, PSEUDO_LABEL_RIDGE_PENALTY, BACKGROUND_RIDGE_PENALTY = 3.0, 12.0, 30.0
"""Ridge penalty for each kind of sample: a larger one tolerates a larger residual."""
SMALL_SAMPLE_COUNT = 10
"""With fewer members and fewer rejections than this, a classifier also uses pseudo-labels."""
PSEUDO_LABEL_COUNT = 20
"""Number of top-scoring unlabelled pictures that are then treated as members."""
LEAVE_ONE_OUT_COUNT = 16
BACKGROUND_LOGIT, MEMBER_LOGIT = -5, 2
MIN_MARGIN_DEVIATIONS = 4.5
"""A small bucket is assumed to lie at least this many standard deviations above the background."""

_refit_lock = threading.Lock()
"""After an answer, several threads of the window ask for the same refit. Only the first does it."""


class _SampleGroup(NamedTuple):
    """Training rows that share a regression target and a ridge penalty."""

    rows: Ints
    target: int
    ridge_penalty: float


def fit_ridge(features: Floats, targets: Floats, ridge_penalties: Floats) -> tuple[Floats, Floats]:
    """Fit ridge regression from `features` to `targets`, with `ridge_penalties` per sample.

    Return the weights, and leave-one-out predictions for the first `LEAVE_ONE_OUT_COUNT` samples.
    """
    count = min(LEAVE_ONE_OUT_COUNT, len(features))
    right_hand_sides = np.column_stack([targets, np.eye(len(features), count)])
    gram_matrix = features @ features.T + np.diag(ridge_penalties)
    solutions = np.linalg.solve(gram_matrix, right_hand_sides).astype(np.float32)
    leave_one_out = targets[:count] - solutions[:count, 0] / np.diagonal(solutions, 1)
    return solutions[:, 0] @ features, leave_one_out.astype(np.float32)


def _fit_calibrated(signatures: Signatures, groups: list[_SampleGroup]) -> tuple[Floats, float]:
    """Return weights and a bias scaled to logits. `groups` has members first, background last."""
    rows, targets, ridge_penalties = zip(*groups, strict=True)
    sizes, features = list(map(len, rows)), signatures.read_unit_vectors(np.concatenate(rows))
    member_count, background_count = sizes[0], sizes[-1]
    background = features[len(features) - background_count :]
    centre = background.mean(axis=0) if background_count > SMALL_SAMPLE_COUNT else 0 * features[0]
    features -= centre  # Also centres `background`, which is a view.
    weights, leave_one_out = fit_ridge(
        features, np.repeat(targets, sizes), np.repeat(ridge_penalties, sizes)
    )
    # Estimated below the median, because any number of unlabelled members may lie above it.
    deviation = np.ptp(np.percentile(background @ weights, [16, 50])) if background_count else 0
    min_margin = (
        MIN_MARGIN_DEVIATIONS * min(SMALL_SAMPLE_COUNT / member_count, 1) ** 0.25 * deviation
    )
    margin = max(leave_one_out[:member_count].mean(), min_margin, 1e-3)
    weights *= (MEMBER_LOGIT - BACKGROUND_LOGIT) / margin
    return weights, BACKGROUND_LOGIT - float(centre @ weights)


def fit_bucket_classifier(
    signatures: Signatures, member_rows: Ints, rejected_rows: Ints
) -> tuple[Floats, float]:
    """Fit a classifier that separates `member_rows` from `rejected_rows` and unlabelled rows.

    Return weights for the unit vectors of `signatures`, and a bias. A typical member scores
    about 90%.
    """
    unlabelled_mask = signatures.norms > 0
    unlabelled_mask[member_rows], unlabelled_mask[rejected_rows] = False, False
    groups = [
        _SampleGroup(sample_evenly(rows, MAX_LABELLED_SAMPLE_COUNT), target, LABEL_RIDGE_PENALTY)
        for rows, target in ((member_rows, 1), (rejected_rows, 0))
    ]
    background_rows = sample_evenly(np.flatnonzero(unlabelled_mask), BACKGROUND_SAMPLE_COUNT)
    background = _SampleGroup(background_rows, 0, BACKGROUND_RIDGE_PENALTY)
    weights, bias = _fit_calibrated(signatures, [*groups, background])
    if (
        max(len(member_rows), len(rejected_rows)) >= SMALL_SAMPLE_COUNT
        or len(background_rows) < BACKGROUND_SAMPLE_COUNT
    ):
        return weights, bias
    scores = signatures.compute_dot_products(weights) / signatures.norms
    pseudo_labelled_rows = select_top_k(scores, unlabelled_mask, PSEUDO_LABEL_COUNT)
    groups.append(_SampleGroup(pseudo_labelled_rows, 1, PSEUDO_LABEL_RIDGE_PENALTY))
    background = background._replace(rows=subtract_sets(background_rows, pseudo_labelled_rows))
    return _fit_calibrated(signatures, [*groups, background])


def get_labelled_rows(table: Table, signatures: Signatures, bucket: Bucket) -> tuple[Ints, Ints]:
    """Return the confirmed members and the rejected rows of `bucket` that are in `signatures`."""
    return (
        signatures.filter_rows(np.flatnonzero(get_confirmed_mask(table, bucket))),
        signatures.filter_rows(np.flatnonzero(table[bucket.rejected_key])),
    )


def get_referenced_buckets(table: Table, *queries: str) -> list[Bucket]:
    """Return the buckets whose score columns `queries` or a live bucket of `table` may use."""
    buckets = get_buckets(table)
    query_text = normalize_case(
        " ".join([*queries, *(bucket.query for bucket in buckets)]).replace('""', '"')
    )
    return [
        bucket
        for bucket in buckets
        if normalize_case(COLUMN_PREFIXES["bucket"] + bucket.name) in query_text
    ]


def update_bucket_rankings(store: Store, requested_buckets: Iterable[Bucket] = ()) -> None:
    """Refit the stale bucket score columns of `store`, and create those of `requested_buckets`."""
    with _refit_lock:
        _refit_stale_rankings(store, requested_buckets)


def _refit_stale_rankings(store: Store, requested_buckets: Iterable[Bucket]) -> None:
    table = store.table
    if orphaned_rankings := get_orphaned_rankings(table):
        with store.transaction(derived=True) as transaction:
            for ranking in orphaned_rankings:
                delete_ranking(transaction, ranking)
    rankings = {ranking.id: ranking for ranking in get_rankings(table) if ranking.kind == "bucket"}
    keys = {*rankings, *(bucket.key for bucket in requested_buckets if not bucket.query)}
    if not keys or not (signatures := get_best_signatures(store.path, table)):
        return
    for bucket in (bucket for bucket in get_buckets(table) if bucket.key in keys):
        member_rows, rejected_rows = get_labelled_rows(table, signatures, bucket)
        # During an import, refit each time the library doubles: the background sample improves.
        state = signatures.model.id, len(signatures.rows).bit_length(), len(member_rows)
        digest = xxhash.xxh3_64_hexdigest(
            repr(state).encode() + np.r_[member_rows, rejected_rows].tobytes()
        )
        if bucket.key in rankings and rankings[bucket.key].notes["answers"] == digest:
            continue
        if len(member_rows):
            weights, bias = fit_bucket_classifier(signatures, member_rows, rejected_rows)
            model_id, notes = signatures.model.id, {"answers": digest}
            ranking = Ranking(bucket.key, "bucket", model_id, weights.tolist(), bias, notes=notes)
            save_ranking(store, signatures, ranking)
        elif bucket.key in rankings:
            with store.transaction(derived=True) as transaction:
                delete_ranking(transaction, rankings[bucket.key])


def get_suggested_rows(table: Table, bucket: Bucket, count: int | None) -> Ints:
    """Return the `count` top-scoring rows that are neither in `bucket` nor rejected for it."""
    ranking = Ranking(bucket.key, "bucket", "", [])
    unlabelled_mask = evaluate_query(table) & ~table[bucket.key] & ~table[bucket.rejected_key]
    return select_top_k(table[ranking.column], unlabelled_mask, count)
