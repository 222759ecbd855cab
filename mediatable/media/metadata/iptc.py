"""The fields of IPTC's Information Interchange Model."""

import struct

from mediatable.media.metadata.collector import Collector, Layer
from mediatable.media.metadata.dates import DateTag, parse_date
from mediatable.media.metadata.text import decode_text

DATASET_MARKER = 0x1C
APPLICATION_RECORD = 2
KEYWORDS = 25
TEXT_DATASETS = {5: "title", 80: "owner", 90: "town", 101: "country", 116: "rights", 120: "caption"}
DATE_DATASETS = {DateTag.IPTC_CREATED: (55, 60), DateTag.IPTC_DIGITIZED: (62, 63)}
"""The numbers of the date's dataset and of the time's."""


def read_iptc(collector: Collector, block: bytes) -> None:
    """Read the datasets of `block`, up to the first invalid one.

    The declared character set is not used: programs omit it for UTF-8, and keep it when they
    write another encoding.
    """
    texts: dict[int, list[str]] = {}
    offset = 0
    while offset + 5 <= len(block) and block[offset] == DATASET_MARKER:
        collector.count_block()
        record, number, size = struct.unpack_from(">BBH", block, offset + 1)
        offset += 5
        if size & 0x8000:  # The low bits are then the length of the size.
            offset, size_start = offset + (size & 0x7FFF), offset
            size = int.from_bytes(block[size_start:offset])
        if record == APPLICATION_RECORD and (text := decode_text(block[offset : offset + size])):
            texts.setdefault(number, []).append(text)
        offset += size

    collector.iptc_texts = texts | collector.iptc_texts
    collector.add_keywords(Layer.IPTC, texts.get(KEYWORDS, ()))
    for number, field in TEXT_DATASETS.items():
        if number in texts:
            collector.add_value(Layer.IPTC, field, ", ".join(texts[number]))
    for tag, (date_number, time_number) in DATE_DATASETS.items():
        if date_number in texts:
            time_text = texts.get(time_number, [""])[0]
            collector.add_date(tag, parse_date(f"{texts[date_number][0]} {time_text}"))
