"""The categorizer's mathematics, on Gaussian classes."""

import numpy as np
import pytest

from mediatable.library.similarity.questions import (
    estimate_accuracy,
    interleave_questions,
    select_page,
)
from mediatable.vision.categorization import CategorizationSample
from mediatable.vision.nearest import normalize_rows
from mediatable.vision.ridge import LeaveOneOutRidge

CLASS_COUNT, DIMENSION_COUNT = 5, 64


def generate_collection(sizes, name_noise=0.0):
    """Return codes, labels, and names' weights and biases for the first `CLASS_COUNT` classes."""
    rng = np.random.default_rng(0)
    means = normalize_rows(rng.standard_normal((len(sizes), DIMENSION_COUNT)))
    labels = np.repeat(np.arange(len(sizes)), sizes)
    codes = (100 * means[labels] + rng.normal(0, 15, (len(labels), DIMENSION_COUNT))).astype(
        np.int8
    )
    names = normalize_rows(means + name_noise * rng.standard_normal(means.shape))[:CLASS_COUNT]
    return codes, labels, np.float32(0.09 * names.T), np.full(CLASS_COUNT, -5, np.float32)


def fit_names(codes, name_weights, name_biases):
    sample = CategorizationSample(
        normalize_rows(np.float32(codes)), codes @ name_weights + name_biases
    )
    return sample, sample.fit(*np.zeros((2, len(codes), CLASS_COUNT), bool))


@pytest.mark.parametrize("training_count", [0, 5, 30])
def test_ridge_predicts_each_training_point_from_the_others(training_count):
    rng = np.random.default_rng(0)
    points, targets = rng.random((40, 8), np.float32), rng.random((training_count, 2), np.float32)
    predictions, _ = LeaveOneOutRidge(points, np.arange(40) < training_count, 0.5).fit_predict(
        targets
    )
    for index, point in enumerate(points):
        others = np.setdiff1d(np.arange(training_count), [index])
        gram = points[others].T @ points[others] + 0.5 * np.eye(8)
        expected = point @ np.linalg.solve(gram, points[others].T @ targets[others])
        assert predictions[index] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("sizes", [[60] * 5, [200, 60, 20, 10, 5]])
def test_the_collection_improves_on_inexact_names(sizes):
    codes, labels, *names = generate_collection(sizes, name_noise=0.3)
    zero_shot = np.mean((codes @ names[0]).argmax(axis=1) == labels)
    assert np.mean(fit_names(codes, *names)[1].class_logits.argmax(axis=1) == labels) > zero_shot


def test_an_unnamed_class_is_none_also_outside_the_sample():
    codes, labels, *names = generate_collection([80] * 6)
    sample, fit = fit_names(codes[::2], *names)
    categorizer = sample.create_categorizer(fit, *names)
    assert np.mean(fit.probabilities.argmax(axis=1) == labels[::2]) > 0.97
    assert np.mean(categorizer.predict_proba(codes[1::2]).argmax(axis=1) == labels[1::2]) > 0.95


@pytest.mark.parametrize("count", [1, 2])
def test_a_tiny_collection_has_finite_probabilities(count):
    codes, _, *names = generate_collection([1] * 5)
    assert fit_names(codes[:count], *names)[1].probabilities.sum(axis=1) == pytest.approx(1)


def test_the_interval_is_clopper_pearson_for_a_sample_like_the_rest():
    estimate = estimate_accuracy(np.arange(50) >= 5, np.full(50, 0.9), np.full(99_999, 0.9))
    assert estimate == pytest.approx((0.9, 0.7819, 0.9667, 50), abs=1e-4)
    assert estimate_accuracy(np.arange(50) >= 5, np.full(50, 0.9), np.full(9, 0.99)).accuracy > 0.95


def test_every_tenth_question_is_random():
    rows = np.arange(100)[::-1]
    order = rows[interleave_questions(rows, rows / 100, np.array([70, 200, 50]))]
    assert order[:21].tolist() == [*range(9), 70, *range(9, 18), 50, 18]


def test_a_page_holds_the_confusable_pair():
    probabilities = np.array(
        [[0.99, 0, 0.01], [0, 0.6, 0.4], [0, 0.3, 0.7], [0, 0.8, 0.2], [0, 1, 0]]
    )
    indices, classes = select_page(probabilities, 3)
    assert (indices.tolist(), classes) == ([1, 3, 2], (1, 2))
