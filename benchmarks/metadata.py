"""Agreement with exiftool on ordinary files, and the speed of reading metadata beside it.

    python -m benchmarks.metadata DIRECTORY...

The directories are checkouts of drewnoakes/metadata-extractor-images and ianare/exif-samples.
"""

import argparse
import json
import math
import os
import re
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from benchmarks.harness import format_milliseconds, make_loop, measure_interleaved, print_row
from mediatable.media.capture_dates import DatePrecision
from mediatable.media.formats import has_picture_extension
from mediatable.media.metadata import Metadata, read_embedded_metadata, read_file_metadata
from mediatable.media.metadata.towns import find_town
from mediatable.utils.cell_formats import timestamp_to_datetime

CORRUPT_SET_PATTERN = re.compile(r"fuzz|crash|corrupt|invalid|ImageTestSuite|PngSuite|bmpsuite")
DATE_TAGS = [
    *("ExifIFD:DateTimeOriginal", "IFD0:DateTimeOriginal", "ExifIFD:CreateDate"),
    *("XMP-exif:DateTimeOriginal", "XMP-photoshop:DateCreated", "DateTimeCreated"),
    *("IPTC:DateCreated", "CreationDate", "CreationDateValue", "ContentCreateDate"),
    *("DateTimeOriginal", "RIFF:DateCreated"),
]
FALLBACK_DATE_TAGS = [
    "XMP-xmp:CreateDate",
    "XMP-exif:DateTimeDigitized",
    "DigitalCreationDateTime",
    "CreationTime",
    "CreateDate",
]
DATE_DIGITS = dict(zip(DatePrecision, (0, 4, 6, 8, 14), strict=True))
KEYWORD_TAGS = ["Subject", "HierarchicalSubject", "TagsList", "XPKeywords", "Keywords", "Category"]
OTHER_TAGS = [
    *("Make", "Model", "XML:DeviceManufacturer", "DeviceModelName", "Rating", "RatingPercent"),
    *("GPSLatitude", "GPSLongitude", "GPSLongitudeRef"),
]
SPEED_TAGS = [
    *("DateTimeOriginal", "CreateDate", "DateCreated", "CreationDate", "Make", "Model", "Rating"),
    *("Subject", "HierarchicalSubject", "Keywords", "Title", "Artist", "Creator", "Description"),
    *("LensModel", "FocalLength", "FNumber", "ExposureTime", "ISO", "GPSLatitude", "GPSLongitude"),
    *("GPSLatitudeRef", "GPSLongitudeRef", "GPSCoordinates"),
]
POSITION_TOLERANCE_DEGREES = 1e-4

type Record = dict[str, Any]


def list_ordinary_files(directories: Sequence[Path]) -> list[bytes]:
    return sorted(
        bytes(path)
        for directory in directories
        for path in directory.rglob("*")
        if has_picture_extension(os.fsencode(path.name))
        and not CORRUPT_SET_PATTERN.search(str(path.relative_to(directory)))
    )


def run_exiftool(paths: Sequence[bytes], *options: str) -> bytes:
    command = ["exiftool", "-json", "-n", "-q", "-q", *options, "-@", "-"]
    return subprocess.run(command, input=b"\n".join(paths), capture_output=True).stdout


def iterate_values(record: Record, *tags: str) -> Iterator[str]:
    """Yield the non-blank values of `tags`, each of which is a name with an optional group."""
    for tag in tags:
        for key, value in record.items():
            if key == tag or key.endswith(f":{tag}"):
                texts = map(str, value if isinstance(value, list) else [value])
                yield from filter(None, (" ".join(text.split()) for text in texts))


def get_expected_date(record: Record) -> str:
    """Return the digits of exiftool's date, as written, in the order of docs/metadata.md."""

    def list_dates(tags: list[str]) -> list[str]:
        dates = []
        for text in iterate_values(record, *tags):
            if match := re.match(r"[12]\d{3}(\D\d\d){0,2}([ T]\d\d(:\d\d){1,2})?(?!\d)", text):
                digits = re.sub(r"\D", "", match[0])
                digits = digits[:4] if digits[4:6] == "00" else digits
                dates.append(digits.ljust(14, "0") if len(digits) > 8 else digits)
        return dates

    dates, fallbacks = list_dates(DATE_TAGS), list_dates(FALLBACK_DATE_TAGS)
    best = next((date for date in dates if len(date) == 14), [*dates, *fallbacks, ""][0])
    return max((date for date in [best, *fallbacks] if date.startswith(best)), key=len)


def format_date(metadata: Metadata) -> str:
    if math.isnan(metadata.taken):
        return ""
    digits = f"{timestamp_to_datetime(metadata.taken):%Y%m%d%H%M%S}"
    return digits[: DATE_DIGITS[metadata.taken_precision]]


def is_same_instant(metadata: Metadata, expected: str, record: Record) -> bool:
    """Return whether a video's date is exiftool's, which is in UTC, in the position's time zone."""
    if math.isnan(metadata.latitude + metadata.taken) or "QuickTime:CreateDate" not in record:
        return False
    town = find_town(metadata.latitude, metadata.longitude)
    local_time = timestamp_to_datetime(metadata.taken).replace(
        tzinfo=town and ZoneInfo(town.time_zone)
    )
    return f"{local_time.astimezone(UTC):%Y%m%d%H%M%S}" == expected


