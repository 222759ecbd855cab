"""Decide whether two greyscale images are copies of one picture.

Correlation after alignment shows that they have one layout. The residual then looks for any region
that differs, such as a number on a receipt or a person who has moved.
"""

from typing import NamedTuple

import cv2
import numpy as np

from mediatable.utils.arrays import Bools, Doubles, Floats, UInt8s
from mediatable.vision.alignment import align_images, refine_warp, warp_image

MIN_CORRELATION = 0.7
MAX_PHOTO_RESIDUAL = 0.18
MAX_DOCUMENT_RESIDUAL = 0.25
MIN_DOCUMENT_BACKGROUND = 0.5
"""An image is a document if this fraction of it lies within `BACKGROUND_LEVEL_COUNT` levels."""
BACKGROUND_LEVEL_COUNT = 7
WATERMARK_MARGIN = 0.16
"""The fraction of a photo, at each edge, in which the residual is not bounded."""
PHOTO_ALIGNMENT_SIZE, DOCUMENT_ALIGNMENT_SIZE = 128, 256
MAX_PHOTO_SIZE = 512
KERNEL = np.ones((7, 7), np.uint8)
"""The neighbourhood of the local contrast, and of the overlap's edge that is ignored."""
NOISE_LEVEL = 32
"""Grey levels added to the local contrast, so that compression artefacts give a low residual."""


class Comparison(NamedTuple):
    correlation: float
    is_copy: bool


def compare_images(first: UInt8s, second: UInt8s) -> Comparison:
    """Return the correlation of `first` and `second` after alignment, and whether one is a copy."""
    first, second = sorted((first, second), key=np.size)
    if np.array_equal(first, second):
        return Comparison(1, True)
    correlation, second, warp = align_images(first, second)
    if correlation < MIN_CORRELATION:
        return Comparison(correlation, False)
    if _is_document(first) and _is_document(second):
        warp = refine_warp(first, second, warp, DOCUMENT_ALIGNMENT_SIZE)
        overlap = _resample_overlap(first, second, warp, max(first.shape))
        return Comparison(correlation, _is_residual_small(*overlap, MAX_DOCUMENT_RESIDUAL, 0))
    warp = refine_warp(first, second, warp, PHOTO_ALIGNMENT_SIZE)
    overlap = _resample_overlap(first, second, warp, MAX_PHOTO_SIZE)
    return Comparison(
        correlation, _is_residual_small(*overlap, MAX_PHOTO_RESIDUAL, WATERMARK_MARGIN)
    )


def _is_document(image: UInt8s) -> bool:
    histogram = np.bincount(image[::4, ::4].ravel(), minlength=256)
    window_counts = np.convolve(histogram, np.ones(BACKGROUND_LEVEL_COUNT))
    return bool(window_counts.max() >= MIN_DOCUMENT_BACKGROUND * histogram.sum())


def _resample_overlap(
    first: UInt8s, second: UInt8s, warp: Doubles, max_size_pixels: int
) -> tuple[Floats, Floats, Bools]:
    """Return both images on one smoothed pixel grid, and the mask of their overlap."""

    def resize(image: UInt8s, size: Doubles) -> Floats:
        width, height = np.maximum(size.round(), 1).astype(int).tolist()
        resized = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)
        return np.asarray(cv2.GaussianBlur(resized.astype(np.float32), (5, 5), 0.8))

    size = np.array(first.shape[::-1]) * min(1.0, max_size_pixels / max(first.shape))
    reference = resize(first, size)
    scales = np.linalg.norm(warp[:, :2], axis=1).clip(0.5, 2)
    aligned = warp_image(resize(second, size / scales), warp, reference.shape)
    is_outside = np.isnan(aligned)
    aligned[is_outside] = reference[is_outside]
    interior = cv2.erode((~is_outside).astype(np.uint8), KERNEL, borderValue=0)
    return reference, aligned, interior > 0


def _match_tones(source: Floats, source_levels: Floats, target_levels: Floats) -> Floats:
    """Return `source` under the tone curve that maps one sorted sample of levels to the other."""
    ranks = np.searchsorted(source_levels, np.arange(257) - 0.5)
    curve = target_levels[np.minimum((ranks[:-1] + ranks[1:]) // 2, len(target_levels) - 1)]
    return np.asarray(cv2.LUT(cv2.convertScaleAbs(source), curve))


def _compute_residual(expected: Floats, actual: Floats, mask: Bools) -> Floats:
    """Return the local difference of two images within `mask`, relative to the local contrast."""
    difference = (expected - actual) * mask
    difference -= cv2.blur(difference, (9, 9))
    contrast = cv2.morphologyEx(cv2.convertScaleAbs(actual), cv2.MORPH_GRADIENT, KERNEL)
    return np.asarray(cv2.blur(abs(difference), (5, 5)) / (contrast + np.float32(NOISE_LEVEL)))


def _is_residual_small(
    first: Floats, second: Floats, mask: Bools, max_residual: float, margin: float
) -> bool:
    """Return whether a tone curve explains the difference within `mask`, up to `max_residual`.

    The fraction `margin` at each edge is not checked.
    """
    levels = [np.sort(image[::2, ::2][mask[::2, ::2]]) for image in (first, second)]
    if not len(levels[0]):
        return False
    top, left = (int(margin * length) for length in mask.shape)
    interior = np.s_[top : -top or None, left : -left or None]
    first, second, mask = first[interior], second[interior], mask[interior]
    unexplained_mask = mask.copy()
    # A curve that clips highlights or shadows can be reproduced in one direction only.
    for source, target, curve_levels in ((first, second, levels), (second, first, levels[::-1])):
        residual = _compute_residual(_match_tones(source, *curve_levels), target, mask)
        unexplained_mask &= residual > max_residual
        if not unexplained_mask.any():
            return True
    return False
