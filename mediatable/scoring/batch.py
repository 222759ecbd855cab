"""Scoring a batch on a dask worker, which delegates it to a `Pool` of its own.

A decoder's crash or hang therefore fails one file, as on a single machine, and not the worker.
Batches are sent as bytes, because dask traverses every item of a list argument.
"""

import os
import pickle
import threading
import time
from functools import cache
from typing import NamedTuple

from distributed import Worker, get_worker

from mediatable.concepts.registry import ModelInfo, find_model
from mediatable.errors import MediaTableError, format_error_with_path
from mediatable.scoring.messages import ScoreResult
from mediatable.scoring.pool import MAX_WORKERS, Pool


class BatchResult(NamedTuple):
    """The results of one batch, and the time that the worker took."""

    worker_address: str
    results: list[ScoreResult]
    elapsed_seconds: float
    unreadable_files: dict[bytes, str]
    """The error message for each path that this worker finds missing or unreadable."""


_pools: dict[str, Pool] = {}
"""By worker id. Each lives as long as its worker, so that a model is loaded once."""
_lock = threading.Lock()


def _get_pool(worker: Worker) -> Pool:
    with _lock:
        if (pool := _pools.get(worker.id)) and pool.error_message:
            _pools.pop(worker.id).close()
        if worker.id not in _pools:
            _pools[worker.id] = Pool(min(worker.state.nthreads, MAX_WORKERS))
        return _pools[worker.id]


@cache
def _verify_model(model: ModelInfo) -> None:
    if find_model(model.source).id != model.id:
        raise MediaTableError(f"Its model {model.source} is not the same as this machine's.")


def score_batch(batch: bytes) -> bytes:
    """Return the pickled `BatchResult` of `batch`, a pickled model and list of tasks."""
    (model, tasks), worker = pickle.loads(batch), get_worker()
    paths = {task.key: task.path for task in tasks}
    try:
        _verify_model(model)
        model_path, start_time = (pool := _get_pool(worker)).load_model(model), time.monotonic()
        results = pool.score_queue.run([task._replace(model=model_path) for task in tasks])
    except (MediaTableError, OSError) as error:
        raise MediaTableError(
            f"The worker {worker.address} can't score. {format_error_with_path(error)}"
        ) from None
    unreadable_files = {
        paths[result.key]: result.error_message
        for result in results
        if result.is_transient and not os.access(paths[result.key], os.R_OK)
    }
    return pickle.dumps(
        BatchResult(worker.address, results, time.monotonic() - start_time, unreadable_files)
    )
