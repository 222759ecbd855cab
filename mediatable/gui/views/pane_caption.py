"""The caption under a picture in the viewer and the compare view."""

import numpy as np
from PySide6.QtCore import QRect
from PySide6.QtGui import QColor, QPainter

from mediatable.gui.state.view_state import ViewState
from mediatable.gui.widgets.drawing import ELIDE, RIGHT, draw_chips, draw_elided
from mediatable.gui.widgets.row_summary import get_chips, get_stack_badge
from mediatable.gui.widgets.theme import DARK
from mediatable.library.entities.fields import DETAIL_FIELDS
from mediatable.library.entities.ratings import MAX_STARS, REJECTED, get_rating

CAPTION_HEIGHT = 46
STAR_COLOUR, REJECTED_COLOUR = QColor("#f5c142"), QColor("#ff7a70")
SPACING = 10
SEPARATOR = "  ·  "


def format_rating(view_state: ViewState, row: int) -> str:
    """Return the stars or the reject mark of `row`, with "!" if the file's rating conflicts."""
    rating = get_rating(view_state.table, row)
    text = "✕ Rejected" if rating == REJECTED else "★" * rating + "☆" * (MAX_STARS - rating)
    return f"{text} !" if view_state.table["rating-conflict"][row] else text


def format_details(view_state: ViewState, row: int) -> str:
    """Return the sharpness of `row`, its position in its burst, and its stacked files."""
    sharpness = DETAIL_FIELDS["sharpness"].format_cell(view_state.table, row)
    parts = [sharpness and f"Sharpness {sharpness}"]
    if badge := view_state.result_set.bursts.get_badge(row):
        position = f"Burst {badge.frame_index + 1}/{badge.frame_count}"
        parts.append(f"{position}, best" if badge.is_proposed else position)
    return SEPARATOR.join(filter(None, [*parts, get_stack_badge(view_state.table, row)]))


def paint_caption(
    painter: QPainter, rect: QRect, view_state: ViewState, row: int, status: str
) -> None:
    """Paint the name of `row` and `status` on one line, and its decisions on a second."""
    table, metrics = view_state.table, painter.fontMetrics()
    name_line = QRect(rect.left(), rect.top() + 3, rect.width(), rect.height() // 2 - 3)
    name_line.adjust(SPACING, 0, -SPACING, 0)
    line = name_line.translated(0, name_line.height())
    painter.setPen(DARK.secondary_text)
    draw_elided(painter, name_line, status, RIGHT)
    name_line.adjust(0, 0, -metrics.horizontalAdvance(status) - SPACING, 0)
    painter.setPen(DARK.text)
    name = DETAIL_FIELDS["name"].format_cell(table, row)
    draw_elided(painter, name_line, name, elide=ELIDE.ElideMiddle)
    rating = get_rating(table, row)
    rating_colour = {REJECTED: REJECTED_COLOUR, 0: DARK.secondary_text}.get(rating, STAR_COLOUR)
    for text, colour in (
        (format_rating(view_state, row), rating_colour),
        (format_details(view_state, row), DARK.text),
    ):
        if text:
            painter.setPen(colour)
            draw_elided(painter, line, text)
            line.adjust(metrics.horizontalAdvance(text) + SPACING, 0, 0, 0)
    draw_chips(painter, line.adjusted(0, 1, 0, -1), get_chips(table, np.array([row]))[0])
