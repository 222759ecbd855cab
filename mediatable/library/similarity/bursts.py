"""Bursts: pictures of one scene that one camera took in quick succession."""

from pathlib import Path

import numpy as np

from mediatable.library.entities.models import get_active_model
from mediatable.library.entities.stacks import get_stacks
from mediatable.library.similarity.candidate_pairs import compute_pair_cosines
from mediatable.library.similarity.signatures import Signatures
from mediatable.library.storage.table import Table
from mediatable.utils.arrays import Bools, Ints
from mediatable.utils.cell_formats import SECONDS_PER_DAY

BURST_GAP_SECONDS = 2
MAX_FRAMES_PER_SECOND = 120
"""More pictures than this with one capture time come from a clock that was not running."""


def find_successive_pairs(table: Table, mask: Bools, by_directory: bool = False) -> Ints:
    """Return the consecutive rows of `mask` that one camera took within `BURST_GAP_SECONDS`.

    With `by_directory`, they are also in one directory. The pairs of a burst are adjacent.
    """
    times, cameras = table["taken"], table.texts["camera"]
    # A date without a time of day is stored as midnight. This leaves out NaN too.
    rows = np.flatnonzero(mask & cameras.non_empty_mask & (times % SECONDS_PER_DAY > 0))
    _, inverse, counts = np.unique(times[rows], return_inverse=True, return_counts=True)
    rows = rows[counts[inverse] <= MAX_FRAMES_PER_SECOND]
    keys = cameras.sort_ranks[rows].astype(np.uint64) << 32
    if by_directory:
        keys |= table.texts["folder"].sort_ranks[rows].astype(np.uint64)
    order = np.lexsort((times[rows], keys))
    rows, keys = rows[order], keys[order]
    is_pair = (keys[:-1] == keys[1:]) & (np.diff(times[rows]) <= BURST_GAP_SECONDS)
    return np.compress(is_pair, np.column_stack([rows[:-1], rows[1:]]), axis=0)


def label_bursts(library_path: Path, table: Table) -> Ints:
    """Return the column `burst` for `table`. Hidden pictures take part, and videos do not."""
    references = np.zeros(table.row_count, np.int64)
    if (model := get_active_model(table)) is None:
        return references
    signatures = Signatures(library_path, table, model)
    mask = ~np.isnan(signatures.norms) & ~table["removed"] & np.isnan(table["time"])
    if len(pairs := find_successive_pairs(table, mask, by_directory=True)):
        pairs = pairs[compute_pair_cosines(signatures, pairs) >= model.same_picture_cosine]
    if len(pairs):
        is_first = np.append(True, pairs[1:, 0] != pairs[:-1, 1])
        lowest_rows = np.minimum.reduceat(pairs.min(axis=1), np.flatnonzero(is_first))
        references[pairs] = lowest_rows[np.cumsum(is_first) - 1, None] + 1
    return get_stacks(table).spread(references)
