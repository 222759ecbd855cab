"""The window opens a library and a window.json written by release 0.1.0.

Widgets are found by their accessible names and menu text, not by attribute.
"""

import json
from contextlib import contextmanager
from pathlib import Path

import platformdirs
from PySide6.QtGui import QAction, QPalette
from PySide6.QtWidgets import QApplication, QHeaderView, QLineEdit, QMessageBox, QWidget

import mediatable
from tests.compatibility.release import (
    DECISION_PREFIXES,
    EXPECTED,
    FIXTURE_DIRECTORY,
    assert_columns_unchanged,
    assert_records_unchanged,
    read_library,
    select_expected_keys,
)

TIMEOUT_MILLISECONDS = 60_000
EXPECTED_VIEW = EXPECTED["records"]["view"]


@contextmanager
def open_window(library_path):
    from mediatable.gui.app.window_factory import create_main_window

    window = create_main_window(library_path)
    try:
        window.showNormal()
        yield window
        assert [dialog.text() for dialog in window.findChildren(QMessageBox)] == []
    finally:
        window.close()
        window.deleteLater()


def find_widget(window, accessible_name):
    widgets = window.findChildren(QWidget)
    (widget,) = (widget for widget in widgets if widget.accessibleName() == accessible_name)
    return widget


def trigger_action(window, text):
    actions = window.findChildren(QAction)
    (action,) = (action for action in actions if action.text().replace("&", "") == text)
    action.trigger()


def copy_selected_file_names(window):
    QApplication.clipboard().clear()
    trigger_action(window, "Copy Paths")
    while window.session.write_runner.is_busy:  # The files are checked on another thread.
        QApplication.processEvents()
    return [Path(line).name for line in QApplication.clipboard().text().splitlines()]


def test_window_lists_the_buckets_of_a_library_last_opened_by_the_release(
    qtbot, released_library_path
):
    with open_window(released_library_path) as window:
        sidebar = find_widget(window, "Views and buckets")
        qtbot.waitUntil(lambda: sidebar.currentItem() is not None, timeout=TIMEOUT_MILLISECONDS)
        labels = [sidebar.item(index).text() for index in range(sidebar.count())]
        assert labels[labels.index("Buckets") + 1 :] == list(EXPECTED["bucket_sizes"])
    assert_columns_unchanged(released_library_path, (*DECISION_PREFIXES, "signatures/"))


def test_window_restores_the_saved_view(qtbot, relocated_library_path):
    with mediatable.Library(relocated_library_path) as library:
        library.add()  # Relocating cleared the offline flag, which the saved query tests.
    file_names = EXPECTED["texts"]["name"]
    with open_window(relocated_library_path) as window:
        qtbot.waitUntil(
            lambda: bool(copy_selected_file_names(window)), timeout=TIMEOUT_MILLISECONDS
        )
        assert copy_selected_file_names(window) == [file_names[EXPECTED_VIEW["current"]]]
        trigger_action(window, "Select All")
        assert copy_selected_file_names(window) == [
            file_names[row] for row in EXPECTED["displayed_rows"]
        ]
        sidebar = find_widget(window, "Views and buckets")
        assert sidebar.currentItem().text() == EXPECTED["records"][EXPECTED_VIEW["scope"]]["name"]
        assert EXPECTED_VIEW["query"] in [box.text() for box in window.findChildren(QLineEdit)]
        assert find_widget(window, "Grid of pictures").isVisible()

    assert_columns_unchanged(relocated_library_path, DECISION_PREFIXES)
    assert_records_unchanged(relocated_library_path, "bucket/")
    records, _, _ = read_library(relocated_library_path)
    for key in ("mode", "scope", "query", "sort", "current", "axes"):
        assert records["view"][key] == EXPECTED_VIEW[key]


def test_window_applies_and_keeps_the_released_settings(qtbot, relocated_library_path):
    settings_path = platformdirs.user_config_path("mediatable", False) / "window.json"
    expected = json.loads((FIXTURE_DIRECTORY / "window.json").read_bytes())
    expected["recent"] = [str(relocated_library_path)]
    settings_path.write_text(json.dumps(expected))
    with open_window(None) as window:
        assert window.windowTitle().startswith(relocated_library_path.stem)
        qtbot.waitUntil(
            lambda: bool(copy_selected_file_names(window)), timeout=TIMEOUT_MILLISECONDS
        )
        assert QApplication.palette().color(QPalette.ColorRole.Window).lightnessF() < 0.5
        header = find_widget(window, "Table of pictures").findChild(QHeaderView)
        sections = {
            header.model().headerData(index, header.orientation()): index
            for index in range(header.count())
        }
        assert header.sectionSize(sections["Name"]) == expected["columns"]["widths"]["name"]
        assert header.isSectionHidden(sections["Size"])
        assert not header.isSectionHidden(sections["Camera"])
        assert header.visualIndex(sections["Date"]) < header.visualIndex(sections["Folder"])

    settings = json.loads(settings_path.read_bytes())
    assert settings.keys() >= expected.keys()
    del expected["geometry"], expected["panes"]  # They depend on the screen and its fonts.
    assert select_expected_keys(settings, expected) == expected
