"""Creating and updating one picture's sidecars."""

import os
from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise

from mediatable.library.export.picture_xmp import (
    FileBuckets,
    FileIdentities,
    add_credits,
    has_keyword_list,
    load_embedded_xmp,
    merge_packets,
)
from mediatable.library.export.sidecar_locations import SidecarLocations
from mediatable.library.export.sidecar_ratings import RatingWriter
from mediatable.library.storage.table import Table
from mediatable.media.bucket_keywords import (
    KEYWORD_LISTS,
    KEYWORDS,
    TRACKING_PROPERTIES,
    add_own_keywords,
    get_added_buckets,
    get_all_keywords,
    remove_predicted_keywords,
)
from mediatable.media.file_identity import FileIdentity
from mediatable.media.sidecars import (
    COPIED_SIDECARS,
    Sidecar,
    get_source_name,
    is_incomplete_copy,
    load_sidecars,
    save_sidecar,
)
from mediatable.media.xmp import FILE_IDENTITY, Xmp
from mediatable.media.xmp_rating import read_added_rating, remove_added_rating, write_rating
from mediatable.scoring.pool import Pool

TIMESTAMP_STEPS_NANOSECONDS = (1000, 2_000_000_000)
"""Enough to order two files on most file systems, and on FAT."""


class SidecarWriter:
    """Writes the sidecars of the rows of `table` at `locations`."""

    def __init__(
        self, table: Table, locations: SidecarLocations, get_pool: Callable[[], Pool]
    ) -> None:
        self._table, self._locations, self._get_pool = table, locations, get_pool
        self._identities = FileIdentities(table)
        self.ratings = RatingWriter(table)
        self.removed_keywords: dict[int, set[str]] = {}
        """The keywords that the sidecars beside each row's file no longer give it."""

    def write_row(self, row: int, buckets: FileBuckets, may_create: bool) -> None:
        """Write `buckets` and the rating to the sidecars of `row`. `may_create` a missing one."""
        self._write_sidecars(self._table.get_path(row), row, buckets, may_create)

    def remove_foreign_keywords(
        self, picture_path: bytes, row: int | None, buckets: FileBuckets
    ) -> None:
        """Remove what was written for an earlier picture at `picture_path`.

        `row` is the picture there now, if it is known. Its own `buckets` are not removed.
        """
        for sidecar in load_sidecars(self._locations.get_paths(picture_path)[1]):
            identity, names = sidecar.xmp.get_file_identity(), get_added_buckets(sidecar.xmp)[0]
            if not (identity and identity.matches_file(picture_path)):
                kept_names = tuple(name for name in buckets.names if name in names)
                self._write_sidecars(picture_path, row, buckets._replace(names=kept_names), False)
                return

    def _write_sidecars(
        self, picture_path: bytes, row: int | None, buckets: FileBuckets, may_create: bool
    ) -> None:
        source_paths, output_paths = self._locations.get_paths(picture_path)
        if not (output_paths := [p for p in output_paths if may_create or os.path.isfile(p)]):
            return
        sidecars = load_sidecars(list(dict.fromkeys(source_paths + output_paths)))
        sources = [s for s in sidecars if s.path in source_paths and not s.is_copy]
        existing_sidecars = {sidecar.path: sidecar for sidecar in sidecars}
        foreign_paths = self._remove_foreign_ratings(picture_path, row, sidecars)
        # A scan reads these sidecars' rating unless one that is never written overrides it.
        is_tracked = os.path.dirname(output_paths[0]) == os.path.dirname(picture_path) and all(
            source.path in output_paths for source in sources
        )
        is_rated = row is not None and self.ratings.has_rating(row)
        writes_rating = row is not None and (
            not is_tracked or self.ratings.check_sources(row, sources)
        )
        get_embedded = cache(lambda: load_embedded_xmp(picture_path, self._get_pool, True))
        for path in output_paths:
            sidecar = existing_sidecars.get(path)
            old_data = sidecar.xmp.to_bytes() if sidecar and path not in foreign_paths else b""
            old_rating = read_added_rating(sidecar.xmp) if sidecar else None
            old_names = get_added_buckets(sidecar.xmp)[0] if sidecar else []
            xmp, is_generated = self._prepare_packet(sidecar, sources, get_embedded, row, buckets)
            xmp.set_buckets(*buckets)
            if old_rating is not None and is_tracked and not sources:  # Maybe another library's.
                write_rating(xmp, old_rating)
            if row is not None and writes_rating:
                self.ratings.write_packet(xmp, row, is_tracked)
            if is_generated or (row is not None and (buckets.names or is_rated)):
                xmp.set_file_identity(
                    FileIdentity.read(picture_path)
                    if row is None
                    else self._identities.get_identity(row)
                )
            if is_generated:
                xmp.mark_generated()
            if xmp.to_bytes() != old_data:
                save_sidecar(path, xmp, is_durable=not is_generated)
                if row is not None and path in source_paths:
                    self._record_removed_keywords(row, old_names, buckets, xmp)
        _restore_precedence([source.path for source in sources if source.path in output_paths])
        if row is not None and writes_rating and is_tracked:
            self.ratings.record_export(row)

    def _remove_foreign_ratings(
        self, picture_path: bytes, row: int | None, sidecars: Sequence[Sidecar]
    ) -> set[bytes]:
        """Remove from `sidecars` the ratings of another picture, and return those that had one."""
        paths, taken = set(), 0 if row is None else self._identities.get_capture_time(row)
        for sidecar in sidecars:
            if read_added_rating(sidecar.xmp) is not None:
                identity = sidecar.xmp.get_file_identity()
                if identity and not identity.matches_file(picture_path, taken):
                    remove_added_rating(sidecar.xmp)
                    paths.add(sidecar.path)
        return paths

    def _prepare_packet(
        self,
        sidecar: Sidecar | None,
        sources: Sequence[Sidecar],
        get_embedded: Callable[[], Xmp],
        row: int | None,
        buckets: FileBuckets,
    ) -> tuple[Xmp, bool]:
        """Return the packet to put `buckets` in, and whether all of it can be generated again."""
        if sidecar and not sidecar.is_copy:
            xmp = sidecar.xmp
            if buckets.names and not has_keyword_list(xmp):  # A new list hides the embedded one.
                _copy_keywords(merge_packets(sources, get_embedded()), xmp)
            if row is not None:
                add_credits(xmp, self._table, row, include_tags=False)
            return xmp, False
        if sidecar and not sources and row is not None and self._is_current(sidecar.xmp, row):
            return sidecar.xmp, True
        xmp = merge_packets(sources, get_embedded())
        xmp.set_items(COPIED_SIDECARS, [get_source_name(source.path) for source in sources])
        if row is not None:
            add_credits(xmp, self._table, row, include_tags=True)
        if sidecar and is_incomplete_copy(sidecar.xmp) and not sources:
            # It has no checksum, so whatever else it holds may be the user's own addition.
            sidecar.xmp.set_buckets(())
            generated_data = xmp.to_bytes()
            add_own_keywords(xmp, sidecar.xmp.get_items(KEYWORDS))
            xmp.add_missing_properties(sidecar.xmp, (KEYWORDS, FILE_IDENTITY))
            return xmp, xmp.to_bytes() == generated_data
        return xmp, True

    def _is_current(self, xmp: Xmp, row: int) -> bool:
        """Return whether the copy `xmp` was made from nothing but the present file of `row`."""
        is_download = bool(self._table.texts["origin"][row])
        is_same_file = xmp.get_file_identity() == self._identities.get_identity(row)
        return is_same_file and not is_download and xmp.is_generated()

    def _record_removed_keywords(
        self, row: int, old_names: Sequence[str], buckets: FileBuckets, xmp: Xmp
    ) -> None:
        if lost_names := set(old_names) - set(buckets.names).difference(buckets.predicted):
            remove_predicted_keywords(xmp := Xmp(xmp.to_bytes()))
            keywords = lost_names.union(*(name.split("/") for name in lost_names))
            self.removed_keywords.setdefault(row, set()).update(keywords - get_all_keywords(xmp))


def _copy_keywords(source: Xmp, target: Xmp) -> None:
    for name in (*KEYWORD_LISTS, *TRACKING_PROPERTIES):
        target.add_items(name, source.get_items(name))


def _restore_precedence(paths: Sequence[bytes]) -> None:
    """Make each of `paths` newer than the next, as it was before they were written."""
    for older_path, newer_path in pairwise(reversed(paths)):
        older_time = os.stat(older_path).st_mtime_ns
        for step in TIMESTAMP_STEPS_NANOSECONDS:
            if (status := os.stat(newer_path)).st_mtime_ns <= older_time:
                os.utime(newer_path, ns=(status.st_atime_ns, older_time + step))
