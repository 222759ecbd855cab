"""Downloading photos concurrently, over persistent connections."""

import logging
import mimetypes
import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from queue import Empty, Full, Queue
from typing import NamedTuple

import xxhash

from mediatable.errors import MediaTableError, format_error_with_path
from mediatable.media.formats import EXTENSIONS
from mediatable.sources.web import http
from mediatable.sources.web.download_queue import DownloadQueue
from mediatable.sources.web.photos import WebError, WebPhoto, is_web_url
from mediatable.sources.web.throttle import MAX_CONCURRENCY, HostThrottle
from mediatable.utils.files import write_atomically
from mediatable.utils.formatting import format_duration

CONNECTION_COUNT = MAX_CONCURRENCY
MAX_BYTES = 200 << 20
DOWNLOAD_TIMEOUT_SECONDS = 600
MAX_CONSECUTIVE_FAILURES = 24
SERVICE_NAME = "The picture's server"

logger = logging.getLogger(__name__)

type PhotoSource = Callable[[threading.Event], Iterator[WebPhoto]]
"""Called with the event that cancels it."""


class DownloadResult(NamedTuple):
    """The result of downloading `photo`."""

    photo: WebPhoto
    path: Path | None = None
    """None if the photo was skipped or its download failed."""
    error_message: str = ""


class _HostPausedError(Exception):
    """The download must wait, because its host has responded with HTTP 429."""


