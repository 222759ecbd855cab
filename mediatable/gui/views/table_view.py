"""The table: one line per picture, with its metadata and colour-coded scores."""

from typing import Any

import numpy as np
from PySide6.QtCore import QPoint, QRect
from PySide6.QtGui import QPainter, QPen

from mediatable.gui.state.image_cache import ImageCache
from mediatable.gui.state.view_state import ViewState
from mediatable.gui.views.columns import THUMBNAIL_FIELD, Column
from mediatable.gui.views.header import Header
from mediatable.gui.views.zoomable_list import ZoomableListView
from mediatable.gui.widgets.drawing import (
    ELIDE,
    draw_chips,
    draw_elided,
    get_scaled_font,
    render_fitted_text,
)
from mediatable.gui.widgets.row_summary import get_chips, is_provisional
from mediatable.gui.widgets.theme import get_theme
from mediatable.gui.widgets.thumbnails import draw_star_badge, draw_thumbnail
from mediatable.library.entities.models import get_active_model
from mediatable.library.entities.provisional import get_provisional_mask
from mediatable.utils.arrays import Ints
from mediatable.utils.files import decode_for_display

THUMBNAIL_MARGIN, SELECTION_BAR_WIDTH, CHIP_HEIGHT = 6, 4, 15
PROVISIONAL_BAR_HEIGHT, SCORE_LABEL_HEIGHT = 9, 20
MIN_LABELLED_PERCENT = 3
"""Lower percentages have no colour or label, which makes the significant ones easier to find."""


