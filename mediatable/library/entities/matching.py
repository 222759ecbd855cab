"""Pairing two sets of files by a key, such as a fingerprint."""

import os
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping

type Candidate[T] = tuple[T, bytes, Hashable]
"""An item, its path and its key."""

_SEPARATOR = os.sep.encode()


def pair_by_key[L, R](
    left: Iterable[Candidate[L]], right: Iterable[Candidate[R]], *, keys_identify: bool = True
) -> dict[L, R]:
    """Pair items of `left` with items of `right` that have the same key, each at most once.

    Among several items with one key, those whose paths have the longest common suffix are
    paired. Unless `keys_identify` the contents, their file names must then be equal.
    """
    groups: dict[Hashable, tuple[dict[L, bytes], dict[R, bytes]]] = defaultdict(lambda: ({}, {}))
    for right_item, path, key in right:
        groups[key][1][right_item] = path
    for left_item, path, key in left if groups else ():
        if key in groups:
            groups[key][0][left_item] = path
    pairs: dict[L, R] = {}
    for left_paths, right_paths in groups.values():
        if len(left_paths) == len(right_paths) == 1:
            pairs[next(iter(left_paths))] = next(iter(right_paths))
        elif left_paths:
            pairs |= _pair_by_path_suffix(left_paths, right_paths, 0 if keys_identify else 1)
    return pairs


def _pair_by_path_suffix[L, R](
    left_paths: Mapping[L, bytes], right_paths: dict[R, bytes], min_components: int
) -> dict[L, R]:
    def get_suffix(path: bytes, component_count: int) -> tuple[bytes, ...]:
        return tuple(path.split(_SEPARATOR)[::-1][:component_count])

    pairs: dict[L, R] = {}
    max_components = max(path.count(_SEPARATOR) + 1 for path in right_paths.values())
    for component_count in range(max_components, min_components - 1, -1):
        by_suffix = defaultdict(list)
        for right_item in reversed(right_paths):
            by_suffix[get_suffix(right_paths[right_item], component_count)].append(right_item)
        for left_item, path in left_paths.items():
            if left_item not in pairs and (items := by_suffix[get_suffix(path, component_count)]):
                pairs[left_item] = items.pop()
                del right_paths[pairs[left_item]]
    return pairs
