"""A balanced sample of Caltech-101."""

from pathlib import Path

from benchmarks.harness import list_picture_paths

PICTURES_PER_CLASS = 12
EXCLUDED_DIRECTORIES = {"BACKGROUND_Google", "Faces_easy"}
"""The first is not a class, and the second holds crops of the pictures in `Faces`."""


def list_caltech_classes(
    directory: Path, count: int = PICTURES_PER_CLASS
) -> dict[str, list[bytes]]:
    """Return the first `count` paths of each of the 100 classes in `directory`, by sorted name."""
    return {
        path.name.lower().replace("_", " "): sorted(list_picture_paths(path))[:count]
        for path in sorted(directory.iterdir(), key=lambda path: path.name.lower())
        if path.is_dir() and path.name not in EXCLUDED_DIRECTORIES
    }
