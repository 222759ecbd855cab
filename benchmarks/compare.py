"""Run a benchmark alternately here and in another checkout, and compare their figures."""

import argparse
import re
import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from benchmarks.harness import print_row

FIGURE_PATTERN = re.compile(r"([\d,]+\.?\d*) (ms|s|MB|a second)\b")

type Figures = dict[tuple[str, int, str], list[float]]
"""The values of each run, by row label, position among that label's figures, and unit."""


def collect_figures(python: Path, directory: Path, command: list[str], figures: Figures) -> None:
    """Run the benchmark `command` with `python` in `directory`, and add its rows to `figures`."""
    output = subprocess.check_output([python, "-m", *command], cwd=directory, text=True)
    counts: dict[str, int] = defaultdict(int)
    for line in output.splitlines():
        label, _, cells = line.removeprefix("| ").partition(" | ")
        for value, unit in FIGURE_PATTERN.findall(cells):
            counts[label] += 1
            figures[label, counts[label], unit].append(float(value.replace(",", "")))


def format_range(values: list[float]) -> str:
    return f"{statistics.median(values):,.4g} ({min(values):,.4g}–{max(values):,.4g})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("baseline", type=Path, help="a checkout that has its own .venv")
    parser.add_argument("benchmark", help="such as importing")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="with absolute paths")
    arguments = parser.parse_args()
    command = [f"benchmarks.{arguments.benchmark}", *arguments.arguments]
    baseline: Figures = defaultdict(list)
    current: Figures = defaultdict(list)
    runs = [
        (arguments.baseline.resolve() / ".venv/bin/python", arguments.baseline, baseline),
        (Path(sys.executable), Path(__file__).parents[1], current),
    ]
    for round_index in range(arguments.rounds):
        for python, directory, figures in runs[:: -1 if round_index % 2 else 1]:
            collect_figures(python, directory, command, figures)
    print_row("figure", "baseline: median (range)", "this checkout", "cost against the baseline")
    for key in filter(current.get, baseline):
        label, position, unit = key
        ratio = statistics.median(current[key]) / max(statistics.median(baseline[key]), 1e-9)
        cost = f"{1 / ratio if unit == 'a second' else ratio:.2f}×"
        print_row(
            f"{label} [{position}], {unit}", *map(format_range, (baseline[key], current[key])), cost
        )


if __name__ == "__main__":
    main()
