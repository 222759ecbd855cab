"""Canonical paths, so that a picture gets one row however its path was spelled."""

import os
import unicodedata
from contextlib import suppress
from functools import lru_cache


def canonicalize_path(path: bytes) -> bytes:
    """Return `path` as an absolute path with no links, each name as its directory lists it."""
    path, names = os.path.realpath(path), list[bytes]()
    while (parts := os.path.split(path))[1]:
        path, names = parts[0], [parts[1], *names]
    for name in names:
        path = os.path.join(path, canonicalize_name(path, name))
    return path


def canonicalize_name(directory: bytes, name: bytes) -> bytes:
    """Return `name` as `directory` lists it.

    On Windows, macOS and memory cards, other cases and Unicode forms of a name open the same file.
    """
    path = os.path.join(directory, name)
    may_differ = not name.isascii() or (
        name.swapcase() != name and os.path.lexists(os.path.join(directory, name.swapcase()))
    )
    if may_differ and os.path.lexists(path):
        with suppress(OSError):
            listed_names = _list_names_by_normal_form(
                directory, os.stat(directory).st_mtime_ns
            ).get(_normalize_name(name), [name])
            return name if name in listed_names else listed_names[0]
    return name


def _normalize_name(name: bytes) -> str:
    return unicodedata.normalize("NFD", os.fsdecode(name)).casefold()


@lru_cache(32)
def _list_names_by_normal_form(directory: bytes, modified_ns: int) -> dict[str, list[bytes]]:
    """Group the names in `directory`. `modified_ns` serves only to invalidate the cache."""
    names_by_normal_form: dict[str, list[bytes]] = {}
    for name in os.listdir(directory):
        names_by_normal_form.setdefault(_normalize_name(name), []).append(name)
    return names_by_normal_form
