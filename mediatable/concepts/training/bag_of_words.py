"""Fitting a bag of words: first its vocabularies, then the classifier on their histograms."""

from collections.abc import Callable

import numpy as np
from threadpoolctl import threadpool_limits

from mediatable.concepts.bag_of_words import BagOfWords
from mediatable.concepts.channels import CodebookChannel, ForestChannel
from mediatable.concepts.dataset import Dataset
from mediatable.concepts.training.augmentation import View, create_mirrored_view
from mediatable.concepts.training.codebook import fit_codebook
from mediatable.concepts.training.data_loader import DataLoader, assign_folds
from mediatable.concepts.training.forest import fit_forests
from mediatable.errors import MediaTableError
from mediatable.utils.arrays import Int8s, Pixels, UInt8s
from mediatable.vision.local_descriptors import KeypointSift

MAX_MIRRORED_IMAGES = 6_000
MAX_BINS = 1 << 21
MAX_HISTOGRAM_BYTES = 8 << 30

type ViewFactory = Callable[[Dataset, int, Pixels, np.random.Generator], list[View]]
"""Returns the training views of the image at a row of a data set."""


def fit_bag_of_words(model: BagOfWords, loader: DataLoader, has_vocabulary: bool) -> None:
    """Fit `model` in place to the images of `loader`.

    If `has_vocabulary`, the vocabularies are not refitted.
    """
    image_count = len(loader.dataset.paths)
    view_count = 2 if model.augment_with_mirror and image_count <= MAX_MIRRORED_IMAGES else 1
    if (
        model.bin_count > MAX_BINS
        or model.bin_count * image_count * view_count > MAX_HISTOGRAM_BYTES
    ):
        raise MediaTableError(
            f"{model.bin_count:,} bins for each of {image_count:,} pictures are too many. "
            "Set fewer words or regions."
        )

    def create_views(
        dataset: Dataset, row: int, pixels: Pixels, rng: np.random.Generator
    ) -> list[View]:
        mirrored = [create_mirrored_view(pixels, rng) for _ in range(1, view_count)]
        return [View(image, dataset.targets[row]) for image in (pixels, *mirrored)]

    with threadpool_limits(1):  # parallel_map already runs one thread per core.
        if not has_vocabulary:
            _fit_vocabularies(model, loader)
        fit_classifier(model, loader, create_views, view_count)


def _fit_vocabularies(model: BagOfWords, loader: DataLoader) -> None:
    if forest_channels := [
        channel for channel in model.channels if isinstance(channel, ForestChannel)
    ]:
        fit_forests(model, forest_channels, loader)
    for channel in model.channels:
        if isinstance(channel, CodebookChannel):
            fit_codebook(model, channel, loader)


def fit_classifier(
    model: BagOfWords, loader: DataLoader, create_views: ViewFactory, max_view_count: int
) -> None:
    """Fit the sketch, classifier and calibration of `model` in place to views of `loader`'s images.

    `create_views` returns at most `max_view_count` views of each image.
    """

    def compute_histograms(row: int, pixels: Pixels) -> list[tuple[UInt8s, Int8s, bool]]:
        views = create_views(dataset, row, pixels, np.random.default_rng([loader.seed, row]))
        return [
            (model.compute_histogram(view.pixels), view.targets, view.is_cropped) for view in views
        ]

    dataset, labels = loader.dataset, list[tuple[int, Int8s, bool]]()
    counts = np.empty((len(dataset.paths) * max_view_count, model.bin_count), np.uint8)
    for index, results in enumerate(loader.map_images(compute_histograms, "Counting words")):
        for histogram, view_targets, is_cropped in results:
            counts[len(labels)] = histogram
            labels.append((index, view_targets, is_cropped))
    counts = counts[: len(labels)]
    image_indices, targets, cropped_mask = map(np.array, zip(*labels, strict=True))
    # The views of an image share a fold; otherwise calibration is overconfident.
    folds = assign_folds(loader.dataset.targets, loader.rng)[image_indices]
    descriptor = model.channels[0].descriptor
    level_count = descriptor.level_count if isinstance(descriptor, KeypointSift) else 1
    model.sketch.fit(counts, loader.rng, level_count)
    held_out_decisions = model.classifier.fit(counts, targets, folds, loader.progress)
    model.calibration.fit(held_out_decisions[~cropped_mask], targets[~cropped_mask])
