"""Deciding whether two files with one stem are one capture.

A shared stem is not enough, since a camera's counter wraps. The evidence is, in this order: a
Live Photo's identifier, the camera and the time that the files embed, and their appearance.
"""

from pathlib import Path

import numpy as np

from mediatable.library.entities.dates import get_capture_times
from mediatable.library.entities.shots import get_child_rows, get_file_rows
from mediatable.library.ingest.namesakes import FileKind, get_file_kinds
from mediatable.library.similarity.appearances import (
    THUMBNAIL_BYTES,
    THUMBNAIL_SIZE,
    read_appearances,
)
from mediatable.library.storage.table import Table
from mediatable.media.capture_dates import DateSource
from mediatable.media.sidecar_paths import get_stem
from mediatable.utils.arrays import Bools, Floats, Ints
from mediatable.utils.cell_formats import SECONDS_PER_DAY
from mediatable.utils.integer_sets import sort_distinct

MAX_RAW_DELAY_SECONDS = 1
MAX_LIVE_PHOTO_SECONDS = 6
"""A Live Photo's video lasts about three seconds, and has its still in the middle."""
TIME_ZONE_STEP_SECONDS = 900
MIN_CORRELATION = 0.95
MIN_GREY_DEVIATION = 4
"""A thumbnail whose standard deviation is lower is featureless, and matches nothing."""
CHUNK_SIZE = 4096


def match_captures(library_path: Path, table: Table, companions: Ints, stills: Ints) -> Bools:
    """Return whether each of `companions` is evidently the same capture as its one of `stills`."""
    is_video = get_file_kinds(table, companions) == FileKind.VIDEO.value
    ids, still_ids = table["live-photo"][companions], table["live-photo"][stills]
    has_ids = is_video & (ids > 0) & (still_ids > 0)
    is_possible = ~has_ids & (~is_video | _is_short_video(table, companions))
    cameras, still_cameras = (
        np.array(table.texts["camera"].take(rows), object) for rows in (companions, stills)
    )
    is_possible &= (cameras == still_cameras) | (cameras == b"") | (still_cameras == b"")
    times = get_capture_times(table, companions)
    delays = np.abs(times - get_capture_times(table, stills))
    tolerances = np.where(is_video, MAX_LIVE_PHOTO_SECONDS, MAX_RAW_DELAY_SECONDS)
    # Some programs write midnight for an unknown time, as does a clock that was never set.
    is_simultaneous = (delays <= tolerances) & (times % SECONDS_PER_DAY != 0)
    # A video's header has UTC, and its still the local time.
    is_zone_offset = table["taken_source"][companions] == DateSource.VIDEO_HEADER.value
    is_zone_offset &= delays < SECONDS_PER_DAY
    is_zone_offset &= (delays + tolerances) % TIME_ZONE_STEP_SECONDS <= 2 * tolerances
    is_undecided = ~is_simultaneous & (~(delays > tolerances) | is_zone_offset)
    matches: Bools = (has_ids & (ids == still_ids)) | (is_possible & is_simultaneous)
    indices = np.flatnonzero(is_possible & is_undecided)
    for chunk in np.array_split(indices, len(indices) // CHUNK_SIZE + 1):
        first, second = (
            _read_unit_thumbnails(library_path, table, r[chunk]) for r in (companions, stills)
        )
        matches[chunk] = np.einsum("ij,ij->i", first, second) >= MIN_CORRELATION
    matches[matches] = _have_equal_stems(table, companions[matches], stills[matches])
    return matches


def _have_equal_stems(table: Table, companions: Ints, stills: Ints) -> list[bool]:
    """Compare the paths themselves, since digests collide."""
    paths = zip(table.get_paths(companions), table.get_paths(stills), strict=True)
    return [get_stem(first).lower() == get_stem(second).lower() for first, second in paths]


def _is_short_video(table: Table, rows: Ints) -> Bools:
    """Return whether each of `rows` is a short video. A shot's keyframe is its middle frame."""
    ends, children = 2 * table["keyframe"] - table["time"], get_child_rows(table)
    np.fmax.at(ends, get_file_rows(table, children), ends[children])
    is_short: Bools = ends[rows] <= MAX_LIVE_PHOTO_SECONDS
    return is_short


def _read_unit_thumbnails(library_path: Path, table: Table, rows: Ints) -> Floats:
    """Return the centred unit vector of each row's appearance, or zeros if it is of no use."""
    known_rows, thumbnails = read_appearances(library_path, table, sort_distinct(rows))
    pixels = thumbnails.reshape(len(known_rows), THUMBNAIL_BYTES).astype(np.float32)
    deviations = pixels.std(axis=1, keepdims=True)
    deviations[deviations < MIN_GREY_DEVIATION] = np.inf
    pixels = (pixels - pixels.mean(axis=1, keepdims=True)) / (deviations * THUMBNAIL_SIZE)
    vectors, is_known = (
        np.zeros((len(rows), THUMBNAIL_BYTES), np.float32),
        np.isin(rows, known_rows),
    )
    vectors[is_known] = pixels[known_rows.searchsorted(rows[is_known])]
    return vectors
