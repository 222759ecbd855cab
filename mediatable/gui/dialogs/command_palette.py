"""The dialog that runs any menu command by a part of its name."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QKeyEvent, QKeySequence
from PySide6.QtWidgets import (
    QDialog,
    QHeaderView,
    QLineEdit,
    QMainWindow,
    QMenu,
    QTreeWidget,
    QTreeWidgetItem,
)

from mediatable.gui.dialogs.bucket_picker import LIST_KEYS
from mediatable.gui.widgets.layouts import VERTICAL, set_box_layout
from mediatable.gui.widgets.theme import get_theme
from mediatable.utils.text import normalize_case

MAX_LISTED_COUNT = 200


class PaletteEntry(NamedTuple):
    title: str
    menu_path: str
    shortcut: str
    action: QAction


def _get_title(action: QAction) -> str:
    """Return the text of `action` without its mnemonic marker or what follows a tab."""
    return re.sub("&(.)", r"\1", action.text().partition("\t")[0])


def _iterate_entries(actions: list[QAction], menu_path: tuple[str, ...]) -> Iterator[PaletteEntry]:
    """Yield the enabled commands among `actions` and in their submenus."""
    for action in actions:
        if menu := QMenu.menuInAction(action):
            menu.aboutToShow.emit()  # This fills the menu and disables what does not apply.
            yield from _iterate_entries(menu.actions(), (*menu_path, _get_title(action)))
            menu.aboutToHide.emit()
        elif action.isEnabled() and not action.isSeparator():
            title = ": ".join([*menu_path[1:], _get_title(action)])
            shortcut = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
            yield PaletteEntry(title + "  ✓" * action.isChecked(), menu_path[0], shortcut, action)


def rank_entries(entries: list[PaletteEntry], text: str) -> list[PaletteEntry]:
    """Return the `entries` that hold each word of `text`, those that start with it first."""
    words = normalize_case(text).split()

    def get_rank(entry: PaletteEntry) -> tuple[bool, int, int]:
        title = normalize_case(entry.title)
        inner_count = sum(f" {word}" not in f" {title}" for word in words)
        return not title.startswith(" ".join(words)), inner_count, len(title) * bool(words)

    keys = [normalize_case(f"{entry.title} {entry.menu_path}") for entry in entries]
    matches = [e for e, key in zip(entries, keys, strict=True) if all(w in key for w in words)]
    return sorted(matches, key=get_rank)


class CommandPalette(QDialog):
    """Lists the commands in the menus of `window`, with their shortcuts."""

    def __init__(self, window: QMainWindow) -> None:
        super().__init__(window)
        self.setWindowTitle("Commands")
        self._entries = list(_iterate_entries(window.menuBar().actions(), ()))
        self._matches: list[PaletteEntry] = []
        self.text_box = QLineEdit(placeholderText="Type a part of a command's name")
        self.entry_list = QTreeWidget(columnCount=3)
        self.entry_list.setHeaderHidden(True)
        self.entry_list.setRootIsDecorated(False)
        self.entry_list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        header = self.entry_list.header()
        header.setStretchLastSection(False)
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        set_box_layout(self, VERTICAL, self.text_box, self.entry_list, spacing=6, margins=(8, 8))
        self.resize(560, 400)
        self.text_box.textChanged.connect(self._update_list)
        self.text_box.returnPressed.connect(self.accept)
        self.entry_list.itemClicked.connect(self.accept)
        self._update_list("")

    def _update_list(self, text: str) -> None:
        self._matches = rank_entries(self._entries, text)[:MAX_LISTED_COUNT]
        self.entry_list.clear()
        for entry in self._matches:
            item = QTreeWidgetItem(self.entry_list, [entry.title, entry.menu_path, entry.shortcut])
            item.setForeground(1, get_theme(self).secondary_text)
        self.entry_list.setCurrentIndex(self.entry_list.model().index(0, 0))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in LIST_KEYS:
            self.entry_list.keyPressEvent(event)
        else:
            super().keyPressEvent(event)

    def run_command(self) -> None:
        """Show the dialog, and then trigger the selected command unless it is cancelled."""
        is_accepted = self.exec()
        self.deleteLater()
        if is_accepted and self._matches:
            self._matches[self.entry_list.currentIndex().row()].action.trigger()
