"""The share of a worker thread's time that holds the GIL, and an estimate for 16 cores."""

import argparse
import itertools
import subprocess
import tempfile
from pathlib import Path

import psutil

from benchmarks.harness import list_picture_paths, print_row
from mediatable.concepts.registry import find_model
from mediatable.scoring.messages import ScoreTask
from mediatable.scoring.pool import Pool
from mediatable.scoring.worker_group import split_threads

CORE_COUNT = 16
SAMPLE_RATE = 200
DURATION_SECONDS = 6


def measure_gil_share(paths: list[bytes], read_file_info: bool, use_preview: bool) -> float:
    """Return the seconds that py-spy finds the GIL held, over the worker's processor time."""
    with Pool(1) as pool, tempfile.TemporaryDirectory() as directory:
        queue, model_path = pool.score_queue, pool.load_model(find_model())
        tasks = (
            ScoreTask(key, path, model_path, read_file_info, use_preview=use_preview)
            for key, path in enumerate(itertools.cycle(paths))
        )
        queue.run([next(tasks)])
        worker, profile_path = psutil.Process(pool.pids[0]), Path(directory) / "profile.txt"
        options = f"--gil --nonblocking -f raw -r {SAMPLE_RATE} -d {DURATION_SECONDS}".split()
        command = ["py-spy", "record", *options, "-p", str(worker.pid), "-o", profile_path]
        start_cpu_seconds = sum(worker.cpu_times()[:2])
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as profiler:
            while profiler.poll() is None:
                queue.submit(list(itertools.islice(tasks, queue.available_capacity)))
                queue.collect(timeout=0.1)
        cpu_seconds = sum(worker.cpu_times()[:2]) - start_cpu_seconds
        lines = profile_path.read_text().splitlines()
    return sum(int(line.rpartition(" ")[2]) for line in lines) / SAMPLE_RATE / cpu_seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="VOC 2007")
    parser.add_argument("camera", type=Path, help="a directory of camera JPEGs")
    arguments = parser.parse_args()
    photos, camera = map(list_picture_paths, (arguments.photos, arguments.camera))
    thread_count = split_threads(CORE_COUNT)[0]
    print_row("instant", "share", f"times the {thread_count} threads of a process")
    for label, workload in {
        "`score`, VOC photos": (photos, False, False),
        "`add`, VOC photos": (photos, True, False),
        "`add`, camera JPEGs": (camera, True, False),
        "their previews": (camera, True, True),
    }.items():
        share = measure_gil_share(*workload)
        print_row(label, f"{share:.2f}", f"{share * thread_count:.2f}")


if __name__ == "__main__":
    main()
