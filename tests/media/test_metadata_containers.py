"""Finding the metadata in each file format."""

import io
import os
import random
import struct
import zlib

import av
import brotli
import pillow_heif
import pytest

from mediatable.media.metadata import EMPTY_METADATA, read_file_metadata
from mediatable.media.metadata.collector import MAX_BLOCK_COUNT
from mediatable.media.metadata.file_bytes import MAX_BLOCK_BYTES
from tests.support.metadata_files import (
    DATE_ORIGINAL,
    MAKE,
    MODEL,
    XMP_UUID,
    encode_image,
    format_taken,
    make_box,
    make_chunk,
    make_exif,
    make_iptc,
    make_jpeg,
    make_keys_box,
    make_movie,
    make_png,
    make_resource,
    make_segment,
    make_text_box,
    make_tiff,
    make_xmp,
    read_content,
    use_time_zone,
)

pillow_heif.register_heif_opener()

EXIF = make_exif({MAKE: "Acme", MODEL: "One"}, {DATE_ORIGINAL: "2019:05:17 08:30:05"})
TIFF = EXIF[6:]
XMP = make_xmp(dc_subject=["heron"])
IPTC = make_iptc((25, b"heron"))
TAKEN, UNIX_TIME = "2019-05-17 08:30:05", 1558081805
CAPTURE = {"camera": "Acme One", "taken": TAKEN}
KEYWORDS = {"keywords": ("heron",)}
POSITION = {"latitude": 0.5, "longitude": -140.25}
GPS = {1: "N", 2: (0.0, 30.0, 0.0), 3: "W", 4: (140.0, 15.0, 0.0)}
JPEG_XL_SIGNATURE = make_box(b"JXL ", b"\r\n\x87\n")


def make_png_profile(name, block):
    text = b"\n%s\n%8d\n%s\n" % (name, len(block), block.hex("\n", 36).encode())
    return b"zTXt", b"Raw profile type " + name + b"\0\0" + zlib.compress(text)


def make_extended_xmp():
    prefix = b"http://ns.adobe.com/xmp/extension/\0" + b"0" * 32 + len(XMP).to_bytes(4)
    return b"".join(
        make_segment(0xE1, prefix + start.to_bytes(4) + XMP[start : start + 400])
        for start in (400, 0)
    )


def make_ciff():
    values = b"Acme\0One\0\0" + struct.pack("<I", UNIX_TIME)
    inner_heap = values + struct.pack("<HHIIHIII", 2, 0x080A, 10, 0, 0x180E, 4, 10, len(values))
    heap = inner_heap + struct.pack("<HHIII", 1, 0x300A, len(inner_heap), 0, len(inner_heap))
    return b"II\x0e\0\0\0HEAPCCDR" + heap


def make_cr3():
    boxes = (
        make_box(b"CMT1", make_tiff({MAKE: "Acme", MODEL: "One", 0x0132: "2001:01:01 01:01:01"})),
        make_box(b"CMT2", make_tiff({DATE_ORIGINAL: TAKEN})),
        make_box(b"CMT4", make_tiff(GPS)),
    )
    canon_box = make_box(b"uuid", bytes.fromhex("85c0b687820f11e08111f4ce462b6a48"), *boxes)
    return make_movie(canon_box, created=1, brand=b"crx ") + make_box(b"uuid", XMP_UUID, XMP)


def make_nikon_user_data():
    def make_entry(group, tag, text):
        return struct.pack(">4H", group, tag, 2, len(text)) + text

    entries = (
        make_entry(0, 1, b"Acme") + make_entry(0, 2, b"One") + make_entry(0, 0x12, TAKEN.encode())
    )
    return make_box(b"NCDT", make_box(b"NCTG", entries, make_entry(0x110, 0xA434, b"50mm")))


