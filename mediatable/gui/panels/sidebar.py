"""The list of built-in scopes and buckets, with row counts. Buckets accept dropped rows."""

from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QPointF, QRect, QSize, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QDragEnterEvent,
    QDragLeaveEvent,
    QDragMoveEvent,
    QDropEvent,
    QKeyEvent,
    QPainter,
    QPalette,
)
from PySide6.QtWidgets import (
    QFrame,
    QListWidget,
    QListWidgetItem,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QWidget,
)

from mediatable.gui.state.task_runner import ExclusiveTaskRunner
from mediatable.gui.state.view_state import DUPLICATES_SCOPE, REPLACEMENTS_SCOPE, ViewState
from mediatable.gui.widgets.drawing import (
    CENTRE,
    LEFT,
    RIGHT,
    draw_dot,
    draw_elided,
    format_plain_tooltip,
    get_scaled_font,
)
from mediatable.gui.widgets.mime_data import ROWS_MIME
from mediatable.gui.widgets.theme import Theme, get_foreground_colour, get_theme
from mediatable.library.entities.bucket_groups import flatten_tree
from mediatable.library.entities.buckets import Bucket, get_buckets
from mediatable.library.query.parser import count_bucket_members, evaluate_query, make_group_query
from mediatable.library.similarity.duplicate_groups import KINDS_KEY
from mediatable.utils.formatting import format_count

BUILT_IN_SCOPES = {
    "": "All pictures",
    "is:uncategorized": "Uncategorized",
    "is:unseen": "Unseen",
    DUPLICATES_SCOPE: "Duplicates",
    "is:rejected": "Rejected",
    "is:hidden": "Hidden",
    "is:failed": "Failed",
    "is:offline": "Offline",
    REPLACEMENTS_SCOPE: "Replacements",
}
SCOPE_ROLE, DEPTH_ROLE = Qt.ItemDataRole.UserRole, Qt.ItemDataRole.UserRole + 1
INDENT_PIXELS, MAX_INDENT_DEPTH = 12, 4
type Index = QModelIndex | QPersistentModelIndex


class Sidebar(QListWidget):
    """Selects the scope. Emits `scope_activated` on a click or Enter."""

    dropped = Signal(object, object)
    """Carries the target bucket and the dropped rows."""
    scope_activated = Signal()

    def __init__(self, view_state: ViewState) -> None:
        super().__init__()
        self._view_state = view_state
        self.buckets: dict[str, Bucket] = {}
        self._scopes: list[str | None] = []
        self._group_scopes: list[str] = []
        self._counted_revision: int | None = None
        self.counts: dict[str, int] = {}
        self.drop_target: Bucket | None = None
        self.count_runner = ExclusiveTaskRunner(self, self._create_task, self._set_counts)
        self.setAccessibleName("Views and buckets")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.viewport().setBackgroundRole(QPalette.ColorRole.Window)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setItemDelegate(_SidebarDelegate(self))
        self.setAcceptDrops(True)
        self.setMinimumWidth(130)
        self.currentItemChanged.connect(self._set_scope_from_item)
        self.itemClicked.connect(self.scope_activated)
        view_state.session.opened.connect(self._clear_counts)
        view_state.query_changed.connect(self._refresh_items)
        view_state.results_changed.connect(self._refresh_items)

    def _set_scope_from_item(self, item: QListWidgetItem | None) -> None:
        if item and item.data(SCOPE_ROLE) != self._view_state.scope:
            self._view_state.set_query(scope=item.data(SCOPE_ROLE))

    def _clear_counts(self) -> None:
        self.counts, self._counted_revision = {}, None
        self.viewport().update()

    def _refresh_items(self) -> None:
        """Rebuild the items if the buckets changed, select the current scope and request counts."""
        buckets = {bucket.key: bucket for bucket in get_buckets(self._view_state.table)}
        self.blockSignals(True)
        if buckets != self.buckets or not self.count():
            self.buckets = buckets
            self._create_items()
        scopes = self._scopes
        if self._view_state.scope in scopes and self.currentRow() != scopes.index(
            self._view_state.scope
        ):
            self.setCurrentRow(scopes.index(self._view_state.scope))
        self.blockSignals(False)
        self._update_replacements_item()
        if self._counted_revision != self._view_state.table.revision:  # A query changes no count.
            self._counted_revision = self._view_state.table.revision
            self.count_runner.request()

    def _create_items(self) -> None:
        self.clear()
        self._scopes, self._group_scopes = [], []
        for scope, name in BUILT_IN_SCOPES.items():
            self._add_item(scope, name)
        self._add_item(None, "Buckets").setFlags(Qt.ItemFlag.NoItemFlags)
        for depth, label, node in flatten_tree(self.buckets.values()):
            if isinstance(node, Bucket):
                item = self._add_item(node.key, label, depth)
                item.setToolTip(format_plain_tooltip(f"{node.name}\n{node.query}".strip()))
            else:
                self._group_scopes.append(make_group_query(node))
                self._add_item(self._group_scopes[-1], label, depth)

    def _add_item(self, scope: str | None, label: str, depth: int = 0) -> QListWidgetItem:
        item = QListWidgetItem(label, self)
        item.setData(SCOPE_ROLE, scope)
        item.setData(DEPTH_ROLE, depth)
        self._scopes.append(scope)
        return item

    def _update_replacements_item(self) -> None:
        """Show the Replacements scope only while it has pictures or is open."""
        is_shown = (
            self.counts.get(REPLACEMENTS_SCOPE) or self._view_state.scope == REPLACEMENTS_SCOPE
        )
        self.setRowHidden(list(BUILT_IN_SCOPES).index(REPLACEMENTS_SCOPE), not is_shown)

    def _create_task(self) -> Callable[[], dict[str, int]]:
        """Return a task that counts the rows of each scope."""
        table, scopes = self._view_state.table, [*BUILT_IN_SCOPES, *self._group_scopes]
        if KINDS_KEY not in table.records and "group" not in table.arrays:
            scopes.remove(DUPLICATES_SCOPE)  # The count is unknown until a search has run.
        return lambda: (
            {scope: int(np.count_nonzero(evaluate_query(table, scope))) for scope in scopes}
            | {
                bucket.key: member_count
                for bucket, member_count in count_bucket_members(table).items()
                if member_count is not None
            }
        )

    def _set_counts(self, counts: dict[str, int]) -> None:
        if (count := counts[REPLACEMENTS_SCOPE]) > self.counts.get(REPLACEMENTS_SCOPE, 0):
            self._view_state.session.notified.emit(
                f"{format_count(count, 'picture')} replaced on disk: see Replacements."
            )
        previous_counts, self.counts = self.counts, counts
        self._update_replacements_item()
        for index, scope in enumerate(self._scopes):
            if scope is not None and counts.get(scope) != previous_counts.get(scope):
                self.viewport().update(self.visualItemRect(self.item(index)))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.scope_activated.emit()
        else:
            super().keyPressEvent(event)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        # Row ids are valid only in the process that started the drag.
        event.setAccepted(event.mimeData().hasFormat(ROWS_MIME) and event.source() is not None)

    def dragMoveEvent(self, event: QDragMoveEvent) -> None:
        item = self.itemAt(event.position().toPoint())
        bucket = self.buckets.get(item.data(SCOPE_ROLE)) if item else None
        self._set_drop_target(bucket if bucket and not bucket.query else None)
        event.setAccepted(self.drop_target is not None)

    def dragLeaveEvent(self, event: QDragLeaveEvent) -> None:
        self._set_drop_target(None)

    def dropEvent(self, event: QDropEvent) -> None:
        if self.drop_target:
            self.dropped.emit(
                self.drop_target, np.frombuffer(event.mimeData().data(ROWS_MIME).data(), np.int64)
            )
            event.acceptProposedAction()
        self._set_drop_target(None)

    def _set_drop_target(self, bucket: Bucket | None) -> None:
        self.drop_target = bucket
        self.viewport().update()


