"""An immutable snapshot of a library: numpy columns, and small JSON records."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mediatable.library.storage.numeric_column import NumericColumn
from mediatable.library.storage.pages import decode_page
from mediatable.library.storage.schema import PAGE_SIZE, TEXT_KEYS, make_blank_column
from mediatable.library.storage.text_column import BLANK_PAGE, TextColumn, TextPage
from mediatable.utils.arrays import Ints

type StoredPage = tuple[str, int, bytes]
"""A column key, a page index, and the encoded cells."""


@lru_cache(256)
def _get_blank_view(key: str, row_count: int) -> NDArray[Any]:
    """Return a column that was never written. Painting requests one for each cell."""
    return np.broadcast_to(make_blank_column(key, 1), row_count)


@dataclass(frozen=True, eq=False)
class Table:
    """The library at one revision. Any thread may read it without a lock.

    A later table shares the columns that did not change. `get_cell` and `take` read the
    others without the copy that indexing the table makes.
    """

    revision: int = -1
    records: Mapping[str, Any] = field(default_factory=dict)
    revisions: Mapping[str, int] = field(default_factory=dict)
    """The revision at which each column last changed."""
    arrays: Mapping[str, NumericColumn] = field(default_factory=dict)
    """The numeric columns that were ever written, with spare capacity after `row_count`."""
    texts: Mapping[str, TextColumn] = field(
        default_factory=lambda: dict.fromkeys(TEXT_KEYS, TextColumn([], 0))
    )

    @property
    def row_count(self) -> int:
        return int(self.records.get("count", 0))

    def __getitem__(self, key: str) -> NDArray[Any]:
        """Return the numeric column `key`, which must not be written to."""
        if key in self.arrays:
            return self.arrays[key].get_array()[: self.row_count]
        return _get_blank_view(key, self.row_count)

    def get_cell(self, key: str, row: int) -> Any:
        """Return the value at `row` of the text or numeric column `key`."""
        if key in self.arrays:
            return self.arrays[key].get_cell(row)
        return self.texts[key][row] if key in TEXT_KEYS else self[key][row]

    def get_cells(self, key: str, rows: Ints) -> NDArray[Any] | list[bytes]:
        """Return the values at `rows` of the text or numeric column `key`."""
        return self.texts[key].take(rows) if key in TEXT_KEYS else self.take(key, rows)

    def take(self, key: str, rows: Ints) -> NDArray[Any]:
        """Return the values at `rows` of the numeric column `key`."""
        return self.arrays[key].take(rows) if key in self.arrays else self[key][rows]

    def get_path(self, row: int) -> bytes:
        """Return the last known path of `row`. Another file may be there now."""
        return os.path.join(self.texts["folder"][row], self.texts["name"][row])

    def get_paths(self, rows: Ints) -> list[bytes]:
        """Return the last known path of each of `rows`."""
        directories, names = self.texts["folder"].take(rows), self.texts["name"].take(rows)
        prefixes = {directory: os.path.join(directory, b"") for directory in set(directories)}
        return [
            prefixes[directory] + name for directory, name in zip(directories, names, strict=True)
        ]

    def get_records(self, prefix: str) -> dict[str, Any]:
        """Return the records whose keys are `prefix/...`."""
        return {key: value for key, value in self.records.items() if key.startswith(f"{prefix}/")}

    def copy_page(self, key: str, page_index: int) -> NDArray[Any]:
        """Return a writable copy of the cells of page `page_index` of the column `key`."""
        if key in TEXT_KEYS:
            pages = self.texts[key].pages
            page = pages[page_index] if page_index < len(pages) else BLANK_PAGE
            return np.take(page.values, page.codes)
        cells = self.arrays[key].get_page(page_index) if key in self.arrays else ()
        return np.array(cells) if len(cells) else make_blank_column(key, PAGE_SIZE)

    def apply_changes(self, records: Mapping[str, Any], pages: Iterable[StoredPage]) -> Table:
        """Return the next table, with these `records` and `pages`. A None record is deleted."""
        merged = {
            key: value for key, value in {**self.records, **records}.items() if value is not None
        }
        row_count, revision = merged.get("count", 0), merged.get("revision", 0)
        page_count = -(-row_count // PAGE_SIZE)
        arrays = {key: _reserve(key, array, page_count) for key, array in self.arrays.items()}
        texts, revisions = dict(self.texts), dict(self.revisions)
        changed_pages: dict[str, dict[int, NDArray[Any]]] = {}
        changed_texts: dict[str, list[TextPage]] = {}
        for key, page_index, blob in pages:
            revisions[key] = revision
            if key in TEXT_KEYS:
                if key not in changed_texts:
                    changed_texts[key] = TextColumn(texts[key].pages, row_count).pages
                changed_texts[key][page_index] = TextPage(blob)
            elif key in self.arrays:
                changed_pages.setdefault(key, {})[page_index] = decode_page(key, blob)
            elif blob:  # No table has this column yet, so it is filled in place.
                if key not in arrays:
                    arrays[key] = NumericColumn(make_blank_column(key, _get_capacity(page_count)))
                arrays[key].get_page(page_index)[:] = decode_page(key, blob)
        for key, cells in changed_pages.items():
            arrays[key] = arrays[key].with_pages(cells, self.row_count)
        for key, column in texts.items():
            if key in changed_texts or len(column) != row_count:
                texts[key] = TextColumn(changed_texts.get(key, column.pages), row_count)
        return Table(revision, merged, revisions, arrays, texts)


def _get_capacity(page_count: int) -> int:
    """Return the length of a column of `page_count` pages, with room to append without a copy."""
    return (page_count + page_count // 16) * PAGE_SIZE


def _reserve(key: str, column: NumericColumn, page_count: int) -> NumericColumn:
    """Return `column`, or a larger copy if it holds fewer than `page_count` pages."""
    if column.capacity >= page_count * PAGE_SIZE:
        return column
    larger = make_blank_column(key, _get_capacity(page_count))
    larger[: column.capacity] = column.get_array()
    return NumericColumn(larger)
