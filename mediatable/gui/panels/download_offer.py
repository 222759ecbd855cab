"""The banner that offers the networks' downloads on the first launch."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QFrame, QPushButton, QWidget

from mediatable.concepts.registry import MODEL_SPECS
from mediatable.gui.state.settings import Settings
from mediatable.gui.widgets.drawing import create_plain_label
from mediatable.gui.widgets.layouts import HORIZONTAL, VERTICAL, set_box_layout
from mediatable.utils.formatting import format_file_size

OFFERED_SETTING = "downloads offered"
OFFER_TEXT = (
    "A one-time download from Hugging Face makes the scores far more accurate. "
    "Your pictures stay on this computer."
)


class DownloadOffer(QFrame):
    """Hidden until `show_once`. It never takes the keyboard focus from the pictures."""

    accepted = Signal(list)
    """Carries the names of the checked models, in ascending order of quality."""

    def __init__(self) -> None:
        super().__init__(frameShape=QFrame.Shape.StyledPanel)
        self.check_boxes: dict[str, QCheckBox] = {}
        self.download_button, self.decline_button = QPushButton("Download"), QPushButton("Not Now")
        self.download_button.clicked.connect(self._accept)
        self.decline_button.clicked.connect(self.hide)
        self.decline_button.setToolTip("The models stay available under File > Model")
        self.hide()

    def show_once(self, settings: Settings) -> None:
        """Show the models that are not installed, unless `settings` record an earlier offer."""
        if settings.get(OFFERED_SETTING):
            return
        for spec in sorted(MODEL_SPECS.values(), key=lambda spec: spec.quality_rank):
            if spec.weights and (byte_count := spec.weights.missing_bytes):
                text = f"{spec.name} ({format_file_size(byte_count)}): {spec.description}"
                self.check_boxes[spec.name] = QCheckBox(text)
                self.check_boxes[spec.name].setChecked(spec.can_be_default)
        if not any(check_box.isChecked() for check_box in self.check_boxes.values()):
            return
        label = create_plain_label(OFFER_TEXT, wrap=True)
        buttons = self.download_button, self.decline_button
        button_row = set_box_layout(QWidget(), HORIZONTAL, *buttons, None, spacing=8)
        controls = *self.check_boxes.values(), button_row
        set_box_layout(self, VERTICAL, label, *controls, spacing=6, margins=(14, 10))
        for button in (*buttons, *self.check_boxes.values()):
            button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.show()
        settings[OFFERED_SETTING] = True
        settings.save()

    def _accept(self) -> None:
        self.hide()
        self.accepted.emit([name for name, box in self.check_boxes.items() if box.isChecked()])
