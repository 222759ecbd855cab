"""The real client libraries, over HTTP, against a loopback server."""

import logging
import os
import shutil
import threading
from datetime import date, datetime

import keyring
import pytest
import requests
from keyring.backends import null

import mediatable
from mediatable import MediaTableError, Search
from mediatable.media.xmp import KEYWORDS, Xmp
from mediatable.sources.web import download, flickr, http, openverse
from mediatable.sources.web.credentials import Credentials, save_credentials
from mediatable.sources.web.search import find_photos
from tests.photo_server import API_KEY, PICTURE_BYTES
from tests.support import parse_csv, run_command

CREDENTIALS = Credentials(API_KEY, "secret")


class RecordingEvent(threading.Event):
    """Records the timeout of each `wait`, and returns at once."""

    def __init__(self):
        super().__init__()
        self.timeouts = []

    def wait(self, seconds):
        self.timeouts.append(seconds)


def search_photos(credentials=CREDENTIALS, stop_event=None, **search):
    return list(
        find_photos(
            Search(**{"text": "boats"} | search), credentials, stop_event or RecordingEvent()
        )
    )


def make_error_response(code):
    return 200, {}, {"stat": "fail", "code": code, "message": "no"}


def test_all_search_fields_are_sent_to_flickr(server):
    search_photos(
        tags=("a", "b c"),
        user="Some One",
        licence="commercial",
        since=date(2020, 1, 2),
        until=date(2020, 3, 4),
        count=5,
    )
    lookup, search = server.get_queries("/rest")
    assert lookup["username"] == "Some One"
    assert (
        search.items()
        >= {
            "text": "boats",
            "tags": "a,b c",
            "tag_mode": "all",
            "user_id": "1@N01",
            "license": "4,5,6,11,12,13,9,10",
            "min_taken_date": "2020-01-02 00:00:00",
            "max_taken_date": "2020-03-04 23:59:59",
            "sort": "relevance",
        }.items()
    )


@pytest.mark.parametrize(
    ("total", "count", "expected"),
    [(0, 10, 0), (600, 520, 520), (300, 900, 300), (9000, 8500, 8500), (4100, 9000, 4100)],
)
def test_flickr_paging_continues_past_query_limit(server, total, count, expected):
    server.total = total
    assert [photo.origin for photo in search_photos(count=count)] == [
        f"flickr:{1000 + index}" for index in range(expected)
    ]


def test_openverse_search_respects_page_limits(server):
    server.total = 1000
    assert len(search_photos(None, count=1000, licence="by-sa")) == 240
    assert server.get_queries("/images")[-1] == {
        "q": "boats",
        "license": "by-sa",
        "source": ",".join(openverse.SOURCES),
        "page_size": "20",
        "page": "12",
    }


def test_openverse_filters_by_tags_and_user_and_rejects_dates(server):
    server.total = 3
    server.field_overrides.update({0: {"tags": None, "title": None}, 1: {"creator": "Another"}})
    assert [
        photo.title for photo in search_photos(None, tags=("Harbour",), user="example owner")
    ] == ["Photo 2"]
    with pytest.raises(MediaTableError, match="can't search by date"):
        search_photos(None, since=date(2020, 1, 1))


def test_openverse_requires_all_tags_and_the_whole_name_on_the_server(server):
    server.total = 302
    for index in range(300):  # More than one search returns, each matching in part.
        server.field_overrides[index] = {"tags": [{"name": "harbour"}], "creator": "Other Owner"}
    server.field_overrides[301] = {"tags": [{"name": "newyork"}, {"name": "harbour"}]}
    for search, expected in (
        ({"tags": ("harbour", "boats")}, ["Photo 300"]),
        ({"tags": ("Harbour", "New York")}, ["Photo 301"]),
        ({"user": "Example Owner"}, ["Photo 300", "Photo 301"]),
    ):
        assert [photo.title for photo in search_photos(None, text="", **search)] == expected


