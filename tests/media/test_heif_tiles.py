import io

import numpy as np
import pytest
from PIL import ExifTags, Image

from mediatable.errors import DecodeError
from mediatable.media.base import UnsupportedFormatError
from mediatable.media.decode import open_media
from mediatable.media.heif_tiles import decode_tiles
from tests.support import SAMPLES

SIZE = 300, 200


def encode_heic(size=SIZE, mode="RGB", orientation=1, **options):
    image, file = Image.open(SAMPLES / "coffee.jpg").convert(mode).resize(size), io.BytesIO()
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    image.save(file, "HEIF", exif=exif.tobytes(), quality=70, **options)
    return file.getvalue()


def assert_matches_libheif(path, max_size_pixels):
    with open_media(bytes(path)) as media:
        actual = media.decode_for_screen(max_size_pixels)
        expected = media.decode_pixels(max_size_pixels)
    assert actual.shape == expected.shape
    assert np.abs(actual.astype(int) - expected).mean() < 2
    return actual


@pytest.mark.parametrize(
    "options",
    [
        {"tile_size": 0},
        *({"tile_size": 128, "orientation": orientation} for orientation in range(1, 9)),
        {"tile_size": 128, "matrix_coefficients": 1, "full_range_flag": 0},
        {"tile_size": 128, "matrix_coefficients": 9, "full_range_flag": 1},
    ],
    ids=str,
)
def test_tiles_match_libheif(tmp_path, options):
    (path := tmp_path / "a.heic").write_bytes(data := encode_heic(**options))
    assert np.array_equal(assert_matches_libheif(path, 300), decode_tiles(data, SIZE, 300))
    assert max(assert_matches_libheif(path, 180).shape) == 180


@pytest.mark.parametrize(
    "options",
    [
        {"mode": "RGBA"},
        {"mode": "L"},
        {"chroma": 444},
        {"size": (301, 199)},
        {"size": (301, 199), "tile_size": 128},
        {"color_primaries": 12, "transfer_characteristics": 13},
        {"thumbnails": [200]},
    ],
    ids=str,
)
def test_other_layouts_and_colour_spaces_match_libheif(tmp_path, options):
    (path := tmp_path / "a.heic").write_bytes(encode_heic(**options))
    assert_matches_libheif(path, 180)


def test_sidecar_orientation_replaces_that_of_the_file(tmp_path):
    (path := tmp_path / "a.heic").write_bytes(encode_heic(orientation=6, tile_size=128))
    with open_media(bytes(path)) as media:
        media.orientation_override = 3
        actual, expected = media.decode_for_screen(300), media.decode_pixels(300)
    assert actual.shape == (200, 300, 3) and np.abs(actual.astype(int) - expected).mean() < 2


def test_tile_decoder_refuses_a_truncated_file():
    data = encode_heic(tile_size=128)
    for length in range(0, len(data) * 3 // 4, 97):
        with pytest.raises(UnsupportedFormatError):
            decode_tiles(data[:length], SIZE, 300)


@pytest.mark.parametrize("options", [{}, {"size": (301, 199)}, {"thumbnails": [99]}], ids=str)
@pytest.mark.parametrize(("share", "is_zero_filled"), [(0.5, False), (0.8, False), (0.5, True)])
def test_missing_tiles_are_an_error(tmp_path, options, share, is_zero_filled):
    data = encode_heic(tile_size=128, **options)
    (path := tmp_path / "a.heic").write_bytes(
        data[: int(len(data) * share)].ljust(len(data) * is_zero_filled, b"\0")
    )
    with pytest.raises(DecodeError, match="cut off"), open_media(bytes(path)) as media:
        media.decode_pixels(300)


def test_truncated_trailer_leaves_the_picture_whole(tmp_path):
    data = encode_heic(tile_size=128) + (1 << 20).to_bytes(4) + b"mpvd" + bytes(1 << 19)
    (path := tmp_path / "a.heic").write_bytes(data)
    with open_media(bytes(path), read_whole=False) as media:
        assert media.decode_pixels(300).shape == (200, 300, 3)
