"""The descriptive fields, and their precedence."""

import csv
import json
import math
import os
import struct

import pytest
from PIL.TiffImagePlugin import IFDRational

from mediatable.media.metadata import (
    EMPTY_METADATA,
    read_embedded_metadata,
    read_file_metadata,
    read_sidecar_orientation,
)
from mediatable.media.xmp import Xmp
from tests.support import SHARED_DATA, needs_shared
from tests.support.metadata_files import (
    DATE_ORIGINAL,
    MAKE,
    MAKER_NOTE,
    MODEL,
    format_taken,
    make_exif,
    make_iptc,
    make_jpeg,
    make_tiff,
    make_xmp,
    read_content,
    use_time_zone,
)


def encode_windows_text(text):
    return f"{text}\0".encode("utf-16-le")


def test_file_without_metadata_has_empty_fields(tmp_path):
    assert read_content(tmp_path, make_jpeg()) is EMPTY_METADATA


def test_missing_file_raises(tmp_path):
    with pytest.raises(FileNotFoundError):
        read_file_metadata(os.fsencode(tmp_path / "a.jpg"))


def test_exif_fields_are_read(tmp_path):
    exif = make_exif(
        {
            MAKE: "NIKON CORPORATION",
            MODEL: "NIKON D70\0 ",
            0x010E: "A\nmill",
            0x013B: "Zoë".encode(),
            0x8298: "CC0",
        },
        {0x829A: IFDRational(1, 250), 0x829D: 2.8, 0x8827: 400, 0x920A: 35.0, 0xA434: "35mm f/2"},
        {1: "S", 2: (33.0, 51.0, 36.0), 3: "W", 4: (70.0, 30.0, 0.0)},
    )
    (tmp_path / "a.jpg").write_bytes(make_jpeg(exif))
    assert read_embedded_metadata(os.fsencode(tmp_path / "a.jpg")) == EMPTY_METADATA._replace(
        camera="NIKON D70",
        caption="A mill",
        owner="Zoë",
        rights="CC0",
        exposure=0.004,
        aperture=2.8,
        iso=400,
        focal_length=35,
        lens="35mm f/2",
        latitude=-33.86,
        longitude=-70.5,
    )


def test_exposure_falls_back_to_apex_and_lens_to_its_specification(tmp_path):
    details = {
        0x9201: 7.0,
        0x9202: 4.0,
        0xA432: (18.0, 55.0, 3.5, 5.6),
        0x8827: 65535,
        0x8832: 102400,
    }
    metadata = read_content(tmp_path, make_jpeg(make_exif(details=details)))
    assert (metadata.exposure, metadata.aperture) == pytest.approx((1 / 128, 4))
    assert (metadata.lens, metadata.iso) == ("18-55mm f/3.5-5.6", 102400)


def test_placeholders_and_invalid_values_are_ignored(tmp_path):
    exif = make_exif(
        {0x010E: "OLYMPUS DIGITAL CAMERA  ", 0x4746: 9},
        {
            DATE_ORIGINAL: "0000:00:00 00:00:00",
            0x829D: IFDRational(0, 0),
            0x920A: 0.0,
            0xA434: "----",
        },
        {1: "N", 2: (0.0, 0.0, 0.0), 3: "E", 4: (0.0, 0.0, 0.0)},
    )
    (tmp_path / "a.jpg.xmp").write_text("<other/>")
    assert read_content(tmp_path, make_jpeg(exif, b"<x:xmpmeta")) is EMPTY_METADATA


def test_windows_fields_are_read(tmp_path):
    texts = {0x9C9B: "Old mill", 0x9C9C: "At dusk", 0x9C9D: "Łukasz", 0x9C9E: "mill; river"}
    exif = make_exif({tag: encode_windows_text(text) for tag, text in texts.items()})
    metadata = read_content(tmp_path, make_jpeg(exif))
    assert (metadata.title, metadata.caption, metadata.owner) == ("Old mill", "At dusk", "Łukasz")
    assert metadata.keywords == ("mill", "river")


