"""Sampling descriptors, and fitting a k-means vocabulary to them."""

import numpy as np

from mediatable.concepts.bag_of_words import BagOfWords
from mediatable.concepts.channels import CodebookChannel
from mediatable.concepts.training.augmentation import create_warped_view
from mediatable.concepts.training.data_loader import DataLoader
from mediatable.utils.arrays import Floats, Pixels
from mediatable.vision.local_descriptors import Features

SAMPLES_PER_IMAGE = 250
"""The assumed number of descriptors per image, which limits how many images are decoded."""
MATCH_RADIUS_PIXELS = 2.5


def match_warped_descriptors(
    features: Features, warped: Features, homography: np.ndarray, size: Floats
) -> Floats:
    """Return the descriptor in `warped` that matches each of `features`, or NaN if none does.

    `homography` maps pixel coordinates to the warped image, and `size` is (width, height).
    """
    warped_vectors = np.full_like(features.vectors, np.nan)
    if len(warped.vectors):
        projected = (
            np.column_stack([features.coordinates * size, np.ones(len(warped_vectors))])
            @ homography.T
        )
        distances = np.linalg.norm(
            (projected[:, :2] / projected[:, 2:])[:, None] - warped.coordinates * size, axis=2
        )
        # One location can have keypoints at several angles; the most similar is the match.
        similarities = np.where(
            distances < MATCH_RADIUS_PIXELS, features.vectors @ warped.vectors.T, -1
        )
        has_match = similarities.max(axis=1) > 0
        warped_vectors[has_match] = warped.vectors[similarities.argmax(axis=1)[has_match]]
    return warped_vectors


def sample_descriptors(
    model: BagOfWords, channel: CodebookChannel, loader: DataLoader
) -> tuple[Floats, Floats | None]:
    """Return (n, 128) descriptors of `channel`, sampled from the images of `loader`.

    Also return their matches in warped views, or None if the vocabulary does not learn from pairs.
    """
    vocabulary, extract_features = channel.vocabulary, channel.descriptor.transform
    rows = loader.rng.permutation(len(loader.dataset.paths)).tolist()
    rows = rows[: max(vocabulary.sample_count // SAMPLES_PER_IMAGE, 1000)]

    def sample_image(row: int, pixels: Pixels) -> list[Floats]:
        rng, image = np.random.default_rng([loader.seed, row]), model.prepare_image(pixels)
        features = extract_features(image)
        selected_rows = rng.permutation(len(features.vectors))[
            : -(-vocabulary.sample_count // len(rows))
        ]
        features = Features(
            features.vectors[selected_rows],
            features.coordinates[selected_rows],
            features.levels[selected_rows],
        )
        if not vocabulary.learns_from_pairs:
            return [features.vectors]
        view, homography = create_warped_view(image.pixels, rng)
        size = np.array(view.shape[1::-1], np.float32)
        return [
            features.vectors,
            match_warped_descriptors(
                features, extract_features(model.prepare_image(view)), homography, size
            ),
        ]

    samples = loader.map_images(sample_image, "Sampling descriptors", rows)
    vectors, *warped_vectors = map(np.concatenate, zip(*samples, strict=True))
    return vectors, warped_vectors[0] if warped_vectors else None


def fit_codebook(model: BagOfWords, channel: CodebookChannel, loader: DataLoader) -> None:
    """Fit the vocabulary of `channel` in place to the images of `loader`."""
    vectors, warped_vectors = sample_descriptors(model, channel, loader)
    channel.vocabulary.fit(vectors, loader.rng, loader.progress, warped_vectors)