class DownloadPool:
    """Downloads each of `photos` that `should_download` accepts into `output_directory`.

    Its threads are daemons, so an unresponsive server never blocks the program's exit.
    """

    def __init__(
        self,
        photos: PhotoSource,
        should_download: Callable[[WebPhoto], bool],
        output_directory: Path,
    ) -> None:
        self._should_download, self._output_directory = should_download, output_directory
        self._session = http.create_session(SERVICE_NAME, CONNECTION_COUNT)
        self._stop_event = threading.Event()
        self._pending_photos = DownloadQueue(self._stop_event)
        self._results: Queue[DownloadResult | None] = Queue(10 * CONNECTION_COUNT)
        self._running_thread_count, self._consecutive_failure_count = CONNECTION_COUNT, 0
        self.error_message = ""
        """Why the search or the whole pool stopped early; empty if it did not."""
        threading.Thread(target=self._enqueue_photos, args=[photos], daemon=True).start()
        for _ in range(CONNECTION_COUNT):
            threading.Thread(target=self._run_download_loop, daemon=True).start()

    @property
    def is_finished(self) -> bool:
        """Whether every result has been collected, or the pool has stopped."""
        return not self._running_thread_count or self._stop_event.is_set()

    def collect(self, timeout: float) -> list[DownloadResult]:
        """Return the results that arrive within `timeout` seconds."""
        results, deadline = [], time.monotonic() + timeout
        with suppress(Empty):
            while self._running_thread_count:
                if result := self._results.get(timeout=max(deadline - time.monotonic(), 0)):
                    results.append(result)
                else:
                    self._running_thread_count -= 1
        return results

    def close(self) -> None:
        """Cancel the search and the downloads, without waiting for their threads."""
        self._stop_event.set()
        self._session.close()

    def _put_result(self, result: DownloadResult | None) -> None:
        while not self._stop_event.is_set():
            with suppress(Full):
                return self._results.put(result, timeout=0.1)
        raise http.CancelledError

    def _report_error(self, error: Exception, action: str) -> None:
        is_expected = isinstance(error, MediaTableError | OSError)
        self.error_message = (
            format_error_with_path(error)
            if is_expected
            else f"{action} through a fault in MediaTable ({type(error).__name__}). See the log."
        )
        logger.error("%s: %s", action, self.error_message, exc_info=not is_expected)

    def _enqueue_photos(self, photos: PhotoSource) -> None:
        try:
            for photo in photos(self._stop_event):
                if self._stop_event.is_set():
                    break
                if self._should_download(photo):
                    self._pending_photos.put(photo)
                else:
                    self._put_result(DownloadResult(photo))
        except http.CancelledError:
            pass
        except Exception as error:  # Photos that are already queued are still downloaded.
            self._report_error(error, "The photo search failed")
        self._pending_photos.close()

    def _run_download_loop(self) -> None:
        try:
            while not self._stop_event.is_set() and (item := self._pending_photos.take()):
                result = None
                try:
                    with suppress(_HostPausedError):
                        result = self._download_photo(*item)
                finally:
                    self._pending_photos.release(*item, is_finished=result is not None)
                if result:
                    self._put_result(result)
            self._put_result(None)
        except http.CancelledError:
            pass
        except Exception as error:
            self._report_error(error, "Downloads stopped")
            self._stop_event.set()

    def _download_photo(self, photo: WebPhoto, throttle: HostThrottle) -> DownloadResult:
        error_message = "No size of it can be downloaded."
        for url in filter(is_web_url, photo.urls):
            request = partial(self._download_throttled, url, photo, throttle)
            try:
                path = http.call_with_retries(request, SERVICE_NAME, self._stop_event)
            except http.HttpStatusError as error:
                error_message = str(error)  # A smaller size may be available.
            except WebError as error:
                is_transient = isinstance(error, http.RetryableHttpError)
                if is_transient or self._pending_photos.are_all_hosts_blocked:
                    self._consecutive_failure_count += 1
                if self._consecutive_failure_count >= MAX_CONSECUTIVE_FAILURES:
                    raise
                error_message = str(error)
                break
            else:
                self._consecutive_failure_count = 0
                return DownloadResult(photo, path)
        logger.warning("The download of %r failed: %s", photo.origin, error_message)
        return DownloadResult(photo, error_message=error_message)

    def _download_throttled(self, url: str, photo: WebPhoto, throttle: HostThrottle) -> Path:
        """Download `url` unless `throttle` forbids it, and record the outcome there."""
        start_time = time.monotonic()
        if seconds := throttle.blocked_seconds:
            raise WebError(
                f"{SERVICE_NAME} is limiting the request rate (HTTP 429). "
                f"Try again in {format_duration(seconds)}."
            )
        if throttle.is_paused:
            raise _HostPausedError
        try:
            path = self._download_url(url, photo)
        except http.RateLimitError as error:
            throttle.record_rate_limit(start_time, error.retry_after_seconds)
            raise _HostPausedError from None
        throttle.record_success(start_time)
        return path

    def _download_url(self, url: str, photo: WebPhoto) -> Path:
        size_error = WebError(f"Larger than {MAX_BYTES >> 20} MB.")
        with self._session.get(url, stream=True, timeout=http.TIMEOUT_SECONDS) as response:
            content_type = (
                response.headers.get("Content-Type", "").partition(";")[0].strip().lower()
            )
            if content_type.startswith("text/"):
                raise WebError("This is a page, not a picture. Use the picture's own address.")
            if int(response.headers.get("Content-Length", 0)) > MAX_BYTES:
                raise size_error
            self._output_directory.mkdir(exist_ok=True)
            target = self._output_directory / _make_file_name(photo, content_type)
            deadline = time.monotonic() + DOWNLOAD_TIMEOUT_SECONDS
            with write_atomically(target) as temporary_path, temporary_path.open("wb") as file:
                for chunk in response.iter_content(1 << 16):
                    file.write(chunk)
                    if self._stop_event.is_set():
                        raise http.CancelledError
                    if file.tell() > MAX_BYTES:
                        raise size_error
                    if time.monotonic() > deadline:
                        raise WebError(
                            f"The download took over {DOWNLOAD_TIMEOUT_SECONDS} seconds."
                        )
        return target


def _make_file_name(photo: WebPhoto, content_type: str) -> str:
    """Return a safe file name: only digits and a known extension come from the server."""
    suffix = mimetypes.guess_extension(content_type) or ""
    match = re.fullmatch(r"flickr:([0-9]{1,20})", photo.origin)
    stem = (
        f"flickr-{match[1]}"
        if match
        else f"web-{xxhash.xxh3_64_hexdigest(photo.origin.encode(errors='replace'))}"
    )
    return stem + (suffix if os.fsencode(suffix) in EXTENSIONS else ".jpg")
