"""An LRU cache of thumbnails and previews, which the worker process decodes."""

import itertools
from collections import OrderedDict, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QObject, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QImage

from mediatable.errors import MediaTableError
from mediatable.gui.state.session import Session
from mediatable.library.service import Table
from mediatable.media.formats import MIN_PREVIEWED_BYTES
from mediatable.scoring.messages import (
    FILE_CHANGED_MESSAGE,
    MAX_THUMBNAIL_SIZE_PIXELS,
    RenderResult,
    RenderTask,
)
from mediatable.scoring.worker_group import split_threads
from mediatable.utils.parallel import get_core_count

CAPACITY_BYTES = 96 << 20
ENTRY_OVERHEAD_BYTES = 1024
MAX_CONVERTED_PIXELS = 4_000_000
"""Larger images stay in RGB888, which draws more slowly: conversion would block the GUI thread."""
MAX_PREVIEW_SIZE_PIXELS = 400
PLACEHOLDER_SIZE_PIXELS = 320
MAX_MEMOIZED_KEYS = 8192
MAX_REDUCED_SIZE_PIXELS = 2304
"""Scaling a larger image down would block the GUI thread."""
MAX_REDUCTIONS_PER_POLL = 2
POLL_INTERVAL_MILLISECONDS = 10
OFFLINE_MESSAGE = "Offline. Plug in its drive or, if it has moved, add its new folder."


class _CacheKey(NamedTuple):
    row: int
    max_size_pixels: int
    stamp: tuple[int, int]
    path: bytes
    seconds: float
    use_preview: bool
    orientation: int

    @property
    def is_large(self) -> bool:
        return self.max_size_pixels > MAX_THUMBNAIL_SIZE_PIXELS

    def is_reduction_of(self, other: _CacheKey) -> bool:
        """Return whether this image may be made by scaling down the large image `other`."""
        return (
            other.is_large
            and self.max_size_pixels < other.max_size_pixels <= MAX_REDUCED_SIZE_PIXELS
            and other._replace(max_size_pixels=self.max_size_pixels) == self
        )


