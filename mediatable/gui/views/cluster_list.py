"""The list of clusters: for each, an editable name, its size and a strip of typical pictures."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import (
    QEvent,
    QModelIndex,
    QPersistentModelIndex,
    QPoint,
    QRect,
    QSignalBlocker,
    QSize,
    Qt,
    Signal,
)
from PySide6.QtGui import QImage, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import (
    QFrame,
    QListWidget,
    QListWidgetItem,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QWidget,
)

from mediatable.errors import MediaTableError
from mediatable.gui.state.image_cache import ImageCache
from mediatable.gui.state.selection import find_view_index
from mediatable.gui.state.task_runner import CoalescingTaskRunner
from mediatable.gui.state.view_state import ViewState
from mediatable.gui.widgets.drawing import (
    WRAPPED,
    draw_chips,
    draw_elided,
    draw_picture,
    get_scaled_font,
)
from mediatable.gui.widgets.theme import get_theme
from mediatable.library.entities.buckets import Bucket, get_buckets, normalize_name
from mediatable.library.entities.clusters import Cluster, get_clusters
from mediatable.utils.arrays import Ints
from mediatable.utils.formatting import format_count
from mediatable.utils.text import normalize_case

THUMBNAIL_SIZE, GAP, TITLE_WIDTH, LINE_HEIGHT = 96, 6, 190, 24
ITEM_HEIGHT = THUMBNAIL_SIZE + 2 * GAP
EMPTY_MESSAGE = "No picture here is in a cluster. Find Clusters groups them by their content."
Key = Qt.Key
type Index = QModelIndex | QPersistentModelIndex


class ClusterItem(NamedTuple):
    """A `cluster`, the `bucket` that has its name, and the number of its rows in that."""

    cluster: Cluster
    bucket: Bucket | None
    filed_count: int


class ClusterList(QListWidget):
    """The saved clusters, restricted to the result set. A click selects one of their pictures."""

    picture_activated = Signal()
    file_requested = Signal()
    open_requested = Signal()
    renamed = Signal(int, str)
    """Carries a cluster's number and its new name."""
    items_changed = Signal()

    def __init__(self, view_state: ViewState, image_cache: ImageCache) -> None:
        super().__init__()
        self.view_state, self.image_cache = view_state, image_cache
        self.cluster_items: list[ClusterItem] = []
        self._current_number = 0
        self.refresh_runner = CoalescingTaskRunner(self, self._create_task, self._set_items)
        self.setAccessibleName("Clusters")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setUniformItemSizes(True)
        self.setVerticalScrollMode(QListWidget.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setEditTriggers(QListWidget.EditTrigger.NoEditTriggers)
        self.setItemDelegate(_ClusterDelegate(self))
        self.itemChanged.connect(self._handle_name_edited)
        self.currentRowChanged.connect(self._handle_current_changed)
        view_state.session.opened.connect(self._reset)
        for signal in (view_state.results_changed, view_state.session.changed):
            signal.connect(lambda *_: self._request_refresh())
        for signal in (view_state.selection.changed, image_cache.images_loaded):
            signal.connect(self.viewport().update)

    @property
    def current_cluster(self) -> Cluster | None:
        """The cluster of the current item, under its displayed name, or None."""
        if (index := self.currentRow()) < 0:
            return None
        return self.cluster_items[index].cluster._replace(name=self.item(index).text())

    @property
    def thumbnail_device_size(self) -> int:
        return round(THUMBNAIL_SIZE * self.devicePixelRatioF())

    def get_strip_rows(self, cluster: Cluster) -> Ints:
        """Return the typical rows of `cluster` that fit the width of the list."""
        tile_count = (self.viewport().width() - TITLE_WIDTH) // (THUMBNAIL_SIZE + GAP)
        return cluster.typical_rows[: max(tile_count, 1)]

    def get_displayed_rows(self, cluster: Cluster) -> Ints:
        """Return the rows in the strip of `cluster` whose thumbnails have been decoded."""
        rows, size = self.get_strip_rows(cluster), self.thumbnail_device_size
        return rows[
            [isinstance(self.image_cache.get_image(r, size), QImage) for r in rows.tolist()]
        ]

    def start_renaming(self) -> None:
        """Open the editor of the current cluster's name."""
        self.edit(self.currentIndex())

    def _reset(self) -> None:
        self.refresh_runner.discard_callbacks()
        self._current_number = 0
        self._set_items([])

    def _request_refresh(self) -> None:
        if self.isVisible() and self.view_state.session.is_open:
            self.refresh_runner.request()

    def _create_task(self) -> Callable[[], list[ClusterItem]]:
        table, visible_mask = self.view_state.table, self.view_state.result_set.visible_mask

        def create_items() -> list[ClusterItem]:
            buckets = {normalize_case(b.name): b for b in get_buckets(table) if not b.query}
            items = []
            for cluster in get_clusters(table, visible_mask):
                bucket = buckets.get(normalize_case(cluster.name))
                filed_count = int(table[bucket.key][cluster.rows].sum()) if bucket else 0
                items.append(ClusterItem(cluster, bucket, filed_count))
            return items

        return create_items

    def _set_items(self, items: list[ClusterItem]) -> None:
        """Display `items`, keeping the current cluster, or the next one if that has gone."""
        numbers = [item.cluster.number for item in items]
        previous_items, self.cluster_items = self.cluster_items, items
        self.blockSignals(True)
        if numbers != [item.cluster.number for item in previous_items]:
            scroll_offset = self.verticalScrollBar().value()
            self.clear()
            self.addItems([item.cluster.name for item in items])
            for index in range(len(items)):
                self.item(index).setFlags(self.item(index).flags() | Qt.ItemFlag.ItemIsEditable)
            self.doItemsLayout()
            self.verticalScrollBar().setValue(scroll_offset)
            self.setCurrentRow(
                min(int(np.searchsorted(numbers, self._current_number)), len(items) - 1)
            )
        else:
            # Only changed names are set, or a refresh would revert one that is being saved.
            for index, (old, new) in enumerate(zip(previous_items, items, strict=True)):
                if old.cluster.name != new.cluster.name:
                    self.item(index).setText(new.cluster.name)
        self.blockSignals(False)
        self.viewport().update()
        self.items_changed.emit()

    def _handle_current_changed(self, index: int) -> None:
        if index >= 0:
            self._current_number = self.cluster_items[index].cluster.number
            self.view_state.selection.clear()

    def _handle_name_edited(self, item: QListWidgetItem) -> None:
        cluster = self.cluster_items[self.row(item)].cluster
        try:
            self.renamed.emit(cluster.number, name := normalize_name(item.text(), "A name"))
        except MediaTableError as error:
            name = cluster.name
            self.view_state.session.notified.emit(str(error))
        with QSignalBlocker(self):
            item.setText(name)

    def _find_row_at(self, point: QPoint) -> int | None:
        if (index := self.indexAt(point).row()) < 0:
            return None
        rows = self.get_strip_rows(self.cluster_items[index].cluster)
        tile_index = (point.x() - TITLE_WIDTH) // (THUMBNAIL_SIZE + GAP)
        return int(rows[tile_index]) if 0 <= tile_index < len(rows) else None

    def _find_key_action(self, event: QKeyEvent) -> Callable[[], object] | None:
        actions: dict[int, Callable[[], object]] = {
            Key.Key_B: self.file_requested.emit,
            Key.Key_F2: self.start_renaming,
            Key.Key_Return: self.open_requested.emit,
            Key.Key_Enter: self.open_requested.emit,
        }
        has_modifiers = event.modifiers() & ~Qt.KeyboardModifier.KeypadModifier
        is_editing = self.state() == QListWidget.State.EditingState
        return None if has_modifiers or is_editing or not self.count() else actions.get(event.key())

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Show:
            self._request_refresh()
        elif event.type() == QEvent.Type.Hide:
            self.image_cache.request_images(self, [])
        elif event.type() == QEvent.Type.ShortcutOverride and isinstance(event, QKeyEvent):
            event.setAccepted(self._find_key_action(event) is not None)
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not (action := self._find_key_action(event)):
            super().keyPressEvent(event)
        elif not event.isAutoRepeat():
            action()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        super().mousePressEvent(event)
        row = self._find_row_at(event.position().toPoint())
        if (view_index := find_view_index(self.view_state.result_set, row)) >= 0:
            self.view_state.selection.set_current_index(view_index)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if self._find_row_at(point := event.position().toPoint()) is not None:
            self.picture_activated.emit()
        elif self.indexAt(point).isValid():
            self.start_renaming()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self.count() and not self.refresh_runner.is_busy:
            with QPainter(self.viewport()) as painter:
                painter.setPen(get_theme(self).secondary_text)
                painter.drawText(self.viewport().rect(), WRAPPED, EMPTY_MESSAGE)
        first_index = self.verticalScrollBar().value() // ITEM_HEIGHT
        items = self.cluster_items[first_index:][: self.viewport().height() // ITEM_HEIGHT + 4]
        rows = [row for item in items for row in self.get_strip_rows(item.cluster).tolist()]
        self.image_cache.request_images(self, [(row, self.thumbnail_device_size) for row in rows])


class _ClusterDelegate(QStyledItemDelegate):
    def __init__(self, cluster_list: ClusterList) -> None:
        super().__init__(cluster_list)
        self._list = cluster_list

    def _get_line_rect(self, item_rect: QRect, line_index: int) -> QRect:
        top = item_rect.top() + 3 * GAP + line_index * LINE_HEIGHT
        return QRect(2 * GAP, top, TITLE_WIDTH - 4 * GAP, LINE_HEIGHT)

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(TITLE_WIDTH, ITEM_HEIGHT)

    def updateEditorGeometry(
        self, editor: QWidget, option: QStyleOptionViewItem, index: Index
    ) -> None:
        editor.setGeometry(self._get_line_rect(option.rect, 0).adjusted(-3, -2, 3, 2))

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        view, rect, theme = self._list, option.rect, get_theme(self._list)
        cluster, bucket, filed_count = view.cluster_items[index.row()]
        painter.save()
        painter.fillRect(rect, theme.selection if index.row() == view.currentRow() else theme.base)
        painter.fillRect(rect.left(), rect.bottom(), rect.width(), 1, theme.border)
        painter.setFont(get_scaled_font(view, 1.15, bold=True))
        painter.setPen(theme.text)
        draw_elided(painter, self._get_line_rect(rect, 0), index.data())
        painter.setFont(view.font())
        painter.setPen(theme.secondary_text)
        size_text = format_count(len(cluster.rows), "picture")
        draw_elided(painter, self._get_line_rect(rect, 1), size_text)
        if bucket and filed_count:
            chip_rect = self._get_line_rect(rect, 2).adjusted(0, 2, 0, -2)
            draw_chips(painter, chip_rect, [(f"{filed_count:,} in the bucket", bucket.colour)])
        tile_rect = QRect(TITLE_WIDTH, rect.top() + GAP, THUMBNAIL_SIZE, THUMBNAIL_SIZE)
        rows = view.get_strip_rows(cluster)
        selected_mask = view.view_state.selection.mask.take(rows, mode="clip")
        for row, is_selected in zip(rows.tolist(), selected_mask, strict=True):
            image = view.image_cache.get_image(row, view.thumbnail_device_size)
            draw_picture(painter, tile_rect, image, theme)
            if is_selected:
                painter.setPen(QPen(theme.accent, 2))
                painter.drawRect(tile_rect.adjusted(-1, -1, 1, 1))
            tile_rect.translate(THUMBNAIL_SIZE + GAP, 0)
        painter.restore()
