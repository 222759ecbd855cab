"""The concept that the preview explains, and its heat map for the current picture."""

from collections.abc import Callable
from typing import NamedTuple

from PySide6.QtCore import QObject, Signal

from mediatable.concepts.base import HeatMap
from mediatable.errors import MediaTableError, format_error_with_path
from mediatable.gui.state.task_runner import CoalescingTaskRunner
from mediatable.gui.state.view_state import ViewState
from mediatable.library.entities.models import get_active_model

FILE_KEYS = ("size", "modified", "orientation", "offline")
"""The columns whose change makes a heat map stale."""


class _Request(NamedTuple):
    row: int
    concept: str
    model_id: str
    file_state: tuple[object, ...]


type _Response = tuple[_Request | None, HeatMap | str | None]


class HeatMapState(QObject):
    """Keeps the heat map of `concept` up to date with the current row and the active model."""

    changed = Signal()

    def __init__(self, view_state: ViewState) -> None:
        super().__init__(view_state.session)
        self._view_state, self._session = view_state, view_state.session
        self._runner = CoalescingTaskRunner(self, self._create_task, self._store_response)
        self._reset()
        self._session.opened.connect(self._reset)
        self._session.changed.connect(self._refresh)
        view_state.selection.changed.connect(self._refresh)

    def _reset(self) -> None:
        self.concept: str | None = None
        self._request: _Request | None = None
        self._response: _Response = None, None

    @property
    def result(self) -> HeatMap | str | None:
        """The heat map or its error message; None until there is one for the current row."""
        request, result = self._response
        return result if request == self._get_request() else None

    def set_concept(self, concept: str | None) -> None:
        """Explain `concept` of the active model in each picture from now on; None stops that."""
        self.concept = concept
        self._refresh()
        self.changed.emit()

    def _get_request(self) -> _Request | None:
        table, row = self._session.table, self._view_state.selection.current_row
        if self.concept is None or row is None or row >= table.row_count:
            return None
        file_state = table.get_path(row), *(table[key].item(row) for key in FILE_KEYS)
        return _Request(row, self.concept, table.records["model"], file_state)

    def _refresh(self) -> None:
        if self.concept is not None:
            model = get_active_model(self._session.table)
            if model is None or self.concept not in model.concepts:
                self.concept = None
        if (request := self._get_request()) != self._request:
            self._request = request
            self._runner.request()

    def _create_task(self) -> Callable[[], _Response]:
        request, service = self._request, self._session.service

        def compute_response() -> _Response:
            if request is None:
                return None, None
            try:
                return request, service.heat_maps.compute(request.row, request.concept)
            except (MediaTableError, OSError) as error:
                return request, format_error_with_path(error)

        return compute_response

    def _store_response(self, response: _Response) -> None:
        self._response = response
        self.changed.emit()
