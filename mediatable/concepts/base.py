"""The interface through which images are scored."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from mediatable.utils.arrays import Floats, Int8s, Pixels, UInt8s

if TYPE_CHECKING:  # The decoders must stay out of the window's process.
    from mediatable.media.base import InputSpec

OVERLAY_COLOURS = ((8, 8, 32, 140), (150, 30, 100, 120), (250, 110, 20, 135), (255, 240, 80, 160))
"""The RGBA colour stops of a heat map, from no contribution to the largest."""
MIN_PEAK_INTENSITY = 0.4
"""How far along the colours the peak is for a score of 0, so that an absent concept looks dim."""


class Prediction(NamedTuple):
    """The output of a model for one image."""

    scores: Floats
    """The probability of each concept."""
    signature: Int8s
    """At most 1 KB. The cosine of two signatures increases with the similarity of the images."""


class TextQueryWeights(NamedTuple):
    """A linear scorer for a text query: the sigmoid of `weights @ signature + bias`."""

    weights: list[float]
    bias: float
    related: dict[str, float]
    """The correlation of the query with each concept, from -1 to 1."""


class HeatMap(NamedTuple):
    """Where the score of one concept comes from in one picture."""

    contributions: Floats
    """(rows, columns), over the upright picture: what each cell adds to the score's log-odds."""
    bias: float
    """The log-odds of `score`, less the sum of `contributions`."""
    score: float
    method: str
    """Either `words` or `cells`, which are exact, or `crops`, which is an estimate."""

    @property
    def peak(self) -> tuple[float, float]:
        """The (x, y) of the largest contribution, in fractions of the width and height."""
        row_count, column_count = self.contributions.shape
        row, column = divmod(int(self.contributions.argmax()), column_count)
        return (column + 0.5) / column_count, (row + 0.5) / row_count

    def create_overlay(self) -> UInt8s:
        """Return (rows, columns, 4) RGBA colours, to be stretched over the picture."""
        peak_intensity = MIN_PEAK_INTENSITY + (1 - MIN_PEAK_INTENSITY) * self.score**0.5
        levels = self.contributions * peak_intensity / max(float(self.contributions.max()), 1e-9)
        stops = np.linspace(0, 1, len(OVERLAY_COLOURS))
        channels = [np.interp(levels, stops, values) for values in np.transpose(OVERLAY_COLOURS)]
        return np.dstack(channels).round().astype(np.uint8)


class Model(Protocol):
    """A trained model."""

    concepts: tuple[str, ...]

    @property
    def input_spec(self) -> InputSpec:
        """The size and colour mode in which `predict` takes images."""
        ...

    def predict(self, pixels: Pixels) -> Prediction:
        """Return the concept probabilities and the signature of `pixels`. Thread-safe."""
        ...

    def predict_batch(self, images: Sequence[Pixels]) -> list[Prediction]:
        """Return the prediction for each of `images`, in order. Thread-safe.

        An int8 network quantises a batch as a whole, so results can differ slightly from `predict`.
        """
        ...
