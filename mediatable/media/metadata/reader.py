"""Merging a picture's embedded metadata with that of its sidecars and its name."""

import math
import re
from contextlib import suppress
from datetime import tzinfo
from typing import TYPE_CHECKING, BinaryIO

from mediatable.media.capture_dates import DateSource
from mediatable.media.metadata.collector import MAX_KEYWORDS, Collector, Layer
from mediatable.media.metadata.containers import collect_embedded
from mediatable.media.metadata.dates import (
    CaptureDate,
    DateTag,
    parse_name_date,
    select_date,
)
from mediatable.media.metadata.fields import EMPTY_METADATA, Metadata
from mediatable.media.metadata.takeout import read_takeout
from mediatable.media.metadata.text import clean_text
from mediatable.media.metadata.xmp_fields import read_xmp_fields
from mediatable.media.sidecar_paths import find_sidecars, get_sidecar_paths
from mediatable.media.sidecars import load_sidecars, read_sidecars

if TYPE_CHECKING:
    from mediatable.media.metadata.towns import Town

LOCAL_CLOCK_MAKE_PATTERN = re.compile(
    "canon|casio|fujifilm|gopro|(eastman )?kodak|(konica )?minolta|leica|nikon|olympus|om digital"
    "|panasonic|pentax|ricoh|sanyo|sigma",
    re.IGNORECASE,
)
"""The makers whose cameras may write local time in a movie header, which should be in UTC."""


def read_file_metadata(path: bytes, file: BinaryIO | None = None) -> Metadata:
    """Return the metadata in `path`, its sidecars, its Google Takeout record and its name.

    `file` is `path` if that is open already, and keeps its position. Invalid metadata is ignored.
    Raises OSError if `path` cannot be read.
    """
    collector = collect_embedded(path, file)
    sidecar_paths, may_have_json = find_sidecars(path)
    if sidecar_paths:
        _collect_sidecars(collector, path)
    if may_have_json:
        read_takeout(collector, path)
    collector.add_date(DateTag.FILE_NAME, parse_name_date(path))
    return build_metadata(collector, with_location=True)


def read_embedded_metadata(path: bytes, file: BinaryIO | None = None) -> Metadata:
    """Return only the metadata inside `path`, like `read_file_metadata` but with no `location`."""
    return build_metadata(collect_embedded(path, file))


def read_sidecar_orientation(path: bytes) -> int:
    """Return the EXIF orientation with which a sidecar overrides that of `path`, or 0."""
    if not (sidecar_paths := get_sidecar_paths(path)):
        return 0
    collector = Collector()
    for sidecar in load_sidecars(sidecar_paths, skip_invalid=True):
        if not sidecar.is_copy:
            read_xmp_fields(collector, sidecar.xmp.rdf_element, Layer.SIDECAR)
    return int(collector.values.get("orientation", 0))


def _collect_sidecars(collector: Collector, path: bytes) -> None:
    taken = _select_local_date(collector)[0].seconds if collector.dates else 0
    overriding, supplementary = read_sidecars(path, taken)
    for xmp in overriding:
        read_xmp_fields(collector, xmp.rdf_element, Layer.SIDECAR)
    for xmp in supplementary:
        read_xmp_fields(collector, xmp.rdf_element, Layer.SIDECAR_COPY)


def build_metadata(collector: Collector, with_location: bool = False) -> Metadata:
    """Return the values of `collector`. `with_location` looks up the town at its position."""
    if not (collector.values or collector.dates or collector.keywords):
        return EMPTY_METADATA
    values = dict(collector.values)
    values["camera"] = _format_camera(values.pop("make", ""), values.pop("model", ""))
    values["latitude"], values["longitude"] = values.pop("position", (math.nan, math.nan))
    written_names = values.pop("town", ""), values.pop("country", "")
    if with_location:
        names = town[:2] if (town := _find_town(collector)) else written_names
        values["location"] = ", ".join(dict.fromkeys(filter(None, names)))
    if collector.dates:
        date, values["taken_source"] = _select_local_date(collector)
        values["taken"], values["taken_precision"] = float(date.seconds), date.precision
    if collector.keywords:
        values["keywords"], values["hierarchical_keywords"] = _merge_keywords(collector.keywords)
    return Metadata(**values)


def _format_camera(make: str, model: str) -> str:
    includes_make = model.lower().startswith(make.lower().partition(" ")[0])
    return (model if includes_make else f"{make} {model}").strip()


def _find_town(collector: Collector) -> Town | None:
    if "position" not in collector.values:
        return None
    from mediatable.media.metadata.towns import find_town

    return find_town(*collector.values["position"])


def _select_local_date(collector: Collector) -> tuple[CaptureDate, DateSource]:
    """Select a date, and convert one in UTC to the time at the position, or on this computer."""
    dates = collector.dates
    if not any(date.is_utc for date in dates.values()):
        return select_date(dates)
    time_zone: tzinfo | None = None
    if town := _find_town(collector):
        from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

        with suppress(ZoneInfoNotFoundError):
            time_zone = ZoneInfo(town.time_zone)
    if DateTag.VIDEO_HEADER in dates and LOCAL_CLOCK_MAKE_PATTERN.match(
        collector.values.get("make", "")
    ):
        dates = dates | {DateTag.VIDEO_HEADER: dates[DateTag.VIDEO_HEADER]._replace(is_utc=False)}
    return select_date({tag: date.to_local_time(time_zone) for tag, date in dates.items()})


def _merge_keywords(layers: dict[Layer, list[str]]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the flat and the hierarchical keywords, from the keywords of each of `layers`."""
    if Layer.SIDECAR in layers:
        ignored = set(layers) - {Layer.SIDECAR, Layer.SIDECAR_COPY}
    else:  # IPTC holds a copy of XMP's keywords, truncated and in an unknown encoding.
        ignored = {Layer.IPTC} if layers.get(Layer.XMP) else set()
    texts = dict.fromkeys(
        text for layer in sorted(layers.keys() - ignored) for text in layers[layer]
    )
    paths = [
        [level for level in map(clean_text, text.split("|", MAX_KEYWORDS)) if level]
        for text in list(texts)[:MAX_KEYWORDS]
    ]
    flat_keywords = dict.fromkeys(level for path in paths for level in path)
    hierarchical_keywords = dict.fromkeys("|".join(path) for path in paths if len(path) > 1)
    return tuple(flat_keywords)[:MAX_KEYWORDS], tuple(hierarchical_keywords)
