"""The recording time in a frame of DV, the format of MiniDV tapes."""

import re

from mediatable.media.metadata.collector import Collector
from mediatable.media.metadata.dates import DateTag, parse_date

FRAME_START_PATTERN = re.compile(rb"\x1f\x07\0[\x3f\xbf]")
DV_HEADER_BYTES = 6 * 80
AUXILIARY_PACK_OFFSETS = [80 * block + 3 + 5 * pack for block in (3, 4, 5) for pack in range(15)]
DATE_PACK, TIME_PACK = b"\x62", b"\x63"
CENTURY_PIVOT = 0x90


def read_dv(collector: Collector, block: bytes) -> None:
    """Read the first frame in `block`, if it has one. Its numbers are binary-coded decimal."""
    if not (match := FRAME_START_PATTERN.search(block)):
        return
    frame = block[match.start() :]
    packs = {
        frame[offset : offset + 1]: frame[offset + 2 : offset + 5]
        for offset in AUXILIARY_PACK_OFFSETS
    }
    if DATE_PACK in packs and TIME_PACK in packs:
        (day, month, year), (second, minute, hour) = packs[DATE_PACK], packs[TIME_PACK]
        date_digits = bytes(
            [0x19 if year >= CENTURY_PIVOT else 0x20, year, month & 0x1F, day & 0x3F]
        ).hex()
        time_digits = bytes([hour & 0x3F, minute & 0x7F, second & 0x7F]).hex()
        if (date_digits + time_digits).isdigit():
            collector.add_date(DateTag.VIDEO, parse_date(f"{date_digits}T{time_digits}"))
