"""XMP sidecars with buckets as keywords, and ratings."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mediatable.errors import MediaTableError, format_error
from mediatable.library.entities.paths import PathIndex
from mediatable.library.entities.ratings import get_file_stars
from mediatable.library.entities.shots import (
    get_active_file_mask,
    get_file_rows,
    include_child_rows,
)
from mediatable.library.export.base import (
    ExporterSpec,
    ExportJob,
    ExportOptions,
    ExportPreset,
    ExportResult,
)
from mediatable.library.export.picture_xmp import FileBuckets, count_selected_rows, get_file_buckets
from mediatable.library.export.sidecar_locations import SidecarLocations
from mediatable.library.export.sidecar_writer import SidecarWriter
from mediatable.library.export.source_files import get_offline_reason, recheck_rows
from mediatable.library.storage.store import Store
from mediatable.library.storage.table import Table
from mediatable.utils.files import as_path, decode_for_display

CHECKPOINT_ROW_COUNT = 4096
"""The files between two checkpoints, which limits the sidecars that a recovery reads."""


def write_sidecars(job: ExportJob) -> ExportResult:
    """Write sidecars beside the pictures inside `job.destination`, or beside all if it is None.

    The sidecars of earlier exports are corrected too, whether or not their pictures are in
    `job.rows`: a picture that has left a bucket is no longer among that bucket's rows.
    """
    exported_rows = np.flatnonzero(job.table["exported"] & get_active_file_mask(job.table))
    table = recheck_rows(job, exported_rows)
    selected_counts = count_selected_rows(table, job.rows)
    is_selected = selected_counts > 0
    rows = np.flatnonzero(is_selected | (table["exported"] & get_active_file_mask(table)))
    buckets_by_row = get_file_buckets(table, rows)
    has_content = table.texts["origin"].non_empty_mask | (get_file_stars(table) > 0)
    has_content[[row for row, buckets in buckets_by_row.items() if buckets.names]] = True
    # Saved before any sidecar is written, so that an interrupted export leaves none untracked.
    with job.store.transaction(derived=True) as transaction:
        transaction.set_cells("exported", rows[has_content[rows]], True)
        transaction.needs_backup = True
    locations = SidecarLocations(job.store, table, job.destination)
    other_problems = locations.relocate_stale_sidecars(job.progress)
    writer = SidecarWriter(table, locations, job.get_pool)
    result = ExportResult(left_out_reason="with no bucket or rating of yours")
    visited_paths, exported_count, failed_count = set[bytes](), 0, 0
    try:
        for index, (row, buckets) in enumerate(buckets_by_row.items()):
            job.progress("Writing sidecars", index, len(rows))
            if index % CHECKPOINT_ROW_COUNT == 0:
                writer.ratings.save_checkpoint(job.store, rows[index:][:CHECKPOINT_ROW_COUNT])
            path, selected_count = table.get_path(row), selected_counts.item(row)
            if not (error_message := get_offline_reason(table, row)):
                visited_paths.add(path)
                try:
                    writer.write_row(row, buckets, may_create=is_selected[row] and has_content[row])
                except (OSError, MediaTableError) as error:
                    error_message = format_error(error)
            elif not selected_count:
                continue
            if error_message:
                (result.problems if selected_count else other_problems)[as_path(path)] = (
                    error_message
                )
                failed_count += selected_count
            elif has_content[row]:
                result.written += bool(selected_count)
                exported_count += selected_count
            else:
                result.left_out += selected_count
        other_problems |= _remove_foreign_keywords(table, writer, visited_paths)
    finally:  # After a cancel, the ratings written so far must not pass for another program's.
        result.notices += writer.ratings.finish(job.store)
        _remove_stored_keywords(job.store, writer.removed_keywords)
    result.exported, result.failed = exported_count, failed_count
    result.other_problem_count = len(other_problems.keys() - result.problems.keys())
    result.problems = other_problems | result.problems
    return result


def _remove_foreign_keywords(
    table: Table, writer: SidecarWriter, excluded_paths: set[bytes]
) -> dict[Path, str]:
    """Correct the sidecars at the paths that exported rows have left, and return the errors."""
    occupants, errors = dict(_iterate_path_occupants(table, excluded_paths)), dict[Path, str]()
    occupant_rows = np.array([row for row in occupants.values() if row is not None], np.int64)
    buckets_by_row = get_file_buckets(table, occupant_rows)
    for path, row in occupants.items():
        buckets = FileBuckets() if row is None else buckets_by_row[row]
        try:
            writer.remove_foreign_keywords(path, row, buckets)
        except (OSError, MediaTableError) as error:
            errors[as_path(path)] = format_error(error)
    return errors


def _iterate_path_occupants(
    table: Table, excluded_paths: set[bytes]
) -> Iterator[tuple[bytes, int | None]]:
    """Yield the paths that exported rows have left and other files hold, with those files' rows.

    The row is None for a file that the library lacks. `excluded_paths` are skipped.
    """
    rows, index = np.flatnonzero(table["exported"]), PathIndex(table)
    offline_rows = rows[table["offline"][rows] & table.texts["folder"].non_empty_mask[rows]]
    paths = {*table.get_paths(offline_rows), *table.texts["former"].take(rows)} - excluded_paths
    for path in filter(os.path.isfile, sorted(paths)):
        row = index.find_row(*os.path.split(path))
        yield path, None if row is None or get_offline_reason(table, row) else row


def _remove_stored_keywords(store: Store, keywords_by_row: dict[int, set[str]]) -> None:
    """Remove `keywords_by_row` from the keyword columns, which only a rescan would refresh."""
    with store.transaction(derived=True) as transaction:
        table = transaction.table
        rows = include_child_rows(table, np.array(list(keywords_by_row), np.int64))
        file_rows = get_file_rows(table, rows).tolist()
        for key in ("keywords", "keyword-paths"):
            cells = [
                b"\n".join(
                    keyword
                    for keyword in cell.split(b"\n")
                    if decode_for_display(keyword).replace("|", "/") not in keywords_by_row[row]
                )
                for cell, row in zip(table.texts[key].take(rows), file_rows, strict=True)
            ]
            transaction.set_cells(key, rows, cells)


EXPORTERS = (
    ExporterSpec(
        "xmp",
        (
            ExportPreset("XMP sidecars, beside the pictures", ExportOptions(beside_pictures=True)),
            ExportPreset("XMP sidecars, in another folder"),
        ),
        write_sidecars,
    ),
)
