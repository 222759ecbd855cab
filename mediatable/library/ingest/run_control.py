"""The state that the scan thread and the scoring thread share."""

import logging
import threading

from mediatable.errors import format_error_with_path

logger = logging.getLogger(__name__)


class RunControl:
    """Pausing and closing. `changed` guards these fields and both threads' own.

    It is never held across a database transaction, so the window may take it.
    """

    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.is_paused = self.is_closed = False
        self.error_message = ""
        """Why the work is paused, unless the user paused it."""

    def set_paused(self, is_paused: bool) -> None:
        """Pause or resume the work, and clear `error_message`."""
        with self.changed:
            self.is_paused, self.error_message = is_paused, ""
            self.changed.notify_all()

    def fail(self, error: Exception) -> None:
        """Pause the work because of `error`."""
        with self.changed:
            if not self.is_closed:
                logger.error("The import was paused by an error", exc_info=error)
            self.is_paused, self.error_message = True, format_error_with_path(error)

    def close(self) -> None:
        """Make both threads exit."""
        with self.changed:
            self.is_closed = True
            self.changed.notify_all()
