"""Copies with embedded metadata."""

import pytest
from PIL import Image

from mediatable import MediaTableError
from mediatable.media.metadata import read_embedded_metadata
from mediatable.media.xmp import KEYWORDS
from tests.support import write_noise_image
from tests.support.xmp_programs import make_packet, read_xmp, write_raw_file


def read_files(directory):
    paths = (path for path in directory.rglob("[!.]*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


@pytest.fixture
def library(empty_library, tmp_path):
    write_noise_image(tmp_path / "in" / "a.jpg", xmp=make_packet(["own"], 1, "Embedded title"))
    write_noise_image(tmp_path / "in" / "sub" / "b.png", seed=1)
    write_raw_file(tmp_path / "in" / "c.NEF")
    (tmp_path / "in" / "a.jpg.xmp").write_bytes(make_packet(["own", "later"], 5))
    empty_library.add(tmp_path / "in")
    empty_library.add_to_bucket("animals/cats", [tmp_path / "in" / "a.jpg", tmp_path / "in/c.NEF"])
    return empty_library


def test_copies_hold_metadata_and_originals_are_untouched(library, tmp_path):
    originals = read_files(tmp_path / "in")
    result = library.find().export(out := tmp_path / "out", "copies")
    assert (result.summary, read_files(tmp_path / "in")) == ("Exported 3 pictures.", originals)
    assert read_files(out).keys() == {"a.jpg", "sub/b.png", "c.NEF", "c.xmp"}
    metadata = read_embedded_metadata(bytes(out / "a.jpg"))
    assert (metadata.rating, metadata.title) == (5, "Embedded title")
    assert set(metadata.keywords) == {"own", "later", "animals", "cats"}
    assert Image.open(out / "a.jpg").tobytes() == Image.open(tmp_path / "in/a.jpg").tobytes()
    assert (out / "c.NEF").read_bytes() == originals["c.NEF"]
    assert read_xmp(out / "c.xmp").get_items(KEYWORDS) == ["cats"]


def test_next_export_rewrites_only_what_changed(library, tmp_path):
    library.find().export(out := tmp_path / "out", "copies")
    inodes = {name: (out / name).stat().st_ino for name in ("sub/b.png", "c.NEF")}
    library.delete_bucket("animals/cats")
    assert library.find("name:b.png").export(out, "copies").summary == "Exported 1 picture."
    assert read_embedded_metadata(bytes(out / "a.jpg")).keywords == ("own", "later")
    assert read_xmp(out / "c.xmp").get_items(KEYWORDS) == []
    assert inodes == {name: (out / name).stat().st_ino for name in inodes}


def test_copy_follows_renamed_picture(library, tmp_path):
    library.find().export(out := tmp_path / "out", "copies")
    (tmp_path / "in" / "c.NEF").rename(tmp_path / "in" / "d.NEF")
    library.add()
    library.find().export(out, "copies")
    assert read_files(out).keys() == {"a.jpg", "sub/b.png", "d.NEF", "d.xmp"}


def test_edited_and_unknown_files_are_not_replaced(library, tmp_path):
    library.find("name:a.jpg").export(out := tmp_path / "out", "copies")
    for name in ("a.jpg", "c.xmp"):
        (out / name).write_bytes(b"the user's")
    result = library.find().export(out, "copies")
    assert result.summary == "Exported 1 of 3 pictures. 2 could not be exported."
    assert (out / "a.jpg").read_bytes() == (out / "c.xmp").read_bytes() == b"the user's"


def test_damaged_file_is_copied_with_sidecar(empty_library, tmp_path):
    path = write_noise_image(tmp_path / "in" / "a.png")
    path.write_bytes(path.read_bytes()[:-12])
    empty_library.add_to_bucket("cats", path)
    (notice,) = empty_library.find().export(tmp_path / "out", "copies").notices
    assert "has a sidecar instead" in notice
    assert (tmp_path / "out" / "a.png").read_bytes() == path.read_bytes()
    assert read_xmp(tmp_path / "out" / "a.xmp").get_items(KEYWORDS) == ["cats"]


def test_directory_of_pictures_or_of_other_export_is_refused(library, tmp_path):
    with pytest.raises(MediaTableError, match="holds pictures of the library"):
        library.find().export(tmp_path / "in" / "sub", "copies")
    library.find().export(tmp_path / "classes", "folders")
    with pytest.raises(MediaTableError, match="holds another export"):
        library.find().export(tmp_path / "classes", "copies")


def test_copy_follows_a_picture_that_was_copied_and_then_deleted(library, tmp_path):
    library.add_to_bucket("kept", original := tmp_path / "in" / "sub" / "b.png")
    library.find().export(out := tmp_path / "out", "copies")
    library.add(original.copy(tmp_path / "in" / "moved.png"))
    original.unlink()
    library.add()
    library.find().export(out, "copies")
    assert read_files(out).keys() == {"a.jpg", "moved.png", "c.NEF", "c.xmp"}
