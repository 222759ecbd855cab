"""Descriptors extracted once, for experiments that try many vocabularies on them."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from mediatable.concepts.bag_of_words import BagOfWords
from mediatable.media.decode import open_media
from mediatable.utils.parallel import ignore_progress, parallel_map
from mediatable.vision.local_descriptors import Features


def map_on_all_cores[T, R](task: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Return `task(item)` for each of `items`, computed in parallel."""
    return list(parallel_map(task, list(items), "", ignore_progress))


def extract_features(recipe: BagOfWords, files: Iterable[Path]) -> list[Features]:
    """Return the local descriptors of each of `files`, from the first channel of `recipe`."""

    def extract_from_file(file: Path) -> Features:
        with open_media(os.fsencode(file)) as media_file:
            pixels = media_file.decode_for_model(recipe.input_spec)
        return recipe.channels[0].descriptor.transform(recipe.prepare_image(pixels))

    return map_on_all_cores(extract_from_file, files)
