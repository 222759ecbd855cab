"""The process that decodes and scores, which isolates the caller from a decoder's crash or hang.

Its argument is the number of threads. Lists of tasks arrive pickled on standard input, and lists of
messages leave on standard output. It exits as soon as its input is closed.
"""

import gc
import os
import pickle
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any, BinaryIO, get_args

import cv2
import numpy as np
import platformdirs

from mediatable.concepts.base import Model
from mediatable.concepts.serialization import load_model
from mediatable.errors import DecodeError, MediaTableError, format_error_with_path
from mediatable.media.thumbnails import ThumbnailCache
from mediatable.scoring.comparison import compare_files
from mediatable.scoring.conversion import convert_file
from mediatable.scoring.heat_maps import explain_file
from mediatable.scoring.identification import identify_file
from mediatable.scoring.messages import (
    FILE_CHANGED_MESSAGE,
    MAX_THUMBNAIL_SIZE_PIXELS,
    CompareTask,
    ConvertTask,
    Heartbeat,
    HeatMapTask,
    IdentifyTask,
    LoadModelTask,
    ModelReady,
    RenderResult,
    RenderTask,
    ScoreResult,
    ScoreTask,
    SignatureTask,
    Task,
    TaskResult,
    TextQueryTask,
    WorkerFailure,
    XmpTask,
)
from mediatable.scoring.process import detach_standard_streams
from mediatable.scoring.tasks import encode_text_query, read_xmp_packet, score_file
from mediatable.utils.files import read_file_stamp
from mediatable.utils.foreground import lower_thread_priority
from mediatable.utils.redaction import redact_secrets

SCORING_NICE_INCREMENT = 7
MAX_BATCH_DELAY_SECONDS = 0.05
"""Maximum delay for batching results into one message; each write contends for the GIL."""
MIN_BATCH_DELAY_SECONDS = 0.004
HEARTBEAT_INTERVAL_SECONDS = 0.5


