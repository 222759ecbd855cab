"""Transductive classification: Gaussian classes with one covariance, fitted to soft labels.

The classes' names give each image a prior, the user's answers fix some labels, and the remaining
labels are re-estimated in rounds. An image's own label never counts towards its probabilities.
"""

from typing import NamedTuple

import numpy as np

from mediatable.utils.arrays import Bools, Floats
from mediatable.utils.foreground import FOREGROUND_GATE
from mediatable.vision.categorizer import (
    EXCLUDED_LOGIT,
    Categorizer,
    compute_log_sum_exp,
    compute_probabilities,
    compute_softmax,
)
from mediatable.vision.outliers import OutlierDetector
from mediatable.vision.ridge import LeaveOneOutRidge

COVARIANCE_SHRINKAGE = 6.0
"""The weight of an isotropic covariance, relative to that of the estimated one. It grows if there
are fewer images than dimensions."""
INITIAL_NAME_WEIGHT, NAME_WEIGHT = 1.4, 0.88
ROUND_COUNT = 4
LIKELIHOOD_WEIGHT, LIKELIHOOD_WEIGHT_WITHOUT_NAMES = 21.0, 34.0
NAME_CENTRING = 0.2
"""The fraction of a name's mean logit that is subtracted: some names are near every image."""
NONE_NAME_LOGIT = -3.0
MEAN_PRIOR_COUNT = 1.3
"""A class mean is shrunk towards the overall mean, which is weighted as this many images."""
BETWEEN_CLASS_FRACTION = 0.9
"""The fraction of the covariance between the classes that is removed from the total one."""
PROPORTION_WEIGHT, PROPORTION_PRIOR_COUNT = 0.2, 3.0
LABEL_SHARPNESS = 1.5
"""The factor from calibrated logits to those of the soft labels."""
RESIDUAL_PENALTY, RESIDUAL_WEIGHT = 0.5, 4.5
"""The regression that spreads the errors on answered images to similar ones."""
DISTILLATION_PENALTY = 0.5


class SampleFit(NamedTuple):
    """A fit to a `CategorizationSample`. The last class is "none of these"."""

    probabilities: Floats
    """(n, classes + 1), leave-one-out."""
    point_weights: Floats
    """(d, classes + 1): with `biases`, the logits of whitened points apart from the names."""
    biases: Floats
    class_logits: Floats
    none_logits: Floats
    """(n,): the log-odds of "none of these" against all classes."""


