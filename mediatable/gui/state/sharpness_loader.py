"""Measuring the sharpness of the pictures that the user stops at."""

import logging

import numpy as np
from PySide6.QtCore import QObject, QTimer

from mediatable.gui.state.session import Session
from mediatable.gui.state.task_runner import TaskRunner

DELAY_MILLISECONDS = 400
"""Measuring decodes a whole picture, so it must not compete with stepping through pictures."""

logger = logging.getLogger(__name__)


class SharpnessLoader(QObject):
    """Fills the column `sharpness` for rows that stay requested for `DELAY_MILLISECONDS`."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session, self._runner = session, TaskRunner(self)
        self._rows: list[int] = []
        self._timer = QTimer(self, singleShot=True, interval=DELAY_MILLISECONDS)
        self._timer.timeout.connect(self._measure_rows)
        session.opened.connect(lambda: self.request_rows([]))

    def request_rows(self, rows: list[int]) -> None:
        """Replace the pending request with `rows`."""
        if rows != self._rows:
            self._rows = rows
            self._timer.start()

    def _measure_rows(self) -> None:
        session, rows = self._session, np.array(self._rows, np.int64)
        if self._runner.is_busy:
            self._timer.start()
        elif session.is_open and np.isnan(session.table["sharpness"][rows]).any():
            culling = session.service.culling
            self._runner.run(
                lambda: culling.measure_sharpness(rows),
                lambda _: session.poll(),
                lambda error: logger.warning("Could not measure rows %s", rows, exc_info=error),
            )
