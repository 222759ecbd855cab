"""Searching Flickr if the user has a key, and otherwise Openverse."""

import threading
from collections.abc import Iterator

from mediatable.sources.web.credentials import Credentials
from mediatable.sources.web.photos import Search, WebPhoto


def find_photos(
    search: Search, credentials: Credentials | None, stop_event: threading.Event
) -> Iterator[WebPhoto]:
    """Yield up to `search.count` distinct photos: from Flickr with `credentials`, else Openverse.

    `stop_event` cancels retries.
    """
    from mediatable.sources.web.flickr import FlickrClient
    from mediatable.sources.web.openverse import search_openverse

    seen_origins: set[str] = set()
    for photo in (
        FlickrClient(credentials, stop_event).search(search)
        if credentials
        else search_openverse(search, stop_event)
    ):
        if photo.origin not in seen_origins:
            seen_origins.add(photo.origin)
            yield photo
        if len(seen_origins) == search.count:
            return
