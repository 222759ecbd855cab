"""Filling the column `sharpness`. That decodes each picture at full size, so scoring does not."""

from collections.abc import Callable

import numpy as np

from mediatable.library.entities.stacks import get_cover_rows
from mediatable.library.similarity.pair_comparison import describe_file, run_compare_tasks
from mediatable.library.storage.store import Store
from mediatable.library.storage.table import Table
from mediatable.scoring.messages import CompareTask
from mediatable.scoring.pool import Pool
from mediatable.utils.arrays import Ints
from mediatable.utils.parallel import ProgressCallback

BATCH_SIZE = 256
"""Rows that are saved together. Another search can use the worker between batches."""


def select_unmeasured_rows(table: Table, rows: Ints) -> Ints:
    """Return the covers of `rows` that have no sharpness, and a readable file to measure it in."""
    mask = np.zeros(table.row_count, bool)
    mask[get_cover_rows(table, rows)] = True
    mask &= np.isnan(table["sharpness"]) & ~table["offline"] & ~table["removed"]
    return np.flatnonzero(mask & ~table.texts["problem"].non_empty_mask)


def measure_sharpness(
    store: Store, get_pool: Callable[[], Pool], rows: Ints, progress: ProgressCallback
) -> int:
    """Measure and save the sharpness of those `rows` that lack it, and return their number.

    What was measured before a cancellation is saved too.
    """
    rows, measured_count = select_unmeasured_rows(store.table, rows), 0
    for start in range(0, len(rows), BATCH_SIZE):

        def report_progress(stage: str, completed: int, _: int, start: int = start) -> None:
            progress(stage, start + completed, len(rows))

        measured_count += _measure_batch(
            store, get_pool, rows[start:][:BATCH_SIZE], report_progress
        )
    return measured_count


def _measure_batch(
    store: Store, get_pool: Callable[[], Pool], rows: Ints, progress: ProgressCallback
) -> int:
    files, values = [describe_file(store.table, row) for row in rows.tolist()], dict[int, float]()

    def make_task(key: int) -> CompareTask:
        return CompareTask(key, files[key], measures_sharpness=True)

    try:
        for result in run_compare_tasks(
            get_pool, len(rows), make_task, "Measuring sharpness", progress
        ):
            if not result.error_message:
                values[result.key] = result.sharpness
    finally:
        with store.transaction(derived=True) as transaction:
            # A scan may have given a row another file meanwhile.
            keys = [k for k in values if describe_file(transaction.table, rows[k]) == files[k]]
            transaction.set_cells("sharpness", rows[keys], [values[key] for key in keys])
    return len(keys)
