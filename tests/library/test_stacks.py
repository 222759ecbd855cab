import shutil
import struct
from unittest import mock

import av
import numpy as np
import pytest
from PIL import ExifTags, Image

from mediatable.library.entities.stacks import (
    Stacks,
    collapse_stack_rows,
    get_cover_rows,
    include_stack_rows,
)
from mediatable.library.query.parser import count_bucket_members, evaluate_query
from mediatable.library.storage.numeric_column import NumericColumn
from mediatable.library.storage.table import Table
from tests.support import get_file_names, parse_csv, run_command, write_video
from tests.support.captures import TAKEN, load_scene, write_dng, write_jpeg, write_pair

PAIR = ["a.JPG", "a.dng"]
LATER = "2021:01:02 03:04:05"


@pytest.fixture
def directory(tmp_path):
    write_pair(tmp_path / "card")
    write_jpeg(tmp_path / "card" / "b.JPG", "coffee", LATER)
    return tmp_path / "card"


@pytest.fixture
def library(empty_library, directory):
    empty_library.add(directory)
    return empty_library


def find_names(library, query=""):
    return sorted(get_file_names(library.find(query)))


def find_capture_names(library, query=""):
    table = library._service.refresh()
    rows = np.flatnonzero(evaluate_query(table, query))
    return sorted(name.decode() for name in table.texts["name"].take(rows))


def add_without_stacking(library, directory):
    with mock.patch(
        "mediatable.library.ingest.stacking.match_captures",
        lambda _path, _table, companions, _stills: np.zeros(len(companions), bool),
    ):
        library.add(directory)
    assert find_names(library, "is:stacked") == []


def write_clip(path, scene="cat", frame_count=20, **tags):
    with av.open(path, "w", options={"movflags": "use_metadata_tags"}) as container:
        container.metadata.update({f"com.apple.quicktime.{k}": v for k, v in tags.items()})
        stream = container.add_stream("mpeg4", 10, width=400, height=280)
        for _ in range(frame_count):
            container.mux(stream.encode(av.VideoFrame.from_image(load_scene(scene))))
        container.mux(stream.encode())


def test_pair_is_scored_once_and_listed_as_two_files(empty_library, directory):
    result = empty_library.add(directory)
    assert (result.added, result.scored, result.unreadable) == (3, 2, {})
    assert empty_library.add().scored == 0
    jpeg, raw, other = parse_csv(run_command("list", "--library", empty_library.path).stdout)
    assert jpeg["stack"] == raw["stack"] != other["stack"] == ""
    assert jpeg["cat"] == raw["cat"] != "" and raw["model"] == "instant"
    assert raw["size"] == str((directory / "a.dng").stat().st_size)
    assert find_names(empty_library, "is:unscored or is:provisional") == []
    assert find_names(empty_library, f"cat > {float(jpeg['cat']) - 0.001}") == PAIR


@pytest.mark.parametrize(
    ("scene", "taken", "camera", "expected"),
    [
        ("cat", "2020:05:17 10:20:31", "Model 1", PAIR),
        ("cat", "", "", PAIR),
        ("cat", "2020:05:17 10:20:35", "Model 1", []),
        ("cat", TAKEN, "Model 2", []),
        ("dogs", LATER, "Model 1", []),
        ("dogs", "", "", []),
    ],
)
def test_namesakes_are_stacked_only_on_evidence(
    empty_library, tmp_path, scene, taken, camera, expected
):
    write_jpeg(tmp_path / "card" / "a.JPG")
    write_dng(tmp_path / "card" / "a.dng", scene, taken, camera)
    assert empty_library.add(tmp_path / "card").scored == (1 if expected else 2)
    assert find_names(empty_library, "is:stacked") == expected
    assert find_names(empty_library, "is:unscored or is:provisional") == []


