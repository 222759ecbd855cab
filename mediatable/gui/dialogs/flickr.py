"""The Flickr search dialog and the API key dialog."""

from datetime import date
from functools import partial

from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QLabel,
    QLineEdit,
    QSpinBox,
    QWidget,
)

from mediatable.errors import MediaTableError
from mediatable.gui.dialogs.common import FormDialog, show_errors
from mediatable.gui.state.session import Session
from mediatable.gui.state.task_runner import TaskRunner
from mediatable.gui.widgets.drawing import create_plain_label
from mediatable.gui.widgets.layouts import HORIZONTAL, set_box_layout
from mediatable.library.entities.fields import ValueKind
from mediatable.library.query.literals import parse_quantity
from mediatable.sources.web.credentials import (
    FLICKR_NOTICE,
    OPENVERSE_NOTICE,
    TERMS,
    Credentials,
    find_credentials,
    save_credentials,
)
from mediatable.sources.web.photos import LICENCES, MAX_COUNT, Search, split_tags
from mediatable.utils.cell_formats import timestamp_to_datetime

Role = QDialogButtonBox.ButtonRole
LICENCE_TITLES = {
    "any": "Any",
    "open": "Any open licence",
    "commercial": "Commercial use allowed",
    "public-domain": "Public domain",
    "cc0": "CC0",
    "pdm": "Public Domain Mark",
}


class FlickrDialog(QDialog):
    """A search form that keeps its values between searches. Results load in the main window."""

    def __init__(self, parent: QWidget, session: Session) -> None:
        super().__init__(parent)
        self._session, self._keyring_runner = session, TaskRunner(self)
        self._credentials: Credentials | None = None
        self.setWindowTitle("Search Flickr")
        self.setMinimumWidth(460)
        self.text_edit, self.user_edit = QLineEdit(), QLineEdit()
        self.tags_edit = QLineEdit(placeholderText="all of these, separated by commas")
        self.since_edit, self.until_edit = (
            QLineEdit(placeholderText="2020"),
            QLineEdit(placeholderText="2021-06-30"),
        )
        self.licence_selector, self.count_spin_box = (
            QComboBox(),
            QSpinBox(minimum=1, maximum=MAX_COUNT, value=100),
        )
        for name in LICENCES:
            self.licence_selector.addItem(LICENCE_TITLES.get(name, f"CC {name.upper()}"), name)
        self.notice_label = create_plain_label("Looking for a key…", wrap=True)
        self.notice_label.setMinimumHeight(3 * self.fontMetrics().lineSpacing())
        self._date_range_row = set_box_layout(
            QWidget(),
            HORIZONTAL,
            self.since_edit,
            create_plain_label("to"),
            self.until_edit,
            spacing=8,
        )
        buttons = QDialogButtonBox()
        buttons.addButton("Close", Role.RejectRole)
        self.search_button = buttons.addButton("Search", Role.ActionRole)
        buttons.addButton("Flickr &Key…", Role.ResetRole).clicked.connect(self._prompt_for_key)
        layout = QFormLayout(self)
        rows = {
            "&Text": self.text_edit,
            "Ta&gs": self.tags_edit,
            "&User": self.user_edit,
            "&Licence": self.licence_selector,
            "Taken": self._date_range_row,
            "How &many": self.count_spin_box,
        }
        for label, widget in rows.items():
            layout.addRow(f"{label}:", widget)
        layout.addRow(self.notice_label)
        layout.addRow(buttons)
        self.search_button.setDefault(True)
        self.search_button.setEnabled(False)
        self.search_button.clicked.connect(self._start_search)
        buttons.rejected.connect(self.reject)
        self._keyring_runner.run(find_credentials, self._set_credentials, self._show_error)

    def _set_credentials(self, credentials: Credentials | None) -> None:
        self._credentials = credentials
        self.notice_label.setText(
            f"Flickr is searched with your key. {FLICKR_NOTICE}"
            if credentials
            else OPENVERSE_NOTICE
        )
        self._date_range_row.setEnabled(credentials is not None)
        self.search_button.setEnabled(True)

    def _show_error(self, error: Exception) -> None:
        show_errors(self, str(error))

    def _parse_date(self, date_edit: QLineEdit, bound_index: int) -> date | None:
        """Parse the text of `date_edit`, or return None if it is empty or disabled.

        A year or month gives its first day if `bound_index` is 0, and its last day if it is 1.
        """
        if not (text := date_edit.text().strip()) or not date_edit.isEnabled():
            return None
        return timestamp_to_datetime(
            int(parse_quantity(text, ValueKind.DATE)[bound_index] // 1)
        ).date()

    def _start_search(self) -> None:
        """Validate the form, queue the search and close the dialog."""
        try:
            date_range = self._parse_date(self.since_edit, 0), self._parse_date(self.until_edit, 1)
            criteria = (
                self.text_edit.text(),
                split_tags(self.tags_edit.text()),
                self.user_edit.text(),
            )
            search = Search(
                *criteria,
                self.licence_selector.currentData(),
                *date_range,
                self.count_spin_box.value(),
            )
        except (MediaTableError, ValueError) as error:
            self._show_error(error)
            return
        self._session.service.imports.add_search_results(search, self._credentials)
        self.accept()

    def _prompt_for_key(self) -> None:
        """Prompt for credentials and save them in the keyring. An empty key deletes them."""
        dialog = KeyDialog(self)
        if dialog.exec():
            key = dialog.key_edit.text().strip()
            self._set_credentials(
                Credentials(key, dialog.secret_edit.text().strip()) if key else None
            )
            self._keyring_runner.run(
                partial(save_credentials, self._credentials), lambda _: None, self._show_error
            )
        dialog.deleteLater()


class KeyDialog(FormDialog):
    """A form for a Flickr API key and secret."""

    def __init__(self, parent: QWidget) -> None:
        self.key_edit, self.secret_edit = (
            QLineEdit(echoMode=QLineEdit.EchoMode.Password) for _ in range(2)
        )
        text = (
            "Flickr gives new keys to Pro accounts only. Yours is kept in the system keyring, and "
            f"binds you to <a href='{TERMS}'>Flickr's API terms</a>. Leave it empty to forget it."
        )
        notice_label = QLabel(text, wordWrap=True, openExternalLinks=True)
        notice_label.setMinimumWidth(360)
        rows = {"&Key:": self.key_edit, "&Secret:": self.secret_edit, "": notice_label}
        super().__init__(parent, "Flickr Key", "Save", rows)
