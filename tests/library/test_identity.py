"""A row is a picture, not a path: decisions follow their picture and reach no other."""

import io
import os
import shutil

import pytest
from PIL import Image, ImageEnhance

import mediatable
from mediatable import MediaTableError
from mediatable.library.storage.layout import get_signatures_directory
from mediatable.scoring.messages import IdentifyResult
from mediatable.scoring.pool import TaskQueue
from tests.support import SAMPLES, parse_csv, run_command, write_video

MODEL, DATE_TAKEN, EXIF_DIRECTORY = 0x0110, 0x9003, 0x8769


@pytest.fixture
def inbox(tmp_path):
    (directory := tmp_path / "inbox").mkdir()
    for number, name in enumerate(["cat", "dogs", "fig"], 1):
        shutil.copy2(SAMPLES / f"{name}.jpg", directory / f"{number}.jpg")
    return directory


@pytest.fixture
def library(empty_library, inbox):
    """1.jpg is in "cats" and 2.jpg in "dogs"."""
    empty_library.add(inbox)
    empty_library.add_to_bucket("cats", inbox / "1.jpg")
    empty_library.add_to_bucket("dogs", inbox / "2.jpg")
    return empty_library


def get_members(library, bucket="cats"):
    """Return the members' paths below the library's directory, with None for an offline one."""
    return [
        None if picture.error else picture.path.relative_to(library.path.parent).as_posix()
        for picture in library.find(bucket=bucket, sort="name")
    ]


def save_with_capture(image, path, time):
    exif = Image.Exif()
    exif[MODEL] = "Camera"
    exif.get_ifd(EXIF_DIRECTORY)[DATE_TAKEN] = time
    image.save(path, exif=exif)


def add_comment(path):
    """Change the metadata of the JPEG `path` and not its image data, as exiftool does."""
    data = path.read_bytes()
    path.write_bytes(data[:2] + b"\xff\xfe\x00\x07rated" + data[2:])


@pytest.mark.parametrize("decision", ["bucket:cats", "is:hidden"])
@pytest.mark.parametrize("is_card_scanned_empty", [False, True])
def test_reused_file_name_inherits_nothing_and_the_original_is_relinked(
    library, inbox, tmp_path, decision, is_card_scanned_empty
):
    if decision == "is:hidden":
        library.hide(inbox / "1.jpg")
    (tmp_path / "archive").mkdir()
    (inbox / "1.jpg").rename(tmp_path / "archive" / "1.jpg")
    if is_card_scanned_empty:
        library.add()
    shutil.copy(SAMPLES / "coffee.jpg", inbox / "1.jpg")
    library.add()
    assert [picture.path for picture in library.find("is:replacement")] == [inbox / "1.jpg"]
    assert len(library.find(f"{decision} not is:offline")) == 0
    library.add(tmp_path / "archive")
    assert [picture.path for picture in library.find(decision)] == [tmp_path / "archive" / "1.jpg"]
    assert len(library.find("is:replacement")) == len(library.find("is:offline")) == 0


@pytest.mark.parametrize(
    "edit",
    [
        lambda image: image,
        lambda image: image.transpose(Image.Transpose.ROTATE_270),
        lambda image: image.crop((40, 30, image.width - 60, image.height - 20)),
        lambda image: ImageEnhance.Brightness(image).enhance(1.3),
    ],
    ids=["recompressed", "rotated", "cropped", "brightened"],
)
def test_edited_file_keeps_its_row_and_buckets(library, inbox, edit):
    ids = library.find(bucket="cats").ids.tolist()
    edit(Image.open(SAMPLES / "cat.jpg")).save(inbox / "1.jpg", quality=60)
    result = library.add()
    assert (result.added, result.edited, result.scored) == (0, 1, 1)
    assert get_members(library) == ["inbox/1.jpg"]
    assert library.find(bucket="cats").ids.tolist() == ids


def test_row_without_appearance_is_recognised_by_its_signature(library, inbox):
    (appearance_path,) = get_signatures_directory(library.path).glob("*appearance*")
    appearance_path.unlink()
    Image.open(SAMPLES / "cat.jpg").transpose(Image.Transpose.ROTATE_90).save(inbox / "1.jpg")
    shutil.copy(SAMPLES / "coffee.jpg", inbox / "2.jpg")
    library.add()
    assert (get_members(library), get_members(library, "dogs")) == (["inbox/1.jpg"], [None])


