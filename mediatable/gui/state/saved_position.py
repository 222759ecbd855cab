"""Saving and restoring the query, current row and scroll position in the library's view record."""

from typing import Any

from PySide6.QtCore import QObject, Signal

from mediatable.gui.state.scope_sorts import ScopeSorts
from mediatable.gui.state.selection import Selection, find_view_index
from mediatable.gui.state.session import Session
from mediatable.library.query.result_set import ResultSet
from mediatable.library.query.sorting import Sort


class SavedPosition(QObject):
    """Restores in two steps: the query on opening, and the rows once its result set exists."""

    restored = Signal(int)
    """Carries the view index that the views should scroll to the top."""

    def __init__(self, session: Session, selection: Selection) -> None:
        super().__init__(session)
        self._session, self._selection = session, selection
        self._pending_record: dict[str, Any] | None = {}
        """The record whose rows are not yet restored. Saving would overwrite them."""

    def load(self) -> tuple[str, str, ScopeSorts]:
        """Return the saved (scope, query, sorts), and defer the saved rows to `restore_rows`."""
        record = self._pending_record = self._session.autosave.view
        scope, sorts = record.get("scope", ""), ScopeSorts(record.get("sorts", {}))
        sorts.set_sort(scope, Sort(*record.get("sort", ())))
        return scope, record.get("query", ""), sorts

    def restore_rows(self, result_set: ResultSet) -> bool:
        """Restore the current and top rows in `result_set`. Return False if none were pending."""
        record, self._pending_record = self._pending_record, None
        if not record:
            return False
        if (view_index := find_view_index(result_set, record.get("current"))) >= 0:
            self._selection.set_current_index(view_index)
        self.restored.emit(max(find_view_index(result_set, record.get("top")), 0))
        return True

    def cancel_restore(self) -> None:
        self._pending_record = None

    def save(self, scope: str, query: str, sorts: ScopeSorts, top_row: int | None) -> None:
        """Write the arguments and the current row to the record, unless a restore is pending."""
        if self._pending_record is None:
            self._session.autosave.view |= {
                "scope": scope,
                "query": query,
                "sort": list(sorts.get_sort(scope)),
                "sorts": sorts.to_record(),
                "current": self._selection.current_row,
                "top": top_row,
            }
