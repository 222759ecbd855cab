"""Capture dates: their precision, their source, and their value as evidence of identity."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mediatable.library.storage.table import Table
from mediatable.media.capture_dates import DatePrecision, DateSource
from mediatable.utils.arrays import Ints
from mediatable.utils.cell_formats import SECONDS_PER_DAY, format_date_time

PARTIAL_DATE_UNITS = {DatePrecision.YEAR: "Y", DatePrecision.MONTH: "M", DatePrecision.DAY: "D"}
"""The `datetime64` unit of each precision that has no time of day."""
PARTIAL_DATE_LENGTHS = {DatePrecision.YEAR: 4, DatePrecision.MONTH: 7, DatePrecision.DAY: 10}


def format_date_cell(table: Table, key: str, row: int, long: bool) -> str:
    """Format the date column `key` at `row` to its precision. `long` adds the time and source."""
    if math.isnan(seconds := float(table.get_cell(key, row))):
        return ""
    length = PARTIAL_DATE_LENGTHS.get(table["taken_precision"].item(row))
    text = format_date_time(seconds)[:length]
    if not long:
        return text.partition(" ")[0]
    source = DateSource(table["taken_source"].item(row)).title
    if math.isnan(table.get_cell("taken", row)):
        source = "File modified"
    return f"{text}  ·  {source}" if source else text


def get_period_ends(table: Table, starts: NDArray[Any]) -> NDArray[Any]:
    """Return the date column `starts`, with each year or month replaced by its last second."""
    ends = starts
    for precision in (DatePrecision.YEAR, DatePrecision.MONTH):
        if len(rows := np.flatnonzero(table["taken_precision"] == precision.value)):
            unit = PARTIAL_DATE_UNITS[precision]
            periods = starts[rows].astype("datetime64[s]").astype(f"datetime64[{unit}]")
            next_periods = periods + np.ones(1, f"timedelta64[{unit}]")
            ends = starts.copy() if ends is starts else ends
            ends[rows] = next_periods.astype("datetime64[s]").astype(np.int64) - 1
    return ends


def get_capture_times(table: Table, rows: Ints | slice = slice(None)) -> NDArray[np.float64]:
    """Return the time to the second that the file of each of `rows` embeds, or NaN.

    A row from format 2 that has not been read since has only `taken`. That does not count at
    midnight, which a date without a time gave, or for a video, whose clock was shifted.
    """
    times = table["captured"][rows].copy()
    taken, is_still = table["taken"][rows], np.isnan(table["time"][rows])
    is_legacy = (table["taken_source"][rows] == DateSource.UNKNOWN.value) & ~np.isnan(taken)
    is_legacy[is_legacy] = is_still[is_legacy] & (taken[is_legacy] % SECONDS_PER_DAY != 0)
    times[is_legacy] = taken[is_legacy]
    return times
