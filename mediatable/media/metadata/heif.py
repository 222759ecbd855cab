"""The EXIF and XMP items of HEIF and AVIF files."""

import io
from collections.abc import Iterator

from mediatable.media.metadata.boxes import iterate_boxes
from mediatable.media.metadata.collector import Collector
from mediatable.media.metadata.exif import read_exif
from mediatable.media.metadata.file_bytes import Bytes
from mediatable.media.metadata.xmp_fields import read_xmp_packet

IN_ITEM_DATA_BOX = 1
"""The construction method of an item whose offsets are relative to the `idat` box."""


def read_exif_item(collector: Collector, item: bytes) -> None:
    """Read `item`: the offset of a TIFF header, and EXIF. JPEG XL has the same layout."""
    read_exif(collector, item[4 + int.from_bytes(item[:4]) :])


def read_items(collector: Collector, data: Bytes, boxes: dict[bytes, tuple[int, int]]) -> None:
    """Read the items that `boxes`, the children of a `meta` box in `data`, describe."""
    item_info = collector.read_block(data, *boxes[b"iinf"])
    readers = {}
    for _, start, end in iterate_boxes(
        collector, item_info, 8 if item_info[0] else 6, len(item_info)
    ):
        identifier_end = start + (8 if item_info[start] > 2 else 6)
        item_type = item_info[identifier_end + 2 : identifier_end + 6]
        if item_type == b"Exif" or (item_type == b"mime" and b"rdf+xml" in item_info[start:end]):
            identifier = int.from_bytes(item_info[start + 4 : identifier_end])
            readers[identifier] = read_exif_item if item_type == b"Exif" else read_xmp_packet
    if not readers:
        return
    item_locations = collector.read_block(data, *boxes[b"iloc"])
    for identifier, method, extents in iterate_locations(collector, item_locations):
        if identifier in readers:
            base = boxes[b"idat"][0] if method == IN_ITEM_DATA_BOX else 0
            parts = [collector.read_block(data, base + start, base + end) for start, end in extents]
            readers[identifier](collector, b"".join(parts))


def iterate_locations(
    collector: Collector, box: bytes
) -> Iterator[tuple[int, int, list[tuple[int, int]]]]:
    """Yield each item's identifier, construction method and byte ranges in the `iloc` `box`."""
    stream = io.BytesIO(box[6:])

    def read_integer(size: int) -> int:
        return int.from_bytes(stream.read(size))

    version, identifier_size = box[0], 4 if box[0] == 2 else 2
    (offset_size, length_size), (base_size, index_size) = divmod(box[4], 16), divmod(box[5], 16)
    for _ in range(read_integer(identifier_size)):
        collector.count_block()
        identifier, method = read_integer(identifier_size), read_integer(2 if version else 0) & 15
        read_integer(2)  # The data reference.
        base, extents = read_integer(base_size), []
        for _ in range(read_integer(2)):
            collector.count_block()
            read_integer(index_size if version else 0)
            start = base + read_integer(offset_size)
            extents.append((start, start + read_integer(length_size)))
        yield identifier, method, extents
