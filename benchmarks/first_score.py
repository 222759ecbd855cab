"""Single-core time of `score` and `add` on one picture, with an empty and a warm numba cache."""

import argparse
import compileall
import os
import statistics
from collections import defaultdict
from functools import partial
from pathlib import Path

import mediatable
from benchmarks.harness import isolate_user_directories, measure_seconds, print_row, run_command


def measure_command(*arguments: object) -> tuple[float, float]:
    """Return the elapsed seconds and CPU seconds of a command, including its worker process."""
    before = os.times()
    elapsed_seconds = measure_seconds(partial(run_command, *arguments))
    after = os.times()
    user_seconds = after.children_user - before.children_user
    return elapsed_seconds, user_seconds + after.children_system - before.children_system


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    compileall.compile_dir(Path(mediatable.__file__).parent, quiet=1)  # As pip does on install.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    samples = defaultdict(list)
    for _ in range(arguments.rounds):
        for command in ("score", "add"):
            with isolate_user_directories() as directory:
                os.environ["NUMBA_CACHE_DIR"] = str(directory / "numba")
                for state in ("empty", "warm"):
                    library = ["--library", directory / f"{state}.mtlib"]
                    options = library if command == "add" else []
                    samples[f"{command}, {state} cache"].append(
                        measure_command(command, arguments.picture, *options)
                    )
    for label, durations in samples.items():
        elapsed_seconds, cpu_seconds = map(statistics.median, zip(*durations, strict=True))
        print_row(label, f"{elapsed_seconds:.2f} s", f"{cpu_seconds:.2f} s of CPU")


if __name__ == "__main__":
    main()
