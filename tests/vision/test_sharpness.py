import cv2
import numpy as np
import pytest

from mediatable.vision.sharpness import compute_sharpness
from tests.support import SAMPLES

SCENE = cv2.imread(SAMPLES / "palace.jpg", cv2.IMREAD_GRAYSCALE)


def add_noise(pixels, level):
    noise = np.random.default_rng(0).normal(0, level, pixels.shape)
    return (pixels + noise).round().clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("kernel", [np.ones((1, 3)), np.ones((3, 1)), np.eye(3), np.eye(3)[::-1]])
def test_shake_in_any_direction_lowers_sharpness_despite_noise(kernel):
    shaken = cv2.filter2D(SCENE, -1, kernel / kernel.sum())
    assert compute_sharpness(add_noise(shaken, 8)) < 0.95 * compute_sharpness(SCENE)


def test_exposure_and_rotation_barely_matter():
    for pixels in (SCENE // 2, np.rot90(SCENE).copy()):
        assert compute_sharpness(pixels) == pytest.approx(compute_sharpness(SCENE), rel=0.04)


def test_noise_alone_is_not_sharp():
    assert compute_sharpness(add_noise(np.full((400, 600), 128), 3)) < compute_sharpness(SCENE) / 2


@pytest.mark.parametrize("shape", [(1, 1), (31, 500), (32, 32), (33, 2000), (1200, 1001)])
def test_blank_picture_of_any_size_has_none(shape):
    assert compute_sharpness(np.full(shape, 200, np.uint8)) == 0
