"""Commands that rate pictures, stack bursts, and keep the best frame of one."""

import logging
from collections.abc import Callable
from concurrent.futures import CancelledError
from functools import partial

import numpy as np
from PySide6.QtCore import QObject
from PySide6.QtWidgets import QWidget

from mediatable.errors import MediaTableError
from mediatable.gui.controllers.selected_rows import require_selected_rows
from mediatable.gui.dialogs.common import ProgressTaskRunner
from mediatable.gui.state.selection import find_view_index
from mediatable.gui.state.settings import Settings
from mediatable.gui.state.task_runner import TaskRunner
from mediatable.gui.state.view_state import ViewState
from mediatable.library.entities.ratings import REJECTED, get_ratings
from mediatable.library.query.burst_layout import BurstLayout
from mediatable.library.query.ranges import join_queries
from mediatable.library.service.culling import SHARPNESS, compares_sharpness
from mediatable.utils.arrays import Ints
from mediatable.utils.formatting import format_count
from mediatable.utils.parallel import ProgressCallback

STACKED_KEY = "bursts"
"""The entry of the saved view that says whether bursts are stacked."""
BURST_INPUT_PREFIXES = ("length/", "taken", "stack", "removed")
"""The columns whose change can alter the bursts."""

logger = logging.getLogger(__name__)