class TableView(ZoomableListView):
    """The table of pictures. `column_settings` holds the saved column layout and zoom level."""

    THUMBNAIL_SIZES, DEFAULT_ZOOM = (44, 72, 112, 144, 192), 1

    def __init__(
        self, view_state: ViewState, image_cache: ImageCache, column_settings: dict[str, Any]
    ) -> None:
        super().__init__(view_state, image_cache, column_settings.get("zoom", self.DEFAULT_ZOOM))
        self._column_settings = column_settings
        self.setAccessibleName("Table of pictures")
        self.header = Header(view_state, column_settings, self)
        self.header.changed.connect(self.update_layout)
        self.horizontalScrollBar().valueChanged.connect(self.header.set_scroll_position)

    @property
    def line_height(self) -> int:
        return self.thumbnail_size + 5

    @property
    def thumbnail_size(self) -> int:
        return self.THUMBNAIL_SIZES[self.zoom_level]

    def zoom(self, steps: int) -> None:
        self._column_settings.get("widths", {}).pop(THUMBNAIL_FIELD.name, None)
        super().zoom(steps)
        self._column_settings["zoom"] = self.zoom_level

    def update_layout(self) -> None:
        width, height = self.viewport().width(), self.header.sizeHint().height()
        if self.viewportMargins().top() != height:
            self.setViewportMargins(0, height, 0, 0)
        self.header.setGeometry(0, 0, width, height)
        self.header.thumbnail_width = self.thumbnail_size + THUMBNAIL_MARGIN + 2
        self.header.fit_columns(width)
        self.horizontalScrollBar().setRange(0, self.header.max_scroll_position)
        super().update_layout()

    def get_tooltip(self, point: QPoint, row: int) -> str:
        table, index = self.view_state.table, self.header.logicalIndexAt(point.x())
        column = self.header.columns[index]
        if index < 0 or column.field is THUMBNAIL_FIELD or column.field.name == "name":
            return super().get_tooltip(point, row)
        text = column.field.format_cell(table, row, long=True)
        if not column.is_score:
            return text
        origin = column.model_name
        if not column.colour and is_provisional(table, row):
            origin = (
                f"provisional: {decode_for_display(table.texts['score-origin'][row]) or origin}"
            )
        score_text = f"{column.title}: {text or 'not scored yet'} ({origin})"
        return decode_for_display(table.texts["problem"][row]) or score_text

    def paint_rows(self, painter: QPainter, first_index: int, rows: Ints) -> None:
        theme, view_state, columns = (
            get_theme(self),
            self.view_state,
            self.header.get_visible_columns(),
        )
        first_rect, line_height = self.get_item_rect(first_index), self.line_height
        row_rects = [first_rect.translated(0, line * line_height) for line in range(len(rows))]
        score_columns = [span for span in columns if span[0].is_score]
        height = len(rows) * line_height
        for _, left, width in score_columns:
            painter.fillRect(left + width - 1, first_rect.top(), 1, height, theme.window)
        for rect, is_selected in zip(
            row_rects, view_state.selection.mask[rows].tolist(), strict=True
        ):
            if is_selected:
                painter.fillRect(rect, theme.picture_selection)
                painter.fillRect(0, rect.top(), SELECTION_BAR_WIDTH, line_height, theme.accent)
            painter.fillRect(rect.left(), rect.bottom(), rect.width(), 1, theme.window)
        for column, left, width in columns:
            cell_rect = QRect(left, first_rect.top(), width, line_height - 1)
            if column.field is THUMBNAIL_FIELD:
                self._paint_thumbnails(painter, rows, cell_rect)
            elif not column.is_score:
                self._paint_texts(painter, column, rows, cell_rect)
        if score_columns:
            self._paint_scores(painter, score_columns, rows, first_rect.top())
        score_spans = [(left, left + width) for _, left, width in score_columns]
        painter.setFont(self.font())
        painter.setPen(theme.warning)
        for row, rect in zip(rows.tolist(), row_rects, strict=True):
            if score_spans and (error_message := view_state.table.texts["problem"][row]):
                error_rect = QRect(
                    score_spans[0][0] + 6,
                    rect.top(),
                    score_spans[-1][1] - score_spans[0][0] - 6,
                    rect.height(),
                )
                draw_elided(painter, error_rect, decode_for_display(error_message))
        if first_index <= view_state.selection.current_index < first_index + len(rows):
            painter.setPen(QPen(theme.accent, 2))
            painter.drawRect(
                row_rects[view_state.selection.current_index - first_index].adjusted(1, 1, -1, -1)
            )

    def _paint_thumbnails(self, painter: QPainter, rows: Ints, first_rect: QRect) -> None:
        theme, table, size = get_theme(self), self.view_state.table, self.thumbnail_size
        bursts, device_size = self.view_state.result_set.bursts, self.thumbnail_device_size
        width = min(size, first_rect.width() - THUMBNAIL_MARGIN)
        rect = QRect(first_rect.left() + THUMBNAIL_MARGIN, first_rect.top() + 2, width, size)
        painter.setFont(self.font())
        for row in rows.tolist():
            image = self.image_cache.get_image(row, device_size)
            bounds = draw_thumbnail(painter, rect, image, theme, table, row, bursts.get_badge(row))
            draw_star_badge(painter, bounds, table, row)
            rect.translate(0, self.line_height)

    def _paint_scores(
        self, painter: QPainter, spans: list[tuple[Column, int, int]], rows: Ints, top: int
    ) -> None:
        """Paint the score columns `spans`, each (column, left, width), for `rows` from `top`."""
        theme, table, line_height = get_theme(self), self.view_state.table, self.line_height
        scores = np.array([table.take(column.field.key, rows) for column, _, _ in spans])
        percents = np.nan_to_num(np.rint(100 * scores), nan=-1).clip(-1, 100).astype(int)
        provisional_mask = get_provisional_mask(table, get_active_model(table), rows)
        is_concept = np.array([not column.colour for column, _, _ in spans])
        estimate_mask = np.outer(is_concept, provisional_mask) & (percents >= 0)
        point_size, pixel_ratio = get_scaled_font(self, 0.85).pointSizeF(), self.devicePixelRatioF()
        for index, line in np.argwhere(estimate_mask | (percents >= MIN_LABELLED_PERCENT)).tolist():
            (_, left, width), percent = spans[index], percents.item(index, line)
            y, height = top + line * line_height + 1, line_height - 3
            is_estimate = estimate_mask.item(index, line)
            # Only a bar of an estimate is shaded.
            fill_offset = height - PROVISIONAL_BAR_HEIGHT if is_estimate else 0
            fill_colour = theme.score_colours[percent]
            painter.fillRect(left, y + fill_offset, width - 1, height - fill_offset, fill_colour)
            if percent >= MIN_LABELLED_PERCENT:
                text = f"~{percent}" if is_estimate else str(percent)
                colour = theme.text if is_estimate else theme.score_text_colours[percent]
                size = width - 1, SCORE_LABEL_HEIGHT
                image = render_fitted_text(text, point_size, colour.rgb(), size, pixel_ratio)
                painter.drawImage(left, y + (height - SCORE_LABEL_HEIGHT) // 2, image)

    def _paint_texts(
        self, painter: QPainter, column: Column, rows: Ints, first_rect: QRect
    ) -> None:
        theme, table, is_name = get_theme(self), self.view_state.table, column.field.name == "name"
        chips = get_chips(table, rows) if is_name else [[]] * len(rows)
        elide = ELIDE.ElideMiddle if is_name else ELIDE.ElideRight
        rect, line_height = first_rect.adjusted(5, 0, -4, 0), self.line_height
        painter.setFont(self.header.font())
        for row, row_chips in zip(rows.tolist(), chips, strict=True):
            is_emphasized = is_name or self.view_state.selection.mask[row]
            painter.setPen(theme.text if is_emphasized else theme.secondary_text)
            text_rect = rect.adjusted(0, 0, 0, -CHIP_HEIGHT - 2) if row_chips else rect
            text = column.field.format_cell(table, row)
            draw_elided(painter, text_rect, text, column.align, elide)
            if row_chips:
                painter.setFont(get_scaled_font(self, 0.8))
                chip_top = rect.top() + rect.height() // 2 + 2
                chip_rect = QRect(rect.left(), chip_top, rect.width(), CHIP_HEIGHT)
                draw_chips(painter, chip_rect, row_chips)
                painter.setFont(self.header.font())
            rect.translate(0, line_height)
