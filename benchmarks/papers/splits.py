"""Random train and test splits of class directories, written as symbolic links."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import xxhash

type Classes = dict[str, list[Path]]


def read_classes(directory: Path) -> Classes:
    """Return the JPEG files under `directory` by class.

    Identical files are kept once, so that no test image is also a training image.
    """
    classes, seen_digests = defaultdict(list), set()
    for file in sorted(directory.resolve().rglob("*.jpg")):
        digest = xxhash.xxh3_128_digest(file.read_bytes())
        if digest not in seen_digests and "BACKGROUND" not in file.parent.name:
            classes[file.parent.name].append(file)
        seen_digests.add(digest)
    return classes


def split_classes(
    classes: Classes, train_count: int, test_count: int | None, seed: int
) -> dict[str, Classes]:
    """Split each of `classes` into `train_count` files and at most `test_count` others."""
    rng = np.random.default_rng(seed)
    shuffled = {name: list(rng.permutation(files)) for name, files in classes.items()}
    return {
        "train": {name: files[:train_count] for name, files in shuffled.items()},
        "test": {name: files[train_count:][:test_count] for name, files in shuffled.items()},
    }


def create_symlinks(splits: dict[str, Classes], directory: Path) -> Path:
    """Link the files of `splits` as `directory/SPLIT/CLASS/N.jpg`, and return `directory`."""
    for split_name, classes in splits.items():
        for name, files in classes.items():
            (directory / split_name / name).mkdir(parents=True)
            for number, file in enumerate(files):
                (directory / split_name / name / f"{number}.jpg").symlink_to(file)
    return directory
