"""Measuring how fast pictures are scored."""

import time
from collections import deque

WINDOW_SECONDS = 4.0


class ThroughputMeter:
    """Counts completed pictures, and estimates the rate over the last `WINDOW_SECONDS`."""

    def __init__(self) -> None:
        self.count = 0
        self._samples: deque[tuple[float, int]] = deque()

    @property
    def rate(self) -> float:
        """Pictures per second, or 0 until there are two samples."""
        if len(self._samples) < 2:
            return 0
        (start_time, start_count), (end_time, end_count) = self._samples[0], self._samples[-1]
        return (end_count - start_count) / (end_time - start_time) if end_time > start_time else 0

    def add(self, count: int) -> None:
        """Record that `count` more pictures are complete."""
        now = time.monotonic()
        self.count += count
        self._samples.append((now, self.count))
        while len(self._samples) > 2 and self._samples[0][0] < now - WINDOW_SECONDS:
            self._samples.popleft()

    def reset(self, keep_count: bool = False) -> None:
        """Discard the samples and, unless `keep_count`, the count."""
        self.count *= keep_count
        self._samples.clear()
