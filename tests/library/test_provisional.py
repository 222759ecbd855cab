"""Provisional scores: from previews, from the previous model, and from an earlier version."""

import shutil
import zipfile

import numpy as np
import pytest

import mediatable
from mediatable.concepts.registry import find_model, get_model_path
from mediatable.library.entities.models import get_known_models
from tests.support import SAMPLE_COUNT, SAMPLES, parse_csv, run_command
from tests.support.previews import LARGE_FILE_BYTES, open_sample, write_camera_jpeg


@pytest.fixture
def stale_photo(tmp_path):
    """A photo of a stream whose preview shows a cat."""
    return write_camera_jpeg(tmp_path / "a.jpg", "stream", open_sample("cat", (160, 107)))


@pytest.fixture
def only_first_pass(monkeypatch):
    def get_empty_mask(table, _):
        return np.zeros(table.row_count, bool)

    monkeypatch.setattr("mediatable.library.ingest.scoring_queue.get_pending_mask", get_empty_mask)


def write_model_version(path, comment):
    """Write `instant` with an extra member, which gives it another id."""
    shutil.copy(get_model_path("instant"), path)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("comment.txt", comment)
    return path


def test_preview_gives_provisional_scores_that_the_picture_corrects(
    empty_library, stale_photo, only_first_pass, monkeypatch
):
    assert empty_library.add([stale_photo, SAMPLES / "dogs.jpg"]).scored == 0
    (picture,) = empty_library.find("is:provisional")
    assert (picture.camera, picture.width, picture.model) == (
        "Cam",
        900,
        "instant, from the preview",
    )
    assert len(empty_library.find("is:unscored")) == 1
    monkeypatch.undo()
    assert empty_library.add().scored == 2
    assert len(empty_library.find("is:provisional")) == 0
    (expected,) = mediatable.score(stale_photo)
    assert empty_library.find()[0].scores == pytest.approx(expected.scores, abs=1e-4)
    assert picture.scores["cat"] > 2 * expected.scores["cat"]


def test_small_files_get_provisional_scores_before_a_slow_model_runs(
    empty_library, only_first_pass, require_weights
):
    require_weights("clip")
    empty_library.add(SAMPLES / "cat.jpg", "clip")
    (picture,), (expected,) = (
        empty_library.find("is:provisional"),
        mediatable.score(SAMPLES / "cat.jpg"),
    )
    assert picture.model == "instant"
    assert picture.scores == pytest.approx(expected.scores, abs=1e-4)


def test_damaged_picture_loses_the_scores_of_its_preview(empty_library, tmp_path):
    path = write_camera_jpeg(tmp_path / "a.jpg")
    path.write_bytes((path.read_bytes()[:20_000] + b"\xff\xd9").ljust(LARGE_FILE_BYTES, b"\0"))
    assert len(empty_library.add(path).unreadable) == 1
    assert empty_library.find()[0].scores == {}


def test_score_uses_previews_only_when_asked(stale_photo):
    def get_cat_scores(*options):
        output = run_command("score", stale_photo, SAMPLES / "cat.jpg", *options).stdout
        return [float(line["cat"]) for line in parse_csv(output)]

    final_scores, preview_scores = get_cat_scores(), get_cat_scores("--preview")
    assert preview_scores[0] > 2 * final_scores[0]
    assert final_scores[1] == preview_scores[1]


def test_changing_the_model_keeps_the_columns_filled(library, tmp_path):
    scores = library.find().scores("cat")
    library._service.models.activate(find_model(write_model_version(tmp_path / "other.npz", "")))
    assert np.array_equal(library.find("is:provisional").scores("cat"), scores)
    assert {picture.model for picture in library.find()} == {"instant"}
    assert library.add().scored == SAMPLE_COUNT
    assert {picture.model for picture in library.find()} == {"other"}
    assert len(library.find("is:provisional")) == 0


def test_earlier_version_of_a_model_stays_while_a_picture_is_offline(
    empty_library, photos, tmp_path
):
    empty_library.add(photos, write_model_version(tmp_path / "model.npz", "first"))
    (expected,) = empty_library.find("name:cat")
    (photos / "cat.jpg").rename(tmp_path / "cat.jpg")
    write_model_version(tmp_path / "model.npz", "second")
    for expected_count in (SAMPLE_COUNT - 1, 0):
        assert empty_library.add().scored == expected_count
        assert [picture.scores for picture in empty_library.find("is:provisional")] == [
            expected.scores
        ]
        assert len(get_known_models(empty_library._service.table)) == 2
    shutil.copy(SAMPLES / "dogs.jpg", photos / "new.jpg")
    empty_library.add()
    assert {picture.path.name for picture in empty_library.duplicates()} == {"dogs.jpg", "new.jpg"}
    (tmp_path / "cat.jpg").rename(photos / "cat.jpg")
    assert [empty_library.add().scored for _ in range(2)] == [1, 0]
    assert len(get_known_models(empty_library._service.table)) == 1
