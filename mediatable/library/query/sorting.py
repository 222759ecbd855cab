"""Stable sorting of rows, with missing values last."""

from typing import NamedTuple

import numpy as np

from mediatable.errors import MediaTableError, format_did_you_mean
from mediatable.library.entities.fields import ValueKind, find_field, get_fields
from mediatable.library.entities.shots import get_file_rows
from mediatable.library.storage.table import Table
from mediatable.utils.arrays import Ints, UInt32s

SHUFFLE = "shuffle"
FLOAT_ONE_BITS = np.float32(1).view(np.uint32)
MAX_SORT_KEY = np.uint32(0xFFFF_FFFF)


class Sort(NamedTuple):
    """A sort specification. The field names are stored with the window state."""

    by: str = ""
    """A field's name, `SHUFFLE`, or the empty string for insertion order."""
    reverse: bool = False
    """Unless reversed, scores are descending and all other columns ascending."""
    seed: int = 0


def sort_rows(table: Table, sort: Sort) -> Ints:
    """Return all rows of `table` in the order that `sort` specifies."""
    if not sort.by:
        rows = np.arange(table.row_count)
        if "parent" in table.arrays:
            # A video's later shots are appended after other files, but sort with their parent row.
            rows = _argsort_keys(get_file_rows(table, rows).astype(np.uint32))
        return rows[:: -1 if sort.reverse else 1]
    if (field := find_field(table, sort.by)) is None:
        if sort.by != SHUFFLE:
            hint = format_did_you_mean(sort.by, [*get_fields(table), SHUFFLE])
            raise MediaTableError(f"There is no column “{sort.by}”.{hint}")
        return _argsort_keys(
            np.random.default_rng(sort.seed).integers(
                MAX_SORT_KEY, size=table.row_count, dtype=np.uint32
            )
        )
    if field.kind is ValueKind.TEXT:
        column = table.texts[field.key]
        return _argsort_keys(
            np.where(
                column.non_empty_mask,
                MAX_SORT_KEY - 1 - column.sort_ranks if sort.reverse else column.sort_ranks,
                MAX_SORT_KEY,
            )
        )
    values = field.get_values(table)
    if field.kind is ValueKind.SCORE:
        # A probability's bit pattern sorts like its value, and NaN's sorts last in both directions.
        bits = values.view(np.uint32)
        return _argsort_keys(bits if sort.reverse else FLOAT_ONE_BITS - bits)
    return np.argsort(-values if sort.reverse else values, kind="stable")


def _argsort_keys(keys: UInt32s) -> Ints:
    """Return the stable argsort of `keys`.

    Sorting key and row packed into one integer is several times faster than `np.argsort`.
    """
    packed = np.arange(len(keys), dtype="<u8")
    halves = packed.view("<u4")
    halves[1::2] = keys
    packed.sort()
    halves[1::2] = 0
    return packed.view(np.int64)
