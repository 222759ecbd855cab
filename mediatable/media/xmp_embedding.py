"""Copying a file with another XMP packet in it, as part 3 of the XMP specification lays out.

Image data is copied byte for byte. No decoder is involved.
"""

import hashlib
import os
import re
import struct
import zlib
from collections.abc import Callable, Iterator
from typing import BinaryIO, NamedTuple

from mediatable.errors import MediaTableError
from mediatable.media.formats import RAW_EXTENSIONS, get_extension
from mediatable.media.xmp import Xmp

JPEG_XMP_HEADER = b"http://ns.adobe.com/xap/1.0/\0"
JPEG_EXTENSION_HEADER = b"http://ns.adobe.com/xmp/extension/\0"
JPEG_MAX_PACKET_BYTES = 65_502
JPEG_EXTENSION_CHUNK_BYTES = 65_400
EXTENSION_DIGEST = "xmpNote:HasExtendedXMP"
PNG_XMP_KEYWORDS = (b"XML:com.adobe.xmp\0", b"Raw profile type xmp\0")
GIF_XMP_HEADER = b"!\xff\x0bXMP DataXMP"
GIF_XMP_TRAILER = bytes([1, *range(255, -1, -1), 0])
"""Leads a decoder that takes the packet for sub-blocks to the block terminator."""
TIFF_XMP_TAG, PSD_XMP_RESOURCE = 700, 1060
MP4_XMP_UUID = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")
MP4_EXTENSIONS = frozenset(b".mp4 .m4v .mov .3gp .3g2".split())
MAX_BLOCK_BYTES = 256 << 20
COPY_CHUNK_BYTES = 1 << 20


class EmbeddingError(MediaTableError):
    """The file's structure does not allow embedding."""


class Edit(NamedTuple):
    """Replaces the bytes from `start` to `end` by `data`."""

    start: int
    end: int
    data: bytes = b""


def plan_embedding(file: BinaryIO, name: bytes, xmp: Xmp) -> list[Edit] | None:
    """Return the edits that make `xmp` the packet of `file`, or None if its format takes none.

    `name` is the file's name. Raises EmbeddingError if the file is malformed.
    """
    extension = get_extension(name)
    if extension in RAW_EXTENSIONS and extension != b".dng":
        return None
    file.seek(0)
    magic_bytes = file.read(16)
    plan = next((plan for pattern, plan in _PLANNERS if re.match(pattern, magic_bytes, re.S)), None)
    if plan is _plan_mp4 and extension not in MP4_EXTENSIONS:  # HEIF has the same boxes.
        return None
    return sorted(plan(file, xmp), key=lambda edit: edit[:2]) if plan else None


def copy_with_edits(
    source: BinaryIO, target: BinaryIO, edits: list[Edit], on_progress: Callable[[], None]
) -> None:
    """Copy `source` to `target` with the sorted `edits`, calling `on_progress` for each chunk."""
    size = _get_size(source)
    source.seek(0)
    for start, end, data in (*edits, Edit(size, size)):
        while (remaining := start - source.tell()) > 0:
            on_progress()
            target.write(_read_exactly(source, source.tell(), min(remaining, COPY_CHUNK_BYTES)))
        target.write(data)
        source.seek(end)


def _get_size(file: BinaryIO) -> int:
    return file.seek(0, os.SEEK_END)


def _read_exactly(file: BinaryIO, offset: int, count: int) -> bytes:
    if not 0 <= count <= MAX_BLOCK_BYTES or offset >= 1 << 62:
        raise EmbeddingError(f"The block at byte {offset:,} has the invalid size {count:,}")
    file.seek(offset)
    if len(data := file.read(count)) < count:
        raise EmbeddingError(f"The file ends inside the block at byte {offset:,}")
    return data


def _unpack(file: BinaryIO, offset: int, layout: str) -> tuple[int, ...]:
    return struct.unpack(layout, _read_exactly(file, offset, struct.calcsize(layout)))


def _iterate_jpeg_segments(file: BinaryIO) -> Iterator[tuple[int, int, int, bytes]]:
    """Yield the start, end, marker and first 40 bytes of each segment before the first scan."""
    start = 2
    while (marker := _unpack(file, start, ">H")[0]) != 0xFFDA:
        if not 0xFFC0 <= marker < 0xFFFF:  # Fill bytes, or junk that decoders skip too.
            start += 1
            continue
        end = start + 2 + _unpack(file, start + 2, ">H")[0]
        yield start, end, marker, _read_exactly(file, start + 4, min(40, end - start - 4))
        start = end


