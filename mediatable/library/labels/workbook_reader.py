"""Reading a label sheet from an Excel or OpenDocument workbook."""

import zipfile
from pathlib import Path

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from mediatable.errors import MediaTableError
from mediatable.library.labels.sheet_layout import SheetLayout, SheetRow, find_layout

WORKBOOK_EXTENSIONS = (".xlsx", ".xlsm", ".xls", ".ods")
MAX_UNCOMPRESSED_BYTES = 500_000_000
MAX_CELL_COUNT = 20_000_000
"""Limit on the rectangle from A1 to the last used cell of a worksheet."""


def read_workbook_sheet(workbook_path: Path) -> tuple[SheetLayout, list[SheetRow]] | None:
    """Return the layout and rows of the one visible worksheet that has a path column, or None."""
    try:
        _check_uncompressed_size(workbook_path)
        with workbook_path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as workbook:
            sheets = {}
            for metadata in workbook.sheets_metadata:
                if (metadata.typ, metadata.visible) != (
                    SheetTypeEnum.WorkSheet,
                    SheetVisibleEnum.Visible,
                ):
                    continue
                rows = _read_rows(workbook, metadata.name, workbook_path)
                if layout := find_layout(rows):
                    sheets[metadata.name] = layout, rows
    except (CalamineError, zipfile.BadZipFile) as error:
        raise MediaTableError(f"{workbook_path} is not a readable workbook: {error}.") from error
    if len(sheets) > 1:
        names = ", ".join(f"“{name}”" for name in sheets)
        raise MediaTableError(
            f"{workbook_path} lists pictures on {len(sheets)} worksheets: {names}. "
            "Hide all but one, or save that one as CSV."
        )
    return next(iter(sheets.values()), None)


def _check_uncompressed_size(workbook_path: Path) -> None:
    size = workbook_path.stat().st_size
    if zipfile.is_zipfile(workbook_path):
        with zipfile.ZipFile(workbook_path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    if size > MAX_UNCOMPRESSED_BYTES:
        raise MediaTableError(
            f"{workbook_path} has {size:,} bytes uncompressed; the limit is "
            f"{MAX_UNCOMPRESSED_BYTES:,}. Save the labels as CSV."
        )


def _read_rows(workbook: CalamineWorkbook, name: str, workbook_path: Path) -> list[SheetRow]:
    """Return the rows of worksheet `name`, with a merged cell's value repeated in each row."""
    has_merged_cells = workbook_path.suffix.lower() != ".ods"  # Not implemented in calamine.
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=has_merged_cells)
    _check_cell_count(sheet, workbook_path)
    values = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    grid = [list(map(_format_cell, cells)) for cells in values]
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if has_merged_cells else ():
        for cells in grid[top + 1 : bottom + 1]:
            cells[left : left + 1] = grid[top][left : left + 1]
    return [SheetRow(line, cells) for line, cells in enumerate(grid, 1)]


def _check_cell_count(sheet: CalamineSheet, workbook_path: Path) -> None:
    last_row, last_column = sheet.end or (0, 0)
    if (cell_count := (last_row + 1) * (last_column + 1)) > MAX_CELL_COUNT:
        raise MediaTableError(
            f"Worksheet “{sheet.name}” of {workbook_path} spans {cell_count:,} cells; the limit is "
            f"{MAX_CELL_COUNT:,}. Save the labels as CSV."
        )


def _format_cell(value: object) -> str:
    """Return `value` as text. A workbook stores the integer 7 as the float 7.0."""
    if isinstance(value, CellError):
        return value.value
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
