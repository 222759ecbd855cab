"""The cost of the grid's headings beside the sort itself, in a generated library."""

import argparse
from functools import partial

from benchmarks.harness import (
    format_milliseconds,
    isolate_user_directories,
    measure_interleaved,
    print_row,
)
from mediatable.gui.views.grid_layout import GridLayout
from mediatable.library.query.sections import Sections
from mediatable.library.query.sorting import Sort, sort_rows
from mediatable.library.storage.store import Store
from mediatable.library.storage.table import Table
from tests.support.generated_library import generate_library

SORT_NAMES = ("date", "folder", "location", "rating")
ROUND_COUNT = 5


def print_durations(table: Table, sort: Sort) -> None:
    """Print the section count, and the times of the sort, the sections and the grid's layout."""
    order = sort_rows(table, sort)
    sections = Sections.from_sort(table, sort, order)
    tasks = {
        "sort": partial(sort_rows, table, sort),
        "sections": lambda: Sections.from_sort(table, sort, order).bounds,
        "layout": partial(GridLayout, sections.bounds, 7, 174),
    }
    durations = measure_interleaved(tasks, ROUND_COUNT).values()
    print_row(sort.by, f"{len(sections):,}", *map(format_milliseconds, durations))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    with isolate_user_directories() as directory:
        generate_library(path := directory / "generated.mtlib", parser.parse_args().rows)
        store = Store(path)
        print_row("sorted by", "headings", "sort", "sections", "GUI thread")
        for name in SORT_NAMES:
            print_durations(store.table, Sort(name))
        store.close()


if __name__ == "__main__":
    main()
