"""The 2-D map: t-SNE embeds landmark rows, and other rows are interpolated from the nearest."""

import numpy as np
from threadpoolctl import threadpool_limits

from mediatable.errors import MediaTableError
from mediatable.library.similarity.pca import PcaProjector
from mediatable.library.similarity.scoring import sample_evenly
from mediatable.library.similarity.signatures import (
    MAPPED_ROW_COUNT,
    NO_SIGNATURES_MESSAGE,
    get_best_signatures,
)
from mediatable.library.storage.schema import MAP_KEYS
from mediatable.library.storage.store import Store
from mediatable.utils.arrays import Floats
from mediatable.utils.parallel import ProgressCallback, ignore_progress, parallel_map
from mediatable.vision.nearest import find_top_matches

NEIGHBOUR_STAGE = "Finding neighbours"
INTERPOLATION_STAGE = "Placing pictures"
PCA_COMPONENT_COUNT = 64
LANDMARK_COUNT = 10_000
MAX_GRAPH_NEIGHBOUR_COUNT = 45
MAX_GRAPH_EDGE_COUNT = 250_000
"""More neighbours keep more of the global structure, but each edge costs time."""
GRAPH_CHUNK_COUNT = 8
INTERPOLATION_NEIGHBOUR_COUNT = 5
MAX_NEIGHBOUR_DISTANCE = 0.03
"""As a fraction of the map's extent. A landmark further than this from the most similar one
belongs to another cluster, and gets no weight."""
JITTER_DEVIATION = 0.002
CELL_COUNT, CELL_LANDMARK_COUNT = 64, 1000
"""A row is compared only with this many landmarks: those nearest to the centre of its cell."""


def compute_tsne_projection(store: Store, progress: ProgressCallback = ignore_progress) -> None:
    """Save each row's map coordinates in `store` unless they are current, calling `progress`."""
    if not (signatures := get_best_signatures(store.path, store.table)) or not len(signatures.rows):
        raise MediaTableError(NO_SIGNATURES_MESSAGE)
    if store.table.records.get("map") == signatures.model.id and all(
        np.array_equal(np.isnan(store.table[key]), np.isnan(signatures.norms)) for key in MAP_KEYS
    ):
        return
    progress(NEIGHBOUR_STAGE, 0, 0)
    coordinates = np.full((len(signatures.norms), 2), np.nan, np.float32)
    project = PcaProjector(signatures, signatures.rows, PCA_COMPONENT_COUNT)
    landmark_rows = sample_evenly(signatures.rows, LANDMARK_COUNT)
    landmark_features = np.vstack([*map(project, signatures.iterate_chunks(landmark_rows))])
    with threadpool_limits(1):  # parallel_map already runs one thread per core.
        coordinates[landmark_rows] = _embed_landmarks(landmark_features, progress)
        if len(rows := signatures.rows[np.isnan(coordinates[signatures.rows, 0])]):
            interpolate = _Interpolator(landmark_features, coordinates[landmark_rows])
            chunks = np.array_split(rows, len(rows) // MAPPED_ROW_COUNT + 1)
            parts = parallel_map(
                lambda chunk: interpolate(project(chunk)), chunks, INTERPOLATION_STAGE, progress
            )
            jitter = np.random.default_rng(0).normal(0, JITTER_DEVIATION, (len(rows), 2))
            coordinates[rows] = np.vstack([*parts]) + jitter
    with store.transaction(derived=True) as transaction:
        transaction.set_record("map", signatures.model.id)
        for key, values in zip(MAP_KEYS, 100 * coordinates.T, strict=True):
            transaction.replace_column(key, values)


def _embed_landmarks(features: Floats, progress: ProgressCallback) -> Floats:
    """Return coordinates from 0 to 1, of shape `(len(features), 2)`."""
    from mediatable.vision.tsne import compute_affinities, embed_with_tsne  # Imports scipy.

    if len(features) <= 3:
        return np.eye(3, 2, dtype=np.float32)[: len(features)]
    match_count = 1 + min(
        MAX_GRAPH_NEIGHBOUR_COUNT, MAX_GRAPH_EDGE_COUNT // len(features), len(features) // 3 + 1
    )
    matches = parallel_map(
        lambda chunk: find_top_matches(chunk, features, match_count),
        np.array_split(features, GRAPH_CHUNK_COUNT),
        NEIGHBOUR_STAGE,
        progress,
    )
    indices, cosines = (np.vstack(parts)[:, 1:] for parts in zip(*matches, strict=True))
    centred = features - features.mean(axis=0)
    principal_coordinates = centred @ np.linalg.eigh(centred.T @ centred)[1][:, [-1, -2]]
    affinities = compute_affinities(indices, 2 - 2 * cosines)
    coordinates = embed_with_tsne(affinities, principal_coordinates, progress)
    extent = np.ptp(coordinates, axis=0) + 1e-9
    return np.asarray((coordinates - coordinates.min(axis=0)) / extent, np.float32)


class _Interpolator:
    """Maps feature vectors to a weighted mean of the `coordinates` of the nearest `landmarks`."""

    def __init__(self, landmarks: Floats, coordinates: Floats) -> None:
        from mediatable.vision.clustering import compute_centres, refine_labels  # Imports scipy.

        self._landmarks, self._coordinates = landmarks, coordinates
        seeds = landmarks[sample_evenly(np.arange(len(landmarks)), CELL_COUNT)]
        labels = np.unique((landmarks @ seeds.T).argmax(axis=1), return_inverse=True)[1]
        self._centres = compute_centres(landmarks, refine_labels(landmarks, labels))
        self._candidates = np.argsort(-self._centres @ landmarks.T)[:, :CELL_LANDMARK_COUNT]

    def __call__(self, features: Floats) -> Floats:
        cells = (features @ self._centres.T).argmax(axis=1)
        means = np.empty((len(features), 2), np.float32)
        for cell, candidates in enumerate(self._candidates):
            members = np.flatnonzero(cells == cell)
            indices, cosines = find_top_matches(
                features[members], self._landmarks[candidates], INTERPOLATION_NEIGHBOUR_COUNT
            )
            neighbours = self._coordinates[candidates[indices]]
            is_near = (
                np.linalg.norm(neighbours - neighbours[:, :1], axis=2) < MAX_NEIGHBOUR_DISTANCE
            )
            weights = np.exp(10 * (cosines - cosines[:, :1])) * is_near
            weights /= weights.sum(axis=1, keepdims=True)
            means[members] = np.einsum("ij,ijk->ik", weights, neighbours)
        return means
