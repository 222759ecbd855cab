"""A runner for values that follow a table which may change many times a second."""

import time
from collections.abc import Callable

from PySide6.QtCore import QObject, QTimer

from mediatable.gui.state.task_runner import ExclusiveTaskRunner

THROTTLE_FACTOR = 4
"""After a refresh, table changes are deferred for this multiple of the refresh's duration."""


class ThrottleTimer(QTimer):
    """Is active for the interval after a refresh, and then calls `on_timeout`."""

    def __init__(self, parent: QObject, on_timeout: Callable[[], object]) -> None:
        super().__init__(parent, singleShot=True)
        self.timeout.connect(on_timeout)
        self._start_time = 0.0

    def mark_refresh_start(self) -> None:
        self._start_time = time.monotonic()

    def start_interval(self) -> None:
        """Start the interval for the refresh that began at `mark_refresh_start`."""
        self.start(round(THROTTLE_FACTOR * 1000 * (time.monotonic() - self._start_time)))


class ThrottledTaskRunner(ExclusiveTaskRunner):
    """An `ExclusiveTaskRunner` whose `request_throttled` leaves most of a core to other work."""

    def __init__[R](
        self,
        parent: QObject,
        create_task: Callable[[], Callable[[], R]],
        on_success: Callable[[R], object],
    ) -> None:
        super().__init__(parent, create_task, on_success)
        self.is_deferred = False
        self._timer = ThrottleTimer(self, lambda: self.request() if self.is_deferred else None)

    @property
    def is_busy(self) -> bool:
        """Whether a run is in progress or deferred."""
        return self.is_deferred or super().is_busy

    def request(self) -> None:
        self.is_deferred = False
        super().request()

    def _start_task(self, task: Callable[[], object]) -> None:
        self._timer.mark_refresh_start()
        super()._start_task(task)

    def _handle_success(self, result: object) -> None:
        self._timer.start_interval()
        super()._handle_success(result)

    def request_throttled(self) -> None:
        """Start a run, or defer it until the interval after the previous run has passed."""
        if super().is_busy or self._timer.isActive():
            self.is_deferred = True
        else:
            self.request()

    def discard_callbacks(self) -> None:
        self.is_deferred = False
        super().discard_callbacks()
