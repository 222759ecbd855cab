"""Two layers of 128 words against one larger layer; and dense SIFT against OpenCV's."""

import argparse
import os
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import cv2
import numpy as np

from benchmarks.harness import format_milliseconds, make_loop, measure_interleaved, print_row
from benchmarks.papers.features import extract_features
from benchmarks.papers.splits import read_classes, split_classes
from mediatable.concepts.recipes import create_pyramid_recipe
from mediatable.vision.codebook import Codebook
from mediatable.vision.coding import SoftWeighting
from mediatable.vision.descriptors import ImageOctaves


def compute_reconstruction_errors(vectors: np.ndarray, codebook: Codebook) -> np.ndarray:
    """Return the squared reconstruction error of each of `vectors` (n, 128) under `codebook`.

    One layer reconstructs with the nearest word, and several with the weighted sum of their words.
    """
    words, weights = SoftWeighting(ridge_penalty=1e-6).transform(vectors, codebook)
    weights = weights if codebook.layer_count > 1 else np.ones_like(weights)
    reconstructed = np.einsum("ij,ijk->ik", weights, codebook.centres_[words])
    return ((vectors - reconstructed) ** 2).sum(axis=1)


def main() -> None:
    """Print the comparison of quantisation errors, and the time of each SIFT implementation."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("caltech", type=Path)
    splits = split_classes(read_classes(parser.parse_args().caltech), 2, 2, seed=0)
    cv2.setNumThreads(0)
    recipe, rng = create_pyramid_recipe(), np.random.default_rng(0)
    files = {
        split_name: [file for files in splits[split_name].values() for file in files]
        for split_name in splits
    }
    train_vectors, test_vectors = (
        rng.permutation(
            np.vstack(
                [features.vectors for features in extract_features(recipe, files[split_name])]
            )
        )
        for split_name in ("train", "test")
    )
    train_vectors, test_vectors = train_vectors[:100_000], test_vectors[:100_000]
    two_layer_errors = compute_reconstruction_errors(
        test_vectors, Codebook(128, 2).fit(train_vectors, rng)
    )
    for words in (128, 256, 512):
        one_layer_errors = compute_reconstruction_errors(
            test_vectors, Codebook(words).fit(train_vectors, rng)
        )
        print_row(
            f"128+128 against {words}",
            f"{np.mean(two_layer_errors < one_layer_errors):.1%} have less error",
        )

    descriptor, sift = recipe.channels[0].descriptor, cv2.SIFT.create()
    grey_images = [cv2.imread(str(file), cv2.IMREAD_GRAYSCALE) for file in files["test"][::4]]
    grids = [
        descriptor.transform(ImageOctaves(grey)).coordinates * grey.shape[::-1]
        for grey in grey_images
    ]
    # OpenCV's cells are one and a half times a keypoint's size.
    points = [
        [cv2.KeyPoint(x, y, descriptor.cell_size / 1.5, 0) for x, y in grid] for grid in grids
    ]
    implementations = {
        "dense SIFT": lambda index: descriptor.transform(ImageOctaves(grey_images[index])),
        "OpenCV": lambda index: sift.compute(grey_images[index], points[index]),
    }
    durations = measure_interleaved(
        {name: make_loop(task, range(len(grey_images))) for name, task in implementations.items()},
        5,
    )
    for name, seconds in durations.items():
        print_row(
            name,
            format_milliseconds(seconds / len(grey_images)),
            f"{seconds / durations['dense SIFT']:.1f}×",
        )


if __name__ == "__main__":
    main()
