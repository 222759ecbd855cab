import json
import sqlite3
from contextlib import closing
from fractions import Fraction

import numpy as np
import pytest
from PIL import ExifTags
from PIL.TiffImagePlugin import IFDRational

import mediatable
from mediatable.library.entities.fields import DETAIL_FIELDS
from mediatable.library.query.literals import format_quantity, parse_quantity
from mediatable.library.query.parser import evaluate_query
from mediatable.library.storage.layout import get_backups_directory
from mediatable.library.storage.store import Store
from mediatable.media.capture_dates import DatePrecision, DateSource
from tests.support import get_file_names, parse_csv, run_command
from tests.support.captures import write_jpeg, write_pair

NAN = np.nan
FORMAT_3_KEYS = (
    *("stack", "stem", "lens", "focal_length", "aperture", "exposure", "iso", "caption"),
    *("latitude", "longitude", "location", "taken_precision", "taken_source", "captured"),
    *("live-photo", "orientation", "incomplete", "outdated"),
)
SIDECAR = """<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:tiff="http://ns.adobe.com/tiff/1.0/"
 xmlns:exif="http://ns.adobe.com/exif/1.0/" {}/></rdf:RDF></x:xmpmeta>"""


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    dates = np.array(["1974", "1974-05", "1974-05-17", "1974-05-17T10:20:30"], "datetime64[s]")
    columns = {
        "exposure": [1 / 250, 1 / 3, 2, NAN],
        "aperture": [1.78, 2.8, 0.95, NAN],
        "focal_length": [4.25, 50, 200, NAN],
        "iso": [100, 400, 12800, NAN],
        "latitude": [52.370216, -33.86, NAN, NAN],
        "lens": [b"EF50mm f/1.8", b"", b"", b""],
        "caption": [b"", b"Boats at dusk", b"", b""],
        "location": [b"Amsterdam, Netherlands", b"Sydney, Australia", b"", b""],
        "taken": dates.astype(float),
        "date": dates.astype(float),
        "taken_precision": list(DatePrecision)[1:],
        "taken_source": [DateSource.XMP] * 2 + [DateSource.FILE_NAME, DateSource.EXIF_ORIGINAL],
    }
    with closing(Store(tmp_path_factory.mktemp("columns") / "a.mtlib")) as store:
        with store.transaction() as transaction:
            rows = transaction.append_rows(4)
            for key, values in columns.items():
                transaction.set_cells(key, rows, values)
        return store.table


@pytest.mark.parametrize(
    ("query", "expected_rows"),
    [
        ("exposure = 1/250", [0]),
        ("shutter:1/250s", [0]),
        ("exposure > 1/250 s", [1, 2]),
        ("exposure = 1/3", [1]),
        ("exposure = 0.3", [1]),
        ("exposure >= 2s", [2]),
        ("exposure < 5ms", [0]),
        ("aperture = f/1.8", [0]),
        ("aperture = 1.78", [0]),
        ("aperture:F2.8", [1]),
        ("aperture < 1.8", [2]),
        ("aperture <= 2.8", [0, 1, 2]),
        ("focal_length = 50mm", [1]),
        ("focal > 50 mm", [2]),
        ("focal = 4.2", [0]),
        ("iso:400", [1]),
        ("ISO >= 400", [1, 2]),
        ("lat < -30", [1]),
        ("latitude > 52,370°", [0]),
        ("lens:f/1.8", [0]),
        ("dusk", [1]),
        ("sydney or location:netherlands", [0, 1]),
        ("location:*", [0, 1]),
        ("date:1974", [0, 1, 2, 3]),
        ("taken = 1974-01", []),
        ("taken = 1974-05", [1, 2, 3]),
        ("taken = 1974-05-01", []),
        ("taken != 1974-06", [1, 2, 3]),
        ("date < 1974-05-20", [2, 3]),
        ("date <= 1974", [0, 1, 2, 3]),
        ("date >= 1974-05", [1, 2, 3]),
    ],
)
def test_query(table, query, expected_rows):
    assert np.flatnonzero(evaluate_query(table, query)).tolist() == expected_rows


