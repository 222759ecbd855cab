"""Measure how often the shipped models score a concept in pictures that show none."""

import argparse
from pathlib import Path

import numpy as np

import mediatable
from benchmarks.harness import list_picture_paths, print_row
from mediatable.concepts.registry import find_model
from mediatable.utils.parallel import ignore_progress
from tools.teacher import Teacher


def format_false_positive_rate(paths: list[bytes], model: str) -> str:
    """Return the share of `paths` in which `model` scores a concept other than person over 0.5."""
    scores = np.array([result.values for result in mediatable.score(paths, model)])
    is_positive = (scores[:, np.array(find_model(model).concepts) != "person"] > 0.5).any(axis=1)
    return f"{is_positive.mean():.1%} ({is_positive.sum()} of {len(paths)})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path, help="as for tools.build_model")
    parser.add_argument("models", nargs="*", default=["instant", "sharp", "clip"])
    parser.add_argument("--cache", type=Path, help="as for tools.build_model")
    arguments = parser.parse_args()
    directory = arguments.data_directory
    landscape_paths = list_picture_paths(
        directory / "scenes/test/forest", directory / "scenes/test/mountain"
    )
    bsds_paths = list_picture_paths(directory / "bsds500/test")
    teacher = Teacher(directory, arguments.cache, ignore_progress)
    is_background = (teacher.label_pictures(bsds_paths) < 0).all(axis=1)
    background_paths = [bsds_paths[row] for row in np.flatnonzero(is_background)]
    print_row("model", "forests and mountains", "model-labelled background in BSDS500")
    for model in arguments.models:
        rates = (
            format_false_positive_rate(paths, model)
            for paths in (landscape_paths, background_paths)
        )
        print_row(model, *rates)


if __name__ == "__main__":
    main()
