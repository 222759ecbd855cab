"""Fetching a network's weights from Hugging Face or a directory, and verifying them."""

import hashlib
import logging
import os
import threading
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from mediatable.concepts.weights import Weights, WeightsFile
from mediatable.errors import MediaTableError
from mediatable.sources.web import http
from mediatable.sources.web.photos import WebError
from mediatable.utils.files import write_atomically
from mediatable.utils.formatting import format_file_size
from mediatable.utils.parallel import ProgressCallback, ignore_progress

SERVICE_NAME = "Hugging Face"
CHUNK_BYTES = 1 << 18
type ByteProgressCallback = Callable[[int], None]

logger = logging.getLogger(__name__)


def fetch_weights(
    weights: Weights, source: Path | None = None, progress: ProgressCallback = ignore_progress
) -> None:
    """Download `weights`, or copy them from the directory `source`, reporting MB to `progress`.

    Existing files are verified too, and replaced if they are damaged.
    """
    weights.directory.mkdir(parents=True, exist_ok=True)
    total_bytes, completed_bytes = sum(file.size for file in weights.files), 0
    action = "Copying" if source else "Downloading"
    stage = f"{action} {weights.repository}, {format_file_size(total_bytes)}"
    for file in weights.files:

        def report_bytes(file_bytes: int, completed_bytes: int = completed_bytes) -> None:
            progress(stage, (completed_bytes + file_bytes) // 10**6, total_bytes // 10**6)

        target = weights.directory / file.name
        if not _matches_checksum(target, file):
            report_bytes(0)
            if source:
                _copy_file(source, target, file, report_bytes)
            else:
                _download_file(weights, file, report_bytes)
        completed_bytes += file.size


def _matches_checksum(path: Path, file: WeightsFile) -> bool:
    if not path.is_file() or path.stat().st_size != file.size:
        return False
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest() == file.sha256


def _write_chunks(
    chunks: Iterator[bytes],
    path: Path,
    offset: int,
    max_bytes: int,
    report_bytes: ByteProgressCallback,
) -> None:
    # Seek rather than append: concurrent downloads then write the same bytes at each offset.
    path.touch()
    with path.open("r+b") as stream:
        stream.seek(offset)
        for chunk in chunks:
            stream.write(chunk)
            if stream.tell() > max_bytes:
                return
            report_bytes(stream.tell())
        os.fsync(stream.fileno())


def _copy_file(
    source: Path, target: Path, file: WeightsFile, report_bytes: ByteProgressCallback
) -> None:
    with (source / file.name).open("rb") as stream, write_atomically(target) as temporary_path:
        _write_chunks(
            iter(partial(stream.read, CHUNK_BYTES), b""), temporary_path, 0, file.size, report_bytes
        )
        if not _matches_checksum(temporary_path, file):
            raise MediaTableError(
                f"{source / file.name} is not the publisher's file (SHA-256 mismatch)."
            )


def _download_file(weights: Weights, file: WeightsFile, report_bytes: ByteProgressCallback) -> None:
    endpoint = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
    url = f"{endpoint}/{weights.repository}/resolve/{weights.revision}/{file.name}"
    target, partial_path = weights.directory / file.name, weights.directory / f"{file.name}.part"

    def resume_download() -> None:
        if (offset := partial_path.stat().st_size if partial_path.exists() else 0) < file.size:
            headers = {"Range": f"bytes={offset}-", "Accept-Encoding": "identity"}
            with session.get(
                url, headers=headers, stream=True, timeout=http.TIMEOUT_SECONDS
            ) as response:
                offset *= response.status_code == 206
                _write_chunks(
                    response.iter_content(CHUNK_BYTES),
                    partial_path,
                    offset,
                    file.size,
                    report_bytes,
                )

    try:
        with http.create_session(SERVICE_NAME) as session:
            http.call_with_retries(resume_download, SERVICE_NAME, threading.Event())
    except WebError as error:
        logger.error("The download of %s failed: %s", url, error)
        raise WebError(
            f"{weights.repository} was not downloaded. {error} Retrying resumes the download."
        ) from error
    if _matches_checksum(partial_path, file):
        partial_path.replace(target)
    elif not _matches_checksum(target, file):  # Another process may have just finished it.
        logger.error("The download of %s failed its SHA-256 check", url)
        partial_path.unlink(missing_ok=True)
        raise WebError(
            f"{file.name} from {SERVICE_NAME} is not the publisher's file (SHA-256 mismatch), "
            "and was discarded."
        )
