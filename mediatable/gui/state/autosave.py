"""Periodic saving of the view state and the seen rows, and periodic backups."""

import time
from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal

from mediatable.errors import format_error_with_path
from mediatable.gui.state.task_runner import TaskRunner
from mediatable.library.service import LibraryService
from mediatable.library.service.backups import BackupError

SAVE_INTERVAL_MILLISECONDS = 1000
BACKUP_INTERVAL_SECONDS = 300


class Autosave(QObject):
    """Saves on `runner`. Each save also reads what other processes have changed."""

    about_to_save = Signal()
    """The last moment to update `view`."""
    saved = Signal()
    save_failed = Signal(str)
    backup_failed = Signal(str)
    """Emitted once for each library that is opened."""

    def __init__(self, runner: TaskRunner) -> None:
        super().__init__(runner)
        self._runner = runner
        self.view: dict[str, Any] = {}
        """The view state, which is restored when the library is next opened."""
        self._seen_rows: set[int] = set()
        self._next_backup_time, self._has_reported_backup = 0.0, False
        self._timer = QTimer(self, interval=SAVE_INTERVAL_MILLISECONDS)
        self._timer.timeout.connect(lambda: None if runner.is_busy else self.save())

    def start(self, service: LibraryService) -> None:
        """Load the view state of `service`, and begin saving to it."""
        self._service, self.view = service, dict(service.table.records.get("view", {}))
        self._next_backup_time, self._has_reported_backup = 0.0, False
        self._timer.start()

    def stop(self) -> Callable[[], None]:
        """Stop saving, and return the task that makes the last save and backup."""
        self._timer.stop()
        return self._create_task(is_backup_due=True)

    def mark_seen(self, row: int) -> None:
        """Mark `row` as seen with the next save."""
        if not self._service.table["seen"][row]:
            self._seen_rows.add(row)

    def save(self) -> None:
        """Queue a save, with a backup if one is due."""
        if is_backup_due := time.monotonic() > self._next_backup_time:
            self._next_backup_time = time.monotonic() + BACKUP_INTERVAL_SECONDS
        self._runner.run(
            self._create_task(is_backup_due), lambda _: self.saved.emit(), self._report
        )

    def _create_task(self, is_backup_due: bool) -> Callable[[], None]:
        self.about_to_save.emit()
        service, view, seen_rows = self._service, dict(self.view), list(self._seen_rows)
        self._seen_rows.clear()

        def save() -> None:
            service.pictures.save_view(view, seen_rows)
            if is_backup_due:
                service.backups.create()

        return save

    def _report(self, error: Exception) -> None:
        is_first_backup_error = isinstance(error, BackupError) and not self._has_reported_backup
        self._has_reported_backup |= is_first_backup_error
        signal = self.backup_failed if is_first_backup_error else self.save_failed
        signal.emit(format_error_with_path(error))
