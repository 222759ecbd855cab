"""All the metadata that a file embeds, as one XMP packet."""

import re
from contextlib import suppress
from fractions import Fraction

from lxml import etree

from mediatable.errors import MediaTableError
from mediatable.media.bucket_keywords import (
    add_own_keywords,
    adopt_added_keywords,
    get_all_keywords,
)
from mediatable.media.capture_dates import DatePrecision, DateSource
from mediatable.media.metadata import clean_text, read_embedded_metadata, read_file_metadata
from mediatable.media.metadata.collector import MAX_KEYWORDS, Collector, Layer
from mediatable.media.metadata.containers import FFMPEG_FORMATS, collect_embedded
from mediatable.media.metadata.dates import CaptureDate, parse_date
from mediatable.media.xmp import NAMESPACES, Xmp
from mediatable.media.xmp_mapping import (
    Properties,
    add_exif_properties,
    add_properties,
    format_coordinate,
    format_date,
    map_iptc,
)

CAPTURE_DATE = "exif:DateTimeOriginal"
TEXT_PROPERTIES = {
    "make": "tiff:Make",
    "model": "tiff:Model",
    "title": "dc:title",
    "caption": "dc:description",
    "owner": "dc:creator",
    "rights": "dc:rights",
    "lens": "aux:Lens",
    "town": "photoshop:City",
    "country": "photoshop:Country",
}
RATIONAL_PROPERTIES = {
    "focal_length": "exif:FocalLength",
    "aperture": "exif:FNumber",
    "exposure": "exif:ExposureTime",
}
ISO_DATE_PATTERN = re.compile(r"\d{4}(-\d\d){0,2}(T\d\d:\d\d(:\d\d(\.\d+)?)?([-+]\d\d:\d\d)?)?")
LONG_HISTORIES = etree.XPath(
    "*/*[self::xmpMM:* or self::xmpTPg:* or self::photoshop:*][.//rdf:li[10][* or @*]]",
    namespaces=NAMESPACES,
)
"""Editors' records with an array of ten or more structures, which darktable 4.2 cannot save."""
IPTC_COMPARED_LENGTH = 32
DARKTABLE_TAG_PREFIX = f"{{{NAMESPACES['darktable']}}}"


def read_initial_xmp(path: bytes) -> Xmp:
    """Return the XMP inside `path`, completed from its IPTC, EXIF and other tags.

    Raises OSError. Some video formats load FFmpeg; see `needs_decoder`.
    """
    xmp = Xmp()
    with open(path, "rb") as file:
        collector = collect_embedded(path, file)
        for packet in collector.xmp_packets:
            with suppress(MediaTableError):
                xmp.add_missing_properties(Xmp(packet), ["xmpNote:HasExtendedXMP"])
        adopt_added_keywords(xmp)  # The file may be a copy that another library exported.
        metadata, date = read_embedded_metadata(path, file), None
        if metadata.taken_source == DateSource.VIDEO_HEADER:
            # It is in UTC, and the name or the position may tell the local time.
            date = CaptureDate(int(read_file_metadata(path, file).taken))
        elif metadata.taken_precision:
            date = CaptureDate(int(metadata.taken), metadata.taken_precision)
        date_text = xmp.get_value(CAPTURE_DATE) or ""
        if date and not (ISO_DATE_PATTERN.fullmatch(date_text) and parse_date(date_text) == date):
            # In a sidecar it would override the better date, or darktable would blank it.
            xmp.remove_property(CAPTURE_DATE)
        add_properties(xmp, map_iptc(collector.iptc_texts))
        add_exif_properties(xmp, collector.tiffs)
    add_properties(xmp, _map_values(collector))
    if date:
        name = CAPTURE_DATE if date.precision == DatePrecision.SECOND else "photoshop:DateCreated"
        add_properties(xmp, {name: [format_date(date)]})
    add_own_keywords(xmp, metadata.keywords)
    add_own_keywords(xmp, _select_iptc_keywords(collector, get_all_keywords(xmp)))
    return xmp


def needs_decoder(path: bytes) -> bool:
    """Return whether `read_initial_xmp` would load FFmpeg for `path`."""
    with open(path, "rb", buffering=0) as file:
        return file.read(4) in FFMPEG_FORMATS


def _select_iptc_keywords(collector: Collector, known_keywords: set[str]) -> list[str]:
    """Return the IPTC keywords that are not `known_keywords`, truncated or in a lossy encoding."""

    def make_key(keyword: str) -> bytes:
        return keyword.encode("ascii", "ignore").replace(b"?", b"")[:IPTC_COMPARED_LENGTH]

    known_keys = set(map(make_key, known_keywords))
    keywords = map(clean_text, collector.keywords.get(Layer.IPTC, ())[:MAX_KEYWORDS])
    return [keyword for keyword in keywords if keyword and make_key(keyword) not in known_keys]


def _map_values(collector: Collector) -> Properties:
    """Return the properties for the fields that `collector` found in any kind of tag."""
    values = collector.values
    properties: Properties = {name: [values.get(key, "")] for key, name in TEXT_PROPERTIES.items()}
    for key in RATIONAL_PROPERTIES.keys() & values.keys():
        ratio = Fraction(values[key]).limit_denominator().as_integer_ratio()
        properties[RATIONAL_PROPERTIES[key]] = ["/".join(map(str, ratio))]
    if "iso" in values:
        properties["exif:ISOSpeedRatings"] = [f"{values['iso']:.0f}"]
    if "rating" in values:
        properties["xmp:Rating"] = [f"{values['rating']:g}"]
    if "position" in values:
        properties["exif:GPSLatitude"] = [format_coordinate(values["position"][0], "NS")]
        properties["exif:GPSLongitude"] = [format_coordinate(values["position"][1], "EW")]
    return dict(sorted(properties.items()))


def remove_pixel_properties(xmp: Xmp) -> None:
    """Remove how the pixels were made. A sidecar would apply the orientation and edits again."""
    xmp.remove_property("tiff:Orientation")
    # darktable stores text under this name, and cannot save a sidecar that has the structure.
    xmp.remove_property("xmpMM:DerivedFrom")
    for element in LONG_HISTORIES(xmp.rdf_element):
        element.getparent().remove(element)
    for tag in xmp.get_property_tags():
        if tag.startswith(DARKTABLE_TAG_PREFIX) and not tag.endswith("}colorlabels"):
            xmp.remove_property(tag.replace(DARKTABLE_TAG_PREFIX, "darktable:"))
