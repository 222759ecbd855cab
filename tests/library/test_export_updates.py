"""Exporting class directories again updates the files that were written, and no others."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from PIL import Image

import mediatable
from mediatable import MediaTableError
from mediatable.library.export.base import REPLACED_MESSAGE
from mediatable.library.export.class_plan import LIBRARY_PICTURE_MESSAGE, ONLY_COPY_MESSAGE
from mediatable.library.export.manifest import MANIFEST_NAME, lock_directory
from tests.support import SAMPLES, write_noise_image

CAT, DOG = ((SAMPLES / name).read_bytes() for name in ("cat.jpg", "dogs.jpg"))
FIRST_EXPORT = {"cats/1.jpg": CAT, "dogs/2.jpg": DOG}


@pytest.fixture
def inbox(tmp_path):
    (directory := tmp_path / "inbox").mkdir()
    (directory / "1.jpg").write_bytes(CAT)
    (directory / "2.jpg").write_bytes(DOG)
    return directory


@pytest.fixture
def library(empty_library, inbox):
    empty_library.add_to_bucket("cats", inbox / "1.jpg")
    empty_library.add_to_bucket("dogs", inbox / "2.jpg")
    return empty_library


@pytest.fixture
def output(tmp_path):
    return tmp_path / "out"


def export(library, output, bucket=None, **options):
    return library.find(bucket=bucket).export(output, "folders", **options)


def read_tree(directory):
    """Return the contents of each file but the manifest, and None for each empty directory."""
    return {
        path.relative_to(directory).as_posix(): None if path.is_dir() else path.read_bytes()
        for path in directory.rglob("*")
        if path.name != MANIFEST_NAME and not (path.is_dir() and any(path.iterdir()))
    }


def relabel_cat(library, inbox):
    library.remove_from_bucket("cats", inbox / "1.jpg")
    library.add_to_bucket("dogs", inbox / "1.jpg")


@pytest.mark.parametrize("links", [False, True])
def test_export_follows_relabel_rename_and_delete(library, inbox, output, links):
    export(library, output, links=links)
    relabel_cat(library, inbox)
    export(library, output, links=links)
    assert read_tree(output) == {"dogs/1.jpg": CAT, "dogs/2.jpg": DOG}
    library.rename_bucket("dogs", "pets")
    export(library, output, links=links)
    assert read_tree(output) == {"pets/1.jpg": CAT, "pets/2.jpg": DOG}
    library.delete_bucket("pets")
    assert export(library, output, links=links).problems == {}
    assert (read_tree(output), read_tree(inbox)) == ({}, {"1.jpg": CAT, "2.jpg": DOG})


def test_changed_source_is_refreshed_and_others_are_not_rewritten(library, inbox, output):
    library.add(inbox)
    export(library, output)
    inode = (output / "dogs/2.jpg").stat().st_ino
    Image.open(SAMPLES / "cat.jpg").save(inbox / "1.jpg", quality=60)
    assert export(library, output).written == 2
    assert read_tree(output) == FIRST_EXPORT | {"cats/1.jpg": (inbox / "1.jpg").read_bytes()}
    assert (output / "dogs/2.jpg").stat().st_ino == inode


def test_file_is_refreshed_when_sidecar_changes_orientation(library, inbox, output):
    library.add(inbox)
    export(library, output)
    (inbox / "2.xmp").write_text(
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description '
        'xmlns:tiff="http://ns.adobe.com/tiff/1.0/" tiff:Orientation="6"/></rdf:RDF>'
    )
    library.add(inbox)
    export(library, output)
    assert Image.open(output / "dogs/2.jpg").size == Image.open(inbox / "2.jpg").size[::-1]


def test_relative_destination_follows_working_directory(library, inbox, tmp_path, monkeypatch):
    library.add(write_noise_image(inbox / "a.gif"))  # Starts the worker.
    library.add_to_bucket("cats", inbox / "a.gif")
    monkeypatch.chdir(tmp_path)
    assert export(library, "out").problems == {}
    assert sorted(read_tree(tmp_path / "out")) == ["cats/1.jpg", "cats/a.jpg", "dogs/2.jpg"]


def test_cancelled_export_leaves_no_temporary_files(library, output):
    def cancel(stage, completed_count, total_count):
        if completed_count == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        export(library, output, progress=cancel)
    assert read_tree(output) == {"cats/1.jpg": CAT}


def test_switching_between_links_and_copies_keeps_sources(library, inbox, output):
    for links in (True, False, True):
        export(library, output, links=links)
        assert (read_tree(output), (output / "cats/1.jpg").is_symlink()) == (FIRST_EXPORT, links)
    assert read_tree(inbox) == {"1.jpg": CAT, "2.jpg": DOG}


@pytest.mark.parametrize("name", ["cats/1.jpg", "cats/mine.jpg", "dogs/1.jpg", "mine/a.jpg"])
def test_user_file_stops_export_before_any_change(library, inbox, output, name):
    export(library, output)
    write_noise_image(output / name)
    relabel_cat(library, inbox)
    original_tree = read_tree(output)
    with pytest.raises(MediaTableError, match="not part of this export"):
        export(library, output)
    assert read_tree(output) == original_tree


def test_edit_that_keeps_size_and_time_is_not_deleted(library, inbox, output):
    export(library, output)
    status = (path := output / "cats/1.jpg").stat()
    path.write_bytes(CAT[::-1])
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    relabel_cat(library, inbox)
    with pytest.raises(MediaTableError, match="not part of this export"):
        export(library, output)
    assert path.read_bytes() == CAT[::-1]


def test_files_of_another_library_are_not_deleted(library, inbox, output, tmp_path):
    export(library, output)
    with mediatable.Library(tmp_path / "other.mtlib") as other_library:
        other_library.add_to_bucket("cats", inbox / "2.jpg")
        with pytest.raises(MediaTableError, match="not part of this export"):
            export(other_library, output)
    assert read_tree(output) == FIRST_EXPORT


def test_exported_file_that_joined_library_is_kept(library, inbox, output):
    export(library, output)
    library.add(output / "cats/1.jpg")
    relabel_cat(library, inbox)
    assert export(library, output).problems == {output / "cats/1.jpg": LIBRARY_PICTURE_MESSAGE}
    assert read_tree(output) == FIRST_EXPORT | {"dogs/1.jpg": CAT}


def test_source_inside_output_directory_is_never_adopted(empty_library, output):
    original_bytes = (path := write_noise_image(output / "cats/a.jpg")).read_bytes()
    empty_library.add_to_bucket("cats", path)
    assert export(empty_library, output, links=True).written == 1
    empty_library.remove_from_bucket("cats", path)
    with pytest.raises(MediaTableError, match="not part of this export"):
        export(empty_library, output)
    assert read_tree(output) == {"cats/a.jpg": original_bytes}


@pytest.mark.parametrize("is_bucket_deleted", [False, True])
def test_only_remaining_copy_is_kept(library, inbox, output, is_bucket_deleted):
    export(library, output)
    shutil.rmtree(inbox)
    if is_bucket_deleted:
        library.delete_bucket("cats")
    assert export(library, output).problems[output / "cats/1.jpg"] == ONLY_COPY_MESSAGE
    assert read_tree(output) == FIRST_EXPORT


@pytest.mark.parametrize("links", [False, True])
def test_offline_row_yields_its_name_to_online_picture(library, inbox, output, links):
    library.add_to_bucket("cats", inbox / "2.jpg")
    export(library, output, links=links)
    (inbox / "2.jpg").replace(inbox / "1.jpg")
    kept_files = {} if links else {"cats/1 (2).jpg": CAT}
    for _ in range(2):
        assert export(library, output, links=links).problems[inbox / "1.jpg"] == REPLACED_MESSAGE
        assert read_tree(output) == {"cats/1.jpg": DOG, "dogs/1.jpg": DOG} | kept_files


def test_bucket_export_corrects_but_does_not_extend_other_classes(library, inbox, output):
    export(library, output, "cats")
    assert export(library, output, "dogs").written == 1
    assert read_tree(output) == FIRST_EXPORT
    library.rename_bucket("cats", "felines")
    library.add_to_bucket("felines", inbox / "2.jpg")
    export(library, output, "dogs")
    assert read_tree(output) == {"felines/1.jpg": CAT, "dogs/2.jpg": DOG}
    library.remove_from_bucket("felines", inbox / "1.jpg")
    export(library, output, "dogs")
    assert read_tree(output) == {"dogs/2.jpg": DOG}


@pytest.mark.parametrize("links", [False, True])
def test_export_without_manifest_is_adopted(library, inbox, output, links):
    (exif := Image.Exif())[0x0112] = 6
    rotated_path = write_noise_image(inbox / "rotated.jpg", exif=exif)
    library.add_to_bucket("dogs", write_noise_image(inbox / "a.gif"))
    export(library, output, links=links)
    (output / MANIFEST_NAME).unlink()
    library.add_to_bucket("dogs", rotated_path)
    (os.symlink if links else shutil.copy)(rotated_path, output / "dogs/rotated.jpg")
    assert export(library, output, links=links).written == 4
    assert [Image.open(path).size for path in (rotated_path, output / "dogs/rotated.jpg")] == [
        (48, 36),
        (36, 48),
    ]
    library.delete_bucket("dogs")
    export(library, output, links=links)
    assert read_tree(output) == {"cats/1.jpg": CAT}


@pytest.mark.parametrize("rename_count", [1, 2, 3, 4])
def test_killed_export_is_repaired(library, inbox, output, rename_count):
    script = """
