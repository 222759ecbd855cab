"""A child process that exchanges pickled messages over pipes without blocking the caller."""

import logging
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Any, BinaryIO

from mediatable.scoring.stderr import StderrForwarder
from mediatable.utils.foreground import NICE_INCREMENT

EXIT_TIMEOUT_SECONDS = 2
if sys.platform == "win32":
    CREATION_FLAGS = subprocess.CREATE_NO_WINDOW | subprocess.BELOW_NORMAL_PRIORITY_CLASS
else:
    CREATION_FLAGS = 0

logger = logging.getLogger(__name__)

_prestarted_processes: dict[tuple[str, ...], subprocess.Popen[bytes]] = {}


def prestart_process(command: tuple[str, ...]) -> None:
    """Start `command` now. The next `WorkerProcess` with that command adopts it."""
    _prestarted_processes[command] = _start_process(command, os.curdir)


def _start_process(command: Sequence[str], working_directory: str) -> subprocess.Popen[bytes]:
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(sys.path),
        "OPENBLAS_NUM_THREADS": "1",
    }
    # Dask sets this, which would cause page faults for the arrays of every picture.
    environment.pop("MALLOC_TRIM_THRESHOLD_", None)
    # Not multiprocessing, which would run the calling program's main module again.
    process = subprocess.Popen(
        [sys.executable, "-P", *command],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        cwd=working_directory,
        env=environment,
        creationflags=CREATION_FLAGS,
    )
    if sys.platform != "win32":  # From here, so that its imports also yield to the window.
        with suppress(ProcessLookupError):
            niceness = os.getpriority(os.PRIO_PROCESS, process.pid) + NICE_INCREMENT
            os.setpriority(os.PRIO_PROCESS, process.pid, niceness)
    return process


def detach_standard_streams() -> tuple[BinaryIO, BinaryIO]:
    """In the child process, move the input and output pipes to new descriptors and return them.

    A library that prints would otherwise corrupt the messages. On Windows, one that merely queries
    standard input while another thread reads it would hang. This also ignores SIGINT.
    """
    pipes = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    return pipes


class WorkerProcess:
    """Runs Python with the arguments `command` in `working_directory`, and logs its stderr.

    A reader thread calls `on_message` with each object that the process sends, and then `on_exit`.
    """

    def __init__(
        self,
        command: Sequence[str],
        working_directory: str,
        on_message: Callable[[Any], None],
        on_exit: Callable[[], None],
    ) -> None:
        prestarted_process = _prestarted_processes.pop(tuple(command), None)
        self._process = process = prestarted_process or _start_process(command, working_directory)
        logger.info("Started process %d: %s", self.pid, " ".join(command))
        self._outbox: SimpleQueue[Sequence[object] | None] = SimpleQueue()
        self._was_killed = False
        self._stderr = StderrForwarder(self.pid)
        self._stderr_thread = _start_thread(self._stderr.forward, process.stderr)
        self._threads = [
            _start_thread(self._write_tasks, process.stdin),
            _start_thread(self._read_messages, process.stdout, on_message, on_exit),
        ]

    @property
    def pid(self) -> int:
        """The process id."""
        return self._process.pid

    def send(self, tasks: Sequence[object]) -> None:
        """Queue `tasks` to be written to the process as one message."""
        self._outbox.put(tasks)

    def kill(self) -> None:
        """Kill the process without waiting for it to exit."""
        self._was_killed = True
        self._process.kill()

    def join(self) -> None:
        """Wait for the pipe threads to end, up to `EXIT_TIMEOUT_SECONDS` for each."""
        for thread in self._threads:
            thread.join(EXIT_TIMEOUT_SECONDS)

    def describe_exit(self) -> str:
        """Return the exit code or signal and the last lines of stderr. Valid from `on_exit` on.

        The text follows a subject: "exited with code 1: ImportError: ...", "was killed by SIGKILL".
        """
        return_code = self._process.returncode
        status = f"exited with code {return_code}"
        with suppress(ValueError):  # Only a negative code is a signal number.
            status = f"was killed by {signal.Signals(-return_code).name}"
        summary = self._stderr.get_summary()
        return f"{status}: {summary}" if summary else status

    def _write_tasks(self, pipe: IO[bytes]) -> None:
        with suppress(OSError), pipe:
            while (tasks := self._outbox.get()) is not None:
                pickle.dump(tasks, pipe)
                pipe.flush()

    def _read_messages(
        self, pipe: IO[bytes], on_message: Callable[[Any], None], on_exit: Callable[[], None]
    ) -> None:
        with suppress(EOFError, pickle.UnpicklingError), pipe:
            while True:
                on_message(pickle.load(pipe))
        self._outbox.put(None)
        # Standard error closes when the process exits. An earlier kill would hide its exit code.
        self._stderr_thread.join(EXIT_TIMEOUT_SECONDS)
        self._process.kill()
        if self._process.wait() and not self._was_killed:
            logger.error("Process %d %s", self.pid, self.describe_exit())
        on_exit()


def _start_thread(target: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=target, args=arguments, daemon=True)
    thread.start()
    return thread
