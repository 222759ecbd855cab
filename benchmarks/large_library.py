"""Latency and stalls of the window on generated libraries, idle and importing. Needs a display."""

import argparse
import os
import shutil
import statistics
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QSortFilterProxyModel, Qt

from benchmarks.driver import Driver, get_peak_memory_megabytes
from benchmarks.harness import (
    format_milliseconds,
    isolate_user_directories,
    measure_seconds,
    print_row,
)
from benchmarks.large_library_actions import Action, iterate_actions, make_refresh_action
from benchmarks.scrolling import measure_frame_times
from mediatable.concepts.registry import DEFAULT_MODEL
from mediatable.library.entities.fields import get_score_fields

BASELINE_ROW_COUNT = 100_000
SIGNATURE_LENGTH = 1000
SAMPLES_DIRECTORY = Path(__file__).parents[1] / "assets" / "samples"
IMPORT_BATCH_SIZE = 4000
MIN_REMAINING_COUNT = 2000
"""Another batch is imported before an action that could outlast the files still to be scored."""
SETTLE_SECONDS = 0.2
"""The counts, histogram and thumbnails that follow an action count towards its stall."""
type Results = dict[str, str]


class BaselineModel(QAbstractTableModel):
    """A one-column item model of `values`, for the `QSortFilterProxyModel` baseline."""

    def __init__(self, values: list[float]) -> None:
        super().__init__()
        self.values = values

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.values)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return 1

    def data(self, index: QModelIndex, role: int = 0) -> Any:
        return self.values[index.row()] if role == Qt.ItemDataRole.DisplayRole else None


class ActionTimer:
    """Times actions in `driver`. With an `import_directory`, files are scored during each."""

    def __init__(self, driver: Driver, import_directory: Path | None) -> None:
        self._driver, self._import_directory = driver, import_directory
        self.results: Results = {}
        self.stall_seconds = defaultdict[str, float](float)

    def record_stall(self, label: str) -> None:
        """Attribute the longest stall since the previous call to `label`."""
        self.stall_seconds[label] = max(
            self.stall_seconds[label], self._driver.longest_stall_seconds
        )
        self._driver.longest_stall_seconds = 0

    def measure(self, action: Action) -> float:
        """Run `action`, and return the seconds until the repaint after it is done."""
        self._ensure_scoring()
        seconds = self._driver.measure_action(action.run, action.is_done)
        self._driver.run_event_loop(SETTLE_SECONDS)
        self.record_stall(action.label)
        stall_text = format_milliseconds(self.stall_seconds[action.label])
        self.results[action.label] = f"{format_milliseconds(seconds)} ({stall_text})"
        return seconds

    def measure_scrolling(self, mode: str) -> None:
        self._ensure_scoring()
        label = f"scroll the {mode}, 95% of frames"
        frame_seconds, stall_seconds = measure_frame_times(self._driver, mode)[:2]
        self._driver.longest_stall_seconds = max(self._driver.longest_stall_seconds, stall_seconds)
        self.record_stall(label)
        stall_text = format_milliseconds(self.stall_seconds[label])
        self.results[label] = f"{format_milliseconds(frame_seconds)} ({stall_text})"

    def _ensure_scoring(self) -> None:
        imports = self._driver.window.session.service.imports
        if not self._import_directory or imports.status.remaining_count >= MIN_REMAINING_COUNT:
            return
        directory = Path(mkdtemp(prefix="import ", dir=self._import_directory))
        samples = [shutil.copy(path, directory) for path in SAMPLES_DIRECTORY.glob("*.jpg")]
        for index in range(IMPORT_BATCH_SIZE - len(samples)):
            os.link(samples[index % len(samples)], directory / f"DSC_{index:04}.jpg")
        self._driver.measure_action(
            partial(self._driver.drop_directory, directory),
            lambda: imports.status.remaining_count >= MIN_REMAINING_COUNT and imports.status.rate,
        )
        self.record_stall("add a folder")


def compare_sort(driver: Driver, timer: ActionTimer) -> Results:
    """Return the time of a sort by score relative to its floor and to Qt's own."""
    window, table = driver.window, driver.window.session.table
    fields = get_score_fields(table)[:7]
    sort_seconds = statistics.median(
        timer.measure(
            make_refresh_action(
                window, "sort by a score", partial(window.view_state.sort_by, field.name)
            )
        )
        for field in fields
    )
    argsort_seconds = statistics.median(
        measure_seconds(field.get_values(table).argsort) for field in fields
    )
    baseline_comparison = "-"
    if table.row_count == BASELINE_ROW_COUNT:
        proxy, model = QSortFilterProxyModel(), BaselineModel(table[fields[0].key].tolist())
        proxy.setSourceModel(model)
        proxy.rowCount()
        baseline_comparison = (
            f"{measure_seconds(lambda: proxy.sort(0)) / sort_seconds:,.0f}× faster"
        )
    return {
        "sort by a score, median of 7": format_milliseconds(sort_seconds),
        "the same, against `numpy.argsort`": f"{sort_seconds / argsort_seconds:.1f}×",
        "the same, against `QSortFilterProxyModel`": baseline_comparison,
    }


def measure_window(library_path: Path, is_importing: bool) -> Results:
    """Open `library_path`, and return every formatted measurement by label."""
    drivers: list[Driver] = []
    elapsed_seconds = measure_seconds(lambda: drivers.append(Driver(library_path)))
    driver = drivers[0]
    window, session = driver.window, driver.window.session
    timer = ActionTimer(driver, library_path.parent if is_importing else None)
    elapsed_seconds += driver.measure_action(lambda: None, lambda: len(window.view_state.order))
    results = {"open to a usable table": format_milliseconds(elapsed_seconds)}
    results["longest stall in that"] = format_milliseconds(driver.longest_stall_seconds)
    driver.longest_stall_seconds = 0
    driver.wait_until(
        lambda: (
            session.service.imports.is_model_ready
            and not session.service.imports.status.is_busy
            and not session.write_runner.is_busy
        )
    )
    timer.record_stall("the rescan after opening")
    for action in iterate_actions(window):
        timer.measure(action)
    for mode in ("table", "grid"):
        timer.measure_scrolling(mode)
    results |= timer.results
    if not is_importing:
        results |= compare_sort(driver, timer)
    label = max(timer.stall_seconds, key=timer.stall_seconds.__getitem__)
    results["longest stall after opening"] = format_milliseconds(timer.stall_seconds[label])
    results["which was in"] = label
    results["peak memory, all processes"] = f"{get_peak_memory_megabytes():.0f} MB"
    window.close()
    return results


def create_library(path: Path, row_count: int) -> None:
    # Imported here, so that the test libraries do not count in the measured processes' memory.
    from tests.support.generated_library import add_bursts, add_signatures, generate_library

    generate_library(path, row_count)
    add_signatures(path, DEFAULT_MODEL, SIGNATURE_LENGTH)
    add_bursts(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="*", default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--importing", action="store_true", help="score files during every action")
    arguments, columns = parser.parse_args(), []
    with (
        isolate_user_directories() as temporary_directory,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as executor,
    ):
        # Each task runs in a new process, so that peak memory is measured separately.
        for size in arguments.sizes:
            library_path = temporary_directory / f"{size}.mtlib"
            executor.submit(create_library, library_path, size).result()
            task = executor.submit(measure_window, library_path, arguments.importing)
            columns.append(task.result())
    print_row("rows; time (longest stall)", *(f"{size:,}" for size in arguments.sizes))
    for name in columns[0]:
        print_row(name, *(column[name] for column in columns))


if __name__ == "__main__":
    main()
