"""An inverted-file index that finds the close pairs among its own points."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mediatable.utils.arrays import Bools, Floats, Ints
from mediatable.utils.parallel import ProgressCallback, ignore_progress, parallel_map
from mediatable.vision.nearest import (
    find_top_matches,
    normalize_rows,
    select_top_scores,
)

type Codes = NDArray[np.int16]
"""Unit vectors times `CODE_SCALE`."""

CODE_SCALE = 32_767
MAX_EXHAUSTIVE_COUNT = 32_768
"""Up to this many points, every pair is compared."""
POINTS_PER_LIST = 256
MAX_LIST_LENGTH = 4096
"""A longer list is searched in slices, so that many equal points do not take quadratic time."""
PROBE_COUNT = 3
SAMPLES_PER_CENTRE = 32
ITERATION_COUNT = 4
CHUNK_SIZE = 4096
QUERY_BLOCK_SIZE = 256
LISTS_PER_TASK = 32
NEIGHBOUR_COUNT = 6
STRIDE = 16
"""The number of interleaved subsets of a list whose maxima bound a point's nearest cosines."""


class PairCriteria(NamedTuple):
    """Which of a point's `NEIGHBOUR_COUNT` nearest neighbours form a pair with it."""

    min_cosine: float
    max_distance_ratio: float
    """The ratio test: a neighbour's cosine distance over that of the last neighbour."""
    nearest_cosine: float
    """Above this, the nearest neighbour is exempt from the ratio test, which large groups fail."""

    def select_neighbours(self, cosines: Floats) -> Bools:
        """Return the mask of `cosines` (n, neighbours), in descending order, that form pairs."""
        mask = (1 - cosines) / self.max_distance_ratio < 1 - cosines[:, -1:]
        mask[:, 0] |= cosines[:, 0] > self.nearest_cosine
        return np.asarray(mask & (cosines > self.min_cosine))


def encode_vectors(vectors: Floats) -> Codes:
    """Return the codes of `vectors` (n, d), which need not have unit length."""
    return (normalize_rows(vectors) * CODE_SCALE).astype(np.int16)


def decode_vectors(codes: Codes) -> Floats:
    """Return the unit vectors of `codes`."""
    vectors = codes.astype(np.float32)
    vectors *= 1 / CODE_SCALE
    return vectors


