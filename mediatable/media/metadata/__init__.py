"""Reading a picture's metadata from its file, its sidecars and its name, without its pixels."""

from mediatable.media.metadata.dates import parse_timestamp
from mediatable.media.metadata.fields import EMPTY_METADATA, Metadata
from mediatable.media.metadata.reader import (
    read_embedded_metadata,
    read_file_metadata,
    read_sidecar_orientation,
)
from mediatable.media.metadata.takeout import get_takeout_paths
from mediatable.media.metadata.text import clean_text

__all__ = [
    "EMPTY_METADATA",
    "Metadata",
    "clean_text",
    "get_takeout_paths",
    "parse_timestamp",
    "read_embedded_metadata",
    "read_file_metadata",
    "read_sidecar_orientation",
]