@pytest.mark.parametrize(
    "query", ["exposure = 1/0", "aperture = f/", "focal = 5cm", "iso = 1/2", "iso:high"]
)
def test_invalid_number_is_reported_with_an_example(table, query):
    with pytest.raises(mediatable.MediaTableError, match="Expected a number, such as"):
        evaluate_query(table, query)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("exposure", ["1/250 s", "0.3 s", "2 s", ""]),
        ("aperture", ["f/1.8", "f/2.8", "f/0.95", ""]),
        ("focal_length", ["4.2 mm", "50 mm", "200 mm", ""]),
        ("iso", ["100", "400", "12800", ""]),
        ("latitude", ["52.37022°", "-33.86000°", "", ""]),
        ("date", ["1974", "1974-05", "1974-05-17", "1974-05-17"]),
    ],
)
def test_cells_are_formatted_as_photographers_write_them(table, name, expected):
    assert [DETAIL_FIELDS[name].format_cell(table, row) for row in range(4)] == expected


def test_long_date_names_its_source(table):
    texts = [DETAIL_FIELDS["date"].format_cell(table, row, long=True) for row in (2, 3)]
    assert texts == ["1974-05-17  ·  File name", "1974-05-17 10:20  ·  EXIF"]


@pytest.mark.parametrize("name", ["exposure", "aperture", "focal_length"])
def test_formatted_bound_includes_its_value(table, name):
    kind = DETAIL_FIELDS[name].kind
    for value in table[name][:3]:
        low, high = parse_quantity(format_quantity(value, kind), kind)
        assert low <= value <= high


def write_described_jpeg(path):
    position = {1: "N", 2: (52.0, 22.0, 12.0), 3: "E", 4: (4.0, 53.0, 24.0)}
    return write_jpeg(
        path,
        "dogs",
        "2019:03:04 05:06:07",
        tags={ExifTags.IFD.GPSInfo: position, ExifTags.Base.ImageDescription: "=Two dogs"},
        LensModel="EF50mm f/1.8",
        FocalLength=50.0,
        FNumber=2.8,
        ExposureTime=IFDRational(Fraction(1, 250)),
        ISOSpeedRatings=400,
    )


def test_new_columns_are_exported_after_the_released_ones(empty_library, tmp_path):
    write_described_jpeg(tmp_path / "card" / "a.jpg")
    write_jpeg(tmp_path / "card" / "IMG-20210314-WA0007.jpg", taken="")
    empty_library.add(tmp_path / "card")
    output = run_command("list", "--library", empty_library.path, "--sort", "shutter").stdout
    described, named = parse_csv(output)
    cells = list(described.items())[list(described).index("unconfirmed") + 1 :]
    assert cells == [
        *(("stack", ""), ("lens", "EF50mm f/1.8"), ("focal_length", "50.0"), ("aperture", "2.8")),
        *(("exposure", "0.004"), ("iso", "400"), ("caption", "'=Two dogs")),
        *(("latitude", "52.37"), ("longitude", "4.89"), ("location", "Amsterdam, The Netherlands")),
        *(("taken_precision", "second"), ("sharpness", ""), ("burst", "")),
    ]
    assert (named["taken"], named["date"], named["lens"]) == ("2021-03-14", "2021-03-14", "")


def downgrade_to_format_2(path):
    with closing(sqlite3.connect(path)) as database, database:
        database.executemany("DELETE FROM pages WHERE key = ?", zip(FORMAT_3_KEYS))
        database.execute("PRAGMA user_version = 2")


def test_format_2_is_filled_without_rescoring(tmp_path, monkeypatch):
    card, path = tmp_path / "card", tmp_path / "old.mtlib"
    write_described_jpeg(card / "described.jpg")
    write_jpeg(card / "turned.jpg", "fig", tags={ExifTags.Base.Orientation: 6})
    (card / "turned.jpg.xmp").write_text(SIDECAR.format('tiff:Orientation="6"'))
    write_jpeg(card / "failed.jpg", "wine")
    jpeg, raw = write_pair(card)
    with monkeypatch.context() as patch, mediatable.Library(path) as library:
        patch.setattr("mediatable.library.ingest.file_rows.compute_stem_keys", lambda *_: 4)
        assert library.add(card).scored == 5
        library.add_to_bucket("first", jpeg)
        library.add_to_bucket("second", raw)
        scores, failed_rows = library.find("described").scores("dog"), library.find("failed").ids
    with closing(Store(path)) as store, store.transaction() as transaction:
        transaction.set_cells("problem", failed_rows, b"The file is cut off or damaged")
        transaction.set_cells("taken", np.arange(5), NAN)
        for key in filter(lambda key: key.startswith(("score/", "length/")), store.table.arrays):
            transaction.set_cells(key, failed_rows, NAN)
    downgrade_to_format_2(path)
    with mediatable.Library(path) as library:
        assert (get_backups_directory(path) / "format 2.mtlib").exists()
        result = library.add()
        assert (result.scored, result.unreadable) == (1, {})
        described = library.find("iso = 400 amsterdam taken = 2019-03-04")
        assert described.scores("dog").tolist() == scores.tolist()
        stacked = library.find("is:stacked bucket:first bucket:second")
        assert get_file_names(stacked) == ["a.JPG", "a.dng"]
        revision = library._service.table.revision
        library.add()
        assert library._service.table.revision == revision


