"""Searching Flickr with the user's key."""

import logging
import math
import os
import re
import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from flickrapi import FlickrAPI, FlickrError

from mediatable.media.capture_dates import DatePrecision
from mediatable.media.metadata import clean_text, parse_timestamp
from mediatable.sources.web import http
from mediatable.sources.web.credentials import Credentials
from mediatable.sources.web.photos import LICENCES, Search, WebError, WebPhoto

PER_PAGE = 250
MAX_RESULTS_PER_QUERY = 4000
"""Flickr returns duplicates after this many results of one query."""
MAX_CONSECUTIVE_EMPTY_PAGES = 3
SIZE_FIELDS = ("url_l", "url_c", "url_z", "url_m", "url_s", "url_t")
"""From 1,024 pixels down. Larger sizes are restricted for free accounts."""
EXTRA_FIELDS = ",".join(
    ["license", "date_taken", "date_upload", "owner_name", "tags", *SIZE_FIELDS]
)
CREATIVE_COMMONS = {
    "2.0": {"1": "by-nc-sa", "2": "by-nc", "3": "by-nc-nd", "4": "by", "5": "by-sa", "6": "by-nd"},
    "4.0": {
        "11": "by",
        "12": "by-sa",
        "13": "by-nd",
        "14": "by-nc",
        "15": "by-nc-sa",
        "16": "by-nc-nd",
    },
}
LICENCE_CODES = CREATIVE_COMMONS["2.0"] | CREATIVE_COMMONS["4.0"] | {"9": "cc0", "10": "pdm"}
LICENCE_NAMES = {
    "0": "All rights reserved",
    "7": "No known copyright restrictions",
    "8": "United States Government work",
    "9": "CC0 1.0",
    "10": "Public Domain Mark 1.0",
} | {
    licence_id: f"CC {code.upper()} {version}"
    for version, codes in CREATIVE_COMMONS.items()
    for licence_id, code in codes.items()
}
DATE_PRECISIONS = {"4": DatePrecision.MONTH, "6": DatePrecision.YEAR, "8": DatePrecision.YEAR}
"""By the granularity of the date taken, of which 0 is a full date and time."""
TRANSIENT_ERROR_CODES = (0, 10, 105, 201)
INVALID_KEY_MESSAGE = "Flickr does not accept the key. Check it, or remove it to search Openverse."

# These libraries log the key at levels below WARNING.
for _logger_name in ("flickrapi", "oauthlib", "requests_oauthlib"):
    logging.getLogger(_logger_name).setLevel(logging.WARNING)


class _Page(NamedTuple):
    photos: list[WebPhoto]
    page_count: int
    oldest_upload_time: float


