"""kNN at six vocabulary sizes, with each data set's vocabulary on each data set."""

import argparse
import os
from collections import defaultdict
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import cv2
import numpy as np
from matplotlib.figure import Figure

from benchmarks.harness import print_row
from benchmarks.papers.features import extract_features, map_on_all_cores
from benchmarks.papers.splits import Classes, read_classes, split_classes
from mediatable.concepts.channels import CodebookChannel
from mediatable.concepts.hyperparameters import apply_settings
from mediatable.concepts.recipes import create_knn_recipe
from mediatable.concepts.training.data_loader import assign_folds
from mediatable.sources.datasets import read_dataset
from mediatable.vision.codebook import Codebook
from mediatable.vision.knn import NearestNeighbours
from mediatable.vision.local_descriptors import Features

VOCABULARY_SIZES = (100, 500, 1000, 5000, 10_000, 50_000)
K_VALUES = {"k = 3": 3, "k cross-validated": 0}
KEYPOINTS = 200

type LabelledFeatures = tuple[list[Features], np.ndarray]


def read_single_class_photos(voc: Path) -> Classes:
    """Return the photos in `voc` that have exactly one class, for classes with at least 60."""
    dataset, classes = read_dataset(voc, None, training=True), defaultdict(list)
    for path, targets in zip(dataset.paths, dataset.targets, strict=True):
        if np.count_nonzero(targets >= 0) == 1 == targets.max():
            classes[dataset.concepts[targets.argmax()]].append(Path(os.fsdecode(path)))
    return {name: files for name, files in classes.items() if len(files) >= 60}


def measure_accuracies(
    channel: CodebookChannel,
    train: LabelledFeatures,
    test: LabelledFeatures,
    rng: np.random.Generator,
) -> list[float]:
    """Return the mean class accuracy in percent on `test`, for each of `K_VALUES`."""
    (counts, labels), (queries, true_labels) = (
        (np.array(map_on_all_cores(channel.pool_features, features)), labels)
        for features, labels in (train, test)
    )
    targets = np.where(labels[:, None] == np.unique(labels), 1, -1).astype(np.int8)
    results = []
    for k in K_VALUES.values():
        (classifier := NearestNeighbours(k)).fit(counts, targets, assign_folds(targets, rng))
        is_correct = (
            np.array([classifier.decision_function(query).argmax() for query in queries])
            == true_labels
        )
        results.append(
            100
            * np.mean([is_correct[true_labels == label].mean() for label in np.unique(true_labels)])
        )
    return results


def plot_accuracies(
    results: dict[tuple[str, str], np.ndarray], names: list[str], file: Path
) -> None:
    """Plot `results`, keyed by (data set, vocabulary source), to `file`, a panel per name."""
    figure = Figure((9, 3.3), layout="constrained")
    for axes, dataset in zip(figure.subplots(1, len(names)), names, strict=True):
        for colour, vocabulary_source in enumerate(names):
            for curve, k, style in zip(
                results[dataset, vocabulary_source].T, K_VALUES, (":", "-"), strict=True
            ):
                axes.plot(
                    VOCABULARY_SIZES,
                    curve,
                    f"C{colour}.{style}",
                    label=f"{vocabulary_source} words, {k}",
                )
        axes.set(xscale="log", title=dataset, xlabel="words", ylim=0)
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("accuracy, %")
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, fontsize=8
    )
    figure.savefig(file, dpi=110)


def main() -> None:
    """Print and plot the accuracy of each vocabulary on each data set."""
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("scene15", "caltech", "voc", "plot"):
        parser.add_argument(name, type=Path)
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    cv2.setNumThreads(0)
    apply_settings(recipe := create_knn_recipe(), {"keypoints": KEYPOINTS})
    datasets = {
        "Scene-15": split_classes(read_classes(arguments.scene15), 50, 50, 0),
        "Caltech-101": split_classes(read_classes(arguments.caltech), 8, 7, 0),
        "VOC": split_classes(read_single_class_photos(arguments.voc), 50, 50, 0),
    }

    def extract_labelled_features(classes: Classes) -> LabelledFeatures:
        labels = np.repeat(np.arange(len(classes)), list(map(len, classes.values())))
        return extract_features(
            recipe, [file for files in classes.values() for file in files]
        ), labels

    datasets = {
        name: list(map(extract_labelled_features, splits.values()))
        for name, splits in datasets.items()
    }
    (channel,), results = recipe.channels, defaultdict(list)
    for vocabulary_source, ((features, labels), _) in datasets.items():
        print(
            vocabulary_source,
            labels.max() + 1,
            "classes",
            len(labels),
            "training pictures",
            flush=True,
        )
        vectors = np.vstack([image_features.vectors for image_features in features])
        for size in VOCABULARY_SIZES:
            channel.vocabulary = Codebook(size).fit(vectors, rng)
            for dataset, splits in datasets.items():
                results[dataset, vocabulary_source].append(
                    measure_accuracies(channel, *splits, rng)
                )
    for (dataset, vocabulary_source), curve in sorted(results.items()):
        print_row(
            f"{dataset}, {vocabulary_source} words",
            *(f"{fixed_k:.1f} / {selected_k:.1f}" for fixed_k, selected_k in curve),
        )
    plot_accuracies(
        {key: np.array(curve) for key, curve in results.items()}, list(datasets), arguments.plot
    )


if __name__ == "__main__":
    main()
