"""Count the confirmed edits that are lost to SIGKILL during an import, and to a full disk."""

import argparse
from pathlib import Path

import mediatable
from benchmarks.harness import isolate_user_directories, print_row
from tests.support.crashes import run_full_disk_trial, run_kill_trials


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a few thousand readable photos")
    parser.add_argument("--small-disk", type=Path, help="an empty file system of about 4 MB")
    arguments = parser.parse_args()
    with isolate_user_directories() as temporary_directory:
        results = {"100 kills": run_kill_trials(arguments.photos, temporary_directory, 100)}
        library_path = (arguments.small_disk or temporary_directory) / "full.mtlib"
        with mediatable.Library(library_path) as library:
            library.add(arguments.photos)
        results["a full disk"] = run_full_disk_trial(
            library_path, limit_file_size=arguments.small_disk is None
        )
    for label, result in results.items():
        print_row(label, f"{result.confirmed_count:,} edits confirmed", f"{result.lost_count} lost")


if __name__ == "__main__":
    main()
