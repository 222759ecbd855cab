"""The panel of suggested members for the current bucket, which the user accepts or rejects."""

from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtCore import QPoint, QRect, QSize, Qt
from PySide6.QtGui import QHideEvent, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from mediatable.errors import MediaTableError, format_error_with_path
from mediatable.gui.state.image_cache import ImageCache
from mediatable.gui.state.task_runner import CoalescingTaskRunner
from mediatable.gui.state.view_state import ViewState
from mediatable.gui.widgets.drawing import (
    CENTRE,
    ELIDE,
    RIGHT,
    draw_chips,
    draw_elided,
    draw_picture,
    get_scaled_font,
)
from mediatable.gui.widgets.row_summary import get_chips
from mediatable.gui.widgets.theme import get_theme
from mediatable.library.entities.buckets import Bucket
from mediatable.library.entities.fields import ValueKind, format_value
from mediatable.library.entities.models import get_model_name
from mediatable.library.entities.rankings import find_ranking
from mediatable.library.service.buckets import BucketService

THUMBNAIL_SIZE, GAP, TITLE_HEIGHT, BUTTON_HEIGHT = 140, 8, 28, 24
CHIP_HEIGHT = 18
MAX_SUGGESTIONS = 40
PINNED_COUNT = 2
"""The number of leading tiles that re-ranking does not move, as a key press may be imminent."""
SHORTCUT_HINT = "Y: yes    N: no    with Shift: all of these"
type SuggestionResult = tuple[str, list[int], str]
"""(bucket key, suggested rows, error message)."""


