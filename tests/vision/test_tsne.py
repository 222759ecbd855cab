import numpy as np
import pytest

from mediatable.vision.tsne import PERPLEXITY_RATIO, compute_affinities, compute_repulsion


@pytest.mark.parametrize("deviation", [0.01, 1, 10])
def test_repulsion_matches_pairwise_formula(deviation):
    rng = np.random.default_rng(0)
    points = rng.normal(0, deviation, 1000).astype(np.float32).view(np.complex64)
    offsets = points[:, None] - points
    weights = 1 / (1 + np.abs(offsets) ** 2) - np.eye(len(points))
    expected = (weights**2 * offsets).sum(axis=1) / weights.sum(axis=1).mean()
    assert np.linalg.norm(compute_repulsion(points) - expected) < 0.1 * np.linalg.norm(expected)


def test_affinities_have_requested_perplexity():
    point_count, neighbour_count = 40, 12
    # Each point's neighbours follow it on a ring, so no edge occurs in both directions.
    indices = (np.arange(point_count)[:, None] + 1 + np.arange(neighbour_count)) % point_count
    distances = np.sort(np.random.default_rng(0).random(indices.shape, np.float32))
    upper = compute_affinities(indices, distances).toarray()
    probabilities = 2 * np.take_along_axis(upper + upper.T, indices, axis=1)
    perplexities = np.exp(-(probabilities * np.log(probabilities)).sum(axis=1))
    assert probabilities.sum(axis=1) == pytest.approx(1, rel=1e-4)
    assert perplexities == pytest.approx(PERPLEXITY_RATIO * neighbour_count, rel=1e-3)