def test_dates_from_a_name_or_sidecar_are_no_evidence(empty_library, tmp_path):
    write_jpeg(tmp_path / "card" / "IMG_20200517_102030.jpg", "cat", "", "")
    write_dng(tmp_path / "card" / "IMG_20200517_102030.dng", "dogs", "", "")
    empty_library.add(tmp_path / "card")
    assert find_names(empty_library, "is:stacked") == []


def test_files_in_different_directories_are_not_paired(empty_library, tmp_path):
    write_jpeg(tmp_path / "card" / "one" / "a.JPG")
    write_dng(tmp_path / "card" / "two" / "a.dng")
    empty_library.add(tmp_path / "card")
    assert find_names(empty_library, "is:stacked") == []


@pytest.mark.parametrize(
    ("scene", "frame_count", "tags", "is_stacked"),
    [
        ("cat", 20, {}, True),
        ("dogs", 20, {}, False),
        ("cat", 100, {}, False),
        ("cat", 20, {"creationdate": "2020-05-17T10:20:29+0200"}, True),
        ("cat", 20, {"creationdate": "2020-05-17T10:24:29+0200"}, False),
    ],
)
def test_live_photo_needs_a_short_matching_video(
    empty_library, tmp_path, scene, frame_count, tags, is_stacked
):
    write_jpeg(tmp_path / "card" / "a.JPG")
    write_clip(tmp_path / "card" / "a.MOV", scene, frame_count, **tags)
    assert empty_library.add(tmp_path / "card").scored == 2 - is_stacked
    assert find_names(empty_library, "is:stacked") == ["a.JPG", "a.MOV"] * is_stacked
    assert find_capture_names(empty_library, "is:video") == ["a.MOV"] * (not is_stacked)


def test_all_shots_of_a_live_photo_are_in_its_stack(empty_library, tmp_path):
    write_jpeg(tmp_path / "card" / "a.JPG")
    write_video(tmp_path / "card" / "a.mp4")
    with mock.patch(
        "mediatable.library.ingest.stacking.match_captures",
        lambda _path, table, companions, _stills: table["read"][companions],
    ):
        empty_library.add(tmp_path / "card")
    empty_library.add_to_bucket("pets", tmp_path / "card" / "a.JPG")
    assert find_names(empty_library, "bucket:pets") == ["a.JPG", *["a.mp4"] * 3]
    assert find_capture_names(empty_library) == ["a.JPG"]


def test_raw_file_that_cannot_be_decoded_joins_its_jpeg(empty_library, directory):
    with Image.open(directory / "a.JPG") as image:
        image.save(directory / "a.dng", "TIFF", exif=image.getexif().tobytes())
    (directory / "a.dng").write_bytes((directory / "a.dng").read_bytes()[:2000])
    empty_library.add(directory)
    assert find_names(empty_library, "is:failed") == ["a.dng"]
    assert find_capture_names(empty_library) == ["a.JPG", "b.JPG"]


@pytest.mark.parametrize("name", PAIR)
def test_decisions_apply_to_both_files(library, directory, name):
    for apply, query in (
        (lambda path: library.add_to_bucket("pets", path), "bucket:pets"),
        (lambda path: library.reject("pets", path), "rejected:pets"),
        (library.hide, "is:hidden"),
    ):
        apply(directory / name)
        assert find_names(library, query) == PAIR
    library.undo()
    library.undo()
    assert find_names(library, "bucket:pets") == PAIR
    assert find_names(library, "rejected:pets or is:hidden") == []
    (sheet := directory.parent / "labels.csv").write_text(f"path,label\ncard/{name},imported\n")
    library.import_labels(sheet)
    assert find_names(library, "bucket:imported") == PAIR


def test_a_stack_satisfies_a_condition_if_any_member_does(library, directory):
    library.add_to_bucket("pets", directory / "a.dng")
    assert find_capture_names(library) == ["a.JPG", "b.JPG"]
    assert find_capture_names(library, "*.dng") == ["a.JPG"]
    assert find_capture_names(library, "-*.dng") == ["b.JPG"]
    assert find_names(library, "*.dng") == ["a.dng"]
    assert list(count_bucket_members(library._service.table).values()) == [1]
    assert library.buckets() == {"pets": 2}


