"""The fields of XMP, embedded or in a sidecar."""

import re
from collections.abc import Iterator
from contextlib import suppress

from mediatable.media.bucket_keywords import PREDICTED_ROOT, remove_predicted_keywords
from mediatable.media.metadata.collector import PARSE_ERRORS, Collector, Layer
from mediatable.media.metadata.dates import DateTag, parse_date
from mediatable.media.xmp import XML_LANG, Xmp
from mediatable.utils.xml import Element

RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
DC = "{http://purl.org/dc/elements/1.1/}"
XMP = "{http://ns.adobe.com/xap/1.0/}"
EXIF = "{http://ns.adobe.com/exif/1.0/}"
EXIF_EXTENSION = "{http://cipa.jp/exif/1.0/}"
EXIF_AUXILIARY = "{http://ns.adobe.com/exif/1.0/aux/}"
TIFF = "{http://ns.adobe.com/tiff/1.0/}"
PHOTOSHOP = "{http://ns.adobe.com/photoshop/1.0/}"

FIELDS = {
    f"{TIFF}Make": "make",
    f"{TIFF}Model": "model",
    f"{XMP}Rating": "rating",
    f"{DC}title": "title",
    f"{DC}description": "caption",
    f"{DC}rights": "rights",
    f"{PHOTOSHOP}City": "town",
    f"{PHOTOSHOP}Country": "country",
    f"{EXIF_EXTENSION}LensModel": "lens",
    f"{EXIF_AUXILIARY}Lens": "lens",
    f"{EXIF}FocalLength": "focal_length",
    f"{EXIF}FNumber": "aperture",
    f"{EXIF}ExposureTime": "exposure",
    f"{EXIF_EXTENSION}PhotographicSensitivity": "iso",
    f"{EXIF}ISOSpeedRatings": "iso",
}
DATES = {
    f"{EXIF}DateTimeOriginal": (DateTag.XMP_ORIGINAL, DateTag.SIDECAR),
    f"{PHOTOSHOP}DateCreated": (DateTag.XMP_CONTENT_CREATED, DateTag.SIDECAR),
    f"{XMP}CreateDate": (DateTag.XMP_FILE_CREATED, DateTag.SIDECAR_FILE_CREATED),
    f"{EXIF}DateTimeDigitized": (DateTag.XMP_FILE_CREATED, DateTag.SIDECAR_FILE_CREATED),
}
"""The tag of each date property when it is embedded, and when it is in a sidecar."""
KEYWORD_SEPARATORS = {
    "{http://ns.adobe.com/lightroom/1.0/}hierarchicalSubject": "|",
    "{http://www.digikam.org/ns/1.0/}TagsList": "/",
    f"{DC}subject": "|",
}
RATING_PERCENT_NAMES = (
    "{http://ns.microsoft.com/photo/1.0/}Rating",
    "{http://ns.microsoft.com/photo/1.0}Rating",
)
CREATOR, ORIENTATION = f"{DC}creator", f"{TIFF}Orientation"
COORDINATE_NAMES = f"{EXIF}GPSLatitude", f"{EXIF}GPSLongitude"
NAMES = frozenset(
    [*FIELDS, *DATES, *KEYWORD_SEPARATORS, *RATING_PERCENT_NAMES, *COORDINATE_NAMES]
) | {CREATOR, ORIENTATION}
COORDINATE_PATTERN = re.compile(r"([-+]?[\d.]+)(?:, ?([\d.]+))?(?:, ?([\d.]+))? ?([NSEW]?)")


def read_xmp_packet(collector: Collector, packet: bytes) -> None:
    """Read the embedded `packet`, which may have padding at either end."""
    if packet.startswith((b"\0<", b"<\0")):  # Early versions of XMP allowed UTF-16.
        packet = packet.decode("utf-16-le" if packet[0] else "utf-16-be", "ignore").encode()
    packet = packet.partition(b"<?xpacket end")[0]  # Remains of a longer packet may follow.
    packet = packet[packet.find(b"<") : packet.rfind(b">") + 1]
    with suppress(*PARSE_ERRORS):
        xmp = Xmp(packet)
        collector.xmp_packets.append(packet)
        if PREDICTED_ROOT.encode() in packet:
            remove_predicted_keywords(xmp)
        read_xmp_fields(collector, xmp.rdf_element, Layer.XMP)


def read_xmp_fields(collector: Collector, rdf_element: Element, layer: Layer) -> None:
    """Read the properties under `rdf_element`. `layer` is `XMP` or that of a sidecar."""
    is_sidecar = layer == Layer.SIDECAR
    properties = dict(_iterate_properties(rdf_element))
    values = {name: items[0] for name, items in properties.items() if items}
    for name, field in FIELDS.items():
        collector.add_value(layer, field, values.get(name))
    for name, tags in DATES.items():
        if name in values:
            tag = DateTag.SIDECAR_COPY if layer == Layer.SIDECAR_COPY else tags[is_sidecar]
            collector.add_date(tag, parse_date(values[name]))
    for name in RATING_PERCENT_NAMES:
        if name in values:
            collector.add_rating_percent(layer, values[name])
    if CREATOR in values:
        collector.add_value(layer, "owner", ", ".join(properties[CREATOR]))
    if is_sidecar:
        collector.add_value(layer, "orientation", values.get(ORIENTATION))
    if all(name in values for name in COORDINATE_NAMES):
        with suppress(ValueError):
            position = tuple(_parse_coordinate(values[name]) for name in COORDINATE_NAMES)
            collector.add_value(layer, "position", position)
    if is_sidecar and layer in collector.keywords:  # A more reliable sidecar has replaced them.
        return
    for name, separator in KEYWORD_SEPARATORS.items():
        if name in properties:
            paths = (keyword.replace(separator, "|") for keyword in properties[name])
            collector.add_keywords(
                layer, (path for path in paths if not path.startswith("darktable|"))
            )


def _iterate_properties(rdf_element: Element) -> Iterator[tuple[str, list[str]]]:
    """Yield the name and non-blank items of each of `NAMES`, the default language first."""
    for description in rdf_element.iterchildren(f"{RDF}Description"):
        for name in description.keys():  # noqa: SIM118 (iterating an element gives its children)
            if name in NAMES:
                yield name, [text] if (text := description.get(name, "").strip()) else []
        for element in description:
            if element.tag in NAMES:
                items = [*element.iter(f"{RDF}li")] or [element]
                items.sort(key=lambda item: item.get(XML_LANG) != "x-default")
                yield (
                    str(element.tag),
                    [text for item in items if (text := (item.text or "").strip())],
                )


def _parse_coordinate(text: str) -> float:
    """Parse `text`, such as "43,28.05N", "43,28,3N" or "-43.4675", into degrees."""
    if not (match := COORDINATE_PATTERN.fullmatch(text)):
        raise ValueError(f"Invalid coordinate {text!r}")
    degrees, minutes, seconds, direction = match.groups("0")
    magnitude = abs(float(degrees)) + float(minutes) / 60 + float(seconds) / 3600
    return -magnitude if direction in ("S", "W") or degrees[0] == "-" else magnitude
