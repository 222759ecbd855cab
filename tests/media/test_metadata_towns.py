"""Looking up the town at a position."""

import pytest

from mediatable.media.metadata import towns
from tests.support.metadata_files import (
    format_taken,
    make_jpeg,
    make_movie,
    make_text_box,
    make_xmp,
    read_content,
    use_time_zone,
)


@pytest.mark.parametrize(
    ("latitude", "longitude", "expected"),
    [
        (43.4674, 11.8851, "Arezzo, Italy"),
        (48.8584, 2.2945, "Paris, France"),
        (48.8049, 2.1204, "Versailles, France"),
        (51.5138, -0.1365, "London, United Kingdom"),
        (40.7440, -74.0324, "Hoboken, United States"),
        (-33.8568, 151.2153, "Sydney, Australia"),
        (46.0207, 7.7491, "Zermatt, Switzerland"),
        (1.2868, 103.8545, "Singapore"),
        (0.5, -140, ""),
        (-90, 180, ""),
    ],
)
def test_location_names_the_town_and_country(tmp_path, latitude, longitude, expected):
    xmp = make_xmp(exif_GPSLatitude=latitude, exif_GPSLongitude=longitude)
    assert read_content(tmp_path, make_jpeg(xmp=xmp)).location == expected


def test_town_is_found_across_the_antimeridian():
    assert towns.find_town(-16.7, -179.95).country == "Fiji"


def test_location_without_a_position_is_the_written_one(tmp_path):
    xmp = make_xmp(photoshop_City="Wien", photoshop_Country="Österreich")
    assert read_content(tmp_path, make_jpeg(xmp=xmp)).location == "Wien, Österreich"


def test_utc_date_is_shown_in_the_time_zone_of_the_position(tmp_path, monkeypatch):
    movie = make_movie(
        user_data=[make_text_box(b"\xa9xyz", b"+48.8584+002.2945/")], created=1467374400
    )
    with use_time_zone(monkeypatch, "Asia/Tokyo"):
        assert format_taken(read_content(tmp_path, movie, "a.mp4")) == "2016-07-01 14:00:00"


def test_index_is_saved_and_replaced_if_damaged(monkeypatch):
    index, built = towns.load_index(), []
    monkeypatch.setattr(towns.TownIndex, "build", lambda: built.append(True) or index)
    cache_directory = towns.platformdirs.user_cache_path()
    for path in cache_directory.iterdir():
        path.unlink()
    towns.load_index.__wrapped__()
    assert towns.load_index.__wrapped__().find_town(43.4674, 11.8851).name == "Arezzo"
    assert len(built) == 1
    (path,) = cache_directory.iterdir()
    path.write_bytes(path.read_bytes()[:1000])
    assert towns.load_index.__wrapped__().find_town(43.4674, 11.8851).name == "Arezzo"
    assert len(built) == 2
