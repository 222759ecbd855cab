"""The query editor with completion, and the label that displays query errors."""

import html
import re

from PySide6.QtCore import QEvent, QStringListModel, Qt, QTimer, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QCompleter, QLabel, QLineEdit

from mediatable.gui.state.view_state import ViewState
from mediatable.gui.widgets.theme import get_theme
from mediatable.library.query.lexer import MAX_QUERY_LENGTH, QueryError
from mediatable.library.query.parser import get_completions

DEBOUNCE_MILLISECONDS = 180
LAST_TOKEN_PATTERN = re.compile(r'[^\s()<>="]*(?:"[^"]*)?$')
ERROR_CONTEXT_LENGTH = 40


class QueryBox(QLineEdit):
    """Applies its text as the query after a debounce delay. Emits `finished` on Enter."""

    finished = Signal()

    def __init__(self, view_state: ViewState) -> None:
        super().__init__()
        self._view_state = view_state
        self._completion_model = QStringListModel(self)
        self._completer = QCompleter(self._completion_model, self)
        self._completer.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
        self._completer.setWidget(self)
        self._completer.activated.connect(self._insert_completion)
        self._debounce_timer = QTimer(self, singleShot=True, interval=DEBOUNCE_MILLISECONDS)
        self._debounce_timer.timeout.connect(self._apply_query)
        self.setAccessibleName("Filter")
        self.setPlaceholderText("Filter:  dog > 0.6 and not bucket:pets and date >= 2020")
        self.setClearButtonEnabled(True)
        self.setMaxLength(MAX_QUERY_LENGTH + 1)
        self.setTextMargins(4, 2, 4, 2)
        self.setAcceptDrops(False)
        self.textEdited.connect(self._handle_edit)
        view_state.query_changed.connect(self._sync_text)

    def _sync_text(self) -> None:
        if self.text() != self._view_state.query and not self._debounce_timer.isActive():
            self.setText(self._view_state.query)

    def _apply_query(self) -> None:
        self._debounce_timer.stop()
        if self.text() != self._view_state.query:
            self._view_state.set_query(query=self.text())

    def _get_completion_prefix(self) -> str:
        """Return the partial token before the cursor, including an unclosed quoted string."""
        text_before = self.text()[: self.cursorPosition()]
        inside_quotes = text_before.count('"') % 2
        match = LAST_TOKEN_PATTERN.search(
            text_before if inside_quotes else text_before.rpartition('"')[2]
        )
        return match[0] if match else ""

    def _handle_edit(self) -> None:
        """Restart the debounce timer, and update the completion popup."""
        self._debounce_timer.start()
        prefix, popup = self._get_completion_prefix(), self._completer.popup()
        self._completion_model.setStringList(get_completions(self._view_state.table))
        self._completer.setCompletionPrefix(prefix)
        if prefix and self._completer.completionCount() > (
            self._completer.currentCompletion() == prefix
        ):
            rect = self.cursorRect()
            rect.setWidth(220)
            self._completer.complete(rect)
        elif popup:
            popup.hide()

    def _insert_completion(self, completion: str) -> None:
        """Replace the partial token before the cursor with `completion`."""
        length = len(self._get_completion_prefix())
        self.setSelection(self.cursorPosition() - length, length)
        self.insert(completion if completion.endswith(":") else f"{completion} ")

    def keyPressEvent(self, event: QKeyEvent) -> None:
        popup, is_enter = (
            self._completer.popup(),
            event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter),
        )
        if popup and popup.isVisible() and (is_enter or event.key() == Qt.Key.Key_Tab):
            index = popup.currentIndex()
            popup.hide()
            if index.isValid() or not is_enter:
                self._insert_completion(index.data() or self._completer.currentCompletion())
                return
        if is_enter:
            self._apply_query()
            self.finished.emit()
        else:
            super().keyPressEvent(event)

    def focusNextPrevChild(self, forward: bool) -> bool:
        """Keep the focus while the completion popup is open, so that Tab completes."""
        popup = self._completer.popup()
        return not (popup and popup.isVisible()) and super().focusNextPrevChild(forward)


class QueryErrorLabel(QLabel):
    """Displays the query's error, and highlights its span. Hidden if there is no error."""

    def __init__(self, view_state: ViewState) -> None:
        super().__init__(textFormat=Qt.TextFormat.RichText, wordWrap=True)
        self._view_state = view_state
        self.setContentsMargins(12, 0, 12, 6)
        self.hide()
        view_state.results_changed.connect(self._update_error)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange and not self.isHidden():
            self._update_error()
        super().changeEvent(event)

    def _update_error(self) -> None:
        error, colour = self._view_state.error, get_theme(self).warning.name()
        self.setVisible(error is not None)

        def format_warning(text: str) -> str:
            return f"<span style='color: {colour}'>{html.escape(text)}</span>"

        if isinstance(error, QueryError):
            query = error.query + " "
            parts = (
                query[max(error.start - ERROR_CONTEXT_LENGTH, 0) : error.start],
                query[error.start : error.end][:ERROR_CONTEXT_LENGTH],
                query[error.end :][:ERROR_CONTEXT_LENGTH],
            )
            text_before, error_text, text_after = (
                html.escape(part).replace(" ", "&nbsp;") for part in parts
            )
            style = f"background: {colour}; color: {get_theme(self).base.name()}"
            highlighted_query = (
                f"{text_before}<span style='{style}'>{error_text}</span>{text_after}"
            )
            self.setText(f"{highlighted_query} &nbsp; {format_warning(error.reason)}")
        elif error:
            self.setText(format_warning(str(error)))
