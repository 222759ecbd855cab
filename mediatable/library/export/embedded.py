"""Copies of the pictures with their metadata embedded, for programs that read no sidecar."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
import xxhash

from mediatable.errors import MediaTableError, format_error
from mediatable.library.editing.restore_history import get_library_ids
from mediatable.library.entities.decisions import resolve_successors
from mediatable.library.entities.paths import get_directory_mask
from mediatable.library.entities.shots import get_active_file_mask
from mediatable.library.export.base import ExporterSpec, ExportJob, ExportPreset, ExportResult
from mediatable.library.export.manifest import (
    MANIFEST_NAME,
    Manifest,
    ManifestEntry,
    lock_directory,
    read_file_fingerprint,
)
from mediatable.library.export.mirror import MirrorLayout
from mediatable.library.export.picture_xmp import (
    FileBuckets,
    add_credits,
    count_selected_rows,
    get_file_buckets,
    load_embedded_xmp,
    merge_packets,
)
from mediatable.library.export.sidecar_ratings import RatingWriter
from mediatable.library.export.source_files import get_offline_reason, get_row_stamp, recheck_rows
from mediatable.library.storage.table import Table
from mediatable.media.sidecar_paths import (
    MAX_CACHED_DIRECTORIES,
    SIDECAR_EXTENSION,
    SidecarNamer,
    get_stem,
)
from mediatable.media.sidecars import load_sidecars
from mediatable.media.xmp import Xmp
from mediatable.media.xmp_embedding import EmbeddingError, copy_with_edits, plan_embedding
from mediatable.utils.files import as_path, read_file_stamp
from mediatable.utils.integer_sets import sort_distinct
from mediatable.utils.paths import canonicalize_path

STAGE = "Copying"


def write_copies(job: ExportJob) -> ExportResult:
    """Copy the files of `job.rows` into a mirror in `job.destination`, with their XMP embedded.

    Earlier copies there are brought up to date too. No other file is ever changed.
    """
    if job.destination is None:
        raise MediaTableError("The format copies needs a destination directory.")
    destination = canonicalize_path(os.fsencode(job.destination))
    if (get_directory_mask(job.table, destination) & ~job.table["removed"]).any():
        raise MediaTableError(
            f"{job.destination} holds pictures of the library. Choose another folder for copies."
        )
    (output_directory := as_path(destination)).mkdir(parents=True, exist_ok=True)
    with lock_directory(output_directory):
        export_ids = [f"{library_id}/copies" for library_id in get_library_ids(job.table)]
        manifest = Manifest(output_directory, export_ids)
        with suppress(FileNotFoundError), (output_directory / MANIFEST_NAME).open("rb") as file:
            if (line := file.readline()) and not any(text.encode() in line for text in export_ids):
                raise MediaTableError(
                    f"{job.destination} holds another export. Choose another folder."
                )
        writer = _CopyWriter(job, output_directory, manifest)
        with manifest.open_journal():
            result = writer.write_files()
        manifest.replace_entries(writer.entries.values())
    return result


class _CopyWriter:
    """Writes the copies of `job` to `output_directory`, recording each in `manifest` first."""

    def __init__(self, job: ExportJob, output_directory: Path, manifest: Manifest) -> None:
        self._job, self._output_directory, self._manifest = job, output_directory, manifest
        paths = (
            (directory / name).relative_to(output_directory).as_posix()
            for directory, _, names in output_directory.walk()
            for name in names
        )
        self.entries = {path: entry for path in paths if (entry := manifest.find_entry(path))}
        """The files that earlier exports wrote, and that nothing has changed since."""
        self._installed_paths: set[str] = set()
        """The paths that this export has given to a picture."""
        self._paths_by_row: dict[int, set[str]] = {}
        is_active, tokens = get_active_file_mask(job.table), job.table["token"]
        paths_and_rows = [
            (path, entry.row)
            for path, entry in self.entries.items()
            if 0 <= entry.row < len(tokens) and tokens[entry.row] == entry.token
        ]
        rows = resolve_successors(job.table, np.array([row for _, row in paths_and_rows], np.int64))
        for (path, _), row in zip(paths_and_rows, rows.tolist(), strict=True):
            if is_active[row]:
                self._paths_by_row.setdefault(row, set()).add(path)
        self._table: Table = recheck_rows(job, np.array(list(self._paths_by_row), np.int64))
        self._layout = MirrorLayout(job.store, self._table, os.fsencode(output_directory))
        self._get_namer = lru_cache(16 * MAX_CACHED_DIRECTORIES)(
            lambda directory: SidecarNamer(os.listdir(os.fsencode(directory)))
        )
        self._ratings, self._result = RatingWriter(self._table), ExportResult()

    def write_files(self) -> ExportResult:
        """Write the selected pictures' files, and update those of earlier exports."""
        table, result = self._table, self._result
        selected_counts = count_selected_rows(table, self._job.rows)
        rows = sort_distinct(np.flatnonzero(selected_counts), list(self._paths_by_row))
        exported_count = failed_count = 0
        for index, (row, buckets) in enumerate(get_file_buckets(table, rows).items()):
            report_progress = partial(self._job.progress, STAGE, index, len(rows))
            report_progress()
            selected_count = selected_counts.item(row)
            if not (error_message := get_offline_reason(table, row)):
                try:
                    self._write_row(row, buckets, report_progress)
                except (OSError, MediaTableError) as error:
                    error_message = format_error(error)
            elif not selected_count:
                continue
            if error_message:
                result.problems[as_path(table.get_path(row))] = error_message
                result.other_problem_count += not selected_count
                failed_count += selected_count
            else:
                result.written += bool(selected_count)
                exported_count += selected_count
        result.exported, result.failed = exported_count, failed_count
        return result

    def _write_row(self, row: int, buckets: FileBuckets, on_progress: Callable[[], None]) -> None:
        directory, name = os.path.split(source_path := self._table.get_path(row))
        relative_directory = os.path.join(
            self._layout.get_relative_directory(directory) or b"", b""
        )
        xmp = self._make_packet(row, buckets, for_sidecar=False)
        with open(source_path, "rb") as source:
            try:
                edits = plan_embedding(source, name, xmp)
            except EmbeddingError as error:
                edits = None
                self._result.notices.append(
                    f"{as_path(source_path)} has a sidecar instead: {error}."
                )

            def write_picture(target: BinaryIO) -> None:
                copy_with_edits(source, target, edits or [], on_progress)
                if error_message := get_offline_reason(self._table, row):
                    raise MediaTableError(error_message)

            packet = b"" if edits is None else xmp.to_bytes()
            paths = {self._install_file(relative_directory + name, row, packet, write_picture)}
        if edits is None:
            xmp = self._make_packet(row, buckets, for_sidecar=True)
            base = get_stem(name) if self._get_namer(directory).owns_stem(name) else name
            sidecar_path, data = relative_directory + base + SIDECAR_EXTENSION, xmp.to_bytes()
            paths.add(self._install_file(sidecar_path, row, data, lambda file: file.write(data)))
        for path in self._paths_by_row.get(row, set()) - paths:  # The picture has moved.
            if path not in self._installed_paths and self._is_unchanged(path):
                (self._output_directory / path).unlink()
                del self.entries[path]

    def _make_packet(self, row: int, buckets: FileBuckets, for_sidecar: bool) -> Xmp:
        directory, name = os.path.split(path := self._table.get_path(row))
        names = self._get_namer(directory).get_existing_names(name)
        sidecars = load_sidecars([os.path.join(directory, name) for name in names])
        sources = [sidecar for sidecar in sidecars if not sidecar.is_copy]
        xmp = merge_packets(sources, load_embedded_xmp(path, self._job.get_pool, for_sidecar))
        add_credits(xmp, self._table, row, include_tags=True)
        xmp.set_buckets(*buckets)
        if not sources and not np.isnan(self._table["rating"][row]):  # It may be from a copy.
            self._ratings.write_file_rating(xmp, row)
        self._ratings.write_packet(xmp, row)
        return xmp

    def _is_unchanged(self, relative_path: str) -> bool:
        entry = self.entries.get(relative_path)
        return bool(entry and entry.matches_file(self._output_directory / relative_path, True))

    def _install_file(
        self, encoded_path: bytes, row: int, packet: bytes, write: Callable[[BinaryIO], object]
    ) -> str:
        """Create the file at the relative `encoded_path` with `write`, and return its entry's path.

        Nothing is written if it was made from the same file of `row` and the same `packet`.
        """
        relative_path = as_path(encoded_path).as_posix()
        path, (size, modified) = (
            self._output_directory / relative_path,
            get_row_stamp(self._table, row),
        )
        entry = ManifestEntry(
            relative_path,
            bucket_key=xxhash.xxh3_64_hexdigest(packet),  # A copy stands for all its buckets.
            row=row,
            token=self._table["token"].item(row),
            source_size=size,
            source_modified=modified,
        )
        self._installed_paths.add(relative_path)
        old_entry = self.entries.get(relative_path)
        if old_entry and replace(old_entry, fingerprint=0, size=0, modified=0) == entry:
            return relative_path
        self._check_replaceable(relative_path)
        with (temporary_path := self._manifest.make_temporary_path()).open("xb") as file:
            write(file)
        size, modified = read_file_stamp(os.fsencode(temporary_path)) or (0, 0)
        fingerprint = read_file_fingerprint(temporary_path)
        entry = replace(entry, fingerprint=fingerprint, size=size, modified=modified)
        self._check_replaceable(relative_path)  # Copying may have taken long.
        self._manifest.append_entry(entry)
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary_path.replace(path)
        self.entries[relative_path] = entry
        return relative_path

    def _check_replaceable(self, relative_path: str) -> None:
        path = self._output_directory / relative_path
        if os.path.lexists(path) and not self._is_unchanged(relative_path):
            raise MediaTableError(f"{path} was edited, or not written by this export")


EXPORTERS = (
    ExporterSpec(
        "copies", (ExportPreset("Copies with keywords embedded, for Lightroom"),), write_copies
    ),
)
