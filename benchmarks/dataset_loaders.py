"""Check exported class directories with torchvision's and Hugging Face's real loaders.

python -m benchmarks.dataset_loaders PHOTOS [--python PYTHON]

PHOTOS has a directory for each class. PYTHON has torchvision and datasets; the default is this one.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import mediatable
from benchmarks.harness import isolate_user_directories, print_row
from mediatable.sources.datasets import list_picture_paths

BUCKET_SIZES = {"things/first": 30, "things/second": 20, "things/rare": 1, "train": 10}
CASES = {
    "a group": {"group": "things"},
    "a group, split, with a class of one picture": {"group": "things", "split": "80/10/10"},
    "the same, as links": {"group": "things", "split": "80/10/10", "links": True},
    "all buckets, split in two, with a class called train": {"split": "80/20"},
}
SPLIT_NAMES = {"train": "train", "val": "validation", "test": "test"}
"""Hugging Face's, by directory."""


def fill_library(library: mediatable.Library, photos: Path, inbox: Path) -> None:
    """File copies of some `photos` in `BUCKET_SIZES`, and five more by prediction."""
    class_directories = sorted(filter(Path.is_dir, photos.iterdir()))
    for index, (name, size) in enumerate(BUCKET_SIZES.items()):
        (directory := inbox / str(index)).mkdir(parents=True)
        sources = list_picture_paths(class_directories[index])[: size + 5 * (index == 0)]
        paths = [shutil.copy(os.fsdecode(source), directory) for source in sources]
        library.add_to_bucket(name, paths[:size])
    library.add(inbox)
    library.categorize(["things/first", "things/second"], apply=True, where="is:uncategorized")


def list_expected_samples(directory: Path, is_split: bool) -> dict[str, list[list[str]]]:
    """Return the [path, class] of each file in `directory`, by split."""
    roots = {path.name: path for path in directory.glob("[!.]*/")} if is_split else {"": directory}
    return {
        name: sorted([str(path), path.parent.name] for path in root.glob("*/*"))
        for name, root in roots.items()
    }


def check_case(library: mediatable.Library, directory: Path, options: dict, python: str) -> list:
    """Export with `options`, load the result, and return the cells of a line of the report."""
    result = library.find().export(directory, "folders", **options)
    expected = list_expected_samples(directory, "split" in options)
    assert sum(map(len, expected.values())) == result.written
    assert (directory / "mediatable-predicted.csv").exists()
    # A loader gets an extra argument only if the export's notices ask for it.
    arguments = [name for name in ("allow_empty", "data_files") if name in "".join(result.notices)]
    script = Path(__file__).with_name("dataset_loaders_peer.py")
    command = [python, "-P", script, directory, json.dumps(list(expected)), *arguments]
    loaded = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    assert loaded["torchvision"] == expected
    assert loaded["datasets"] == {SPLIT_NAMES[name or "train"]: expected[name] for name in expected}
    assert len(set(map(tuple, loaded["class_lists"]))) == 1, loaded["class_lists"]
    return [result.summary, ", ".join(loaded["class_lists"][0]), ", ".join(arguments) or "none"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--python", default=sys.executable)
    arguments = parser.parse_args()
    with isolate_user_directories() as root, mediatable.Library(root / "a.mtlib") as library:
        fill_library(library, arguments.photos, root / "inbox")
        print_row("export", "message", "classes in both loaders", "arguments needed")
        for index, (label, options) in enumerate(CASES.items()):
            print_row(label, *check_case(library, root / str(index), options, arguments.python))


if __name__ == "__main__":
    main()
