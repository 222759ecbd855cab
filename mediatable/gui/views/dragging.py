"""Dragging the selected pictures to a bucket or to another program."""

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QDrag, QImage, QPixmap
from PySide6.QtWidgets import QWidget

from mediatable.errors import MediaTableError, format_error_with_path
from mediatable.gui.state.task_runner import run_without_blocking
from mediatable.gui.state.view_state import ViewState
from mediatable.gui.widgets.mime_data import (
    MAX_FILE_URL_COUNT,
    RowMimeData,
    format_missing_files,
    set_file_urls,
)
from mediatable.library.service.file_paths import find_picture_files

ICON_SIZE = 56


def drag_selection(source: QWidget, view_state: ViewState, icon: QImage | str | None) -> None:
    """Drag the selected rows and their files from `source`, until they are dropped."""
    session, rows = view_state.session, view_state.selection.get_rows()
    mime_data = RowMimeData(rows)
    if len(rows) > MAX_FILE_URL_COUNT:
        message = f"More than {MAX_FILE_URL_COUNT:,} pictures can be dropped only on a bucket."
    else:
        try:
            paths, missing_count = run_without_blocking(
                lambda: find_picture_files(session.service.pictures, rows)
            )
        except (MediaTableError, OSError) as error:
            message = f"The files could not be verified: {format_error_with_path(error)}"
        else:
            set_file_urls(mime_data, paths)
            message = format_missing_files(missing_count)
    if message:
        session.notified.emit(message)
    drag = QDrag(source)
    drag.setMimeData(mime_data)
    if isinstance(icon, QImage):
        icon = icon.scaled(ICON_SIZE, ICON_SIZE, Qt.AspectRatioMode.KeepAspectRatio)
        drag.setPixmap(QPixmap.fromImage(icon))
        drag.setHotSpot(QPoint(-8, -8))
    drag.exec(Qt.DropAction.CopyAction)  # The only action offered, so no target moves a file.