class _SidebarDelegate(QStyledItemDelegate):
    def __init__(self, sidebar: Sidebar) -> None:
        super().__init__(sidebar)
        self._sidebar = sidebar

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(
            100,
            self._sidebar.fontMetrics().height() + (20 if index.data(SCOPE_ROLE) is None else 7),
        )

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        sidebar, theme, scope = self._sidebar, get_theme(self._sidebar), index.data(SCOPE_ROLE)
        rect, bucket = option.rect.adjusted(10, 0, -10, 0), sidebar.buckets.get(scope)
        rect.adjust(INDENT_PIXELS * min(index.data(DEPTH_ROLE), MAX_INDENT_DEPTH), 0, 0, 0)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        is_drop_target = bucket is not None and bucket == sidebar.drop_target
        if option.state & QStyle.StateFlag.State_Selected or is_drop_target:
            has_focus = bool(option.state & QStyle.StateFlag.State_HasFocus) or is_drop_target
            draw_highlight(painter, option.rect, theme, has_focus)
        painter.setFont(get_scaled_font(sidebar, 0.85, bold=scope is None))
        painter.setPen(theme.secondary_text)
        if scope is None:
            painter.drawText(rect.adjusted(0, 10, 0, 0), LEFT, "BUCKETS")
        else:
            rect = draw_count(painter, rect, sidebar, sidebar.counts.get(scope))
            if bucket:
                self._paint_badge(
                    painter, QRect(rect.left(), rect.center().y() - 7, 16, 16), bucket
                )
                rect.adjust(22, 0, 0, 0)
            draw_elided(painter, rect, index.data())
        painter.restore()

    def _paint_badge(self, painter: QPainter, rect: QRect, bucket: Bucket) -> None:
        """Paint a disc with the shortcut of `bucket` in `rect`, or a ring for a live bucket."""
        colour, centre = QColor(bucket.colour), QPointF(rect.toRectF().center())
        painter.save()
        painter.setFont(get_scaled_font(self._sidebar, 0.85))
        draw_dot(painter, centre, 8, colour)
        if bucket.query:
            draw_dot(painter, centre, 5, get_theme(self._sidebar).window)
        elif bucket.shortcut:
            painter.setPen(get_foreground_colour(colour))
            painter.drawText(rect, CENTRE, str(bucket.shortcut))
        painter.restore()


def draw_highlight(painter: QPainter, rect: QRect, theme: Theme, has_focus: bool) -> None:
    """Draw the background of the selected item in `rect`, with an outline if it `has_focus`."""
    painter.setPen(theme.accent if has_focus else theme.selection)
    painter.setBrush(theme.selection)
    painter.drawRoundedRect(rect.toRectF().adjusted(4.5, 1.5, -4.5, -1.5), 5, 5)


def draw_count(painter: QPainter, rect: QRect, widget: QWidget, count: int | None) -> QRect:
    """Draw `count` at the right of `rect`. Return the rest, and set `painter` up for a label."""
    text, theme = "" if count is None else f"{count:,}", get_theme(widget)
    painter.setFont(get_scaled_font(widget, 0.85))
    painter.setPen(theme.secondary_text)
    painter.drawText(rect, RIGHT, text)
    label_rect = rect.adjusted(0, 0, -painter.fontMetrics().horizontalAdvance(text) - 4, 0)
    painter.setFont(widget.font())
    painter.setPen(theme.text)
    return label_rect
