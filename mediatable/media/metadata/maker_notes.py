"""The few fields that camera makers store only in structures of their own."""

import re
import struct
from collections.abc import Sequence

from mediatable.media.metadata.collector import Collector, Layer
from mediatable.media.metadata.dates import DateTag, make_date, make_date_from_timestamp
from mediatable.media.metadata.text import MAX_TEXT_LENGTH
from mediatable.media.metadata.tiff import BYTE_ORDERS, Directory, Tiff

APPLE_CONTENT_IDENTIFIER = 0x0011
CANON_SHOT_INFO, CANON_LENS = 0x0004, 0x0095
FLIR_CAMERA, FLIR_GPS = 0x20, 0x2B
FUJIFILM_RATING = 0x1431
NIKON_ISO, NIKON_LENS = 0x0002, 0x0084
OLYMPUS_EQUIPMENT, OLYMPUS_LENS = 0x2010, 0x0203
PANASONIC_LENS = 0x0051
LENS_PATTERN = re.compile(r"[ -~]*\d(?: ?mm|/F)[ -~]*")


def read_maker_note(collector: Collector, tiff: Tiff, start: int) -> None:
    """Read the maker note at `start` in the data of `tiff`."""
    data, header = tiff.data, tiff.data[start : start + 36]

    if header.startswith(b"Apple iOS\0"):
        note = Tiff(data, start, BYTE_ORDERS[header[12:14]])
        directory = note.read_directory(14, (APPLE_CONTENT_IDENTIFIER,))
        identifier = directory.get_text(APPLE_CONTENT_IDENTIFIER)
        collector.add_value(Layer.CONTAINER, "content_identifier", identifier)
    elif header.startswith(b"Nikon\0\2"):
        note = Tiff.parse(data, start + 10)
        directory = note.read_directory(note.first_offset, (NIKON_ISO, NIKON_LENS))
        collector.add_value(
            Layer.CONTAINER, "iso", max(directory.get_numbers(NIKON_ISO), default=0)
        )
        collector.add_value(Layer.FALLBACK, "lens", format_lens(directory.get_numbers(NIKON_LENS)))
    elif header.startswith(b"FUJIFILM"):
        offset = int.from_bytes(header[8:12], "little")
        directory = Tiff(data, start, "<").read_directory(offset, (FUJIFILM_RATING,))
        collector.add_value(
            Layer.CONTAINER, "rating", directory.get_number(FUJIFILM_RATING) or None
        )
    elif header.startswith((b"OLYMPUS\0", b"OM SYSTEM\0")):
        offset = 12 if header.startswith(b"OLYMPUS") else 16
        note = Tiff(data, start, BYTE_ORDERS[header[offset - 4 : offset - 2]])
        directory = note.read_directory(offset, (OLYMPUS_EQUIPMENT,))
        equipment = note.read_subdirectory(directory, OLYMPUS_EQUIPMENT, (OLYMPUS_LENS,))
        _add_lens(collector, equipment.get_text(OLYMPUS_LENS))
    elif header.startswith(b"Panasonic\0"):
        directory = tiff.read_directory(start - tiff.base + 12, (PANASONIC_LENS,))
        _add_lens(collector, directory.get_text(PANASONIC_LENS))
    elif header.startswith((b"\x01\xf1\x02\0", b"\x01\xf1\x03\0")):  # Reconyx trail cameras.
        second, minute, hour, month, day, year = struct.unpack_from("<6H", header, 22)
        collector.add_date(DateTag.EXIF_ORIGINAL, make_date(year, month, day, hour, minute, second))
    elif collector.values.get("make") == "Canon":
        directory = tiff.read_directory(start - tiff.base, (CANON_SHOT_INFO, CANON_LENS))
        _add_lens(collector, directory.get_text(CANON_LENS))
        _add_canon_iso(collector, directory)


def _add_lens(collector: Collector, text: str | None) -> None:
    """Add `text` if it names a lens. Editors move maker notes without updating their offsets."""
    if text and LENS_PATTERN.fullmatch(text[:MAX_TEXT_LENGTH]):
        collector.add_value(Layer.CONTAINER, "lens", text)


def _add_canon_iso(collector: Collector, directory: Directory) -> None:
    """Add the ISO of older Canons: an automatic gain and a base, both in 32nds of a stop."""
    shot_info = directory.get_bytes(CANON_SHOT_INFO)
    if len(shot_info) >= 6:
        size, gain, base = struct.unpack_from(f"{directory.byte_order}3h", shot_info)
        if size == len(shot_info) and base > 0:
            collector.add_value(Layer.CONTAINER, "iso", round(100 / 32 * 2 ** ((gain + base) / 32)))


def format_lens(specification: Sequence[float]) -> str | None:
    """Name a lens by `specification`: its two extreme focal lengths, and its f-number at each."""
    if len(specification) != 4 or not specification[0] > 0:
        return None
    focal_lengths, f_numbers = (
        "-".join(dict.fromkeys(f"{round(number, 1):g}" for number in numbers if number > 0))
        for numbers in (specification[:2], specification[2:])
    )
    return f"{focal_lengths}mm f/{f_numbers}" if f_numbers else f"{focal_lengths}mm"


def read_flir_records(collector: Collector, block: bytes) -> None:
    """Read the date and position in `block`, the joined segments of a FLIR camera's JPEG."""
    start, record_count = struct.unpack_from(">II", block, 24)
    for record_type, offset in struct.iter_unpack(
        ">H10xI16x", block[start : start + 32 * record_count]
    ):
        collector.count_block()
        if record_type == FLIR_CAMERA:
            byte_order = "<" if block[offset] else ">"
            seconds, minutes_west = struct.unpack_from(f"{byte_order}I4xh", block, offset + 0x384)
            date = make_date_from_timestamp(seconds and seconds - 60 * minutes_west, is_utc=False)
            collector.add_date(DateTag.EXIF_ORIGINAL, date)
        elif record_type == FLIR_GPS:
            north_south, east_west, latitude, longitude = struct.unpack_from(
                "<8xcxc5xdd", block, offset
            )
            latitude = -abs(latitude) if north_south == b"S" else latitude
            longitude = -abs(longitude) if east_west == b"W" else longitude
            collector.add_value(Layer.CONTAINER, "position", (latitude, longitude))
