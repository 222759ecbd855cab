"""The layout of sidecars in another directory stays the same, and has no stale files."""

import shutil

import pytest

from mediatable.media.xmp import KEYWORDS, Xmp
from tests.support import write_noise_image
from tests.support.xmp_programs import read_xmp, save_like_exiv2


@pytest.fixture
def library(empty_library, tmp_path):
    for seed, name in enumerate("ab"):
        path = write_noise_image(tmp_path / "first" / name / "x.jpg", seed=seed)
        empty_library.add(tmp_path / "first")
        empty_library.add_to_bucket(name, path)
    return empty_library


def add_directory(library, directory, seed):
    path = write_noise_image(directory / "c" / "y.jpg", seed=seed)
    library.add(directory)
    library.add_to_bucket("c", path)


def export_mirror(library, directory, query=""):
    library.find(query).export(directory, "xmp")
    return {
        path.relative_to(directory).as_posix(): read_xmp(path).get_items(KEYWORDS)
        for path in directory.rglob("*.xmp")
    }


FIRST_LAYOUT = {"a/x.jpg.xmp": ["a"], "b/x.jpg.xmp": ["b"]}


def test_further_directories_do_not_shift_layout(library, tmp_path):
    assert export_mirror(library, tmp_path / "out") == FIRST_LAYOUT
    add_directory(library, tmp_path / "second", 2)
    add_directory(library, tmp_path / "other" / "A", 3)
    assert export_mirror(library, tmp_path / "out") == FIRST_LAYOUT | {
        "second/c/y.jpg.xmp": ["c"],
        "A (2)/c/y.jpg.xmp": ["c"],
    }


def test_new_subdirectory_does_not_share_mirror_of_other_root(library, tmp_path):
    export_mirror(library, tmp_path / "out")
    add_directory(library, tmp_path / "second", 2)
    export_mirror(library, tmp_path / "out")
    library.add_to_bucket("d", write_noise_image(tmp_path / "first/second/c/y.jpg", seed=3))
    assert export_mirror(library, tmp_path / "out") == FIRST_LAYOUT | {
        "second/c/y.jpg.xmp": ["d"],
        "second (2)/c/y.jpg.xmp": ["c"],
    }


def test_sidecar_follows_moved_picture_that_is_not_selected(library, tmp_path):
    export_mirror(library, tmp_path / "out")
    (tmp_path / "first" / "a").rename(tmp_path / "first" / "moved")
    library.add()
    assert export_mirror(library, tmp_path / "out", "bucket:b") == {
        "moved/x.jpg.xmp": ["a"],
        "b/x.jpg.xmp": ["b"],
    }
    assert not (tmp_path / "out" / "a").exists()


def write_released_sidecar(path, bucket_name):
    (xmp := Xmp()).add_items(KEYWORDS, [bucket_name])
    xmp.add_items("mediatable:subject", [bucket_name])
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(xmp.to_bytes())


def test_mirror_of_release_keeps_layout_and_loses_shifted_copies(library, tmp_path):
    export_mirror(library, tmp_path / "elsewhere")
    for name in ("a", "b", "first/a"):
        write_released_sidecar(tmp_path / "out" / name / "x.jpg.xmp", "old")
    add_directory(library, tmp_path / "second", 2)
    assert export_mirror(library, tmp_path / "out") == FIRST_LAYOUT | {"second/c/y.jpg.xmp": ["c"]}


def test_files_of_others_are_never_deleted(library, tmp_path):
    export_mirror(library, out := tmp_path / "out")
    data = (out / "a" / "x.jpg.xmp").read_bytes()
    (out / "edited.jpg.xmp").write_bytes(save_like_exiv2(data))
    (out / "copy.jpg.xmp").write_bytes(data)
    shutil.copy(tmp_path / "first" / "a" / "x.jpg", out / "copy.jpg")
    write_released_sidecar(out / "unknown.jpg.xmp", "other")
    assert export_mirror(library, out) == FIRST_LAYOUT | {
        "edited.jpg.xmp": [],
        "copy.jpg.xmp": ["a"],
        "unknown.jpg.xmp": ["other"],
    }
