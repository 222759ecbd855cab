"""A set of changes to a library that is committed as a whole."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mediatable.errors import MediaTableError
from mediatable.library.storage.pages import encode_page
from mediatable.library.storage.schema import PAGE_SIZE, TEXT_KEYS, get_dtype, make_blank_column
from mediatable.library.storage.table import StoredPage, Table
from mediatable.library.storage.text_column import TextPage
from mediatable.utils.arrays import Ints
from mediatable.utils.foreground import FOREGROUND_GATE

MAX_ROWS = 20_000_000

type EditFunction = Callable[[Transaction], object]


class CellChange(NamedTuple):
    """The values that some rows of one column had before a transaction."""

    key: str
    rows: NDArray[np.int32]
    old_values: NDArray[Any]


def _group_by_page(rows: Ints) -> Iterator[tuple[int, Ints]]:
    """Yield the index of each page that has some of `rows`, with their indices in `rows`."""
    # numpy sorts integers of up to 16 bits by radix, in linear time.
    keys = (rows // PAGE_SIZE).astype(np.min_scalar_type(rows.max(initial=0) // PAGE_SIZE))
    order = np.argsort(keys, kind="stable")
    page_indices = rows[order] // PAGE_SIZE
    starts = np.flatnonzero(np.diff(page_indices, prepend=-1))
    return zip(page_indices[starts].tolist(), np.split(order, starts[1:]), strict=False)


class Transaction:
    """Pending changes on top of `table`, which does not reflect them."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.records: dict[str, Any] = {}
        """The changed records. None marks a deleted one."""
        self.needs_backup = False
        """Set this if a decided picture's identity changes. A changed decision implies it."""
        self.undo_log: list[CellChange] = []
        self._pages: dict[tuple[str, int], NDArray[Any]] = {}

    @property
    def changed_keys(self) -> set[str]:
        """The keys of the columns and records that have changed."""
        return {key for key, _ in self._pages} | set(self.records)

    @property
    def row_count(self) -> int:
        """The number of rows, including the appended ones."""
        return int(self.records.get("count", self.table.row_count))

    @property
    def changed_rows(self) -> Ints:
        """The rows in the undo log. A row may occur more than once."""
        return np.concatenate([np.zeros(0, np.int64), *(change.rows for change in self.undo_log)])

    def clear_undo_log(self) -> None:
        """Exempt the cells set so far from undo, as those of appended rows must be."""
        self.undo_log.clear()

    def get_record(self, key: str) -> Any:
        """Return the record `key` with this transaction's changes, or None."""
        return self.records.get(key, self.table.records.get(key))

    def set_record(self, key: str, value: object) -> None:
        """Set the record `key` to a JSON-serializable `value`, or delete it with None."""
        if value != self.get_record(key):
            self.records[key] = value

    def mark_paths_changed(self) -> None:
        """Invalidate every `PathIndex`, in this process and in others."""
        self.set_record("moves", self.table.revision + 1)

    def append_rows(self, count: int) -> Ints:
        """Append `count` blank rows and return their indices."""
        first_row = self.row_count
        if first_row + count > MAX_ROWS:
            raise MediaTableError(f"A library holds at most {MAX_ROWS:,} pictures.")
        self.set_record("count", first_row + count)
        rows = np.arange(first_row, first_row + count)
        self.assign_tokens(rows)
        return rows

    def assign_tokens(self, rows: Ints) -> None:
        """Give each of `rows` a random, non-zero `token`."""
        self.set_cells("token", rows, np.frombuffer(os.urandom(4 * len(rows)), np.uint32) | 1)

    def set_cells(
        self, key: str, rows: Ints | Sequence[int], values: ArrayLike | Sequence[bytes]
    ) -> None:
        """Set `rows` of the column `key` to `values`, or all of them to one value."""
        if not len(rows):
            return
        row_array = np.asarray(rows, np.int64)
        value_array = np.broadcast_to(np.asarray(values, get_dtype(key)), len(row_array))
        is_blank = key not in self.table.arrays and key not in self.changed_keys
        if is_blank and value_array.dtype == bool and not value_array.any():
            return  # Each filing clears columns that most buckets have never written.
        for page_index, indices in _group_by_page(row_array):
            page_rows, new = row_array[indices], value_array[indices]
            page, offsets = self._get_page(key, page_index), page_rows % PAGE_SIZE
            old = page[offsets]
            differs = (old != new) & ((old == old) | (new == new))  # NaN equals NaN here.
            if differs.any():
                changed_rows = page_rows[differs].astype(np.int32)
                self.undo_log.append(CellChange(key, changed_rows, old[differs]))
                page[offsets] = new
                self._pages[key, page_index] = page

    def replace_column(self, key: str, values: NDArray[Any]) -> None:
        """Set the whole numeric column `key`, without undo. Rows after `values` become blank."""
        column = make_blank_column(key, -(-self.row_count // PAGE_SIZE) * PAGE_SIZE)
        column[: len(values)] = values
        for page_index, page in enumerate(column.reshape(-1, PAGE_SIZE)):
            if page.tobytes() != self._get_page(key, page_index).tobytes():
                self._pages[key, page_index] = page

    def get_cells(self, key: str, rows: Ints) -> NDArray[Any]:
        """Return `rows` of the column `key`, with this transaction's changes."""
        cells = np.empty(len(rows), get_dtype(key))
        for page_index, indices in _group_by_page(rows):
            cells[indices] = self._get_page(key, page_index)[rows[indices] % PAGE_SIZE]
        return cells

    def get_column(self, key: str) -> NDArray[Any]:
        """Return a copy of the numeric column `key`, with this transaction's changes."""
        page_count = -(-self.row_count // PAGE_SIZE)
        pages = [self._get_page(key, page_index) for page_index in range(page_count)]
        return np.concatenate([make_blank_column(key, 0), *pages])[: self.row_count]

    def serialize_pages(self) -> Iterator[StoredPage]:
        """Yield the changed pages in their stored encoding."""
        for (key, page_index), page in self._pages.items():
            blob = TextPage.from_cells(page).blob if key in TEXT_KEYS else encode_page(key, page)
            yield key, page_index, blob

    def _get_page(self, key: str, page_index: int) -> NDArray[Any]:
        FOREGROUND_GATE.wait()
        page = self._pages.get((key, page_index))
        return self.table.copy_page(key, page_index) if page is None else page
