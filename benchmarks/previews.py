"""First scores from embedded previews, against decoding the main picture, on one core."""

import argparse
import itertools
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import cv2
import psutil

from benchmarks.harness import (
    format_milliseconds,
    isolate_user_directories,
    list_picture_paths,
    make_loop,
    measure_interleaved,
    print_row,
)
from mediatable.concepts.registry import get_model_path
from mediatable.concepts.serialization import load_model
from mediatable.media.decode import open_media
from mediatable.media.formats import get_extension
from mediatable.scoring.messages import ScoreTask
from mediatable.scoring.tasks import score_file

ROUND_COUNT = 15
IMPORT_FILE_COUNT = 200


def compare_imports(paths: list[bytes], released_python: Path) -> None:
    """Time `add --model sharp` of copies of `paths` on one worker, here and in 0.1.0."""
    with isolate_user_directories() as directory:
        (photo_directory := directory / "photos").mkdir()
        for index, path in zip(range(IMPORT_FILE_COUNT), itertools.cycle(paths)):
            with open(path, "rb") as file:  # The trailer makes each file distinct.
                (photo_directory / f"{index}.jpg").write_bytes(file.read() + b"%d" % index)
        library_paths = (directory / f"{index}.mtlib" for index in itertools.count())

        def add_photos(python: Path) -> None:
            options = ["--model", "sharp", "--workers", "1", "--library", next(library_paths)]
            command = [python.absolute(), "-m", "mediatable", "add", photo_directory, *options]
            subprocess.run(command, cwd=directory, check=True, capture_output=True)

        interpreters = {"both passes": Path(sys.executable), "released": released_python}
        tasks = {name: partial(add_photos, python) for name, python in interpreters.items()}
        seconds = measure_interleaved(tasks, 3)
    for name, value in seconds.items():
        print_row(f"`add`, {name}", f"{value:.1f} s", f"{value / seconds['released']:.2f}×")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", type=Path, nargs="+", help="camera files, or directories of them")
    parser.add_argument("--released", type=Path, help="a 0.1.0 checkout's interpreter")
    arguments = parser.parse_args()
    paths = list_picture_paths(*arguments.paths)
    if arguments.released:
        compare_imports([path for path in paths if path.endswith(b".jpg")], arguments.released)
    cv2.setNumThreads(0)
    model = load_model(get_model_path("instant"))

    def score_preview(path: bytes) -> bytes:
        return score_file(model, ScoreTask(0, path, "", True, use_preview=True)).scores

    def decode_picture(path: bytes) -> None:
        with open_media(path) as media:
            media.decode_for_model(model.input_spec)

    def count_bytes_read(path: bytes) -> int:
        previous_count = psutil.Process().io_counters().read_chars
        score_preview(path)
        return psutil.Process().io_counters().read_chars - previous_count

    paths = list(filter(score_preview, paths))
    print_row("files with a preview", "first pass", "decoding the picture", "ratio", "most read")
    for extension in sorted(set(map(get_extension, paths))):
        group = [path for path in paths if get_extension(path) == extension]
        loops = {
            "preview": make_loop(score_preview, group),
            "main": make_loop(decode_picture, group),
        }
        seconds = measure_interleaved(loops, ROUND_COUNT)
        print_row(
            f"{len(group)} {os.fsdecode(extension)}",
            *(format_milliseconds(seconds[name] / len(group)) for name in loops),
            f"{seconds['main'] / seconds['preview']:.1f}×",
            f"{max(map(count_bytes_read, group)) / 1024:,.0f} KB",
        )


if __name__ == "__main__":
    main()
