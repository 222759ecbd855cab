"""Two to four pictures side by side, with one zoom and pan."""

import numpy as np
from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QHideEvent, QMouseEvent, QPainter, QPen, QShowEvent

from mediatable.gui.state.image_cache import ImageCache
from mediatable.gui.state.selection import find_view_index
from mediatable.gui.state.view_state import NO_ROWS, ViewState
from mediatable.gui.views.pane_view import Key, Pane, PaneView, get_caption_rect
from mediatable.gui.widgets.theme import DARK
from mediatable.utils.arrays import Ints

MIN_PANE_COUNT, MAX_PANE_COUNT = 2, 4
PANE_MARGIN = 2
FRAME_WIDTH = 4
PANE_OFFSETS: dict[int, int] = {Key.Key_Left: -1, Key.Key_Right: 1}
CANDIDATE_OFFSETS: dict[int, int] = {
    Key.Key_Up: -1,
    Key.Key_PageUp: -1,
    Key.Key_Down: 1,
    Key.Key_PageDown: 1,
    Key.Key_Space: 1,
}


class CompareView(PaneView):
    """Compares the pictures that are selected when it is shown.

    While it is visible, the selection is the current pane alone, so every command applies to that.
    """

    def __init__(self, view_state: ViewState, image_cache: ImageCache) -> None:
        super().__init__(view_state, image_cache)
        self._slots: list[int] = []
        """A row for each pane. One that left the results stays, undisplayed, for an undo."""
        self._current_slot = 0
        self._candidate_rows: Ints | None = None
        """The rows that can take a pane, or None for all results."""
        self._refills = False
        """Whether a candidate takes the pane of a row that left the results."""
        self._previous_order = NO_ROWS
        self._is_active = False
        self._burst_row: int | None = None
        """A frame of the burst whose expansion is pending."""
        self.setAccessibleName("Compare")
        view_state.selection.changed.connect(self._sync_selection)
        view_state.results_changed.connect(self._handle_results_changed)

    @property
    def rows(self) -> list[int]:
        """The rows of the panes, in reading order."""
        return [row for row in self._slots if self._is_in_results(row)]

    def get_panes(self) -> list[Pane]:
        """Lay out the panes with the number of columns that displays the pictures largest."""
        rows = self.rows
        column_counts = sorted({1, min(len(rows), 2), len(rows)} - {0}, reverse=True)
        return max(
            (self._lay_out_panes(rows, column_count) for column_count in column_counts),
            key=lambda panes: sum(self.get_geometry(pane).fit_long_side for pane in panes),
        )

    def _lay_out_panes(self, rows: list[int], column_count: int) -> list[Pane]:
        line_count = max(-(-len(rows) // column_count), 1)
        width, height = self.width() // column_count, self.height() // line_count
        rect = QRect(0, 0, width, height).adjusted(
            PANE_MARGIN, PANE_MARGIN, -PANE_MARGIN, -PANE_MARGIN
        )
        return [
            Pane(row, rect.translated(index % column_count * width, index // column_count * height))
            for index, row in enumerate(rows)
        ]

    def get_prefetch_rows(self) -> list[int]:
        row = self._view_state.selection.current_row
        candidate = None if row is None else self._find_candidate(row, 1)
        return [] if candidate is None else [candidate]

    def format_position(self, pane: Pane) -> str:
        return "Current" if pane.row == self._view_state.selection.current_row else ""

    def paint_frame(self, painter: QPainter, pane: Pane) -> None:
        is_current = pane.row == self._view_state.selection.current_row
        painter.fillRect(get_caption_rect(pane), DARK.selection if is_current else DARK.window)
        if is_current:
            painter.setPen(QPen(DARK.accent, FRAME_WIDTH, j=Qt.PenJoinStyle.MiterJoin))
            painter.drawRect(pane.rect)

    def handle_navigation_key(self, key: int) -> bool:
        if key in PANE_OFFSETS:
            self._step_pane(PANE_OFFSETS[key])
        elif key in CANDIDATE_OFFSETS and self.rows:
            row = self._find_candidate(self._slots[self._current_slot], CANDIDATE_OFFSETS[key])
            if row is not None:
                self._slots[self._current_slot] = row
                self._select_current_slot()
        return key in PANE_OFFSETS or key in CANDIDATE_OFFSETS

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if pane := self.find_pane(event.position()):
            self._current_slot = self._slots.index(pane.row)
            self._select_current_slot()
        super().mousePressEvent(event)

    def showEvent(self, event: QShowEvent) -> None:
        if event.spontaneous():
            return
        view_state = self._view_state
        self._is_active = True
        view_state.selection.advance_override = lambda: self._step_pane(1)
        rows, bursts = view_state.selection.get_rows(), view_state.result_set.bursts
        if len(rows) == 1 and (badge := bursts.get_badge(rows.item())):
            if badge.is_expanded:
                rows = bursts.get_frames(rows.item())
            else:
                self._burst_row = rows.item()
                burst_ids = bursts.burst_ids[bursts.find_bursts(rows)].tolist()
                view_state.set_expanded_bursts(
                    frozenset(view_state.expanded_bursts or ()).union(burst_ids)
                )
        self._start_comparison(rows)

    def hideEvent(self, event: QHideEvent) -> None:
        if not event.spontaneous():
            self._is_active, self._slots, self._burst_row = False, [], None
            self._view_state.selection.advance_override = None
        super().hideEvent(event)

    def _start_comparison(self, rows: Ints) -> None:
        """Compare `rows` or, if they are too few, the current picture and its neighbour."""
        view_state, selection = self._view_state, self._view_state.selection
        self._previous_order = view_state.order
        self._refills = not MIN_PANE_COUNT <= len(rows) <= MAX_PANE_COUNT
        self._candidate_rows = rows if len(rows) > MAX_PANE_COUNT else None
        if len(rows) < MIN_PANE_COUNT:
            index = view_state.top_index if selection.current_index < 0 else selection.current_index
            index = find_view_index(view_state.result_set, rows.item()) if len(rows) else index
            rows = view_state.order[max(min(index, len(view_state.order) - MIN_PANE_COUNT), 0) :]
            rows = rows[:MIN_PANE_COUNT]
        self._slots = rows[:MAX_PANE_COUNT].tolist()
        self._current_slot = next(
            (slot for slot, row in enumerate(self._slots) if row == selection.current_row), 0
        )
        self._select_current_slot()

    def _is_in_results(self, row: int) -> bool:
        visible_mask = self._view_state.result_set.visible_mask
        return row < len(visible_mask) and bool(visible_mask[row])

    def _find_candidate(self, row: int, direction: int) -> int | None:
        """Return the nearest candidate in `direction` from `row` that has no pane, or None."""
        rows = self._view_state.order if self._candidate_rows is None else self._candidate_rows
        rows = rows[::direction]
        return self._find_first_candidate(rows[int(np.argmax(rows == row)) :])

    def _find_first_candidate(self, rows: Ints) -> int | None:
        return next(
            (r for r in map(int, rows) if r not in self._slots and self._is_in_results(r)), None
        )

    def _step_pane(self, offset: int) -> None:
        """Make the pane at `offset` from the current one current, wrapping around."""
        for _ in self._slots:
            self._current_slot = (self._current_slot + offset) % len(self._slots)
            if self._is_in_results(self._slots[self._current_slot]):
                self._select_current_slot()
                return

    def _select_current_slot(self) -> None:
        if self._slots:
            row, view_state = self._slots[self._current_slot], self._view_state
            view_state.selection.set_current_index(find_view_index(view_state.result_set, row))
        self.update()

    def _handle_results_changed(self, query_changed: bool) -> None:
        if not self._is_active:
            return
        view_state = self._view_state
        if (row := self._burst_row) is not None:
            badge = view_state.result_set.bursts.get_badge(row)
            if badge and badge.is_expanded:
                self._burst_row = None
                self._start_comparison(view_state.result_set.bursts.get_frames(row))
        for slot, row in enumerate(self._slots):
            if self._refills and not query_changed and not self._is_in_results(row):
                self._slots[slot] = self._find_replacement(row)
        self._previous_order = view_state.order
        if query_changed and not self.rows:
            self._start_comparison(NO_ROWS)
        self._sync_selection()

    def _find_replacement(self, row: int) -> int:
        """Return the next candidate after the panes' rows, or `row` if there is none."""
        rows = self._previous_order if self._candidate_rows is None else self._candidate_rows
        indices = np.flatnonzero(np.isin(rows, self._slots))
        replacement = self._find_first_candidate(rows[indices[-1] :]) if len(indices) else None
        return row if replacement is None else replacement

    def _sync_selection(self) -> None:
        """Reduce the selection to the current pane, or to nothing if no pane is left."""
        if not self._is_active:
            return
        selection, rows = self._view_state.selection, self.rows
        selected_count = np.count_nonzero(selection.mask)
        if not rows:
            if selection.current_row is not None:
                selection.clear()
        elif (row := selection.current_row) is not None and row in rows:
            self._current_slot = self._slots.index(row)
            if selected_count != 1 or not selection.mask[row]:
                self._select_current_slot()
        elif self._slots[self._current_slot] in rows:
            self._select_current_slot()
        else:
            self._step_pane(1)
        self.update()
