"""Imports files into two libraries while random actions run in the window. Needs a display."""

import argparse
import os
import random
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import numpy as np
import psutil

import mediatable
from benchmarks.driver import Driver
from benchmarks.harness import (
    format_milliseconds,
    isolate_user_directories,
    list_picture_paths,
    print_row,
)
from mediatable.gui.views.stack import MODES
from mediatable.library.entities.buckets import find_bucket
from mediatable.library.query.parser import get_unscored_mask

QUERIES = "", "", "cat > 0.2", "not bucket:kept", "name:7", "person > 0.5 or dog > 0.3", "cat >"
SORTS = "cat", "dog", "name", "size", "person", "shuffle"


class Collection:
    """A directory of `count` symlinks to `photos`, its library and its expected final state."""

    def __init__(self, directory: Path, photos: list[bytes], count: int) -> None:
        self.directory, self.library, self.count = directory, directory.with_suffix(".mtlib"), count
        self.expected_members: set[bytes] = set()
        self.scored_count = 0
        for index in range(count):
            (subdirectory := directory / str(index // 500)).mkdir(parents=True, exist_ok=True)
            os.symlink(photos[index % len(photos)], os.fsencode(subdirectory / f"{index}.jpg"))
        with mediatable.Library(self.library) as library:
            library.add_to_bucket("kept", library.find())

    def verify_library(self, scores: dict[Path, float]) -> None:
        """Assert that the rows, bucket members and `scores` (by link target) are as expected."""
        with mediatable.Library(self.library) as library:
            paths = [picture.path for picture in library.find()]
            assert len(set(paths)) == len(paths) == self.count, "rows are missing or duplicated"
            assert all(path.is_relative_to(self.directory) for path in paths), (
                "a path is outside the collection's directory"
            )
            expected = [scores[path.readlink()] for path in paths]
            assert np.array_equal(library.find().scores("cat"), expected), (
                "scores differ from those of `mediatable.score`"
            )
            members = {os.fsencode(picture.path) for picture in library.find(bucket="kept")}
            assert members == self.expected_members, "bucket members differ from the expected paths"


class SoakTest:
    """Runs random actions, drawn with `seed`, until all `collections` are scored."""

    def __init__(self, collections: list[Collection], seed: int) -> None:
        self.collections, self.current_collection, self.rng = (
            collections,
            collections[0],
            random.Random(seed),
        )
        self.driver = Driver(self.current_collection.library)
        self.window = self.driver.window
        self.session, self.view_state = self.window.session, self.window.view_state

    def change_sort(self) -> None:
        self.view_state.sort_by(self.rng.choice(SORTS))

    def change_filter(self) -> None:
        scopes = "", "", "is:uncategorized", find_bucket(self.view_state.table, "kept").key
        self.view_state.set_query(scope=self.rng.choice(scopes), query=self.rng.choice(QUERIES))

    def change_view(self) -> None:
        self.window.views.set_mode(self.rng.choice(list(MODES)))
        self.view_state.selection.set_current_index(
            self.rng.randrange(len(self.view_state.order) + 1)
        )

    def unfreeze_order(self) -> None:
        self.view_state.selection.clear()
        self.view_state.set_query()

    def assign_bucket(self) -> None:
        self.view_state.selection.set_current_index(
            self.rng.randrange(len(self.view_state.order) + 1)
        )
        self.view_state.selection.set_current_index(
            self.view_state.selection.current_index + self.rng.choice([0, 5, 300]), extend=True
        )
        paths = self.view_state.table.get_paths(self.view_state.selection.get_rows())
        self.window.bucket_controller.assign_by_shortcut(1)
        if (
            self.current_collection.expected_members.isdisjoint(paths)
            and paths
            and self.rng.random() < 0.3
        ):
            self.session.undo()
        else:
            self.current_collection.expected_members.update(paths)

    def find_similar(self) -> None:
        if (
            len(rows := self.view_state.selection.get_rows())
            and not get_unscored_mask(self.view_state.table)[rows].any()
        ):
            self.window.search_controller.find_similar_to_selection()

    def pause_import(self) -> None:
        self.window.status_bar.toggle_pause()
        self.driver.run_event_loop(0.1)
        self.window.status_bar.toggle_pause()

    def cancel_import(self) -> None:
        self.session.service.imports.cancel()
        self.driver.run_event_loop(self.rng.random() / 4)
        self.driver.drop_directory(self.current_collection.directory)

    def switch_library(self) -> None:
        self.current_collection = self.rng.choice(self.collections)
        self.window.library_controller.open_library(self.current_collection.library)
        self.driver.drop_directory(self.current_collection.directory)

    def run(self) -> None:
        action_weights = {
            self.change_sort: 5,
            self.change_filter: 5,
            self.change_view: 5,
            self.unfreeze_order: 3,
            self.assign_bucket: 5,
        }
        action_weights |= {
            self.find_similar: 2,
            self.pause_import: 1,
            self.cancel_import: 1,
            self.switch_library: 1,
        }
        total, action_counts = sum(collection.count for collection in self.collections), Counter()
        memory: dict[int, list[float]] = {}
        self.driver.drop_directory(self.current_collection.directory)
        while (
            scored_count := sum(collection.scored_count for collection in self.collections)
        ) < total:
            (action,) = self.rng.choices(list(action_weights), list(action_weights.values()))
            action()
            action_counts[action.__name__] += 1
            self.driver.run_event_loop(self.rng.random() ** 2 / 2)
            self.current_collection.scored_count = int(
                np.count_nonzero(~get_unscored_mask(self.session.service.table))
            )
            processes = (
                psutil.Process(),
                *map(psutil.Process, self.session.service.running_pool.pids),
            )
            resident_bytes = sum(process.memory_info().rss for process in processes)
            memory.setdefault(5 * scored_count // total, []).append(resident_bytes / 1e6)
            assert not self.driver.messages, self.driver.messages
        self.window.close()
        print_row(
            "actions", ", ".join(f"{count} {name}" for name, count in action_counts.most_common())
        )
        print_row(
            "median MB in each fifth", *(f"{np.median(samples):.0f}" for samples in memory.values())
        )
        print_row(
            "longest stall between actions", format_milliseconds(self.driver.longest_stall_seconds)
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="readable photos, which are linked many times")
    parser.add_argument("--files", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=0)
    arguments, errors = parser.parse_args(), []
    sys.excepthook = lambda *error: errors.append(error) or sys.__excepthook__(*error)
    threading.excepthook = lambda failure: sys.excepthook(*failure[:3])
    photos = list_picture_paths(arguments.photos)
    with isolate_user_directories() as directory:
        collections = [
            Collection(directory / name, photos[index::2], arguments.files // 2)
            for index, name in enumerate("ab")
        ]
        start_time = time.perf_counter()
        SoakTest(collections, arguments.seed).run()
        print_row("time", f"{time.perf_counter() - start_time:.0f} s")
        scores = {result.path: result.scores["cat"] for result in mediatable.score(photos)}
        for collection in collections:
            collection.verify_library(scores)
    assert not errors
    print_row("rows, scores and decisions", "all as expected")


if __name__ == "__main__":
    main()
