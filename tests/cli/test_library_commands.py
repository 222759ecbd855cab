"""The `map`, `relocate`, `bucket suggest` and `bucket import` commands."""

import math
import shutil

import pytest
from PIL import Image

import mediatable
from tests.support import SAMPLE_COUNT, SAMPLES, get_file_names, parse_csv, run_command

WINDOWS_KEYWORDS_TAG = 0x9C9E


def read_bucket_members(library_path):
    with mediatable.Library(library_path, create=False) as library:
        return {name: get_file_names(library.find(bucket=name)) for name in library.buckets()}


@pytest.fixture
def library_with_copy(library_file, tmp_path):
    """The library of the samples, plus a resized copy of cat.jpg named copy.jpg."""
    with Image.open(SAMPLES / "cat.jpg") as image:
        image.resize((image.width * 9 // 10, image.height * 9 // 10)).save(tmp_path / "copy.jpg")
    with mediatable.Library(library_file) as library:
        library.add(tmp_path / "copy.jpg")
    return library_file


def test_map_prints_coordinates_with_a_copy_nearest_its_original(library_with_copy, tmp_path):
    process = run_command("map", "--library", library_with_copy)
    assert process.returncode == 0, process.stderr
    coordinates = {
        row["path"]: (float(row["x"]), float(row["y"])) for row in parse_csv(process.stdout)
    }
    assert len(set(coordinates.values())) == SAMPLE_COUNT + 1
    copy_coordinates = coordinates.pop(str(tmp_path / "copy.jpg"))
    nearest_path = min(coordinates, key=lambda path: math.dist(coordinates[path], copy_coordinates))
    assert nearest_path == str(SAMPLES / "cat.jpg")


def test_map_fails_without_scored_pictures(empty_library):
    process = run_command("map", "--library", empty_library.path)
    assert (process.returncode, process.stdout) == (1, "")
    assert "signature" in process.stderr


def test_relocate_changes_paths_and_keeps_buckets(library, tmp_path):
    library.add_to_bucket("pets", SAMPLES / "cat.jpg")
    new_directory = shutil.copytree(SAMPLES, tmp_path / "new")
    process = run_command("relocate", SAMPLES, new_directory, "--library", library.path)
    assert process.returncode == 0, process.stderr
    assert f"{SAMPLE_COUNT} pictures" in process.stderr
    assert [picture.path for picture in library.find()] == sorted(new_directory.glob("*.jpg"))
    assert [picture.path for picture in library.find(bucket="pets")] == [new_directory / "cat.jpg"]


def test_relocate_rejects_a_directory_without_the_pictures(library, tmp_path):
    process = run_command("relocate", SAMPLES, tmp_path, "--library", library.path)
    assert process.returncode == 1 and str(tmp_path) in process.stderr
    assert {picture.path.parent for picture in library.find()} == {SAMPLES}


def test_bucket_suggest_ranks_unlabelled_pictures(library_with_copy, tmp_path):
    with mediatable.Library(library_with_copy) as library:
        library.add_to_bucket("cats", SAMPLES / "cat.jpg")
        library.reject("cats", SAMPLES / "dogs.jpg")
    arguments = ("bucket", "suggest", "cats", "--library", library_with_copy)
    rows = parse_csv(run_command(*arguments).stdout)
    paths, scores = [row["path"] for row in rows], [float(row["match"]) for row in rows]
    assert paths[0] == str(tmp_path / "copy.jpg")
    assert len(paths) == SAMPLE_COUNT - 1
    assert {str(SAMPLES / "cat.jpg"), str(SAMPLES / "dogs.jpg")}.isdisjoint(paths)
    assert scores == sorted(scores, reverse=True) and scores[0] > scores[1]
    assert parse_csv(run_command(*arguments, "--top", "3").stdout) == rows[:3]
    assert read_bucket_members(library_with_copy) == {"cats": ["cat.jpg"]}


def test_bucket_suggest_rejects_a_live_bucket(library):
    library.save_filter("cats", "cat > 0.5")
    process = run_command("bucket", "suggest", "cats", "--library", library.path)
    assert (process.returncode, process.stdout) == (1, "")
    assert "live bucket" in process.stderr


def test_bucket_import_reads_a_csv_in_the_given_encoding(library_file, tmp_path):
    csv_path = tmp_path / "labels.csv"
    csv_path.write_text("path,label\ncat.jpg,pets;café\ndogs.jpg,pets\n", encoding="windows-1252")
    process = run_command(
        "bucket", "import", csv_path, "--encoding", "windows-1252", "--library", library_file
    )
    assert process.returncode == 0, process.stderr
    assert read_bucket_members(library_file) == {
        "pets": ["cat.jpg", "dogs.jpg"],
        "café": ["cat.jpg"],
    }


def test_bucket_import_reports_unmatched_lines_and_imports_the_rest(library_file, tmp_path):
    csv_path = tmp_path / "labels.csv"
    csv_path.write_text("path,label\ncat.jpg,pets\nmissing.jpg,pets\n")
    process = run_command("bucket", "import", csv_path, "--library", library_file)
    assert process.returncode == 1
    assert "line 3" in process.stderr and "missing.jpg" in process.stderr
    assert read_bucket_members(library_file) == {"pets": ["cat.jpg"]}


@pytest.mark.parametrize(
    ("option", "expected_members"),
    [
        ("--folders", {"animals": ["cat.jpg"], "drinks": ["wine.jpg"]}),
        ("--keywords", {"indoors": ["cat.jpg", "wine.jpg"], "tabby": ["cat.jpg"]}),
    ],
)
def test_bucket_import_reads_directory_names_or_keywords(
    empty_library, tmp_path, option, expected_members
):
    for name, keywords in {
        "animals/cat.jpg": "indoors;tabby",
        "drinks/wine.jpg": "indoors",
    }.items():
        path = tmp_path / "photos" / name
        path.parent.mkdir(parents=True)
        exif = Image.Exif()
        exif[WINDOWS_KEYWORDS_TAG] = keywords.encode("utf-16-le")
        with Image.open(SAMPLES / path.name) as image:
            image.save(path, exif=exif)
    empty_library.add(tmp_path / "photos")
    process = run_command("bucket", "import", option, "--library", empty_library.path)
    assert process.returncode == 0, process.stderr
    assert read_bucket_members(empty_library.path) == expected_members


@pytest.mark.parametrize("sources", [[], ["--folders", "--keywords"], ["labels.csv", "--folders"]])
def test_bucket_import_requires_exactly_one_source(library_file, sources):
    process = run_command("bucket", "import", *sources, "--library", library_file)
    assert process.returncode == 2 and "--keywords" in process.stderr
    assert read_bucket_members(library_file) == {}
