"""The edits that can be made to ratings."""

import numpy as np

from mediatable.library.entities.decisions import resolve_captures
from mediatable.library.entities.ratings import encode_ratings
from mediatable.library.entities.shots import get_file_rows, include_child_rows
from mediatable.library.storage.transaction import Transaction
from mediatable.utils.arrays import Ints


def set_rating(transaction: Transaction, rows: Ints, rating: int | None) -> None:
    """Give the stacks of `rows` the user's `rating`, or with None their files' own again.

    Either settles a conflict.
    """
    table = transaction.table
    rows = resolve_captures(table, rows)
    transaction.set_cells("stars", rows, encode_ratings(np.nan if rating is None else rating))
    if len(rows := rows[table["rating-conflict"][rows]]):
        shots = include_child_rows(table, get_file_rows(table, rows))
        transaction.set_cells("rating-conflict", shots, False)


def clear_obsolete_conflicts(transaction: Transaction) -> None:
    """Clear the conflicts of the rows whose rating `transaction` has taken back."""
    if "rating-conflict" in transaction.table.arrays and "stars" in transaction.changed_keys:
        rows = np.flatnonzero(
            transaction.table["rating-conflict"] & (transaction.table["stars"] > 0)
        )
        transaction.set_cells(
            "rating-conflict", rows[transaction.get_cells("stars", rows) == 0], False
        )
