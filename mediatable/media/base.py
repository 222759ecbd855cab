"""The base class and limits of all decoders."""

import io
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import BinaryIO, NamedTuple

import cv2
import numpy as np

from mediatable.errors import DecodeError
from mediatable.media.budget import PixelBudget
from mediatable.media.metadata import read_sidecar_orientation
from mediatable.media.resample import (
    apply_orientation,
    downsample_by_two,
    resize,
    subtract_orientation,
)
from mediatable.utils.arrays import Pixels

MAX_PIXELS = 500_000_000
MAX_DECODED_BYTES = 4 << 30
TOO_MANY_PIXELS_MESSAGE = f"More than {MAX_PIXELS // 1_000_000} megapixels"
TRUNCATED_MESSAGE = "The file is cut off or damaged"

pixel_budget = PixelBudget(64_000_000)


class UnsupportedFormatError(Exception):
    """The file is not in a format that this decoder reads."""


class InputSpec(NamedTuple):
    """The size and colour mode of a model's input."""

    side: int
    """The length in pixels to which the longer side is scaled, down or up."""
    colour: bool = True
    halved: bool = False
    """Whether each 2x2 block is then averaged, which hides much of how a copy was resized."""


def resize_for_model(pixels: Pixels, input_spec: InputSpec) -> Pixels:
    """Bring decoded RGB `pixels` to the size and colour mode of `input_spec`."""
    scale = input_spec.side / max(pixels.shape[:2])
    size = max(1, round(pixels.shape[1] * scale)), max(1, round(pixels.shape[0] * scale))
    if input_spec.halved and scale > 2:  # Enlarging and then halving would add nothing.
        pixels = resize(pixels, (-(-size[0] // 2), -(-size[1] // 2)))
    else:
        pixels = resize(pixels, size)
        pixels = downsample_by_two(pixels) if input_spec.halved else pixels
    return pixels if input_spec.colour else np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))


def read_contents(file: BinaryIO) -> bytes:
    """Return all of `file`. One that is in memory is not copied."""
    file.seek(0)
    return file.read()


def read_range(file: BinaryIO, offset: int, byte_count: int) -> memoryview:
    """Return `byte_count` bytes of `file` from `offset`, without a copy if it is in memory.

    Raises DecodeError if `file` is too short.
    """
    if offset + byte_count > file.seek(0, io.SEEK_END):
        raise DecodeError(TRUNCATED_MESSAGE)
    if isinstance(file, io.BytesIO):
        return memoryview(file.getvalue())[offset : offset + byte_count]
    file.seek(offset)
    return memoryview(file.read(byte_count))


class MediaFile:
    """An open `file` of `size` bytes, of which only the header has been read.

    Raises DecodeError if `width` times `height` exceeds `MAX_PIXELS`.
    """

    is_video = False
    is_incomplete = False
    """Whether the file's last bytes are missing, and were filled in. Valid after decoding."""
    modified = 0
    """The file's modification time, in nanoseconds since 1970."""
    path = b""
    """Empty for a picture that is embedded in another file."""
    embedded_orientation = 1
    applied_orientation = 1
    """The part of the file's own orientation that its decoder applies, to the size too."""

    def __init__(self, file: BinaryIO, size: int, width: int, height: int) -> None:
        if width * height > MAX_PIXELS:
            raise DecodeError(TOO_MANY_PIXELS_MESSAGE)
        self.file, self.size = file, size
        self.width, self.height = width, height
        """As stored, before the orientation is applied."""

    @cached_property
    def orientation_override(self) -> int:
        """The EXIF orientation in a sidecar, which replaces the file's own, or 0 if there is none.

        A caller that has read the sidecars assigns this, which saves looking for them again.
        """
        return read_sidecar_orientation(self.path) if self.path else 0

    @property
    def upright_size(self) -> tuple[int, int]:
        """(width, height) with the orientation applied. Valid after decoding."""
        return (
            (self.height, self.width) if self.get_orientation() >= 5 else (self.width, self.height)
        )

    def decode_pixels(self, max_size_pixels: int) -> Pixels:
        """Decode to upright sRGB, with the longer side at most `max_size_pixels`."""
        return self.convert_to_srgb(
            self.decode_for_model(InputSpec(min(max_size_pixels, max(self.width, self.height))))
        )

    def decode_for_screen(self, max_size_pixels: int) -> Pixels:
        """Return `decode_pixels`, or faster pixels that differ invisibly and are never exported."""
        return self.decode_pixels(max_size_pixels)

    def decode_for_model(self, input_spec: InputSpec) -> Pixels:
        """Decode to upright pixels in the size and colour mode of `input_spec`."""
        scale = input_spec.side / max(self.width, self.height)
        size = max(1, round(self.width * scale)), max(1, round(self.height * scale))
        with pixel_budget.reserve(self.estimate_pixel_count(scale)):
            pixels, is_final_size = self.decode_reduced(input_spec, size)
            if not is_final_size:
                pixels = resize(pixels, size, (self.width, self.height))
                pixels = downsample_by_two(pixels) if input_spec.halved else pixels
        return apply_orientation(pixels, self.get_orientation())

    def decode_preview(self) -> Pixels | None:
        """Return the upright RGB preview that the file embeds, or None if it has no usable one."""
        pixels = self.decode_stored_preview()
        return None if pixels is None else apply_orientation(pixels, self.get_orientation())

    def decode_stored_preview(self) -> Pixels | None:
        """Return the embedded RGB preview without applying the orientation, or None."""
        return None

    def iterate_shots(
        self, on_progress: Callable[[], None]
    ) -> Iterator[tuple[float, float] | None]:
        """Select each shot's keyframe in turn, and yield the times of its start and that frame.

        `on_progress` is called frequently while decoding. A still image yields None once.
        """
        yield None

    def seek(self, seconds: float) -> None:
        """Select the frame at `seconds` for decoding. A still image ignores this."""

    def decode_reduced(self, input_spec: InputSpec, size: tuple[int, int]) -> tuple[Pixels, bool]:
        """Decode towards `size`, as (width, height), without applying the orientation.

        Returns the pixels and whether they already meet `input_spec`. If not, they are reduced by
        an integer factor at most.
        """
        raise NotImplementedError

    def estimate_pixel_count(self, scale: float) -> int:
        """Return the peak number of pixels in memory while decoding at `scale`."""
        return self.width * self.height

    def get_orientation(self) -> int:
        """Return the EXIF orientation, from 1 to 8, that turns the decoded pixels upright."""
        # A clip shares `a.xmp` with its Live Photo's still image, and may be stored another way up.
        override = 0 if self.is_video else self.orientation_override
        return subtract_orientation(
            override or self.get_embedded_orientation(), self.applied_orientation
        )

    def get_embedded_orientation(self) -> int:
        """Return the file's own EXIF orientation, whatever its sidecars say."""
        return self.embedded_orientation

    def convert_to_srgb(self, pixels: Pixels) -> Pixels:
        """Convert decoded `pixels` from the file's colour space to sRGB."""
        return pixels

    def close(self) -> None:
        """Release the decoder's resources."""
