"""The single-picture viewer."""

import time
from collections.abc import Iterable

import numpy as np
from PySide6.QtGui import QShowEvent

from mediatable.gui.state.image_cache import ImageCache
from mediatable.gui.state.view_state import ViewState
from mediatable.gui.views.pane_view import ARROW_DIRECTIONS, Key, Pane, PaneView

PREFETCH_OFFSETS = (1, 2, 3, -1, 4, 5)
"""View index offsets in the direction of travel, in descending priority."""
PLACEHOLDER_OFFSETS = range(1, 9)
MAX_KEY_REPEAT_SECONDS = 0.12
"""Steps at shorter intervals outrun the decoders, so placeholders are requested ahead."""


class Viewer(PaneView):
    """Displays the current picture, and keeps its zoom and pan from one picture to the next."""

    def __init__(self, view_state: ViewState, image_cache: ImageCache) -> None:
        super().__init__(view_state, image_cache)
        self._view_index, self._direction = -1, 1
        self._last_step_time, self._is_skimming = 0.0, False
        self.setAccessibleName("Viewer")
        view_state.selection.changed.connect(self._sync_current_row)
        view_state.results_changed.connect(self._sync_current_row)

    def get_panes(self) -> list[Pane]:
        row = self._view_state.selection.current_row
        return [] if row is None else [Pane(row, self.rect())]

    def get_prefetch_rows(self) -> list[int]:
        return self._get_rows_ahead(PREFETCH_OFFSETS)

    def get_placeholder_rows(self) -> list[int]:
        return self._get_rows_ahead(PLACEHOLDER_OFFSETS if self._is_skimming else ())

    def format_position(self, pane: Pane) -> str:
        view_state = self._view_state
        position = f"{view_state.selection.current_index + 1:,} of {len(view_state.order):,}"
        selected_count = np.count_nonzero(view_state.selection.mask)
        return f"{selected_count:,} selected, {position}" if selected_count > 1 else position

    def handle_navigation_key(self, key: int) -> bool:
        selection, row_count = self._view_state.selection, len(self._view_state.order)
        offsets = {arrow: sum(direction) for arrow, direction in ARROW_DIRECTIONS.items()}
        offsets |= {Key.Key_PageUp: -1, Key.Key_PageDown: 1, Key.Key_Space: 1}
        offsets |= {Key.Key_Home: -row_count, Key.Key_End: row_count}
        if key in offsets:
            selection.set_current_index(selection.current_index + offsets[key])
        return key in offsets

    def showEvent(self, event: QShowEvent) -> None:
        self._view_index, self._direction = -1, 1
        self._sync_current_row()

    def _get_rows_ahead(self, offsets: Iterable[int]) -> list[int]:
        order, current_index = self._view_state.order, self._view_state.selection.current_index
        indices = (current_index + self._direction * offset for offset in offsets)
        return [order.item(index) for index in indices if 0 <= index < len(order)]

    def _sync_current_row(self) -> None:
        """Track the direction and rate of travel. Without a current row, select the top one.

        Commands act on the selection, so one that omits the displayed picture is replaced by it.
        """
        view_state, selection = self._view_state, self._view_state.selection
        if not self.isVisible():
            return
        if selection.current_index < 0 and len(view_state.order):
            selection.set_current_index(view_state.top_index)
        elif (row := selection.current_row) is not None and not selection.mask[row]:
            selection.set_current_index(selection.current_index)
        if step := selection.current_index - self._view_index:
            is_at_end = selection.current_index == len(view_state.order) - 1
            self._view_index, self._direction = (
                selection.current_index,
                -1 if step == -1 or is_at_end else 1,
            )
            self._is_skimming = time.monotonic() - self._last_step_time < MAX_KEY_REPEAT_SECONDS
            self._last_step_time = time.monotonic()
        self.update()