def get_expected_camera(record: Record) -> str:
    make = next(iterate_values(record, "IFD0:Make", "Make", "XML:DeviceManufacturer"), "")
    make = {"259": "Panasonic", "264": "Sony", "4113": "Canon"}.get(make, make)  # AVCHD's codes.
    model = next(iterate_values(record, "IFD0:Model", "Model", "DeviceModelName"), "")
    return (
        model
        if make and model.lower().startswith(make.lower().split()[0])
        else f"{make} {model}".strip()
    )


def get_expected_rating(record: Record) -> float:
    """Return the stars. Cameras write 0 for no rating, so the two are not distinguished."""
    for text in iterate_values(record, "XMP-xmp:Rating", "IFD0:Rating", "Rating"):
        return float(text)
    percent = float(next(iterate_values(record, "RatingPercent"), 0))
    return percent and round(percent / 25) + 1


def get_expected_keywords(record: Record) -> set[str]:
    texts = [
        *iterate_values(record, "XMP-dc:Subject", "HierarchicalSubject"),
        *(text.replace("/", "|") for text in iterate_values(record, "TagsList")),
    ] or list(iterate_values(record, "IPTC:Keywords"))
    texts += [text.replace(";", "|") for text in iterate_values(record, "XPKeywords")]
    tags = ("UserData:Keywords", "Keys:Keywords", "Microsoft:Category")
    texts += [text.replace(",", "|") for text in iterate_values(record, *tags)]
    levels = (
        level for text in texts if not text.startswith("darktable|") for level in text.split("|")
    )
    return set(filter(None, map(str.strip, levels)))


def get_expected_position(record: Record) -> tuple[float, ...]:
    for group in ("Composite", "XMP-exif", "FLIR"):
        with suppress(KeyError, ValueError):
            position = tuple(
                float(record[f"{group}:GPS{axis}"]) for axis in ("Latitude", "Longitude")
            )
            if record.get(f"{group}:GPSLongitudeRef") == "W":
                position = position[0], -abs(position[1])
            if any(position):
                return position
    return ()


def compare_fields(metadata: Metadata, record: Record) -> Iterator[tuple[str, Any, Any, bool]]:
    """Yield each field's name, our value, exiftool's, and whether they agree."""
    actual, expected = format_date(metadata), get_expected_date(record)
    yield (
        "date",
        actual,
        expected,
        actual == expected or is_same_instant(metadata, expected, record),
    )
    rating = 0 if math.isnan(metadata.rating) else metadata.rating
    for field, actual, expected in (
        ("camera", metadata.camera, get_expected_camera(record)),
        ("rating", rating, get_expected_rating(record)),
        ("keywords", set(metadata.keywords), get_expected_keywords(record)),
    ):
        yield field, actual, expected, actual == expected
    position = () if math.isnan(metadata.latitude) else (metadata.latitude, metadata.longitude)
    expected = get_expected_position(record)
    is_close = (
        len(position) == len(expected)
        and math.dist(position, expected) < POSITION_TOLERANCE_DEGREES
    )
    yield "GPS", position, expected, is_close


def report_agreement(paths: Sequence[bytes]) -> None:
    tags = dict.fromkeys(DATE_TAGS + FALLBACK_DATE_TAGS + KEYWORD_TAGS + OTHER_TAGS)
    records = json.loads(run_exiftool(paths, "-a", "-G1", *(f"-{tag}" for tag in tags)))
    outcomes: dict[str, list[bool]] = {}
    file_count = 0
    for record in records:
        path = os.fsencode(record["SourceFile"])
        comparisons = list(compare_fields(read_embedded_metadata(path), record))
        file_count += all(agrees for *_, agrees in comparisons)
        for field, actual, expected, agrees in comparisons:
            if actual or expected:
                outcomes.setdefault(field, []).append(agrees)
            if not agrees:
                print(f"{record['SourceFile']}: {field} is {actual!r}; exiftool has {expected!r}")
    print_row("field", "files in which either finds it", "agree")
    for field, results in outcomes.items():
        print_row(field, f"{len(results)}", f"{sum(results)} ({sum(results) / len(results):.1%})")
    print_row("all five", f"{len(records)}", f"{file_count} ({file_count / len(records):.1%})")


def report_speed(paths: Sequence[bytes], round_count: int) -> None:
    """Time both readers. `-fast2` skips maker notes and stops early, so it finds less than ours."""
    options = ["-fast2", "-e", *(f"-{tag}" for tag in SPEED_TAGS)]
    seconds = measure_interleaved(
        {
            "exiftool -fast2": lambda: run_exiftool(paths, *options),
            "MediaTable": make_loop(read_file_metadata, paths),
        },
        round_count,
    )
    print_row("reader", f"{len(paths)} files", "each", "speed relative to exiftool")
    for name, duration in seconds.items():
        times = map(format_milliseconds, (duration, duration / len(paths)))
        print_row(name, *times, f"{seconds['exiftool -fast2'] / duration:.1f}×")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", nargs="+", type=Path)
    parser.add_argument("--rounds", type=int, default=3, help="of timing; 0 skips it")
    arguments = parser.parse_args()
    os.environ["TZ"] = "UTC"  # exiftool prints a movie header's time unconverted.
    time.tzset()
    paths = list_ordinary_files(arguments.directories)
    report_agreement(paths)
    if arguments.rounds:
        report_speed(paths, arguments.rounds)


if __name__ == "__main__":
    main()
