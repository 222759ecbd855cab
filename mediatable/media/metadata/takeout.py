"""The JSON files that Google Takeout writes beside pictures."""

import json
import os
import re
from contextlib import suppress
from typing import Any

from mediatable.media.metadata.collector import Collector, Layer
from mediatable.media.metadata.dates import DateTag, make_date_from_timestamp

MAX_BYTES = 1 << 20
RECORD_ERRORS = (LookupError, TypeError, ValueError, OverflowError)
MAX_STEM_LENGTH = 46
"""Takeout truncates a JSON file's name to this many characters, before its number and `.json`."""
NAME_PATTERN = re.compile(
    r"(?P<stem>.*?)(?:-(?:edited|effects|bearbeitet|bewerkt|edytowane|modificato|modifi\xe9"
    r"|modifie\u0301|editado|editat|redigert|redigerad|muokattu|\u7de8\u96c6\u6e08\u307f))?"
    r"(?P<number>\(\d+\))?(?P<extension>\.[^.]*)?",
    re.DOTALL,
)
LIVE_PHOTO_EXTENSIONS = {".MP4": (".HEIC", ".JPG"), ".MOV": (".HEIC", ".JPG")}
"""A Live Photo's video has no JSON file of its own, and uses that of its still."""


def get_takeout_paths(picture_path: bytes) -> list[bytes]:
    """Return the paths that the JSON file of `picture_path` may have, the most specific first."""
    name = os.path.basename(picture_path)
    directory = picture_path.removesuffix(name)
    text = name.decode(errors="surrogateescape")
    candidates = [(text, "")]
    if match := NAME_PATTERN.fullmatch(text):
        stem, number, extension = match.groups("")
        extensions = (extension, *LIVE_PHOTO_EXTENSIONS.get(extension, ()))
        candidates += [(stem + extension, number) for extension in extensions]
    names = dict.fromkeys(
        f"{stem[:MAX_STEM_LENGTH]}{number}.json"
        for title, number in candidates
        for stem in (f"{title}.supplemental-metadata", title, title.rpartition(".")[0] or title)
    )
    return [directory + name.encode(errors="surrogateescape") for name in names]


def read_takeout(collector: Collector, picture_path: bytes) -> None:
    """Read the date, position and description in the JSON file of `picture_path`, if it has one."""
    for path in get_takeout_paths(picture_path):
        if os.path.isfile(path) and (record := _load_record(path)):
            with suppress(*RECORD_ERRORS):
                seconds = int(record["photoTakenTime"]["timestamp"])
                collector.add_date(DateTag.TAKEOUT, make_date_from_timestamp(seconds, is_utc=True))
            for key in ("geoData", "geoDataExif"):
                with suppress(*RECORD_ERRORS):
                    position = float(record[key]["latitude"]), float(record[key]["longitude"])
                    collector.add_value(Layer.TAKEOUT, "position", position)
            if isinstance(description := record.get("description"), str):
                collector.add_value(Layer.TAKEOUT, "caption", description)
            return


def _load_record(path: bytes) -> dict[str, Any] | None:
    """Return the content of `path`, or None if it is not Takeout's record of a picture."""
    with suppress(OSError, ValueError, RecursionError), open(path, "rb") as file:
        record = json.loads(file.read(MAX_BYTES))
        if isinstance(record, dict) and "photoTakenTime" in record:
            return record
    return None
