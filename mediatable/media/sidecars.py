"""Reading a picture's XMP sidecars in order of precedence, and saving one."""

import os
from collections.abc import Sequence
from contextlib import suppress
from itertools import permutations
from typing import NamedTuple
from urllib.parse import quote

from mediatable.errors import MediaTableError
from mediatable.media.bucket_keywords import (
    get_added_buckets,
    inherit_added_keywords,
    remove_predicted_keywords,
)
from mediatable.media.sidecar_paths import get_sidecar_paths, get_stem
from mediatable.media.xmp import NAMESPACES, Xmp
from mediatable.media.xmp_rating import read_added_rating, remove_added_rating, write_rating
from mediatable.utils.files import as_path, write_atomically

COPIED_SIDECARS = "mediatable:copied"
"""The names of the sidecars from which a generated one was made."""
OWN_TAG_PREFIX = f"{{{NAMESPACES['mediatable']}}}"
RELEASED_TAGS = frozenset(
    f"{{{NAMESPACES['dc']}}}{name}" for name in ("subject", "title", "creator", "rights", "source")
)
"""All that release 0.1.0 put in a new sidecar, apart from its own properties."""


class Sidecar(NamedTuple):
    """The parsed sidecar at `path`."""

    path: bytes
    xmp: Xmp
    modified: int
    """Nanoseconds since 1970."""
    is_copy: bool
    """Whether MediaTable derived it from other metadata, and no other program has saved it."""


class SidecarLayers(NamedTuple):
    """The packets to merge with a picture's embedded metadata, each list's most reliable first."""

    overriding: list[Xmp]
    """Maintained by other programs. Their values and keywords replace the embedded ones."""
    supplementary: list[Xmp]
    """Copies. Their keywords are added, and their values fill only fields that nothing else has."""


def is_incomplete_copy(xmp: Xmp) -> bool:
    """Return whether `xmp` is as release 0.1.0 created it, without the embedded metadata."""
    if xmp.get_toolkit():
        return False
    other_tags = xmp.get_property_tags() - RELEASED_TAGS
    return bool(other_tags) and all(tag.startswith(OWN_TAG_PREFIX) for tag in other_tags)


def load_sidecars(paths: Sequence[bytes], skip_invalid: bool = False) -> list[Sidecar]:
    """Parse `paths`, the sidecars of one picture, and return them with the most reliable first.

    Copies come last, and otherwise the newer precedes. Without `skip_invalid`, an unreadable
    sidecar raises OSError or MediaTableError.
    """
    sidecars = []
    for path in filter(os.path.isfile, paths):  # Opening a pipe would hang.
        with suppress(*((MediaTableError, OSError) if skip_invalid else ())):
            xmp = Xmp.read(path)
            is_copy = xmp.is_generated() or is_incomplete_copy(xmp)
            sidecars.append(Sidecar(path, xmp, os.stat(path).st_mtime_ns, is_copy))
    _inherit_tracking(sidecars)
    source_names = {get_source_name(sidecar.path) for sidecar in sidecars if not sidecar.is_copy}
    for index, (path, xmp, modified, is_copy) in enumerate(sidecars):
        if is_copy:  # Without its source it is all that is left of that, and must be preserved.
            is_copy = source_names.issuperset(xmp.get_items(COPIED_SIDECARS))
        elif xmp.get_toolkit().startswith("Adobe") and _has_own_properties(xmp):
            # Adobe never writes a.NEF.xmp, but release 0.1.0 copied a.xmp to that name.
            is_copy = get_source_name(
                get_stem(os.path.basename(path)[:-4]) + b".xmp"
            ) in source_names - {get_source_name(path)}
        sidecars[index] = Sidecar(path, xmp, modified, is_copy)
    return sorted(sidecars, key=lambda sidecar: (sidecar.is_copy, -sidecar.modified))


def save_sidecar(path: bytes, xmp: Xmp, is_durable: bool = True) -> None:
    """Write `xmp` to `path` atomically and, if `is_durable`, so that it survives a power cut."""
    xmp.indent()
    as_path(path).parent.mkdir(parents=True, exist_ok=True)
    with write_atomically(as_path(path)) as temporary_path, temporary_path.open("wb") as file:
        file.write(xmp.to_bytes())
        if is_durable:
            file.flush()
            os.fsync(file.fileno())


def get_source_name(path: bytes) -> str:
    """Return the item of `COPIED_SIDECARS` for the sidecar at `path`."""
    return quote(os.path.basename(path).lower())


def _inherit_tracking(sidecars: Sequence[Sidecar]) -> None:
    """Tell the `a.NEF.xmp` that darktable has made from `a.xmp` which keywords were added."""
    for source, target in permutations(sidecars, 2):
        if (
            os.path.dirname(source.path) == os.path.dirname(target.path)
            and len(source.path) < len(target.path)
            and target.xmp.has_property("darktable:xmp_version")
            and not _has_own_properties(target.xmp)
        ):
            inherit_added_keywords(source.xmp, target.xmp)


def _has_own_properties(xmp: Xmp) -> bool:
    return any(tag.startswith(OWN_TAG_PREFIX) for tag in xmp.get_property_tags())


def read_sidecars(picture_path: bytes, taken: float = 0) -> SidecarLayers:
    """Read the valid sidecars of `picture_path`, whose embedded capture time is `taken`.

    Predicted keywords are left out, as is what an export wrote for another picture at this path.
    The user's rating in a copy outranks the embedded one.
    """
    layers, rating_packets = SidecarLayers([], []), []
    for _, xmp, _, is_copy in load_sidecars(get_sidecar_paths(picture_path), skip_invalid=True):
        identity = xmp.get_file_identity()
        if identity and not identity.matches_file(picture_path, taken):
            if is_copy:
                continue
            xmp.set_buckets(())
            remove_added_rating(xmp)
        if is_copy and (rating := read_added_rating(xmp)) is not None:
            rating_packets.append(Xmp())
            write_rating(rating_packets[-1], rating)
        remove_predicted_keywords(xmp)
        if is_copy and (
            layers.overriding or (identity and not identity.matches_file(picture_path))
        ):
            # All else is stale if its source has changed.
            bucket_names, xmp = get_added_buckets(xmp)[0], Xmp()
            xmp.set_buckets(bucket_names)
        (layers.supplementary if is_copy else layers.overriding).append(xmp)
    layers.overriding.extend(rating_packets)
    return layers