def make_windows_properties():
    def make_property(name, value_type, value):
        body = (
            len(name).to_bytes(4)
            + name
            + struct.pack(">IIH", 1, len(value) + 6, value_type)
            + value
        )
        return (len(body) + 4).to_bytes(4) + body

    return make_box(
        b"Xtra",
        make_property(b"WM/Category", 8, "heron\0".encode("utf-16-le")),
        make_property(b"WM/SharedUserRating", 19, (75).to_bytes(8, "little")),
    )


def make_avchd(prefix_size):
    """Return a transport stream in which the metadata spans packets of one of two streams."""
    message = bytes.fromhex(
        "17ee8c60f84d11d98cd60800200c9a66 4d44504d 0c 1844201905 1917083005"
        "b14e000003 00 b2000003 0001 b3001e0001 b4000003 0001"
        "b557000003 00 b6008c0001 b7000f0001 b8000003 0001"
        "e001083100 e44f6e6500"
    )
    payload = (b"\xff" * 170 + message).ljust(3 * 184, b"\xff")
    packets = [
        packet
        for start in range(0, len(payload), 184)
        for packet in (
            b"\x47\x10\x11\x10" + payload[start : start + 184],
            b"\x47\x11\0\x10" + bytes(184),
        )
    ]
    return b"".join(bytes(prefix_size) + packet for packet in packets)


def make_dv_frame():
    return (b"\x1f\x07\0\xbf".ljust(403, b"\xff") + bytes.fromhex("62ffd7e519 63ff85b0c8")).ljust(
        480, b"\xff"
    )


def make_avi(*chunks, frames=b""):
    movie = make_chunk(b"LIST", b"movi", make_chunk(b"00dc", frames))
    return make_chunk(b"RIFF", b"AVI ", movie, make_chunk(b"LIST", b"hdrl", *chunks))


def make_matroska():
    with av.open(buffer := io.BytesIO(), "w", "matroska") as container:
        container.metadata.update(title="Heron", creation_time="2019-05-17T08:30:05Z")
        stream = container.add_stream("mpeg4", 25, width=16, height=16)
        container.mux(stream.encode(av.VideoFrame(16, 16, "yuv420p")) + stream.encode())
    return buffer.getvalue()


