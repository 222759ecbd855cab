"""The buttons, labels and bars around a view."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QPalette
from PySide6.QtWidgets import QLabel, QPushButton, QSizePolicy, QWidget

from mediatable.gui.widgets.drawing import create_plain_label, draw_elided, format_plain_tooltip
from mediatable.gui.widgets.layouts import HORIZONTAL, set_box_layout

BAR_MARGINS = 8, 4


class ElidedLabel(QLabel):
    """One line of plain text, which is elided instead of widening the window.

    The tooltip has the whole text.
    """

    def __init__(self) -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ToolTip:
            self.setToolTip(format_plain_tooltip(self.text()))
        return super().event(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            draw_elided(painter, self.contentsRect(), self.text())


def create_button(
    text: str, callback: Callable[[], object] | None = None, tooltip: str = ""
) -> QPushButton:
    """Create a button that leaves the keyboard focus where it is."""
    button = QPushButton(f" {text} ")
    button.setToolTip(tooltip)
    button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    if callback:
        button.clicked.connect(lambda: callback())
    return button


def create_toolbar(*items: QWidget | None, stretch_widget: QWidget | None = None) -> QWidget:
    """Create a row of `items`, in which None is a stretchable spacer."""
    return set_box_layout(
        QWidget(), HORIZONTAL, *items, stretch_widget=stretch_widget, spacing=6, margins=BAR_MARGINS
    )


def create_footer(text: str = "") -> QLabel:
    """Create the line of secondary `text` below a view. It wraps in a narrow window."""
    label = create_plain_label(text, wrap=True)
    label.setForegroundRole(QPalette.ColorRole.PlaceholderText)
    label.setContentsMargins(*BAR_MARGINS, *BAR_MARGINS)
    return label
