"""Construction of the main window with its menus."""

from pathlib import Path

from PySide6.QtGui import QColor, QImage, QPainter
from PySide6.QtWidgets import QWidget

from mediatable.gui.app.menus import build_menu_entries, build_number_key_commands
from mediatable.gui.controllers.actions import fill_menu, make_action, set_context_menu
from mediatable.gui.main_window import MainWindow


def create_main_window(library_path: Path | None = None) -> MainWindow:
    """Create the window for `library_path`, with its menu bar, context menus and shortcuts."""
    window = MainWindow(library_path)
    views = window.views
    context_widgets: dict[str, list[QWidget]] = {
        "&Picture": [views.table, views.grid, views.viewer, views.compare, views.scatter.plot],
        "&Bucket": [window.sidebar],
    }
    for title, entries in build_menu_entries(window).items():
        menu = window.menuBar().addMenu(title)
        fill_menu(menu, entries)
        for widget in context_widgets.get(title, ()):
            set_context_menu(widget, menu)
    commands = build_number_key_commands(window)
    window.addActions([make_action(command, window) for command in commands])
    _load_painting_classes()
    return window


def _load_painting_classes() -> None:
    """PySide loads all parameter types of `fillRect` at its first call, which takes a frame."""
    image = QImage(1, 1, QImage.Format.Format_RGB32)
    with QPainter(image) as painter:
        painter.fillRect(image.rect(), QColor())
