"""Finding the metadata in TIFF files, the RAW formats based on TIFF, and RAF and MRW files."""

from contextlib import suppress

from mediatable.media.metadata.collector import PARSE_ERRORS, Collector, Layer
from mediatable.media.metadata.dates import DateTag, parse_date
from mediatable.media.metadata.exif import read_exif_directories
from mediatable.media.metadata.file_bytes import Bytes
from mediatable.media.metadata.iptc import read_iptc
from mediatable.media.metadata.stills import read_jpeg, read_photoshop_resources
from mediatable.media.metadata.tiff import Tiff
from mediatable.media.metadata.xmp_fields import read_xmp_packet

XMP, IPTC, PHOTOSHOP, DATE_TIME = 0x02BC, 0x83BB, 0x8649, 0x0132
PANASONIC_SIGNATURE, PANASONIC_ISO, PANASONIC_PREVIEW = b"IIU\0", 0x0017, 0x002E
TAGS = frozenset([XMP, IPTC, PHOTOSHOP, DATE_TIME, PANASONIC_ISO, PANASONIC_PREVIEW])


def read_tiff(collector: Collector, data: Bytes, is_raw: bool, start: int = 0) -> None:
    """Read the TIFF structure at `start` in `data`.

    With `is_raw` its modification time counts as a capture date, as only the camera writes it.
    """
    tiff = Tiff.parse(data, start)
    with suppress(*PARSE_ERRORS):
        read_exif_directories(collector, tiff)
    directory = tiff.read_directory(tiff.first_offset, TAGS)
    if XMP in directory.entries:
        read_xmp_packet(collector, directory.get_bytes(XMP))
    if IPTC in directory.entries:
        read_iptc(collector, directory.get_bytes(IPTC))
    elif PHOTOSHOP in directory.entries:
        _, size, offset = directory.entries[PHOTOSHOP]
        read_photoshop_resources(collector, data, offset, offset + size)
    if is_raw:
        collector.add_date(DateTag.RAW, parse_date(directory.get_text(DATE_TIME) or ""))
    if data[:4] == PANASONIC_SIGNATURE:
        collector.add_value(Layer.CONTAINER, "iso", directory.get_number(PANASONIC_ISO))
        if PANASONIC_PREVIEW in directory.entries:
            read_jpeg(collector, data, directory.entries[PANASONIC_PREVIEW][2])


def read_raf(collector: Collector, data: Bytes) -> None:
    """Read the preview of the Fujifilm RAW file `data`, which holds all its metadata."""
    read_jpeg(collector, data, int.from_bytes(data[84:88]))


def read_mrw(collector: Collector, data: Bytes) -> None:
    """Read the TIFF block of the Minolta RAW file `data`."""
    offset = 8
    while len(header := data[offset : offset + 8]) == 8 and header[:4] != b"\0TTW":
        collector.count_block()
        offset += 8 + int.from_bytes(header[4:])
    read_tiff(collector, data, True, offset + 8)
