"""Locating the header and the path column in the rows of a label sheet."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from mediatable.media.formats import has_picture_extension

PATH_HEADERS = (
    *("path", "filepath", "imagepath", "file", "filename", "imagename"),
    *("image", "picture", "photo", "name"),
)
"""Normalized, in order of preference."""
LABEL_HEADER_PATTERN = re.compile(r"(?:bucket|label|tag|keyword)s?|class(?:es)?|categor(?:y|ies)")
NUMBERED_LABEL_HEADER_PATTERN = re.compile(rf"(?:{LABEL_HEADER_PATTERN.pattern})\d*")


class SheetRow(NamedTuple):
    """The `cells` of the row that starts on the 1-based `line` of a sheet."""

    line: int
    cells: list[str]

    def get_cell(self, column: int) -> str:
        """Return the cell in `column` without surrounding whitespace; empty if the row is short."""
        return self.cells[column].strip() if column < len(self.cells) else ""


class SheetLayout(NamedTuple):
    """The position of a sheet's data. `headers` is empty if the sheet has no header row."""

    first_line: int
    path_column: int
    headers: list[str]


def normalize_header(cell: str) -> str:
    """Return `cell` in lower case, without whitespace or punctuation."""
    return re.sub(r"[\W_]", "", cell.lower())


def is_label_header(cell: str) -> bool:
    """Return whether `cell` is the header of a label column, such as `Label` or `class_2`."""
    return bool(NUMBERED_LABEL_HEADER_PATTERN.fullmatch(normalize_header(cell)))


def is_picture_path(cell: str) -> bool:
    """Return whether `cell` ends in the extension of a picture or video."""
    return has_picture_extension(cell.strip().encode(errors="replace"))


def find_layout(rows: Iterable[SheetRow]) -> SheetLayout | None:
    """Return the layout of `rows`, or None if they have no column of paths beside another column.

    The header is the first row with both a path header and a label header. Failing that, it is the
    last row above the first path that has text beyond its first cell, which a title does not; a
    row with a path header is preferred.
    """
    header_row = None
    for row in rows:
        path_columns = [index for index, cell in enumerate(row.cells) if is_picture_path(cell)]
        if not path_columns:
            columns = _find_path_headers(row)
            if columns and any(map(is_label_header, row.cells)):
                return _make_layout(row, columns[0])
            outranks_previous = columns or not (header_row and _find_path_headers(header_row))
            if outranks_previous and "".join(row.cells[1:]).strip():
                header_row = row
        elif header_row and len(row.cells) > 1:
            columns = [index for index in _find_path_headers(header_row) if index in path_columns]
            return _make_layout(header_row, (columns or path_columns)[0])
        elif len(path_columns) == 1 and sum(bool(cell.strip()) for cell in row.cells) > 1:
            return SheetLayout(row.line, path_columns[0], [])
    return None


def _find_path_headers(row: SheetRow) -> list[int]:
    """Return the columns in which `row` has one of `PATH_HEADERS`, in order of preference."""
    headers = list(map(normalize_header, row.cells))
    return [headers.index(name) for name in PATH_HEADERS if name in headers]


def _make_layout(header_row: SheetRow, path_column: int) -> SheetLayout:
    return SheetLayout(header_row.line + 1, path_column, list(map(str.strip, header_row.cells)))
