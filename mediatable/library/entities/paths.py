"""Finding rows by path, and the source directories that a rescan walks."""

import math
import os
from bisect import bisect_left
from collections.abc import Iterable
from functools import cache

import numpy as np
import xxhash

from mediatable.library.entities.shots import include_child_rows
from mediatable.library.storage.table import Table
from mediatable.library.storage.transaction import Transaction
from mediatable.utils.arrays import Bools, Ints
from mediatable.utils.files import AnyPath
from mediatable.utils.integer_sets import sort_distinct
from mediatable.utils.paths import canonicalize_name, canonicalize_path


def split_canonical_path(path: AnyPath) -> tuple[bytes, bytes]:
    """Return the directory and name under which the file at `path` is stored."""
    directory, name = os.path.split(os.fsencode(path))
    return (directory := canonicalize_path(directory)), canonicalize_name(directory, name)


def is_inside(directory: bytes, root: bytes) -> bool:
    """Return whether `directory` is `root` or lies under it."""
    return directory == root or directory.startswith(os.path.join(root, b""))


def get_directory_mask(table: Table, root: bytes) -> Bools:
    """Return the mask of the rows in the directory `root` and its subdirectories."""
    return table.texts["folder"].match_predicate(lambda directory: is_inside(directory, root))


class PathIndex:
    """File rows by directory and name. Of two rows with one path, the online one wins."""

    def __init__(self, table: Table, capacity: float = math.inf) -> None:
        """Index `table` on first use. Indexed names are evicted beyond `capacity`."""
        self._capacity, self._indexed_count = capacity, 0
        self._table, self._next_row = table, 0
        self._directories: dict[bytes, list[Ints]] = {}
        self._names: dict[bytes, dict[bytes, int]] = {}

    def update(self, table: Table) -> None:
        """Switch to the later `table`, which may have added or moved rows."""
        if table.records.get("moves") != self._table.records.get("moves"):
            self._directories, self._names, self._next_row = {}, {}, 0
        self._table = table

    @property
    def path_revision(self) -> int | None:
        """The revision at which the indexed table last changed a row's path."""
        return self._table.records.get("moves")

    @property
    def directories(self) -> dict[bytes, list[Ints]]:
        """The rows of each directory, in groups."""
        if self._next_row < len(column := self._table.texts["folder"]):
            for directory, rows in column.iterate_groups(self._next_row):
                self._directories.setdefault(directory, []).append(rows)
                if directory in self._names:
                    self._index_names(directory, rows)
            self._next_row = len(column)
        return self._directories

    def _index_names(self, directory: bytes, rows: Ints) -> None:
        rows = rows[self._table["parent"][rows] == 0]
        names, offline = self._names[directory], self._table["offline"][rows].tolist()
        for row, name, is_offline in zip(
            rows.tolist(), self._table.texts["name"].take(rows), offline, strict=True
        ):
            if not is_offline or name not in names or self._table["offline"][names[name]]:
                names[name] = row
        self._indexed_count += len(rows)

    def find_rows(self, directories: Iterable[bytes], names: Iterable[bytes]) -> Ints:
        """Return `find_row` for each pair of `directories` and `names`, with -1 for None."""
        rows = map(self.find_row, directories, names, strict=True)
        return np.fromiter((-1 if row is None else row for row in rows), np.int64)

    def find_row(self, directory: bytes, name: bytes) -> int | None:
        """Return the row last seen as `name` in `directory`, or None. The disk is not checked."""
        if directory not in self.directories:
            return None
        if directory not in self._names:
            if self._indexed_count > self._capacity:
                self._names, self._indexed_count = {}, 0
            self._names[directory] = {}
            for rows in self.directories[directory]:
                self._index_names(directory, rows)
        return self._names[directory].get(name)


def find_rows_by_path(
    table: Table, paths: Iterable[AnyPath], include_removed: bool = False
) -> tuple[Ints, list[AnyPath]]:
    """Return the rows of the files and directories `paths`, and the paths that have no row.

    Removed rows are left out, except for files named with `include_removed`. Whether a path
    still holds its row's picture is not checked.
    """
    index, rows, unknown_paths = PathIndex(table), list[int](), []
    removed, offline = table["removed"], table["offline"]
    get_sorted_directories = cache(lambda: sorted(index.directories))
    for path in paths:
        if (row := index.find_row(*split_canonical_path(path))) is not None:
            rows.append(row)
            continue
        root = canonicalize_path(os.fsencode(path))
        names, prefix = get_sorted_directories(), os.path.join(root, b"")
        below = names[bisect_left(names, prefix) : bisect_left(names, prefix + b"\xff" * 4096)]
        groups = [group for name in {root, *below} for group in index.directories.get(name, ())]
        # Offline rows are not among the pictures that a user sees in an existing directory.
        skips_offline = bool(groups) and os.path.isdir(root)
        for group in groups:
            rows += group[~(removed[group] | (offline[group] & skips_offline))].tolist()
        if not groups:
            unknown_paths.append(path)
    distinct = sort_distinct(include_child_rows(table, np.array(rows, np.int64)))
    return distinct if include_removed else distinct[~removed[distinct]], unknown_paths


def get_source_directories(table: Table) -> list[bytes]:
    """Return the directories that were added, which a rescan walks again."""
    return sorted(map(os.fsencode, table.get_records("source").values()))


def get_directory_key(prefix: str, directory: bytes) -> str:
    """Return the key of the record about `directory` among the records `prefix/...`."""
    return f"{prefix}/{xxhash.xxh3_64_hexdigest(directory)}"


def set_source_directory(transaction: Transaction, directory: bytes, watched: bool = True) -> None:
    """Add `directory` to the source directories, or remove it unless `watched`."""
    value = os.fsdecode(directory) if watched else None
    transaction.set_record(get_directory_key("source", directory), value)
