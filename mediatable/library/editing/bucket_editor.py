"""The edits that can be made to buckets."""

import colorsys
import secrets
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from itertools import count, pairwise
from typing import Any

import numpy as np

from mediatable.errors import MediaTableError
from mediatable.library.entities.bucket_groups import (
    get_exclusive_key,
    get_group_names,
    select_alternatives,
)
from mediatable.library.entities.buckets import (
    MAX_NAME_LENGTH,
    SHORTCUTS,
    Bucket,
    normalize_name,
    parse_buckets,
)
from mediatable.library.entities.categories import rename_class
from mediatable.library.entities.decisions import resolve_captures
from mediatable.library.entities.rankings import COLUMN_PREFIXES
from mediatable.library.query.lexer import quote_token, tokenize
from mediatable.library.storage.transaction import Transaction
from mediatable.utils.arrays import Ints
from mediatable.utils.integer_sets import subtract_sets
from mediatable.utils.text import normalize_case

MAX_BUCKETS = 2000
FIRST_COLOURS = (
    *("#e4572e", "#2e9e6b", "#8e5bd9", "#e0a100", "#17a2b8"),
    *("#d9538f", "#7a9a01", "#a0673c", "#5566e0", "#708090"),
)
GOLDEN_RATIO = (1 + 5**0.5) / 2


@cache
def _get_colour(index: int) -> str:
    """Return the colour `index` of a sequence whose neighbours differ in hue and lightness."""
    if index < len(FIRST_COLOURS):
        return FIRST_COLOURS[index]
    lightness, saturation = (0.3, 0.66, 0.45)[index % 3], 0.85 - 0.4 * (index * 2**0.5 % 1)
    channels = colorsys.hls_to_rgb(index * GOLDEN_RATIO % 1, lightness, saturation)
    return "#" + bytes(round(255 * channel) for channel in channels).hex()


