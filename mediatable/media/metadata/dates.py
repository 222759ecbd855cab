"""Parsing capture dates, and selecting one of a picture's several."""

import math
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, tzinfo
from enum import IntEnum, auto
from typing import NamedTuple

from mediatable.media.capture_dates import DatePrecision, DateSource
from mediatable.utils.cell_formats import SECONDS_PER_DAY, timestamp_to_datetime

MIN_YEAR, MAX_YEAR = 1000, 2199
MAX_DATE_LENGTH = 64
PATH_SEPARATOR = os.fsencode(os.sep)
EPOCH_ORDINAL = date(1970, 1, 1).toordinal()
MAX_TIMESTAMP = (date(MAX_YEAR, 12, 31).toordinal() - EPOCH_ORDINAL) * SECONDS_PER_DAY
MAX_ZONE_DIFFERENCE_SECONDS = 26 * 3600

DATE_PATTERN = re.compile(
    r"(\d{4})(?:[-:/.] ?(\d\d?)(?:[-:/.] ?(\d\d?))?|(\d\d)(\d\d))?"
    r"(?:(?:[-T:_/]|/? +)(\d\d?)(?:[:.]|(?=\d\d)) ?(\d\d?)(?:[:.]? ?(\d\d?))?|(?![\d/]))",
    re.ASCII,
)
NAME_DATE_PATTERN = re.compile(
    rb"(?<!\d)((?:19|20)\d\d)([-_. ]?)(0[1-9]|1[0-2])\2([0-3]\d)"
    rb"(?:(?:[-_ T.]| at | um | - )?([012]\d|\d(?=\.))([-_.:h ]?)([0-5]\d)(?:\6|m)([0-5]\d)"
    rb"(?:\d{3})?(?:(?: |\xe2\x80\xaf)?([AP]M))?)?(?!\d)"
)
IDENTIFIER_PATTERN = re.compile(
    rb"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}|[0-9a-f]{20}|\d+_\d+_\d+_[no]\.|^\d+_(?=\d*[a-f])[0-9a-f]{10}[._]",
    re.I,
)
"""UUIDs, hashes, and Facebook's and Flickr's names, whose digits may form a date by chance."""


class DateTag(IntEnum):
    """The tags that hold a date, in order of precedence."""

    SIDECAR = auto()
    EXIF_ORIGINAL = auto()
    EXIF_DIGITIZED = auto()
    XMP_ORIGINAL = auto()
    XMP_CONTENT_CREATED = auto()
    IPTC_CREATED = auto()
    RAW = auto()
    VIDEO = auto()
    # The rest may date the file rather than the capture, so they never contradict an earlier tag.
    XMP_FILE_CREATED = auto()
    SIDECAR_FILE_CREATED = auto()
    IPTC_DIGITIZED = auto()
    PNG = auto()
    VIDEO_HEADER = auto()
    TAKEOUT = auto()
    SIDECAR_COPY = auto()
    FILE_NAME = auto()


SOURCES = {
    DateTag.SIDECAR: DateSource.SIDECAR,
    DateTag.EXIF_ORIGINAL: DateSource.EXIF_ORIGINAL,
    DateTag.EXIF_DIGITIZED: DateSource.EXIF_DIGITIZED,
    DateTag.XMP_ORIGINAL: DateSource.XMP,
    DateTag.XMP_CONTENT_CREATED: DateSource.XMP,
    DateTag.IPTC_CREATED: DateSource.IPTC,
    DateTag.RAW: DateSource.RAW,
    DateTag.VIDEO: DateSource.VIDEO,
    DateTag.XMP_FILE_CREATED: DateSource.XMP,
    DateTag.SIDECAR_FILE_CREATED: DateSource.SIDECAR,
    DateTag.IPTC_DIGITIZED: DateSource.IPTC,
    DateTag.PNG: DateSource.PNG,
    DateTag.VIDEO_HEADER: DateSource.VIDEO_HEADER,
    DateTag.TAKEOUT: DateSource.TAKEOUT,
    DateTag.SIDECAR_COPY: DateSource.SIDECAR,
    DateTag.FILE_NAME: DateSource.FILE_NAME,
}


class CaptureDate(NamedTuple):
    """The start of a period of length `precision`, in `seconds` since 1970."""

    seconds: int
    precision: DatePrecision = DatePrecision.SECOND
    is_utc: bool = False
    """Whether the file gives it in UTC, so that the camera's local time can only be estimated."""

    def to_local_time(self, time_zone: tzinfo | None) -> CaptureDate:
        """Shift a date that `is_utc` to `time_zone`, or to that of this computer if it is None."""
        if self.is_utc and self.seconds > 0:
            offset = timestamp_to_datetime(self.seconds).astimezone(time_zone).utcoffset()
            return (
                self._replace(seconds=self.seconds + int(offset.total_seconds()))
                if offset
                else self
            )
        return self

    def is_refined_by(self, other: CaptureDate) -> bool:
        """Return whether `other` is a more precise date within this period.

        Midnight counts as a whole day, because programs write it for a date that has no time.
        """
        if self.seconds % SECONDS_PER_DAY:
            return False
        precision = min(self.precision, DatePrecision.DAY)
        return (
            other.precision > precision
            and other[:2] != self[:2]
            and _split_date(other.seconds)[:precision] == _split_date(self.seconds)[:precision]
        )


