"""Channels: one type of descriptor, and the stages that turn it into a histogram."""

from dataclasses import dataclass, field
from typing import Any

from mediatable.utils.arrays import Ints, UInt8s
from mediatable.vision.codebook import Codebook, Vocabulary
from mediatable.vision.coding import Coding, Pooling, SoftWeighting
from mediatable.vision.descriptors import Descriptor, ImageOctaves
from mediatable.vision.estimator import Estimator, require, store_as
from mediatable.vision.forest import ForestVocabulary
from mediatable.vision.local_descriptors import Features, LocalDescriptor
from mediatable.vision.pca import SeparablePca
from mediatable.vision.pyramid import BandPyramid


@dataclass
class Channel(Estimator):
    """A descriptor and the stages that quantise and pool it."""

    descriptor: Any = field(metadata=store_as("descriptor"))

    @property
    def bin_count(self) -> int:
        """The length of the histogram."""
        raise NotImplementedError

    def compute_histogram(self, image: ImageOctaves) -> UInt8s:
        """Return the (bin_count,) histogram of `image`."""
        raise NotImplementedError


@dataclass
class ForestChannel(Channel, part="channel"):
    """The fast channel, whose stages work on planes of cells and never materialise descriptors."""

    descriptor: Descriptor = field(metadata=store_as("descriptor"))
    projection: SeparablePca = field(metadata=store_as("projection"))
    vocabulary: ForestVocabulary = field(metadata=store_as("vocabulary"))
    pooling: BandPyramid = field(metadata=store_as("pooling"))

    @property
    def bin_count(self) -> int:
        """One bin for each tree, leaf and region."""
        return self.vocabulary.tree_count * self.vocabulary.leaf_count * self.pooling.region_count

    def compute_histogram(self, image: ImageOctaves) -> UInt8s:
        """Return the (bin_count,) word counts of `image`."""
        grid = self.descriptor.transform(image)
        words = self.vocabulary.transform(self.projection.transform(grid))
        return self.pooling.transform(words, grid.shape[1], self.vocabulary.leaf_count)

    def assign_bins(self, image: ImageOctaves) -> Ints:
        """Return the bins of each descriptor of `image`, as `BandPyramid.assign_bins` does."""
        grid = self.descriptor.transform(image)
        words = self.vocabulary.transform(self.projection.transform(grid))
        return self.pooling.assign_bins(words[:, :, : grid.shape[1]], self.vocabulary.leaf_count)

    def validate(self) -> None:
        """Raise ValueError if a field is out of range or inconsistent with another."""
        expected, actual = self.descriptor.channel_count, len(self.projection.channel_axes_)
        require(actual == expected, f"a projection of {expected} channels", actual)
        expected, actual = self.projection.component_count, self.vocabulary.used_dimension_count
        require(actual <= expected, f"a vocabulary on at most {expected} dimensions", actual)


@dataclass
class CodebookChannel(Channel, part="codebook-channel"):
    """A channel that quantises local descriptors with a k-means vocabulary."""

    descriptor: LocalDescriptor = field(metadata=store_as("descriptor"))
    vocabulary: Vocabulary = field(metadata=store_as("vocabulary"))
    coding: Coding = field(metadata=store_as("coding"))
    pooling: Pooling = field(metadata=store_as("pooling"))

    @property
    def bin_count(self) -> int:
        """One bin for each word and region."""
        return self.vocabulary.size * self.pooling.region_count

    def compute_histogram(self, image: ImageOctaves) -> UInt8s:
        """Return the (bin_count,) pooled words of `image`."""
        return self.pool_features(self.descriptor.transform(image))

    def pool_features(self, features: Features) -> UInt8s:
        """Code `features`, and pool them into a (bin_count,) histogram."""
        words, weights = self.coding.transform(features.vectors, self.vocabulary)
        return self.pooling.transform(features, words, weights, self.vocabulary.size)

    def validate(self) -> None:
        """Raise ValueError if a field is out of range or inconsistent with another."""
        require(
            not isinstance(self.coding, SoftWeighting) or isinstance(self.vocabulary, Codebook),
            "a codebook vocabulary for soft weighting",
            self.vocabulary.part_name,
        )
