"""The dialog that selects a bucket, or names a new one, by typing."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QLineEdit, QListWidget, QListWidgetItem, QWidget

from mediatable.gui.dialogs.common import FormDialog
from mediatable.utils.text import normalize_case

NAME_ROLE = Qt.ItemDataRole.UserRole
LIST_KEYS = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown)


def rank_matching_names(names: Sequence[str], text: str) -> list[str]:
    """Return the `names` with a word that starts with `text`: an equal name, then an equal leaf."""
    prefix = normalize_case(" ".join(text.split()))
    ranks = {}
    for name in names:
        key = normalize_case(name)
        if any(f"{separator}{prefix}" in f" {key}" for separator in " /"):
            ranks[name] = key != prefix, not key.endswith(f"/{prefix}"), not key.startswith(prefix)
    return sorted(ranks, key=ranks.__getitem__)


class BucketPicker(FormDialog):
    """Lists the `names` that match the typed text, then the text itself if it `allows_new`."""

    def __init__(
        self, parent: QWidget, title: str, names: Sequence[str], allows_new: bool = True
    ) -> None:
        self._allows_new = allows_new
        self._names, self.name_box, self.name_list = names, QLineEdit(), QListWidget()
        super().__init__(parent, title, "Put", {"Bucket:": self.name_box, "": self.name_list})
        self.name_list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.name_list.itemDoubleClicked.connect(self.accept)
        self.name_box.textChanged.connect(self._update_list)
        self.name_box.setFocus()
        self._update_list("")

    def _update_list(self, text: str) -> None:
        labels = {name: name for name in rank_matching_names(self._names, text)}
        typed_name = " ".join(text.split())
        is_new = typed_name and normalize_case(typed_name) not in map(normalize_case, labels)
        if is_new and self._allows_new:
            labels[typed_name] = f"New bucket “{typed_name}”"
        self.name_list.clear()
        for name, label in labels.items():
            QListWidgetItem(label, self.name_list).setData(NAME_ROLE, name)
        self.name_list.setCurrentRow(0)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in LIST_KEYS:
            self.name_list.keyPressEvent(event)
        else:
            super().keyPressEvent(event)

    def prompt_for_name(self) -> str | None:
        """Show the dialog, and return the selected name, or None if it is cancelled."""
        item = self.name_list.currentItem() if self.exec() else None
        self.deleteLater()
        return str(item.data(NAME_ROLE)) if item else None
