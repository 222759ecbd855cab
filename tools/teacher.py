"""Labelling pictures with CLIP, whose heads are fitted to VOC 2007 trainval alone."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mediatable.concepts.recipes import create_clip_recipe
from mediatable.concepts.training.network import fit_heads
from mediatable.sources.datasets import read_dataset
from mediatable.utils.arrays import Floats, Int8s
from mediatable.utils.parallel import ProgressCallback
from tools.feature_cache import load_features

MIN_POSITIVE_SCORE = 0.9
MAX_NEGATIVE_SCORE = 0.3
MAX_NEGATIVE_COSINE = 0.15
SUBJECT_CONCEPTS = ("aeroplane", "bird", "boat", "cat", "cow", "dog", "horse", "sheep", "train")
"""Concepts that a caption would name, so that a low cosine with the name is evidence of absence."""


def assign_targets(scores: Floats, cosines: Floats, concepts: Sequence[str]) -> Int8s:
    """Return 1, -1, or 0 if uncertain, from the heads' `scores` and the names' `cosines`.

    Both are (pictures, concepts). The heads alone take any insect for a bird and any sea for a
    boat, because VOC has few other pictures of them.
    """
    is_contradicted = np.isin(concepts, SUBJECT_CONCEPTS) & (cosines < MAX_NEGATIVE_COSINE)
    is_negative = (scores < MAX_NEGATIVE_SCORE) | is_contradicted
    return np.select([scores > MIN_POSITIVE_SCORE, is_negative], [1, -1]).astype(np.int8)


class Teacher:
    """A labeller that does not depend on the shipped `clip`, which learns from its labels."""

    def __init__(
        self, data_directory: Path, cache_directory: Path | None, progress: ProgressCallback
    ) -> None:
        self.dataset = read_dataset(data_directory / "trainval", "trainval", training=True)
        self._model = create_clip_recipe()
        self._cache_directory, self._progress = cache_directory, progress
        features = load_features(self._model, self.dataset.paths, cache_directory, progress)
        fit_heads(self._model, features, self.dataset.targets, np.random.default_rng(0), progress)

    def label_pictures(self, paths: Sequence[bytes]) -> Int8s:
        """Return the (pictures, concepts) targets of `paths`."""
        model, concepts = self._model, self.dataset.concepts
        features = load_features(model, paths, self._cache_directory, self._progress)
        directions = np.array([model.compute_query_direction(concept) for concept in concepts])
        scores = model.calibration.transform(model.heads.decision_function(features))
        return assign_targets(scores, features @ directions.T, concepts)
