"""A layout of the library's directories in a destination that stays the same between exports."""

import os
from collections import Counter
from collections.abc import Iterable
from functools import cache
from itertools import count

import numpy as np

from mediatable.library.entities.paths import get_directory_key, get_source_directories, is_inside
from mediatable.library.export.file_names import sanitize_name
from mediatable.library.storage.store import Store
from mediatable.library.storage.table import Table
from mediatable.utils.files import decode_for_display


class MirrorLayout:
    """Maps the directories of `table` into `destination`, leaving out those that lie inside it.

    The directory that all pictures shared at the first export is the top of the mirror. Each source
    directory outside it, added later, becomes a subdirectory. Without a recorded layout, the top is
    inferred from `existing_paths`, the pictures' relative paths in a mirror of release 0.1.0.
    """

    def __init__(
        self, store: Store, table: Table, destination: bytes, existing_paths: Iterable[bytes] = ()
    ) -> None:
        self._table, self._destination = table, destination
        self._directories = sorted(
            set(table.texts["folder"].take(np.flatnonzero(~table["removed"]))) - {b""}
        )
        key = get_directory_key("mirror", destination)
        self._roots: dict[bytes, bytes] = {}
        """The subdirectory for each root. A directory belongs to the first that contains it."""
        for root, name in table.records.get(key) or [self._infer_top(existing_paths)]:
            if root and self._has_pictures(os.fsencode(root)):
                self._add_root(os.fsencode(root), os.fsencode(name))
        if not self._roots and (top := self._find_common_directory()):
            self._add_root(top, b"")
        source_directories = get_source_directories(table)
        for directory in self._directories:
            if not is_inside(directory, destination) and self._find_root(directory) is None:
                root = next((r for r in source_directories if is_inside(directory, r)), directory)
                self._add_root(root, _make_directory_name(root))
        record = [list(map(os.fsdecode, item)) for item in self._roots.items()]
        with store.transaction(derived=True) as transaction:
            transaction.set_record(key, record)
            transaction.needs_backup = True
        self.get_relative_directory = cache(self._get_relative_directory)

    def _get_relative_directory(self, directory: bytes) -> bytes | None:
        """Return the mirror of `directory`, relative to the top, or None if it has none."""
        if is_inside(directory, self._destination) or (root := self._find_root(directory)) is None:
            return None
        return os.path.join(self._roots[root], directory[len(os.path.join(root, b"")) :])

    def _find_root(self, directory: bytes) -> bytes | None:
        return next((root for root in self._roots if is_inside(directory, root)), None)

    def _has_pictures(self, root: bytes) -> bool:
        return any(is_inside(directory, root) for directory in self._directories)

    def _add_root(self, root: bytes, name: bytes) -> None:
        """Give `root` the subdirectory `name`, or a numbered one if that is in use."""
        used_names = {name.lower() for name in self._roots.values()}
        for top in (other for other, other_name in self._roots.items() if not other_name):
            prefix = os.path.join(top, b"")
            used_names |= {
                directory[len(prefix) :].split(os.sep.encode())[0].lower()
                for directory in self._directories
                if directory.startswith(prefix)
            }
        names = (name + b" (%d)" % number if number > 1 else name for number in count(1))
        self._roots[root] = next(name for name in names if name.lower() not in used_names)

    def _find_common_directory(self) -> bytes:
        try:
            return os.path.commonpath(self._directories)
        except ValueError:  # They are on different drives.
            return b""

    def _infer_top(self, existing_paths: Iterable[bytes]) -> tuple[bytes, bytes]:
        """Return the root that explains most of `existing_paths`, and its empty subdirectory."""
        suffixes = {os.sep.encode() + path for path in existing_paths}
        votes = Counter[bytes]()
        for path in (
            self._table.get_paths(np.flatnonzero(self._table["exported"])) if suffixes else ()
        ):
            root = path
            while (parent := os.path.dirname(root)) != root:
                root = parent
                votes[root] += path[len(root.rstrip(os.sep.encode())) :] in suffixes
        return next(iter((+votes).most_common(1)), (b"", 0))[0], b""


def _make_directory_name(root: bytes) -> bytes:
    return os.fsencode(sanitize_name(decode_for_display(os.path.basename(root) or root)))
