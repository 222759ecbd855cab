"""Finding changes by polling, within a fixed share of the processor's time."""

import time
from collections import deque
from collections.abc import Iterator

from mediatable.library.ingest.directory_tree import (
    DirectoryState,
    iterate_file_stamps,
    read_directory_stamp,
)

DIRECTORY_CPU_SECONDS = 0.0065
FILE_CPU_SECONDS = 0.001
"""The processor time that one `poll` spends on directories' stamps, and on files' stamps."""
WALL_TO_CPU_RATIO = 100
"""A step also ends after this many times its processor budget, as a network is slow to answer."""
MIN_SWEEP_INTERVAL_SECONDS = 5.0
MAX_RECENT_DIRECTORIES = 16
CLOCK_CHECK_INTERVAL = 16
"""The number of stats for each reading of the clocks, which costs about as much as one."""


class DirectoryPoller:
    """Polls directories in rotation. Each `poll` resumes where the previous one stopped.

    A directory's stamp reveals new, deleted and renamed entries. A slower sweep over the files of
    the directories that are not watched reveals those that were overwritten in place.
    """

    def __init__(self) -> None:
        self.states: dict[bytes, DirectoryState] = {}
        """The directories to poll."""
        self._recent_directories: deque[bytes] = deque(maxlen=MAX_RECENT_DIRECTORIES)
        self._stamp_checks = self._check_stamps()
        self._file_checks: Iterator[bytes | None] = iter(())
        self._next_sweep_time = 0.0

    def prioritize(self, directory: bytes) -> None:
        """Check `directory`, which has just changed, in every poll."""
        if directory not in self._recent_directories:
            self._recent_directories.append(directory)

    def poll(self) -> tuple[set[bytes], set[bytes]]:
        """Return the directories whose entries have changed, and those whose files have."""
        relisted = set(filter(None, map(self._check_stamp, self._recent_directories)))
        edited = set[bytes]()
        if _run_checks(self._stamp_checks, DIRECTORY_CPU_SECONDS, relisted):
            self._stamp_checks = self._check_stamps()
        is_sweep_done = _run_checks(self._file_checks, FILE_CPU_SECONDS, edited)
        if is_sweep_done and time.monotonic() > self._next_sweep_time:
            self._next_sweep_time = time.monotonic() + MIN_SWEEP_INTERVAL_SECONDS
            self._file_checks = self._sweep_files()
        return relisted, edited

    def _check_stamp(self, directory: bytes) -> bytes | None:
        state = self.states.get(directory)
        return directory if state and read_directory_stamp(directory) != state.stamp else None

    def _check_stamps(self) -> Iterator[bytes | None]:
        yield from map(self._check_stamp, list(self.states))

    def _sweep_files(self) -> Iterator[bytes | None]:
        """Yield None after each stat, and each directory whose files have changed."""
        for directory, state in list(self.states.items()):
            yield None
            if state.is_watched:
                continue
            digest = latest_time = 0
            for stamp in iterate_file_stamps(directory):
                digest, latest_time = digest ^ hash(stamp), max(latest_time, stamp[2])
                yield None
            previous_digest, state.file_digest = state.file_digest, digest
            if previous_digest is None:
                is_changed = latest_time > state.scan_time
            else:
                is_changed = digest != previous_digest
            yield directory if is_changed else None


def _run_checks(checks: Iterator[bytes | None], cpu_seconds: float, changed: set[bytes]) -> bool:
    """Add the results of `checks` to `changed` for `cpu_seconds`. Return whether they ran out."""
    cpu_deadline = time.thread_time() + cpu_seconds
    wall_deadline = time.monotonic() + cpu_seconds * WALL_TO_CPU_RATIO
    for count, directory in enumerate(checks, 1):
        if directory:
            changed.add(directory)
        if count % CLOCK_CHECK_INTERVAL == 0 and (
            time.thread_time() > cpu_deadline or time.monotonic() > wall_deadline
        ):
            return False
    return True
