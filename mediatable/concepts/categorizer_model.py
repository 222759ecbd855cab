"""A saved categorizer: a classifier of the signatures of another model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, cast

from mediatable.concepts.base import Model, Prediction
from mediatable.concepts.registry import CATEGORIZER_PART
from mediatable.utils.arrays import Pixels
from mediatable.vision.categorizer import Categorizer
from mediatable.vision.estimator import Estimator, require, store_as

if TYPE_CHECKING:
    from mediatable.media.base import InputSpec


@dataclass
class CategorizerModel(Estimator, part=CATEGORIZER_PART):
    """Scores the classes `concepts`. What their sum lacks of 1 is "none of these"."""

    base: Estimator = field(metadata=store_as("base"))
    categorizer: Categorizer = field(metadata=store_as("categorizer"))
    concepts: tuple[str, ...] = field(metadata=store_as("concepts"))

    @property
    def input_spec(self) -> InputSpec:
        """The size and colour mode in which `predict` takes images."""
        return cast(Model, self.base).input_spec

    def predict(self, pixels: Pixels) -> Prediction:
        """Return the class probabilities and the signature of `pixels`."""
        return self._classify(cast(Model, self.base).predict(pixels))

    def predict_batch(self, images: Sequence[Pixels]) -> list[Prediction]:
        """Return the prediction for each of `images`."""
        return list(map(self._classify, cast(Model, self.base).predict_batch(images)))

    def _classify(self, prediction: Prediction) -> Prediction:
        codes = prediction.signature[None, : len(self.categorizer.weights_)]
        return prediction._replace(scores=self.categorizer.predict_proba(codes)[0, :-1])

    def validate(self) -> None:
        """Raise ValueError if a field is out of range or inconsistent with another."""
        require(hasattr(self.base, "predict"), "a complete model", self.base.part_name)
        class_count = len(self.categorizer.biases_) - 1
        require(len(self.concepts) == class_count, f"{class_count} concepts", len(self.concepts))
