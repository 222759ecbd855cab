"""Use cases: predicting classes from their names and members, and filing or saving the result."""

from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mediatable.concepts.serialization import check_writable, save_categorizer
from mediatable.errors import MediaTableError
from mediatable.library.editing.bucket_editor import BucketEditor
from mediatable.library.editing.undo_stack import EditResult
from mediatable.library.entities.categories import (
    CLASSES_KEY,
    MAX_CLASSES,
    find_empty_categories,
    get_member_mask,
    parse_categories,
)
from mediatable.library.entities.models import register_model
from mediatable.library.entities.stacks import get_cover_rows
from mediatable.library.service.context import ServiceContext
from mediatable.library.service.pictures import PictureService
from mediatable.library.service.review import Review
from mediatable.library.service.search import SearchService
from mediatable.library.similarity.class_prediction import ClassPredictor
from mediatable.library.similarity.questions import AccuracyEstimate, interleave_questions
from mediatable.library.similarity.search_model import select_search_model
from mediatable.library.similarity.signatures import Signatures, require_best_signatures
from mediatable.library.similarity.text_search import encode_phrase
from mediatable.library.storage.transaction import Transaction
from mediatable.utils.arrays import Bools, Floats, Ints
from mediatable.utils.formatting import format_count
from mediatable.utils.parallel import ProgressCallback, ignore_progress


class Predictions(NamedTuple):
    """The predicted bucket `names` of `rows`, with "" for none, and their `confidences`."""

    rows: Ints
    names: np.ndarray
    confidences: Floats
    has_class: Bools
    estimate: AccuracyEstimate | None


class CategoryService:
    def __init__(
        self, context: ServiceContext, pictures: PictureService, search: SearchService
    ) -> None:
        self._context, self._store, self._undo_stack = context, context.store, context.undo_stack
        self._pictures, self._search = pictures, search
        self._encode_class = lru_cache(MAX_CLASSES)(
            partial(encode_phrase, get_pool=context.get_pool, is_class=True)
        )

    def start_review(
        self, entries: Sequence[str], rows: Ints, progress: ProgressCallback = ignore_progress
    ) -> Review:
        """Prepare to categorize `rows` among `entries`. The search model scores them first."""
        table = self._search.verify_signatures()
        categories, model = parse_categories(table, entries), select_search_model(table)
        phrases = []
        if not model.download_size:
            for index, category in enumerate(categories):
                progress("Reading the names", index, len(categories))
                phrases.append(self._encode_class(model, category.phrase))
            with self._store.transaction(derived=True) as transaction:
                register_model(transaction, model)
            self._search.score_pending(phrases[0], progress)
            signatures = Signatures(self._store.path, table := self._store.table, model)
        elif empty := find_empty_categories(table, categories):
            raise MediaTableError(
                f"“{empty[0].name}” has no example. File a picture in it, or to categorize by "
                f"names, run: mediatable download {model.name}"
            )
        else:
            signatures = require_best_signatures(self._store.path, table)
        is_requested = np.zeros(table.row_count, bool)
        is_requested[get_cover_rows(table, rows)] = True
        if not len(rows := signatures.filter_rows(np.flatnonzero(is_requested))):
            raise MediaTableError("There is no scored picture to categorize.")
        progress("Categorizing", 0, 0)
        predictor = ClassPredictor(table, signatures, rows, categories, phrases)
        return Review(self._context, [*filter(str.strip, entries)], predictor)

    def predict(self, review: Review, progress: ProgressCallback = ignore_progress) -> Predictions:
        """Refit `review`, and save the class and confidence of each of its rows as two columns.

        Return those that are in none of the classes' buckets, in the order in which to ask.
        """
        categories = review.get_categories(table := self._store.table)
        fit = review.predictor.fit(table, categories)
        rows, classes, confidences, _ = review.predictor.predict(table, categories, fit, progress)
        codes, column = np.full(table.row_count, -1), np.full(table.row_count, np.nan, np.float32)
        codes[rows], column[rows] = classes, confidences
        with self._store.transaction(derived=True) as transaction:
            cells = np.array([*map(str.encode, review.names)], object)[codes]
            transaction.set_cells("predicted", np.arange(len(cells)), cells)
            transaction.replace_column("confidence", column)
            transaction.set_record(CLASSES_KEY, review.entries)
        rows = rows[~get_member_mask(table, categories)[rows]]
        rows = rows[interleave_questions(rows, column[rows], review.get_random_rows(fit))]
        estimate = review.estimate_accuracy(fit)
        return Predictions(
            rows, review.names[codes[rows]], column[rows], codes[rows] < len(categories), estimate
        )

    def file_predictions(
        self, entries: Sequence[str], predictions: Predictions, min_confidence: float
    ) -> EditResult | None:
        """File the `predictions` of at least `min_confidence`, unconfirmed, as one step.

        A picture that has since been filed in one of the classes `entries` is left as it is.
        """
        rows, names, confidences, has_class, _ = predictions
        verified = self._pictures.verify_rows(rows)
        mask = (confidences >= min_confidence) & has_class & ~verified["edited"][rows]

        def edit(transaction: Transaction) -> None:
            table, editor = transaction.table, BucketEditor(transaction)
            categories = parse_categories(table, entries)
            is_open = mask & ~get_member_mask(table, categories)[rows]
            for category in categories:
                key = editor.get_or_create(category.name).key
                editor.add_predicted(key, rows[is_open & (names == category.name)])

        label = f"File {format_count(int(mask.sum()), 'picture')} as predicted"
        return self._undo_stack.apply(label, edit)

    def save_model(self, review: Review, path: Path) -> None:
        """Refit `review`, and write it to `path` as a model whose concepts are its classes."""
        check_writable(path)
        predictor = review.predictor
        fit = predictor.fit(table := self._store.table, review.get_categories(table))
        provenance = {
            "pictures": len(predictor.rows),
            "answers": int(fit.answers.is_answered.sum()),
        }
        base, names = predictor.signatures.model, tuple(review.names[:-1])
        save_categorizer(base, predictor.create_categorizer(fit), names, path, provenance)
