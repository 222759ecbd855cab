"""Training a model."""

import os
from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path

from mediatable.concepts.hyperparameters import apply_settings, copy_vocabulary
from mediatable.concepts.recipes import create_recipe
from mediatable.concepts.registry import DEFAULT_MODEL, WEIGHTS, get_model_path, read_recipe_name
from mediatable.concepts.serialization import check_writable, load_model, save_model
from mediatable.concepts.training.fit import fit_model
from mediatable.errors import MediaTableError
from mediatable.library.service import LibraryService
from mediatable.sources.datasets import add_background, read_dataset
from mediatable.sources.weights import ensure_weights
from mediatable.utils.files import AnyPath, as_path
from mediatable.utils.parallel import ProgressCallback, ignore_progress


def train(
    data: AnyPath,
    output: AnyPath,
    recipe: str | None = None,
    *,
    settings: Mapping[str, object] | None = None,
    vocabulary: AnyPath | None = None,
    split: str | None = None,
    buckets: str | Iterable[str] = (),
    background: AnyPath | Iterable[AnyPath] = (),
    seed: int = 0,
    progress: ProgressCallback = ignore_progress,
) -> dict[Path, str]:
    """Train a model on `data`, a VOC directory, class directories or a library; save it as
    `output`.

    `settings` override the parameters of `recipe`. `vocabulary` is a model whose words are reused.
    `recipe` defaults to that model's; otherwise to `instant`, or to the best network that has
    scored a library. `split` names the list or subdirectory to use, `buckets` limits a library to
    those buckets, and `seed` determines every random choice. `background` is one or more
    directories of pictures that show none of the classes.

    Return the error for each unreadable picture, by path.
    """
    settings = dict(settings or {})
    bucket_names = (buckets,) if isinstance(buckets, str) else (*buckets,)
    if isinstance(background, str | bytes | os.PathLike):
        background = [background]
    if vocabulary and not recipe:
        recipe = read_recipe_name(get_model_path(vocabulary))
    if recipe:  # Report invalid settings before reading a large data set.
        apply_settings(create_recipe(recipe), settings)
    check_writable(as_path(output))
    if as_path(data).is_file():
        with closing(LibraryService(as_path(data), create=False)) as service:
            dataset, default_recipe = service.models.read_training_set(bucket_names, seed)
    elif bucket_names:
        raise MediaTableError(f"{as_path(data)} is not a library, so it has no buckets.")
    else:
        dataset, default_recipe = read_dataset(as_path(data), split, training=True), DEFAULT_MODEL
    dataset = add_background(dataset, [as_path(directory) for directory in background])
    apply_settings(model := create_recipe(recipe := recipe or default_recipe), settings)
    if vocabulary:
        copy_vocabulary(model, load_model(get_model_path(vocabulary)), settings)
    ensure_weights(WEIGHTS.get(model.part_name), progress)
    unreadable = fit_model(model, dataset, seed, progress, has_vocabulary=bool(vocabulary))
    picture_count = len(dataset.paths) - len(unreadable)
    provenance = {
        "recipe": recipe,
        "seed": seed,
        "data": dataset.description,
        "pictures": picture_count,
    }
    save_model(model, as_path(output), provenance)
    return {as_path(path): reason for path, reason in sorted(unreadable.items())}
