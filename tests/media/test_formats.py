import os
import shutil

import numpy as np
import pytest
from PIL import Image, ImageCms

import mediatable
from mediatable.media.decode import open_media
from mediatable.media.shots import find_shots
from tests.support import SAMPLES, SHARED_DATA, needs_shared, write_video

FORMATS_DIRECTORY = SHARED_DATA / "formats"


def render_file(path, max_size_pixels=200, seconds=0):
    with open_media(os.fsencode(path)) as media:
        media.seek(seconds)
        return media.decode_pixels(max_size_pixels).astype(int)


@needs_shared
def test_every_sample_is_scored():
    files = {
        path for path in FORMATS_DIRECTORY.rglob("*.*") if path.suffix != ".xmp" and path.is_file()
    }
    results = list(mediatable.score(FORMATS_DIRECTORY))
    assert {result.path for result in results} == files
    assert [result.path for result in results if result.error] == []


@needs_shared
def test_orientation_samples_have_similar_scores():
    values = np.array(
        [result.values for result in mediatable.score(FORMATS_DIRECTORY / "orientation")]
    )
    assert len(values) == 8 and np.ptp(values, axis=0).max() <= 0.1


@needs_shared
@pytest.mark.parametrize(
    "file",
    [
        "heic/samplefilehub.heif",
        "raw/test.dng",
        "raw/RAW_KODAK_DC50_é.KDC",
        "video/bikes.mp4",
        "mpo/frozenpond.mpo",
    ],
)
def test_format_is_detected_by_content_and_truncation_is_reported(tmp_path, file):
    for name in ("a.JPG", "b.cr2", "c.mov")[: 1 if "video" in file else 3]:
        if not (name == "c.mov" and "mpo" not in file):
            assert np.array_equal(
                render_file(shutil.copy(FORMATS_DIRECTORY / file, tmp_path / name)),
                render_file(FORMATS_DIRECTORY / file),
            )
    truncated_path = tmp_path / (FORMATS_DIRECTORY / file).name
    truncated_path.write_bytes((FORMATS_DIRECTORY / file).read_bytes()[:3000])
    with pytest.raises(mediatable.MediaTableError, match="cut off"):
        render_file(truncated_path, 2000)


def test_tga_stored_right_to_left_is_not_mirrored(tmp_path):
    pixels = np.arange(24, dtype=np.uint8).reshape(2, 4, 3)
    Image.fromarray(pixels[:, ::-1]).save(path := tmp_path / "a.tga")
    data = bytearray(path.read_bytes())
    data[17] |= 0x10
    path.write_bytes(data)
    np.testing.assert_array_equal(render_file(path), pixels)


def test_colour_profile_is_applied_for_display_even_if_its_name_has_srgb(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"tXYZ").replace(b"gXYZ", b"rXYZ").replace(b"tXYZ", b"gXYZ")
    for name, data in {"swapped.png": swapped, "broken.png": b"junk"}.items():
        Image.new("RGB", (8, 8), "red").save(tmp_path / name, icc_profile=data)
    np.testing.assert_allclose(render_file(tmp_path / "swapped.png")[0, 0], (0, 255, 0), atol=3)
    assert render_file(tmp_path / "broken.png")[0, 0].tolist() == [255, 0, 0]


@pytest.mark.parametrize(
    ("levels", "starts"),
    [
        ([0], [0]),
        ([0, 200], [0, 1]),
        ([0] * 9 + [200] * 9 + [50], [0, 9, 18]),
        ([0] * 9 + [255] + [0] * 9, [0]),
        (list(range(0, 250, 25)), [0]),
    ],
    ids=["one", "two", "cuts", "flash", "fade"],
)
def test_find_shots_detects_cuts_but_not_flashes_or_fades(levels, starts):
    shots = list(
        find_shots(range(len(levels)), lambda index: np.full((4, 4), levels[index], np.uint8))
    )
    assert [first for first, _ in shots] == starts
    assert all(
        first <= middle < end
        for (first, middle), end in zip(shots, [*starts[1:], len(levels)], strict=True)
    )


@needs_shared
def test_sample_clips_have_expected_cuts_and_rotation():
    times = [result.time for result in mediatable.score(FORMATS_DIRECTORY / "video" / "bikes.mp4")]
    np.testing.assert_allclose(np.array(times) * 25, [0, 30, 76, 137, 187, 242], atol=1)
    height, width, _ = render_file(FORMATS_DIRECTORY / "video" / "quicktime-hvc1.mov").shape
    assert height > width


@pytest.mark.parametrize("extension", ["mp4", "mkv", "avi", "mts"])
def test_seek_returns_keyframe_of_each_shot(tmp_path, extension):
    path = write_video(tmp_path / f"a.{extension}")
    with open_media(os.fsencode(path)) as video:
        keyframes = {
            seconds: video.decode_pixels(200) for _, seconds in video.iterate_shots(lambda: None)
        }
    assert len(keyframes) == 3
    for seconds, pixels in keyframes.items():
        assert np.array_equal(render_file(path, seconds=seconds), pixels)


def test_video_rotation_is_applied(tmp_path):
    unrotated, rotated = (
        render_file(write_video(tmp_path / f"{angle}.mp4", rotation=angle)) for angle in (0, 90)
    )
    assert np.array_equal(np.rot90(unrotated), rotated)


def test_playlist_is_not_followed(tmp_path):
    shutil.copy(SAMPLES / "cat.jpg", tmp_path)
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile cat.jpg\n")
    with pytest.raises(mediatable.MediaTableError, match="Not a picture"):
        render_file(tmp_path / "a.mp4")
