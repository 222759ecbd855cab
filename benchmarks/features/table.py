"""Prints the time of every feature, as window / command line / Python. Needs a display."""

import argparse
import os
import shutil
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from operator import methodcaller
from pathlib import Path

import mediatable
from benchmarks.features.interfaces import CommandLineInterface, PythonInterface, WindowInterface
from benchmarks.features.job import CLASS_NAMES, Job
from benchmarks.harness import (
    isolate_user_directories,
    list_picture_paths,
    measure_seconds,
    print_row,
)
from mediatable.concepts.weights import CLIP
from tests.support.generated_library import add_signatures, generate_library

IMPORT_FEATURES = {"score, with no library": ["score"], "add and score": ["add"]}
LIBRARY_FEATURES = {
    "open the library": ["open"],
    "rescan": ["rescan"],
    "filter and sort": ["query"],
    "fill a bucket from a query": ["fill_bucket"],
    "undo and redo that": ["undo_and_redo"],
    "a bucket's first suggestions": ["suggest"],
    "more like an outside file": ["similar"],
    "duplicates": ["duplicates"],
    "map": ["map"],
    "export CSV": ["export", "csv"],
    "export JSON Lines": ["export", "jsonl"],
    "import labels for a tenth": ["import_labels"],
    "export class folders": ["export", "folders"],
    "export sidecars": ["export", "xmp"],
    "train on a bucket of 30": ["train"],
    "restore a backup": ["restore"],
    "relocate": ["relocate"],
}
FEATURES_REQUIRING_FILES = {
    "export class folders",
    "export sidecars",
    "train on a bucket of 30",
    "relocate",
}
SEARCH_FEATURES = {
    "first search by text": ["search"],
    "categorize by five names": ["categorize"],
    "audit": ["audit"],
    "discover": ["cluster"],
}


def measure_features(interface, features: dict[str, list[str]]) -> dict[str, float]:
    """Return the seconds that each of `features` takes on `interface`, by name."""
    times = {}
    for name, (method, *arguments) in features.items():
        if name in FEATURES_REQUIRING_FILES and not interface.job.photos:
            continue
        if method == "relocate":
            interface.job.photos.rename(interface.job.moved)
        if hasattr(interface, method):
            if hasattr(interface, "reset_view") and method != "open":
                interface.reset_view()
            times[name] = measure_seconds(
                lambda call=methodcaller(method, *arguments): call(interface)
            )
    interface.close()
    return times


def prepare_library(job: Job) -> None:
    """Create two buckets in the library of `job`, and write its CSV file of labels."""
    with mediatable.Library(job.library) as library:
        library.add_to_bucket("chosen", library.find()[:0])
        library.add_to_bucket("few", library.find(sort="aeroplane")[:30])
        lines = [
            f"{picture.path},{CLASS_NAMES[index % len(CLASS_NAMES)]}\n"
            for index, picture in enumerate(library.find()[::10])
        ]
        job.labels.write_text("".join(["path,label\n", *lines]))


def measure_interface(interface_class, job: Job) -> dict[str, float]:
    """Return the seconds of every feature that `interface_class` supports for `job`."""
    interface, times = interface_class(job), {}
    if job.photos:
        mediatable.Library(job.library).close()
        interface.open()
        times |= measure_features(interface, IMPORT_FEATURES)
    prepare_library(job)
    times |= measure_features(interface, LIBRARY_FEATURES)
    if not CLIP.missing_files:
        add_signatures(job.library, "clip", 512)
        with mediatable.Library(job.library) as library:  # The restore has emptied the classes.
            for index, name in enumerate(CLASS_NAMES):
                library.add_to_bucket(name, library.find()[index :: 10 * len(CLASS_NAMES)])
        interface.open()
        times |= measure_features(interface, SEARCH_FEATURES)
    return times


def create_symlinks(photos: list[bytes], directory: Path) -> Path:
    """Link `photos` into subdirectories of `directory`, and return `directory`."""
    for index, photo in enumerate(photos):
        (subdirectory := directory / str(index // 250)).mkdir(parents=True, exist_ok=True)
        os.symlink(photo, os.fsencode(subdirectory / f"{index}.jpg"))
    return directory


def format_cell(times: list[float | None]) -> str:
    return " / ".join(
        "–"
        if elapsed_seconds is None
        else f"{elapsed_seconds:.{2 if elapsed_seconds < 10 else 0}f}"
        for elapsed_seconds in times
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, nargs="+", help="directories with over 10,000 in all")
    parser.add_argument("--sizes", type=int, nargs="+", default=[100, 10_000, 1_000_000])
    arguments, cells = parser.parse_args(), defaultdict(list)
    *photos, example = list_picture_paths(*arguments.photos)
    with (
        isolate_user_directories() as directory,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as executor,
    ):
        for size in arguments.sizes:
            if size > len(photos):
                (generated_directory := directory / f"generated {size}").mkdir()
                generate_library(generated_directory / "timed.mtlib", size)
                add_signatures(generated_directory / "timed.mtlib", "instant", 1000)
            columns = []
            for interface_class in (WindowInterface, CommandLineInterface, PythonInterface):
                job = Job(
                    job_directory := directory / "job",
                    None,
                    Path(os.fsdecode(example)),
                    job_directory / "l.csv",
                )
                if size > len(photos):
                    shutil.copytree(generated_directory, job_directory)
                else:
                    job.photos = create_symlinks(
                        photos[:: len(photos) // size][:size], job_directory / "photos"
                    )
                os.sync()  # Otherwise the first features compete with the writing of the copy.
                columns.append(executor.submit(measure_interface, interface_class, job).result())
                shutil.rmtree(job_directory)
            for name in IMPORT_FEATURES | LIBRARY_FEATURES | SEARCH_FEATURES:
                times = [column.get(name) for column in columns]
                cells[name].append(format_cell(times) if any(times) else "")
    print_row("seconds", *(f"{size:,}" for size in arguments.sizes))
    for name, row in cells.items():
        print_row(name, *row)
