"""The selected rows and the current index, which all views share."""

from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QObject, Signal

from mediatable.gui.state.session import Session
from mediatable.library.query.result_set import ResultSet
from mediatable.utils.arrays import Bools, Ints


def find_view_index(result_set: ResultSet, row: int | None) -> int:
    """Return the index of `row` in `result_set.order`, or -1 if it is absent or None."""
    if row is None or row >= len(result_set.visible_mask) or not result_set.visible_mask[row]:
        return -1
    return int((result_set.order == row).argmax())


class Selection(QObject):
    """A subset of the rows of a result set, and a cursor in its order."""

    changed = Signal()
    current_index_set = Signal(int)
    """Carries the view index that the views should scroll into the viewport."""

    def __init__(
        self, session: Session, result_set: ResultSet, on_select: Callable[[], None]
    ) -> None:
        """`on_select` is called after `changed`, when a command has replaced the mask."""
        super().__init__(session)
        self._session, self._on_select = session, on_select
        self.advance_override: Callable[[], None] | None = None
        """Replaces `advance` while a view with an order of its own is displayed."""
        self.reset(result_set)

    def reset(self, result_set: ResultSet) -> None:
        """Switch to `result_set` with no selected or current row. Emits no signal."""
        self._result_set = result_set
        self.mask: Bools = np.zeros_like(result_set.visible_mask)
        """Indexed by row. It is replaced, never mutated, because tasks read it concurrently."""
        self.current_index = self._anchor_index = -1
        """View indices, or -1."""

    def set_result_set(self, result_set: ResultSet) -> None:
        """Switch to `result_set`, keeping the rows that it contains. Emits no signal."""
        current_row, previous_order = self.current_row, self._result_set.order
        self._result_set = result_set
        self.mask = self._restrict_to_visible(self.mask)
        if result_set.order is not previous_order:
            self.current_index = self._anchor_index = find_view_index(result_set, current_row)

    @property
    def current_row(self) -> int | None:
        return int(self._result_set.order[self.current_index]) if self.current_index >= 0 else None

    def get_rows(self) -> Ints:
        """Return the selected rows in display order."""
        order = self._result_set.order
        return order[self.mask[order]]

    def set_current_index(
        self, view_index: int, extend: bool = False, keep_selection: bool = False
    ) -> None:
        """Make `view_index`, clamped to the valid range, current, and mark its row as seen.

        `extend` selects the range from the anchor. `keep_selection` keeps the selected rows.
        """
        if not len(order := self._result_set.order):
            return
        self.current_index = min(max(view_index, 0), len(order) - 1)
        if not extend or self._anchor_index < 0:
            self._anchor_index = self.current_index
        mask = self.mask.copy() if keep_selection else np.zeros_like(self.mask)
        if extend or not keep_selection:
            first_index, last_index = sorted((self._anchor_index, self.current_index))
            mask[order[first_index : last_index + 1]] = True
        self._session.autosave.mark_seen(int(order[self.current_index]))
        self._set_mask(mask)
        self.current_index_set.emit(self.current_index)

    def toggle(self, view_index: int) -> None:
        """Invert the selection state of `view_index`, and make it current."""
        self.mask = self.mask.copy()
        self.mask[self._result_set.order[view_index]] ^= True
        self._anchor_index = view_index
        self.set_current_index(view_index, keep_selection=True)

    def select(self, mask: Bools) -> None:
        """Select the visible rows of `mask`. If it omits the current row, its first is current."""
        mask = self._restrict_to_visible(mask)
        if self.current_row is None or not mask[self.current_row]:
            ordered_mask = mask[self._result_set.order]
            first_index = int(ordered_mask.argmax()) if ordered_mask.any() else -1
            self.current_index = self._anchor_index = first_index
        self._set_mask(mask)

    def select_all(self) -> None:
        self.select(self._result_set.visible_mask)

    def clear(self) -> None:
        self.select(np.zeros(0, bool))

    def advance(self) -> None:
        """Make the row after the last selected row current."""
        if self.advance_override:
            self.advance_override()
            return
        ordered_mask = self.mask[self._result_set.order]
        if ordered_mask.any():
            self.set_current_index(len(ordered_mask) - int(ordered_mask[::-1].argmax()))

    def _restrict_to_visible(self, mask: Bools) -> Bools:
        """Pad `mask` to the row count, and clear the rows that are not in the result set."""
        visible_mask = self._result_set.visible_mask
        return np.pad(mask, (0, len(visible_mask) - len(mask))) & visible_mask

    def _set_mask(self, mask: Bools) -> None:
        self.mask = mask
        self.changed.emit()
        self._on_select()
