"""Directories of many camera files, made from a few."""

import itertools
import shutil
from collections.abc import Sequence
from pathlib import Path


def link_copies(paths: Sequence[Path], directory: Path, file_count: int) -> None:
    """Fill the new `directory` with `file_count` hard links to copies of `paths`, in turn.

    Images are cached by path, so each link is decoded anew.
    """
    directory.mkdir(parents=True)
    targets = [
        directory / f"{index:05}{path.suffix}"
        for index, path in zip(range(file_count), itertools.cycle(paths))
    ]
    for index, target in enumerate(targets):
        if index < len(paths):
            shutil.copyfile(paths[index], target)
        else:
            target.hardlink_to(targets[index % len(paths)])
