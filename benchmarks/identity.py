"""Whether decisions stay with their pictures: a long state machine run, and edits in place."""

import argparse
import io
import os
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test
from PIL import Image

import mediatable
from benchmarks.harness import isolate_user_directories, print_row
from mediatable.sources.datasets import read_dataset
from tests.support.edits import apply_random_edit
from tests.support.identity_machine import make_identity_machine

EXAMPLES_PER_RUN = 20
STEPS_PER_EXAMPLE = 50


def run_state_machine(step_count: int, first_seed: int, shrink: bool) -> None:
    """Run examples with successive seeds until `step_count` steps are done, or one fails."""
    machine_settings = settings(
        max_examples=EXAMPLES_PER_RUN,
        stateful_step_count=STEPS_PER_EXAMPLE,
        deadline=None,
        database=None,
        phases=[Phase.generate, *[Phase.shrink] * shrink],
        suppress_health_check=list(HealthCheck),
    )
    with isolate_user_directories(), make_identity_machine() as (machine, step_counts):
        next_seed = first_seed
        while step_counts.total() < step_count:
            run_state_machine_as_test(seed(next_seed)(machine), settings=machine_settings)
            next_seed += 1
    for name, count in step_counts.most_common():
        print_row(name, f"{count:,}")
    print_row("steps without a violation", f"{step_counts.total():,}")


def select_replacements(targets: np.ndarray, count: int, rng: np.random.Generator) -> list[int]:
    """Return another picture for each of the first `count`; every second one shares a class."""
    has_class, unused = targets > 0, list(range(2 * count, len(targets)))
    replacements = []
    for index in range(count):
        shares_class = (has_class[unused] & has_class[index]).any(axis=1)
        candidates = np.flatnonzero(shares_class == (index % 2 == 0))
        replacements.append(unused.pop(rng.choice(candidates)))
    return replacements


def measure_edits(voc_directory: Path, split: str, count: int) -> None:
    """Replace `count` filed photos by others, edit `count` more in place, and rescan."""
    dataset, rng = read_dataset(voc_directory, split, training=False), np.random.default_rng(0)
    order = rng.permutation(len(dataset.paths))
    sources = [os.fsdecode(dataset.paths[index]) for index in order]
    with (
        isolate_user_directories() as directory,
        mediatable.Library(directory / "a.mtlib") as library,
    ):
        (directory / "photos").mkdir()
        paths = [directory / "photos" / f"{index}.jpg" for index in range(2 * count)]
        for source, path in zip(sources, paths, strict=False):
            shutil.copyfile(source, path)
        library.add(directory / "photos")
        library.add_to_bucket("filed", library.find())
        replacements = select_replacements(dataset.targets[order], count, rng)
        for replacement, path in zip(replacements, paths, strict=False):
            shutil.copyfile(sources[replacement], path)
        edit_names = {}
        for path in paths[count:]:
            image = Image.open(io.BytesIO(path.read_bytes())).convert("RGB")
            edited, edit_names[path] = apply_random_edit(image, rng)
            edited.save(path, quality=90)
        library.add()
        filed = {picture.path for picture in library.find("not is:offline", bucket="filed")}
        listed_count = len(library.find("is:replacement"))
    kept_count = len(filed & edit_names.keys())
    print_row("edits that keep their buckets", f"{kept_count:,} of {count:,}")
    print_row("replacements that inherit any", f"{len(filed) - kept_count:,} of {count:,}")
    print_row("listed as replacements", f"{listed_count:,}")
    for name, miss_count in Counter(edit_names[path] for path in edit_names.keys() - filed).items():
        print_row(f"not recognised: {name}", str(miss_count))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="benchmark", required=True)
    machine = commands.add_parser("machine")
    machine.add_argument("--steps", type=int, default=100_000)
    machine.add_argument("--seed", type=int, default=0, help="the first of the successive seeds")
    machine.add_argument("--shrink", action="store_true", help="minimise a failing example")
    edits = commands.add_parser("edits")
    edits.add_argument("voc_directory", type=Path, help="a VOC directory of 3,500 photos or more")
    edits.add_argument("--split", default="test")
    edits.add_argument("--count", type=int, default=1000)
    arguments = parser.parse_args()
    if arguments.benchmark == "machine":
        run_state_machine(arguments.steps, arguments.seed, arguments.shrink)
    else:
        measure_edits(arguments.voc_directory, arguments.split, arguments.count)


if __name__ == "__main__":
    main()
