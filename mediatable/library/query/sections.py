"""The sections of a result set: runs of rows that share the sort column's day or value."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mediatable.library.entities.clusters import CLUSTERS_KEY
from mediatable.library.entities.dates import PARTIAL_DATE_UNITS
from mediatable.library.entities.fields import Field, ValueKind, find_field, format_value
from mediatable.library.query.burst_layout import BurstLayout
from mediatable.library.query.sorting import Sort
from mediatable.library.storage.table import Table
from mediatable.media.capture_dates import DatePrecision
from mediatable.utils.arrays import Ints
from mediatable.utils.cell_formats import SECONDS_PER_DAY, format_text, timestamp_to_datetime

type Keys = NDArray[np.float64]

TEXT_FIELD_NAMES = ("folder", "predicted", "camera", "lens", "location", "owner", "licence")
NUMERIC_FIELD_NAMES = (
    *("rating", "group", "burst", "cluster"),
    *("iso", "focal_length", "aperture", "exposure"),
)
"""The fields with sections, besides dates. The others seldom have one value twice."""
MISSING_KEY, APPENDED_KEY = -np.inf, np.inf
MISSING_TITLES = {"predicted": "No predicted class", "taken": "No capture date", "iso": "No ISO"}
APPENDED_TITLE = "Added since sorting"
MAX_SPARSE_SECTION_COUNT = 12
MIN_MEAN_SECTION_LENGTH = 3
"""Dates fall back from days to months to years while many sections are shorter on average."""
PRECISION_COUNT = len(DatePrecision)


class _Grouping(NamedTuple):
    """The section key of each row at the time of sorting. It keeps no table alive."""

    keys: Keys
    format_title: Callable[[int], str]
    """Formats the title of the section of a row whose key is not `MISSING_KEY`."""
    missing_title: str


class Sections:
    """The sections of one order, computed on first use. A sort by score or name has none."""

    def __init__(self, order: Ints, make_grouping: Callable[[], _Grouping | None]) -> None:
        self._order, self._make_grouping = order, make_grouping

    @classmethod
    def from_sort(cls, table: Table, sort: Sort, order: Ints) -> Sections:
        """Return the sections of `order`, which holds rows of `table` sorted by `sort`."""
        return cls(order, partial(_make_grouping, table, sort, order))

    def with_order(self, order: Ints) -> Sections:
        """Return the sections after rows were removed or appended without sorting again.

        A row whose value has changed stays in its section, as it stays at its index.
        """
        grouping = self._grouping
        return self if order is self._order else Sections(order, lambda: grouping)

    def with_bursts(self, order: Ints, bursts: BurstLayout) -> Sections:
        """Return the sections of `order` with `bursts` stacked, each in its first frame's."""
        if self._grouping is None or not len(bursts.frames):
            return self.with_order(order)
        first_frames = bursts.frames[bursts.offsets[:-1]].repeat(np.diff(bursts.offsets))
        frame_indices = np.append(bursts.frame_indices, -1).take(order, mode="clip")
        return self.with_order(np.where(frame_indices < 0, order, first_frames[frame_indices]))

    def precompute(self) -> None:
        """Compute `bounds` on the calling thread."""
        _ = self.bounds

    @cached_property
    def _grouping(self) -> _Grouping | None:
        grouping = self._make_grouping()
        self._make_grouping = lambda: grouping  # Releases the table.
        return grouping

    @cached_property
    def bounds(self) -> Ints:
        """The first view index of each section, then the row count. Empty without sections."""
        if self._grouping is None or not len(self._order):
            return np.zeros(0, np.int64)
        return _find_bounds(self._grouping.keys, self._order)

    def __len__(self) -> int:
        return max(len(self.bounds) - 1, 0)

    def get_title(self, section_index: int) -> str:
        """Return the heading of the section `section_index`."""
        row, grouping = int(self._order[self.bounds[section_index]]), self._grouping
        if grouping is None or row >= len(grouping.keys):
            return APPENDED_TITLE
        is_missing = grouping.keys[row] == MISSING_KEY
        return grouping.missing_title if is_missing else grouping.format_title(row)


