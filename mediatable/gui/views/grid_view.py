"""The thumbnail grid, with a heading for each section of its sort."""

import numpy as np
from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QFont, QMouseEvent, QPainter, QPen

from mediatable.gui.state.image_cache import ImageCache
from mediatable.gui.state.view_state import NO_ROWS, ViewState
from mediatable.gui.views.grid_headings import (
    HeadingBar,
    draw_heading,
    format_legend,
    get_caption_field,
    get_heading,
)
from mediatable.gui.views.grid_layout import HEADING_HEIGHT, GridLayout
from mediatable.gui.views.zoomable_list import ZoomableListView
from mediatable.gui.widgets.drawing import (
    ELIDE,
    RIGHT,
    draw_chips,
    draw_elided,
    get_scaled_font,
    measure_text,
)
from mediatable.gui.widgets.row_summary import get_chips
from mediatable.gui.widgets.theme import Theme, get_theme
from mediatable.gui.widgets.thumbnails import draw_star_badge, draw_thumbnail, format_stars
from mediatable.library.entities.fields import DETAIL_FIELDS, Field, get_score_fields
from mediatable.library.entities.models import get_active_model
from mediatable.library.entities.provisional import get_provisional_mask
from mediatable.library.similarity.duplicate_groups import get_group_kind
from mediatable.utils.arrays import Ints

THUMBNAIL_SIZES = (64, 88, 112, 144, 192, 256, 320)
DEFAULT_ZOOM = 3
MIN_CAPTIONED_SIZE = 112
MIN_NAME_WIDTH = 36
MARGIN = 6
CAPTION_HEIGHT, CHIP_HEIGHT = 18, 16
COMPARISON_FIELDS = (("megapixels", "size"), ("folder",))
"""The fields of each extra caption line in a duplicate group, for comparing copies."""


