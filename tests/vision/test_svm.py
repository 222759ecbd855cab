import numpy as np
import pytest
from sklearn.svm import SVC

from mediatable.utils.parallel import ignore_progress
from mediatable.vision.calibration import SigmoidCalibration
from mediatable.vision.intersection import compute_intersection_kernel
from mediatable.vision.svm import IntersectionSvm


def compute_reference_kernel(left, right):
    left, right = left.astype(float), right.astype(float)
    intersections = np.array([np.minimum(row, right).sum(axis=1) for row in left])
    return intersections / np.sqrt(np.outer(left.sum(axis=1), right.sum(axis=1)))


@pytest.fixture(scope="module")
def training_data():
    rng = np.random.default_rng(0)
    labels = np.arange(220) % 11
    rates = rng.gamma(0.3, 4, (1, 1500)) * rng.gamma(8, 1 / 8, (11, 1500))
    counts = rng.poisson(rates[labels]).clip(0, 255).astype(np.uint8)
    targets = np.where(labels[:, None] == np.arange(11), 1, -1).astype(np.int8)
    targets[rng.random(targets.shape) < 0.05] = 0
    counts[-1, :200] = 255  # Above anything in training.
    svm, folds = IntersectionSvm(), np.arange(180) % 3
    held_out_decisions = svm.fit(counts[:180].copy(), targets[:180], folds)
    return svm, counts, targets, folds, held_out_decisions


def compute_reference_decisions(svm, counts, target, train_rows, test_rows):
    level_values, labelled_rows = (
        svm.level_values[svm.level_by_count[counts]],
        train_rows[target[train_rows] != 0],
    )
    reference_svm = SVC(C=svm.penalty, kernel="precomputed").fit(
        compute_reference_kernel(level_values[labelled_rows], level_values[labelled_rows]),
        target[labelled_rows],
    )
    return reference_svm.decision_function(
        compute_reference_kernel(level_values[test_rows], level_values[labelled_rows])
    )


@pytest.mark.parametrize(("shape", "minimum"), [((140, 4500), -500), ((1, 1), 1), ((3, 600), 255)])
def test_intersection_kernel_matches_reference(shape, minimum):
    histograms = np.random.default_rng(1).integers(minimum, 256, shape).clip(0).astype(np.uint8)
    gram = compute_intersection_kernel(
        histograms, histograms.sum(axis=1, dtype=float), ignore_progress
    )
    np.testing.assert_allclose(gram, compute_reference_kernel(histograms, histograms))


def test_lookup_table_matches_kernel_svm(training_data):
    svm, counts, targets, _, _ = training_data
    expected = [
        compute_reference_decisions(svm, counts, target, np.arange(180), np.arange(180, 220))
        for target in targets.T
    ]
    errors = [svm.decision_function(row) for row in counts[180:]] - np.transpose(expected)
    # The only error is from quantising the table to bytes: uniform, for each row that is summed.
    row_sums = svm.level_values[svm.level_by_count[counts[180:]]].sum(axis=1)
    rounding_deviation = np.outer(
        np.sqrt((counts[180:] > 0).sum(axis=1) / 12 / row_sums), svm.scales_
    )
    assert np.abs(errors / rounding_deviation).max() < 4
    assert errors.std() < 0.03 * np.std(expected)


def test_held_out_decisions_exclude_own_fold(training_data):
    svm, counts, targets, folds, held_out_decisions = training_data
    expected = compute_reference_decisions(
        svm, counts, targets[:, 4], np.flatnonzero(folds != 1), np.flatnonzero(folds == 1)
    )
    np.testing.assert_allclose(held_out_decisions[folds == 1, 4], expected, atol=0.005)


def test_calibration_recovers_true_probabilities():
    rng = np.random.default_rng(0)
    decisions = rng.normal(size=(20_000, 2))
    probabilities = 1 / (1 + np.exp(1 - decisions * (3, 1.5)))
    targets = np.where(rng.random(probabilities.shape) < probabilities, 1, -1).astype(np.int8)
    np.testing.assert_allclose(
        SigmoidCalibration().fit(decisions, targets).transform(decisions), probabilities, atol=0.03
    )


def test_calibration_preserves_ranking():
    decisions = np.linspace(-1, 1, 12)[:, None]
    calibration = SigmoidCalibration().fit(
        decisions, np.where(decisions < -0.5, 1, -1).astype(np.int8)
    )
    assert (np.diff(calibration.transform(decisions)[:, 0]) > 0).all()