def test_searches_see_a_capture_once(library, directory):
    assert len(library.duplicates(similar=True)) == 0
    assert get_file_names(library.similar(directory / "a.JPG")) == ["a.JPG", "b.JPG"]
    for example in (directory / "a.dng", library.find("*.dng")):
        assert library.similar(example).columns["likeness"][0] == pytest.approx(1)
    library.add_to_bucket("drinks", directory / "b.JPG")
    assert get_file_names(library.suggest("drinks")) == ["a.JPG"]
    shutil.copytree(directory, directory.parent / "copy", ignore=shutil.ignore_patterns("b.*"))
    library.add(directory.parent / "copy")
    assert get_file_names(library.duplicates()) == ["a.JPG", "a.JPG"]


@pytest.mark.parametrize("late_name", PAIR)
def test_half_that_arrives_later_inherits_decisions_and_undo(empty_library, directory, late_name):
    (directory / late_name).rename(directory.parent / late_name)
    empty_library.add(directory)
    pictures = empty_library.find("a.*")
    empty_library.add_to_bucket("pets", pictures)
    empty_library.hide(pictures)
    (directory.parent / late_name).rename(directory / late_name)
    empty_library.add()
    assert find_names(empty_library, "bucket:pets is:hidden") == PAIR
    empty_library.undo()
    assert find_names(empty_library, "bucket:pets") == PAIR
    empty_library.undo()
    assert empty_library.buckets() == {}
    empty_library.redo()
    assert find_names(empty_library, "bucket:pets") == PAIR


def test_moved_half_stays_in_its_stack(library, directory):
    (directory / "raw").mkdir()
    (directory / "a.dng").rename(directory / "raw" / "renamed.dng")
    assert library.add().scored == 0
    library.add_to_bucket("pets", directory / "a.JPG")
    assert find_names(library, "bucket:pets") == ["a.JPG", "renamed.dng"]


def test_cover_that_is_moved_and_tagged_keeps_its_buckets(library, directory):
    library.add_to_bucket("pets", directory / "a.JPG")
    (directory / "a.JPG").unlink()
    write_jpeg(directory / "tagged.jpg", tags={ExifTags.Base.Artist: "An author"})
    library.add()
    assert find_names(library, "bucket:pets not is:unscored") == ["a.dng", "tagged.jpg"]


@pytest.mark.parametrize(("identifier", "scene"), [("A-1", "dogs"), ("B-2", "cat")])
def test_live_photo_identifier_outranks_other_evidence(empty_library, tmp_path, identifier, scene):
    entry = struct.pack(">HHHII", 1, 0x11, 2, 4, int.from_bytes(b"A-1\0"))
    write_jpeg(tmp_path / "card" / "a.JPG", MakerNote=b"Apple iOS\0\0\1MM" + entry + bytes(4))
    write_clip(tmp_path / "card" / "a.MOV", scene, **{"content.identifier": identifier})
    empty_library.add(tmp_path / "card")
    assert len(empty_library.find("is:stacked")) == 2 * (identifier == "A-1")


def test_raw_file_represents_the_stack_while_the_jpeg_is_gone(library, directory):
    library.add_to_bucket("pets", directory / "a.JPG")
    (directory / "a.JPG").rename(directory.parent / "a.JPG")
    assert all(picture.scores for picture in library.find())
    assert library.add().scored == 1
    assert find_capture_names(library, "bucket:pets not is:provisional") == ["a.dng"]
    (directory.parent / "a.JPG").rename(directory / "a.JPG")
    library.add()
    assert find_capture_names(library, "bucket:pets not is:provisional") == ["a.JPG"]


