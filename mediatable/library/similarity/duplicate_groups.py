"""The result of a search for duplicates, and its storage."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mediatable.library.storage.store import Store
from mediatable.library.storage.table import Table
from mediatable.utils.arrays import Ints
from mediatable.utils.formatting import format_count

KINDS = ("identical", "copy", "similar")
"""A group has the kind of its least alike members."""
KINDS_KEY = "group-kinds"
"""The record with one digit for each group: its index in `KINDS`."""


class DuplicateGroups(NamedTuple):
    rows: Ints
    """In the order of their groups."""
    groups: Ints
    """Each row's group, numbered from 1."""
    kind_indices: Ints
    """Each group's index in `KINDS`."""
    unchecked_count: int
    """The number of pictures that are not scored yet, or could not be read to be compared."""

    @property
    def kinds(self) -> NDArray[np.str_]:
        """The kind of each row's group."""
        return np.array(KINDS)[self.kind_indices[self.groups - 1]]

    @property
    def summary(self) -> str:
        summary = f"Found {format_count(len(self.kind_indices), 'group')} of duplicates."
        if self.unchecked_count:
            pictures = format_count(self.unchecked_count, "unscored or offline picture")
            summary += f" {pictures} could not be checked."
        return summary


def save_groups(store: Store, duplicates: DuplicateGroups) -> None:
    """Replace the `group` column and the groups' kinds with those of `duplicates`."""
    with store.transaction(derived=True) as transaction:
        column = np.full(transaction.row_count, np.nan)
        column[duplicates.rows] = duplicates.groups
        transaction.replace_column("group", column)
        transaction.set_record(KINDS_KEY, "".join(map(str, duplicates.kind_indices.tolist())))


def get_group_kind(table: Table, row: int) -> str:
    """Return the kind of the group of `row`, or "" if it has no group or none was saved."""
    digits, group = table.records.get(KINDS_KEY) or "", table["group"].item(row)
    return KINDS[int(digits[int(group) - 1])] if 0 < group <= len(digits) else ""
