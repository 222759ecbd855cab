"""Clustering a library's rows: a sample is clustered, and a linear model assigns the others."""

import numpy as np
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from mediatable.concepts.vocabulary import Vocabulary
from mediatable.library.entities.clusters import TYPICAL_ROW_COUNT, group_rows
from mediatable.library.similarity.scoring import sample_evenly
from mediatable.library.similarity.signatures import Signatures
from mediatable.utils.arrays import Bools, Floats, Ints
from mediatable.utils.parallel import ProgressCallback, parallel_map
from mediatable.vision.clustering import compute_centres, find_clusters, reduce_dimensions
from mediatable.vision.nearest import find_top_matches, normalize_rows

CLUSTERING_STAGE = "Finding clusters"
ASSIGNMENT_STAGE = "Assigning pictures"
SAMPLE_COUNT = 4000
COMPONENT_COUNT = 128
NAME_INVERSE_TEMPERATURE = 0.75
FEATURE_NAME_COUNT = 512
"""The number of names, the commonest in the sample, whose probabilities are features."""
NAME_FEATURE_WEIGHT = 0.7
RIDGE_PENALTY = 0.3
"""Relative to the mean variance of a signature's dimensions."""
OFFLINE_PENALTY = 10
"""Subtracted from the typicality, about a cosine, of a row that has no thumbnail."""


def _compute_features(signatures: Signatures, rows: Ints, vocabulary: Vocabulary | None) -> Floats:
    """Return unit vectors for `rows`, from their signatures and from the names that fit them.

    The names draw together pictures that show one subject in different styles.
    """
    codes = signatures.read_codes(rows).astype(np.float32)
    if not np.ptp(codes, axis=0).any():  # Centring would leave only rounding error.
        return np.ones((len(rows), 1), np.float32)
    features = reduce_dimensions(normalize_rows(codes), COMPONENT_COUNT)
    if vocabulary is None:
        return features
    logits = codes @ vocabulary.weights.T + vocabulary.biases
    probabilities = softmax(NAME_INVERSE_TEMPERATURE * logits, axis=1)
    name_indices = np.argsort(probabilities.mean(axis=0))[-FEATURE_NAME_COUNT:]
    name_features = reduce_dimensions(np.sqrt(probabilities[:, name_indices]), COMPONENT_COUNT)
    return normalize_rows(np.hstack([features, NAME_FEATURE_WEIGHT * name_features]))


def _fit_linear_scorers(inputs: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """Return the weights (k, d) and biases (k,) of a ridge regression to `targets` (n, k)."""
    centred = inputs - (mean := inputs.mean(axis=0))
    scatter = centred.T @ centred
    scatter[np.diag_indices(len(scatter))] += RIDGE_PENALTY * scatter.diagonal().mean() + 1e-6
    weights = np.linalg.solve(scatter, centred.T @ targets).T.astype(np.float32)
    return weights, targets.mean(axis=0) - weights @ mean


def cluster_rows(
    signatures: Signatures,
    rows: Ints,
    vocabulary: Vocabulary | None,
    cluster_count: int | None,
    offline_mask: Bools,
    progress: ProgressCallback,
) -> list[Ints]:
    """Split the sorted `rows` into `cluster_count` clusters, as `find_clusters` counts them.

    Return the largest first, each with its most typical rows first and those of `offline_mask`
    last.
    """
    progress(CLUSTERING_STAGE, 0, 0)
    # A random sample, because an even one can miss a class if the order of the files is periodic.
    sample_size = min(SAMPLE_COUNT, len(rows))
    sample = np.sort(np.random.default_rng(0).choice(len(rows), sample_size, replace=False))
    features = _compute_features(signatures, rows[sample], vocabulary)
    progress(CLUSTERING_STAGE, 0, 0)
    labels = find_clusters(features, cluster_count)
    cosines = features @ compute_centres(features, labels).T
    typicalities, label_count = cosines[np.arange(sample_size), labels], cosines.shape[1]
    if len(rows) > sample_size:
        weights, biases = _fit_linear_scorers(signatures.read_unit_vectors(rows[sample]), cosines)
        with threadpool_limits(1):  # parallel_map already runs one thread per core.
            matches = parallel_map(
                lambda part: find_top_matches(
                    signatures.read_unit_vectors(part), weights, 1, -biases
                ),
                [*signatures.iterate_chunks(rows)],
                ASSIGNMENT_STAGE,
                progress,
            )
            all_labels, typicalities = (np.vstack(p).ravel() for p in zip(*matches, strict=True))
        all_labels[sample] = labels
        labels = all_labels
    order = np.argsort(OFFLINE_PENALTY * offline_mask[rows] - typicalities)
    return sorted(group_rows(rows[order], labels[order], label_count), key=len, reverse=True)


def select_typical_rows(ranked_rows: Ints) -> Ints:
    """Return a sample of the more typical half of a cluster's `ranked_rows`.

    Its very first rows would often be shots of one scene.
    """
    half_count = max(len(ranked_rows) // 2, TYPICAL_ROW_COUNT)
    return sample_evenly(ranked_rows[:half_count], TYPICAL_ROW_COUNT)
