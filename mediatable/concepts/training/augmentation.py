"""Data augmentation: views of a training image to which a model should be invariant."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from mediatable.concepts.dataset import Box
from mediatable.media.base import InputSpec, resize_for_model
from mediatable.utils.arrays import Int8s, Pixels

SHARPENING_RANGE = (-0.6, 0.6)
JPEG_QUALITY_RANGE = (70, 100)
MAX_CORNER_SHIFT = 0.25
THUMBNAIL_SIZE_RANGE = (128, 200)
RANDOM_CROP_SIZE_RANGE = (0.6, 0.9)
BOX_CROP_SIZE_RANGE = (0.4, 0.85)
BOX_MARGIN_RANGE = (1.1, 1.8)
MAX_BOX_SHIFT = 0.1


class View(NamedTuple):
    """A training image and its (classes,) targets."""

    pixels: Pixels
    targets: Int8s
    is_cropped: bool = False
    """Crops are excluded from calibration, because their objects are untypically large."""


def _recompress(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    quality = int(rng.integers(*JPEG_QUALITY_RANGE))
    _, encoded = cv2.imencode(".jpg", pixels, (cv2.IMWRITE_JPEG_QUALITY, quality))
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_UNCHANGED))


def create_mirrored_view(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    """Return `pixels` mirrored, blurred or sharpened, and recompressed, drawing from `rng`.

    This simulates resizing and saving by another program.
    """
    # Shift off the original JPEG's 8x8 grid; otherwise recompression changes almost nothing.
    mirrored = cv2.warpAffine(
        pixels,
        np.array([[-1, 0, pixels.shape[1] - 1], [0, 1, rng.integers(-3, 4)]], float),
        pixels.shape[1::-1],
        flags=cv2.INTER_NEAREST,
        borderMode=cv2.BORDER_REFLECT,
    )
    amount = rng.uniform(*SHARPENING_RANGE)
    filtered = cv2.addWeighted(
        mirrored, 1 + amount, cv2.GaussianBlur(mirrored, (3, 3), 0), -amount, 0
    )
    return _recompress(np.asarray(filtered), rng)


def create_thumbnail_view(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    """Return `pixels` reduced and recompressed, like the thumbnail that a camera embeds."""
    size = int(rng.integers(*THUMBNAIL_SIZE_RANGE))
    return _recompress(resize_for_model(pixels, InputSpec(size)), rng)


def create_cropped_view(
    view: View, boxes: Sequence[Box], rng: np.random.Generator, around_box: bool
) -> View:
    """Return a crop of `view`, mirrored at random: around one of `boxes`, or else anywhere.

    A class keeps its target if the crop holds half of one of its boxes, or is half filled by one.
    It is negative if the crop misses all of its boxes, and otherwise ignored.
    """
    corners = np.array([box[1:] for box in boxes]).reshape(-1, 2, 2)
    if around_box:
        start, end = rng.choice(corners)
        size = np.clip((end - start).max() * rng.uniform(*BOX_MARGIN_RANGE), *BOX_CROP_SIZE_RANGE)
        shift = rng.uniform(-MAX_BOX_SHIFT, MAX_BOX_SHIFT, 2) * size
        origin = np.clip((start + end - size) / 2 + shift, 0, 1 - size)
    else:
        size = rng.uniform(*RANDOM_CROP_SIZE_RANGE)
        origin = rng.uniform(0, 1 - size, 2)
    areas = np.diff(corners, axis=1).prod(axis=(1, 2))
    visible_areas = np.diff(corners.clip(origin, origin + size), axis=1).prod(axis=(1, 2))
    overlaps = np.zeros(len(view.targets))
    concepts = [box.concept for box in boxes]
    np.maximum.at(overlaps, concepts, visible_areas / areas.clip(1e-9, size**2))
    targets = np.select([overlaps > 0.5, overlaps > 0], [view.targets, 0], -1).astype(np.int8)
    (left, top), (right, bottom) = (
        np.array([origin, origin + size]) * view.pixels.shape[1::-1]
    ).astype(int)
    pixels = view.pixels[top:bottom, left:right][:, :: rng.choice([-1, 1])]
    return View(np.ascontiguousarray(pixels), targets, is_cropped=True)


def create_warped_view(pixels: Pixels, rng: np.random.Generator) -> tuple[Pixels, np.ndarray]:
    """Return `pixels` under a random perspective, blur, gamma and noise, and the homography."""
    size = pixels.shape[1::-1]
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * size
    shifted_corners = corners + rng.uniform(-MAX_CORNER_SHIFT, MAX_CORNER_SHIFT, (4, 2)) * size
    homography = cv2.getPerspectiveTransform(
        corners.astype(np.float32), shifted_corners.astype(np.float32)
    )
    view = cv2.warpPerspective(pixels, homography, size, borderMode=cv2.BORDER_REPLICATE)
    view = cv2.GaussianBlur(view, (0, 0), rng.uniform(0.3, 1.2))
    adjusted = 255 * (view / 255) ** rng.uniform(0.7, 1.4) + rng.normal(0, 2, view.shape)
    return adjusted.clip(0, 255).astype(np.uint8), np.asarray(homography)
