"""A fitted classifier of signatures into several classes and "none of these"."""

from dataclasses import dataclass, field

import numpy as np

from mediatable.utils.arrays import Floats, Int8s
from mediatable.vision.estimator import Estimator, require_array, require_range, store_as

EXCLUDED_LOGIT = -1e4
MIN_RELATIVE_LOGIT = -40
"""Lower probabilities become subnormal in products, which slows a matrix product many times."""


def compute_softmax(logits: Floats) -> Floats:
    """Return the softmax of each row of `logits`."""
    exponentials = np.exp(
        np.maximum(logits - logits.max(axis=1, keepdims=True), MIN_RELATIVE_LOGIT)
    )
    return np.asarray(exponentials / exponentials.sum(axis=1, keepdims=True), np.float32)


def compute_sigmoid(logits: Floats) -> Floats:
    """Return the logistic function of `logits`, without overflow."""
    probabilities: Floats = (1 + np.tanh(logits / 2)) / 2
    return probabilities


def compute_probabilities(class_logits: Floats, none_logits: Floats) -> Floats:
    """Return (n, classes + 1) probabilities, from the log-odds `none_logits` of the last one."""
    is_excluded = class_logits.max(axis=1) < EXCLUDED_LOGIT / 2
    none = np.where(is_excluded, 1, compute_sigmoid(none_logits))[:, None]
    return np.hstack([compute_softmax(class_logits) * (1 - none), none], dtype=np.float32)


@dataclass
class Categorizer(Estimator, part="categorizer"):
    """A multinomial logistic model. Its last output is the log-odds of "none of these"."""

    weights_: Floats = field(metadata=store_as("weights_"))
    """(features, classes + 1), for codes of unit norm."""
    name_weights_: Floats = field(metadata=store_as("name_weights_"))
    """(features, classes), for codes as they are stored."""
    biases_: Floats = field(metadata=store_as("biases_"))
    none_slope_: float = field(metadata=store_as("none_slope_"))
    """The weight of the classes' log-sum-exp in the last output."""

    def predict_proba(self, codes: Int8s) -> Floats:
        """Return the (n, classes + 1) probabilities of `codes` (n, features)."""
        features = codes.astype(np.float32)
        norms = np.sqrt(np.einsum("ij,ij->i", features, features)).clip(min=1)[:, None]
        products = features @ np.hstack([self.name_weights_, self.weights_])
        class_count = self.name_weights_.shape[1]
        logits = products[:, class_count:] / norms + self.biases_
        class_logits = logits[:, :-1] + products[:, :class_count]
        totals = compute_log_sum_exp(class_logits)
        return compute_probabilities(class_logits, logits[:, -1] + self.none_slope_ * totals)

    def validate(self) -> None:
        """Raise ValueError if a field is out of range or inconsistent with another."""
        require_array(self.biases_, np.float32, output_count := len(self.biases_))
        require_array(self.weights_, np.float32, len(self.weights_), output_count)
        require_array(self.name_weights_, np.float32, len(self.weights_), output_count - 1)
        require_range("none_slope_", self.none_slope_, -1e6, 1e6)


def compute_log_sum_exp(logits: Floats) -> Floats:
    """Return the logarithm of the summed exponentials of each row of `logits`."""
    totals: Floats = logits.max(axis=1) - np.log(compute_softmax(logits).max(axis=1))
    return totals
