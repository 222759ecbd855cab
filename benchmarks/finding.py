"""Measure the accuracy of bucket suggestions, similarity and text search."""

import argparse
import os
from pathlib import Path

import numpy as np

import mediatable
from benchmarks.harness import (
    isolate_user_directories,
    print_row,
)
from mediatable.concepts.evaluation import compute_average_precision
from mediatable.concepts.registry import find_model
from mediatable.library.ingest.scheduler import FIRST_ROUND_SIZE, ROUND_GROWTH_FACTOR
from mediatable.library.similarity.learning import fit_bucket_classifier
from mediatable.library.similarity.scoring import select_top_k
from mediatable.library.similarity.signatures import get_active_signatures
from mediatable.library.similarity.text_search import (
    make_text_ranking,
    prioritize_rows,
    save_text_ranking,
)
from mediatable.library.storage.store import Store
from mediatable.scoring.pool import Pool
from mediatable.sources.datasets import read_dataset

SUGGESTION_BATCH_SIZE = 6
"""The number of suggestions that the simulated user labels before the classifier is refitted."""
MODEL_NAMES = ("instant", "sharp")


def compute_signatures(output_directory: Path, paths: list, model_name: str):
    """Import `paths` into a new library, and return its signatures and the row of each path."""
    library_path = output_directory / f"{len(os.listdir(output_directory))}.mtlib"
    with mediatable.Library(library_path) as library:
        library.add(paths, model_name)
    store = Store(library.path)
    store.close()
    stored_paths = store.table.get_paths(np.arange(store.table.row_count))
    rows_by_path = {path: row for row, path in enumerate(stored_paths)}
    rows = [rows_by_path[os.path.realpath(path)] for path in paths]
    return get_active_signatures(store.path, store.table), rows


def suggest_rows(signatures, member_rows, rejected_rows, include_mask, suggestion_count):
    """Return the `suggestion_count` highest-scoring unlabelled rows within `include_mask`."""
    weights, _ = fit_bucket_classifier(
        signatures, np.array(member_rows), np.array(rejected_rows, np.int64)
    )
    include_mask = include_mask.copy()
    include_mask[[*member_rows, *rejected_rows]] = False
    scores = signatures.compute_dot_products(weights) / signatures.norms
    return select_top_k(scores, include_mask, suggestion_count)


def load_labelled_signatures(output_directory: Path, dataset_path: Path, model_name: str):
    """Return the signatures of `dataset_path`, and each class's targets in row order."""
    dataset = read_dataset(dataset_path, None, training=False)
    signatures, rows = compute_signatures(output_directory, list(dataset.paths), model_name)
    return signatures, dict(zip(dataset.concepts, dataset.targets[np.argsort(rows)].T, strict=True))


def measure_five_shot_precision(output_directory: Path, voc_path: Path) -> None:
    for model_name in MODEL_NAMES:
        signatures, targets = load_labelled_signatures(output_directory, voc_path, model_name)
        rng, precisions = np.random.default_rng(0), []
        for target in targets.values():
            for _ in range(10):
                member_rows = rng.choice(np.flatnonzero(target > 0), 5, replace=False)
                suggested_rows = suggest_rows(signatures, member_rows, [], target != 0, 50)
                precisions.append(np.mean(target[suggested_rows] > 0))
        print_row(
            f"five examples, {model_name}", f"precision {np.mean(precisions):.3f} in the top 50"
        )


