"""Train each recipe through the command line, and evaluate it."""

import argparse
import resource
from functools import partial
from pathlib import Path

import mediatable
from benchmarks.harness import measure_seconds, print_row, run_command


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trainval", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("output", type=Path, help="a directory for paper.npz and instant.npz")
    arguments = parser.parse_args()
    # Ordered by memory use, because `ru_maxrss` is the maximum over all child processes.
    for recipe in ("paper", "instant"):
        model_path = arguments.output / f"{recipe}.npz"
        seconds = measure_seconds(
            partial(run_command, "train", arguments.trainval, "--recipe", recipe, "-o", model_path)
        )
        peak_gigabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9
        mean_average_precision = mediatable.evaluate(
            arguments.test, model_path
        ).mean_average_precision
        print_row(
            recipe,
            f"{seconds:.0f} s",
            f"{peak_gigabytes:.1f} GB",
            f"{model_path.stat().st_size / 1e6:.1f} MB",
            f"mAP {mean_average_precision:.3f}",
        )


if __name__ == "__main__":
    main()
