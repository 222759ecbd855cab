"""Fitting one SVM for each class on a precomputed kernel matrix."""

from functools import partial

import numpy as np

from mediatable.utils.arrays import Doubles, Int8s, Ints
from mediatable.utils.parallel import ProgressCallback, parallel_map


def _fit_binary_svm(gram: Doubles, penalty: float, targets: Int8s) -> tuple[Doubles, float]:
    """Fit one SVM on `gram` (n, n), and return its (n,) signed dual weights and its bias."""
    from sklearn import config_context
    from sklearn.svm import SVC

    if len(np.unique(targets > 0)) < 2:  # One fold can hold every example of a rare class.
        return np.zeros(len(targets)), float(np.sign(targets.max() - 0.5))
    # A near-zero sample weight excludes an image without copying the kernel matrix.
    sample_weights = np.where(targets == 0, 1e-9, 1)
    with config_context(assume_finite=True):
        svm = SVC(C=penalty, kernel="precomputed", cache_size=100)
        svm.fit(gram, targets > 0, sample_weight=sample_weights)
    weights = np.zeros(len(targets))
    weights[svm.support_] = svm.dual_coef_[0]
    return weights, float(svm.intercept_[0])


def fit_dual_svms(
    gram: Doubles, penalty: float, targets: Int8s, folds: Ints, progress: ProgressCallback
) -> tuple[Doubles, Doubles, Doubles]:
    """Fit an SVM with C = `penalty` to each column of `targets` (n, classes), on `gram` (n, n).

    Return the (n, classes) dual weights, the biases, and the (n, classes) decision values from
    cross-validation over `folds` (n,).
    """
    held_out_decisions = np.empty(targets.shape)
    held_out_folds = [*np.unique(folds), None]
    for fold_index, fold in enumerate(held_out_folds):
        train_mask = folds != fold
        train_gram = gram if fold is None else gram[np.ix_(train_mask, train_mask)]

        def report_progress(
            stage: str, completed: int, total: int, fold_index: int = fold_index
        ) -> None:
            progress(stage, fold_index * total + completed, len(held_out_folds) * total)

        fit_class, class_targets = (
            partial(_fit_binary_svm, train_gram, penalty),
            list(targets[train_mask].T),
        )
        solutions = list(
            parallel_map(fit_class, class_targets, "Fitting classifiers", report_progress)
        )
        del train_gram, fit_class
        weights = np.zeros(targets.shape)
        weights[train_mask] = np.column_stack([weight for weight, _ in solutions])
        biases = np.array([bias for _, bias in solutions])
        held_out_decisions[~train_mask] = gram[~train_mask] @ weights + biases
    return weights, biases, held_out_decisions
