"""Commands that open the manual, the log file and the About box."""

import platform
from importlib.metadata import metadata

from PySide6.QtCore import QObject, Qt, QUrl, qVersion
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QMessageBox, QWidget

from mediatable.gui.dialogs.common import show_errors
from mediatable.gui.dialogs.manual import ManualDialog
from mediatable.utils.logging import get_log_path


class HelpController(QObject):
    """Opens help windows as children of `window`."""

    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self._window = window

    def show_manual(self, page_name: str) -> None:
        """Show the documentation file `page_name`, creating the viewer on first use."""
        dialog = self._window.findChild(ManualDialog) or ManualDialog(self._window)
        dialog.show()
        dialog.open_page(page_name)
        dialog.activateWindow()

    def open_log(self) -> None:
        """Open the log file in the default application, or show its path if that fails."""
        if not (path := get_log_path()).exists():
            show_errors(self._window, f"Nothing has been logged yet. The log file will be {path}.")
        elif not QDesktopServices.openUrl(QUrl.fromLocalFile(path)):
            show_errors(self._window, f"No application could open the log file {path}.")

    def show_about(self) -> None:
        """Show the package's version and licence, and the Python and Qt versions."""
        package = metadata("mediatable")
        message_box = QMessageBox(self._window, textFormat=Qt.TextFormat.PlainText)
        message_box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        message_box.setWindowTitle("About MediaTable")
        message_box.setIconPixmap(self._window.windowIcon().pixmap(64))
        message_box.setText(
            f"MediaTable {package['Version']}\n{package['Summary']}.\n\n"
            f"Licence: {package['License-Expression']}\n"
            f"Python {platform.python_version()}\nQt {qVersion()}"
        )
        message_box.open()
