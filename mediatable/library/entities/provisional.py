"""Provisional scores, which stand in the active model's columns until it has scored a row.

They come from an embedded preview, from the previous model, or from the file before an edit. A
row's scores are final once the model has a signature for its current file.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from mediatable.concepts.registry import ModelInfo
from mediatable.library.storage.schema import get_norm_key, get_score_key
from mediatable.library.storage.table import Table
from mediatable.library.storage.transaction import Transaction
from mediatable.utils.arrays import Bools, Ints


def get_provisional_mask(table: Table, model: ModelInfo | None, rows: Ints | None = None) -> Bools:
    """Return whether each of `rows`, by default all, has scores of `model` that are not final."""
    read = table.__getitem__ if rows is None else partial(table.take, rows=rows)
    if model is None:
        return np.zeros_like(read("edited"))
    has_scores = ~np.isnan(read(get_score_key(model.id, model.concepts[0])))
    mask: Bools = has_scores & (np.isnan(read(get_norm_key(model.id))) | read("edited"))
    return mask


def can_stand_in(source: ModelInfo, target: ModelInfo) -> bool:
    """Return whether `source` scores every concept of `target`."""
    return set(target.concepts) <= set(source.concepts)


def copy_provisional_scores(transaction: Transaction, source: ModelInfo, target: ModelInfo) -> None:
    """Fill the empty score cells of `target` from those of `source`."""
    if not can_stand_in(source, target):
        return
    table, first_concept = transaction.table, target.concepts[0]
    has_scores = ~np.isnan(table[get_score_key(source.id, first_concept)])
    mask = has_scores & np.isnan(transaction.get_column(get_score_key(target.id, first_concept)))
    for concept in target.concepts if mask.any() else ():
        key, scores = get_score_key(target.id, concept), table[get_score_key(source.id, concept)]
        transaction.replace_column(key, np.where(mask, scores, transaction.get_column(key)))
    if transaction.get_record("model") == target.id:
        # Rows that are provisional for `source` too keep the origin that they have.
        final_rows = np.flatnonzero(mask & ~np.isnan(table[get_norm_key(source.id)]))
        set_score_origin(transaction, final_rows, source.name)


def set_score_origin(transaction: Transaction, rows: Ints | Sequence[int], name: str) -> None:
    """Record `name` as the origin of the provisional scores of `rows`."""
    transaction.set_cells("score-origin", rows, name.encode(errors="replace"))
