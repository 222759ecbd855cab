import os

from hypothesis import given
from hypothesis import strategies as st

from mediatable.sources.directories import HIDDEN, NOT_A_PICTURE, list_pictures


def create_files(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).touch()


def list_relative_paths(directory, *paths):
    listings = list_pictures(paths or [directory])
    return [
        os.path.relpath(os.fsdecode(os.path.join(listing.directory, name)), directory)
        for listing in listings
        for name in listing.names
    ]


def test_pictures_are_listed_in_order_without_system_files(tmp_path):
    create_files(
        tmp_path,
        "b.JPG",
        "a.png",
        "notes.txt",
        "._a.png",
        "@eaDir/a.jpg",
        ".git/a.jpg",
        "x/y/c.jpeg",
        "d.jpg/e.gif",
    )
    os.mkfifo(tmp_path / "pipe.jpg")
    (tmp_path / "to-pipe.jpg").symlink_to("pipe.jpg")
    assert list_relative_paths(tmp_path) == ["a.png", "b.JPG", "d.jpg/e.gif", "x/y/c.jpeg"]


def test_links_are_followed_once(tmp_path):
    create_files(tmp_path, "top/real/a.jpg", "elsewhere/b.jpg")
    for name, target in {"alias": "real", "loop": ".", "out": "../elsewhere"}.items():
        (tmp_path / "top" / name).symlink_to(target)
    assert list_relative_paths(tmp_path / "top") == ["real/a.jpg", "out/b.jpg"]


def test_overlapping_paths_list_each_picture_once(tmp_path):
    create_files(tmp_path, "a.jpg", "x/b.jpg", "x/c.jpg", "odd.name")
    paths = ["x/b.jpg", ".", "x", "a.jpg", "odd.name", "x/b.jpg"]
    assert sorted(list_relative_paths(tmp_path, *(tmp_path / path for path in paths))) == [
        "a.jpg",
        "odd.name",
        "x/b.jpg",
        "x/c.jpg",
    ]


def test_missing_path_is_reported(tmp_path):
    (listing,) = list_pictures([tmp_path / "gone"])
    assert "No such file" in listing.error_message


def test_unknown_extensions_use_magic_bytes_and_skips_have_reasons(tmp_path):
    create_files(
        tmp_path,
        "notes.txt",
        "a.jpg.xmp",
        "._a.jpg",
        "@eaDir/a.jpg",
        "data.bin",
        "CLIP.MOV",
        "a.CR2",
    )
    (tmp_path / "scan").write_bytes(b"\xff\xd8\xff\xe0")
    (listing,) = list_pictures([tmp_path])
    assert listing.names == [b"CLIP.MOV", b"a.CR2", b"scan"]
    assert listing.skipped_files == {
        b"notes.txt": NOT_A_PICTURE,
        b"data.bin": NOT_A_PICTURE,
        b"._a.jpg": HIDDEN,
        b"@eaDir": HIDDEN,
    }


@given(
    st.sets(
        st.sampled_from(
            ["a.jpg", "b.JPG", "c.png", "d.jpeg", ".e.jpg", "f.gif", "jpg", "0.txt", "z.txt"]
        )
    )
)
def test_fast_path_for_common_extensions_gives_same_listing(tmp_path_factory, names):
    create_files(directory := tmp_path_factory.mktemp("listing"), *names)
    assert list_relative_paths(directory) == sorted(names - {".e.jpg", "jpg", "0.txt", "z.txt"})


def test_unreadable_directory_is_reported_and_walk_continues(tmp_path, monkeypatch):
    def scandir(directory, original_scandir=os.scandir):
        if directory.endswith(b"locked"):
            raise PermissionError(13, "Permission denied")
        return original_scandir(directory)

    create_files(tmp_path, "locked/a.jpg", "open/b.jpg")
    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", scandir)
        listings = [(listing.error_message, listing.names) for listing in list_pictures([tmp_path])]
    assert listings[1:] == [("Permission denied", []), ("", [b"b.jpg"])]


def test_sidecars_are_detected_and_not_reported_as_skipped(tmp_path):
    create_files(tmp_path, "a.JPG", "a.XMP", "a.JPG.json", "notes.txt")
    (listing,) = list_pictures([tmp_path])
    assert listing.may_have_sidecars
    assert listing.json_names == {b"a.JPG.json"}
    assert listing.skipped_files == {b"notes.txt": NOT_A_PICTURE}
    assert next(list_pictures([tmp_path / "a.JPG"])).json_names is None
