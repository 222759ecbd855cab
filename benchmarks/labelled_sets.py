"""The labelled sets on which categorizing is reported, in one library of `clip` embeddings."""

import argparse
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

import mediatable
from benchmarks.caltech import list_caltech_classes
from benchmarks.harness import list_picture_paths

CLOSE_CLASSES = (
    *("elephant", "kangaroo", "llama", "sunflower", "lotus", "dragonfly"),
    *("butterfly", "crab", "crayfish", "lobster", "ketch", "schooner"),
)

type Classes = dict[str, list[bytes]]


class LabelledSet(NamedTuple):
    names: list[str]
    rows: np.ndarray
    truth: np.ndarray
    """The class name of each row of the library, or "" for one that is not in `rows`."""


def list_scene_classes(directory: Path) -> Classes:
    return {
        re.sub(r"(?<=.)([A-Z])", r" \1", path.name).lower(): sorted(list_picture_paths(path))
        for path in sorted(directory.iterdir())
    }


def make_labelled_set(library: mediatable.Library, classes: Classes) -> LabelledSet:
    names = {Path(os.fsdecode(path)): name for name, paths in classes.items() for path in paths}
    truth = np.array([names.get(picture.path, "") for picture in library.find()], object)
    return LabelledSet(list(classes), np.flatnonzero(truth != ""), truth)


def undo_all(library: mediatable.Library) -> None:
    while library.undo():
        pass


@contextmanager
def open_labelled_sets(
    description: str,
) -> Iterator[tuple[mediatable.Library, dict[str, LabelledSet]]]:
    """Parse the command line, score the sets that it names if needed, and yield them by title."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("caltech", type=Path, help="Caltech-101")
    parser.add_argument("scenes", type=Path, help="the train directory of Scene-15")
    parser.add_argument("library", type=Path, help="a library that caches their embeddings")
    arguments = parser.parse_args()
    caltech, scenes = arguments.caltech.resolve(), list_scene_classes(arguments.scenes.resolve())
    sets = {
        "Caltech-101": list_caltech_classes(caltech),
        "Scene-15": scenes,
        "Scene-15, unequal": {
            name: paths[: round(100 * 0.75**index)]
            for index, (name, paths) in enumerate(scenes.items())
        },
        "12 close classes": {name: list_picture_paths(caltech / name) for name in CLOSE_CLASSES},
    }
    with mediatable.Library(arguments.library) as library:
        classes = (paths for classes in sets.values() for paths in classes.values())
        library.add(sorted({path for paths in classes for path in paths}), "clip")
        try:
            yield library, {title: make_labelled_set(library, sets[title]) for title in sets}
        finally:
            undo_all(library)