class GridView(ZoomableListView):
    """A grid of captioned thumbnails, whose size `zoom_level` selects."""

    THUMBNAIL_SIZES, DEFAULT_ZOOM = THUMBNAIL_SIZES, DEFAULT_ZOOM

    def __init__(
        self, view_state: ViewState, image_cache: ImageCache, zoom_level: int = DEFAULT_ZOOM
    ) -> None:
        super().__init__(view_state, image_cache, zoom_level)
        self.setAccessibleName("Grid of pictures")
        self._layout = GridLayout(NO_ROWS, 1, 1)
        self._caption_field: Field | None = None
        self._legend, self._top_section = "", -1
        self.heading_bar = HeadingBar(self)
        self.heading_bar.clicked.connect(lambda: self.select_section(self._top_section))
        self.setViewportMargins(0, HEADING_HEIGHT, 0, 0)

    @property
    def thumbnail_size(self) -> int:
        return THUMBNAIL_SIZES[min(self.zoom_level + self._is_comparing, len(THUMBNAIL_SIZES) - 1)]

    @property
    def line_height(self) -> int:
        return self._layout.line_height

    @property
    def items_per_line(self) -> int:
        return self._layout.items_per_line

    @property
    def _is_comparing(self) -> bool:
        return self.view_state.result_set.sort.by == "group"

    def get_line_start(self, line: int) -> int:
        return self._layout.get_line_start(line)

    def get_line_number(self, view_index: int) -> int:
        return self._layout.get_line_number(view_index)

    def get_line_top(self, line: int) -> int:
        return self._layout.get_line_top(line)

    def get_line_at(self, y: int) -> int:
        return self._layout.get_line_at(y)

    def update_layout(self) -> None:
        table, result_set = self.view_state.table, self.view_state.result_set
        size, width, layout = self.thumbnail_size, self.viewport().width(), self._layout
        caption_count = 2 + len(COMPARISON_FIELDS) if self._is_comparing else 1
        has_captions, bounds = size >= MIN_CAPTIONED_SIZE, result_set.sections.bounds
        line_height = size + 2 * MARGIN + CAPTION_HEIGHT * caption_count * has_captions
        shape = max(width // (size + 2 * MARGIN), 1), line_height
        if bounds is not layout.bounds or shape != (layout.items_per_line, layout.line_height):
            self._layout = GridLayout(bounds, *shape)
        self._caption_field = get_caption_field(table, result_set.sort.by) if has_captions else None
        self._legend, self._top_section = format_legend(table, self._caption_field), -1
        self.heading_bar.setGeometry(0, 0, width, HEADING_HEIGHT)
        super().update_layout()
        self._update_heading_bar()

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        super().scrollContentsBy(dx, dy)
        self._update_heading_bar()

    def _update_heading_bar(self) -> None:
        table, result_set = self.view_state.table, self.view_state.result_set
        section = self._layout.get_section_index(self.get_visible_range()[0])
        if section != self._top_section and self._layout.bounds is result_set.sections.bounds:
            self._top_section = section
            self.heading_bar.set_texts(get_heading(table, result_set, section), self._legend)

    def select_section(self, section_index: int) -> None:
        """Select the pictures under the heading `section_index`, if the sort has sections."""
        result_set = self.view_state.result_set
        if 0 <= section_index < len(result_set.sections):
            start, stop = result_set.sections.bounds[section_index : section_index + 2]
            mask = np.zeros_like(result_set.visible_mask)
            mask[result_set.order[start:stop]] = True
            self.view_state.selection.select(mask)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        y = event.position().toPoint().y() + self.verticalScrollBar().value()
        if headings := self._layout.get_headings(y, y + 1):
            self.select_section(headings[0][0])
        else:
            super().mousePressEvent(event)

    def paint_rows(self, painter: QPainter, first_index: int, rows: Ints) -> None:
        theme, table, selection = get_theme(self), self.view_state.table, self.view_state.selection
        size, device_size = self.thumbnail_size, self.thumbnail_device_size
        bursts, has_captions = self.view_state.result_set.bursts, size >= MIN_CAPTIONED_SIZE
        tile_rects = self._get_tile_rects(first_index, len(rows))
        self._paint_headings(painter, theme, tile_rects[0].top(), tile_rects[-1].bottom())
        painter.setFont(get_scaled_font(self, 0.85))
        for view_index, (row, tile_rect, is_selected, chips, value) in enumerate(
            zip(
                rows.tolist(),
                tile_rects,
                selection.mask[rows].tolist(),
                get_chips(table, rows),
                self._format_values(rows),
                strict=True,
            ),
            first_index,
        ):
            left = tile_rect.left() + (tile_rect.width() - size) // 2
            rect = QRect(left, tile_rect.top() + MARGIN - 1, size, size)
            if is_selected:
                painter.fillRect(tile_rect, theme.picture_selection)
            if (is_current := view_index == selection.current_index) or is_selected:
                pen = QPen(theme.accent, 3 if is_current else 1)
                pen.setJoinStyle(Qt.PenJoinStyle.MiterJoin)
                painter.setPen(pen)
                painter.drawRect(tile_rect.adjusted(0, 0, -1, -1))
            image = self.image_cache.get_image(row, device_size)
            bounds = draw_thumbnail(painter, rect, image, theme, table, row, bursts.get_badge(row))
            chip_top = rect.bottom() + 1 - CHIP_HEIGHT
            if has_captions:
                self._paint_captions(painter, theme, rect, row, value, is_selected)
            elif format_stars(table, row):
                draw_star_badge(painter, bounds, table, row)
                chip_top = bounds.bottom() - 2 * CHIP_HEIGHT
            if chips:
                draw_chips(painter, QRect(left, chip_top, size, CHIP_HEIGHT), chips)

    def _get_tile_rects(self, first_index: int, count: int) -> list[QRect]:
        """Return the tiles of `count` items from `first_index`, which starts a line."""
        width, height = self.viewport().width() // self.items_per_line, self.line_height
        line, scroll_offset = self.get_line_number(first_index), self.verticalScrollBar().value()
        rects: list[QRect] = []
        while len(rects) < count:
            top = self.get_line_top(line) - scroll_offset
            item_count = min(self.get_line_start(line + 1) - first_index, count) - len(rects)
            rects += [
                QRect(i * width + 1, top + 1, width - 2, height - 2) for i in range(item_count)
            ]
            line += 1
        return rects

    def _paint_headings(self, painter: QPainter, theme: Theme, top: int, bottom: int) -> None:
        """Paint the headings among or next to the tiles from `top` to `bottom` in the viewport."""
        offset = self.verticalScrollBar().value()
        for section, y in self._layout.get_headings(
            offset + top - MARGIN, offset + bottom + MARGIN
        ):
            rect = QRect(0, y - offset, self.viewport().width(), HEADING_HEIGHT)
            heading = get_heading(self.view_state.table, self.view_state.result_set, section)
            painter.fillRect(0, rect.bottom(), rect.width(), 1, theme.border)
            draw_heading(painter, self, rect, heading)

    def _format_values(self, rows: Ints) -> list[str]:
        """Return the number in the caption of each of `rows`. A provisional score has "~"."""
        if (field := self._caption_field) is None:
            return [""] * len(rows)
        table = self.view_state.table
        texts = [field.format_cell(table, row) for row in rows.tolist()]
        if field not in get_score_fields(table):
            return texts
        flags = get_provisional_mask(table, get_active_model(table), rows).tolist()
        return [f"~{text}" if flag else text for text, flag in zip(texts, flags, strict=True)]

    def _paint_captions(
        self, painter: QPainter, theme: Theme, rect: QRect, row: int, value: str, is_selected: bool
    ) -> None:
        """Paint the name, stars and `value` of `row` below the thumbnail `rect`."""
        table = self.view_state.table
        line_rect = QRect(rect.left(), rect.bottom() + 2, rect.width(), CAPTION_HEIGHT)
        name_rect = QRect(line_rect)
        for text, colour in ((value, theme.text), (format_stars(table, row), theme.star)):
            if text:
                painter.setPen(colour)
                painter.drawText(name_rect, RIGHT, text)
                name_rect.adjust(0, 0, -measure_text(text, QFont(painter.font())) - 4, 0)
        painter.setPen(theme.text if is_selected else theme.secondary_text)
        if name_rect.width() >= MIN_NAME_WIDTH:
            name = DETAIL_FIELDS["name"].format_cell(table, row)
            draw_elided(painter, name_rect, name, elide=ELIDE.ElideMiddle)
        for text in self.get_comparison_captions(row):
            line_rect.translate(0, CAPTION_HEIGHT)
            draw_elided(painter, line_rect, text, elide=ELIDE.ElideLeft)

    def get_comparison_captions(self, row: int) -> list[str]:
        """Return the extra caption lines of `row` when grouped: its details, then its kind."""
        if not self._is_comparing:
            return []
        table = self.view_state.table
        details = (
            "  ·  ".join(DETAIL_FIELDS[name].format_cell(table, row, long=True) for name in names)
            for names in COMPARISON_FIELDS
        )
        return [*details, get_group_kind(table, row).capitalize()]
