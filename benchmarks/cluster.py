"""Compare a loopback scheduler and two workers with the local pool, on the same two cores.

Both sides start warm: their scoring processes are running and have loaded the model.
"""

import argparse
import itertools
import os
import time
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from unittest.mock import patch

import mediatable
from benchmarks.harness import (
    format_milliseconds,
    isolate_user_directories,
    list_picture_paths,
    measure_interleaved,
    print_row,
)
from mediatable.scoring.cluster import TARGET_BATCH_SECONDS, Cluster
from mediatable.scoring.pool import Pool
from tests.dask_cluster import DaskCluster

MAX_PHOTO_COUNTS = {"instant": None, "sharp": 3000, "text": 200}
WARM_UP_PHOTO_COUNT = 20


def score_paths(paths: list[bytes], model: str, scheduler: str | None) -> None:
    assert sum(not result.error for result in mediatable.score(paths, model, scheduler=scheduler))


def import_paths(library_paths, paths: list[bytes], model: str, scheduler: str | None) -> None:
    with mediatable.Library(next(library_paths)) as library:
        assert library.add(paths, model, scheduler=scheduler).scored


def measure_batch_costs(task, cluster: DaskCluster) -> list[str]:
    """Run `task`, and return the client's and the scheduler's CPU time per batch, formatted.

    The scheduler's time includes its idle overhead. The third value is the number of worker
    threads that the slower of the two could saturate.
    """

    def get_cpu_seconds() -> tuple[float, float]:
        return time.process_time(), sum(cluster.scheduler.cpu_times()[:2])

    with patch.object(
        Cluster, "_get_batch_result", autospec=True, side_effect=Cluster._get_batch_result
    ) as batch_spy:
        start_seconds = get_cpu_seconds()
        task()
        seconds_per_batch = [
            (end - start) / batch_spy.call_count
            for end, start in zip(get_cpu_seconds(), start_seconds, strict=True)
        ]
    return [
        *map(format_milliseconds, seconds_per_batch),
        f"{TARGET_BATCH_SECONDS / max(seconds_per_batch):.0f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "photos", type=Path, nargs="+", help="directories with about 10,000 photos in total"
    )
    directories = parser.parse_args().photos
    for path in list_picture_paths(*directories):  # Or the first job would fill the page cache.
        Path(os.fsdecode(path)).read_bytes()
    print_row(
        "job", "local", "cluster", "rate", "client a batch", "scheduler a batch", "threads fed"
    )
    with (
        isolate_user_directories() as temporary_directory,
        DaskCluster(temporary_directory / "dask") as cluster,
        Pool(len(cluster.workers)) as pool,
        # Jobs share one local pool, as they share the pools of the cluster's workers.
        patch("mediatable.scoring.backend.Pool", lambda _: nullcontext(pool)),
    ):
        import_into_new_library = partial(
            import_paths, (temporary_directory / f"{index}.mtlib" for index in itertools.count())
        )
        for model, max_photo_count in MAX_PHOTO_COUNTS.items():
            paths = (
                list_picture_paths(*directories)[:max_photo_count]
                if max_photo_count
                else directories
            )
            for address in (None, cluster.address):
                score_paths(list_picture_paths(*directories)[:WARM_UP_PHOTO_COUNT], model, address)
            for job_name, job in {"score": score_paths, "add": import_into_new_library}.items():
                if job_name == "add" and model != "instant":
                    continue
                tasks = {
                    address: partial(job, paths, model, address)
                    for address in (None, cluster.address)
                }
                local_seconds, cluster_seconds = measure_interleaved(
                    tasks, 3 if model == "instant" else 1
                ).values()
                figures = (
                    f"{local_seconds:.1f} s",
                    f"{cluster_seconds:.1f} s",
                    f"{local_seconds / cluster_seconds:.0%}",
                )
                print_row(
                    f"{job_name}, {model}",
                    *figures,
                    *measure_batch_costs(tasks[cluster.address], cluster),
                )


if __name__ == "__main__":
    main()
