"""Rebuild a shipped model from VOC 2007 trainval and model-labelled extra pictures.

The stages that determine signatures are kept from the present file. See models/README.md.
"""

import argparse
from copy import deepcopy
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from mediatable.cli.console import show_progress
from mediatable.concepts.bag_of_words import BagOfWords
from mediatable.concepts.dataset import Dataset
from mediatable.concepts.networks import NetworkModel
from mediatable.concepts.recipes import create_recipe
from mediatable.concepts.serialization import load_model, save_model
from mediatable.concepts.training.augmentation import (
    View,
    create_cropped_view,
    create_mirrored_view,
    create_thumbnail_view,
)
from mediatable.concepts.training.bag_of_words import fit_classifier
from mediatable.concepts.training.data_loader import DataLoader
from mediatable.concepts.training.network import fit_heads
from mediatable.errors import MediaTableError
from mediatable.media.base import InputSpec, resize_for_model
from mediatable.sources.datasets import list_picture_paths
from mediatable.utils.arrays import Pixels
from mediatable.utils.parallel import ProgressCallback
from tools.feature_cache import load_features
from tools.teacher import Teacher

MODELS_DIRECTORY = Path(__file__).parents[1] / "models"
SEED = 0
EXTRA_PICTURE_COUNTS = {
    "bsds500/train/": 200,
    "bsds500/val/": 100,
    "imagenet-sample/": 1000,
    "scenes/train/*/": 400,
    "caltech101/*/": 12,
}
"""The number of pictures that are taken from each directory that matches a pattern."""
EXTRA_PICTURE_WEIGHT = 0.3
"""For the networks' heads. At full weight, the extra pictures lower `sharp`'s mAP on VOC val."""
RIDGE_WEIGHTS = {"sharp": 2.0, "clip": 0.0}
CROPS_AROUND_BOX = (True, True, True, False, False)


def list_extra_pictures(data_directory: Path) -> list[bytes]:
    """Return the evenly spaced samples of `EXTRA_PICTURE_COUNTS` from `data_directory`."""
    selected_paths = []
    for pattern, count in EXTRA_PICTURE_COUNTS.items():
        if not (directories := sorted(data_directory.glob(pattern))):
            raise MediaTableError(f"{data_directory} has no {pattern}")
        for directory in directories:
            if len(paths := list_picture_paths(directory)) < count:
                raise MediaTableError(f"{directory} has {len(paths)} pictures, not {count}.")
            selected_paths += [paths[index * len(paths) // count] for index in range(count)]
    return selected_paths


def refit_bag_of_words(model: BagOfWords, dataset: Dataset, progress: ProgressCallback) -> None:
    """Fit the classifier and calibration of `model` to several views of each of `dataset`."""

    def create_views(
        dataset: Dataset, row: int, pixels: Pixels, rng: np.random.Generator
    ) -> list[View]:
        original, boxes = View(pixels, dataset.targets[row]), dataset.boxes[row]
        resized = resize_for_model(pixels, model.input_spec)
        views = [
            View(image, original.targets) for image in (resized, create_mirrored_view(resized, rng))
        ]
        if boxes:
            # Without blurred positives, the 150-pixel scenes would make blur mean background.
            thumbnail = View(create_thumbnail_view(pixels, rng), original.targets)
            crops = [create_cropped_view(original, boxes, rng, flag) for flag in CROPS_AROUND_BOX]
            views += [
                view._replace(pixels=resize_for_model(view.pixels, model.input_spec))
                for view in (thumbnail, *crops)
            ]
        return views

    sketch = deepcopy(model.sketch)
    loader = DataLoader(dataset, InputSpec(model.max_size_pixels), SEED, progress)
    with threadpool_limits(1):
        fit_classifier(model, loader, create_views, 3 + len(CROPS_AROUND_BOX))
    if loader.unreadable:
        raise MediaTableError(f"Some pictures are unreadable: {loader.unreadable}")
    model.sketch = sketch


def build_model(
    name: str, data_directory: Path, cache_directory: Path | None, progress: ProgressCallback
) -> None:
    """Rewrite the shipped model `name` in `MODELS_DIRECTORY`."""
    extra_paths = list_extra_pictures(data_directory)
    teacher = Teacher(data_directory, cache_directory, progress)
    dataset = teacher.dataset.concatenate(
        extra_paths, teacher.label_pictures(extra_paths), "model-labelled extra pictures"
    )
    path = MODELS_DIRECTORY / f"{name}.npz"
    model, recipe = load_model(path), create_recipe(name)
    if isinstance(model, BagOfWords) and isinstance(recipe, BagOfWords):
        model.classifier = recipe.classifier
        refit_bag_of_words(model, dataset, progress)
    elif isinstance(model, NetworkModel) and isinstance(recipe, NetworkModel):
        model.heads = recipe.heads
        features = load_features(model, dataset.paths, cache_directory, progress)
        rng, weights = np.random.default_rng(SEED), np.ones(len(features))
        weights[-len(extra_paths) :] = EXTRA_PICTURE_WEIGHT
        fit_heads(model, features, dataset.targets, rng, progress, weights, RIDGE_WEIGHTS[name])
    provenance = {"recipe": name, "seed": SEED, "data": dataset.description}
    save_model(model, path, provenance | {"pictures": len(dataset.paths)})


def main() -> None:
    """Rebuild the model that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=["instant", "sharp", "clip"])
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("--cache", type=Path, help="a directory for the networks' features")
    arguments = parser.parse_args()
    try:
        with show_progress(log_stages=True) as progress:
            build_model(arguments.name, arguments.data_directory, arguments.cache, progress)
    except MediaTableError as error:
        raise SystemExit(str(error)) from error


if __name__ == "__main__":
    main()