def test_blank_picture_with_other_metadata_is_the_same_picture(library, inbox):
    Image.new("RGB", (64, 48)).save(inbox / "black.jpg")
    library.add()
    library.add_to_bucket("blank", inbox / "black.jpg")
    add_comment(inbox / "black.jpg")
    library.add()
    assert get_members(library, "blank") == ["inbox/black.jpg"]


@pytest.mark.parametrize(
    ("sample", "time", "is_clock_stuck", "expected"),
    [
        ("coffee", "2020:05:01 12:00:01", False, "inbox/4.jpg"),
        ("coffee", "2020:05:01 12:00:01", True, None),
        ("wine", "2020:05:01 12:00:02", False, None),
    ],
    ids=["same capture", "clock never set", "next frame of a burst"],
)
def test_capture_time_is_evidence(library, inbox, sample, time, is_clock_stuck, expected):
    wine = Image.open(SAMPLES / "wine.jpg")
    save_with_capture(wine, inbox / "4.jpg", "2020:05:01 12:00:01")
    if is_clock_stuck:
        save_with_capture(
            Image.open(SAMPLES / "stream.jpg"), inbox / "5.jpg", "2020:05:01 12:00:01"
        )
    library.add()
    library.add_to_bucket("drinks", inbox / "4.jpg")
    image = Image.open(SAMPLES / f"{sample}.jpg")
    save_with_capture(image.crop((4, 0, *image.size)), inbox / "4.jpg", time)
    library.add()
    assert get_members(library, "drinks") == [expected]


def test_corrected_capture_time_keeps_the_buckets(library, inbox):
    for time in ("2020:05:01 12:00:01", "2020:05:01 19:00:01"):
        save_with_capture(Image.open(SAMPLES / "cat.jpg"), inbox / "1.jpg", time)
        library.add()
    assert get_members(library) == ["inbox/1.jpg"]


def test_edit_that_was_scanned_half_written_keeps_the_buckets(library, inbox):
    Image.open(SAMPLES / "cat.jpg").save(edited := io.BytesIO(), "JPEG", quality=50)
    for data in (edited.getvalue()[:500], edited.getvalue()):
        (inbox / "1.jpg").write_bytes(data)
        library.add()
    assert get_members(library) == ["inbox/1.jpg"]
    assert len(library.find()) == 3


def test_new_directory_under_a_renamed_ones_name_inherits_nothing(library, inbox, tmp_path):
    inbox.rename(tmp_path / "old")
    inbox.mkdir()
    shutil.copy(SAMPLES / "coffee.jpg", inbox / "1.jpg")
    library.add(tmp_path)
    assert get_members(library) == ["old/1.jpg"]
    assert len(library.find("is:replacement")) == 0


def test_other_file_of_equal_size_at_a_former_path_inherits_nothing(library, inbox):
    (inbox / "1.jpg").rename(inbox / "kitten.jpg")
    library.add()
    Image.new("RGB", (64, 48), "red").save(inbox / "1.jpg")
    os.truncate(inbox / "1.jpg", (inbox / "kitten.jpg").stat().st_size)
    library.add()
    assert get_members(library) == ["inbox/kitten.jpg"]


@pytest.mark.parametrize("is_rescanned", [False, True])
def test_export_reports_a_picture_whose_name_was_taken_as_offline(
    library, inbox, tmp_path, is_rescanned
):
    (inbox / "2.jpg").replace(inbox / "1.jpg")
    if is_rescanned:
        library.add()
    result = library.find().export(tmp_path / "out", "folders")
    assert [path.relative_to(tmp_path).as_posix() for path in tmp_path.glob("out/*/*")] == [
        "out/dogs/1.jpg"
    ]
    assert [reason.partition(":")[0] for reason in result.problems.values()] == ["Offline"]
    library.find().export(tmp_path / "out.csv")
    lines = {line["buckets"]: line for line in parse_csv((tmp_path / "out.csv").read_text())}
    assert (lines["dogs"]["path"], lines["cats"]["path"]) == (str(inbox / "1.jpg"), "")
    assert lines["cats"]["error"].startswith("Offline")


