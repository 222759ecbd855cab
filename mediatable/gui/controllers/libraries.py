"""Commands that open libraries and manage their source directories and backups."""

import os
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QObject, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QFileDialog, QMenu, QWidget

from mediatable.errors import MediaTableError, format_error_with_path
from mediatable.gui.dialogs.common import ProgressTaskRunner, prompt_for_choice, show_errors
from mediatable.gui.state.settings import Settings, get_default_library_path
from mediatable.gui.state.view_state import ViewState
from mediatable.gui.widgets.drawing import escape_menu_text
from mediatable.library.entities.paths import get_source_directories
from mediatable.library.service import LIBRARY_SUFFIX
from mediatable.media.formats import EXTENSIONS
from mediatable.sources.web.photos import is_web_url
from mediatable.utils.files import decode_for_display

LIBRARY_NAME_FILTERS = f"MediaTable libraries (*{LIBRARY_SUFFIX});;All files (*)"
MAX_LISTED_DIRECTORIES = 50


class LibraryController(QObject):
    """Prompts for paths, and applies library-level commands to the session."""

    def __init__(
        self,
        window: QWidget,
        view_state: ViewState,
        settings: Settings,
        progress_runner: ProgressTaskRunner,
    ) -> None:
        super().__init__(window)
        self._window, self._view_state, self._session = window, view_state, view_state.session
        self._settings, self._progress_runner = settings, progress_runner

    def open_initial_library(self, path: Path | None) -> None:
        """Open `path`, raising on failure.

        If it is None, open the last library or the default one.
        """
        if path:
            self._session.open(path)
        else:
            last_paths = self._settings.recent_libraries[:1]
            if not (
                last_paths
                and self.open_library(
                    last_paths[0], create=last_paths[0] == get_default_library_path().resolve()
                )
            ):
                self._open_default_library()
        self._settings.add_recent_library(self._session.service.path)

    def _open_default_library(self) -> None:
        """Open the default library.

        If it is corrupt, open a new one in the same directory, so that the user has a window from
        which to restore a backup.
        """
        default_path = get_default_library_path()
        if not self.open_library(default_path, create=True):
            self._session.open(default_path.with_stem(f"{default_path.stem} 2"))

    def open_library(self, path: Path, *, create: bool = False) -> bool:
        """Open `path`, creating it if `create` is set.

        On failure, show the error and return False.
        """
        self._progress_runner.wait_for_tasks()
        try:
            self._session.open(path, create)
        except (MediaTableError, OSError) as error:
            show_errors(self._window, format_error_with_path(error))
            return False
        self._settings.add_recent_library(self._session.service.path)
        return True

    def choose_library(self) -> None:
        """Prompt for an existing library, and open it."""
        if path := QFileDialog.getOpenFileName(
            self._window,
            "Open Library",
            str(self._session.service.path.parent),
            LIBRARY_NAME_FILTERS,
        )[0]:
            self.open_library(Path(path))

    def create_library(self) -> None:
        """Prompt for a path that does not exist, and create a library there."""
        options = QFileDialog.Option.DontConfirmOverwrite
        initial_path = str(Path.home() / f"Pictures{LIBRARY_SUFFIX}")
        if path_text := QFileDialog.getSaveFileName(
            self._window, "New Library", initial_path, LIBRARY_NAME_FILTERS, options=options
        )[0]:
            path = Path(
                path_text if path_text.endswith(LIBRARY_SUFFIX) else path_text + LIBRARY_SUFFIX
            )
            if path.exists():
                show_errors(
                    self._window, f"{path} exists already. Choose another name, or open it."
                )
            else:
                self.open_library(path, create=True)

    def fill_recent_menu(self, menu: QMenu) -> None:
        """Replace the contents of `menu` with the recent libraries."""
        menu.clear()
        for path in self._settings.recent_libraries:
            menu.addAction(
                escape_menu_text(decode_for_display(os.fsencode(path))),
                partial(self.open_library, path, create=False),
            )

    def add_directory(self) -> None:
        """Prompt for a directory, and import it."""
        if directory := QFileDialog.getExistingDirectory(
            self._window, "Add a Folder", self._settings.get("folder", str(Path.home()))
        ):
            self._settings["folder"] = str(Path(directory).parent)
            self._session.add_paths([directory])

    def add_files(self) -> None:
        """Prompt for files, and import them."""
        patterns = " ".join(
            f"*{extension.decode()} *{extension.decode().upper()}"
            for extension in sorted(EXTENSIONS)
        )
        initial_path = self._settings.get("folder", str(Path.home()))
        if paths := QFileDialog.getOpenFileNames(
            self._window, "Add Pictures", initial_path, f"Pictures ({patterns});;All files (*)"
        )[0]:
            self._session.add_paths(paths)

    def open_current_web_page(self) -> None:
        """Open the current picture's source page in the web browser, if it has one."""
        row = self._view_state.selection.current_row
        if row is not None and is_web_url(
            page_url := decode_for_display(self._session.table.texts["page"][row])
        ):
            QDesktopServices.openUrl(QUrl(page_url))

    def _prompt_for_directory(self, title: str, prompt: str) -> bytes | None:
        """Prompt for a source directory, or the directory of the current or an offline picture.

        Return None if cancelled.
        """
        table, row = self._session.table, self._view_state.selection.current_row
        offline_rows = np.flatnonzero(table["offline"] & ~table["removed"])[:100_000]
        offline_directories = [
            directory
            for directory, _ in Counter(table.texts["folder"].take(offline_rows)).most_common(
                MAX_LISTED_DIRECTORIES
            )
        ]
        current_directories = [] if row is None else [table.texts["folder"][row]]
        directories = list(
            dict.fromkeys(
                [
                    *get_source_directories(table),
                    *current_directories,
                    *offline_directories,
                ]
            )
        )
        if not directories:
            self._session.notified.emit("The library has no folders yet.")
            return None
        index = prompt_for_choice(
            self._window,
            title,
            prompt,
            [decode_for_display(directory) for directory in directories],
        )
        return None if index is None else directories[index]

    def relocate_directory(self) -> None:
        """Prompt for a directory and its new location, and update the paths under it."""
        old_directory = self._prompt_for_directory("Relocate a Folder", "Folder that has moved:")
        if old_directory and (
            new_directory := QFileDialog.getExistingDirectory(self._window, "Where Is It Now?")
        ):
            self._session.submit(
                lambda service: service.pictures.relocate(old_directory, new_directory)[0],
                self._session.service.imports.rescan,
            )

    def remove_directory(self) -> None:
        """Prompt for a directory, and remove its rows from the library."""
        if directory := self._prompt_for_directory(
            "Remove a Folder", "Folder to take out of the library (its files stay on disk):"
        ):
            self._session.submit(lambda service: service.pictures.remove_directory(directory))

    def restore_backup(self) -> None:
        """Prompt for a backup, and restore its buckets as an undoable edit."""
        backups = self._session.service.backups.list()
        choices = [f"{backup.created}   ({number})" for number, backup in enumerate(backups, 1)]
        choices.append("Another file…")
        index = prompt_for_choice(
            self._window, "Restore Buckets", "Put the buckets back as they were at:", choices
        )
        if index is None:
            return
        backup_path = (
            str(backups[index].path)
            if index < len(backups)
            else QFileDialog.getOpenFileName(
                self._window,
                "Restore Buckets",
                str(self._session.service.path.parent),
                LIBRARY_NAME_FILTERS,
            )[0]
        )
        if backup_path:
            self._session.submit(
                lambda service: service.backups.restore(Path(backup_path)),
                self._session.service.imports.rescan,
            )
