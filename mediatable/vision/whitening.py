"""Compression of a network's features into a short signature."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from mediatable.utils.arrays import Floats, Int8s
from mediatable.vision.estimator import Estimator, require, require_array, require_range, store_as

CODES_PER_DEVIATION = 36
"""The scale of the first axis: a byte spans 3.5 standard deviations on each side of the mean."""
MIN_VARIANCE_RATIO = 1e-4
"""The lower bound on the variance of an axis, relative to that of the first."""


@dataclass
class HalfWhitening(Estimator, part="half-whitening"):
    """PCA with whitening of power one half, so that high-variance axes do not dominate."""

    size: int = field(default=256, metadata=store_as("size"))

    centre_: Floats = field(init=False, repr=False, metadata=store_as("centre_"))
    axes_: Floats = field(init=False, repr=False, metadata=store_as("axes_"))
    """(size, features), of unit length."""
    deviations_: Floats = field(init=False, repr=False, metadata=store_as("deviations_"))

    def fit(self, features: Floats) -> Self:
        """Find the first `size` principal axes of `features` (n, features)."""
        self.centre_ = features.mean(axis=0)
        variances, axes = np.linalg.eigh(np.cov(features.T))
        variances = np.maximum(variances, MIN_VARIANCE_RATIO * variances[-1])[::-1][: self.size]
        self.deviations_ = np.sqrt(variances).astype(np.float32)
        # Rounding through half precision lets the file compress to half its size.
        self.axes_ = axes.T[::-1][: self.size].astype(np.float16).astype(np.float32, order="C")
        return self

    @cached_property
    def gains(self) -> Floats:
        """(size,): the factor from each principal coordinate to its byte code."""
        gains: Floats = CODES_PER_DEVIATION / np.sqrt(self.deviations_ * self.deviations_[0])
        return gains

    def transform(self, features: Floats) -> Int8s:
        """Return the (size,) signature of `features` (features,)."""
        codes: Floats = self.axes_ @ (features - self.centre_) * self.gains
        return np.rint(codes).clip(-127, 127).astype(np.int8)

    def project_direction(self, direction: Floats) -> Floats:
        """Return `w` such that `w @ signature` approximates `direction @ centred_features`."""
        weights: Floats = self.axes_ @ direction / self.gains
        return weights

    def validate(self) -> None:
        """Raise ValueError if a field is out of range or inconsistent with another."""
        require_range("size", self.size, 1, 1024)
        require_array(self.centre_, np.float32, len(self.centre_))
        require_array(self.axes_, np.float32, self.size, len(self.centre_))
        require_array(self.deviations_, np.float32, self.size)
        require((self.deviations_ > 0).all(), "deviations_ > 0", float(self.deviations_.min()))
