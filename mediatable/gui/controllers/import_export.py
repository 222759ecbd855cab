"""Commands that export pictures and import bucket labels."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QObject
from PySide6.QtWidgets import (
    QFileDialog,
    QWidget,
)

from mediatable.gui.dialogs.common import ProgressTaskRunner, show_errors
from mediatable.gui.dialogs.export import ExportDialog
from mediatable.gui.state.view_state import ViewState
from mediatable.library.entities.bucket_groups import flatten_tree
from mediatable.library.entities.buckets import Bucket, get_buckets
from mediatable.library.entities.stacks import include_stack_rows
from mediatable.library.export.base import ExporterSpec, ExportResult
from mediatable.library.labels.importers import Labels
from mediatable.library.query.parser import make_bucket_query
from mediatable.utils.arrays import Ints
from mediatable.utils.parallel import ProgressCallback

SHEET_NAME_FILTERS = "Tables (*.csv *.tsv *.txt *.xlsx *.xlsm *.xls *.ods);;All files (*)"


class ExportScope(NamedTuple):
    """What to export. None for `rows` means the whole bucket, group or library."""

    rows: Ints | None = None
    bucket: Bucket | None = None
    group: str = ""


class ImportExportController(QObject):
    """Runs exports and label imports with a progress dialog."""

    def __init__(
        self, window: QWidget, view_state: ViewState, progress_runner: ProgressTaskRunner
    ) -> None:
        super().__init__(window)
        self._window, self._view_state, self._session, self._progress_runner = (
            window,
            view_state,
            view_state.session,
            progress_runner,
        )

    def _get_export_scopes(self) -> dict[str, ExportScope]:
        """Return the scopes by their labels."""
        view_state, selected_rows = self._view_state, self._view_state.selection.get_rows()
        group = "" if view_state.bucket else view_state.group_name or ""
        # A collapsed burst stands for all its frames.
        shown_rows = (view_state.result_set.unstacked or view_state.result_set).order
        visible_scope = ExportScope(shown_rows, view_state.bucket, group)
        scopes = {f"All that is shown ({len(shown_rows):,})": visible_scope}
        if len(selected_rows):
            scopes[f"The selection ({len(selected_rows):,})"] = ExportScope(
                selected_rows, group=group
            )
        scopes["Everything but hidden pictures"] = ExportScope()
        for _, _, node in flatten_tree(get_buckets(view_state.table)):
            if isinstance(node, str):
                scopes[f"The group “{node[:-1]}”"] = ExportScope(group=node)
            else:
                scopes[f"The bucket “{node.name}”"] = ExportScope(bucket=node)
        return scopes

    def export_pictures(self) -> None:
        """Prompt for the scope, format and destination, and run the export."""
        scopes, service = self._get_export_scopes(), self._session.service
        has_groups = any(scope.group for scope in scopes.values())
        dialog = ExportDialog(self._window, list(scopes), has_groups)
        accepted = dialog.exec()
        dialog.deleteLater()
        if not accepted:
            return
        rows, bucket, group = scopes[dialog.scope_selector.currentText()]
        exporter, options = dialog.get_format()
        options = replace(options, group=group)
        destination = None if options.beside_pictures else self._prompt_for_destination(exporter)
        if destination is None and not options.beside_pictures:
            return

        def run_export(progress: ProgressCallback) -> ExportResult:
            query = make_bucket_query(bucket) if bucket else ""
            all_rows = np.flatnonzero(service.queries.evaluate(query)) if rows is None else rows
            all_rows = include_stack_rows(service.table, all_rows, visible_only=True)
            return service.exports.export(
                all_rows, exporter, destination, options, bucket, progress=progress
            )

        def on_success(result: ExportResult) -> None:
            errors = [f"{path}: {reason}" for path, reason in result.problems.items()]
            self._session.notified.emit(result.summary)
            if errors or result.details:
                lines = errors + result.details[len(result.notices) :]
                show_errors(self._window, "\n\n".join([result.summary, *result.notices]), lines)

        self._progress_runner.start("Exporting", run_export, on_success)

    def _prompt_for_destination(self, exporter: ExporterSpec) -> Path | None:
        """Prompt for the file or directory that `exporter` needs. Return None if cancelled."""
        if exporter.extensions:
            extension = exporter.extensions[0]
            default_path = str(Path.home() / f"{self._session.service.path.stem}{extension}")
            path_text = QFileDialog.getSaveFileName(
                self._window, "Export", default_path, f"{exporter.name.upper()} (*{extension})"
            )[0]
        else:
            path_text = QFileDialog.getExistingDirectory(
                self._window, "Export to a Folder", str(Path.home())
            )
        return Path(path_text) if path_text else None

    def import_sheet(self) -> None:
        """Prompt for a CSV file or a workbook, and import its labels as buckets."""
        if path_text := QFileDialog.getOpenFileName(
            self._window, "Import Buckets", str(Path.home()), SHEET_NAME_FILTERS
        )[0]:
            self._import_labels(partial(self._session.service.buckets.read_sheet, Path(path_text)))

    def import_directory_names(self) -> None:
        """Import the displayed pictures' directory names as buckets."""
        buckets = self._session.service.buckets
        self._import_labels(partial(buckets.read_directory_names, self._view_state.order))

    def import_keywords(self) -> None:
        """Import the displayed pictures' keywords as buckets."""
        buckets = self._session.service.buckets
        self._import_labels(partial(buckets.read_keywords, self._view_state.order))

    def _import_labels(self, read_labels: Callable[[], Labels]) -> None:
        self._progress_runner.start("Reading labels", lambda _: read_labels(), self._apply_labels)

    def _apply_labels(self, imported_labels: Labels) -> None:
        """Apply `imported_labels` as one undoable edit, and report the result."""

        def on_applied() -> None:
            self._session.add_paths([])  # This scores the rows that a sheet added.
            skipped_note = (
                f" {len(imported_labels.problems):,} of the lines could not be used."
                if imported_labels.problems
                else ""
            )
            self._session.notified.emit(summary := imported_labels.summary + skipped_note)
            if imported_labels.problems:
                show_errors(self._window, summary, imported_labels.problems)

        self._session.submit(
            lambda service: service.buckets.import_labels(imported_labels), on_applied
        )
