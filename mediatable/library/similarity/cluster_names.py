"""Proposing a distinct name for each cluster, from the pictures that are typical of it."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from mediatable.concepts.vocabulary import Vocabulary
from mediatable.library.entities.fields import get_score_fields
from mediatable.library.similarity.signatures import Signatures
from mediatable.library.storage.table import Table
from mediatable.utils.arrays import Ints
from mediatable.utils.integer_sets import sort_distinct

GROUP_TOP_COUNT = 5
GROUP_WEIGHT = 1.0
"""The weight of the mean of the best logits in a name's group. It keeps a dog from being named
after a flower that dogs are named after."""
MAX_LOGIT_LOSS = 1.0
"""A cluster whose best name is taken gets another only if that fits within this margin."""
MIN_CONCEPT_SCORE = 0.5


def name_from_vocabulary(
    signatures: Signatures, vocabulary: Vocabulary, typical_rows: Sequence[Ints]
) -> list[str]:
    """Return a name in `vocabulary`, numbered if it repeats, for each of `typical_rows`."""
    means = np.array([signatures.read_codes(rows).mean(axis=0) for rows in typical_rows], "f4")
    scores = means @ vocabulary.weights.T + vocabulary.biases
    for group_index in sort_distinct(vocabulary.group_indices):
        group_mask = vocabulary.group_indices == group_index
        top_logits = np.sort(scores[:, group_mask], axis=1)[:, -GROUP_TOP_COUNT:]
        scores[:, group_mask] += GROUP_WEIGHT * top_logits.mean(axis=1, keepdims=True)
    losses = np.minimum(scores.max(axis=1, keepdims=True) - scores, MAX_LOGIT_LOSS)
    assignment = linear_sum_assignment(losses)
    indices = np.where(losses[assignment] < MAX_LOGIT_LOSS, assignment[1], scores.argmax(axis=1))
    return _number_repeats(vocabulary.names[index] for index in indices)


def name_from_concepts(table: Table, typical_rows: Sequence[Ints]) -> list[str]:
    """Return the best concept of each of `typical_rows`, or "cluster N" if none scores well."""
    fields = get_score_fields(table)

    def select_name(number: int, rows: Ints) -> str:
        scores = {f.name: np.nan_to_num(f.get_values(table)[rows]).mean() for f in fields}
        scores[f"cluster {number}"] = MIN_CONCEPT_SCORE
        return max(scores, key=scores.__getitem__)

    return _number_repeats(select_name(*item) for item in enumerate(typical_rows, 1))


def _number_repeats(names: Iterable[str]) -> list[str]:
    """Return `names`, with a number after each that occurred before: dog, dog 2, dog 3."""
    counts, distinct_names = Counter[str](), list[str]()
    for name in names:
        candidate = name
        while candidate in distinct_names:
            counts[name] += 1
            candidate = f"{name} {counts[name] + 1}"
        distinct_names.append(candidate)
    return distinct_names
