"""The rotating log file of the command line and the window.

Modules log through `logging.getLogger(__name__)`. Only the entry points call `configure_logging`,
so the Python API writes no file.
"""

import logging
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path
from types import TracebackType

from mediatable.utils.redaction import redact_secrets

MAX_LOG_BYTES = 1_000_000
BACKUP_COUNT = 3
RECORD_FORMAT = "%(asctime)s %(levelname)s [%(process)d] %(name)s: %(message)s"

logger = logging.getLogger(__name__)


def get_log_path() -> Path:
    """Return the path of the current log file, which exists once a record has been written."""
    import platformdirs

    return platformdirs.user_log_path("mediatable", appauthor=False) / "mediatable.log"


def configure_logging() -> None:
    """Write the package's records, from INFO up, and uncaught exceptions to `get_log_path()`.

    Nothing is opened until the first record. Further calls have no effect.
    """
    package_logger = logging.getLogger("mediatable")
    if any(isinstance(handler, _SharedFileHandler) for handler in package_logger.handlers):
        return
    handler = _SharedFileHandler()
    handler.setFormatter(logging.Formatter(RECORD_FORMAT))
    package_logger.addHandler(handler)
    package_logger.setLevel(logging.INFO)
    _install_exception_hooks()


class _SharedFileHandler(logging.Handler):
    """Appends redacted records to a rotating file that several processes may write at once.

    `RotatingFileHandler` keeps its file open, so after another process rotates, it writes to a
    backup, and on Windows it blocks the rename. This handler opens the file for each record.
    """

    def emit(self, record: logging.LogRecord) -> None:
        try:
            text = redact_secrets(self.format(record))
        except Exception as error:  # `handleError` would print the arguments without redaction.
            text = f"{type(error).__name__} formatting a record at {record.name}:{record.lineno}"
        # RuntimeError: the user has no home directory.
        with suppress(OSError, RuntimeError):
            path = get_log_path()
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with suppress(OSError):
                _rotate_if_full(path)
            with open(path, "ab", buffering=0, opener=_open_private) as file:
                file.write(f"{text}\n".encode(errors="backslashreplace"))


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _rotate_if_full(path: Path) -> None:
    """Rename `path` to `path.1`, and shift older backups, if it has `MAX_LOG_BYTES` or more.

    Raises OSError if `path` is missing or another process is rotating it.
    """
    if path.stat().st_size < MAX_LOG_BYTES:
        return
    with open(path.with_suffix(".lock"), "ab", opener=_open_private) as lock_file:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(lock_file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if path.stat().st_size < MAX_LOG_BYTES:  # Another process has rotated it meanwhile.
            return
        # Rename first: on Windows this fails while the file is open, and no backup is lost.
        staged_path = path.replace(f"{path}.0")
        for index in reversed(range(1, BACKUP_COUNT)):
            with suppress(FileNotFoundError):
                os.replace(f"{path}.{index}", f"{path}.{index + 1}")
        staged_path.replace(f"{path}.1")


def _install_exception_hooks() -> None:
    """Log uncaught exceptions of every thread, then pass them to the previous hooks."""
    previous_hook, previous_thread_hook = sys.excepthook, threading.excepthook

    def log_exception(
        error_type: type[BaseException], error: BaseException, traceback: TracebackType | None
    ) -> None:
        if not isinstance(error, KeyboardInterrupt):
            logger.critical("Uncaught exception", exc_info=(error_type, error, traceback))
        previous_hook(error_type, error, traceback)

    def log_thread_exception(arguments: threading.ExceptHookArgs) -> None:
        if arguments.exc_type is not SystemExit:
            thread_name = threading.current_thread().name
            logger.critical("Uncaught exception in %s", thread_name, exc_info=arguments.exc_value)
        previous_thread_hook(arguments)

    sys.excepthook, threading.excepthook = log_exception, log_thread_exception
