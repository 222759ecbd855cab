"""Converting a library's buckets to a training set."""

from pathlib import Path

import numpy as np

from mediatable.concepts.dataset import MAX_PICTURES, MIN_EXAMPLES, Dataset
from mediatable.concepts.registry import select_best_installed_model
from mediatable.errors import MediaTableError
from mediatable.library.entities.buckets import find_bucket, get_buckets
from mediatable.library.entities.models import get_known_models
from mediatable.library.query.parser import evaluate_query
from mediatable.library.similarity.learning import fit_bucket_classifier, get_labelled_rows
from mediatable.library.similarity.signatures import get_best_signatures
from mediatable.library.storage.table import Table
from mediatable.utils.arrays import Bools, Ints
from mediatable.utils.integer_sets import sort_distinct

BACKGROUND_SAMPLE_COUNT = 1000
"""Number of pictures in no bucket that are sampled as negative examples."""


def read_training_set(
    library_path: Path, table: Table, bucket_names: tuple[str, ...], seed: int
) -> tuple[Dataset, str]:
    """Return a training set and its recipe from `table`, the library at `library_path`.

    The classes are `bucket_names` or, if that is empty, all buckets with at least `MIN_EXAMPLES`
    members. `seed` determines which rows are sampled.
    """
    usable_mask = evaluate_query(table, "not is:failed and not is:offline and not is:predicted")
    static_buckets = [bucket for bucket in get_buckets(table) if not bucket.query]
    buckets = list(dict.fromkeys(find_bucket(table, name) for name in bucket_names)) or [
        bucket
        for bucket in static_buckets
        if np.count_nonzero(table[bucket.key] & usable_mask) >= MIN_EXAMPLES
    ]
    if not buckets or not set(buckets) <= set(static_buckets):
        raise MediaTableError(
            f"Training needs a bucket of at least {MIN_EXAMPLES} pictures, and not a live one. "
            f"Requested buckets: {', '.join(bucket_names) or 'all'}."
        )
    rng = np.random.default_rng(seed)
    max_rows_per_label = (MAX_PICTURES - BACKGROUND_SAMPLE_COUNT) // (2 * len(buckets))

    def sample_rows(mask: Bools, count: int) -> Ints:
        return rng.permutation(np.flatnonzero(mask & usable_mask))[:count]

    label_masks = [table[key] for bucket in buckets for key in (bucket.key, bucket.rejected_key)]
    background_rows = sample_rows(~np.logical_or.reduce(label_masks), BACKGROUND_SAMPLE_COUNT)
    rows = sort_distinct(
        background_rows, *(sample_rows(mask, max_rows_per_label) for mask in label_masks)
    )
    targets = np.column_stack([np.where(table[bucket.key][rows], 1, -1) for bucket in buckets])
    # An unlabelled picture may be a member. Probable members get target 0, which training ignores.
    if signatures := get_best_signatures(library_path, table):
        background_rows = signatures.filter_rows(background_rows)
        for target, bucket in zip(targets.T, buckets, strict=True):
            member_rows, rejected_rows = get_labelled_rows(table, signatures, bucket)
            if len(member_rows) and len(background_rows) > 10 * MIN_EXAMPLES:
                weights, bias = fit_bucket_classifier(signatures, member_rows, rejected_rows)
                logits = signatures.read_unit_vectors(background_rows) @ weights + bias
                target[np.isin(rows, background_rows[logits > max(-1, np.median(logits))])] = 0
    dataset = Dataset(
        tuple(bucket.name for bucket in buckets),
        table.get_paths(rows),
        targets.astype(np.int8),
        [()] * len(rows),
        "a library's buckets",
        seconds=np.nan_to_num(table["keyframe"][rows]).tolist(),
    )
    return dataset, get_default_recipe(table)


def get_default_recipe(table: Table) -> str:
    """Return the recipe of the best installed network that `table` uses, else the default."""
    return select_best_installed_model({model.kind for model in get_known_models(table)})
