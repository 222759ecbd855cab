"""The photos that wait to be downloaded, by host, so that a paused host delays no other."""

import re
import threading
from collections import deque

from mediatable.sources.web.http import CancelledError
from mediatable.sources.web.photos import WebPhoto, is_web_url
from mediatable.sources.web.throttle import HostThrottle, get_throttle

MAX_PENDING_COUNT = 1000
POLL_SECONDS = 0.1
"""A pause ends, and the stop event is set, without a notification."""


class DownloadQueue:
    """A bounded queue whose blocking methods raise `CancelledError` once `stop_event` is set."""

    def __init__(self, stop_event: threading.Event) -> None:
        self._stop_event, self._condition = stop_event, threading.Condition()
        self._photos: dict[HostThrottle, deque[WebPhoto]] = {}
        self._throttles: set[HostThrottle] = set()
        self._unfinished_count, self._is_closed = 0, False

    @property
    def are_all_hosts_blocked(self) -> bool:
        """Whether that holds for the host of every photo that was ever put."""
        with self._condition:
            return all(throttle.blocked_seconds for throttle in self._throttles)

    def put(self, photo: WebPhoto) -> None:
        """Append `photo`, when there is capacity."""
        url = next(filter(is_web_url, photo.urls), "")
        throttle = get_throttle(re.sub(r"(?s)^.*?://([^/?#]*@)?|[/?#].*", "", url).lower())
        with self._condition:
            while self._unfinished_count >= MAX_PENDING_COUNT:
                self._wait()
            self._throttles.add(throttle)
            self._photos.setdefault(throttle, deque()).append(photo)
            self._unfinished_count += 1
            self._condition.notify()

    def close(self) -> None:
        """Declare that no more photos will be put."""
        with self._condition:
            self._is_closed = True
            self._condition.notify_all()

    def take(self) -> tuple[WebPhoto, HostThrottle] | None:
        """Wait for a photo whose host admits it, or return None when all are finished.

        The caller must pass the result to `release`.
        """
        with self._condition:
            while not self._is_closed or self._unfinished_count:
                if throttle := next(filter(HostThrottle.try_acquire, self._photos), None):
                    photo = self._photos[throttle].popleft()
                    if not self._photos[throttle]:
                        del self._photos[throttle]
                    return photo, throttle
                self._wait()
        return None

    def release(self, photo: WebPhoto, throttle: HostThrottle, is_finished: bool) -> None:
        """Return the connection of `photo`, which is next in line again unless it `is_finished`."""
        throttle.release()
        with self._condition:
            if is_finished:
                self._unfinished_count -= 1
            else:
                self._photos.setdefault(throttle, deque()).appendleft(photo)
            self._condition.notify_all()

    def _wait(self) -> None:
        if self._stop_event.is_set():
            raise CancelledError
        self._condition.wait(POLL_SECONDS)
