"""The sort that each scope was last shown in."""

from collections.abc import Mapping, Sequence
from typing import Any

from mediatable.library.entities.rankings import COLUMN_PREFIXES
from mediatable.library.query.sorting import Sort

DUPLICATES_SCOPE = "is:duplicate"
LIBRARY_KEY = ""
"""The key of the sort that the built-in scopes share, except for Duplicates."""


class ScopeSorts:
    """A bucket, a group and Duplicates each have their own sort. `record` is from `to_record`."""

    def __init__(self, record: Mapping[str, Sequence[Any]]) -> None:
        self._sorts = {key: Sort(*fields) for key, fields in record.items()}

    def to_record(self) -> dict[str, list[Any]]:
        return {key: list(sort) for key, sort in self._sorts.items()}

    def get_sort(self, scope: str) -> Sort:
        """Return the sort of `scope`. One that was never sorted follows the whole library."""
        if (sort := self._sorts.get(_get_key(scope))) is not None:
            return sort
        if scope == DUPLICATES_SCOPE:
            return Sort("group")
        sort = self._sorts.get(LIBRARY_KEY, Sort())
        return Sort() if sort.by.startswith(COLUMN_PREFIXES["bucket"]) else sort

    def set_sort(self, scope: str, sort: Sort) -> None:
        if sort != self.get_sort(scope):
            self._sorts[_get_key(scope)] = sort

    def clear_sort(self, scope: str) -> None:
        self._sorts.pop(_get_key(scope), None)


def _get_key(scope: str) -> str:
    return scope if scope.startswith("bucket") or scope == DUPLICATES_SCOPE else LIBRARY_KEY
