"""A model made of replaceable stages: descriptors, vocabularies, pooling and a classifier."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from mediatable.concepts.base import Prediction
from mediatable.concepts.channels import Channel
from mediatable.media.base import InputSpec
from mediatable.media.resample import resize
from mediatable.utils.arrays import Pixels, UInt8s
from mediatable.vision.calibration import SigmoidCalibration
from mediatable.vision.cells import MAX_WIDTH
from mediatable.vision.classifier import Classifier
from mediatable.vision.descriptors import ImageOctaves
from mediatable.vision.estimator import Estimator, require, require_range, store_as
from mediatable.vision.sketch import CountSketch
from mediatable.vision.svm import IntersectionSvm


@dataclass
class BagOfWords(Estimator, part="bag-of-words"):
    """A bag-of-words pipeline: a recipe before training, and a `Model` afterwards."""

    channels: tuple[Channel, ...] = field(metadata=store_as("channels"))
    classifier: Classifier = field(default_factory=IntersectionSvm, metadata=store_as("classifier"))
    calibration: SigmoidCalibration = field(
        default_factory=SigmoidCalibration, metadata=store_as("calibration")
    )
    sketch: CountSketch = field(default_factory=CountSketch, metadata=store_as("sketch"))
    max_size_pixels: int = field(default=500, metadata=store_as("side", setting="side"))
    halved: bool = field(default=False, metadata=store_as("halved"))
    augment_with_mirror: bool = field(
        default=True, metadata=store_as("mirrored", setting="mirrored")
    )
    """Whether training adds a mirrored view of each image, if the data set is small enough."""
    concepts: tuple[str, ...] = field(default=(), metadata=store_as("concepts"))

    @cached_property
    def input_spec(self) -> InputSpec:
        """The size and colour mode in which `predict` takes images."""
        needs_colour = any(channel.descriptor.needs_colour for channel in self.channels)
        return InputSpec(self.max_size_pixels, needs_colour, self.halved)

    @cached_property
    def min_size_pixels(self) -> int:
        """The smallest image width and height that every descriptor accepts."""
        return int(max(channel.descriptor.min_size_pixels for channel in self.channels))

    @property
    def bin_count(self) -> int:
        """The number of histogram bins in all channels."""
        return sum(channel.bin_count for channel in self.channels)

    def prepare_image(self, pixels: Pixels) -> ImageOctaves:
        """Return the octaves of `pixels`, stretched to at least `min_size_pixels` on each axis."""
        height, width = pixels.shape[:2]
        return ImageOctaves(
            resize(pixels, (max(width, self.min_size_pixels), max(height, self.min_size_pixels)))
        )

    def compute_histogram(self, pixels: Pixels) -> UInt8s:
        """Return the (bin_count,) word counts of `pixels` in all channels."""
        image = self.prepare_image(pixels)
        return np.concatenate([channel.compute_histogram(image) for channel in self.channels])

    def predict(self, pixels: Pixels) -> Prediction:
        """Return the concept probabilities and the signature of `pixels`."""
        counts = self.compute_histogram(pixels)
        scores = self.calibration.transform(self.classifier.decision_function(counts))
        return Prediction(scores, self.sketch.transform(counts))

    def predict_batch(self, images: Sequence[Pixels]) -> list[Prediction]:
        """Return the prediction for each of `images`."""
        return [self.predict(pixels) for pixels in images]

    def validate(self) -> None:
        """Raise ValueError if a field is out of range or inconsistent with another."""
        require_range("side", self.max_size_pixels, self.min_size_pixels, MAX_WIDTH)
        bin_counts = (self.bin_count, self.classifier.shape[0], len(self.sketch.signs_))
        require(len(set(bin_counts)) == 1, "the same bin count in every stage", bin_counts)
        class_counts = (len(self.concepts), self.classifier.shape[1], len(self.calibration.biases_))
        require(len(set(class_counts)) == 1, "the same class count in every stage", class_counts)
