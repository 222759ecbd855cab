"""Local descriptors that are materialised as vectors, each with its coordinates."""

from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

from mediatable.utils.arrays import Floats, Ints
from mediatable.vision.cells import CELLS_PER_SIDE
from mediatable.vision.dense_sift import DESCRIPTOR_LENGTH, compute_dense_sift
from mediatable.vision.descriptors import ImageOctaves
from mediatable.vision.estimator import Estimator, require, require_range, store_as
from mediatable.vision.inverted import allocate_by_level

MAX_LEVELS = 3


class Features(NamedTuple):
    """The local descriptors of one image."""

    vectors: Floats
    """(n, 128)"""
    coordinates: Floats
    """(n, 2): x and y, from 0 to 1."""
    levels: Ints
    """(n,): the number of times that the image was halved before extraction."""


@dataclass
class LocalDescriptor(Estimator):
    """An extractor of 128-dimensional local descriptors."""

    needs_colour = False

    @property
    def min_size_pixels(self) -> int:
        """The smallest image width and height that `transform` accepts."""
        return 32

    def transform(self, image: ImageOctaves) -> Features:
        """Return the descriptors of `image`."""
        raise NotImplementedError


@dataclass
class DenseSift(LocalDescriptor, part="dense-sift"):
    """Upright SIFT on a grid, from cell sums that neighbouring descriptors share."""

    cell_size: int = field(default=4, metadata=store_as("cell", setting="cell"))
    """Pixels along one side of a cell, so a quarter of a patch."""
    step: int = field(default=6, metadata=store_as("step", setting="step"))
    smoothing: float = field(default=0.7, metadata=store_as("smoothing", setting="smoothing"))
    """The standard deviation in pixels of the initial Gaussian blur; 0 disables it."""
    use_square_root: bool = field(default=True, metadata=store_as("rooted", setting="rooted"))
    """RootSIFT: normalised to a sum of one, and square-rooted."""
    min_gradient: float = field(default=2.0, metadata=store_as("floor", setting="floor"))
    """A patch whose mean gradient, in grey levels per pixel, is lower gets a norm below 1."""

    @property
    def min_size_pixels(self) -> int:
        """The smallest image width and height that hold one patch."""
        return CELLS_PER_SIDE * self.cell_size + 1

    def transform(self, image: ImageOctaves) -> Features:
        """Return the descriptors of `image`, `step` pixels apart."""
        grey = image.get_grey(0).astype(np.float32)
        if self.smoothing:
            kernel_size = (2 * round(2.5 * self.smoothing) + 1,) * 2
            grey = np.asarray(cv2.GaussianBlur(grey, kernel_size, self.smoothing), np.float32)
        vectors, coordinates = compute_dense_sift(
            grey, self.cell_size, self.step, self.use_square_root, float(self.min_gradient)
        )
        return Features(vectors, coordinates, np.zeros(len(coordinates), np.int64))

    def validate(self) -> None:
        """Raise ValueError if a field is out of range or inconsistent with another."""
        require_range("cell", self.cell_size, 2, 16)
        require_range("step", self.step, 1, 64)
        require_range("smoothing", self.smoothing, 0, 8)
        require(self.min_gradient > 0, "floor > 0", self.min_gradient)


@dataclass
class KeypointSift(LocalDescriptor, part="keypoint-sift"):
    """SIFT at the strongest keypoints that OpenCV detects, invariant to scale and rotation."""

    max_keypoints: int = field(default=400, metadata=store_as("keypoints", setting="keypoints"))
    """The limit on the keypoints of all levels together."""
    use_square_root: bool = field(default=True, metadata=store_as("rooted", setting="rooted"))
    level_count: int = field(default=1, metadata=store_as("levels", setting="levels"))
    """Each further level halves the image, and has a quarter as many keypoints."""

    def transform(self, image: ImageOctaves) -> Features:
        """Return the descriptors of `image` at every level."""
        vectors, coordinates, levels = [np.zeros((0, DESCRIPTOR_LENGTH), np.float32)], [], []
        for level, keypoint_limit in enumerate(
            allocate_by_level(self.max_keypoints, self.level_count)
        ):
            grey = image.get_grey(level)
            # A low threshold lets a low-contrast image reach its keypoint limit.
            detector = cv2.SIFT.create(keypoint_limit, contrastThreshold=0.01)
            points, descriptors = detector.detectAndCompute(grey, None)
            if points := points[:keypoint_limit]:
                vectors.append(np.asarray(descriptors[:keypoint_limit], np.float32))
                coordinates += (
                    np.array([point.pt for point in points]) / grey.shape[::-1]
                ).tolist()
                levels += [level] * len(points)
        raw_vectors = np.vstack(vectors)
        normalized = (
            np.sqrt(raw_vectors / (raw_vectors.sum(axis=1, keepdims=True) + 1))
            if self.use_square_root
            else raw_vectors / np.float32(512)
        )
        return Features(
            normalized, np.array(coordinates, np.float32).reshape(-1, 2), np.array(levels, int)
        )

    def validate(self) -> None:
        """Raise ValueError if a field is out of range or inconsistent with another."""
        require_range("keypoints", self.max_keypoints, 1, 10_000)
        require_range("levels", self.level_count, 1, MAX_LEVELS)
