"""Error messages, input prompts and progress dialogs."""

import threading
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QIcon, QKeySequence, QShortcut
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QInputDialog,
    QLabel,
    QMessageBox,
    QPlainTextEdit,
    QProgressDialog,
    QWidget,
)

from mediatable.errors import format_error_with_path
from mediatable.gui.state.task_runner import TaskRunner
from mediatable.gui.widgets.drawing import CENTRE, create_plain_label
from mediatable.utils.parallel import ProgressCallback

MAX_DETAIL_LINES = 1000
MIN_PROGRESS_WIDTH, MIN_PROMPT_WIDTH, TITLE_BUTTONS_WIDTH = 380, 340, 200


def polish_dialog(dialog: QDialog) -> None:
    """Remove the icons of Qt's standard buttons, and widen a prompt so that its title fits."""
    for button_box in dialog.findChildren(QDialogButtonBox):
        for button in button_box.buttons():
            button.setIcon(QIcon())
    if isinstance(dialog, QInputDialog) and (label := dialog.findChild(QLabel)):
        label.setMinimumWidth(max(label.sizeHint().width(), MIN_PROMPT_WIDTH))


def show_errors(parent: QWidget, text: str, details: Sequence[str] = ()) -> None:
    """Open a non-blocking message box with `text` and `details`, unless one with `text` is open."""
    window = parent.window()
    if any(
        message_box.isVisible() and message_box.text() == text
        for message_box in window.findChildren(QMessageBox)
    ):
        return
    message_box = QMessageBox(
        QMessageBox.Icon.Warning, "MediaTable", "", QMessageBox.StandardButton.Ok, window
    )
    message_box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    message_box.setTextFormat(Qt.TextFormat.PlainText)
    message_box.setText(text)
    overflow_lines = (
        [f"…and {len(details) - MAX_DETAIL_LINES:,} more."]
        if len(details) > MAX_DETAIL_LINES
        else []
    )
    message_box.setDetailedText("\n".join([*details[:MAX_DETAIL_LINES], *overflow_lines]))
    message_box.open()


def prompt_for_text(parent: QWidget, title: str, prompt: str, text: str = "") -> str | None:
    """Return the entered text, or None if cancelled or blank. `text` is the initial value."""
    response, accepted = QInputDialog.getText(parent, title, prompt, text=text)
    return response if accepted and response.strip() else None


def prompt_for_choice(
    parent: QWidget, title: str, prompt: str, choices: Sequence[str], initial_index: int = 0
) -> int | None:
    """Return the index of the item selected from `choices`, or None if cancelled."""
    # The dialog returns only the text, so equal choices are numbered to tell them apart.
    counts, labels = Counter[str](), []
    for choice in choices:
        counts[choice] += 1
        labels.append(f"{choice} ({counts[choice]})" if counts[choice] > 1 else choice)
    response, accepted = QInputDialog.getItem(
        parent, title, prompt, labels, initial_index, editable=False
    )
    return labels.index(response) if accepted else None


class FormDialog(QDialog):
    """A form of labelled `rows`, with Cancel and a default button named `accept_label`."""

    def __init__(
        self, parent: QWidget, title: str, accept_label: str, rows: Mapping[str, QWidget]
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        buttons = QDialogButtonBox()
        # A standard button would be the only one with an icon.
        buttons.addButton("Cancel", QDialogButtonBox.ButtonRole.RejectRole)
        accept_button = buttons.addButton(accept_label, QDialogButtonBox.ButtonRole.AcceptRole)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        layout = QFormLayout(self)
        for label, widget in rows.items():
            layout.addRow(label, widget)
        layout.addRow(buttons)
        accept_button.setDefault(True)


def prompt_for_lines(
    parent: QWidget, title: str, prompt: str, lines: Sequence[str]
) -> list[str] | None:
    """Return the edited `lines`, or None if cancelled. Ctrl+Enter accepts the dialog."""
    editor = QPlainTextEdit("\n".join(lines), tabChangesFocus=True)
    dialog = FormDialog(parent, title, title, {prompt: editor})
    QShortcut(QKeySequence("Ctrl+Return"), dialog).activated.connect(dialog.accept)
    editor.setFocus()
    editor.selectAll()
    is_accepted = dialog.exec()
    dialog.deleteLater()
    return editor.toPlainText().splitlines() if is_accepted else None


class _CancelledError(Exception):
    """Raised by the progress callback to abort a cancelled task."""


class ProgressTaskRunner(TaskRunner):
    """Runs one task at a time, with a progress dialog that has a Cancel button."""

    def __init__(self, window: QWidget, modal: bool = True) -> None:
        super().__init__(window)
        self._window, self._modal = window, modal
        self._cancel_event = threading.Event()

    def start[R](
        self,
        title: str,
        task: Callable[[ProgressCallback], R],
        on_success: Callable[[R], object],
        on_abort: Callable[[], object] = lambda: None,
    ) -> None:
        """Run `task` with a progress callback, in a dialog named `title`.

        Pass the result to `on_success`; show an exception in a message box. Call `on_abort`
        after an exception or a cancellation.
        """
        self._cancel_event = cancel_event = threading.Event()
        latest_progress = [(title, 0, 0)]
        dialog = QProgressDialog(
            f"{title}…", "Cancel", 0, 0, self._window, minimumDuration=400, autoReset=False
        )
        label = create_plain_label(dialog.labelText())
        label.setAlignment(CENTRE)
        dialog.setLabel(label)
        dialog.setWindowTitle(title)
        title_width = dialog.fontMetrics().horizontalAdvance(title) + TITLE_BUTTONS_WIDTH
        dialog.setMinimumWidth(max(title_width, MIN_PROGRESS_WIDTH))
        if self._modal:
            dialog.setWindowModality(Qt.WindowModality.WindowModal)
        else:
            dialog.setAttribute(Qt.WidgetAttribute.WA_ShowWithoutActivating)
        dialog.canceled.connect(cancel_event.set)

        def report_progress(stage: str, completed: int, total: int) -> None:
            latest_progress[0] = stage, completed, total
            if cancel_event.is_set():
                raise _CancelledError

        def update_dialog() -> None:
            stage, completed, total = latest_progress[0]
            dialog.setLabelText(f"{stage}…")
            dialog.setMaximum(total)
            dialog.setValue(completed)

        timer = QTimer(dialog, interval=100)
        timer.timeout.connect(update_dialog)
        timer.start()

        def close_dialog() -> None:
            timer.stop()
            dialog.reset()
            dialog.hide()
            dialog.deleteLater()

        def handle_success(result: R) -> None:
            close_dialog()
            on_success(result)

        def handle_error(error: Exception) -> None:
            close_dialog()
            if not isinstance(error, _CancelledError):
                show_errors(self._window, format_error_with_path(error))
            on_abort()

        self.run(lambda: task(report_progress), handle_success, handle_error)

    def wait_for_tasks(self) -> None:
        """Cancel the current task, and block until it exits."""
        self._cancel_event.set()
        super().wait_for_tasks()
