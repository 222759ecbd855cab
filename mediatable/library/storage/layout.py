"""The files and directories that belong to a library file."""

import os
import stat
from contextlib import suppress
from pathlib import Path

LIBRARY_SUFFIX = ".mtlib"


def get_backups_directory(library_path: Path) -> Path:
    """Return the directory with the backups of the library at `library_path`."""
    return library_path.with_name(f"{library_path.name}.backups")


def get_downloads_directory(library_path: Path) -> Path:
    """Return the directory with the downloaded photos of the library at `library_path`."""
    return library_path.with_name(f"{library_path.name}.downloads")


def get_signatures_directory(library_path: Path) -> Path:
    """Return the directory with the signature files of the library at `library_path`."""
    return library_path.with_name(f"{library_path.name}.signatures")


def create_companion_file(path: Path, library_path: Path) -> None:
    """Create an empty file at `path`, and its directory, with the library's permissions.

    An existing file is kept, but loses the permissions that the library lacks.
    """
    mode = stat.S_IMODE(library_path.stat().st_mode) & 0o666 | 0o600
    path.parent.mkdir(mode | (mode & 0o444) >> 2, exist_ok=True)
    os.close(os.open(path, os.O_CREAT | os.O_WRONLY, mode))
    restrict_permissions(path, library_path)


def restrict_permissions(path: Path, library_path: Path) -> None:
    """Remove from `path` the group and other permissions that `library_path` lacks."""
    with suppress(OSError):  # FAT and some network drives have no permissions to set.
        mode = stat.S_IMODE(path.stat().st_mode)
        if (restricted_mode := mode & (library_path.stat().st_mode | 0o700)) != mode:
            path.chmod(restricted_mode)
