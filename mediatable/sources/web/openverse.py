"""Searching Openverse for openly licensed Flickr photos, which needs no key."""

import os
import re
import threading
import unicodedata
from collections.abc import Iterator
from functools import partial
from typing import Any
from urllib.parse import unquote

from mediatable.media.metadata import clean_text
from mediatable.sources.web import http
from mediatable.sources.web.photos import LICENCES, Search, WebError, WebPhoto, is_web_url

API_URL = "https://api.openverse.org/v1/images/"
PAGE_SIZE, MAX_PAGES, MAX_QUERY_LENGTH = 20, 12, 200
"""The limits for anonymous users."""
LICENCE_NAMES = {"cc0": "CC0", "pdm": "Public Domain Mark"}
SOURCES = (
    *("flickr", "nasa", "bio_diversity", "spacex", "woc_tech", "valence_romans"),
    *("east_riding", "archief_alkmaar", "bib_gulbenkian", "katmai_nps"),
)
"""Openverse lists some Flickr accounts as sources of their own, and ignores a name it lacks."""
USER_ID_PATTERN = re.compile(r"(\d+@N\d+)|.*flickr\.com/(?:photos|people)/([^/?#]+).*")


def search_openverse(search: Search, stop_event: threading.Event) -> Iterator[WebPhoto]:
    """Yield the photos that match `search`. `stop_event` cancels retries."""
    if search.since or search.until:
        raise WebError("Openverse can't search by date. Leave the dates out, or use a Flickr key.")
    query = _build_query(search)
    with http.create_session("Openverse") as session:

        def fetch_page(page: int) -> tuple[list[WebPhoto], bool]:
            parameters = query | {"page": str(page)}
            url = os.environ.get("MEDIATABLE_OPENVERSE_URL", API_URL)
            body = session.get(url, params=parameters, timeout=http.TIMEOUT_SECONDS).content
            response = http.parse_json_object(body)
            photos = list(map(_parse_photo, http.select_objects(response["results"])))
            return photos, page < int(str(response["page_count"]))

        for page in range(1, MAX_PAGES + 1):
            photos, has_more = http.call_with_retries(
                partial(fetch_page, page), "Openverse", stop_event
            )
            yield from (photo for photo in photos if _matches_search(photo, search))
            if not has_more:
                return


def _build_query(search: Search) -> dict[str, str]:
    """Return the parameters for `search`, in Elasticsearch's simple query syntax.

    Openverse ignores `tags` and `creator` beside `q`, and matches them loosely otherwise, so
    `_matches_search` filters the results.
    """
    tags = list(filter(None, map(_normalize_tag, search.tags)))
    if text := search.text.strip():
        query = {"q": " ".join([text, *tags])}
    else:
        # `creator` is the display name. Without `+` or quotes, any one word would match.
        name = "" if _get_user_id(search) else search.user.replace('"', " ").strip()
        query = {"tags": " + ".join(tags), "creator": name and f'"{name}"'}
    if not any(query.values()):
        raise WebError(
            "Openverse finds a user by their display name, not by id or address. Give the name, "
            "or use a Flickr key."
            if search.user.strip()
            else "A tag needs a letter or a digit."
        )
    if any(len(value) > MAX_QUERY_LENGTH for value in query.values()):
        raise WebError(f"Openverse takes at most {MAX_QUERY_LENGTH} characters.")
    query["license"], query["source"] = LICENCES[search.licence], ",".join(SOURCES)
    return {name: value for name, value in query.items() if value} | {"page_size": str(PAGE_SIZE)}


def _get_user_id(search: Search) -> str:
    """Return the id or alias that `search.user` is or has as an address, or "" for a name."""
    match = USER_ID_PATTERN.fullmatch(unquote(search.user.strip()))
    return match[1] or match[2] if match else ""


def _normalize_tag(text: str) -> str:
    """Return `text` as Flickr stores a tag: in lower case, without spaces or punctuation."""
    return "".join(c for c in text.lower() if unicodedata.category(c)[0] in "LMN")


def _matches_search(photo: WebPhoto, search: Search) -> bool:
    user = (_get_user_id(search) or search.user.strip()).casefold()
    matches_user = (
        not user or user == photo.owner.casefold() or f"/{user}/" in photo.page.casefold()
    )
    photo_tags = {"", *map(_normalize_tag, photo.tags.split("\n"))}
    return matches_user and photo_tags.issuperset(map(_normalize_tag, search.tags))


def _parse_photo(entry: dict[str, Any]) -> WebPhoto:
    page, code = entry.get("foreign_landing_url"), str(entry.get("license") or "")
    page = str(page) if is_web_url(page) else ""
    match = re.search(r"flickr\.com/photos/[^/]+/([0-9]{1,20})\b", page)
    name = LICENCE_NAMES.get(code, f"CC {code.upper()}") if code else "Unknown"
    tags = http.select_objects(entry.get("tags") or [])
    return WebPhoto(
        origin=f"flickr:{match[1]}" if match else f"openverse:{clean_text(entry['id'])}",
        urls=(str(entry["url"]),) if entry.get("url") else (),
        title=clean_text(entry.get("title") or ""),
        owner=clean_text(entry.get("creator") or ""),
        tags="\n".join(clean_text(tag["name"]) for tag in tags),
        licence=clean_text(f"{name} {entry.get('license_version') or ''}"),
        page=page,
    )
