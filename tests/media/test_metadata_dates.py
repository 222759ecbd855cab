"""Parsing dates, and the order in which they count."""

import json
import math
import os

import pytest

from mediatable.media.capture_dates import DatePrecision, DateSource
from mediatable.media.metadata import get_takeout_paths, parse_timestamp, read_embedded_metadata
from tests.support.metadata_files import (
    DATE_DIGITIZED,
    DATE_ORIGINAL,
    format_taken,
    make_box,
    make_exif,
    make_iptc,
    make_jpeg,
    make_keys_box,
    make_movie,
    make_text_box,
    make_xmp,
    read_content,
    use_time_zone,
)

NOON_UTC = 1467374400
"""2016-07-01 12:00:00."""
TAKEOUT_RECORD = json.dumps({"photoTakenTime": {"timestamp": str(NOON_UTC)}})


@pytest.fixture(autouse=True)
def tokyo_time(monkeypatch):
    with use_time_zone(monkeypatch, "Asia/Tokyo"):
        yield


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2019:05:17 08:30:05", "2019-05-17 08:30:05"),
        ("2019-05-17T08:30:05.25-07:00", "2019-05-17 08:30:05"),
        ("2019-05-17T08:30+02:00", "2019-05-17 08:30:00"),
        ("2019-05-17T08:30:05Z", "2019-05-17 08:30:05"),
        ("2019/ 5/17  8:30: 5", "2019-05-17 08:30:05"),
        ("20190517T083005", "2019-05-17 08:30:05"),
        ("2019:05:17 24:30:05", "2019-05-17 00:30:05"),
        ("Fri May 17 08:30:05 2019", "2019-05-17 08:30:05"),
        ("Fri, 17 May 2019 08:30:05 +0200", "2019-05-17 08:30:05"),
        ("17 May 2019", "2019-05-17"),
        ("2019:05:17 99:99:99", "2019-05-17"),
        ("2019:05:17   :  :  ", "2019-05-17"),
        ("2019-05-17+02:00", "2019-05-17"),
        ("2019-05", "2019-05"),
        ("1974:00:00 00:00:00", "1974"),
        ("1888", "1888"),
        ("2019:02:30 08:30:05", ""),
        ("0000:00:00 00:00:00", ""),
        ("    :  :     :  :  ", ""),
        ("6/16/09", ""),
        ("1467374400", ""),
    ],
)
def test_date_is_parsed_to_its_precision(tmp_path, text, expected):
    content = make_jpeg(make_exif(details={DATE_ORIGINAL: text}))
    assert format_taken(read_content(tmp_path, content)) == expected


def test_parse_timestamp_returns_seconds_or_nan():
    assert parse_timestamp("2016-07-01 12:00:00") == NOON_UTC
    assert math.isnan(parse_timestamp(None))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("IMG-20210314-WA0007.jpg", "2021-03-14"),
        ("IMG_20210314_153005.jpg", "2021-03-14 15:30:05"),
        ("20210314153005.jpg", "2021-03-14 15:30:05"),
        ("PXL_20210314_063005123.MP.jpg", "2021-03-14 15:30:05"),
        ("Screenshot_2021-03-14-15-30-05-123_com.app.jpg", "2021-03-14 15:30:05"),
        ("Screenshot 2021-03-14 at 3.30.05\u202fPM.jpg", "2021-03-14 15:30:05"),
        ("WhatsApp Image 2021-03-14 at 15.30.05 (2).jpg", "2021-03-14 15:30:05"),
        ("1974-06-02 wedding 12.jpg", "1974-06-02"),
        ("IMG_2021.jpg", ""),
        ("2007_000123.jpg", ""),
        ("ILSVRC2012_val_00020101.jpg", ""),
        ("19120304.jpg", ""),
        ("120210314.jpg", ""),
        ("20210230.jpg", ""),
        ("20990314.jpg", ""),
        ("20100304-9c1d-4f0a-8a55-0123456789ab.jpg", ""),
        ("d41d8c20100304e9800998ecf8427e00.jpg", ""),
        ("20100304_10154321987654321_123456789_n.jpg", ""),
        ("20100304_5a3f9c01de.jpg", ""),
    ],
)
def test_date_in_name_is_read(tmp_path, name, expected):
    assert format_taken(read_content(tmp_path, make_jpeg(), name)) == expected


def test_directory_name_gives_no_date(tmp_path):
    (directory := tmp_path / "2021-03-14").mkdir()
    assert format_taken(read_content(directory, make_jpeg())) == ""


def test_dates_count_in_the_documented_order(tmp_path):
    order = [
        *(DateSource.SIDECAR, DateSource.EXIF_ORIGINAL, DateSource.EXIF_DIGITIZED),
        *(DateSource.XMP, DateSource.IPTC, DateSource.TAKEOUT, DateSource.FILE_NAME),
    ]
    for index, expected in enumerate(order):
        (directory := tmp_path / str(index)).mkdir()
        sources, name = order[index:], "20010101_101010.jpg"
        if DateSource.SIDECAR in sources:
            (directory / f"{name}.xmp").write_bytes(
                make_xmp(exif_DateTimeOriginal="2002-01-01T10:00")
            )
        if DateSource.TAKEOUT in sources:
            (directory / f"{name}.json").write_text(TAKEOUT_RECORD)
        tags = {DateSource.EXIF_ORIGINAL: DATE_ORIGINAL, DateSource.EXIF_DIGITIZED: DATE_DIGITIZED}
        content = make_jpeg(
            make_exif(
                details={
                    tags[source]: f"200{source}:02:02 10:00:00"
                    for source in sources
                    if source in tags
                }
            ),
            make_xmp(photoshop_DateCreated="2005-01-01T10:00") * (DateSource.XMP in sources),
            make_iptc((55, b"20060101"), (60, b"100000+0100")) * (DateSource.IPTC in sources),
        )
        assert read_content(directory, content, name).taken_source is expected