SONY_XML = (
    b'<NonRealTimeMeta xmlns="urn:schemas-professionalDisc:nonRealTimeMeta:ver.2.00">'
    b'<CreationDate value="2019-05-17T08:30:05+02:00"/>'
    b'<Device manufacturer="Acme" modelName="One"/></NonRealTimeMeta>\0'
)
APPLE_KEYS = {
    "make": "Acme",
    "model": "One",
    "creationdate": "2019-05-17T08:30:05+0200",
    "location.ISO6709": "+00.5000-140.2500+028.516/",
    "content.identifier": "C8197FD6",
    "keywords": "heron",
    "description": "At dusk",
}
PSD_RESOURCES = (
    make_resource(0x03ED, b"odd") + make_resource(0x0422, TIFF) + make_resource(0x0424, XMP)
)
FILES = {
    "padded.jpg": (
        make_jpeg(EXIF, XMP, segments=b"\xff\xff" + make_segment(0xFE, b"a") + b"\0\0"),
        CAPTURE | KEYWORDS,
    ),
    "extended.jpg": (make_jpeg(segments=make_extended_xmp()), KEYWORDS),
    "a.png": (
        make_png((b"eXIf", TIFF), (b"iTXt", b"XML:com.adobe.xmp\0\1\0\0\0" + zlib.compress(XMP))),
        CAPTURE | KEYWORDS,
    ),
    "profiles.png": (
        make_png(make_png_profile(b"exif", EXIF), make_png_profile(b"xmp", XMP)),
        CAPTURE | KEYWORDS,
    ),
    "iptc.png": (make_png(make_png_profile(b"iptc", make_resource(0x0404, IPTC))), KEYWORDS),
    "text.png": (
        make_png(
            *[(b"IDAT", bytes(7))] * 100,
            (b"tEXt", b"Title\0Caf\xe9"),
            (b"tEXt", b"Creation Time\0" + TAKEN.encode()),
        ),
        {"title": "Café", "taken": TAKEN},
    ),
    "a.gif": (
        encode_image("GIF")[:-1]
        + b"!\xff\x0bXMP DataXMP"
        + XMP
        + b"\1"
        + bytes(range(255, -1, -1))
        + b"\0;",
        KEYWORDS,
    ),
    "a.webp": (encode_image("WEBP", exif=EXIF, xmp=XMP), CAPTURE | KEYWORDS),
    "a.avif": (encode_image("AVIF", exif=EXIF, xmp=XMP), CAPTURE | KEYWORDS),
    "a.heic": (encode_image("HEIF", exif=EXIF, xmp=XMP), CAPTURE | KEYWORDS),
    "a.tif": (
        encode_image("TIFF", tiffinfo={MAKE: "Acme", 700: XMP, 0x0132: TAKEN}),
        {"camera": "Acme", "taken": ""} | KEYWORDS,
    ),
    "big.tif": (
        encode_image("TIFF", big_tiff=True, tiffinfo={MAKE: "Acme One", 33723: IPTC}),
        {"camera": "Acme One"} | KEYWORDS,
    ),
    "a.psd": (
        b"8BPS".ljust(30, b"\0") + len(PSD_RESOURCES).to_bytes(4) + PSD_RESOURCES,
        CAPTURE | KEYWORDS,
    ),
    "a.jp2": (
        encode_image("JPEG2000")
        + make_box(b"uuid", b"JpgTiffExif->JP2", TIFF)
        + make_box(b"uuid", XMP_UUID, XMP),
        CAPTURE | KEYWORDS,
    ),
    "a.jxl": (
        JPEG_XL_SIGNATURE + make_box(b"Exif", bytes(4), TIFF) + make_box(b"xml ", XMP),
        CAPTURE | KEYWORDS,
    ),
    "compressed.jxl": (
        JPEG_XL_SIGNATURE + make_box(b"brob", b"Exif", brotli.compress(bytes(4) + TIFF)),
        CAPTURE,
    ),
    "a.orf": (b"MMOR" + TIFF[4:], CAPTURE),
    "a.kdc": (make_tiff({0x0132: TAKEN}), {"taken": TAKEN}),
    "a.raf": (
        b"FUJIFILMCCD-RAW".ljust(84, b"\0") + (88).to_bytes(4) + make_jpeg(EXIF, XMP),
        CAPTURE | KEYWORDS,
    ),
    "a.mrw": (b"\0MRM\0\0\1\0\0PRD\0\0\0\2..\0TTW" + len(TIFF).to_bytes(4) + TIFF, CAPTURE),
    "a.crw": (make_ciff(), CAPTURE),
    "a.cr3": (make_cr3(), CAPTURE | KEYWORDS | POSITION),
    "apple.mov": (
        make_movie(
            make_keys_box({f"com.apple.quicktime.{key}": text for key, text in APPLE_KEYS.items()}),
            created=1,
        ),
        CAPTURE | KEYWORDS | POSITION | {"content_identifier": "C8197FD6", "caption": "At dusk"},
    ),
    "android.mp4": (
        make_movie(user_data=[make_text_box(b"\xa9xyz", b"+0030-14015.0/")], created=UNIX_TIME),
        POSITION | {"taken": TAKEN},
    ),
    "a.3gp": (
        make_movie(
            user_data=[
                make_box(b"titl", b"\0\0\0\0\x55\xc4", "Café\0".encode("utf-16")),
                make_box(b"kywd", b"\0\0\0\0\x55\xc4\1\6heron\0"),
                make_box(
                    b"loci", b"\0\0\0\0\x55\xc4sea\0\0", struct.pack(">iii", -561 << 14, 1 << 15, 0)
                ),
            ]
        ),
        {"title": "Café"} | KEYWORDS | POSITION,
    ),
    "xmp.mov": (make_movie(user_data=[make_box(b"XMP_", XMP)]), KEYWORDS),
    "canon.mp4": (
        make_movie(user_data=[make_box(b"CNTH", make_box(b"CNDA", make_jpeg(EXIF)))]),
        CAPTURE,
    ),
    "nikon.mov": (make_movie(user_data=[make_nikon_user_data()]), CAPTURE | {"lens": "50mm"}),
    "sony.mp4": (
        make_movie(created=1) + make_box(b"meta", bytes(4), make_box(b"xml ", bytes(4), SONY_XML)),
        CAPTURE,
    ),
    "windows.mp4": (make_movie(user_data=[make_windows_properties()]), KEYWORDS | {"rating": 4}),
    "a.avi": (
        make_avi(make_chunk(b"IDIT", b"FRI MAY 17 08:30:05 2019\n\0"), make_chunk(b"_PMX", XMP)),
        {"taken": TAKEN} | KEYWORDS,
    ),
    "dv.avi": (make_avi(frames=make_dv_frame()), {"taken": TAKEN}),
    "a.dv": (make_dv_frame(), {"taken": TAKEN}),
    "a.mts": (make_avchd(4), {"camera": "Sony One", "taken": TAKEN} | POSITION),
    "a.ts": (make_avchd(0), {"taken": TAKEN}),
    "a.mkv": (make_matroska(), {"title": "Heron", "taken": TAKEN}),
}


