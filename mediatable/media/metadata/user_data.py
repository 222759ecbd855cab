"""The user data of MP4 and QuickTime files, as phones, cameras and Windows write it."""

import re
import struct
from collections.abc import Callable

from mediatable.media.metadata.boxes import iterate_boxes
from mediatable.media.metadata.collector import Collector, Layer
from mediatable.media.metadata.dates import DateTag, parse_date
from mediatable.media.metadata.exif import (
    read_exif,
    read_exif_directories,
    read_exif_fields,
    read_gps_fields,
)
from mediatable.media.metadata.stills import read_jpeg
from mediatable.media.metadata.text import decode_text, decode_windows_text
from mediatable.media.metadata.tiff import TYPE_SIZES, Directory, Entry, Tiff
from mediatable.media.metadata.video_tags import add_video_tag
from mediatable.media.metadata.xmp_fields import read_xmp_packet
from mediatable.utils.xml import parse_xml

TEXT_BOX_KEYS = {
    box_type: key
    for key, box_types in {
        "make": b"\xa9mak @mak manu",
        "model": b"\xa9mod \xa9mdl @mod modl CNMN",
        "date": b"\xa9day @day date",
        "location": b"\xa9xyz @xyz",
        "title": b"\xa9nam titl",
        "author": b"\xa9ART \xa9aut auth",
        "description": b"\xa9des desc dscp",
        "copyright": b"\xa9cpy cprt",
        "keywords": b"keyw",
    }.items()
    for box_type in box_types.split()
}
"""The key in `add_video_tag` for each type of box that holds text."""
NIKON_TAGS = {0x01: 0x010F, 0x02: 0x0110, 0x12: 0x9003}
"""The EXIF tag for each of Nikon's own."""
NIKON_EXIF_GROUP, NIKON_GPS_GROUP = 0x110, 0x120
WINDOWS_STRING, WINDOWS_INTEGER = 8, 19
SIGNED_TYPE, UNSIGNED_TYPE, FLOAT_TYPE = 21, 22, 23


def read_text_box(collector: Collector, box_type: bytes, body: bytes) -> None:
    """Read `body`, text in the layout of QuickTime, 3GPP or iTunes, or with no header."""
    if body[4:8] == b"data":
        text = decode_item(body)
    elif body.startswith(b"\0\0\0\0"):  # A version, flags and a language.
        text = decode_text(body[6:])
    elif box_type[0] in b"\xa9@" and (size := int.from_bytes(body[:2])) <= len(body):
        text = decode_text(body[4 : 4 + size])
    else:
        text = decode_text(body)
    add_video_tag(collector, TEXT_BOX_KEYS[box_type], text)


def decode_item(item: bytes) -> str:
    """Return the text or number in the first `data` box of `item`, an entry of an `ilst` box."""
    size, _, value_type = struct.unpack_from(">I4sI", item)
    value = item[16:size]
    if value_type == FLOAT_TYPE:
        return str(struct.unpack(">f", value)[0])
    if value_type in (SIGNED_TYPE, UNSIGNED_TYPE):
        return str(int.from_bytes(value[:8], signed=value_type == SIGNED_TYPE))
    return decode_text(value)


def _read_keywords(collector: Collector, body: bytes) -> None:
    """Read a 3GPP list of strings that each follow their length, or Apple's plain text."""
    if not body.startswith(b"\0"):
        add_video_tag(collector, "keywords", decode_text(body.replace(b"\0", b",")))
        return
    offset = 7
    for _ in range(body[6]):
        start, offset = offset + 1, offset + 1 + body[offset]
        collector.add_keywords(Layer.CONTAINER, [decode_text(body[start:offset])])


def _read_location(collector: Collector, body: bytes) -> None:
    """Read a 3GPP location: a name, a role, and coordinates in 16.16 fixed point."""
    if name := re.match(rb"\xfe\xff(?:..)*?\0\0|[^\0]*\0", body[6:], re.DOTALL):
        longitude, latitude = struct.unpack_from(">ii", body, 7 + name.end())
        collector.add_value(Layer.CONTAINER, "position", (latitude / 65536, longitude / 65536))


