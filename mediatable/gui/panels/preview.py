"""The current picture, with the user's classes, its concepts and its metadata."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPoint, QRect, QSize, Qt, Signal
from PySide6.QtGui import (
    QDragEnterEvent,
    QDragLeaveEvent,
    QDropEvent,
    QImage,
    QMouseEvent,
    QPainter,
    QPaintEvent,
)
from PySide6.QtWidgets import QWidget

from mediatable.concepts.base import HeatMap
from mediatable.gui.panels.preview_details import (
    ChipLine,
    Line,
    ScoreLine,
    TextLine,
    get_class_lines,
    get_concept_lines,
    get_metadata_lines,
    get_name_lines,
)
from mediatable.gui.state.heat_map_state import HeatMapState
from mediatable.gui.state.image_cache import ImageCache
from mediatable.gui.state.view_state import ViewState
from mediatable.gui.widgets.drawing import (
    RIGHT,
    WRAPPED,
    draw_chips,
    draw_elided,
    draw_picture,
    format_plain_tooltip,
    get_scaled_font,
    pixels_to_image,
)
from mediatable.gui.widgets.mime_data import accept_as_copy, extract_paths_and_urls
from mediatable.gui.widgets.row_summary import format_stack_paths, get_stack_badge
from mediatable.gui.widgets.theme import get_theme
from mediatable.gui.widgets.titles import get_concept_title
from mediatable.library.service import LIBRARY_SUFFIX
from mediatable.utils.cell_formats import to_percentage

MARGIN = 8
SECTION_SPACING = 6
MIN_CONCEPT_COUNT = 3
MAX_PICTURE_ASPECT = 1.5
"""The height over the width of the tallest picture that fills the panel's width."""
MIN_PICTURE_SHARE = 0.3
"""The fraction of the panel's height that text never takes from the picture."""
PLACEHOLDER_TEXT = "Select a picture to see it here, or drop one here to find more like it."


class PreviewLayout(NamedTuple):
    picture_rect: QRect
    lines: list[tuple[QRect, Line]]


