"""Making the decisions of a stack's members agree, without losing any."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mediatable.library.entities.buckets import parse_buckets
from mediatable.library.entities.stacks import include_stack_rows
from mediatable.library.storage.table import Table
from mediatable.library.storage.transaction import Transaction
from mediatable.utils.arrays import Bools, Ints
from mediatable.utils.integer_sets import subtract_sets

type ChangedCells = Sequence[tuple[str, NDArray[Any]]]
"""Pairs of a column's key and some of its rows."""


def share_decisions(transaction: Transaction, rows: Ints, is_new: Bools) -> None:
    """Give each of `rows`, which are whole stacks, the answers of its stack that it lacks.

    A prediction yields to an answer. Members that contradict each other keep their own answers.
    A row is hidden or removed only if it `is_new` and all the older members are: users hide one
    half of a pair to see the other alone.
    """
    if not len(rows):
        return
    references, stack_indices = np.unique(transaction.get_cells("stack", rows), return_inverse=True)

    def spread_any(mask: Bools) -> Bools:
        is_set = np.zeros(len(references), bool)
        is_set[stack_indices[mask]] = True
        return is_set[stack_indices]

    def get_mask(key: str) -> Bools:
        return transaction.get_cells(key, rows)

    table = transaction.table
    written_keys = {*table.arrays, *transaction.changed_keys}
    for bucket in parse_buckets({**table.records, **transaction.records}):
        if written_keys.isdisjoint((bucket.key, bucket.rejected_key)):
            continue
        is_member, is_rejected = get_mask(bucket.key), get_mask(bucket.rejected_key)
        is_confirmed = is_member & ~get_mask(bucket.unconfirmed_key)
        is_open = ~is_confirmed & ~is_rejected
        has_confirmed = spread_any(is_confirmed)
        has_rejected = spread_any(is_rejected) & ~has_confirmed
        has_predicted = spread_any(is_member) & ~has_confirmed & ~has_rejected
        changed = is_open & (is_member | has_confirmed | has_rejected | has_predicted)
        transaction.set_cells(bucket.key, rows[changed], ~has_rejected[changed])
        transaction.set_cells(bucket.rejected_key, rows[changed], has_rejected[changed])
        transaction.set_cells(bucket.unconfirmed_key, rows[changed], has_predicted[changed])
    if "stars" in written_keys:
        stars, highest_stars = transaction.get_cells("stars", rows), np.zeros(len(references), "u1")
        np.maximum.at(highest_stars, stack_indices, stars)
        transaction.set_cells("stars", rows[stars == 0], highest_stars[stack_indices[stars == 0]])
    for key in ("hidden", "removed"):
        is_set = get_mask(key)
        inherits = is_new & spread_any(is_set) & ~spread_any(~is_set & ~is_new)
        transaction.set_cells(key, rows[inherits], True)


def get_other_members(table: Table, cells: ChangedCells) -> Ints:
    """Return the rows that are not in `cells`, but in a stack with one that is."""
    rows = np.concatenate([np.zeros(0, np.int64), *(rows for _, rows in cells)])
    rows = rows[rows < table.row_count]
    rows = rows[table["stack"][rows] > 0]
    return subtract_sets(include_stack_rows(table, rows), rows)


def copy_to_later_members(
    transaction: Transaction, cells: ChangedCells, earlier_members: Ints
) -> None:
    """Copy `cells` to the other members of their stacks, except `earlier_members`.

    A file that joined a stack has inherited its decisions, so undoing one must include it.
    """
    references = transaction.table["stack"]
    members = subtract_sets(get_other_members(transaction.table, cells), earlier_members)
    for key, rows in cells if len(members) else ():
        targets = members[np.isin(references[members], references[rows])]
        values = transaction.get_cells(key, rows.astype(np.int64))
        stack_values = np.zeros(len(references) + 1, values.dtype)
        np.maximum.at(stack_values, references[rows], values)
        transaction.set_cells(key, targets, stack_values[references[targets]])
