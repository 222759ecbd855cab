import json
import os
import shutil

import pytest
from lxml import etree
from PIL import Image

from mediatable import MediaTableError
from mediatable.library.export.file_names import make_unique_names
from mediatable.media.xmp import KEYWORDS, Xmp
from tests.support import (
    SAMPLE_COUNT,
    SAMPLES,
    SHARED_DATA,
    get_file_names,
    needs_shared,
    parse_csv,
    write_noise_image,
)

THIRD_PARTY_XMP = b"""<?xpacket begin="" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<!-- third party -->
<rdf:Description rdf:about="" xmlns:dc="http://purl.org/dc/elements/1.1/"
 xmlns:crs="urn:raw" crs:Note="two&#10;lines">
<dc:subject><rdf:Bag><rdf:li>home</rdf:li></rdf:Bag></dc:subject></rdf:Description></rdf:RDF></x:xmpmeta>
<?xpacket end="w"?>"""


def read_keywords(path):
    return Xmp.read(os.fsencode(path)).get_items(KEYWORDS)


def list_files(directory):
    return sorted(
        str(path.relative_to(directory)) for path in directory.rglob("[!.]*") if not path.is_dir()
    )


def test_csv_and_jsonl_include_scores_and_buckets(library, tmp_path):
    for name in ("=SUM(1)", "a;b"):
        library.add_to_bucket(name, SAMPLES / "cat.jpg")
    pictures = library.find(sort="cat")
    pictures.export(tmp_path / "a.csv")
    pictures.export(tmp_path / "a.jsonl", "jsonl")
    rows = parse_csv((tmp_path / "a.csv").read_text())
    lines = (tmp_path / "a.jsonl").read_text().splitlines()
    record = json.loads(lines[0])
    assert len(rows) == len(lines) == SAMPLE_COUNT
    assert rows[0]["path"] == record["path"] == str(SAMPLES / "cat.jpg")
    assert (
        float(rows[0]["cat"])
        == record["scores"]["cat"]
        == pytest.approx(pictures.scores("cat")[0], abs=1e-4)
    )
    assert (rows[0]["buckets"], record["buckets"]) == ('\'=SUM(1);"a;b"', ["=SUM(1)", "a;b"])


def test_json_extension_writes_array(library, tmp_path):
    library.find(sort="cat").export(tmp_path / "o.json")
    records = json.loads((tmp_path / "o.json").read_text())
    assert (len(records), records[0]["path"]) == (SAMPLE_COUNT, str(SAMPLES / "cat.jpg"))
    library.find()[:0].export(tmp_path / "o.json")
    assert json.loads((tmp_path / "o.json").read_text()) == []


def test_xlsx_extension_is_refused(library, tmp_path):
    with pytest.raises(MediaTableError, match=r"No format has the extension “\.xlsx”"):
        library.find().export(tmp_path / "o.xlsx")
    assert not (tmp_path / "o.xlsx").exists()


def test_export_keeps_query_columns(empty_library, photos, tmp_path):
    library = empty_library
    shutil.copy(photos / "cat.jpg", photos / "cat copy.jpg")
    library.add(photos)
    library.add_to_bucket("pets", [photos / "cat.jpg", photos / "dogs.jpg"])
    for pictures, names in (
        (library.duplicates(), ["group"]),
        (library.similar(photos / "cat.jpg"), ["likeness"]),
        (library.suggest("pets"), ["match"]),
        (library.map(), ["x", "y"]),
    ):
        assert len(pictures) >= 2
        pictures.export(tmp_path / "o.csv")
        pictures.export(tmp_path / "o.json")
        csv_records = parse_csv((tmp_path / "o.csv").read_text())
        for records in (csv_records, json.loads((tmp_path / "o.json").read_text())):
            for name in names:
                expected = pytest.approx(pictures.columns[name].tolist(), abs=1e-4)
                assert [float(record[name]) for record in records] == expected


