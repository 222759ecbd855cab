"""Letting the GUI thread go before background work.

A thread that makes many short system calls takes the GIL back before a waiting thread has woken.
Painting releases the GIL hundreds of times, so beside such a loop it takes several times as long.
"""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

MAX_WAIT_SECONDS = 0.05
GRACE_SECONDS = 0.2
"""After a wait has timed out, no thread waits for this long: the GUI thread may depend on it."""
NICE_INCREMENT = 10


def lower_thread_priority(increment: int = NICE_INCREMENT) -> None:
    """Let the process's other threads go first. Only Linux keeps a nice value for each thread."""
    if sys.platform == "linux":
        os.nice(increment)


class ForegroundGate:
    """Any thread may call `wait`; only the main thread may enter `hold`."""

    def __init__(self) -> None:
        self._is_open, self._depth, self._resume_time = threading.Event(), 0, 0.0
        self._is_open.set()

    @contextmanager
    def hold(self) -> Iterator[None]:
        """Make `wait` block during the context, which should be short."""
        self._depth += 1
        self._is_open.clear()
        try:
            yield
        finally:
            self._depth -= 1
            if not self._depth:
                self._is_open.set()

    def wait(self) -> None:
        """On a background thread, wait up to `MAX_WAIT_SECONDS` for `hold` to end."""
        if (
            self._depth
            and threading.current_thread() is not threading.main_thread()
            and time.monotonic() > self._resume_time
            and not self._is_open.wait(MAX_WAIT_SECONDS)
        ):
            self._resume_time = time.monotonic() + GRACE_SECONDS


FOREGROUND_GATE = ForegroundGate()
