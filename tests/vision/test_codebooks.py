import numpy as np
import pytest

from mediatable.vision.codebook import Codebook
from mediatable.vision.coding import CODES_PER_UNIT, GridPyramid, SoftWeighting
from mediatable.vision.dense_sift import compute_dense_sift
from mediatable.vision.inverted import NO_WORD, WordMatcher
from mediatable.vision.knn import NearestNeighbours
from mediatable.vision.linear_svm import LinearSvm
from mediatable.vision.local_descriptors import Features
from mediatable.vision.nearest import normalize_rows
from mediatable.vision.tree import VocabularyTree


def compute_reference_sift(grey, cell_size, top, left, use_square_root):
    dx, dy = np.zeros((2, *grey.shape))
    dx[1:-1, 1:-1] = grey[1:-1, 2:] - grey[1:-1, :-2]
    dy[1:-1, 1:-1] = grey[2:, 1:-1] - grey[:-2, 1:-1]
    bin_distances = np.abs((np.arctan2(dy, dx)[..., None] * 4 / np.pi - np.arange(8) + 4) % 8 - 4)
    planes = np.hypot(dx, dy)[..., None] * (1 - bin_distances).clip(0)
    vertical_weights, horizontal_weights = (
        (
            cell_size
            - np.abs(np.arange(size) - (start + cell_size // 2 + cell_size * np.arange(4))[:, None])
        ).clip(0)
        for size, start in zip(grey.shape, (top, left), strict=True)
    )
    vector = normalize_rows(
        np.einsum("ay,bx,yxk->abk", vertical_weights, horizontal_weights, planes).ravel()
    ).clip(0, 0.2)
    return normalize_rows(np.sqrt(vector) if use_square_root else vector)


@pytest.mark.parametrize(
    ("cell_size", "step", "use_square_root"),
    [(4, 6, True), (4, 8, False), (3, 5, True), (2, 2, False), (5, 30, True)],
)
def test_dense_sift_matches_reference(cell_size, step, use_square_root):
    grey = np.random.default_rng(0).uniform(0, 255, (46, 53)).astype(np.float32)
    vectors, coordinates = compute_dense_sift(grey, cell_size, step, use_square_root, 1.0)
    corners = [
        (y, x)
        for y in range(0, 47 - 4 * cell_size, step)
        for x in range(0, 54 - 4 * cell_size, step)
    ]
    assert np.allclose(coordinates * (53, 46) - 2 * cell_size, np.flip(corners, axis=1), atol=1e-4)
    expected = [
        compute_reference_sift(grey, cell_size, *corner, use_square_root) for corner in corners
    ]
    assert np.linalg.norm(vectors - expected, axis=1).max() < 0.01


def test_flat_patch_has_zero_descriptor():
    assert (
        np.abs(compute_dense_sift(np.full((20, 20), 9, np.float32), 4, 6, True, 2.0)[0]).max()
        < 1e-6
    )


@pytest.fixture(scope="module")
def vectors():
    return normalize_rows(np.random.default_rng(0).gamma(0.5, size=(600, 128)).astype(np.float32))


def test_each_layer_quantizes_orthogonal_residual(vectors):
    codebook = Codebook(8, layer_count=2).fit(vectors, np.random.default_rng(0))
    first, second = np.split(codebook.centres_, 2)
    for vector, words in zip(vectors[:50], codebook.transform(vectors), strict=False):
        word = first[index := np.linalg.norm(first - vector, axis=1).argmin()]
        residual = vector - (vector @ word) / (word @ word) * word
        assert words.tolist() == [index, 8 + np.linalg.norm(second - residual, axis=1).argmin()]


def test_soft_weights_match_least_squares(vectors):
    codebook = Codebook(8, layer_count=2).fit(vectors, np.random.default_rng(0))
    words, weights = SoftWeighting(2, ridge_penalty=1e-7).transform(vectors[:9], codebook)
    for vector, vector_words, vector_weights in zip(vectors, words, weights, strict=False):
        assert np.allclose(
            vector_weights, np.linalg.lstsq(codebook.centres_[vector_words].T, vector)[0], atol=2e-3
        )


def test_pyramid_sum_pools_counts_and_max_pools_weights():
    features = Features(None, np.array([[0.1, 0.1], [1, 0.3], [0.6, 0.4]], "f"), None)
    words, weights = np.array([[0], [1], [1]]), np.array([[1], [0.5], [1]])
    counts = GridPyramid(2).transform(features, words, None, 2).reshape(5, 2)
    assert counts.tolist() == [[1, 2], [1, 0], [0, 2], [0, 0], [0, 0]]
    pooled = GridPyramid(2).transform(features, words, weights, 2).reshape(5, 2)
    assert np.array_equal(pooled, CODES_PER_UNIT * (counts > 0))


def test_learned_metric_is_invariant_to_warping():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(4000, 128)).astype(np.float32)
    warped_vectors = points + (
        rng.normal(size=points.shape) * np.repeat([1.4, 0.05], [120, 8])
    ).astype("f")
    agreement = {}
    for learn_metrics in (False, True):
        tree = VocabularyTree(3, 2, learn_metrics).fit(points, rng, warped_vectors=warped_vectors)
        assert set(tree.transform(points).ravel()) == set(range(9))
        agreement[learn_metrics] = np.mean(tree.transform(points) == tree.transform(warped_vectors))
    assert agreement[True] > 0.8 > 0.4 > agreement[False]


def test_word_matcher_computes_tf_idf_cosine():
    rng = np.random.default_rng(0)
    word_lists = np.array([rng.permutation(40)[:10] for _ in range(30)], np.uint16)
    word_lists[:5, 7:] = NO_WORD
    has_word = (word_lists[:, :, None] == np.arange(40)).any(axis=1)
    expected = normalize_rows(has_word * np.log(32 / (has_word.sum(axis=0) + 1)))
    assert np.allclose(
        WordMatcher(word_lists[:4], word_lists, [10])(word_lists),
        expected @ expected[:4].T,
        atol=1e-5,
    )


@pytest.fixture(scope="module")
def training_data():
    rng, labels = np.random.default_rng(0), np.arange(90) % 3
    counts = rng.poisson(rng.gamma(4, 0.1, (3, 60))[labels]).astype(np.uint8)
    return counts, np.where(labels[:, None] == np.arange(3), 1, -1).astype(np.int8)


def test_knn_votes_match_scikit_learn(training_data):
    from sklearn.neighbors import KNeighborsClassifier

    (counts, targets), classifier = training_data, NearestNeighbours(3)
    classifier.fit(counts[:60], targets[:60], np.arange(60) % 5)
    expected = KNeighborsClassifier(3, metric="cosine").fit(
        counts[:60], targets[:60].argmax(axis=1)
    )
    votes = np.floor([3 * classifier.decision_function(row) for row in counts[60:]])
    assert np.allclose(votes, 3 * expected.predict_proba(counts[60:]))


def test_linear_svm_matches_scikit_learn(training_data, monkeypatch):
    from sklearn.svm import SVC

    monkeypatch.setattr("mediatable.vision.linear_svm.BLOCK_ROWS", 25)
    (counts, targets), classifier = training_data, LinearSvm(penalty=2)
    classifier.fit(counts[:60], targets[:60], np.arange(60) % 5)
    expected = SVC(C=2, kernel="linear").fit(normalize_rows(counts[:60]), targets[:60, 1])
    decisions = [classifier.decision_function(row)[1] for row in counts[60:]]
    assert np.allclose(
        decisions, expected.decision_function(normalize_rows(counts[60:])), atol=0.01
    )