def test_pictures_support_integer_indices(library):
    pictures = library.find(sort="name")
    paths = [picture.path for picture in pictures]
    assert (pictures[0].path, pictures[-1].path) == (paths[0], paths[SAMPLE_COUNT - 1])
    for index in (SAMPLE_COUNT, -SAMPLE_COUNT - 1):
        with pytest.raises(IndexError):
            pictures[index]


def test_csv_export_does_not_overwrite_image_or_library(library, photos):
    for output_path in (photos / "cat.jpg", library.path):
        original_bytes = output_path.read_bytes()
        with pytest.raises(MediaTableError, match="not a text file"):
            library.find().export(output_path)
        assert output_path.read_bytes() == original_bytes


@pytest.mark.parametrize("links", [False, True])
def test_class_directory_export_is_complete_and_idempotent(empty_library, tmp_path, links):
    library, input_directory, output_directory = empty_library, tmp_path / "in", tmp_path / "out"
    paths = [
        write_noise_image(input_directory / name, seed)
        for seed, name in enumerate(["a/x.jpg", "b/X.JPG", "b/x.gif", "loose.png"])
    ]
    (input_directory / "bad.jpg").write_text("no")
    library.add(input_directory)
    library.add_to_bucket("../up", paths[:3])
    library.add_to_bucket("two", paths[0])
    library.add_to_bucket("only bad", input_directory / "bad.jpg")
    library.add_to_bucket("empty", [])
    for _ in range(2):
        result = library.find().export(output_directory, "folders", links=links)
        assert (result.written, result.left_out, list(result.problems)) == (
            4,
            1,
            [input_directory / "bad.jpg"],
        )
        assert list_files(output_directory) == [
            "_._up/X (2).JPG",
            "_._up/x (3).jpg",
            "_._up/x.jpg",
            "two/x.jpg",
        ]
    assert sorted(os.listdir(output_directory)) == [".mediatable-manifest", "_._up", "two"]
    assert (output_directory / "_._up" / "X (2).JPG").read_bytes() == paths[1].read_bytes()
    assert (output_directory / "two" / "x.jpg").is_symlink() == links
    assert Image.open(output_directory / "_._up" / "x (3).jpg").format == "JPEG"
    library.remove_from_bucket("two", paths[0])
    library.find().export(output_directory, "folders")
    assert sorted(os.listdir(output_directory)) == [".mediatable-manifest", "_._up"]


def test_file_names_are_sanitized_and_unique():
    requested_names = ["a.jpg", "A.jpg", "a (2).jpg", "con.png", "é" * 300 + ".jpg", "x\udce9:.gif"]
    assert make_unique_names(requested_names) == [
        "a.jpg",
        "A (3).jpg",
        "a (2).jpg",
        "_con.png",
        "é" * 100 + ".jpg",
        "x__.gif",
    ]


@pytest.mark.parametrize(
    "existing_names", [[], ["cat.xmp"], ["cat.jpg.xmp"], ["cat.xmp", "cat.jpg.xmp"]]
)
def test_xmp_export_tracks_buckets_and_preserves_existing_content(
    empty_library, photos, existing_names
):
    library, original_keywords = empty_library, ["home"] if existing_names else []
    for name in existing_names:
        (photos / name).write_bytes(THIRD_PARTY_XMP)
    for name in ("<pets> & co", "home"):
        library.add_to_bucket(name, photos / "cat.jpg")
    library.add(photos)
    library.find().export(photos, "xmp")
    sidecars = sorted(photos.glob("*.xmp"))
    assert [path.name for path in sidecars] == sorted(existing_names or ["cat.jpg.xmp"])
    assert all(sorted(read_keywords(path)) == ["<pets> & co", "home"] for path in sidecars)
    for name in ("<pets> & co", "home"):
        library.remove_from_bucket(name, photos / "cat.jpg")
    library.find(bucket="home").export(photos, "xmp")
    assert all(read_keywords(path) == original_keywords for path in sidecars)
    for name in existing_names:
        assert all(
            fragment in (photos / name).read_bytes()
            for fragment in (b"two&#10;lines", b"<!-- third party -->", b"xpacket end")
        )
    assert (photos / "cat.jpg").read_bytes() == (SAMPLES / "cat.jpg").read_bytes()


