"""The user's decisions about a row, and handing them to another row of the same picture.

Rows are never deleted. A row that is no longer needed is *retired*: it loses its path, counts as
removed, and its `successor` is the row that took its decisions, if any.
"""

import numpy as np

from mediatable.library.entities.ratings import claim_file_ratings
from mediatable.library.entities.splits import copy_splits
from mediatable.library.entities.stack_decisions import share_decisions
from mediatable.library.entities.stacks import include_stack_rows
from mediatable.library.storage.schema import is_decision
from mediatable.library.storage.table import Table
from mediatable.library.storage.transaction import Transaction
from mediatable.utils.arrays import Bools, Ints
from mediatable.utils.integer_sets import subtract_sets

KEPT_ROWS_KEY = "audit/kept"
"""The record of the rows whose labels the user has checked in an audit and left as they were."""


def _get_transferable_keys(table: Table) -> list[str]:
    return [key for key in table.arrays if is_decision(key) and key != "removed"]


def has_decisions(table: Table, rows: Ints | slice = slice(None)) -> Bools:
    """Return whether each of `rows`, or a later shot of it, is filed, rated or hidden."""
    mask = np.zeros(table.row_count, bool)
    children = np.flatnonzero(table["parent"]) if "parent" in table.arrays else np.zeros(0, int)
    for key in _get_transferable_keys(table):
        is_set = table[key].astype(bool, copy=False)
        mask[rows] |= is_set[rows]
        mask[table["parent"][children[is_set[children]]] - 1] = True
    return mask[rows]


def copy_bucket_membership(transaction: Transaction, target_rows: Ints, source_rows: Ints) -> None:
    """Add the buckets, rejections, ratings and hidden state of `source_rows` to `target_rows`.

    A confirmed membership wins over a rejection, and both win over a predicted one. A target
    that the user has rated keeps its rating.
    """
    table = transaction.table
    keys = _get_transferable_keys(table) if len(target_rows) else []
    for key in keys:
        values = table[key][source_rows]
        is_copied = values > 0
        is_copied[is_copied] = transaction.get_cells(key, target_rows[is_copied]) == 0
        transaction.set_cells(key, target_rows[is_copied], values[is_copied])
    for key in filter(lambda key: key.startswith("unconfirmed/"), keys):
        bucket_key, rejected_key = (
            key.replace("unconfirmed", p, 1) for p in ("bucket", "rejected")
        )
        is_confirmed = table[bucket_key] & ~table[key]
        confirmed_mask = is_confirmed[target_rows] | is_confirmed[source_rows]
        rejected_mask = transaction.get_cells(rejected_key, target_rows) & ~confirmed_mask
        transaction.set_cells(key, target_rows[confirmed_mask | rejected_mask], False)
        transaction.set_cells(bucket_key, target_rows[rejected_mask], False)
    for key in keys:
        if (bucket_key := key.replace("rejected", "bucket", 1)) != key:
            members = target_rows[transaction.get_cells(bucket_key, target_rows)]
            transaction.set_cells(key, members, False)


def move_decisions(transaction: Transaction, rows: Ints, target_rows: Ints) -> None:
    """Move what `copy_bucket_membership` copies from `rows` to the stacks of `target_rows`.

    They also keep the data-set splits of `rows`.
    """
    copy_bucket_membership(transaction, target_rows, rows)
    copy_splits(transaction, target_rows, rows)
    for key in _get_transferable_keys(table := transaction.table):
        transaction.set_cells(key, rows[table[key][rows] > 0], 0)
    members = include_stack_rows(table, target_rows[table["stack"][target_rows] > 0])
    members = subtract_sets(members, rows)
    share_decisions(transaction, members, np.zeros(len(members), bool))


def retire_rows(transaction: Transaction, rows: Ints, successors: Ints | None = None) -> None:
    """Retire `rows`. Any `successors`, which are the same pictures, take their decisions."""
    if not len(rows):
        return
    table = transaction.table
    if successors is not None:
        move_decisions(transaction, rows, successors)
        _copy_sidecar_state(transaction, rows, successors)
        transaction.set_cells("successor", rows, successors + 1)
    transaction.set_cells("former", rows, table.get_paths(rows))
    transaction.set_cells("folder", rows, b"")
    transaction.set_cells("removed", rows, True)
    transaction.mark_paths_changed()


def _copy_sidecar_state(transaction: Transaction, rows: Ints, successors: Ints) -> None:
    """Have later exports correct the sidecars that came along from `rows` to `successors`."""
    table = transaction.table
    mask = table["exported"][rows] & ~table["exported"][successors]
    rows, successors = rows[mask], successors[mask]
    transaction.set_cells("exported", successors, True)
    claim_file_ratings(
        transaction, successors, table["rating-exported"][rows], table["rating"][rows]
    )


def resolve_successors(table: Table, rows: Ints) -> Ints:
    """Return `rows`, with each retired one replaced by the row that now has its decisions."""
    while "successor" in table.arrays and (successors := table["successor"][rows]).any():
        rows = np.where(successors > 0, successors - 1, rows)
    return rows


def resolve_captures(table: Table, rows: Ints) -> Ints:
    """Return the rows to which a decision about `rows` applies: their successors' stacks."""
    return include_stack_rows(table, resolve_successors(table, rows))


def get_replacement_mask(table: Table) -> Bools:
    """Return the mask of the rows whose file took the path of a missing picture with decisions."""
    mask = np.zeros(table.row_count, bool)
    if "replaces" in table.arrays:
        rows = np.flatnonzero(table["replaces"])
        old_rows = table["replaces"][rows] - 1
        is_missing = table["offline"][old_rows] & ~table["removed"][old_rows]
        mask[rows] = is_missing & ~table["offline"][rows] & has_decisions(table, old_rows)
    return mask
