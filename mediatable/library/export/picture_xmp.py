"""The XMP that describes a picture file: its existing metadata, its credits and its buckets."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mediatable.library.entities.dates import get_capture_times
from mediatable.library.entities.decisions import resolve_successors
from mediatable.library.entities.shots import get_file_rows, include_child_rows
from mediatable.library.entities.stacks import get_cover_rows
from mediatable.library.export.records import Memberships
from mediatable.library.export.source_files import get_row_stamp
from mediatable.library.ingest.relinking import read_fingerprint
from mediatable.library.storage.table import Table
from mediatable.media.bucket_keywords import (
    KEYWORD_LISTS,
    TRACKING_PROPERTIES,
    add_own_keywords,
)
from mediatable.media.file_identity import FileIdentity
from mediatable.media.initial_xmp import needs_decoder, read_initial_xmp, remove_pixel_properties
from mediatable.media.sidecars import COPIED_SIDECARS, Sidecar
from mediatable.media.xmp import FILE_IDENTITY, Xmp
from mediatable.scoring.messages import XmpTask
from mediatable.scoring.pool import Pool
from mediatable.utils.arrays import Ints
from mediatable.utils.files import decode_for_display


class FileBuckets(NamedTuple):
    """The `names` of a file's buckets, and those in which it is only `predicted`."""

    names: tuple[str, ...] = ()
    predicted: tuple[str, ...] = ()


def get_file_buckets(table: Table, file_rows: Ints) -> dict[int, FileBuckets]:
    """Return the buckets of each of `file_rows`. A video has those of all its shots."""
    rows, memberships = include_child_rows(table, file_rows), Memberships(table)
    rows = rows[~table["removed"][rows]]
    is_confirmed: dict[int, dict[str, bool]] = {row: {} for row in file_rows.tolist()}
    for file_row, names, predicted_names in zip(
        get_file_rows(table, rows).tolist(),
        memberships.get_names(rows),
        memberships.get_names(rows, unconfirmed=True),
        strict=True,
    ):
        flags = is_confirmed[file_row]
        for name in names:
            flags[name] = flags.get(name, False) or name not in predicted_names
    return {
        row: FileBuckets(tuple(flags), tuple(name for name, flag in flags.items() if not flag))
        for row, flags in is_confirmed.items()
    }


def count_selected_rows(table: Table, rows: Ints) -> Ints:
    """Return, for each row of `table`, how many of `rows` are pictures or shots of its file."""
    file_rows = get_file_rows(table, resolve_successors(table, rows))
    return np.bincount(file_rows, minlength=table.row_count)


def has_keyword_list(xmp: Xmp) -> bool:
    """Return whether `xmp` states the picture's keywords, even that it has none."""
    return any(map(xmp.has_property, KEYWORD_LISTS))


def load_embedded_xmp(path: bytes, get_pool: Callable[[], Pool], for_sidecar: bool) -> Xmp:
    """Return all the metadata inside `path`, without loading a decoder into this process."""
    is_in_worker = needs_decoder(path)
    xmp = Xmp(get_pool().run_task(XmpTask(0, path))) if is_in_worker else read_initial_xmp(path)
    if for_sidecar:
        remove_pixel_properties(xmp)
    return xmp


def merge_packets(sidecars: Sequence[Sidecar], embedded: Xmp) -> Xmp:
    """Return a new packet with each property from the first of `sidecars`, or from `embedded`.

    The keyword lists count as one property.
    """
    xmp, excluded_names = Xmp(), [FILE_IDENTITY, COPIED_SIDECARS]
    for source in (*(sidecar.xmp for sidecar in sidecars), embedded):
        xmp.add_missing_properties(source, excluded_names)
        if source is not embedded and has_keyword_list(source):
            excluded_names += (*KEYWORD_LISTS, *TRACKING_PROPERTIES)
    return xmp


def add_credits(xmp: Xmp, table: Table, row: int, include_tags: bool) -> None:
    """If `row` is a download, add its credits to `xmp`, and with `include_tags` its tags."""
    if table.texts["origin"][row]:
        title, owner, licence, page, tags = (
            decode_for_display(table.texts[key][row])
            for key in ("title", "owner", "licence", "page", "tags")
        )
        xmp.set_credits(title, owner, licence, page)
        add_own_keywords(xmp, tags.splitlines() if include_tags else ())


class FileIdentities:
    """Makes the `FileIdentity` of the rows of `table`."""

    def __init__(self, table: Table) -> None:
        self._table, self._capture_times = table, get_capture_times(table)

    @cached_property
    def _unique_capture_times(self) -> set[float]:
        """The capture times that only one capture has."""
        rows = np.flatnonzero(self._table["parent"] == 0)
        times = self._capture_times[rows[get_cover_rows(self._table, rows) == rows]]
        times, counts = np.unique(times[~np.isnan(times)], return_counts=True)
        return set(times[counts == 1].tolist())

    def get_capture_time(self, row: int) -> float:
        """Return the time that the file of `row` embeds, or 0."""
        return 0 if math.isnan(taken := self._capture_times.item(row)) else taken

    def get_identity(self, row: int) -> FileIdentity:
        """Return the identity of the file of `row`, which is online."""
        table, taken = self._table, self._capture_times.item(row)
        fingerprint = table["fingerprint"].item(row)
        return FileIdentity(
            *get_row_stamp(table, row),
            fingerprint or read_fingerprint(table.get_path(row), lambda: None),
            int(taken) if taken in self._unique_capture_times else 0,
        )
