"""Pictures that load correctly through plain Pillow, as `Image.open(path).convert("RGB")`.

That is torchvision's loader. It has no HEIF plugin, and ignores orientation, colour profiles and
transparency.
"""

import io
import math
import os
import struct
from enum import Enum, auto
from typing import Any, BinaryIO

import numpy as np
import simplejpeg
from PIL import Image, PngImagePlugin

from mediatable.media.cicp_formats import PngFile
from mediatable.media.colour import (
    COLOUR_SAMPLES,
    GREY_SAMPLES,
    are_colours_equal,
    convert_to_srgb,
    has_cmyk_profile,
)
from mediatable.media.decode import MAGIC_BYTE_COUNT, open_by_content, open_media
from mediatable.media.formats import identify_format
from mediatable.media.jpeg import JpegFile
from mediatable.media.jpeg_markers import END_OF_IMAGE, find_end_of_scans
from mediatable.media.metadata import read_sidecar_orientation
from mediatable.media.still import StillImageFile, read_orientation
from mediatable.utils.arrays import Pixels

PORTABLE_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "NETPBM")
"""The formats that every build of Pillow reads, whatever the file's extension."""
MAX_LOADER_PIXELS = 178_956_970
"""Above this, Pillow raises `DecompressionBombError` by default. It warns above half of it."""
MAX_JPEG_SIDE = 65_500
JPEG_QUALITY = 95
PNG_METADATA_CHUNKS = (b"eXIf", b"tEXt", b"zTXt", b"iTXt")
SAVE_OPTIONS: dict[str, dict[str, Any]] = {
    "TIFF": {"compression": "tiff_adobe_deflate"},
    "WEBP": {"lossless": True, "method": 1, "quality": 25},
}


class Portability(Enum):
    """What a file's header says about how the loader will read it."""

    PORTABLE = auto()
    NEEDS_CONVERSION = auto()
    DEPENDS_ON_PIXELS = auto()
    """For example, an alpha channel is harmless if it is opaque everywhere."""


def inspect_header(file: BinaryIO, orientation_override: int = 0) -> Portability:
    """Classify the picture in `file` without decoding any pixels.

    `orientation_override` is the orientation in its sidecar, or 0.
    """
    try:
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        if identify_format(file.read(MAGIC_BYTE_COUNT)) not in PORTABLE_FORMATS:
            return Portability.NEEDS_CONVERSION
        file.seek(0)
        # With this suffix, LibRaw is not tried first on a TIFF.
        if not isinstance(media := open_by_content(file, size, b".tif"), StillImageFile):
            return Portability.NEEDS_CONVERSION
        image, is_complete = media.image, True
        if isinstance(media, PngFile):
            if media.encoding.needs_conversion:
                return Portability.NEEDS_CONVERSION
            is_complete = _read_png_metadata(file, image)
        elif isinstance(media, JpegFile):
            is_complete = not media.has_repaired_header and _has_jpeg_end_marker(file)
        orientation = read_orientation(image, may_decode=False)
        is_rotated = orientation != 1
        if (
            (is_rotated and image.format != "TIFF")  # Pillow applies a TIFF's orientation.
            or orientation_override not in (0, orientation)
            or image.mode[0] in "IF"
            or image.width * image.height > MAX_LOADER_PIXELS
            or _needs_colour_conversion(image)
        ):
            return Portability.NEEDS_CONVERSION
    except Exception:  # Decoders raise many exception types. The conversion reports the error.
        return Portability.NEEDS_CONVERSION
    if is_rotated or image.has_transparency_data or not is_complete:
        return Portability.DEPENDS_ON_PIXELS
    return Portability.PORTABLE


def convert_unless_portable(path: bytes, seconds: float, extension: str | None) -> bytes | None:
    """Return the picture at `path` as upright 8-bit sRGB, or None if the file loads correctly.

    The result has the format of `extension`. With None, it is a JPEG whatever the file holds.
    `seconds` selects the frame of a video. Raises DecodeError or OSError.
    """
    portability = Portability.NEEDS_CONVERSION
    if extension:
        with open(path, "rb") as file:
            portability = inspect_header(file, read_sidecar_orientation(path))
    if portability is Portability.PORTABLE:
        return None
    with open_media(path) as media:
        media.seek(seconds)
        max_size_pixels = MAX_JPEG_SIDE
        if (pixel_count := media.width * media.height) > MAX_LOADER_PIXELS:
            scale = math.sqrt(MAX_LOADER_PIXELS / 2 / pixel_count)
            max_size_pixels = min(MAX_JPEG_SIDE, int(max(media.width, media.height) * scale) - 1)
        pixels = media.decode_pixels(max_size_pixels)
        if portability is Portability.DEPENDS_ON_PIXELS and _loads_as(path, pixels):
            return None
        return _encode_pixels(pixels, Image.registered_extensions()[extension or ".jpg"])


def _read_png_metadata(file: BinaryIO, image: Image.Image) -> bool:
    """Add the metadata that follows the pixel data to `image.info`, seeking past other chunks.

    Return whether `file` has its final chunk.
    """
    stream, offset = PngImagePlugin.PngStream(file), 8
    while file.seek(offset) and len(header := file.read(8)) == 8:
        length, chunk_type = struct.unpack(">I4s", header)
        if chunk_type == b"IEND":
            image.info.update(stream.im_info)
            return True
        if chunk_type in PNG_METADATA_CHUNKS:
            stream.call(chunk_type, offset + 8, length)
        offset += length + 12
    return False


def _has_jpeg_end_marker(file: BinaryIO) -> bool:
    """Return whether the scans of the JPEG `file` are followed by an end marker."""
    file.seek(-len(END_OF_IMAGE), os.SEEK_END)
    if file.read() == END_OF_IMAGE:
        return True
    file.seek(0)
    data = file.read()  # Some cameras append a trailer, which may hold any bytes.
    return data.startswith(END_OF_IMAGE, find_end_of_scans(data))


def _needs_colour_conversion(image: Image.Image) -> bool:
    if image.mode == "CMYK" and has_cmyk_profile(image.info):
        return True
    samples = GREY_SAMPLES if image.mode in ("1", "L", "LA") else COLOUR_SAMPLES
    converted = convert_to_srgb(samples, image.info)
    return converted is not samples and not are_colours_equal(samples, converted)


def _loads_as(path: bytes, expected: Pixels) -> bool:
    """Return whether the loader reads `path` as the pixels `expected`."""
    try:
        with Image.open(os.fsdecode(path)) as image:
            pixels = np.asarray(image.convert("RGB"))
    except Exception:  # Decoders raise many exception types.
        return False
    # JPEG decoders differ in chroma upsampling, and only a JPEG's completeness was in question.
    return pixels.shape == expected.shape and (
        image.format in ("JPEG", "MPO") or are_colours_equal(pixels, expected)
    )


def _encode_pixels(pixels: Pixels, image_format: str) -> bytes:
    if image_format == "JPEG":
        return bytes(simplejpeg.encode_jpeg(np.ascontiguousarray(pixels), quality=JPEG_QUALITY))
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, image_format, **SAVE_OPTIONS.get(image_format, {}))
    return buffer.getvalue()
