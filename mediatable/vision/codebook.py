"""K-means vocabularies: one layer of words, or several, each fitted to the previous residuals."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from mediatable.errors import MediaTableError
from mediatable.utils.arrays import Floats, Ints
from mediatable.utils.parallel import ProgressCallback, get_core_count, ignore_progress
from mediatable.vision.dense_sift import DESCRIPTOR_LENGTH
from mediatable.vision.estimator import Estimator, require_array, require_range, store_as
from mediatable.vision.nearest import find_nearest_centres, fit_k_means, normalize_rows

MAX_WORDS = 50_000
MAX_LAYERS = 4
MAX_ITERATIONS = 12
MIN_ITERATIONS = 3


@dataclass
class Vocabulary(Estimator):
    """A quantiser of local descriptors into visual words."""

    learns_from_pairs = False

    @property
    def size(self) -> int:
        """The number of words."""
        raise NotImplementedError

    @property
    def sample_count(self) -> int:
        """The number of descriptors to sample for `fit`."""
        raise NotImplementedError

    def fit(
        self,
        vectors: Floats,
        rng: np.random.Generator,
        progress: ProgressCallback = ignore_progress,
        warped_vectors: Floats | None = None,
    ) -> Self:
        """Fit to the descriptors `vectors` (n, 128), drawing from `rng`.

        `warped_vectors` (n, 128) describes the same points in a warped image, with NaN where a
        point was not detected again.
        """
        raise NotImplementedError

    def transform(self, vectors: Floats, neighbour_count: int = 1) -> Ints:
        """Return the (n, m) words of `vectors` (n, 128), `neighbour_count` from each layer."""
        raise NotImplementedError


def require_enough_descriptors(vectors: Floats, word_count: int, remedy: str) -> None:
    """Raise MediaTableError, suggesting `remedy`, if `len(vectors) < word_count`."""
    if len(vectors) < word_count:
        raise MediaTableError(
            f"A vocabulary of {word_count:,} words needs at least as many descriptors, and these "
            f"pictures give {len(vectors):,}. Add pictures, reuse a vocabulary, or set {remedy}."
        )


def compute_orthogonal_residuals(vectors: Floats, centres: Floats) -> Floats:
    """Return the component of each row of `vectors` orthogonal to the same row of `centres`."""
    directions = normalize_rows(centres)
    residuals: Floats = vectors - np.einsum("ij,ij->i", vectors, directions)[:, None] * directions
    return residuals


@dataclass
class Codebook(Vocabulary, part="codebook"):
    """A k-means vocabulary; with several layers, the multi-layer orthogonal codebook."""

    word_count: int = field(default=1024, metadata=store_as("words", setting="words"))
    """The number of words in each layer."""
    layer_count: int = field(default=1, metadata=store_as("layers", setting="layers"))

    centres_: Floats = field(init=False, repr=False, metadata=store_as("centres_"))
    """(layer_count * word_count, 128)"""

    @property
    def size(self) -> int:
        """The number of words in all layers."""
        return self.layer_count * self.word_count

    @property
    def sample_count(self) -> int:
        """The number of descriptors to sample for `fit`."""
        return max(100_000, 5 * self.word_count)

    def fit(
        self,
        vectors: Floats,
        rng: np.random.Generator,
        progress: ProgressCallback = ignore_progress,
        warped_vectors: Floats | None = None,
    ) -> Self:
        """Cluster `vectors` (n, 128), and then their residuals for each further layer."""
        require_enough_descriptors(vectors, self.word_count, "fewer words")
        # With few points per word, the centres converge almost immediately.
        iteration_count = min(
            max(len(vectors) // (4 * self.word_count), MIN_ITERATIONS), MAX_ITERATIONS
        )
        layer_centres = []
        for layer in range(1, self.layer_count + 1):
            progress("Clustering", layer - 1, self.layer_count)
            centres = fit_k_means(vectors, self.word_count, rng, iteration_count, get_core_count())
            layer_centres.append(centres)
            if layer < self.layer_count:
                vectors = compute_orthogonal_residuals(
                    vectors, centres[find_nearest_centres(vectors, centres)[:, 0]]
                )
        self.centres_ = np.vstack(layer_centres)
        return self

    def transform(self, vectors: Floats, neighbour_count: int = 1) -> Ints:
        """Return the `neighbour_count` nearest words to `vectors` in each layer.

        Words are numbered consecutively across the layers.
        """
        layer_words = []
        for offset in range(0, self.size, self.word_count):
            centres = self.centres_[offset : offset + self.word_count]
            layer_words.append(
                offset + (nearest := find_nearest_centres(vectors, centres, neighbour_count))
            )
            if offset + self.word_count < self.size:
                vectors = compute_orthogonal_residuals(vectors, centres[nearest[:, 0]])
        return np.hstack(layer_words)

    def validate(self) -> None:
        """Raise ValueError if a field is out of range or inconsistent with another."""
        require_range("words", self.word_count, 1, MAX_WORDS)
        require_range("layers", self.layer_count, 1, MAX_LAYERS)
        require_array(self.centres_, np.float32, self.size, DESCRIPTOR_LENGTH)