@pytest.mark.parametrize("user", ["1@N01", "https://www.flickr.com/photos/1%40N01/"])
def test_openverse_takes_a_user_id_only_to_narrow_results(server, user):
    server.total = 2
    server.field_overrides[0] = {"foreign_landing_url": "https://www.flickr.com/photos/2@N02/1"}
    photos = search_photos(None, text="", tags=("boats",), user=user)
    assert [photo.title for photo in photos] == ["Photo 1"]
    with pytest.raises(MediaTableError, match="by their display name"):
        search_photos(None, text="", user=user)


def test_openverse_includes_flickr_sub_providers(server):
    server.total = 3
    server.field_overrides.update({0: {"source": "nasa"}, 1: {"source": "wikimedia"}})
    assert [photo.title for photo in search_photos(None)] == ["Photo 0", "Photo 2"]


@pytest.mark.parametrize("reported_page_count", [0, 3])
@pytest.mark.parametrize(("response_count", "expected_count"), [(1, 600), (2, 350)])
def test_empty_page_is_retried_and_then_skipped(
    server, reported_page_count, response_count, expected_count
):
    server.total = 600
    empty_response = 200, {}, {"photos": {"pages": reported_page_count, "photo": []}, "stat": "ok"}
    server.response_overrides["/rest"] += [0, *[empty_response] * response_count]
    assert len(search_photos(count=1000)) == expected_count


def test_consecutive_empty_pages_end_a_search(server):
    server.response_overrides["/rest"] += [(200, {}, {"photos": {"pages": 99, "photo": []}})] * 99
    assert search_photos() == []
    assert len(server.requests) == 2 * flickr.MAX_CONSECUTIVE_EMPTY_PAGES


def test_search_outlasts_rate_limit_without_retry_after(server):
    server.response_overrides["/images"] += [(429, {}, b"")] * 9
    assert len(search_photos(None)) == 30


@pytest.mark.parametrize("error_type", [TypeError, AttributeError])
def test_program_fault_is_not_blamed_on_the_server(
    server, flickr_credentials, empty_library, monkeypatch, caplog, error_type
):
    def raise_error(_):
        raise error_type

    monkeypatch.setattr(flickr, "_parse_photo", raise_error)
    with pytest.raises(MediaTableError, match=f"fault in MediaTable .{error_type.__name__}"):
        empty_library.add_from_flickr(Search("boats"))
    assert len(server.requests) == 1 and "Traceback" in caplog.text


@pytest.mark.parametrize("credentials", [CREDENTIALS, None])
@pytest.mark.parametrize(
    ("scheme", "message"),
    [("socks5h", "SOCKS proxy without .* PySocks"), ("http", "the proxy"), ("ftp", "the proxy")],
)
def test_unusable_proxy_is_named_as_the_cause(server, monkeypatch, credentials, scheme, message):
    if scheme == "socks5h" and isinstance(requests.adapters.SOCKSProxyManager, type):
        message = "the proxy"  # PySocks is installed.
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("ALL_PROXY", f"{scheme}://user:password@127.0.0.1:{server.server_port}")
    server.shutdown()
    server.server_close()
    with pytest.raises(MediaTableError, match=message) as error_info:
        search_photos(credentials)
    assert "password" not in str(error_info.value)


def test_keyring_that_stores_nothing_is_reported(monkeypatch):
    with pytest.raises(MediaTableError, match="keyring is not available"):
        save_credentials(CREDENTIALS)
    monkeypatch.setattr(keyring.core, "_keyring_backend", null.Keyring())
    with pytest.raises(MediaTableError, match="keyring did not store"):
        save_credentials(CREDENTIALS)
    save_credentials(None)


@pytest.mark.parametrize(("credentials", "path"), [(CREDENTIALS, "/rest"), (None, "/images")])
def test_transient_errors_are_retried_with_backoff(server, credentials, path):
    server.response_overrides[path] += [
        (429, {"Retry-After": 7}, b""),
        (503, {}, b""),
        (200, {}, b"<html>"),
        make_error_response(105),
    ]
    assert len(search_photos(credentials, stop_event := RecordingEvent())) == 30
    assert stop_event.timeouts == [
        7,
        *(http.INITIAL_BACKOFF_SECONDS * factor for factor in (2, 4, 8)),
    ]


