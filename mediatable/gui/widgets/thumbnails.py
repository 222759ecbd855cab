"""Thumbnails with their marks: stack and burst badges, stars, and the dimming of rejects."""

from PySide6.QtCore import QRect
from PySide6.QtGui import QColor, QImage, QPainter

from mediatable.gui.widgets.drawing import BADGE_MARGIN, Align, draw_badge, draw_picture
from mediatable.gui.widgets.row_summary import get_stack_badge
from mediatable.gui.widgets.theme import Theme
from mediatable.library.entities.ratings import REJECTED, get_rating
from mediatable.library.query.burst_layout import BurstBadge
from mediatable.library.service import Table

PILE_STEP = 3
"""The offset in pixels of each of the two outlines behind a collapsed burst."""
REJECTED_VEIL_ALPHA = 165
MIN_FULL_TEXT_WIDTH = 64
"""A narrower thumbnail has abbreviated badges."""
REJECTED_COLOUR, PROPOSED_COLOUR = "#d0342c", "#1a7f45"


def format_stars(table: Table, row: int, is_abbreviated: bool = False) -> str:
    """Return the stars of `row`, and "!" if another program has since rated its file otherwise."""
    star_count = max(get_rating(table, row), 0)
    stars = f"{star_count}★" if is_abbreviated and star_count else "★" * star_count
    return f"{stars} !".lstrip() if table["rating-conflict"].item(row) else stars


def format_burst_badge(burst: BurstBadge, is_abbreviated: bool = False) -> str:
    """Return the frame count of a collapsed `burst`, or the position in an expanded one."""
    if not burst.is_expanded:
        return f"×{burst.frame_count}" if is_abbreviated else f"{burst.frame_count} frames"
    position = f"{burst.frame_index + 1}/{burst.frame_count}"
    return f"{position} best" if burst.is_proposed and not is_abbreviated else position


def draw_thumbnail(
    painter: QPainter,
    rect: QRect,
    image: QImage | str | None,
    theme: Theme,
    table: Table,
    row: int,
    burst: BurstBadge | None,
) -> QRect:
    """Draw the `image` of `row` in `rect` with its marks, except stars. Return its bounds."""
    stack_badge = get_stack_badge(table, row)
    bounds = draw_picture(painter, rect, image, theme, stack_badge)
    if get_rating(table, row) == REJECTED:
        veil_colour = QColor(theme.base)
        veil_colour.setAlpha(REJECTED_VEIL_ALPHA)
        painter.fillRect(bounds, veil_colour)
        draw_badge(painter, bounds, "✕", Align.AlignCenter, REJECTED_COLOUR, font_pixels=14)
    if burst is None:
        return bounds
    if not burst.is_expanded:
        _draw_pile(painter, bounds, theme.secondary_text)
    is_narrow = bounds.width() < (2 if stack_badge else 1) * MIN_FULL_TEXT_WIDTH
    # Below the stack badge, unless there is room beside it.
    offset = 13 + BADGE_MARGIN if stack_badge and bounds.width() < 1.3 * MIN_FULL_TEXT_WIDTH else 0
    draw_badge(
        painter,
        bounds.adjusted(0, offset, 0, 0),
        format_burst_badge(burst, is_narrow),
        Align.AlignTop | Align.AlignRight,
        PROPOSED_COLOUR if burst.is_expanded and burst.is_proposed else "",
    )
    return bounds


def draw_star_badge(painter: QPainter, bounds: QRect, table: Table, row: int) -> None:
    """Draw the stars of `row` over the bottom left corner of `bounds`, if it has any."""
    if stars := format_stars(table, row, bounds.width() < MIN_FULL_TEXT_WIDTH):
        draw_badge(painter, bounds, stars, Align.AlignBottom | Align.AlignLeft)


def _draw_pile(painter: QPainter, bounds: QRect, colour: QColor) -> None:
    """Draw the edges of two further frames above `bounds`."""
    for depth in (1, 2):
        inset = 2 * PILE_STEP * depth
        top = bounds.top() - depth * (PILE_STEP - 1)
        painter.fillRect(bounds.left() + inset, top, bounds.width() - 2 * inset, 1, colour)
