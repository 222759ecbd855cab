"""Groups of buckets: `animals/birds` is in the group `animals`, which exists while it has one.

A group's name is written with its trailing slash, so it is a prefix of its buckets' names.
"""

import re
from collections.abc import Iterable

import numpy as np

from mediatable.errors import MediaTableError, format_did_you_mean
from mediatable.library.entities.buckets import Bucket, get_buckets
from mediatable.library.storage.table import Table
from mediatable.utils.arrays import Bools
from mediatable.utils.text import normalize_case


def get_group_names(bucket_name: str) -> list[str]:
    """Return the groups that contain `bucket_name`, the outermost first."""
    slashes = re.finditer(r"(?<=[^/])/(?=.*[^/])", bucket_name)
    return [bucket_name[: slash.end()] for slash in slashes]


def get_exclusive_key(group_name: str) -> str:
    """Return the key of the record that is true while `group_name` is exclusive."""
    return f"exclusive/{normalize_case(group_name)}"


def find_group(table: Table, name: str) -> str:
    """Return the group `name`, ignoring case and a missing slash, or raise `MediaTableError`."""
    groups = {
        normalize_case(group): group
        for bucket in reversed(get_buckets(table))
        for group in get_group_names(bucket.name)
    }
    key = normalize_case(" ".join(name.split())).removesuffix("/") + "/"
    if key not in groups:
        raise MediaTableError(f"There is no group “{name}”.{format_did_you_mean(name, groups)}")
    return groups[key]


def get_group_mask(table: Table, group_name: str, rejected: bool = False) -> Bools:
    """Return the rows in, or `rejected` for, any bucket that is not live in `group_name`.

    A bucket with the group's own name counts too.
    """
    prefix, mask = normalize_case(group_name), np.zeros(table.row_count, bool)
    for bucket in get_buckets(table):
        if not bucket.query and f"{normalize_case(bucket.name)}/".startswith(prefix):
            mask |= table[bucket.rejected_key if rejected else bucket.key]
    return mask


def select_alternatives(buckets: Iterable[Bucket], bucket: Bucket, group_name: str) -> list[Bucket]:
    """Return those `buckets` that are in other branches of `group_name` than `bucket` is.

    The group "" holds the buckets that are in no other.
    """
    prefix = normalize_case(group_name)
    excluded_branches = None, _get_branch(bucket, prefix)
    return [other for other in buckets if _get_branch(other, prefix) not in excluded_branches]


def _get_branch(bucket: Bucket, prefix: str) -> str | None:
    """Return the name component of `bucket` after `prefix`, or None if it is live or elsewhere."""
    name = normalize_case(bucket.name)
    is_member = name.startswith(prefix) if prefix else not get_group_names(name)
    return name[len(prefix) :].partition("/")[0] if is_member and not bucket.query else None


def flatten_tree(buckets: Iterable[Bucket]) -> list[tuple[int, str, Bucket | str]]:
    """Return the depth, last name component and value of each group and bucket, in tree order.

    A group stands where its first bucket would.
    """
    groups: dict[str, tuple[int, ...]] = {}
    nodes: list[tuple[tuple[int, ...], str, Bucket | str]] = []
    for index, bucket in enumerate(buckets):
        path, parent_name = tuple[int, ...](), ""
        for name in get_group_names(bucket.name):
            if (key := normalize_case(name)) not in groups:
                groups[key] = (*path, index)
                nodes.append(((*path, index), name[len(parent_name) : -1], name))
            path, parent_name = groups[key], name
        nodes.append(((*path, index), bucket.name[len(parent_name) :], bucket))
    nodes.sort(key=lambda node: node[0])
    return [(len(path) - 1, label, value) for path, label, value in nodes]


def find_conflicts(table: Table) -> dict[int, list[str]]:
    """Return each row that is in two branches of one exclusive group, with those buckets' names."""
    buckets, conflicts = [b for b in get_buckets(table) if not b.query], dict[int, list[str]]()
    for key in table.get_records("exclusive"):
        prefix, branches = key.partition("/")[2], dict[str, list[Bucket]]()
        for bucket in buckets:
            if branch := _get_branch(bucket, prefix):
                branches.setdefault(branch, []).append(bucket)
        counts = np.zeros(table.row_count, np.int16)
        for members in branches.values():
            counts += np.logical_or.reduce([table[bucket.key] for bucket in members])
        rows = np.flatnonzero(counts > 1)
        for bucket in (bucket for members in branches.values() for bucket in members):
            for row in rows[table[bucket.key][rows]].tolist():
                conflicts.setdefault(row, []).append(bucket.name)
    return conflicts
