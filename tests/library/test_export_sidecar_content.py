"""Which sidecars an export writes beside the pictures, and what they hold."""

import os
import subprocess
import sys

import av
import pytest
from PIL import Image

import mediatable
from mediatable.media.bucket_keywords import (
    HIERARCHICAL_KEYWORDS,
    KEYWORDS,
    PREDICTED_ROOT,
    get_all_keywords,
)
from mediatable.media.metadata import read_file_metadata
from mediatable.media.xmp import Xmp
from tests.support import write_noise_image
from tests.support.xmp_programs import (
    import_like_darktable,
    make_packet,
    read_xmp,
    save_like_darktable,
    write_raw_file,
)

ADOBE = "Adobe XMP Core 7.0"


def list_sidecars(directory):
    return sorted(path.name for path in directory.iterdir() if path.suffix.lower() == ".xmp")


def test_new_sidecar_has_embedded_metadata(empty_library, tmp_path):
    packet = make_packet(["cats", "harbour"], rating=4, title="At the quay")
    empty_library.add_to_bucket("cats", path := write_noise_image(tmp_path / "a.jpg", xmp=packet))
    empty_library.find().export(tmp_path, "xmp")
    empty_library.delete_bucket("cats")
    empty_library.find().export(tmp_path, "xmp")
    xmp = read_xmp(f"{path}.xmp")
    assert xmp.get_items(KEYWORDS) == ["cats", "harbour"]
    assert (xmp.get_value("xmp:Rating"), xmp.get_items("dc:title")) == ("4", ["At the quay"])