class NeighbourIndex:
    """Partitions `codes` (n, d) by spherical k-means into cells, and each cell into lists.

    A point is stored in one list of each of its `probe_count` nearest cells, and in a second list
    of the nearest cell. It searches only the first of these lists.
    """

    def __init__(
        self,
        codes: Codes,
        progress: ProgressCallback = ignore_progress,
        probe_count: int = PROBE_COUNT,
    ) -> None:
        self._codes = codes
        if len(codes) <= MAX_EXHAUSTIVE_COUNT:
            self._assignments = np.zeros((len(codes), 1), np.int32)
            self._max_list_length = MAX_EXHAUSTIVE_COUNT
        else:
            self._assignments = self._assign_lists(probe_count, progress)
            self._max_list_length = MAX_LIST_LENGTH
        self._lists = _group_positions(self._assignments)

    def find_pairs(
        self, criteria: PairCriteria, progress: ProgressCallback = ignore_progress
    ) -> tuple[Ints, Floats]:
        """Return the (n, 2) pairs of points that meet `criteria`, and their cosines."""

        def search_lists(list_indices: Ints) -> list[tuple[Ints, Floats]]:
            results = []
            for list_index in list_indices.tolist():
                members, ranks = np.divmod(self._lists[list_index], self._assignments.shape[1])
                for part in self._slice_list(members):
                    results += self._search_members(members[part], ranks[part] == 0, criteria)
            return results

        list_indices = np.arange(len(self._lists))
        tasks = np.array_split(list_indices, len(list_indices) // LISTS_PER_TASK + 1)
        results = [(np.zeros((0, 2), np.int64), np.zeros(0, np.float32))]
        for batch in parallel_map(search_lists, tasks, "Searching for neighbours", progress):
            results += batch
        pairs, cosines = zip(*results, strict=True)
        return np.concatenate(pairs), np.concatenate(cosines)

    def _read_points(self, indices: Ints) -> Floats:
        return decode_vectors(self._codes.take(indices, axis=0))

    def _slice_list(self, members: Ints) -> list[Ints]:
        """Split the positions in `members` along their principal axis, if there are too many."""
        if len(members) <= self._max_list_length:
            return [np.arange(len(members))]
        offsets = self._read_points(members)
        offsets -= offsets.mean(axis=0)
        order = np.argsort(offsets @ np.linalg.eigh(offsets.T @ offsets)[1][:, -1])
        return np.array_split(order, len(order) // self._max_list_length + 1)

    def _search_members(
        self, members: Ints, is_query: Bools, criteria: PairCriteria
    ) -> list[tuple[Ints, Floats]]:
        # Padding has a cosine of 0 with every point, which meets no criteria.
        points = np.zeros((len(members) + -len(members) % STRIDE, self._codes.shape[1]), np.float32)
        points[: len(members)] = self._read_points(members)
        queries, results = np.flatnonzero(is_query), []
        for start in range(0, len(queries), QUERY_BLOCK_SIZE):
            block = queries[start : start + QUERY_BLOCK_SIZE]
            products = points @ points[block].T
            products[block, np.arange(len(block))] = 0
            # One pass gives each nearest cosine, and lower bounds of the next. Few queries remain.
            maxima = products.reshape(-1, STRIDE, len(block)).max(axis=0)
            bounds = np.sort(maxima.T, axis=1)[:, : -NEIGHBOUR_COUNT - 1 : -1]
            if (has_pair := criteria.select_neighbours(bounds)[:, 0]).any():
                indices, cosines = select_top_scores(products.T[has_pair], NEIGHBOUR_COUNT)
                mask = criteria.select_neighbours(cosines)
                pairs = np.column_stack([block[has_pair].repeat(mask.sum(axis=1)), indices[mask]])
                results.append((members[pairs], cosines[mask]))
        return results

    def _fit_centres(self, indices: Ints, count: int) -> Floats:
        """Return `count` unit vectors, by spherical k-means on a sample of the points `indices`."""
        points = self._read_points(indices[:: max(len(indices) // (SAMPLES_PER_CENTRE * count), 1)])
        centres = np.random.default_rng(0).choice(points, count, replace=False)
        for _ in range(ITERATION_COUNT):
            memberships = (points @ centres.T).argmax(axis=1) == np.arange(count)[:, None]
            centres = normalize_rows(memberships @ points + 1e-3 * centres)  # None becomes zero.
        return centres

    def _match_centres(self, indices: Ints, centres: Floats, count: int) -> Ints:
        chunks = np.array_split(indices, len(indices) // CHUNK_SIZE + 1)
        return np.vstack(
            [find_top_matches(self._read_points(c), centres, count)[0] for c in chunks]
        )

    def _assign_lists(self, probe_count: int, progress: ProgressCallback) -> NDArray[np.int32]:
        """Return the lists of each point. List 0 fills unused entries, and has no queries."""
        indices = np.arange(len(self._codes))
        cell_centres = self._fit_centres(indices, round((len(indices) / POINTS_PER_LIST) ** 0.5))
        chunk_cells = parallel_map(
            lambda chunk: self._match_centres(chunk, cell_centres, probe_count),
            np.array_split(indices, len(indices) // (8 * CHUNK_SIZE) + 1),
            "Clustering",
            progress,
        )
        cells = np.concatenate(list(chunk_cells))
        positions = _group_positions(cells)
        list_counts = -(-np.bincount(cells[:, 0]) // POINTS_PER_LIST)
        first_lists = 1 + np.cumsum(list_counts) - list_counts
        lists = np.zeros((len(cells), cells.shape[1] + 1), np.int32)

        def assign_cell(cell: int) -> None:
            members, ranks = np.divmod(positions[cell], cells.shape[1])
            residents, is_probe = members[ranks == 0], ranks > 0
            centres = self._fit_centres(residents, int(list_counts[cell]))
            nearest = first_lists[cell] + self._match_centres(residents, centres, 2)
            lists[residents[:, None], [0, -1][: nearest.shape[1]]] = nearest
            nearest = first_lists[cell] + self._match_centres(members[is_probe], centres, 1)
            lists[members[is_probe], ranks[is_probe]] = nearest[:, 0]

        list(parallel_map(assign_cell, np.flatnonzero(list_counts).tolist(), "Indexing", progress))
        return lists


def _group_positions(labels: Ints | NDArray[np.int32]) -> list[Ints]:
    """Return, for each label from 0 to the highest, its positions in the flattened `labels`."""
    counts = np.bincount(labels.ravel())
    keys = labels.ravel().astype(np.min_scalar_type(len(counts)))  # numpy radix-sorts 16 bits.
    return np.split(np.argsort(keys, kind="stable"), np.cumsum(counts)[:-1])
