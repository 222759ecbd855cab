"""Supervising the worker processes: queueing tasks, and isolating the file that crashes one."""

import itertools
import logging
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, Self

from mediatable.concepts.registry import ModelInfo, get_model_path
from mediatable.errors import MediaTableError, format_error_with_path
from mediatable.scoring.messages import (
    CompareResult,
    CompareTask,
    ConvertResult,
    ConvertTask,
    Heartbeat,
    IdentifyResult,
    IdentifyTask,
    ModelReady,
    QueryTask,
    RenderResult,
    RenderTask,
    ScoreResult,
    ScoreTask,
    TaskResult,
    WorkerFailure,
)
from mediatable.scoring.worker_group import WorkerGroup
from mediatable.utils.parallel import get_core_count

MAX_WORKERS = 256
TASK_TIMEOUT_SECONDS = 60.0
MAX_FAILED_STARTS = 3
MAX_OUTSTANDING = 4096

logger = logging.getLogger(__name__)


class TaskQueue[
    T: (
        ScoreTask,
        IdentifyTask,
        RenderTask,
        CompareTask,
        ConvertTask,
        QueryTask,
    ),
    R: (ScoreResult, IdentifyResult, RenderResult, CompareResult, ConvertResult, TaskResult),
]:
    """The tasks of one type in `pool`. Keys must be unique among outstanding tasks.

    `result_type` builds a failed result from a key and an error message. The capacity is
    `min_capacity` plus the number of tasks completed in the last `lookahead_seconds`.
    """

    def __init__(
        self,
        pool: Pool,
        result_type: Callable[[int, str], R],
        lookahead_seconds: float,
        min_capacity: int,
    ) -> None:
        self._pool = pool
        self._lookahead_seconds, self._min_capacity = lookahead_seconds, min_capacity
        self.result_type: Callable[[int, str], R] = result_type
        self.pending_tasks: deque[T] = deque()
        self.in_flight_tasks: dict[int, T] = {}
        self.results: dict[int, R] = {}
        self.last_progress_time = 0.0
        self._key_counter = itertools.count()
        self._completion_times: deque[float] = deque(maxlen=MAX_OUTSTANDING)

    @property
    def outstanding_count(self) -> int:
        """The number of tasks that were submitted and not yet collected."""
        with self._pool.state_changed:
            return len(self.pending_tasks) + len(self.in_flight_tasks) + len(self.results)

    @property
    def available_capacity(self) -> int:
        """The number of tasks to submit now. The queue is short, so that priorities can change."""
        with self._pool.state_changed:
            window_start = time.monotonic() - self._lookahead_seconds
            while self._completion_times and self._completion_times[0] < window_start:
                self._completion_times.popleft()
            return max(0, self._min_capacity + len(self._completion_times) - self.outstanding_count)

    def submit(self, tasks: Sequence[T]) -> None:
        """Queue `tasks` without blocking."""
        with self._pool.state_changed:
            self.pending_tasks.extend(tasks)
            self._pool.dispatch_tasks()

    def collect(self, timeout: float = 0) -> list[R]:
        """Return the finished results, waiting up to `timeout` seconds for the first."""
        with self._pool.state_changed:
            self._pool.state_changed.wait_for(
                lambda: self.results or self._pool.error_message, timeout
            )
            self._pool.check_health()
            results, self.results = self.results, {}
            return list(results.values())

    def run(self, tasks: Sequence[T]) -> list[R]:
        """Submit `tasks`, wait for them, and return their results in order.

        This replaces `submit` and `collect` for threads that each wait for their own results.
        """
        with self._pool.state_changed:
            rekeyed_tasks = [task._replace(key=next(self._key_counter)) for task in tasks]
            self.submit(rekeyed_tasks)
            for task in reversed(rekeyed_tasks):
                while task.key not in self.results:
                    self._pool.check_health()
                    self._pool.state_changed.wait(1)
            return [
                self.results.pop(rekeyed_task.key)._replace(key=task.key)
                for task, rekeyed_task in zip(tasks, rekeyed_tasks, strict=True)
            ]

    def record_progress(self, key: int) -> None:
        """Restart the timeout if `key` belongs to the oldest in-flight task."""
        if key == next(iter(self.in_flight_tasks), None):
            self.last_progress_time = time.monotonic()

    def record_result(self, result: R) -> None:
        """Store `result` for collection, and remove its task from those in flight."""
        self.record_progress(result.key)
        del self.in_flight_tasks[result.key]
        self.results[result.key] = result
        self._completion_times.append(time.monotonic())

    def send_pending(self, task_count: int, workers: WorkerGroup) -> None:
        """Send the first `task_count` pending tasks to `workers`."""
        if not self.in_flight_tasks:
            self.last_progress_time = time.monotonic()
        if tasks := [self.pending_tasks.popleft() for _ in range(task_count)]:
            self.in_flight_tasks.update((task.key, task) for task in tasks)
            workers.send(tasks, self.result_type)


