"""Finding the metadata in JPEG, PNG, GIF and Photoshop files."""

import struct
import zlib
from contextlib import suppress

from mediatable.media.metadata.ciff import read_ciff
from mediatable.media.metadata.collector import PARSE_ERRORS, Collector, Layer
from mediatable.media.metadata.dates import DateTag, parse_date
from mediatable.media.metadata.exif import read_exif
from mediatable.media.metadata.file_bytes import MAX_BLOCK_BYTES, Bytes
from mediatable.media.metadata.iptc import DATASET_MARKER, read_iptc
from mediatable.media.metadata.maker_notes import read_flir_records
from mediatable.media.metadata.text import decode_text
from mediatable.media.metadata.xmp_fields import read_xmp_packet

APP0, APP1, APP13, START_OF_SCAN, END_OF_IMAGE = 0xE0, 0xE1, 0xED, 0xDA, 0xD9
MARKERS_WITHOUT_LENGTH = frozenset([0x00, 0x01, 0xFF, *range(0xD0, 0xD9)])
XMP_PREFIX = b"http://ns.adobe.com/xap/1.0/"
EXTENDED_XMP_PREFIX = b"http://ns.adobe.com/xmp/extension/\0"
MAX_EXTENDED_XMP_BYTES = 256 << 10
"""A larger one holds a depth map or another picture."""
PHOTOSHOP_PREFIX = b"Photoshop 3.0\0"
PHOTOSHOP_READERS = {0x0404: read_iptc, 0x0422: read_exif, 0x0424: read_xmp_packet}
PNG_TEXT_FIELDS = {
    b"title": "title",
    b"author": "owner",
    b"description": "caption",
    b"copyright": "rights",
    b"exif:make": "make",
    b"exif:model": "model",
}
PNG_DATE_TAGS = {b"creation time": DateTag.PNG, b"exif:datetimeoriginal": DateTag.PNG}
PNG_XMP_KEYWORD, PNG_PROFILE_PREFIX = b"xml:com.adobe.xmp", b"raw profile type "
GIF_XMP_MARKER, GIF_XMP_TRAILER = b"\x21\xff\x0bXMP DataXMP", b"\x01\xff\xfe\xfd"
GIF_SEARCH_BYTES = 1 << 20


def read_jpeg(collector: Collector, data: Bytes, start: int = 0) -> None:
    """Read the segments before the first scan of the JPEG at `start` in `data`."""
    resources: list[bytes] = []
    extended_xmp_parts: list[bytes] = []
    flir_parts: list[bytes] = []
    offset = start + 2
    while len(header := data[offset : offset + 4]) == 4:
        collector.count_block()
        prefix, marker, length = struct.unpack(">BBH", header)
        if prefix != 0xFF or marker in MARKERS_WITHOUT_LENGTH:  # Decoders skip padding too.
            offset += 1
            continue
        if marker in (START_OF_SCAN, END_OF_IMAGE):
            break
        body_start, offset = offset + 4, offset + 2 + length
        if marker == APP1:
            body = collector.read_block(data, body_start, offset)
            if body[:5].lower() == b"exif\0":
                read_exif(collector, body)
            elif body.startswith(XMP_PREFIX):
                read_xmp_packet(collector, body[len(XMP_PREFIX) + 1 :])
            elif body.startswith(b"FLIR\0"):
                flir_parts.append(body[8:])
            elif body.startswith(EXTENDED_XMP_PREFIX):
                # A digest of 32 bytes precedes the total size, this part's offset, and the part.
                body = body[len(EXTENDED_XMP_PREFIX) + 32 :]
                if int.from_bytes(body[:4]) <= MAX_EXTENDED_XMP_BYTES:
                    extended_xmp_parts.append(body[4:])
        elif marker == APP13:
            if (body := collector.read_block(data, body_start, offset)).startswith(
                PHOTOSHOP_PREFIX
            ):
                resources.append(body.removeprefix(PHOTOSHOP_PREFIX))
        elif marker == APP0 and data[body_start + 6 : body_start + 14] == b"HEAPJPGM":
            with suppress(*PARSE_ERRORS):
                read_ciff(collector, collector.read_block(data, body_start, offset))
    if extended_xmp_parts:
        read_xmp_packet(collector, b"".join(part[4:] for part in sorted(extended_xmp_parts)))
    if resources:
        block = b"".join(resources)
        read_photoshop_resources(collector, block, 0, len(block))
    if flir_parts:
        read_flir_records(collector, b"".join(flir_parts))


