"""The view that lists the likeliest wrong labels, each with a suggested class."""

from collections.abc import Callable, Sequence

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent

from mediatable.errors import MediaTableError, format_error_with_path
from mediatable.gui.state.image_cache import ImageCache
from mediatable.gui.state.task_runner import CoalescingTaskRunner
from mediatable.gui.state.view_state import ViewState
from mediatable.gui.views.question_view import QuestionView
from mediatable.gui.views.tile_page import Tile
from mediatable.gui.widgets.controls import create_button
from mediatable.library.entities.buckets import get_buckets
from mediatable.library.service import LibraryService
from mediatable.library.service.audit import Suspects
from mediatable.utils.formatting import format_count

HINT = "Y: move it to the suggested class.    N: keep its label.    1 to 9, or B: another class."


class AuditView(QuestionView):
    """The pictures on screen keep their order and suggestions.

    A refit may drop those that it no longer doubts, but not the current one: a key press for it
    may be imminent.
    """

    def __init__(self, view_state: ViewState, image_cache: ImageCache) -> None:
        self._buttons = [
            create_button("Keep Label", self.keep_label, "Key: N"),
            create_button("Move as Suggested", self.accept_suggestion, "Key: Y"),
        ]
        super().__init__(
            view_state,
            image_cache,
            {Qt.Key.Key_Y: self.accept_suggestion, Qt.Key.Key_N: self.keep_label},
            self._buttons,
            HINT,
        )
        # On its way to a button, the pointer would make other tiles current.
        self.tile_page.setMouseTracking(False)
        self.suggestions: dict[int, str] = {}
        """The suggested bucket of each listed row, in order."""
        self._class_names: Sequence[str] = ()
        self._submitted_rows: set[int] = set()
        self._message, self._request_count = "", 0
        self.title_label.setText("Labels that may be wrong")
        self.audit_runner = CoalescingTaskRunner(
            self._session, self._create_task, self._show_result
        )
        self._session.opened.connect(self._reset)
        self._session.edited.connect(self._refresh)
        view_state.results_changed.connect(
            lambda is_new_query: self._reset() if is_new_query else None
        )

    def showEvent(self, event: QShowEvent) -> None:
        self._reset()

    def get_class_names(self) -> Sequence[str]:
        return self._class_names

    def _reset(self) -> None:
        self.suggestions, self._message = {}, "Comparing the buckets…"
        self.status_label.clear()
        self._update_tiles()
        self._refresh()

    def _refresh(self) -> None:
        self._request_count += 1
        if self.isVisible():
            self.audit_runner.request()

    def _create_task(self) -> Callable[[], tuple[int, Suspects | str]]:
        service, rows = self._session.service, self._view_state.order
        group_name, number = self._view_state.group_name, self._request_count

        def find_suspects() -> tuple[int, Suspects | str]:
            try:
                return number, service.audit.find_suspects((), rows, group_name)
            except (MediaTableError, OSError) as error:
                return number, format_error_with_path(error)

        return find_suspects

    def _show_result(self, result: tuple[int, Suspects | str]) -> None:
        request_number, suspects = result
        if request_number != self._request_count:
            return
        self._session.poll()
        if isinstance(suspects, str):
            self.suggestions, self._message = {}, suspects
            self.status_label.clear()
        else:
            self.suggestions = self._merge_suggestions(suspects)
            self._class_names, self._message = suspects.class_names, "No label looks wrong."
            conflict_count = np.count_nonzero(suspects.is_conflict)
            self.status_label.setText(
                f"{len(self.suggestions):,} of {format_count(len(suspects.rows), 'picture')} in "
                f"{len(suspects.class_names):,} buckets."
                + f" {conflict_count:,} in two buckets of one exclusive group."
                * bool(conflict_count)
            )
        self._update_tiles()

    def _merge_suggestions(self, suspects: Suspects) -> dict[int, str]:
        """Return the suggestions of `suspects`, after those on screen that are still valid."""
        is_listed = suspects.is_doubtful.copy()
        tile = self.tile_page.current_tile
        if tile and tile.chips == self._get_label_chips(tile.row):
            is_listed |= (suspects.rows == tile.row) & ~suspects.is_kept
        is_listed &= ~np.isin(suspects.rows, [*self._submitted_rows])
        rows, names = suspects.rows[is_listed].tolist(), suspects.suggested_names[is_listed]
        suggestions = dict(zip(rows, names, strict=True))
        shown_rows = [tile.row for tile in self.tile_page.tiles if tile.row in suggestions]
        # The bucket of an earlier suggestion may have been renamed or deleted since.
        shown = {
            row: name
            if (name := self.suggestions[row]) in suspects.class_names
            else suggestions[row]
            for row in shown_rows
        }
        return shown | suggestions | shown

    def _get_label_chips(self, row: int) -> list[tuple[str, str]]:
        table = self._session.table
        return self._get_chips(
            [b.name for b in get_buckets(table) if not b.query and table[b.key][row]]
        )

    def _update_tiles(self) -> None:
        tiles = []
        for row, name in list(self.suggestions.items())[: self.tile_page.capacity]:
            ((suggested, _),) = self._get_chips([name])
            tiles.append(Tile(row, self._get_label_chips(row), f"→ {suggested}"))
        for button in self._buttons:
            button.setEnabled(bool(tiles))
        self.tile_page.set_tiles(tiles, self._message)

    def _submit(self, row: int, command: Callable[[LibraryService], object]) -> None:
        self.suggestions.pop(row, None)
        self._request_count += 1
        self._submitted_rows.add(row)
        self._update_tiles()
        self._session.submit(command)
        self._session.call_after_commands(lambda: self._handle_saved(row))

    def _handle_saved(self, row: int) -> None:
        self._submitted_rows.discard(row)
        self._refresh()

    def assign_class(self, row: int, name: str) -> None:
        class_names = self._class_names
        self._submit(row, lambda service: service.audit.relabel(np.array([row]), name, class_names))

    def accept_suggestion(self) -> None:
        if tile := self.tile_page.answerable_tile:
            self.assign_class(tile.row, self.suggestions[tile.row])

    def keep_label(self) -> None:
        if tile := self.tile_page.answerable_tile:
            self._submit(tile.row, lambda service: service.audit.keep(np.array([tile.row])))
