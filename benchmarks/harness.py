"""Timing and reporting."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from mediatable.concepts.weights import MOBILENET
from mediatable.sources.directories import list_pictures

COMMAND = [sys.executable, "-m", "mediatable"]


def list_picture_paths(*directories: Path) -> list[bytes]:
    listings = list_pictures(directories)
    return [
        os.path.join(listing.real_directory, name) for listing in listings for name in listing.names
    ]


def measure_seconds(task: Callable[[], object]) -> float:
    start_time = time.perf_counter()
    task()
    return time.perf_counter() - start_time


def measure_interleaved(
    tasks: dict[str, Callable[[], object]], round_count: int
) -> dict[str, float]:
    """Return the median seconds of each of `tasks` over `round_count` runs.

    The runs are interleaved, so that background load affects all tasks equally.
    """
    durations: dict[str, list[float]] = {name: [] for name in tasks}
    for _ in range(round_count):
        for name, task in tasks.items():
            durations[name].append(measure_seconds(task))
    return {name: statistics.median(samples) for name, samples in durations.items()}


def make_scoring_function(model_file: Path) -> Callable[[bytes], object]:
    """Return a function that scores one path with `model_file`, as a worker thread does."""
    from mediatable.concepts.serialization import load_model
    from mediatable.scoring.messages import ScoreTask
    from mediatable.scoring.tasks import score_file

    model = load_model(model_file)
    return lambda path: score_file(model, ScoreTask(0, path, ""))


def run_command(*arguments: object) -> None:
    subprocess.run(
        [*COMMAND, *map(str, arguments)],
        check=True,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )


def print_row(label: str, *figures: str) -> None:
    print(f"| {label} | {' | '.join(figures)} |", flush=True)


def format_milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:,.{2 if seconds < 0.01 else 0}f} ms"


def make_loop(task: Callable[[bytes], object], paths: Sequence[bytes]) -> Callable[[], None]:
    def run_loop() -> None:
        for path in paths:
            task(path)

    return run_loop


@contextmanager
def isolate_user_directories() -> Iterator[Path]:
    """Yield a temporary directory that also holds the XDG config, data, cache and state."""
    os.environ["MEDIATABLE_WEIGHTS"] = str(MOBILENET.directory.parent)
    with tempfile.TemporaryDirectory() as directory:
        for directory_type in ("CONFIG", "DATA", "CACHE", "STATE"):
            os.environ[f"XDG_{directory_type}_HOME"] = os.path.join(directory, directory_type)
        yield Path(directory)
