"""Finding the metadata in the chunks of WebP and AVI files."""

import struct
from contextlib import suppress

from mediatable.media.metadata.collector import PARSE_ERRORS, Collector
from mediatable.media.metadata.dv import read_dv
from mediatable.media.metadata.exif import read_exif, read_exif_directories
from mediatable.media.metadata.file_bytes import Bytes
from mediatable.media.metadata.text import decode_text
from mediatable.media.metadata.tiff import Tiff
from mediatable.media.metadata.video_tags import add_video_tag
from mediatable.media.metadata.xmp_fields import read_xmp_packet

MAX_DEPTH = 4
DV_SEARCH_BYTES = 32 << 10
TEXT_CHUNK_KEYS = {
    b"IDIT": "date",
    b"ICRD": "date",
    b"INAM": "title",
    b"IART": "author",
    b"ICOP": "copyright",
    b"IKEY": "keywords",
    b"emnt": "make",
    b"emdl": "model",
}
NIKON_KEYS = {0x03: "make", 0x04: "model", 0x13: "date"}


def read_riff(collector: Collector, data: Bytes) -> None:
    """Read the chunks of the file `data`."""
    collector.is_video = data[8:12] != b"WEBP"
    _read_chunks(collector, data, 12, len(data), MAX_DEPTH)


def _read_chunks(collector: Collector, data: Bytes, offset: int, limit: int, depth: int) -> None:
    """Read the chunks between `offset` and `limit`, and `depth` levels of their children."""
    while depth and offset + 8 <= limit and len(header := data[offset : offset + 12]) >= 8:
        collector.count_block()
        chunk_type, size = struct.unpack_from("<4sI", header)
        start, end = offset + 8, min(offset + 8 + size, limit)
        if chunk_type == b"LIST" and header[8:] == b"movi":
            with suppress(*PARSE_ERRORS):
                read_dv(collector, data[start : start + DV_SEARCH_BYTES])
        elif chunk_type == b"LIST":
            _read_chunks(collector, data, start + 4, end, depth - 1)
        elif chunk_type in TEXT_CHUNK_KEYS:
            text = decode_text(collector.read_block(data, start, end))
            add_video_tag(collector, TEXT_CHUNK_KEYS[chunk_type], text)
        elif chunk_type in CHUNK_READERS:
            with suppress(*PARSE_ERRORS):
                CHUNK_READERS[chunk_type](collector, collector.read_block(data, start, end))
        offset = end + size % 2


def _read_stream_data(collector: Collector, body: bytes) -> None:
    """Read the EXIF directory that Fujifilm and others put in a stream's header."""
    if body.startswith(b"AVIF"):
        read_exif_directories(collector, Tiff(body, 8, "<"))


def _read_nikon_tags(collector: Collector, body: bytes) -> None:
    offset = 0
    while offset < len(body):
        collector.count_block()
        tag, size = struct.unpack_from("<HH", body, offset)
        offset += 4 + size
        if tag in NIKON_KEYS:
            add_video_tag(collector, NIKON_KEYS[tag], decode_text(body[offset - size : offset]))


CHUNK_READERS = {
    b"EXIF": read_exif,
    b"XMP ": read_xmp_packet,
    b"_PMX": read_xmp_packet,
    b"strd": _read_stream_data,
    b"nctg": _read_nikon_tags,
}
