"""Computing the scores of rankings, and maintaining their columns."""

import numpy as np

from mediatable.concepts.registry import ModelInfo
from mediatable.library.entities.rankings import Ranking, get_rankings
from mediatable.library.similarity.signatures import Signatures, compute_norms
from mediatable.library.storage.store import Store
from mediatable.library.storage.table import Table
from mediatable.library.storage.transaction import Transaction
from mediatable.utils.arrays import Bools, Floats, Int8s, Ints, UInt16s
from mediatable.vision.inverted import WordMatcher

WORD_FREQUENCY_SAMPLE_COUNT = 5000
"""Number of rows from which the frequency of each visual word is estimated."""


def compute_ranking_scores(signatures: Signatures, ranking: Ranking) -> Floats:
    """Return each row's score under `ranking`, or NaN for a row that is not in `signatures`."""
    if "words" in ranking.notes:
        return _match_words(signatures, np.array(ranking.notes["words"], np.uint16))
    return ranking.score_products(signatures.compute_dot_products(ranking.vector), signatures.norms)


def _match_words(signatures: Signatures, example_words: UInt16s) -> Floats:
    """Return each row's mean similarity to the lists of visual words in `example_words`."""

    def read_words(rows: Ints) -> UInt16s:
        return signatures.model.split_signatures(signatures.read_signatures(rows))[1]

    sample_words = read_words(sample_evenly(signatures.rows, WORD_FREQUENCY_SAMPLE_COUNT))
    matcher = WordMatcher(example_words, sample_words, signatures.model.slots)
    scores = 0 * signatures.norms
    for rows in signatures.iterate_chunks(signatures.rows):
        scores[rows] = matcher(read_words(rows)).mean(axis=1).clip(0, 1)
    return scores


def sample_evenly(rows: Ints, count: int) -> Ints:
    """Return at most `count` evenly spaced elements of `rows`."""
    return rows if len(rows) <= count else rows[np.arange(count) * len(rows) // count]


def select_top_k(scores: Floats, include_mask: Bools, count: int | None = None) -> Ints:
    """Return the `count` rows of `include_mask` with the highest `scores`, in descending order.

    Rows that score NaN are excluded. A `count` of None returns all the others.
    """
    rows = np.flatnonzero(include_mask[: len(scores)] & ~np.isnan(scores))
    if count is not None and 0 < count < len(rows):
        rows = np.sort(rows[np.argpartition(-scores[rows], count - 1)[:count]])
    return rows[np.argsort(-scores[rows], kind="stable")][:count]


def save_ranking(store: Store, signatures: Signatures, ranking: Ranking) -> None:
    """Save `ranking` and its score column in `store`.

    `signatures` are scored before the library is locked. Only rows whose signatures changed in
    the meantime are scored inside the transaction.
    """
    scores = compute_ranking_scores(signatures, ranking)
    with store.transaction(derived=True) as transaction:
        current = Signatures(store.path, transaction.table, signatures.model)
        padding = (0, len(current.norms) - len(scores))
        previous_norms = np.pad(signatures.norms, padding)
        scores = np.pad(scores, padding) + 0 * current.norms
        changed_rows = np.flatnonzero((current.norms != previous_norms) & (current.norms > 0))
        if len(changed_rows):
            scores[changed_rows] = ranking.score_signatures(
                current.read_codes(changed_rows), current.norms[changed_rows]
            )
        transaction.set_record(ranking.key, ranking.to_record())
        transaction.replace_column(ranking.column, scores)


def delete_ranking(transaction: Transaction, ranking: Ranking) -> None:
    """Delete the record of `ranking` and clear its score column, in `transaction`."""
    transaction.set_record(ranking.key, None)
    transaction.replace_column(ranking.column, np.full(transaction.row_count, np.nan))


def update_rankings(transaction: Transaction, model: ModelInfo, rows: Ints, codes: Int8s) -> None:
    """Score `rows`, whose new signatures are `codes`, in each ranking that uses `model`."""
    for ranking in get_rankings(transaction.table):
        if ranking.model == model.id:
            scores = ranking.score_signatures(codes, compute_norms(codes))
            transaction.set_cells(ranking.column, rows, scores)


def get_orphaned_rankings(table: Table) -> list[Ranking]:
    """Return the rankings stored in `table` whose bucket or model no longer exists."""
    used = {ranking.key for ranking in get_rankings(table)}
    records = table.get_records("ranking")
    return [Ranking.from_record(record) for key, record in records.items() if key not in used]
