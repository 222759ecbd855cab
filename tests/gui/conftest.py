import pytest
from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QMenu, QMessageBox

from mediatable.gui.app.window_factory import create_main_window
from mediatable.gui.dialogs.bucket_picker import BucketPicker
from mediatable.gui.state.task_runner import TaskRunner
from mediatable.library.entities.buckets import get_buckets

LEFT_BUTTON, NO_MODIFIER = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier


class WindowDriver:
    """Drives the main window with synthetic keyboard, mouse and drop events."""

    def __init__(self, qtbot, library_path):
        self.qtbot, self.window = qtbot, create_main_window(library_path)
        self.view_state, self.session, self.views = (
            self.window.view_state,
            self.window.session,
            self.window.views,
        )
        self.window.showNormal()
        self.window.resize(1366, 700)
        self.activate_window()
        self.wait_until_idle()

    def activate_window(self):
        self.window.activateWindow()
        self.wait_until(self.window.isActiveWindow)

    def wait_until(self, predicate):
        self.qtbot.waitUntil(lambda: bool(predicate()), timeout=60_000)

    def wait_until_idle(self):
        def is_idle():
            importer = self.session.service.imports
            return (
                (importer.status.is_paused or not importer.status.is_busy)
                and self.session.table is self.session.service.table
                and self.view_state.is_idle
                and not any(runner.is_busy for runner in self.window.findChildren(TaskRunner))
            )

        self.wait_until(is_idle)
        self.window.repaint()

    def drop_paths(self, *paths):
        mime_data = QMimeData()
        mime_data.setUrls([QUrl.fromLocalFile(path) for path in paths])
        actions = Qt.DropAction.CopyAction | Qt.DropAction.MoveAction
        shift = Qt.KeyboardModifier.ShiftModifier
        QApplication.sendEvent(
            self.window, QDragEnterEvent(QPointF(600, 300), actions, mime_data, LEFT_BUTTON, shift)
        )
        event = QDropEvent(QPointF(600, 300), actions, mime_data, LEFT_BUTTON, shift)
        QApplication.sendEvent(self.window, event)
        assert event.dropAction() == Qt.DropAction.CopyAction

    def press_keys(self, *keys):
        for key in keys:
            if not QApplication.activePopupWidget():
                # On the offscreen platform, closing a popup does not restore the focus.
                self.activate_window()
            QTest.keySequence(self.window.focusWidget() or self.window, QKeySequence(key))
        self.wait_until_idle()

    def trigger_menu_action(self, *titles):
        """Trigger the menu bar item at the path `titles`, which omit mnemonic markers."""
        actions = self.window.menuBar().actions()
        for title in titles:
            (action,) = (item for item in actions if item.text().replace("&", "") == title)
            actions = QMenu.menuInAction(action).actions() if title != titles[-1] else []
        action.trigger()
        self.wait_until_idle()

    def type_text(self, text):
        QTest.keyClicks(self.window.focusWidget(), text)
        QApplication.processEvents()

    def click_header(self, name):
        header = self.views.table.header
        left = next(
            left for column, left, _ in header.get_visible_columns() if column.field.name == name
        )
        QTest.mouseClick(header.viewport(), LEFT_BUTTON, pos=QPoint(left + 10, 20))

    def click_item(self, view_index, modifier=NO_MODIFIER):
        view = getattr(self.views, self.views.mode)
        QTest.mouseClick(
            view.viewport(), LEFT_BUTTON, modifier, view.get_item_rect(view_index).center()
        )

    def get_names(self, rows=None):
        names = self.session.table.texts["name"].take(
            self.view_state.order if rows is None else rows
        )
        return [name.decode().removesuffix(".jpg") for name in names]

    def get_selected_names(self):
        return self.get_names(self.view_state.selection.get_rows())

    def get_buckets(self):
        table = self.session.table
        return {
            bucket.name: self.get_names(table[bucket.key].nonzero()[0])
            for bucket in get_buckets(table)
        }

    def get_messages(self):
        return [message_box.text() for message_box in self.window.findChildren(QMessageBox)]


@pytest.fixture
def open_window(qtbot):
    drivers = []

    def create_driver(library_path=None):
        drivers.append(WindowDriver(qtbot, library_path))
        return drivers[-1]

    yield create_driver
    for driver in drivers:
        driver.window.close()
        driver.window.deleteLater()


@pytest.fixture
def driver(open_window, library_file):
    return open_window(library_file)


@pytest.fixture
def dialog_responses(monkeypatch):
    """A FIFO list of the values that the next input and file dialogs return."""
    responses = []
    for dialog in (
        "QInputDialog.getText",
        "QInputDialog.getItem",
        "QFileDialog.getSaveFileName",
        "QFileDialog.getOpenFileName",
    ):
        monkeypatch.setattr(
            f"PySide6.QtWidgets.{dialog}", lambda *_, **__: (str(responses.pop(0)), True)
        )
    monkeypatch.setattr(
        "PySide6.QtWidgets.QFileDialog.getExistingDirectory", lambda *_: str(responses.pop(0))
    )
    monkeypatch.setattr(BucketPicker, "prompt_for_name", lambda _: responses.pop(0))
    return responses
