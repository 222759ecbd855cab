"""The quality and speed of `cluster` and of `map`."""

import argparse
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree
from sklearn.cluster import KMeans
from sklearn.metrics import normalized_mutual_info_score

import mediatable
from benchmarks.caltech import PICTURES_PER_CLASS, list_caltech_classes
from benchmarks.harness import (
    isolate_user_directories,
    list_picture_paths,
    measure_seconds,
    print_row,
)
from benchmarks.labelled_sets import list_scene_classes, make_labelled_set
from mediatable.library.similarity.scoring import sample_evenly
from mediatable.library.similarity.signatures import get_best_signatures
from mediatable.vision.nearest import find_top_matches
from tests.support.generated_library import add_signatures, generate_library

NEIGHBOUR_COUNTS = (10, 100)
QUERY_COUNT = 2000
ADD_SCRIPT = """
import os, sys, mediatable
with mediatable.Library(sys.argv[1]) as library:
    library.add(map(os.fsdecode, sys.stdin.buffer.read().split(b"\\0")), "instant")
"""
MAP_SCRIPT = """
import sys, time, numpy, mediatable
with mediatable.Library(sys.argv[1]) as library:
    start_time, start_cpu_time = time.perf_counter(), time.process_time()
    pictures = library.map()
    seconds = time.perf_counter() - start_time, time.process_time() - start_cpu_time
    numpy.savez(sys.argv[2], seconds=seconds, rows=pictures.ids, **pictures.columns)
"""


def measure_accuracy(arguments: argparse.Namespace) -> None:
    """Print the NMI with the true count and with the automatic one, beside that of k-means."""
    caltech = list_caltech_classes(arguments.caltech.resolve(), arguments.per_class)
    data_sets = {"Caltech-101": caltech, "Scene-15": list_scene_classes(arguments.scenes.resolve())}
    print_row("data", "NMI, true count", "automatic count", "k-means, true count")
    with mediatable.Library(arguments.library) as library:
        for label, classes in data_sets.items():
            library.add([path for paths in classes.values() for path in paths], "clip")
            truth, service = make_labelled_set(library, classes).truth, library._service
            rows, cells = np.flatnonzero(truth != ""), []
            for count in (len(classes), None):
                result = service.discovery.find_clusters(rows, count)
                score = normalized_mutual_info_score(truth[result.rows], result.numbers)
                cells.append(f"{score:.3f} ({result.numbers.max()} clusters)")
            features = get_best_signatures(library.path, service.table).read_unit_vectors(rows)
            peer_labels = KMeans(len(classes), random_state=0).fit_predict(features)
            peer_score = normalized_mutual_info_score(truth[rows], peer_labels)
            print_row(f"{label}, {len(rows):,} pictures", *cells, f"{peer_score:.3f}")


def measure_speed(arguments: argparse.Namespace) -> None:
    """Print the times of `cluster` and `map` on generated `clip` signatures, beside k-means."""
    print_row("rows", "cluster, automatic", "100 clusters", "map", "k-means, 100 clusters")
    for size in arguments.sizes:
        with isolate_user_directories() as directory:
            generate_library(path := directory / "large.mtlib", size)
            add_signatures(path, "clip", 512)
            with mediatable.Library(path) as library:
                cells = []
                for task in (library.cluster, lambda: library.cluster(100), library.map):
                    start_cpu_time, seconds = time.process_time(), measure_seconds(task)
                    cells.append(
                        f"{seconds:.1f} s ({time.process_time() - start_cpu_time:.1f} s of CPU)"
                    )
                signatures = get_best_signatures(path, library._service.table)
            if size <= 100_000:
                features = signatures.read_unit_vectors(signatures.rows)
                start_time = time.perf_counter()
                KMeans(100, max_iter=20, random_state=0).fit(features)
                cells.append(f"{time.perf_counter() - start_time:.1f} s")
            print_row(f"{size:,}", *cells)


def compute_neighbour_recalls(features: np.ndarray, coordinates: np.ndarray) -> list[float]:
    """Return the share of a row's nearest `features` that are its nearest in `coordinates` too."""
    queries, count = sample_evenly(np.arange(len(features)), QUERY_COUNT), max(NEIGHBOUR_COUNTS)
    expected = find_top_matches(features[queries], features, count + 1)[0][:, 1:]
    actual = KDTree(coordinates).query(coordinates[queries], count + 1)[1][:, 1:]
    return [
        (expected[:, :k, None] == actual[:, None, :k]).any(axis=2).mean() for k in NEIGHBOUR_COUNTS
    ]


def measure_map(arguments: argparse.Namespace) -> None:
    """Map copies of one library with both releases, each in a new process."""
    paths = np.array(sorted(list_picture_paths(*arguments.photos)), object)
    print_row("release", "time", *(f"{count} neighbours kept" for count in NEIGHBOUR_COUNTS))
    with isolate_user_directories() as directory:
        (original := directory / "original").mkdir()
        command = [arguments.released, "-I", "-c", ADD_SCRIPT, original / "map.mtlib"]
        subprocess.run(command, input=b"\0".join(sample_evenly(paths, arguments.count)), check=True)
        for label, interpreter in {"0.1.0": arguments.released, "this": sys.executable}.items():
            path = shutil.copytree(original, directory / label) / "map.mtlib"
            output = directory / "map.npz"
            subprocess.run([interpreter, "-I", "-c", MAP_SCRIPT, path, output], check=True)
            with np.load(output) as result, mediatable.Library(path) as library:
                signatures = get_best_signatures(path, library._service.table)
                recalls = compute_neighbour_recalls(
                    signatures.read_unit_vectors(result["rows"]),
                    np.column_stack([result["x"], result["y"]]),
                )
                times = "{:.2f} s ({:.2f} s of CPU)".format(*result["seconds"])
                print_row(
                    f"{label}, {len(result['rows']):,} pictures",
                    times,
                    *(f"{r:.1%}" for r in recalls),
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    accuracy = commands.add_parser("accuracy", help=measure_accuracy.__doc__)
    accuracy.add_argument("caltech", type=Path, help="Caltech-101")
    accuracy.add_argument("scenes", type=Path, help="the train directory of Scene-15")
    accuracy.add_argument("library", type=Path, help="a library that caches their embeddings")
    accuracy.add_argument("--per-class", type=int, default=PICTURES_PER_CLASS, help="800 is all")
    accuracy.set_defaults(run=measure_accuracy)
    speed = commands.add_parser("speed", help=measure_speed.__doc__)
    speed.add_argument("sizes", type=int, nargs="*", default=[100_000, 1_000_000])
    speed.set_defaults(run=measure_speed)
    projection = commands.add_parser("map", help=measure_map.__doc__)
    projection.add_argument("released", type=os.path.abspath, help="a Python that has 0.1.0")
    projection.add_argument("photos", type=Path, nargs="+")
    projection.add_argument("--count", type=int, default=10_000)
    projection.set_defaults(run=measure_map)
    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
