"""Checking that the paths of rows still hold their pictures."""

import os

import numpy as np

from mediatable.library.export.base import OFFLINE_MESSAGE, REPLACED_MESSAGE, ExportJob
from mediatable.library.ingest.change_detection import find_stale_rows
from mediatable.library.ingest.scanner import Scanner
from mediatable.library.storage.table import Table
from mediatable.utils.arrays import Ints
from mediatable.utils.files import read_file_stamp


def recheck_rows(job: ExportJob, rows: Ints) -> Table:
    """Return a table in which `rows`, such as those of an earlier export, are checked too."""
    if not len(stale_rows := find_stale_rows(job.table, rows[~np.isin(rows, job.rows)])):
        return job.table
    Scanner(job.store, job.get_pool).recheck(stale_rows)
    return job.store.table


def get_row_stamp(table: Table, row: int) -> tuple[int, int]:
    """Return the size and modification time that `table` has for the file of `row`."""
    return table["size"].item(row), table["modified"].item(row)


def get_offline_reason(table: Table, row: int) -> str:
    """Return why the path of `row` must not be read, or "" if it holds the row's picture."""
    path = table.get_path(row)
    if not table["offline"][row] and read_file_stamp(path) == get_row_stamp(table, row):
        return ""
    return REPLACED_MESSAGE if os.path.exists(path) else OFFLINE_MESSAGE
