"""Finding a picture's sidecars, and their order of precedence."""

import os

import pytest

from mediatable.media.file_identity import FileIdentity
from mediatable.media.sidecar_paths import assign_sidecars, get_sidecar_paths
from mediatable.media.sidecars import read_sidecars
from mediatable.media.xmp import KEYWORDS, Xmp
from mediatable.utils.files import read_file_stamp


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("a.jpg a.xmp a.jpg.xmp", {"a.jpg": "a.jpg.xmp a.xmp"}),
        ("A.JPG A.XMP a.jpg.Xmp", {"A.JPG": "a.jpg.Xmp A.XMP"}),
        ("a.JPG a.NEF a.xmp a.JPG.xmp", {"a.NEF": "a.xmp", "a.JPG": "a.JPG.xmp"}),
        ("a.dng a.cr2 a.xmp", {"a.cr2": "a.xmp"}),
        ("a.heic a.mov a.aae a.xmp", {"a.heic": "a.xmp", "a.mov": "a.xmp"}),
        ("a.jpg A.jpg a.jpg.xmp A.xmp", {"a.jpg": "a.jpg.xmp", "A.jpg": "A.xmp"}),
        ("a.jpg a.jpg.json a.jpg.png a.jpg.xmp", {"a.jpg": "a.jpg.xmp"}),
        ("a a.xmp b.xmp", {"a": "a.xmp"}),
    ],
)
def test_assign_sidecars(names, expected):
    assert assign_sidecars(names.encode().split()) == {
        name.encode(): tuple(sidecars.encode().split()) for name, sidecars in expected.items()
    }


@pytest.mark.parametrize("modified", [1_500_000_000_123_456_789, 1_500_000_000_000_000_000])
def test_directory_is_not_listed_for_each_file(tmp_path, monkeypatch, modified):
    for index in range(50):
        (tmp_path / f"{index}.jpg").touch()
    (tmp_path / "7.Xmp").touch()
    os.utime(tmp_path, ns=(modified, modified))
    listed_directories, list_directory = [], os.listdir
    monkeypatch.setattr("time.monotonic", lambda: 0.0)
    monkeypatch.setattr(
        os, "listdir", lambda path: listed_directories.append(path) or list_directory(path)
    )
    paths = [get_sidecar_paths(bytes(tmp_path / f"{index}.jpg")) for index in range(50)]
    assert [index for index in range(50) if paths[index]] == [7]
    assert len(listed_directories) == 1


def test_new_sidecar_is_found_when_directory_time_does_not_change(tmp_path):
    (path := tmp_path / "a.jpg").touch()
    os.utime(tmp_path, (2, 2))
    assert get_sidecar_paths(bytes(path)) == ()
    (tmp_path / "a.XMP").touch()
    os.utime(tmp_path, (2, 2))
    assert get_sidecar_paths(bytes(path)) == (bytes(tmp_path / "a.XMP"),)


def write_sidecar(path, keywords, modified, buckets=(), toolkit="", identity=None):
    xmp = Xmp(Xmp().to_bytes().replace(b'meta/"', b'meta/" x:xmptk="%s"' % toolkit.encode()))
    xmp.add_items(KEYWORDS, keywords)
    xmp.set_buckets(buckets)
    if identity:
        xmp.set_file_identity(identity)
    if toolkit == "MediaTable":
        xmp.mark_generated()
    path.write_bytes(xmp.to_bytes())
    os.utime(path, (modified, modified))


def read_layer_keywords(path, taken=0):
    return [
        [xmp.get_items(KEYWORDS) for xmp in layer] for layer in read_sidecars(bytes(path), taken)
    ]


@pytest.mark.parametrize("toolkit", ["MediaTable", "Adobe XMP Core 7.0", ""])
def test_newer_copy_does_not_outrank_maintained_sidecar(tmp_path, toolkit):
    (tmp_path / "a.NEF").touch()
    write_sidecar(tmp_path / "a.xmp", ["current"], 1, toolkit="Adobe XMP Core 7.0")
    write_sidecar(tmp_path / "a.NEF.xmp", ["stale"], 2, ["cats"], toolkit)
    assert read_layer_keywords(tmp_path / "a.NEF") == [[["current"]], [["cats"]]]


@pytest.mark.parametrize("names", [("a.xmp", "a.NEF.xmp"), ("a.NEF.xmp", "a.xmp")])
def test_newer_of_two_maintained_sidecars_comes_first(tmp_path, names):
    (tmp_path / "a.NEF").touch()
    write_sidecar(tmp_path / names[0], ["old"], 1)
    write_sidecar(tmp_path / names[1], ["new"], 2)
    assert read_layer_keywords(tmp_path / "a.NEF") == [[["new"], ["old"]], []]


def test_edited_copy_is_maintained(tmp_path):
    (tmp_path / "a.jpg").touch()
    write_sidecar(path := tmp_path / "a.jpg.xmp", ["old"], 1, ["cats"], "MediaTable")
    path.write_bytes(path.read_bytes().replace(b"old", b"new"))
    assert read_layer_keywords(tmp_path / "a.jpg") == [[["new", "cats"]], []]


def test_copy_follows_changes_of_picture(tmp_path):
    (path := tmp_path / "a.jpg").write_bytes(b"original")
    identity = FileIdentity(*read_file_stamp(bytes(path)), fingerprint=1, taken=1000)
    write_sidecar(tmp_path / "a.jpg.xmp", ["embedded"], 1, ["cats"], "MediaTable", identity)
    assert read_layer_keywords(path, 1000) == [[], [["embedded", "cats"]]]
    path.write_bytes(b"with other metadata")
    assert read_layer_keywords(path, 1000) == [[], [["cats"]]]
    assert read_layer_keywords(path, 2000) == [[], []]


def test_invalid_sidecar_does_not_hide_valid_one(tmp_path):
    (tmp_path / "a.jpg").touch()
    (tmp_path / "a.jpg.xmp").write_text("<broken")
    write_sidecar(tmp_path / "a.xmp", ["valid"], 1)
    assert read_layer_keywords(tmp_path / "a.jpg") == [[["valid"]], []]
