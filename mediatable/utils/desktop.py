"""Opening a file in its default application, and revealing it in the file manager.

No command goes through a shell, and every path is absolute, so a file name is never read as an
option or as code.
"""

import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from mediatable.errors import MediaTableError, format_error
from mediatable.utils.files import decode_for_display

LAUNCH_TIMEOUT_SECONDS = 3
"""A launcher that is still running after this long has started its application."""
FILE_MANAGER_REPLY_TIMEOUT_MILLISECONDS = 10_000
MAX_ERROR_BYTES = 400
FILE_MANAGER_SERVICE = "org.freedesktop.FileManager1"


def open_file(path: Path) -> None:
    """Open `path` in its default application, or raise MediaTableError with the reason."""
    path = path.absolute()
    if sys.platform == "win32":
        try:
            os.startfile(path)
        except OSError as error:
            raise MediaTableError(format_error(error)) from error
    else:
        _run_launcher(["open" if sys.platform == "darwin" else "xdg-open", str(path)])


def reveal_file(path: Path) -> bool:
    """Show the directory of `path` in the file manager, and return whether `path` is selected.

    Raises MediaTableError with the reason if no file manager opens.
    """
    path = path.absolute()
    if sys.platform == "win32":
        # Explorer parses its own command line: only the path may be quoted, and a Windows path
        # has no quotes. Its exit code is 1 even on success.
        explorer_path = os.path.join(os.environ["SYSTEMROOT"], "explorer.exe")
        subprocess.Popen(f'"{explorer_path}" /select,"{path}"')
    elif sys.platform == "darwin":
        _run_launcher(["open", "-R", str(path)])
    else:
        try:
            _call_show_items(path)
        except MediaTableError:
            open_file(path.parent)
            return False
    return True


def _call_show_items(path: Path) -> None:
    """Call the freedesktop.org file manager interface. The URI has no comma to split the array."""
    command = [
        "dbus-send",
        "--session",
        "--print-reply",
        f"--reply-timeout={FILE_MANAGER_REPLY_TIMEOUT_MILLISECONDS}",
        f"--dest={FILE_MANAGER_SERVICE}",
        "/org/freedesktop/FileManager1",
        f"{FILE_MANAGER_SERVICE}.ShowItems",
        f"array:string:{path.as_uri()}",
        "string:",
    ]
    _run_launcher(command, timeout_seconds=None)


def _run_launcher(
    command: list[str], timeout_seconds: float | None = LAUNCH_TIMEOUT_SECONDS
) -> None:
    """Start `command`, and raise MediaTableError if it fails within `timeout_seconds`."""
    # Not a pipe: the application inherits it, and may outlive this process.
    with tempfile.TemporaryFile() as error_file:
        try:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=error_file,
                start_new_session=True,
            )
        except OSError as error:
            raise MediaTableError(f"{command[0]} could not start: {format_error(error)}") from error
        reaper = threading.Thread(target=process.wait, daemon=True)
        reaper.start()
        reaper.join(timeout_seconds)
        if process.returncode:
            error_file.seek(max(error_file.seek(0, os.SEEK_END) - MAX_ERROR_BYTES, 0))
            output = decode_for_display(error_file.read()).strip()
            status = f"{command[0]} exited with code {process.returncode}"
            raise MediaTableError(f"{status}: {output}" if output else status)
