"""The data-set splits that exports have given to pictures.

The record `split/RATIOS/SEED` has one byte for each row, its index in `SPLIT_NAMES` or
`UNASSIGNED`, compressed with zlib and encoded in Base64.
"""

import base64
import zlib

import numpy as np

from mediatable.library.storage.transaction import Transaction
from mediatable.utils.arrays import Ints

UNASSIGNED = -1


def decode_splits(record: str | None, row_count: int) -> Ints:
    """Return the split that `record` has for each of `row_count` rows."""
    splits = np.full(row_count, UNASSIGNED)
    if record:
        saved = np.frombuffer(zlib.decompress(base64.b64decode(record)), np.int8)
        splits[: len(saved)] = saved
    return splits


def save_splits(transaction: Transaction, key: str, splits: Ints) -> None:
    """Save `splits` as the record `key`. They cannot be computed again, so they are backed up."""
    data = zlib.compress(splits.astype(np.int8).tobytes())
    transaction.set_record(key, base64.b64encode(data).decode())
    transaction.needs_backup |= key in transaction.records


def find_first_splits(groups: Ints, splits: Ints, group_count: int) -> Ints:
    """Return, for each of `group_count` groups, the lowest of `splits` that is assigned in it.

    A picture that was trained on is no test picture any more, nor are its copies.
    """
    group_splits = np.full(group_count, UNASSIGNED)
    for index in range(splits.max(initial=UNASSIGNED), UNASSIGNED, -1):
        group_splits[groups[splits == index]] = index
    return group_splits


def copy_splits(transaction: Transaction, target_rows: Ints, source_rows: Ints) -> None:
    """Give `target_rows` the splits of `source_rows`, where they have none of their own."""
    for key in transaction.table.get_records("split") if len(target_rows) else ():
        splits = decode_splits(transaction.get_record(key), transaction.row_count)
        is_copied = (splits[target_rows] == UNASSIGNED) & (splits[source_rows] != UNASSIGNED)
        if is_copied.any():
            splits[target_rows[is_copied]] = splits[source_rows[is_copied]]
            save_splits(transaction, key, splits)
