"""The status bar: row counts, notifications and import progress."""

import math
from collections.abc import Callable

import numpy as np
from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QMenu, QProgressBar, QPushButton, QStatusBar, QWidget

from mediatable.concepts.registry import DEFAULT_MODEL
from mediatable.concepts.weights import MOBILENET
from mediatable.gui.dialogs.common import show_errors
from mediatable.gui.state.view_state import ViewState
from mediatable.gui.widgets.controls import ElidedLabel
from mediatable.gui.widgets.drawing import (
    ELIDE,
    create_plain_label,
    escape_menu_text,
    format_plain_tooltip,
)
from mediatable.library.entities.models import get_active_model
from mediatable.library.service import ImportStatus
from mediatable.sources.web.throttle import get_pause_seconds
from mediatable.utils.files import decode_for_display
from mediatable.utils.formatting import format_count, format_duration, format_file_size

NOTIFICATION_MILLISECONDS = 6000


class StatusBar(QStatusBar):
    """The status bar. `fill_model_menu` populates the model button's menu when it opens."""

    def __init__(self, view_state: ViewState, fill_model_menu: Callable[[QMenu], None]) -> None:
        super().__init__(sizeGripEnabled=False)
        self._view_state, self._session = view_state, view_state.session
        self._displayed_state: object = None
        self.count_label, self.activity_label = create_plain_label(), create_plain_label()
        self.notification_label = ElidedLabel()
        self.model_button, self.sharpen_button, model_menu = (
            QPushButton(flat=True),
            QPushButton(),
            QMenu(self),
        )
        model_menu.aboutToShow.connect(lambda: fill_model_menu(model_menu))
        self.model_button.setMenu(model_menu)
        self.model_button.setToolTip("The model whose scores are shown")
        self.sharpen_button.setToolTip(
            "Score again with sharp, a small network that is far more accurate"
        )
        for button in (self.model_button, self.sharpen_button):
            button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.progress_bar = QProgressBar(textVisible=False)
        self.progress_bar.setFixedSize(130, 10)
        self.skipped_button, self.pause_button, self.cancel_button = (
            QPushButton(flat=True),
            QPushButton(),
            QPushButton("Cancel"),
        )
        self.count_label.setContentsMargins(8, 0, 12, 0)
        self.notification_label.setEnabled(False)
        self.addPermanentWidget(self.count_label)
        self.addPermanentWidget(self.notification_label, 1)
        widgets: tuple[QWidget, ...] = (
            self.skipped_button,
            self.activity_label,
            self.progress_bar,
            self.pause_button,
            self.cancel_button,
            self.sharpen_button,
            self.model_button,
        )
        for widget in widgets:
            self.addPermanentWidget(widget)
        self.setMinimumHeight(self.cancel_button.sizeHint().height() + 6)
        self._notification_timer = QTimer(self, singleShot=True, interval=NOTIFICATION_MILLISECONDS)
        self._notification_timer.timeout.connect(self.notification_label.clear)
        self.pause_button.clicked.connect(self.toggle_pause)
        self.cancel_button.clicked.connect(lambda: self._session.service.imports.cancel())
        self.skipped_button.clicked.connect(self.show_skipped)
        view_state.results_changed.connect(self._update_counts)
        view_state.selection.changed.connect(self._update_counts)
        self._session.polled.connect(self._update_import_status)
        self._session.notified.connect(self.show_notification)

    def show_notification(self, text: str) -> None:
        """Display `text` for `NOTIFICATION_MILLISECONDS`."""
        self.notification_label.setText(text)
        self._notification_timer.start()

    def toggle_pause(self) -> None:
        """Pause a running import; otherwise resume."""
        imports = self._session.service.imports
        if imports.status.is_busy and not imports.status.is_paused:
            imports.pause()
        else:
            self._session.submit(lambda service: service.imports.resume())

    def show_skipped(self) -> None:
        """Open a message box that lists the skipped files and the reasons."""
        statistics = self._session.service.imports.statistics
        reasons = {**statistics.errors, **statistics.skipped_files.examples}
        lines = [f"{decode_for_display(path)}: {reason}" for path, reason in reasons.items()]
        show_errors(self, f"{self._get_skipped_count():,} skipped. The details say why.", lines)

    def _get_skipped_count(self) -> int:
        statistics = self._session.service.imports.statistics
        return len(statistics.errors) + statistics.skipped_files.count

    def _update_counts(self) -> None:
        selected_count = int(np.count_nonzero(self._view_state.selection.mask))
        self.count_label.setText(
            format_count(len(self._view_state.order), "picture")
            + (f"  ·  {selected_count:,} selected" if selected_count else "")
        )

    def _update_import_status(self) -> None:
        """Update the widgets if the import's state has changed."""
        session, imports = self._session, self._session.service.imports
        status = imports.status
        pause_seconds = math.ceil(get_pause_seconds()) if status.is_scanning else 0
        skipped_count = self._get_skipped_count()
        state = status, session.table, imports.is_model_ready, skipped_count, pause_seconds
        error_message = status.error_message
        if state == self._displayed_state:
            return
        self._displayed_state, model = state, get_active_model(session.table)
        pending_count = 0 if status.is_busy else imports.count_pending(session.table)
        text = error_message or (
            self._format_progress(status, pause_seconds)
            if status.is_busy
            else f"{pending_count:,} not scored"
            if pending_count
            else ""
        )
        self.activity_label.setText(self.fontMetrics().elidedText(text, ELIDE.ElideMiddle, 560))
        self.activity_label.setToolTip(format_plain_tooltip(error_message))
        self.progress_bar.setVisible(status.is_busy)
        # `setValue` calls `repaint`, which would paint all of the window's dirty regions at once.
        self.progress_bar.setUpdatesEnabled(False)
        self.progress_bar.setRange(0, max(status.done_count + status.remaining_count, 1))
        self.progress_bar.setValue(status.done_count)
        self.progress_bar.setUpdatesEnabled(True)
        self.pause_button.setText("Pause" if status.is_busy and not status.is_paused else "Resume")
        self.pause_button.setVisible(bool(status.is_busy or pending_count or error_message))
        self.cancel_button.setVisible(status.is_busy)
        self.skipped_button.setText(f"{skipped_count:,} skipped")
        self.skipped_button.setVisible(bool(skipped_count))
        self.model_button.setText(f"Model: {escape_menu_text(model.name)}" if model else "Model")
        self.sharpen_button.setVisible(bool(model and model.source == DEFAULT_MODEL))
        if not (status.is_busy and self.sharpen_button.text()):  # This reads the file system.
            size_note = f" ({format_file_size(MOBILENET.missing_bytes)} download)" * bool(
                MOBILENET.missing_files
            )
            self.sharpen_button.setText(f" Get sharper scores{size_note} ")

    def _format_progress(self, status: ImportStatus, pause_seconds: int) -> str:
        """Return the progress text for `status`. `pause_seconds` is the downloads' pause, or 0."""
        total_count = status.done_count + status.remaining_count
        counts = f"{status.done_count:,} of {total_count:,}{'+' if status.is_scanning else ''}"
        if (scoring_pass := status.scoring_pass) and scoring_pass.is_preview:
            counts += " from previews"
        elif scoring_pass and scoring_pass.model.source != DEFAULT_MODEL:
            counts += f" with {scoring_pass.model.name}"
        if status.is_paused:
            return f"Paused at {counts}"
        if pause_seconds:
            duration = format_duration(pause_seconds)
            return f"The server is limiting downloads (HTTP 429). Resuming in {duration}"
        if not status.remaining_count:
            return "Looking for pictures…"
        if not self._session.service.imports.is_model_ready:
            return "Preparing the model, which is slow only the first time…"
        if not status.rate:
            return f"Scoring {counts}"
        remaining_time = format_duration(status.remaining_count / status.rate)
        return f"Scoring {counts}  ·  {status.rate:,.0f} a second  ·  {remaining_time} left"