@pytest.mark.parametrize(
    ("responses", "message"),
    [
        ([(429, {"Retry-After": 7200}, b"")], "Try again in 2 h"),
        ([(429, {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}, b"")], "Try again in"),
        ([(500, {}, b"")] * 5, "not working"),
        ([(200, {}, b"[]")] * 5, "Invalid response from Flickr: .* while parsing"),
        *(
            ([(200, {}, body)] * 5, "Invalid response from Flickr")
            for body in (
                {"photos": None},
                {"photos": {"photo": 1, "pages": 1}},
                {"photos": {"photo": [], "pages": None}},
                {"stat": "fail", "code": []},
                b"[" * 200_000,
            )
        ),
        ([(429, {}, b"")] * 10, "limiting the request rate"),
        ([0.3] * 5, "did not answer in time"),
        ([make_error_response(2)], "no such user"),
        ([(401, {}, b"")], "does not accept the key"),
    ],
)
def test_failed_search_reports_reason(server, monkeypatch, responses, message):
    monkeypatch.setattr(http, "TIMEOUT_SECONDS", 0.1)
    server.response_overrides["/rest"] += responses
    with pytest.raises(MediaTableError, match=message):
        search_photos()


def test_unknown_user_and_connection_failure_are_reported(server):
    with pytest.raises(MediaTableError, match="no user “nobody”"):
        search_photos(user="nobody")
    server.shutdown()
    server.server_close()
    with pytest.raises(MediaTableError, match="could not be reached"):
        search_photos()


def test_photos_are_downloaded_once_and_scored_with_credits(
    server, flickr_credentials, empty_library, monkeypatch
):
    result = empty_library.add_from_flickr(Search("boats"))
    assert (result.added, result.scored) == (30, 30) and "SmugMug" in result.notices[0]
    assert len(server.connections) <= download.CONNECTION_COUNT + 1
    (photo,) = empty_library.find('title = "Photo 3" tag:boats owner:example licence:"cc by"')
    assert (photo.licence, photo.page) == ("CC BY 2.0", "https://www.flickr.com/photos/1@N01/1003")
    assert photo.taken == datetime(2011, 11, 5, 15, 54, 37) and photo.scores["cat"] > 0.5
    empty_library.add_to_bucket("kept", photo.path)
    photo.path.unlink()
    monkeypatch.delenv("FLICKR_API_KEY")
    second_result = empty_library.add_from_flickr(Search("boats"))
    assert second_result.added == 0 and "Openverse" in second_result.notices[0]
    assert len(server.get_queries("/photo")) == 31 and len(empty_library.find()) == 30
    assert [picture.error for picture in empty_library.find(bucket="kept")] == [None]


def test_date_taken_keeps_its_granularity(server, flickr_credentials, empty_library):
    server.total = 3
    for index, granularity in ((1, 4), (2, "6")):
        fields = {"datetaken": "1980-01-01 00:00:00", "datetakengranularity": granularity}
        server.field_overrides[index] = fields
    empty_library.add_from_flickr(Search("boats"))
    assert [(p.taken.year, p.taken_precision) for p in empty_library.find(sort="title")] == [
        (2011, "second"),
        (1980, "month"),
        (1980, "year"),
    ]