@pytest.mark.parametrize(("percent", "stars"), [(0, 0), (1, 1), (25, 2), (50, 3), (75, 4), (99, 5)])
def test_rating_percent_becomes_stars(tmp_path, percent, stars):
    assert read_content(tmp_path, make_jpeg(make_exif({0x4749: percent}))).rating == stars
    assert (
        read_content(tmp_path, make_jpeg(xmp=make_xmp(MicrosoftPhoto_Rating=percent))).rating
        == stars
    )


def test_xmp_fields_are_read(tmp_path):
    xmp = make_xmp(
        xmp_Rating=-1,
        MicrosoftPhoto_Rating=99,
        dc_creator=["Ann", "Bo"],
        aux_Lens="50mm",
        exif_FNumber="28/10",
        exif_ISOSpeedRatings=[200],
        exif_GPSLatitude="43,30.0N",
        exif_GPSLongitude="11,15,36W",
    )
    metadata = read_content(tmp_path, make_jpeg(xmp=xmp))
    assert (metadata.rating, metadata.owner, metadata.lens) == (-1, "Ann, Bo", "50mm")
    assert (metadata.aperture, metadata.iso) == (2.8, 200)
    assert (metadata.latitude, metadata.longitude) == (43.5, -11.26)


def test_default_language_is_preferred(tmp_path):
    xmp = make_xmp(dc_title=["Mühle", "Mill"]).replace(b">Mill", b' xml:lang="x-default">Mill')
    assert read_content(tmp_path, make_jpeg(xmp=xmp)).title == "Mill"


@pytest.mark.parametrize(
    "transform",
    [
        lambda packet: packet + b'<?xpacket end="w"?>df:RDF></x:xmpmeta>\0\0',
        lambda packet: packet.decode().encode("utf-16-be"),
        lambda packet: packet.decode().encode("utf-16-le"),
    ],
)
def test_unusual_xmp_packet_is_read(tmp_path, transform):
    packet = make_xmp(dc_subject=["café"])
    assert read_content(tmp_path, make_jpeg(xmp=transform(packet))).keywords == ("café",)


def test_empty_iptc_field_does_not_hide_the_others(tmp_path):
    iptc = make_iptc((80, b""), (5, b"Bridge"), (25, b""), (25, b"river"), (120, b"In flood"))
    metadata = read_content(tmp_path, make_jpeg(iptc=iptc))
    assert (metadata.title, metadata.keywords, metadata.caption) == (
        "Bridge",
        ("river",),
        "In flood",
    )


@pytest.mark.parametrize(
    ("encoded", "expected"),
    [
        ("Küste".encode(), "Küste"),
        (b"K\xfcste", "Küste"),
        (b"caf\xe9", "café"),
        ("東京".encode()[:-1], "東"),
    ],
)
def test_iptc_encoding_is_detected(tmp_path, encoded, expected):
    assert read_content(tmp_path, make_jpeg(iptc=make_iptc((5, encoded)))).title == expected


@pytest.mark.parametrize(
    "properties",
    [
        {
            "dc_subject": ["Heron"],
            "lr_hierarchicalSubject": ["Nature|Birds|Heron", "darktable|format|jpg"],
        },
        {"digiKam_TagsList": ["Nature/Birds/Heron"]},
        {"dc_subject": ["Nature|Birds|Heron"]},
    ],
)
def test_hierarchical_keyword_keeps_its_parents(tmp_path, properties):
    metadata = read_content(tmp_path, make_jpeg(xmp=make_xmp(**properties)))
    assert metadata.keywords == ("Nature", "Birds", "Heron")
    assert metadata.hierarchical_keywords == ("Nature|Birds|Heron",)


def test_slash_in_flat_keyword_is_kept(tmp_path):
    assert read_content(tmp_path, make_jpeg(xmp=make_xmp(dc_subject=["AC/DC"]))).keywords == (
        "AC/DC",
    )


def test_xmp_keywords_replace_iptc_and_join_windows(tmp_path):
    exif, iptc = make_exif({0x9C9E: encode_windows_text("b")}), make_iptc((25, b"stale"))
    assert read_content(tmp_path, make_jpeg(exif, make_xmp(dc_subject=["a"]), iptc)).keywords == (
        "a",
        "b",
    )