class Preview(QWidget):
    """Displays the current picture and its heat map, and accepts a file for similarity search."""

    dropped = Signal(object)
    """Carries the path of the example image."""

    def __init__(self, view_state: ViewState, image_cache: ImageCache) -> None:
        super().__init__()
        self._view_state, self._image_cache = view_state, image_cache
        self._is_drop_target = False
        self.is_prediction_stale = False
        self._concept_rects: list[tuple[QRect, str]] = []
        """The concepts as they were last painted."""
        self.heat_map_state = HeatMapState(view_state)
        self.setAccessibleName("Preview")
        self.setAcceptDrops(True)
        self.setMouseTracking(True)
        view_state.selection.changed.connect(self._update_description)
        view_state.session.changed.connect(self.update)
        image_cache.images_loaded.connect(self.update)
        self.heat_map_state.changed.connect(self._update_description)

    def minimumSizeHint(self) -> QSize:
        return QSize(190, 200)

    def set_prediction_stale(self, is_stale: bool) -> None:
        """Omit the predicted class while the column `predicted` lags behind the answers."""
        self.is_prediction_stale = is_stale
        self.update()

    def _update_description(self) -> None:
        row = self._view_state.selection.current_row
        description = "" if row is None else format_stack_paths(self._view_state.table, row)
        if description and (concept := self.heat_map_state.concept) is not None:
            description += f"\nHeat map of {get_concept_title(concept)}"
        self.setToolTip(format_plain_tooltip(description))
        self.setAccessibleDescription(description)
        self.update()

    def cycle_concept(self, step: int) -> None:
        """Explain the concept `step` lines on, by descending score. None comes after the last."""
        row, session = self._view_state.selection.current_row, self._view_state.session
        lines = [] if row is None else get_concept_lines(self._view_state.table, row)
        concepts, current = [None, *(line.concept for line in lines)], self.heat_map_state.concept
        if not lines and current is None:
            session.notified.emit("Select a picture that has been scored.")
        index = concepts.index(current) + step if current in concepts else 0
        self.heat_map_state.set_concept(concepts[index % len(concepts)])

    def _find_concept(self, point: QPoint) -> str | None:
        return next((name for rect, name in self._concept_rects if rect.contains(point)), None)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._find_concept(event.position().toPoint()) is None:
            self.unsetCursor()
        else:
            self.setCursor(Qt.CursorShape.PointingHandCursor)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """Explain the clicked concept. A second click, or one elsewhere, hides the heat map."""
        if event.button() == Qt.MouseButton.LeftButton:
            concept = self._find_concept(event.position().toPoint())
            is_shown = concept == self.heat_map_state.concept
            self.heat_map_state.set_concept(None if is_shown else concept)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        """Accept a single file. Other drops propagate to the main window, which imports them."""
        match extract_paths_and_urls(event.mimeData()):
            case [Path() as path] if path.is_file() and path.suffix != LIBRARY_SUFFIX:
                accept_as_copy(event)
                self._set_drop_target(True)

    def dragLeaveEvent(self, event: QDragLeaveEvent) -> None:
        self._set_drop_target(False)

    def dropEvent(self, event: QDropEvent) -> None:
        self._set_drop_target(False)
        accept_as_copy(event)
        self.dropped.emit(extract_paths_and_urls(event.mimeData())[0])

    def _set_drop_target(self, is_drop_target: bool) -> None:
        self._is_drop_target = is_drop_target
        self.update()

    def compute_layout(self, row: int) -> PreviewLayout:
        """Arrange `row`: the picture at the panel's width, and further concepts in what remains."""
        table, metrics = self._view_state.table, self.fontMetrics()
        width, line_height = self.width() - 2 * MARGIN, metrics.height() + 3
        names, metadata = get_name_lines(table, row), get_metadata_lines(table, row)
        classes = get_class_lines(table, row, self.font(), width, not self.is_prediction_stale)
        concepts = get_concept_lines(table, row)
        fixed_line_count = len(names) + len(classes) + len(metadata) + bool(concepts)
        free_height = self.height() - MARGIN - 3 * SECTION_SPACING - fixed_line_count * line_height
        image_width, image_height = table.get_cell("width", row), table.get_cell("height", row)
        aspect = image_height / image_width if image_width > 0 else 3 / 4
        picture_height = min(
            round(width * min(max(aspect, 1 / 3), MAX_PICTURE_ASPECT)),
            max(
                free_height - min(len(concepts), MIN_CONCEPT_COUNT) * line_height,
                round(self.height() * MIN_PICTURE_SHARE),
            ),
        )
        concept_count = max((free_height - picture_height) // line_height, MIN_CONCEPT_COUNT)
        concept_section: list[Line] = [*concepts[:concept_count]]
        for line in concepts[concept_count:]:
            if line.concept == self.heat_map_state.concept:
                concept_section[-1] = line
        if concepts:
            concept_section.insert(0, TextLine(self._get_concept_heading(), is_secondary=True))
        top, lines = MARGIN + picture_height, []
        for section in filter(None, (names + classes, concept_section, metadata)):
            top += SECTION_SPACING
            for section_line in section:
                if top + line_height <= self.height():
                    lines.append((QRect(MARGIN, top, width, line_height), section_line))
                top += line_height
        return PreviewLayout(QRect(MARGIN, MARGIN, width, picture_height), lines)

    def _get_concept_heading(self) -> str:
        if self.heat_map_state.concept is None:
            return "Click a concept to see why"
        match self.heat_map_state.result:
            case None:
                return "Computing the heat map…"
            case HeatMap(method="crops"):
                return "Bright parts score most alone"
            case HeatMap():
                return "Bright parts raised the score"
            case _:
                return "No heat map"

    def paintEvent(self, event: QPaintEvent) -> None:
        selection, theme = self._view_state.selection, get_theme(self)
        row, index = selection.current_row, selection.current_index
        layout = None if row is None else self.compute_layout(row)
        self._concept_rects = [
            (rect, line.concept)
            for rect, line in (layout.lines if layout else ())
            if isinstance(line, ScoreLine) and line.concept is not None
        ]
        # The size is the same for every picture, so that the next one can be prefetched.
        longer_side = (self.width() - 2 * MARGIN) * MAX_PICTURE_ASPECT * self.devicePixelRatioF()
        max_size_pixels = -(-round(longer_side) // 64) * 64
        rows = [] if row is None else self._view_state.order[index : index + 2].tolist()
        self._image_cache.request_images(self, [(each, max_size_pixels) for each in rows])
        with QPainter(self) as painter:
            if self._is_drop_target:
                painter.fillRect(self.rect(), theme.selection)
                painter.drawText(self.rect(), WRAPPED, "Find more like this")
            elif row is None or layout is None:
                painter.setPen(theme.secondary_text)
                text_rect = self.rect().adjusted(MARGIN, 0, -MARGIN, 0)
                painter.drawText(text_rect, WRAPPED, PLACEHOLDER_TEXT)
            else:
                image = self._apply_heat_map(self._image_cache.get_image(row, max_size_pixels))
                badge = get_stack_badge(self._view_state.table, row)
                draw_picture(painter, layout.picture_rect, image, theme, badge)
                for rect, line in layout.lines:
                    self._paint_line(painter, rect, line)

    def _apply_heat_map(self, image: QImage | str | None) -> QImage | str | None:
        """Return `image` under the heat map if there is one, or the error message of either."""
        heat_map = self.heat_map_state.result
        if heat_map is None or not isinstance(image, QImage):
            return image
        if isinstance(heat_map, str):
            return heat_map
        bgra = np.ascontiguousarray(heat_map.create_overlay()[..., [2, 1, 0, 3]])
        result = image.copy()
        with QPainter(result) as painter:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(result.rect(), pixels_to_image(bgra.view("<u4")[..., 0]))
        return result

    def _paint_line(self, painter: QPainter, rect: QRect, line: Line) -> None:
        theme = get_theme(self)
        painter.setFont(self.font())
        painter.setPen(theme.text)
        match line:
            case TextLine(text, is_secondary, is_bold, elide):
                painter.setFont(get_scaled_font(self, 0.95 if is_secondary else 1, is_bold))
                painter.setPen(theme.secondary_text if is_secondary else theme.text)
                draw_elided(painter, rect, text, elide=elide)
            case ChipLine(chips):
                draw_chips(painter, rect.adjusted(0, 1, 0, -1), chips)
            case ScoreLine():
                self._paint_score(painter, rect, line)

    def _paint_score(self, painter: QPainter, rect: QRect, line: ScoreLine) -> None:
        """Paint the title and percentage of `line`, with a bar between them for a concept."""
        theme = get_theme(self)
        if line.concept is not None and line.concept == self.heat_map_state.concept:
            painter.fillRect(rect.adjusted(-MARGIN, 0, MARGIN, 0), theme.selection)
        painter.drawText(rect, RIGHT, line.score_text)
        title_rect = rect.adjusted(0, 0, -painter.fontMetrics().horizontalAdvance("~100%"), 0)
        if line.concept is not None:
            bar_rect = QRect(title_rect)
            bar_rect.setLeft(rect.left() + rect.width() * 9 // 20)
            bar_rect.adjust(0, rect.height() // 2 - 3, 0, 3 - rect.height() // 2)
            title_rect.setRight(bar_rect.left() - 4)
            painter.fillRect(bar_rect, theme.border)
            bar_rect.setWidth(max(round(bar_rect.width() * line.score), 1))
            painter.fillRect(bar_rect, theme.score_colours[max(to_percentage(line.score), 45)])
        draw_elided(painter, title_rect, line.title)
