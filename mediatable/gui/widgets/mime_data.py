"""File paths and image URLs in drag and clipboard data."""

import html
import os
import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote_to_bytes

from PySide6.QtCore import QMimeData, Qt, QUrl
from PySide6.QtGui import QDropEvent

from mediatable.library.service import LIBRARY_SUFFIX
from mediatable.sources.web.photos import is_web_url
from mediatable.utils.arrays import Ints
from mediatable.utils.files import decode_for_display
from mediatable.utils.formatting import format_count

IMAGE_SOURCE_PATTERN = re.compile(r"""<img\b[^>]*?\ssrc=["']([^"']+)""", re.IGNORECASE)
ROWS_MIME = "application/x-mediatable-rows"
GNOME_FILES_MIME = "x-special/gnome-copied-files"
"""What Nautilus, Nemo and Thunar paste: "copy" or "cut", and then a URL on each line."""
MAX_FILE_URL_COUNT = 10_000


class RowMimeData(QMimeData):
    """The data of a drag of `rows` that this process started."""

    def __init__(self, rows: Ints) -> None:
        super().__init__()
        self.setData(ROWS_MIME, rows.astype("int64").tobytes())


def set_file_urls(mime_data: QMimeData, paths: Sequence[Path]) -> None:
    """Offer the absolute `paths` in `mime_data`: as files to copy, and as lines of text."""
    if paths:
        # `QUrl.fromLocalFile` would corrupt names that are not UTF-8.
        urls = [path.as_uri().encode() for path in paths]
        mime_data.setUrls([QUrl.fromEncoded(url) for url in urls])
        mime_data.setData(GNOME_FILES_MIME, b"\n".join([b"copy", *urls]))
        mime_data.setText(decode_for_display(b"\n".join(map(os.fsencode, paths))))


def format_missing_files(missing_count: int) -> str:
    """Return the notice that `missing_count` files are left out, or "" if none is."""
    return f"Left out {format_count(missing_count, 'offline file')}." if missing_count else ""


def extract_paths_and_urls(mime_data: QMimeData | None) -> list[Path | str]:
    """Return the local paths in `mime_data` or, if there are none, its web URLs.

    A drag from this process has none: its pictures are in the library already.
    """
    if mime_data is None or isinstance(mime_data, RowMimeData):
        return []
    if paths := [_url_to_path(url) for url in mime_data.urls() if url.isLocalFile()]:
        return [*paths]
    # For an image dragged from a page, `urls()` is the link target; its own URL is in the HTML.
    candidate_lists = (
        [html.unescape(source) for source in IMAGE_SOURCE_PATTERN.findall(mime_data.html())],
        [bytes(url.toEncoded().data()).decode() for url in mime_data.urls()],
        mime_data.text().split(),
    )
    return [*next(filter(None, ([*filter(is_web_url, texts)] for texts in candidate_lists)), [])]


def find_library_path(sources: Sequence[Path | str]) -> Path | None:
    """Return the path if `sources` is exactly one library file, which is opened, not imported."""
    is_single_library = (
        len(sources) == 1 and isinstance(sources[0], Path) and sources[0].suffix == LIBRARY_SUFFIX
    )
    return Path(sources[0]) if is_single_library else None


def _url_to_path(url: QUrl) -> Path:
    if os.name == "nt":
        return Path(url.toLocalFile())
    # Decode from bytes, because `toLocalFile` corrupts names that are not UTF-8.
    encoded = url.path(QUrl.ComponentFormattingOption.FullyEncoded)
    return Path(os.fsdecode(unquote_to_bytes(encoded)))


def accept_as_copy(event: QDropEvent) -> None:
    """Accept `event` as a copy: after a move, a file manager might delete the source files."""
    event.setDropAction(Qt.DropAction.CopyAction)
    event.accept()
