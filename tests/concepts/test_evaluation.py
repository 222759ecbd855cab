import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mediatable.concepts.evaluation import compute_average_precision, compute_retrieval_scores


def compute_reference_average_precision(scores, targets, eleven_point):
    is_positive = [
        target > 0 for _, target in sorted(zip(-scores, targets, strict=True)) if target != 0
    ]
    points = [
        (sum(is_positive[:n]) / sum(is_positive), sum(is_positive[:n]) / n)
        for n in range(1, len(is_positive) + 1)
    ]
    recalls = (
        [n / 10 for n in range(11)]
        if eleven_point
        else [n / sum(is_positive) for n in range(1, sum(is_positive) + 1)]
    )
    return np.mean(
        [max(precision for recall, precision in points if recall >= level) for level in recalls]
    )


@given(st.lists(st.sampled_from([1, 0, -1]), max_size=60), st.booleans())
def test_average_precision_matches_reference(labels, eleven_point):
    targets = np.array([1, *labels], np.int8)
    scores = np.random.default_rng(len(labels)).random(len(targets))
    assert compute_average_precision(scores, targets, eleven_point) == pytest.approx(
        compute_reference_average_precision(scores, targets, eleven_point)
    )


def test_tied_scores_are_independent_of_file_order():
    assert (
        compute_average_precision(np.zeros(4), np.array([1, -1, -1, -1]), eleven_point=False)
        == 0.25
    )


def test_retrieval_includes_query_only_in_kentucky_score():
    coordinates, groups = np.array([0, 1, 5, 2, 3, 9], np.float32), np.array([0, 0, 0, 1, 1, 2])
    kentucky, precision, query_count = compute_retrieval_scores(
        lambda index: -abs(coordinates - coordinates[index]), groups
    )
    assert (kentucky, query_count) == (pytest.approx(9 / 5), 5)
    assert precision == pytest.approx(np.mean([3 / 4, 1 / 2, 2 / 5, 1 / 2, 1]))
