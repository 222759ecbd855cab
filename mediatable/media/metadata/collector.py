"""Validating the values that the parsers find, and keeping those of the highest precedence."""

import re
import struct
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from enum import IntEnum, auto
from typing import Any

from mediatable.errors import MediaTableError
from mediatable.media.metadata.dates import CaptureDate, DateTag
from mediatable.media.metadata.file_bytes import MAX_BLOCK_BYTES, Bytes
from mediatable.media.metadata.text import clean_text
from mediatable.media.metadata.tiff import Tiff

MAX_CAPTION_LENGTH = 2000
MAX_KEYWORDS = 1000
MAX_TOTAL_BYTES = 64 << 20
MAX_BLOCK_COUNT = 50_000

PARSE_ERRORS = (ValueError, LookupError, ArithmeticError, struct.error, zlib.error, MediaTableError)
"""What a parser raises for an invalid block. The values that it added before are kept."""

PLACEHOLDER_PATTERN = re.compile(
    r"((konica )?\w+ )?digital (still )?(camera|image)|\w+ dsc( picture)?|dsc\d+|dcim[\\/].*"
    r"|<[^<>]*>|default|null|dcf 1\.0|exif_jpeg\w*"
    r"|samsung( csc| camera pictures)?|ascii|[-_?. ]*|0(\.0)? ?mm f/0(\.0)?",
    re.IGNORECASE,
)
"""The captions and lens names that cameras write when there is none."""
RATING_PERCENT_THRESHOLDS = (1, 13, 38, 63, 88)
"""The lowest percentage that Windows shows as each number of stars."""


class LimitExceededError(Exception):
    """The file has more blocks or bytes of metadata than are read."""


class Layer(IntEnum):
    """The origins of values, in order of precedence."""

    SIDECAR = auto()
    EXIF_CAPTURE = auto()
    """What the camera recorded. XMP has only a copy of it."""
    XMP = auto()
    EXIF = auto()
    IPTC = auto()
    CONTAINER = auto()
    FALLBACK = auto()
    TAKEOUT = auto()
    SIDECAR_COPY = auto()
    """A sidecar that only MediaTable has written."""


def _validate_text(text: str) -> str | None:
    return clean_text(text) or None


def _validate_caption(text: str) -> str | None:
    text = clean_text(text, MAX_CAPTION_LENGTH)
    return None if PLACEHOLDER_PATTERN.fullmatch(text) else text


def _validate_lens(text: str) -> str | None:
    return _validate_caption(clean_text(text))


def _validate_quantity(value: float | str) -> float | None:
    return number if 0 < (number := parse_number(value)) < 1e7 else None


def _validate_rating(value: float | str) -> float | None:
    return stars if -1 <= (stars := parse_number(value)) <= 5 else None


def _validate_position(position: tuple[float, float]) -> tuple[float, float] | None:
    """Return `position` unless it is out of range, or the (0, 0) of a receiver with no fix."""
    return (
        position if abs(position[0]) <= 90 and abs(position[1]) <= 180 and any(position) else None
    )


def _validate_orientation(value: str) -> int | None:
    return number if 1 <= (number := int(value)) <= 8 else None


VALIDATORS: dict[str, Callable[[Any], object]] = {
    **dict.fromkeys(
        ("make", "model", "title", "owner", "rights", "town", "country", "content_identifier"),
        _validate_text,
    ),
    **dict.fromkeys(("focal_length", "aperture", "exposure", "iso"), _validate_quantity),
    "caption": _validate_caption,
    "lens": _validate_lens,
    "rating": _validate_rating,
    "position": _validate_position,
    "orientation": _validate_orientation,
}


def parse_number(value: float | str) -> float:
    """Convert `value`, which may be a fraction such as "28/10", to a float."""
    if isinstance(value, str) and "/" in value:
        numerator, denominator = value.split("/")
        return float(numerator) / float(denominator)
    return float(value)


class Collector:
    """The metadata found so far for one file. Within a layer or tag, the first value is kept."""

    def __init__(self) -> None:
        self.values: dict[str, Any] = {}
        """By the keys of `VALIDATORS`."""
        self.dates: dict[DateTag, CaptureDate] = {}
        self.keywords: dict[Layer, list[str]] = {}
        """A hierarchical keyword has `|` between its levels."""
        self.xmp_packets: list[bytes] = []
        self.tiffs: list[Tiff] = []
        """The EXIF structures, readable while the file is open. CR3 has one for each directory."""
        self.iptc_texts: dict[int, list[str]] = {}
        """By dataset number."""
        self.is_video = False
        self._layers: dict[str, Layer] = {}
        self._block_count = self._byte_count = 0

    def add_value(self, layer: Layer, field: str, value: object) -> None:
        """Set `field` to `value`, unless that is invalid or `layer` has too low a precedence."""
        if value is None or (field in self._layers and self._layers[field] <= layer):
            return
        try:
            value = VALIDATORS[field](value)
        except ValueError, ArithmeticError:
            return
        if value is not None:
            self.values[field], self._layers[field] = value, layer

    def add_rating_percent(self, layer: Layer, percent: float | str) -> None:
        """Add the rating that Windows stores as `percent`."""
        with suppress(ValueError):
            stars = sum(float(percent) >= threshold for threshold in RATING_PERCENT_THRESHOLDS)
            self.add_value(layer, "rating", stars)

    def add_date(self, tag: DateTag, date: CaptureDate | None) -> None:
        """Add `date`, if it is valid and `tag` has none that is as precise."""
        if date and (tag not in self.dates or self.dates[tag].precision < date.precision):
            if date.is_utc and not self.is_video and tag < DateTag.TAKEOUT:
                date = date._replace(is_utc=False)  # Programs append Z to a still's local time.
            self.dates[tag] = date

    def add_keywords(self, layer: Layer, keywords: Iterable[str]) -> None:
        """Append `keywords` to those of `layer`."""
        self.keywords.setdefault(layer, []).extend(keywords)

    def count_block(self, byte_count: int = 0) -> None:
        """Count a block of which `byte_count` bytes are read. Raises LimitExceededError."""
        self._block_count += 1
        self._byte_count += byte_count
        if self._block_count > MAX_BLOCK_COUNT or self._byte_count > MAX_TOTAL_BYTES:
            raise LimitExceededError

    def read_block(self, data: Bytes, start: int, end: int) -> bytes:
        """Return `data[start:end]`, or empty bytes if that is more than `MAX_BLOCK_BYTES`."""
        if not 0 <= end - start <= MAX_BLOCK_BYTES:
            return b""
        self.count_block(end - start)
        return data[start:end]