@pytest.mark.parametrize(
    "sidecar_date", ["2015-06-07", "2015-06-07T00:00:00", "1974", "2015-06-07T18:45:10"]
)
def test_sidecar_without_a_new_time_does_not_override_exif(tmp_path, sidecar_date):
    (tmp_path / "a.xmp").write_bytes(make_xmp(photoshop_DateCreated=sidecar_date))
    metadata = read_content(
        tmp_path, make_jpeg(make_exif(details={DATE_ORIGINAL: "2015:06:07 18:45:10"}))
    )
    assert format_taken(metadata) == "2015-06-07 18:45:10"
    assert metadata.taken_source is DateSource.EXIF_ORIGINAL


@pytest.mark.parametrize(
    ("content_date", "expected"),
    [("1974", "1974"), ("2020-01-02", "2020-01-02"), ("2020-01", "2020-01-01 12:00:00")],
)
def test_file_creation_date_only_refines_a_partial_date(tmp_path, content_date, expected):
    xmp = make_xmp(photoshop_DateCreated=content_date, xmp_CreateDate="2020-01-01T12:00:00")
    assert (
        format_taken(read_content(tmp_path, make_jpeg(xmp=xmp), "scan_20210314_153005.jpg"))
        == expected
    )


def test_embedded_metadata_has_no_date_from_the_path(tmp_path):
    (tmp_path / "20210314.jpg.json").write_text(TAKEOUT_RECORD)
    assert not read_content(tmp_path, make_jpeg(), "20210314.jpg").taken_source.is_embedded
    embedded = read_embedded_metadata(os.fsencode(tmp_path / "20210314.jpg"))
    assert embedded.taken_precision is DatePrecision.UNKNOWN


@pytest.mark.parametrize(
    ("name", "record_name"),
    [
        ("a.jpg", "a.jpg.json"),
        ("a.jpg", "a.json"),
        ("a.jpg", "a.jpg.supplemental-metadata.json"),
        ("a(1).jpg", "a.jpg(1).json"),
        ("a(1).jpg", "a(1).jpg.json"),
        ("a(2).jpg", "a.jpg.supplemental-metadata(2).json"),
        ("a-edited.jpg", "a.jpg.json"),
        ("a-modifié(1).jpg", "a.jpg(1).json"),
        ("IMG_1.MP4", "IMG_1.HEIC.json"),
        ("é" * 30 + ".jpg", "é" * 30 + ".jpg.supplementa.json"),
        ("x" * 60 + ".jpg", "x" * 46 + ".json"),
    ],
)
def test_takeout_record_is_found_under_each_naming(tmp_path, name, record_name):
    (tmp_path / record_name).write_text(TAKEOUT_RECORD)
    assert format_taken(read_content(tmp_path, make_jpeg(), name)) == "2016-07-01 21:00:00"
    assert os.fsencode(tmp_path / record_name) in get_takeout_paths(os.fsencode(tmp_path / name))


def test_takeout_record_of_a_namesake_is_not_used(tmp_path):
    (tmp_path / "a.jpg.json").write_text(TAKEOUT_RECORD)
    assert format_taken(read_content(tmp_path, make_jpeg(), "a(1).jpg")) == ""


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[1]",
        "[" * 100_000,
        '{"description": "labels"}',
        '{"photoTakenTime": {"timestamp": 1e999}}',
        '{"photoTakenTime": 1, "geoData": null}',
    ],
    ids=lambda text: text[:20],
)
def test_other_json_is_ignored(tmp_path, text):
    (tmp_path / "a.json").write_text(text)
    metadata = read_content(tmp_path, make_jpeg())
    assert (format_taken(metadata), metadata.caption) == ("", "")


@pytest.mark.parametrize(
    ("options", "name", "expected"),
    [
        ({}, "a.mp4", "21:00:00"),
        ({}, "VID_20160701_135950.mp4", "13:59:50"),
        ({}, "VID_20010101_135950.mp4", "21:00:00"),
        ({"user_data": [make_text_box(b"\xa9mak", b"NIKON")]}, "a.mp4", "12:00:00"),
        ({"user_data": [make_box(b"GPMF")]}, "a.mp4", "12:00:00"),
        ({"user_data": [make_box(b"date", b"2016-07-01T05:00:00-0700")]}, "a.mp4", "05:00:00"),
        ({"user_data": [make_box(b"date", b"2016-07-01T12:00:01Z")]}, "a.mp4", "21:00:01"),
        ({"user_data": [make_text_box(b"\xa9day", b"2016")]}, "a.mp4", "21:00:00"),
        (
            {"user_data": [make_keys_box({"com.samsung.android.utc_offset": "-0330"})]},
            "a.mp4",
            "08:30:00",
        ),
    ],
)
def test_video_date_is_the_local_time(tmp_path, options, name, expected):
    metadata = read_content(tmp_path, make_movie(created=NOON_UTC, **options), name)
    assert format_taken(metadata) == f"2016-07-01 {expected}"


def test_unset_movie_header_gives_no_date(tmp_path):
    assert format_taken(read_content(tmp_path, make_movie(), "a.mp4")) == ""


def test_each_source_and_precision_has_a_title():
    assert all(bool(member.title) == bool(member) for member in (*DateSource, *DatePrecision))