def test_xmp_export_does_not_modify_shared_or_malformed_sidecar(empty_library, tmp_path):
    input_directory = tmp_path / "in"
    empty_library.add_to_bucket(
        "pets",
        [
            write_noise_image(input_directory / "a.jpg"),
            write_noise_image(input_directory / "b.jpg"),
        ],
    )
    for name, content in {
        "a.cr2": b"raw",
        "a.xmp": THIRD_PARTY_XMP,
        "b.xmp": THIRD_PARTY_XMP[:200],
    }.items():
        (input_directory / name).write_bytes(content)
    result = empty_library.find().export(input_directory, "xmp")
    assert read_keywords(input_directory / "a.jpg.xmp") == ["pets"]
    assert ((input_directory / "a.xmp").read_bytes(), (input_directory / "b.xmp").read_bytes()) == (
        THIRD_PARTY_XMP,
        THIRD_PARTY_XMP[:200],
    )
    assert "not valid XML" in result.problems[input_directory / "b.jpg"]


def test_xmp_export_mirrors_source_tree_in_output_directory(empty_library, tmp_path):
    for name in "ab":
        empty_library.add_to_bucket(name, write_noise_image(tmp_path / "in" / name / "x.jpg"))
    empty_library.find().export(tmp_path / "out", "xmp")
    assert {
        name: read_keywords(tmp_path / "out" / name) for name in list_files(tmp_path / "out")
    } == {
        "a/x.jpg.xmp": ["a"],
        "b/x.jpg.xmp": ["b"],
    }
    assert list_files(tmp_path / "in") == ["a/x.jpg", "b/x.jpg"]


def test_xmp_export_avoids_sidecar_path_of_another_picture(empty_library, tmp_path):
    empty_library.add_to_bucket("outer", write_noise_image(tmp_path / "in" / "x.jpg"))
    empty_library.add_to_bucket("inner", write_noise_image(tmp_path / "in" / "a" / "x.jpg", seed=1))
    empty_library.find().export(tmp_path / "in" / "a", "xmp")
    assert read_keywords(tmp_path / "in" / "a" / "x.jpg.xmp") == ["inner"]
    assert read_keywords(tmp_path / "in" / "a" / "from other folders" / "x.jpg.xmp") == ["outer"]


def test_rescan_reads_new_sidecar(empty_library, photos):
    empty_library.add(photos)
    (photos / "dogs.xmp").write_bytes(THIRD_PARTY_XMP)
    empty_library.add()
    empty_library.import_keywords()
    assert get_file_names(empty_library.find(bucket="home")) == ["dogs.jpg"]


@needs_shared
def test_xmp_round_trip_preserves_elements_of_real_sidecars(tmp_path):
    def read_element_set(path):
        elements = etree.parse(path).iter(etree.Element)
        return {
            (element.tag, (element.text or "").strip(), *element.items()) for element in elements
        }

    original_paths = list((SHARED_DATA / "formats" / "xmp").rglob("*.xmp"))
    assert len(original_paths) > 5
    for original_path in original_paths:
        copy_path = shutil.copy(original_path, tmp_path / "a.xmp")
        xmp = Xmp.read(os.fsencode(original_path))
        original_keywords = xmp.get_items(KEYWORDS)
        for buckets in (["new"], []):
            xmp.set_buckets(buckets)
            copy_path.write_bytes(xmp.to_bytes())
            assert read_keywords(copy_path) == original_keywords + buckets
            assert read_element_set(original_path) <= read_element_set(copy_path)


def test_link_export_reports_missing_symlink_support(library, tmp_path, monkeypatch):
    def raise_permission_error(*_):
        raise PermissionError(1, "Operation not permitted")

    library.add_to_bucket("one", library.find()[:1])
    monkeypatch.setattr("pathlib.Path.symlink_to", raise_permission_error)
    with pytest.raises(MediaTableError, match=r"Links can't be made.*Export copies"):
        library.find().export(tmp_path / "out", "folders", links=True)
    assert not (tmp_path / "out" / "one").exists()