class CategorizationSample:
    """Unit `features` (n, d) and their `name_logits` (n, classes), prepared for repeated fits."""

    def __init__(self, features: Floats, name_logits: Floats | None) -> None:
        self._centre = features.mean(axis=0)
        centred = features - self._centre
        self._whitening = _fit_whitening(centred)
        self._points = centred @ self._whitening
        self._mean_square = max(float(np.square(self._points).sum() / len(centred)), 1e-12)
        self._points /= self._mean_square**0.5
        self._name_logits = name_logits
        self._detector = None if name_logits is None else OutlierDetector(centred, name_logits)

    def fit(self, member_mask: Bools, rejected_mask: Bools) -> SampleFit:
        """Fit to the answers `member_mask` and `rejected_mask`, both (n, classes).

        An image that is rejected for every class is an example of "none of these".
        """
        points, has_names = self._points, self._name_logits is not None
        is_none = rejected_mask.all(axis=1) & ~member_mask.any(axis=1)
        answers = np.column_stack([member_mask, is_none]).astype(np.float32)
        is_answered = answers.any(axis=1)
        answers = answers[is_answered] / answers[is_answered].sum(axis=1, keepdims=True)
        # An answered image is scored as if its answer were unknown, rejections included.
        exclusions = np.pad(rejected_mask & ~is_answered[:, None], ((0, 0), (0, 1)))
        priors, name_biases = np.zeros(exclusions.shape, np.float32), np.zeros(len(exclusions.T))
        if self._name_logits is None:
            name_biases[-1] = 0 if is_none.any() else EXCLUDED_LOGIT / 2
        else:
            priors[:, :-1], means = self._name_logits, self._name_logits.mean(axis=0)
            name_biases[:] = *(NAME_CENTRING * (means.mean() - means)), NONE_NAME_LOGIT
        priors += name_biases
        priors[exclusions] = EXCLUDED_LOGIT
        labels = compute_softmax(INITIAL_NAME_WEIGHT * priors) * has_names
        ridge = LeaveOneOutRidge(points, is_answered, RESIDUAL_PENALTY)
        weight = LIKELIHOOD_WEIGHT if has_names else LIKELIHOOD_WEIGHT_WITHOUT_NAMES
        for _ in range(1 if is_answered.all() else ROUND_COUNT):
            FOREGROUND_GATE.wait()
            labels[is_answered] = answers
            likelihoods, mean_weights, mean_biases = self._fit_gaussians(labels)
            counts = labels.sum(axis=0) + PROPORTION_PRIOR_COUNT
            biases = weight * mean_biases + PROPORTION_WEIGHT * np.log(counts)
            logits = NAME_WEIGHT * priors + weight * likelihoods + biases
            residuals = RESIDUAL_WEIGHT * (answers - compute_softmax(logits[is_answered]))
            corrections, residual_weights = ridge.fit_predict(residuals)
            logits += corrections
            labels = compute_softmax(LABEL_SHARPNESS * logits)
        class_logits = logits[:, :-1]
        if self._detector:
            none_logits = self._detector.compute_logits(class_logits, answers, is_answered, ridge)
        else:
            none_logits = logits[:, -1] - compute_log_sum_exp(class_logits)
        return SampleFit(
            compute_probabilities(class_logits, none_logits),
            weight * mean_weights + residual_weights,
            biases + NAME_WEIGHT * name_biases.astype(np.float32),
            class_logits,
            none_logits,
        )

    def _fit_gaussians(self, labels: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the discriminant of `labels`: leave-one-out products, its weights and biases.

        The points are whitened by the total covariance. By the Woodbury identity, one small matrix
        turns products with the means into those under the covariance within the classes.
        """
        points, sums, sizes = self._points, labels.T @ self._points, labels.sum(axis=0)
        counts = sizes + np.float32(MEAN_PRIOR_COUNT)
        means = sums / counts[:, None]
        gram = means @ means.T
        fractions = BETWEEN_CLASS_FRACTION * self._mean_square * sizes / len(points)
        mixing = np.linalg.inv(np.eye(len(gram), dtype=np.float32) - fractions[:, None] * gram)
        squared_norms = np.einsum("ij,ij->i", points, points)[:, None]
        products = (points @ sums.T - labels * squared_norms) / (counts - labels)
        return products @ mixing, means.T @ mixing, -(gram @ mixing).diagonal() / 2

    def create_categorizer(
        self, fit: SampleFit, name_weights: Floats, name_biases: Floats
    ) -> Categorizer:
        """Return the linear form of `fit`, for images outside the sample.

        The names' logits are `codes @ name_weights + name_biases`. The detector of "none of these"
        needs neighbours, so a regression on its output stands in for it.
        """
        weights, biases, none_slope = fit.point_weights.copy(), fit.biases.copy(), -1.0
        if self._detector:
            totals = compute_log_sum_exp(fit.class_logits)
            is_open = totals > EXCLUDED_LOGIT / 4
            inputs = np.column_stack([self._points, totals, np.full(len(totals), 10, np.float32)])
            coefficients = LeaveOneOutRidge(inputs, is_open, DISTILLATION_PENALTY).fit_predict(
                fit.none_logits[is_open, None]
            )[1][:, 0]
            weights[:, -1], biases[-1] = coefficients[:-2], 10 * coefficients[-1]
            none_slope = float(coefficients[-2])
        weights = self._whitening @ weights / np.float32(self._mean_square**0.5)
        biases -= self._centre @ weights
        biases[:-1] += NAME_WEIGHT * name_biases
        return Categorizer(weights, NAME_WEIGHT * name_weights, biases, none_slope)


def _fit_whitening(centred: Floats) -> Floats:
    """Return the matrix that whitens the shrunk covariance of `centred` (n, d)."""
    covariance = centred.T @ centred / len(centred)
    variance = max(np.trace(covariance) / len(covariance), 1e-8)
    shrinkage = COVARIANCE_SHRINKAGE * max(1, len(covariance) / len(centred))
    covariance[np.diag_indices_from(covariance)] += shrinkage * variance
    return np.asarray(np.linalg.inv(np.linalg.cholesky(covariance)).T, np.float32)
