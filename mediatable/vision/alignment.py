"""Align two greyscale images across a rotation, a reflection and a small crop.

A warp is a 2x3 affine matrix from the first image to the second, in coordinates that run from 0 to
1 along both axes of each image.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from mediatable.utils.arrays import Doubles, Floats, UInt8s

PYRAMID_SIZES = (24, 48, 128)
"""Pyramid sizes in pixels. Images are aligned at the first two and compared at the last."""
MIN_OVERLAP = 0.5
MAX_ORIENTATION_COUNT = 3
ORIENTATION_SCORE_MARGIN = 0.2
"""An orientation is tried if its score before alignment is within this of the best one's."""
CONCLUSIVE_CORRELATION = 0.85
"""No further alignment is tried after one has reached this correlation."""
EXACT_CORRELATION = 0.98
"""Images that reach this correlation as they are need no warp."""
MIN_COARSE_CORRELATION = 0.4
"""A warp from the first level is abandoned below this correlation at the second."""


class Alignment(NamedTuple):
    correlation: float
    """The correlation of the aligned detail, from 0 to 1."""
    oriented: UInt8s
    """The second image, rotated or mirrored to the orientation of the first."""
    warp: Doubles
    """From the first image to `oriented`."""


class _Pyramid(NamedTuple):
    """Square copies of an image at each of `PYRAMID_SIZES`, and the detail of each."""

    levels: list[Floats]
    details: list[Floats]


def align_images(first: UInt8s, second: UInt8s) -> Alignment:
    """Return the orientation and warp under which `second` correlates best with `first`."""
    first_pyramid, second_pyramid = _build_pyramid(first), _build_pyramid(second)
    coarse_detail, other_detail = first_pyramid.details[0], second_pyramid.details[0]
    scores = np.array([_correlate(coarse_detail, _orient(other_detail, i)) for i in range(8)])
    best = Alignment(0, second, np.eye(2, 3))
    for orientation in np.argsort(-scores, kind="stable")[:MAX_ORIENTATION_COUNT].tolist():
        if scores[orientation] < scores.max() - ORIENTATION_SCORE_MARGIN:
            break
        pyramid = _Pyramid(*([_orient(a, orientation) for a in part] for part in second_pyramid))
        correlation, warp = _align_pyramids(first_pyramid, pyramid)
        if correlation > best.correlation:
            best = Alignment(correlation, _orient(second, orientation), warp)
        if correlation >= CONCLUSIVE_CORRELATION:
            break
    return best


def refine_warp(first: UInt8s, second: UInt8s, warp: Doubles, size: int) -> Doubles:
    """Return `warp` after optimizing it on the images' detail at `size` x `size` pixels."""
    details = [_extract_detail(_resize_square(image, size)) for image in (first, second)]
    refined_warp = _optimize_warp(details[0], details[1], warp, max_iterations=5)
    return warp if refined_warp is None else refined_warp


def warp_image(image: Floats, warp: Doubles, shape: tuple[int, ...]) -> Floats:
    """Resample `image` to `shape` in the first image's frame. Pixels outside `image` are NaN."""
    matrix = _get_pixel_matrix(image.shape) @ _make_square(warp)
    return np.asarray(
        cv2.warpAffine(
            image,
            (matrix @ _get_unit_matrix(shape))[:2],
            (shape[1], shape[0]),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderValue=np.nan,
        )
    )


def _get_pixel_matrix(shape: tuple[int, ...]) -> Doubles:
    """Return the 3x3 matrix from unit coordinates to the pixel centres of an image of `shape`."""
    return np.array([[shape[1], 0, -0.5], [0, shape[0], -0.5], [0, 0, 1]])


def _get_unit_matrix(shape: tuple[int, ...]) -> Doubles:
    """Return the inverse of `_get_pixel_matrix(shape)`."""
    height, width = shape
    return np.array([[1 / width, 0, 0.5 / width], [0, 1 / height, 0.5 / height], [0, 0, 1]])


def _make_square(warp: np.ndarray) -> Doubles:
    """Return the 2x3 `warp` as a 3x3 matrix."""
    matrix = np.eye(3)
    matrix[:2] = warp
    return matrix


