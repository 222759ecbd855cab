import os

import numpy as np
import pytest

from mediatable.concepts.base import OVERLAY_COLOURS, HeatMap, Prediction
from mediatable.concepts.heat_maps import (
    Attribution,
    compute_heat_map,
    smooth_attribution,
)
from mediatable.concepts.registry import get_model_path
from mediatable.concepts.serialization import load_model
from mediatable.media.base import InputSpec, resize_for_model
from mediatable.media.decode import open_media
from tests.support import SAMPLES


def decode_sample(name, input_spec):
    with open_media(os.fsencode(SAMPLES / f"{name}.jpg")) as media:
        return media.decode_for_model(input_spec)


def assert_parts_sum_to_score(model, pixels, concept_index, expected_method):
    heat_map = compute_heat_map(model, pixels, concept_index)
    expected = float(model.predict(pixels).scores[concept_index])
    assert (heat_map.method, heat_map.score) == (expected_method, expected)
    logit = heat_map.bias + heat_map.contributions.sum(dtype=float)
    assert 1 / (1 + np.exp(-logit)) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(("name", "method"), [("instant", "words"), ("sharp", "cells")])
def test_contributions_and_bias_sum_to_score(require_weights, name, method):
    if name == "sharp":
        require_weights(name)
    model = load_model(get_model_path(name))
    photo = decode_sample("cat", model.input_spec)
    for concept_index in range(len(model.concepts)):
        assert_parts_sum_to_score(model, photo, concept_index, method)
    # A blank image saturates the counts, and a strip is stretched to hold a descriptor.
    for pixels in (np.full_like(photo, 128), photo[:1], photo[:, :1]):
        assert_parts_sum_to_score(model, np.ascontiguousarray(pixels), 7, method)


def test_trained_model_without_global_region_is_decomposed(stripes_model):
    model = load_model(stripes_model)
    assert_parts_sum_to_score(model, decode_sample("cat", model.input_spec), 1, "words")


def test_assigned_bins_reproduce_histogram():
    model = load_model(get_model_path("instant"))
    image = model.prepare_image(decode_sample("cat", model.input_spec))
    for channel in model.channels:
        counts = np.bincount(channel.assign_bins(image).ravel(), minlength=channel.bin_count)
        assert np.array_equal(counts.clip(max=255), channel.compute_histogram(image))


@pytest.mark.parametrize("name", ["instant", "sharp", "clip"])
@pytest.mark.parametrize("cat_index", [0, 1])
def test_peak_is_in_half_with_object(require_weights, name, cat_index):
    if name != "instant":
        require_weights(name)
    model = load_model(get_model_path(name))
    cat = decode_sample("cat", InputSpec(500))
    halves = np.roll([cat, np.full_like(cat, 128)], cat_index, axis=0)
    pixels = resize_for_model(np.hstack(halves), model.input_spec)
    x, _ = compute_heat_map(model, pixels, model.concepts.index("cat")).peak
    assert int(2 * x) == cat_index


class BrightnessModel:
    """A model that is not known to be additive. It scores black 0 and white 1."""

    input_spec = InputSpec(120, colour=False)

    def predict(self, pixels):
        assert (max(pixels.shape), pixels.ndim) == (120, 2)
        return Prediction(np.float32([pixels.mean() / 255]), np.zeros(1, np.int8))


def test_crops_find_region_that_other_model_scores():
    pixels = np.zeros((60, 120), np.uint8)
    pixels[30:50, 20:60] = 255
    heat_map = compute_heat_map(BrightnessModel(), pixels, 0)
    x, y = heat_map.peak
    assert pixels[int(60 * y), int(120 * x)] == 255
    assert_parts_sum_to_score(BrightnessModel(), pixels, 0, "crops")


@pytest.mark.parametrize("shape", [(1, 120), (120, 1), (120, 120)])
@pytest.mark.parametrize("brightness", [0, 255])
def test_crops_of_uniform_image_contribute_nothing(shape, brightness):
    heat_map = compute_heat_map(BrightnessModel(), np.full(shape, brightness, np.uint8), 0)
    assert np.allclose(heat_map.contributions, 0)
    assert np.isfinite(heat_map.bias)


@pytest.mark.parametrize("grid_shape", [(1, 1), (7, 11), (90, 120)])
def test_smoothing_keeps_uniform_grid_uniform(grid_shape):
    attribution = Attribution([np.full(grid_shape, 3 / np.prod(grid_shape))], 0, 0.5, "words")
    contributions = smooth_attribution(attribution, (300, 400, 3), 0.1).contributions
    assert contributions.shape == (48, 64)
    assert np.allclose(contributions, 3 / contributions.size)


def test_overlay_lights_only_positive_cells_and_is_dim_for_low_score():
    heat_map = HeatMap(np.float32([[-1, 0, 2]]), 0, 1, "cells")
    darkest, *_, brightest = map(list, OVERLAY_COLOURS)
    assert heat_map.create_overlay().tolist() == [[darkest, darkest, brightest]]
    assert darkest[0] < heat_map._replace(score=0).create_overlay()[0, 2, 0] < 200
