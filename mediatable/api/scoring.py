"""Scoring files."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mediatable.concepts.registry import DEFAULT_MODEL, ModelInfo, find_model
from mediatable.scoring.backend import open_backend
from mediatable.scoring.stream import score_in_order
from mediatable.sources.directories import SkippedFiles, list_pictures
from mediatable.sources.weights import ensure_model
from mediatable.utils.arrays import Floats, Int8s
from mediatable.utils.files import AnyPath, as_path, iterate_paths
from mediatable.utils.parallel import ProgressCallback, ignore_progress


@dataclass(frozen=True, eq=False)
class Result:
    """One picture's scores, or the reason why it has none."""

    path: Path
    concepts: tuple[str, ...]
    values: Floats
    """A probability for each of `concepts`; empty if there is an error."""
    signature: Int8s
    error: str | None
    time: float | None = None
    """For a shot of a video, the second at which it starts."""

    @property
    def scores(self) -> dict[str, float]:
        """The probability of each concept, by name."""
        return dict(zip(self.concepts, self.values.tolist(), strict=False))


def download(
    model: AnyPath, source: AnyPath | None = None, *, progress: ProgressCallback = ignore_progress
) -> None:
    """Download and verify the weights that `model` needs, reporting to `progress`.

    If `source` is given, they are copied from that directory instead of from their publisher.
    """
    from mediatable.sources.web.weights import fetch_weights

    if weights := find_model(model).weights:
        fetch_weights(weights, None if source is None else as_path(source), progress)


def score(
    paths: AnyPath | Iterable[AnyPath],
    model: AnyPath = DEFAULT_MODEL,
    workers: int | None = None,
    *,
    scheduler: str | None = None,
    preview: bool = False,
    skipped_files: SkippedFiles | None = None,
) -> Iterator[Result]:
    """Score `paths` with `model`, lazily and in name order. Directories are walked recursively.

    A video gives a result for each shot. `workers` is the number of threads, by default one per
    core; `scheduler` is the address of a dask.distributed cluster to use instead. `skipped_files`
    collects the directory entries that were not scored. With `preview`, a file that embeds a
    small preview is scored by that, which is far faster and less accurate.
    """

    def iterate_files() -> Iterator[tuple[bytes, str]]:
        for listing in list_pictures(iterate_paths(paths)):
            if skipped_files:
                skipped_files.add_listing(listing)
            if listing.error_message:
                yield listing.directory, listing.error_message
            yield from ((os.path.join(listing.directory, name), "") for name in listing.names)

    return score_files(iterate_files(), ensure_model(model), workers, scheduler, preview)


def score_files(
    files: Iterable[tuple[bytes, str]],
    model: ModelInfo,
    workers: int | None,
    scheduler: str | None = None,
    use_preview: bool = False,
) -> Iterator[Result]:
    """Yield a `Result` for each shot of `files`, which are (path, known error message) pairs.

    `model` runs on the backend that `open_backend` gives for `workers` and `scheduler`.
    """
    with open_backend(workers, scheduler) as backend:
        for path, result in score_in_order(backend, model, files, use_preview):
            times: list[float | None] = [start for start, _ in result.shots] or [None]
            values = np.frombuffer(result.scores, np.float32).reshape(len(times), -1)
            signatures = np.frombuffer(result.signature, np.int8).reshape(len(times), -1)
            for index, time in enumerate(times):
                error = result.error_message or None
                yield Result(
                    as_path(path), model.concepts, values[index], signatures[index], error, time
                )
