"""Downloading photos into a library."""

import math
import os
from collections import ChainMap
from collections.abc import Callable
from contextlib import closing

import numpy as np

from mediatable.library.ingest.change_detection import stat_file
from mediatable.library.ingest.scanner import (
    FIRST_SAVE_DELAY_SECONDS,
    SAVE_INTERVAL_SECONDS,
    Scanner,
)
from mediatable.library.storage.layout import get_downloads_directory
from mediatable.library.storage.store import Store
from mediatable.library.storage.transaction import Transaction
from mediatable.media.capture_dates import DateSource
from mediatable.sources.web.download import DownloadPool, DownloadResult, PhotoSource
from mediatable.sources.web.photos import WebPhoto
from mediatable.utils.paths import canonicalize_path

NO_RESULTS_MESSAGE = "No photos were found."
CREDIT_GETTERS: dict[str, Callable[[WebPhoto], str]] = {
    "origin": lambda photo: photo.origin,
    "title": lambda photo: photo.title,
    "owner": lambda photo: photo.owner,
    "tags": lambda photo: photo.tags,
    "licence": lambda photo: photo.licence,
    "page": lambda photo: photo.page,
}
"""By the key of the column that each fills."""


def import_photos(store: Store, scanner: Scanner, photos: PhotoSource) -> None:
    """Download `photos` and give them rows through `scanner`.

    A photo that the library has is not downloaded again, unless its file is missing.
    """
    table = store.table
    rows = np.flatnonzero(
        table.texts["origin"].non_empty_mask & table.texts["folder"].non_empty_mask
    )
    rows_by_origin = dict(zip(table.texts["origin"].take(rows), rows.tolist(), strict=True))

    def needs_download(photo: WebPhoto) -> bool:
        row = rows_by_origin.get(_encode(photo.origin))
        return row is None or not os.path.exists(store.table.get_path(row))

    result_count, directory = 0, get_downloads_directory(store.path)
    with closing(DownloadPool(photos, needs_download, directory)) as downloads:
        while not downloads.is_finished:
            timeout = SAVE_INTERVAL_SECONDS if result_count else FIRST_SAVE_DELAY_SECONDS
            results = downloads.collect(timeout)
            result_count += len(results)
            scanner.errors |= {
                _encode(photo.page or photo.origin): error_message
                for photo, _, error_message in results
                if error_message
            }
            if successes := [result for result in results if not result.error_message]:
                with store.transaction() as transaction:
                    new_rows = _save_downloads(transaction, scanner, successes, rows_by_origin)
                rows_by_origin |= new_rows
            scanner.checkpoint()
    scanner.web_error = downloads.error_message
    scanner.web_notice = "" if result_count or downloads.error_message else NO_RESULTS_MESSAGE


def _encode(text: str) -> bytes:
    return text.encode(errors="replace")


def _save_downloads(
    transaction: Transaction,
    scanner: Scanner,
    results: list[DownloadResult],
    rows_by_origin: dict[bytes, int],
) -> dict[bytes, int]:
    """Save the files and credits in `results`, and return the new files' rows by origin."""
    files = {
        _encode(photo.origin): stat_file(*os.path.split(canonicalize_path(os.fsencode(path))))
        for photo, path, _ in results
        if path
    }
    assigned = scanner.assign_downloads(
        transaction, list(files.values()), [rows_by_origin.get(origin) for origin in files]
    )
    new_rows, table = dict(zip(files, assigned, strict=True)), transaction.table
    all_rows = ChainMap(new_rows, rows_by_origin)
    photos = {all_rows[_encode(photo.origin)]: photo for photo, _, _ in results}
    transaction.set_cells("removed", list(photos), False)
    # A pasted URL says less about a photo than a search did.
    photos = {
        row: photo
        for row, photo in photos.items()
        if photo.licence or row >= table.row_count or not table.texts["licence"][row]
    }
    for key, get_value in CREDIT_GETTERS.items():
        transaction.set_cells(
            key, [*photos], [_encode(get_value(photo)) for photo in photos.values()]
        )
    photos = {row: photo for row, photo in photos.items() if not math.isnan(photo.taken)}
    for key in ("taken", "date"):
        transaction.set_cells(key, [*photos], [photo.taken for photo in photos.values()])
    precisions = [photo.taken_precision for photo in photos.values()]
    transaction.set_cells("taken_precision", [*photos], precisions)
    transaction.set_cells("taken_source", [*photos], DateSource.WEB_SERVICE)
    return new_rows
