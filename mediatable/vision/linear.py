"""A linear classifier for each class."""

from dataclasses import dataclass, field

import numpy as np

from mediatable.utils.arrays import Doubles, Floats, Int8s, Ints
from mediatable.utils.parallel import ProgressCallback, ignore_progress
from mediatable.vision.estimator import Estimator, require_array, store_as

RIDGE_ALPHA = 0.5


@dataclass
class LinearHeads(Estimator, part="linear-heads"):
    """One logistic regression for each class."""

    penalty: float = field(default=5.0, metadata=store_as("penalty", setting="penalty"))
    """The inverse regularisation strength C, for features scaled to a total variance of 1."""

    weights_: Floats = field(init=False, repr=False, metadata=store_as("weights_"))
    """(classes, features)"""
    biases_: Doubles = field(init=False, repr=False, metadata=store_as("biases_"))

    def fit(
        self,
        features: Floats,
        targets: Int8s,
        folds: Ints,
        progress: ProgressCallback = ignore_progress,
        sample_weights: Doubles | None = None,
        ridge_weight: float = 0,
    ) -> Doubles:
        """Fit to `features` (n, features) and `targets` (n, classes) of 1, -1, or 0 to ignore.

        `sample_weights` (n,) scale the loss of each image. A ridge regression on the
        targets is added to each head with the factor `ridge_weight`.

        Return the (n, classes) decision values from cross-validation over `folds` (n,).
        """
        from sklearn.linear_model import LogisticRegression, Ridge

        centre = features.mean(axis=0)
        scale = float(np.sqrt(features.var(axis=0).sum())) or 1
        features, held_out_decisions = (features - centre) / scale, np.empty(targets.shape)
        weights, biases = [], []
        for concept, target in enumerate(targets.T):
            progress("Fitting classifiers", concept, targets.shape[1])
            head = LogisticRegression(alpha=1 / self.penalty, max_iter=500)
            for fold in [*np.unique(folds), None]:
                train_mask = folds != fold
                rows = np.flatnonzero(train_mask & (target != 0))
                row_weights = None if sample_weights is None else sample_weights[rows]
                head.fit(features[rows], target[rows] > 0, sample_weight=row_weights)
                held_out_decisions[~train_mask, concept] = (
                    features[~train_mask] @ head.coef_[0] + head.intercept_[0]
                )
            weights.append(head.coef_[0] / scale)
            biases.append(head.intercept_[0] - weights[-1] @ centre)
        self.weights_, self.biases_ = np.array(weights, np.float32), np.array(biases, float)
        if ridge_weight:
            ridge = Ridge(alpha=RIDGE_ALPHA)
            for fold in [*np.unique(folds), None]:
                train_mask = folds != fold
                row_weights = None if sample_weights is None else sample_weights[train_mask]
                ridge.fit(features[train_mask], ridge_weight * targets[train_mask], row_weights)
                coefficients = ridge.coef_.reshape(self.weights_.shape)
                held_out_decisions[~train_mask] += (
                    features[~train_mask] @ coefficients.T + ridge.intercept_
                )
            self.weights_ += coefficients / scale
            self.biases_ += ridge.intercept_ - coefficients @ centre / scale
        return held_out_decisions

    def decision_function(self, features: Floats) -> Doubles:
        """Return the (..., classes) decision values of `features` (..., features)."""
        decisions: Doubles = features @ self.weights_.T + self.biases_
        return decisions

    def validate(self) -> None:
        """Raise ValueError if a field is out of range or inconsistent with another."""
        require_array(self.biases_, np.float64, len(self.biases_))
        require_array(self.weights_, np.float32, len(self.biases_), self.weights_.shape[-1])