class CullingController(QObject):
    """Commands act on the selection, so on a collapsed burst only on the frame that is shown."""

    def __init__(self, window: QWidget, view_state: ViewState, settings: Settings) -> None:
        super().__init__(window)
        self._view_state, self._session, self._settings = view_state, view_state.session, settings
        self._progress_runner = ProgressTaskRunner(window, modal=False)
        self._progress_runner.setParent(self._session)  # Closing the library then cancels it.
        self._background_runner = TaskRunner(self._session)
        self._burst_inputs: list[int] = []
        self._session.opened.connect(self._restore_stacking)
        self._session.polled.connect(self._update_bursts)
        view_state.query_changed.connect(self._measure_if_needed)

    @property
    def is_stacked(self) -> bool:
        return self._view_state.expanded_bursts is not None

    def rate(self, rating: int | None) -> None:
        """Give the selection `rating`, or with None its files' own ratings again."""
        if not len(rows := require_selected_rows(self._view_state)):
            return
        layout = self._view_state.result_set.bursts
        is_collapsed = not layout.expanded_mask[layout.find_bursts(rows)].all()
        self._session.submit(
            lambda service: service.culling.rate(rows, rating),
            label_prefix="Of a collapsed burst, only the frame shown: " * is_collapsed,
        )
        if self._settings.get("advance", True):
            self._view_state.selection.advance()

    def toggle_rejected(self) -> None:
        """Reject the selection or, if all of it is rejected, take that back."""
        table, rows = self._session.table, self._view_state.selection.get_rows()
        if (get_ratings(table, rows) == REJECTED).all():
            self.rate(0 if (table["rating"][rows] == REJECTED).any() else None)
        else:
            self.rate(REJECTED)

    def toggle_stacking(self) -> None:
        """Find the bursts and stack them, or show every frame again."""

        def show_bursts(layout: BurstLayout) -> None:
            self._session.poll()
            self._set_stacked(True)
            self._session.notified.emit(
                f"Stacked {format_count(len(layout.burst_ids), 'burst')}. "
                "E expands one, and Shift+H keeps a frame and hides the rest."
                if len(layout.burst_ids)
                else "There are no bursts."
            )

        if self.is_stacked:
            self._set_stacked(False)
        elif not self._progress_runner.is_busy:
            self._burst_inputs = self._get_burst_inputs()
            task = partial(self._session.service.culling.find_bursts, None)
            self._progress_runner.start("Finding bursts", task, show_bursts)

    def toggle_expanded(self) -> None:
        """Expand the selected bursts, or collapse them if all are expanded."""
        view_state = self._view_state
        if (expanded_bursts := view_state.expanded_bursts) is None:
            self.toggle_stacking()
        elif len(rows := self._require_frames()):
            layout = view_state.result_set.bursts
            ids = frozenset(layout.burst_ids[layout.find_bursts(rows)].tolist())
            view_state.set_expanded_bursts(
                expanded_bursts - ids if ids <= expanded_bursts else expanded_bursts | ids
            )

    def keep_frames(self) -> None:
        """Keep the selected frames, hide the others of their bursts, and go to the next picture."""
        if not len(rows := self._require_frames()):
            return
        result_set, selection = self._view_state.result_set, self._view_state.selection
        layout = result_set.bursts
        self._session.submit(lambda service: service.culling.keep_frames(layout, rows))
        if not self._settings.get("advance", True) or selection.advance_override:
            return
        # The next key must not land on a frame that is about to be hidden.
        shown_frames = (frames := layout.get_frames(rows.item(-1)))[result_set.visible_mask[frames]]
        next_index = find_view_index(result_set, shown_frames.item(-1)) + 1
        if next_index < len(result_set.order):
            selection.set_current_index(next_index)

    def measure_sharpness(self) -> None:
        """Measure the pictures that are shown, where their sharpness is missing."""
        culling, rows = self._session.service.culling, self._view_state.order
        self._start_measuring(partial(culling.measure_sharpness, rows))

    def _require_frames(self) -> Ints:
        """Return the selected rows if any is in a burst. Otherwise notify, and return none."""
        rows = self._view_state.selection.get_rows()
        if len(self._view_state.result_set.bursts.find_bursts(rows)):
            return rows
        self._session.notified.emit(
            "Select a burst first." if self.is_stacked else "Press Shift+E to stack bursts first."
        )
        return np.zeros(0, np.int64)

    def _set_stacked(self, is_stacked: bool) -> None:
        self._session.autosave.view[STACKED_KEY] = is_stacked
        self._view_state.set_expanded_bursts(frozenset() if is_stacked else None)

    def _restore_stacking(self) -> None:
        self._burst_inputs = []
        if self._session.autosave.view.get(STACKED_KEY):
            self._set_stacked(True)

    def _get_burst_inputs(self) -> list[int]:
        revisions = self._session.table.revisions
        return [value for key, value in revisions.items() if key.startswith(BURST_INPUT_PREFIXES)]

    def _update_bursts(self) -> None:
        """While bursts are stacked, find them again in the background once an import has ended."""
        session, service = self._session, self._session.service
        if not self.is_stacked or self._background_runner.is_busy:
            return
        status = service.imports.status
        is_importing = status.is_busy and not status.is_paused
        if is_importing or (inputs := self._get_burst_inputs()) == self._burst_inputs:
            return
        self._burst_inputs = inputs

        def cancel_if_closed(*_: object) -> None:
            if not session.is_open:
                raise CancelledError

        self._background_runner.run(
            lambda: service.culling.find_bursts(progress=cancel_if_closed),
            lambda _: session.poll(),
            lambda error: logger.warning("Could not update the bursts", exc_info=error),
        )

    def _measure_if_needed(self) -> None:
        """Measure what the sort or the query needs the sharpness of."""
        view_state = self._view_state
        try:
            is_compared = compares_sharpness(view_state.query)
        except MediaTableError:  # The query box shows the error.
            return
        if is_compared or view_state.sort.by == SHARPNESS:
            query = join_queries(view_state.scope_query, "" if is_compared else view_state.query)
            self._start_measuring(partial(self._session.service.culling.measure_matches, query))

    def _start_measuring(self, task: Callable[[ProgressCallback], int]) -> None:
        def show_values(measured_count: int) -> None:
            self._session.poll()
            view_state = self._view_state
            if measured_count and SHARPNESS in f"{view_state.sort.by} {view_state.query}".lower():
                view_state.set_query()

        if not self._progress_runner.is_busy:
            self._progress_runner.start("Measuring sharpness", task, show_values)
