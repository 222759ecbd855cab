"""Numeric columns whose versions share memory until one is read whole."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mediatable.library.storage.schema import PAGE_SIZE
from mediatable.utils.arrays import Ints

MAX_OVERLAY_FRACTION = 1 / 8

type Pages = Mapping[int, NDArray[Any]]
"""The cells of some pages, by page index."""


class NumericColumn:
    """An immutable column: a `base` array, with the pages of `overlay` in place of its own.

    An import changes a few pages of most columns several times a second, and few of those columns
    are read whole meanwhile. Only those that are get copied.
    """

    def __init__(self, base: NDArray[Any], overlay: Pages | None = None) -> None:
        self._state = base, overlay or {}  # One attribute, so that threads need no lock.

    @property
    def capacity(self) -> int:
        """The number of cells, including the spare ones after the table's rows."""
        return len(self._state[0])

    def get_array(self) -> NDArray[Any]:
        """Return all cells. The first call copies the base, if there is an overlay."""
        base, overlay = self._state
        if overlay:
            base = base.copy()
            for page_index, cells in overlay.items():
                base.reshape(-1, PAGE_SIZE)[page_index] = cells
            self._state = base, {}
        return base

    def get_page(self, page_index: int) -> NDArray[Any]:
        """Return the cells of the page `page_index`, or none if it is beyond the capacity."""
        base, overlay = self._state
        return overlay.get(page_index, base[page_index * PAGE_SIZE :][:PAGE_SIZE])

    def get_cell(self, row: int) -> Any:
        base, overlay = self._state
        page = overlay.get(row // PAGE_SIZE)
        return base[row] if page is None else page[row % PAGE_SIZE]

    def take(self, rows: Ints) -> NDArray[Any]:
        """Return the cells of `rows`."""
        base, overlay = self._state
        cells = base.take(rows)
        if overlay:
            indices = np.flatnonzero(rows >= min(overlay) * PAGE_SIZE)
            page_indices, offsets = np.divmod(rows[indices], PAGE_SIZE)
            for page_index, page in overlay.items():
                mask = page_indices == page_index
                cells[indices[mask]] = page[offsets[mask]]
        return cells

    def with_pages(self, pages: Pages, row_count: int) -> NumericColumn:
        """Return the column with `pages`, while this one's first `row_count` cells stay the same.

        Cells after those are written in place, so appending rows copies nothing.
        """
        base, overlay = self._state
        overlay = dict(overlay)
        for page_index, cells in pages.items():
            page = base.reshape(-1, PAGE_SIZE)[page_index]
            visible = slice(max(row_count - page_index * PAGE_SIZE, 0))
            if page_index in overlay or page[visible].tobytes() != cells[visible].tobytes():
                overlay[page_index] = cells
            else:
                page[:] = cells
        column = NumericColumn(base, overlay)
        if len(overlay) * PAGE_SIZE > MAX_OVERLAY_FRACTION * len(base):
            column.get_array()
        return column