def renumber(inbox):
    for number in (3, 2, 1):
        (inbox / f"{number}.jpg").rename(inbox / f"{number + 1}.jpg")


def test_paths_are_checked_before_filing_without_a_rescan(library, inbox):
    renumber(inbox)
    library.add_to_bucket("pets", inbox / "2.jpg")
    assert [picture.buckets for picture in library.find(bucket="pets")] == [("cats", "pets")]
    assert library.remove_from_bucket("dogs", inbox / "3.jpg") == 1
    library.hide(inbox / "4.jpg")
    assert library.find("is:hidden")[0].size == (SAMPLES / "fig.jpg").stat().st_size


def test_paths_are_checked_before_listing_and_reading_a_sheet(library, inbox):
    pictures = library.find(bucket="cats")
    renumber(inbox)
    assert [picture.path for picture in pictures] == [inbox / "2.jpg"]
    (inbox / "2.jpg").rename(inbox / "1.jpg")
    (inbox / "3.jpg").rename(inbox / "2.jpg")
    (inbox / "labels.csv").write_text("path,label\n2.jpg,barks\n")
    library.import_labels(inbox / "labels.csv")
    assert [picture.buckets for picture in library.find(bucket="barks")] == [("dogs", "barks")]


def test_filing_a_directory_leaves_out_pictures_that_are_no_longer_in_it(library, inbox):
    shutil.copy(SAMPLES / "coffee.jpg", inbox / "1.jpg")
    assert library.add_to_bucket("all", inbox) == 3
    assert [picture.buckets for picture in library.find("is:offline")] == [("cats",)]


def test_carry_over_moves_the_decisions_and_can_be_undone(library, inbox):
    shutil.copy(SAMPLES / "coffee.jpg", inbox / "1.jpg")
    library.add()
    assert library.carry_over(library.find()) == 1
    assert (get_members(library), len(library.find())) == (["inbox/1.jpg"], 3)
    assert library.undo()
    assert (get_members(library), len(library.find("is:replacement"))) == ([None], 1)
    result = run_command("carry-over", inbox / "1.jpg", "--library", library.path)
    assert "1 picture" in result.stderr and get_members(library) == ["inbox/1.jpg"]


def test_decisions_follow_a_copy_when_the_original_is_deleted(library, inbox):
    shutil.copy(inbox / "2.jpg", inbox / "copy.jpg")
    library.add()
    pictures = library.find(bucket="dogs")
    (inbox / "2.jpg").unlink()
    library.add()
    assert (get_members(library, "dogs"), len(library.find())) == (["inbox/copy.jpg"], 3)
    library.add_to_bucket("pets", pictures)
    assert get_members(library, "pets") == ["inbox/copy.jpg"]
    assert library.undo() and library.undo() and library.buckets() == {"cats": 1}


def test_deleting_a_hidden_duplicate_does_not_hide_the_other(library, inbox):
    shutil.copy(inbox / "3.jpg", inbox / "copy.jpg")
    library.add()
    library.hide(inbox / "copy.jpg")
    (inbox / "copy.jpg").unlink()
    library.add()
    assert len(library.find("not is:offline")) == 3


def test_unplugged_drive_keeps_its_decisions_despite_a_local_copy(
    library, inbox, tmp_path, monkeypatch
):
    library.add(shutil.copytree(inbox, tmp_path / "laptop"))
    inbox.rename(tmp_path / "unplugged")
    monkeypatch.setattr("mediatable.library.ingest.change_detection.get_device_digest", lambda _: 1)
    library.add()
    assert get_members(library) == [None]


@pytest.mark.parametrize("is_full_rescan", [False, True])
def test_decisions_follow_a_file_that_was_moved_and_rated(library, inbox, is_full_rescan):
    library.hide(inbox / "3.jpg")
    (inbox / "best").mkdir()
    for name in ("1.jpg", "3.jpg"):
        (inbox / name).rename(inbox / "best" / name)
        shutil.copy2(inbox / "best" / name, inbox / "best" / f"{name}_original")
        add_comment(inbox / "best" / name)
    result = library.add(None if is_full_rescan else inbox / "best")
    assert (get_members(library), len(library.find())) == (["inbox/best/1.jpg"], 2)
    assert [picture.path for picture in library.find("is:hidden")] == [inbox / "best" / "3.jpg"]
    assert set(result.passed_over.examples.values()) == {"A backup of another file"}


