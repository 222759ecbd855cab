"""Recognition of edited pictures from their stored appearance."""

import itertools
import math
from functools import cache

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont, ImageOps

from mediatable.vision.appearance import APPEARANCE_BYTES, compute_appearance, matches_appearance
from tests.support import SAMPLES
from tests.support.edits import EDITS, apply_random_edit, crop_image

SAMPLE_NAMES = sorted(path.stem for path in SAMPLES.glob("*.jpg"))


@cache
def load_sample(name: str) -> Image.Image:
    with Image.open(SAMPLES / f"{name}.jpg") as image:
        return image.convert("RGB")


def matches_image(old: Image.Image, new: Image.Image, stored_size: int = 250) -> bool:
    appearance = compute_appearance(np.asarray(ImageOps.contain(old, (stored_size, stored_size))))
    pixels = np.asarray(ImageOps.contain(new, (500, 500)).convert("L"))
    return matches_appearance(appearance, old.width / old.height, pixels)


def draw_receipt(seed: int) -> Image.Image:
    rng = np.random.default_rng(seed)
    image = Image.new("RGB", (480, 1000), "white")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(24)
    draw.rectangle((0, 0, 480, 100), "navy")
    draw.ellipse((170, 150, 310, 290), "green")
    draw.text((160, 320), f"{rng.uniform(100, 999):.2f}", "black", ImageFont.load_default(48))
    for top in range(440, 760, 80):
        draw.text((30, top), "Reference", "grey", font)
        draw.text((220, top), str(rng.integers(10**8, 10**9)), "black", font)
    return image


def draw_sky(
    seed: int, horizon_contrast: int = 0, gradient: int = 60, disc_radius: int = 0
) -> Image.Image:
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[:375, :500]
    levels = 100 + gradient * y / 375 - horizon_contrast * (y > 200 + 20 * seed)
    levels += 80 * (np.hypot(x - 200 - 40 * seed, y - 150) < disc_radius)
    return Image.fromarray((levels + rng.normal(0, 2, levels.shape)).astype(np.uint8))


@pytest.mark.parametrize(
    "shape", [(1, 1), (1, 1, 3), (1, 1000, 3), (1000, 2), (224, 224, 3), (750, 1000, 3)]
)
def test_black_picture_of_any_shape_has_nonzero_appearance_and_no_match(shape):
    pixels = np.zeros(shape, np.uint8)
    appearance = compute_appearance(pixels)
    assert len(appearance) == APPEARANCE_BYTES
    assert any(appearance)
    assert not matches_appearance(appearance, shape[1] / shape[0], pixels)


@pytest.mark.parametrize("shape", [(1, 1), (1, 500), (500, 3), (20, 500)])
def test_sliver_and_photo_do_not_match(shape):
    sliver = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    photo = np.asarray(load_sample("cat"))
    assert not matches_appearance(compute_appearance(sliver), shape[1] / shape[0], photo)
    assert not matches_appearance(compute_appearance(photo), 1.5, sliver)


def test_appearance_is_independent_of_memory_layout():
    view = np.asarray(load_sample("cat"))[::-1, ::2]
    assert compute_appearance(view) == compute_appearance(view.copy())


@pytest.mark.parametrize("edit_name", EDITS)
def test_single_edit_matches(edit_name):
    rng = np.random.default_rng(0)
    for name, stored_size in (("cat", 250), ("dogs", 500), ("palace", 1000)):
        image = load_sample(name)
        assert matches_image(image, EDITS[edit_name](image, rng), stored_size), name


@pytest.mark.parametrize("name", SAMPLE_NAMES)
def test_combined_edits_match(name):
    rng = np.random.default_rng(SAMPLE_NAMES.index(name))
    for _ in range(3):
        edited, description = apply_random_edit(load_sample(name), rng)
        assert matches_image(load_sample(name), edited), description


@pytest.mark.parametrize("method", Image.Transpose)
def test_crop_and_its_reversal_match_in_every_orientation(method):
    image = load_sample("coffee")
    cropped = crop_image(image, np.random.default_rng(method), (0.5, 0.7)).transpose(method)
    assert matches_image(image, cropped)
    assert matches_image(cropped, image)


def test_appearance_of_squashed_model_input_matches_crop():
    image = load_sample("dogs")
    appearance = compute_appearance(np.asarray(image.resize((224, 224))))
    cropped = crop_image(image, np.random.default_rng(0))
    assert matches_appearance(appearance, image.width / image.height, np.asarray(cropped))


def test_different_photos_do_not_match():
    pairs = itertools.combinations(SAMPLE_NAMES[5:], 2)
    assert [pair for pair in pairs if matches_image(*map(load_sample, pair))] == []


def test_pictures_that_share_only_horizontal_bands_do_not_match():
    rng = np.random.default_rng(0)
    bands = rng.uniform(60, 200, (32, 1))
    first, second = (
        Image.fromarray((bands + rng.normal(0, 6, (32, 32))).astype(np.uint8)).resize((500, 375))
        for _ in range(2)
    )
    assert matches_image(first, first)
    assert not matches_image(first, second)


def test_same_scene_with_another_subject_does_not_match():
    scene = load_sample("mountains")
    changed = scene.copy()
    changed.paste(load_sample("astronaut").resize((90, 120)), (200, 80))
    assert not matches_image(scene, changed)


@pytest.mark.parametrize(
    "options", [{}, {"gradient": 0}, {"horizon_contrast": 60}, {"disc_radius": 15}]
)
def test_nearly_featureless_pictures_do_not_match(options):
    assert not matches_image(draw_sky(0, **options), draw_sky(1, **options))


@pytest.mark.parametrize("seed", range(3))
def test_receipt_matches_its_recompression_but_not_another_on_its_template(seed):
    receipt = draw_receipt(seed)
    assert matches_image(receipt, EDITS["recompress"](receipt, np.random.default_rng(seed)))
    assert not matches_image(receipt, draw_receipt(seed + 1))


@pytest.mark.parametrize("aspect_ratio", [0, -1, math.nan, math.inf])
def test_invalid_aspect_ratio_does_not_match(aspect_ratio):
    pixels = np.asarray(load_sample("cat"))
    assert not matches_appearance(compute_appearance(pixels), aspect_ratio, pixels)


def test_missing_appearance_does_not_match():
    assert not matches_appearance(bytes(APPEARANCE_BYTES), 1.5, np.asarray(load_sample("cat")))


def test_appearance_of_wrong_length_raises_value_error():
    with pytest.raises(ValueError, match="appearance has 3 bytes, expected 1024"):
        matches_appearance(b"abc", 1.5, np.asarray(load_sample("cat")))


def test_random_edit_is_determined_by_seed():
    first, second, third = (
        apply_random_edit(load_sample("cat"), np.random.default_rng(seed)) for seed in (1, 1, 2)
    )
    assert first == second
    assert first != third
