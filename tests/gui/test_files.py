import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from mediatable.gui.widgets.mime_data import GNOME_FILES_MIME, ROWS_MIME, extract_paths_and_urls
from tests.support.captures import write_pair
from tests.support.launchers import install_launchers

LEFT_BUTTON = Qt.MouseButton.LeftButton
SPECIAL_NAME = os.fsdecode(b"-a, $(b) 'c' \"d\" #e%41?\xe9\n.jpg")


@pytest.fixture
def driver(open_window, empty_library, photos):
    (photos / "wine.jpg").rename(photos / SPECIAL_NAME)
    empty_library.add(photos)
    yield open_window(empty_library.path)
    QApplication.clipboard().clear()


@pytest.fixture
def drags(monkeypatch):
    """The (MIME data, supported actions) of each drag that starts."""
    started = []
    monkeypatch.setattr(
        "PySide6.QtGui.QDrag.exec", lambda drag, actions: started.append((drag.mimeData(), actions))
    )
    return started


def select_files(driver, *names):
    stored_names = driver.session.table.texts["name"].take(
        np.arange(driver.session.table.row_count)
    )
    driver.view_state.selection.select(np.array([os.fsdecode(n) in names for n in stored_names]))


def copy_files(driver):
    driver.press_keys("Ctrl+C")
    return extract_paths_and_urls(QApplication.clipboard().mimeData())


def drag_from(widget, position):
    QTest.mousePress(widget, LEFT_BUTTON, pos=position)
    QTest.mouseMove(widget, position + QPoint(40, 0))
    QTest.mouseRelease(widget, LEFT_BUTTON, pos=position)


def test_copy_offers_exact_urls_as_a_copy(driver, photos):
    select_files(driver, SPECIAL_NAME, "cat.jpg")
    paths = copy_files(driver)
    assert set(paths) == {photos / SPECIAL_NAME, photos / "cat.jpg"}
    mime_data = QApplication.clipboard().mimeData()
    lines = mime_data.data(GNOME_FILES_MIME).data().decode().split("\n")
    assert lines == ["copy", *(path.as_uri() for path in paths)]
    assert str(photos / "cat.jpg") in mime_data.text()


def test_copy_follows_a_moved_picture_and_omits_a_missing_one(driver, photos):
    select_files(driver, "cat.jpg", "coffee.jpg")
    shutil.move(photos / "cat.jpg", photos / "kitten.jpg")
    shutil.move(photos / "fig.jpg", photos / "cat.jpg")
    (photos / "coffee.jpg").unlink()
    messages = []
    driver.session.notified.connect(messages.append)
    assert copy_files(driver) == [photos / "kitten.jpg"]
    assert "Copied 1 file. Left out 1 offline file." in messages


def test_copy_gives_both_files_of_a_stack(open_window, empty_library, tmp_path):
    write_pair(card := tmp_path / "card")
    empty_library.add(card)
    driver = open_window(empty_library.path)
    driver.press_keys("Ctrl+A")
    assert copy_files(driver) == [card / "a.JPG", card / "a.dng"]
    QApplication.clipboard().clear()


def test_drag_offers_rows_and_urls_only_as_a_copy(driver, photos, drags):
    select_files(driver, "cat.jpg", "fig.jpg")
    table = driver.views.table
    drag_from(
        table.viewport(), table.get_item_rect(driver.view_state.selection.current_index).center()
    )
    ((mime_data, actions),) = drags
    assert actions == Qt.DropAction.CopyAction
    assert [Path(url.toLocalFile()) for url in mime_data.urls()] == [
        photos / "cat.jpg",
        photos / "fig.jpg",
    ]
    assert driver.get_names(np.frombuffer(mime_data.data(ROWS_MIME).data(), np.int64)) == [
        "cat",
        "fig",
    ]
    assert extract_paths_and_urls(mime_data) == []  # The window does not import its own drag.


def test_selection_over_the_limit_gives_no_urls(driver, drags, monkeypatch):
    for module in ("views.dragging", "controllers.files"):
        monkeypatch.setattr(f"mediatable.gui.{module}.MAX_FILE_URL_COUNT", 2)
    driver.press_keys("Ctrl+A")
    drag_from(driver.views.table.viewport(), driver.views.table.get_item_rect(0).center())
    assert drags[0][0].formats() == [ROWS_MIME] and copy_files(driver) == []


def test_open_and_reveal_pass_the_verified_path(driver, photos, tmp_path, monkeypatch):
    get_calls = install_launchers(tmp_path, monkeypatch, {"xdg-open": 0, "dbus-send": 0})
    select_files(driver, "cat.jpg")
    shutil.move(photos / "cat.jpg", photos / "kitten.jpg")
    shutil.move(photos / "fig.jpg", photos / "cat.jpg")
    driver.press_keys("O", "Shift+O")
    open_call, reveal_call = get_calls()
    assert open_call == ["xdg-open", str(photos / "kitten.jpg")]
    assert f"array:string:{(photos / 'kitten.jpg').as_uri()}" in reveal_call
    assert driver.get_messages() == []


def test_open_and_reveal_report_why_they_fail(driver, photos, tmp_path, monkeypatch):
    get_calls = install_launchers(tmp_path, monkeypatch, {"xdg-open": 3})
    select_files(driver, "cat.jpg")
    driver.window.file_controller.reveal_current_file()
    driver.wait_until_idle()
    (photos / "cat.jpg").unlink()
    driver.window.file_controller.open_current_file()
    driver.wait_until_idle()
    reveal_message, open_message = driver.get_messages()
    assert "xdg-open exited with code 3" in reveal_message and "no longer there" in open_message
    assert get_calls() == [["xdg-open", str(photos)]]


def test_file_with_a_program_extension_is_not_opened(
    open_window, empty_library, photos, tmp_path, monkeypatch
):
    empty_library.add(shutil.copy(photos / "cat.jpg", tmp_path / "cat.bat"))
    driver = open_window(empty_library.path)
    get_calls = install_launchers(tmp_path, monkeypatch, {"xdg-open": 0})
    select_files(driver, "cat.bat")
    driver.press_keys("O")
    assert get_calls() == [] and "extension" in driver.get_messages()[0]
