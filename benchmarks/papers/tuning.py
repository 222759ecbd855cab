"""Cross-validate the dense SIFT recipes' defaults against alternatives, one parameter at a time.

Give it class directories that share no picture with the test sets. An alternative replaces
a default if it gains more than two standard errors of the paired difference.
"""

import argparse
import copy
from pathlib import Path

import numpy as np

from benchmarks.harness import print_row
from mediatable.concepts.dataset import Dataset
from mediatable.concepts.hyperparameters import apply_settings
from mediatable.concepts.recipes import create_recipe
from mediatable.concepts.training.codebook import fit_codebook
from mediatable.concepts.training.data_loader import DataLoader, assign_folds
from mediatable.sources.datasets import read_dataset
from mediatable.utils.arrays import Bools
from mediatable.utils.formatting import parse_settings
from mediatable.utils.parallel import ignore_progress

PENALTIES = ("penalty=1", "penalty=3", "penalty=100")
ALTERNATIVES = {
    "pyramid": (*PENALTIES, "step=8", "cell=6", "rooted=false", "smoothing=0", "floor=0.5"),
    "moc-hqkf": PENALTIES,
    "moc-sw": (*PENALTIES, "ridge=0.1"),
    "moc-swnn": (*PENALTIES, "ridge=0.1"),
}
"""The recipes share their descriptor, so its parameters are tried only on the fastest."""


def cross_validate_recipe(name: str, dataset: Dataset) -> dict[str, Bools]:
    """Return whether each picture is classified correctly, by alternative; "" is the default."""
    folds, results = assign_folds(dataset.targets, np.random.default_rng(0)), {}
    default_model = create_recipe(name)
    for setting in ("", *ALTERNATIVES[name]):
        model = copy.deepcopy(default_model) if setting else default_model
        apply_settings(model, parse_settings(setting))
        loader = DataLoader(dataset, model.input_spec, 0, ignore_progress)
        if not setting.startswith(("penalty", "ridge", "step")):
            fit_codebook(model, model.channels[0], loader)
        if setting not in PENALTIES:  # These directly follow the default, and share its counts.
            histograms = loader.map_images(
                lambda _, pixels, model=model: model.compute_histogram(pixels), "Counting words"
            )
            counts = np.array(list(histograms))
        decisions = copy.copy(model.classifier).fit(counts.copy(), dataset.targets, folds)
        results[setting] = decisions.argmax(axis=1) == dataset.targets.argmax(axis=1)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("recipes", nargs="*", default=[*ALTERNATIVES])
    parser.add_argument("--count", type=int, default=100, help="pictures of each class")
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    dataset = read_dataset(arguments.data, None, training=True)
    class_rows = [rng.permutation(np.flatnonzero(targets > 0)) for targets in dataset.targets.T]
    dataset = dataset.subset([row for rows in class_rows for row in rows[: arguments.count]])
    print_row("recipe", "setting", "accuracy", "gain")
    for name in arguments.recipes:
        results = cross_validate_recipe(name, dataset)
        for setting, is_correct in results.items():
            gains = 100.0 * is_correct - 100.0 * results[""]
            gain = f"{gains.mean():+.1f} ± {gains.std() / len(gains) ** 0.5:.1f}" if setting else ""
            print_row(name, setting or "default", f"{100 * is_correct.mean():.1f}", gain)


if __name__ == "__main__":
    main()
