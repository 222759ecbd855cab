"""Sending the files of a search for duplicates to the worker."""

import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from itertools import batched

import numpy as np

from mediatable.library.entities.shots import get_file_rows
from mediatable.library.similarity.appearances import save_appearances
from mediatable.library.storage.store import Store
from mediatable.library.storage.table import Table
from mediatable.scoring.messages import ComparedFile, CompareResult, CompareTask
from mediatable.scoring.pool import Pool
from mediatable.utils.arrays import Ints
from mediatable.utils.parallel import ProgressCallback

APPEARANCES_PER_TRANSACTION = 2000

_queue_lock = threading.Lock()
"""Held while the compare queue is in use: its results go to whichever thread collects them."""


def describe_file(table: Table, row: int) -> ComparedFile:
    """Return what the worker needs to decode `row`, and to check that its file is unchanged."""
    stamp = table["size"].item(row), table["modified"].item(row)
    return ComparedFile(table.get_path(row), float(np.nan_to_num(table["keyframe"][row])), stamp)


@contextmanager
def _lock_queue(on_wait: Callable[[], object]) -> Iterator[None]:
    while not _queue_lock.acquire(timeout=0.1):
        on_wait()
    try:
        yield
    finally:
        _queue_lock.release()


def run_compare_tasks(
    get_pool: Callable[[], Pool],
    task_count: int,
    make_task: Callable[[int], CompareTask | None],
    stage: str,
    progress: ProgressCallback,
) -> Generator[CompareResult]:
    """Yield the results of `make_task(key)` for each key below `task_count`, unless it is None.

    A task is made only when the worker has room for it, so it can depend on earlier results.
    """
    if not task_count:
        return
    queue, next_key = get_pool().compare_queue, 0
    with _lock_queue(lambda: progress(stage, 0, task_count)):
        while queue.outstanding_count:  # Left by a search that was cancelled.
            queue.collect(timeout=0.1)
        while next_key < task_count or queue.outstanding_count:
            progress(stage, next_key - queue.outstanding_count, task_count)
            tasks, capacity = list[CompareTask](), queue.available_capacity
            while next_key < task_count and len(tasks) < capacity:
                tasks += filter(None, [make_task(next_key)])
                next_key += 1
            queue.submit(tasks)
            yield from queue.collect(timeout=0.1 if queue.outstanding_count else 0)


def compute_missing_appearances(
    store: Store, get_pool: Callable[[], Pool], rows: Ints, progress: ProgressCallback
) -> None:
    """Decode `rows` and save their thumbnails, in batches that survive a cancellation."""
    table = store.table

    def make_task(key: int) -> CompareTask:
        return CompareTask(key, describe_file(table, int(rows[key])))

    results = run_compare_tasks(get_pool, len(rows), make_task, "Making thumbnails", progress)
    decoded = (result for result in results if result.appearance)
    with closing(results):  # That releases the queue, even if saving fails.
        for batch in batched(decoded, APPEARANCES_PER_TRANSACTION, strict=False):
            batch_rows = rows[[result.key for result in batch]]
            fingerprints = table["fingerprint"][get_file_rows(table, batch_rows)]
            thumbnails = b"".join(result.appearance for result in batch)
            with store.transaction(derived=True) as transaction:
                save_appearances(transaction, store.path, batch_rows, fingerprints, thumbnails)
