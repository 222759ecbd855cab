"""How often a text search is right about whether a collection holds a match.

`tune` fits a model's `match_cosine` and `match_slope` on every eighth photo of VOC 2007 trainval.
`report` searches a library of every other Caltech-101 class for all 100 class names.
"""

import argparse
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

import mediatable
from benchmarks.caltech import list_caltech_classes
from benchmarks.harness import isolate_user_directories, print_row
from benchmarks.search_phrases import ABSENT_PHRASES, MATCHING_PHRASES
from mediatable.concepts.recipes import create_recipe
from mediatable.concepts.training.data_loader import DataLoader
from mediatable.sources.datasets import read_dataset
from mediatable.utils.parallel import ignore_progress


def tune_threshold(model_name: str, directory: Path) -> None:
    model, dataset = create_recipe(model_name), read_dataset(directory, None, training=True)
    dataset = dataset.subset(range(0, len(dataset.paths), 8))
    loader = DataLoader(dataset, model.input_spec, 0, ignore_progress)
    features = np.array(
        [*loader.map_images(lambda _, pixels: model.compute_image_features(pixels), "")]
    )
    matching, absent = (
        features @ np.array([*map(model.compute_query_direction, phrases)]).T
        for phrases in (MATCHING_PHRASES, ABSENT_PHRASES)
    )
    maxima = np.sort(np.hstack([matching, absent]).max(axis=0))
    thresholds = (maxima[1:] + maxima[:-1]) / 2
    accuracies = np.minimum(
        (matching.max(axis=0) >= thresholds[:, None]).mean(axis=1),
        (absent.max(axis=0) < thresholds[:, None]).mean(axis=1),
    )
    threshold = thresholds[accuracies == accuracies.max()].mean()
    print_row("match_cosine", f"{threshold:.3f}", f"{accuracies.max():.0%} of each right")
    # The first phrases name the VOC classes, in order.
    cosines = matching[:, : len(dataset.concepts)][dataset.targets != 0]
    is_positive = dataset.targets[dataset.targets != 0] > 0
    slope = LogisticRegression(alpha=1e-3).fit(cosines[:, None], is_positive).coef_[0, 0]
    print_row("match_slope", f"{slope:.0f}")
    for score in (0.2, 0.5):
        mask = cosines >= threshold + np.log(score / (1 - score)) / slope
        precision, recall = is_positive[mask].mean(), mask[is_positive].mean()
        print_row(f"classes at {score}", f"precision {precision:.0%}", f"recall {recall:.0%}")


def report_accuracy(model_name: str, directory: Path) -> None:
    classes = list_caltech_classes(directory)
    matching, absent = list(classes)[::2], list(classes)[1::2]
    with (
        isolate_user_directories() as output_directory,
        mediatable.Library(output_directory / "matches.mtlib") as library,
    ):
        library.add([path for name in matching for path in classes[name]], model=model_name)
        for label, names, expected in (("with", matching, False), ("without", absent, True)):
            errors = [name for name in names if bool(library.search(name, 1).summary) != expected]
            accuracy = f"{len(names) - len(errors)} of {len(names)} right"
            print_row(f"{model_name}, {label} a match", accuracy, ", ".join(errors))


def main() -> None:
    commands = {"tune": tune_threshold, "report": report_accuracy}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=commands)
    parser.add_argument("model", choices=("clip", "text"))
    parser.add_argument("photos", type=Path, help="VOC 2007 to tune; Caltech-101 to report")
    arguments = parser.parse_args()
    mediatable.download(arguments.model)
    commands[arguments.command](arguments.model, arguments.photos)


if __name__ == "__main__":
    main()
