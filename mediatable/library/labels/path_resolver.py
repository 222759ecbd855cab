"""Resolving the paths in a label sheet to the rows of a library."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mediatable.errors import MediaTableError
from mediatable.library.entities.paths import (
    PathIndex,
    get_source_directories,
    split_canonical_path,
)
from mediatable.library.entities.shots import get_active_file_mask
from mediatable.library.ingest.change_detection import find_stale_rows
from mediatable.library.storage.table import Table
from mediatable.utils.files import decode_for_display
from mediatable.utils.text import normalize_case

type Components = tuple[str, ...]
"""The case-folded components of a path in reverse order, starting with the file name."""

ABSOLUTE_PATH_PATTERN = re.compile(r"[/\\]|~[/\\]|[A-Za-z]\w*:[/\\]")
"""Matches the start of a POSIX, Windows or home-relative path, or of a URL."""


class _SuffixMatch(NamedTuple):
    """A `row` whose path shares its last `depth` components with a path in the sheet."""

    row: int
    depth: int


class PathResolver:
    """Resolves `paths`, all those of a sheet that is in `base_directory`, to rows of `table`.

    A path that does not resolve exactly is matched by suffix. All of a relative path must match.
    An absolute path may have another root, as it does in a sheet from another machine.
    """

    def __init__(self, table: Table, base_directory: Path, paths: Iterable[str]) -> None:
        self._table, self._base_directory = table, os.fsencode(base_directory)
        self._paths = list(dict.fromkeys(paths))
        self._index, self._removed_mask = PathIndex(table), table["removed"]
        self._canonical_directories: dict[bytes, bytes] = {}
        self._exact_rows = {path: self._find_exact_row(path) for path in self._paths}

    def find_unverified_files(self) -> list[bytes]:
        """Return the existing files that the paths denote, but for those with a current row."""
        rows, file_paths = list[int](), list[bytes]()
        for path, row in self._exact_rows.items():
            if row is not None:
                rows.append(row)
            elif file_path := next(filter(os.path.isfile, self._iterate_candidates(path)), None):
                file_paths.append(file_path)
            else:
                with suppress(MediaTableError):
                    rows.append(self.resolve_path(path))
        stale_rows = find_stale_rows(self._table, np.array(rows, np.int64))
        return [*file_paths, *filter(os.path.isfile, self._table.get_paths(stale_rows))]

    def resolve_path(self, path: str) -> int:
        """Return the one row that `path` denotes, or raise `MediaTableError` with the reason."""
        if (row := self._exact_rows[path]) is not None:
            return row
        display_path = format_sheet_path(path)
        matches = self._find_consistent_matches(path)
        if len(matches) > 1:
            raise MediaTableError(
                f"“{display_path}” could be any of {len(matches)} pictures: give more of its path."
            )
        if matches and not self._has_competing_directory(path, matches[0]):
            return matches[0].row
        if same_name_rows := self._rows_by_suffix.get(_split_reversed(path)[:1]):
            row = matches[0].row if matches else same_name_rows[0]
            raise MediaTableError(
                f"“{display_path}” is not in the library; "
                f"{decode_for_display(self._table.get_path(row))} is in another directory."
            )
        raise MediaTableError(f"“{display_path}” is not in the library.")

    def _iterate_candidates(self, path: str) -> Iterator[bytes]:
        """Yield the spellings of `path` in the sheet's directory, then in the current one."""
        if path.startswith("~"):
            path = os.path.expanduser(path)
        for directory in (self._base_directory, b""):
            for spelling in dict.fromkeys(
                [path, path.replace("\\", "/"), unicodedata.normalize("NFC", path)]
            ):
                yield os.path.join(directory, spelling.encode(errors="surrogateescape"))

    def _find_exact_row(self, path: str) -> int | None:
        for candidate_path in self._iterate_candidates(path):
            directory, name = os.path.split(candidate_path)
            if directory not in self._canonical_directories:
                self._canonical_directories[directory] = split_canonical_path(candidate_path)[0]
            row = self._index.find_row(self._canonical_directories[directory], name)
            if row is not None and not self._removed_mask[row]:
                return row
        return None

    @cached_property
    def _components_by_row(self) -> dict[int, Components]:
        """One row for each distinct path. Of two rows with one path, the online one is used."""
        rows = np.flatnonzero(get_active_file_mask(self._table))
        rows = rows[np.argsort(~self._table["offline"][rows], kind="stable")]
        rows_by_path = dict(zip(self._table.get_paths(rows), rows.tolist(), strict=True))
        return {row: _split_reversed(os.fsdecode(path)) for path, row in rows_by_path.items()}

    @cached_property
    def _rows_by_suffix(self) -> dict[Components, list[int]]:
        """Rows by their last one and last two components, so a common name needs no search."""
        rows_by_suffix = defaultdict(list)
        for row, components in self._components_by_row.items():
            for suffix in {components[:1], components[:2]}:
                rows_by_suffix[suffix].append(row)
        return rows_by_suffix

    @cached_property
    def _directory_names(self) -> set[str]:
        return {name for components in self._components_by_row.values() for name in components[1:]}

    @cached_property
    def _source_directories(self) -> set[Components]:
        return {_split_reversed(os.fsdecode(path)) for path in get_source_directories(self._table)}

    def _find_consistent_matches(self, path: str) -> list[_SuffixMatch]:
        """Return the rows that share the longest suffix with `path` and do not contradict it."""
        components = _split_reversed(path)
        matches = [
            _SuffixMatch(row, _count_common_components(components, self._components_by_row[row]))
            for row in self._rows_by_suffix.get(components[:2], [])
        ]
        max_depth = max((match.depth for match in matches), default=0)
        return [
            match
            for match in matches
            if match.depth == max_depth
            and (max_depth == len(components) or self._differs_only_in_root(path, match))
        ]

    def _differs_only_in_root(self, path: str, match: _SuffixMatch) -> bool:
        """Return whether the part of `path` that `match` lacks can be another machine's root."""
        if not ABSOLUTE_PATH_PATTERN.match(path):
            return False
        if os.path.isabs(path) and os.path.isdir(os.path.dirname(path)):
            return False  # The directory exists on this machine, and it is not the row's.
        row_components = self._components_by_row[match.row]
        row_root = row_components[match.depth :]
        if not row_root:
            return True
        if any(row_root[index:] in self._source_directories for index in range(1, len(row_root))):
            return False  # The paths differ below a source directory.
        name = _split_reversed(path)[match.depth]
        if name in self._directory_names and name not in row_components:
            return False  # The path names another directory of the library.
        return not _are_numbered_siblings(name, row_root[0])

    @cached_property
    def _depths_by_directory(self) -> dict[Components, dict[Components, int]]:
        """For each library directory, the match depth of the sheet's directories that map to it."""
        depths: dict[Components, dict[Components, int]] = defaultdict(dict)
        for path in filter(ABSOLUTE_PATH_PATTERN.match, self._paths):
            for row, depth in self._find_consistent_matches(path):
                depths[self._components_by_row[row][1:]][_split_reversed(path)[1:]] = depth
        return depths

    def _has_competing_directory(self, path: str, match: _SuffixMatch) -> bool:
        """Return whether another directory in the sheet fits that of `match` at least as well."""
        components = _split_reversed(path)
        return match.depth < len(components) and any(
            directory != components[1:] and depth >= match.depth
            for directory, depth in self._depths_by_directory[
                self._components_by_row[match.row][1:]
            ].items()
        )


def format_sheet_path(path: str) -> str:
    """Return `path` for a message, with a replacement character for each undecodable byte."""
    return decode_for_display(path.encode(errors="surrogateescape"))


def _split_reversed(path: str) -> Components:
    components = reversed(re.split(r"[/\\]", normalize_case(path)))
    return tuple(name for name in takewhile("..".__ne__, components) if name not in ("", "."))


def _count_common_components(first: Components, second: Components) -> int:
    return len(list(takewhile(bool, map(str.__eq__, first, second, strict=False))))


def _are_numbered_siblings(first_name: str, second_name: str) -> bool:
    """Return whether both names start with a digit, as dates do, or differ only in digits."""
    if first_name[0].isdigit() and second_name[0].isdigit():
        return True
    return re.sub(r"\d+", "0", first_name) == re.sub(r"\d+", "0", second_name)
