"""The classes that a collection is categorized into. Each is a bucket, or will become one."""

from collections.abc import Container, Sequence
from typing import NamedTuple

import numpy as np

from mediatable.errors import MediaTableError
from mediatable.library.entities.buckets import (
    Bucket,
    get_buckets,
    get_confirmed_mask,
    normalize_name,
)
from mediatable.library.storage.table import Table
from mediatable.library.storage.transaction import Transaction
from mediatable.utils.arrays import Bools, Ints
from mediatable.utils.text import normalize_case

MAX_CLASSES = 500
CLASSES_KEY = "classes"
"""The record of the entries that the columns `predicted` and `confidence` were computed for."""


class Category(NamedTuple):
    """A class: a bucket's `name`, the `phrase` that describes it, and the bucket if it exists."""

    name: str
    phrase: str
    bucket: Bucket | None


class Answers(NamedTuple):
    """The user's decisions about some rows, each mask of shape (rows, classes)."""

    member_mask: Bools
    """Confirmed members only."""
    rejected_mask: Bools

    @property
    def is_answered(self) -> Bools:
        """Whether a row is in some class, or is rejected for all."""
        mask: Bools = self.member_mask.any(axis=1) | self.rejected_mask.all(axis=1)
        return mask

    def get_class_mask(self) -> Bools:
        """Return `member_mask` with a last column for the rows that are in no class."""
        return np.column_stack([self.member_mask, ~self.member_mask.any(axis=1)])


def _split_entry(entry: str, bucket_names: Container[str]) -> tuple[str, str]:
    """Return the name and description in `entry`. `bucket_names` are in normalized case."""
    name, _, description = (entry := " ".join(entry.split())).partition(": ")
    return (entry, "") if normalize_case(entry) in bucket_names else (name, description)


def rename_class(transaction: Transaction, old_name: str, new_name: str) -> None:
    """Replace the class `old_name` by `new_name`, in the saved classes and in the predictions.

    If `new_name` is a class already, the two become one.
    """
    bucket_names = {normalize_case(bucket.name) for bucket in get_buckets(transaction.table)}
    old_key, new_key = normalize_case(old_name), normalize_case(new_name)
    entries = transaction.get_record(CLASSES_KEY) or []
    parts = [_split_entry(entry, bucket_names) for entry in entries]
    keys = [normalize_case(normalize_name(name)) for name, _ in parts]
    if old_key not in keys:
        return
    renamed_entries = []
    for entry, key, (_, description) in zip(entries, keys, parts, strict=True):
        if key != old_key:
            renamed_entries.append(entry)
        elif new_key == old_key or new_key not in keys:
            has_description = description and ": " not in new_name  # That would be ambiguous.
            renamed_entries.append(f"{new_name}: {description}" if has_description else new_name)
    transaction.set_record(CLASSES_KEY, renamed_entries)
    is_predicted = transaction.table.texts["predicted"].match_predicate(
        lambda name: normalize_case(name.decode()) == old_key
    )
    transaction.set_cells("predicted", np.flatnonzero(is_predicted), new_name.encode())


def parse_categories(table: Table, entries: Sequence[str]) -> list[Category]:
    """Return the classes of `entries`, each a bucket's name or `NAME: DESCRIPTION`."""
    buckets = {normalize_case(bucket.name): bucket for bucket in get_buckets(table)}
    categories: dict[str, Category] = {}
    for entry in filter(str.strip, entries):
        name, description = _split_entry(entry, buckets)
        bucket = buckets.get(key := normalize_case(name := normalize_name(name)))
        if bucket and bucket.query:
            raise MediaTableError(f"“{bucket.name}” is a live bucket, so it cannot be a class.")
        phrase = description or name.rstrip("/").rpartition("/")[2]
        categories.setdefault(key, Category(bucket.name if bucket else name, phrase, bucket))
    if not 2 <= len(categories) <= MAX_CLASSES:
        raise MediaTableError(f"Give 2 to {MAX_CLASSES} different classes, not {len(categories)}.")
    return list(categories.values())


def find_empty_categories(table: Table, categories: Sequence[Category]) -> list[Category]:
    """Return those `categories` that have no confirmed member, and so need a text model."""
    return [c for c in categories if not (c.bucket and get_confirmed_mask(table, c.bucket).any())]


def get_entries(table: Table) -> list[str]:
    """Return the classes that were last categorized by, as they were typed."""
    return list(table.records.get(CLASSES_KEY, ()))


def read_answers(table: Table, categories: Sequence[Category], rows: Ints) -> Answers:
    """Return the answers for `rows` among `categories`."""
    member_mask, rejected_mask = np.zeros((2, len(categories), len(rows)), bool)
    for index, category in enumerate(categories):
        if bucket := category.bucket:
            member_mask[index] = table[bucket.key][rows] & ~table[bucket.unconfirmed_key][rows]
            rejected_mask[index] = table[bucket.rejected_key][rows]
    return Answers(member_mask.T, rejected_mask.T)


def get_member_mask(table: Table, categories: Sequence[Category]) -> Bools:
    """Return the mask of the rows in the bucket of any of `categories`, even if only predicted."""
    mask = np.zeros(table.row_count, bool)
    for category in categories:
        mask |= table[category.bucket.key] if category.bucket else False
    return mask


def get_answered_mask(table: Table, categories: Sequence[Category]) -> Bools:
    """Return `Answers.is_answered` for every row of `table`."""
    is_member, is_none = np.zeros(table.row_count, bool), np.ones(table.row_count, bool)
    for category in categories:
        is_member |= get_confirmed_mask(table, category.bucket) if category.bucket else False
        is_none &= table[category.bucket.rejected_key] if category.bucket else False
    return is_member | is_none
