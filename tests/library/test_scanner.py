"""Scanning preserves bucket membership when files are renamed, moved, modified or offline."""

import os
import shutil

import numpy as np
import pytest
from PIL import Image

import mediatable
from mediatable.library.ingest.scanner import Scanner
from mediatable.library.storage.store import Store
from mediatable.scoring.pool import Pool
from tests.support import SAMPLE_COUNT, get_file_names, write_noise_image


@pytest.fixture
def labelled_library(scored_samples, library_file, photos):
    """A scored library of the `photos` directory, with cat.jpg in the bucket "pets"."""
    with mediatable.Library(library_file) as library:
        library.relocate(next(iter(library.find())).path.parent, photos)
        library.add_to_bucket("pets", photos / "cat.jpg")
        yield library


def get_pet_paths(library, root_directory):
    return sorted(
        str(picture.path.relative_to(root_directory)) for picture in library.find(bucket="pets")
    )


def test_rescan_of_unchanged_files_changes_nothing(labelled_library, photos):
    for result in (labelled_library.add(photos), labelled_library.add()):
        assert (result.added, result.moved, result.edited, result.scored) == (0, 0, 0, 0)
    assert {picture.model for picture in labelled_library.find()} == {"instant"}


@pytest.mark.parametrize("new_name", ["CAT.JPG", "kitten.jpg", "inner/cat.jpg", "caf\udce9.jpg"])
def test_renamed_file_keeps_buckets_and_scores(labelled_library, photos, new_name):
    (photos / "inner").mkdir()
    (photos / "cat.jpg").rename(photos / new_name)
    result = labelled_library.add()
    assert (result.added, result.moved, result.scored) == (0, 1, 0)
    assert get_pet_paths(labelled_library, photos) == [new_name]


def test_swapped_file_names_are_matched_by_content(labelled_library, photos):
    (photos / "cat.jpg").rename(photos / "temporary")
    (photos / "fig.jpg").rename(photos / "cat.jpg")
    (photos / "temporary").rename(photos / "fig.jpg")
    assert labelled_library.add().moved == 2
    assert get_pet_paths(labelled_library, photos) == ["fig.jpg"]


def test_file_moved_over_another_keeps_buckets(labelled_library, photos):
    (photos / "cat.jpg").replace(photos / "fig.jpg")
    for _ in range(2):
        labelled_library.add()
        (cat,) = labelled_library.find(bucket="pets")
        assert (cat.path.name, cat.error) == ("fig.jpg", None)
        assert len(labelled_library.find("is:offline")) == 1


def test_identical_files_keep_separate_rows_when_directory_moves(
    labelled_library, photos, tmp_path
):
    for directory_name in ("a", "z"):
        (photos / directory_name).mkdir()
        shutil.copy2(photos / "cat.jpg", photos / directory_name)
    assert labelled_library.add().added == 2
    labelled_library.add_to_bucket("last", photos / "z" / "cat.jpg")
    moved_directory = shutil.move(photos, tmp_path / "moved")
    assert labelled_library.add(moved_directory).moved == SAMPLE_COUNT + 2
    assert get_pet_paths(labelled_library, moved_directory) == ["cat.jpg"]
    assert [picture.path for picture in labelled_library.find(bucket="last")] == [
        moved_directory / "z" / "cat.jpg"
    ]


def test_modified_file_keeps_buckets_and_is_rescored(labelled_library, photos):
    (original_picture,) = labelled_library.find(bucket="pets")
    Image.open(photos / "cat.jpg").resize((240, 160)).save(photos / "cat.jpg")
    result = labelled_library.add()
    (modified_picture,) = labelled_library.find(bucket="pets")
    assert (result.edited, result.scored, modified_picture.width) == (1, 1, 240)
    assert modified_picture.scores != original_picture.scores


def test_modified_file_and_renamed_original_both_keep_buckets(labelled_library, photos):
    (photos / "cat.jpg").rename(photos / "cat original.jpg")
    Image.open(photos / "cat original.jpg").convert("L").save(photos / "cat.jpg")
    labelled_library.add()
    assert get_pet_paths(labelled_library, photos) == ["cat original.jpg", "cat.jpg"]


def test_modification_time_change_does_not_rescore(labelled_library, photos):
    os.utime(photos / "cat.jpg", (1e9, 1e9))
    assert labelled_library.add().scored == 0
    assert get_file_names(labelled_library.find("date < 2005")) == ["cat.jpg"]


