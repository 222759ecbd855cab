"""The rows of a video. Its first shot has the file's row, and later shots are its children."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

import numpy as np

from mediatable.library.entities.decisions import copy_bucket_membership
from mediatable.library.storage.schema import Role, depends_on_pixels, get_keys_with_role
from mediatable.library.storage.table import Table
from mediatable.library.storage.transaction import Transaction
from mediatable.utils.arrays import Bools, Ints

PER_FILE_KEYS = get_keys_with_role(Role.PER_FILE)
START_TOLERANCE_SECONDS = 0.1
MISSING_SHOT_MESSAGE = b"This shot is no longer in the video"


def get_child_rows(table: Table) -> Ints:
    """Return the rows of all shots but the first of each video."""
    return np.flatnonzero(table["parent"]) if "parent" in table.arrays else np.zeros(0, np.int64)


def get_file_rows(table: Table, rows: Ints) -> Ints:
    """Return the row that represents the file of each of `rows`."""
    parents = table["parent"][rows]
    return np.where(parents > 0, parents - 1, rows)


def include_child_rows(table: Table, rows: Ints) -> Ints:
    """Return `rows`, followed by the later shots of the videos among them."""
    children = get_child_rows(table)
    return np.append(rows, children[np.isin(get_file_rows(table, children), rows)])


def get_active_file_mask(table: Table) -> Bools:
    """Return the mask of the file rows that have at least one shot that is not removed."""
    mask, children = ~table["removed"], get_child_rows(table)
    mask[get_file_rows(table, children[mask[children]])] = True
    mask[children] = False
    return mask


class ShotIndex:
    """The rows of each video in `table`, by its file row."""

    def __init__(self, table: Table) -> None:
        self._start_times, children = table["time"], get_child_rows(table)
        self._children: dict[int, list[int]] = defaultdict(list)
        parents = get_file_rows(table, children)
        for row, parent in zip(children.tolist(), parents.tolist(), strict=True):
            self._children[parent].append(row)

    def get_rows(self, parent: int) -> list[int]:
        """Return the file row `parent` and its children."""
        return [parent, *self._children.get(parent, ())]

    def find_row(self, parent: int, seconds: float) -> int | None:
        """Return the shot of the video `parent` that starts at `seconds`, or None."""
        rows = self.get_rows(parent)
        distances = np.nan_to_num(np.abs(self._start_times[rows] - seconds), nan=np.inf)
        return rows[distances.argmin()] if distances.min() < START_TOLERANCE_SECONDS else None

    def pair_rows(self, source_parents: Ints, target_parents: Ints) -> tuple[Ints, Ints]:
        """Return all rows of the files `source_parents`, and their rows in `target_parents`.

        A shot is paired with the one of the same start time, or else with the file's row.
        """
        pairs = [
            (
                row,
                target if row == source else self.find_row(target, self._start_times[row]),
                target,
            )
            for source, target in zip(source_parents.tolist(), target_parents.tolist(), strict=True)
            for row in self.get_rows(source)
        ]
        return (
            np.array([row for row, _, _ in pairs], np.int64),
            np.array([parent if shot is None else shot for _, shot, parent in pairs], np.int64),
        )


def assign_shot_rows(
    transaction: Transaction, index: ShotIndex, parent: int, shots: Sequence[tuple[float, float]]
) -> list[int]:
    """Return a row for each (start, keyframe) in `shots` of the video `parent`.

    A shot that starts where one did before keeps that row; the others are appended.
    """
    table, rows, used_rows = transaction.table, [parent], {parent}
    known_rows = index.get_rows(parent)
    matches = [index.find_row(parent, start) for start, _ in shots[1:]]
    if (
        len(known_rows) == len(shots)
        and set(matches) != set(known_rows[1:])
        and not table["edited"][parent]
        and (np.diff(table["time"][known_rows]) <= 0).any()
    ):  # Release 0.1.0 stored timestamps that restart as they were. The shots are the same.
        matches = [*known_rows[1:]]
    for row in matches:
        if row is None or row in used_rows:
            row = int(transaction.append_rows(1)[0])
        rows.append(row)
        used_rows.add(row)
    new_rows = np.array([row for row in rows if row >= table.row_count], np.int64)
    transaction.set_cells("parent", new_rows, parent + 1)
    transaction.set_cells("read", new_rows, True)
    if np.isnan(table["time"][parent]):  # The video was filed as a whole, before shot detection.
        copy_bucket_membership(transaction, new_rows, np.full(len(new_rows), parent))
    times = np.array(shots or [(np.nan, np.nan)])
    transaction.set_cells("time", rows, times[:, 0])
    transaction.set_cells("keyframe", rows, times[:, 1])
    missing_rows = [row for row in known_rows if row not in used_rows]
    transaction.set_cells("problem", rows[1:], b"")
    transaction.set_cells("problem", missing_rows, MISSING_SHOT_MESSAGE)
    clear_pixel_columns(transaction, missing_rows)
    return rows


def copy_shot_rows(transaction: Transaction, targets: Ints, sources: Ints) -> tuple[Ints, Ints]:
    """Give each new file row in `targets` the shots of its video in `sources`.

    Return all rows of the target files, and the source row of each.
    """
    table, target_rows, source_rows = transaction.table, [targets], [sources]
    videos = np.flatnonzero(~np.isnan(table["time"][sources]))
    get_index = cache(lambda: ShotIndex(table))
    for target, source in zip(targets[videos], sources[videos], strict=True):
        shots = np.array(get_index().get_rows(source))
        children = transaction.append_rows(len(shots) - 1)
        for key in ("time", "keyframe"):
            transaction.set_cells(key, [target, *children], table[key][shots])
        transaction.set_cells("parent", children, target + 1)
        transaction.set_cells("read", children, True)
        copy_parent_columns(transaction, children, np.full(len(children), target))
        target_rows.append(children)
        source_rows.append(shots[1:])
    return np.concatenate(target_rows), np.concatenate(source_rows)


def clear_pixel_columns(transaction: Transaction, rows: Ints | Sequence[int]) -> None:
    """Reset, for `rows`, the scores and every other column that is computed from pixels."""
    for key in filter(depends_on_pixels, transaction.table.arrays) if len(rows) else ():
        transaction.set_cells(key, rows, np.nan)


def copy_parent_columns(transaction: Transaction, rows: Ints, parents: Ints) -> None:
    """Copy the per-file columns from `parents` to their child `rows`, as of `transaction`."""
    for key in PER_FILE_KEYS if len(rows) else ():
        transaction.set_cells(key, rows, transaction.get_cells(key, parents))
