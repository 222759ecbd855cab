"""Coding of descriptors as weighted words, and pooling of those into one byte vector per image."""

from dataclasses import dataclass, field

import numpy as np

from mediatable.utils.arrays import Floats, Ints, UInt8s
from mediatable.vision.codebook import Codebook, Vocabulary
from mediatable.vision.estimator import Estimator, require, require_range, store_as
from mediatable.vision.local_descriptors import MAX_LEVELS, Features

CODES_PER_UNIT = 127


@dataclass
class Coding(Estimator, part="hard-coding"):
    """Hard assignment: each word counts once, and counts are summed."""

    def transform(self, vectors: Floats, vocabulary: Vocabulary) -> tuple[Ints, Floats | None]:
        """Return the (n, m) words of `vectors` in `vocabulary`, and None for their weights."""
        return vocabulary.transform(vectors), None

    def validate(self) -> None:
        """Accept any instance: there are no fields."""


@dataclass
class SoftWeighting(Coding, part="soft-weighting"):
    """Weights the words of all layers by ridge regression, to reconstruct the descriptor."""

    neighbour_count: int = field(default=1, metadata=store_as("neighbours", setting="neighbours"))
    """The number of words taken from each layer."""
    ridge_penalty: float = field(default=0.01, metadata=store_as("ridge", setting="ridge"))

    def transform(self, vectors: Floats, vocabulary: Vocabulary) -> tuple[Ints, Floats | None]:
        """Return the words of `vectors` in `vocabulary` and their weights, both (n, m)."""
        assert isinstance(vocabulary, Codebook)
        words = vocabulary.transform(vectors, self.neighbour_count)
        basis = vocabulary.centres_[words]
        gram = basis @ basis.mT + np.float32(self.ridge_penalty) * np.eye(
            words.shape[1], dtype=np.float32
        )
        return words, np.linalg.solve(gram, basis @ vectors[:, :, None])[:, :, 0].astype(np.float32)

    def validate(self) -> None:
        """Raise ValueError if a field is out of range or inconsistent with another."""
        require_range("neighbours", self.neighbour_count, 1, 8)
        require(self.ridge_penalty > 0, "ridge > 0", self.ridge_penalty)


@dataclass
class Pooling(Estimator):
    """Sum pooling of counts, or max pooling of weights, in each region."""

    @property
    def region_count(self) -> int:
        """The number of regions."""
        raise NotImplementedError

    def assign_regions(self, features: Features) -> Ints:
        """Return the (n, m) indices of the regions that contain each of `features`."""
        raise NotImplementedError

    def transform(
        self, features: Features, words: Ints, weights: Floats | None, vocabulary_size: int
    ) -> UInt8s:
        """Pool the (n, m) `words` of `features` into (region_count * vocabulary_size,) bytes.

        Words are counted if `weights` is None; otherwise each bin keeps its largest weight.
        """
        bins = self.assign_regions(features)[:, :, None] * vocabulary_size + words[:, None]
        if weights is None:
            return (
                np.bincount(bins.ravel(), minlength=self.region_count * vocabulary_size)
                .clip(0, 255)
                .astype("u1")
            )
        pooled = np.zeros(self.region_count * vocabulary_size, np.uint8)
        codes = np.rint(weights * CODES_PER_UNIT).clip(0, 255).astype(np.uint8)
        np.maximum.at(pooled, bins.ravel(), np.broadcast_to(codes[:, None], bins.shape).ravel())
        return pooled


@dataclass
class GridPyramid(Pooling, part="grids"):
    """A spatial pyramid: the whole image, then a 2x2 grid, then 4x4, and so on."""

    grid_count: int = field(default=3, metadata=store_as("grids", setting="grids"))

    @property
    def region_count(self) -> int:
        """The number of regions in all grids."""
        return int(4**self.grid_count - 1) // 3

    def assign_regions(self, features: Features) -> Ints:
        """Return the (n, grid_count) region of each of `features` in each grid."""
        grid_sizes = 2 ** np.arange(self.grid_count)
        columns, rows = np.minimum(
            features.coordinates.T[:, :, None] * grid_sizes, grid_sizes - 1
        ).astype(np.int64)
        indices: Ints = (grid_sizes**2 - 1) // 3 + rows * grid_sizes + columns
        return indices

    def validate(self) -> None:
        """Raise ValueError if a field is out of range or inconsistent with another."""
        require_range("grids", self.grid_count, 1, 4)


@dataclass
class ImagePyramid(Pooling, part="levels"):
    """One histogram for each scale at which descriptors were extracted."""

    level_count: int = field(default=1, metadata=store_as("levels", setting="levels"))

    @property
    def region_count(self) -> int:
        """The number of levels."""
        return self.level_count

    def assign_regions(self, features: Features) -> Ints:
        """Return the (n, 1) level of each of `features`."""
        return np.minimum(features.levels, self.level_count - 1)[:, None]

    def validate(self) -> None:
        """Raise ValueError if a field is out of range or inconsistent with another."""
        require_range("levels", self.level_count, 1, MAX_LEVELS)
