"""Finding the metadata in the boxes of MP4, QuickTime, HEIF, CR3, JPEG 2000 and JPEG XL files."""

import re
from collections.abc import Callable
from contextlib import suppress

from mediatable.media.metadata.boxes import iterate_boxes
from mediatable.media.metadata.collector import PARSE_ERRORS, Collector
from mediatable.media.metadata.dates import DateTag, make_date_from_timestamp
from mediatable.media.metadata.exif import GPS_TAGS, read_exif, read_gps_fields
from mediatable.media.metadata.file_bytes import MAX_BLOCK_BYTES, Bytes
from mediatable.media.metadata.heif import read_exif_item, read_items
from mediatable.media.metadata.iptc import read_iptc
from mediatable.media.metadata.text import decode_text
from mediatable.media.metadata.tiff import Tiff
from mediatable.media.metadata.user_data import (
    BINARY_BOX_READERS,
    TEXT_BOX_KEYS,
    decode_item,
    read_sony_xml,
    read_text_box,
)
from mediatable.media.metadata.video_tags import add_video_tag
from mediatable.media.metadata.xmp_fields import read_xmp_packet

MAX_DEPTH = 6
SECONDS_FROM_1904_TO_1970 = 2_082_844_800
CANON_UUID = bytes.fromhex("85c0b687820f11e08111f4ce462b6a48")
UUID_READERS = {
    bytes.fromhex("be7acfcb97a942e89c71999491e3afac"): read_xmp_packet,
    bytes.fromhex("33c7a4d2b81d4723a0baf1a3e097ad38"): read_iptc,
    bytes.fromhex("0537cdab9d0c4431a72afa561f2a113e"): read_exif,
    b"JpgTiffExif->JP2": read_exif,
}
STILL_BRANDS = (b"crx ", b"heic", b"heix", b"mif1", b"msf1", b"hevc", b"avif", b"avis", b"jp2 ")
UTC_OFFSET_KEY = "com.samsung.android.utc_offset"


def read_iso_media(collector: Collector, data: Bytes) -> None:
    """Read the boxes of the file `data`."""
    collector.is_video = data[8:12] not in (*STILL_BRANDS, b"\r\n\x87\n")
    _read_boxes(collector, data, 0, len(data), MAX_DEPTH)


def _read_boxes(collector: Collector, data: Bytes, offset: int, limit: int, depth: int) -> None:
    """Read the boxes between `offset` and `limit`, and `depth` levels of their children."""
    for box_type, start, end in iterate_boxes(collector, data, offset, limit) if depth else ():
        try:
            if box_type in (b"moov", b"trak", b"udta"):
                _read_boxes(collector, data, start, end, depth - 1)
            elif box_type == b"meta":
                _read_meta_box(collector, data, start, end)
            elif box_type == b"uuid":
                if (uuid := data[start : start + 16]) == CANON_UUID:
                    _read_boxes(collector, data, start + 16, end, depth - 1)
                elif uuid in UUID_READERS:
                    UUID_READERS[uuid](collector, collector.read_block(data, start + 16, end))
            elif box_type in TEXT_BOX_KEYS:
                read_text_box(collector, box_type, collector.read_block(data, start, end))
            elif box_type in BOX_READERS:
                BOX_READERS[box_type](collector, collector.read_block(data, start, end))
            elif box_type == b"moof":  # Fragments number in the thousands, and have no metadata.
                return
        except PARSE_ERRORS:
            continue


def _read_meta_box(collector: Collector, data: Bytes, start: int, end: int) -> None:
    if data[start : start + 4] == b"\0\0\0\0":  # QuickTime omits ISO's version and flags.
        start += 4
    boxes = {box[0]: box[1:] for box in iterate_boxes(collector, data, start, end)}
    if b"ilst" in boxes:
        _read_item_list(collector, data, boxes)
    if b"xml " in boxes:
        with suppress(*PARSE_ERRORS):
            read_sony_xml(collector, collector.read_block(data, *boxes[b"xml "]))
    if b"iinf" in boxes:
        read_items(collector, data, boxes)


def _read_item_list(collector: Collector, data: Bytes, boxes: dict[bytes, tuple[int, int]]) -> None:
    """Read the `ilst` box, in which an item's type is a name or an index into the `keys` box."""
    keys_start, keys_end = boxes.get(b"keys", (0, 0))
    keys = {
        index.to_bytes(4): decode_text(collector.read_block(data, start, end))
        for index, (_, start, end) in enumerate(
            iterate_boxes(collector, data, keys_start + 8, keys_end), 1
        )
    }
    for item_type, start, end in iterate_boxes(collector, data, *boxes[b"ilst"]):
        if key := keys.get(item_type) or TEXT_BOX_KEYS.get(item_type):
            with suppress(*PARSE_ERRORS):
                text = decode_item(collector.read_block(data, start, end))
                if key == UTC_OFFSET_KEY:
                    _apply_utc_offset(collector, text)
                add_video_tag(collector, key, text)


def _apply_utc_offset(collector: Collector, text: str) -> None:
    """Convert the movie header's date to local time with the offset `text`, such as "+0200"."""
    date = collector.dates[DateTag.VIDEO_HEADER]
    if date.is_utc and (match := re.fullmatch(r"([-+])(\d\d):?(\d\d)", text)):
        sign, hours, minutes = match.groups()
        seconds = date.seconds + int(sign + hours) * 3600 + int(sign + minutes) * 60
        collector.dates[DateTag.VIDEO_HEADER] = date._replace(seconds=seconds, is_utc=False)


def _read_movie_header(collector: Collector, body: bytes) -> None:
    seconds = int.from_bytes(body[4 : 12 if body[0] else 8])
    if seconds >= SECONDS_FROM_1904_TO_1970:  # A smaller value was counted from 1970 by mistake.
        seconds -= SECONDS_FROM_1904_TO_1970
    collector.add_date(DateTag.VIDEO_HEADER, make_date_from_timestamp(seconds, is_utc=True))


def _read_canon_gps(collector: Collector, body: bytes) -> None:
    collector.tiffs.append(tiff := Tiff.parse(body))
    read_gps_fields(collector, tiff.read_directory(tiff.first_offset, GPS_TAGS))


def _read_compressed_box(collector: Collector, body: bytes) -> None:
    """Read JPEG XL's `brob` box: the type of another box, and its body compressed with Brotli."""
    if body[:4] in (b"Exif", b"xml "):
        import brotli

        with suppress(brotli.error):
            block = brotli.Decompressor().process(body[4:], output_buffer_limit=MAX_BLOCK_BYTES)
            collector.count_block(len(block))
            BOX_READERS[body[:4]](collector, block)


BOX_READERS: dict[bytes, Callable[[Collector, bytes], None]] = BINARY_BOX_READERS | {
    b"mvhd": _read_movie_header,
    b"CMT1": read_exif,
    b"CMT2": read_exif,
    b"CMT4": _read_canon_gps,
    b"Exif": read_exif_item,
    b"xml ": read_xmp_packet,
    b"brob": _read_compressed_box,
}
