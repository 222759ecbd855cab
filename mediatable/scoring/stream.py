"""Scoring a stream of files, in order."""

from collections.abc import Iterable, Iterator
from itertools import islice

from mediatable.concepts.registry import ModelInfo
from mediatable.scoring.backend import ScoringBackend
from mediatable.scoring.messages import ScoreResult, ScoreTask

MAX_BUFFERED_RESULTS = 20_000
"""Limits the results that accumulate while an earlier, slow file is being scored."""


def score_in_order(
    backend: ScoringBackend,
    model: ModelInfo,
    files: Iterable[tuple[bytes, str]],
    use_preview: bool = False,
) -> Iterator[tuple[bytes, ScoreResult]]:
    """Score `files` with `model` on `backend`, and yield (path, result) in the input order.

    Each item of `files` is a path and an error message, which is empty unless the path is already
    known to be unreadable. With `use_preview`, a file that embeds a preview is scored by that.
    """
    keyed_files, model_name = enumerate(files), backend.load_model(model)
    paths: dict[int, bytes] = {}
    buffered_results: dict[int, ScoreResult] = {}
    next_key, is_exhausted = 0, False
    while paths or not is_exhausted:
        if len(buffered_results) < MAX_BUFFERED_RESULTS and (
            capacity := backend.score_queue.available_capacity
        ):
            batch = list(islice(keyed_files, capacity))
            is_exhausted = len(batch) < capacity
            paths.update((key, path) for key, (path, _) in batch)
            buffered_results.update(
                (key, ScoreResult(key, error_message))
                for key, (_, error_message) in batch
                if error_message
            )
            backend.score_queue.submit(
                [
                    ScoreTask(key, path, model_name, decode=True, use_preview=use_preview)
                    for key, (path, error_message) in batch
                    if not error_message
                ]
            )
        if backend.score_queue.outstanding_count:
            buffered_results.update(
                (result.key, result) for result in backend.score_queue.collect(timeout=1)
            )
        while next_key in buffered_results:
            yield paths.pop(next_key), buffered_results.pop(next_key)
            next_key += 1
