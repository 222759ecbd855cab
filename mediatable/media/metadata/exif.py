"""The fields of EXIF."""

import math
from contextlib import suppress

from mediatable.media.metadata.collector import PARSE_ERRORS, Collector, Layer
from mediatable.media.metadata.dates import DateTag, parse_date
from mediatable.media.metadata.maker_notes import format_lens, read_maker_note
from mediatable.media.metadata.text import decode_windows_text
from mediatable.media.metadata.tiff import BYTE_ORDERS, Directory, Tiff

EXIF_PREFIX = b"Exif\0\0"
EXIF_POINTER, GPS_POINTER, MAKER_NOTE = 0x8769, 0x8825, 0x927C
RATING, RATING_PERCENT, WINDOWS_KEYWORDS = 0x4746, 0x4749, 0x9C9E
SHUTTER_SPEED_VALUE, APERTURE_VALUE, LENS_SPECIFICATION = 0x9201, 0x9202, 0xA432
ISO, RECOMMENDED_EXPOSURE_INDEX, SATURATED_ISO = 0x8827, 0x8832, 65535
LATITUDE_REFERENCE, LATITUDE, LONGITUDE_REFERENCE, LONGITUDE = GPS_TAGS = range(1, 5)

DATE_TAGS = {0x9003: DateTag.EXIF_ORIGINAL, 0x9004: DateTag.EXIF_DIGITIZED}
TEXT_TAGS = {
    0x010F: (Layer.EXIF_CAPTURE, "make"),
    0x0110: (Layer.EXIF_CAPTURE, "model"),
    0xA434: (Layer.EXIF_CAPTURE, "lens"),
    0x010E: (Layer.CONTAINER, "caption"),  # Below IPTC, as cameras write their own text here.
    0x013B: (Layer.EXIF, "owner"),
    0x8298: (Layer.EXIF, "rights"),
    0xA436: (Layer.EXIF, "title"),
}
WINDOWS_TEXT_TAGS = {
    0x9C9B: (Layer.EXIF, "title"),
    0x9C9D: (Layer.EXIF, "owner"),
    0x9C9C: (Layer.FALLBACK, "caption"),
}
NUMBER_TAGS = {0x829A: "exposure", 0x829D: "aperture", 0x920A: "focal_length"}
TAGS = frozenset(
    [
        *(EXIF_POINTER, GPS_POINTER, MAKER_NOTE, RATING, RATING_PERCENT, WINDOWS_KEYWORDS),
        *(SHUTTER_SPEED_VALUE, APERTURE_VALUE, LENS_SPECIFICATION, ISO, RECOMMENDED_EXPOSURE_INDEX),
        *(DATE_TAGS | TEXT_TAGS | WINDOWS_TEXT_TAGS | NUMBER_TAGS),
    ]
)


def read_exif(collector: Collector, block: bytes) -> None:
    """Read the EXIF `block`, with or without the prefix that it has in a JPEG."""
    with suppress(*PARSE_ERRORS):
        read_exif_directories(
            collector, Tiff.parse(block, 0 if block[:2] in BYTE_ORDERS else len(EXIF_PREFIX))
        )


def read_exif_directories(collector: Collector, tiff: Tiff) -> None:
    """Read the first IFD of `tiff`, and the EXIF and GPS directories to which it points."""
    collector.tiffs.append(tiff)
    main_directory = tiff.read_directory(tiff.first_offset, TAGS)
    exif_directory = tiff.read_subdirectory(main_directory, EXIF_POINTER, TAGS)
    # Writers put tags in either directory.
    directory = main_directory._replace(
        entries={**main_directory.entries, **exif_directory.entries}
    )
    read_exif_fields(collector, directory)
    if GPS_POINTER in directory.entries:
        read_gps_fields(collector, tiff.read_subdirectory(directory, GPS_POINTER, GPS_TAGS))
    if MAKER_NOTE in directory.entries:
        read_maker_note(collector, tiff, directory.entries[MAKER_NOTE][2])


def read_exif_fields(collector: Collector, directory: Directory) -> None:
    """Read the tags of `directory` that are not pointers."""
    for tag in directory.entries:
        if tag in TEXT_TAGS:
            collector.add_value(*TEXT_TAGS[tag], directory.get_text(tag))
        elif tag in NUMBER_TAGS:
            collector.add_value(Layer.EXIF_CAPTURE, NUMBER_TAGS[tag], directory.get_number(tag))
        elif tag in DATE_TAGS:
            collector.add_date(DATE_TAGS[tag], parse_date(directory.get_text(tag) or ""))
        elif tag in WINDOWS_TEXT_TAGS:
            text = decode_windows_text(directory.get_bytes(tag))
            collector.add_value(*WINDOWS_TEXT_TAGS[tag], text)
        elif tag == WINDOWS_KEYWORDS:
            text = decode_windows_text(directory.get_bytes(tag))
            collector.add_keywords(Layer.EXIF, text.split(";"))

    collector.add_value(Layer.EXIF, "rating", directory.get_number(RATING))
    if (percent := directory.get_number(RATING_PERCENT)) is not None:
        collector.add_rating_percent(Layer.EXIF, percent)
    if (iso := directory.get_number(ISO)) in (None, SATURATED_ISO):
        iso = directory.get_number(RECOMMENDED_EXPOSURE_INDEX) or iso
    collector.add_value(Layer.EXIF_CAPTURE, "iso", iso)
    if "lens" not in collector.values:
        lens = format_lens(directory.get_numbers(LENS_SPECIFICATION))
        collector.add_value(Layer.FALLBACK, "lens", lens)
    # Some cameras give these only in APEX units, which are logarithmic.
    for tag, field, base in (
        (SHUTTER_SPEED_VALUE, "exposure", 0.5),
        (APERTURE_VALUE, "aperture", 2**0.5),
    ):
        if (
            field not in collector.values
            and (value := directory.get_number(tag))
            and abs(value) < 30
        ):
            collector.add_value(Layer.FALLBACK, field, base**value)


def read_gps_fields(collector: Collector, directory: Directory) -> None:
    """Read the position in the GPS `directory`."""
    coordinates = []
    for reference_tag, tag in ((LATITUDE_REFERENCE, LATITUDE), (LONGITUDE_REFERENCE, LONGITUDE)):
        if not (numbers := directory.get_numbers(tag)) or math.isnan(numbers[0]):
            return
        # Unused minutes and seconds may be 0/0.
        degrees = sum(
            number / 60**index for index, number in enumerate(numbers) if number == number
        )
        is_negative = directory.get_bytes(reference_tag)[:1].upper() in (b"S", b"W")
        coordinates.append(-abs(degrees) if is_negative else degrees)
    collector.add_value(Layer.EXIF_CAPTURE, "position", tuple(coordinates))
