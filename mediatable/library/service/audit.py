"""Use cases: finding the labels that are likeliest to be wrong, and correcting or keeping them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mediatable.errors import MediaTableError
from mediatable.library.editing.bucket_editor import BucketEditor
from mediatable.library.editing.undo_stack import EditResult
from mediatable.library.entities.bucket_groups import find_conflicts, find_group
from mediatable.library.entities.buckets import find_bucket, get_buckets, get_confirmed_mask
from mediatable.library.entities.categories import (
    Category,
    find_empty_categories,
    get_entries,
    parse_categories,
    read_answers,
)
from mediatable.library.entities.decisions import KEPT_ROWS_KEY
from mediatable.library.entities.stacks import collapse_stack_rows, get_cover_rows
from mediatable.library.export.records import Memberships
from mediatable.library.export.tabular import format_list_cell
from mediatable.library.service.context import ServiceContext
from mediatable.library.service.pictures import describe_rows
from mediatable.library.service.search import SearchService
from mediatable.library.similarity.class_prediction import ClassPredictor
from mediatable.library.similarity.signatures import require_best_signatures
from mediatable.library.storage.table import Table
from mediatable.library.storage.transaction import Transaction
from mediatable.utils.arrays import Bools, Floats, Ints
from mediatable.utils.text import normalize_case


class Suspects(NamedTuple):
    """Labelled `rows`, likeliest wrong first, and the `suggested_names` that fit them best."""

    rows: Ints
    suggested_names: np.ndarray
    label_probabilities: Floats
    """The probability that a row's own label is right; -1 for a conflict, and 1 if it was kept."""
    is_doubtful: Bools
    """Whether a row is in conflict, or has a suggestion other than its label and was not kept."""
    is_kept: Bools
    """Whether the user has checked a row's label and left it."""
    class_names: tuple[str, ...]
    """The buckets that were compared."""

    @property
    def is_conflict(self) -> Bools:
        """Whether a row is in two buckets of one exclusive group."""
        return self.label_probabilities < 0


class AuditService:
    def __init__(self, context: ServiceContext, search: SearchService) -> None:
        self._store, self._undo_stack, self._search = context.store, context.undo_stack, search

    def find_suspects(self, names: Sequence[str], rows: Ints, group: str | None = None) -> Suspects:
        """Return those `rows` that are confirmed in the buckets `names`, or are in conflict.

        Without `names`, the buckets of `group` are compared; without either, the classes last
        categorized by, or else all buckets. Those defaults omit buckets with no confirmed member.
        """
        table = self._search.verify_signatures()
        rows, categories = collapse_stack_rows(table, rows), _select_categories(table, names, group)
        is_labelled, sizes = np.zeros(table.row_count, bool), list[int]()
        for bucket in filter(None, (category.bucket for category in categories)):
            is_labelled |= (mask := get_confirmed_mask(table, bucket))
            sizes.append(int(np.count_nonzero(mask)))
        signatures = require_best_signatures(self._store.path, table)
        class_names = tuple(category.name for category in categories)
        suggestions = np.full(table.row_count, "", object)
        probabilities = np.full(table.row_count, np.nan, np.float32)
        is_different = np.zeros(table.row_count, bool)
        if len(labelled_rows := signatures.filter_rows(rows[is_labelled[rows]])):
            predictor = ClassPredictor(table, signatures, labelled_rows, categories, ())
            # A move to the wrong bucket also rejects the picture for the right one.
            result = predictor.predict(
                table, categories, predictor.fit(table, categories), use_rejections=False
            )
            suggestions[result.rows] = np.array([*class_names, ""], object)[result.classes]
            # A picture is compared with the other members of its class, so a few prove little.
            member_mask = read_answers(table, categories, result.rows).member_mask
            trust = (member_mask / np.square(sizes)).max(axis=1)
            probabilities[result.rows] = trust + (1 - trust) * result.member_probabilities
            is_different[result.rows] = result.confidences > probabilities[result.rows] + 1e-6
            is_different[result.rows[result.classes == len(categories)]] = False
        kept_rows = np.array(table.records.get(KEPT_ROWS_KEY, ()), np.int64)
        probabilities[kept_rows] = 1 + 0 * probabilities[kept_rows]
        is_different[kept_rows] = False
        for row, bucket_names in find_conflicts(table).items():
            probabilities[row] = -1
            if suggestions[row] not in bucket_names:
                suggestions[row] = bucket_names[0]
        rows = rows[~np.isnan(probabilities[rows])]
        rows = rows[np.lexsort((np.isin(rows, kept_rows), probabilities[rows]))]
        is_doubtful = is_different[rows] | (probabilities[rows] < 0)
        is_kept = np.isin(rows, kept_rows)
        return Suspects(
            rows, suggestions[rows], probabilities[rows], is_doubtful, is_kept, class_names
        )

    def format_labels(self, suspects: Suspects, count: int) -> list[str]:
        """Return the buckets that are in doubt for each of the first `count` `suspects`."""
        names = Memberships(self._store.table).get_names(suspects.rows[:count])
        compared = set(suspects.class_names)
        return [
            format_list_cell([name for name in row_names if is_conflict or name in compared])
            for row_names, is_conflict in zip(names, suspects.is_conflict, strict=False)
        ]

    def relabel(self, rows: Ints, name: str, class_names: Sequence[str]) -> EditResult | None:
        """Put `rows` in the bucket `name`, and take them out of the others of `class_names`."""

        def edit(transaction: Transaction) -> None:
            editor, table = BucketEditor(transaction), transaction.table
            target = editor.get_or_create(name)
            for other in {find_bucket(table, other) for other in class_names} - {target}:
                editor.set_members(other.key, rows, False)
            editor.file_rows(target.key, rows)
            _mark_kept(transaction, rows)

        return self._undo_stack.apply(f"Move {describe_rows(rows)} to “{name}”", edit)

    def keep(self, rows: Ints) -> EditResult | None:
        """Record that the labels of `rows` are right, so that later audits list them last."""
        label = f"Keep the label of {describe_rows(rows)}"
        return self._undo_stack.apply(label, lambda transaction: _mark_kept(transaction, rows))


def _mark_kept(transaction: Transaction, rows: Ints) -> None:
    rows = get_cover_rows(transaction.table, rows)
    kept_rows = {*(transaction.get_record(KEPT_ROWS_KEY) or ()), *rows.tolist()}
    transaction.set_record(KEPT_ROWS_KEY, sorted(kept_rows))


def _select_default_names(table: Table, group: str | None) -> list[str]:
    names = [
        b.name for b in get_buckets(table) if not b.query and get_confirmed_mask(table, b).any()
    ]
    if group:
        prefix = normalize_case(find_group(table, group))
        names = [name for name in names if normalize_case(name).startswith(prefix)]
    elif len(entries := get_entries(table)) > 1:
        class_names = [c.name for c in parse_categories(table, entries) if c.name in names]
        names = class_names if len(class_names) > 1 else names
    if len(names) < 2:
        suffix = f" of the group “{group.rstrip('/')}”" if group else ""
        raise MediaTableError(f"An audit compares buckets. Put pictures in at least two{suffix}.")
    return names


def _select_categories(table: Table, names: Sequence[str], group: str | None) -> list[Category]:
    if names and group:
        raise MediaTableError("Give either the names of buckets or a group, not both.")
    categories = parse_categories(table, names or _select_default_names(table, group))
    if empty := find_empty_categories(table, categories):
        raise MediaTableError(f"“{empty[0].name}” has no confirmed picture to audit.")
    return categories