@pytest.mark.parametrize("name", FILES)
def test_format_is_read_from_disk_and_from_memory(tmp_path, monkeypatch, name):
    content, expected = FILES[name]
    file = io.BytesIO(content)
    file.seek(5)
    with use_time_zone(monkeypatch, "UTC"):
        metadata = read_content(tmp_path, content, name)
        assert read_file_metadata(os.fsencode(tmp_path / name), file) == metadata
    actual = metadata._asdict() | {"taken": format_taken(metadata)}
    assert {field: actual[field] for field in expected} == expected
    assert file.tell() == 5


@pytest.mark.parametrize("name", FILES)
def test_damaged_file_gives_valid_columns(tmp_path, name):
    content, rng = FILES[name][0], random.Random(0)
    indices = [index for index in range(len(content)) if any(content[index : index + 16])]
    for _ in range(100):
        damaged = bytearray(content)
        for index in rng.choices(indices, k=3):
            damaged[index] = rng.choice([0, 1, 255, rng.randrange(256)])
        file = io.BytesIO(damaged[: rng.choice([len(content), rng.choice(indices)])])
        columns = read_file_metadata(os.fsencode(tmp_path / name), file).to_columns()
        assert not any(b"\0" in value for value in columns.values() if isinstance(value, bytes))


def test_blocks_past_the_limit_are_not_read(tmp_path):
    padding = make_segment(0xFE, b"") * MAX_BLOCK_COUNT
    metadata = read_content(
        tmp_path, make_jpeg(xmp=XMP, segments=make_segment(0xE1, EXIF) + padding)
    )
    assert (metadata.camera, metadata.keywords) == ("Acme One", ())


def test_oversized_compressed_text_is_ignored(tmp_path):
    text = zlib.compress(b" " * MAX_BLOCK_BYTES + XMP)
    assert (
        read_content(tmp_path, make_png((b"zTXt", b"XML:com.adobe.xmp\0\0" + text)))
        is EMPTY_METADATA
    )


def test_deeply_nested_boxes_are_ignored(tmp_path):
    box = make_box(b"XMP_", XMP)
    for _ in range(2000):
        box = make_box(b"udta", box)
    assert read_content(tmp_path, make_movie(box)) is EMPTY_METADATA


def test_heap_that_contains_itself_is_ignored(tmp_path):
    content = b"II\x0e\0\0\0HEAPCCDR" + struct.pack("<HHIII", 1, 0x300A, 16, 0, 0)
    assert read_content(tmp_path, content) is EMPTY_METADATA
