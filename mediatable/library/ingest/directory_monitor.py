"""The thread that notices changes in the source directories, and has those directories scanned."""

import math
import os
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from typing import TYPE_CHECKING

from mediatable.library.entities.paths import get_source_directories, is_inside
from mediatable.library.ingest.directory_poller import DirectoryPoller
from mediatable.library.ingest.directory_tree import (
    DirectoryTree,
    iterate_file_stamps,
    read_directory_stamp,
)
from mediatable.library.ingest.scan_queue import ScanJob
from mediatable.library.ingest.scanner import Scanner
from mediatable.library.ingest.write_tracker import WriteTracker
from mediatable.library.storage import layout
from mediatable.library.storage.store import Store
from mediatable.library.storage.table import Table
from mediatable.utils.paths import canonicalize_path

if TYPE_CHECKING:
    from mediatable.library.ingest.directory_events import DirectoryEvents

START_DELAY_SECONDS = 0.5
"""The window opens first."""
POLL_INTERVAL_SECONDS = 1.0
ACTIVE_INTERVAL_SECONDS = 0.1
"""The interval of the loop while a change or an unfinished file is waiting."""
DEBOUNCE_SECONDS = 0.25
"""The quiet time before a scan, in which the steps of an editor's save come together."""
MAX_DEBOUNCE_SECONDS = 1.0
FAT_TICK_NANOSECONDS = 2_000_000_000
CLOCK_TICK_NANOSECONDS = 20_000_000


