"""Labelled images, for training and evaluation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from mediatable.utils.arrays import Int8s

MAX_PICTURES = 20_000
"""The limit for training: the kernel matrix grows with the square of the image count."""
MAX_CONCEPTS = 256
MIN_EXAMPLES = 3


class Box(NamedTuple):
    """The bounding box of an object, in fractions of the image's width and height."""

    concept: int
    left: float
    top: float
    right: float
    bottom: float


@dataclass(frozen=True)
class Dataset:
    """Image paths and their labels."""

    concepts: tuple[str, ...]
    paths: Sequence[bytes]
    targets: Int8s
    """(images, concepts): 1 present, -1 absent, 0 ignored."""
    boxes: Sequence[Sequence[Box]]
    """The bounding boxes in each image; empty if unknown."""
    description: str
    eleven_point: bool = False
    """Whether the protocol uses 11-point average precision instead of the area under the curve."""
    seconds: Sequence[float] = ()
    """The timestamp of each image if any is a video frame; otherwise empty."""

    def subset(self, rows: Sequence[int]) -> Self:
        """Return the data set of the images at `rows`, in that order."""
        paths, boxes = [self.paths[row] for row in rows], [self.boxes[row] for row in rows]
        seconds = [self.seconds[row] for row in rows] if self.seconds else ()
        targets = self.targets[list(rows)]
        return replace(self, paths=paths, boxes=boxes, targets=targets, seconds=seconds)

    def concatenate(self, paths: Sequence[bytes], targets: Int8s, description: str) -> Self:
        """Return this data set followed by the still images at `paths`, which have no boxes."""
        return replace(
            self,
            paths=[*self.paths, *paths],
            targets=np.vstack([self.targets, targets]),
            boxes=[*self.boxes, *[()] * len(paths)],
            description=f"{self.description}, and {description}",
            seconds=[*self.seconds, *[0.0] * len(paths)] if self.seconds else (),
        )
