import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score, silhouette_score

from mediatable.vision.clustering import compute_silhouette, find_clusters
from mediatable.vision.nearest import normalize_rows


def generate_blobs(sizes):
    rng, labels = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    points = rng.normal(size=(len(sizes), 32))[labels] + rng.normal(0, 0.4, (len(labels), 32))
    return normalize_rows(points.astype(np.float32)), labels


def test_silhouette_matches_scikit_learn():
    points, labels = generate_blobs([20, 1, 7, 12])
    expected = silhouette_score(points, labels, metric="cosine")
    assert compute_silhouette(points, labels) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("cluster_count", [None, 5])
def test_find_clusters_recovers_unequal_blobs(cluster_count):
    points, labels = generate_blobs([200, 60, 30, 15, 10])
    assert adjusted_rand_score(labels, find_clusters(points, cluster_count)) == 1


def test_automatic_count_has_lower_bound():
    assert find_clusters(generate_blobs([300, 325])[0]).max() + 1 >= 5


@pytest.mark.parametrize("cluster_count", [1, 2, 17, 60])
def test_find_clusters_returns_requested_count(cluster_count):
    labels = find_clusters(generate_blobs([20, 20, 20])[0], cluster_count)
    assert set(labels) == set(range(cluster_count))


@pytest.mark.parametrize("cluster_count", [None, 5])
@pytest.mark.parametrize("distinct_count", [1, 3])
def test_find_clusters_keeps_equal_points_together(distinct_count, cluster_count):
    points = np.repeat(generate_blobs([1] * distinct_count)[0], 30, axis=0)
    labels = find_clusters(points, cluster_count)
    assert len(set(labels)) == distinct_count and not np.ptp(labels.reshape(-1, 30), axis=1).any()
