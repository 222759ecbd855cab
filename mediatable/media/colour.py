"""Applying ICC colour profiles. An invalid profile is ignored."""

import io
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms

from mediatable.utils.arrays import Pixels

MODES_BY_COLOUR_SPACE = {b"RGB ": "RGB", b"GRAY": "L", b"CMYK": "CMYK"}
SCREEN_GAMMA = 2.2
STRIP_PIXEL_COUNT = 1 << 18
"""Pixels converted at once. Pillow makes several copies of them, at four bytes each."""
MAX_RAMP_REVERSAL = 64
"""The most 8-bit levels by which a valid profile may darken a lighter grey."""
MAX_COLOUR_ERROR = 3
"""The largest difference in 8-bit levels at which two colours count as equal."""
STANDARD_PROFILE_PREFIXES = ("sRGB IEC", "sRGB v4")
"""The names of the published profiles for sRGB pixels, some of which render them for print."""
_LEVELS = np.arange(0, 256, 17, dtype=np.uint8)
COLOUR_SAMPLES = np.stack(np.meshgrid(_LEVELS, _LEVELS, _LEVELS), -1).reshape(1, -1, 3)
GREY_SAMPLES = np.dstack([_LEVELS] * 3)


def are_colours_equal(first: Pixels, second: Pixels) -> bool:
    """Return whether each level of `first` is that of `second`, within `MAX_COLOUR_ERROR`."""
    return bool((np.maximum(first, second) - np.minimum(first, second)).max() <= MAX_COLOUR_ERROR)


@lru_cache(maxsize=16)
def _build_transform(profile: bytes) -> ImageCms.ImageCmsTransform | None:
    """Return the transform from `profile` to sRGB, or None if it is invalid or equals sRGB."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if (source.profile.profile_description or "").startswith(STANDARD_PROFILE_PREFIXES):
            return None
        transform = ImageCms.buildTransform(
            source, ImageCms.createProfile("sRGB"), MODES_BY_COLOUR_SPACE[profile[16:20]], "RGB"
        )
    except OSError, KeyError, ImageCms.PyCMSError:
        return None
    # Names mislead: "Display P3 Gamut with sRGB Transfer" and "Linear sRGB" are not sRGB.
    samples = GREY_SAMPLES if transform.input_mode == "L" else COLOUR_SAMPLES
    if transform.input_mode != "CMYK" and are_colours_equal(
        samples, _apply_transform(transform, samples)
    ):
        return None
    # LittleCMS accepts a profile with degenerate primaries, which turns a picture into noise.
    levels = _apply_transform(transform, GREY_SAMPLES).astype(np.int16)
    return transform if np.diff(levels, axis=1).min() >= -MAX_RAMP_REVERSAL else None


def _apply_transform(transform: ImageCms.ImageCmsTransform, pixels: Pixels) -> Pixels:
    return np.asarray(transform.apply(Image.fromarray(pixels).convert(transform.input_mode)))


def _get_transform(info: Mapping[Any, Any]) -> ImageCms.ImageCmsTransform | None:
    profile = info.get("icc_profile")
    return _build_transform(profile) if isinstance(profile, bytes) else None


def has_cmyk_profile(info: Mapping[Any, Any]) -> bool:
    """Return whether Pillow's `info` has a valid CMYK profile."""
    return (transform := _get_transform(info)) is not None and transform.input_mode == "CMYK"


def convert_cmyk_to_rgb(image: Image.Image, info: Mapping[Any, Any]) -> Image.Image:
    """Convert `image` to RGB, through the CMYK profile in Pillow's `info` if there is one."""
    transform = _get_transform(info)
    return transform.apply(image) if transform and has_cmyk_profile(info) else image.convert("RGB")


def convert_floats_to_srgb(samples: NDArray[np.float32], profile: bytes) -> Pixels:
    """Convert grey or RGB `samples` from 0 to 1 in the ICC `profile` to 8-bit sRGB.

    Floats are usually linear, so rounding them to 8 bits first would leave bands in the shadows.
    """
    levels = np.rint(np.clip(samples, 0, 1) * 65535).astype(np.uint16)
    try:
        return imagecodecs.cms_transform(
            levels if levels.shape[2] == 3 else levels[..., 0],
            profile,
            imagecodecs.cms_profile("srgb"),
            colorspace="rgb" if levels.shape[2] == 3 else "gray",
            outcolorspace="rgb",
            outdtype=np.uint8,
        )
    except imagecodecs.CmsError, ValueError:
        return (levels >> 8).astype(np.uint8)


def convert_to_srgb(pixels: Pixels, info: Mapping[Any, Any]) -> Pixels:
    """Convert `pixels` to sRGB from the profile or gamma in Pillow's `info`."""
    if (transform := _get_transform(info)) and transform.input_mode != "CMYK":
        converted = np.empty((*pixels.shape[:2], 3), np.uint8)
        row_count = max(STRIP_PIXEL_COUNT // pixels.shape[1], 1)
        for top in range(0, len(pixels), row_count):
            strip = slice(top, top + row_count)
            converted[strip] = _apply_transform(transform, pixels[strip])
        return converted
    gamma = info.get("gamma")  # From a PNG. A profile or an sRGB chunk takes precedence.
    if gamma and not {"icc_profile", "srgb"} & info.keys() and abs(gamma * SCREEN_GAMMA - 1) > 0.02:
        curve = np.rint(255 * np.linspace(0, 1, 256) ** (1 / (gamma * SCREEN_GAMMA)))
        return np.asarray(curve.take(pixels), np.uint8)
    return pixels
