"""Use case: asking the user about predictions, and refitting to each answer."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mediatable.errors import MediaTableError
from mediatable.library.editing.bucket_editor import BucketEditor
from mediatable.library.editing.undo_stack import EditResult
from mediatable.library.entities.categories import (
    Category,
    get_answered_mask,
    parse_categories,
    read_answers,
)
from mediatable.library.service.context import ServiceContext
from mediatable.library.service.pictures import describe_rows
from mediatable.library.similarity.class_prediction import ClassFit, ClassPredictor
from mediatable.library.similarity.questions import AccuracyEstimate, estimate_accuracy, select_page
from mediatable.library.storage.table import Table
from mediatable.library.storage.transaction import Transaction
from mediatable.utils.arrays import Floats, Ints
from mediatable.utils.text import normalize_case

RANDOM_SAMPLE_KEY = "random-sample"
"""The record of the rows that were drawn while they had no answer, and of the classes."""
RANDOM_SAMPLE_COUNT = 1000
ALTERNATIVE_COUNT = 4


class ReviewPage(NamedTuple):
    """Pictures to confirm or correct together. The name "" stands for "none of these"."""

    rows: Ints
    names: np.ndarray
    """(rows, alternatives): the likeliest classes of each row, the predicted one first."""
    confidences: Floats
    class_names: tuple[str, ...]
    """The class or the confusable pair that it shows. Empty for a page of the random sample."""
    remaining_count: int
    estimate: AccuracyEstimate | None


class Review:
    """Questions about the rows of `predictor`, for the classes `entries`."""

    def __init__(
        self, context: ServiceContext, entries: Sequence[str], predictor: ClassPredictor
    ) -> None:
        self._store, self._undo_stack = context.store, context.undo_stack
        self.entries, self.predictor = entries, predictor
        categories = self.get_categories(table := self._store.table)
        self.names = np.array([*(category.name for category in categories), ""], object)
        """The name of each class, and "" for none of them."""
        is_answered = get_answered_mask(table, categories)
        self._random_indices = self._draw_random_sample(is_answered)
        self._outside_count = np.count_nonzero(~is_answered[predictor.rows]) - np.count_nonzero(
            ~is_answered[predictor.random_rows]
        )

    def get_categories(self, table: Table) -> list[Category]:
        """Return the classes, with the buckets that they have in `table`."""
        return parse_categories(table, self.entries)

    def _draw_random_sample(self, is_answered: np.ndarray) -> Ints:
        """Return the indices of the random questions in the predictor's `random_rows`.

        A row that had an answer before it was drawn says nothing about those that have none.
        """
        rows, classes = self.predictor.random_rows, sorted(map(normalize_case, self.names))
        with self._store.transaction(derived=True) as transaction:
            record = transaction.get_record(RANDOM_SAMPLE_KEY)
            drawn_rows = record["rows"] if record and record["classes"] == classes else []
            is_drawn = np.isin(rows, drawn_rows) | ~is_answered[rows]
            indices = np.flatnonzero(is_drawn)[:RANDOM_SAMPLE_COUNT]
            drawn_rows = sorted({*drawn_rows, *rows[indices].tolist()})
            transaction.set_record(RANDOM_SAMPLE_KEY, {"classes": classes, "rows": drawn_rows})
        return indices

    def get_random_rows(self, fit: ClassFit) -> Ints:
        """Return the random questions that have no answer in `fit`, in the order to ask them."""
        indices = self._random_indices
        return self.predictor.random_rows[indices[~fit.answers.is_answered[indices]]]

    def estimate_accuracy(
        self, fit: ClassFit, skipped_rows: Collection[int] = ()
    ) -> AccuracyEstimate | None:
        """Return the accuracy of `fit` on the unanswered rows, or None if too little is known.

        Only the answers before the first open random question count, apart from `skipped_rows`.
        The others may have been given because of what the pictures show.
        """
        rows, is_answered = self.predictor.random_rows, fit.answers.is_answered
        indices = self._random_indices[~np.isin(rows[self._random_indices], [*skipped_rows])]
        indices = indices[np.logical_and.accumulate(is_answered[indices])]
        truth, probabilities = fit.answers.get_class_mask()[indices], fit.probabilities[indices]
        return estimate_accuracy(
            truth[np.arange(len(indices)), probabilities.argmax(axis=1)],
            probabilities.max(axis=1),
            fit.probabilities[: len(rows)][~is_answered[: len(rows)]].max(axis=1),
        )

    def get_page(
        self, page_size: int, is_random: bool = False, skipped_rows: Collection[int] = ()
    ) -> ReviewPage:
        """Refit, and return the `page_size` most useful questions apart from `skipped_rows`.

        With `is_random` they are the next of the random sample, while that has any.
        """
        if page_size < 1:
            raise MediaTableError(f"page_size must be at least 1, not {page_size}.")
        fit = self.predictor.fit(table := self._store.table, self.get_categories(table))
        rows = self.predictor.random_rows
        is_unanswered = ~fit.answers.is_answered[: len(rows)]
        is_open = is_unanswered & ~np.isin(rows, [*skipped_rows])
        is_open &= ~(table["removed"][rows] | table["hidden"][rows])
        indices, classes = self._random_indices[is_open[self._random_indices]], tuple[int, ...]()
        if is_random and len(indices):
            indices = indices[:page_size]
            indices = indices[np.argsort(fit.probabilities[indices].argmax(axis=1), kind="stable")]
        elif len(indices := np.flatnonzero(is_open)):
            selected, classes = select_page(fit.probabilities[indices], page_size)
            indices = indices[selected]
        probabilities = fit.probabilities[indices]
        return ReviewPage(
            rows[indices],
            self.names[np.argsort(-probabilities, axis=1, kind="stable")[:, :ALTERNATIVE_COUNT]],
            probabilities.max(axis=1),
            tuple(self.names[[*classes]]),
            int(self._outside_count + np.count_nonzero(is_unanswered)),
            self.estimate_accuracy(fit, skipped_rows),
        )

    def get_answers(self, table: Table, rows: Ints) -> dict[int, str]:
        """Return the class of each of `rows` that has an answer in `table`."""
        answers = read_answers(table, self.get_categories(table), rows)
        names = self.names[answers.get_class_mask().argmax(axis=1)]
        return dict(
            zip(rows[answers.is_answered].tolist(), names[answers.is_answered], strict=True)
        )

    def create_buckets(self) -> EditResult | None:
        """Create the bucket of each class that has none, as one step."""

        def edit(transaction: Transaction) -> None:
            editor = BucketEditor(transaction)
            for name in self.names[:-1]:
                editor.get_or_create(name)

        return self._undo_stack.apply("Create a bucket for each class", edit)

    def answer(self, names_by_row: Mapping[int, str]) -> EditResult | None:
        """File each row in its class and in no other, as one step. The name "" rejects all."""
        rows = np.array([*names_by_row], np.int64)
        keys = np.array([*map(normalize_case, names_by_row.values())], object)
        if unknown := set(keys) - set(map(normalize_case, self.names)):
            raise MediaTableError(f"“{min(unknown)}” is not one of the classes under review.")

        def edit(transaction: Transaction) -> None:
            editor = BucketEditor(transaction)
            for name in self.names[:-1]:
                bucket, is_member = editor.get_or_create(name), keys == normalize_case(name)
                editor.set_members(bucket.key, rows[~is_member], False)
                editor.reject(bucket.key, rows[keys == ""])
                editor.file_rows(bucket.key, rows[is_member])

        return self._undo_stack.apply(f"Answer for {describe_rows(rows)}", edit)