def _orient[T: (UInt8s, Floats)](image: T, orientation: int) -> T:
    """Return `image` in an `orientation` from 0, which is the identity, to 7."""
    image = image.T if orientation >= 4 else image
    rotations = image, image.T[::-1], image[::-1, ::-1], image.T[:, ::-1]  # `np.rot90` is slow.
    return np.ascontiguousarray(rotations[orientation % 4])


def _resize_square(image: np.ndarray, size: int) -> Floats:
    """Return `image` at `size` x `size` pixels. OpenCV halves far faster than it averages areas."""
    while min(image.shape) >= 2 * size:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
    return np.asarray(cv2.resize(image, (size, size), interpolation=cv2.INTER_AREA), np.float32)


def _build_pyramid(image: UInt8s) -> _Pyramid:
    finest = _resize_square(image, PYRAMID_SIZES[-1])
    levels = [_resize_square(finest, size) for size in PYRAMID_SIZES]
    return _Pyramid(levels, [_extract_detail(level) for level in levels])


def _extract_detail(level: Floats) -> Floats:
    """Band-pass `level` and normalise local contrast, so no caption or strong edge dominates."""
    detail = cv2.GaussianBlur(level, (0, 0), 0.8) - cv2.GaussianBlur(level, (0, 0), 2)
    return np.asarray(detail / np.sqrt(cv2.blur(detail * detail, (21, 21)) + 3))


def _correlate(first: Floats, second: Floats) -> float:
    norm_product = math.sqrt(np.vdot(first, first) * np.vdot(second, second))
    return float(np.vdot(first, second)) / (norm_product + 1e-6)


def _optimize_warp(
    first: Floats, second: Floats, warp: Doubles, max_iterations: int = 20
) -> Doubles | None:
    """Maximize the enhanced correlation coefficient from `warp`. Return None if it diverges."""
    to_pixels, to_unit = _get_pixel_matrix(first.shape), _get_unit_matrix(first.shape)
    matrix = (to_pixels @ _make_square(warp) @ to_unit)[:2].astype(np.float32)
    criteria = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, max_iterations, 1e-3)
    mask = np.ones(first.shape, np.uint8)
    try:
        cv2.findTransformECC(first, second, matrix, cv2.MOTION_AFFINE, criteria, mask, 3)
    except cv2.error:
        return None
    return np.asarray((to_unit @ _make_square(matrix) @ to_pixels)[:2])


def _align_pyramids(first: _Pyramid, second: _Pyramid) -> tuple[float, Doubles]:
    """Return the correlation of the aligned detail, and the warp."""
    best_correlation, best_warp = _correlate(first.details[2], second.details[2]), np.eye(2, 3)
    if best_correlation > EXACT_CORRELATION:
        return best_correlation, best_warp
    # Grey levels converge from further away; detail works when a gradient or tone curve dominates.
    for sources, targets in zip(first, second, strict=True):
        warp = _optimize_warp(sources[0], targets[0], np.eye(2, 3))
        if warp is None or (
            _correlate_overlap(first.details[1], second.details[1], warp) < MIN_COARSE_CORRELATION
        ):
            continue
        if (warp := _optimize_warp(sources[1], targets[1], warp)) is not None:
            correlation = _correlate_overlap(first.details[2], second.details[2], warp)
            if correlation > best_correlation:
                best_correlation, best_warp = correlation, warp
        if best_correlation >= CONCLUSIVE_CORRELATION:
            break
    return best_correlation, best_warp


def _correlate_overlap(first: Floats, second: Floats, warp: Doubles) -> float:
    """Return the correlation under `warp`, or 0 if either image is mostly outside the other."""
    aligned = warp_image(second, warp, first.shape)
    overlap = ~np.isnan(aligned)
    area_ratio = warp[0, 0] * warp[1, 1] - warp[0, 1] * warp[1, 0]
    if np.count_nonzero(overlap) * min(1, area_ratio) < MIN_OVERLAP * overlap.size:
        return 0
    return _correlate(first[overlap], aligned[overlap])
