"""Ridge regression whose predictions for its own training points are leave-one-out."""

import numpy as np

from mediatable.utils.arrays import Bools, Floats


class LeaveOneOutRidge:
    """A regression with `penalty` on those `points` (n, d) that are in `training_mask`."""

    def __init__(self, points: Floats, training_mask: Bools, penalty: float) -> None:
        self._points, self._training_mask = points, training_mask
        inputs = points[training_mask]
        is_dual = len(inputs) < points.shape[1]  # The smaller of two equivalent systems.
        gram = inputs @ inputs.T if is_dual else inputs.T @ inputs
        inverse = np.linalg.inv(gram + penalty * np.eye(len(gram), dtype=np.float32))
        self._projector = inverse @ inputs if is_dual else inputs @ inverse
        self._leverages = np.einsum("ij,ij->i", self._projector, inputs)[:, None]

    def fit_predict(self, targets: Floats) -> tuple[Floats, Floats]:
        """Fit to `targets` (training points, k). Return the (n, k) predictions and the weights."""
        weights, mask = self._projector.T @ targets, self._training_mask
        predictions = self._points @ weights
        predictions[mask] = (predictions[mask] - self._leverages * targets) / (1 - self._leverages)
        return predictions, weights
