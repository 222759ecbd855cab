"""The directories under one source directory, and what is known of their state."""

import os
import stat
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from mediatable.media.formats import (
    IGNORED_EXTENSIONS,
    get_extension,
    is_backup_file,
    is_system_file,
)
from mediatable.utils.paths import canonicalize_path

UNUSED_EXTENSIONS = (IGNORED_EXTENSIONS | {b".mtlib-journal"}) - {b".json"}
"""A file with one of these is neither a picture nor a sidecar."""


def is_relevant_name(name: bytes) -> bool:
    """Return whether a file called `name` could be a picture or a sidecar."""
    return not (
        is_system_file(name) or is_backup_file(name) or get_extension(name) in UNUSED_EXTENSIONS
    )


class DirectoryStamp(NamedTuple):
    """What changes when an entry of a directory is created, deleted or renamed."""

    device: int
    inode: int
    modified: int
    changed: int


def read_directory_stamp(directory: bytes) -> DirectoryStamp | None:
    """Return the stamp of `directory`, or None if it cannot be reached."""
    try:
        status = os.stat(directory)
    except OSError:
        return None
    return DirectoryStamp(status.st_dev, status.st_ino, status.st_mtime_ns, status.st_ctime_ns)


def iterate_file_stamps(directory: bytes) -> Iterator[tuple[bytes, int, int]]:
    """Yield the name, size and modification time of the relevant files in `directory`.

    Those of a subdirectory are 0.
    """
    with suppress(OSError):
        for name in filter(is_relevant_name, os.listdir(directory)):
            with suppress(OSError):
                status = os.stat(os.path.join(directory, name))
                is_file = not stat.S_ISDIR(status.st_mode)
                yield name, status.st_size * is_file, status.st_mtime_ns * is_file


@dataclass
class DirectoryState:
    stamp: DirectoryStamp | None = None
    is_watched: bool = False
    """Whether notifications report changes to its files."""
    is_empty: bool = False
    subdirectories: list[bytes] = field(default_factory=list)
    """Their canonical paths, which for links may be anywhere."""
    file_digest: int | None = None
    """A digest of `iterate_file_stamps`, once one was computed."""
    scan_time: int = 0
    """Until then, the time in nanoseconds after which a modified file counts as changed."""


class DirectoryTree:
    """The directories that a scan of `root` visits, except those under `excluded` ones."""

    def __init__(self, root: bytes, excluded: Collection[bytes], is_watched: bool) -> None:
        self.root, self._excluded = root, excluded
        self.states = {root: DirectoryState(is_watched=is_watched)}
        self.update(root, inherits_watch=True)

    def get_polled_directories(self) -> list[bytes]:
        """Return the directories whose stamps must be polled.

        No notification reports a mount, so these include the root and the empty directories.
        """
        return [
            directory
            for directory, state in self.states.items()
            if not state.is_watched or state.is_empty or directory == self.root
        ]

    def update(self, directory: bytes, inherits_watch: bool = False) -> set[bytes]:
        """List the known `directory` again, and return it with all that appeared or vanished.

        New directories are walked. They count as watched only with `inherits_watch`, since the
        system may have run out of watches after the root's were added.
        """
        affected, pending, has_removals = set[bytes](), [directory], False
        while pending:
            affected.add(directory := pending.pop())
            state = self.states[directory]
            previous_stamp, previous_subdirectories = state.stamp, state.subdirectories
            state.stamp = read_directory_stamp(directory)
            links = self._list_subdirectories(directory, state)
            has_removals |= not set(previous_subdirectories) <= set(state.subdirectories)
            if previous_stamp and (not state.stamp or state.stamp[:2] != previous_stamp[:2]):
                state.is_watched = False  # Another directory, or a mount, has this path now.
                pending += {path for path in state.subdirectories if path in self.states} - affected
            for path in state.subdirectories:
                if path not in self.states:
                    is_watched = inherits_watch and state.is_watched and path not in links
                    if is_watched:  # A file system that is mounted here may be a remote one.
                        stamp = read_directory_stamp(path)
                        is_watched = bool(stamp and state.stamp and stamp[0] == state.stamp[0])
                    self.states[path] = DirectoryState(is_watched=is_watched)
                    pending.append(path)
        return affected | self._remove_unreachable() if has_removals else affected

    def _list_subdirectories(self, directory: bytes, state: DirectoryState) -> set[bytes]:
        """Store the subdirectories of `directory` in `state`, and return the linked ones."""
        paths, links, state.is_empty = [], set[bytes](), True
        with suppress(OSError), os.scandir(directory) as entries:
            for entry in entries:
                state.is_empty = False
                if entry.is_file(follow_symlinks=False) or is_system_file(entry.name):
                    continue
                if entry.is_dir(follow_symlinks=False) and not entry.is_junction():
                    paths.append(entry.path)
                # A broken link may lead to a drive that is unplugged.
                elif os.path.isdir(entry) or not os.path.exists(entry):
                    links.add(canonicalize_path(entry.path))
        state.subdirectories = [path for path in (*paths, *links) if path not in self._excluded]
        return links.difference(paths)

    def _remove_unreachable(self) -> set[bytes]:
        unreachable, pending = self.states.keys() - {self.root}, [self.root]
        while pending:
            found = unreachable.intersection(self.states[pending.pop()].subdirectories)
            unreachable -= found
            pending += found
        for directory in unreachable:
            del self.states[directory]
        return unreachable
