"""Which pictures to ask about, and what the answers to a random sample say about the rest."""

import math
from typing import NamedTuple

import numpy as np

from mediatable.utils.arrays import Bools, Floats, Ints

RANDOM_QUESTION_INTERVAL = 10
"""In a list of questions, one in this many is from the random sample."""
MIN_PAIR_FRACTION = 0.3
"""A page shows two classes if the second holds this fraction of the doubt about the first."""
MIN_ESTIMATE_COUNT = 10
BASE_RISK = 0.01
"""Added to each predicted error probability, since some confident predictions are wrong."""
MIN_CONFIDENCE_QUANTILE = 0.02
"""A sampled picture counts only if it is at least as confident as this quantile of the rest."""


class AccuracyEstimate(NamedTuple):
    """The fraction of the unanswered pictures that is predicted right, with a 95% interval."""

    accuracy: float
    lower: float
    upper: float
    sample_count: int
    """The number of answers to random questions that it rests on."""

    def __str__(self) -> str:
        return (
            f"About {self.accuracy:.0%} of the rest is right (95% interval "
            f"{self.lower:.0%} to {self.upper:.0%}, from {self.sample_count:,} random answers)."
        )


def estimate_accuracy(
    is_correct: Bools, sample_confidences: Floats, remaining_confidences: Floats
) -> AccuracyEstimate | None:
    """Return the estimate from a random sample of predictions, or None if it is too small.

    Review removes doubtful pictures, so those that remain are easier than the sample was. The
    sample therefore counts as many of them as would hold the same expected number of errors, and
    the interval is Clopper and Pearson's for that count, rounded outwards to whole pictures.
    """
    from scipy.special import betaincinv

    if len(is_correct) < MIN_ESTIMATE_COUNT or not len(remaining_confidences):
        return None
    mask = sample_confidences >= np.quantile(remaining_confidences, MIN_CONFIDENCE_QUANTILE)
    error_count, remaining_count = np.count_nonzero(~is_correct[mask]), len(remaining_confidences)
    count = (1 + BASE_RISK - sample_confidences[mask]).sum() / (
        1 + BASE_RISK - remaining_confidences.mean()
    )
    correct_count = max(float(count) - error_count, 1e-3)
    lower = betaincinv(correct_count, error_count + 1, 0.025)
    upper = betaincinv(correct_count + 1, error_count, 0.975) if error_count else 1
    return AccuracyEstimate(
        float(correct_count / (correct_count + error_count)),
        math.floor(lower * remaining_count) / remaining_count,
        math.ceil(upper * remaining_count) / remaining_count,
        len(is_correct),
    )


def interleave_questions(rows: Ints, confidences: Floats, random_rows: Ints) -> Ints:
    """Return the indices that put `rows` least confident first, with `random_rows` among them."""
    positions = np.empty(len(rows))
    positions[np.argsort(confidences, kind="stable")] = np.arange(len(rows))
    indices = np.full(max(rows.max(initial=0), random_rows.max(initial=0)) + 1, -1)
    indices[rows] = np.arange(len(rows))
    random_indices = indices[random_rows][indices[random_rows] >= 0]
    random_positions = (RANDOM_QUESTION_INTERVAL - 1) * np.arange(1, len(random_indices) + 1) - 0.5
    positions[random_indices] = np.minimum(positions[random_indices], random_positions)
    return np.argsort(positions, kind="stable")


def select_page(probabilities: Floats, page_size: int) -> tuple[Ints, tuple[int, ...]]:
    """Return up to `page_size` indices into `probabilities` (n, classes), and their classes.

    They are the most doubtful pictures of the class, or confusable pair, that is expected to hold
    the most errors among that many.
    """
    classes, doubts = probabilities.argmax(axis=1), 1 - probabilities.max(axis=1)
    order = np.lexsort((-doubts, classes))
    ranks = np.arange(len(order)) - np.searchsorted(classes[order], classes[order])
    top = order[ranks < page_size]
    first = int(np.bincount(classes[top], doubts[top] + 1e-9).argmax())
    confusions = probabilities[top[classes[top] == first]].sum(axis=0)
    confusions[first] = 0
    is_pair = confusions.max() >= MIN_PAIR_FRACTION * confusions.sum()
    candidates = top[np.isin(classes[top], [first, confusions.argmax() if is_pair else first])]
    indices = candidates[np.argsort(-doubts[candidates], kind="stable")[:page_size]]
    indices = indices[np.argsort(classes[indices] != first, kind="stable")]
    return indices, tuple(dict.fromkeys(classes[indices].tolist()))
