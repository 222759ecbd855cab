"""Naming and producing the file of one picture in one class directory."""

import os
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mediatable.errors import DecodeError, MediaTableError, format_error
from mediatable.library.export.file_names import make_unique_names
from mediatable.library.export.manifest import ManifestEntry, read_file_fingerprint
from mediatable.library.export.source_files import get_row_stamp
from mediatable.library.storage.table import Table
from mediatable.scoring.messages import FILE_CHANGED_MESSAGE, ConvertResult, ConvertTask
from mediatable.utils.files import read_file_stamp

LOADER_EXTENSIONS = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")
"""The extensions that ImageFolder lists. A picture with any other is converted to JPEG."""


def get_loader_extension(table: Table, row: int) -> str | None:
    """Return the extension of `row` if it is a still image with one of `LOADER_EXTENSIONS`."""
    extension = os.path.splitext(os.fsdecode(table.texts["name"][row]))[1].lower()
    return extension if extension in LOADER_EXTENSIONS and np.isnan(table["time"][row]) else None


def _get_export_name(table: Table, row: int) -> str:
    """Return the file name for `row`, before it is sanitized and numbered."""
    name, start_seconds = os.fsdecode(table.texts["name"][row]), table["time"][row]
    if get_loader_extension(table, row):
        return name
    time_suffix = "" if np.isnan(start_seconds) else f" {start_seconds:08.2f}s"
    return f"{os.path.splitext(name)[0]}{time_suffix}.jpg"


def make_export_names(
    table: Table, rows: Iterable[int], reserved_names: Iterable[str] = ()
) -> list[str]:
    """Return distinct file names for `rows` in one directory, avoiding `reserved_names`."""
    names = (_get_export_name(table, row) for row in rows)
    return make_unique_names(names, reserved_names=reserved_names)


@dataclass(frozen=True, slots=True)
class ClassFile:
    """A file that the output directory should hold."""

    entry: ManifestEntry
    """Its path and origin, without the fields that describe the written file."""
    extension: str | None
    """The result of `get_loader_extension`."""

    @classmethod
    def from_row(cls, table: Table, row: int, path: str, bucket_key: str, links: bool) -> ClassFile:
        """Describe the export of `row`, a member of `bucket_key`, to the relative `path`."""
        source_size, source_modified = get_row_stamp(table, row)
        entry = ManifestEntry(
            path,
            bucket_key=bucket_key,
            row=row,
            token=table["token"].item(row),
            source_path=os.fsdecode(table.get_path(row)),
            source_size=source_size,
            source_modified=source_modified,
            seconds=0.0 if np.isnan(seconds := table["keyframe"].item(row)) else seconds,
            orientation=table["orientation"].item(row),
            links=links,
        )
        return cls(entry, get_loader_extension(table, row))

    @property
    def source_path(self) -> Path:
        return Path(self.entry.source_path)

    def is_satisfied_by(self, existing: ManifestEntry) -> bool:
        """Return whether `existing` was made from the same version of the source, the same way."""
        fields = ["row", "source_size", "source_modified", "seconds", "orientation", "links"]
        fields += ["source_path"] if existing.is_link else []
        return all(getattr(existing, name) == getattr(self.entry, name) for name in fields)

    def make_task(self, output_path: Path | None) -> ConvertTask:
        """Return the task that converts the source to `output_path`, or with None only tests it."""
        # The worker keeps the working directory that it was started in.
        absolute_path = os.fsencode(output_path.absolute()) if output_path else b""
        source_path = os.fsencode(self.source_path)
        return ConvertTask(0, source_path, self.entry.seconds, self.extension, absolute_path)

    def describe_file(self, path: Path, fingerprint: int) -> ManifestEntry:
        """Return the entry for the file at `path`, whose `fingerprint` is 0 if it is a link."""
        stamp = read_file_stamp(os.fsencode(path)) if fingerprint else None
        size, modified = stamp or (0, 0)
        return replace(self.entry, fingerprint=fingerprint, size=size, modified=modified)

    def stage_file(self, temporary_path: Path, conversion: ConvertResult) -> ManifestEntry:
        """Copy or link the source to `temporary_path`, unless `conversion` wrote that file.

        Raises OSError or DecodeError for a fault of this file, and MediaTableError if the
        output directory cannot hold links.
        """
        if conversion.error_message:
            raise DecodeError(conversion.error_message)
        if not (fingerprint := conversion.fingerprint):
            if self.entry.links:
                _create_link(self.source_path, temporary_path)
            else:
                shutil.copy2(self.source_path, temporary_path)
                if not (fingerprint := read_file_fingerprint(temporary_path)):
                    raise OSError("The copy could not be read back")
        expected_stamp = self.entry.source_size, self.entry.source_modified
        if read_file_stamp(os.fsencode(self.source_path)) != expected_stamp:
            raise DecodeError(FILE_CHANGED_MESSAGE)
        return self.describe_file(temporary_path, fingerprint)

    def adopt_file(self, path: Path, conversion: ConvertResult) -> ManifestEntry | None:
        """Return an entry for the unrecorded file `path` if an export would have written it.

        An unconverted copy of a source that needs `conversion` gets an outdated entry.
        """
        entry = self.describe_file(path, read_file_fingerprint(path))
        if conversion.fingerprint and entry.fingerprint == conversion.fingerprint:
            return entry
        if entry.is_link:
            is_original = entry.matches_file(path)
        else:
            is_original = entry.fingerprint == read_file_fingerprint(self.source_path.resolve())
        if not is_original:
            return None
        needs_conversion = conversion.fingerprint or conversion.error_message
        entry = replace(entry, links=entry.is_link)
        return replace(entry, source_size=-1) if needs_conversion else entry


def _create_link(source_path: Path, link_path: Path) -> None:
    try:
        link_path.symlink_to(source_path)
    except OSError as error:
        hint = " Windows makes them only in Developer Mode." * (os.name == "nt")
        raise MediaTableError(
            f"Links can't be made in {link_path.parent}: {format_error(error)}.{hint} "
            "Export copies."
        ) from error
