"""The textual tags of video containers."""

import re

from mediatable.media.metadata.collector import Collector, Layer
from mediatable.media.metadata.dates import DateTag, parse_date

KEY_PREFIXES = ("com.apple.quicktime.", "com.android.", "com.xiaomi.product.")
FIELDS = {
    "make": "make",
    "manufacturer": "make",
    "model": "model",
    "camera.lens_model": "lens",
    "content.identifier": "content_identifier",
    "title": "title",
    "displayname": "title",
    "author": "owner",
    "artist": "owner",
    "description": "caption",
    "copyright": "rights",
    "rating.user": "rating",
}
DATE_TAGS = {
    "creationdate": DateTag.VIDEO,
    "date": DateTag.VIDEO,
    "date_recorded": DateTag.VIDEO,
    "creation_time": DateTag.VIDEO_HEADER,
    "modification_date": DateTag.VIDEO_HEADER,  # MXF's only date.
}
POSITION_PATTERN = re.compile(r"([-+]\d+\.?\d*)" * 2)


def add_video_tag(collector: Collector, key: str, text: str) -> None:
    """Add the tag `key`, as Apple, Android or FFmpeg names it, with the value `text`."""
    key = key.lower()
    for prefix in KEY_PREFIXES:
        key = key.removeprefix(prefix)
    if key in FIELDS:
        collector.add_value(Layer.CONTAINER, FIELDS[key], text)
    elif key in DATE_TAGS:
        collector.add_date(DATE_TAGS[key], parse_date(text))
    elif key == "keywords":
        collector.add_keywords(Layer.CONTAINER, re.split("[,;]", text))
    elif key in ("location", "location.iso6709") and (match := POSITION_PATTERN.match(text[:64])):
        position = _parse_coordinate(match[1], 2), _parse_coordinate(match[2], 3)
        collector.add_value(Layer.CONTAINER, "position", position)


def _parse_coordinate(text: str, degree_digits: int) -> float:
    """Parse ISO 6709, where two digits each for minutes and seconds may follow the degrees."""
    digits, _, fraction = text[1:].partition(".")
    degrees, unit = 0.0, 1
    while len(digits) > degree_digits + 1:
        degrees += int(digits[:degree_digits]) / unit
        digits, degree_digits, unit = digits[degree_digits:], 2, unit * 60
    degrees += float(f"{digits}.{fraction}") / unit
    return -degrees if text[0] == "-" else degrees
