"""The items of a HEIF file: their data, their properties, and the tiles of a grid."""

import io
import struct
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from mediatable.media.metadata.boxes import iterate_boxes
from mediatable.media.metadata.collector import PARSE_ERRORS, Collector, LimitExceededError
from mediatable.media.metadata.file_bytes import Bytes
from mediatable.media.metadata.heif import IN_ITEM_DATA_BOX, iterate_locations

ZEROED_PREFIX = bytes(16)
"""No HEVC image starts so: its first bytes are the length and the header of a NAL unit."""


class ItemReader:
    """The items in the `meta` box of the HEIF file `data`."""

    def __init__(self, data: Bytes) -> None:
        self._data, self._collector = data, Collector()
        extents = {box[0]: box[1:] for box in iterate_boxes(self._collector, data, 0, len(data))}
        meta_box = self._collector.read_block(data, *extents[b"meta"])
        self._boxes = dict(self._iterate_children(meta_box[4:]))
        self.primary_id = int.from_bytes(self._boxes[b"pitm"][4:])
        self._locations = {
            item_id: (method, extents)
            for item_id, method, extents in iterate_locations(self._collector, self._boxes[b"iloc"])
        }

    def _iterate_children(self, body: bytes) -> Iterator[tuple[bytes, bytes]]:
        for box_type, start, end in iterate_boxes(self._collector, body, 0, len(body)):
            yield box_type, body[start:end]

    def read_item(self, item_id: int) -> bytes:
        """Return the data of the item `item_id`."""
        method, extents = self._locations[item_id]
        source = self._boxes[b"idat"] if method == IN_ITEM_DATA_BOX else self._data
        return b"".join(self._collector.read_block(source, *extent) for extent in extents)

    def has_coded_data(self, item_id: int) -> bool:
        """Return whether all of the item `item_id` is in the file. Only its start is read."""
        method, extents = self._locations[item_id]
        if method:
            return True
        start = extents[0][0]
        is_zeroed = self._data[start : start + len(ZEROED_PREFIX)] == ZEROED_PREFIX
        if is_zeroed and self.get_item_type(item_id) == b"hvc1":
            return False
        return all(end <= len(self._data) for _, end in extents)

    def get_item_type(self, item_id: int) -> bytes:
        """Return the type of `item_id`. Only entries with 16-bit identifiers are read."""
        entries = (entry for _, entry in self._iterate_children(self._boxes[b"iinf"][6:]))
        types = {int.from_bytes(entry[4:6]): entry[8:12] for entry in entries if entry[0] == 2}
        return types[item_id]

    def get_tile_ids(self) -> list[int]:
        """Return the items from which the primary item is derived, in row-major order."""
        for box_type, body in self._iterate_children(self._boxes[b"iref"][4:]):
            source_id, _, *target_ids = np.frombuffer(body, ">u2").tolist()
            if box_type == b"dimg" and source_id == self.primary_id:
                return list(target_ids)
        return []

    def read_properties(self) -> dict[int, list[tuple[bytes, bytes]]]:
        """Return the (type, body) of each item's properties, in their order of application."""
        boxes = dict(self._iterate_children(self._boxes[b"iprp"]))
        properties, stream = (
            list(self._iterate_children(boxes[b"ipco"])),
            io.BytesIO(boxes[b"ipma"]),
        )
        version, flags, item_count = struct.unpack(">BxxBI", stream.read(8))
        index_size, index_mask = (2, 0x7FFF) if flags & 1 else (1, 0x7F)
        properties_by_item = {}
        for _ in range(item_count):
            self._collector.count_block()
            item_id = int.from_bytes(stream.read(4 if version else 2))
            indices = [
                int.from_bytes(stream.read(index_size)) & index_mask
                for _ in range(stream.read(1)[0])
            ]
            properties_by_item[item_id] = [properties[index - 1] for index in indices if index]
        return properties_by_item


def has_missing_tiles(data: Bytes) -> bool:
    """Return whether a tile of the primary item of `data` is cut off, or was never written.

    libheif reports no error for such a tile, and leaves its part of the picture blank.
    """
    with suppress(*PARSE_ERRORS, LimitExceededError):
        reader = ItemReader(data)
        return not all(map(reader.has_coded_data, reader.get_tile_ids()))
    return False
