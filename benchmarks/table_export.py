"""Exporting a large library as CSV and JSON Lines, from Python and from the window.

python -m benchmarks.table_export [--rows 1000000] [--baseline CHECKOUT]

`CHECKOUT` is release 0.1.0 with a `.venv`. It exports a library that it generates itself, with as
many rows but without the later columns, so its files are smaller.
"""

import argparse
import os
import subprocess
from pathlib import Path

import numpy as np
import psutil

import mediatable
from benchmarks.driver import Driver
from benchmarks.harness import isolate_user_directories, measure_seconds, print_row
from mediatable.gui.dialogs.common import ProgressTaskRunner
from mediatable.library.export.base import ExportOptions
from mediatable.library.export.registry import find_exporter
from tests.support.generated_library import generate_library

FORMATS = ("csv", "jsonl")
BASELINE_SCRIPT = """
import pathlib, sys, time
import mediatable
from benchmarks.generate import generate

path = pathlib.Path(sys.argv[1])
generate(path, int(sys.argv[2]))
pictures = mediatable.Library(path).find()
for name in sys.argv[3:]:
    start_time = time.perf_counter()
    pictures.export(path.with_suffix("." + name), name)
    print(time.perf_counter() - start_time)
    path.with_suffix("." + name).unlink()
"""


def measure_baseline(checkout: Path, directory: Path, row_count: int) -> list[float]:
    """Return the seconds that `checkout` takes for each of `FORMATS`."""
    arguments = [directory / "baseline.mtlib", str(row_count), *FORMATS]
    command = [checkout.absolute() / ".venv/bin/python", "-c", BASELINE_SCRIPT, *arguments]
    return list(map(float, subprocess.check_output(command, cwd=checkout).split()))


def measure_python(path: Path, output: Path, sort: str) -> float:
    output.unlink(missing_ok=True)
    with mediatable.Library(path) as library:
        pictures = library.find(sort=sort)
        return measure_seconds(lambda: pictures.export(output))


def measure_write(output: Path) -> float:
    """Return the seconds to write as many bytes as `output` has: the floor."""
    block, block_count = bytes(1 << 20), output.stat().st_size >> 20
    output.unlink()
    with output.open("wb") as file:
        return measure_seconds(lambda: file.writelines([block] * block_count))


def measure_window(driver: Driver, output: Path) -> list[str]:
    """Return the time, the longest stall and the added memory of an export with its dialog."""
    output.unlink(missing_ok=True)
    service, runner = driver.window.session.service, ProgressTaskRunner(driver.window)
    arguments = np.arange(service.table.row_count), find_exporter(None, output), output
    results, process = [], psutil.Process()
    memory = [process.memory_info().rss]

    def export(progress):
        def record_memory(*values):
            memory.append(process.memory_info().rss)
            progress(*values)

        return service.exports.export(*arguments, ExportOptions(), progress=record_memory)

    driver.longest_stall_seconds = 0
    seconds = driver.measure_action(
        lambda: runner.start("Exporting", export, results.append), lambda: results
    )
    stall, added_bytes = driver.longest_stall_seconds, max(memory) - memory[0]
    return [f"{seconds:.2f} s", f"{stall * 1000:.0f} ms", f"{added_bytes / 1e6:.0f} MB"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--baseline", type=Path)
    options = parser.parse_args()
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    with isolate_user_directories() as directory:
        generate_library(path := directory / "large.mtlib", options.rows)
        baseline = options.baseline and measure_baseline(options.baseline, directory, options.rows)
        print_row("format", "size", "Python", "sorted by a score", "write alone", "0.1.0")
        for index, name in enumerate(FORMATS):
            output = directory / f"table.{name}"
            seconds = [measure_python(path, output, sort) for sort in ("", "cat")]
            figures = [f"{output.stat().st_size / 1e6:.0f} MB"]
            figures += [f"{value:.2f} s" for value in (*seconds, measure_write(output))]
            if baseline:
                figures.append(f"{baseline[index]:.1f} s, {baseline[index] / seconds[0]:.1f}×")
            print_row(name, *figures)
            output.unlink()
        driver = Driver(path)
        imports = driver.window.session.service.imports
        driver.wait_until(lambda: imports.is_model_ready and not imports.status.is_busy)
        driver.run_event_loop(1)
        print_row("format", "window", "longest stall", "added memory")
        for name in FORMATS:
            print_row(name, *measure_window(driver, directory / f"table.{name}"))
        driver.window.close()


if __name__ == "__main__":
    main()
