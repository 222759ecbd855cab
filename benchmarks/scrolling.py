"""Frame times while scrolling. Run alone, it scrolls uncached files while they are scored."""

import argparse
import os
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.copied_files import link_copies
from benchmarks.driver import Driver
from benchmarks.harness import (
    format_milliseconds,
    isolate_user_directories,
    list_picture_paths,
    print_row,
)
from mediatable.gui.state import image_cache

FRAME_SECONDS = 1 / 60
FRAME_COUNT = 240


def measure_frame_times(driver: Driver, mode: str) -> tuple[float, float]:
    """Return the 95th percentile and maximum frame time in seconds of the view `mode`.

    Each frame scrolls a third of a page, and every 30th jumps to a random position. A frame's time
    covers all work on the GUI thread, including receiving thumbnails.
    """
    driver.window.views.set_mode(mode)
    driver.run_event_loop(0.3)
    scroll_bar, rng, frame_durations = (
        getattr(driver.window.views, mode).verticalScrollBar(),
        np.random.default_rng(0),
        [],
    )
    for frame in range(FRAME_COUNT):
        start_time = time.perf_counter()
        scroll_bar.setValue(
            scroll_bar.value() + scroll_bar.pageStep() // 3
            if frame % 30
            else int(rng.integers(scroll_bar.maximum() * 0.8))
        )
        driver.application.processEvents()
        frame_durations.append(time.perf_counter() - start_time)
        time.sleep(max(FRAME_SECONDS - frame_durations[-1], 0))
    return float(np.percentile(frame_durations, 95)), max(frame_durations)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a directory of camera files")
    parser.add_argument("--count", type=int, default=10_000, help="files to make of them")
    arguments = parser.parse_args()
    paths = [Path(os.fsdecode(path)) for path in list_picture_paths(arguments.photos)]
    print_row("view", "95% of frames", "worst", "thumbnails a second", "still scoring")
    with isolate_user_directories() as directory:
        link_copies(paths, directory / "photos", arguments.count)
        driver = Driver(directory / "photos.mtlib")
        window, imports = driver.window, driver.window.session.service.imports
        driver.drop_directory(directory / "photos")
        driver.wait_until(
            lambda: imports.is_model_ready and len(window.view_state.order) > 0.9 * arguments.count
        )
        for mode in ("table", "grid"):
            with patch.object(
                image_cache, "_convert_result", wraps=image_cache._convert_result
            ) as spy:
                start_time = time.perf_counter()
                frame_times = measure_frame_times(driver, mode)
            print_row(
                mode,
                *map(format_milliseconds, frame_times),
                f"{spy.call_count / (time.perf_counter() - start_time):.0f}",
                "yes" if imports.status.is_busy else "no",
            )
        window.close()


if __name__ == "__main__":
    main()
