"""Train and test recipes through the command line, on Scene-15 or Caltech-101."""

import argparse
import csv
import os
import subprocess
from pathlib import Path

import numpy as np

from benchmarks.harness import COMMAND, isolate_user_directories, print_row
from benchmarks.papers.splits import create_symlinks, read_classes, split_classes

PROTOCOLS = {"scene15": (100, None), "caltech101": (30, 50)}
"""The number of training images per class, and the limit on test images per class."""
VOCABULARY_SOURCES = {"moc-sw": "moc-hqkf"}


def measure_command(*arguments: object) -> tuple[float, float]:
    """Run the command line with `arguments`. Return its processor seconds and peak memory in MB."""
    process = subprocess.Popen([*COMMAND, *map(str, arguments)], stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def main() -> None:
    """Print the accuracy, processor time and peak memory of each recipe."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("protocol", choices=PROTOCOLS)
    parser.add_argument("data", type=Path)
    parser.add_argument("recipes", nargs="+", help="names, each with any settings: knn,k=3")
    parser.add_argument("--splits", type=int, default=3)
    arguments = parser.parse_args()
    classes = read_classes(arguments.data)
    with isolate_user_directories() as directory:
        for seed in range(arguments.splits):
            create_symlinks(
                split_classes(classes, *PROTOCOLS[arguments.protocol], seed), directory / str(seed)
            )
        for recipe in arguments.recipes:
            name, _, settings = recipe.partition(",")
            accuracies, durations, peak_megabytes = [], [], 0.0
            for seed in range(arguments.splits):
                data_directory = directory / str(seed)
                options = ["--recipe", name, "--set", settings, "--seed", seed]
                # The first split fits its own vocabulary, so that its time covers the whole recipe.
                if (
                    seed
                    and (
                        vocabulary_path := data_directory / f"{VOCABULARY_SOURCES.get(recipe)}.npz"
                    ).exists()
                ):
                    options += ["--vocabulary", vocabulary_path]
                model, result_path = data_directory / f"{recipe}.npz", directory / "result.csv"
                seconds, megabytes = zip(
                    measure_command("train", data_directory, "-o", model, *options),
                    measure_command(
                        "evaluate", data_directory, "--model", model, "-o", result_path
                    ),
                    strict=True,
                )
                durations.append(sum(seconds))
                peak_megabytes = max(peak_megabytes, *megabytes)
                *_, mean = csv.DictReader(result_path.read_text().splitlines())
                accuracies.append(100 * float(mean["accuracy"]))
            print_row(
                recipe,
                f"{np.mean(accuracies):.2f} ± {np.std(accuracies):.2f}",
                f"{durations[0]:.0f} s",
                f"{peak_megabytes:,.0f} MB",
            )


if __name__ == "__main__":
    main()