def _make_app1_segment(payload: bytes) -> bytes:
    return struct.pack(">HH", 0xFFE1, len(payload) + 2) + payload


def _plan_jpeg(file: BinaryIO, xmp: Xmp) -> list[Edit]:
    segments, insertion_offset = list(_iterate_jpeg_segments(file)), 2
    for _, end, marker, header in segments:
        if marker != 0xFFE0 and not header.startswith(b"Exif\0"):
            break
        insertion_offset = end
    extension_chunks = sorted(
        _read_exactly(file, start + 75, end - start - 75)  # From the chunk's offset on.
        for start, end, marker, header in segments
        if marker == 0xFFE1 and header.startswith(JPEG_EXTENSION_HEADER)
    )
    packet, extension = _split_jpeg_packet(xmp, b"".join(chunk[4:] for chunk in extension_chunks))
    data = _make_app1_segment(JPEG_XMP_HEADER + packet)
    extension_header = JPEG_EXTENSION_HEADER + _compute_extension_digest(extension).encode()
    for offset in range(0, len(extension), JPEG_EXTENSION_CHUNK_BYTES):
        data += _make_app1_segment(
            extension_header
            + struct.pack(">II", len(extension), offset)
            + extension[offset : offset + JPEG_EXTENSION_CHUNK_BYTES]
        )
    edits, follows_index = [Edit(insertion_offset, insertion_offset, data)], False
    for start, end, marker, header in segments:
        follows_index |= marker == 0xFFE2 and header.startswith(b"MPF\0")
        if marker == 0xFFE1 and header.startswith((JPEG_XMP_HEADER, JPEG_EXTENSION_HEADER)):
            # MPF locates further images, such as a gain map, relative to its own segment.
            padding = struct.pack(">HH", 0xFFEF, end - start - 2).ljust(end - start, b"\0")
            edits.append(Edit(start, end, padding if follows_index else b""))
    return edits


def _compute_extension_digest(extension: bytes) -> str:
    return hashlib.md5(extension, usedforsecurity=False).hexdigest().upper()


def _split_jpeg_packet(xmp: Xmp, old_extension: bytes) -> tuple[bytes, bytes]:
    """Return a packet that fits one segment, and the extended XMP that holds the rest, or b""."""
    standard, extension = Xmp(xmp.to_bytes()), Xmp()
    standard.set_value(EXTENSION_DIGEST, _compute_extension_digest(b""))
    if old_extension:
        try:
            standard.add_missing_properties(Xmp(old_extension))
        except MediaTableError as error:
            raise EmbeddingError("The extended XMP is invalid or too large") from error
    while len(standard.to_packet()) > JPEG_MAX_PACKET_BYTES:
        if not standard.move_largest_property(extension):
            raise EmbeddingError("The XMP does not fit in a JPEG segment")
    if not extension.get_property_tags():
        standard.remove_property(EXTENSION_DIGEST)
        return standard.to_packet(), b""
    standard.set_value(EXTENSION_DIGEST, _compute_extension_digest(data := extension.to_bytes()))
    return standard.to_packet(), data


def _plan_png(file: BinaryIO, xmp: Xmp) -> list[Edit]:
    chunk = b"iTXt" + PNG_XMP_KEYWORDS[0] + bytes(4) + xmp.to_packet()
    chunk = (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)
    edits, start = [], 8
    while (header := _read_exactly(file, start, 8))[4:] != b"IEND":
        end = start + 12 + int.from_bytes(header[:4])
        if header[4:] == b"IHDR":
            edits.append(Edit(end, end, chunk))
        elif header[4:] in (b"iTXt", b"tEXt", b"zTXt") and file.read(24).startswith(
            PNG_XMP_KEYWORDS
        ):
            edits.append(Edit(start, end))
        start = end
    return edits


