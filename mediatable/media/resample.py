"""Resizing and orienting pixel arrays."""

import cv2
import numpy as np

from mediatable.utils.arrays import Pixels

MAX_PADDED_PIXEL_COUNT = 250_000


def resize(
    pixels: Pixels, size: tuple[int, int], original_size: tuple[int, int] | None = None
) -> Pixels:
    """Resize `pixels` to `size`, as (width, height): halve to under twice that, then interpolate.

    If `pixels` were reduced from `original_size`, their last row and column may be partly padding.
    Stretching that to fit would shift the image by up to a pixel.
    """
    if pixels.shape[1::-1] == size:
        return pixels
    original_size = original_size or (pixels.shape[1], pixels.shape[0])
    reduction = round(max(original_size) / max(pixels.shape[:2]))
    while pixels.shape[0] >= 2 * size[1] and pixels.shape[1] >= 2 * size[0]:
        pixels, reduction = downsample_by_two(pixels), 2 * reduction
    scale_x, scale_y = (
        new_length * reduction / old_length
        for new_length, old_length in zip(size, original_size, strict=True)
    )
    if (blur_strength := min(1 / max(scale_x, scale_y) - 1, 1)) > 0.3:
        # Interpolation alone would alias fine texture.
        kernel = np.array([0, 0, 1, 0, 0]) + blur_strength * np.array([-1, 4, -6, 4, -1]) / 16
        pixels = np.asarray(cv2.sepFilter2D(pixels, -1, kernel, kernel))
    resized = cv2.resize(pixels, None, fx=scale_x, fy=scale_y, interpolation=cv2.INTER_CUBIC)
    return np.ascontiguousarray(resized[: size[1], : size[0]])


def downsample_by_two(pixels: Pixels) -> Pixels:
    """Average each 2x2 block of `pixels`. An odd last row or column is replicated first."""
    height, width = pixels.shape[:2]
    if (
        height % 2 == width % 2 == 0
        or height * width <= MAX_PADDED_PIXEL_COUNT
        or min(height, width) < 2
    ):
        return _pad_and_halve(pixels)
    # Padding would copy the whole picture, so the odd row and column are halved on their own.
    even_height, even_width = height & ~1, width & ~1
    halved = _pad_and_halve(pixels[:even_height, :even_width])
    if width % 2:
        halved = np.hstack([halved, _pad_and_halve(pixels[:even_height, even_width:])])
    if height % 2:
        halved = np.vstack([halved, _pad_and_halve(pixels[even_height:])])
    return halved


def _pad_and_halve(pixels: Pixels) -> Pixels:
    bottom_padding, right_padding = (length % 2 for length in pixels.shape[:2])
    padded = (
        cv2.copyMakeBorder(pixels, 0, bottom_padding, 0, right_padding, cv2.BORDER_REPLICATE)
        if bottom_padding or right_padding
        else pixels
    )
    size = padded.shape[1] // 2, padded.shape[0] // 2
    return np.asarray(cv2.resize(padded, size, interpolation=cv2.INTER_AREA))


def subtract_orientation(orientation: int, applied_orientation: int) -> int:
    """Return the orientation that takes pixels from `applied_orientation` to `orientation`."""
    if applied_orientation == 1:
        return orientation
    corners = np.arange(4, dtype=np.uint8).reshape(2, 2)
    current, expected = (
        apply_orientation(corners, value) for value in (applied_orientation, orientation)
    )
    return next(
        value
        for value in range(1, 9)
        if np.array_equal(apply_orientation(current, value), expected)
    )


def apply_orientation(pixels: Pixels, orientation: int) -> Pixels:
    """Rotate and flip `pixels` as the EXIF `orientation` specifies."""
    if orientation >= 5:
        pixels = np.asarray(cv2.transpose(pixels))
    flip_code = (None, 1, -1, 0)[(orientation - 1) % 4]
    return pixels if flip_code is None else np.asarray(cv2.flip(pixels, flip_code))