def test_predicted_keywords_are_not_read(tmp_path):
    xmp = Xmp(make_xmp(dc_subject=["own"]))
    xmp.set_buckets(["cats", "dogs"], predicted=["dogs"])
    assert set(read_content(tmp_path, make_jpeg(xmp=xmp.to_bytes())).keywords) == {"own", "cats"}


@pytest.mark.parametrize(
    ("properties", "expected"),
    [({"dc_subject": ["keep"]}, ("keep",)), ({"dc_subject": []}, ()), ({}, ("keep", "removed"))],
)
@pytest.mark.parametrize("name", ["a.jpg.xmp", "a.XMP"])
def test_sidecar_overrides_embedded_values(tmp_path, name, properties, expected):
    (tmp_path / name).write_bytes(make_xmp(xmp_Rating=5, tiff_Orientation=6, **properties))
    xmp = make_xmp(
        xmp_Rating=2, dc_title=["Mill"], dc_subject=["keep", "removed"], tiff_Orientation=3
    )
    metadata, path = read_content(tmp_path, make_jpeg(xmp=xmp)), os.fsencode(tmp_path / "a.jpg")
    assert (metadata.rating, metadata.title, metadata.keywords) == (5, "Mill", expected)
    assert metadata.orientation == read_sidecar_orientation(path) == 6
    embedded = read_embedded_metadata(path)
    assert (embedded.rating, embedded.orientation) == (2, 0)


def test_newer_of_two_sidecars_gives_the_keywords(tmp_path):
    (tmp_path / "a.xmp").write_bytes(make_xmp(dc_subject=["new"], xmp_Rating=1))
    (tmp_path / "a.jpg.xmp").write_bytes(make_xmp(dc_subject=["old"], xmp_Rating=2, dc_title=["T"]))
    os.utime(tmp_path / "a.jpg.xmp", (0, 0))
    metadata = read_content(tmp_path, make_jpeg())
    assert (metadata.keywords, metadata.rating, metadata.title) == (("new",), 1, "T")


def test_generated_sidecar_only_supplements_embedded_values(tmp_path):
    sidecar = Xmp(make_xmp(xmp_Rating=5, tiff_Orientation=6))
    sidecar.set_buckets(["cats"])
    sidecar.mark_generated()
    (tmp_path / "a.jpg.xmp").write_bytes(sidecar.to_bytes())
    metadata = read_content(tmp_path, make_jpeg(xmp=make_xmp(xmp_Rating=2, dc_subject=["own"])))
    assert (metadata.rating, metadata.keywords, metadata.orientation) == (2, ("own", "cats"), 0)
    assert read_sidecar_orientation(os.fsencode(tmp_path / "a.jpg")) == 0


def test_sidecar_external_entity_is_not_resolved(tmp_path):
    (tmp_path / "private.txt").write_text("private")
    doctype = f'<!DOCTYPE x [<!ENTITY e SYSTEM "{(tmp_path / "private.txt").as_uri()}">]>'
    (tmp_path / "a.xmp").write_bytes(doctype.encode() + make_xmp(dc_subject=["&e;"]))
    assert read_content(tmp_path, make_jpeg()).keywords == ()


def test_takeout_record_fills_missing_fields(tmp_path):
    record = {
        "title": "a.jpg",
        "description": "From Google",
        "photoTakenTime": {"timestamp": "1467374400"},
        "geoData": {"latitude": 0.0, "longitude": 0.0},
        "geoDataExif": {"latitude": 0.5, "longitude": -140.0},
    }
    (tmp_path / "a.jpg.json").write_text(json.dumps(record))
    metadata = read_content(tmp_path, make_jpeg())
    assert (metadata.title, metadata.caption, metadata.longitude) == ("", "From Google", -140)
    assert read_content(tmp_path, make_jpeg(make_exif({0x010E: "Own"}))).caption == "Own"


def make_directory(tag, field_type, count, value_offset, value):
    """Return a big-endian IFD of 18 bytes with one entry, followed by its `value`."""
    entry = tag.to_bytes(2) + field_type.to_bytes(2) + count.to_bytes(4) + value_offset.to_bytes(4)
    return b"\0\1" + entry + bytes(4) + value