def measure_labelling_effort(output_directory: Path, caltech_path: Path) -> None:
    """Compare the labels needed for 90% recall with suggestions and in random order."""
    for model_name, class_stride in (("instant", 4), ("sharp", 1)):
        signatures, targets = load_labelled_signatures(output_directory, caltech_path, model_name)
        rng, speedups = np.random.default_rng(0), []
        class_names = [name for name in targets if "BACKGROUND" not in name]
        for class_name in class_names[::class_stride]:
            target = targets[class_name]
            class_size, include_mask = int((target > 0).sum()), np.ones(len(target), bool)
            member_rows = rng.choice(np.flatnonzero(target > 0), 3, replace=False).tolist()
            rejected_rows, required_count = [], np.ceil(0.9 * class_size)
            while len(member_rows) < required_count:
                # Larger batches shorten long runs. Fewer refits make the result conservative.
                batch_size = max(SUGGESTION_BATCH_SIZE, len(rejected_rows) // 10)
                suggested_rows = suggest_rows(
                    signatures, member_rows, rejected_rows, include_mask, batch_size
                )
                for row in suggested_rows.tolist():
                    if len(member_rows) < required_count:
                        (member_rows if target[row] > 0 else rejected_rows).append(row)
            random_order_count = required_count * (len(target) + 1) / (class_size + 1)
            speedups.append(random_order_count / (len(member_rows) + len(rejected_rows)))
        quartiles = ", ".join(f"{value:.1f}×" for value in np.quantile(speedups, [0.25, 0.5, 0.75]))
        print_row(
            f"simulated user, {model_name}, {len(speedups)} classes", f"quartiles {quartiles} fewer"
        )


def measure_ukbench_score(output_directory: Path, ukbench_path: Path) -> None:
    for model_name in MODEL_NAMES:
        with mediatable.Library(output_directory / f"kentucky-{model_name}.mtlib") as library:
            library.add(ukbench_path, model_name)
            pictures = library.find()
            neighbour_groups = [
                library.similar(pictures[index : index + 1], 4).ids // 4
                for index in range(len(pictures))
            ]
        score = np.mean(np.sum(np.array(neighbour_groups) == pictures.ids[:, None] // 4, axis=1))
        print_row(f"more like this, {model_name}", f"{score:.3f} of 4")


def measure_text_search(output_directory: Path, voc_path: Path) -> None:
    dataset = read_dataset(voc_path, None, training=False)
    dataset = dataset.subset(range(0, len(dataset.paths), 4))
    with mediatable.Library(output_directory / "words.mtlib") as library:
        library.add(dataset.paths)
        library.add(model="text")
        precisions = []
        for concept, target in zip(dataset.concepts, dataset.targets.T, strict=True):
            matches = library.search(concept)
            scores = matches.columns["match"][np.argsort(matches.ids)]
            precisions.append(compute_average_precision(scores, target, eleven_point=True))
    print_row(
        f"text, class names on {len(dataset.paths):,} photos", f"mAP {np.mean(precisions):.3f}"
    )
    measure_row_prioritization(library.path)


def measure_row_prioritization(library_path: Path) -> None:
    """Replay the scoring order on `library_path`, which must have every `text` signature."""
    store, text_model = Store(library_path), find_model("text")
    queries = "a red bicycle", "a sleeping dog", "snow", "a kitchen", "a steam train", "sunset"
    with Pool() as pool:
        rankings = [make_text_ranking(store.table, query, lambda: pool) for query in queries]
    for proxy_model_name in MODEL_NAMES:
        with mediatable.Library(library_path) as library:
            library.add(model=proxy_model_name)
        recalls = []
        for ranking in rankings:
            save_text_ranking(store, ranking)
            true_scores = store.table[ranking.column].copy()
            pending_mask = np.ones(store.table.row_count, bool)
            row_limit, batch_size = len(true_scores) // 5, FIRST_ROUND_SIZE
            while remaining_count := row_limit - np.count_nonzero(~pending_mask):
                with store.transaction() as transaction:
                    known_scores = np.where(pending_mask, np.nan, true_scores)
                    transaction.replace_column(ranking.column, known_scores)
                rows = prioritize_rows(
                    library_path, store.table, text_model, ranking, pending_mask, round(batch_size)
                )
                pending_mask[rows[:remaining_count]] = False
                batch_size *= ROUND_GROWTH_FACTOR
            recalls.append(np.mean(~pending_mask[np.argsort(-true_scores)[:10]]))
        print_row(
            f"guided by {proxy_model_name}",
            f"{np.mean(recalls):.0%} of the best ten in the first fifth",
        )
    store.close()


BENCHMARKS = {
    "five_examples": measure_five_shot_precision,
    "simulated_user": measure_labelling_effort,
    "kentucky": measure_ukbench_score,
    "words": measure_text_search,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=list(BENCHMARKS))
    parser.add_argument("data", type=Path, nargs="+")
    arguments = parser.parse_args()
    with isolate_user_directories() as temporary_directory:
        BENCHMARKS[arguments.benchmark](temporary_directory, *arguments.data)


if __name__ == "__main__":
    main()