def test_restore_matches_pictures_after_an_older_library_is_put_back(library, inbox):
    older_copy = library.path.read_bytes()
    for sample, name in (("coffee", "z.jpg"), ("wine", "a.jpg")):
        shutil.copy(SAMPLES / f"{sample}.jpg", inbox / name)
        library.add()
    library.add_to_bucket("coffee", inbox / "z.jpg")
    library.close()
    library.path.write_bytes(older_copy)
    with mediatable.Library(library.path) as older_library:
        older_library.add()
        older_library.restore(older_library.backups()[0])
        assert (get_members(older_library, "coffee"), len(older_library.find())) == (
            ["inbox/z.jpg"],
            5,
        )


@pytest.mark.parametrize("is_restored_first", [False, True])
def test_restore_into_a_new_library_follows_moved_files(
    library, inbox, tmp_path, is_restored_first
):
    library.close()
    inbox.rename(tmp_path / "moved")
    with mediatable.Library(tmp_path / "new.mtlib") as new_library:
        steps = [
            lambda: new_library.add(tmp_path / "moved"),
            lambda: new_library.restore(library.backups()[0]),
        ]
        for step in steps[:: -1 if is_restored_first else 1]:
            step()
        assert (get_members(new_library), len(new_library.find())) == (["moved/1.jpg"], 3)


def test_relocate_does_not_merge_with_another_picture_of_the_same_name(library, inbox, tmp_path):
    other = shutil.copytree(inbox, tmp_path / "other")
    shutil.copy(SAMPLES / "coffee.jpg", other / "1.jpg")
    library.add(other)
    library.relocate(inbox, other)
    assert (get_members(library), get_members(library, "dogs")) == ([None], ["other/2.jpg"])
    assert library.undo() and get_members(library) == ["inbox/1.jpg"]
    assert len(library.find()) == 6


def test_video_with_other_shots_at_the_same_times_inherits_nothing(library, inbox):
    write_video(inbox / "trip.mp4", ("cat", "stream"))
    library.add()
    library.add_to_bucket("water", library.find("time > 0.5"))
    write_video(inbox / "trip.mp4", ("cat", "coffee"))
    library.add()
    assert get_members(library, "water") == [None]


def test_only_naming_what_was_removed_brings_it_back(library, inbox, tmp_path):
    pictures = library._service.pictures
    pictures.remove(library.find(bucket="cats").ids)
    for path in (tmp_path, inbox, None):
        library.add(path)
        assert get_members(library) == []
    with pytest.raises(MediaTableError, match=r"1\.jpg was removed"):
        library.hide(inbox / "1.jpg")
    assert library.add_to_bucket("pets", inbox / "1.jpg") == 1
    assert get_members(library) == get_members(library, "pets") == ["inbox/1.jpg"]
    pictures.remove_directory(os.fsencode(inbox))
    assert (library.add(tmp_path).added, len(library.find())) == (0, 0)
    library.add(inbox)
    assert len(library.find()) == 3


def test_restored_subdirectory_does_not_bring_back_later_removals(library, inbox, tmp_path):
    library._service.pictures.remove_directory(os.fsencode(tmp_path))
    library.add(inbox)
    library._service.pictures.remove(library.find(bucket="cats").ids)
    library.add(inbox)
    assert (len(library.find()), get_members(library)) == (2, [])


def test_file_that_was_filed_unscored_keeps_its_bucket_when_edited(library, inbox):
    shutil.copy(SAMPLES / "wine.jpg", inbox / "4.jpg")
    library.add_to_bucket("drinks", inbox / "4.jpg")
    add_comment(inbox / "4.jpg")
    library.add()
    assert get_members(library, "drinks") == ["inbox/4.jpg"]


def test_edited_file_keeps_its_scores_until_it_is_scored_again(library, inbox):
    (picture,) = library.find(bucket="cats")
    Image.open(SAMPLES / "cat.jpg").convert("L").save(inbox / "1.jpg")
    for _ in range(2):
        assert library.find(bucket="cats")[0].scores == picture.scores
    assert library.add().scored == 1
    assert library.find(bucket="cats")[0].scores != picture.scores


