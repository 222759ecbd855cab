import io
import os

import numpy as np
import pytest
from PIL import Image

from mediatable.media.decode import open_media
from tests.support import SAMPLES, SHARED_DATA, needs_shared
from tests.support.previews import open_sample, write_camera_jpeg


def decode_preview_and_picture(path):
    with open_media(os.fsencode(path), read_whole=False) as media:
        if (preview := media.decode_preview()) is None:
            return None, None
        picture = Image.fromarray(media.decode_pixels(max(preview.shape)))
    return preview, np.asarray(picture.resize(preview.shape[1::-1]))


@pytest.mark.parametrize("size", [(900, 600), (800, 600), (600, 900), (960, 540)])
@pytest.mark.parametrize("orientation", [1, 6])
def test_preview_is_upright_and_has_no_bars(tmp_path, size, orientation):
    path = write_camera_jpeg(tmp_path / "a.jpg", "wine", size=size, orientation=orientation)
    preview, picture = decode_preview_and_picture(path)
    aspect_ratio = size[0] / size[1] if orientation == 1 else size[1] / size[0]
    assert preview.shape[1] / preview.shape[0] == pytest.approx(aspect_ratio, rel=0.04)
    assert np.abs(preview.astype(int) - picture).mean() < 10


@pytest.mark.parametrize("preview_size", [(160, 120), (40, 60)], ids=["other shape", "tiny"])
def test_unfit_preview_is_rejected(tmp_path, preview_size):
    preview = Image.new("RGB", preview_size, "white")
    path = write_camera_jpeg(tmp_path / "a.jpg", preview=preview, size=(600, 900))
    assert decode_preview_and_picture(path)[0] is None


def test_file_without_a_preview_has_none():
    assert decode_preview_and_picture(SAMPLES / "cat.jpg")[0] is None


def test_heic_thumbnail_serves_only_sizes_that_it_covers(tmp_path):
    open_sample("cat", (480, 320)).save(tmp_path / "a.heic", thumbnails=[120])
    open_sample("cat", (480, 320)).save(tmp_path / "plain.heic")
    assert decode_preview_and_picture(tmp_path / "a.heic")[0].shape == (80, 120, 3)

    def decode(name, size):
        with open_media(os.fsencode(tmp_path / name)) as media:
            return media.decode_pixels(size).astype(int)

    assert np.array_equal(decode("a.heic", 240), decode("plain.heic", 240))
    assert 0 < np.abs(decode("a.heic", 90) - decode("plain.heic", 90)).mean() < 10


@needs_shared
def test_camera_previews_match_their_pictures_and_need_few_bytes(monkeypatch):
    byte_counts = []

    class CountingFile(io.FileIO):
        def readinto(self, buffer):
            byte_counts.append(super().readinto(buffer))
            return byte_counts[-1]

    monkeypatch.setattr(io, "FileIO", CountingFile)
    paths = list((SHARED_DATA / "camera").glob("[!S]*.jpg"))  # The Samsung has no preview.
    for path in paths:
        byte_counts.clear()
        with open_media(os.fsencode(path), read_whole=False) as media:
            assert media.decode_preview() is not None
        assert 0 < sum(byte_counts) <= 256 << 10
    for path in [
        *paths,
        SHARED_DATA / "formats/heic/iphone_15_pro.heic",
        SHARED_DATA / "formats/raw/test.dng",
    ]:
        reduced = [
            np.ravel(Image.fromarray(pixels).reduce(8))
            for pixels in decode_preview_and_picture(path)
        ]
        assert np.corrcoef(reduced)[0, 1] > 0.9, path
