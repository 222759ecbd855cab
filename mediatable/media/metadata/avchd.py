"""The metadata that AVCHD camcorders put in the H.264 stream of an MPEG transport stream."""

import struct

from mediatable.media.metadata.collector import Collector, Layer
from mediatable.media.metadata.dates import DateTag, parse_date
from mediatable.media.metadata.file_bytes import Bytes
from mediatable.media.metadata.text import decode_text

PACKET_BYTES, SYNC_BYTE = 188, 0x47
SEARCH_PACKET_COUNT = 2000
MARKER = bytes.fromhex("17ee8c60f84d11d98cd60800200c9a66") + b"MDPM"
MAX_MESSAGE_BYTES = 2048
DATE, TIME, APERTURE, MAKE = 0x18, 0x19, 0xA1, 0xE0
MODEL_TAGS = (0xE4, 0xE5, 0xE6)
LATITUDE_REFERENCE, LONGITUDE_REFERENCE = 0xB1, 0xB5
"""Each is followed by tags for the degrees, minutes and seconds."""
MAKES = {0x0103: "Panasonic", 0x0108: "Sony", 0x1011: "Canon", 0x1104: "JVC"}


def read_transport_stream(collector: Collector, data: Bytes, prefix_size: int) -> None:
    """Read the first metadata message in `data`, whose packets follow `prefix_size` bytes each."""
    collector.is_video = True
    stride = prefix_size + PACKET_BYTES
    block = data[: SEARCH_PACKET_COUNT * stride]
    payloads: dict[int, list[bytes]] = {}
    for start in range(prefix_size, len(block) - PACKET_BYTES + 1, stride):
        identifier, flags, adaptation_size = struct.unpack_from(">xHBB", block, start)
        header_size = 5 + adaptation_size if flags & 0x20 else 4
        payload = block[start + header_size : start + PACKET_BYTES]
        payloads.setdefault(identifier & 0x1FFF, []).append(payload)
    for parts in payloads.values():
        if message := b"".join(parts).partition(MARKER)[2][:MAX_MESSAGE_BYTES]:
            # H.264 inserts the 3 so that no data resembles a start code.
            _read_message(collector, message.replace(b"\0\0\3", b"\0\0"))
            return


def _read_message(collector: Collector, message: bytes) -> None:
    values = dict(struct.iter_unpack("B4s", message[1 : 1 + 5 * message[0]]))

    def get_rational(tag: int) -> float:
        return int.from_bytes(values[tag][:2]) / (int.from_bytes(values[tag][2:]) or 1)

    if DATE in values and TIME in values:  # Binary-coded decimal, after a byte for the time zone.
        digits = (values[DATE][1:] + values[TIME]).hex()
        collector.add_date(DateTag.VIDEO, parse_date(f"{digits[:8]}T{digits[8:]}"))
    collector.add_value(
        Layer.CONTAINER, "make", MAKES.get(int.from_bytes(values.get(MAKE, b"")[:2]))
    )
    model = b"".join(values.get(tag, b"") for tag in MODEL_TAGS)
    collector.add_value(Layer.CONTAINER, "model", decode_text(model))
    if APERTURE in values:
        collector.add_value(Layer.CONTAINER, "aperture", get_rational(APERTURE))
    if all(tag in values for tag in range(LATITUDE_REFERENCE, LONGITUDE_REFERENCE + 4)):
        position = tuple(
            (-1 if values[tag][0] in b"SW" else 1)
            * sum(get_rational(tag + 1 + index) / 60**index for index in range(3))
            for tag in (LATITUDE_REFERENCE, LONGITUDE_REFERENCE)
        )
        collector.add_value(Layer.CONTAINER, "position", position)
