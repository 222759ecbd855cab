"""How soon the window shows a change on disk, and its idle processor use with many files.

python -m benchmarks.live_folders [--files 100000] [--per-directory 100]
"""

import argparse
import io
import os
import shutil
import statistics
import time
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil
from PIL import Image
from PySide6.QtCore import QEventLoop, QTimer

from benchmarks.driver import Driver
from benchmarks.harness import isolate_user_directories, measure_seconds, print_row
from mediatable.library.ingest import directory_events
from mediatable.library.ingest.directory_monitor import DirectoryMonitor
from mediatable.library.ingest.scanner import Scanner
from mediatable.library.storage.store import Store
from mediatable.scoring.pool import Pool
from tests.support import SAMPLES
from tests.support.generated_library import add_signatures

SETTLE_SECONDS = 3
TRIAL_COUNT = 5
SIGNATURE_LENGTH = 1000


def create_library(directory: Path, file_count: int, files_per_directory: int) -> Path:
    """Return a library of `file_count` small JPEG files that count as scored."""
    Image.open(SAMPLES / "cat.jpg").resize((32, 24)).save(picture := io.BytesIO(), "JPEG")
    for index in range(file_count):
        number = index // files_per_directory
        parent = directory / "photos" / f"{number // 50}" / f"{number}"
        if index % files_per_directory == 0:
            parent.mkdir(parents=True)
        (parent / f"{index}.jpg").write_bytes(picture.getvalue())
    with closing(Store(path := directory / "live.mtlib")) as store:
        Scanner(store, Pool).add([directory / "photos"])
        with store.transaction() as transaction:
            transaction.set_cells("read", np.arange(file_count), True)
    return path


def run_idle_loop(seconds: float) -> None:
    """Run the event loop without the driver's own timer."""
    loop = QEventLoop()
    QTimer.singleShot(round(seconds * 1000), loop.quit)
    loop.exec()


def measure_idle_percent(seconds: float) -> float:
    """Return the processor use of this process and its workers, in percent of one core."""

    def read_cpu_seconds() -> float:
        children = psutil.Process().children(recursive=True)
        return sum(sum(child.cpu_times()[:2]) for child in children)

    run_idle_loop(SETTLE_SECONDS)
    start = read_cpu_seconds() + time.process_time()
    run_idle_loop(seconds)
    return 100 * (time.process_time() + read_cpu_seconds() - start) / seconds


def measure_latencies(driver: Driver, directories: list[Path], label: str) -> list[float]:
    """Return the seconds from the end of a copy into each of `directories` until it is shown."""
    view_state, latencies = driver.window.view_state, []
    for index, directory in enumerate(directories):
        run_idle_loop(SETTLE_SECONDS - 0.8 + index / len(directories))  # Each phase of the poll.
        count = len(view_state.order)
        shutil.copyfile(SAMPLES / "cat.jpg", directory / f"{label} {index}.jpg")
        latencies.append(
            driver.measure_action(lambda: None, lambda old=count: len(view_state.order) > old)
        )
    return latencies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=100_000)
    parser.add_argument("--per-directory", type=int, default=100)
    parser.add_argument("--idle-seconds", type=float, default=12)
    options = parser.parse_args()
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    with isolate_user_directories() as directory:
        path = create_library(directory, options.files, options.per_directory)
        add_signatures(path, "instant", SIGNATURE_LENGTH)
        leaves = sorted(directory.glob("photos/*/*"))
        directories = [leaves[index * len(leaves) // TRIAL_COUNT] for index in range(TRIAL_COUNT)]
        driver = Driver()
        session = driver.window.session
        print_row("tree", "open", "idle processor use", "a new file shows: median", "slowest")
        for label, patcher in {
            "not followed": patch.object(DirectoryMonitor, "run", lambda _: None),
            "watched": patch.object(directory_events, "is_on_network_drive", lambda _: False),
            "polled": patch.object(directory_events, "is_on_network_drive", lambda _: True),
        }.items():
            with patcher:
                session.close()
                open_seconds = measure_seconds(lambda: session.open(path))
                imports = session.service.imports
                driver.wait_until(lambda i=imports: i.is_model_ready and not i.status.is_busy)
                figures = [f"{open_seconds:.2f} s"]
                figures.append(f"{measure_idle_percent(options.idle_seconds):.2f}%")
                if label != "not followed":
                    latencies = measure_latencies(driver, directories, label)
                    figures += [f"{pick(latencies):.2f} s" for pick in (statistics.median, max)]
                print_row(label, *figures)
        driver.window.close()


if __name__ == "__main__":
    main()