def test_unplugged_stack_keeps_its_scores(library, directory):
    scores = library.find().scores("cat")
    directory.rename(directory.with_name("unplugged"))
    library.add()
    assert find_capture_names(library, "is:offline") == ["a.JPG", "b.JPG"]
    assert library.find().scores("cat").tolist() == scores.tolist()


def test_picture_that_replaces_a_half_gets_no_decision(library, directory):
    library.add_to_bucket("pets", directory / "a.JPG")
    write_jpeg(directory / "a.JPG", "rocket", "2023:01:01 12:00:01")
    library.add()
    assert find_names(library, "bucket:pets not is:offline") == ["a.dng"]
    library.add_to_bucket("space", directory / "a.JPG")
    assert find_names(library, "bucket:space") == ["a.JPG"]


def test_edited_raw_file_stays_in_its_stack(library, directory):
    with (directory / "a.dng").open("ab") as file:
        file.write(bytes(100))
    assert library.add().edited == 1
    assert find_names(library, "is:stacked not is:provisional") == PAIR
    assert len(library.similar(directory / "b.JPG")) == 2


def test_decisions_of_a_deleted_copy_reach_the_whole_stack(library, directory):
    copy = shutil.copy(directory / "a.JPG", directory / "copy.jpg")
    library.add()
    library.add_to_bucket("pets", copy)
    copy.unlink()
    library.add()
    assert find_names(library, "bucket:pets") == PAIR
    library.undo()
    assert library.buckets() == {}


def test_halves_with_different_decisions_lose_none(empty_library, directory):
    library, jpeg, raw = empty_library, directory / "a.JPG", directory / "a.dng"
    add_without_stacking(library, directory)
    for name, path in (("first", jpeg), ("second", raw), ("disputed", jpeg)):
        library.add_to_bucket(name, path)
    library.reject("disputed", raw)
    library.hide(jpeg)
    assert library.add().scored == 0
    assert find_capture_names(library, "bucket:first bucket:second bucket:disputed") == ["a.dng"]
    assert find_names(library, "is:hidden bucket:first bucket:second bucket:disputed") == ["a.JPG"]
    assert find_names(library, "rejected:disputed bucket:first bucket:second") == ["a.dng"]
    library.add_to_bucket("disputed", raw)
    library.undo()
    assert find_names(library, "is:hidden bucket:disputed") == ["a.JPG"]


def test_restoring_a_backup_from_before_the_stack_files_both(empty_library, directory):
    add_without_stacking(empty_library, directory)
    empty_library.add_to_bucket("pets", directory / "a.dng")
    empty_library._service.backups.create()
    (backup,) = empty_library.backups()
    empty_library.add()
    empty_library.delete_bucket("pets")
    empty_library.restore(backup)
    assert find_names(empty_library, "bucket:pets") == PAIR


def test_relocated_half_is_paired_in_its_new_directory(empty_library, tmp_path):
    write_jpeg(tmp_path / "one" / "a.JPG")
    raw = write_dng(tmp_path / "two" / "a.dng")
    empty_library.add([tmp_path / "one", tmp_path / "two"])
    raw.rename(tmp_path / "one" / "a.dng")
    empty_library.relocate(tmp_path / "two", tmp_path / "one")
    empty_library.add()
    assert find_names(empty_library, "is:stacked") == PAIR


def test_row_functions():
    references = np.array([3, 0, 3, 4, 4, 3], np.int32)
    table = Table(records={"count": 6}, arrays={"stack": NumericColumn(references)})
    assert get_cover_rows(table, np.arange(6)).tolist() == [2, 1, 2, 3, 3, 2]
    assert collapse_stack_rows(table, np.array([4, 0, 1, 2])).tolist() == [4, 1, 2]
    assert include_stack_rows(table, np.array([4, 1, 2])).tolist() == [4, 3, 1, 2, 0, 5]
    assert Stacks(references).get_members(2).tolist() == [2, 0, 5]
    assert Stacks(references).spread(np.arange(6)).tolist() == [2, 1, 2, 3, 3, 2]