def _plan_tiff(file: BinaryIO, xmp: Xmp) -> list[Edit]:
    """Append the packet and a new first IFD, so that every other offset stays valid."""
    order = "<" if _read_exactly(file, 0, 2) == b"II" else ">"
    is_big = _unpack(file, 2, f"{order}H")[0] == 43
    count_layout, offset_code, offset_size = (
        (f"{order}Q", "Q", 8) if is_big else (f"{order}H", "I", 4)
    )
    entry_layout = struct.Struct(f"{order}HH{offset_code}{offset_code}")
    (ifd_offset,) = _unpack(file, offset_size, order + offset_code)
    entries_size = _unpack(file, ifd_offset, count_layout)[0] * entry_layout.size
    old_ifd = _read_exactly(file, file.tell(), entries_size + offset_size)
    size, packet = _get_size(file), xmp.to_packet()
    packet_offset = size + size % 2
    new_ifd_offset = packet_offset + len(packet) + len(packet) % 2
    entries = [e for e in entry_layout.iter_unpack(old_ifd[:entries_size]) if e[0] != TIFF_XMP_TAG]
    if new_ifd_offset + len(old_ifd) + 32 >= 1 << 8 * offset_size or len(entries) >= 0xFFFF:
        raise EmbeddingError("The TIFF has no room for XMP")
    entries.append((TIFF_XMP_TAG, 1, len(packet), packet_offset))
    tail = (bytes(size % 2) + packet).ljust(new_ifd_offset - size, b"\0")
    tail += struct.pack(count_layout, len(entries))
    tail += b"".join(entry_layout.pack(*entry) for entry in sorted(entries, key=lambda e: e[0]))
    return [
        Edit(offset_size, 2 * offset_size, struct.pack(order + offset_code, new_ifd_offset)),
        Edit(size, size, tail + old_ifd[entries_size:]),
    ]


def _make_webp_chunk(chunk_type: bytes, payload: bytes) -> bytes:
    return chunk_type + struct.pack("<I", len(payload)) + payload + bytes(len(payload) % 2)


def _plan_webp(file: BinaryIO, xmp: Xmp) -> list[Edit]:
    xmp_flag, alpha_flag, riff_end = 4, 16, 8 + _unpack(file, 4, "<I")[0]
    if (first_type := _read_exactly(file, 12, 4)) == b"VP8X":
        edits = [Edit(20, 21, bytes([_unpack(file, 20, "B")[0] | xmp_flag]))]
    else:  # The simple format needs an extended header, which repeats the canvas size less one.
        if first_type == b"VP8L":
            (bits,) = _unpack(file, 21, "<I")
            flags, extents = alpha_flag * (bits >> 28 & 1), [bits & 0x3FFF, bits >> 14 & 0x3FFF]
        else:
            flags, extents = 0, [(side - 1) & 0x3FFF for side in _unpack(file, 26, "<HH")]
        payload = struct.pack("<I", flags | xmp_flag)
        payload += b"".join(extent.to_bytes(3, "little") for extent in extents)
        edits = [Edit(12, 12, _make_webp_chunk(b"VP8X", payload))]
    start = 12
    while start < riff_end:
        (length,) = _unpack(file, start + 4, "<I")
        end = start + 8 + length + length % 2
        if _read_exactly(file, start, 4) == b"XMP ":
            edits.append(Edit(start, end))
        start = end
    edits.append(Edit(start, start, _make_webp_chunk(b"XMP ", xmp.to_packet())))
    riff_size = start - 8 + sum(len(edit.data) - edit.end + edit.start for edit in edits)
    if start > _get_size(file) or riff_size >= 1 << 32:
        raise EmbeddingError(f"The WebP has the invalid size {start:,}")
    return [*edits, Edit(4, 8, struct.pack("<I", riff_size))]


def _plan_gif(file: BinaryIO, xmp: Xmp) -> list[Edit]:
    def get_palette_size(flags_offset: int) -> int:
        (flags,) = _unpack(file, flags_offset, "B")
        return 6 << (flags & 7) if flags & 0x80 else 0

    edits, start = [Edit(3, 6, b"89a")], 13 + get_palette_size(10)
    while (introducer := _read_exactly(file, start, 1)) != b";":
        if introducer not in b"!,":
            raise EmbeddingError(f"The GIF has an unknown block at byte {start:,}")
        is_xmp = introducer + file.read(len(GIF_XMP_HEADER) - 1) == GIF_XMP_HEADER
        end = start + 2 if introducer == b"!" else start + 11 + get_palette_size(start + 9)
        while length := _read_exactly(file, end, 1)[0]:
            end += 1 + length
        if is_xmp:
            edits.append(Edit(start, end + 1))
        start = end + 1
    return [*edits, Edit(start, start, GIF_XMP_HEADER + xmp.to_packet() + GIF_XMP_TRAILER)]


