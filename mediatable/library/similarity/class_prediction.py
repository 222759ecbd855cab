"""Predicting one of several classes for each picture, from the classes' names and members."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mediatable.library.entities.buckets import get_confirmed_mask
from mediatable.library.entities.categories import Answers, Category, read_answers
from mediatable.library.entities.rankings import Ranking
from mediatable.library.similarity.scoring import sample_evenly, select_top_k
from mediatable.library.similarity.signatures import Signatures
from mediatable.library.storage.table import Table
from mediatable.utils.arrays import Bools, Floats, Ints
from mediatable.utils.integer_sets import sort_distinct
from mediatable.utils.parallel import ProgressCallback, ignore_progress, parallel_map
from mediatable.vision.categorization import CategorizationSample, SampleFit
from mediatable.vision.categorizer import Categorizer

MIN_RANDOM_SAMPLE_COUNT, RANDOM_SAMPLE_COUNT_PER_CLASS = 4000, 20
MAX_EXAMPLE_COUNT = 4000
"""The number of members that join the random sample, in equal parts from each class."""


class ClassPredictions(NamedTuple):
    """Predictions for `rows`. The class after the last one is "none of these"."""

    rows: Ints
    classes: Ints
    confidences: Floats
    member_probabilities: Floats
    """The summed probability of the classes that a row is in."""


class ClassFit(NamedTuple):
    """The `answers` and leave-one-out `probabilities` of the rows of a `ClassPredictor`."""

    answers: Answers
    probabilities: Floats
    sample_fit: SampleFit


class ClassPredictor:
    """Fits `categories` to a sample of `rows`, which must have `signatures`.

    Each class has one of `phrases`, unless there are none. Confirmed members are examples even if
    they are not among `rows`. Refitting takes a time that does not grow with the library.
    """

    def __init__(
        self,
        table: Table,
        signatures: Signatures,
        rows: Ints,
        categories: Sequence[Category],
        phrases: Sequence[Ranking],
    ) -> None:
        self.signatures, self.rows = signatures, rows
        is_requested = np.zeros(table.row_count, bool)
        is_requested[rows] = True
        # A row's key does not depend on the row count, so the order is the same in each session.
        keys = np.random.default_rng(0).random(table.row_count, np.float32)
        count = max(MIN_RANDOM_SAMPLE_COUNT, RANDOM_SAMPLE_COUNT_PER_CLASS * len(categories))
        self.random_rows = select_top_k(keys, is_requested, count)
        """A uniform sample of `rows`, in a fixed random order."""
        is_usable = (signatures.norms > 0) & ~table["removed"]
        is_usable[self.random_rows] = False
        examples = [
            sample_evenly(
                np.flatnonzero(get_confirmed_mask(table, category.bucket) & is_usable),
                MAX_EXAMPLE_COUNT // len(categories),
            )
            for category in categories
            if category.bucket
        ]
        self.sample_rows = np.concatenate([self.random_rows, sort_distinct(rows[:0], *examples)])
        """`random_rows`, and then the examples outside them."""
        self._is_requested = is_requested[self.sample_rows]
        features = signatures.read_unit_vectors(self.sample_rows)
        self._name_weights = np.zeros((features.shape[1], len(categories)), np.float32)
        self._name_biases, name_logits = np.zeros(len(categories), np.float32), None
        if phrases:
            self._name_weights[:] = np.array([phrase.vector for phrase in phrases]).T
            self._name_biases[:] = [phrase.bias for phrase in phrases]
            norms = signatures.norms[self.sample_rows, None]
            name_logits = features @ self._name_weights * norms + self._name_biases
        self._sample = CategorizationSample(features, name_logits)

    def fit(self, table: Table, categories: Sequence[Category]) -> ClassFit:
        """Fit to the answers that `table` holds for `categories`."""
        answers = read_answers(table, categories, self.sample_rows)
        sample_fit = self._sample.fit(*answers)
        return ClassFit(answers, sample_fit.probabilities, sample_fit)

    def create_categorizer(self, fit: ClassFit) -> Categorizer:
        """Return the classifier of any signature that corresponds to `fit`."""
        return self._sample.create_categorizer(
            fit.sample_fit, self._name_weights, self._name_biases
        )

    def predict(
        self,
        table: Table,
        categories: Sequence[Category],
        fit: ClassFit,
        progress: ProgressCallback = ignore_progress,
        use_rejections: bool = True,
    ) -> ClassPredictions:
        """Return the predictions of `fit` for all `rows`.

        With `use_rejections`, a row never gets a class that it is rejected for.
        """

        def summarize(rows: Ints, probabilities: Floats, answers: Answers) -> ClassPredictions:
            member_probabilities = np.einsum("ij,ij->i", probabilities[:, :-1], answers.member_mask)
            if use_rejections:
                probabilities = _exclude_classes(probabilities, answers.rejected_mask)
            classes = probabilities.argmax(axis=1)
            confidences = probabilities[np.arange(len(rows)), classes]
            return ClassPredictions(rows, classes, confidences, member_probabilities)

        def predict_chunk(rows: Ints) -> ClassPredictions:
            probabilities = categorizer.predict_proba(self.signatures.read_codes(rows))
            return summarize(rows, probabilities, read_answers(table, categories, rows))

        sample_part = summarize(self.sample_rows, fit.probabilities, fit.answers)
        parts = [ClassPredictions(*(values[self._is_requested] for values in sample_part))]
        is_other = np.zeros(table.row_count, bool)
        is_other[self.rows], is_other[self.sample_rows] = True, False
        if is_other.any():
            categorizer = self.create_categorizer(fit)
            chunks = list(self.signatures.iterate_chunks(np.flatnonzero(is_other)))
            parts += parallel_map(predict_chunk, chunks, "Categorizing", progress)
        return ClassPredictions(*map(np.concatenate, zip(*parts, strict=True)))


def _exclude_classes(probabilities: Floats, rejected_mask: Bools) -> Floats:
    """Return `probabilities` (n, classes + 1) given that the classes `rejected_mask` are wrong."""
    if not rejected_mask.any():
        return probabilities
    remaining = probabilities.astype(np.float64)
    remaining[:, :-1][rejected_mask] = 0
    remaining[rejected_mask.all(axis=1), -1] = 1
    return np.asarray(remaining / remaining.sum(axis=1, keepdims=True), np.float32)
