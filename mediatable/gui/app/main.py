"""The entry point of the desktop application."""

import ctypes
import gc
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from mediatable.gui.app.system_check import check_system
from mediatable.utils.allocator import limit_heap_growth
from mediatable.utils.logging import configure_logging


def tune_interpreter() -> None:
    """Configure the GIL and garbage collector for low latency. Call after creating the window."""
    # Painting releases and reacquires the GIL often; each wait must be under the default 5 ms.
    sys.setswitchinterval(0.0005)
    gc.freeze()  # Traversing the objects of Qt's modules would cost a frame per collection.


def request_close(*_: object) -> None:
    """Close all windows from the event loop.

    A signal handler may interrupt code that holds a lock which closing needs.
    """
    from PySide6.QtCore import QTimer
    from PySide6.QtWidgets import QApplication

    QTimer.singleShot(0, QApplication.closeAllWindows)


def run_application(paths: Sequence[Path], library_path: Path | None) -> int:
    """Open `library_path`, import `paths`, run the event loop and return its exit code.

    If `library_path` is None and `paths` is a single library file, open that file instead.
    """
    configure_logging()  # PySide passes exceptions in slots to the `sys.excepthook` this installs.
    check_system()  # Importing Qt fails without its system libraries, so check them first.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    limit_heap_growth()
    from PySide6.QtGui import QIcon
    from PySide6.QtWidgets import QApplication

    from mediatable.gui.app.desktop_entry import APPLICATION_ID, ICON_PATH
    from mediatable.gui.app.qt_logging import log_qt_messages
    from mediatable.gui.app.window_factory import create_main_window
    from mediatable.gui.widgets.mime_data import find_library_path

    with log_qt_messages():
        application = QApplication(["mediatable"])
        application.setApplicationName("MediaTable")
        application.setWindowIcon(QIcon(ICON_PATH))
        application.setDesktopFileName(APPLICATION_ID)
        if sys.platform == "win32":  # Otherwise the taskbar shows Python's icon.
            ctypes.windll.shell32.SetCurrentProcessExplicitAppUserModelID(APPLICATION_ID)
        if not library_path and (library_path := find_library_path(paths)):
            paths = []
        window = create_main_window(library_path)
        tune_interpreter()
        window.download_offer.show_once(window.settings)
        window.show()
        if paths:
            window.session.add_paths(paths)
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(signal_number, request_close)
        return application.exec()
