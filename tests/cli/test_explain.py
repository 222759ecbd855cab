import numpy as np
import pytest
from PIL import Image

import mediatable
from tests.support import SAMPLES, parse_csv, run_command, write_video

CAT = SAMPLES / "cat.jpg"


def test_command_prints_cells_of_python_heat_map_and_draws_overlay(tmp_path):
    process = run_command("explain", CAT, "Cat", "--overlay", tmp_path / "why.png")
    rows, heat_map = parse_csv(process.stdout), mediatable.explain(CAT, "cat")
    (result,) = mediatable.score(CAT)
    assert heat_map.score == result.scores["cat"]
    assert f"Score {heat_map.score:.4f}, bias {heat_map.bias:.4f}" in process.stderr
    assert (float(rows[0]["x"]), float(rows[0]["y"])) == pytest.approx(heat_map.peak, abs=1e-5)
    assert [float(row["contribution"]) for row in rows] == pytest.approx(
        sorted(heat_map.contributions.flat, reverse=True), rel=1e-5
    )
    with Image.open(CAT) as original, Image.open(tmp_path / "why.png") as overlay:
        assert overlay.size == original.size
        peak = tuple((np.array(heat_map.peak) * overlay.size).astype(int).tolist())
        assert overlay.getpixel(peak)[0] > original.getpixel(peak)[0]


def test_time_selects_video_frame(tmp_path):
    write_video(video := tmp_path / "clip.mp4")
    cat_shot, other_shot, _ = mediatable.score(video)
    first, second = (
        mediatable.explain(video, "cat", time=shot.time + 0.2).score
        for shot in (cat_shot, other_shot)
    )
    assert first > 2 * second


@pytest.mark.parametrize(
    ("path", "concept", "options", "expected_message"),
    [
        (CAT, "unicorn", {}, "no concept “unicorn”. Choose from: aeroplane, "),
        ("missing.jpg", "cat", {}, "missing.jpg: No such file"),
        (CAT, "cat", {"time": float("nan")}, "0 or more seconds"),
        (CAT, "cat", {"overlay": "why.txt"}, "must end in .png"),
    ],
)
def test_invalid_argument_raises_clear_error(path, concept, options, expected_message):
    with pytest.raises(mediatable.MediaTableError, match=expected_message):
        mediatable.explain(path, concept, **options)


@pytest.mark.parametrize("option", ["--overlay", "--output"])
def test_command_never_overwrites_picture(photos, option):
    process = run_command("explain", photos / "cat.jpg", "cat", option, photos / "cat.jpg")
    assert (process.returncode, "exists" in process.stderr) == (1, True)
    assert (photos / "cat.jpg").read_bytes() == CAT.read_bytes()
