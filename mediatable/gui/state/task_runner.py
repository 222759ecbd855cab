"""Runners that execute tasks off the GUI thread."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

from PySide6.QtCore import QCoreApplication, QEventLoop, QObject, Qt, Signal

from mediatable.utils.foreground import FOREGROUND_GATE, lower_thread_priority

REPAINT_INTERVAL_SECONDS = 0.02


def run_without_blocking[R](task: Callable[[], R]) -> R:
    """Run `task` on another thread and return its result.

    If it is slow, the window is repainted meanwhile, and user input is queued.
    """
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(task)
        while not wait([future], REPAINT_INTERVAL_SECONDS).done:
            QCoreApplication.processEvents(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)
        return future.result()


def _create_executor() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1, initializer=lower_thread_priority)


class TaskRunner(QObject):
    """Runs tasks in FIFO order on one thread, and invokes their callbacks on the GUI thread."""

    _finished = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._executor = _create_executor()
        self._callbacks: dict[
            Future[Any], tuple[Callable[[Any], object], Callable[[Exception], object]]
        ] = {}
        self._finished.connect(self._invoke_callback, Qt.ConnectionType.QueuedConnection)

    @property
    def is_busy(self) -> bool:
        return bool(self._callbacks)

    def run[R](
        self,
        task: Callable[[], R],
        on_success: Callable[[R], object],
        on_error: Callable[[Exception], object],
    ) -> None:
        """Queue `task`. Pass its result to `on_success`, or its exception to `on_error`."""
        future = self._executor.submit(task)
        self._callbacks[future] = on_success, on_error
        future.add_done_callback(self._finished.emit)

    def discard_callbacks(self) -> None:
        """Drop the callbacks of all submitted tasks. The tasks still run."""
        self._callbacks.clear()

    def deliver_results(self) -> None:
        """Wait for the submitted tasks, and invoke their callbacks."""
        if futures := list(self._callbacks):
            run_without_blocking(lambda: wait(futures))
        for future in futures:
            self._invoke_callback(future)

    def wait_for_tasks(self) -> None:
        """Discard the tasks' callbacks, wait until they finish, and release the thread."""
        self.discard_callbacks()
        executor, self._executor = self._executor, _create_executor()
        run_without_blocking(executor.shutdown)

    def _invoke_callback(self, future: Future[Any]) -> None:
        if future in self._callbacks:
            on_success, on_error = self._callbacks.pop(future)
            error = future.exception()
            on_error(error) if isinstance(error, Exception) else on_success(future.result())


class CoalescingTaskRunner(TaskRunner):
    """Recomputes a derived value. Requests made during a run coalesce into one more run."""

    def __init__[R](
        self,
        parent: QObject,
        create_task: Callable[[], Callable[[], R]],
        on_success: Callable[[R], object],
    ) -> None:
        """`create_task` runs on the GUI thread; `on_success` receives the result of its task."""
        super().__init__(parent)
        self._create_task: Callable[[], Callable[[], Any]] = create_task
        self._on_success: Callable[[Any], object] = on_success
        self._is_rerun_requested = False

    def request(self) -> None:
        """Start a run, or schedule one to follow the run in progress."""
        self._is_rerun_requested = self.is_busy
        if not self.is_busy:
            self._start_task(self._create_task())

    def _start_task(self, task: Callable[[], object]) -> None:
        self.run(task, self._handle_success, self._handle_error)

    def _handle_success(self, result: object) -> None:
        self._on_success(result)
        if self._is_rerun_requested:
            self.request()

    def _handle_error(self, error: Exception) -> None:
        if self._is_rerun_requested:
            self.request()
        raise error


class ExclusiveTaskRunner(CoalescingTaskRunner):
    """All instances run one task at a time, so that together they cannot starve the GUI thread."""

    _task_lock = threading.Lock()

    def _start_task(self, task: Callable[[], object]) -> None:
        def run_exclusively() -> object:
            with self._task_lock:
                FOREGROUND_GATE.wait()
                return task()

        super()._start_task(run_exclusively)