import os, pathlib, sys, mediatable
remaining_count, replace = int(sys.argv[3]), pathlib.Path.replace
def replace_or_exit(*paths):
    global remaining_count
    if not (remaining_count := remaining_count - 1):
        os._exit(9)
    replace(*paths)
library = mediatable.Library(sys.argv[1])
pathlib.Path.replace = replace_or_exit
library.find().export(sys.argv[2], "folders")
"""
    command = [sys.executable, "-c", script, library.path, output, str(rename_count)]
    assert subprocess.run(command).returncode == 9
    library.delete_bucket("cats")
    export(library, output)
    assert read_tree(output) == {"dogs/2.jpg": DOG}


def test_forged_manifest_entries_touch_nothing_outside(library, inbox, output):
    export(library, output)
    manifest_path = output / MANIFEST_NAME
    record = json.loads(manifest_path.read_text().splitlines()[0])
    paths = ("../inbox/1.jpg", str(inbox / "1.jpg"), "cats/../../inbox/1.jpg", "linked/1.jpg", 7)
    with manifest_path.open("a") as file:
        file.writelines(json.dumps(record | {"path": path}) + "\n" for path in paths)
        file.write('[]\n{"truncated')
    library.delete_bucket("cats")
    (output / "linked").symlink_to(inbox)
    with pytest.raises(MediaTableError, match="linked is not part of this export"):
        export(library, output)
    (output / "linked").unlink()
    export(library, output)
    assert read_tree(output) == {"dogs/2.jpg": DOG}
    manifest_path.unlink()
    manifest_path.symlink_to(inbox / "1.jpg")
    with pytest.raises(MediaTableError, match="not a regular file"):
        export(library, output)
    assert read_tree(inbox) == {"1.jpg": CAT, "2.jpg": DOG}


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot lock a directory")
def test_concurrent_export_is_refused(library, output):
    output.mkdir()
    with lock_directory(output), pytest.raises(MediaTableError, match="Another export"):
        export(library, output)


def test_credits_follow_export_and_edits_are_kept(
    empty_library, server, flickr_credentials, output
):
    server.total = 2
    empty_library.add_from_flickr(mediatable.Search("boats"))
    empty_library.add_to_bucket("boats", empty_library.find())
    export(empty_library, output)
    empty_library.remove_from_bucket("boats", empty_library.find()[:1])
    export(empty_library, output)
    credits_text = (path := output / "mediatable-credits.csv").read_text()
    assert len(credits_text.splitlines()) == 2
    path.write_text(f"{credits_text}my note\n")
    with pytest.raises(MediaTableError, match="not part of this export"):
        export(empty_library, output)
    assert path.read_text() == f"{credits_text}my note\n"
