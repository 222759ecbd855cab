"""Use cases: exporting pictures, scores and buckets."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from mediatable.errors import MediaTableError
from mediatable.library.entities.bucket_groups import find_group, get_group_mask
from mediatable.library.entities.buckets import Bucket
from mediatable.library.entities.decisions import resolve_successors
from mediatable.library.entities.models import get_active_model
from mediatable.library.entities.shots import get_file_rows
from mediatable.library.entities.stacks import get_cover_rows
from mediatable.library.export.base import ExporterSpec, ExportJob, ExportOptions, ExportResult
from mediatable.library.export.rating_journal import recover_journal
from mediatable.library.export.records import iterate_records
from mediatable.library.export.split_ratios import MAX_SEED
from mediatable.library.ingest.scoring_queue import get_pending_mask
from mediatable.library.service.context import ServiceContext
from mediatable.library.service.imports import ImportService
from mediatable.library.service.models import ModelService
from mediatable.library.service.pictures import PictureService
from mediatable.library.service.search import SearchService
from mediatable.utils.arrays import Ints
from mediatable.utils.parallel import ProgressCallback, ignore_progress

type ExtraColumns = Mapping[str, np.ndarray]


class ExportService:
    """Every method checks the rows' files first, so that no path leads to another picture."""

    def __init__(
        self,
        context: ServiceContext,
        pictures: PictureService,
        models: ModelService,
        imports: ImportService,
        search: SearchService,
    ) -> None:
        self._context, self._pictures = context, pictures
        self._models, self._imports, self._search = models, imports, search
        recover_journal(context.store)  # Before the first scan reads a killed export's sidecars.

    def export(
        self,
        rows: Ints,
        exporter: ExporterSpec,
        destination: Path | None,
        options: ExportOptions,
        bucket: Bucket | None = None,
        extra_columns: ExtraColumns | None = None,
        progress: ProgressCallback = ignore_progress,
    ) -> ExportResult:
        """Export `rows` to `destination`. The other parameters are fields of `ExportJob`."""
        _validate_request(exporter, destination, options)
        progress("Checking files", 0, 0)
        extra_columns, table = extra_columns or {}, self._context.store.refresh()
        recover_journal(self._context.store)
        if options.group:
            options = replace(options, group=find_group(table, options.group))
            mask = get_group_mask(table, options.group)[resolve_successors(table, rows)]
            rows, extra_columns = rows[mask], {k: v[mask] for k, v in extra_columns.items()}
        if options.split:
            self._score_pending(rows, progress)
        job = self._make_job(rows, extra_columns)
        job = replace(job, destination=destination, options=options, bucket=bucket)
        with self._imports.defer_automatic_scans():  # Each sidecar would cause a rescan.
            return exporter.export(replace(job, progress=progress))

    def _score_pending(self, rows: Ints, progress: ProgressCallback) -> None:
        """Score the library if any of `rows` lacks what a search for duplicates needs."""
        self._pictures.verify_rows(rows)
        model = get_active_model(table := self._search.verify_signatures())
        rows = get_file_rows(table, get_cover_rows(table, resolve_successors(table, rows)))
        if model and not get_pending_mask(table, model)[rows].any():
            return
        if self._context.store.is_read_only:
            raise MediaTableError(
                "A split needs scored pictures to find their copies, but some are not scored, and "
                f"the library {self._context.store.path} is read-only."
            )
        self._imports.score_pending(self._models.activate(), progress)

    def write_stream(
        self, rows: Ints, exporter: ExporterSpec, stream: TextIO, extra_columns: ExtraColumns
    ) -> None:
        """Write `rows`, with their `extra_columns`, to `stream` in the format of `exporter`."""
        if exporter.write_stream is None:
            raise MediaTableError(f"The format {exporter.name} needs a folder, not a stream.")
        exporter.write_stream(self._make_job(rows, extra_columns), stream)

    def iterate_records(self, rows: Ints) -> Iterator[dict[str, Any]]:
        """Yield the exported values of each of `rows`."""
        table = self._pictures.verify_rows(rows)
        return iterate_records(table, resolve_successors(table, rows))

    def _make_job(self, rows: Ints, extra_columns: ExtraColumns) -> ExportJob:
        table = self._pictures.verify_rows(rows)
        if (current_rows := resolve_successors(table, rows)) is not rows:
            indices = np.sort(np.unique(current_rows, return_index=True)[1])
            current_rows = current_rows[indices]
            extra_columns = {name: values[indices] for name, values in extra_columns.items()}
        context = self._context
        return ExportJob(
            context.store, table, current_rows, context.get_pool, extra_columns=extra_columns
        )


def _validate_request(
    exporter: ExporterSpec, destination: Path | None, options: ExportOptions
) -> None:
    if (options.split or options.flat is not None) and not exporter.has_classes:
        subject = "A split" if options.split else "A flat or nested layout"
        raise MediaTableError(f"{subject} needs the format folders, not {exporter.name}.")
    if options.seed is not None and not options.split:
        raise MediaTableError(f"The seed {options.seed} needs a split, such as 80/10/10.")
    if not 0 <= (options.seed or 0) <= MAX_SEED:
        raise MediaTableError(f"The seed must be from 0 to {MAX_SEED:,}, not {options.seed}.")
    if destination and exporter.extensions and destination.is_dir():
        raise MediaTableError(
            f"{destination} is a folder, and the format {exporter.name} needs a file. "
            "Name a file, or give another format."
        )
    if destination and not exporter.extensions and destination.is_file():
        raise MediaTableError(
            f"{destination} is a file, and the format {exporter.name} needs a folder."
        )
