"""Which XMP sidecars belong to which picture, from one listing of each directory."""

import os
import time
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from mediatable.media.formats import RAW_EXTENSIONS, get_extension, has_picture_extension

SIDECAR_EXTENSION = b".xmp"
MAX_CACHED_DIRECTORIES = 256
TIMESTAMP_TICK_NANOSECONDS = 10_000_000
"""The longest tick of a kernel's file clock, and the shortest of FAT, exFAT and HFS+."""
REUSE_SECONDS_PER_ENTRY = 1e-4
"""How long an unverifiable listing is reused, which keeps listing to a small share of the time."""


def is_sidecar_name(name: bytes) -> bool:
    """Return whether `name` has a sidecar's extension, in any letter case."""
    return name[-4:].lower() == SIDECAR_EXTENSION


def get_stem(name: bytes) -> bytes:
    """Return `name` without its extension."""
    return name.rpartition(b".")[0] or name


def select_stem_owners(picture_names: Sequence[bytes]) -> Sequence[bytes]:
    """Return those of `picture_names`, which share the stem `a`, to which `a.xmp` belongs.

    These are the RAW files if there are any. Among those a DNG yields, as Adobe embeds its XMP.
    """
    raw_names = [name for name in picture_names if get_extension(name) in RAW_EXTENSIONS]
    native_names = [name for name in raw_names if get_extension(name) != b".dng"]
    return native_names or raw_names or picture_names


def assign_sidecars(names: Iterable[bytes]) -> dict[bytes, tuple[bytes, ...]]:
    """Return the sidecars among one directory's `names`, by the name of their picture.

    `a.jpg.xmp` (digiKam, darktable) precedes `a.xmp` (Adobe). Letter case matters only between
    pictures whose names differ in nothing else.
    """
    sidecar_names: list[bytes] = []
    names_by_key: dict[bytes, list[bytes]] = {}
    for name in names:
        if is_sidecar_name(name):
            sidecar_names.append(name)
            continue
        names_by_key.setdefault(key := name.lower(), []).append(name)
        if (stem := get_stem(key)) != key:
            names_by_key.setdefault(stem, []).append(name)
    sidecars_by_name: dict[bytes, tuple[bytes, ...]] = {}
    for sidecar_name in sorted(sidecar_names, key=lambda name: (-len(name), name.swapcase())):
        owners: Sequence[bytes] = names_by_key.get((base := sidecar_name[:-4]).lower(), ())
        if len(owners) > 1:
            owners = list(filter(has_picture_extension, owners)) or owners
            owners = [name for name in owners if base in (name, get_stem(name))] or owners
            owners = [name for name in owners if len(name) == len(base)] or select_stem_owners(
                owners
            )
        for name in owners:
            sidecars_by_name[name] = (*sidecars_by_name.get(name, ()), sidecar_name)
    return sidecars_by_name


class SidecarNamer:
    """Chooses the sidecars to write for the pictures among one directory's `names`."""

    def __init__(self, names: Collection[bytes]) -> None:
        self._sidecars_by_name = assign_sidecars(names)
        self._pictures_by_stem: dict[bytes, list[bytes]] = {}
        for name in filter(has_picture_extension, names):
            self._pictures_by_stem.setdefault(get_stem(name).lower(), []).append(name)

    def get_existing_names(self, name: bytes) -> tuple[bytes, ...]:
        """Return the sidecars that the picture `name` has, including any that it shares."""
        return self._sidecars_by_name.get(name, ())

    def owns_stem(self, name: bytes) -> bool:
        """Return whether `a.xmp` would belong to the picture `name` and to no other."""
        pictures = self._pictures_by_stem.get(get_stem(name).lower(), ())
        return list(select_stem_owners(list({name, *pictures}))) == [name]

    def get_writable_names(self, name: bytes) -> list[bytes]:
        """Return the sidecars that only the picture `name` has, or else the name of a new one."""
        owns_stem = self.owns_stem(name)
        names = [n for n in self.get_existing_names(name) if owns_stem or len(n) > len(name) + 3]
        is_short = owns_stem and get_extension(name) in RAW_EXTENSIONS
        return names or [(get_stem(name) if is_short else name) + SIDECAR_EXTENSION]


class _Listing(NamedTuple):
    sidecars_by_name: dict[bytes, tuple[bytes, ...]]
    sidecar_names: frozenset[bytes]
    """In lower case."""
    has_json: bool
    stamp: tuple[int, int] | None
    """The directory's inode and modification time, or None if a change might keep those."""
    expiry_time: float


class _DirectoryCache:
    """The sidecars in `directory`, which is listed again when it may have changed."""

    def __init__(self, directory: bytes) -> None:
        self._directory = directory or os.curdir.encode()
        self._listing = _Listing({}, frozenset(), False, None, -1)

    def find_sidecars(self, name: bytes) -> tuple[tuple[bytes, ...], bool]:
        status, listing = os.stat(self._directory), self._listing
        is_current = listing.stamp == (status.st_ino, status.st_mtime_ns)
        if not is_current and (
            time.monotonic() > listing.expiry_time or not self._agrees_with_disk(listing, name)
        ):
            self._listing = listing = self._read_listing(status)
        return listing.sidecars_by_name.get(name, ()), listing.has_json or not is_current

    def _agrees_with_disk(self, listing: _Listing, name: bytes) -> bool:
        """Return whether `listing` has each sidecar of the picture `name` with a usual spelling."""
        is_assigned = name in listing.sidecars_by_name
        for base in (name, get_stem(name)):
            path = os.path.join(self._directory, base)
            exists = os.access(path + b".xmp", os.F_OK) or os.access(path + b".XMP", os.F_OK)
            if exists and base.lower() + SIDECAR_EXTENSION not in listing.sidecar_names:
                return False
            if exists and base is name and not is_assigned:  # The picture itself is new.
                return False
        return True

    def _read_listing(self, status: os.stat_result) -> _Listing:
        # FAT's clock is coarse, and Windows does not even update its directories' times.
        is_stamp_reliable = (
            status.st_mtime_ns % TIMESTAMP_TICK_NANOSECONDS != 0
            and abs(time.time_ns() - status.st_mtime_ns) > 2 * TIMESTAMP_TICK_NANOSECONDS
        )
        names = os.listdir(self._directory)
        has_sidecars = SIDECAR_EXTENSION in (joined_names := b"/".join(names).lower())
        return _Listing(
            assign_sidecars(names) if has_sidecars else {},
            frozenset(map(bytes.lower, filter(is_sidecar_name, names)) if has_sidecars else ()),
            b".json" in joined_names,
            (status.st_ino, status.st_mtime_ns) if is_stamp_reliable else None,
            time.monotonic() + REUSE_SECONDS_PER_ENTRY * len(names),
        )


_get_directory_cache = lru_cache(MAX_CACHED_DIRECTORIES)(_DirectoryCache)


def find_sidecars(picture_path: bytes) -> tuple[tuple[bytes, ...], bool]:
    """Return the sidecars of `picture_path`, and whether its directory may have JSON files."""
    directory, name = os.path.split(picture_path)
    try:
        sidecar_names, may_have_json = _get_directory_cache(directory).find_sidecars(name)
    except OSError:
        return (), True
    return tuple([os.path.join(directory, name) for name in sidecar_names]), may_have_json


def get_sidecar_paths(picture_path: bytes) -> tuple[bytes, ...]:
    """Return the sidecars that `picture_path` has, in the order of `assign_sidecars`."""
    return find_sidecars(picture_path)[0]
