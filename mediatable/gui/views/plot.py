"""The scatterplot's canvas: painting, zooming, panning and lasso selection."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QEvent, QPoint, QPointF, QRect, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QImage,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QPolygonF,
    QTransform,
    QWheelEvent,
)
from PySide6.QtWidgets import QWidget

from mediatable.gui.state.image_cache import ImageCache
from mediatable.gui.state.task_runner import CoalescingTaskRunner
from mediatable.gui.state.view_state import ViewState
from mediatable.gui.views.plot_annotations import (
    THUMBNAIL_SIZE,
    Annotations,
    place_cluster_names,
    place_thumbnails,
)
from mediatable.gui.views.points import PADDING, Points
from mediatable.gui.views.viewport import Viewport
from mediatable.gui.widgets.drawing import (
    CENTRE,
    RIGHT,
    draw_elided,
    draw_picture,
    get_scaled_font,
    pixels_to_image,
)
from mediatable.gui.widgets.scale import FieldSelector
from mediatable.gui.widgets.theme import get_theme
from mediatable.library.entities.clusters import CLUSTERS_KEY
from mediatable.library.entities.fields import DETAIL_FIELDS, format_value, get_map_fields

HOVER_THUMBNAIL_SIZE = 144
ZOOM_STEP = 1.4
PAN_STEP = 0.2
"""As a fraction of the viewport."""
ARROW_DIRECTIONS: dict[int, tuple[int, int]] = {
    Qt.Key.Key_Left: (-1, 0),
    Qt.Key.Key_Right: (1, 0),
    Qt.Key.Key_Up: (0, 1),
    Qt.Key.Key_Down: (0, -1),
}


class RenderedPlot(NamedTuple):
    """The layers of a plot. `cache_key` holds the inputs of all but `selection_image`."""

    cache_key: tuple[object, ...]
    points: Points
    points_image: QImage
    annotations: Annotations
    selection_image: QImage


class Plot(QWidget):
    """The plot area, rendered off the GUI thread. `axes` are the x and y selectors."""

    activated = Signal()

    def __init__(
        self, view_state: ViewState, image_cache: ImageCache, *axes: FieldSelector
    ) -> None:
        super().__init__()
        self._view_state, self._image_cache, self._axes = view_state, image_cache, axes
        self._rendered: RenderedPlot | None = None
        self.viewport, self._shows_thumbnails = Viewport(), False
        self._lasso: list[QPointF] = []
        self._pan_position: QPointF | None = None
        self._is_space_down = False
        self._hover: tuple[int, QPoint] | None = None
        self.render_runner = CoalescingTaskRunner(self, self._create_task, self._set_rendered)
        self.setAccessibleName("Scatterplot")
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.setMinimumSize(200, 160)
        view_state.session.opened.connect(self._clear)
        image_cache.images_loaded.connect(self.update)
        for signal in (view_state.results_changed, view_state.selection.changed):
            signal.connect(lambda *_: self._request_render())
        view_state.session.changed.connect(self._update_cluster_names)
        for axis in axes:
            axis.currentIndexChanged.connect(lambda _: self.zoom(0))

    @property
    def plot_rect(self) -> QRect:
        """The area of the points. Its margins hold the axes' labels, or half a thumbnail."""
        return self.rect().adjusted(76, 24 if self._shows_thumbnails else 12, -36, -30)

    @property
    def _is_map(self) -> bool:
        return [axis.field for axis in self._axes] == get_map_fields(self._view_state.table)

    @property
    def annotations(self) -> Annotations:
        """The thumbnails and cluster names of the last rendering."""
        return self._rendered.annotations if self._rendered else Annotations([], [])

    def set_thumbnails_visible(self, is_visible: bool) -> None:
        self._shows_thumbnails = is_visible
        self._request_render()

    def zoom(self, steps: float, anchor: QPointF | None = None) -> None:
        """Zoom in by `steps` around the widget point `anchor`, or the centre. 0 resets the zoom."""
        fractions = self._to_fractions(anchor) if anchor is not None else (0.5, 0.5)
        self._set_viewport(
            self.viewport.zoom(ZOOM_STEP**steps, *fractions) if steps else Viewport()
        )

    def _set_viewport(self, viewport: Viewport) -> None:
        self.viewport, self._hover = viewport, None
        self._request_render()
        self.update()

    def _clear(self) -> None:
        self.render_runner.discard_callbacks()
        self._rendered, self._hover, self.viewport = None, None, Viewport()

    def _update_cluster_names(self) -> None:
        record = self._view_state.table.records.get(CLUSTERS_KEY)
        if self._rendered and self._rendered.cache_key[0] is not record:
            self._request_render()

    def _request_render(self) -> None:
        for axis in self._axes:
            axis.load_fields(self._view_state.table)
        if self.isVisible():
            self.render_runner.request()

    def event(self, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Show, QEvent.Type.Resize, QEvent.Type.PaletteChange):
            self._request_render()
        elif event.type() in (QEvent.Type.Leave, QEvent.Type.Hide):
            self._hover = None
            self._request_images()
        elif event.type() == QEvent.Type.FocusOut:
            self._is_space_down = False
        return super().event(event)

    def _create_task(self) -> Callable[[], RenderedPlot]:
        """Return a task that renders the current state, reusing unchanged points."""
        view_state, theme, pixel_ratio, previous = (
            self._view_state,
            get_theme(self),
            self.devicePixelRatioF(),
            self._rendered,
        )
        table, result_set, selection = (
            view_state.table,
            view_state.result_set,
            view_state.selection.mask,
        )
        fields, size = (
            (self._axes[0].field, self._axes[1].field),
            self.plot_rect.size() * pixel_ratio,
        )
        viewport, is_map, shows_thumbnails = self.viewport, self._is_map, self._shows_thumbnails
        cluster_record = table.records.get(CLUSTERS_KEY)
        cache_key = (
            cluster_record,
            result_set,
            fields,
            size,
            viewport,
            shows_thumbnails,
            id(theme),
        )

        def render_plot() -> RenderedPlot:
            if previous and previous.cache_key == cache_key:
                points, points_image, annotations = previous[1:4]
            else:
                visible_mask = result_set.visible_mask
                points = Points.from_table(
                    table, visible_mask, fields, viewport, size.width(), size.height()
                )
                points_image = pixels_to_image(
                    points.render(table, theme.secondary_text.rgb(), pixel_ratio)
                )
                annotations = Annotations(
                    place_thumbnails(points, pixel_ratio) if shows_thumbnails else [],
                    place_cluster_names(table, points, pixel_ratio) if is_map else [],
                )
            selection_pixels = points.render_selection(selection, theme.accent.rgb(), pixel_ratio)
            return RenderedPlot(
                cache_key, points, points_image, annotations, pixels_to_image(selection_pixels)
            )

        return render_plot

    def _set_rendered(self, rendered: RenderedPlot) -> None:
        self._rendered = rendered
        self._request_images()

    def _request_images(self) -> None:
        """Request the hovered picture and the thumbnails, and schedule a repaint."""
        size = round(THUMBNAIL_SIZE * self.devicePixelRatioF())
        requests = [(self._hover[0], self._hover_device_size)] if self._hover else []
        requests += [(row, size) for row, _ in self.annotations.thumbnails]
        self._image_cache.request_images(self, requests if self.isVisible() else [])
        self.update()

    @property
    def _hover_device_size(self) -> int:
        return round(HOVER_THUMBNAIL_SIZE * self.devicePixelRatioF())

    @property
    def _axes_rect(self) -> QRectF:
        """The rectangle that the viewport fills."""
        padding = PADDING / self.devicePixelRatioF()
        return QRectF(self.plot_rect).adjusted(padding, padding, -padding, -padding)

    def _to_fractions(self, point: QPointF) -> tuple[float, float]:
        """Map the widget `point` to fractions of the viewport, from its bottom left corner."""
        rect = self._axes_rect
        return (point.x() - rect.left()) / rect.width(), (rect.bottom() - point.y()) / rect.height()

    def _get_transform(self, points: Points) -> QTransform:
        """Return the map from the pixels of `points`, over the pixel ratio, to the widget.

        After a zoom, pan or resize, it moves the last rendering until the next is ready.
        """
        rect, ratio = self._axes_rect, self.devicePixelRatioF()
        left, bottom = self.viewport.project(points.viewport.left, points.viewport.bottom)
        scale = points.viewport.extent / self.viewport.extent
        height, width = ((length - 2 * PADDING) / ratio for length in points.row_by_pixel.shape)
        return (
            QTransform()
            .translate(
                rect.left() + left * rect.width(), rect.bottom() - (bottom + scale) * rect.height()
            )
            .scale(scale * rect.width() / width, scale * rect.height() / height)
            .translate(-PADDING / ratio, -PADDING / ratio)
        )

    def _to_pixels(self, point: QPointF, points: Points) -> QPointF:
        """Map `point` from widget coordinates to the pixel coordinates of `points`."""
        return self._get_transform(points).inverted()[0].map(point) * self.devicePixelRatioF()

    def _find_row_near(self, point: QPointF) -> int | None:
        """Return the row of the thumbnail at `point`, else of the nearest dot, or None."""
        if not self._rendered:
            return None
        pixel, ratio = self._to_pixels(point, self._rendered.points), self.devicePixelRatioF()
        if (row := self.annotations.find_thumbnail_row(pixel / ratio)) is not None:
            return row
        return self._rendered.points.find_nearest_row(*pixel.toPoint().toTuple(), round(6 * ratio))

    def paintEvent(self, event: QPaintEvent) -> None:
        theme = get_theme(self)
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), theme.base)
            if not self._rendered:
                return
            _, points, points_image, annotations, selection_image = self._rendered
            if not points.has_values:
                painter.setPen(theme.secondary_text)
                painter.drawText(self.rect(), CENTRE, "No picture here has both of these values.")
                return
            painter.setFont(get_scaled_font(self, 0.85))
            if not self._is_map:
                self._paint_axes(painter, points)
                painter.setClipRect(self.plot_rect)
            transform = self._get_transform(points)
            image_size = QSizeF(points_image.size()) / self.devicePixelRatioF()
            for image in (points_image, selection_image):
                painter.drawImage(transform.mapRect(QRectF(QPointF(), image_size)), image)
            annotations.paint(painter, transform, self._view_state, self._image_cache, theme)
            painter.setClipping(False)
            if self._lasso:
                fill_colour = QColor(theme.accent)
                fill_colour.setAlpha(35)
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                painter.setPen(QPen(theme.accent, 1.5))
                painter.setBrush(fill_colour)
                painter.drawPolygon(QPolygonF(self._lasso))
            elif self._hover:
                self._paint_hover_card(painter, *self._hover)

    def _paint_axes(self, painter: QPainter, points: Points) -> None:
        theme, axes_rect, viewport = get_theme(self), self._axes_rect.toRect(), self.viewport
        x_scale, y_scale = points.scales
        painter.setPen(theme.secondary_text)
        for position, value in viewport.get_ticks(x_scale, viewport.left):
            x = axes_rect.left() + round(position * (axes_rect.width() - 1))
            painter.fillRect(x, axes_rect.top(), 1, axes_rect.height(), theme.border)
            painter.drawText(
                QRect(x - 50, axes_rect.bottom() + 8, 100, 20),
                CENTRE,
                format_value(value, x_scale.kind),
            )
        for position, value in viewport.get_ticks(y_scale, viewport.bottom):
            y = axes_rect.bottom() - round(position * (axes_rect.height() - 1))
            painter.fillRect(axes_rect.left(), y, axes_rect.width(), 1, theme.border)
            painter.drawText(
                QRect(0, y - 10, axes_rect.left() - 8, 20), RIGHT, format_value(value, y_scale.kind)
            )

    def _paint_hover_card(self, painter: QPainter, row: int, point: QPoint) -> None:
        """Paint the thumbnail and name of `row` beside `point`, within the widget."""
        theme, card = (
            get_theme(self),
            QRect(
                point + QPoint(14, 14),
                point + QPoint(HOVER_THUMBNAIL_SIZE + 25, HOVER_THUMBNAIL_SIZE + 43),
            ),
        )
        if card.right() > self.width():
            card.moveRight(point.x() - 14)
        if card.bottom() > self.height():
            card.moveBottom(point.y() - 14)
        painter.fillRect(card, theme.window)
        painter.setPen(theme.border)
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.drawRect(card)
        draw_picture(
            painter,
            card.adjusted(6, 6, -6, -24),
            self._image_cache.get_image(row, self._hover_device_size),
            theme,
        )
        painter.setPen(theme.text)
        draw_elided(
            painter,
            card.adjusted(6, card.height() - 24, -6, 0),
            DETAIL_FIELDS["name"].format_cell(self._view_state.table, row),
        )

    def wheelEvent(self, event: QWheelEvent) -> None:
        if (steps := event.angleDelta().y() / 120) and not self._lasso:
            self.zoom(steps, event.position())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        is_left_button = event.button() == Qt.MouseButton.LeftButton
        if event.button() == Qt.MouseButton.MiddleButton or (
            is_left_button and self._is_space_down
        ):
            self._pan_position = event.position()
            self.setCursor(Qt.CursorShape.ClosedHandCursor)
        elif is_left_button:
            self._lasso = [event.position()]

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._pan_position is not None:
            offset, rect = event.position() - self._pan_position, self._axes_rect
            self._pan_position = event.position()
            self._set_viewport(
                self.viewport.pan(-offset.x() / rect.width(), offset.y() / rect.height())
            )
            return
        if self._lasso:
            self._lasso.append(event.position())
        row = None if self._lasso else self._find_row_near(event.position())
        previous_row = self._hover[0] if self._hover else None
        self._hover = None if row is None else (row, event.position().toPoint())
        self.update() if row == previous_row else self._request_images()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._pan_position = None
        self.setCursor(Qt.CursorShape.CrossCursor)
        lasso, self._lasso, view_state = self._lasso, [], self._view_state
        if not lasso or not self._rendered:
            return
        extends_selection = bool(
            event.modifiers()
            & (Qt.KeyboardModifier.ShiftModifier | Qt.KeyboardModifier.ControlModifier)
        )
        mask = (
            view_state.selection.mask.copy()
            if extends_selection
            else np.zeros_like(view_state.selection.mask)
        )
        bounding_rect = QPolygonF(lasso).boundingRect()
        if bounding_rect.width() + bounding_rect.height() > 8:
            points = self._rendered.points
            height, width = points.row_by_pixel.shape
            mask_image = QImage(width, height, QImage.Format.Format_Grayscale8)
            mask_image.fill(0)
            with QPainter(mask_image) as painter:
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(QColor("white"))
                painter.drawPolygon(
                    QPolygonF([self._to_pixels(point, points) for point in lasso]),
                    Qt.FillRule.WindingFill,
                )
            pixel_mask = (
                np.frombuffer(mask_image.constBits(), np.uint8).reshape(height, -1)[:, :width] > 0
            )
            mask[points.get_rows_in_mask(pixel_mask)] = True
        elif (row := self._find_row_near(event.position())) is not None:
            mask[row] = True
        view_state.selection.select(mask)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if self._find_row_near(event.position()) is not None:
            self.activated.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        selection = self._view_state.selection
        if event.key() in ARROW_DIRECTIONS:
            x, y = ARROW_DIRECTIONS[event.key()]
            if event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
                self._set_viewport(self.viewport.pan(PAN_STEP * x, PAN_STEP * y))
            else:
                selection.set_current_index(selection.current_index + x - y)
        elif event.key() == Qt.Key.Key_Space:
            self._is_space_down = True
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.activated.emit()
        else:
            super().keyPressEvent(event)

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Space and not event.isAutoRepeat():
            self._is_space_down = False
