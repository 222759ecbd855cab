"""Canon's CIFF, the structure of CRW files and of its early JPEGs' metadata."""

import struct

from mediatable.media.metadata.collector import Collector, Layer
from mediatable.media.metadata.dates import DateTag, make_date_from_timestamp
from mediatable.media.metadata.file_bytes import Bytes
from mediatable.media.metadata.text import decode_text
from mediatable.media.metadata.tiff import BYTE_ORDERS

MAKE_AND_MODEL, CAPTURED_TIME = 0x080A, 0x180E
HEAP_TYPES = (0x2800, 0x3000)
TYPE_MASK = 0xF800


def read_ciff(collector: Collector, data: Bytes) -> None:
    """Read the camera and the date in the nested heaps of `data`."""
    byte_order = BYTE_ORDERS[data[:2]]
    heaps = [(struct.unpack(byte_order + "I", data[2:6])[0], len(data))]
    while heaps:
        heap_start, heap_end = heaps.pop()
        table = heap_start + struct.unpack(byte_order + "I", data[heap_end - 4 : heap_end])[0]
        (record_count,) = struct.unpack(byte_order + "H", data[table : table + 2])
        records = collector.read_block(data, table + 2, table + 2 + 10 * record_count)
        for tag, size, offset in struct.iter_unpack(byte_order + "HII", records):
            collector.count_block()
            start = heap_start + offset
            if tag & TYPE_MASK in HEAP_TYPES:
                heaps.append((start, start + size))
            elif tag == MAKE_AND_MODEL:
                make, _, model = collector.read_block(data, start, start + size).partition(b"\0")
                collector.add_value(Layer.CONTAINER, "make", decode_text(make))
                collector.add_value(Layer.CONTAINER, "model", decode_text(model))
            elif tag == CAPTURED_TIME:
                (seconds,) = struct.unpack(byte_order + "I", data[start : start + 4])
                collector.add_date(DateTag.RAW, make_date_from_timestamp(seconds, is_utc=False))
