"""The search parameters and results that the photo services share."""

import math
import re
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple
from urllib.parse import urlsplit

from mediatable.errors import MediaTableError
from mediatable.media.capture_dates import DatePrecision

MAX_COUNT = 100_000
MAX_TAGS = 20
MAX_URL_LENGTH = 8000

LICENCES = {
    "any": "",
    "open": "by,by-sa,by-nd,by-nc,by-nc-sa,by-nc-nd,cc0,pdm",
    "commercial": "by,by-sa,by-nd,cc0,pdm",
    "public-domain": "cc0,pdm",
} | {code: code for code in ("by", "by-sa", "by-nd", "by-nc", "by-nc-sa", "by-nc-nd", "cc0", "pdm")}
"""The Creative Commons codes of each value of `Search.licence`."""


class WebError(MediaTableError):
    """A search or download failed."""


@dataclass(frozen=True)
class Search:
    """The parameters of a search for up to `count` photos. Raises WebError if they are invalid."""

    text: str = ""
    tags: tuple[str, ...] = ()
    """A photo must have them all."""
    user: str = ""
    licence: str = "any"
    since: date | None = None
    until: date | None = None
    """`since` and `until` are inclusive bounds on the date taken."""
    count: int = 100

    def __post_init__(self) -> None:
        if not (self.text.strip() or self.tags or self.user.strip()):
            raise WebError("Give some text, tags or a user to search for.")
        if self.licence not in LICENCES:
            raise WebError(
                f"The licence must be one of: {', '.join(LICENCES)}; not “{self.licence}”."
            )
        if not 1 <= self.count <= MAX_COUNT or len(self.tags) > MAX_TAGS:
            raise WebError(
                f"A search takes 1 to {MAX_COUNT:,} photos, and at most {MAX_TAGS} tags; "
                f"count is {self.count:,}, with {len(self.tags)} tags."
            )
        if self.since and self.until and self.since > self.until:
            raise WebError(
                f"The first date is after the last: since={self.since}, until={self.until}."
            )


class WebPhoto(NamedTuple):
    """A downloadable photo and its attribution."""

    origin: str
    """Identifies the photo across services: `flickr:ID`, or its URL."""
    urls: tuple[str, ...]
    """The URL of each size, in order of preference."""
    title: str = ""
    owner: str = ""
    tags: str = ""
    """Separated by newlines."""
    licence: str = ""
    page: str = ""
    taken: float = math.nan
    taken_precision: DatePrecision = DatePrecision.SECOND


def split_tags(text: str) -> tuple[str, ...]:
    """Split `text` at commas into non-empty tags, without any leading `#`."""
    return tuple(filter(None, (tag.strip().lstrip("#") for tag in text.split(","))))


def is_web_url(text: object) -> bool:
    """Return whether `text` is an http or https URL."""
    return (
        isinstance(text, str)
        and re.fullmatch(rf"(?i)https?://[^\s\0/]+[^\s\0]{{0,{MAX_URL_LENGTH}}}", text) is not None
    )


def make_photo_from_url(url: str) -> WebPhoto:
    """Return the photo at `url`. A password in it is used for the download, and not stored."""
    public_url = re.sub(r"(?<=://)[^/]*@|#.*", "", url)
    try:
        parts = urlsplit(public_url)
    except ValueError as error:
        raise WebError(f"{public_url} is not a valid address.") from error
    match = re.search(r"/(\d+)_\w+\.\w+$", parts.path)
    is_flickr_host = match and (parts.hostname or "").endswith(".staticflickr.com")
    return WebPhoto(
        f"flickr:{match[1]}" if match and is_flickr_host else public_url, (url,), page=public_url
    )
