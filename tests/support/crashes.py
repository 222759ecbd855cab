"""Durability checks: count the confirmed edits that are lost to SIGKILL or to a full disk."""

import random
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import mediatable
from mediatable.sources.directories import list_pictures

KILLS_PER_LIBRARY = 5
MAX_KILL_DELAY_SECONDS = 1.5
IMPORT_AND_EDIT_SCRIPT = """
import random, sys, threading, mediatable
library_path, photo_directory, bucket_name = sys.argv[1:]
print(flush=True)
library = mediatable.Library(library_path)
threading.Thread(target=library.add, args=[photo_directory], daemon=True).start()
while True:
    pictures = library.find(sort="shuffle")[: random.choice([1, 1, 1, 20])]
    library.add_to_bucket(bucket_name, pictures)
    print(*pictures.ids, ".", flush=True)
"""
EDIT_UNTIL_FULL_SCRIPT = """
import os, resource, sys, mediatable
library_path, limit_file_size = sys.argv[1:]
library = mediatable.Library(library_path)
if limit_file_size == "True":
    resource.setrlimit(resource.RLIMIT_FSIZE, (os.path.getsize(library_path) + 100_000,) * 2)
try:
    for index in range(2000):
        library.add_to_bucket(f"b{index}", library.find()[:3])
        print(index, flush=True)
except mediatable.MediaTableError as error:
    sys.exit(f"write failed: {error}")
"""


class DurabilityResult(NamedTuple):
    confirmed_count: int
    lost_count: int


def _parse_confirmations(lines: Iterable[str]) -> Iterator[set[int]]:
    """Yield the row ids of each edit in `lines`, skipping truncated lines and empty edits."""
    for line in lines:
        if line.endswith(".\n") and (row_ids := line.split()[:-1]):
            yield set(map(int, row_ids))


def _run_and_kill(
    library_path: Path,
    photo_directory: Path,
    bucket_name: str,
    delay_seconds: float,
    wait_for_confirmation: bool,
) -> list[set[int]]:
    """Kill `IMPORT_AND_EDIT_SCRIPT` after `delay_seconds`, and return its confirmed edits.

    With `wait_for_confirmation`, the delay starts at the first confirmed edit.
    """
    with subprocess.Popen(
        [sys.executable, "-c", IMPORT_AND_EDIT_SCRIPT, library_path, photo_directory, bucket_name],
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            process.stdout.readline()
            confirmations = _parse_confirmations(process.stdout)
            edits = list(islice(confirmations, 1)) if wait_for_confirmation else []
            time.sleep(delay_seconds)
            assert process.poll() is None, f"The script exited with code {process.returncode}."
        finally:
            process.kill()
        return [*edits, *confirmations]


def run_kill_trials(
    photo_directory: Path, output_directory: Path, kill_count: int
) -> DurabilityResult:
    """Kill `kill_count` processes while they import `photo_directory` and edit buckets.

    Every `KILLS_PER_LIBRARY` trials share a new library in `output_directory`, so that creation
    and scanning are interrupted too. The third trial on each library waits for a confirmed edit,
    so `confirmed_count` is positive on a machine of any speed.
    """
    rng, confirmed_count, lost_count = random.Random(0), 0, 0
    photo_count = sum(len(listing.names) for listing in list_pictures([photo_directory]))
    for trial_index in range(kill_count):
        index_in_library = trial_index % KILLS_PER_LIBRARY
        if index_in_library == 0:
            library_path = output_directory / f"{trial_index}.mtlib"
            edits_by_bucket: dict[str, list[set[int]]] = {}
        bucket_name = f"b{trial_index}"
        if edits := _run_and_kill(
            library_path,
            photo_directory,
            bucket_name,
            delay_seconds=rng.uniform(0, MAX_KILL_DELAY_SECONDS),
            wait_for_confirmation=index_in_library == 2,
        ):
            edits_by_bucket[bucket_name] = edits
            confirmed_count += len(edits)
        with mediatable.Library(library_path) as library:
            for bucket_name, edits in edits_by_bucket.items():
                member_ids = set(library.find(bucket=bucket_name).ids.tolist())
                lost_count += sum(not row_ids <= member_ids for row_ids in edits)
            if index_in_library == KILLS_PER_LIBRARY - 1:
                library.add(photo_directory)
                assert len(library.find("not is:unscored")) == len(library.find()) == photo_count
    return DurabilityResult(confirmed_count, lost_count)


def run_full_disk_trial(library_path: Path, limit_file_size: bool = True) -> DurabilityResult:
    """Add buckets to the library at `library_path` until a write fails.

    `limit_file_size` simulates a full disk with RLIMIT_FSIZE. Without it, `library_path` must be
    on a file system of a few megabytes.
    """
    result = subprocess.run(
        [sys.executable, "-c", EDIT_UNTIL_FULL_SCRIPT, library_path, str(limit_file_size)],
        capture_output=True,
        text=True,
    )
    assert "write failed: " in result.stderr and "Traceback" not in result.stderr, result.stderr
    with mediatable.Library(library_path) as library:
        bucket_sizes = library.buckets()
    confirmed_indices = result.stdout.split()
    lost_count = sum(bucket_sizes.get(f"b{index}") != 3 for index in confirmed_indices)
    return DurabilityResult(len(confirmed_indices), lost_count)
