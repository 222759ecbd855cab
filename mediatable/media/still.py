"""The formats that Pillow opens."""

from typing import BinaryIO

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageFile

from mediatable.media.base import (
    MAX_PIXELS,
    InputSpec,
    MediaFile,
    UnsupportedFormatError,
    read_range,
)
from mediatable.media.colour import convert_to_srgb
from mediatable.media.resample import resize
from mediatable.media.samples import SampleFormat, convert_image, convert_samples
from mediatable.utils.arrays import Pixels

Image.MAX_IMAGE_PIXELS = MAX_PIXELS


def open_image(file: BinaryIO, pillow_format: str) -> ImageFile.ImageFile:
    """Read the header of `file` as `pillow_format`, or raise UnsupportedFormatError.

    The format is always named, because Pillow has others that run external programs.
    """
    try:
        return Image.open(file, formats=[pillow_format])
    except (OSError, ValueError) as error:
        if getattr(error, "errno", None):
            raise
        raise UnsupportedFormatError from error


class StillImageFile(MediaFile):
    """A still image `file` of `size` bytes, which Pillow has opened as `image`."""

    def __init__(self, file: BinaryIO, size: int, image: ImageFile.ImageFile) -> None:
        self.image = image
        super().__init__(file, size, *image.size)

    def decode_reduced(self, input_spec: InputSpec, size: tuple[int, int]) -> tuple[Pixels, bool]:
        """Decode towards `size`. The pixels are not yet halved as `input_spec` may ask."""
        image, colour = self.image, input_spec.colour
        if colour and (pixels := self._read_uncompressed(size)) is not None:
            return pixels, False
        if image.mode[0] in "IF":  # Pillow's own conversion clips high-depth grey to white.
            samples = np.asarray(image)
            samples = samples.astype(samples.dtype.newbyteorder("="), copy=False)
            return convert_samples(samples, SampleFormat("L"), size, colour), False
        return convert_image(image, size, colour, image.info), False

    def convert_to_srgb(self, pixels: Pixels) -> Pixels:
        """Convert `pixels` to sRGB from the file's colour profile or gamma."""
        return convert_to_srgb(pixels, self.image.info)

    def _read_uncompressed(self, size: tuple[int, int]) -> Pixels | None:
        """Resize raw RGB rows to `size` in their buffer, which is faster than unpacking.

        Returns None for any other layout.
        """
        tiles, width, height = self.image.tile, self.width, self.height
        if not tiles or tiles[0].codec_name != "raw" or self.applied_orientation != 1:
            return None
        if getattr(self.image, "_flip_horizontally", False):  # A TGA stored right to left.
            return None
        arguments = tiles[0].args
        channel_order, stride, direction = (
            arguments if isinstance(arguments, tuple) else (arguments, 0, 1)
        )
        stride, start = stride or 3 * width, tiles[0].offset
        boxes = [tile.extents or (0, 0, width, height) for tile in tiles]
        is_contiguous = all(
            right - left == width and tile.offset == start + top * stride
            for tile, (left, top, right, _) in zip(tiles, boxes, strict=True)
        )
        if channel_order not in ("RGB", "BGR") or not is_contiguous:
            return None
        data = read_range(self.file, start, stride * height)
        rows: Pixels = np.ndarray((height, width, 3), np.uint8, data, strides=(stride, 3, 1))
        pixels = resize(rows, size)[::direction]
        return np.array(
            cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB) if channel_order == "BGR" else pixels
        )

    def get_embedded_orientation(self) -> int:
        """Return the EXIF orientation, or 1 if it is missing or invalid."""
        return read_orientation(self.image)


def read_orientation(image: Image.Image, may_decode: bool = True) -> int:
    """Return the EXIF orientation of `image`, or 1 if it is missing or invalid.

    With `may_decode`, Pillow decodes a PNG to reach the metadata that follows its pixels.
    """
    try:
        exif = image.getexif() if may_decode else Image.Image.getexif(image)
        orientation = exif.get(ExifTags.Base.Orientation)
    except Exception:  # Invalid metadata must not prevent decoding.
        return 1
    return orientation if isinstance(orientation, int) and 1 <= orientation <= 8 else 1
