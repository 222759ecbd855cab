"""Categorizing 20 classes in the window, on generated signatures. Needs a display and `clip`."""

import argparse
from functools import partial
from pathlib import Path

from benchmarks.driver import Driver
from benchmarks.harness import format_milliseconds, isolate_user_directories, print_row
from benchmarks.large_finding import format_median
from mediatable.concepts.registry import CLIP_MODEL, find_model
from mediatable.gui.controllers import categories
from mediatable.gui.state.task_runner import TaskRunner
from tests.support.generated_library import add_signatures, generate_library


def measure_window(path: Path) -> dict[str, str]:
    driver = Driver(path)
    window, view = driver.window, driver.window.views.review
    runners = window.findChildren(TaskRunner)
    names = list(find_model(CLIP_MODEL).concepts)
    categories.prompt_for_lines = lambda *_: names

    def is_idle() -> bool:
        return window.view_state.is_idle and not any(runner.is_busy for runner in runners)

    def measure(action) -> float:
        driver.run_event_loop(0.3)
        return driver.measure_action(action, is_idle)

    def correct_picture() -> None:
        view.tile_page.set_current_index(view.tile_page.current_index + 1)
        view.tile_page.clicked.emit()

    def confirm_page() -> None:
        view.tile_page.painted_images = dict.fromkeys(view.get_names(), True)  # All are offline.
        view.confirm_page()

    driver.wait_until(lambda: is_idle() and window.session.service.imports.is_model_ready)
    driver.longest_stall_seconds = 0
    results = {
        "names to the first page": format_milliseconds(
            measure(window.category_controller.categorize)
        )
    }
    results["a correction"] = format_median(partial(measure, correct_picture))
    results["a page"] = format_median(partial(measure, confirm_page))
    results["both columns, on leaving the review"] = format_milliseconds(
        measure(partial(window.views.set_mode, "grid"))
    )
    results["longest stall"] = format_milliseconds(driver.longest_stall_seconds)
    window.close()
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="*", default=[100_000, 1_000_000])
    for size in parser.parse_args().sizes:
        with isolate_user_directories() as directory:
            generate_library(path := directory / "large.mtlib", size)
            add_signatures(path, CLIP_MODEL, 512)
            for label, result in measure_window(path).items():
                print_row(f"{size:,}", label, result)


if __name__ == "__main__":
    main()
