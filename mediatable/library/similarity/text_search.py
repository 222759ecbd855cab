"""Text search, and the order in which its slow model should score rows."""

import time
import unicodedata
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from mediatable.concepts.base import TextQueryWeights
from mediatable.concepts.registry import ModelInfo, get_model_path
from mediatable.errors import MediaTableError
from mediatable.library.entities.buckets import normalize_name
from mediatable.library.entities.models import register_model
from mediatable.library.entities.rankings import Ranking, find_ranking, get_text_searches
from mediatable.library.similarity.learning import fit_ridge
from mediatable.library.similarity.scoring import sample_evenly, save_ranking, select_top_k
from mediatable.library.similarity.search_model import select_search_model
from mediatable.library.similarity.signatures import Signatures, get_best_signatures
from mediatable.library.storage.schema import get_score_key
from mediatable.library.storage.store import Store
from mediatable.library.storage.table import Table
from mediatable.scoring.messages import TextQueryTask
from mediatable.scoring.pool import Pool
from mediatable.utils.arrays import Bools, Floats, Ints
from mediatable.utils.integer_sets import sort_distinct
from mediatable.utils.text import normalize_case

MAX_TEXT_SEARCHES = 100
GOOD_MATCH_SCORE = 0.5
"""A search has a good match if some picture scores at least this."""
TOP_SAMPLE_COUNT, UNIFORM_SAMPLE_COUNT = 300, 500
"""Training rows for the regression in `prioritize_rows`: top-scoring, and evenly sampled."""
RIDGE_PENALTY = 2.0
HALF_WEIGHT_SAMPLE_COUNT = 64
"""With this many training rows the regression has half its full weight, which is about the weight
of the prior from related concepts."""
CONCEPT_INVERSE_TEMPERATURE = 10


def normalize_search_text(text: str) -> str:
    """Return `text` in NFKC form with whitespace collapsed. It must contain a letter or digit."""
    if not any(map(str.isalnum, text)):
        raise MediaTableError(f"Give some words to search for: {text!r} has no letter or digit.")
    return normalize_name(unicodedata.normalize("NFKC", text), "A search")


def make_text_ranking(table: Table, text: str, get_pool: Callable[[], Pool]) -> Ranking:
    """Return the ranking for `text`, calling `get_pool` to encode it only if `table` has none."""
    model, text = select_search_model(table), normalize_search_text(text)
    stored_ranking = find_ranking(table, _get_phrase_id(text))
    if stored_ranking and stored_ranking.model == model.id:
        return stored_ranking
    return encode_phrase(model, text, get_pool)


def encode_phrase(
    model: ModelInfo, text: str, get_pool: Callable[[], Pool], is_class: bool = False
) -> Ranking:
    """Return the ranking of `model` for `text`. `is_class` is as in `encode_text`."""
    model.check_weights()
    task = TextQueryTask(0, text, str(get_model_path(model.source)), is_class)
    weights, bias, related = TextQueryWeights(**get_pool().run_task(task))
    return Ranking(
        _get_phrase_id(text), "phrase", model.id, weights, bias, text, {"hints": related}
    )


def _get_phrase_id(text: str) -> str:
    return f"phrase/{normalize_case(text)}"


def save_text_ranking(store: Store, ranking: Ranking) -> None:
    """Save `ranking` in `store` as the most recent text search, and register its model."""
    with store.transaction(derived=True) as transaction:
        ranking_ids = {ranking.id, *(search.id for search in get_text_searches(transaction.table))}
        if len(ranking_ids) > MAX_TEXT_SEARCHES:
            raise MediaTableError(
                f"Cannot save “{ranking.text}”: a library keeps at most {MAX_TEXT_SEARCHES} "
                "searches. Remove one."
            )
        register_model(transaction, model := select_search_model(transaction.table, ranking))
    timestamped_ranking = replace(ranking, notes=ranking.notes | {"asked": time.time()})
    save_ranking(store, Signatures(store.path, store.table, model), timestamped_ranking)


def format_match_warning(ranking: Ranking, scores: Floats) -> str:
    """Return a message if none of `scores` is a good match for the search `ranking`, else ""."""
    if (scores >= GOOD_MATCH_SCORE).any():
        return ""
    return f"Nothing matches “{ranking.text}” well."


def prioritize_rows(
    library_path: Path,
    table: Table,
    model: ModelInfo,
    ranking: Ranking,
    pending_mask: Bools,
    count: int,
) -> Ints:
    """Return the `count` rows of `pending_mask` that `model` is predicted to rank highest.

    The prediction comes from a faster model: at first from its scores for concepts related to the
    text of `ranking`, then increasingly from a regression on its signatures.
    """
    if not (signatures := get_best_signatures(library_path, table, excluded_model=model)):
        return np.zeros(0, np.int64)
    similarities = {name: value for name, value in ranking.notes["hints"].items() if value > 0}
    prior = np.full(table.row_count, 1e-9, np.float32)
    for concept in similarities.keys() & set(signatures.model.concepts):
        scores = np.nan_to_num(table[get_score_key(signatures.model.id, concept)])
        prior += np.float32(np.exp(CONCEPT_INVERSE_TEMPERATURE * similarities[concept])) * scores
    priorities = _compute_z_scores(np.log(prior)) * max(similarities.values(), default=0) ** 2
    text_scores = table[ranking.column] + 0 * signatures.norms
    if len(scored_rows := np.flatnonzero(~np.isnan(text_scores))) > 1:
        top_rows = select_top_k(text_scores, np.ones(table.row_count, bool), TOP_SAMPLE_COUNT)
        rows = sort_distinct(top_rows, sample_evenly(scored_rows, UNIFORM_SAMPLE_COUNT))
        features, targets = signatures.read_unit_vectors(rows), np.log(text_scores[rows] + 1e-2)
        ridge_penalties = np.full(len(rows), RIDGE_PENALTY, np.float32)
        weights, _ = fit_ridge(
            features - features.mean(axis=0), targets - targets.mean(), ridge_penalties
        )
        predictions = np.nan_to_num(signatures.compute_dot_products(weights) / signatures.norms)
        regression_weight = len(rows) / (len(rows) + HALF_WEIGHT_SAMPLE_COUNT)
        priorities += _compute_z_scores(predictions) * regression_weight
    return select_top_k(priorities, pending_mask, count)


def _compute_z_scores(values: Floats) -> Floats:
    z_scores: Floats = (values - values.mean()) / (values.std() + np.float32(1e-9))
    return z_scores
