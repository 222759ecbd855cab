"""Reducing what a decoder returns, at any depth and with any channels, to 8-bit RGB or grey."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from mediatable.media.cicp import MAX_UINT16, SRGB_ENCODING, ColourEncoding, convert_encoded_to_srgb
from mediatable.media.colour import convert_cmyk_to_rgb, convert_floats_to_srgb
from mediatable.media.resample import resize
from mediatable.utils.arrays import Pixels

MAX_STRETCHED_LEVEL = 4095


class SampleFormat(NamedTuple):
    """How to interpret an array of shape (height, width) or (height, width, channels)."""

    mode: str
    """Pillow's name for the leading channels: L, LA, RGB, RGBA, CMYK or LAB. Others are ignored."""
    max_level: int = 0
    """The integer value of full intensity. With 0, it depends on the type and the values."""
    encoding: ColourEncoding = SRGB_ENCODING
    icc_profile: bytes | None = None
    is_premultiplied: bool = False
    is_inverted: bool = False
    """Whether 0 means white or, in CMYK, full ink."""

    def has_pending_profile(self, dtype: np.dtype[Any]) -> bool:
        """Return whether `convert_samples` leaves `icc_profile` unapplied for `dtype`."""
        return dtype.kind != "f" and not self.encoding.needs_conversion


def get_mode(channel_count: int) -> str:
    """Return the mode of `channel_count` grey or RGB channels, of which the next is alpha."""
    return ("L", "LA", "RGB", "RGBA")[min(channel_count, 4) - 1]


def convert_samples(
    samples: NDArray[Any],
    sample_format: SampleFormat,
    size: tuple[int, int],
    colour: bool,
    original_size: tuple[int, int] | None = None,
) -> Pixels:
    """Convert `samples` to 8-bit RGB, or grey without `colour`, at `size` as (width, height).

    `original_size` is the size from which the decoder reduced `samples`, if it did.
    """
    mode, encoding = sample_format.mode, sample_format.encoding
    samples = np.atleast_3d(samples)[..., : len(mode)]
    is_float = samples.dtype.kind == "f"
    if is_float:
        samples, max_level = _prepare_floats(samples, sample_format)
    else:
        max_level = sample_format.max_level or _measure_max_level(samples, sample_format)
    if samples.dtype not in (np.uint8, np.uint16):
        samples = samples.astype(np.float32, copy=False)
    # All later steps run on the reduced picture.
    samples = np.atleast_3d(resize(np.ascontiguousarray(samples), size, original_size))
    if sample_format.is_inverted or sample_format.is_premultiplied:
        samples = _normalize_channels(samples, sample_format, max_level)
    has_float_profile = is_float and sample_format.icc_profile and mode != "CMYK"
    if encoding.needs_conversion or has_float_profile:
        colour_count = 3 if mode.startswith("RGB") else 1
        signal: NDArray[Any] = samples[..., :colour_count]
        if max_level not in (255, MAX_UINT16) or samples.dtype.kind == "f":
            signal = signal * np.float32(1 / max_level)
        if encoding.needs_conversion:
            pixels = convert_encoded_to_srgb(
                signal if colour_count == 3 else signal.repeat(3, axis=2), encoding
            )
        else:
            pixels = convert_floats_to_srgb(signal, sample_format.icc_profile or b"")
        if mode in ("LA", "RGBA"):
            pixels = np.dstack([pixels, _scale_to_eight_bits(samples[..., -1], max_level)])
        mode = get_mode(pixels.shape[2])
    else:
        pixels = _scale_to_eight_bits(samples, max_level)
    if mode == "RGB" and colour:
        return pixels
    if mode == "LAB":  # Pillow's raw data has signed a* and b*.
        pixels = pixels ^ np.array([0, 128, 128], np.uint8)
    image = Image.frombytes(mode, size, pixels.tobytes())
    return convert_image(image, size, colour, {"icc_profile": sample_format.icc_profile})


def convert_image(
    image: Image.Image, size: tuple[int, int], colour: bool, info: Mapping[Any, Any]
) -> Pixels:
    """Convert `image` to RGB or grey on white, reduced by an integer factor towards `size`.

    `image` has 8 bits per sample at most. `info` has the profile of a CMYK image.
    """
    if image.has_transparency_data:
        image = image if image.mode == "RGBA" else image.convert("RGBA")
    elif image.mode not in ("RGB", "L", "CMYK"):
        image = image.convert("L" if image.mode == "1" else "RGB")
    # Shrinking first saves copying the whole picture out of Pillow.
    if (factor := min(image.width // size[0], image.height // size[1])) > 1:
        image = image.reduce(factor)
    if image.mode == "CMYK":
        image = convert_cmyk_to_rgb(image, info)
    if image.mode == "RGBA":
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    mode = "RGB" if colour else "L"
    return np.array(image if image.mode == mode else image.convert(mode))


def _prepare_floats(
    samples: NDArray[Any], sample_format: SampleFormat
) -> tuple[NDArray[Any], float]:
    """Return `samples` with 0 for each NaN or infinity, and the value of full intensity."""
    with np.errstate(over="ignore"):
        floats = np.ascontiguousarray(samples, np.float32)
    is_calibrated = sample_format.icc_profile or sample_format.encoding.needs_conversion
    # A negative infinity needs no check if it is saturated to 0 below.
    if not np.isfinite(max_value := floats.max()) or (is_calibrated and np.isinf(floats.min())):
        floats = np.where(np.isfinite(floats), floats, np.float32(0))
        max_value = floats.max()
    if is_calibrated:
        return floats, 1
    # Bytes are resized several times faster than floats. `convertScaleAbs` would not saturate.
    rows, scale = floats.reshape(len(floats), -1), 255 / max(float(max_value), 1)
    levels = cv2.addWeighted(rows, scale / 2, rows, scale / 2, 0, dtype=cv2.CV_8U)
    return levels.reshape(floats.shape), 255


def _measure_max_level(samples: NDArray[Any], sample_format: SampleFormat) -> float:
    """Return the value in the integer `samples` that stands for full intensity."""
    is_grey = sample_format.mode == "L" and not sample_format.is_inverted
    type_max = int(np.iinfo(samples.dtype).max)
    if (
        samples.itemsize == 1
        or sample_format.mode in ("LA", "RGBA")
        or (type_max == MAX_UINT16 and not is_grey)
    ):
        return type_max
    # Scanners and instruments often fill only the low 12 of 16 bits, which would show as black.
    max_value = max(int(samples.max()), 1)
    return type_max if type_max == MAX_UINT16 and max_value > MAX_STRETCHED_LEVEL else max_value


def _normalize_channels(
    samples: NDArray[Any], sample_format: SampleFormat, max_level: float
) -> NDArray[np.float32]:
    """Undo the inversion and the premultiplied alpha that `sample_format` declares."""
    floats = samples.astype(np.float32)
    colours = floats[..., :-1] if sample_format.mode in ("LA", "RGBA") else floats
    if sample_format.is_premultiplied:
        alpha = floats[..., -1:] / max_level
        np.divide(colours, alpha, out=colours, where=alpha > 0)
    if sample_format.is_inverted:
        np.subtract(max_level, colours, out=colours)
    return floats


def _scale_to_eight_bits(samples: NDArray[Any], max_level: float) -> Pixels:
    if samples.dtype == np.uint8 and max_level == 255:
        return samples
    if samples.dtype.kind == "f":
        samples = np.clip(samples, 0, max_level)
    levels = np.asarray(cv2.convertScaleAbs(samples, alpha=255 / max_level), np.uint8)
    return levels.reshape(samples.shape)
