"""Reading a label sheet from delimited text, as spreadsheets and exports write it."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path

from mediatable.errors import MediaTableError
from mediatable.library.labels.sheet_layout import SheetLayout, SheetRow, find_layout
from mediatable.utils.files import MAX_TEXT_BYTES, read_text

DELIMITERS = ",;\t|"
LAYOUT_SAMPLE_LENGTH = 1_000_000
"""Number of leading characters from which the delimiter and the header are detected."""


def read_csv_sheet(sheet_path: Path, encoding: str) -> tuple[SheetLayout, list[SheetRow]] | None:
    """Return the layout and rows of the text at `sheet_path`, or None if it has no path column.

    A byte order mark overrides `encoding`. Undecodable bytes become surrogates, which is how
    exports write file names that are not UTF-8.
    """
    text = _decode_file(sheet_path, encoding)
    # The limit is process-wide, and its default is less than an exported `buckets` cell can hold.
    csv.field_size_limit(MAX_TEXT_BYTES)
    sample = text[:LAYOUT_SAMPLE_LENGTH]
    layouts = {
        delimiter: layout
        for delimiter in DELIMITERS
        if delimiter in sample and (layout := find_layout(_iterate_rows(sample, delimiter)))
    }
    if not layouts:
        return None
    # Delimiters inside labels can give several valid layouts; the correct one starts first.
    delimiter = min(layouts, key=lambda key: (not layouts[key].headers, layouts[key].first_line))
    return layouts[delimiter], list(_iterate_rows(text, delimiter))


def _decode_file(sheet_path: Path, encoding: str) -> str:
    text = read_text(sheet_path, encoding, "surrogateescape")
    if "\0" in text:
        raise MediaTableError(
            f"{sheet_path} is not CSV text. In a spreadsheet, save it as “CSV UTF-8” or as .xlsx."
        )
    return text


def _iterate_rows(text: str, delimiter: str) -> Iterator[SheetRow]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    line = 1
    for cells in reader:
        yield SheetRow(line, cells)
        line = reader.line_num + 1