class BucketEditor:
    """Edits buckets within one `transaction`. A `key` parameter is a `Bucket.key`.

    An edit of a row applies to its whole stack.
    """

    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction
        buckets = parse_buckets({**transaction.table.records, **transaction.records})
        self._buckets = {bucket.key: bucket for bucket in buckets}
        self._keys_by_name = {normalize_case(bucket.name): bucket.key for bucket in buckets}

    def create(self, name: str, query: str = "") -> Bucket:
        """Create a bucket called `name`. With a `query` it is live."""
        if len(self._buckets) >= MAX_BUCKETS:
            raise MediaTableError(f"A library has at most {MAX_BUCKETS:,} buckets.")
        position = max((bucket.position for bucket in self._buckets.values()), default=-1) + 1
        free_shortcuts = set(SHORTCUTS) - {bucket.shortcut for bucket in self._buckets.values()}
        shortcut = 0 if query else min(free_shortcuts, default=0)
        used_colours = {bucket.colour for bucket in self._buckets.values()}
        colour = next(colour for colour in map(_get_colour, count()) if colour not in used_colours)
        key = f"bucket/{secrets.token_hex(6)}"
        name = self._validate_unused_name(name, key)
        return self._save(Bucket(key, name, colour, position, shortcut, query))

    def get_or_create(self, name: str) -> Bucket:
        """Return the bucket called `name`, creating it if there is none."""
        key = self._keys_by_name.get(normalize_case(normalize_name(name)))
        return self._buckets[key] if key else self.create(name)

    def set_members(self, key: str, rows: Ints, member: bool = True) -> None:
        """Add `rows` to the bucket, or remove them unless `member`.

        A removed member counts as rejected, or the bucket would suggest it at once.
        """
        transaction = self._transaction
        if (bucket := self._get_bucket(key)).query:
            raise MediaTableError(
                f"“{bucket.name}” is a live bucket: its filter decides what is in it."
            )
        rows = resolve_captures(transaction.table, rows)
        answered_rows = rows if member else rows[transaction.get_cells(key, rows)]
        transaction.set_cells(key, rows, member)
        transaction.set_cells(bucket.rejected_key, answered_rows, not member)
        transaction.set_cells(bucket.unconfirmed_key, answered_rows, False)

    def add_predicted(self, key: str, rows: Ints) -> None:
        """Add `rows` to the bucket as unconfirmed, except those that it has an answer for."""
        transaction, bucket = self._transaction, self._get_bucket(key)
        rows = resolve_captures(transaction.table, rows)
        for answer_key in (key, bucket.rejected_key):
            rows = rows[~transaction.get_cells(answer_key, rows)]
        self.set_members(key, rows)
        transaction.set_cells(bucket.unconfirmed_key, rows, True)

    def confirm(self, rows: Ints) -> None:
        """Confirm each bucket that `rows` are in by prediction."""
        rows = resolve_captures(self._transaction.table, rows)
        for bucket in self._buckets.values():
            self._transaction.set_cells(bucket.unconfirmed_key, rows, False)

    def file_rows(self, key: str, rows: Ints, move: bool = False) -> None:
        """Add `rows` to the bucket, and remove them from its alternatives in exclusive groups.

        With `move`, its own group counts as exclusive.
        """
        bucket = self._get_bucket(key)
        groups = ["", *get_group_names(bucket.name)]
        for group in groups:
            if self._transaction.get_record(get_exclusive_key(group)) or (
                move and group == groups[-1]
            ):
                for other in select_alternatives(self._buckets.values(), bucket, group):
                    self.set_members(other.key, rows, False)
        self.set_members(key, rows)

    def set_exclusive(self, group_name: str, is_exclusive: bool) -> None:
        """Set whether later filing in a bucket of `group_name` removes from the others."""
        self._transaction.set_record(get_exclusive_key(group_name), is_exclusive or None)

    def reject(self, key: str, rows: Ints) -> None:
        """Record that `rows` do not belong in the bucket."""
        self.set_members(key, rows, False)
        rows = resolve_captures(self._transaction.table, rows)
        self._transaction.set_cells(self._get_bucket(key).rejected_key, rows, True)

    def rename(self, key: str, name: str) -> None:
        """Rename the bucket to `name`, also among the classes and in live buckets' queries."""
        bucket, name = self._get_bucket(key), self._validate_unused_name(name, key)
        self._save(replace(bucket, name=name))
        self._rewrite_references(bucket.name, name)

    def recolour(self, key: str, colour: str) -> None:
        """Set the bucket's `colour`, given as #rrggbb."""
        self._save(replace(self._get_bucket(key), colour=colour))

    def assign_shortcut(self, key: str, shortcut: int) -> None:
        """Give the bucket `shortcut`. A bucket that had it gets this one's in exchange."""
        bucket = self._get_bucket(key)
        for other in list(self._buckets.values()):
            if shortcut and other.shortcut == shortcut:
                self._save(replace(other, shortcut=bucket.shortcut))
        self._save(replace(bucket, shortcut=shortcut))

    def merge(self, key: str, target_key: str) -> None:
        """Move the bucket's members and rejections into `target_key`, and delete it.

        A picture that is a member of one bucket and rejected for the other becomes a member.
        """
        bucket, target = self._get_bucket(key), self._get_bucket(target_key)
        if key == target_key or bucket.query:
            raise MediaTableError("Only two different buckets that are not live can be merged.")
        predicted_rows = self._get_true_rows(bucket.unconfirmed_key)
        self.set_members(target_key, subtract_sets(self._get_true_rows(key), predicted_rows))
        rejected_rows = self._get_true_rows(bucket.rejected_key)
        self.reject(target_key, subtract_sets(rejected_rows, self._get_true_rows(target_key)))
        self.add_predicted(target_key, predicted_rows)
        self._rewrite_references(bucket.name, target.name)
        self.delete(key)

    def delete(self, key: str) -> None:
        """Delete the bucket, unless a live bucket's query names it."""
        bucket = self._get_bucket(key)
        if live := self._find_dependent(bucket):
            raise MediaTableError(
                f"The live bucket “{live.name}” uses “{bucket.name}”. Delete it first."
            )
        del self._buckets[key]
        self._keys_by_name.pop(normalize_case(bucket.name), None)
        for column_key in (key, bucket.rejected_key, bucket.unconfirmed_key):
            self._transaction.set_cells(column_key, self._get_true_rows(column_key), False)
        self._transaction.set_record(key, None)

    def revert(self, changes: Mapping[str, tuple[Any, Any]]) -> None:
        """Undo `changes`, which hold the old and new record of each bucket key.

        What another process has done since survives: a bucket that it filled is not deleted, and
        a bucket whose old name it has taken gets a numbered one.
        """
        restored = []
        for key, (old, new) in changes.items():
            if old and not new:
                restored.append(Bucket.from_record(key, old))
            elif old and key in self._buckets:
                fields = {name: value for name, value in old.items() if new[name] != value}
                restored.append(Bucket.from_record(key, self._buckets[key].to_record() | fields))
        for bucket in restored:  # Free their names and shortcuts, which they may be swapping.
            if current := self._buckets.pop(bucket.key, None):
                self._keys_by_name.pop(normalize_case(current.name), None)
        created = [self._buckets[key] for key in changes if key in self._buckets]
        for bucket in created:
            is_empty = not any(
                len(self._get_true_rows(k)) for k in (bucket.key, bucket.rejected_key)
            )
            if is_empty and not self._find_dependent(bucket):
                self.delete(bucket.key)
        for bucket in restored:
            is_taken = any(other.shortcut == bucket.shortcut for other in self._buckets.values())
            name = self._make_unused_name(bucket.name)
            self._save(replace(bucket, name=name, shortcut=0 if is_taken else bucket.shortcut))

    def _get_bucket(self, key: str) -> Bucket:
        if key not in self._buckets:
            raise MediaTableError("That bucket has been deleted.")
        return self._buckets[key]

    def _get_true_rows(self, column_key: str) -> Ints:
        return np.flatnonzero(self._transaction.get_column(column_key))

    def _save(self, bucket: Bucket) -> Bucket:
        if previous := self._buckets.get(bucket.key):
            self._keys_by_name.pop(normalize_case(previous.name), None)
        self._buckets[bucket.key] = bucket
        self._keys_by_name[normalize_case(bucket.name)] = bucket.key
        self._transaction.set_record(bucket.key, bucket.to_record())
        return bucket

    def _validate_unused_name(self, name: str, key: str) -> str:
        name = normalize_name(name)
        if (owner_key := self._keys_by_name.get(normalize_case(name), key)) != key:
            raise MediaTableError(f"There is already a bucket “{self._buckets[owner_key].name}”.")
        return name

    def _make_unused_name(self, name: str) -> str:
        stem = name[: MAX_NAME_LENGTH - len(f" ({MAX_BUCKETS})")]
        names = (name if number == 1 else f"{stem} ({number})" for number in count(1))
        return next(name for name in names if normalize_case(name) not in self._keys_by_name)

    def _find_dependent(self, bucket: Bucket) -> Bucket | None:
        """Return a live bucket whose query names `bucket`, or None."""
        others = (other for other in self._buckets.values() if other.query and other != bucket)
        return next((live for live in others if _find_references(live.query, bucket.name)), None)

    def _rewrite_references(self, old_name: str, new_name: str) -> None:
        rename_class(self._transaction, old_name, new_name)
        for live in [bucket for bucket in self._buckets.values() if bucket.query]:
            query = live.query
            for start, end, prefix in reversed(_find_references(query, old_name)):
                # Without a space, an unquoted name would fuse with a following | or &.
                separator = " " * query[end:].startswith(("|", "&"))
                query = query[:start] + quote_token(prefix + new_name) + separator + query[end:]
            self._save(replace(live, query=query))


def _find_references(query: str, name: str) -> list[tuple[int, int, str]]:
    """Return the spans of `query` that name the bucket `name` or its score column.

    Each span comes with the text that precedes the name inside it.
    """
    tokens, column_prefix = tokenize(query), COLUMN_PREFIXES["bucket"]
    spans = [
        (value.start, value.end, "")
        for prefix, colon, value in zip(tokens, tokens[1:], tokens[2:], strict=False)
        if prefix.text.lower() in ("bucket", "rejected")
        and (colon.kind, normalize_case(value.text)) == (":", normalize_case(name))
    ]
    spans += [
        (word.start, word.end, column_prefix)
        for word, operator in pairwise(tokens)
        if operator.kind == "operator"
        and normalize_case(word.text) == normalize_case(column_prefix + name)
    ]
    return sorted(spans)
