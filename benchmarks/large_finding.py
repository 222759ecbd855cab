"""Ranking in the window, on generated signatures. Needs a display."""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.driver import Driver
from benchmarks.harness import format_milliseconds, isolate_user_directories, print_row
from mediatable.concepts.weights import SIGLIP
from mediatable.library.entities.buckets import get_buckets
from mediatable.library.entities.rankings import find_ranking
from tests.support.generated_library import add_signatures, generate_library


def format_median(measure, repeat_count: int = 7) -> str:
    """Format the medians of `repeat_count` calls of `measure`, after one warm-up call.

    `measure` returns a duration, or the durations to the result and to the repaint.
    """
    measure()
    return " / ".join(
        map(format_milliseconds, np.median(np.vstack([measure() for _ in range(repeat_count)]), 0))
    )


def measure_window(path: Path, with_text: bool) -> dict[str, str]:
    """Open the library at `path`, and time each ranking; text search only if `with_text`."""
    driver = Driver(path)
    window, session, view_state = driver.window, driver.window.session, driver.window.view_state
    suggestion_panel, bucket = window.suggestion_panel, get_buckets(session.table)[0]

    def is_idle() -> bool:
        return view_state.is_idle and not (
            session.ranking_runner.is_busy or suggestion_panel.suggestion_runner.is_busy
        )

    def measure_result_and_repaint(action, has_result) -> tuple[float, float]:
        driver.run_event_loop(0.3)
        start_time = time.perf_counter()
        action()
        driver.wait_until(has_result)
        result_seconds = time.perf_counter() - start_time
        return result_seconds, result_seconds + driver.measure_action(lambda: None, is_idle)

    def measure_ranking(action) -> tuple[float, float]:
        previous = session.service.table.revisions
        return measure_result_and_repaint(
            action,
            lambda: (
                session.service.table.revisions != previous or not session.ranking_runner.is_busy
            ),
        )

    def measure_similarity_search() -> tuple[float, float]:
        view_state.selection.set_current_index(view_state.selection.current_index + 7)
        session.autosave.save()
        driver.run_event_loop(0.1)
        return measure_ranking(window.search_controller.find_similar_to_selection)

    def measure_suggestion_update() -> tuple[float, float]:
        key = find_ranking(session.table, bucket.key).key
        previous = session.table.records[key]
        return measure_result_and_repaint(
            partial(suggestion_panel.label_suggestions, True),
            lambda: session.service.table.records[key] is not previous,
        )

    driver.wait_until(
        lambda: (
            is_idle()
            and not session.service.imports.status.is_busy
            and session.service.imports.is_model_ready
        )
    )
    driver.longest_stall_seconds, results = (
        0,
        {"more like this": format_median(measure_similarity_search)},
    )
    if with_text:
        phrases = iter(f"{index} red bicycles" for index in range(99))
        for label, text in (("a new", phrases.__next__), ("a repeated", lambda: "a cat")):
            results[f"{label} phrase"] = format_median(
                lambda text=text: measure_ranking(
                    partial(window.search_controller.search_by_text, text())
                )
            )
    view_state.set_query(scope=bucket.key)
    driver.wait_until(lambda: suggestion_panel.rows and is_idle())
    driver.run_event_loop(0.1)
    results["re-rank after an answer"] = format_median(measure_suggestion_update)
    results["longest stall"] = format_milliseconds(driver.longest_stall_seconds)
    window.close()
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="*", default=[10_000, 100_000, 1_000_000])
    for size in parser.parse_args().sizes:
        for model, signature_length in (("instant", 1000), ("text", 768)):
            with isolate_user_directories() as directory:
                generate_library(path := directory / "large.mtlib", size)
                add_signatures(path, model, signature_length)
                results = measure_window(path, model == "text" and not SIGLIP.missing_files)
                for label, result in results.items():
                    print_row(f"{size:,}, {model}", label, result)


if __name__ == "__main__":
    main()
