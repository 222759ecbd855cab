"""The grid's headings, and the bar above it that says what the number in each caption means."""

import os
from typing import NamedTuple

from PySide6.QtCore import QRect, Signal
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from mediatable.gui.widgets.drawing import ELIDE, RIGHT, draw_elided, get_scaled_font
from mediatable.gui.widgets.theme import get_theme
from mediatable.gui.widgets.titles import get_field_title
from mediatable.library.entities.fields import DETAIL_FIELDS, Field, ValueKind, find_field
from mediatable.library.entities.rankings import get_ranking_title, get_rankings
from mediatable.library.query.result_set import ResultSet
from mediatable.library.query.sorting import SHUFFLE, Sort
from mediatable.library.service import Table
from mediatable.utils.formatting import format_count

PADDING = 8
LEGENDS = {
    "confidence": "% is the confidence in the predicted class",
    "sharpness": "The number is the sharpness; higher is sharper",
    "size": "The number is the file size",
    "megapixels": "The number is the size in pixels",
}
"""The detail fields that captions show."""
RANKING_LEGENDS = {
    "phrase": "% is the match to “{text}”; 50% or more is a good match",
    "likeness": "% is the likeness to “{text}”",
    "bucket": "% is the fit to “{title}”; a typical member gets about 90%",
}


class Heading(NamedTuple):
    title: str
    detail: str


def get_caption_field(table: Table, sort_name: str) -> Field | None:
    """Return the field whose value the captions show under a sort by `sort_name`, or None."""
    if (field := find_field(table, sort_name)) is DETAIL_FIELDS["predicted"]:
        return DETAIL_FIELDS["confidence"]
    return field if field and (field.kind is ValueKind.SCORE or field.name in LEGENDS) else None


def format_legend(table: Table, field: Field | None) -> str:
    """Return the sentence that explains the values of `field` in the captions."""
    if field is None or field.spec:
        return LEGENDS.get(field.name, "") if field else ""
    for ranking in get_rankings(table):
        if ranking.column == field.key:
            title = get_ranking_title(table, ranking)
            return RANKING_LEGENDS[ranking.kind].format(text=ranking.text, title=title)
    return f"% is the score for “{get_field_title(field)}”"


def _format_sort(field: Field | None, sort: Sort) -> str:
    if field is None:
        order_added = "Last added first" if sort.reverse else "In the order added"
        return "Shuffled" if sort.by == SHUFFLE else order_added
    if field.kind is ValueKind.TEXT:
        return f"{get_field_title(field)}, {'Z to A' if sort.reverse else 'A to Z'}"
    is_descending = (field.kind is ValueKind.SCORE) != sort.reverse
    return f"{get_field_title(field)}, {'highest' if is_descending else 'lowest'} first"


def get_heading(table: Table, result_set: ResultSet, section_index: int) -> Heading:
    """Return the heading of a section of `result_set`, or of all of it if it has no sections."""
    sections, sort = result_set.sections, result_set.sort
    field = find_field(table, sort.by) if not len(sections) else DETAIL_FIELDS.get(sort.by)
    if not len(sections):
        count_text = format_count(len(result_set.order), "picture")
        return Heading(_format_sort(field, sort), count_text)
    start, stop = sections.bounds[section_index : section_index + 2].tolist()
    title, count_text = sections.get_title(section_index), format_count(stop - start, "picture")
    if field is DETAIL_FIELDS["folder"] and all(parts := os.path.split(title)):
        return Heading(parts[1], f"{count_text}  ·  {parts[0]}")
    return Heading(title, count_text)


def draw_heading(painter: QPainter, widget: QWidget, rect: QRect, heading: Heading) -> None:
    """Draw the text of `heading` in `rect`, in the font and theme of `widget`."""
    theme, rect = get_theme(widget), rect.adjusted(PADDING, 0, -PADDING, 0)
    painter.setFont(get_scaled_font(widget, 1, bold=True))
    painter.setPen(theme.text)
    title_width = min(painter.fontMetrics().horizontalAdvance(heading.title) + 2, rect.width() - 90)
    draw_elided(painter, QRect(rect.left(), rect.top(), title_width, rect.height()), heading.title)
    painter.setFont(widget.font())
    painter.setPen(theme.secondary_text)
    detail_rect = rect.adjusted(title_width + PADDING, 0, 0, 0)
    draw_elided(painter, detail_rect, heading.detail, elide=ELIDE.ElideMiddle)


class HeadingBar(QWidget):
    """Shows the heading of the section at the top of the viewport, and the captions' legend."""

    clicked = Signal()

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.heading, self.legend = Heading("", ""), ""

    def set_texts(self, heading: Heading, legend: str) -> None:
        if (heading, legend) != (self.heading, self.legend):
            self.heading, self.legend = heading, legend
            self.setAccessibleName(". ".join(filter(None, [*heading, legend])))
            self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.clicked.emit()

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, rect = get_theme(self), self.rect()
        legend_width = self.fontMetrics().horizontalAdvance(self.legend) + 2
        legend_width = min(legend_width, rect.width() * 3 // 5)
        with QPainter(self) as painter:
            painter.fillRect(rect, theme.base)
            painter.fillRect(0, rect.bottom(), rect.width(), 1, theme.border)
            draw_heading(
                painter, self, rect.adjusted(0, 0, -legend_width - PADDING, 0), self.heading
            )
            legend_rect = QRect(
                rect.width() - legend_width - PADDING, 0, legend_width, rect.height()
            )
            draw_elided(painter, legend_rect, self.legend, RIGHT)