def _split_date(seconds: int) -> tuple[int, int, int]:
    day = date.fromordinal(EPOCH_ORDINAL + seconds // SECONDS_PER_DAY)
    return day.year, day.month, day.day


def make_date(year: int, month: int, day: int, *time_of_day: int) -> CaptureDate | None:
    """Return the date, or None if it is invalid. A `month` or `day` of 0 is unknown.

    `time_of_day` is the hour, minute and second. It is dropped if it is invalid.
    """
    if not MIN_YEAR <= year <= MAX_YEAR:
        return None
    try:
        day_count = date(year, month or 1, (month and day) or 1).toordinal() - EPOCH_ORDINAL
    except ValueError:
        return None
    seconds = day_count * SECONDS_PER_DAY
    if not (month and day):
        return CaptureDate(seconds, DatePrecision.MONTH if month else DatePrecision.YEAR)
    if time_of_day:
        hour, minute, second = time_of_day
        if hour <= 24 and minute < 60 and second <= 60:
            # Some phones write the hour after midnight as 24, with the right day.
            return CaptureDate(seconds + hour % 24 * 3600 + minute * 60 + second)
    return CaptureDate(seconds, DatePrecision.DAY)


def make_date_from_timestamp(seconds: int, is_utc: bool) -> CaptureDate | None:
    """Return the date at `seconds` since 1970, or None for the value of an unset clock."""
    return CaptureDate(seconds, is_utc=is_utc) if 0 < seconds < MAX_TIMESTAMP else None


def parse_date(text: str) -> CaptureDate | None:
    """Parse `text`, a year-first date or one with the month's name. Return None if it is invalid.

    The time is taken as written: an offset is ignored, and `Z` only sets `is_utc`.
    """
    text = text.strip()[:MAX_DATE_LENGTH]
    if match := DATE_PATTERN.match(text):
        year, month, day, compact_month, compact_day, hour, minute, second = match.groups()
        time_of_day = (int(hour), int(minute), int(second or 0)) if hour else ()
        parsed = make_date(
            int(year), int(month or compact_month or 0), int(day or compact_day or 0), *time_of_day
        )
        return parsed._replace(is_utc=True) if parsed and hour and text[-1] == "Z" else parsed
    if not text[-1:].isalnum():
        return None
    from email.utils import parsedate

    # AVI uses the format of `asctime`, and PNG that of RFC 1123.
    has_time = ":" in text
    if fields := parsedate(text if has_time else f"{text} 00:00"):
        with suppress(OverflowError):
            return make_date(*fields[: 6 if has_time else 3])
    return None


def parse_timestamp(text: object) -> float:
    """Parse `text`, a date with an optional time, into seconds since 1970.

    A time zone is ignored. Invalid text gives NaN.
    """
    return float(parsed.seconds) if (parsed := parse_date(str(text))) else math.nan


def parse_name_date(path: bytes) -> CaptureDate | None:
    """Return the first year-first date in the file name of `path` that is not in the future."""
    name = path.rpartition(PATH_SEPARATOR)[2]
    if not NAME_DATE_PATTERN.search(name) or IDENTIFIER_PATTERN.search(name):
        return None
    for match in NAME_DATE_PATTERN.finditer(name):
        year, separator, month, day, hour, _, minute, second, meridiem = match.groups()
        # Eight bare digits are often a serial number. No camera named files that way before 1990.
        if not int(day) or (not separator and int(year) < 1990):
            continue
        hours = int(hour) % 12 + 12 * (meridiem == b"PM") if meridiem else int(hour or 0)
        time_of_day = (hours, int(minute), int(second)) if hour else ()
        parsed = make_date(int(year), int(month), int(day), *time_of_day)
        if parsed and parsed.seconds < datetime.now(UTC).timestamp() + SECONDS_PER_DAY:
            return parsed._replace(is_utc=bool(hour) and name.startswith(b"PXL_"))
    return None


def select_date(dates: Mapping[DateTag, CaptureDate]) -> tuple[CaptureDate, DateSource]:
    """Return the best of `dates`, which is not empty, and its source."""
    best_tag, *other_tags = sorted(dates)
    for tag in other_tags:
        best, other = dates[best_tag], dates[tag]
        if (
            best.is_refined_by(other)
            or (tag <= DateTag.VIDEO and best.precision < other.precision == DatePrecision.SECOND)
            # A sidecar usually repeats the file's own date.
            or (best_tag == DateTag.SIDECAR and best == other and SOURCES[tag].is_embedded)
            # Phones name a video by the local time, which they store nowhere in it.
            or (
                (best_tag, tag) == (DateTag.VIDEO_HEADER, DateTag.FILE_NAME)
                and (best.is_utc, other.is_utc) == (True, False)
                and other.precision == DatePrecision.SECOND
                and abs(other.seconds - best.seconds) < MAX_ZONE_DIFFERENCE_SECONDS
            )
        ):
            best_tag = tag
    return dates[best_tag], SOURCES[best_tag]