def test_matroska_tags_are_read_without_decoder_in_calling_process(tmp_path):
    with av.open(tmp_path / "a.mkv", "w") as container:
        container.metadata["title"] = "Harbour trip"
        stream = container.add_stream("mpeg4", 5, width=32, height=32)
        container.mux(stream.encode(av.VideoFrame(32, 32, "yuv420p")) + stream.encode())
    script = """
import sys, mediatable
with mediatable.Library("a.mtlib") as library:
    library.add_to_bucket("trips", "a.mkv")
    for name in ("xmp", "copies"):
        library.find().export(name, name)
print(sorted({"PIL", "av", "cv2", "numba"} & sys.modules.keys()))
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, cwd=tmp_path)
    assert process.stdout.strip() == b"[]", process.stderr
    for path in (tmp_path / "xmp" / "a.mkv.xmp", tmp_path / "copies" / "a.xmp"):
        assert read_xmp(path).get_items("dc:title") == ["Harbour trip"]


def test_first_keyword_in_sidecar_does_not_hide_embedded_ones(empty_library, tmp_path):
    path = write_noise_image(tmp_path / "a.jpg", xmp=make_packet(["harbour"]))
    (tmp_path / "a.xmp").write_bytes(make_packet(rating=2))
    empty_library.add_to_bucket("cats", path)
    empty_library.find().export(tmp_path, "xmp")
    assert read_xmp(tmp_path / "a.xmp").get_items(KEYWORDS) == ["harbour", "cats"]


def test_generated_sidecar_follows_embedded_metadata(empty_library, tmp_path):
    (exif := Image.Exif()).get_ifd(0x8769)[0x9003] = "2020:01:02 03:04:05"
    packet = make_packet(["old"], rating=1, title="Removed")
    path = write_noise_image(tmp_path / "a.jpg", exif=exif, xmp=packet)
    empty_library.add(path)
    empty_library.add_to_bucket("cats", path)
    empty_library.find().export(tmp_path, "xmp")
    write_noise_image(path, exif=exif, xmp=make_packet(["new"], rating=5))
    metadata = read_file_metadata(bytes(path))
    assert (metadata.rating, metadata.keywords, metadata.title) == (5, ("new", "cats"), "")
    empty_library.find().export(tmp_path, "xmp")
    xmp = read_xmp(f"{path}.xmp")
    assert (xmp.get_value("xmp:Rating"), xmp.get_items(KEYWORDS)) == ("5", ["new", "cats"])


@pytest.mark.parametrize("extra_keywords", [[], ["typed in"]])
def test_sidecar_of_release_gains_embedded_metadata(empty_library, tmp_path, extra_keywords):
    path = write_noise_image(tmp_path / "a.jpg", xmp=make_packet(["harbour"], rating=4))
    (xmp := Xmp()).add_items(KEYWORDS, [*extra_keywords, "animals/cats"])
    xmp.add_items("mediatable:subject", ["animals/cats"])
    (tmp_path / "a.jpg.xmp").write_bytes(xmp.to_bytes().replace(b"xmp:1:/", b"xmp:1:"))
    empty_library.add_to_bucket("animals/cats", path)
    for _ in range(2):
        empty_library.find().export(tmp_path, "xmp")
        xmp = read_xmp(tmp_path / "a.jpg.xmp")
        assert xmp.get_items(KEYWORDS) == ["harbour", *extra_keywords, "cats"]
        assert xmp.get_value("xmp:Rating") == "4"


@pytest.mark.parametrize(
    ("existing_names", "expected_names"),
    [
        ([], ["a.xmp"]),
        (["a.XMP"], ["a.XMP"]),
        (["a.NEF.xmp"], ["a.NEF.xmp"]),
        (["a.NEF.xmp", "a.xmp"], ["a.NEF.xmp", "a.xmp"]),
    ],
)
def test_sidecar_names_of_raw_and_jpeg(empty_library, tmp_path, existing_names, expected_names):
    paths = [
        write_raw_file(tmp_path / "in" / "a.NEF"),
        write_noise_image(tmp_path / "in" / "a.jpg"),
    ]
    for name in existing_names:
        (tmp_path / "in" / name).write_bytes(make_packet(["own"]))
    empty_library.add_to_bucket("cats", paths)
    for directory in (tmp_path / "out", tmp_path / "in"):
        empty_library.find().export(directory, "xmp")
        assert {
            name.lower(): read_xmp(directory / name).get_items(KEYWORDS)
            for name in list_sidecars(directory)
        } == {
            **{name.lower(): ["own"] * bool(existing_names) + ["cats"] for name in expected_names},
            "a.jpg.xmp": ["cats"],
        }


@pytest.mark.parametrize("names", [("a.xmp", "a.NEF.xmp"), ("a.NEF.xmp", "a.xmp")])
def test_export_keeps_precedence_of_two_maintained_sidecars(empty_library, tmp_path, names):
    path = write_raw_file(tmp_path / "a.NEF")
    for rating, name in enumerate(names, 1):
        (tmp_path / name).write_bytes(make_packet(rating=rating))
        os.utime(tmp_path / name, (rating, rating))
    empty_library.add_to_bucket("cats", path)
    empty_library.find().export(tmp_path, "xmp")
    assert read_file_metadata(bytes(path)).rating == 2


def test_stale_copy_of_release_is_refreshed(empty_library, tmp_path):
    empty_library.add_to_bucket("cats", write_raw_file(tmp_path / "a.NEF"))
    (stale_copy := Xmp(make_packet(rating=1, toolkit=ADOBE))).set_buckets(["cats"])
    (tmp_path / "a.NEF.xmp").write_bytes(stale_copy.to_bytes())
    for rating in "45":
        (tmp_path / "a.xmp").write_bytes(make_packet(rating=rating, toolkit=ADOBE))
        empty_library.find().export(tmp_path, "xmp")
        for xmp in (read_xmp(tmp_path / "a.xmp"), read_xmp(tmp_path / "a.NEF.xmp")):
            assert (xmp.get_value("xmp:Rating"), xmp.get_items(KEYWORDS)) == (rating, ["cats"])


@pytest.mark.parametrize("has_sidecar", [False, True])
def test_keyword_is_removed_from_sidecar_that_darktable_made(empty_library, tmp_path, has_sidecar):
    path = write_raw_file(tmp_path / "a.NEF")
    if has_sidecar:
        (tmp_path / "a.xmp").write_bytes(make_packet(rating=1, toolkit=ADOBE))
    for name in ("animals/cats", "best"):
        empty_library.add_to_bucket(name, path)
    empty_library.find().export(tmp_path, "xmp")
    (tmp_path / "a.NEF.xmp").write_bytes(import_like_darktable((tmp_path / "a.xmp").read_bytes()))
    empty_library.delete_bucket("animals/cats")
    empty_library.find().export(tmp_path, "xmp")
    for name in ("a.xmp", "a.NEF.xmp"):
        assert get_all_keywords(read_xmp(tmp_path / name)) == {"best"}


def test_mirrored_sidecar_that_replaces_its_source_is_preserved(empty_library, tmp_path):
    empty_library.add_to_bucket("cats", path := write_raw_file(tmp_path / "in" / "a.NEF"))
    (sidecar_path := path.with_suffix(".xmp")).write_bytes(make_packet(rating=3, toolkit=ADOBE))
    empty_library.find().export(tmp_path / "out", "xmp")
    (tmp_path / "out" / "a.xmp").replace(sidecar_path)
    empty_library.add_to_bucket("pets", path)
    empty_library.find().export(path.parent, "xmp")
    assert read_xmp(sidecar_path).get_value("xmp:Rating") == "3"


def test_unchanged_sidecar_is_not_rewritten(empty_library, tmp_path):
    path = write_noise_image(tmp_path / "a.jpg", xmp=make_packet(["harbour"], rating=4))
    empty_library.add_to_bucket("animals/cats", path)
    empty_library.find().export(tmp_path, "xmp")
    os.utime(f"{path}.xmp", (1, 1))
    empty_library.find().export(tmp_path, "xmp")
    assert os.stat(f"{path}.xmp").st_mtime == 1


@pytest.mark.parametrize("export_format", ["xmp", "darktable", "copies"])
def test_prediction_is_marked_and_not_imported(empty_library, tmp_path, export_format):
    path = write_noise_image(tmp_path / "in" / "a.jpg")
    (tmp_path / "labels.csv").write_text(
        f"path,buckets,unconfirmed,keywords,tags,model,error\n{path},best;cats,cats\n"
    )
    empty_library.add(path)
    empty_library.import_labels(tmp_path / "labels.csv")
    assert len(empty_library.find("is:predicted")) == 1
    if export_format == "copies":
        empty_library.find().export(tmp_path / "out", "copies")
        path = tmp_path / "out" / "a.jpg"
        xmp = Xmp(Image.open(path).info["xmp"])
    else:
        empty_library.find().export(path.parent, "xmp")
        sidecar_path = path.with_name("a.jpg.xmp")
        if export_format == "darktable":
            sidecar_path.write_bytes(save_like_darktable(sidecar_path.read_bytes()))
        xmp = read_xmp(sidecar_path)
    assert {"cats", f"{PREDICTED_ROOT}|cats"} <= set(xmp.get_items(HIERARCHICAL_KEYWORDS))
    with mediatable.Library(tmp_path / "other.mtlib") as other_library:
        other_library.add(path)
        other_library.import_keywords()
        assert list(other_library.buckets()) == ["best"]


def test_counts_add_up_to_selection(empty_library, tmp_path):
    paths = [write_noise_image(tmp_path / f"{index}.jpg", seed=index) for index in range(5)]
    empty_library.add(paths)
    empty_library.add_to_bucket("cats", paths[1:])
    empty_library.find().export(tmp_path, "xmp")
    empty_library.remove_from_bucket("cats", paths[1])
    for index in (3, 4):
        (tmp_path / f"{index}.jpg.xmp").write_text("<broken")
    assert empty_library.find("not name:4").export(tmp_path, "xmp").summary == (
        "Exported 1 of 4 pictures. Left out 2 with no bucket or rating of yours. "
        "1 could not be exported. "
        "Check 1 other file."
    )
