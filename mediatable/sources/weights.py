"""Downloading weights on demand. Naming a model is the user's consent to the download."""

from mediatable.concepts.registry import ModelInfo, find_model
from mediatable.concepts.weights import Weights
from mediatable.utils.files import AnyPath
from mediatable.utils.parallel import ProgressCallback, ignore_progress


def ensure_weights(weights: Weights | None, progress: ProgressCallback = ignore_progress) -> None:
    """Download `weights` if any of their files is missing, reporting to `progress`."""
    if weights and weights.missing_files:
        from mediatable.sources.web.weights import fetch_weights  # Only this needs the network.

        fetch_weights(weights, None, progress)


def ensure_model(source: AnyPath, progress: ProgressCallback = ignore_progress) -> ModelInfo:
    """Return the model that `source` names, after `ensure_weights` with `progress`."""
    model = find_model(source)
    ensure_weights(model.weights, progress)
    return model
