"""Walking the ISO base media file format: MP4, QuickTime, HEIF, CR3, JPEG 2000 and JPEG XL."""

import struct
from collections.abc import Iterator

from mediatable.media.metadata.collector import Collector
from mediatable.media.metadata.file_bytes import Bytes


def iterate_boxes(
    collector: Collector, data: Bytes, offset: int, end: int
) -> Iterator[tuple[bytes, int, int]]:
    """Yield the type, body start and body end of each box between `offset` and `end` in `data`."""
    while offset + 8 <= end and len(header := data[offset : offset + 16]) >= 8:
        collector.count_block()
        size, box_type = struct.unpack_from(">I4s", header)
        start = offset + 8
        if size == 1:
            size, start = int.from_bytes(header[8:]), offset + 16
        offset = min(offset + size, end) if size else end
        if offset < start:
            return
        yield box_type, start, offset
