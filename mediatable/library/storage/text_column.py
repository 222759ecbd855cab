"""Columns of text that can be searched and sorted with no Python work for each row."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mediatable.library.storage.collation import compute_natural_keys, rank_texts
from mediatable.library.storage.schema import PAGE_SIZE
from mediatable.utils.arrays import Bools, Ints, UInt8s, UInt32s
from mediatable.utils.foreground import FOREGROUND_GATE
from mediatable.utils.text import normalize_case

CODE_BYTES = 2 * PAGE_SIZE


class TextPage:
    """A 16-bit code for each row, then the distinct values, separated by zero bytes."""

    def __init__(self, blob: bytes = bytes(CODE_BYTES)) -> None:
        self.blob = blob
        self.codes = np.frombuffer(blob, "<u2", PAGE_SIZE)

    @classmethod
    def from_cells(cls, cells: Iterable[bytes]) -> Self:
        """Encode `PAGE_SIZE` `cells`, none of which contains a zero byte."""
        distinct: dict[bytes, int] = {}
        codes = np.array([distinct.setdefault(cell, len(distinct)) for cell in cells], "<u2")
        return cls(codes.tobytes() + b"\0".join(distinct))

    @property
    def values(self) -> NDArray[np.object_]:
        """The distinct values, indexed by code. Not cached: they take four times the blob."""
        return np.array(self.blob[CODE_BYTES:].split(b"\0"), object)

    @cached_property
    def _value_offsets(self) -> Sequence[int]:
        """The offset in `blob` of each distinct value, and then the one that would follow."""
        text = np.frombuffer(self.blob, np.uint8, offset=CODE_BYTES)
        offsets = np.concatenate([[-1], np.flatnonzero(text == 0), [len(text)]]) + CODE_BYTES + 1
        return memoryview(offsets.astype(np.uint32))

    def get_cell(self, index: int) -> bytes:
        """Return the value of the row `index` of this page."""
        offsets, code = self._value_offsets, self.codes.item(index)
        return self.blob[offsets[code] : offsets[code + 1] - 1]

    def _get_normalized_text(self) -> str:
        return normalize_case(self.blob[CODE_BYTES:].decode(errors="replace"))

    @cached_property
    def _search_buffer(self) -> tuple[bytes, UInt32s]:
        """The normalized values, each between newlines, and the offsets of their separators."""
        text = f"\n{self._get_normalized_text()}\n".replace("\0", "\n\0\n").encode()
        return text, np.flatnonzero(np.frombuffer(text, np.uint8) == 0).astype(np.uint32)

    def match_substring(self, substring: bytes) -> Bools:
        """Return whether each distinct value contains the normalized `substring`.

        A newline in `substring` also matches the start or end of a value.
        """
        text, separators = self._search_buffer
        matches = np.zeros(len(separators) + 1, bool)
        # Looking for single bytes is a `memchr`, and rules out most pages of the other columns.
        start_count = len(text) - len(substring) + 1
        if start_count > 0 and all(byte in text for byte in set(substring)):
            buffer, hits = np.frombuffer(text, np.uint8), np.ones(start_count, bool)
            for offset, byte in enumerate(substring):
                hits &= buffer[offset : offset + start_count] == byte
                if not hits.any():
                    return matches
            matches[np.searchsorted(separators, np.flatnonzero(hits))] = True
        return matches

    def match_non_empty(self) -> Bools:
        """Return whether each distinct value has any text, without creating `values`."""
        text = np.frombuffer(self.blob, np.uint8, offset=CODE_BYTES)
        mask: Bools = np.diff(np.flatnonzero(text == 0), prepend=-1, append=len(text)) > 1
        return mask

    def compute_sort_keys(self) -> UInt8s:
        """Return the zero-terminated natural sort key of each distinct value."""
        text = f"{self._get_normalized_text()}\0".encode()
        return compute_natural_keys(np.frombuffer(text, np.uint8))


BLANK_PAGE = TextPage()


class TextColumn:
    """An immutable column. Successive tables share the pages that did not change."""

    def __init__(self, pages: Sequence[TextPage], row_count: int) -> None:
        self.pages = [*pages, *[BLANK_PAGE] * (-(-row_count // PAGE_SIZE) - len(pages))]
        self._row_count = row_count
        self._last_match: tuple[bytes, UInt8s] | None = None
        """The window evaluates a filter for its rows, and again for each of its counts."""

    def __len__(self) -> int:
        return self._row_count

    def __getitem__(self, row: int) -> bytes:
        return self.pages[row // PAGE_SIZE].get_cell(row % PAGE_SIZE)

    def take(self, rows: Ints) -> list[bytes]:
        """Return the values of `rows`."""
        if len(rows) < self._row_count // 8 + 1:
            return [self[row] for row in rows.tolist()]
        cells: list[bytes] = self.map_pages(lambda page: page.values, object)[rows].tolist()
        return cells

    def map_pages(self, function: Callable[[TextPage], NDArray[Any]], dtype: type) -> NDArray[Any]:
        """Return a `dtype` for each row, from `function`'s result for each value of a page."""
        results: NDArray[Any] = np.empty((len(self.pages), PAGE_SIZE), dtype)
        for page, cells in zip(self.pages, results, strict=True):
            FOREGROUND_GATE.wait()
            values = function(page)
            cells[:] = values[0] if len(values) == 1 else values[page.codes]
        return results.reshape(-1)[: self._row_count]

    def match_predicate(self, predicate: Callable[[bytes], bool]) -> Bools:
        """Return the mask of the rows whose value satisfies `predicate`."""
        return self.map_pages(lambda page: np.array([*map(predicate, page.values)]), bool)

    def match_substring(self, text: str, whole_line: bool = False) -> Bools:
        """Return the mask of the rows that contain `text`, or have it as a `whole_line`."""
        substring = normalize_case(f"\n{text}\n" if whole_line else text).encode(errors="replace")
        if (last_match := self._last_match) is None or last_match[0] != substring:
            mask = np.zeros((len(self.pages), PAGE_SIZE), bool)
            for page, cells in zip(self.pages, mask, strict=True):
                FOREGROUND_GATE.wait()
                if (matches := page.match_substring(substring)).any():
                    cells[:] = matches.take(page.codes)
            last_match = self._last_match = substring, np.packbits(mask)
        return np.unpackbits(last_match[1], count=self._row_count).view(bool)

    @cached_property
    def non_empty_mask(self) -> Bools:
        return self.map_pages(TextPage.match_non_empty, bool)

    @cached_property
    def sort_ranks(self) -> UInt32s:
        """A number for each row that sorts as its value does, in natural order."""
        keys, value_counts = bytearray(), []
        for page in self.pages:
            FOREGROUND_GATE.wait()
            keys.extend((page_keys := page.compute_sort_keys()).data)
            value_counts.append(np.count_nonzero(page_keys == 0))
        ranks = rank_texts(np.frombuffer(keys, np.uint8))
        page_ranks = iter(np.split(ranks, np.cumsum(value_counts, dtype=np.int64)))
        return self.map_pages(lambda _: next(page_ranks), np.uint32)

    def iterate_groups(self, first_row: int = 0) -> Iterator[tuple[bytes, Ints]]:
        """Yield each value with its rows from `first_row` on, once for each page it occurs in."""
        for page_index in range(first_row // PAGE_SIZE, len(self.pages)):
            FOREGROUND_GATE.wait()
            start, page = page_index * PAGE_SIZE, self.pages[page_index]
            rows = np.arange(max(first_row, start), min(self._row_count, start + PAGE_SIZE))
            codes = page.codes[rows % PAGE_SIZE]
            order = codes.argsort(kind="stable")
            distinct, starts = np.unique(codes[order], return_index=True)
            yield from zip(page.values[distinct], np.split(rows[order], starts[1:]), strict=False)
