"""Use cases: rating pictures, measuring their sharpness, and thinning out bursts."""

from itertools import pairwise

import numpy as np

from mediatable.library.editing.rating_editor import set_rating
from mediatable.library.editing.undo_stack import EditResult
from mediatable.library.entities.decisions import resolve_captures, resolve_successors
from mediatable.library.entities.ratings import REJECTED
from mediatable.library.entities.stacks import get_cover_rows, get_stacks, include_stack_rows
from mediatable.library.query.burst_layout import BurstLayout, build_burst_layout
from mediatable.library.query.lexer import tokenize
from mediatable.library.query.parser import evaluate_query
from mediatable.library.service.context import ServiceContext
from mediatable.library.service.pictures import PictureService, describe_rows
from mediatable.library.similarity.bursts import label_bursts
from mediatable.library.similarity.sharpness import measure_sharpness, select_unmeasured_rows
from mediatable.library.storage.transaction import Transaction
from mediatable.utils.arrays import Ints
from mediatable.utils.formatting import format_count
from mediatable.utils.integer_sets import sort_distinct, subtract_sets
from mediatable.utils.parallel import ProgressCallback, ignore_progress

SHARPNESS = "sharpness"


def compares_sharpness(query: str) -> bool:
    """Return whether `query` has a condition on the sharpness. Raise `QueryError` if malformed."""
    return any(
        word.text.lower() == SHARPNESS and operator.kind in ("operator", ":")
        for word, operator in pairwise(tokenize(query))
    )


class CullingService:
    def __init__(self, context: ServiceContext, pictures: PictureService) -> None:
        self._context, self._store, self._undo_stack = context, context.store, context.undo_stack
        self._pictures = pictures

    def rate(self, rows: Ints, rating: int | None) -> EditResult | None:
        """Give `rows` the user's `rating`, or with None their files' own ratings again."""
        if rating is None:
            label = f"Clear your rating of {describe_rows(rows)}"
        elif rating == REJECTED:
            label = f"Reject {describe_rows(rows)}"
        else:
            label = f"Give {describe_rows(rows)} {format_count(rating, 'star')}"
        return self._undo_stack.apply(
            label, lambda transaction: set_rating(transaction, rows, rating)
        )

    def measure_sharpness(self, rows: Ints, progress: ProgressCallback = ignore_progress) -> int:
        """Fill the column `sharpness` for those `rows` that lack it, and return their number."""
        self._pictures.verify_rows(rows := select_unmeasured_rows(self._store.table, rows))
        return measure_sharpness(self._store, self._context.get_pool, rows, progress)

    def measure_matches(self, query: str, progress: ProgressCallback = ignore_progress) -> int:
        """Call `measure_sharpness` for the pictures that `query` matches."""
        rows = np.flatnonzero(evaluate_query(self._store.table, query))
        return self.measure_sharpness(rows, progress)

    def find_bursts(
        self, rows: Ints | None = None, progress: ProgressCallback = ignore_progress
    ) -> BurstLayout:
        """Save the column `burst`, and return the bursts among `rows`, or all visible pictures.

        Their frames are measured first, so a burst never appears with a provisional proposal.
        """
        references = label_bursts(self._store.path, table := self._store.refresh())
        rows = np.flatnonzero(evaluate_query(table)) if rows is None else rows
        rows = sort_distinct(get_cover_rows(table, rows))
        self.measure_sharpness(rows[references[rows] > 0], progress)
        return self._save_bursts(references, rows)

    def group_bursts(self) -> BurstLayout:
        """Return `find_bursts()` without measuring, for a caller that needs no proposals."""
        references = label_bursts(self._store.path, table := self._store.refresh())
        return self._save_bursts(references, np.flatnonzero(evaluate_query(table)))

    def _save_bursts(self, references: Ints, rows: Ints) -> BurstLayout:
        with self._store.transaction(derived=True) as transaction:
            transaction.replace_column("burst", references)
        return build_burst_layout(self._store.table, rows)

    def keep_frames(self, layout: BurstLayout, rows: Ints) -> EditResult | None:
        """Hide the other frames of the bursts of `rows` in `layout`, as one step.

        A burst whose kept frames have been hidden, removed or deleted meanwhile is left as it is.
        """
        rows = get_cover_rows(table := self._store.refresh(), rows)
        rows = rows[np.isin(rows, layout.frames)]
        table = self._pictures.verify_rows(include_stack_rows(table, rows))
        current_rows = resolve_successors(table, rows)
        is_kept = ~table["hidden"][current_rows] & ~table["removed"][current_rows]
        is_online = get_stacks(table).collapse(~table["offline"])
        # If all its frames are offline, the drive is unplugged, and the burst can still be culled.
        frames = get_cover_rows(table, resolve_successors(table, layout.frames))
        online_bursts = table["burst"][layout.frames[is_online[frames]]]
        is_kept &= is_online[get_cover_rows(table, current_rows)] | ~np.isin(
            table["burst"][rows], online_bursts
        )
        rows = rows[is_kept]
        other_rows = layout.get_other_frames(rows)

        def hide_others(transaction: Transaction) -> None:
            table = transaction.table
            other_files, kept_files = (resolve_captures(table, r) for r in (other_rows, rows))
            transaction.set_cells("hidden", subtract_sets(other_files, kept_files), True)

        bursts = format_count(len(layout.find_bursts(rows)), "burst")
        label = f"Hide {format_count(len(other_rows), 'other frame')} of {bursts}"
        return self._undo_stack.apply(label, hide_others)
