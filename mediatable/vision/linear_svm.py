"""A linear SVM for each class, on vectors of unit length."""

from dataclasses import dataclass, field

import numpy as np

from mediatable.utils.arrays import Doubles, Floats, Int8s, Ints, UInt8s
from mediatable.utils.parallel import ProgressCallback, ignore_progress, parallel_map
from mediatable.vision.classifier import Classifier
from mediatable.vision.dual_svm import fit_dual_svms
from mediatable.vision.estimator import require_array, store_as
from mediatable.vision.nearest import normalize_rows

BLOCK_ROWS = 512


@dataclass
class LinearSvm(Classifier, part="linear-svm"):
    """One linear SVM for each class, solved in the dual because bins far outnumber images."""

    penalty: float = field(default=10.0, metadata=store_as("penalty", setting="penalty"))
    hellinger: bool = field(default=False, metadata=store_as("hellinger", setting="hellinger"))
    """Whether counts are square-rooted first."""

    weights_: Floats = field(init=False, repr=False, metadata=store_as("weights_"))
    """(bins, classes)"""
    biases_: Doubles = field(init=False, repr=False, metadata=store_as("biases_"))

    @property
    def shape(self) -> tuple[int, int]:
        """The fitted (bin count, class count)."""
        return len(self.weights_), len(self.biases_)

    def _normalize_counts(self, counts: UInt8s) -> Floats:
        values = counts.astype(np.float32)
        return normalize_rows(np.sqrt(values) if self.hellinger else values)

    def fit(
        self,
        counts: UInt8s,
        targets: Int8s,
        folds: Ints,
        progress: ProgressCallback = ignore_progress,
    ) -> Doubles:
        """Fit on the Gram matrix of the normalised `counts`. See `Classifier.fit`."""
        blocks = [slice(start, start + BLOCK_ROWS) for start in range(0, len(counts), BLOCK_ROWS)]
        gram = np.empty((len(counts), len(counts)))

        def fill_gram_block(index: int) -> None:
            block_vectors = self._normalize_counts(counts[blocks[index]])
            for other_block in blocks[: index + 1]:
                gram[blocks[index], other_block] = products = (
                    block_vectors @ self._normalize_counts(counts[other_block]).T
                )
                gram[other_block, blocks[index]] = products.T

        list(
            parallel_map(fill_gram_block, range(len(blocks))[::-1], "Comparing pictures", progress)
        )
        dual_weights, self.biases_, held_out_decisions = fit_dual_svms(
            gram, self.penalty, targets, folds, progress
        )
        self.weights_ = np.zeros((counts.shape[1], targets.shape[1]), np.float32)
        for block in blocks:
            self.weights_ += self._normalize_counts(counts[block]).T @ dual_weights[block].astype(
                np.float32
            )
        return held_out_decisions

    def decision_function(self, counts: UInt8s) -> Doubles:
        """Return the decision value of each class for `counts` (bins,)."""
        decisions: Doubles = self._normalize_counts(counts) @ self.weights_ + self.biases_
        return decisions

    def validate(self) -> None:
        """Raise ValueError if a field is out of range or inconsistent with another."""
        require_array(self.biases_, np.float64, len(self.biases_))
        require_array(self.weights_, np.float32, *self.shape)
