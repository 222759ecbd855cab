"""The exported columns of a batch of rows, in forms that need no Python object for each cell."""

import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mediatable.library.storage.schema import PAGE_SIZE
from mediatable.library.storage.text_column import CODE_BYTES, TextColumn
from mediatable.utils.arrays import Bools, Floats, Ints

SCORE_DECIMALS = 4


def _keep_value(value: Any) -> Any:
    return value


def _mask_with_none(values: NDArray[Any], is_known: Bools) -> list[Any]:
    cells: list[Any] = np.where(is_known, values.astype(object), np.array(None)).tolist()
    return cells


class CodedColumn(NamedTuple):
    """The value of a row is `decode(keys[code])`: None, a text or a tuple of texts."""

    keys: Sequence[Any]
    codes: Ints
    decode: Callable[[Any], Any] = _keep_value

    def to_list(self) -> list[Any]:
        values = list(map(self.decode, self.keys))
        return [values[code] for code in self.codes.tolist()]

    def replace_cells(self, indices: Ints, keys: Sequence[Any]) -> CodedColumn:
        """Return this column with `keys`, or with one key for all, at `indices`."""
        codes = self.codes.copy()
        codes[indices] = len(self.keys) + np.arange(len(keys))
        return CodedColumn([*self.keys, *keys], codes, self.decode)


class NumberColumn(NamedTuple):
    """`values` has NaN where the number is unknown."""

    values: NDArray[np.float64]
    is_integer: bool = False

    def to_list(self) -> list[Any]:
        values = np.nan_to_num(self.values).astype(np.int64) if self.is_integer else self.values
        return _mask_with_none(values, ~np.isnan(self.values))


class DateColumn(NamedTuple):
    """Seconds since 1970, or NaN, each with the length of its ISO 8601 text."""

    seconds: NDArray[np.float64]
    lengths: Ints

    def to_list(self) -> list[Any]:
        texts = np.nan_to_num(self.seconds).astype("datetime64[s]").astype(str)
        return _mask_with_none(np.strings.slice(texts, self.lengths), ~np.isnan(self.seconds))


class PathColumn(NamedTuple):
    """The keys of `directories` end in a separator. A path is None where it `is_blank`."""

    directories: CodedColumn
    names: CodedColumn
    is_blank: Bools

    def get_path(self, index: int) -> bytes:
        """Return the path at `index`, even if it is blank."""
        return b"".join([part.keys[part.codes[index]] for part in (self.directories, self.names)])

    def to_list(self) -> list[Any]:
        cells = zip(*(part.to_list() for part in self[:2]), self.is_blank.tolist(), strict=True)
        return [None if is_blank else os.fsdecode(head + tail) for head, tail, is_blank in cells]


class ScoreColumn(NamedTuple):
    """`scores` (concept, row) has NaN where a row is not scored."""

    concepts: Sequence[str]
    scores: Floats
    is_scored: Bools

    def to_list(self) -> list[Any]:
        rounded = self.scores.T.astype(float).round(SCORE_DECIMALS).tolist()
        return [
            dict(zip(self.concepts, values, strict=True)) if is_scored else {}
            for is_scored, values in zip(self.is_scored.tolist(), rounded, strict=True)
        ]


type Column = CodedColumn | NumberColumn | DateColumn | PathColumn | ScoreColumn


class TextReader:
    """Reads `rows` of text columns, with Python work only for each page."""

    def __init__(self, rows: Ints) -> None:
        page_indices = rows // PAGE_SIZE
        is_used = np.bincount(page_indices) > 0
        self._page_indices = np.flatnonzero(is_used).tolist()
        self._page_starts = ((is_used.cumsum() - 1) * PAGE_SIZE)[page_indices]
        self._cell_indices = self._page_starts + rows % PAGE_SIZE

    def read(self, column: TextColumn, decode: Callable[[bytes], Any] = _keep_value) -> CodedColumn:
        """Return the cells of `column`. A key occurs once for each page in which it is used."""
        pages = [column.pages[index] for index in self._page_indices]
        if all(len(page.blob) == CODE_BYTES for page in pages):
            return CodedColumn([b""], np.zeros(len(self._cell_indices), np.int64), decode)
        page_codes = np.concatenate([page.codes for page in pages])
        value_ids = self._page_starts + page_codes.take(self._cell_indices)
        is_used = np.zeros((len(pages), PAGE_SIZE), bool)
        is_used.put(value_ids, True)
        used_ids, codes = np.flatnonzero(is_used), np.empty(is_used.size, np.int32)
        codes[used_ids] = np.arange(len(used_ids))
        bounds = used_ids.searchsorted(np.arange(len(pages) + 1) * PAGE_SIZE).tolist()
        used_codes, keys = used_ids % PAGE_SIZE, []
        for page, start, end in zip(pages, bounds, bounds[1:], strict=False):
            keys += page.values[used_codes[start:end]].tolist()
        return CodedColumn(keys, codes.take(value_ids).astype(np.int64), decode)
