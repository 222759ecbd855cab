"""The accuracy of `categorize` with a simulated user, with `clip`. Answers count as right."""

import itertools
import warnings

import numpy as np
from sklearn.linear_model import LogisticRegression

import mediatable
from benchmarks.harness import print_row
from benchmarks.labelled_sets import LabelledSet, open_labelled_sets, undo_all
from mediatable.concepts.registry import CLIP_MODEL, get_model_path
from mediatable.concepts.serialization import load_model
from mediatable.library.similarity.signatures import get_active_signatures

TARGET_ACCURACY = 0.98
PEER_SEED_COUNT = 3
PEER_ALPHA = 0.01
"""The penalty of logistic regression that did best on the tuning sets."""
INTERVAL_RUN_COUNT, INTERVAL_PAGE_SIZE = 200, 20


def read_embeddings(library: mediatable.Library, rows: np.ndarray) -> np.ndarray:
    """Return CLIP's own embeddings of `rows`, by inverting their signatures."""
    whitening = load_model(get_model_path(CLIP_MODEL)).whitening
    codes = get_active_signatures(library.path, library._service.table).read_codes(rows)
    return codes / whitening.gains @ whitening.axes_ + whitening.centre_


def measure_zero_shot(library: mediatable.Library, labelled: LabelledSet) -> float:
    model = load_model(get_model_path(CLIP_MODEL))
    names = np.array([model.compute_text_features(f"a photo of a {n}.") for n in labelled.names])
    classes = (read_embeddings(library, labelled.rows) @ names.T).argmax(axis=1)
    return np.mean(np.array(labelled.names)[classes] == labelled.truth[labelled.rows])


def iterate_predictions(library: mediatable.Library, labelled: LabelledSet):
    """Yield the predictions for the unanswered rows, answering the first 1% after each."""
    categories, is_answered = library._service.categories, np.zeros(len(labelled.truth), bool)
    review = categories.start_review(labelled.names, labelled.rows)
    try:
        for percent in itertools.count(1):
            rows, names, confidences, *_ = categories.predict(review)
            is_open = ~is_answered[rows]
            yield rows[is_open], names[is_open], confidences[is_open]
            count = round(percent * len(labelled.rows) / 100) - is_answered.sum()
            is_answered[asked_rows := rows[is_open][:count]] = True
            review.answer(dict(zip(asked_rows.tolist(), labelled.truth[asked_rows], strict=True)))
    finally:
        undo_all(library)


def count_peer_percent(features: np.ndarray, labels: np.ndarray, seed: int) -> int:
    """Return the percentage of random answers with which logistic regression meets the target."""
    order = np.random.default_rng(seed).permutation(len(labels))
    for percent in range(2, 100, 2):
        asked, others = np.split(order, [round(percent * len(labels) / 100)])
        model = LogisticRegression(alpha=PEER_ALPHA, max_iter=300).fit(
            features[asked], labels[asked]
        )
        error_count = np.sum(model.predict(features[others]) != labels[others])
        if 1 - error_count / len(labels) >= TARGET_ACCURACY:
            return percent
    return 100


def measure_answers(library: mediatable.Library, title: str, labelled: LabelledSet) -> None:
    accuracies, mean_confidence = [], None
    for rows, names, confidences in iterate_predictions(library, labelled):
        accuracies.append(1 - np.sum(names != labelled.truth[rows]) / len(labelled.rows))
        mean_confidence = mean_confidence or confidences.mean()
        if len(accuracies) > 10 and max(accuracies) >= TARGET_ACCURACY:
            break
    percent = np.argmax(np.array(accuracies) >= TARGET_ACCURACY)
    features, labels = read_embeddings(library, labelled.rows), labelled.truth[labelled.rows]
    peer_percent = np.mean(
        [count_peer_percent(features, labels, s) for s in range(PEER_SEED_COUNT)]
    )
    figures = measure_zero_shot(library, labelled), accuracies[0], mean_confidence, accuracies[10]
    print_row(
        title, *(f"{figure:.1%}" for figure in figures), f"{percent}%", f"{peer_percent:.0f}%"
    )


def measure_none(library: mediatable.Library, title: str, labelled: LabelledSet) -> None:
    """Leave out every fifth name, and print who is predicted to be in none of the classes."""
    names, figures = [name for index, name in enumerate(labelled.names) if index % 5 != 4], []
    truth = np.where(np.isin(labelled.truth, names), labelled.truth, "")
    predictions = iterate_predictions(library, LabelledSet(names, labelled.rows, truth))
    for rows, predicted, _ in itertools.islice(predictions, 0, 11, 5):
        is_none, has_class = predicted == "", truth[rows] != ""
        figures.append(f"{is_none[~has_class].mean():.0%}; {is_none[has_class].mean():.1%}")
    predictions.close()
    print_row(title, *figures)


def measure_interval(library: mediatable.Library, sets: list[LabelledSet]) -> None:
    """Review random parts of `sets` for 3 to 12 pages, and compare the estimate with the truth."""
    rng, categories, results = np.random.default_rng(0), library._service.categories, []
    for labelled in itertools.islice(itertools.cycle(sets), INTERVAL_RUN_COUNT):
        rows = rng.choice(labelled.rows, min(700, len(labelled.rows) * 3 // 4), replace=False)
        review = categories.start_review(labelled.names, rows)
        for number in range(1, rng.integers(3, 13) + 1):
            asked_rows = review.get_page(INTERVAL_PAGE_SIZE, is_random=number % 3 == 0).rows
            review.answer(dict(zip(asked_rows.tolist(), labelled.truth[asked_rows], strict=True)))
        predictions = categories.predict(review)
        accuracy = np.mean(predictions.names == labelled.truth[predictions.rows])
        estimate = predictions.estimate
        results.append(
            (
                estimate.lower <= accuracy <= estimate.upper,
                estimate.upper - estimate.lower,
                estimate.accuracy - accuracy,
            )
        )
        undo_all(library)
    coverage, width, bias = np.mean(results, axis=0)
    print_row(
        "95% interval",
        f"holds in {coverage:.1%}",
        f"mean width {width:.1%}",
        f"mean error {bias:+.1%}",
    )


def main() -> None:
    warnings.filterwarnings("ignore", "The number of unique classes")
    with open_labelled_sets(__doc__) as (library, sets):
        print_row(
            *("accuracy", "zero-shot", "names alone", "its mean confidence", "10% answered"),
            *("answers for 98%", "the same, random questions to logistic regression"),
        )
        for title, labelled in sets.items():
            measure_answers(library, title, labelled)
        print_row("none of these: outliers; others", "names alone", "5% answered", "10% answered")
        for title in ("Caltech-101", "Scene-15"):
            measure_none(library, title, sets[title])
        measure_interval(
            library, [sets[t] for t in ("Caltech-101", "Scene-15", "12 close classes")]
        )


if __name__ == "__main__":
    main()
