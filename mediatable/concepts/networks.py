"""Models that put linear heads on a pretrained network's features."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from mediatable.concepts.base import Prediction
from mediatable.concepts.onnx_session import OnnxSession
from mediatable.concepts.weights import MOBILENET
from mediatable.media.base import InputSpec
from mediatable.utils.arrays import Floats, Pixels
from mediatable.vision.calibration import SigmoidCalibration
from mediatable.vision.estimator import Estimator, require, require_range, store_as
from mediatable.vision.linear import LinearHeads
from mediatable.vision.whitening import HalfWhitening

STRIDE = 32


def normalize_vector(vector: Floats) -> Floats:
    """Return `vector` scaled to unit norm, unless it is zero."""
    return vector / max(float(np.linalg.norm(vector)), 1e-12)


def convert_to_rgb(pixels: Pixels) -> Pixels:
    """Return `pixels` with three channels."""
    return pixels if pixels.ndim == 3 else np.dstack([pixels] * 3)


@dataclass
class NetworkModel(Estimator):
    """Linear heads on a network: a recipe before training, and a `Model` afterwards."""

    whitening: HalfWhitening = field(metadata=store_as("whitening"))
    heads: LinearHeads = field(default_factory=LinearHeads, metadata=store_as("heads"))
    calibration: SigmoidCalibration = field(
        default_factory=SigmoidCalibration, metadata=store_as("calibration")
    )
    concepts: tuple[str, ...] = field(default=(), metadata=store_as("concepts"))

    @property
    def input_spec(self) -> InputSpec:
        """The size and colour mode in which `predict` takes images."""
        return InputSpec(500)

    def compute_image_features(self, pixels: Pixels) -> Floats:
        """Return the feature vector of `pixels`, of unit norm."""
        raise NotImplementedError

    def compute_batch_features(self, images: Sequence[Pixels]) -> list[Floats]:
        """Return the feature vector of each of `images`."""
        return [self.compute_image_features(pixels) for pixels in images]

    def predict(self, pixels: Pixels) -> Prediction:
        """Return the concept probabilities and the signature of `pixels`."""
        return self._predict_from_features(self.compute_image_features(pixels))

    def predict_batch(self, images: Sequence[Pixels]) -> list[Prediction]:
        """Return the prediction for each of `images`."""
        return list(map(self._predict_from_features, self.compute_batch_features(images)))

    def _predict_from_features(self, features: Floats) -> Prediction:
        scores = self.calibration.transform(self.heads.decision_function(features))
        return Prediction(scores, self.whitening.transform(features))

    def validate(self) -> None:
        """Raise ValueError if a field is out of range or inconsistent with another."""
        class_counts = (len(self.concepts), len(self.heads.biases_), len(self.calibration.biases_))
        require(len(set(class_counts)) == 1, "the same class count in every stage", class_counts)


@dataclass
class MobileNetModel(NetworkModel, part="mobilenet"):
    """MobileNet on the uncropped image, at approximately its own aspect ratio."""

    cell_count: int = field(default=80, metadata=store_as("cells", setting="cells"))
    """The image is resized to about this many cells of 32x32 pixels."""

    @cached_property
    def _session(self) -> OnnxSession:
        return OnnxSession("mobilenet", MOBILENET)

    @cached_property
    def _cell_session(self) -> OnnxSession:
        return OnnxSession("mobilenet-cells", MOBILENET)

    def compute_image_features(self, pixels: Pixels) -> Floats:
        """Return the pooled MobileNet features of `pixels`, of unit norm."""
        return normalize_vector(self._session(self._resize_to_cells(pixels)))

    def compute_cell_features(self, pixels: Pixels) -> Floats:
        """Return (rows, columns, features) terms whose sum is `compute_image_features(pixels)`.

        The last ReLU follows the pooling, so each cell keeps the features that are active overall.
        """
        cells = np.moveaxis(self._cell_session(self._resize_to_cells(pixels))[0], 0, -1)
        totals = np.maximum(cells.sum(axis=(0, 1)), 0)
        features: Floats = cells * (totals > 0) / max(float(np.linalg.norm(totals)), 1e-12)
        return features

    def _resize_to_cells(self, pixels: Pixels) -> Pixels:
        height, width = pixels.shape[:2]
        row_count = min(max(round((self.cell_count * height / width) ** 0.5), 1), self.cell_count)
        column_count = min(
            round(self.cell_count / row_count), round(row_count * width / height) + 1
        )
        resized = np.asarray(
            cv2.resize(pixels, (column_count * STRIDE, row_count * STRIDE)), np.uint8
        )
        return convert_to_rgb(resized)

    def validate(self) -> None:
        """Raise ValueError if a field is out of range or inconsistent with another."""
        super().validate()
        require_range("cells", self.cell_count, 1, 1024)
