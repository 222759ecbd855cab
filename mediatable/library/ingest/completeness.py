"""Telling a whole file from the start of one by its structure, without decoding it."""

import os
import re
import struct
from enum import Enum, auto
from typing import BinaryIO

from mediatable.media.formats import SIGNATURE_BYTES, identify_format

TAIL_BYTES = 4096
MAX_JPEG_HEADER_BYTES = 256 * 1024
MAX_BOX_COUNT = 1000
MAX_IFD_COUNT = 32
MAX_TIFF_VALUE_COUNT = 1 << 16
SUB_IFDS_TAG = 330
TIFF_EXTENT_TAGS = {273: 279, 324: 325, 513: 514}
"""The tag of the byte counts for the offsets of strips, of tiles and of an embedded JPEG."""
TIFF_INTEGER_CODES = {3: "H", 4: "I", 13: "I"}

# Entropy-coded data has FF only before a stuffed zero, a restart marker or a fill byte.
_JPEG_MARKER_PATTERN = re.compile(rb"\xff[^\0\xd0-\xd7\xff]")
MAX_SCAN_MARKER_COUNT = 4
"""The markers between two scans of a progressive JPEG. A trailer has about one in 256 bytes."""


class Completeness(Enum):
    COMPLETE = auto()
    TRUNCATED = auto()
    UNKNOWN = auto()


def read_completeness(path: bytes) -> Completeness:
    """Return whether the file at `path` ends where its format says. At most a few kB are read."""
    try:
        with open(path, "rb") as file:
            return _inspect_file(file, os.fstat(file.fileno()).st_size)
    except struct.error:  # An offset points beyond the end.
        return Completeness.TRUNCATED
    except OSError as error:
        # ERROR_SHARING_VIOLATION, which Windows gives while it copies, reaches `open` as EACCES.
        is_locked = os.name == "nt" and isinstance(error, PermissionError)
        return Completeness.TRUNCATED if is_locked else Completeness.UNKNOWN


def _inspect_file(file: BinaryIO, size: int) -> Completeness:
    head = file.read(SIGNATURE_BYTES)
    file.seek(max(size - TAIL_BYTES, 0))
    tail = file.read(TAIL_BYTES).rstrip(b"\0")
    if not head.strip(b"\0"):
        return Completeness.TRUNCATED
    format_name = identify_format(head)
    if format_name == "JPEG":
        if tail.endswith(b"\xff\xd9"):
            return Completeness.COMPLETE
        # A motion photo ends in the tables of its video, which are mostly zeros.
        has_trailer = (
            b"\xff\xd9" in tail
            or bytes(3) in tail
            or (len(_JPEG_MARKER_PATTERN.findall(tail)) > MAX_SCAN_MARKER_COUNT)
        )
        is_unknown = has_trailer and size > MAX_JPEG_HEADER_BYTES
        return Completeness.UNKNOWN if is_unknown else Completeness.TRUNCATED
    if format_name == "PNG":
        return _from_flag(b"IEND\xae\x42\x60\x82" in tail)
    if format_name == "GIF":
        return _from_flag(tail.endswith(b"\0;"))
    if format_name == "WEBP":
        result = _from_flag(struct.unpack_from("<I", head, 4)[0] + 8 <= size)
    elif head.startswith((b"II*\0", b"MM\0*")):
        result = _inspect_tiff(file, size, "<" if head.startswith(b"II") else ">")
    elif head[4:8] == b"ftyp":
        result = _inspect_boxes(file, size)
    else:
        return Completeness.UNKNOWN
    # Zeros at the end may be padding, or space that a copy has reserved and not yet filled.
    return Completeness.UNKNOWN if result is Completeness.COMPLETE and not tail else result


def _from_flag(is_complete: bool) -> Completeness:
    return Completeness.COMPLETE if is_complete else Completeness.TRUNCATED


def _unpack_at(file: BinaryIO, offset: int, layout: str) -> tuple[int, ...]:
    file.seek(offset)
    return struct.unpack(layout, file.read(struct.calcsize(layout)))


def _inspect_boxes(file: BinaryIO, size: int) -> Completeness:
    """Check the top-level boxes of an ISO base media file: HEIF, AVIF, CR3, MP4 or MOV."""
    offset, box_types = 0, list[bytes]()
    while offset < size and len(box_types) < MAX_BOX_COUNT:
        box_size, box_type = _unpack_at(file, offset, ">II")
        if box_size == 1:
            (box_size,) = _unpack_at(file, offset + 8, ">Q")
        box_types.append(box_type.to_bytes(4))
        if box_size < 8 or box_types[-1] == b"moof":  # No total length is stated.
            return Completeness.UNKNOWN
        offset += box_size
    if offset < size:
        return Completeness.UNKNOWN
    has_index = b"moov" in box_types or b"meta" in box_types
    return _from_flag(offset == size and has_index and b"mdat" in box_types)


def _inspect_tiff(file: BinaryIO, size: int, byte_order: str) -> Completeness:
    """Check that the image data of a TIFF file, or of a RAW file in that container, is present."""
    ifd_offsets, data_end = list(_unpack_at(file, 4, f"{byte_order}I")), 0
    for _ in range(MAX_IFD_COUNT):
        if not (ifd_offsets := list(filter(None, ifd_offsets))):
            break
        start, values = ifd_offsets.pop(), dict[int, tuple[int, ...]]()
        end = start + 2 + 12 * _unpack_at(file, start, f"{byte_order}H")[0]
        ifd_offsets += _unpack_at(file, end, f"{byte_order}I")
        for entry in range(start + 2, end, 12):
            tag, value_type, count, offset = _unpack_at(file, entry, f"{byte_order}HHII")
            is_used = tag in (SUB_IFDS_TAG, *TIFF_EXTENT_TAGS, *TIFF_EXTENT_TAGS.values())
            if is_used and value_type in TIFF_INTEGER_CODES and count <= MAX_TIFF_VALUE_COUNT:
                layout = f"{byte_order}{count}{TIFF_INTEGER_CODES[value_type]}"
                is_inline = struct.calcsize(layout) <= 4
                values[tag] = _unpack_at(file, entry + 8 if is_inline else offset, layout)
        ifd_offsets += values.get(SUB_IFDS_TAG, ())
        for tags in TIFF_EXTENT_TAGS.items():
            extents = zip(*(values.get(tag, ()) for tag in tags), strict=False)
            data_end = max([data_end, *map(sum, extents)])
    if data_end > size:
        return Completeness.TRUNCATED
    return Completeness.COMPLETE if data_end and not any(ifd_offsets) else Completeness.UNKNOWN
