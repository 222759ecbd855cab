"""Formatters that turn stored cell values into display text. An unknown value gives ""."""

import math
import os
from datetime import UTC, datetime, timedelta

from mediatable.utils.files import decode_for_display

SECONDS_PER_DAY = 86_400
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def timestamp_to_datetime(seconds: float) -> datetime:
    """Convert a date column's value, `seconds` since 1970 on the local clock, to a datetime."""
    return EPOCH + timedelta(seconds=float(seconds))


def format_text(text: bytes) -> str:
    """Format a text cell on one line, with commas between the items of a list."""
    return decode_for_display(text).replace("\n", ", ")


def format_base_name(directory: bytes) -> str:
    """Format the last component of `directory`, or all of it for a root."""
    return format_text(os.path.basename(directory) or directory)


def format_display_name(name: bytes, origin: bytes, title: bytes, seconds: float) -> str:
    """Format a row's `name`, followed by the start time `seconds` if it is a video shot.

    A download (non-empty `origin`) has a generated file name, so its `title` is used instead.
    """
    return f"{decode_for_display((origin and title) or name)} {format_timecode(seconds)}".rstrip()


def format_date(seconds: float) -> str:
    """Format a timestamp as an ISO date."""
    return "" if math.isnan(seconds) else timestamp_to_datetime(seconds).date().isoformat()


def format_date_time(seconds: float) -> str:
    """Format a timestamp as an ISO date and a time in minutes."""
    if math.isnan(seconds):
        return ""
    return timestamp_to_datetime(seconds).isoformat(" ", "minutes")[:16]


def format_timecode(seconds: float) -> str:
    """Format a position in a video as minutes, seconds and tenths."""
    if math.isnan(seconds):
        return ""
    return f"{int(seconds // 60)}:{int(seconds % 60 * 10) / 10:04.1f}"


def format_number(value: float) -> str:
    """Format `value` with at most one decimal."""
    return "" if math.isnan(value) else f"{round(float(value), 1):g}"


def to_percentage(score: float) -> int:
    """Convert a probability to a whole percentage from 0 to 100."""
    return min(max(round(100 * score), 0), 100)


def format_score(score: float) -> str:
    """Format a probability as a percentage."""
    return "" if math.isnan(score) else f"{to_percentage(score)}%"


def format_dimensions(width: int, height: int) -> str:
    """Format a picture's size in pixels. A `width` of 0 is unknown."""
    return f"{width}×{height}" if width else ""


def format_rating(rating: float) -> str:
    """Format an XMP rating as stars. A negative `rating` means rejected."""
    if math.isnan(rating):
        return ""
    return "Rejected" if rating < 0 else "★" * round(rating)