def _read_windows_properties(collector: Collector, body: bytes) -> None:
    """Read the tags and rating that Windows Explorer writes."""
    offset = 0
    while offset < len(body):
        size, name_size = struct.unpack_from(">II", body, offset)
        name = body[offset + 8 : offset + 8 + min(name_size, 64)]
        value_offset, offset = offset + 12 + name_size, offset + max(size, 8)
        collector.count_block()
        while value_offset < offset:
            value_size, value_type = struct.unpack_from(">IH", body, value_offset)
            value = collector.read_block(body, value_offset + 6, value_offset + max(value_size, 6))
            value_offset += max(value_size, 6)
            if name == b"WM/Category" and value_type == WINDOWS_STRING:
                collector.add_keywords(Layer.CONTAINER, [decode_windows_text(value)])
            elif name == b"WM/SharedUserRating" and value_type == WINDOWS_INTEGER:
                collector.add_rating_percent(Layer.CONTAINER, int.from_bytes(value[:8], "little"))


def _read_nikon_tags(collector: Collector, body: bytes) -> None:
    """Read Nikon's list of typed values. The high half of a tag names an EXIF directory."""
    for box_type, offset, end in iterate_boxes(collector, body, 0, len(body)):
        groups: dict[int, dict[int, Entry]] = {0: {}, NIKON_EXIF_GROUP: {}, NIKON_GPS_GROUP: {}}
        while box_type == b"NCTG" and offset + 8 <= end:
            collector.count_block()
            group, tag, field_type, count = struct.unpack_from(">4H", body, offset)
            if field_type not in TYPE_SIZES:
                break
            groups.setdefault(group, {})[tag] = field_type, count, offset + 8
            offset += 8 + count * TYPE_SIZES[field_type]
        entries = {NIKON_TAGS[tag]: entry for tag, entry in groups[0].items() if tag in NIKON_TAGS}
        read_exif_fields(collector, Directory(body, ">", groups[NIKON_EXIF_GROUP] | entries))
        read_gps_fields(collector, Directory(body, ">", groups[NIKON_GPS_GROUP]))


def _read_thumbnail(collector: Collector, body: bytes) -> None:
    """Read the EXIF of the JPEG somewhere in `body`, as Canon, Panasonic and Olympus write it."""
    if match := re.search(rb"\xff\xd8\xff\xe1..Exif\0", body, re.DOTALL):
        read_jpeg(collector, body, match.start())


def _read_maker_tags(collector: Collector, body: bytes) -> None:
    """Read the make with which older cameras start their undocumented `TAGS` box."""
    collector.add_value(
        Layer.FALLBACK, "make", re.sub("(?i) digital camera", "", decode_text(body[:64]))
    )
    _read_thumbnail(collector, body)


def read_sony_xml(collector: Collector, body: bytes) -> None:
    """Read the date and the camera in Sony's NonRealTimeMeta document `body`."""
    root = parse_xml(body[body.find(b"<") : body.rfind(b">") + 1], "The video's XML")
    for element in root.iter("{*}CreationDate"):
        collector.add_date(DateTag.VIDEO, parse_date(element.get("value", "")))
    for element in root.iter("{*}Device"):
        collector.add_value(Layer.CONTAINER, "make", element.get("manufacturer"))
        collector.add_value(Layer.CONTAINER, "model", element.get("modelName"))
    for element in root.iter("{*}Lens"):
        collector.add_value(Layer.CONTAINER, "lens", element.get("modelName"))


BINARY_BOX_READERS: dict[bytes, Callable[[Collector, bytes], None]] = {
    b"XMP_": read_xmp_packet,
    b"kywd": _read_keywords,
    b"loci": _read_location,
    b"Xtra": _read_windows_properties,
    b"NCDT": _read_nikon_tags,
    b"TAGS": _read_maker_tags,
    b"RMKN": read_exif,
    b"MVTG": lambda collector, body: read_exif_directories(collector, Tiff(body, 16, "<")),
    b"QVMI": lambda collector, body: read_exif_directories(collector, Tiff(body, 0, ">", 10)),
    b"GPMF": lambda collector, _: collector.add_value(Layer.FALLBACK, "make", "GoPro"),
    **dict.fromkeys((b"CNTH", b"PANA", b"LEIC", b"PENT", b"OLYM"), _read_thumbnail),
}