def _find_bounds(keys: Keys, order: Ints) -> Ints:
    ordered_keys = np.append(keys, APPENDED_KEY).take(order, mode="clip")
    starts = np.flatnonzero(ordered_keys[1:] != ordered_keys[:-1]) + 1
    return np.concatenate([[0], starts, [len(order)]])


def _make_grouping(table: Table, sort: Sort, order: Ints) -> _Grouping | None:
    if (field := find_field(table, sort.by)) is None or field.spec is None:
        return None
    missing_title = MISSING_TITLES.get(field.name, f"No {(field.spec.title or field.name).lower()}")
    if field.kind is ValueKind.DATE:
        keys = _compute_date_keys(table, field, order)
        return _Grouping(keys, lambda row: _format_date_key(int(keys[row])), missing_title)
    if field.name in TEXT_FIELD_NAMES:
        column = table.texts[field.key]
        keys = np.where(column.non_empty_mask, column.sort_ranks, MISSING_KEY)
        return _Grouping(keys, lambda row: format_text(column[row]), missing_title)
    if field.name in NUMERIC_FIELD_NAMES:
        values = field.get_values(table)
        keys = np.where(np.isnan(values), MISSING_KEY, values).astype(np.float64)
        records = table.records.get(CLUSTERS_KEY, []) if field.name == "cluster" else []
        names = [record["name"] for record in records]
        return _Grouping(keys, lambda row: _format_number(field, keys[row], names), missing_title)
    return None


def _format_number(field: Field, value: float, names: list[str]) -> str:
    """Format `value` of `field` as a heading. `names` has the titles of the values from 1 on."""
    if 1 <= value <= len(names) and names[int(value) - 1]:
        return names[int(value) - 1]
    if field.name == "rating":
        return "Rejected" if value < 0 else "★" * round(value) or "No stars"
    if field.kind is ValueKind.NUMBER:
        return f"{(field.spec and field.spec.title) or field.name.capitalize()} {value:.0f}"
    return format_value(value, field.kind)


def _compute_date_keys(table: Table, field: Field, order: Ints) -> Keys:
    """Return, for each row, its period's first day times `PRECISION_COUNT`, plus its precision."""
    seconds = field.get_values(table)
    if (missing_mask := np.isnan(seconds)).all():
        return np.full(len(seconds), MISSING_KEY)
    days = np.floor(seconds / SECONDS_PER_DAY)
    first_day, last_day = int(np.fmin.reduce(days)), int(np.fmax.reduce(days))
    day_indices = np.where(missing_mask, 0, days - first_day).astype(np.int64)
    calendar = np.arange(first_day, last_day + 1).astype("datetime64[D]")
    row_precisions = table["taken_precision"]
    for precision, unit in reversed(PARTIAL_DATE_UNITS.items()):
        period_starts = calendar.astype(f"datetime64[{unit}]").astype("datetime64[D]")
        keys: Keys = (period_starts.astype(np.float64) * PRECISION_COUNT).take(day_indices)
        keys += np.where(
            row_precisions, np.minimum(row_precisions, precision.value), precision.value
        )
        keys[missing_mask] = MISSING_KEY
        max_count = max(MAX_SPARSE_SECTION_COUNT, len(order) // MIN_MEAN_SECTION_LENGTH)
        if len(_find_bounds(keys, order)) - 1 <= max_count:
            break
    return keys


def _format_date_key(key: int) -> str:
    day, precision = divmod(key, PRECISION_COUNT)
    date = timestamp_to_datetime(day * SECONDS_PER_DAY)
    if precision == DatePrecision.YEAR:
        return str(date.year)
    month = f"{date:%B} {date.year}"
    return month if precision == DatePrecision.MONTH else f"{date:%A}, {date.day} {month}"
