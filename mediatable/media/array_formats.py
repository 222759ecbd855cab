"""The formats that are decoded to an array of samples, without Pillow."""

import math
import struct
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL.ImageFile import ImageFile

from mediatable.errors import DecodeError
from mediatable.media.base import (
    MAX_DECODED_BYTES,
    TRUNCATED_MESSAGE,
    InputSpec,
    MediaFile,
    UnsupportedFormatError,
    read_contents,
    read_range,
)
from mediatable.media.cicp import (
    BT709_PRIMARIES,
    HLG_TRANSFER,
    PQ_TRANSFER,
    SRGB_TRANSFER,
    ColourEncoding,
)
from mediatable.media.colour import convert_to_srgb
from mediatable.media.samples import SampleFormat, convert_samples, get_mode
from mediatable.utils.arrays import Pixels

DECODER_ERRORS = RuntimeError, ValueError, TypeError, LookupError, ArithmeticError, struct.error
"""What imagecodecs and tifffile raise for invalid data."""


class ArrayImageFile(MediaFile):
    """A `file` of `size` bytes that decodes to an array of `shape` and `dtype`."""

    def __init__(
        self,
        file: BinaryIO,
        size: int,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
        sample_format: SampleFormat,
    ) -> None:
        super().__init__(file, size, shape[1], shape[0])
        self._sample_format, self._dtype = sample_format, dtype
        self._byte_count = math.prod(shape) * dtype.itemsize
        if self._byte_count > MAX_DECODED_BYTES:
            raise DecodeError(f"More than {MAX_DECODED_BYTES >> 30} GB of samples")

    def decode_reduced(self, input_spec: InputSpec, size: tuple[int, int]) -> tuple[Pixels, bool]:
        """Decode to `size`. The pixels are not yet halved as `input_spec` may ask."""
        try:
            samples = self._decode_samples(size)
        except DECODER_ERRORS as error:
            raise DecodeError(TRUNCATED_MESSAGE) from error
        original_size = self.width, self.height
        colour = input_spec.colour
        return convert_samples(samples, self._sample_format, size, colour, original_size), False

    def estimate_pixel_count(self, scale: float) -> int:
        """Return the number of 4-byte pixels that take as much memory as the samples."""
        return max(self.width * self.height, self._byte_count // 4)

    def convert_to_srgb(self, pixels: Pixels) -> Pixels:
        """Convert `pixels` to sRGB from the file's colour profile, unless decoding did that."""
        if not self._sample_format.has_pending_profile(self._dtype):
            return pixels
        return convert_to_srgb(pixels, {"icc_profile": self._sample_format.icc_profile})

    def _decode_samples(self, min_size: tuple[int, int]) -> NDArray[Any]:
        """Return the samples, which may be reduced by a power of two to no less than `min_size`."""
        raise NotImplementedError


class JpegXlFile(ArrayImageFile):
    """A JPEG XL `file` of `size` bytes."""

    def __init__(self, file: BinaryIO, size: int) -> None:
        self._data = read_contents(file)
        self._options: dict[str, Any] = {"keeporientation": True}
        try:
            properties = imagecodecs.jpegxl_info(self._data, **self._options)
        except DECODER_ERRORS as error:
            raise UnsupportedFormatError from error
        encoding = ColourEncoding(properties["primaries"] or 0, properties["transfer"] or 0)
        profile = properties["iccprofile"]
        if properties["xyb"] and encoding.transfer not in (PQ_TRANSFER, HLG_TRANSFER):
            # libjxl converts a lossy picture while decoding, and would otherwise return one that
            # has an ICC profile as linear samples.
            self._options |= {"primaries": BT709_PRIMARIES, "transfer": SRGB_TRANSFER}
            encoding, profile = ColourEncoding(), None
        elif not encoding.is_hdr:
            encoding = ColourEncoding()  # The profile describes the same, and any white point.
        shape = properties["shape"][properties["frames"] > 1 :]
        extra_channels = properties["extrachannels"]
        mode = get_mode(math.prod(shape[2:]) - len(extra_channels))
        if extra_channels and extra_channels[0] == imagecodecs.JPEGXL.CHANNEL.ALPHA:
            mode += "A"
        dtype = properties["dtype"]
        max_level = 0 if dtype.kind == "f" else 2 ** properties["bitspersample"] - 1
        super().__init__(file, size, shape, dtype, SampleFormat(mode, max_level, encoding, profile))
        self.embedded_orientation = int(properties["orientation"])

    def _decode_samples(self, min_size: tuple[int, int]) -> NDArray[Any]:
        return imagecodecs.jpegxl_decode(self._data, 0, **self._options)


class Jpeg2000File(ArrayImageFile):
    """A JPEG 2000 `file` of `size` bytes, decoded only to the resolution level that is needed."""

    def __init__(self, file: BinaryIO, size: int) -> None:
        self._data = read_contents(file)
        try:
            properties = imagecodecs.jpeg2k_info(self._data, planar=False)
        except DECODER_ERRORS as error:
            raise UnsupportedFormatError from error
        shape, dtype = properties["shape"], properties["dtype"]
        mode = get_mode(math.prod(shape[2:]))
        if properties["colorspace"] == imagecodecs.JPEG2K.CLRSPC.CMYK and mode == "RGBA":
            mode = "CMYK"
        bit_depth = properties["bitspersample"]
        max_level = 2**bit_depth - 1 if dtype.kind == "u" and bit_depth != 16 else 0
        sample_format = SampleFormat(mode, max_level, icc_profile=properties["iccprofile"])
        super().__init__(file, size, shape, dtype, sample_format)
        self._resolution_count: int = properties["resolutions"]

    def _decode_samples(self, min_size: tuple[int, int]) -> NDArray[Any]:
        factor = max(min(self.width // min_size[0], self.height // min_size[1]), 1)
        skipped_count = min(factor.bit_length(), self._resolution_count) - 1
        return imagecodecs.jpeg2k_decode(self._data, planar=False, skipres=skipped_count)


class BmpFile(ArrayImageFile):
    """A BMP `file` of `size` bytes with bit masks or a compression that Pillow lacks."""

    def __init__(self, file: BinaryIO, size: int) -> None:
        self._data = read_contents(file)
        try:
            shape = imagecodecs.bmp_info(self._data)["shape"]
        except DECODER_ERRORS as error:
            raise UnsupportedFormatError from error
        sample_format = SampleFormat(get_mode(math.prod(shape[2:])))
        super().__init__(file, size, shape, np.dtype(np.uint8), sample_format)

    def _decode_samples(self, min_size: tuple[int, int]) -> NDArray[Any]:
        return imagecodecs.bmp_decode(self._data)


class NetpbmFile(ArrayImageFile):
    """A binary PGM or PPM `file` of `size` bytes whose maximum value is not 255.

    `image` is its header. Pillow would scale each sample in Python, at a second a megapixel.
    """

    def __init__(self, file: BinaryIO, size: int, image: ImageFile) -> None:
        self._offset = image.tile[0].offset
        # Pillow keeps the maximum only if it must scale by it, which it need not for 16-bit grey.
        max_level = arguments[1] if isinstance(arguments := image.tile[0].args, tuple) else 0
        self._shape = image.height, image.width, len(image.getbands())
        dtype = np.dtype(np.uint8 if 0 < max_level < 256 else np.uint16)
        sample_format = SampleFormat(get_mode(self._shape[2]), max_level)
        super().__init__(file, size, self._shape, dtype, sample_format)

    def _decode_samples(self, min_size: tuple[int, int]) -> NDArray[Any]:
        data = read_range(self.file, self._offset, self._byte_count)
        return unpack_big_endian(data, self._shape, self._dtype)


def unpack_big_endian(
    data: bytes | memoryview, shape: tuple[int, ...], dtype: np.dtype[Any]
) -> NDArray[Any]:
    """Return the leading big-endian values in `data` as an array of `shape` and `dtype`."""
    if len(data) < math.prod(shape) * dtype.itemsize:
        raise DecodeError(TRUNCATED_MESSAGE)
    return np.ndarray(shape, dtype.newbyteorder(">"), data).astype(dtype, copy=False)
