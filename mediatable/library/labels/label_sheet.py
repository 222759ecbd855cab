"""Interpreting a sheet's columns as paths and labels."""

import csv
import re
from pathlib import Path
from typing import NamedTuple, NoReturn

from mediatable.errors import MediaTableError
from mediatable.library.entities.ratings import RATING_SCALE, read_rating_text
from mediatable.library.labels.csv_reader import read_csv_sheet
from mediatable.library.labels.sheet_layout import (
    LABEL_HEADER_PATTERN,
    PATH_HEADERS,
    SheetLayout,
    SheetRow,
    is_label_header,
    is_picture_path,
    normalize_header,
)
from mediatable.library.labels.workbook_reader import WORKBOOK_EXTENSIONS, read_workbook_sheet
from mediatable.utils.csv import unescape_formula

TRUE_VALUES = frozenset(["1", "true", "yes", "y", "x", "✓", "✔"])
FALSE_VALUES = frozenset(["0", "-1", "false", "no", "n", "-"])
BOOLEAN_VALUES = TRUE_VALUES | FALSE_VALUES
FORMATTED_BIT_PATTERN = re.compile(r"([01])(?:[.,]00?|(?:[.,]0*)?e[+-]?0+)")
"""Matches 0 or 1 in decimal or scientific format, but not a score, which has four decimals."""
NUMBER_PATTERN = re.compile(r"-?[\d.,]+")
METADATA_HEADERS = ("", "id", "index", "unnamed0", "time", "rating", "note", "notes", "comment")
"""Normalized headers of columns that are never labels, even if they hold only 0 and 1."""
EXPORT_HEADERS = frozenset(["path", "buckets", "keywords", "tags", "model", "error"])
"""These identify an exported CSV, whose `keywords`, `tags` and score columns are not labels."""
SURROGATE_PATTERN = re.compile("[\udc80-\udcff]")
ENCODING_ADVICE = "Save the sheet as UTF-8 (“CSV UTF-8” in Excel), or give its encoding."
HEADER_ADVICE = "Head the column of picture files “path”, and each column of labels “label”."


class LabelRow(NamedTuple):
    """The `path` and `labels` on one `line` of a label sheet."""

    line: int
    path: str
    labels: list[str]
    time: str = ""
    """The start time of one shot of a video, or the empty string for all shots."""
    unconfirmed: tuple[str, ...] = ()
    """Those of `labels` that an exported table marks as predicted."""
    rating: str = ""


class LabelSheet(NamedTuple):
    """The labelled `rows` of a sheet, and a `notice` about columns that were not read."""

    rows: list[LabelRow]
    notice: str = ""


def read_label_sheet(sheet_path: Path, encoding: str = "utf-8") -> LabelSheet:
    """Return the labelled rows of the workbook, or CSV in `encoding`, at `sheet_path`.

    Raise `MediaTableError` if the sheet is malformed or its meaning is ambiguous.
    """
    if sheet_path.suffix.lower() in WORKBOOK_EXTENSIONS:
        sheet = read_workbook_sheet(sheet_path)
    else:
        sheet = read_csv_sheet(sheet_path, encoding)
    if sheet is None:
        raise MediaTableError(
            f"{sheet_path} needs a column of picture files and a column of labels, separated in a "
            f"CSV by commas, semicolons or tabs. {HEADER_ADVICE}"
        )
    parser = _SheetParser(sheet_path, *sheet)
    return LabelSheet(parser.parse_rows(), parser.notice)


def _normalize_value(cell: str) -> str:
    """Return `cell` in the form that `BOOLEAN_VALUES` uses."""
    match = FORMATTED_BIT_PATTERN.fullmatch(value := cell.lower())
    return match[1] if match else value


