import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import mediatable
from mediatable.concepts.registry import get_model_path
from mediatable.concepts.serialization import load_model
from mediatable.media.decode import open_media
from mediatable.vision.nearest import normalize_rows
from tests.support import SAMPLES, SHARED_DATA, needs_shared, write_noise_image

REFERENCE = np.load(Path(__file__).with_name("reference.npz"))
"""From timm and transformers, by tools/record_reference.py."""
PHOTOS = [SAMPLES / f"{name}.jpg" for name in REFERENCE["photos"]]


def decode_photos(model):
    images = []
    for photo in PHOTOS:
        with open_media(os.fsencode(photo)) as media_file:
            images.append(media_file.decode_for_model(model.input_spec))
    return images


def test_mobilenet_matches_timm(require_weights):
    require_weights("sharp")
    model = load_model(get_model_path("sharp"))
    model.cell_count = 64  # At 64 cells, a 256x256 input is not resized.
    features = [
        model.compute_image_features(np.array(Image.open(photo))[:256, :256]) for photo in PHOTOS
    ]
    assert np.allclose(features, normalize_rows(REFERENCE["mobilenet"]), atol=1e-3)


@pytest.mark.parametrize(
    ("name", "network", "min_image_cosine", "min_text_cosine"),
    # `clip` merges image tokens as well as quantising, and its text encoder is float32.
    [("clip", "clip", 0.88, 0.9999), ("text", "siglip", 0.93, 0.93)],
)
def test_dual_encoder_matches_transformers(
    require_weights, name, network, min_image_cosine, min_text_cosine
):
    require_weights(name)
    model = load_model(get_model_path(name))
    image_features = [model.compute_image_features(pixels) for pixels in decode_photos(model)]
    text_features = [model.compute_text_features(str(phrase)) for phrase in REFERENCE["phrases"]]
    assert (image_features * REFERENCE[f"{network}_pictures"]).sum(axis=1).min() > min_image_cosine
    assert (text_features * REFERENCE[f"{network}_phrases"]).sum(axis=1).min() > min_text_cosine


@pytest.mark.parametrize("name", ["instant", "sharp", "clip"])
def test_predict_batch_agrees_with_predict(require_weights, name):
    if name != "instant":
        require_weights(name)
    model = load_model(get_model_path(name))
    images = decode_photos(model)
    assert model.predict_batch([]) == []
    for pixels, actual in zip(images, model.predict_batch(images), strict=True):
        expected = model.predict(pixels)
        signatures = normalize_rows(np.array([actual.signature, expected.signature], np.float32))
        assert np.allclose(actual.scores, expected.scores, atol=0.2)
        assert signatures[0] @ signatures[1] > 0.85


@pytest.mark.parametrize("name", ["sharp", "clip", "text"])
def test_networks_score_unusual_images_without_telemetry(require_weights, tmp_path, name):
    require_weights(name)
    for size in ((1, 1), (10_000, 3)):
        write_noise_image(tmp_path / f"{size[0]}.png", size=size)
    Image.open(SAMPLES / "cat.jpg").convert("L").save(tmp_path / "grey.jpg")
    results = list(mediatable.score(tmp_path, name))
    assert all(np.isfinite(result.values).sum() == 20 for result in results)
    assert all(0 < result.signature.nbytes <= 1024 for result in results)
    assert max(results[2].scores, key=results[2].scores.get) == "cat"
    assert not os.listdir(os.environ["XDG_CACHE_HOME"])  # ONNX Runtime queues telemetry here.


@needs_shared
def test_sharp_reaches_expected_mean_average_precision(require_weights):
    require_weights("sharp")
    assert mediatable.evaluate(SHARED_DATA / "voc-sample", "sharp").mean_average_precision > 0.8