def test_picture_edited_before_the_upgrade_is_recognised(tmp_path):
    photo, path = write_jpeg(tmp_path / "card" / "a.jpg"), tmp_path / "old.mtlib"
    with mediatable.Library(path) as library:
        library.add(photo.parent)
        library.add_to_bucket("pets", photo)
    with closing(Store(path)) as store, store.transaction() as transaction:
        transaction.set_cells("taken", [0], store.table["taken"][0] // 86_400 * 86_400)
    downgrade_to_format_2(path)
    write_jpeg(photo, quality=50)
    with mediatable.Library(path) as library:
        assert library.add().edited == 1


@pytest.mark.parametrize("name", ["IMG_20200517_102030.jpg", "a.jpg"])
def test_date_of_a_path_does_not_identify_a_picture(empty_library, tmp_path, name):
    photo = write_jpeg(tmp_path / "card" / name, taken="")
    sidecar = SIDECAR.format('exif:DateTimeOriginal="2020-05-17T10:20:30"')
    (photo.parent / "a.jpg.xmp").write_text(sidecar)
    empty_library.add(photo.parent)
    assert len(empty_library.find("taken = 2020-05-17")) == 1
    empty_library.add_to_bucket("pets", photo)
    write_jpeg(photo, "rocket", taken="")
    assert empty_library.add().edited == 0
    assert len(empty_library.find("bucket:pets not is:offline")) == 0


def test_renaming_updates_a_date_from_the_name(empty_library, tmp_path):
    photo = write_jpeg(tmp_path / "card" / "IMG-20210314-WA0007.jpg", taken="")
    empty_library.add(photo.parent)
    photo.rename(photo.with_name("IMG-20220415-WA0007.jpg"))
    assert empty_library.add().scored == 0
    assert len(empty_library.find("taken = 2022-04-15")) == 1


def test_takeout_json_refreshes_the_metadata(empty_library, tmp_path):
    photo = write_jpeg(tmp_path / "card" / "a.jpg", taken="")
    empty_library.add(photo.parent)
    for caption, path in (("A cat", photo.parent), ("The same cat", photo)):
        record = {"description": caption, "photoTakenTime": {"timestamp": "1467374400"}}
        (photo.parent / "a.jpg.supplemental-metadata.json").write_text(json.dumps(record))
        result = empty_library.add(path)
        assert (result.scored, result.passed_over.count) == (0, 0)
        assert len(empty_library.find(f'caption = "{caption}" taken = 2016-07')) == 1


def test_sidecar_orientation_refreshes_size_and_scores(empty_library, tmp_path):
    photo = write_jpeg(tmp_path / "card" / "a.jpg")
    empty_library.add(photo.parent)
    empty_library.add_to_bucket("pets", photo)
    (upright,) = empty_library.find()
    (sidecar := photo.with_name("a.JPG.XMP")).write_text(SIDECAR.format('tiff:Orientation="6"'))
    assert empty_library.add().scored == 1
    (turned,) = empty_library.find("bucket:pets not is:provisional")
    assert (turned.width, turned.height) == (280, 400) and turned.scores != upright.scores
    sidecar.unlink()
    assert empty_library.add().scored == 1
    assert list(empty_library.find()) == [upright]


def test_incomplete_jpeg_is_flagged_until_it_is_whole(empty_library, tmp_path):
    data = (photo := write_jpeg(tmp_path / "card" / "a.jpg")).read_bytes()
    photo.write_bytes(data[:-20])
    empty_library.add(photo.parent)
    assert len(empty_library.find("is:incomplete not is:unscored")) == 1
    photo.with_name("a.xmp").write_text(SIDECAR.format(""))
    empty_library.add()
    assert len(empty_library.find("is:incomplete")) == 1
    photo.write_bytes(data)
    assert empty_library.add().edited == 1
    assert len(empty_library.find("is:incomplete")) == 0
