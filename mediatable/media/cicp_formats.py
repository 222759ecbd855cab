"""HEIF, AVIF and PNG, which may state a wide gamut or HDR as CICP code points."""

from contextlib import suppress
from functools import cached_property
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
import pillow_heif
from numpy.typing import NDArray
from PIL import Image

from mediatable.errors import DecodeError
from mediatable.media.base import (
    TRUNCATED_MESSAGE,
    InputSpec,
    UnsupportedFormatError,
    pixel_budget,
    read_contents,
    resize_for_model,
)
from mediatable.media.cicp import MAX_UINT16, SRGB_ENCODING, ColourEncoding
from mediatable.media.heif_items import has_missing_tiles
from mediatable.media.metadata.file_bytes import get_file_bytes
from mediatable.media.preview import MIN_PREVIEW_PIXELS
from mediatable.media.resample import apply_orientation
from mediatable.media.samples import SampleFormat, convert_samples, get_mode
from mediatable.media.still import StillImageFile, open_image
from mediatable.utils.arrays import Pixels

CICP_CHUNK_HEADER = b"\0\0\0\4cICP"

pillow_heif.register_heif_opener(depth_images=False, aux_images=False)


class CicpImageFile(StillImageFile):
    """A still image that is decoded at its full depth, and not by Pillow, if it is not sRGB."""

    @cached_property
    def encoding(self) -> ColourEncoding:
        """The encoding to convert from. An ICC profile takes precedence, except over HDR."""
        encoding = self._read_encoding()
        is_overridden = self.image.info.get("icc_profile") and not encoding.is_hdr
        return SRGB_ENCODING if is_overridden else encoding

    def decode_reduced(self, input_spec: InputSpec, size: tuple[int, int]) -> tuple[Pixels, bool]:
        """Decode towards `size`. The pixels are not yet halved as `input_spec` may ask."""
        if not self.encoding.needs_conversion:
            return super().decode_reduced(input_spec, size)
        samples, max_level = self._decode_samples()
        mode = get_mode(np.atleast_3d(samples).shape[2])
        sample_format = SampleFormat(mode, max_level, self.encoding)
        return convert_samples(samples, sample_format, size, input_spec.colour), False

    def convert_to_srgb(self, pixels: Pixels) -> Pixels:
        """Convert `pixels` to sRGB, unless decoding did that."""
        return pixels if self.encoding.needs_conversion else super().convert_to_srgb(pixels)

    def _read_encoding(self) -> ColourEncoding:
        """Return the code points that the file states."""
        raise NotImplementedError

    def _decode_samples(self) -> tuple[NDArray[Any], int]:
        """Return the samples at their full depth, and their largest possible value."""
        raise NotImplementedError


class PngFile(CicpImageFile):
    """A PNG `file` of `size` bytes."""

    def __init__(self, file: BinaryIO, size: int) -> None:
        super().__init__(file, size, open_image(file, "PNG"))
        self._header_size = file.tell()

    def _read_encoding(self) -> ColourEncoding:
        self.file.seek(0)
        _, _, payload = self.file.read(self._header_size).partition(CICP_CHUNK_HEADER)
        return ColourEncoding(*payload[:2])

    def _decode_samples(self) -> tuple[NDArray[Any], int]:
        samples = imagecodecs.png_decode(read_contents(self.file))
        return samples, 256**samples.itemsize - 1


class AvifFile(CicpImageFile):
    """An AVIF `file` of `size` bytes."""

    def __init__(self, file: BinaryIO, size: int) -> None:
        super().__init__(file, size, open_image(file, "AVIF"))

    @cached_property
    def _properties(self) -> dict[str, Any]:
        with suppress(imagecodecs.AvifError):  # Pillow accepts files that break the strict rules.
            return imagecodecs.avif_info(read_contents(self.file), 0)
        return SRGB_ENCODING._asdict()

    def _read_encoding(self) -> ColourEncoding:
        return ColourEncoding(self._properties["primaries"], self._properties["transfer"])

    def _decode_samples(self) -> tuple[NDArray[Any], int]:
        samples = imagecodecs.avif_decode(read_contents(self.file), 0)
        return samples, 2 ** self._properties["bitspersample"] - 1


class HeifFile(CicpImageFile):
    """A HEIF `file` of `size` bytes. An embedded thumbnail is decoded if it is large enough."""

    def __init__(self, file: BinaryIO, size: int) -> None:
        super().__init__(file, size, open_image(file, "HEIF"))
        self.applied_orientation = self.image.info.get("original_orientation") or 1
        if has_missing_tiles(get_file_bytes(file)):
            raise DecodeError(TRUNCATED_MESSAGE)

    def decode_reduced(self, input_spec: InputSpec, size: tuple[int, int]) -> tuple[Pixels, bool]:
        """Decode towards `size`; the flag says whether the pixels already meet `input_spec`."""
        if (thumbnail := self._decode_thumbnail(size)) is not None:
            return resize_for_model(thumbnail, input_spec), True
        return super().decode_reduced(input_spec, size)

    def decode_for_screen(self, max_size_pixels: int) -> Pixels:
        """Decode with FFmpeg, unless a thumbnail suffices or only libheif reads the file."""
        from mediatable.media.heif_tiles import decode_tiles

        info, size = self.image.info, (self.width, self.height)
        has_thumbnail = max(info.get("thumbnails") or [0]) >= max_size_pixels
        if self.image.mode == "RGB" and info["bit_depth"] == 8 and not has_thumbnail:
            with suppress(UnsupportedFormatError), pixel_budget.reserve(self.width * self.height):
                pixels = decode_tiles(read_contents(self.file), size, max_size_pixels)
                sample_format = SampleFormat("RGB", encoding=self.encoding)
                pixels = convert_samples(pixels, sample_format, pixels.shape[1::-1], True)
                return self.convert_to_srgb(apply_orientation(pixels, self.get_orientation()))
        return self.decode_pixels(max_size_pixels)

    def get_embedded_orientation(self) -> int:
        """Return the orientation that libheif applies."""
        return self.applied_orientation

    def decode_stored_preview(self) -> Pixels | None:
        """Return the smallest usable thumbnail, or None."""
        scale = MIN_PREVIEW_PIXELS / max(self.width, self.height)
        return self._decode_thumbnail(
            (max(round(self.width * scale), 1), max(round(self.height * scale), 1))
        )

    def _decode_thumbnail(self, min_size: tuple[int, int]) -> Pixels | None:
        """Decode the smallest opaque thumbnail of at least `min_size`, or return None."""
        if self.image.mode != "RGB" or not self.image.info.get("thumbnails"):
            return None
        # `draft` cannot be reverted, so it is called on an image of its own.
        with suppress(OSError, ValueError, EOFError):
            image = Image.open(self.file, formats=["HEIF"])
            if image.draft(None, min_size):
                sample_format = SampleFormat("RGB", encoding=self.encoding)
                return convert_samples(np.array(image), sample_format, image.size, True)
        return None

    def _read_encoding(self) -> ColourEncoding:
        if not (profile := self.image.info.get("nclx_profile")):
            return SRGB_ENCODING
        return ColourEncoding(profile["color_primaries"], profile["transfer_characteristics"])

    def _decode_samples(self) -> tuple[NDArray[Any], int]:
        self.file.seek(0)
        samples = np.asarray(pillow_heif.open_heif(self.file, convert_hdr_to_8bit=False))
        return samples, MAX_UINT16 if samples.itemsize == 2 else 255