@pytest.mark.parametrize("is_restored_first", [False, True])
def test_restore_into_a_new_library_recognises_files_edited_since(
    library, inbox, tmp_path, is_restored_first
):
    library.close()
    shutil.rmtree(get_signatures_directory(library.path))
    Image.open(SAMPLES / "cat.jpg").rotate(180).save(inbox / "1.jpg")
    shutil.copy(SAMPLES / "coffee.jpg", inbox / "2.jpg")
    with mediatable.Library(tmp_path / "new.mtlib") as new_library:
        if not is_restored_first:
            new_library.add(inbox)
        new_library.restore(library.backups()[0])
        new_library.add()
        assert get_members(new_library) == ["inbox/1.jpg"]
        assert get_members(new_library, "dogs") == [None]


def test_restore_reverts_a_mistaken_carry_over(library, inbox, tmp_path):
    (inbox / "1.jpg").rename(tmp_path / "cat.jpg")
    shutil.copy(SAMPLES / "coffee.jpg", inbox / "1.jpg")
    assert "is:replacement" in library.add().notices[0]
    library._service.backups.create()
    library.carry_over(inbox / "1.jpg")
    library.restore(library.backups()[0])
    library.add(tmp_path / "cat.jpg")
    assert get_members(library) == ["cat.jpg"]


def test_identification_that_timed_out_is_repeated(library, inbox, monkeypatch):
    Image.open(SAMPLES / "cat.jpg").rotate(180).save(inbox / "1.jpg")
    timeout = IdentifyResult(0, "Decoding took too long", is_transient=True)
    with monkeypatch.context() as patch:
        patch.setattr(TaskQueue, "run", lambda _, tasks: [timeout] * len(tasks))
        library.add()
    assert get_members(library) == [None]
    library.add()
    assert (get_members(library), len(library.find())) == (["inbox/1.jpg"], 3)


def test_listing_does_not_hand_a_moved_files_decisions_to_its_copy(library, inbox):
    shutil.copy(inbox / "1.jpg", inbox / "copy.jpg")
    library.add()
    (inbox / "best").mkdir()
    (inbox / "1.jpg").rename(inbox / "best" / "1.jpg")
    assert get_members(library) == [None]
    library.add()
    assert get_members(library) == ["inbox/best/1.jpg"]


@pytest.mark.parametrize("is_rescanned", [False, True])
def test_swapped_files_of_equal_size_and_time_are_told_apart(library, inbox, is_rescanned):
    for name in ("cat", "dogs"):
        Image.open(SAMPLES / f"{name}.jpg").resize((64, 64)).save(inbox / f"{name}.bmp")
        os.utime(inbox / f"{name}.bmp", (1e9, 1e9))
    library.add()
    library.add_to_bucket("small", inbox / "cat.bmp")
    for old, new in (("cat", "spare"), ("dogs", "cat"), ("spare", "dogs")):
        (inbox / f"{old}.bmp").rename(inbox / f"{new}.bmp")
    if is_rescanned:
        assert library.add().moved == 2
    assert get_members(library, "small") == ["inbox/dogs.bmp"]


def test_original_that_returns_to_a_taken_path_is_found_by_a_partial_scan(library, inbox, tmp_path):
    moves = [(inbox / "1.jpg", tmp_path / "1.jpg"), (inbox / "3.jpg", inbox / "1.jpg")]
    for source, target in moves:
        source.rename(target)
    library.add()
    for target, source in reversed(moves):
        source.rename(target)
    library.rate(3, inbox / "1.jpg")
    library.add()
    assert get_members(library) == ["inbox/1.jpg"]
    assert [picture.buckets for picture in library.find("rating=3")] == [("cats",)]
    assert len(library.find()) == 3


def test_interrupted_merge_of_a_moved_and_rated_file_is_finished_later(library, inbox, monkeypatch):
    library.hide(inbox / "1.jpg")
    add_comment((inbox / "1.jpg").rename(inbox / "best.jpg"))
    with monkeypatch.context() as patch:
        patch.setattr("mediatable.library.ingest.scoring_loop.merge_missing_rows", lambda _: 0)
        library.add()
    library.add()
    assert [(picture.path.name, picture.buckets) for picture in library.find("is:hidden")] == [
        ("best.jpg", ("cats",))
    ]
