"""A cache of the networks' features, so that the teacher and each build share one pass."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mediatable.concepts.networks import NetworkModel
from mediatable.concepts.registry import WEIGHTS
from mediatable.media.decode import open_media
from mediatable.sources.weights import ensure_weights
from mediatable.utils.arrays import Floats
from mediatable.utils.parallel import ProgressCallback, parallel_map


def load_features(
    model: NetworkModel,
    paths: Sequence[bytes],
    cache_directory: Path | None,
    progress: ProgressCallback,
) -> Floats:
    """Return the features of `paths` from `model`. Those not in `cache_directory` are added to it.

    The key is the path alone: empty the cache after changing a picture or a network's graph.
    """

    def compute_features(path: bytes) -> Floats:
        with open_media(path) as media_file:
            return model.compute_image_features(media_file.decode_for_model(model.input_spec))

    ensure_weights(WEIGHTS[model.part_name], progress)
    cache_path = cache_directory and cache_directory / f"{model.part_name}.npz"
    features: dict[bytes, Floats] = {}
    if cache_path and cache_path.exists():
        with np.load(cache_path) as archive:
            features = dict(zip(archive["paths"].tolist(), archive["features"], strict=True))
    keys = list(map(os.path.abspath, paths))
    if missing_keys := [key for key in keys if key not in features]:
        # Load the network once here; otherwise every thread would load it.
        compute_features(missing_keys[0])
        results = parallel_map(compute_features, missing_keys, "Describing", progress)
        features |= dict(zip(missing_keys, results, strict=True))
        if cache_path:
            cache_path.parent.mkdir(parents=True, exist_ok=True)
            np.savez(cache_path, paths=list(features), features=list(features.values()))
    return np.array([features[key] for key in keys])
