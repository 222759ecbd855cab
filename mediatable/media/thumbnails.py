"""Rendering pictures for display, with a disk cache for the thumbnails of large files."""

import itertools
import os
from contextlib import suppress
from pathlib import Path

import simplejpeg
import xxhash

from mediatable.media.base import InputSpec, resize_for_model
from mediatable.media.decode import open_media
from mediatable.utils.arrays import Pixels
from mediatable.utils.files import write_atomically

CACHE_VERSION = 2
"""Raised when a release decodes some files differently."""
MAX_CACHE_BYTES = 512 << 20
MAX_CACHED_SIZE_PIXELS = 640
MIN_SOURCE_PIXEL_COUNT = 1_000_000
"""A smaller picture is decoded about as fast as its thumbnail would be."""
WRITES_BETWEEN_EVICTIONS = 1000


class ThumbnailCache:
    """A least-recently-used cache of about `capacity_bytes` of JPEG files in `directory`."""

    def __init__(self, directory: Path, capacity_bytes: int = MAX_CACHE_BYTES) -> None:
        self._directory, self._capacity_bytes = directory, capacity_bytes
        self._write_counter = itertools.count()

    def render(
        self, path: bytes, max_size_pixels: int, seconds: float = 0, use_preview: bool = False
    ) -> Pixels:
        """Return `path` with its longer side at most `max_size_pixels`.

        `seconds` selects the frame of a video. With `use_preview`, an embedded preview will do.
        """
        with open_media(path, read_whole=False) as media:
            if use_preview and (preview := media.decode_preview()) is not None:
                return media.convert_to_srgb(resize_for_model(preview, InputSpec(max_size_pixels)))

            def decode_frame() -> Pixels:
                media.seek(seconds)
                return media.decode_for_screen(max_size_pixels)

            is_fast_to_decode = media.width * media.height < MIN_SOURCE_PIXEL_COUNT and not seconds
            if max_size_pixels > MAX_CACHED_SIZE_PIXELS or is_fast_to_decode:
                return decode_frame()
            stamp = media.size, media.modified, media.orientation_override
            key = repr((CACHE_VERSION, path, max_size_pixels, seconds, stamp)).encode()
            cache_path = self._directory / f"{xxhash.xxh3_128_hexdigest(key)}.jpg"
            with suppress(OSError, ValueError):
                os.utime(cache_path)
                cached_pixels: Pixels = simplejpeg.decode_jpeg(cache_path.read_bytes())
                return cached_pixels
            pixels = decode_frame()
        with suppress(OSError):  # A full or read-only cache costs only time.
            self._store_thumbnail(cache_path, pixels)
        return pixels

    def _store_thumbnail(self, cache_path: Path, pixels: Pixels) -> None:
        self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        with write_atomically(cache_path) as temporary_path:
            temporary_path.write_bytes(simplejpeg.encode_jpeg(pixels, quality=88))
        if next(self._write_counter) % WRITES_BETWEEN_EVICTIONS == 0:
            self._evict_thumbnails()

    def _evict_thumbnails(self) -> None:
        """Delete the least recently used thumbnails that exceed the capacity."""
        remaining_bytes = self._capacity_bytes
        for entry in sorted(os.scandir(self._directory), key=lambda entry: -entry.stat().st_mtime):
            remaining_bytes -= entry.stat().st_size
            if remaining_bytes < 0:
                os.unlink(entry)
