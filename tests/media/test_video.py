import io
import os

import av
import numpy as np
import pytest

import mediatable
from mediatable.media.decode import open_media
from mediatable.media.resample import apply_orientation
from mediatable.sources.directories import NOT_A_PICTURE, list_pictures
from tests.support.media import decode_path, load_photo, measure_error

SCENES = [load_photo((240, 120), name) for name in ("cat", "stream", "coffee", "palace")]


def encode_clip(scenes, container_format, codec="mpeg2video", frame_count=30, first_pts=0):
    """Return a 25 fps clip with B-frames that pans across each of `scenes`."""
    with av.open(buffer := io.BytesIO(), "w", container_format) as container:
        stream = container.add_stream(codec, 25, {"bf": "2", "g": "12"}, width=160, height=120)
        for index in range(frame_count * len(scenes)):
            left = min(index % frame_count, 80)
            frame = av.VideoFrame.from_ndarray(scenes[index // frame_count][:, left : left + 160])
            frame.pts = first_pts + index
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return buffer.getvalue()


def read_shot_starts(path):
    """Return the start of each shot, having checked that a seek finds its keyframe."""
    with open_media(os.fsencode(path)) as video:
        shots = {shot: video.decode_pixels(160) for shot in video.iterate_shots(lambda: None)}
    for (_, seconds), pixels in shots.items():
        assert np.array_equal(decode_path(path, 160, seconds), pixels)
    return [start for start, _ in shots]


@pytest.mark.parametrize(
    ("extension", "container_format", "codec"),
    [
        ("ts", "mpegts", "mpeg2video"),
        ("mod", "vob", "mpeg2video"),
        ("m2v", "mpeg2video", "mpeg2video"),
        ("3g2", "3g2", "mpeg4"),
    ],
)
def test_container_is_listed_and_split_into_shots(tmp_path, extension, container_format, codec):
    (path := tmp_path / f"a.{extension}").write_bytes(encode_clip(SCENES, container_format, codec))
    assert next(list_pictures([tmp_path])).names == [os.fsencode(path.name)]
    assert read_shot_starts(path) == pytest.approx([0, 1.2, 2.4, 3.6], abs=0.05)


def test_recording_that_starts_inside_a_packet_is_scored(tmp_path):
    (tmp_path / "a.ts").write_bytes(bytes(77) + encode_clip(SCENES[:2], "mpegts"))
    assert [bool(result.error) for result in mediatable.score(tmp_path)] == [False, False]


def test_other_files_with_video_extensions_are_skipped(tmp_path):
    contents = {
        "index.ts": b"export const a = 1;\n",
        "comments.ts": b"G" * 3000,
        "empty.ts": b"",
        "index.d.mts": b"export {};\n",
        "go.mod": b"module example\n",
        "solver.mod": b"\x1f\x8b\x08\0" + bytes(100),
    }
    for name, data in contents.items():
        (tmp_path / name).write_bytes(data)
    (tmp_path / "link.ts").symlink_to("missing.ts")
    (listing,) = list_pictures([tmp_path])
    assert listing.names == []
    assert listing.skipped_files == dict.fromkeys(
        map(os.fsencode, [*contents, "link.ts"]), NOT_A_PICTURE
    )


@pytest.mark.parametrize(
    ("container_format", "codec"),
    [("mpegts", "mpeg2video"), ("mpegts", "libx264"), ("vob", "mpeg2video")],
)
@pytest.mark.parametrize(
    ("frame_counts", "first_pts"),
    [((30, 30), 0), ((15, 300), 0), ((300, 15), 0), ((30, 30), 25 * 600)],
    ids=["equal", "short-first", "short-last", "below-first-timestamp"],
)
def test_restarting_timestamps_rise(tmp_path, container_format, codec, frame_counts, first_pts):
    first_count, second_count = frame_counts
    (path := tmp_path / "a.mpg").write_bytes(
        encode_clip(SCENES[:2], container_format, codec, first_count, first_pts)
        + encode_clip(SCENES[2:], container_format, codec, second_count)
    )
    expected = np.cumsum([0, first_count, first_count, second_count]) / 25
    assert read_shot_starts(path) == pytest.approx(expected, abs=0.1)


def write_frame(path, pixels, codec, options=None, matrix=None):
    height, width, _ = pixels.shape
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, 25, options, width=width, height=height)
        if matrix:
            stream.set_display_rotation(matrix[0], hflip=matrix[1])
        container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)) + stream.encode())
    return path


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("is_mirrored", [False, True])
def test_display_matrix_is_applied(tmp_path, degrees, is_mirrored):
    path = write_frame(tmp_path / "a.mp4", SCENES[0], "libx264", matrix=(degrees, is_mirrored))
    expected = np.rot90(SCENES[0], degrees // 90)
    assert measure_error(decode_path(path), apply_orientation(expected, 1 + is_mirrored)) < 5


@pytest.mark.parametrize("factor", [1, 2])
def test_interlaced_frame_shows_one_field(tmp_path, factor):
    fields = SCENES[0][:, :200], SCENES[0][:, 30:230]
    woven = np.where(np.arange(120)[:, None, None] % 2, *fields)
    options = {"flags": "+ildct", "crf": "5"}
    path = write_frame(tmp_path / "a.mts", woven, "libx264", options)
    grey = decode_path(path, 200 // factor).mean(axis=2)
    assert measure_error(grey, fields[1][::factor, ::factor].mean(axis=2)) < 7


def test_sidecar_orientation_does_not_turn_a_clip(tmp_path):
    path = write_frame(tmp_path / "a.mp4", SCENES[0], "libx264")
    with open_media(os.fsencode(path)) as video:
        video.orientation_override = 6
        assert np.array_equal(video.decode_pixels(500), decode_path(path))
