"""Named sets of pictures. A bucket with a query is live: it holds whatever matches."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mediatable.errors import MediaTableError, format_did_you_mean
from mediatable.library.storage.table import Table
from mediatable.utils.arrays import Bools
from mediatable.utils.text import normalize_case

MAX_NAME_LENGTH = 200
SHORTCUTS = range(1, 10)


@dataclass(frozen=True)
class Bucket:
    key: str
    """The key of both its record and its membership column."""
    name: str
    colour: str
    position: int
    shortcut: int = 0
    """The number key that fills it, or 0."""
    query: str = ""

    @classmethod
    def from_record(cls, key: str, record: Mapping[str, Any]) -> Self:
        """Deserialize the `record` that is stored under `key`."""
        return cls(
            key,
            name=record["name"],
            colour=record["colour"],
            position=record["position"],
            shortcut=record["shortcut"],
            query=record["query"],
        )

    def to_record(self) -> dict[str, Any]:
        """Serialize everything but `key`."""
        return {
            "name": self.name,
            "colour": self.colour,
            "position": self.position,
            "shortcut": self.shortcut,
            "query": self.query,
        }

    @property
    def rejected_key(self) -> str:
        """The key of the column of the pictures that the user has rejected for it."""
        return self.key.replace("bucket", "rejected", 1)

    @property
    def unconfirmed_key(self) -> str:
        """The key of the column of the members that were filed as predicted, and not confirmed."""
        return self.key.replace("bucket", "unconfirmed", 1)


def parse_buckets(records: Mapping[str, Any]) -> list[Bucket]:
    """Return the buckets among `records`, in display order."""
    buckets = [
        Bucket.from_record(key, record)
        for key, record in records.items()
        if record and key.startswith("bucket/")
    ]
    return sorted(buckets, key=lambda bucket: bucket.position)


def get_buckets(table: Table) -> list[Bucket]:
    """Return the buckets of `table`, in display order."""
    return parse_buckets(table.records)


def find_bucket(table: Table, name: str) -> Bucket:
    """Return the bucket called `name`, ignoring case, or raise `MediaTableError`."""
    buckets = {normalize_case(bucket.name): bucket for bucket in get_buckets(table)}
    if (bucket := buckets.get(normalize_case(" ".join(name.split())))) is None:
        raise MediaTableError(f"There is no bucket “{name}”.{format_did_you_mean(name, buckets)}")
    return bucket


def get_confirmed_mask(table: Table, bucket: Bucket) -> Bools:
    """Return the mask of the members of `bucket` that the user filed or confirmed."""
    mask: Bools = table[bucket.key] & ~table[bucket.unconfirmed_key]
    return mask


def get_unconfirmed_mask(table: Table) -> Bools:
    """Return the mask of the rows that are in some bucket only by prediction."""
    mask = np.zeros(table.row_count, bool)
    for bucket in get_buckets(table):
        if bucket.unconfirmed_key in table.arrays:
            mask |= table[bucket.unconfirmed_key]
    return mask


def get_categorized_mask(table: Table) -> Bools:
    """Return the mask of the rows that are in a bucket that is not live."""
    mask = np.zeros(table.row_count, bool)
    for key in table.get_records("bucket"):
        if key in table.arrays:
            mask |= table[key]
    return mask


def normalize_name(name: str, subject: str = "A bucket's name") -> str:
    """Return `name` in NFC with single spaces, or raise an error that starts with `subject`."""
    name = unicodedata.normalize("NFC", " ".join(name.split()))
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise MediaTableError(f"{subject} has 1 to {MAX_NAME_LENGTH} characters, not {len(name)}.")
    if re.search("[\0-\x1f\x7f\ud800-\udfff\ufffe\uffff]", name):
        raise MediaTableError(f"{subject} must be printable text, not {name!r}.")
    return name
