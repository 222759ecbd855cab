"""Measure the accuracy and speed of duplicate detection, and compare its index with others."""

import argparse
import csv
import os
import resource
import statistics
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations
from pathlib import Path

import numpy as np
from PIL import Image

import mediatable
from benchmarks.copies import TRANSFORMS, Copy, generate_copies, generate_documents
from benchmarks.harness import isolate_user_directories, list_picture_paths, print_row
from benchmarks.neighbour_indexes import compare_indexes
from mediatable.library.storage.layout import get_signatures_directory
from tests.support.generated_library import append_blended_rows

RELEASED_GENERATOR = """
import sys
from pathlib import Path
import numpy as np
import mediatable
sys.path.insert(0, str(Path(mediatable.__file__).parents[1]))
from benchmarks.generate import generate
from mediatable.concepts.catalog import find_model
from mediatable.library.signatures import save_signatures
from mediatable.library.store import Store

path, signatures_path, row_count, *directories = sys.argv[1:]
with mediatable.Library(path := Path(path)) as library:
    library.add(directories)
first_row = (store := Store(path)).table.count
generate(path, int(row_count) - first_row)
codes = np.memmap(signatures_path, np.int8, "r").reshape(int(row_count), -1)
for rows in np.array_split(np.arange(first_row, len(codes)), 20):
    with store.edit() as edit:
        save_signatures(edit, path, find_model(), rows, np.array(codes[rows]))
store.close()
"""
"""Builds, with release 0.1.0, a library of the same pictures and generated signatures."""


def list_photos(directories: Sequence[Path]) -> list[Path]:
    return [Path(os.fsdecode(path)) for path in list_picture_paths(*directories)]


def sample_paths(paths: Sequence[Path], count: int, seed: int) -> list[Path]:
    return [paths[i] for i in np.random.default_rng(seed).choice(len(paths), count, replace=False)]