class DirectoryMonitor:
    """Passes a scan of the changed directories to `offer_scan`, again until that returns True.

    Notifications and polls only say where to look: the scan finds out what has changed.
    """

    def __init__(
        self, store: Store, writes: WriteTracker, offer_scan: Callable[[ScanJob], bool]
    ) -> None:
        self._store, self._writes, self._offer_scan = store, writes, offer_scan
        self.trees: dict[bytes, DirectoryTree] = {}
        self._poller = DirectoryPoller()
        self._revision, self._sync_time = -1, time.time_ns()
        self._lock, self._wake_event, self._is_closed = threading.Lock(), threading.Event(), False
        self._changed_directories: set[bytes] = set()
        self._overflowed_roots: set[bytes] = set()
        self._first_change_time = self._last_change_time = self._next_scan_time = 0.0
        self._unscanned_directories: set[bytes] = set()
        self._library_directory = canonicalize_path(os.fsencode(store.path.parent))
        self._library_directory_digest: int | None = None

    def close(self) -> None:
        """Make `run` return."""
        self._is_closed = True
        self._wake_event.set()

    def run(self) -> None:
        """Follow the source directories until `close`."""
        self._wake_event.wait(START_DELAY_SECONDS)
        if self._is_closed:
            return
        from mediatable.library.ingest.directory_events import DirectoryEvents  # Slow to import.

        next_poll_time = next_write_check_time = 0.0
        with closing(
            DirectoryEvents(self._writes, self._record_event, self._record_loss)
        ) as events:
            while not self._is_closed:
                self._wake_event.clear()
                self._sync_roots(events)
                if (now := time.monotonic()) >= next_poll_time:
                    next_poll_time = now + POLL_INTERVAL_SECONDS
                    self._poll()
                if (now := time.monotonic()) >= next_write_check_time:
                    self._unscanned_directories |= self._writes.take_finished_directories()
                    next_write_check_time = now + 10 * (time.monotonic() - now)
                self._update_trees(events)
                self._request_scan()
                is_active = self._changed_directories or self._unscanned_directories
                timeout = next_poll_time - time.monotonic()
                if is_active or self._writes.has_pending_files:
                    timeout = min(timeout, ACTIVE_INTERVAL_SECONDS)
                if not self._is_closed:
                    self._wake_event.wait(timeout)

    def _record_event(self, directory: bytes) -> None:
        if any(directory in tree.states for tree in list(self.trees.values())):
            self._record_changes([directory])

    def _record_loss(self, root: bytes) -> None:
        with self._lock:
            self._overflowed_roots.add(root)
        self._record_changes([root])

    def _record_changes(self, directories: Iterable[bytes]) -> None:
        with self._lock:
            for directory in directories:
                self._last_change_time = time.monotonic()
                if not self._changed_directories:
                    self._first_change_time = self._last_change_time
                    self._wake_event.set()
                self._changed_directories.add(directory)

    def _sync_roots(self, events: DirectoryEvents) -> None:
        """Follow the source directories that were added, and drop those that were removed."""
        previous_time, self._sync_time = self._sync_time, time.time_ns()
        if (table := self._store.table).revision == self._revision:
            return
        self._revision, roots = table.revision, _get_roots(table)
        if roots == self.trees.keys():
            return
        for root in self.trees.keys() - roots:
            events.unwatch(root)
            del self.trees[root]
        for root in roots - self.trees.keys():
            # The root's scan began after `previous_time`, and may have missed any later change.
            for directory, state in self._start_tree(events, root).states.items():
                state.scan_time = previous_time
                if state.stamp and _is_at_or_after(max(state.stamp[2:]), previous_time):
                    self._unscanned_directories.add(directory)
        self._update_polled_directories()

    def _start_tree(self, events: DirectoryEvents, root: bytes) -> DirectoryTree:
        events.unwatch(root)
        is_watched = os.path.isdir(root) and events.watch(root)
        excluded = [
            canonicalize_path(os.fsencode(get_directory(self._store.path)))
            for get_directory in (
                layout.get_backups_directory,
                layout.get_downloads_directory,
                layout.get_signatures_directory,
            )
        ]
        self.trees[root] = tree = DirectoryTree(root, excluded, is_watched)
        # Events were dropped during the walk, since their directories were not known yet.
        self._record_changes(
            [
                directory
                for directory, state in tree.states.items()
                if state.is_watched and read_directory_stamp(directory) != state.stamp
            ]
        )
        return tree

    def _update_polled_directories(self) -> None:
        self._poller.states = {
            directory: tree.states[directory]
            for tree in self.trees.values()
            for directory in tree.get_polled_directories()
        }

    def _poll(self) -> None:
        relisted, edited = self._poller.poll()
        if self._library_directory in relisted:  # Each save creates and deletes a journal there.
            digest = hash(frozenset(iterate_file_stamps(self._library_directory)))
            if digest == self._library_directory_digest:
                relisted.remove(self._library_directory)
            self._library_directory_digest = digest
        self._record_changes(relisted | edited)

    def _update_trees(self, events: DirectoryEvents) -> None:
        """List the changed directories once they are quiet, and mark all affected as unscanned."""
        with self._lock:
            due_time = min(
                self._last_change_time + DEBOUNCE_SECONDS,
                self._first_change_time + MAX_DEBOUNCE_SECONDS,
            )
            if not self._changed_directories or time.monotonic() < due_time:
                return
            changed, self._changed_directories = self._changed_directories, set()
            overflowed_roots, self._overflowed_roots = self._overflowed_roots, set()
        for root, tree in list(self.trees.items()):
            affected = set[bytes]()
            if root in overflowed_roots or (root in changed and _is_replaced(tree)):
                affected |= tree.states.keys()
                affected |= (tree := self._start_tree(events, root)).states.keys()
            for directory in sorted(changed):
                if directory in tree.states and directory not in affected:
                    affected |= tree.update(directory)
                    self._poller.prioritize(directory)
            now = time.time_ns()
            for directory in affected & tree.states.keys():
                state = tree.states[directory]
                state.scan_time = state.scan_time or now
                # Another change in this tick of a coarse clock would leave the stamp as it is.
                if state.stamp and _is_at_or_after(state.stamp.modified, now, until=now):
                    state.stamp = state.stamp._replace(changed=-1)
            self._unscanned_directories |= affected
        self._update_polled_directories()

    def _request_scan(self) -> None:
        if not self._unscanned_directories or time.monotonic() < self._next_scan_time:
            return
        directories = self._unscanned_directories
        trees = list(self.trees.values())

        def scan(scanner: Scanner) -> None:
            start_time, roots = time.monotonic(), _get_roots(self._store.table)
            sources = [tree.states for tree in trees if tree.root in roots]
            scanner.refresh(directories, lambda path: any(path in states for states in sources))
            # A long copy into a huge directory must not keep a core busy with scans.
            self._next_scan_time = min(2 * time.monotonic() - start_time, time.monotonic() + 1)

        if self._offer_scan(scan):
            self._unscanned_directories = set()


def _get_roots(table: Table) -> set[bytes]:
    """Return the source directories of `table` that are inside no other."""
    roots: list[bytes] = []
    for source in sorted(get_source_directories(table), key=lambda path: os.path.join(path, b"")):
        if not (roots and is_inside(source, roots[-1])):
            roots.append(source)
    return set(roots)


def _is_replaced(tree: DirectoryTree) -> bool:
    """Return whether the root of `tree` has vanished, come back, or is on another device."""
    old, new = tree.states[tree.root].stamp, read_directory_stamp(tree.root)
    return (old and old[:2]) != (new and new[:2])


def _is_at_or_after(file_time: int, clock_time: int, until: float = math.inf) -> bool:
    """Return whether a change between `clock_time` and `until` could have given `file_time`.

    All are in nanoseconds. A `file_time` of whole seconds is taken to be from FAT's clock.
    """
    tick = CLOCK_TICK_NANOSECONDS if file_time % 1_000_000_000 else FAT_TICK_NANOSECONDS
    return clock_time - tick <= file_time <= until + tick