class ImageCache(QObject):
    """Decoded images by row and size. Emits `images_loaded` after adding entries."""

    images_loaded = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self._timer = QTimer(self, interval=POLL_INTERVAL_MILLISECONDS)
        self._timer.timeout.connect(self._poll_render_queue)
        self._task_ids = itertools.count()
        # No large task waits in the worker, where it would delay a more urgent request.
        self._max_large_task_count = split_threads(get_core_count())[0]
        self._clear()
        session.opened.connect(self._clear)
        session.changed.connect(self._evict_errors_after_reconnect)

    def _clear(self) -> None:
        self._cache: OrderedDict[_CacheKey, QImage | str] = OrderedDict()
        self._cached_keys_by_row: defaultdict[int, set[_CacheKey]] = defaultdict(set)
        self._memoized_keys: dict[tuple[int, int], _CacheKey] = {}
        self._memoized_table: object = None
        self._requested_keys: dict[QObject, list[_CacheKey]] = {}
        self._in_flight: dict[int, _CacheKey] = {}
        self._pool: object = None
        self.last_loaded_rows: set[int] = set()
        """The rows that the latest `images_loaded` is about."""
        self.used_bytes = self._offline_count = 0

    def _evict_errors_after_reconnect(self) -> None:
        """Evict cached errors when files come back online, as their cache keys are unchanged."""
        previous_count, self._offline_count = (
            self._offline_count,
            int(np.count_nonzero(self._session.table["offline"])),
        )
        if self._offline_count < previous_count:
            for key in [key for key, entry in self._cache.items() if isinstance(entry, str)]:
                self._evict_entry(key)

    @property
    def is_busy(self) -> bool:
        return self._timer.isActive()

    def _get_keys(self, requests: list[tuple[int, int]]) -> list[_CacheKey]:
        """Return the key of each (row, max_size_pixels). Repaints repeat them, so they are kept."""
        table = self._session.table
        if table is not self._memoized_table or len(self._memoized_keys) > MAX_MEMOIZED_KEYS:
            self._memoized_table, self._memoized_keys = table, {}
        if missing := [request for request in requests if request not in self._memoized_keys]:
            self._memoized_keys.update(zip(missing, _make_keys(table, missing), strict=True))
        return [self._memoized_keys[request] for request in requests]

    def _get_key(self, row: int, max_size_pixels: int) -> _CacheKey:
        return self._get_keys([(row, max_size_pixels)])[0]

    def has_image(self, row: int, max_size_pixels: int) -> bool:
        """Return whether `row` has been decoded at `max_size_pixels`, or has failed."""
        return self._get_key(row, max_size_pixels) in self._cache

    def get_image(self, row: int, max_size_pixels: int) -> QImage | str | None:
        """Return the image of `row` at `max_size_pixels`, or its error message.

        Until it is decoded, return the cached image that best substitutes for it, or None.
        """
        key = self._get_key(row, max_size_pixels)
        if key not in self._cache:
            if not (keys := self._get_image_keys(row)):
                return None
            key = next((k for k in keys if k.max_size_pixels >= max_size_pixels), keys[-1])
        self._cache.move_to_end(key)
        entry = self._cache[key]
        return (
            OFFLINE_MESSAGE
            if isinstance(entry, str) and self._session.table.get_cell("offline", row)
            else entry
        )

    def _get_image_keys(self, row: int) -> list[_CacheKey]:
        """Return the keys of the cached images of `row`, in ascending size."""
        keys = self._cached_keys_by_row.get(row, ())
        return sorted(key for key in keys if isinstance(self._cache[key], QImage))

    def request_images(
        self,
        owner: QObject,
        requests: Iterable[tuple[int, int]],
        placeholder_rows: Iterable[int] = (),
    ) -> None:
        """Replace the pending requests of the widget `owner`.

        `requests` holds (row, max_size_pixels) pairs in descending priority. Each of
        `placeholder_rows` that has no image yet gets a small one, if possible its embedded preview.
        """
        keys = self._requested_keys[owner] = self._get_keys(list(requests))
        keys += [
            self._get_key(row, PLACEHOLDER_SIZE_PIXELS)._replace(use_preview=True)
            for row in placeholder_rows
            if row not in self._cached_keys_by_row
        ]
        if not self.is_busy and any(key not in self._cache for key in keys):
            self._timer.start()
            QTimer.singleShot(0, self, self._poll_render_queue)

    def _poll_render_queue(self) -> None:
        """Cache the finished render results, and submit tasks for the keys still missing."""
        if not (pool := self._session.service.running_pool if self._session.is_open else None):
            self._timer.stop()
            return
        if self._pool is not pool:
            self._pool, self._in_flight = pool, {}
        render_queue, results = pool.render_queue, []
        with suppress(MediaTableError):
            results = render_queue.collect()
        self._recheck_changed_files(results)
        self.last_loaded_rows = set()
        for result in results:
            self._store_entry(self._in_flight.pop(result.key), _convert_result(result))
        decoded_keys, reductions = self._plan_missing_keys()
        new_tasks = {
            next(self._task_ids): key for key in decoded_keys[: render_queue.available_capacity]
        }
        self._in_flight |= new_tasks
        render_queue.submit(
            [
                RenderTask(
                    task_id, key.path, key.max_size_pixels, key.seconds, key.stamp, key.use_preview
                )
                for task_id, key in new_tasks.items()
            ]
        )
        for key, image in reductions[:MAX_REDUCTIONS_PER_POLL]:
            self._store_entry(key, _reduce_image(image, key.max_size_pixels))
        if not self._in_flight and len(reductions) <= MAX_REDUCTIONS_PER_POLL:
            self._timer.stop()
        if results or reductions:
            self._evict_to_capacity()
            self.images_loaded.emit()

    def _plan_missing_keys(self) -> tuple[list[_CacheKey], list[tuple[_CacheKey, QImage]]]:
        """Return the keys to decode now, and those to scale down from a cached image.

        A key waits for a larger image that is requested too, which saves a second decode.
        """
        # Round-robin over widgets, so that a preview is not queued behind all thumbnails.
        interleaved_keys = itertools.chain.from_iterable(
            itertools.zip_longest(*self._requested_keys.values())
        )
        in_flight_keys = set(self._in_flight.values())
        missing_keys = [
            key for key in dict.fromkeys(interleaved_keys) if key and key not in self._cache
        ]
        large_keys_by_row = defaultdict[int, list[_CacheKey]](list)
        for key in (*missing_keys, *in_flight_keys):
            large_keys_by_row[key.row] += [key] if key.is_large else []
        free_count = self._max_large_task_count - sum(key.is_large for key in in_flight_keys)
        decoded_keys, reductions = [], []
        for key in (key for key in missing_keys if key not in in_flight_keys):
            if (image := self._find_reducible_image(key)) is not None:
                reductions.append((key, image))
            elif not any(map(key.is_reduction_of, large_keys_by_row[key.row])):
                free_count -= key.is_large
                decoded_keys += [key] if free_count >= 0 or not key.is_large else []
        return decoded_keys, reductions

    def _find_reducible_image(self, key: _CacheKey) -> QImage | None:
        sources = filter(key.is_reduction_of, self._cached_keys_by_row.get(key.row, ()))
        return next((e for e in map(self._cache.get, sources) if isinstance(e, QImage)), None)

    def _recheck_changed_files(self, results: list[RenderResult]) -> None:
        """Have the rows scanned whose path, by `results`, holds another file than expected."""
        changed = [result for result in results if result.error_message == FILE_CHANGED_MESSAGE]
        rows = np.array([self._in_flight[result.key].row for result in changed], np.int64)
        if len(rows := rows[~self._session.table["offline"][rows]]):
            self._session.service.imports.recheck(rows)

    def _store_entry(self, key: _CacheKey, entry: QImage | str) -> None:
        self._cache[key] = entry
        self.last_loaded_rows.add(key.row)
        self._cached_keys_by_row[key.row].add(key)
        self.used_bytes += _get_entry_bytes(entry)

    def _evict_entry(self, key: _CacheKey) -> None:
        self.used_bytes -= _get_entry_bytes(self._cache.pop(key))
        self._cached_keys_by_row[key.row].remove(key)
        if not self._cached_keys_by_row[key.row]:
            del self._cached_keys_by_row[key.row]

    def _evict_to_capacity(self) -> None:
        """Evict least recently used entries down to `CAPACITY_BYTES`, except requested ones."""
        requested_keys = {key for keys in self._requested_keys.values() for key in keys}
        for _ in range(len(self._cache)):
            if self.used_bytes <= CAPACITY_BYTES:
                return
            key = next(iter(self._cache))
            if key in requested_keys:
                self._cache.move_to_end(key)
            else:
                self._evict_entry(key)


