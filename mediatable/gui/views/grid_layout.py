"""The geometry of the grid's lines, where each section starts a line below its heading."""

import numpy as np

from mediatable.utils.arrays import Ints

HEADING_HEIGHT = 30


class GridLayout:
    """Maps between view indices, lines and y coordinates, with memory for each section only.

    `bounds` is `Sections.bounds`. The first section has no heading in the scrolled content, as the
    bar above the viewport shows the heading of whichever section is at the top.
    """

    def __init__(self, bounds: Ints, items_per_line: int, line_height: int) -> None:
        self.bounds, self.items_per_line, self.line_height = bounds, items_per_line, line_height
        self._starts = bounds[:-1] if len(bounds) else np.zeros(1, np.int64)
        line_counts = -(-np.diff(self._starts) // items_per_line)
        self._first_lines = np.append(0, line_counts.cumsum())
        self._tops = self._first_lines * line_height + np.arange(len(self._starts)) * HEADING_HEIGHT

    def get_section_index(self, view_index: int) -> int:
        return _find_interval(self._starts, view_index)

    def get_line_start(self, line: int) -> int:
        section = _find_interval(self._first_lines, line)
        line_offset: int = line - self._first_lines.item(section)
        return int(self._starts.item(section)) + line_offset * self.items_per_line

    def get_line_number(self, view_index: int) -> int:
        section = self.get_section_index(view_index)
        index_offset: int = view_index - self._starts.item(section)
        return int(self._first_lines.item(section)) + index_offset // self.items_per_line

    def get_line_top(self, line: int) -> int:
        return line * self.line_height + _find_interval(self._first_lines, line) * HEADING_HEIGHT

    def get_line_at(self, y: int) -> int:
        """Return the last line that starts at or above `y`."""
        section = _find_interval(self._tops, y)
        line = int(self._first_lines[section] + (y - self._tops[section]) // self.line_height)
        is_last_section = section + 1 == len(self._starts)
        return line if is_last_section else min(line, int(self._first_lines[section + 1]) - 1)

    def get_headings(self, top: int, bottom: int) -> list[tuple[int, int]]:
        """Return the (section index, y) of each heading that overlaps [`top`, `bottom`)."""
        first_section = _find_interval(self._tops, top) + 1
        last_section = _find_interval(self._tops, bottom - 1 + HEADING_HEIGHT)
        return [
            (section, int(self._tops[section]) - HEADING_HEIGHT)
            for section in range(first_section, last_section + 1)
        ]


def _find_interval(starts: Ints, value: int) -> int:
    """Return the index of the last of `starts` that is at most `value`, or else 0."""
    return max(int(starts.searchsorted(value, "right")) - 1, 0)
