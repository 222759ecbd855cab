"""Evaluating a model on labelled pictures."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

import numpy as np

from mediatable.api.scoring import Result, score_files
from mediatable.concepts.dataset import MAX_PICTURES, Dataset
from mediatable.concepts.evaluation import (
    compute_average_precision,
    compute_precision_recall_curve,
    compute_retrieval_scores,
)
from mediatable.concepts.registry import DEFAULT_MODEL, ModelInfo
from mediatable.errors import MediaTableError
from mediatable.sources.datasets import read_dataset, read_groups
from mediatable.sources.weights import ensure_model
from mediatable.utils.arrays import Doubles, Floats, Ints
from mediatable.utils.files import AnyPath, as_path
from mediatable.utils.parallel import ProgressCallback, ignore_progress
from mediatable.vision.inverted import WordMatcher
from mediatable.vision.nearest import normalize_rows


@dataclass(frozen=True)
class Evaluation:
    """The classification metrics that `evaluate` returns."""

    average_precision: dict[str, float]
    """The average precision of each concept that is in both the model and the data set."""
    positives: dict[str, int]
    protocol: str
    unreadable: dict[Path, str]
    curves: dict[str, tuple[Doubles, Doubles]] = field(repr=False)
    """The (recall, precision) arrays of each concept."""
    confusion: dict[str, dict[str, int]] = field(repr=False)
    """Counts by true class and then predicted concept; empty unless every picture has one class."""

    @property
    def mean_average_precision(self) -> float:
        """The mean of `average_precision` over the concepts."""
        return float(np.mean(list(self.average_precision.values())))

    @property
    def class_accuracy(self) -> dict[str, float]:
        """The fraction of each class that is predicted correctly."""
        return {name: row[name] / sum(row.values()) for name, row in self.confusion.items()}

    @property
    def accuracy(self) -> float | None:
        """The unweighted mean of `class_accuracy`, or None if `confusion` is empty."""
        return float(np.mean(list(self.class_accuracy.values()))) if self.confusion else None

    def draw_curves(self, file: AnyPath) -> None:
        """Plot the precision–recall curves to `file`, as SVG, PNG or PDF by its extension."""
        from mediatable.api.plots import draw_curves

        draw_curves(self.curves, self.average_precision, self.protocol, as_path(file))


@dataclass(frozen=True)
class Retrieval:
    """The retrieval metrics that `evaluate_retrieval` returns."""

    kentucky_score: float
    """The mean number of a query's four best matches, itself included, that are in its group."""
    mean_average_precision: float
    queries: int
    unreadable: dict[Path, str]


def _score_first_shots(
    dataset: Dataset, model: ModelInfo, workers: int | None, progress: ProgressCallback
) -> Iterator[Result]:
    """Yield one result for each file: for a video, its first shot, as in training."""
    results = score_files(((path, "") for path in dataset.paths), model, workers)
    for completed, (_, shots) in enumerate(groupby(results, lambda result: result.path), 1):
        progress("Scoring", completed, len(dataset.paths))
        yield next(shots)


def _score_dataset(
    dataset: Dataset, model: ModelInfo, workers: int | None, progress: ProgressCallback
) -> tuple[Dataset, list[Result], dict[Path, str]]:
    """Return the readable subset of `dataset`, its results, and the error for each other path."""
    results = list(_score_first_shots(dataset, model, workers, progress))
    rows = [row for row, result in enumerate(results) if not result.error]
    unreadable = {result.path: result.error for result in results if result.error}
    return dataset.subset(rows), [results[row] for row in rows], unreadable


def evaluate(
    data: AnyPath,
    model: AnyPath = DEFAULT_MODEL,
    *,
    split: str | None = None,
    workers: int | None = None,
    progress: ProgressCallback = ignore_progress,
) -> Evaluation:
    """Measure the average precision of `model` on `data`, a VOC or class directory tree.

    Accuracy is included if every picture has one class. `split` names the list or subdirectory to
    use, and `workers` is the number of scoring threads.
    """
    dataset = read_dataset(as_path(data), split, training=False)
    model_info = ensure_model(model, progress)
    if not set(model_info.concepts) & set(dataset.concepts):
        raise MediaTableError(
            f"{as_path(data)} has none of the model's concepts, which are: "
            f"{', '.join(model_info.concepts)}."
        )
    dataset, results, unreadable = _score_dataset(dataset, model_info, workers, progress)
    scores = np.array([result.values for result in results])
    dataset_targets = dict(zip(dataset.concepts, dataset.targets.T, strict=True))
    targets = {
        name: dataset_targets[name]
        for name in model_info.concepts
        if name in dataset_targets and 1 in dataset_targets[name]
    }
    if not targets:
        raise MediaTableError(
            f"No readable picture in {as_path(data)} is labelled with a concept of the model. "
            "Another --split may have labels."
        )
    pairs = {name: (scores[:, model_info.concepts.index(name)], targets[name]) for name in targets}
    predictions: Ints = scores.argmax(axis=1)
    prediction_counts = {
        name: np.bincount(predictions[targets[name] > 0], None, len(model_info.concepts))
        for name in targets
    }
    return Evaluation(
        {
            name: compute_average_precision(*pair, dataset.eleven_point)
            for name, pair in pairs.items()
        },
        {name: int(counts.sum()) for name, counts in prediction_counts.items()},
        f"{dataset.description}, {'11-point' if dataset.eleven_point else 'area'} AP",
        unreadable,
        {name: compute_precision_recall_curve(*pair) for name, pair in pairs.items()},
        {
            name: dict(zip(model_info.concepts, counts.tolist(), strict=True))
            for name, counts in prediction_counts.items()
            if ((dataset.targets > 0).sum(axis=1) == 1).all()
        },
    )


def evaluate_retrieval(
    data: AnyPath,
    model: AnyPath = DEFAULT_MODEL,
    *,
    split: str | None = None,
    workers: int | None = None,
    progress: ProgressCallback = ignore_progress,
) -> Retrieval:
    """Measure similarity search with `model` on `data`, with each picture as the query in turn.

    The groups are class directories or, in a UKBench directory, each four consecutive numbers.
    `split` and `workers` are as in `evaluate`.
    """
    dataset = read_groups(as_path(data), split)
    if len(dataset.paths) > MAX_PICTURES:
        raise MediaTableError(
            f"Retrieval is measured on at most {MAX_PICTURES:,} pictures, "
            f"not {len(dataset.paths):,}."
        )
    model_info = ensure_model(model, progress)
    dataset, results, unreadable = _score_dataset(dataset, model_info, workers, progress)
    if np.bincount(groups := dataset.targets.argmax(axis=1)).max(initial=0) < 2:
        raise MediaTableError(
            f"Retrieval needs a group of at least two readable pictures, and {as_path(data)} "
            "has none."
        )
    codes, words = model_info.split_signatures(np.array([result.signature for result in results]))
    unit_vectors = normalize_rows(codes.astype(np.float32))
    matcher = WordMatcher(words, words, model_info.slots or [0])

    def compute_similarities(row: int) -> Floats:
        return np.asarray(
            matcher(words[[row]])[0] if model_info.slots else unit_vectors @ unit_vectors[row]
        )

    return Retrieval(*compute_retrieval_scores(compute_similarities, groups, progress), unreadable)
