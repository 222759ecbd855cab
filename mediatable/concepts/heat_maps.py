"""Heat maps: how much each part of an image raises or lowers the score of a concept."""

from typing import NamedTuple

import numpy as np

from mediatable.concepts.bag_of_words import BagOfWords
from mediatable.concepts.base import HeatMap, Model
from mediatable.concepts.channels import ForestChannel
from mediatable.concepts.networks import MobileNetModel
from mediatable.media.base import resize_for_model
from mediatable.utils.arrays import Doubles, Pixels
from mediatable.vision.cells import CELLS_PER_SIDE
from mediatable.vision.svm import IntersectionSvm

MAP_SIZE = 64
"""The number of cells along the longer side of a heat map."""
SMOOTHING_BY_METHOD = {"words": 0.06, "cells": 0.04, "crops": 0.04}
"""The Gaussian's deviation, as a fraction of the longer side; chosen by `benchmarks.heat_maps`."""
CROP_GRID_SIZE = 6
CROP_CELLS = 2
"""A crop is this many cells wide and high, and one starts at each cell where it fits."""
MIN_PROBABILITY = 1e-7
"""Scores are float32, so one nearer to 1 than this has no finite log-odds."""


class Attribution(NamedTuple):
    """The unsmoothed contributions to a score, in log-odds. Other fields are as in `HeatMap`."""

    grids: list[Doubles]
    """One or more (rows, columns) grids, each of which spans the image."""
    bias: float
    score: float
    method: str


def compute_heat_map(model: Model, pixels: Pixels, concept_index: int) -> HeatMap:
    """Return the heat map of `model.concepts[concept_index]` in `pixels`, which `predict` takes."""
    attribution = compute_attribution(model, pixels, concept_index)
    return smooth_attribution(attribution, pixels.shape, SMOOTHING_BY_METHOD[attribution.method])


def compute_attribution(model: Model, pixels: Pixels, concept_index: int) -> Attribution:
    """Decompose the score of `concept_index` exactly if `model` is additive, else score crops."""
    score = float(model.predict(pixels).scores[concept_index])
    if isinstance(model, MobileNetModel):
        features = model.compute_cell_features(pixels)
        # Centring makes a cell's sign relative to the average image.
        weights, centre = model.heads.weights_[concept_index], model.whitening.centre_
        offset = float(weights @ centre)
        decisions = np.asarray(features @ weights, float)
        grids, method = [decisions - offset / decisions.size], "cells"
        bias = model.heads.biases_[concept_index] + offset
    elif (
        isinstance(model, BagOfWords)
        and isinstance(model.classifier, IntersectionSvm)
        and all(isinstance(channel, ForestChannel) for channel in model.channels)
    ):
        grids, method = _attribute_to_words(model, pixels, concept_index), "words"
        bias = model.classifier.biases_[concept_index]
    else:
        grid = _attribute_to_crops(model, pixels, concept_index)
        return Attribution([grid], _compute_logit(score), score, "crops")
    slope = model.calibration.slopes_[concept_index]
    bias = float(model.calibration.biases_[concept_index] + slope * bias)
    return Attribution([slope * grid for grid in grids], bias, score, method)


def _attribute_to_words(model: BagOfWords, pixels: Pixels, concept_index: int) -> list[Doubles]:
    """Return a grid for each channel. A bin's term is shared equally by the words counted in it."""
    assert isinstance(model.classifier, IntersectionSvm)
    terms = model.classifier.compute_bin_terms(model.compute_histogram(pixels), concept_index)
    image, grids = model.prepare_image(pixels), []
    for channel in model.channels:
        assert isinstance(channel, ForestChannel)
        channel_terms, terms = np.split(terms, [channel.bin_count])
        bins = channel.assign_bins(image)
        descriptor_terms = (channel_terms[bins] / np.bincount(bins.ravel())[bins]).sum(axis=(0, 1))
        grids.append(_spread_over_cells(descriptor_terms, CELLS_PER_SIDE))
    return grids


def _spread_over_cells(grid: Doubles, size: int) -> Doubles:
    """Share each value of `grid` equally by the `size` x `size` cells that start at its index."""
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(grid, size - 1), (size, size))
    cells: Doubles = windows.mean(axis=(2, 3))
    return cells


def _attribute_to_crops(model: Model, pixels: Pixels, concept_index: int) -> Doubles:
    """Score overlapping crops alone, and return how far each cell's crops exceed the average.

    This is an estimate for any model, and not a decomposition: the cells sum to zero.
    """
    height, width = pixels.shape[:2]
    input_spec = model.input_spec._replace(colour=True)  # `pixels` is already grey if it must be.
    logits = np.empty((CROP_GRID_SIZE - CROP_CELLS + 1,) * 2)
    for row, column in np.ndindex(logits.shape):
        crop = pixels[_get_crop_slice(row, height), _get_crop_slice(column, width)]
        prediction = model.predict(resize_for_model(np.ascontiguousarray(crop), input_spec))
        logits[row, column] = _compute_logit(float(prediction.scores[concept_index]))
    return _spread_over_cells(logits - logits.mean(), CROP_CELLS) / CROP_GRID_SIZE**2


def _get_crop_slice(index: int, length: int) -> slice:
    """Return the pixels, at least one of `length`, of the crop that starts at the cell `index`."""
    return slice(
        index * length // CROP_GRID_SIZE, -(-(index + CROP_CELLS) * length // CROP_GRID_SIZE)
    )


def _compute_logit(probability: float) -> float:
    probability = min(max(probability, np.finfo(np.float32).tiny.item()), 1 - MIN_PROBABILITY)
    return float(np.log(probability / (1 - probability)))


def smooth_attribution(
    attribution: Attribution, image_shape: tuple[int, ...], smoothing: float
) -> HeatMap:
    """Resample the grids of `attribution` to the aspect ratio of `image_shape`, keeping their sum.

    `smoothing` is as in `SMOOTHING_BY_METHOD`.
    """
    row_count, column_count = (
        max(1, round(MAP_SIZE * length / max(image_shape[:2]))) for length in image_shape[:2]
    )
    deviation = smoothing * MAP_SIZE
    contributions = sum(
        _create_resampling_matrix(grid.shape[0], row_count, deviation)
        @ grid
        @ _create_resampling_matrix(grid.shape[1], column_count, deviation).T
        for grid in attribution.grids
    )
    return HeatMap(
        np.asarray(contributions, np.float32),
        attribution.bias,
        attribution.score,
        attribution.method,
    )


def _create_resampling_matrix(input_count: int, output_count: int, deviation: float) -> Doubles:
    """Return (output_count, input_count) weights, of which each column sums to 1.

    Each input cell is spread over the output cells that it overlaps, and then blurred by a Gaussian
    of `deviation` output cells that is reflected at the edges, so a uniform input stays uniform.
    """
    edges, starts = np.linspace(0, output_count, input_count + 1), np.arange(output_count)[:, None]
    overlaps = np.diff((edges - starts).clip(0, 1), axis=1)
    frequencies = np.pi * np.arange(output_count) / output_count
    basis = np.cos((starts + 0.5) * frequencies)  # The DCT-II diagonalises a reflected filter.
    basis /= np.linalg.norm(basis, axis=0)
    blur = basis * np.exp(-0.5 * (deviation * frequencies) ** 2) @ basis.T
    matrix: Doubles = blur @ (overlaps / overlaps.sum(axis=0))
    return matrix
