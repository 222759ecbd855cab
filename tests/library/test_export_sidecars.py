"""Exported keywords stay with their picture, not with its path."""

import os
import re
import shutil

import pytest
from PIL import Image

import mediatable
from mediatable.library.export.base import OFFLINE_MESSAGE, REPLACED_MESSAGE
from mediatable.media.metadata import read_file_metadata
from tests.library.test_export import read_keywords
from tests.support import SAMPLES


@pytest.fixture
def inbox(tmp_path):
    (directory := tmp_path / "inbox").mkdir()
    shutil.copy(SAMPLES / "cat.jpg", directory / "1.jpg")
    shutil.copy(SAMPLES / "dogs.jpg", directory / "2.jpg")
    return directory


@pytest.fixture
def library(empty_library, inbox):
    empty_library.add(inbox)
    empty_library.add_to_bucket("cats", inbox / "1.jpg")
    empty_library.add_to_bucket("dogs", inbox / "2.jpg")
    empty_library.find().export(inbox, "xmp")
    return empty_library


def replace_picture(path):
    shutil.copy(SAMPLES / "astronaut.jpg", path)


def test_sidecar_of_offline_row_is_not_written(library, inbox, tmp_path):
    library.add_to_bucket("pets", inbox / "1.jpg")
    (inbox / "1.jpg").unlink()
    for output_directory in (inbox, tmp_path / "out"):
        result = library.find().export(output_directory, "xmp")
        assert (result.written, result.problems) == (1, {inbox / "1.jpg": OFFLINE_MESSAGE})
    assert read_keywords(inbox / "1.jpg.xmp") == ["cats"]
    assert os.listdir(tmp_path / "out") == ["2.jpg.xmp"]


def test_renumbered_files_get_their_own_keywords(library, inbox):
    (inbox / "2.jpg").replace(inbox / "1.jpg")
    assert library.find().export(inbox, "xmp").problems == {inbox / "1.jpg": REPLACED_MESSAGE}
    assert read_keywords(inbox / "1.jpg.xmp") == ["dogs"]


@pytest.mark.parametrize("is_moved", [False, True])
def test_keywords_are_removed_from_taken_path_of_unselected_row(library, inbox, is_moved):
    library.add_to_bucket("pets", inbox / "1.jpg")
    if is_moved:
        (inbox / "1.jpg").rename(inbox / "3.jpg")
        library.add()
    replace_picture(inbox / "1.jpg")
    assert library.find(bucket="dogs").export(inbox, "xmp").problems == {}
    assert read_keywords(inbox / "1.jpg.xmp") == []


@pytest.mark.parametrize("has_identity", [True, False])
def test_keywords_are_not_imported_for_replacement(library, inbox, has_identity):
    if not has_identity:  # As release 0.1.0 wrote it.
        sidecar_text = (inbox / "1.jpg.xmp").read_text()
        (inbox / "1.jpg.xmp").write_text(re.sub("<mediatable:file>.*?file>", "", sidecar_text))
    replace_picture(inbox / "1.jpg")
    library.add()
    if not has_identity:
        library.find(bucket="dogs").export(inbox, "xmp")
    library.import_keywords()
    assert {p.path.name: p.buckets for p in library.find("not is:offline")} == {
        "1.jpg": (),
        "2.jpg": ("dogs",),
    }


def test_keywords_are_read_for_copied_and_edited_picture(empty_library, tmp_path):
    path, exif = tmp_path / "a.jpg", Image.Exif()
    exif.get_ifd(0x8769)[0x9003] = "2020:01:02 03:04:05"
    Image.open(SAMPLES / "cat.jpg").save(path, exif=exif)
    empty_library.add(path)
    empty_library.add_to_bucket("cats", path)
    empty_library.find().export(tmp_path, "xmp")
    os.utime(path, (0, 0))
    assert read_file_metadata(bytes(path)).keywords == ("cats",)
    Image.open(SAMPLES / "cat.jpg").save(path, exif=exif, quality=40)
    assert read_file_metadata(bytes(path)).keywords == ("cats",)


def test_read_only_library_exports_sidecars(library, inbox, tmp_path, monkeypatch):
    replace_picture(inbox / "3.jpg")
    library.add_to_bucket("people", inbox / "3.jpg")
    library.close()
    (inbox / "2.jpg").replace(inbox / "1.jpg")
    original_bytes = library.path.read_bytes()
    monkeypatch.setattr(os, "access", lambda path, mode, **_: not mode & os.W_OK)
    with mediatable.Library(library.path) as read_only_library:
        assert read_only_library.find().export(tmp_path / "out", "xmp").written == 2
    assert {path.name: read_keywords(path) for path in (tmp_path / "out").iterdir()} == {
        "1.jpg.xmp": ["dogs"],
        "3.jpg.xmp": ["people"],
    }
    assert library.path.read_bytes() == original_bytes
