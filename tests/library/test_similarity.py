import shutil

import numpy as np
import pytest
from PIL import Image

import mediatable
from mediatable.library.similarity.learning import fit_ridge
from tests.support import (
    SAMPLE_COUNT,
    SAMPLES,
    get_file_names,
    parse_csv,
    run_command,
    write_class_directories,
)


@pytest.fixture
def striped_library(empty_library, tmp_path):
    empty_library.add(write_class_directories(tmp_path / "striped", 20, seed=0))
    return empty_library


def get_class_names(pictures):
    return [picture.path.parent.name for picture in pictures]


def test_leave_one_out_prediction_equals_refit_without_sample():
    rng = np.random.default_rng(0)
    features, targets, ridge_penalties = rng.normal(size=(30, 8)), rng.random(30), np.full(30, 2.0)
    weights_without_first, _ = fit_ridge(features[1:], targets[1:], ridge_penalties[1:])
    assert fit_ridge(features, targets, ridge_penalties)[1][0] == pytest.approx(
        features[0] @ weights_without_first, 1e-4
    )


def test_suggest_returns_same_class_without_adding_members(striped_library):
    striped_library.add_to_bucket("Down", striped_library.find("folder:down")[:3])
    assert get_class_names(striped_library.suggest("down", 17)) == ["down"] * 17
    assert get_class_names(striped_library.find(sort="bucket.down")[:20]) == ["down"] * 20
    assert striped_library.buckets() == {"Down": 3}


def test_rejections_lower_scores_and_persist_until_undone(striped_library):
    striped_library.add_to_bucket(
        "some", striped_library.find("name = 0.jpg and not folder:slanted")
    )
    before = striped_library.find("folder:across", sort="bucket.some").scores("bucket.some").mean()
    striped_library.reject("some", rejected := striped_library.find("folder:across")[:6])
    assert (
        striped_library.find("folder:across and bucket.some > 0").scores("bucket.some").mean()
        < before
    )
    with mediatable.Library(striped_library.path) as reopened:
        assert not {*reopened.suggest("some").ids} & {*rejected.ids}
        assert reopened.find("rejected:some").ids.tolist() == rejected.ids.tolist()
    striped_library.undo()
    assert len(striped_library.find("rejected:some")) == 0 and striped_library.buckets() == {
        "some": 2
    }


def test_rejections_are_backed_up(striped_library, tmp_path):
    striped_library.add_to_bucket("some", striped_library.find()[:3])
    striped_library.remove_from_bucket("some", striped_library.find()[:1])
    striped_library.close()
    with mediatable.Library(tmp_path / "new.mtlib") as new_library:
        new_library.restore(striped_library.backups()[0])
        assert new_library.find("rejected:some").ids.tolist() == [0]


def test_live_bucket_tracks_score_column_after_rename_and_import(striped_library, tmp_path):
    striped_library.add_to_bucket("down", striped_library.find("folder:down")[:5])
    striped_library.save_filter("likely", "bucket.down > 0.2")
    striped_library.rename_bucket("down", "up and down")
    striped_library.add(write_class_directories(tmp_path / "more", 1, seed=99))
    assert get_class_names(striped_library.find("folder:more", bucket="likely")) == ["down"]
    with pytest.raises(mediatable.MediaTableError, match="uses"):
        striped_library.delete_bucket("up and down")


def test_suggest_raises_error_for_empty_bucket(library):
    library.add_to_bucket("none", library.find()[:0])
    with pytest.raises(mediatable.MediaTableError, match="needs a scored picture"):
        library.suggest("none")


@pytest.mark.parametrize("recipe", ["instant", "sharp"])
def test_model_trained_on_one_bucket_ranks_new_pictures(
    striped_library, tmp_path, require_weights, recipe
):
    if recipe == "sharp":
        require_weights(recipe)
        striped_library.add(model=recipe)
    striped_library.add_to_bucket("down", striped_library.find("folder:down")[:5])
    assert run_command("train", striped_library.path, "-o", tmp_path / "down.npz").returncode == 0
    results = list(
        mediatable.score(write_class_directories(tmp_path / "new", 3, 50), tmp_path / "down.npz")
    )
    assert (
        get_class_names(sorted(results, key=lambda result: -result.scores["down"])[:3])
        == ["down"] * 3
    )
    assert len(results[0].signature) == {"instant": 1000, "sharp": 256}[recipe]