class Worker:
    """Runs tasks on `thread_count` threads per task type, and pickles results to `output`."""

    def __init__(self, thread_count: int, output: BinaryIO) -> None:
        self._thread_count, self._output = thread_count, output
        self._inboxes: dict[type, SimpleQueue[Any]] = {
            task_type: SimpleQueue() for task_type in get_args(Task)
        }
        self._large_render_inbox: SimpleQueue[RenderTask] = SimpleQueue()
        self._models: dict[str, Future[Model]] = {}
        self._outbox: SimpleQueue[object] = SimpleQueue()
        self._flush_requested = threading.Event()
        self._thumbnail_cache = ThumbnailCache(
            platformdirs.user_cache_path("mediatable", False) / "thumbnails"
        )

    def serve(self, task_pipe: BinaryIO) -> None:
        """Read and dispatch lists of tasks from `task_pipe` until it is closed."""
        self._start_thread(self._send_messages)
        self._outbox.put(ModelReady())
        # Each task type has its own threads, so a thumbnail never waits for the compiler.
        for _ in range(self._thread_count):
            self._start_consumer(ScoreTask, self._score_file)
            self._start_consumer(IdentifyTask, partial(identify_file, get_model=self._get_model))
            self._start_consumer(RenderTask, self._render_thumbnail)
            self._start_consumer(RenderTask, self._render_thumbnail, self._large_render_inbox)
            self._start_consumer(CompareTask, compare_files)
            self._start_consumer(ConvertTask, convert_file)
        self._start_consumer(SignatureTask, self._compute_signatures)
        self._start_consumer(TextQueryTask, encode_text_query)
        self._start_consumer(XmpTask, read_xmp_packet)
        self._start_consumer(HeatMapTask, partial(explain_file, get_model=self._get_model))
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                for task in pickle.load(task_pipe):
                    if isinstance(task, LoadModelTask):
                        self._models[task.model] = Future()
                        self._start_thread(
                            partial(self._load_model, task.model, self._models[task.model])
                        )
                    elif (
                        isinstance(task, RenderTask)
                        and task.max_size_pixels > MAX_THUMBNAIL_SIZE_PIXELS
                    ):
                        self._large_render_inbox.put(task)
                    else:
                        self._inboxes[type(task)].put(task)

    def _start_thread(self, target: Callable[[], None]) -> None:
        def run_and_report_errors() -> None:
            try:
                target()
            except Exception as error:
                with suppress(OSError):
                    traceback.print_exc()  # The pool logs standard error.
                message = str(error)
                if not isinstance(error, MediaTableError):
                    message = (
                        f"Scoring stopped: {type(error).__name__}: {format_error_with_path(error)}"
                    )
                self._outbox.put(WorkerFailure(redact_secrets(message)))

        threading.Thread(target=run_and_report_errors, daemon=True).start()

    def _start_consumer(
        self,
        task_type: type,
        handler: Callable[[Any], object],
        inbox: SimpleQueue[Any] | None = None,
    ) -> None:
        """Pass the tasks in `inbox`, by default that of `task_type`, to `handler` on a thread."""
        tasks = inbox or self._inboxes[task_type]

        def consume_tasks() -> None:
            if task_type is ScoreTask:
                lower_thread_priority(SCORING_NICE_INCREMENT)
            while True:
                self._outbox.put(handler(tasks.get()))
                if task_type is RenderTask or tasks.empty():
                    self._flush_requested.set()

        self._start_thread(consume_tasks)

    def _load_model(self, path: str, model_future: Future[Model]) -> None:
        model = load_model(Path(path))
        model.predict(np.zeros((64, 64, 3) if model.input_spec.colour else (64, 64), np.uint8))
        self._outbox.put(ModelReady(path))
        model_future.set_result(model)

    def _get_model(self, path: str) -> Model:
        return self._models[path].result()

    def _score_file(self, task: ScoreTask) -> ScoreResult:
        return score_file(
            self._get_model(task.model), task, self._make_heartbeat_callback(task.key)
        )

    def _compute_signatures(self, task: SignatureTask) -> TaskResult:
        result = self._score_file(ScoreTask(*task))
        signatures = np.frombuffer(result.signature, np.int8)
        return TaskResult(
            task.key, result.error_message, signatures.reshape(len(result.shots) or 1, -1)
        )

    def _make_heartbeat_callback(self, key: int) -> Callable[[], None]:
        next_heartbeat_time = time.monotonic() + HEARTBEAT_INTERVAL_SECONDS

        def send_heartbeat_if_due() -> None:
            nonlocal next_heartbeat_time
            if time.monotonic() > next_heartbeat_time:
                next_heartbeat_time = time.monotonic() + HEARTBEAT_INTERVAL_SECONDS
                self._outbox.put(Heartbeat(key))

        return send_heartbeat_if_due

    def _render_thumbnail(self, task: RenderTask) -> RenderResult:
        try:
            pixels = self._thumbnail_cache.render(
                task.path, task.max_size_pixels, task.seconds, task.use_preview
            )
            # Checked afterwards, so that a file that is swapped meanwhile is caught too.
            if task.stamp and task.stamp != read_file_stamp(task.path):
                return RenderResult(task.key, FILE_CHANGED_MESSAGE)
        except DecodeError as error:
            return RenderResult(task.key, str(error))
        return RenderResult(task.key, "", pixels.shape[1], pixels.shape[0], pixels.tobytes())

    def _send_messages(self) -> None:
        while True:
            messages = [self._outbox.get()]
            self._flush_requested.wait(MAX_BATCH_DELAY_SECONDS)
            time.sleep(MIN_BATCH_DELAY_SECONDS)
            self._flush_requested.clear()
            messages += [self._outbox.get() for _ in range(self._outbox.qsize())]
            pickle.dump(messages, self._output)
            self._output.flush()


def main() -> None:
    """Serve tasks on the standard streams, then exit the process."""
    task_pipe, output = detach_standard_streams()
    warnings.simplefilter("ignore")
    cv2.setNumThreads(0)
    gc.set_threshold(100_000)  # A collection while importing numba would delay the first score.
    # numba imports these if it can, for linear algebra and C calls that no kernel uses.
    sys.modules["scipy"] = sys.modules["cffi"] = None  # type: ignore[assignment]
    Worker(int(sys.argv[1]), output).serve(task_pipe)
    os._exit(0)


if __name__ == "__main__":
    main()
