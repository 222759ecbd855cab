"""The operating system's change notifications for directory trees, through watchdog."""

import logging
import os
import sys
from collections.abc import Callable
from contextlib import suppress

import psutil
from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import ObservedWatch

from mediatable.library.entities.paths import is_inside
from mediatable.library.ingest.directory_tree import is_relevant_name
from mediatable.library.ingest.write_tracker import WriteTracker

NETWORK_FILE_SYSTEMS = frozenset(
    (
        *("9p", "afpfs", "afs", "beegfs", "ceph", "cifs", "coda", "davfs", "drvfs", "ftp", "fuse"),
        *("glusterfs", "gpfs", "lustre", "macfuse", "ncpfs", "nfs", "nfs4", "ocfs2", "osxfuse"),
        *("prl_fs", "smb3", "smbfs", "vboxsf", "virtiofs", "vmhgfs", "webdav"),
    )
)
"""Another machine can change these with no notification. A type `fuse.NAME` counts as `fuse`."""
HAS_CLOSE_EVENTS = sys.platform == "linux"
EVENT_TYPES: list[type[events.FileSystemEvent]] = [
    *(events.FileCreatedEvent, events.FileDeletedEvent, events.FileMovedEvent),
    *(events.FileModifiedEvent, events.FileAttribEvent, events.FileClosedEvent),
    *(events.DirCreatedEvent, events.DirDeletedEvent, events.DirMovedEvent),
    events.EventsLostEvent,
]
"""Opening and reading are left out, or scoring would flood the queue."""

logger = logging.getLogger(__name__)


def is_on_network_drive(directory: bytes) -> bool:
    """Return whether the canonical path `directory` is on a network or FUSE file system."""
    if directory.startswith(b"\\\\"):  # A UNC path, to which a mapped drive resolves too.
        return True
    # Of two mounts on one directory the later one is visible, and `max` returns the first.
    mounts = [
        mount
        for mount in reversed(psutil.disk_partitions(all=True))
        if is_inside(directory, os.fsencode(mount.mountpoint))
    ]
    mount = max(mounts, key=lambda mount: len(mount.mountpoint), default=None)
    return mount is not None and mount.fstype.partition(".")[0] in NETWORK_FILE_SYSTEMS


class DirectoryEvents(events.FileSystemEventHandler):
    """Calls `on_change` with each directory in which an entry changed, from watchdog's thread.

    Writes are reported to `writes`. `on_overflow` gets a root whose events were lost.
    """

    def __init__(
        self,
        writes: WriteTracker,
        on_change: Callable[[bytes], None],
        on_overflow: Callable[[bytes], None],
    ) -> None:
        self._writes, self._on_change, self._on_overflow = writes, on_change, on_overflow
        self._watches: dict[bytes, ObservedWatch] = {}
        self._observer = Observer()
        self._observer.start()

    def watch(self, root: bytes) -> bool:
        """Watch the tree under `root`, and return whether its changes will be reported."""
        if is_on_network_drive(root):
            logger.info("Polling %r, which is on a network drive", root)
            return False
        try:
            self._watches[root] = self._observer.schedule(
                self, os.fsdecode(root), recursive=True, event_filter=EVENT_TYPES
            )
        except OSError as error:
            logger.info("Polling %r, which cannot be watched: %s", root, error)
        return root in self._watches

    def unwatch(self, root: bytes) -> None:
        """Stop watching `root`, if it is watched."""
        with suppress(KeyError):
            self._observer.unschedule(self._watches.pop(root))

    def close(self) -> None:
        """Release all watches."""
        self._observer.stop()
        self._observer.join()

    def dispatch(self, event: events.FileSystemEvent) -> None:
        source, destination = os.fsencode(event.src_path), os.fsencode(event.dest_path)
        if isinstance(event, events.EventsLostEvent):
            self._writes.clear_events()
            self._on_overflow(source)
            return
        if isinstance(event, events.FileMovedEvent | events.FileDeletedEvent):
            self._writes.record_move(source, destination)
        elif HAS_CLOSE_EVENTS and isinstance(
            event, events.FileModifiedEvent | events.FileClosedEvent
        ):
            self._writes.record_event(source, is_open := event.event_type == "modified")
            if is_open:
                return
        for path in filter(None, (source, destination)):
            directory, name = os.path.split(path)
            if event.is_directory:  # Another directory may have taken a known one's path.
                self._on_change(path)
            if event.is_directory or is_relevant_name(name):
                self._on_change(directory)
