"""Use case: finding the files to pass to another program."""

import os
from pathlib import Path

import numpy as np

from mediatable.library.entities.shots import get_file_rows
from mediatable.library.entities.stacks import include_stack_rows
from mediatable.library.service.pictures import PictureService
from mediatable.utils.arrays import Ints
from mediatable.utils.files import as_path


def find_picture_files(
    pictures: PictureService, rows: Ints, include_stacks: bool = True
) -> tuple[list[Path], int]:
    """Return the files that hold the pictures `rows` now, and the number that were not found.

    With `include_stacks`, each is followed by the other files of its stack. A video is listed once.
    """
    table = pictures.verify_rows(rows)
    if include_stacks:
        rows = include_stack_rows(table, get_file_rows(table, rows), visible_only=True)
    rows = get_file_rows(table, rows)
    rows = rows[np.sort(np.unique(rows, return_index=True)[1])]
    paths = [as_path(path) for path in pictures.get_current_paths(rows) if os.path.isfile(path)]
    return list(dict.fromkeys(paths)), len(rows) - len(paths)
