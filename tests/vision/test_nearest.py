import numpy as np

from mediatable.vision.nearest import find_nearest_centres, fit_k_means
from mediatable.vision.whitening import HalfWhitening


def test_nearest_centres_match_sorted_distances():
    points, centres = np.split(np.random.default_rng(0).normal(size=(3500, 6)).astype("f"), [500])
    distances = np.linalg.norm(points[:, None] - centres, axis=2)
    assert np.array_equal(
        find_nearest_centres(points, centres, 3), distances.argsort(axis=1)[:, :3]
    )


def test_k_means_converges_to_cluster_means():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(300, 2)).astype("f")
    centres = fit_k_means(points, 4, rng, iteration_count=60)
    labels = find_nearest_centres(points, centres)[:, 0]
    assert np.allclose(
        centres, [points[labels == index].mean(axis=0) for index in range(4)], atol=1e-5
    )


def test_projected_direction_preserves_dot_products():
    rng = np.random.default_rng(0)
    features = (rng.normal(size=(400, 12)) * np.linspace(1, 3, 12) + 5).astype("f")
    whitening, direction = HalfWhitening(12).fit(features), rng.normal(size=12).astype("f")
    actual = [whitening.transform(row) @ whitening.project_direction(direction) for row in features]
    expected = (features - features.mean(axis=0)) @ direction
    assert np.abs(actual - expected).mean() < 0.02 * expected.std()
