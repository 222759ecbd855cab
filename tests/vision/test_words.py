import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mediatable.vision.forest import ForestVocabulary
from mediatable.vision.pyramid import BandPyramid
from mediatable.vision.sketch import CountSketch
from mediatable.vision.tree_growing import grow_tree


def find_reference_leaf(splits, descriptor):
    node = 1
    while node < len(splits):
        axis, threshold = divmod(int(splits[node]), 256)
        node = 2 * node + int(descriptor[axis] > threshold)
    return node - len(splits)


@given(st.integers(1, 11), st.integers(1, 700))
def test_forest_traversal_matches_reference(depth, count):
    rng = np.random.default_rng(count)
    training_codes = rng.integers(256, size=(12, 3000), dtype=np.uint8)
    forest = ForestVocabulary(2, depth).fit(training_codes, rng.integers(4, size=3000), rng)
    codes = rng.integers(256, size=(12, count), dtype=np.uint8)
    expected = [
        [find_reference_leaf(tree, descriptor) for descriptor in codes.T] for tree in forest.splits_
    ]
    assert forest.transform(codes).tolist() == expected


def grow_reference_tree(codes, labels, draws, splits, node=1):
    def compute_purity(split):
        goes_right = codes[split >> 8] > split & 0xFF
        counts = [np.bincount(labels[mask]) for mask in (~goes_right, goes_right)]
        return sum(n * np.log(n / child.sum()) for child in counts for n in child if n)

    if node < len(splits) and len(labels):
        axes, samples = (draws[node] * codes.shape).astype(int).T
        splits[node] = split = max(axes << 8 | codes[axes, samples], key=compute_purity)
        goes_right = codes[split >> 8] > split & 0xFF
        for child, mask in enumerate((~goes_right, goes_right), 2 * node):
            grow_reference_tree(codes[:, mask], labels[mask], draws, splits, child)


@pytest.mark.parametrize("candidate_count", [3, 8, 19])
def test_grown_tree_matches_reference(candidate_count):
    rng = np.random.default_rng(candidate_count)
    codes = rng.integers(256, size=(12, 5000), dtype=np.uint8)
    labels, draws = rng.integers(5, size=5000), rng.random((16, candidate_count, 2))
    expected = np.full(16, 0xFF)
    grow_reference_tree(codes, labels, draws, expected)
    splits = grow_tree(np.ascontiguousarray(codes.T), labels.astype(np.uint16), draws)
    assert splits.tolist() == expected.tolist()


def test_forest_splits_separate_labels():
    rng = np.random.default_rng(0)
    codes = rng.integers(256, size=(8, 4000), dtype=np.uint8)
    forest = ForestVocabulary(5, 1, candidate_count=200).fit(
        codes, (codes[5] > 90).astype(np.int64), rng
    )
    axes, thresholds = np.divmod(forest.splits_[:, 1], 256)
    assert set(axes) == {5}
    np.testing.assert_allclose(thresholds, 90, atol=20)


@given(st.integers(1, 40), st.integers(1, 40), st.booleans())
def test_words_are_counted_by_band(row_count, column_count, include_global):
    words = np.random.default_rng(row_count).integers(
        4, size=(2, row_count, column_count + 3), dtype=np.uint16
    )
    band = ((np.arange(row_count) + 0.5) * 3 / row_count).astype(int)
    region_masks = [band == 0, band == 1, band == 2, band >= 0][: 3 + include_global]
    expected = [
        np.bincount(tree[region, :column_count].ravel(), minlength=4)
        for tree in words
        for region in region_masks
    ]
    assert (
        BandPyramid(3, include_global).transform(words, column_count, 4).tolist()
        == np.ravel(expected).clip(0, 255).tolist()
    )


def test_sketch_preserves_histogram_similarity():
    rng = np.random.default_rng(0)
    topics = rng.random((3, 20_000)) ** 4
    counts = rng.poisson(rng.dirichlet([0.3] * 3, 60) @ topics * 4).astype(np.uint8)
    sketch = CountSketch().fit(counts, rng)
    signatures = np.array([sketch.transform(row) for row in counts])
    assert signatures.dtype == np.int8 and signatures[0].nbytes <= 1024
    clipped = counts.clip(0, 4).astype(float)
    pairs = np.triu_indices(60, 1)
    expected, estimated = (
        np.corrcoef(clipped - clipped.mean(axis=0))[pairs],
        np.corrcoef(signatures)[pairs],
    )
    assert np.corrcoef(expected, estimated)[0, 1] > 0.95
