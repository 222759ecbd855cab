"""Candidate pairs of duplicates, from signatures and from thumbnails, without trying every pair.

Signatures tolerate crops best, and thumbnails find rotated and mirrored copies.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from mediatable.library.similarity.appearances import read_appearances
from mediatable.library.similarity.pca import PcaProjector
from mediatable.library.similarity.signatures import Signatures
from mediatable.library.storage.table import Table
from mediatable.utils.arrays import Bools, Floats, Ints
from mediatable.utils.parallel import ProgressCallback, parallel_map
from mediatable.vision.layout_descriptor import compute_layout_descriptors
from mediatable.vision.neighbour_index import (
    Codes,
    NeighbourIndex,
    PairCriteria,
    decode_vectors,
    encode_vectors,
)

COMPONENT_COUNT = 64
CHUNK_SIZE = 1024
"""Rows converted at a time, so that their floats stay in the cache."""
CHUNKS_PER_TASK = 16
MIN_COSINE = 0.6
LOG_POINT_COUNTS = (4.3, 6)
"""Chance matches are closer among more points, so the next two limits are interpolated between
their values at these base-10 logarithms of the number of points."""
MAX_DISTANCE_RATIOS = (0.7, 0.55)
NEAREST_COSINES = (0.94, 0.985)
MIN_EXPANSION_COSINE = 0.8
SIMILAR_CRITERIA = PairCriteria(min_cosine=0.7, max_distance_ratio=np.inf, nearest_cosine=0.7)


class Descriptors(NamedTuple):
    """Vectors that describe pictures. A row can have several."""

    codes: Codes
    rows: Ints

    def select_rows(self, row_mask: Bools) -> Descriptors:
        """Return the descriptors of the rows of `row_mask`."""
        mask = row_mask[self.rows]
        return self if mask.all() else Descriptors(self.codes[mask], self.rows[mask])


def _split_rows(rows: Ints, size: int) -> list[Ints]:
    return np.array_split(rows, len(rows) // size + 1)


def describe_signatures(
    signatures: Signatures, rows: Ints, progress: ProgressCallback
) -> Descriptors:
    """Return the whitened principal components of the `signatures` of `rows`."""
    project = PcaProjector(signatures, rows, COMPONENT_COUNT, whiten=True)

    def encode_rows(task_rows: Ints) -> Codes:
        return np.vstack([encode_vectors(project(c)) for c in _split_rows(task_rows, CHUNK_SIZE)])

    tasks = _split_rows(rows, CHUNK_SIZE * CHUNKS_PER_TASK)
    codes = parallel_map(encode_rows, tasks, "Reading signatures", progress)
    return Descriptors(np.vstack(list(codes)), rows)


def describe_appearances(
    library_path: Path, table: Table, rows: Ints, progress: ProgressCallback
) -> Descriptors:
    """Return the layout descriptors of those `rows` that have a thumbnail."""

    def encode_rows(task_rows: Ints) -> list[Descriptors]:
        parts = []
        for chunk in _split_rows(task_rows, CHUNK_SIZE):
            valid_rows, thumbnails = read_appearances(library_path, table, chunk)
            vectors, indices = compute_layout_descriptors(thumbnails)
            parts.append(Descriptors(encode_vectors(vectors), valid_rows[indices]))
        return parts

    tasks = _split_rows(rows, CHUNK_SIZE * CHUNKS_PER_TASK)
    batches = parallel_map(encode_rows, tasks, "Reading thumbnails", progress)
    return concatenate_descriptors([part for batch in batches for part in batch])


def concatenate_descriptors(parts: list[Descriptors]) -> Descriptors:
    """Return `parts`, which must be of one type, as one."""
    return Descriptors(*map(np.concatenate, zip(*parts, strict=True)))


def get_copy_criteria(point_count: int) -> PairCriteria:
    """Return the criteria for candidate copies among `point_count` descriptors."""
    ratio, nearest_cosine = (
        float(np.interp(np.log10(point_count + 1), LOG_POINT_COUNTS, limits))
        for limits in (MAX_DISTANCE_RATIOS, NEAREST_COSINES)
    )
    return PairCriteria(MIN_COSINE, ratio, nearest_cosine)


def find_candidate_pairs(
    descriptors: Descriptors, criteria: PairCriteria, progress: ProgressCallback
) -> Ints:
    """Return the (n, 2) pairs of rows whose `descriptors` meet `criteria`, the closest first."""
    pairs, cosines = NeighbourIndex(descriptors.codes, progress).find_pairs(criteria, progress)
    return descriptors.rows[pairs[np.argsort(-cosines, kind="stable")]]


def find_nearest_rows(
    descriptors: Descriptors, rows: Ints, counts: Ints, include_mask: Bools
) -> Ints:
    """Pair each of `rows` with its nearest rows of `include_mask`, up to its entry in `counts`.

    The search is exhaustive, so `rows` should be few.
    """
    queries = np.flatnonzero(np.isin(descriptors.rows, rows))
    if not len(queries):
        return np.zeros((0, 2), np.int64)
    query_vectors, matches = decode_vectors(descriptors.codes[queries]), []
    for start in range(0, len(descriptors.rows), 4 * CHUNK_SIZE):
        chunk = slice(start, start + 4 * CHUNK_SIZE)
        products = decode_vectors(descriptors.codes[chunk]) @ query_vectors.T
        indices, columns = np.divmod(np.flatnonzero(products > MIN_EXPANSION_COSINE), len(queries))
        matches.append((queries[columns], start + indices, products[indices, columns]))
    sources, targets, cosines = map(np.concatenate, zip(*matches, strict=True))
    pairs = descriptors.rows[np.column_stack([sources, targets])[np.argsort(-cosines)]]
    pairs = pairs[include_mask[pairs[:, 1]] & (pairs[:, 0] != pairs[:, 1])]
    return np.vstack(
        [pairs[pairs[:, 0] == row][:count] for row, count in zip(rows, counts, strict=True)]
    )


def remove_repeated_pairs(pairs: Ints) -> Ints:
    """Return the first of each unordered pair of different rows in `pairs`, lower row first."""
    pairs = np.sort(pairs[pairs[:, 0] != pairs[:, 1]], axis=1)
    _, first_indices = np.unique(pairs[:, 0] << 32 | pairs[:, 1], return_index=True)
    return np.take(pairs, np.sort(first_indices), axis=0)


def compute_pair_cosines(signatures: Signatures, pairs: Ints) -> Floats:
    """Return the cosine of the full `signatures` of each of `pairs`."""
    cosines = [
        np.einsum("ij,ij->i", *map(signatures.read_unit_vectors, chunk.T))
        for chunk in _split_rows(pairs, CHUNK_SIZE)
    ]
    return np.concatenate(cosines)
