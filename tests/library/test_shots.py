import os
import shutil
from contextlib import closing

import pytest
from PIL import Image

import mediatable
from mediatable.library.entities.shots import ShotIndex, assign_shot_rows
from mediatable.library.storage.store import Store
from mediatable.media.xmp import KEYWORDS, Xmp
from tests.support import parse_csv, write_video


@pytest.fixture
def video(tmp_path):
    (tmp_path / "in").mkdir()
    return write_video(tmp_path / "in" / "trip.mp4")


@pytest.fixture
def labelled_library(empty_library, video):
    empty_library.add(video.parent)
    empty_library.add_to_bucket("water", empty_library.find("time = 0.8"))
    return empty_library


def get_shot_states(library):
    return [(picture.time, picture.buckets, picture.error) for picture in library.find(sort="time")]


EXPECTED_SHOT_STATES = [(0, (), None), (0.8, ("water",), None), (1.6, (), None)]


def test_each_shot_is_a_scored_row(labelled_library):
    assert (
        get_shot_states(labelled_library) == EXPECTED_SHOT_STATES
        and labelled_library.add().scored == 0
    )
    assert [(picture.time, picture.width) for picture in labelled_library.find(sort="cat")[:1]] == [
        (0, 320)
    ]


def test_shots_of_one_video_are_adjacent_in_import_order(empty_library, video, photos):
    empty_library.add([video, photos / "cat.jpg"])
    assert [picture.time for picture in empty_library.find()] == [0, 0.8, 1.6, None]


def test_shots_keep_buckets_when_video_is_moved(labelled_library, video, tmp_path, stripes_model):
    moved_path = shutil.move(video, tmp_path / "renamed.mp4")
    labelled_library.add()
    assert len(labelled_library.find("is:offline")) == 3
    assert labelled_library.add(moved_path, model=stripes_model).moved == 1
    assert get_shot_states(labelled_library) == EXPECTED_SHOT_STATES
    assert {(picture.path, picture.model) for picture in labelled_library.find()} == {
        (moved_path, "stripes")
    }


def test_modified_video_keeps_remaining_shots(labelled_library, video):
    write_video(video, ("cat", "stream"))
    labelled_library.add()
    assert get_shot_states(labelled_library) == [
        *EXPECTED_SHOT_STATES[:2],
        (1.6, (), "This shot is no longer in the video"),
    ]
    write_video(video)
    labelled_library.add()
    assert get_shot_states(labelled_library) == EXPECTED_SHOT_STATES


def test_adding_video_path_to_bucket_adds_all_shots(empty_library, video):
    empty_library.add_to_bucket("before", video)
    empty_library.add(video)
    empty_library.add_to_bucket("after", video)
    assert empty_library.buckets() == {"before": 3, "after": 3}


def test_relocate_to_imported_copy_merges_matching_shots(labelled_library, video, tmp_path):
    labelled_library.add(shutil.copytree(video.parent, tmp_path / "copy"))
    labelled_library.add_to_bucket("last", labelled_library.find("folder:copy time > 1"))
    labelled_library.relocate(video.parent, tmp_path / "copy")
    labelled_library.add()
    assert get_shot_states(labelled_library) == [*EXPECTED_SHOT_STATES[:2], (1.6, ("last",), None)]


def test_shots_round_trip_through_export_and_import(labelled_library, video, tmp_path):
    labelled_library.find().export(tmp_path / "out", "folders")
    assert Image.open(tmp_path / "out" / "water" / "trip 00000.80s.jpg").size == (320, 240)
    labelled_library.find().export(video.parent, "xmp")
    assert Xmp.read(os.fsencode(f"{video}.xmp")).get_items(KEYWORDS) == ["water"]
    labelled_library.find().export(tmp_path / "a.csv")
    assert [row["time"] for row in parse_csv((tmp_path / "a.csv").read_text())] == [
        "0.0",
        "0.8",
        "1.6",
    ]
    labelled_library.delete_bucket("water")
    labelled_library.import_labels(tmp_path / "a.csv")
    assert get_shot_states(labelled_library) == EXPECTED_SHOT_STATES


@pytest.mark.parametrize("is_video_imported", [False, True])
def test_backup_restores_shots_into_new_library(
    labelled_library, video, photos, tmp_path, is_video_imported
):
    labelled_library.close()
    with mediatable.Library(tmp_path / "new.mtlib") as library:
        library.add([photos / "cat.jpg", video][: 1 + is_video_imported])
        library.restore(labelled_library.backups()[0])
        library.hide(photos / "cat.jpg")
        library.add()
        assert get_shot_states(library) == EXPECTED_SHOT_STATES


def test_returning_original_gets_the_buckets_of_each_shot(labelled_library, video, tmp_path):
    labelled_library.add_to_bucket("first", labelled_library.find("time = 0"))
    moved_path = shutil.move(video, tmp_path / "moved.mp4")
    labelled_library.add(moved_path)
    shutil.copy2(moved_path, video)
    labelled_library.add()
    assert [picture.buckets for picture in labelled_library.find(sort="time")] == [
        *[("first",)] * 2,
        *[("water",)] * 2,
        *[()] * 2,
    ]


def test_shots_stored_with_restarting_times_keep_their_rows(tmp_path):
    with closing(Store(tmp_path / "a.mtlib")) as store:
        with store.transaction() as transaction:
            transaction.append_rows(1)
        for starts in ([0, 2, 0, 2], [0, 2, 4, 6]):
            with store.transaction() as transaction:
                shots = [(start, start + 1) for start in starts]
                rows = assign_shot_rows(transaction, ShotIndex(transaction.table), 0, shots)
            assert rows == [0, 1, 2, 3]
        assert store.refresh()["time"].tolist() == [0, 2, 4, 6]