def count_pairs(labels: Iterable[object]) -> int:
    """Return the number of pairs of equal `labels`."""
    return sum(count * (count - 1) // 2 for count in Counter(labels).values())


def compute_copy_recall(groups: dict[Path, int], copies: Sequence[Copy]) -> float:
    """Return the fraction of `copies` that `groups` has in the group of their original."""
    return np.mean([groups.get(c.path, -1) == groups.get(c.original_path) for c in copies])


def have_equal_pixels(first_path: Path, second_path: Path) -> bool:
    first, second = (np.asarray(Image.open(path), float) for path in (first_path, second_path))
    return first.shape == second.shape and np.abs(first - second).mean() < 1


def label_sources(groups: dict[Path, int], copies: Sequence[Copy]) -> dict[Path, Path]:
    """Return the original of each grouped path. Originals with equal pixels count as one."""
    originals = {copy.path: copy.original_path for copy in copies}
    sources = {path: originals.get(path, path) for path in groups}
    sources_by_group, aliases = defaultdict(set), {}
    for path, group in groups.items():
        sources_by_group[group].add(sources[path])
    for group_sources in sources_by_group.values():
        for first, second in combinations(sorted(group_sources), 2):
            if have_equal_pixels(first, second):
                aliases[second] = aliases.get(first, first)
            else:
                print("Grouped but not planted:", first.name, second.name)
    return {path: aliases.get(source, source) for path, source in sources.items()}


def find_groups(library: mediatable.Library) -> tuple[dict[Path, int], float]:
    """Return the group of each duplicate in `library`, and the seconds that the search took."""
    start_time = time.perf_counter()
    duplicates = library.duplicates()
    seconds = time.perf_counter() - start_time
    paths = (picture.path for picture in duplicates)
    return dict(zip(paths, duplicates.columns["group"].tolist(), strict=True)), seconds


def compute_precision(groups: dict[Path, int], sources: dict[Path, Path]) -> float:
    """Return the fraction of the pairs within `groups` that have one source."""
    correct_count = count_pairs((group, sources[path]) for path, group in groups.items())
    return correct_count / count_pairs(groups.values())


def measure_accuracy(directory: Path, arguments: argparse.Namespace) -> None:
    """Plant pairs among photos and documents, then one large group, and score pairs of files."""
    photos = list_photos(arguments.photos)
    documents = generate_documents(arguments.documents, directory / "documents", seed=0)
    document_count = round(arguments.copies * len(documents) / (len(documents) + len(photos)))
    group_original, *originals = sample_paths(photos, 1 + arguments.copies - document_count, 0)
    photo_copies = generate_copies(originals, directory / "photo copies", seed=0)
    document_copies = generate_copies(
        sample_paths(documents, document_count, 0), directory / "document copies", 0, False
    )
    copies = photo_copies + document_copies
    with mediatable.Library(directory / "accuracy.mtlib") as library:
        library.add([*photos, *documents, *(copy.path for copy in copies)], arguments.model)
        groups, seconds = find_groups(library)
        print_row(
            f"groups of 2 among {len(photos):,} photos and {len(documents):,} documents",
            f"recall {compute_copy_recall(groups, copies):.3f}",
            f"precision {compute_precision(groups, label_sources(groups, copies)):.4f}",
            f"{seconds:.1f} s",
        )
        for name in TRANSFORMS:
            figures = []
            for label, subset in (("photos", photo_copies), ("documents", document_copies)):
                if subset := [copy for copy in subset if copy.transform_name == name]:
                    recall = compute_copy_recall(groups, subset)
                    figures.append(f"{recall:.2f} of {len(subset)} {label}")
            print_row(name, *figures)

        size = arguments.group_size
        members = generate_copies([group_original] * (size - 1), directory / "group", seed=1)
        library.add(directory / "group", arguments.model)
        groups, seconds = find_groups(library)
    member_paths = [group_original, *(copy.path for copy in members)]
    member_groups = [groups[path] for path in member_paths if path in groups]
    numbers = set(member_groups)
    groups = {path: group for path, group in groups.items() if group in numbers}
    print_row(
        f"a group of {size:,} in the same library",
        f"recall {count_pairs(member_groups) / (size * (size - 1) // 2):.3f}",
        f"precision {compute_precision(groups, label_sources(groups, copies + members)):.4f}",
        f"{seconds:.1f} s",
    )


def build_large_library(directory: Path, arguments: argparse.Namespace) -> tuple[Path, list[Copy]]:
    """Return a library of the photos, planted copies and generated rows, and those copies."""
    originals = sample_paths(list_photos(arguments.photos), arguments.copies, seed=0)
    copies = generate_copies(originals, directory / "copies", seed=0)
    with mediatable.Library(path := directory / "large.mtlib") as library:
        row_count = library.add([*arguments.photos, directory / "copies"]).added
    append_blended_rows(path, arguments.rows - row_count)
    return path, copies


def run_python(interpreter: Path, *arguments: object, working_directory: Path | None) -> str:
    """Run `interpreter` with `arguments`, and return its last line on standard error."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    command = [interpreter, *map(str, arguments)]
    result = subprocess.run(
        command, cwd=working_directory, env=environment, capture_output=True, text=True
    )
    if result.returncode:
        raise RuntimeError(f"{interpreter} exited with code {result.returncode}: {result.stderr}")
    return result.stderr.strip().rpartition("\n")[2]


def get_children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure_speed(directory: Path, arguments: argparse.Namespace) -> None:
    """Time the `duplicates` command from start to exit, alternating with the released one."""
    path, copies = build_large_library(directory, arguments)
    versions = {"this checkout": (Path(sys.executable), path, None)}
    if arguments.released:
        (signatures_path,) = get_signatures_directory(path).glob("*.int8")
        interpreter, released_path = arguments.released.absolute(), directory / "released.mtlib"
        inputs = signatures_path, arguments.rows, *arguments.photos, directory / "copies"
        run_python(
            interpreter,
            "-c",
            RELEASED_GENERATOR,
            released_path,
            *inputs,
            working_directory=directory,
        )
        versions["released"] = interpreter, released_path, directory
    timings, summaries = defaultdict(list), {}
    for _ in range(arguments.rounds):
        for name, (interpreter, library_path, working_directory) in versions.items():
            command = "duplicates", "--library", library_path, "-o", directory / f"{name}.csv"
            start_time, start_cpu_seconds = time.perf_counter(), get_children_cpu_seconds()
            summaries[name] = run_python(
                interpreter, "-m", "mediatable", *command, working_directory=working_directory
            )
            timings[name].append(
                (time.perf_counter() - start_time, get_children_cpu_seconds() - start_cpu_seconds)
            )
    for name, samples in timings.items():
        with (directory / f"{name}.csv").open() as stream:
            groups = {Path(row["path"]): int(row["group"]) for row in csv.DictReader(stream)}
        upright_copies = [copy for copy in copies if "rotated" not in copy.transform_name]
        seconds, cpu_seconds = map(statistics.median, zip(*samples, strict=True))
        print_row(
            f"{arguments.rows:,} rows, {name}",
            f"{seconds:.1f} s",
            f"{cpu_seconds:.1f} s of CPU",
            f"recall {compute_copy_recall(groups, copies):.3f}",
            f"upright {compute_copy_recall(groups, upright_copies):.3f}",
            summaries[name],
        )


def measure_indexes(directory: Path, arguments: argparse.Namespace) -> None:
    compare_indexes(*build_large_library(directory, arguments))


BENCHMARKS = {"accuracy": measure_accuracy, "speed": measure_speed, "indexes": measure_indexes}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=list(BENCHMARKS))
    parser.add_argument("photos", type=lambda text: Path(text).resolve(), nargs="+")
    parser.add_argument("--copies", type=int, default=1000, help="planted pairs")
    parser.add_argument("--documents", type=int, default=500, help="for accuracy")
    parser.add_argument("--group-size", type=int, default=5000, help="for accuracy")
    parser.add_argument("--model", default="instant", help="for accuracy")
    parser.add_argument("--rows", type=int, default=1_000_000, help="for speed and indexes")
    parser.add_argument("--rounds", type=int, default=3, help="for speed")
    parser.add_argument("--released", type=Path, help="for speed: a 0.1.0 checkout's interpreter")
    arguments = parser.parse_args()
    with isolate_user_directories() as directory:
        BENCHMARKS[arguments.benchmark](directory.resolve(), arguments)


if __name__ == "__main__":
    main()
