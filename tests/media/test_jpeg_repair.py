import io
import os
import struct

import numpy as np
import pytest
from PIL import Image

from mediatable.errors import DecodeError
from mediatable.media.base import InputSpec
from mediatable.media.decode import open_media
from tests.support.media import decode_path, load_export, load_photo, measure_error

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
PHOTO = load_photo((480, 320))
VARIANTS = {
    "baseline": ("RGB", {}),
    "progressive": ("RGB", {"progressive": True}),
    "restarts": ("RGB", {"restart_marker_rows": 1}),
    "grey": ("L", {}),
    "cmyk": ("CMYK", {}),
}


def encode_jpeg(variant="baseline"):
    mode, options = VARIANTS[variant]
    Image.fromarray(PHOTO).convert(mode).save(buffer := io.BytesIO(), "JPEG", quality=90, **options)
    return buffer.getvalue()


def load_jpeg(data):
    return np.array(Image.open(io.BytesIO(data)).convert("RGB"))


def make_segment(marker, payload):
    return struct.pack(">BBH", 0xFF, marker, len(payload) + 2) + payload


def decode_data(tmp_path, data):
    (path := tmp_path / "a.jpg").write_bytes(data)
    with open_media(os.fsencode(path)) as media:
        pixels = media.decode_pixels(500)
        assert media.decode_for_model(InputSpec(100, colour=False)).ndim == 2
    assert measure_error(load_export(path), pixels) < 3
    return pixels, media.is_incomplete


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize(
    "trailer",
    [
        b"",
        b"\xff\xa5" + bytes(50),
        b"\xff\xc4\x00\x08broken\xff\xd9SEFT",
        b"\0\0\0\x18ftypmp42" + np.random.default_rng(0).bytes(100_000),
    ],
    ids=["none", "invalid-marker", "table-marker", "video"],
)
def test_missing_end_marker_loses_nothing(tmp_path, variant, trailer):
    data = encode_jpeg(variant)
    pixels, is_incomplete = decode_data(tmp_path, data[:-2] + trailer)
    assert measure_error(pixels, load_jpeg(data)) < 1
    assert not is_incomplete


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("missing_bytes", [20, 1000])
def test_nearly_whole_file_is_decoded_and_flagged(tmp_path, variant, missing_bytes):
    data = encode_jpeg(variant)
    pixels, is_incomplete = decode_data(tmp_path, data[:-missing_bytes])
    assert measure_error(pixels[:280], load_jpeg(data)[:280]) < 1
    assert is_incomplete


@pytest.mark.parametrize("variant", ["baseline", "restarts", "grey", "cmyk"])
def test_half_of_a_file_is_an_error(tmp_path, variant):
    data = encode_jpeg(variant)
    (tmp_path / "a.jpg").write_bytes(data[: len(data) // 2])
    with pytest.raises(DecodeError, match="cut off"):
        decode_path(tmp_path / "a.jpg")


@pytest.mark.parametrize(
    "segment",
    [b"", make_segment(0xE0, b"JFIF\0"), make_segment(0xEE, b"Adobe")],
    ids=["exif", "short-jfif", "short-adobe"],
)
def test_invalid_metadata_keeps_the_picture_and_its_orientation(tmp_path, segment):
    entries = [(0x0112, 3, 1, 6), (0x011A, 5, 1, 8), (0x0128, 3, 1, 2)]  # 0x011A overlaps the IFD.
    exif = b"Exif\0\0II*\0\x08\0\0\0\x03\0" + b"".join(struct.pack("<HHII", *e) for e in entries)
    data = encode_jpeg()
    data = data[:2] + segment + make_segment(0xE1, exif + bytes(4)) + data[2:]
    pixels, is_incomplete = decode_data(tmp_path, data)
    assert measure_error(pixels, np.rot90(PHOTO, -1)) < 3
    assert not is_incomplete


def test_height_is_read_from_number_of_lines_segment(tmp_path):
    data = encode_jpeg().replace(struct.pack(">BHH", 8, 320, 480), struct.pack(">BHH", 8, 0, 480))
    data = data[:-2] + make_segment(0xDC, struct.pack(">H", 320)) + data[-2:]
    assert measure_error(decode_data(tmp_path, data)[0], PHOTO) < 3
