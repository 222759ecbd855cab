"""Import throughput of the command line, the Python API and the window. Needs an X display."""

import argparse
import os
import statistics
import subprocess
import time
from functools import partial
from pathlib import Path

import numpy as np

import mediatable
from benchmarks.driver import Driver, get_peak_memory_megabytes
from benchmarks.harness import (
    COMMAND,
    format_milliseconds,
    isolate_user_directories,
    list_picture_paths,
    measure_interleaved,
    measure_seconds,
    print_row,
    run_command,
)
from mediatable.library.query.parser import get_unscored_mask


def measure_steady_rate(photo_directory: Path, workers: int) -> float:
    """Return pictures per second between the first and last result, which excludes start-up."""
    times = [time.perf_counter() for _ in mediatable.score(photo_directory, workers=workers)]
    return (len(times) - 1) / (times[-1] - times[0])


def measure_launch() -> float:
    """Return the seconds from starting the process to a visible window."""
    start_time = time.perf_counter()
    with subprocess.Popen(COMMAND) as process:
        search_command = ["xdotool", "search", "--onlyvisible", "--pid", str(process.pid)]
        while subprocess.run(search_command, capture_output=True).returncode:
            time.sleep(0.02)
        elapsed_seconds = time.perf_counter() - start_time
        process.terminate()
    return elapsed_seconds


def measure_window(photo_directory: Path, photo_count: int, score_rate: float) -> None:
    """Import `photo_directory` in the window, and print its rate relative to `score_rate`."""
    driver = Driver()
    session = driver.window.session
    driver.wait_until(lambda: session.service.imports.is_model_ready)
    driver.window.view_state.sort_by("cat")
    driver.longest_stall_seconds = 0
    first_score_seconds = driver.measure_action(
        partial(driver.drop_directory, photo_directory),
        lambda: not np.all(get_unscored_mask(session.table)),
    )
    rate = photo_count / (
        first_score_seconds
        + driver.measure_action(lambda: None, lambda: not session.service.imports.status.is_busy)
    )
    print_row("drop to first scores", format_milliseconds(first_score_seconds))
    print_row(
        "window, sorted by cat", f"{rate:,.0f} a second", f"{rate / score_rate:.0%} of two workers"
    )
    print_row("longest stall", format_milliseconds(driver.longest_stall_seconds))
    print_row("peak memory, all processes", f"{get_peak_memory_megabytes():.0f} MB")
    print_row("closing", format_milliseconds(measure_seconds(driver.window.close)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a directory of about 10,000 photos")
    photo_directory = parser.parse_args().photos
    paths = list_picture_paths(photo_directory)
    with isolate_user_directories() as temporary_directory:
        os.environ["MEDIATABLE_WEIGHTS"] = str(temporary_directory)  # The window uses `instant`.
        run_command("score", photo_directory)
        rates = [
            [measure_steady_rate(photo_directory, workers) for workers in (1, 2)] for _ in range(3)
        ]
        one_worker_rate, two_worker_rate = map(statistics.median, zip(*rates, strict=True))
        print_row("Python, one worker", f"{one_worker_rate:,.0f} a second")
        print_row(
            "Python, two workers",
            f"{two_worker_rate:,.0f} a second",
            f"{two_worker_rate / one_worker_rate:.2f}×",
        )
        libraries = (temporary_directory / f"{index}.mtlib" for index in range(3))
        commands = {
            "score": partial(run_command, "score", photo_directory),
            "add": lambda: run_command("add", photo_directory, "--library", next(libraries)),
            "add again": partial(
                run_command, "add", photo_directory, "--library", temporary_directory / "0.mtlib"
            ),
            "score, one photo": partial(run_command, "score", paths[0].decode()),
            "--help": partial(run_command, "--help"),
        }
        times = measure_interleaved(commands, 3)
        for name, elapsed_seconds in times.items():
            print_row(
                f"`{name}`",
                format_milliseconds(elapsed_seconds),
                *(
                    [f"{times['score'] / elapsed_seconds:.0%} of score's rate"]
                    if name == "add"
                    else []
                ),
            )
        print_row(
            "launch to window",
            format_milliseconds(statistics.median(measure_launch() for _ in range(5))),
        )
        measure_window(photo_directory, len(paths), two_worker_rate)


if __name__ == "__main__":
    main()
