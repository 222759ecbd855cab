"""The interface that the local pool and a dask cluster share."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import Protocol, Self

from mediatable.concepts.registry import ModelInfo
from mediatable.errors import MediaTableError
from mediatable.scoring.messages import ScoreResult, ScoreTask
from mediatable.scoring.pool import Pool


class ScoreQueue(Protocol):
    """Accepts `ScoreTask`s and returns their results in any order."""

    @property
    def outstanding_count(self) -> int:
        """The number of tasks that were submitted and not yet collected."""

    @property
    def available_capacity(self) -> int:
        """The number of tasks that the caller should submit now."""

    def submit(self, tasks: Sequence[ScoreTask]) -> None:
        """Queue `tasks`, which use one model. Keys must be unique among outstanding tasks."""

    def collect(self, timeout: float = 0) -> list[ScoreResult]:
        """Return the finished results, waiting up to `timeout` seconds for the first."""


class ScoringBackend(Protocol):
    """Scores files. As a context manager, it closes on exit."""

    @property
    def score_queue(self) -> ScoreQueue:
        """The queue for `ScoreTask`s."""

    @property
    def error_message(self) -> str:
        """Why the backend has stopped; empty while it works."""

    def load_model(self, model: ModelInfo) -> str:
        """Make `model` available, and return the value for `ScoreTask.model`."""

    def close(self) -> None:
        """Release the backend's process or connection, discarding outstanding tasks."""

    def __enter__(self) -> Self: ...

    def __exit__(self, *_: object) -> None: ...


def open_backend(workers: int | None, scheduler: str | None) -> ScoringBackend:
    """Connect to the dask `scheduler`, or if it is None, start a pool of `workers` threads."""
    if scheduler is None:
        return Pool(workers)
    if workers is not None:
        raise MediaTableError(
            f"Give workers ({workers}) or a scheduler ({scheduler}), not both: "
            "a cluster has its own workers."
        )
    if not find_spec("distributed"):
        raise MediaTableError(
            "A scheduler needs dask. Install MediaTable with its extra: --extra cluster"
        )
    from mediatable.scoring.cluster import Cluster

    return Cluster(scheduler)
