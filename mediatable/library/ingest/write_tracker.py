"""Keeping the files that are still being written out of scans, until they are finished."""

import os
import threading
import time
from typing import NamedTuple

from mediatable.library.ingest.change_detection import FilePredicate, FoundFile
from mediatable.library.ingest.completeness import Completeness, read_completeness
from mediatable.media.formats import has_picture_extension
from mediatable.utils.files import read_file_stamp

MIN_QUIET_SECONDS = 0.4
"""How long a file of unknown completeness is observed, however old its modification time."""
QUIET_SECONDS = 3.0
"""How long it must be unchanged if no event said that its writer has closed it."""
TRUNCATED_TIMEOUT_SECONDS = 60.0
"""A truncated file that stays unchanged for this long is damaged, and not being copied."""
OPEN_TIMEOUT_SECONDS = 600.0
"""How long a write without a close event counts. `truncate` on a path never gives that event."""
RECENT_SECONDS = 1.0
EXPIRY_INTERVAL_SECONDS = 60.0


class _Observation(NamedTuple):
    stamp: tuple[int, int]
    completeness: Completeness
    start_time: float


class WriteTracker:
    """Decides whether new and changed files are finished, and remembers those that are not.

    The evidence is, in order: write and close events, where the system has them; the file's
    structure; and the time for which its size and modification time have been constant.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._observations: dict[bytes, _Observation] = {}
        self._events: dict[bytes, tuple[bool, float]] = {}
        """Whether each recently written path is still open, and the time of that event."""
        self._pending_paths: set[bytes] = set()
        self._requested_paths: set[bytes] = set()
        self._postponed_directories: set[bytes] = set()
        self._next_expiry_time = 0.0

    @property
    def has_pending_files(self) -> bool:
        return bool(self._pending_paths)

    def record_event(self, path: bytes, is_open: bool) -> None:
        """Record that `path` was written to or, without `is_open`, closed after writing."""
        with self._lock:
            self._events[path] = is_open, time.monotonic()

    def record_move(self, source: bytes, destination: bytes = b"") -> None:
        """Record that the file `source` was renamed to `destination`, or else deleted."""
        with self._lock:
            self._events.pop(destination, None)
            if (event := self._events.pop(source, None)) and destination:
                self._events[destination] = event

    def clear_events(self) -> None:
        """Forget the events, because later ones were lost."""
        with self._lock:
            self._events.clear()

    def postpone_directory(self, directory: bytes) -> None:
        """Have `directory` scanned again with the next pending file."""
        with self._lock:
            self._postponed_directories.add(directory)

    def create_filter(self, is_automatic: bool) -> FilePredicate:
        """Return the test for one scan. A file that it has refused stays refused in that scan."""
        is_finished = self.is_finished if is_automatic else self.is_finished_on_request
        refused_paths: set[bytes] = set()

        def accepts_file(file: FoundFile) -> bool:
            if not (refused_paths and file.path in refused_paths) and is_finished(file):
                return True
            refused_paths.add(file.path)
            return False

        return accepts_file

    def is_finished(self, file: FoundFile) -> bool:
        """Return whether an automatic scan may read `file`. If not, it becomes pending."""
        path, stamp = file.path, (file.size, file.modified)
        if not (is_finished := self._evaluate(path, observation := self._observe(path, stamp))):
            with self._lock:
                self._pending_paths.add(path)
                self._observations[path] = observation
        return is_finished

    def is_finished_on_request(self, file: FoundFile) -> bool:
        """Return whether a scan that the user started may read `file`. If not, it becomes pending.

        Only a file that is being written right now is refused, so a damaged one gets its error at
        once. An old file costs no I/O, and a recent one at most `RECENT_SECONDS` of waiting.
        """
        if not self._is_being_written(file) or self.is_finished(file):
            return True
        with self._lock:
            self._requested_paths.add(file.path)
        return False

    def was_requested(self, path: bytes) -> bool:
        """Return whether a scan that the user started has refused `path`."""
        return path in self._requested_paths

    def take_finished_directories(self) -> set[bytes]:
        """Return the directories to scan because a pending file is now finished, or gone."""
        with self._lock:
            self._remove_expired_entries()
            paths, directories = list(self._pending_paths), set[bytes]()
        for path in paths:
            observation = self._observe(path, stamp) if (stamp := read_file_stamp(path)) else None
            with self._lock:
                if observation:
                    self._observations[path] = observation
                if observation is None or self._evaluate(path, observation):
                    self._pending_paths.remove(path)
                    directories |= {os.path.dirname(path), *self._postponed_directories}
                    self._postponed_directories.clear()
        return directories

    def _remove_expired_entries(self) -> None:
        if (now := time.monotonic()) > self._next_expiry_time:
            self._next_expiry_time = now + EXPIRY_INTERVAL_SECONDS
            oldest_time = now - OPEN_TIMEOUT_SECONDS
            self._events = {path: e for path, e in self._events.items() if e[1] > oldest_time}
            self._observations = {
                path: observation
                for path, observation in self._observations.items()
                if path in self._pending_paths or observation.start_time > oldest_time
            }
            self._requested_paths &= self._observations.keys()

    def _is_being_written(self, file: FoundFile) -> bool:
        if self._events and self._events.get(file.path, (False,))[0]:
            return True
        age = time.time() - file.modified / 1e9
        if abs(age) > RECENT_SECONDS or read_completeness(file.path) is Completeness.COMPLETE:
            return False
        time.sleep(RECENT_SECONDS - max(age, 0))
        return read_file_stamp(file.path) != (file.size, file.modified)

    def _observe(self, path: bytes, stamp: tuple[int, int]) -> _Observation:
        """Return the observation of `path` if it had `stamp`, or else start a new one."""
        if (observation := self._observations.get(path)) and observation.stamp == stamp:
            return observation
        return _Observation(stamp, read_completeness(path), time.monotonic())

    def _evaluate(self, path: bytes, observation: _Observation) -> bool:
        """Return whether the file at `path`, of which this is the `observation`, is finished."""
        quiet_seconds = time.monotonic() - observation.start_time
        if (event := self._events.get(path)) and event[0]:
            return False
        # Without a picture's extension, it may be the temporary file of an editor's save.
        if observation.completeness is Completeness.TRUNCATED or not has_picture_extension(path):
            return quiet_seconds >= TRUNCATED_TIMEOUT_SECONDS
        if observation.completeness is Completeness.COMPLETE:
            return True
        age = time.time() - observation.stamp[1] / 1e9
        return quiet_seconds >= MIN_QUIET_SECONDS and (
            bool(event) or max(quiet_seconds, age) >= QUIET_SECONDS
        )
