"""The Qt adapter of the open library's `LibraryService`."""

import logging
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal

from mediatable.errors import MediaTableError, format_error_with_path
from mediatable.gui.state.autosave import Autosave
from mediatable.gui.state.task_runner import CoalescingTaskRunner, TaskRunner, run_without_blocking
from mediatable.library.editing.undo_stack import EditResult
from mediatable.library.service import LibraryService, Table
from mediatable.utils.arrays import Ints
from mediatable.utils.files import AnyPath
from mediatable.utils.foreground import FOREGROUND_GATE

POLL_INTERVAL_MILLISECONDS = 40
IDLE_POLL_INTERVAL_MILLISECONDS = 200
IDLE_DELAY_SECONDS = 2
"""The time without a change, command or import after which the slower interval applies."""

logger = logging.getLogger(__name__)


class Session(QObject):
    """Publishes the service's snapshots as signals, and runs its commands off the GUI thread.

    An edit shows in the window only once it is on disk.
    """

    opened = Signal()
    changed = Signal()
    """`table` is a new snapshot."""
    edited = Signal(object)
    """Carries the `EditResult` of an edit, undo or redo."""
    polled = Signal()
    notified = Signal(str)
    error_occurred = Signal(str)

    service: LibraryService

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.table = Table()
        self.is_open, self._failure_count = False, 0
        self.write_runner, self.ranking_runner = TaskRunner(self), TaskRunner(self)
        self.autosave = Autosave(self.write_runner)
        self.autosave.saved.connect(self.poll)
        self.autosave.save_failed.connect(self.notified)
        self.autosave.backup_failed.connect(self.error_occurred)
        self.maintenance_runner = CoalescingTaskRunner(
            self, self._create_maintenance_task, lambda _: self.poll()
        )
        self.changed.connect(self.maintenance_runner.request)
        self._poll_timer = QTimer(self)
        self._poll_timer.timeout.connect(self.poll)
        self.opened.connect(self._record_activity)
        self.changed.connect(self._record_activity)
        self._record_activity()

    def open(self, path: Path, create: bool = True) -> None:
        """Open the library at `path`. If that raises, the current library stays open."""
        service = run_without_blocking(lambda: LibraryService(path, create))
        self.finish_commands()
        self.close()

        def start() -> None:
            service.refresh()
            service.imports.start()

        run_without_blocking(start)
        self.service, self.table, self.is_open = service, service.table, True
        self.autosave.start(service)
        self.opened.emit()
        self.maintenance_runner.request()

    def finish_commands(self) -> bool:
        """Wait for the queued commands, and return whether they all succeeded."""
        previous_count = self._failure_count
        self.write_runner.deliver_results()
        return self._failure_count == previous_count

    def close(self) -> None:
        """Finish the queued edits, save the view, back up, and close the library."""
        if not self.is_open:
            return
        save, self.is_open = self.autosave.stop(), False
        run_without_blocking(self.service.imports.stop)
        for runner in self.findChildren(TaskRunner):
            runner.wait_for_tasks()
        try:
            run_without_blocking(save)
        except MediaTableError, OSError:  # The next session tries the backup again, and reports it.
            logger.exception("Could not save the view or the backup of %s", self.service.path)
        run_without_blocking(self.service.close)

    def poll(self) -> None:
        """Publish the service's latest snapshot and messages. This never waits for the library."""
        if not self.is_open:
            return
        if (table := self.service.table) is not self.table:
            self.table = table
            with FOREGROUND_GATE.hold():
                self.changed.emit()
        for message in self.service.imports.take_web_messages():
            self.error_occurred.emit(message)
        if (status := self.service.imports.status).is_busy and not status.is_paused:
            self._record_activity()
        elif time.monotonic() > self._idle_time:
            self._set_poll_interval(IDLE_POLL_INTERVAL_MILLISECONDS)
        self.polled.emit()

    def submit(
        self,
        command: Callable[[LibraryService], Any],
        on_complete: Callable[[], object] | None = None,
        label_prefix: str = "",
    ) -> None:
        """Queue `command` after all earlier ones, and call `on_complete` if it succeeds.

        If it returns an `EditResult`, its label is shown after `label_prefix`.
        """
        service = self.service

        def on_success(result: object) -> None:
            self.poll()
            if isinstance(result, EditResult):
                self.edited.emit(result)
                self.notified.emit(label_prefix + result.label)
            if on_complete:
                on_complete()

        def on_error(error: Exception) -> None:
            self._failure_count += 1
            logger.error("A command failed", exc_info=error)
            self.error_occurred.emit(f"{format_error_with_path(error)}\n\nNothing was changed.")

        self._record_activity()
        self.write_runner.run(lambda: command(service), on_success, on_error)

    def call_after_commands(self, callback: Callable[[], object]) -> None:
        """Call `callback` once the queued commands have finished, whether or not they succeed."""
        self.submit(lambda _: None, callback)

    def undo(self) -> None:
        self.submit(lambda service: service.undo_stack.undo(), label_prefix="Undone: ")

    def redo(self) -> None:
        self.submit(lambda service: service.undo_stack.redo(), label_prefix="Redone: ")

    def add_paths(self, paths: Sequence[AnyPath]) -> None:
        """Start importing the files, directories and URLs `paths`."""
        self._record_activity()
        try:
            self.service.imports.add(paths)
        except MediaTableError as error:
            self.error_occurred.emit(str(error))

    def resume_scoring(self, priority_rows: Ints | None = None) -> None:
        """Score the pending rows, `priority_rows` first, even if the import was paused."""
        self.submit(lambda service: service.imports.resume(False, priority_rows))

    def _record_activity(self) -> None:
        self._idle_time = time.monotonic() + IDLE_DELAY_SECONDS
        self._set_poll_interval(POLL_INTERVAL_MILLISECONDS)

    def _set_poll_interval(self, milliseconds: int) -> None:
        if self._poll_timer.interval() != milliseconds:
            self._poll_timer.start(milliseconds)

    def _create_maintenance_task(self) -> Callable[[], None]:
        service = self.service

        def update_derived_state() -> None:
            try:
                service.update_derived_state()
            except MediaTableError, OSError:  # The next change tries again.
                logger.exception("Could not update the derived columns of %s", service.path)

        return update_derived_state
