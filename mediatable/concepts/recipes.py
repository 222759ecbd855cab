"""Recipes: named, untrained models."""

import pkgutil
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from mediatable.concepts.bag_of_words import BagOfWords
from mediatable.concepts.channels import CodebookChannel, ForestChannel
from mediatable.concepts.dual_encoders import ClipModel, SiglipModel
from mediatable.concepts.networks import MobileNetModel, NetworkModel
from mediatable.concepts.registry import MODEL_SPECS
from mediatable.errors import MediaTableError
from mediatable.vision.classifier import Classifier
from mediatable.vision.codebook import Codebook
from mediatable.vision.coding import Coding, GridPyramid, ImagePyramid, SoftWeighting
from mediatable.vision.descriptors import DenseColour, DenseSurf, Descriptor
from mediatable.vision.forest import ForestVocabulary
from mediatable.vision.knn import NearestNeighbours
from mediatable.vision.linear_svm import LinearSvm
from mediatable.vision.local_descriptors import DenseSift, KeypointSift
from mediatable.vision.pca import SeparablePca
from mediatable.vision.pyramid import BandPyramid
from mediatable.vision.sketch import WordListSketch
from mediatable.vision.svm import IntersectionSvm
from mediatable.vision.tree import VocabularyTree
from mediatable.vision.whitening import HalfWhitening


def create_paper_recipe() -> BagOfWords:
    """Return the pipeline of Uijlings and others, "Instant Bag-of-Words served on a Laptop"."""
    vocabulary = ForestVocabulary(tree_count=4, depth=10)
    return BagOfWords(
        (ForestChannel(DenseSurf(cell_size=6), SeparablePca(40), vocabulary, BandPyramid(3)),)
    )


def create_instant_recipe() -> BagOfWords:
    """Return the paper's pipeline at half size and three scales, with a separate colour forest.

    Finer cells, deeper trees and a higher penalty would each rank slightly better, but are slower,
    and increase the difference between the scores of a photo and of its resized copy.
    """

    def create_channel(
        descriptor: Descriptor, component_count: int, tree_count: int
    ) -> ForestChannel:
        vocabulary = ForestVocabulary(tree_count, depth=9)
        pooling = BandPyramid(band_count=3, include_global=True)
        return ForestChannel(descriptor, SeparablePca(component_count), vocabulary, pooling)

    def create_surf_channel(
        cell_size: int, octave: int, response_offset: float, tree_count: int
    ) -> ForestChannel:
        descriptor = DenseSurf(
            cell_size, octave, orientation_count=8, blur=True, response_offset=response_offset
        )
        return create_channel(descriptor, component_count=40, tree_count=tree_count)

    channels = (
        create_surf_channel(cell_size=4, octave=0, response_offset=8.0, tree_count=12),
        create_surf_channel(cell_size=7, octave=0, response_offset=5.0, tree_count=12),
        create_surf_channel(cell_size=4, octave=1, response_offset=3.0, tree_count=16),
        create_channel(DenseColour(cell_size=5), component_count=24, tree_count=5),
    )
    return BagOfWords(channels, IntersectionSvm(penalty=0.4), halved=True)


def create_sharp_recipe() -> MobileNetModel:
    """Return MobileNet at about 320×256 pixels.

    It finds more small objects at that size than at its native 224×224.
    """
    return MobileNetModel(HalfWhitening(256), cell_count=80)


def create_clip_recipe() -> ClipModel:
    """Return CLIP. Signatures keep all 512 axes, because a text query may lie along any."""
    return ClipModel(HalfWhitening(512))


def create_text_recipe() -> SiglipModel:
    """Return SigLIP. Signatures keep all 768 axes, because a text query may lie along any."""
    return SiglipModel(HalfWhitening(768))


def _create_codebook_recipe(
    channel: CodebookChannel, classifier: Classifier, max_size_pixels: int = 300
) -> BagOfWords:
    return BagOfWords(
        (channel,), classifier, max_size_pixels=max_size_pixels, augment_with_mirror=False
    )


def create_keypoints_recipe() -> BagOfWords:
    """Return RootSIFT at keypoints, with a linear SVM."""
    channel = CodebookChannel(KeypointSift(), Codebook(1000), Coding(), GridPyramid(1))
    return _create_codebook_recipe(channel, LinearSvm(penalty=1.0, hellinger=True))


def create_knn_recipe() -> BagOfWords:
    """Return SIFT at keypoints, with a nearest-neighbour classifier."""
    channel = CodebookChannel(
        KeypointSift(use_square_root=False), Codebook(1000), Coding(), GridPyramid(1)
    )
    return _create_codebook_recipe(channel, NearestNeighbours(k=0))


def create_pyramid_recipe(layer_count: int = 1) -> BagOfWords:
    """Return the spatial pyramid of Lazebnik, Schmid and Ponce, with `layer_count` layers.

    The intersection of concatenated histograms is the sum of the layers' kernels.
    """
    channel = CodebookChannel(DenseSift(), Codebook(1024, layer_count), Coding(), GridPyramid(3))
    return _create_codebook_recipe(channel, IntersectionSvm(penalty=10.0))


def create_soft_weighting_recipe(layer_count: int, neighbour_count: int) -> BagOfWords:
    """Return a codebook of `layer_count` layers, weighting `neighbour_count` words from each."""
    coding = SoftWeighting(neighbour_count)
    channel = CodebookChannel(DenseSift(), Codebook(1024, layer_count), coding, GridPyramid(3))
    return _create_codebook_recipe(channel, LinearSvm())


def create_tree_recipe(learn_metrics: bool = False) -> BagOfWords:
    """Return a vocabulary tree, with a metric at each node if `learn_metrics`."""
    vocabulary = VocabularyTree(learn_metrics=learn_metrics)
    channel = CodebookChannel(
        KeypointSift(use_square_root=False), vocabulary, Coding(), ImagePyramid()
    )
    return replace(
        _create_codebook_recipe(channel, NearestNeighbours(0, use_idf=True), 500),
        sketch=WordListSketch(),
    )


Recipe = BagOfWords | NetworkModel
RECIPES: dict[str, Callable[[], Recipe]] = {
    **{name: pkgutil.resolve_name(spec.recipe_factory) for name, spec in MODEL_SPECS.items()},
    "paper": create_paper_recipe,
    "keypoints": create_keypoints_recipe,
    "pyramid": create_pyramid_recipe,
    "knn": create_knn_recipe,
    "moc-hqkf": partial(create_pyramid_recipe, layer_count=3),
    "moc-sw": partial(create_soft_weighting_recipe, layer_count=3, neighbour_count=1),
    "moc-swnn": partial(create_soft_weighting_recipe, layer_count=2, neighbour_count=2),
    "tree": create_tree_recipe,
    "hssc": partial(create_tree_recipe, learn_metrics=True),
}


def create_recipe(name: str) -> Recipe:
    """Return a new untrained model for the recipe `name`, or raise MediaTableError."""
    if name not in RECIPES:
        raise MediaTableError(f"There is no recipe “{name}”. Choose from: {', '.join(RECIPES)}.")
    return RECIPES[name]()
