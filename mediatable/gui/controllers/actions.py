"""Construction of Qt actions, menus and the shortcut sheet from command declarations."""

import html
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QAbstractScrollArea, QDialog, QLabel, QMenu, QWidget

from mediatable.gui.widgets.drawing import format_native_shortcut
from mediatable.gui.widgets.layouts import HORIZONTAL, set_box_layout


class Command(NamedTuple):
    """The declaration of a menu item and its shortcuts."""

    text: str
    shortcuts: str
    """Alternatives are separated by a comma and a space."""
    callback: Callable[[], object]
    is_enabled: Callable[[], bool] | None = None
    is_checked: Callable[[], bool] | None = None
    auto_repeat: bool = True
    """Whether holding the shortcut repeats the command."""


class Submenu(NamedTuple):
    """The declaration of a submenu with dynamic contents."""

    text: str
    populate: Callable[[QMenu], None]
    """Called each time the submenu opens."""


type MenuEntry = Command | Submenu | None

NON_MENU_SHORTCUTS = {
    "Filing": [
        ("1 … 9", "Put in that bucket, and go on"),
        ("{alt}1 … 9", "Take out of that bucket"),
    ],
    "Moving": [
        ("Arrows, PgUp, PgDown, Home, End", "Move; with Shift, select"),
        ("{ctrl}Arrows, Space", "Move, and add to the selection"),
        ("Enter", "Open or close the viewer"),
        ("Shift+Arrows", "Pan in the viewer"),
    ],
}


def make_action(command: Command, parent: QWidget) -> QAction:
    """Create the action for `command`, owned by `parent`."""
    action = QAction(
        command.text,
        parent,
        checkable=command.is_checked is not None,
        autoRepeat=command.auto_repeat,
    )
    action.setShortcuts(
        [QKeySequence(shortcut) for shortcut in command.shortcuts.split(", ") if shortcut]
    )
    action.triggered.connect(lambda: command.callback())
    return action


def fill_menu(menu: QMenu, entries: Sequence[MenuEntry]) -> None:
    """Append `entries` to `menu`. None is a separator."""
    actions: list[tuple[Command, QAction]] = []
    for entry in entries:
        if entry is None:
            menu.addSeparator()
        elif isinstance(entry, Submenu):
            submenu = menu.addMenu(entry.text)
            submenu.aboutToShow.connect(partial(entry.populate, submenu))
        else:
            actions.append((entry, make_action(entry, menu)))
            menu.addAction(actions[-1][1])

    def update_actions(is_open: bool) -> None:
        """Disable actions only while the menu `is_open`, so stale state never blocks a shortcut."""
        for command, action in actions:
            action.setEnabled(not is_open or command.is_enabled is None or command.is_enabled())
            action.setChecked(command.is_checked is not None and command.is_checked())

    menu.aboutToShow.connect(lambda: update_actions(True))
    menu.aboutToHide.connect(lambda: update_actions(False))


def set_context_menu(widget: QWidget, menu: QMenu) -> None:
    """Make `menu` the context menu of `widget`."""

    def show_menu(point: QPoint) -> None:
        origin = widget.viewport() if isinstance(widget, QAbstractScrollArea) else widget
        menu.popup(origin.mapToGlobal(point))

    widget.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
    widget.customContextMenuRequested.connect(show_menu)


def create_shortcut_sheet(
    entries_by_menu: Mapping[str, Sequence[MenuEntry]], parent: QWidget
) -> QDialog:
    """Create a dialog that lists the shortcuts of `entries_by_menu` and `NON_MENU_SHORTCUTS`."""
    modifiers = {name.lower(): format_native_shortcut(f"{name}+1")[:-1] for name in ("Alt", "Ctrl")}
    sections = {
        title: [(shortcut.format(**modifiers), text) for shortcut, text in lines]
        for title, lines in NON_MENU_SHORTCUTS.items()
    }
    for title, entries in entries_by_menu.items():
        commands = [entry for entry in entries if isinstance(entry, Command) and entry.shortcuts]
        sections[title.replace("&", "")] = [
            (
                format_native_shortcut(entry.shortcuts.split(", ")[0]),
                entry.text.replace("&", "").rstrip("…"),
            )
            for entry in commands
        ]
    dialog = QDialog(parent)
    dialog.setWindowTitle("Keyboard Shortcuts")
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    groups = (
        ("Filing", "Moving", "Picture", "Bucket"),
        ("Cull", "View", "Help"),
        ("File", "Edit", "Find"),
    )
    tables = [
        _create_shortcut_table({title: sections[title] for title in group}) for group in groups
    ]
    return set_box_layout(dialog, HORIZONTAL, *tables, spacing=28, margins=(22, 14))


def _create_shortcut_table(sections: Mapping[str, list[tuple[str, str]]]) -> QLabel:
    rows = []
    for title, lines in sections.items():
        rows.append(f"<td colspan=2><br><b>{title}</b></td>")
        for shortcut, text in lines:
            rows.append(
                f"<td>{text} &nbsp; </td><td align=right><i>{html.escape(shortcut)}</i></td>"
            )
    label = QLabel(f"<table cellspacing=3><tr>{'</tr><tr>'.join(rows)}</tr></table>")
    label.setAlignment(Qt.AlignmentFlag.AlignTop)
    return label
