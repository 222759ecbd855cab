"""The class directories of bucket groups, and what an export reports."""

import shutil
from pathlib import Path

import pytest

from mediatable import MediaTableError
from mediatable.library.export.manifest import MANIFEST_NAME
from tests.support import parse_csv, write_noise_image, write_video

NAMES = ("animals/birds/heron", "Animals/cats", "animals", "trees")
FLAT_FILES = ["Animals_cats/1.jpg", "animals/2.jpg", "animals_birds_heron/0.jpg", "trees/3.jpg"]
NESTED_FILES = ["animals/2.jpg", "animals/birds/heron/0.jpg", "animals/cats/1.jpg", "trees/3.jpg"]


def list_files(directory):
    paths = filter(Path.is_file, directory.rglob("*.jpg"))
    return sorted(path.relative_to(directory).as_posix() for path in paths)


@pytest.fixture
def library(empty_library, tmp_path):
    for index, name in enumerate(NAMES):
        empty_library.add_to_bucket(name, write_noise_image(tmp_path / f"in/{index}.jpg", index))
    return empty_library


def test_groups_nest_unless_flat_or_split(library, tmp_path):
    result = library.find().export(output := tmp_path / "out", "folders")
    assert list_files(output) == NESTED_FILES and "as one class: animals." in result.notices[0]
    assert library.find().export(output, "folders", flat=True).notices == []
    assert list_files(output) == FLAT_FILES
    library.find().export(output, "folders", split="80/20")
    assert list_files(output) == [f"train/{path}" for path in FLAT_FILES]
    assert [path.name for path in output.glob("[!.]*")] == ["train"]


def test_buckets_of_exported_group_are_the_classes(library, tmp_path):
    result = library.find().export(output := tmp_path / "out", "folders", group="ANIMALS")
    assert list_files(output) == ["birds/heron/0.jpg", "cats/1.jpg"]
    assert (result.exported, result.left_out) == (2, 1)
    library.find().export(output, "folders", group="animals/birds/")
    assert list_files(output) == ["heron/0.jpg"]
    library.find().export(tmp_path / "a.csv", group="animals")
    assert len(parse_csv((tmp_path / "a.csv").read_text())) == 3
    with pytest.raises(MediaTableError, match="no group “trees”"):
        library.find().export(output, "folders", group="trees")


@pytest.mark.parametrize(("flat", "expected"), [(None, FLAT_FILES), (False, NESTED_FILES)])
def test_flat_directory_without_manifest_is_updated(library, tmp_path, flat, expected):
    for path in (tmp_path / "out" / name for name in FLAT_FILES):
        path.parent.mkdir(parents=True)
        shutil.copy(tmp_path / "in" / path.name, path)
    library.add_to_bucket("trees", write_noise_image(tmp_path / "in/4.jpg", 4))
    assert library.find().export(tmp_path / "out", "folders", flat=flat).problems == {}
    assert list_files(tmp_path / "out") == [*expected, "trees/4.jpg"]
    assert (tmp_path / "out" / MANIFEST_NAME).exists()


def test_nested_names_are_safe_and_distinct(library, tmp_path):
    for name in ("animals/2.jpg", "a:/x", "a?/x", "a/../b", "/c", "d/con"):
        library.add_to_bucket(name, tmp_path / "in/3.jpg")
    assert library.find().export(tmp_path / "out", "folders").problems == {}
    assert set(list_files(tmp_path / "out")) - set(NESTED_FILES) == {
        *("animals/2 (2).jpg", "animals/2.jpg/3.jpg", "a_/x/3.jpg", "a_ (2)/x/3.jpg"),
        *("a_.._b/3.jpg", "_c/3.jpg", "d/_con/3.jpg"),
    }


def test_counts_add_up_and_pictures_in_two_classes_are_reported(library, tmp_path):
    inbox, output = tmp_path / "in", tmp_path / "out"
    library.add_to_bucket("trees", [inbox / "0.jpg", shutil.copy(inbox / "1.jpg", inbox / "c.jpg")])
    library.add_to_bucket("trees", write_video(inbox / "clip.mp4"))
    write_noise_image(inbox / "loose.jpg", 9)
    library.add(inbox)
    library.find().export(output, "folders", flat=True)
    (inbox / "clip.mp4").unlink()
    result = library.find().export(output, "folders")
    assert result.summary == (
        "Exported 5 of 9 pictures, as 6 files. Left out 1 in no bucket. 3 could not be exported. "
        "Check 3 other files. 3 are in more than one class."
    )
    assert result.in_several_classes == {
        inbox / "0.jpg": ("animals_birds_heron", "trees"),
        inbox / "1.jpg": ("Animals_cats", "trees"),
        inbox / "c.jpg": ("Animals_cats", "trees"),
    }
