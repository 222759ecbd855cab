"""Reading the labelled pictures that `train` and `evaluate` are given."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mediatable.concepts.dataset import Dataset
from mediatable.errors import MediaTableError
from mediatable.media.formats import is_system_file
from mediatable.sources.directories import list_pictures
from mediatable.sources.voc import find_voc, read_voc
from mediatable.utils.files import decode_for_display

TRAINING_SPLITS = ("trainval", "train")
EVALUATION_SPLITS = ("test", "val")


def read_dataset(directory: Path, split: str | None, training: bool) -> Dataset:
    """Read `directory`: a VOC data set, class directories, or splits of class directories.

    `split` names the split. If it is None, `training` selects the default training or evaluation
    split. VOC boxes are read only if `training` is set.
    """
    if not directory.is_dir():
        raise MediaTableError(f"{directory} is not a folder.")
    splits = (split,) if split else TRAINING_SPLITS if training else EVALUATION_SPLITS
    if voc_directory := find_voc(directory):
        return read_voc(voc_directory, splits, with_boxes=training)
    subdirectory_names = {child.name for child in _list_subdirectories(directory)}
    if split or ("train" in subdirectory_names and subdirectory_names & {*EVALUATION_SPLITS}):
        selected_split = next((name for name in splits if name in subdirectory_names), None)
        if selected_split is None:
            raise MediaTableError(f"{directory} has no folder “{splits[0]}”.")
        directory /= selected_split
    return _read_class_directories(directory)


def list_picture_paths(directory: Path) -> list[bytes]:
    """Return the pictures in `directory` and its subdirectories, in name order."""
    paths = []
    for listing in list_pictures([directory]):
        if listing.error_message:
            raise MediaTableError(
                f"{decode_for_display(listing.directory)}: {listing.error_message}"
            )
        paths += [os.path.join(listing.directory, name) for name in listing.names]
    return paths


def add_background(dataset: Dataset, directories: Sequence[Path]) -> Dataset:
    """Return `dataset` with the pictures in `directories` as negatives of every class.

    A picture that is already in `dataset` keeps its labels.
    """
    if not directories:
        return dataset
    labelled_paths, paths = set(map(os.path.realpath, dataset.paths)), dict[bytes, None]()
    for directory in directories:
        if not directory.is_dir():
            raise MediaTableError(f"The background {directory} is not a folder.")
        real_paths = list(map(os.path.realpath, list_picture_paths(directory)))
        if labelled_paths.issuperset(real_paths):
            suffix = " that are not already in the training data" if real_paths else ""
            raise MediaTableError(f"The background {directory} has no pictures{suffix}.")
        paths |= dict.fromkeys(path for path in real_paths if path not in labelled_paths)
    targets = np.full((len(paths), len(dataset.concepts)), -1, np.int8)
    return dataset.concatenate(list(paths), targets, "background pictures")


def is_ukbench(directory: Path) -> bool:
    """Return whether `directory` contains UKBench images."""
    return directory.is_dir() and next(directory.glob("ukbench*.jpg"), None) is not None


def read_groups(directory: Path, split: str | None) -> Dataset:
    """Read `split` of `directory` as a data set in which each picture has exactly one class."""
    if not is_ukbench(directory):
        if ((dataset := read_dataset(directory, split, training=False)).targets > 0).sum(1).std():
            raise MediaTableError(
                f"Retrieval is measured on class folders, or a UKBench folder, but the pictures "
                f"in {directory} differ in their number of classes."
            )
        return dataset
    files = sorted(directory.glob("ukbench" + "[0-9]" * 5 + ".jpg"))
    object_ids, labels = np.unique(
        [int(file.stem[-5:]) // 4 for file in files], return_inverse=True
    )
    paths = list(map(os.fsencode, files))
    return _make_single_label_dataset(
        tuple(map(str, object_ids)), paths, labels.tolist(), "UKBench"
    )


def _make_single_label_dataset(
    concepts: tuple[str, ...], paths: list[bytes], labels: list[int], description: str
) -> Dataset:
    targets = np.full((len(paths), len(concepts)), -1, np.int8)
    targets[np.arange(len(paths)), labels] = 1
    return Dataset(concepts, paths, targets, [()] * len(paths), description)


def _list_subdirectories(directory: Path) -> list[Path]:
    children = sorted(child for child in directory.iterdir() if child.is_dir())
    return [child for child in children if not is_system_file(os.fsencode(child.name))]


def _read_class_directories(directory: Path) -> Dataset:
    class_directories = _list_subdirectories(directory)
    if len(class_directories) < 2:
        raise MediaTableError(
            f"{directory} is not a VOC folder, and doesn't have a subfolder for each of two or "
            "more classes."
        )
    paths, labels = [], []
    for label, class_directory in enumerate(class_directories):
        class_paths = list_picture_paths(class_directory)
        paths += class_paths
        labels += [label] * len(class_paths)
    concepts = tuple(
        decode_for_display(os.fsencode(class_directory.name))
        for class_directory in class_directories
    )
    return _make_single_label_dataset(concepts, paths, labels, "class folders")
