"""Fitting principal axes and random-forest vocabularies to labelled images."""

from collections.abc import Iterator, Sequence

import numpy as np

from mediatable.concepts.bag_of_words import BagOfWords
from mediatable.concepts.channels import ForestChannel
from mediatable.concepts.dataset import Box, Dataset
from mediatable.concepts.training.data_loader import DataLoader
from mediatable.utils.arrays import Doubles, Floats, Ints, Pixels, UInt8s
from mediatable.utils.parallel import parallel_map
from mediatable.vision.cells import CELLS_PER_SIDE
from mediatable.vision.descriptors import DescriptorGrid

PROJECTION_IMAGE_COUNT = 500
PROJECTION_SAMPLES_PER_IMAGE = 200
VOCABULARY_SAMPLE_COUNT = 1_000_000


def fit_forests(model: BagOfWords, channels: list[ForestChannel], loader: DataLoader) -> None:
    """Fit the projections and vocabularies of `channels` in place to the images of `loader`."""
    loader.enable_cache()  # Forests and their classifier take three passes.
    trainer = _ForestTrainer(model, channels, loader)
    trainer.fit_projections()
    trainer.fit_vocabularies()


def label_points(x: Doubles, y: Doubles, boxes: Sequence[Box], background: int) -> Ints:
    """Return the class of the smallest of `boxes` around each point (`x`, `y`), or `background`."""
    labels = np.full(len(x), background)
    for box in sorted(boxes, key=lambda box: (box.left - box.right) * (box.bottom - box.top)):
        inside = (box.left <= x) & (x <= box.right)
        labels[inside & (box.top <= y) & (y <= box.bottom)] = box.concept
    return labels


class _ForestTrainer:
    def __init__(
        self, model: BagOfWords, channels: list[ForestChannel], loader: DataLoader
    ) -> None:
        self.model, self.channels, self.loader = model, channels, loader
        self.seed, self.rng, self.progress = loader.seed, loader.rng, loader.progress

    @property
    def dataset(self) -> Dataset:
        """The images that have not failed to decode so far."""
        return self.loader.dataset

    def _sample_grids(
        self, row: int, pixels: Pixels, count: int
    ) -> Iterator[tuple[DescriptorGrid, Ints, Ints]]:
        """Yield each channel's grid, and the rows and columns of up to `count` samples from it."""
        rng, image = np.random.default_rng([self.seed, row]), self.model.prepare_image(pixels)
        for channel in self.channels:
            grid = channel.descriptor.transform(image)
            row_count, column_count = grid.shape
            indices = rng.choice(
                row_count * column_count, min(count, row_count * column_count), replace=False
            )
            yield grid, indices // column_count, indices % column_count

    def fit_projections(self) -> None:
        """Fit the PCA of each channel to descriptors from a sample of the images."""

        def extract_descriptors(row: int, pixels: Pixels) -> list[Floats]:
            samples = self._sample_grids(row, pixels, PROJECTION_SAMPLES_PER_IMAGE)
            return [grid.extract_descriptors(rows, columns) for grid, rows, columns in samples]

        shuffled_rows = self.rng.permutation(len(self.dataset.paths))
        selected_rows = shuffled_rows[:PROJECTION_IMAGE_COUNT].tolist()
        image_samples = list(
            self.loader.map_images(extract_descriptors, "Finding principal axes", selected_rows)
        )

        def fit_projection(index: int) -> None:
            descriptors = np.concatenate([samples[index] for samples in image_samples])
            self.channels[index].projection.fit(descriptors)

        list(parallel_map(fit_projection, range(len(self.channels)), "Fitting PCA", self.progress))

    def _label_descriptors(self, row: int, grid: DescriptorGrid, rows: Ints, columns: Ints) -> Ints:
        background = len(self.dataset.concepts)
        if boxes := self.dataset.boxes[row]:
            _, height, width = grid.cells.shape
            x, y = (columns + CELLS_PER_SIDE / 2) / width, (rows + CELLS_PER_SIDE / 2) / height
            return label_points(x, y, boxes, background)
        positive_classes = np.flatnonzero(self.dataset.targets[row] > 0)
        return np.resize(positive_classes if len(positive_classes) else background, len(rows))

    def fit_vocabularies(self) -> None:
        """Grow the forest of each channel on projected descriptors from all images."""
        channels, image_count = self.channels, len(self.dataset.paths)

        def project_descriptors(row: int, pixels: Pixels) -> list[tuple[UInt8s, Ints]]:
            samples = self._sample_grids(row, pixels, VOCABULARY_SAMPLE_COUNT // image_count)
            return [
                (
                    channel.projection.transform(grid)[:, rows, columns].T,
                    self._label_descriptors(row, grid, rows, columns),
                )
                for channel, (grid, rows, columns) in zip(channels, samples, strict=True)
            ]

        image_samples = list(self.loader.map_images(project_descriptors, "Sampling descriptors"))
        channel_rngs = self.rng.spawn(len(channels))

        def fit_vocabulary(index: int) -> None:
            codes = np.concatenate([samples[index][0] for samples in image_samples]).T
            labels = np.concatenate([samples[index][1] for samples in image_samples])
            channels[index].vocabulary.fit(codes, labels, channel_rngs[index])

        list(
            parallel_map(
                fit_vocabulary, range(len(channels)), "Growing vocabularies", self.progress
            )
        )