def test_similar_accepts_external_file_without_adding_it(library, tmp_path):
    Image.open(SAMPLES / "cat.jpg").reduce(2).save(tmp_path / "small.png")
    rows = parse_csv(
        run_command("similar", tmp_path / "small.png", "--library", library.path).stdout
    )
    assert rows[0]["path"].endswith("cat.jpg") and len(library.find()) == SAMPLE_COUNT
    assert [row["likeness"] for row in rows] == sorted(
        (row["likeness"] for row in rows), reverse=True
    )
    assert library.similar(SAMPLES / "cat.jpg", 1).columns["likeness"] == pytest.approx([1])
    (tmp_path / "empty.jpg").touch()
    with pytest.raises(mediatable.MediaTableError, match=r"empty\.jpg: The file is empty"):
        library.similar(tmp_path / "empty.jpg")


def test_missing_signatures_are_recomputed(library, tmp_path):
    with mediatable.Library(shutil.copy(library.path, tmp_path / "moved.mtlib")) as moved:
        with pytest.raises(mediatable.MediaTableError, match="mediatable add"):
            moved.similar(SAMPLES / "cat.jpg")
        assert not np.isnan(moved.find().scores("cat")).any()
        assert moved.add().scored == SAMPLE_COUNT
        assert get_file_names(moved.similar(SAMPLES / "cat.jpg")) == get_file_names(
            library.similar(SAMPLES / "cat.jpg")
        )


def test_modified_file_gets_new_signature(empty_library, photos):
    empty_library.add(photos)
    Image.open(photos / "cat.jpg").save(photos / "coffee.jpg")
    empty_library.add()
    assert get_file_names(empty_library.similar(photos / "cat.jpg", 2)) == ["cat.jpg", "coffee.jpg"]


@pytest.mark.parametrize("landmark_count", [60, 30])
def test_map_nearest_neighbours_share_class(striped_library, monkeypatch, landmark_count):
    monkeypatch.setattr("mediatable.library.similarity.projection.LANDMARK_COUNT", landmark_count)
    projected = striped_library.map()
    coordinates, class_names = (
        np.column_stack([projected.columns[axis] for axis in "xy"]),
        np.array(get_class_names(projected)),
    )
    distances = np.linalg.norm(coordinates[:, None] - coordinates, axis=2)
    assert (class_names[distances.argsort(axis=1)[:, 1]] == class_names).mean() > 0.9


@pytest.mark.parametrize("picture_count", [1, 2, 5])
def test_map_suggest_and_duplicates_handle_tiny_library(empty_library, picture_count):
    empty_library.add(sorted(SAMPLES.glob("*.jpg"))[:picture_count])
    empty_library.add_to_bucket("first", empty_library.find()[:1])
    assert len(empty_library.map()) == len(empty_library.suggest("first")) + 1 == picture_count
    assert len(empty_library.duplicates()) == 0


def test_text_search_ranks_pictures_and_reuses_signatures(library, require_weights):
    require_weights("clip")
    stages = []
    assert get_file_names(library.search("A cup of coffee", 1, keep=True)) == ["coffee.jpg"]
    assert get_file_names(library.search("cat", 1, progress=lambda *step: stages.append(step))) == [
        "cat.jpg"
    ]
    assert not stages
    assert get_file_names(library.find('"search.a cup of coffee" > 0.5')) == ["coffee.jpg"]
    assert {picture.model for picture in library.find()} == {"instant"}
    for text, message in ((" ?! ", "some words"), ("q z " * 49, "too long")):
        with pytest.raises(mediatable.MediaTableError, match=message):
            library.search(text)