class FlickrClient:
    """Calls the Flickr API with `credentials`. `stop_event` cancels its retries."""

    def __init__(self, credentials: Credentials, stop_event: threading.Event) -> None:
        self._stop_event = stop_event
        self._api = FlickrAPI(
            credentials.key,
            credentials.secret,
            format="json",  # Its own parser fails on JSON that is not an object.
            store_token=False,
            timeout=http.TIMEOUT_SECONDS,
        )
        self._api.REST_URL = os.environ.get("MEDIATABLE_FLICKR_URL", FlickrAPI.REST_URL)
        # flickrapi shares one session among instances, and its errors lose the Retry-After header.
        self._api.flickr_oauth.session = self._session = http.create_session("Flickr")

    def search(self, search: Search) -> Iterator[WebPhoto]:
        """Yield the photos that match `search`, possibly with duplicates.

        After `MAX_RESULTS_PER_QUERY` results, it queries again from the oldest upload.
        """
        with self._session:
            query, oldest_upload_time = self._build_query(search), math.inf
            while True:
                previous_oldest_time = oldest_upload_time
                page_count = empty_count = 0
                for number in range(1, MAX_RESULTS_PER_QUERY // query["per_page"] + 1):
                    fetch_page = partial(self._call_api, partial(self._fetch_page, query, number))
                    # Flickr sometimes sends an empty page, with any counts, amid the results.
                    page = first_page if (first_page := fetch_page()).photos else fetch_page()
                    yield from page.photos
                    oldest_upload_time = min(oldest_upload_time, page.oldest_upload_time)
                    page_count = (
                        page.page_count if page.photos else max(page_count, page.page_count)
                    )
                    empty_count = 0 if page.photos else empty_count + 1
                    if number >= page_count or empty_count == MAX_CONSECUTIVE_EMPTY_PAGES:
                        return
                if query["sort"] == "relevance" or oldest_upload_time == math.inf:
                    return
                # If all of a query's results share one second, the rest of that second is skipped.
                query["max_upload_date"] = oldest_upload_time = int(
                    min(oldest_upload_time, previous_oldest_time - 1)
                )

    def _fetch_page(self, query: dict[str, Any], number: int) -> _Page:
        response = _parse_response(self._api.photos.search(**query, page=number), "photos")
        entries = [
            entry
            for entry in http.select_objects(response["photo"])
            if re.fullmatch("[0-9]{1,20}", str(entry.get("id")))
        ]
        upload_times = [float(str(entry.get("dateupload") or math.inf)) for entry in entries]
        return _Page(
            list(map(_parse_photo, entries)),
            int(str(response["pages"])),
            min(upload_times, default=math.inf),
        )

    def _build_query(self, search: Search) -> dict[str, Any]:
        codes = LICENCES[search.licence].split(",")
        query = {
            "text": search.text.strip(),
            "tags": ",".join(search.tags),
            "tag_mode": "all" if search.tags else "",
            "user_id": self._resolve_user_id(search.user.strip()),
            "license": ",".join(
                licence_id for licence_id, code in LICENCE_CODES.items() if code in codes
            ),
            "min_taken_date": search.since and f"{search.since} 00:00:00",
            "max_taken_date": search.until and f"{search.until} 23:59:59",
            "sort": "relevance" if search.count <= MAX_RESULTS_PER_QUERY else "date-posted-desc",
            "media": "photos",
            "extras": EXTRA_FIELDS,
            "per_page": min(search.count, PER_PAGE),
        }
        return {name: value for name, value in query.items() if value}

    def _resolve_user_id(self, user: str) -> str:
        if not user or re.fullmatch(r"\d+@N\d+", user):
            return user
        unknown_user_message = f"Flickr has no user “{user}”. The address of their page works too."
        look_up = (
            partial(self._api.urls.lookupUser, url=user)
            if "flickr.com/" in user
            else partial(self._api.people.findByUsername, username=user)
        )
        return self._call_api(
            lambda: str(_parse_response(look_up(), "user")["id"]), unknown_user_message
        )

    def _call_api[R](
        self, request: Callable[[], R], code_1_message: str = "Flickr takes at most 20 tags."
    ) -> R:
        """Return `request()` with retries. The meaning of error code 1 depends on the method.

        Flickr's own messages are discarded, because they may quote the key.
        """

        def request_and_translate_errors() -> R:
            try:
                return request()
            except http.HttpStatusError as error:
                raise WebError(INVALID_KEY_MESSAGE) if error.status_code == 401 else error from None
            except FlickrError as error:
                code = int(error.code or 0)
                if code in TRANSIENT_ERROR_CODES:
                    raise http.RetryableHttpError(
                        "Flickr's search is not working at the moment."
                    ) from None
                messages = {
                    1: code_1_message,
                    2: "Flickr has no such user.",
                    **dict.fromkeys((96, 97, 98, 100), INVALID_KEY_MESSAGE),
                }
                raise WebError(
                    messages.get(code, f"Flickr refused the search (error {code}).")
                ) from None

        return http.call_with_retries(request_and_translate_errors, "Flickr", self._stop_event)


def _parse_response(body: bytes, key: str) -> dict[str, Any]:
    """Return the object under `key` in `body`. Raises FlickrError for an error response."""
    response = http.parse_json_object(body)
    if response.get("stat") == "fail":
        raise FlickrError("The call failed.", code=int(str(response["code"])))
    return http.require_type(response[key], dict)


def _parse_photo(entry: dict[str, Any]) -> WebPhoto:
    owner = re.sub(r"[^\w@]", "", str(entry.get("owner", "")))
    is_dated = str(entry.get("datetakenunknown")) != "1"
    return WebPhoto(
        origin=f"flickr:{entry['id']}",
        urls=tuple(str(entry[size]) for size in SIZE_FIELDS if entry.get(size)),
        title=clean_text(entry.get("title", "")),
        owner=clean_text(entry.get("ownername") or owner),
        tags="\n".join(map(clean_text, str(entry.get("tags") or "").split())),
        licence=LICENCE_NAMES.get(str(entry.get("license")), "Unknown"),
        page=f"https://www.flickr.com/photos/{owner}/{entry['id']}",
        taken=parse_timestamp(entry.get("datetaken")) if is_dated else math.nan,
        taken_precision=DATE_PRECISIONS.get(
            str(entry.get("datetakengranularity")), DatePrecision.SECOND
        ),
    )
