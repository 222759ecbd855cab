"""The small previews that cameras embed in JPEG files."""

from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

import numpy as np
import simplejpeg
from PIL import ExifTags, Image

from mediatable.utils.arrays import Pixels

MIN_PREVIEW_PIXELS = 96
"""The least length of a usable preview's longer side."""
MAX_PREVIEW_BYTES = 160 << 10
DECODED_PREVIEW_PIXELS = 240
"""A large preview is reduced while decoding, to no less than this on its shorter side."""
ASPECT_RATIO_TOLERANCE = 0.03
MAX_BAR_LEVEL = 32
EXIF_HEADER_BYTES = 6
THUMBNAIL_OFFSET_TAG, THUMBNAIL_LENGTH_TAG, MP_ENTRIES_TAG = 0x0201, 0x0202, 0xB002


def decode_jpeg_preview(image: Image.Image, file: BinaryIO) -> Pixels | None:
    """Return the EXIF or MPF preview of the JPEG `image` in `file`, as stored, or None."""
    with suppress(Exception):  # A file with invalid metadata has no preview.
        for data in _iterate_previews(image, file):
            with suppress(ValueError):
                size = DECODED_PREVIEW_PIXELS
                pixels = simplejpeg.decode_jpeg(data, min_height=size, min_width=size)
                if (
                    cropped := crop_to_aspect_ratio(pixels, image.width / image.height)
                ) is not None:
                    return cropped
    return None


def _iterate_previews(image: Image.Image, file: BinaryIO) -> Iterator[bytes]:
    tags = image.getexif().get_ifd(ExifTags.IFD.IFD1)
    if length := tags.get(THUMBNAIL_LENGTH_TAG):
        yield image.info["exif"][EXIF_HEADER_BYTES + tags[THUMBNAIL_OFFSET_TAG] :][:length]
    for entry in getattr(image, "mpinfo", {}).get(MP_ENTRIES_TAG, [])[1:]:
        # The other types are stereo views, depth maps and gain maps.
        if "Thumbnail" in entry["Attribute"]["MPType"] and entry["Size"] <= MAX_PREVIEW_BYTES:
            file.seek(image.info["mpoffset"] + entry["DataOffset"])
            yield file.read(entry["Size"])


def crop_to_aspect_ratio(pixels: Pixels, aspect_ratio: float) -> Pixels | None:
    """Return the preview `pixels` without the black bars that pad it from `aspect_ratio`.

    Return None if it is tiny, or has another shape than its picture, as after a crop or a turn.
    """
    height, width = pixels.shape[:2]
    if max(height, width) < MIN_PREVIEW_PIXELS:
        return None
    if abs(np.log(width / height / aspect_ratio)) < ASPECT_RATIO_TOLERANCE:
        return pixels
    axis = int(width / height > aspect_ratio)
    lines = pixels.swapaxes(0, axis)
    content_length = height * aspect_ratio if axis else width / aspect_ratio
    # Cameras round a bar up to a whole JPEG block, and compression blurs its inner edge.
    bar_length = int(np.ceil((len(lines) - content_length) / 2)) + 1
    checked_length = max(1, bar_length - 3)
    bars = np.concatenate([lines[:checked_length], lines[-checked_length:]])
    if 2 * bar_length >= len(lines) or np.percentile(bars, 95) > MAX_BAR_LEVEL:
        return None
    return np.ascontiguousarray(lines[bar_length:-bar_length].swapaxes(0, axis))
