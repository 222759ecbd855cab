"""The scope, query and sort that all views share, and the background refresh of their results."""

import numpy as np
from PySide6.QtCore import QObject, Signal

from mediatable.errors import MediaTableError, format_error
from mediatable.gui.state.saved_position import SavedPosition
from mediatable.gui.state.scope_sorts import DUPLICATES_SCOPE as DUPLICATES_SCOPE
from mediatable.gui.state.scope_sorts import ScopeSorts
from mediatable.gui.state.selection import Selection, find_view_index
from mediatable.gui.state.session import Session
from mediatable.gui.state.task_runner import TaskRunner
from mediatable.gui.state.throttled_runner import ThrottleTimer
from mediatable.library.editing.undo_stack import EditResult
from mediatable.library.entities.bucket_groups import get_group_names
from mediatable.library.entities.buckets import Bucket, get_buckets
from mediatable.library.entities.fields import get_fields
from mediatable.library.query.parser import make_bucket_query, make_group_query
from mediatable.library.query.result_set import ResultSet
from mediatable.library.query.sorting import SHUFFLE, Sort
from mediatable.library.service import Table
from mediatable.utils.arrays import Ints
from mediatable.utils.foreground import FOREGROUND_GATE
from mediatable.utils.text import normalize_case

NO_ROWS: Ints = np.zeros(0, np.int64)
EMPTY_RESULT_SET = ResultSet.from_query(Table(), (), Sort())
REPLACEMENTS_SCOPE = "is:replacement"


