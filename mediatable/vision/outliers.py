"""Detection of the images that belong to none of several named classes.

Such an image matches its nearest name worse than the best images of that class do, and so do its
neighbours. The detector is a logistic regression on that and on the user's answers.
"""

import numpy as np

from mediatable.utils.arrays import Bools, Floats
from mediatable.vision.categorizer import compute_sigmoid, compute_softmax
from mediatable.vision.nearest import find_top_matches, normalize_rows
from mediatable.vision.ridge import LeaveOneOutRidge

NEIGHBOUR_COUNT, DENSITY_NEIGHBOUR_COUNT = 10, 3
NEIGHBOUR_SHARPNESS = 10
PRIOR_NONE_FRACTION, PRIOR_ANSWER_COUNT = 0.1, 3
COEFFICIENTS = {
    "intercept": -5.75,
    "name_logit": -0.52,
    "mean_core_logit": 0.37,
    "neighbour_deficit": 0.69,
    "density": 5.15,
    "log_class_count": 0.26,
    "log_answered_fraction": 1.09,
    "answer_similarity": 5.68,
    "log_relative_size": 1.47,
}
MAX_LOG_RELATIVE_SIZE = 1.0
"""A class that has absorbed another is larger than the median. A far larger one is just common."""
LOGIT_WEIGHT, COHERENCE_WEIGHT, COHERENCE_INTERCEPT = 0.86, 1.88, 1.18
"""A second regression, on how far the suspects are each other's neighbours. In a collection that
the names cover they are scattered, and are merely atypical."""


class OutlierDetector:
    """The detector for `centred` features (n, d) that have `name_logits` (n, classes)."""

    def __init__(self, centred: Floats, name_logits: Floats) -> None:
        self._name_logits, points = name_logits, normalize_rows(centred)
        indices, similarities = find_top_matches(points, points, NEIGHBOUR_COUNT + 1)
        first = min(1, len(points) - 1)  # An image's best match is itself.
        self._neighbours, similarities = indices[:, first:], similarities[:, first:]
        self._neighbour_weights = compute_softmax(NEIGHBOUR_SHARPNESS * similarities)
        self._densities = similarities[:, :DENSITY_NEIGHBOUR_COUNT].mean(axis=1)

    def compute_logits(
        self, class_logits: Floats, answers: Floats, is_answered: Bools, ridge: LeaveOneOutRidge
    ) -> Floats:
        """Return each image's log-odds of being in no class.

        `answers` (answered, classes + 1) are those of `is_answered`, on which `ridge` is trained.
        """
        features = self.compute_features(class_logits, answers, is_answered, ridge)
        logits = np.asarray(sum(COEFFICIENTS[name] * features[name] for name in features))
        probabilities = compute_sigmoid(logits) + 1e-6
        labels = probabilities.copy()
        labels[is_answered] = answers[:, -1] + 1e-6
        neighbour_labels = (labels[self._neighbours] * self._neighbour_weights).sum(axis=1)
        coherence = np.average(neighbour_labels, weights=probabilities)
        offset = COHERENCE_WEIGHT * np.log(coherence) + COHERENCE_INTERCEPT
        return np.asarray(LOGIT_WEIGHT * logits + offset, np.float32)

    def compute_features(
        self, class_logits: Floats, answers: Floats, is_answered: Bools, ridge: LeaveOneOutRidge
    ) -> dict[str, Floats | float]:
        """Return the inputs that `COEFFICIENTS` weigh, for the arguments of `compute_logits`."""
        name_logits, classes = self._name_logits, class_logits.argmax(axis=1)
        labels = np.eye(class_count := class_logits.shape[1], dtype=np.float32)[classes]
        labels[is_answered] = answers[:, :-1]
        sizes = labels.sum(axis=0)
        # A class's core is its answers, and the images that match its name nearly best.
        best_logits = name_logits.max(axis=0, where=labels > 0, initial=name_logits.min())
        core = labels * np.exp((name_logits - best_logits).clip(max=0))
        core[is_answered] = answers[:, :-1]
        core_logits = np.where(
            sizes > 0, (core * name_logits).sum(axis=0) / core.sum(axis=0).clip(min=1e-6), 0
        )
        own_logits = name_logits[np.arange(len(classes)), classes]
        deficits = (core_logits[classes] - own_logits)[self._neighbours]
        none_fraction = (answers[:, -1].sum() + PRIOR_NONE_FRACTION * PRIOR_ANSWER_COUNT) / (
            len(answers) + PRIOR_ANSWER_COUNT
        )
        log_sizes = np.log((sizes + 1) / (np.median(sizes) + 1))
        return {
            "intercept": 1.0,
            "name_logit": own_logits,
            "mean_core_logit": core_logits.sum() / max(np.count_nonzero(sizes), 1),
            "neighbour_deficit": (deficits * self._neighbour_weights).sum(axis=1),
            "density": self._densities,
            "log_relative_size": log_sizes.clip(-MAX_LOG_RELATIVE_SIZE, MAX_LOG_RELATIVE_SIZE)[
                classes
            ],
            "log_class_count": np.log(class_count),
            "log_answered_fraction": np.log(none_fraction),
            "answer_similarity": ridge.fit_predict(answers[:, -1:] - none_fraction)[0][:, 0],
        }
