import os
import struct
import threading
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from mediatable.errors import DecodeError
from mediatable.media.base import InputSpec
from mediatable.media.budget import PixelBudget
from mediatable.media.decode import open_media
from mediatable.media.resample import downsample_by_two
from mediatable.media.thumbnails import ThumbnailCache
from tests.support import SAMPLES, SHARED_DATA, needs_shared, write_noise_image

CAT_PATH = SAMPLES / "cat.jpg"


def decode_file(path, max_size_pixels=500):
    with open_media(os.fsencode(path)) as media:
        return media.decode_pixels(max_size_pixels), media.upright_size


def compute_mean_difference(pixels, image):
    return np.abs(pixels.astype(float) - np.asarray(image.convert("RGB"))).mean()


@pytest.mark.parametrize("extension", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied(tmp_path, orientation, extension):
    path, exif = tmp_path / f"oriented.{extension}", Image.Exif()
    exif[0x0112] = orientation
    if extension == "tif":
        Image.open(CAT_PATH).convert("RGB").copy().save(path, exif=exif)
    else:
        Image.open(CAT_PATH).save(path, exif=exif, quality=95)
    expected = ImageOps.exif_transpose(Image.open(path))
    pixels, size = decode_file(path)
    assert size == expected.size
    assert compute_mean_difference(pixels, expected) < 2


@pytest.mark.parametrize("orientation", range(1, 9))
def test_heic_orientation_is_applied_once(tmp_path, orientation):
    image = Image.open(CAT_PATH).resize((120, 80))
    image.getexif()[0x0112] = orientation
    image.save(tmp_path / "oriented.heic", exif=image.getexif().tobytes(), quality=95)
    expected = ImageOps.exif_transpose(image)
    pixels, size = decode_file(tmp_path / "oriented.heic")
    assert size == expected.size
    assert compute_mean_difference(pixels, expected) < 3


@pytest.mark.parametrize(
    ("mode", "extension"),
    [("CMYK", "jpg"), ("L", "jpg"), ("P", "gif"), ("RGB", "bmp"), ("RGB", "avif"), ("LA", "png")],
)
def test_decode_supports_other_modes_and_formats(tmp_path, mode, extension):
    Image.open(CAT_PATH).convert(mode).save(tmp_path / f"cat.{extension}")
    assert (
        compute_mean_difference(
            decode_file(tmp_path / f"cat.{extension}")[0], Image.open(CAT_PATH).convert(mode)
        )
        < 4
    )


def test_sixteen_bit_is_scaled_and_transparency_is_white(tmp_path):
    Image.fromarray(np.full((9, 9), 16384, np.uint16)).save(tmp_path / "deep.png")
    Image.new("RGBA", (9, 9), (10, 20, 30, 0)).save(tmp_path / "clear.png")
    assert (decode_file(tmp_path / "deep.png")[0] == 64).all()
    assert (decode_file(tmp_path / "clear.png")[0] == 255).all()


@pytest.mark.parametrize("extension", ["jpg", "png", "bmp", "tif"])
def test_large_image_is_downscaled(tmp_path, extension):
    Image.open(CAT_PATH).resize((3608, 2400)).save(tmp_path / f"large.{extension}")
    pixels, size = decode_file(tmp_path / f"large.{extension}", 451)
    assert size == (3608, 2400)
    assert compute_mean_difference(pixels, Image.open(CAT_PATH)) < 3


def test_jpeg_half_scale_decode_matches_downsampling(tmp_path):
    Image.open(SAMPLES / "palace.jpg").crop((0, 0, 500, 301)).save(
        tmp_path / "a.jpg", quality=95, subsampling=0
    )
    Image.open(tmp_path / "a.jpg").save(tmp_path / "a.png")
    half_size_images = []
    for name in ("a.jpg", "a.png"):
        with open_media(os.fsencode(tmp_path / name)) as media:
            half_size_images.append(media.decode_for_model(InputSpec(500, halved=True)))
    assert half_size_images[0].shape == (151, 250, 3)
    assert compute_mean_difference(half_size_images[0], Image.fromarray(half_size_images[1])) < 1


@pytest.mark.parametrize(
    "shape", [(601, 600, 3), (600, 601), (601, 601, 1), (1, 300_001), (5, 3, 3)]
)
def test_halving_replicates_an_odd_row_or_column(shape):
    pixels = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    padding = (0, shape[0] % 2), (0, shape[1] % 2), (0, 0)
    padded = np.pad(np.atleast_3d(pixels), padding, "edge").astype(int)
    sums = padded[::2, ::2] + padded[1::2, ::2] + padded[::2, 1::2] + padded[1::2, 1::2]
    assert np.array_equal(np.atleast_3d(downsample_by_two(pixels)), (sums + 2) // 4)


def test_jpeg_without_end_marker_decodes(tmp_path):
    (tmp_path / "open.jpg").write_bytes(CAT_PATH.read_bytes()[:-2])
    assert (decode_file(tmp_path / "open.jpg")[0] == decode_file(CAT_PATH)[0]).all()


def make_png_header(width, height):
    chunks = (b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0), b"IDAT")
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(
    ("contents", "reason"),
    [
        (b"", "empty"),
        (b"<html>Not found</html>", "Not a picture"),
        (CAT_PATH.read_bytes()[:9000], "cut off"),
        (make_png_header(100, 100), "cut off"),
        (make_png_header(30_000, 20_000), "megapixels"),
        (make_png_header(900_000, 900_000), "megapixels"),
    ],
    ids=[
        "empty",
        "html",
        "truncated-jpeg",
        "truncated-png",
        "600-megapixels",
        "decompression-bomb",
    ],
)
def test_invalid_file_raises_decode_error_with_reason(tmp_path, contents, reason):
    (tmp_path / "bad.jpg").write_bytes(contents)
    with pytest.raises(DecodeError, match=reason):
        decode_file(tmp_path / "bad.jpg")


@needs_shared
def test_orientation_samples_decode_to_same_image():
    decoded = [
        decode_file(path, 60)
        for path in sorted((SHARED_DATA / "formats" / "orientation").glob("Landscape_*.jpg"))
    ]
    assert len(decoded) == 8
    for pixels, size in decoded:
        assert size == decoded[0][1]
        assert compute_mean_difference(pixels, Image.fromarray(decoded[0][0])) < 4


def test_pixel_budget_blocks_until_pixels_are_released():
    budget, entered = PixelBudget(100), threading.Event()

    def reserve_all():
        with budget.reserve(10_000):
            entered.set()

    thread = threading.Thread(target=reserve_all)
    with budget.reserve(1):
        thread.start()
        assert not entered.wait(0.05)
    thread.join()
    assert entered.is_set()


def test_thumbnail_cache_detects_edits_and_limits_size(tmp_path, monkeypatch):
    monkeypatch.setattr("mediatable.media.thumbnails.WRITES_BETWEEN_EVICTIONS", 1)
    thumbnails, path = (
        ThumbnailCache(tmp_path / "cache", capacity_bytes=3000),
        tmp_path / "large.jpg",
    )
    for grey_level in range(0, 250, 25):
        Image.new("L", (1500, 1000 + grey_level), grey_level).save(path)
        for _ in range(2):
            assert abs(thumbnails.render(os.fsencode(path), 64).mean() - grey_level) < 2
    assert 0 < sum(file.stat().st_size for file in (tmp_path / "cache").iterdir()) <= 3000
    assert thumbnails.render(os.fsencode(write_noise_image(tmp_path / "small.png")), 64).shape == (
        36,
        48,
        3,
    )
