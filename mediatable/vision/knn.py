"""K-nearest-neighbour classification of word histograms."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from mediatable.utils.arrays import Doubles, Floats, Int8s, Int32s, Ints, UInt8s
from mediatable.utils.parallel import ProgressCallback, ignore_progress, parallel_map
from mediatable.vision.classifier import Classifier
from mediatable.vision.estimator import require, require_array, require_range, store_as
from mediatable.vision.inverted import InvertedIndex, compute_idf
from mediatable.vision.nearest import normalize_rows

K_CANDIDATES = (1, 3, 5, 7, 11, 15, 21, 31, 45, 63)
TIE_BREAK_WEIGHT = 0.5
"""The weight of the cosine of a class's nearest image. It adds less than one vote."""


@dataclass
class NearestNeighbours(Classifier, part="neighbours"):
    """A kNN classifier on the cosine similarity of word counts, using an inverted index."""

    k: int = field(default=3, metadata=store_as("k", setting="k"))
    """The number of neighbours; 0 selects it by cross-validation."""
    use_idf: bool = field(default=False, metadata=store_as("idf", setting="idf"))
    """Whether words are weighted by inverse document frequency."""

    k_: int = field(init=False, repr=False, metadata=store_as("k_"))
    words_: Int32s = field(init=False, repr=False, metadata=store_as("words_"))
    """(images, slots): the words of each training image, padded with words whose count is zero."""
    counts_: UInt8s = field(init=False, repr=False, metadata=store_as("counts_"))
    class_membership_: UInt8s = field(init=False, repr=False, metadata=store_as("members_"))
    """(images, classes)"""
    word_weights_: Floats = field(init=False, repr=False, metadata=store_as("gains_"))

    @property
    def shape(self) -> tuple[int, int]:
        """The fitted (bin count, class count)."""
        return len(self.word_weights_), self.class_membership_.shape[1]

    @cached_property
    def _index(self) -> InvertedIndex:
        values = normalize_rows(self.counts_ * self.word_weights_[self.words_])
        return InvertedIndex(self.words_, values, len(self.word_weights_))

    def _compute_cosines(self, counts: UInt8s) -> Floats:
        words = np.flatnonzero(counts)[None]
        cosines: Floats = self._index.compute_dot_products(
            words, normalize_rows(counts[words] * self.word_weights_[words])
        )
        return cosines.ravel()

    def _compute_votes(self, cosines: Floats, k_values: tuple[int, ...]) -> Doubles:
        """Return (len(k_values), classes) vote shares from `cosines` to the training images."""
        order = np.argsort(-cosines, kind="stable")
        cumulative_votes = np.cumsum(self.class_membership_[order[: max(k_values)]], axis=0)
        nearest_cosines = cosines[order[self.class_membership_[order].argmax(axis=0)]]
        neighbour_counts = np.minimum(k_values, len(cumulative_votes))
        votes: Doubles = (
            cumulative_votes[neighbour_counts - 1] + TIE_BREAK_WEIGHT * nearest_cosines
        ) / neighbour_counts[:, None]
        return votes

    def fit(
        self,
        counts: UInt8s,
        targets: Int8s,
        folds: Ints,
        progress: ProgressCallback = ignore_progress,
    ) -> Doubles:
        """Index `counts` and select `k_`. See `Classifier.fit`."""
        image_words, bin_count = [np.flatnonzero(row) for row in counts], counts.shape[1]
        self.words_ = np.full((len(counts), max(1, *map(len, image_words))), bin_count, np.int32)
        self.counts_ = np.zeros(self.words_.shape, np.uint8)
        for index, words in enumerate(image_words):
            self.words_[index, : len(words)] = words
            self.counts_[index, : len(words)] = counts[index, words]
        self.word_weights_ = (
            compute_idf(self.words_, bin_count)[:bin_count]
            if self.use_idf
            else np.ones(bin_count, np.float32)
        )
        self.words_ %= bin_count
        self.class_membership_ = (targets > 0).astype(np.uint8)
        k_values = (self.k,) if self.k else K_CANDIDATES
        self.__dict__.pop("_index", None)

        def compute_held_out_votes(index: int) -> Doubles:
            return self._compute_votes(
                np.where(folds == folds[index], -1, self._compute_cosines(counts[index])), k_values
            )

        rows = range(len(counts))
        votes = np.array(
            list(parallel_map(compute_held_out_votes, rows, "Fitting classifiers", progress))
        )
        # If some images have no class, a class must have a majority to be predicted.
        is_correct = np.take_along_axis(
            self.class_membership_, votes.argmax(axis=2), axis=1
        ).astype(bool)
        has_no_class = ~self.class_membership_.any(axis=1, keepdims=True)
        predicts_no_class = (votes.max(axis=2) < 0.5) & has_no_class.any()
        best_index = int(np.where(predicts_no_class, has_no_class, is_correct).sum(axis=0).argmax())
        self.k_ = k_values[best_index]
        return votes[:, best_index]

    def decision_function(self, counts: UInt8s) -> Doubles:
        """Return the vote share of each class for `counts` (bins,)."""
        decisions: Doubles = self._compute_votes(self._compute_cosines(counts), (self.k_,))[0]
        return decisions

    def validate(self) -> None:
        """Raise ValueError if a field is out of range or inconsistent with another."""
        image_count, slot_count = self.words_.shape
        require_array(self.words_, np.int32, image_count, slot_count)
        require_array(self.counts_, np.uint8, image_count, slot_count)
        require_array(self.class_membership_, np.uint8, image_count, self.shape[1])
        require_array(self.word_weights_, np.float32, len(self.word_weights_))
        for word in (self.words_.min(), self.words_.max()):
            require_range("words_", int(word), 0, len(self.word_weights_) - 1)
        require(self.k_ >= 1, "k_ >= 1", self.k_)
