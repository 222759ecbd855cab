"""Forwarding a child process's standard error to the log."""

import logging
import time
from collections import deque
from collections.abc import Iterator
from typing import IO

from mediatable.utils.redaction import redact_secrets

MAX_LINES_PER_INTERVAL = 200
INTERVAL_SECONDS = 60
MAX_LINE_LENGTH = 1000
MAX_READ_BYTES = 1 << 16
SUMMARY_LINE_COUNT = 3

logger = logging.getLogger(__name__)


class StderrForwarder:
    """Logs the standard error of process `pid` at a bounded rate, and retains its last lines."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._last_lines: deque[bytes] = deque(maxlen=SUMMARY_LINE_COUNT)

    def forward(self, pipe: IO[bytes]) -> None:
        """Log each line of `pipe` until end of file, then close it."""
        interval_end, line_count = 0.0, 0
        with pipe:
            for line in _read_lines(pipe):
                if not line.startswith((b" ", b"Traceback (")):
                    self._last_lines.append(line)
                if (now := time.monotonic()) >= interval_end:
                    self._log_dropped_count(line_count)
                    interval_end, line_count = now + INTERVAL_SECONDS, 0
                line_count += 1
                if line_count <= MAX_LINES_PER_INTERVAL:
                    logger.warning("Process %d: %s", self._pid, _decode_line(line))
        self._log_dropped_count(line_count)

    def get_summary(self) -> str:
        """Return the last lines other than traceback frames, which name an uncaught exception."""
        return " ".join(map(_decode_line, self._last_lines.copy()))

    def _log_dropped_count(self, line_count: int) -> None:
        if (dropped_count := line_count - MAX_LINES_PER_INTERVAL) > 0:
            logger.warning("Process %d: %d more lines were dropped", self._pid, dropped_count)


def _read_lines(pipe: IO[bytes]) -> Iterator[bytes]:
    """Yield the non-blank lines of `pipe`, each truncated to `MAX_READ_BYTES`."""
    is_line_start = True
    while chunk := pipe.readline(MAX_READ_BYTES):
        if is_line_start and (line := chunk.rstrip()):
            yield line
        is_line_start = chunk.endswith(b"\n")


def _decode_line(line: bytes) -> str:
    # Redact before truncating, which could otherwise leave the first part of a secret.
    return redact_secrets(line.decode(errors="replace"))[:MAX_LINE_LENGTH]
