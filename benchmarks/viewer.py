"""The time from a key press to the next picture in the viewer, paced and with the key held down."""

import argparse
import time
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from benchmarks.copied_files import link_copies
from benchmarks.driver import Driver, get_peak_memory_megabytes
from benchmarks.harness import (
    format_milliseconds,
    isolate_user_directories,
    measure_interleaved,
    print_row,
    run_command,
)

PACED_INTERVAL_SECONDS, PACED_STEP_COUNT = 1 / 5, 30
ZOOMED_INTERVAL_SECONDS, ZOOMED_STEP_COUNT = 1, 5
HELD_INTERVAL_SECONDS, HELD_STEP_COUNT = 1 / 30, 60
PAUSE_SECONDS = 1


def is_loaded(driver: Driver) -> bool:
    viewer = driver.window.views.viewer
    return viewer.is_loaded(viewer.find_pane())


def measure_steps(
    driver: Driver, step_count: int, interval_seconds: float
) -> tuple[np.ndarray, float]:
    """Press Right `step_count` times, on a schedule that does not wait for the pictures.

    Return the seconds from each scheduled press until its picture was painted at full resolution
    (infinite if the next press came first), and the fraction that had at least a placeholder.
    """
    window, latencies, shown_count = driver.window, [], 0
    driver.run_event_loop(PAUSE_SECONDS)
    start_time = time.perf_counter()
    for step in range(step_count):
        press_time = start_time + step * interval_seconds
        deadline = press_time + interval_seconds
        QTest.keyClick(window.views.viewer, Qt.Key.Key_Right)
        driver.wait_until(lambda end=deadline: is_loaded(driver) or time.perf_counter() > end)
        was_loaded = is_loaded(driver)
        driver.application.processEvents()
        latencies.append(time.perf_counter() - press_time if was_loaded else np.inf)
        if step < step_count - 1:
            driver.run_event_loop(deadline - time.perf_counter())
        row = window.view_state.selection.current_row
        shown_count += window.image_cache.get_image(row, 1) is not None
    return np.array(latencies), shown_count / step_count


def format_latencies(latencies: np.ndarray) -> str:
    values = np.percentile(latencies, [50, 95, 100], method="higher")
    return "; ".join(format_milliseconds(v) if np.isfinite(v) else "missed" for v in values)


def measure_file(path: Path, directory: Path) -> None:
    """Print the figures for a library in `directory` that holds copies of `path`."""
    link_copies(
        [path], directory / "photos", PACED_STEP_COUNT + ZOOMED_STEP_COUNT + HELD_STEP_COUNT + 1
    )
    run_command("add", directory / "photos", "--library", directory / "photos.mtlib")
    (decode_seconds,) = measure_interleaved({"": lambda: Image.open(path).load()}, 3).values()
    Path("/proc/self/clear_refs").write_text("5")  # Reset this process's peak memory.
    driver = Driver(directory / "photos.mtlib")
    driver.wait_until(lambda: driver.window.session.service.imports.is_model_ready)
    driver.wait_until(lambda: len(driver.window.view_state.order))
    views = driver.window.views
    first_seconds = driver.measure_action(
        lambda: views.set_mode("viewer"), lambda: is_loaded(driver)
    )
    paced_latencies, _ = measure_steps(driver, PACED_STEP_COUNT, PACED_INTERVAL_SECONDS)
    held_latencies, shown_fraction = measure_steps(driver, HELD_STEP_COUNT, HELD_INTERVAL_SECONDS)
    release_seconds = driver.measure_action(lambda: None, lambda: is_loaded(driver))
    views.toggle_actual_size()
    zoomed_latencies, _ = measure_steps(driver, ZOOMED_STEP_COUNT, ZOOMED_INTERVAL_SECONDS)
    print_row(
        f"{path.name}, {np.prod(Image.open(path).size) / 1e6:.0f} MP",
        format_milliseconds(decode_seconds),
        format_milliseconds(first_seconds),
        format_latencies(paced_latencies),
        f"{shown_fraction:.0%}; {np.isfinite(held_latencies).mean():.0%}",
        format_milliseconds(release_seconds),
        format_latencies(zoomed_latencies),
        f"{get_peak_memory_megabytes():.0f} MB",
    )
    driver.window.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+", help="camera files, each measured alone")
    paths = parser.parse_args().files
    pillow_heif.register_heif_opener()
    print_row(
        "file",
        "Pillow's decoding",
        "first picture",
        "5 a second: median; 95%; worst",
        "30 a second: shown; screen-sized",
        "screen-sized after release",
        "at 100%, 1 a second: median; 95%; worst",
        "peak memory",
    )
    for path in paths:
        with isolate_user_directories() as directory:
            measure_file(path, directory)


if __name__ == "__main__":
    main()
