"""Text search scores, normalised against the background phrases."""

import pytest
from PIL import Image

import mediatable
from tests.support import SAMPLES, run_command


@pytest.mark.parametrize("name", ["clip", "text"])
def test_only_a_true_match_scores_high(require_weights, empty_library, tmp_path, name):
    require_weights(name)
    Image.open(SAMPLES / "stream.jpg").resize((10, 13)).save(tmp_path / "smear.png")
    paths = [SAMPLES / "cat.jpg", SAMPLES / "coffee.jpg", tmp_path / "smear.png"]
    empty_library.add(paths, model=name)
    for text, expected in (("a cat", "cat.jpg"), ("a cup of coffee", "coffee.jpg")):
        matches = empty_library.search(text, min_match=0.2)
        assert [picture.path.name for picture in matches] == [expected]
        assert matches.summary == ""
    for text in ("a giraffe", "a red bicycle", "a wedding"):
        matches = empty_library.search(text)
        assert len(matches) == 3 and matches.columns["match"].max() < 0.2
        assert matches.summary == f"Nothing matches “{text}” well."


def test_command_warns_and_filters(require_weights, empty_library):
    require_weights("clip")
    empty_library.add(SAMPLES / "cat.jpg")
    process = run_command(
        "search", "a giraffe", "--min-match", "0.5", "--library", empty_library.path
    )
    assert process.returncode == 0 and "cat.jpg" not in process.stdout
    assert "Nothing matches “a giraffe” well." in process.stderr


@pytest.mark.parametrize("min_match", [-0.1, 50, float("nan")])
def test_min_match_out_of_range_is_rejected(empty_library, min_match):
    with pytest.raises(mediatable.MediaTableError, match="from 0 to 1"):
        empty_library.search("a cat", min_match=min_match)
