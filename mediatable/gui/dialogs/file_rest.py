"""The dialog that asks from which confidence predictions are filed."""

import numpy as np
from PySide6.QtWidgets import QSpinBox, QWidget

from mediatable.gui.dialogs.common import FormDialog
from mediatable.gui.widgets.drawing import create_plain_label
from mediatable.library.service.categories import Predictions
from mediatable.utils.formatting import format_count

DEFAULT_MIN_CONFIDENCE_PERCENT = 80


class FileRestDialog(FormDialog):
    """Shows how many of `predictions` reach the confidence, as it is typed."""

    def __init__(self, parent: QWidget, predictions: Predictions) -> None:
        self._predictions, self._confidences = (
            predictions,
            predictions.confidences[predictions.has_class],
        )
        self.percent_box = QSpinBox(suffix="%", maximum=100, value=DEFAULT_MIN_CONFIDENCE_PERCENT)
        self.summary_label = create_plain_label(wrap=True)
        self.summary_label.setMinimumWidth(320)
        rows = {"From a confidence of": self.percent_box, "": self.summary_label}
        super().__init__(parent, "File the Rest", "File", rows)
        self.percent_box.valueChanged.connect(self._update_summary)
        self.percent_box.setFocus()
        self.percent_box.selectAll()
        self._update_summary()

    def _update_summary(self) -> None:
        count = np.count_nonzero(self._confidences >= self.percent_box.value() / 100)
        self.summary_label.setText(
            f"Files {count:,} of {format_count(len(self._predictions.rows), 'unfiled picture')}, "
            f"marked as predicted until you confirm them. {self._predictions.estimate or ''}"
        )

    def prompt_for_confidence(self) -> float | None:
        """Show the dialog, and return the minimum confidence, or None if it is cancelled."""
        min_confidence = self.percent_box.value() / 100 if self.exec() else None
        self.deleteLater()
        return min_confidence
