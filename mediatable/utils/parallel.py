"""Running GIL-free work on all cores, and reporting its progress."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait

type ProgressCallback = Callable[[str, int, int], None]
"""Called with a stage name and the completed and total step counts. It may raise to cancel."""


def ignore_progress(stage: str, completed_count: int, total_count: int) -> None:
    """Discard a progress report. This is the default `ProgressCallback`."""


def get_core_count() -> int:
    """Return the number of logical cores that this process may use."""
    return os.process_cpu_count() or 1


def parallel_map[T, R](
    function: Callable[[T], R], items: Sequence[T], stage: str, progress: ProgressCallback
) -> Iterator[R]:
    """Yield `function(item)` for `items` in order, on one thread per core.

    `progress` is called with `stage` after each item.
    """
    executor = ThreadPoolExecutor(get_core_count())
    try:
        progress(stage, 0, len(items))
        for completed_count, result in enumerate(executor.map(function, items), 1):
            progress(stage, completed_count, len(items))
            yield result
    finally:
        executor.shutdown(cancel_futures=True)


def run_cancellable[R](
    function: Callable[[ProgressCallback], R], stage: str, progress: ProgressCallback
) -> R:
    """Run `function` on a thread, and call `progress` every 0.1 seconds until it returns.

    This suits a function with long gaps between reports; `stage` is reported until its first. If
    `progress` raises, the exception propagates at once, and the thread runs on until its next
    report.
    """
    future, latest_progress, cancelled = Future[R](), [(stage, 0, 0)], threading.Event()

    def record_progress(stage: str, completed_count: int, total_count: int) -> None:
        latest_progress[0] = stage, completed_count, total_count
        if cancelled.is_set():
            raise CancelledError

    def run_function() -> None:
        try:
            future.set_result(function(record_progress))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run_function, daemon=True).start()
    try:
        while not wait([future], timeout=0.1).done:
            progress(*latest_progress[0])
        return future.result()
    finally:
        cancelled.set()
