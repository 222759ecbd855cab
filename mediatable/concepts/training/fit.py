"""Fitting a recipe to labelled images."""

from mediatable.concepts.bag_of_words import BagOfWords
from mediatable.concepts.dataset import Dataset
from mediatable.concepts.hyperparameters import iterate_estimators
from mediatable.concepts.networks import NetworkModel
from mediatable.concepts.recipes import Recipe
from mediatable.concepts.registry import BUILT_IN_MODELS, get_model_path
from mediatable.concepts.serialization import load_model
from mediatable.concepts.training.bag_of_words import fit_bag_of_words
from mediatable.concepts.training.data_loader import DataLoader
from mediatable.concepts.training.network import fit_network
from mediatable.errors import MediaTableError
from mediatable.utils.parallel import ProgressCallback, ignore_progress


def fit_model(
    model: Recipe,
    dataset: Dataset,
    seed: int = 0,
    progress: ProgressCallback = ignore_progress,
    has_vocabulary: bool = False,
) -> dict[bytes, str]:
    """Fit `model` in place to `dataset`, and return the error for each unreadable image by path.

    `seed` determines every random choice. If `has_vocabulary`, the vocabularies are not refitted.
    """
    loader = DataLoader(dataset, model.input_spec, seed, progress)
    if isinstance(model, BagOfWords):
        fit_bag_of_words(model, loader, has_vocabulary)
    else:
        fit_network(model, loader, _find_built_in_model(model))
    model.concepts = dataset.concepts
    # Validate now, so that a file that would fail to load is never written.
    for estimator in iterate_estimators(model):
        try:
            estimator.validate()
        except ValueError as error:
            raise MediaTableError(f"The recipe's parameters are inconsistent: {error}.") from error
    return loader.unreadable


def _find_built_in_model(model: NetworkModel) -> NetworkModel | None:
    """Return the built-in model with the same network as `model`, if its file exists."""
    built_in_models = map(
        load_model, filter(lambda path: path.exists(), map(get_model_path, BUILT_IN_MODELS))
    )
    return next(
        (candidate for candidate in built_in_models if isinstance(candidate, type(model))), None
    )
