"""A driver for the real window that measures event loop stalls and memory."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil
from PySide6.QtCore import QEventLoop, QMimeData, QPointF, Qt, QTimer, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QApplication, QMessageBox
from threadpoolctl import threadpool_limits

from mediatable.concepts.registry import DEFAULT_MODEL
from mediatable.gui.app.main import tune_interpreter
from mediatable.gui.app.window_factory import create_main_window
from mediatable.library.service import imports
from mediatable.utils.allocator import limit_heap_growth

WINDOW_SIZE = (1600, 1000)


class Driver:
    """Opens the window on `library_path`, and records the longest event loop stall."""

    def __init__(self, library_path: Path | None = None) -> None:
        # Match `run_application`, which does both before importing numpy.
        threadpool_limits(1, "blas")
        limit_heap_growth()
        # New libraries use `instant`, as in the other interfaces, whichever models are installed.
        imports.select_best_installed_model = lambda: DEFAULT_MODEL
        self.application = QApplication.instance() or QApplication([])
        self.window = create_main_window(library_path)
        self.window.resize(*WINDOW_SIZE)
        tune_interpreter()
        self.window.show()
        self.longest_stall_seconds = 0.0

    @property
    def messages(self) -> list[str]:
        return [message_box.text() for message_box in self.window.findChildren(QMessageBox)]

    def wait_until(self, predicate: Callable[[], object]) -> None:
        """Run the event loop until `predicate()`, recording the longest gap in a 1 ms timer."""
        loop, timer, last_tick_time = (
            QEventLoop(),
            QTimer(interval=1, timerType=Qt.TimerType.PreciseTimer),
            time.perf_counter(),
        )

        def record_tick() -> None:
            nonlocal last_tick_time
            self.longest_stall_seconds = max(
                self.longest_stall_seconds, time.perf_counter() - last_tick_time
            )
            last_tick_time = time.perf_counter()

        def handle_tick() -> None:
            record_tick()
            if predicate():
                loop.quit()

        timer.timeout.connect(handle_tick)
        timer.start()
        loop.exec()
        timer.stop()
        record_tick()  # The loop handles the rest of its pending events before it quits.

    def run_event_loop(self, seconds: float) -> None:
        """Run the event loop for `seconds`."""
        deadline = time.perf_counter() + seconds
        self.wait_until(lambda: time.perf_counter() > deadline)

    def measure_action(
        self, action: Callable[[], object], predicate: Callable[[], object] = lambda: True
    ) -> float:
        """Return the seconds from calling `action` to the repaint after `predicate()` is true."""
        start_time = time.perf_counter()
        action()
        self.longest_stall_seconds = max(
            self.longest_stall_seconds, time.perf_counter() - start_time
        )
        self.wait_until(predicate)
        repaint_time = time.perf_counter()
        self.application.processEvents()
        end_time = time.perf_counter()
        self.longest_stall_seconds = max(self.longest_stall_seconds, end_time - repaint_time)
        return end_time - start_time

    def drop_directory(self, directory: Path) -> None:
        """Send the window a drop event for `directory`."""
        mime_data = QMimeData()
        mime_data.setUrls([QUrl.fromLocalFile(directory.absolute())])
        input_state = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
        self.window.dropEvent(
            QDropEvent(QPointF(400, 300), Qt.DropAction.CopyAction, mime_data, *input_state)
        )


def get_peak_memory_megabytes() -> float:
    """Return the sum of the peak RSS of this process and its children (Linux only)."""
    total_kibibytes = 0
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with suppress(OSError):
            lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
            total_kibibytes += sum(
                int(line.split()[1]) for line in lines if line.startswith("VmHWM")
            )
    return total_kibibytes * 1024 / 1e6
