"""Fitting the heads of a pretrained network to labelled images."""

import numpy as np

from mediatable.concepts.dual_encoders import SiglipModel
from mediatable.concepts.networks import NetworkModel
from mediatable.concepts.training.data_loader import DataLoader, assign_folds
from mediatable.utils.arrays import Doubles, Floats, Int8s
from mediatable.utils.parallel import ProgressCallback

MIN_WHITENING_IMAGES = 2000
"""Fewer images than this give a poor estimate of the covariance of images in general."""


def fit_heads(
    model: NetworkModel,
    features: Floats,
    targets: Int8s,
    rng: np.random.Generator,
    progress: ProgressCallback,
    sample_weights: Doubles | None = None,
    ridge_weight: float = 0,
) -> None:
    """Fit the heads and calibration of `model` in place. `rng` assigns the folds.

    `sample_weights` and `ridge_weight` are as in `LinearHeads.fit`.
    """
    folds = assign_folds(targets, rng)
    decisions = model.heads.fit(features, targets, folds, progress, sample_weights, ridge_weight)
    model.calibration.fit(decisions, targets)


def fit_network(model: NetworkModel, loader: DataLoader, built_in: NetworkModel | None) -> None:
    """Fit the whitening, heads and calibration of `model` in place to the images of `loader`.

    `built_in` has the same network. Its whitening is reused if there are too few images.
    """
    # Load the network once here; otherwise every thread would load it.
    model.compute_image_features(np.zeros((64, 64, 3), np.uint8))
    features = np.array(
        list(
            loader.map_images(lambda _, pixels: model.compute_image_features(pixels), "Describing")
        )
    )
    dataset = loader.dataset
    has_few_images = built_in is not None and len(features) < MIN_WHITENING_IMAGES
    model.whitening = (
        built_in.whitening if built_in and has_few_images else model.whitening.fit(features)
    )
    if isinstance(model, SiglipModel):
        heads = model.heads
        heads.weights_ = np.array(
            [model.compute_prompt_features(concept) for concept in dataset.concepts]
        )
        heads.biases_ = -(heads.weights_ @ model.whitening.centre_).astype(float)
        model.calibration.fit(heads.decision_function(features), dataset.targets)
    else:
        fit_heads(model, features, dataset.targets, loader.rng, loader.progress)