class ViewState(QObject):
    """The result set of the current query. `order` maps view indices to rows (picture ids)."""

    query_changed = Signal()
    """The scope, query or sort was set."""
    results_changed = Signal(bool)
    """`result_set` or `error` may be new. True after `set_query`: the views scroll to the top."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.session = session
        self.selection = Selection(session, EMPTY_RESULT_SET, self._refresh_if_unfrozen)
        self.saved_position = SavedPosition(session, self.selection)
        self.query_runner = TaskRunner(self)
        self._throttle_timer = ThrottleTimer(self, self._refresh_results)
        self._is_publishing = False
        self._reset("", "", ScopeSorts({}))
        session.opened.connect(self._handle_library_opened)
        session.changed.connect(self._handle_table_changed)
        session.edited.connect(self._handle_edit)
        session.autosave.about_to_save.connect(self._save_position)

    def _reset(self, scope: str, query: str, sorts: ScopeSorts) -> None:
        self.scope = scope
        """A bucket key, or the query of a built-in scope or a group."""
        self.query, self._sorts = query, sorts
        self.error: Exception | None = None
        self.result_set = EMPTY_RESULT_SET
        self.selection.reset(EMPTY_RESULT_SET)
        self.expanded_bursts: frozenset[int] | None = None
        """None while bursts are not stacked."""
        self.top_index = 0
        """The first view index in the viewport."""
        self.is_scrolled = False
        self._has_new_query, self._is_stale, self._edited_rows = True, False, NO_ROWS
        self._table_version: object = None

    @property
    def table(self) -> Table:
        return self.session.table

    @property
    def sort(self) -> Sort:
        """The sort of the current scope."""
        return self._sorts.get_sort(self.scope)

    @property
    def order(self) -> Ints:
        return self.result_set.order

    @property
    def bucket(self) -> Bucket | None:
        """The bucket that is the current scope, or None."""
        return next(
            (bucket for bucket in get_buckets(self.table) if bucket.key == self.scope), None
        )

    @property
    def group_name(self) -> str | None:
        """The group that is the current scope, else that of the current bucket, or None."""
        if bucket := self.bucket:
            return next(reversed(get_group_names(bucket.name)), None)
        names = (name for b in get_buckets(self.table) for name in get_group_names(b.name))
        return next((name for name in names if make_group_query(name) == self.scope), None)

    @property
    def scope_query(self) -> str:
        """The query that selects the rows of the current scope."""
        if bucket := self.bucket:
            return make_bucket_query(bucket)
        return self.scope if self.scope.startswith(("is:", "bucket:")) else ""

    @property
    def is_order_frozen(self) -> bool:
        """Whether a refresh must preserve the order, because the user has scrolled or selected."""
        selection = self.selection
        return self.is_scrolled or selection.current_index >= 0 or bool(selection.mask.any())

    @property
    def is_idle(self) -> bool:
        """Whether no refresh is running or pending."""
        return not (self.query_runner.is_busy or self._is_stale or self._has_new_query)

    def get_rows_from_top(self) -> Ints:
        """Return the rows from the top of the viewport to the end of the order."""
        return self.order[self.top_index :]

    def set_query(
        self, *, scope: str | None = None, query: str | None = None, sort: Sort | None = None
    ) -> None:
        """Set `scope`, `query` and `sort`, each unless it is None, and recompute the results."""
        self.scope = self.scope if scope is None else scope
        self.query = self.query if query is None else query
        if sort is not None:
            self._sorts.set_sort(self.scope, sort)
        elif scope is not None:
            self._reset_invalid_sort()
        self._has_new_query = True
        self._refresh_results()
        self.query_changed.emit()

    def sort_by(self, name: str) -> None:
        """Sort by the column `name`, or reverse the order if it is already the sort column."""
        self.set_query(sort=Sort(name, reverse=self.sort.by == name and not self.sort.reverse))

    def set_expanded_bursts(self, expanded_bursts: frozenset[int] | None) -> None:
        """Stack the bursts except `expanded_bursts`, or none if it is None. The viewport stays."""
        self.expanded_bursts, self._is_stale = expanded_bursts, True
        self._refresh_results()

    def set_viewport(self, first_index: int, stop_index: int, is_scrolled: bool) -> None:
        """Record the visible range [`first_index`, `stop_index`), whose rows are scored first."""
        self.top_index, self.is_scrolled = first_index, is_scrolled
        self.session.service.imports.set_visible_rows(self.order[first_index:stop_index])
        self._refresh_if_unfrozen()

    def _refresh_if_unfrozen(self) -> None:
        """Sort again if rows are out of order and the order is no longer frozen."""
        if self.result_set.stale_row_count and not self.is_order_frozen:
            self._is_stale = True
            self._refresh_results()

    def _handle_library_opened(self) -> None:
        self.query_runner.discard_callbacks()
        self._reset(*self.saved_position.load())
        self.results_changed.emit(True)
        self.selection.changed.emit()
        self._reset_invalid_scope_and_sort()
        self.set_query()

    def _save_position(self) -> None:
        has_top_row = self.is_scrolled and self.top_index < len(self.order)
        top_row = int(self.order[self.top_index]) if has_top_row else None
        self.saved_position.save(self.scope, self.query, self._sorts, top_row)

    def _reset_invalid_scope_and_sort(self) -> bool:
        """Reset the scope or sort if its bucket or column is missing. Return whether either was."""
        is_bucket_missing = self.scope.startswith("bucket") and not (self.bucket or self.group_name)
        if is_bucket_missing:
            self._sorts.clear_sort(self.scope)
            self.scope = ""
        return self._reset_invalid_sort() or is_bucket_missing

    def _reset_invalid_sort(self) -> bool:
        """Reset the sort if its column is missing. Return whether it was."""
        sorts_by_column = self.sort.by not in ("", SHUFFLE)
        column_name = normalize_case(self.sort.by)
        if is_column_missing := sorts_by_column and column_name not in get_fields(self.table):
            self._sorts.set_sort(self.scope, Sort())
        return is_column_missing

    def _handle_table_changed(self) -> None:
        """Refresh, subject to the throttle, if the new table can affect the results."""
        table = self.table
        version = table.revisions, table.records.get("decided"), table.records.get("model")
        if self._reset_invalid_scope_and_sort():
            self.set_query()
        elif version != self._table_version:
            self._table_version, self._is_stale = version, True
            if not self._throttle_timer.isActive():
                self._refresh_results()

    def _handle_edit(self, edit_result: EditResult) -> None:
        self._add_edited_rows(edit_result.rows)
        self._refresh_results()

    def _add_edited_rows(self, rows: Ints) -> None:
        self._edited_rows, self._is_stale = np.concatenate([self._edited_rows, rows]), True

    def _refresh_results(self) -> None:
        """Start computing a result set, unless one is in progress or the results are current."""
        is_blocked = self.query_runner.is_busy or self._is_publishing or not self.session.is_open
        if is_blocked or not (self._has_new_query or self._is_stale):
            return
        service = self.session.service
        previous, sort = self.result_set, self.sort
        is_new_query, edited_rows = self._has_new_query, self._edited_rows
        # While the query is invalid, refreshes use the last valid query.
        uses_last_valid_query = self.error and not is_new_query and previous.queries
        queries = self.scope_query, previous.queries[1] if uses_last_valid_query else self.query
        preserves_order = self.is_order_frozen and not is_new_query
        self._has_new_query, self._is_stale, self._edited_rows = False, False, NO_ROWS
        expanded_bursts = self.expanded_bursts
        self._throttle_timer.mark_refresh_start()

        def compute_result_set() -> ResultSet:
            # It captures no table: during an import, each old snapshot holds its own columns.
            if preserves_order:
                unstacked = previous.unstacked or previous
                result_set = unstacked.update_preserving_order(service.table, queries, edited_rows)
            else:
                result_set = service.queries.build_result_set(queries, sort, collapse_stacks=True)
            result_set = result_set.stack_bursts(service.table, expanded_bursts, previous.order)
            result_set.sections.precompute()
            return result_set

        def on_success(result_set: ResultSet) -> None:
            self._is_publishing = True
            self.session.poll()  # `result_set` may be from a later snapshot than its table.
            self._is_publishing = False
            if is_new_query or preserves_order or not self.is_order_frozen:
                self.error = None if is_new_query else self.error
                with FOREGROUND_GATE.hold():
                    self._set_result_set(result_set, is_new_query)
            else:  # The order was frozen while the task ran, so discard its result.
                self._add_edited_rows(edited_rows)
            self._schedule_next_refresh()

        def on_error(error: Exception) -> None:
            is_expected = isinstance(error, MediaTableError)
            self.error = error if is_expected else MediaTableError(format_error(error))
            self.saved_position.cancel_restore()
            self.results_changed.emit(False)
            self._schedule_next_refresh()

        self.query_runner.run(compute_result_set, on_success, on_error)

    def _schedule_next_refresh(self) -> None:
        """Refresh now for a new query or edit, or else after the throttle interval."""
        if self._has_new_query or len(self._edited_rows):
            self._refresh_results()
        else:
            self._throttle_timer.start_interval()

    def _set_result_set(self, result_set: ResultSet, is_new_query: bool) -> None:
        """Publish `result_set`, and carry the selection and current row over to it."""
        selection, previous_order = self.selection, self.order
        previous_index, previous_row = selection.current_index, selection.current_row
        self.result_set = result_set
        selection.set_result_set(result_set)
        self.results_changed.emit(is_new_query)
        if self.saved_position.restore_rows(result_set):
            return
        is_current_row_gone = previous_index >= 0 > selection.current_index
        proposed_row = result_set.bursts.get_proposed_row(previous_row)
        if is_current_row_gone and proposed_row is not None:  # Its burst has collapsed.
            selection.set_current_index(find_view_index(result_set, proposed_row))
        elif is_current_row_gone and not is_new_query and len(self.order):
            # The current row left the results, so the next remaining row becomes current.
            preceding_mask = result_set.visible_mask[previous_order[:previous_index]]
            selection.set_current_index(int(np.count_nonzero(preceding_mask)))
        elif result_set.order is not previous_order:
            selection.changed.emit()
