"""Ratings: 0 to 5 stars, or `REJECTED`.

The column `stars` has the user's rating, and outranks `rating`, which has the file's. What an
export wrote beside a file is in `rating-exported`, so a scan does not mistake it for the file's.
"""

import math
from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike

from mediatable.errors import MediaTableError
from mediatable.library.entities.stacks import get_stacks
from mediatable.library.storage.schema import RATING_OFFSET, merge_ratings
from mediatable.library.storage.table import Table
from mediatable.library.storage.transaction import Transaction
from mediatable.utils.arrays import Bools, Floats, Ints, UInt8s
from mediatable.utils.integer_sets import sort_distinct

REJECTED, MAX_STARS = -1, 5
RATING_SCALE = f"0 to {MAX_STARS} stars, or reject ({REJECTED})"


def read_rating_text(text: str) -> int | None:
    """Return the rating that `text` spells as a number or as "reject", or None."""
    with suppress(ValueError):
        number = float(text.replace(",", ".").replace("−", "-"))
        return int(number) if number in range(REJECTED, MAX_STARS + 1) else None
    return REJECTED if text.strip().lower() in ("reject", "rejected") else None


def parse_rating(value: int | str) -> int:
    """Return `value`, a number from -1 to 5 or "reject", as a rating."""
    if (rating := read_rating_text(str(value))) is None:
        raise MediaTableError(f"A rating is {RATING_SCALE}, not “{value}”.")
    return rating


def encode_ratings(ratings: ArrayLike) -> UInt8s:
    """Return the stored form of `ratings`, in which NaN is 0."""
    codes = np.nan_to_num(np.rint(np.asarray(ratings, float)) + RATING_OFFSET)
    return np.asarray(codes, np.uint8)


def decode_rating(code: int) -> int | None:
    """Return the rating that is stored as `code`, or None for 0."""
    return code - RATING_OFFSET if code else None


def _inherit_ratings(file_ratings: Floats, members: Ints, covers: Ints) -> Floats:
    """Return `file_ratings`, with the highest of `members` on each of `covers` that has no stars.

    Other programs rate only the RAW file of a stack.
    """
    member_ratings = file_ratings[members]
    mask = (np.abs(member_ratings) > 0) & ~(np.abs(file_ratings[covers]) > 0)
    if mask.any():
        file_ratings = file_ratings.copy()
        file_ratings[covers[mask]] = REJECTED
        np.maximum.at(file_ratings, covers[mask], member_ratings[mask])
    return file_ratings


def get_ratings(table: Table, rows: Ints | slice = slice(None)) -> Floats:
    """Return the user's rating of each of `rows`, or else its files', or else NaN."""
    stacks = get_stacks(table)
    file_ratings = _inherit_ratings(table["rating"], stacks.rows, stacks.covers)
    return merge_ratings(file_ratings[rows], table["stars"][rows])


def get_rating(table: Table, row: int) -> int:
    """Return the rating of `row` as `get_ratings` does, but 0 if it has none."""
    if (rating := decode_rating(int(table.get_cell("stars", row)))) is not None:
        return rating
    file_rating = table.get_cell("rating", row)
    if table.get_cell("stack", row) == row + 1:
        file_ratings = table.take("rating", get_stacks(table).get_members(row))
        members = np.arange(1, len(file_ratings))
        file_rating = _inherit_ratings(file_ratings, members, np.zeros_like(members))[0]
    return 0 if math.isnan(file_rating) else round(float(file_rating))


def get_file_stars(table: Table) -> UInt8s:
    """Return the column `stars`, in which a video's file row has the highest of its shots.

    A video is rejected only if all its shots are: other programs delete what is rejected.
    """
    if "stars" not in table.arrays or "parent" not in table.arrays:
        return table["stars"]
    stars, children = table["stars"].copy(), np.flatnonzero(table["parent"])
    files = sort_distinct(table["parent"][children] - 1)
    shots, parents = np.append(files, children), np.append(files, table["parent"][children] - 1)
    shots, parents = (rows[~table["removed"][shots]] for rows in (shots, parents))
    stars[parents] = 0
    np.maximum.at(stars, parents, codes := table["stars"][shots])
    partly_rated = parents[codes == 0]
    stars[partly_rated[stars[partly_rated] == REJECTED + RATING_OFFSET]] = 0
    return stars


def detect_conflicts(table: Table, rows: Ints, file_ratings: Floats, stars: UInt8s) -> Bools:
    """Return whether the `file_ratings` just read for `rows` contradict the user's `stars`.

    One does if another program has set it since the library last read or wrote that file's rating.
    """
    codes, exported = encode_ratings(file_ratings), table["rating-exported"][rows]
    # Programs write 0 stars for a picture that has no rating.
    known = np.where(exported > 0, exported, encode_ratings(np.nan_to_num(table["rating"][rows])))
    # Without a width it was never read.
    is_changed = (codes != known) & (table.take("width", rows) > 0)
    mask: Bools = (is_changed | table["rating-conflict"][rows]) & (codes != stars)
    return mask & (codes > 0) & (stars > 0)


def save_file_ratings(transaction: Transaction, rows: Ints, file_ratings: Floats) -> None:
    """Store the `file_ratings` that were read for the file `rows`, and mark the conflicts."""
    table = transaction.table
    if "stars" in table.arrays:
        conflicts = detect_conflicts(table, rows, file_ratings, get_file_stars(table)[rows])
        transaction.set_cells("rating-conflict", rows, conflicts)
        exported = table["rating-exported"][rows]
        is_own = (exported > 0) & (encode_ratings(file_ratings) == exported)
        rows, file_ratings = rows[~is_own], file_ratings[~is_own]
        transaction.set_cells("rating-exported", rows, 0)
    transaction.set_cells("rating", rows, file_ratings)


def claim_file_ratings(
    transaction: Transaction, rows: Ints, exported_codes: UInt8s, original_ratings: Floats
) -> None:
    """Correct the `rows` for which a scan took `exported_codes` for their files' own ratings.

    They get their `original_ratings` back.
    """
    is_own = (exported_codes > 0) & (
        encode_ratings(transaction.get_cells("rating", rows)) == exported_codes
    )
    transaction.set_cells("rating-exported", rows[is_own], exported_codes[is_own])
    transaction.set_cells("rating", rows[is_own], original_ratings[is_own])
