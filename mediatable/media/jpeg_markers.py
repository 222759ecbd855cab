"""The marker structure of a JPEG file (ITU-T T.81, annex B), and repairs that decoders lack."""

import re
from collections.abc import Iterator
from typing import NamedTuple

END_OF_IMAGE = b"\xff\xd9"
START_OF_SCAN, NUMBER_OF_LINES, APP0, APP14, APP15, COMMENT = 0xDA, 0xDC, 0xE0, 0xEE, 0xEF, 0xFE
FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
TABLE_MARKERS = frozenset({0xC4, 0xCC, 0xDB, 0xDD, COMMENT, *range(APP0, APP15 + 1)})
"""The segments that may come between two scans."""
MIN_COLOUR_SEGMENT_BYTES = 12
"""The size of the payload of a complete Adobe segment. A JFIF segment's is larger."""
MAX_SEGMENT_COUNT = 100_000
# Stuffed zeros, fill bytes and restart markers belong to the entropy-coded data.
_MARKER_PATTERN = re.compile(rb"\xff[^\x00\xd0-\xd8\xff]")


class Segment(NamedTuple):
    """A marker segment whose payload is `data[start:end]`, after its marker and length."""

    marker: int
    start: int
    end: int

    @property
    def offset(self) -> int:
        """The index of the marker's first byte."""
        return self.start - 4


def iterate_segments(data: bytes) -> Iterator[Segment]:
    """Yield the segments of the JPEG `data`, skipping what is between them.

    Nothing is validated: the caller stops at the end marker, or where a trailer starts.
    """
    offset = 0
    for _ in range(MAX_SEGMENT_COUNT):
        if not (match := _MARKER_PATTERN.search(data, offset)):
            return
        start = match.end() + 2
        offset = max(start, match.end() + int.from_bytes(data[match.end() : start]))
        yield Segment(match[0][1], start, offset)


def find_end_of_scans(data: bytes) -> int:
    """Return the index at which the last scan of `data` ends, and its end marker should be."""
    end_offset, has_scan = None, False
    for segment in iterate_segments(data):
        payload = data[segment.start : segment.end]
        if segment.marker == START_OF_SCAN and payload and len(payload) == 4 + 2 * payload[0]:
            end_offset, has_scan = None, True
        elif has_scan:
            # Tables count only if a scan follows them: a trailer's bytes may look like any marker.
            end_offset = end_offset or segment.offset
            if segment.marker not in TABLE_MARKERS:
                break
    return end_offset or len(data)


def repair_header(data: bytes) -> tuple[bytes, list[bytes]]:
    """Return `data` without what stops Pillow from opening it, and the metadata payloads removed.

    Metadata segments become comments, so that no offset changes. A frame height of 0, which some
    scanners write, is replaced by that of the number-of-lines segment.
    """
    repaired, payloads = bytearray(data), []
    height_offset, has_scan = None, False
    for segment in iterate_segments(data):
        marker, start, end = segment
        if has_scan:
            if marker == NUMBER_OF_LINES and height_offset and end - start == 2:
                repaired[height_offset : height_offset + 2] = data[start:end]
            break
        if marker in FRAME_MARKERS and data[start + 1 : start + 3] == bytes(2):
            height_offset = start + 1
        states_colour_space = marker in (APP0, APP14) and end - start >= MIN_COLOUR_SEGMENT_BYTES
        if APP0 <= marker <= APP15 and not states_colour_space:
            repaired[segment.offset + 1] = COMMENT
            payloads.append(data[start:end])
        has_scan = marker == START_OF_SCAN
    return bytes(repaired), payloads
