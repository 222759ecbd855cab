"""Commands that pass the pictures' files to the clipboard and to other programs."""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PySide6.QtCore import QMimeData, QObject
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QWidget

from mediatable.errors import MediaTableError, format_error
from mediatable.gui.controllers.selected_rows import NO_SELECTION_MESSAGE, require_selected_rows
from mediatable.gui.dialogs.common import show_errors
from mediatable.gui.state.task_runner import TaskRunner
from mediatable.gui.state.view_state import ViewState
from mediatable.gui.widgets.mime_data import MAX_FILE_URL_COUNT, format_missing_files, set_file_urls
from mediatable.library.service.file_paths import find_picture_files
from mediatable.media.formats import EXTENSIONS, get_extension
from mediatable.utils.desktop import open_file, reveal_file
from mediatable.utils.files import decode_for_display
from mediatable.utils.formatting import format_count


class FileController(QObject):
    """Each command first verifies, off the GUI thread, that the paths still hold the pictures."""

    def __init__(self, window: QWidget, view_state: ViewState) -> None:
        super().__init__(window)
        self._window, self._view_state, self._session = window, view_state, view_state.session
        # A launcher may take seconds, and the clipboard must not wait for it.
        self._copy_runner, self._launch_runner = TaskRunner(self), TaskRunner(self)

    def copy_files(self) -> None:
        """Put the files of the selected pictures and their stacks on the clipboard."""
        rows, pictures = require_selected_rows(self._view_state), self._session.service.pictures
        if len(rows) > MAX_FILE_URL_COUNT:
            self._session.notified.emit(
                f"At most {MAX_FILE_URL_COUNT:,} pictures can be copied as files, not "
                f"{len(rows):,}. Use Copy Paths or Export."
            )
        elif len(rows):
            self._copy_runner.run(
                lambda: find_picture_files(pictures, rows),
                lambda result: self._set_clipboard(*result),
                lambda error: self._show_error("Nothing was copied.", error),
            )

    def _set_clipboard(self, paths: list[Path], missing_count: int) -> None:
        mime_data = QMimeData()
        set_file_urls(mime_data, paths)
        # Even without paths, so that a paste does not repeat the previous copy.
        QGuiApplication.clipboard().setMimeData(mime_data)
        summary = f"Copied {format_count(len(paths), 'file')}."
        self._session.notified.emit(f"{summary} {format_missing_files(missing_count)}".strip())

    def open_current_file(self) -> None:
        """Open the current picture or video in its default application."""

        def open_picture_file(path: Path) -> None:
            # The system chooses the application by the extension, and might run the file.
            if get_extension(os.fsencode(path)) not in EXTENSIONS:
                raise MediaTableError("Its extension is not that of a picture or video.")
            open_file(path)

        self._run_on_current_file("open", open_picture_file)

    def reveal_current_file(self) -> None:
        """Select the current picture's file in the file manager."""

        def reveal_picture_file(path: Path) -> str | None:
            is_selected = reveal_file(path)
            return None if is_selected else "Opened its folder: no file manager could select it."

        self._run_on_current_file("reveal", reveal_picture_file)

    def _run_on_current_file(self, verb: str, action: Callable[[Path], str | None]) -> None:
        """Call `action` with the current row's verified path, and show the message it returns."""
        if (row := self._view_state.selection.current_row) is None:
            self._session.notified.emit(NO_SELECTION_MESSAGE)
            return
        pictures = self._session.service.pictures
        path_text = decode_for_display(self._session.table.get_path(row))

        def run_action() -> str | None:
            paths, _ = find_picture_files(pictures, np.array([row]), include_stacks=False)
            if not paths:
                raise MediaTableError("The picture is no longer there, or its drive is offline.")
            return action(paths[0])

        self._launch_runner.run(
            run_action,
            lambda message: self._session.notified.emit(message) if message else None,
            lambda error: self._show_error(f"Could not {verb} {path_text}.", error),
        )

    def _show_error(self, summary: str, error: Exception) -> None:
        show_errors(self._window, f"{summary}\n\n{format_error(error)}")