class Pool:
    """Scores and renders pictures on `workers` threads, by default one per core. Thread-safe.

    When a worker process crashes or times out, all in-flight tasks are retried one at a time. A
    task that causes a second crash or timeout fails, and the others continue.
    """

    def __init__(self, workers: int | None = None) -> None:
        workers = min(get_core_count(), MAX_WORKERS) if workers is None else workers
        if not 1 <= workers <= MAX_WORKERS:
            raise MediaTableError(
                f"The number of workers must be from 1 to {MAX_WORKERS}, not {workers}."
            )
        self.state_changed = threading.Condition()
        self.score_queue: TaskQueue[ScoreTask, ScoreResult] = TaskQueue(
            self, ScoreResult, 0.2, min_capacity=8 * workers
        )
        self.render_queue: TaskQueue[RenderTask, RenderResult] = TaskQueue(
            self, RenderResult, 0.05, min_capacity=4 * workers
        )
        self.compare_queue: TaskQueue[CompareTask, CompareResult] = TaskQueue(
            self, CompareResult, 0.2, min_capacity=8 * workers
        )
        self.identify_queue: TaskQueue[IdentifyTask, IdentifyResult] = TaskQueue(
            self, IdentifyResult, 0.2, min_capacity=8 * workers
        )
        self.convert_queue: TaskQueue[ConvertTask, ConvertResult] = TaskQueue(
            self, ConvertResult, 0.2, min_capacity=8 * workers
        )
        self._query_queue: TaskQueue[QueryTask, TaskResult] = TaskQueue(
            self, TaskResult, 0, min_capacity=1
        )
        self.error_message = ""
        # In priority order: when tasks are retried one at a time, interactive ones go first.
        self._queues: tuple[TaskQueue[Any, Any], ...] = (
            self._query_queue,
            self.render_queue,
            self.identify_queue,
            self.compare_queue,
            self.convert_queue,
            self.score_queue,
        )
        self._model_ids: dict[str, str] = {}
        self._loading_paths: set[str] = set()
        self._thread_count = workers
        self._working_directory = os.getcwd()
        self._retry_count = 0  # Tasks still to be retried one at a time after a crash or timeout.
        self._failed_start_count = 0
        self._has_timed_out = False
        with self.state_changed:
            self._start_worker()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def pids(self) -> list[int]:
        """The ids of the current worker processes."""
        return self._workers.pids

    @property
    def is_ready(self) -> bool:
        """Whether the worker has started and loaded every requested model."""
        return not self._loading_paths

    def load_model(self, model: ModelInfo) -> str:
        """Start loading `model` unless it is loaded, and return the value for a task's `model`."""
        with self.state_changed:
            if self._model_ids.get(path := str(get_model_path(model.source))) != model.id:
                model.check_weights()
                self._model_ids[path] = model.id
                self._loading_paths.add(path)
                self._workers.load_model(path)
            return path

    def run_task(self, task: QueryTask) -> Any:
        """Wait for `task` and return its value. Raises MediaTableError if it fails."""
        (result,) = self._query_queue.run([task])
        if result.error_message:
            raise MediaTableError(result.error_message)
        return result.value

    def close(self) -> None:
        """Kill the worker processes, discarding outstanding tasks."""
        with self.state_changed:
            self.error_message = self.error_message or "Scoring was stopped."
            self._workers.kill()
        self._workers.join()

    def dispatch_tasks(self) -> None:
        """Send all pending tasks, or only one while retrying. The caller holds `state_changed`."""
        if not self._retry_count:
            for queue in self._queues:
                queue.send_pending(len(queue.pending_tasks), self._workers)
        elif self.is_ready and not any(queue.in_flight_tasks for queue in self._queues):
            for queue in self._queues:
                if queue.pending_tasks:
                    return queue.send_pending(1, self._workers)
            self._retry_count = 0
        return None

    def check_health(self) -> None:
        """Raise MediaTableError if the pool has stopped, and kill a worker that has timed out."""
        if self.error_message:
            raise MediaTableError(self.error_message)
        # Tasks start in order, so the oldest one in a queue is certainly running.
        deadline = time.monotonic() - TASK_TIMEOUT_SECONDS
        if self.is_ready and any(
            queue.in_flight_tasks and queue.last_progress_time < deadline for queue in self._queues
        ):
            self._has_timed_out = True
            self._workers.kill()

    def _start_worker(self) -> None:
        # The empty path stands for the start of the process itself.
        self._has_timed_out, self._loading_paths = False, {"", *self._model_ids}
        self._workers = WorkerGroup(
            self._thread_count,
            self._working_directory,
            self.state_changed,
            self._handle_messages,
            self._handle_exit,
        )
        for path in self._model_ids:
            self._workers.load_model(path)

    def _handle_messages(self, messages: list[Any]) -> None:
        with self.state_changed:
            for message in messages:
                if isinstance(message, ModelReady):
                    self._loading_paths.discard(message.model)
                    if self.is_ready:
                        self._failed_start_count = 0
                    for queue in self._queues:
                        queue.last_progress_time = time.monotonic()
                elif isinstance(message, Heartbeat):
                    for queue in (self.score_queue, self._query_queue):
                        queue.record_progress(message.key)
                elif isinstance(message, WorkerFailure):
                    self._set_error(message.message)
                else:
                    queue = next(
                        queue for queue in self._queues if queue.result_type is type(message)
                    )
                    queue.record_result(message)
                    self._retry_count = max(0, self._retry_count - 1)
            self.dispatch_tasks()
            self.state_changed.notify_all()

    def _handle_exit(self) -> None:
        with self.state_changed:
            self._failed_start_count += not self.is_ready
            if self._failed_start_count >= MAX_FAILED_STARTS:
                self._set_error(
                    f"The scoring process could not start. It {self._workers.describe_exit()}"
                )
            if not self.error_message:
                self._restart_worker()
            self.state_changed.notify_all()

    def _set_error(self, message: str) -> None:
        """Stop the pool with `message`, unless it has stopped already."""
        if not self.error_message:
            self.error_message = message
            logger.error("%s", message)

    def _restart_worker(self) -> None:
        """Requeue the in-flight tasks, or fail the one that was retried alone, and restart."""
        is_isolating = self._retry_count > 0
        reason = "Decoding took too long" if self._has_timed_out else "The decoder crashed"
        for queue in self._queues:
            if queue.in_flight_tasks:
                oldest_task = next(iter(queue.in_flight_tasks.values()))
                if is_isolating:
                    logger.error("%s: %r", reason, oldest_task)
                    result = queue.result_type(oldest_task.key, reason)
                    if isinstance(result, ScoreResult | IdentifyResult):  # It may be the machine.
                        result = result._replace(is_transient=True)
                    queue.record_result(result)
                    self._retry_count = 0
                else:
                    logger.warning(
                        "%s; retrying %d tasks from %r",
                        reason,
                        len(queue.in_flight_tasks),
                        oldest_task,
                    )
            self._retry_count += len(queue.in_flight_tasks)
            queue.pending_tasks.extendleft(reversed(queue.in_flight_tasks.values()))
            queue.in_flight_tasks.clear()
        try:
            self._start_worker()
        except OSError as error:
            self._set_error(f"The scoring process could not start: {format_error_with_path(error)}")
        else:
            self.dispatch_tasks()