def _make_keys(table: Table, requests: list[tuple[int, int]]) -> Iterable[_CacheKey]:
    """Return the key of each (row, max_size_pixels) in `table`."""
    rows, max_sizes = np.array(requests, np.int64).T
    sizes = table.take("size", rows)
    # Until the scoring pass decodes a new file, its thumbnail may be its embedded preview.
    use_preview = (table.take("fingerprint", rows) == 0) & (sizes >= MIN_PREVIEWED_BYTES)
    return map(
        _CacheKey,
        rows.tolist(),
        max_sizes.tolist(),
        zip(sizes.tolist(), table.take("modified", rows).tolist(), strict=True),
        table.get_paths(rows),
        np.nan_to_num(table.take("keyframe", rows)).tolist(),
        (use_preview & (max_sizes <= MAX_PREVIEW_SIZE_PIXELS)).tolist(),
        table.take("orientation", rows).tolist(),
        strict=True,
    )


def _convert_result(result: RenderResult) -> QImage | str:
    """Return the image of `result`, or its error message."""
    if result.error_message:
        return result.error_message
    width, height = result.width, result.height
    image = QImage(result.rgb, width, height, 3 * width, QImage.Format.Format_RGB888)
    is_converted = width * height <= MAX_CONVERTED_PIXELS
    return image.convertToFormat(QImage.Format.Format_RGB32) if is_converted else image


def _reduce_image(image: QImage, max_size_pixels: int) -> QImage:
    scale = min(max_size_pixels / max(image.width(), image.height()), 1)
    size = (image.size() * scale).expandedTo(QSize(1, 1))
    return image.scaled(size, mode=Qt.TransformationMode.SmoothTransformation)


def _get_entry_bytes(entry: QImage | str) -> int:
    return ENTRY_OVERHEAD_BYTES + (0 if isinstance(entry, str) else entry.sizeInBytes())