class SuggestionPanel(QWidget):
    """Displays the suggestions of the current bucket if `is_enabled()`."""

    def __init__(
        self, view_state: ViewState, image_cache: ImageCache, is_enabled: Callable[[], bool]
    ) -> None:
        super().__init__()
        self._view_state, self._session, self._image_cache = (
            view_state,
            view_state.session,
            image_cache,
        )
        self._is_enabled = is_enabled
        self.rows: list[int] = []
        self._painted_rows: list[int] = []
        self._pending_rows: set[int] = set()
        self._scope = self._error_message = ""
        self.suggestion_runner = CoalescingTaskRunner(
            self._session, self._create_task, self._set_suggestions
        )
        self.setAccessibleName("Suggestions")
        self.setFixedHeight(TITLE_HEIGHT + THUMBNAIL_SIZE + BUTTON_HEIGHT + GAP)
        self.hide()
        self._session.opened.connect(self._reset)
        self._session.changed.connect(self.refresh)
        view_state.query_changed.connect(self.refresh)
        image_cache.images_loaded.connect(self.update)

    @property
    def bucket(self) -> Bucket | None:
        """The bucket to display suggestions for, or None."""
        bucket = self._view_state.bucket
        return bucket if bucket and not bucket.query and self._is_enabled() else None

    def _reset(self) -> None:
        self.suggestion_runner.discard_callbacks()
        self._scope, self._pending_rows = "", set()
        self.refresh()

    def refresh(self) -> None:
        """Update the panel's visibility, and request new suggestions."""
        if self._scope != self._view_state.scope:
            self._scope, self.rows, self._painted_rows = self._view_state.scope, [], []
        self.setVisible(self.bucket is not None)
        if self._session.is_open and self.bucket:
            self.suggestion_runner.request()

    def _create_task(self) -> Callable[[], SuggestionResult]:
        """Return a task that computes the current bucket's suggestions."""
        search, bucket = self._session.service.search, self.bucket

        def compute_suggestions() -> SuggestionResult:
            if bucket is None:
                return "", [], ""
            try:
                suggestions = search.suggest(bucket, MAX_SUGGESTIONS)
            except (MediaTableError, OSError) as error:
                return bucket.key, [], format_error_with_path(error)
            return bucket.key, suggestions.rows.tolist() if suggestions else [], ""

        return compute_suggestions

    def _set_suggestions(self, result: SuggestionResult) -> None:
        """Display the rows of `result`, except those already labelled, hidden or removed."""
        self._session.poll()
        bucket_key, rows, self._error_message = result
        if (bucket := self.bucket) and bucket.key == bucket_key:
            table, pinned_rows = self._session.table, self.rows[:PINNED_COUNT] if rows else []
            exclusion_masks = [
                table[column] for column in (bucket_key, bucket.rejected_key, "hidden", "removed")
            ]
            self.rows = [
                row
                for row in dict.fromkeys([*pinned_rows, *rows])
                if row not in self._pending_rows
                and not any(column[row] for column in exclusion_masks)
            ]
        self.update()

    def label_suggestions(self, is_member: bool, all_visible: bool = False) -> None:
        """Accept (`is_member`) or reject the first suggestion, or `all_visible` ones."""
        if self.bucket is None:
            self._session.notified.emit("Open a bucket to see what it suggests.")
        else:
            self._label_rows(
                self._painted_rows if all_visible else self._painted_rows[:1], is_member
            )

    def _label_rows(self, rows: list[int], is_member: bool) -> None:
        """Remove `rows` from the panel at once, and submit the edit that labels them."""
        if not rows or (bucket := self.bucket) is None:
            return
        self.rows = [row for row in self.rows if row not in rows]
        self._pending_rows.update(rows)
        self.repaint()
        edit = BucketService.add if is_member else BucketService.reject
        self._session.submit(lambda service: edit(service.buckets, bucket, np.array(rows)))
        self._session.call_after_commands(partial(self._pending_rows.difference_update, rows))

    def get_tile_rect(self, tile_index: int) -> QRect:
        """Return the rectangle of the tile at `tile_index`, including its buttons."""
        return QRect(
            GAP + tile_index * (THUMBNAIL_SIZE + GAP),
            TITLE_HEIGHT,
            THUMBNAIL_SIZE,
            THUMBNAIL_SIZE + BUTTON_HEIGHT,
        )

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() != Qt.MouseButton.LeftButton:
            return
        point = event.position().toPoint()
        for tile_index, row in enumerate(self._painted_rows):
            if (tile_rect := self.get_tile_rect(tile_index)).contains(
                point
            ) and point.y() > tile_rect.top() + THUMBNAIL_SIZE:
                if (section_index := 3 * (point.x() - tile_rect.left()) // THUMBNAIL_SIZE) != 1:
                    self._label_rows([row], is_member=section_index == 0)
            # Move the clicked row to the front, where the shortcuts apply.
            elif tile_rect.contains(point):
                self.rows = list(dict.fromkeys([row, *self.rows]))
                self.update()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """Ignore `event`: the first click has moved another picture under the pointer."""

    def hideEvent(self, event: QHideEvent) -> None:
        self._image_cache.request_images(self, [])

    def _format_title(self, bucket: Bucket) -> str:
        table = self._session.table
        if not (ranking := find_ranking(table, bucket.key)):
            return (
                self._error_message
                or "Put a few pictures in this bucket, and it will suggest more."
            )
        model_name = get_model_name(table, ranking.model)
        return (
            self._error_message
            or f"Do these belong in “{bucket.name}”?   (learned with {model_name})"
        )

    def paintEvent(self, event: QPaintEvent) -> None:
        if (bucket := self.bucket) is None:
            return
        theme, device_size = get_theme(self), round(THUMBNAIL_SIZE * self.devicePixelRatioF())
        self._painted_rows = self.rows[: max((self.width() - GAP) // (THUMBNAIL_SIZE + GAP), 1)]
        self._image_cache.request_images(
            self, [(row, device_size) for row in self.rows[: 2 * len(self._painted_rows)]]
        )
        ranking = find_ranking(table := self._session.table, bucket.key)
        with QPainter(self) as painter:
            painter.fillRect(0, 0, self.width(), 1, theme.border)
            title_rect = QRect(GAP, 0, self.width() - 2 * GAP, TITLE_HEIGHT)
            if self._painted_rows:
                painter.setPen(theme.secondary_text)
                painter.drawText(title_rect, RIGHT, SHORTCUT_HINT)
                title_rect.adjust(
                    0, 0, -painter.fontMetrics().horizontalAdvance(SHORTCUT_HINT) - GAP, 0
                )
            painter.setPen(theme.warning if self._error_message else theme.text)
            draw_elided(painter, title_rect, self._format_title(bucket), elide=ELIDE.ElideRight)
            painter.setFont(get_scaled_font(self, 0.9))
            for tile_index, row in enumerate(self._painted_rows):
                score = float(table[ranking.column][row]) if ranking else np.nan
                self._paint_tile(painter, tile_index, row, format_value(score, ValueKind.SCORE))

    def _paint_tile(self, painter: QPainter, tile_index: int, row: int, score: str) -> None:
        theme, tile_rect = get_theme(self), self.get_tile_rect(tile_index)
        painter.fillRect(tile_rect, theme.base)
        image = self._image_cache.get_image(row, round(THUMBNAIL_SIZE * self.devicePixelRatioF()))
        draw_picture(painter, tile_rect.adjusted(0, 0, 0, -BUTTON_HEIGHT), image, theme)
        (chips,) = get_chips(self._session.table, np.array([row]))
        draw_chips(
            painter,
            QRect(tile_rect.topLeft() + QPoint(4, 4), QSize(THUMBNAIL_SIZE - 8, CHIP_HEIGHT)),
            chips,
        )
        parts = ("Yes", theme.accent), (score, theme.secondary_text), ("No", theme.warning)
        for section_index, (text, colour) in enumerate(parts):
            painter.setPen(colour)
            rect = QRect(
                tile_rect.left() + section_index * THUMBNAIL_SIZE // 3,
                tile_rect.top() + THUMBNAIL_SIZE,
                THUMBNAIL_SIZE // 3,
                BUTTON_HEIGHT,
            )
            painter.drawText(rect, CENTRE, text)
        painter.setPen(QPen(theme.border, 1) if tile_index else QPen(theme.accent, 2))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.drawRect(tile_rect)
