"""A limit on the pixels that all threads of a process are decoding at once."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class PixelBudget:
    """A semaphore of `max_pixel_count` pixels."""

    def __init__(self, max_pixel_count: int) -> None:
        self._max_pixel_count = self._available_count = max_pixel_count
        self._queue_lock = threading.Lock()
        self._released = threading.Condition()

    @contextmanager
    def reserve(self, pixel_count: int) -> Iterator[None]:
        """Wait for `pixel_count` pixels and hold them. A count above the limit runs alone."""
        pixel_count = min(pixel_count, self._max_pixel_count)
        # Later threads queue behind a waiting one, or small pictures would starve a large one.
        with self._queue_lock, self._released:
            self._released.wait_for(lambda: self._available_count >= pixel_count)
            self._available_count -= pixel_count
        try:
            yield
        finally:
            with self._released:
                self._available_count += pixel_count
                self._released.notify()
