"""The thumbnails and cluster names that are drawn over a plot's points."""

from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen, QTransform

from mediatable.gui.state.image_cache import ImageCache
from mediatable.gui.state.view_state import ViewState
from mediatable.gui.views.points import Points, get_bucket_colours
from mediatable.gui.widgets.drawing import CENTRE, draw_elided, draw_picture
from mediatable.gui.widgets.theme import Theme
from mediatable.library.entities.clusters import CLUSTERS_KEY, group_rows
from mediatable.library.service import Table
from mediatable.library.similarity.scoring import sample_evenly

THUMBNAIL_SIZE = 48
THUMBNAIL_SPACINGS = {1: 68, 3: 54}
"""The least distance between thumbnails by zoom factor, interpolated, so that dots stay visible."""
HASH_MULTIPLIER = 2_654_435_761
NAME_SAMPLE_COUNT = 50_000
MEDOID_SAMPLE_COUNT = 32
MIN_NAMED_POINT_COUNT = 3
MAX_NAME_WIDTH = 160
NAME_OFFSET = 14


def place_thumbnails(points: Points, pixel_ratio: float) -> list[tuple[int, QPointF]]:
    """Return rows of `points` whose thumbnails do not overlap, and their logical positions.

    A row's priority is a hash of it, so mostly the same rows are chosen after a pan or zoom.
    """
    zoom_factor = 1 / points.viewport.extent
    spacing = np.interp(zoom_factor, [*THUMBNAIL_SPACINGS], [*THUMBNAIL_SPACINGS.values()])
    height, width = points.row_by_pixel.shape
    y, x = np.divmod(points.pixel_indices, width)
    cell_size = round(spacing * pixel_ratio / 3)
    column_count = width // cell_size + 1
    cells = y // cell_size * column_count + x // cell_size
    priorities = points.rows.astype(np.uint32) * np.uint32(HASH_MULTIPLIER)
    cell_maxima = np.zeros((height // cell_size + 1) * column_count, np.uint32)
    np.maximum.at(cell_maxima, cells, priorities)
    indices = np.flatnonzero(priorities == cell_maxima[cells])
    indices = indices[np.argsort(priorities[indices])[::-1]]
    rows, x, y = points.rows[indices], x[indices] / pixel_ratio, y[indices] / pixel_ratio
    thumbnails = []
    while len(rows):
        thumbnails.append((int(rows[0]), QPointF(x[0], y[0])))
        is_free = np.maximum(abs(x - x[0]), abs(y - y[0])) >= spacing
        rows, x, y = rows[is_free], x[is_free], y[is_free]
    return thumbnails


def place_cluster_names(
    table: Table, points: Points, pixel_ratio: float
) -> list[tuple[str, QPointF]]:
    """Return the name and the logical medoid of each cluster in `points`, the largest first."""
    if not (records := table.records.get(CLUSTERS_KEY)):
        return []
    indices = sample_evenly(np.arange(len(points.rows)), NAME_SAMPLE_COUNT)
    numbers = table["cluster"][points.rows[indices]]
    groups = group_rows(indices[numbers > 0], numbers[numbers > 0] - 1, len(records))
    names = []
    for record, members in sorted(zip(records, groups, strict=True), key=lambda p: -len(p[1])):
        if len(members) >= MIN_NAMED_POINT_COUNT:
            pixel_indices = points.pixel_indices[sample_evenly(members, MEDOID_SAMPLE_COUNT)]
            y, x = np.divmod(pixel_indices, points.row_by_pixel.shape[1])
            medoid = np.hypot(x[:, None] - x, y[:, None] - y).sum(axis=1).argmin()
            names.append((record["name"], QPointF(x[medoid], y[medoid]) / pixel_ratio))
    return names


def _get_centred_rect(centre: QPointF, size: QSize) -> QRect:
    rect = QRect(0, 0, size.width(), size.height())
    rect.moveCenter(centre.toPoint())
    return rect


class Annotations(NamedTuple):
    """The results of `place_thumbnails` and `place_cluster_names`."""

    thumbnails: list[tuple[int, QPointF]]
    names: list[tuple[str, QPointF]]

    def find_thumbnail_row(self, point: QPointF) -> int | None:
        """Return the row whose thumbnail is at the logical position `point`, or None."""
        for row, centre in self.thumbnails:
            if max(abs(centre.x() - point.x()), abs(centre.y() - point.y())) <= THUMBNAIL_SIZE / 2:
                return row
        return None

    def paint(
        self,
        painter: QPainter,
        transform: QTransform,
        view_state: ViewState,
        image_cache: ImageCache,
        theme: Theme,
    ) -> None:
        """Paint at the positions mapped by `transform`, framing selected and filed pictures."""
        device_size = round(THUMBNAIL_SIZE * painter.device().devicePixelRatioF())
        rows = np.array([row for row, _ in self.thumbnails], np.int64)
        colours = get_bucket_colours(view_state.table, rows)
        colours[view_state.selection.mask.take(rows, mode="clip")] = theme.accent.rgb()
        painter.setBrush(Qt.BrushStyle.NoBrush)
        image_rects = []
        for (row, centre), colour in zip(self.thumbnails, colours.tolist(), strict=True):
            if isinstance(image := image_cache.get_image(row, device_size), QImage):
                size = image.size().scaled(
                    THUMBNAIL_SIZE, THUMBNAIL_SIZE, Qt.AspectRatioMode.KeepAspectRatio
                )
                draw_picture(
                    painter, rect := _get_centred_rect(transform.map(centre), size), image, theme
                )
                painter.setPen(QPen(QColor(colour), 3) if colour else QPen(theme.base, 1))
                painter.drawRect(rect)
                image_rects.append(rect)
        self._paint_names(painter, transform, image_rects, theme)

    def _paint_names(
        self, painter: QPainter, transform: QTransform, image_rects: list[QRect], theme: Theme
    ) -> None:
        """Paint each name that overlaps no earlier one, below its point or the thumbnail there."""
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        metrics, painted_rects, background = (
            painter.fontMetrics(),
            list[QRect](),
            QColor(theme.window),
        )
        background.setAlpha(225)
        painter.setBrush(background)
        for name, centre in self.names:
            width = min(metrics.horizontalAdvance(name) + 10, MAX_NAME_WIDTH)
            rect = _get_centred_rect(transform.map(centre), QSize(width, metrics.height() + 2))
            if image_rect := next(filter(rect.intersects, image_rects), None):
                rect.moveTop(image_rect.bottom() - 2)
            else:
                rect.translate(0, NAME_OFFSET)
            if not any(map(rect.intersects, painted_rects)):
                painted_rects.append(rect)
                painter.setPen(theme.border)
                painter.drawRoundedRect(QRectF(rect), 4, 4)
                painter.setPen(theme.text)
                draw_elided(painter, rect, name, CENTRE)
        painter.restore()
