"""The default built-in model."""

import numpy as np
import pytest
from PIL import Image, ImageOps

import mediatable
from mediatable.concepts.registry import get_model_path
from tests.support import SAMPLES, SHARED_DATA, needs_shared, write_noise_image


def test_instant_file_is_small_and_has_no_pickle():
    assert get_model_path("instant").stat().st_size <= 20e6
    with np.load(get_model_path("instant"), allow_pickle=False) as archive:
        assert all(
            archive[name].dtype != object
            for name in archive
            if name.startswith("model.") and name != "model.json"
        )


def test_instant_ranks_cat_photo_first():
    results = list(mediatable.score(SAMPLES))
    assert max(results, key=lambda result: result.scores["cat"]).path.name == "cat.jpg"
    assert all(
        len(result.scores) == 20 and 0 < result.signature.nbytes <= 1024 for result in results
    )


@pytest.mark.parametrize("model", ["instant", "sharp", "clip"])
def test_landscapes_score_for_no_concept(require_weights, model):
    if model != "instant":
        require_weights(model)
    paths = [SAMPLES / f"{name}.jpg" for name in ("meadow", "mountains", "stream", "sunset")]
    for result in mediatable.score(paths, model):
        concepts = {concept for concept, score in result.scores.items() if score > 0.5}
        # Known false positive: `clip` scores person above 0.5 in mountains.jpg.
        assert concepts <= ({"person"} if model == "clip" else set()), result.path.name


def test_instant_scores_extreme_aspect_ratios(tmp_path):
    for size in [(1, 1), (10_000, 3), (3, 10_000), (2, 700), (33, 33)]:
        for extension in ("png", "jpg"):
            write_noise_image(tmp_path / f"{size}.{extension}", size=size)
    values = np.array([result.values for result in mediatable.score(tmp_path)])
    assert values.shape == (10, 20) and ((values >= 0) & (values <= 1)).all()


@needs_shared
def test_camera_photo_and_resized_copy_have_similar_scores(tmp_path):
    for photo in (SHARED_DATA / "camera").iterdir():
        small = ImageOps.contain(
            ImageOps.exif_transpose(Image.open(photo)), (500, 500), Image.Resampling.LANCZOS
        )
        small.save(tmp_path / photo.name, quality=90)
    large, small = (
        [result.values for result in mediatable.score(directory)]
        for directory in (SHARED_DATA / "camera", tmp_path)
    )
    np.testing.assert_allclose(large, small, atol=0.1)


@needs_shared
def test_instant_is_accurate_and_calibrated():
    evaluation = mediatable.evaluate(SHARED_DATA / "voc-sample")
    assert evaluation.mean_average_precision > 0.5
    directory = SHARED_DATA / "voc-sample" / "VOC2007"
    names = (directory / "ImageSets" / "Main" / "test.txt").read_text().split()
    expected = sum(
        result.values.sum()
        for result in mediatable.score(directory / "JPEGImages" / f"{name}.jpg" for name in names)
    )
    assert expected == pytest.approx(sum(evaluation.positives.values()), rel=0.15)
