"""Calibration of decision values to probabilities."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from mediatable.utils.arrays import Doubles, Floats, Int8s
from mediatable.vision.estimator import Estimator, require_array, store_as

MIN_SLOPE = 0.5


@dataclass
class SigmoidCalibration(Estimator, part="sigmoid"):
    """Platt scaling: a logistic curve for each class."""

    slopes_: Doubles = field(init=False, repr=False, metadata=store_as("slopes_"))
    biases_: Doubles = field(init=False, repr=False, metadata=store_as("biases_"))

    def fit(self, decisions: Doubles, targets: Int8s) -> Self:
        """Fit to held-out `decisions` and `targets` (1, -1, or 0 to ignore), both (n, classes)."""
        from sklearn.linear_model import LogisticRegression

        regressions = [
            LogisticRegression(alpha=0.01).fit(decision[target != 0, None], target[target != 0] > 0)
            for decision, target in zip(decisions.T, targets.T, strict=True)
        ]
        # With very few examples the slope can be negative by chance, which reverses the ranking.
        self.slopes_ = np.maximum([regression.coef_[0, 0] for regression in regressions], MIN_SLOPE)
        self.biases_ = np.array([regression.intercept_[0] for regression in regressions])
        for concept in np.flatnonzero(self.slopes_ == MIN_SLOPE):
            is_labelled = targets[:, concept] != 0
            positive_rate = np.mean(targets[is_labelled, concept] > 0)
            self.biases_[concept] = (
                np.log(positive_rate / (1 - positive_rate))
                - MIN_SLOPE * decisions[is_labelled, concept].mean()
            )
        return self

    def transform(self, decisions: Doubles) -> Floats:
        """Return the probabilities of `decisions`, of shape (..., classes)."""
        odds_against: Doubles = np.exp(-self.biases_ - self.slopes_ * decisions)
        return (1 / (1 + odds_against)).astype(np.float32)

    def validate(self) -> None:
        """Raise ValueError if a field is out of range or inconsistent with another."""
        require_array(self.biases_, np.float64, len(self.biases_))
        require_array(self.slopes_, np.float64, len(self.biases_))
