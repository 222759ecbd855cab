"""A helper for box layouts."""

from PySide6.QtWidgets import QBoxLayout, QWidget

type LayoutItem = QWidget | None
"""None is a stretchable spacer."""
HORIZONTAL, VERTICAL = QBoxLayout.Direction.LeftToRight, QBoxLayout.Direction.TopToBottom


def set_box_layout[W: QWidget](
    container: W,
    direction: QBoxLayout.Direction,
    *items: LayoutItem,
    stretch_widget: LayoutItem = None,
    spacing: int = 0,
    margins: tuple[int, int] = (0, 0),
) -> W:
    """Lay out `items` in `container` along `direction`, and return `container`.

    `stretch_widget` receives the extra space. `margins` is (horizontal, vertical).
    """
    layout = QBoxLayout(direction, container)
    layout.setSpacing(spacing)
    layout.setContentsMargins(*margins, *margins)
    for item in items:
        layout.addWidget(item, int(item is stretch_widget)) if item else layout.addStretch(1)
    return container
