"""The pause and the concurrency that a host's HTTP 429 responses impose on downloads."""

import logging
import threading
import time
from functools import cache
from weakref import WeakSet

from mediatable.sources.web import http
from mediatable.utils.formatting import format_duration

MAX_CONCURRENCY = 12
SUCCESSES_PER_INCREASE = 20

logger = logging.getLogger(__name__)


class HostThrottle:
    """Admits requests to `host`. Each pause halves their concurrency, and successes raise it.

    The host is *blocked* during a pause that is too long to wait for, and after
    `http.MAX_RATE_LIMITED_ATTEMPTS` pauses without a success.
    """

    def __init__(self, host: str) -> None:
        self._host, self._lock = host, threading.Lock()
        self.concurrency = MAX_CONCURRENCY
        self._active_count = self._success_count = 0
        self._backoff_exponent = self._consecutive_pause_count = 0
        self._pause_time = self._resume_time = self._unblock_time = -float("inf")

    @property
    def is_paused(self) -> bool:
        return time.monotonic() < self._resume_time

    @property
    def pause_seconds(self) -> float:
        """The time until waiting downloads resume, or 0. Those of a blocked host do not wait."""
        return 0 if self.blocked_seconds else max(self._resume_time - time.monotonic(), 0)

    @property
    def blocked_seconds(self) -> float:
        """The time until the host may be tried again if it is blocked, and otherwise 0."""
        return max(self._unblock_time - time.monotonic(), 0)

    def try_acquire(self) -> bool:
        """Reserve a connection, which `release` returns. Return False if none is available."""
        with self._lock:
            is_available = not self.is_paused and self._active_count < self.concurrency
            is_available |= self.blocked_seconds > 0  # The caller fails without a request.
            self._active_count += is_available
            return is_available

    def release(self) -> None:
        with self._lock:
            self._active_count -= 1

    def record_success(self, start_time: float) -> None:
        """Count a download that began at the monotonic `start_time`."""
        with self._lock:
            if start_time <= self._pause_time:
                return
            self._consecutive_pause_count = 0
            self._backoff_exponent = max(self._backoff_exponent - 1, 0)
            self._success_count += 1
            if self._success_count % SUCCESSES_PER_INCREASE == 0:
                self.concurrency = min(self.concurrency + 1, MAX_CONCURRENCY)

    def record_rate_limit(self, start_time: float, retry_after_seconds: float) -> None:
        """Pause after a 429 to the request that began at the monotonic `start_time`.

        Requests that were under way when a pause began count as part of that pause.
        """
        with self._lock:
            now, seconds = time.monotonic(), retry_after_seconds
            if start_time > self._pause_time:
                self._pause_time, self._success_count = now, 0
                self.concurrency = max(self.concurrency // 2, 1)
                self._consecutive_pause_count += 1
                self._backoff_exponent = min(self._backoff_exponent + 1, http.MAX_BACKOFF_EXPONENT)
                seconds = max(seconds, http.get_backoff_seconds(self._backoff_exponent))
                logger.warning(
                    "HTTP 429 from %s: pausing for %s, then using %d connections",
                    self._host,
                    format_duration(seconds),
                    self.concurrency,
                )
            self._resume_time = max(self._resume_time, now + seconds)
            is_exhausted = self._consecutive_pause_count >= http.MAX_RATE_LIMITED_ATTEMPTS
            if is_exhausted or seconds > http.MAX_WAIT_SECONDS:
                self._consecutive_pause_count = 0
                self._unblock_time = max(self._resume_time, now + http.MAX_WAIT_SECONDS)


_throttles = WeakSet[HostThrottle]()


@cache
def get_throttle(host: str) -> HostThrottle:
    """Return the throttle of `host`. It lasts for the process, so a new search obeys it too."""
    _throttles.add(throttle := HostThrottle(host))
    return throttle


def get_pause_seconds() -> float:
    """Return the longest `HostThrottle.pause_seconds` of any host."""
    return max((throttle.pause_seconds for throttle in _throttles), default=0)
