"""Vectorized wildcard matching on the joined buffer of each page of a text column.

A pattern is split at each `*` into fixed-length segments, and each segment is matched at its first
occurrence after the previous one. That is exact for wildcards, and needs no backtracking.
"""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mediatable.library.storage.text_column import TextColumn, TextPage
from mediatable.utils.arrays import Bools, Ints
from mediatable.utils.text import normalize_case

type CodePoints = NDArray[np.unsignedinteger]

LINE_SEPARATORS = "\0\n"
"""NUL separates the values of a page, and a newline the keywords or tags of a value."""


@dataclass(frozen=True)
class TextPattern:
    """A case-insensitive pattern that matches within one non-empty line of a value."""

    text: str
    has_wildcards: bool
    """Whether `*` in `text` matches any run of characters, and `?` any one character."""
    left_delimiters: str | None = ""
    """A match starts at the start of a line or after one of these characters; if None, anywhere."""
    right_delimiters: str | None = ""
    """A match ends at the end of a line or before one of these characters; if None, anywhere."""
    is_path: bool = False
    """Whether a backslash in a value is read as a slash."""

    def match_column(self, column: TextColumn) -> Bools:
        """Return the mask of the rows of `column` that match."""
        masks = {page: self._match_page(page)[page.codes] for page in set(column.pages)}
        return np.concatenate([np.zeros(0, bool), *map(masks.__getitem__, column.pages)])[
            : len(column)
        ]

    @cached_property
    def _segments(self) -> list[str]:
        text = normalize_case(self.text)
        return re.split(r"\*+", text) if self.has_wildcards else [text]

    def _match_page(self, page: TextPage) -> Bools:
        """Return whether each distinct value of `page` matches."""
        buffer = self._decode_page(page)
        value_starts = np.flatnonzero(buffer == 0)
        separator_mask = _find_characters(buffer, LINE_SEPARATORS)
        start_mask = ~separator_mask
        if self.left_delimiters is not None:
            delimiter_mask = separator_mask | _find_characters(buffer, self.left_delimiters)
            start_mask[1:] &= delimiter_mask[:-1]
        starts = self._find_segment(0, buffer, separator_mask, start_mask)
        ends = starts + len(self._segments[0])
        separators = np.flatnonzero(separator_mask)
        line_ends = separators[np.searchsorted(separators, starts)]
        for index, segment in enumerate(self._segments[1:], 1):
            if not len(ends):
                break
            starts = self._find_segment(index, buffer, separator_mask)
            ends = np.append(starts, len(buffer))[np.searchsorted(starts, ends)] + len(segment)
            same_line_mask = ends <= line_ends
            ends, line_ends = ends[same_line_mask], line_ends[same_line_mask]
        value_mask = np.zeros(len(value_starts), bool)
        value_mask[np.searchsorted(value_starts, line_ends) - 1] = True
        return value_mask

    def _decode_page(self, page: TextPage) -> CodePoints:
        """Return the case-folded values of `page`, each with a NUL before and after it."""
        text = normalize_case(page.blob[page.codes.nbytes :].decode(errors="replace"))
        text = "\0" + (text.replace("\\", "/") if self.is_path else text) + "\0"
        if text.isascii():
            return np.frombuffer(text.encode(), np.uint8)
        return np.frombuffer(text.encode("utf-32-le"), "<u4")

    def _find_segment(
        self, index: int, buffer: CodePoints, separator_mask: Bools, start_mask: Bools | None = None
    ) -> Ints:
        """Return the offsets in `buffer`, within `start_mask`, at which segment `index` occurs."""
        segment = self._segments[index]
        mask = np.ones(len(buffer), bool) if start_mask is None else start_mask
        if index == len(self._segments) - 1 and self.right_delimiters is not None:
            end_mask = separator_mask | _find_characters(buffer, self.right_delimiters)
            mask = mask[: max(len(buffer) - len(segment), 0)] & end_mask[len(segment) :]
        for offset, character in enumerate(segment):
            is_wildcard = self.has_wildcards and character == "?"
            matches = ~separator_mask[offset:] if is_wildcard else buffer[offset:] == ord(character)
            mask = mask[: len(matches)] & matches[: len(mask)]
            if not mask.any():
                break
        return np.flatnonzero(mask)


def _find_characters(buffer: CodePoints, characters: str) -> Bools:
    mask = np.zeros(len(buffer), bool)
    for character in characters:
        mask |= buffer == ord(character)
    return mask