def test_failed_downloads_do_not_affect_others(
    server, flickr_credentials, empty_library, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(download, "MAX_BYTES", 1 << 20)
    server.total, truncated_response = (
        9,
        (200, {"Content-Length": len(PICTURE_BYTES)}, PICTURE_BYTES[:500]),
    )
    server.field_overrides[0] = {"url_l": None, "url_m": None}
    server.field_overrides[1] = {"url_l": (tmp_path / "a.jpg").as_uri(), "url_m": None}
    server.field_overrides[8] = {"id": "../../outside"}
    server.response_overrides.update(
        {
            "/photo/2_b.jpg": [(404, {}, b"")],
            "/photo/3_b.jpg": [truncated_response, (429, {}, b"")],
            "/photo/4_b.jpg": [truncated_response] * 50,  # A pause restarts its attempts.
            "/photo/5_b.jpg": [(200, {}, bytes(2 << 20))],
            "/photo/6_b.jpg": [(302, {"Location": (tmp_path / "a.jpg").as_uri()}, b"")],
            "/photo/7_b.jpg": [
                (
                    200,
                    {"Content-Type": "application/x-sh", "Content-Disposition": "filename=../x.sh"},
                    PICTURE_BYTES,
                )
            ],
        }
    )
    result = empty_library.add_from_flickr(Search("boats"))
    reasons = {page[-1]: reason for page, reason in result.unreadable.items()}
    expected = {
        "0": "No size",
        "1": "No size",
        "4": "cut off",
        "5": "Larger than",
        "6": "http or https",
    }
    assert reasons.keys() == expected.keys() and all(
        expected[index] in reasons[index] for index in reasons
    )
    assert sorted(os.listdir(tmp_path / "empty.mtlib.downloads")) == [
        f"flickr-100{index}.jpg" for index in (2, 3, 7)
    ]
    assert result.scored == 3
    assert "'flickr:1005' failed: Larger than" in caplog.text


def test_exports_include_credits_and_never_the_key(server, flickr_credentials, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    server.total, server.field_overrides[0] = 1, {"title": "=<b>Tom & \x00Jerry"}
    with mediatable.Library(tmp_path / "a.mtlib") as library:
        library.add_from_flickr(Search("boats"))
        library.add_to_bucket("kept", library.find())
        for export_format in ("csv", "jsonl", "folders", "xmp"):
            library.find().export(tmp_path / export_format, export_format)
    for table in (tmp_path / "csv", tmp_path / "folders" / "mediatable-credits.csv"):
        (row,) = parse_csv(table.read_text())
        assert (row["title"], row["tags"], row["licence"]) == (
            "'=<b>Tom & Jerry",
            "harbour;boats",
            "CC0 1.0",
        )
    xmp = Xmp.read(os.fsencode(tmp_path / "xmp" / "flickr-1000.jpg.xmp"))
    assert [xmp.get_items(name) for name in ("dc:title", "dc:creator", "dc:rights", KEYWORDS)] == [
        ["=<b>Tom & Jerry"],
        ["Example Owner"],
        ["CC0 1.0"],
        ["harbour", "boats", "kept"],
    ]
    assert xmp.get_value("dc:source") in (tmp_path / "jsonl").read_text()
    assert API_KEY not in caplog.text
    assert not any(
        API_KEY.encode() in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()
    )


def test_url_downloads_are_added_and_move_with_library(server, tmp_path):
    server.response_overrides["/page"].append((200, {"Content-Type": "text/html"}, b"<html>"))
    (tmp_path / "old").mkdir()
    with mediatable.Library(tmp_path / "old" / "a.mtlib") as library:
        url = f"{server.url}/photo/a.jpg"
        result = library.add(
            [url.replace("//", "//me:password@"), f"{url}#again", f"{server.url}/page"]
        )
        assert result.scored == 1 and "not a picture" in result.unreadable[f"{server.url}/page"]
    shutil.move(tmp_path / "old", tmp_path / "new")
    (tmp_path / "new" / "a.mtlib.downloads" / "flickr-1.jpg").write_bytes(PICTURE_BYTES)
    with mediatable.Library(tmp_path / "new" / "a.mtlib") as library:
        assert library.add().moved == 1
        assert [(picture.page, picture.error) for picture in library.find()] == [(url, None)]


def test_flickr_command_reports_results_and_errors(server, tmp_path, monkeypatch):
    library = ["--library", tmp_path / "a.mtlib"]
    process = run_command("flickr", "boats", "-n", "5", *library)
    assert (
        process.returncode == 0 and "Openverse" in process.stderr and "5 scored" in process.stderr
    )
    server.total = 0
    assert "No photos were found" in run_command("flickr", "boats", *library).stderr
    assert run_command("flickr", *library).returncode == 2
    monkeypatch.setenv("FLICKR_API_KEY", "wrong-key")
    process = run_command("flickr", "boats", *library)
    assert (
        process.returncode == 1
        and "does not accept the key" in process.stderr
        and "wrong-key" not in process.stderr
    )
