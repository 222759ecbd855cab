"""Time the import of 500 photos from a loopback server with 100 ms latency. Needs a display."""

import os
from functools import partial

import numpy as np
import requests

import mediatable
from benchmarks.driver import Driver
from benchmarks.harness import (
    format_milliseconds,
    isolate_user_directories,
    measure_seconds,
    print_row,
    run_command,
)
from mediatable.library.query.parser import get_unscored_mask
from mediatable.sources.web.credentials import find_credentials
from tests.photo_server import API_KEY, PhotoServer

PHOTO_COUNT = 500


def main() -> None:
    with (
        PhotoServer(PHOTO_COUNT, delay=0.1) as server,
        isolate_user_directories() as temporary_directory,
        requests.Session() as http_session,
    ):
        os.environ.update(server.environment, FLICKR_API_KEY=API_KEY)
        search = mediatable.Search("boats", count=PHOTO_COUNT)
        durations = {
            "one after another, download alone": measure_seconds(
                lambda: [
                    http_session.get(f"{server.url}/photo/{index}.jpg")
                    for index in range(PHOTO_COUNT)
                ]
            )
        }
        durations["`flickr`"] = measure_seconds(
            partial(
                run_command,
                "flickr",
                "boats",
                "-n",
                PHOTO_COUNT,
                "--library",
                temporary_directory / "a",
            )
        )
        with mediatable.Library(temporary_directory / "b") as library:
            durations["Python"] = measure_seconds(partial(library.add_from_flickr, search))
        driver = Driver()
        session = driver.window.session
        driver.wait_until(lambda: session.service.imports.is_model_ready)
        first_score_seconds = driver.measure_action(
            partial(session.service.imports.add_search_results, search, find_credentials()),
            lambda: not np.all(get_unscored_mask(session.table)),
        )
        durations["the window"] = first_score_seconds + driver.measure_action(
            lambda: None, lambda: not session.service.imports.status.is_busy
        )
        assert np.count_nonzero(~get_unscored_mask(session.service.table)) == PHOTO_COUNT
        driver.window.close()
    for label, seconds in durations.items():
        print_row(label, f"{seconds:.1f} s", f"{max(durations.values()) / seconds:.1f}×")
    print_row("first scores in the window", format_milliseconds(first_score_seconds))


if __name__ == "__main__":
    main()