def read_photoshop_resources(collector: Collector, data: Bytes, offset: int, end: int) -> None:
    """Read Photoshop's image resources between `offset` and `end` in `data`."""
    while offset + 12 <= end and len(header := data[offset : offset + 7]) == 7:
        collector.count_block()
        signature, identifier, name_length = struct.unpack(">4sHB", header)
        if not signature.isalnum():
            break
        start = offset + 10 + (name_length + 2) // 2 * 2
        size = int.from_bytes(data[start - 4 : start])
        if signature == b"8BIM" and identifier in PHOTOSHOP_READERS:
            PHOTOSHOP_READERS[identifier](
                collector, collector.read_block(data, start, start + size)
            )
        offset = start + size + size % 2


def read_psd(collector: Collector, data: Bytes) -> None:
    """Read the image resources of the Photoshop file `data`, which follow its colour table."""
    start = 34 + int.from_bytes(data[26:30])
    read_photoshop_resources(
        collector, data, start, start + int.from_bytes(data[start - 4 : start])
    )


def read_png(collector: Collector, data: Bytes) -> None:
    """Read the chunks of the PNG `data`, on both sides of its pixels."""
    offset = 8
    while len(header := data[offset : offset + 8]) == 8 and header[4:] != b"IEND":
        collector.count_block()
        size, chunk_type = struct.unpack(">I4s", header)
        stride = size + 12
        if chunk_type == b"IDAT":
            # These are consecutive and mostly of one size, so exponential search skips thousands.
            step = stride
            while data[offset + step : offset + step + 8] == header:
                offset, step = offset + step, 2 * step
        elif chunk_type in (b"eXIf", b"exIf"):
            read_exif(collector, collector.read_block(data, offset + 8, offset + 8 + size))
        elif chunk_type in (b"tEXt", b"zTXt", b"iTXt"):
            with suppress(*PARSE_ERRORS):
                body = collector.read_block(data, offset + 8, offset + 8 + size)
                _read_png_text(collector, chunk_type, body)
        offset += stride


def _read_png_text(collector: Collector, chunk_type: bytes, body: bytes) -> None:
    keyword, _, text = body.partition(b"\0")
    keyword = keyword.lower()
    is_block = keyword.startswith((PNG_XMP_KEYWORD, PNG_PROFILE_PREFIX))
    if keyword.endswith((b" icc", b" icm")) or not (
        is_block or keyword in PNG_TEXT_FIELDS or keyword in PNG_DATE_TAGS
    ):
        return
    is_compressed = chunk_type == b"zTXt"
    if chunk_type == b"iTXt":  # Two flags, a language and a translated keyword precede the text.
        is_compressed, text = bool(text[0]), text[2:].split(b"\0", 2)[2]
    elif is_compressed:
        text = text[1:]
    if is_compressed:
        text = zlib.decompressobj().decompress(text, MAX_BLOCK_BYTES)
        collector.count_block(len(text))

    if keyword in PNG_TEXT_FIELDS:
        collector.add_value(Layer.CONTAINER, PNG_TEXT_FIELDS[keyword], decode_text(text))
    elif keyword in PNG_DATE_TAGS:
        collector.add_date(PNG_DATE_TAGS[keyword], parse_date(decode_text(text)))
    elif keyword == PNG_XMP_KEYWORD:
        read_xmp_packet(collector, text)
    else:  # ImageMagick's profiles have lines for a name and a size, and then hexadecimal digits.
        block = bytes.fromhex(text.rstrip(b"\0").split(b"\n", 3)[3].decode())
        profile_type = keyword.removeprefix(PNG_PROFILE_PREFIX)
        if profile_type == b"xmp" or block.startswith(XMP_PREFIX):
            read_xmp_packet(collector, block)
        elif profile_type in (b"exif", b"app1"):
            read_exif(collector, block)
        elif profile_type == b"iptc" and block[0] == DATASET_MARKER:
            read_iptc(collector, block)
        elif profile_type in (b"iptc", b"8bim"):
            block = block.removeprefix(PHOTOSHOP_PREFIX)
            read_photoshop_resources(collector, block, 0, len(block))


def read_gif(collector: Collector, data: Bytes) -> None:
    """Read the XMP near either end of the GIF `data`. Parsing its frames would take far longer."""
    for offset in dict.fromkeys([0, max(len(data) - GIF_SEARCH_BYTES, 0)]):
        if (index := data[offset : offset + GIF_SEARCH_BYTES].find(GIF_XMP_MARKER)) >= 0:
            start = offset + index + len(GIF_XMP_MARKER)
            block = data[start : start + GIF_SEARCH_BYTES]
            read_xmp_packet(collector, block.partition(GIF_XMP_TRAILER)[0])
            return