@pytest.mark.parametrize(
    ("note", "expected"),
    [
        (
            b"Apple iOS\0\0\1MM" + make_directory(0x11, 2, 8, 32, b"C8197FD\0"),
            {"content_identifier": "C8197FD"},
        ),
        (
            b"Nikon\0\2\x10\0\0" + make_tiff({2: (0, 200), 0x84: (50.0, 50.0, 1.8, 1.8)}),
            {"iso": 200, "lens": "50mm f/1.8"},
        ),
        (
            b"OLYMPUS\0MM\3\0"
            + make_directory(0x2010, 13, 1, 30, make_directory(0x203, 2, 8, 48, b"M.17mm \0")),
            {"lens": "M.17mm"},
        ),
        (b"FUJIFILM\x0c\0\0\0\1\0\x31\x14\4\0\1\0\0\0\3\0\0\0", {"rating": 3}),
    ],
)
def test_maker_note_fields_are_read(tmp_path, note, expected):
    metadata = read_content(tmp_path, make_jpeg(make_exif(details={MAKER_NOTE: note})))
    assert metadata._asdict().items() >= expected.items()


@pytest.mark.parametrize(("offset_error", "iso"), [(0, 200), (-2, math.nan)])
def test_canon_iso_is_read_unless_the_maker_note_has_moved(tmp_path, offset_error, iso):
    def make_note(note_offset):
        return make_directory(4, 3, 3, note_offset + 18, struct.pack(">3h", 6, 32, 160))

    note_offset = make_tiff({MAKE: "Canon"}, {MAKER_NOTE: make_note(0)}).index(make_note(0))
    exif = make_exif({MAKE: "Canon"}, {MAKER_NOTE: make_note(note_offset + offset_error)})
    assert read_content(tmp_path, make_jpeg(exif)).iso == pytest.approx(iso, nan_ok=True)


@needs_shared
@pytest.mark.parametrize(
    ("file", "expected"),
    [
        (
            "jpeg-metadata/FujiFilm FinePixS1Pro (1).jpg",
            {"keywords": ("Communications",), "owner": "Ian Britton"},
        ),
        ("xmp/digikam/20240107_110258.jpg", {"keywords": ("Travel",), "rating": 3}),
        ("xmp/lightroom/testimagedesc1.jpg", {"title": "Test caption", "rating": 3}),
        ("raw/test.dng", {"camera": "Google Pixel 7", "focal_length": 6.81}),
        ("video/IMG_7943_HEVC.MOV", {"camera": "Apple iPhone 13 Pro", "latitude": 49.1989}),
    ],
)
def test_metadata_from_other_programs_is_read(file, expected):
    metadata = read_file_metadata(os.fsencode(SHARED_DATA / "formats" / file))
    assert metadata._asdict().items() >= expected.items()


@needs_shared
def test_darktable_sidecar_rating_is_read(tmp_path):
    sidecar = SHARED_DATA / "formats" / "xmp" / "darktable" / "_27A1417.CR2.xmp"
    (tmp_path / "a.jpg.xmp").write_bytes(sidecar.read_bytes())
    assert f'xmp:Rating="{read_content(tmp_path, make_jpeg()).rating:.0f}"' in sidecar.read_text()


@needs_shared
def test_shared_cases_have_their_expected_values(monkeypatch):
    with (SHARED_DATA / "cases" / "expected.tsv").open(encoding="utf-8") as file:
        rows = [
            row
            for row in csv.DictReader(file, delimiter="\t")
            if row["field"] in EMPTY_METADATA._fields
        ]
    assert rows
    for row in rows:
        with use_time_zone(monkeypatch, "America/Los_Angeles"):
            metadata = read_file_metadata(os.fsencode(SHARED_DATA / "cases" / row["file"]))
        texts = metadata._asdict() | {
            "taken": format_taken(metadata),
            "keywords": ";".join(metadata.keywords),
            "rating": f"{metadata.rating:g}",
        }
        if row["file"].startswith("takeout"):  # Its time of day depends on the time zone.
            texts["taken"] = texts["taken"][:10]
        assert texts[row["field"]] == row["expected"], row["file"]