def test_rows_are_offline_until_drive_is_remounted(labelled_library, photos, tmp_path):
    photos.rename(tmp_path / "unmounted")
    labelled_library.add()
    assert len(labelled_library.find("is:offline")) == SAMPLE_COUNT
    assert labelled_library.buckets() == {"pets": 1}
    (tmp_path / "unmounted").rename(photos)
    assert labelled_library.add().scored == 0
    assert len(labelled_library.find("is:offline")) == 0


def test_scan_keeps_original_buckets_when_copy_is_added_while_offline(
    labelled_library, photos, tmp_path
):
    photos.rename(tmp_path / "unmounted")
    labelled_library.add(shutil.copytree(tmp_path / "unmounted", tmp_path / "laptop"))
    (tmp_path / "unmounted").rename(photos)
    labelled_library.add()
    assert get_pet_paths(labelled_library, tmp_path) == ["laptop/cat.jpg", "photos/cat.jpg"]


def test_relocate_to_imported_directory_merges_rows(labelled_library, photos, tmp_path):
    copy_directory = shutil.copytree(photos, tmp_path / "copy")
    labelled_library.add(copy_directory)
    labelled_library.add_to_bucket("pets", copy_directory / "dogs.jpg")
    assert labelled_library.relocate(photos, copy_directory) == SAMPLE_COUNT
    labelled_library.add(copy_directory)
    assert len(labelled_library.find()) == SAMPLE_COUNT
    assert get_pet_paths(labelled_library, copy_directory) == ["cat.jpg", "dogs.jpg"]


def test_relocate_rejects_directory_without_matching_files(labelled_library, photos, tmp_path):
    with pytest.raises(mediatable.MediaTableError, match="None of the pictures"):
        labelled_library.relocate(photos, tmp_path)


def test_rename_is_detected_for_file_labelled_before_scoring(empty_library, photos):
    empty_library.add_to_bucket("pets", photos / "cat.jpg")
    (photos / "cat.jpg").rename(photos / "kitten.jpg")
    empty_library.add(photos)
    assert get_pet_paths(empty_library, photos) == ["kitten.jpg"]


def test_undecodable_file_is_marked_failed_until_replaced(labelled_library, photos):
    (photos / "bad.jpg").write_text("no")
    assert list(labelled_library.add().unreadable) == [str(photos / "bad.jpg")]
    assert [picture.error for picture in labelled_library.find("is:failed")] == [
        "Not a picture in a known format"
    ]
    write_noise_image(photos / "bad.jpg")
    assert labelled_library.add().scored == 1
    assert len(labelled_library.find("is:failed")) == 0


def test_interrupted_import_resumes(tmp_path, photos):
    def raise_interrupt():
        raise KeyboardInterrupt

    store = Store(tmp_path / "a.mtlib")
    with pytest.raises(KeyboardInterrupt):
        Scanner(store, Pool, raise_interrupt).add([photos])
    store.close()
    with mediatable.Library(store.path) as library:
        assert library.add().scored == SAMPLE_COUNT


def test_two_scanners_of_one_directory_add_no_duplicate_rows(tmp_path, photos):
    stores = [Store(tmp_path / "a.mtlib") for _ in range(2)]
    for scanner in [Scanner(store, Pool) for store in stores]:
        scanner.add([photos])
    assert stores[0].refresh().row_count == SAMPLE_COUNT
    for store in stores:
        store.close()


def test_scores_are_stored_per_model(library, stripes_model):
    cat_scores = library.find().scores("cat")
    assert library.add(model=stripes_model).scored == SAMPLE_COUNT
    assert {(picture.model, *picture.scores) for picture in library.find()} == {
        ("stripes", "across", "down", "slanted")
    }
    assert np.array_equal(library.find().scores("instant.cat"), cat_scores)
    assert library.add(model="instant").scored == 0


def test_scan_handles_files_deleted_during_import(tmp_path, photos):
    store = Store(tmp_path / "a.mtlib")
    scanner = Scanner(store, Pool, lambda: (photos / "fig.jpg").unlink(missing_ok=True))
    scanner.add([photos])
    store.close()
    assert list(scanner.errors) == [os.fsencode(photos / "fig.jpg")]
    (photos / "wine.jpg").unlink()
    with mediatable.Library(store.path) as library:
        assert library.add([]).scored == SAMPLE_COUNT - 2
        assert get_file_names(library.find("is:offline")) == ["wine.jpg"]
