"""Where an export writes each picture's sidecars: beside it, or in a mirror of its directory."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np

from mediatable.errors import MediaTableError, format_error
from mediatable.library.entities.paths import get_directory_mask
from mediatable.library.export.mirror import MirrorLayout
from mediatable.library.storage.store import Store
from mediatable.library.storage.table import Table
from mediatable.media.bucket_keywords import TRACKING_PROPERTIES, get_added_buckets
from mediatable.media.formats import RAW_EXTENSIONS, get_extension, is_system_file
from mediatable.media.sidecar_paths import (
    MAX_CACHED_DIRECTORIES,
    SIDECAR_EXTENSION,
    SidecarNamer,
    assign_sidecars,
    get_stem,
    is_sidecar_name,
)
from mediatable.media.sidecars import is_incomplete_copy, save_sidecar
from mediatable.media.xmp import Xmp
from mediatable.utils.files import as_path
from mediatable.utils.parallel import ProgressCallback
from mediatable.utils.paths import canonicalize_path

MIRROR_DIRECTORY_NAME = b"from other folders"


class SidecarLocations:
    """The sidecar paths of the pictures of `table`, for an export to `destination`.

    Each directory is listed once. With None for `destination`, all sidecars are beside pictures.
    """

    def __init__(self, store: Store, table: Table, destination: Path | None) -> None:
        self._table, self._layout = table, None
        self._get_namers = lru_cache(16 * MAX_CACHED_DIRECTORIES)(self._make_namers)
        self._mirrored_paths: list[bytes] = []
        if destination is None:
            return
        self._top = top = canonicalize_path(os.fsencode(destination))
        # Among pictures, a mirrored sidecar could be mistaken for that of a picture of its name.
        if get_directory_mask(table, top).any():
            self._top = os.path.join(top, MIRROR_DIRECTORY_NAME)
        self._mirrored_paths = list(_iterate_lone_sidecars(self._top))
        picture_paths = (path[len(self._top) + 1 : -4] for path in self._mirrored_paths)
        self._layout = MirrorLayout(store, table, top, picture_paths)

    def get_paths(self, picture_path: bytes) -> tuple[list[bytes], list[bytes]]:
        """Return the sidecars beside `picture_path`, and those to write, which need not exist."""
        directory, name = os.path.split(picture_path)
        source_namer, output_directory, output_namer = self._get_namers(directory)
        source_names = source_namer.get_existing_names(name)
        output_names = output_namer.get_writable_names(name)
        if get_extension(name) in RAW_EXTENSIONS and not output_namer.get_existing_names(name):
            output_names = source_namer.get_writable_names(name)  # The mirror repeats its names.
        return (
            [os.path.join(directory, name) for name in source_names],
            [os.path.join(output_directory, name) for name in output_names],
        )

    def relocate_stale_sidecars(self, progress: ProgressCallback) -> dict[Path, str]:
        """Move or delete the mirrored sidecars that are not where their pictures' belong.

        One that another program has changed, and that cannot move, only loses the added keywords.
        Returns the error message for each sidecar that failed.
        """
        if not self._mirrored_paths:
            return {}
        table, errors = self._table, dict[Path, str]()
        rows = np.flatnonzero(table["exported"] & table.texts["folder"].non_empty_mask)
        targets_by_row = dict(
            zip(rows.tolist(), map(self._get_mirrored_paths, table.get_paths(rows)), strict=True)
        )
        current_paths = {path.lower() for paths in targets_by_row.values() for path in paths}
        stale_paths = [path for path in self._mirrored_paths if path.lower() not in current_paths]
        owners = _OwnerIndex(table, rows if stale_paths else rows[:0])
        for index, path in enumerate(stale_paths):
            progress("Moving sidecars", index, len(stale_paths))
            try:
                xmp = Xmp.read(path)
            except OSError, MediaTableError:
                continue  # Nothing shows that an export wrote it.
            if candidate_rows := owners.find_rows(path[len(self._top) :], xmp):
                # Each of several identical files gets a new sidecar when it is exported.
                targets = targets_by_row[candidate_rows[0]] if len(candidate_rows) == 1 else []
                try:
                    self._relocate_sidecar(path, xmp, targets)
                except OSError as error:
                    errors[as_path(path)] = format_error(error)
        return errors

    def _relocate_sidecar(self, path: bytes, xmp: Xmp, targets: list[bytes]) -> None:
        """Move `xmp` from `path` to one of `targets` if none exists, or else discard it."""
        if targets and not any(map(os.path.lexists, targets)):
            is_short = get_extension(os.path.basename(path)[:-4]) not in RAW_EXTENSIONS
            os.makedirs(os.path.dirname(targets[0]), exist_ok=True)
            os.rename(path, targets[-1] if is_short else targets[0])
        elif xmp.is_generated() or is_incomplete_copy(xmp):
            os.unlink(path)
        elif get_added_buckets(xmp)[0]:
            xmp.set_buckets(())
            save_sidecar(path, xmp)
        with suppress(OSError):
            while (path := os.path.dirname(path)) != self._top:
                os.rmdir(path)

    def _get_mirror_directory(self, directory: bytes) -> bytes | None:
        relative_directory = (
            self._layout.get_relative_directory(directory) if self._layout else None
        )
        return None if relative_directory is None else os.path.join(self._top, relative_directory)

    def _get_mirrored_paths(self, picture_path: bytes) -> list[bytes]:
        """Return the paths that a mirrored sidecar of `picture_path` may have, longest first."""
        directory, name = os.path.split(picture_path)
        if (mirror_directory := self._get_mirror_directory(directory)) is None:
            return []
        bases = (name, get_stem(name)) if get_extension(name) in RAW_EXTENSIONS else (name,)
        return [os.path.join(mirror_directory, base + SIDECAR_EXTENSION) for base in bases]

    def _make_namers(self, directory: bytes) -> tuple[SidecarNamer, bytes, SidecarNamer]:
        """Return the namer of `directory`, its output directory, and the namer of that."""
        source_namer = SidecarNamer(names := os.listdir(directory))
        if (mirror_directory := self._get_mirror_directory(directory)) is None:
            return source_namer, directory, source_namer
        mirror_names = {name for name in names if not is_sidecar_name(name)}
        with suppress(FileNotFoundError):
            mirror_names.update(os.listdir(mirror_directory))
        return source_namer, mirror_directory, SidecarNamer(mirror_names)


class _OwnerIndex:
    """Finds which of the exported `rows` of `table` a mirrored sidecar was written for."""

    def __init__(self, table: Table, rows: np.ndarray) -> None:
        self._rows_by_fingerprint: dict[int, list[int]] = {}
        self._paths_by_name: dict[bytes, list[tuple[bytes, int]]] = {}
        paths, former_paths = table.get_paths(rows), table.texts["former"].take(rows)
        for row, *row_paths in zip(rows.tolist(), paths, former_paths, strict=True):
            self._rows_by_fingerprint.setdefault(table["fingerprint"].item(row), []).append(row)
            for path in filter(None, row_paths):
                self._paths_by_name.setdefault(os.path.basename(path), []).append((path, row))

    def find_rows(self, path_suffix: bytes, xmp: Xmp) -> list[int]:
        """Return the rows that `xmp`, at `path_suffix` in the mirror, may describe."""
        identity = xmp.get_file_identity()
        if identity and (rows := self._rows_by_fingerprint.get(identity.fingerprint)):
            return rows
        if not any(map(xmp.has_property, TRACKING_PROPERTIES)):
            return []
        candidates = self._paths_by_name.get(os.path.basename(path_suffix[:-4]), ())
        return list({row for path, row in candidates if path.endswith(path_suffix[:-4])})


def _iterate_lone_sidecars(top: bytes) -> Iterator[bytes]:
    """Yield the sidecars under `top` that have no picture beside them. Links are not followed."""
    for directory, subdirectories, names in os.walk(top):
        subdirectories[:] = [name for name in subdirectories if not is_system_file(name)]
        assigned_names = {name for group in assign_sidecars(names).values() for name in group}
        for name in sorted(set(filter(is_sidecar_name, names)) - assigned_names):
            if os.path.isfile(path := os.path.join(directory, name)) and not os.path.islink(path):
                yield path