def _plan_psd(file: BinaryIO, xmp: Xmp) -> list[Edit]:
    length_offset = 30 + _unpack(file, 26, ">I")[0]
    start, resources = length_offset + 4, b""
    section_end = start + _unpack(file, length_offset, ">I")[0]
    while start < section_end:
        resource_id, name_length = _unpack(file, start + 4, ">HB")
        (length,) = _unpack(file, start + 6 + (name_length + 2 & ~1), ">I")
        end = file.tell() + length + length % 2
        if resource_id != PSD_XMP_RESOURCE:
            resources += _read_exactly(file, start, end - start)
        start = end
    packet = xmp.to_packet()
    resources += struct.pack(">4sHHI", b"8BIM", PSD_XMP_RESOURCE, 0, len(packet))
    resources += packet + bytes(len(packet) % 2)
    return [Edit(length_offset, section_end, len(resources).to_bytes(4) + resources)]


class _Box(NamedTuple):
    type: bytes
    start: int
    payload_start: int
    end: int


def _iterate_boxes(file: BinaryIO, start: int, parent_end: int) -> Iterator[_Box]:
    while start + 8 <= parent_end:
        header, payload_start = _read_exactly(file, start, 8), start + 8
        if (size := int.from_bytes(header[:4]) or parent_end - start) == 1:
            (size,), payload_start = _unpack(file, payload_start, ">Q"), start + 16
        if not payload_start <= start + size <= parent_end:
            raise EmbeddingError(f"The box at byte {start:,} has the invalid size {size:,}")
        yield _Box(header[4:], start, payload_start, start + size)
        start += size


def _make_box(box_type: bytes, payload: bytes) -> bytes:
    return (len(payload) + 8).to_bytes(4) + box_type + payload


def _plan_mp4(file: BinaryIO, xmp: Xmp) -> list[Edit]:
    """Append the packet and turn what it replaces into `free` boxes, so that no sample moves."""

    def make_free(box: _Box) -> Edit:
        return Edit(box.start + 4, box.start + 8, b"free")

    def read_boxes(boxes: list[_Box], excluded_type: bytes) -> bytes:
        kept_boxes = (box for box in boxes if box.type != excluded_type)
        return b"".join(_read_exactly(file, box.start, box.end - box.start) for box in kept_boxes)

    boxes = list(_iterate_boxes(file, 0, _get_size(file)))
    if any(box.type == b"moof" for box in boxes):
        raise EmbeddingError("The video is fragmented")
    if not (movie := next((box for box in boxes if box.type == b"moov"), None)):
        raise EmbeddingError("The video has no moov box")
    children = list(_iterate_boxes(file, movie.payload_start, movie.end))
    user_data = [
        box
        for parent in children
        if parent.type == b"udta"
        for box in _iterate_boxes(file, parent.payload_start, parent.end)
    ]
    edits = [
        make_free(box)
        for box in boxes
        if box.type == b"uuid" and _read_exactly(file, box.payload_start, 16) == MP4_XMP_UUID
    ]
    if boxes[0].type != b"ftyp" or _read_exactly(file, 8, 4) == b"qt  ":
        new_user_data = read_boxes(user_data, b"XMP_") + _make_box(b"XMP_", xmp.to_packet())
        tail = _make_box(b"moov", read_boxes(children, b"udta") + _make_box(b"udta", new_user_data))
        edits.append(make_free(movie))
    else:
        tail = _make_box(b"uuid", MP4_XMP_UUID + xmp.to_packet())
        edits += [make_free(box) for box in user_data if box.type == b"XMP_"]
    last_box = boxes[-1]
    if _unpack(file, last_box.start, ">I") == (0,):  # It extends to the end of the file.
        if (size := last_box.end - last_box.start) >= 1 << 32:
            raise EmbeddingError("The video's last box has no size")
        edits.append(Edit(last_box.start, last_box.start + 4, size.to_bytes(4)))
    return [*edits, Edit(last_box.end, last_box.end, tail)]


_PLANNERS: tuple[tuple[bytes, Callable[[BinaryIO, Xmp], list[Edit]]], ...] = (
    (rb"\xff\xd8\xff", _plan_jpeg),
    (rb"\x89PNG", _plan_png),
    (rb"II[*+]\0|MM\0[*+]", _plan_tiff),
    (rb"RIFF....WEBP", _plan_webp),
    (rb"GIF8[79]a", _plan_gif),
    (rb"8BPS", _plan_psd),
    (rb"....(ftyp|moov|mdat|wide|free|skip|pnot)", _plan_mp4),
)
