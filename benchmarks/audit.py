"""Wrong labels in the top of `audit`, beside cleanlab on the same `clip` embeddings."""

import time

import numpy as np
from cleanlab.rank import get_label_quality_scores
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from threadpoolctl import threadpool_limits

import mediatable
from benchmarks.categorize import PEER_ALPHA, read_embeddings
from benchmarks.harness import format_milliseconds, print_row
from benchmarks.labelled_sets import LabelledSet, open_labelled_sets, undo_all

WRONG_FRACTION = 0.05
SEED_COUNT = 3


def corrupt_labels(features, labels, is_confusable: bool, seed: int):
    """Return noisy `labels` and the changed indices. A confusable label is the nearest class."""
    rng, class_count = np.random.default_rng(seed), labels.max() + 1
    wrong = rng.choice(len(labels), round(WRONG_FRACTION * len(labels)), replace=False)
    means = np.array([features[labels == label].mean(axis=0) for label in range(class_count)])
    nearest = np.linalg.norm(means[:, None] - means, axis=2).argsort(axis=1)[:, 1]
    random_labels = (labels[wrong] + rng.integers(1, class_count, len(wrong))) % class_count
    noisy = labels.copy()
    noisy[wrong] = nearest[labels[wrong]] if is_confusable else random_labels
    return noisy, wrong


def measure_audit(
    library: mediatable.Library, labelled: LabelledSet, is_confusable: bool, seed: int
):
    """Return the recall and seconds of `audit`, and those of cleanlab."""
    rows, names = labelled.rows, np.array(labelled.names, object)
    features = read_embeddings(library, rows)
    labels = np.array([labelled.names.index(name) for name in labelled.truth[rows]])
    labels, wrong = corrupt_labels(features, labels, is_confusable, seed)
    review = library._service.categories.start_review(labelled.names, rows)
    review.answer(dict(zip(rows.tolist(), names[labels], strict=True)))
    start_time = time.perf_counter()
    recall = np.isin(library.audit(names, len(wrong)).ids, rows[wrong]).mean()
    seconds = time.perf_counter() - start_time
    undo_all(library)
    start_time = time.perf_counter()
    model = LogisticRegression(alpha=PEER_ALPHA, max_iter=300)
    with threadpool_limits(1):  # Several times faster than with the default thread pools.
        probabilities = cross_val_predict(model, features, labels, method="predict_proba")
    peer_order = np.argsort(get_label_quality_scores(labels, probabilities))
    peer_recall = np.isin(peer_order[: len(wrong)], wrong).mean()
    return recall, seconds, peer_recall, time.perf_counter() - start_time


def main() -> None:
    with open_labelled_sets(__doc__) as (library, sets):
        print_row("wrong labels in the top 5%", "audit", "cleanlab", "speed")
        for title in ("Caltech-101", "Scene-15", "12 close classes"):
            for kind in ("random", "confusable"):
                results = [
                    measure_audit(library, sets[title], kind == "confusable", seed)
                    for seed in range(SEED_COUNT)
                ]
                recall, seconds, peer_recall, peer_seconds = np.mean(results, axis=0)
                print_row(
                    f"{title}, {kind}",
                    f"{recall:.1%} in {format_milliseconds(seconds)}",
                    f"{peer_recall:.1%} in {format_milliseconds(peer_seconds)}",
                    f"{peer_seconds / seconds:.1f}x",
                )


if __name__ == "__main__":
    main()