class _SheetParser:
    """Classifies the columns of `rows` as label, one-hot or ignored, and reads their labels."""

    def __init__(self, sheet_path: Path, layout: SheetLayout, rows: list[SheetRow]) -> None:
        self._sheet_path, self._layout = sheet_path, layout
        self._rows: list[SheetRow] = []
        self._picture_rows: list[SheetRow] = []
        """The rows by which columns are classified, which excludes totals and comments."""
        for row in rows:
            if row.line < layout.first_line:
                continue
            if is_picture_path(path := row.get_cell(layout.path_column)):
                self._picture_rows.append(row)
            elif not "".join(row.cells).strip() or normalize_header(path) in PATH_HEADERS:
                continue  # An empty row, or a repeated header.
            self._rows.append(row)
        self.notice = ""
        self._rating_column = self._find_rating_column()

    def parse_rows(self) -> list[LabelRow]:
        headers = list(map(normalize_header, self._layout.headers))
        for row in self._rows:
            if headers and "".join(row.cells[len(headers) :]).strip():
                self._raise_malformed_row(row)
        label_columns, one_hot_columns = self._classify_columns()
        time_column = headers.index("time") if "time" in headers else None
        has_marks, label_rows = {*EXPORT_HEADERS, "unconfirmed"}.issubset(headers), []
        for row in self._rows:
            labels = [label for column in label_columns for label in self._split_cell(row, column)]
            labels += [
                unescape_formula(self._layout.headers[column])
                for column in one_hot_columns
                if _normalize_value(row.get_cell(column)) in TRUE_VALUES
            ]
            if SURROGATE_PATTERN.search("".join(labels)):
                self._raise_error(row, f"a label has bytes that do not decode. {ENCODING_ADVICE}")
            rating = self._read_rating(row)
            if labels or rating:
                path = unescape_formula(row.get_cell(self._layout.path_column))
                time = "" if time_column is None else row.get_cell(time_column)
                unconfirmed = (
                    self._split_cell(row, headers.index("unconfirmed")) if has_marks else ()
                )
                label_rows.append(
                    LabelRow(row.line, path, labels, time, tuple(unconfirmed), rating)
                )
        return label_rows

    def _find_rating_column(self) -> int | None:
        """Return the column headed "rating", unless it has a number that is not a rating."""
        headers = list(map(normalize_header, self._layout.headers))
        if "rating" not in headers:
            return None
        values = self._get_values(column := headers.index("rating"))
        other_values = {value for value in values if read_rating_text(value) is None}
        if other_values != values:  # Other text is then a mistake on its line, and reported there.
            other_values = set(filter(NUMBER_PATTERN.fullmatch, other_values))
        for row in self._picture_rows if other_values else ():
            if _normalize_value(cell := row.get_cell(column)) in other_values:
                self.notice = (
                    f"The column “{self._layout.headers[column]}” was not imported: line "
                    f"{row.line} has {cell!r}, and a rating is {RATING_SCALE}."
                )
                return None
        return column if values else None

    def _read_rating(self, row: SheetRow) -> str:
        if self._rating_column is not None and is_picture_path(
            row.get_cell(self._layout.path_column)
        ):
            return _normalize_value(row.get_cell(self._rating_column))
        return ""

    def _classify_columns(self) -> tuple[list[int], list[int]]:
        """Return the columns whose cells are labels, and those whose headers are labels."""
        headers = self._layout.headers
        if EXPORT_HEADERS.issubset(headers):
            return [headers.index("buckets")], []
        if not headers:
            label_columns = self._find_headerless_columns()
            self._check_not_boolean(label_columns[0], "the label column")
            return label_columns, []
        label_columns = []
        for column, header in enumerate(headers):
            if LABEL_HEADER_PATTERN.fullmatch(normalize_header(header)):
                self._check_not_boolean(column, f"column “{header}”")
                label_columns.append(column)
            elif is_label_header(header) and self._get_values(column) - BOOLEAN_VALUES:
                label_columns.append(column)
        if label_columns:
            return label_columns, []
        columns = [
            column
            for column, header in enumerate(headers)
            if column != self._layout.path_column
            and normalize_header(header) not in METADATA_HEADERS
            and self._get_values(column)
        ]
        if one_hot_columns := list(filter(self._is_one_hot, columns)):
            return [], one_hot_columns
        if "rating" not in map(normalize_header, headers):
            if len(columns) != 1:
                self._raise_missing_label_column()
            return columns, []
        if columns:  # Beside ratings, even a single column may hold remarks instead of labels.
            names = ", ".join(f"“{headers[column]}”" for column in columns)
            self.notice += f" Ignored {names}: head a column “label” if it holds bucket names."
            self.notice = self.notice.lstrip()
        if self._rating_column is None:
            if not self.notice:
                self._raise_missing_label_column()
            raise MediaTableError(f"{self._sheet_path}: {self.notice}")
        return [], []

    def _find_headerless_columns(self) -> list[int]:
        """Return the other non-empty column of the first row and, if it is last, later ones."""
        first_row, path_column = self._rows[0], self._layout.path_column
        columns = [
            column
            for column in range(len(first_row.cells))
            if column != path_column and first_row.get_cell(column)
        ]
        if len(columns) != 1:
            self._raise_missing_label_column()
        if columns[0] < path_column:
            return columns
        return list(range(columns[0], max(len(row.cells) for row in self._rows)))

    def _get_values(self, column: int) -> set[str]:
        return {_normalize_value(row.get_cell(column)) for row in self._picture_rows} - {""}

    def _check_not_boolean(self, column: int, description: str) -> None:
        """Raise an error if `column` could hold either class numbers or flags for one bucket."""
        values = self._get_values(column)
        if values <= BOOLEAN_VALUES and values & TRUE_VALUES and values & FALSE_VALUES:
            raise MediaTableError(
                f"{self._sheet_path}: {description} holds only {' and '.join(sorted(values))}, "
                "which do not name a bucket. Head it with the name of the bucket that it marks, or "
                "replace the values with bucket names."
            )

    def _is_one_hot(self, column: int) -> bool:
        """Return whether `column` is boolean. Raise an error if only most of its values are."""
        rows = [row for row in self._picture_rows if row.get_cell(column)]
        invalid_rows = [
            row for row in rows if _normalize_value(row.get_cell(column)) not in BOOLEAN_VALUES
        ]
        if invalid_rows and 2 * len(invalid_rows) <= len(rows):
            self._raise_error(
                invalid_rows[0],
                f"column “{self._layout.headers[column]}” holds "
                f"{invalid_rows[0].get_cell(column)!r} among values such as 0/1 or yes/no. Correct "
                "the value, or head the column “label” if its values are bucket names.",
            )
        return not invalid_rows

    def _split_cell(self, row: SheetRow, column: int) -> list[str]:
        """Split the cell of `row` in `column` into labels at semicolons and line breaks."""
        if (cell := row.get_cell(column)).isprintable() and ";" not in cell and '"' not in cell:
            return [unescape_formula(cell)] if cell else []
        lines = cell.splitlines()
        if len(lines) > 1 and any(re.search(r"\.\w{3,4}[,;\t|]", line) for line in lines):
            self._raise_malformed_row(row)  # An unclosed quotation mark consumed the next rows.
        labels = (
            label.strip()
            for cells in csv.reader(lines, delimiter=";", skipinitialspace=True)
            for label in cells
        )
        return [unescape_formula(label) for label in labels if label]

    def _raise_missing_label_column(self) -> NoReturn:
        raise MediaTableError(
            f"{self._sheet_path} needs a column that is identifiable as labels. {HEADER_ADVICE} "
            "Or head each column of 0/1 with the name of a bucket."
        )

    def _raise_malformed_row(self, row: SheetRow) -> NoReturn:
        self._raise_error(
            row,
            "the cells do not fit the columns. Look for a missing quotation mark or header, or an "
            "unquoted delimiter.",
        )

    def _raise_error(self, row: SheetRow, reason: str) -> NoReturn:
        raise MediaTableError(f"{self._sheet_path}, line {row.line}: {reason}")
