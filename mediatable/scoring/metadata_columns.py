"""A file's metadata, as the cells of its row in a library."""

import math
from typing import Any, BinaryIO

import xxhash

from mediatable.media.base import MediaFile
from mediatable.media.capture_dates import DatePrecision, DateSource
from mediatable.media.metadata import read_embedded_metadata, read_file_metadata


def read_media_columns(media: MediaFile, path: bytes) -> dict[str, Any]:
    """Return `read_metadata_columns` for `media`. Call this first: it saves a search for sidecars.

    Most sidecars repeat the file's own orientation, which gives 0 as no pixel changes.
    """
    columns = read_metadata_columns(path, media.file)
    media.orientation_override = orientation = columns["orientation"]
    if orientation and (media.is_video or orientation == media.get_embedded_orientation()):
        columns["orientation"] = 0
    return columns


def read_metadata_columns(path: bytes, file: BinaryIO) -> dict[str, Any]:
    """Return the value of each column with `Role.METADATA` for the open `file` at `path`."""
    metadata = embedded = read_file_metadata(path, file)
    if metadata.taken_source is DateSource.SIDECAR:  # The only source that outranks the file.
        embedded = read_embedded_metadata(path, file)
    is_exact = (
        embedded.taken_source.is_embedded and embedded.taken_precision is DatePrecision.SECOND
    )
    columns = metadata.to_columns()
    identifier = metadata.content_identifier.encode()
    return columns | {
        "captured": embedded.taken if is_exact else math.nan,
        "live-photo": xxhash.xxh32_intdigest(identifier) | 1 if identifier else 0,
    }
