"""Scoring on a dask.distributed cluster, as a `ScoringBackend`."""

import logging
import os
import pickle
import time
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from typing import Self

import distributed

from mediatable.concepts.registry import ModelInfo
from mediatable.errors import MediaTableError, format_error
from mediatable.scoring.batch import BatchResult, score_batch
from mediatable.scoring.messages import ScoreResult, ScoreTask
from mediatable.utils.files import decode_for_display

CONNECT_TIMEOUT_SECONDS = 3
FIRST_WORKER_TIMEOUT_SECONDS = 10
NEXT_WORKER_TIMEOUT_SECONDS = 300
"""How long a run that has lost all its workers waits for another."""
POLL_INTERVAL_SECONDS = 2
TARGET_BATCH_SECONDS = 0.5
"""Target duration of a batch: long enough to amortize dask's overhead, and short enough that
workers finish together."""
BATCHES_PER_THREAD = 3
MAX_BATCH_SIZE = 1024
MAX_OUTSTANDING = 100_000

logger = logging.getLogger(__name__)


class Cluster:
    """A client of the dask scheduler at `address`, which is also its own `score_queue`.

    One thread at a time may submit and collect. Dask reruns the batches of a lost worker.
    """

    def __init__(self, address: str) -> None:
        self._address, self._working_directory = address.strip(), os.getcwdb()
        self._models: dict[str, ModelInfo] = {}
        self._batch_sizes: dict[Future[bytes], int] = {}
        self._batch_size, self._thread_count = 1, 0
        self._next_poll_time, self._worker_wait_deadline = (
            0.0,
            time.monotonic() + FIRST_WORKER_TIMEOUT_SECONDS,
        )
        self.outstanding_count, self.error_message = 0, ""
        self.score_queue = self
        if not self._address:  # Dask would start a cluster of its own.
            raise MediaTableError("Give the scheduler's address, such as tcp://host:8786.")
        # Dask raises its errors as well as logging them, and its records print tracebacks.
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        try:
            self._client = distributed.Client(
                self._address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False
            )
        except Exception as error:
            raise MediaTableError(
                f"No dask scheduler answers at {self._address}: {format_error(error)}"
            ) from error
        self._executor = self._client.get_executor(pure=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Disconnect from the scheduler, discarding outstanding batches."""
        self._client.close()

    def load_model(self, model: ModelInfo) -> str:
        """Register `model` for workers to load, and return the value for `ScoreTask.model`."""
        self._models[model.id] = model
        return model.id

    @property
    def available_capacity(self) -> int:
        """The number of tasks to submit now: enough whole batches to keep every thread busy."""
        self._poll_thread_count()
        target_batch_count = min(
            BATCHES_PER_THREAD * max(self._thread_count, 1), MAX_OUTSTANDING // self._batch_size
        )
        return max(0, target_batch_count - len(self._batch_sizes)) * self._batch_size

    def submit(self, tasks: Sequence[ScoreTask]) -> None:
        """Send `tasks`, which must all use one model, in batches."""
        for start in range(0, len(tasks), self._batch_size):
            batch = tasks[start : start + self._batch_size]
            absolute_tasks = [
                task._replace(path=os.path.join(self._working_directory, task.path))
                for task in batch
            ]
            payload = pickle.dumps((self._models[batch[0].model], absolute_tasks))
            try:
                self._batch_sizes[self._executor.submit(score_batch, payload)] = len(batch)
            except Exception as error:
                raise self._record_connection_loss() from error
            self.outstanding_count += len(batch)

    def collect(self, timeout: float = 0) -> list[ScoreResult]:
        """Return the finished results, waiting up to `timeout` seconds for the first."""
        self._poll_thread_count()
        results = []
        for future in wait(self._batch_sizes, timeout, FIRST_COMPLETED).done:
            self.outstanding_count -= self._batch_sizes.pop(future)
            batch_result = self._get_batch_result(future)
            results += batch_result.results
            ideal_batch_size = (
                TARGET_BATCH_SECONDS
                * len(batch_result.results)
                / max(batch_result.elapsed_seconds, 1e-3)
            )
            self._batch_size = max(
                1, round(min(ideal_batch_size, 4 * self._batch_size, MAX_BATCH_SIZE))
            )
        return results

    def _get_batch_result(self, future: Future[bytes]) -> BatchResult:
        try:
            batch_result: BatchResult = pickle.loads(future.result())
        except MediaTableError as error:
            raise self._record_error(str(error)) from error
        except CancelledError as error:
            raise self._record_connection_loss() from error
        except Exception as error:
            raise self._record_error(
                "The cluster could not run a batch. Its scheduler and workers need the same "
                f"MediaTable as this machine. {format_error(error)}"
            ) from error
        for path, reason in batch_result.unreadable_files.items():
            if os.access(path, os.R_OK):
                raise self._record_error(
                    f"The worker {batch_result.worker_address} can't read "
                    f"{decode_for_display(path)}: {reason}. "
                    "Workers must see the same paths as this machine."
                )
        return batch_result

    def _poll_thread_count(self) -> None:
        if (now := time.monotonic()) < self._next_poll_time:
            return
        try:
            thread_counts = self._client.nthreads(callback_timeout=10 * CONNECT_TIMEOUT_SECONDS)
        except Exception as error:
            raise self._record_connection_loss() from error
        self._thread_count, self._next_poll_time = (
            sum(thread_counts.values()),
            now + POLL_INTERVAL_SECONDS,
        )
        if self._thread_count:
            self._worker_wait_deadline = now + NEXT_WORKER_TIMEOUT_SECONDS
        elif now > self._worker_wait_deadline:
            raise self._record_error(f"The scheduler at {self._address} has no workers.")

    def _record_connection_loss(self) -> MediaTableError:
        return self._record_error(f"The connection to the scheduler at {self._address} was lost.")

    def _record_error(self, message: str) -> MediaTableError:
        self.error_message = message
        logger.error("%s", message)
        return MediaTableError(message)
