"""Installation of a launcher in the desktop's applications menu."""

import os
import plistlib
import re
import shlex
import shutil
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import platformdirs
from PySide6.QtCore import QSize
from PySide6.QtGui import QImageReader

from mediatable.errors import MediaTableError

ICON_PATH = str(files("mediatable.assets") / "icon.svg")
APPLICATION_ID = "mediatable"
LAUNCH_ARGUMENTS = ["-P", "-m", "mediatable", "open"]
CREATE_SHORTCUT_SCRIPT = """
$link = (New-Object -ComObject WScript.Shell).CreateShortcut($env:LINK)
$link.TargetPath = $env:TARGET; $link.Arguments = $env:ARGUMENTS; $link.IconLocation = $env:ICON
$link.Save()
"""


def install_launcher() -> Path:
    """Install a launcher for this installation, and return its path.

    Deleting that file or directory uninstalls it.
    """
    return {"win32": _install_windows_shortcut, "darwin": _install_macos_bundle}.get(
        sys.platform, _install_xdg_entry
    )()


def _install_xdg_entry() -> Path:
    def quote_argument(argument: str) -> str:
        """Escape `argument` twice, as the specification requires: as an argument and as a value."""
        escaped = re.sub(r'(["`$\\])', r"\\\1", argument)
        return '"' + escaped.replace("\\", "\\\\").replace("%", "%%") + '"'

    data_directory = platformdirs.user_data_path("mediatable", False, ensure_exists=True)
    properties = {
        "Type": "Application",
        "Name": "MediaTable",
        "Comment": "Score, sort and categorize pictures",
        "Exec": " ".join([quote_argument(sys.executable), *LAUNCH_ARGUMENTS, "%F"]),
        "Icon": str(shutil.copyfile(ICON_PATH, data_directory / "icon.svg")).replace("\\", "\\\\"),
        "Categories": "Graphics;Photography;",
        "StartupWMClass": "MediaTable",
    }
    entry_path = platformdirs.user_data_path("applications") / f"{APPLICATION_ID}.desktop"
    lines = ["[Desktop Entry]", *(f"{key}={value}" for key, value in properties.items()), ""]
    _write_file(entry_path, os.fsencode("\n".join(lines)))
    return entry_path


def _install_macos_bundle() -> Path:
    contents_directory = Path.home() / "Applications" / "MediaTable.app" / "Contents"
    properties = {
        "CFBundleName": "MediaTable",
        "CFBundleIdentifier": f"local.{APPLICATION_ID}",
        "CFBundlePackageType": "APPL",
        "CFBundleExecutable": "MediaTable",
        "CFBundleIconFile": "icon.icns",
    }
    _write_file(contents_directory / "Info.plist", plistlib.dumps(properties))
    script = f"#!/bin/sh\nexec {shlex.join([sys.executable, *LAUNCH_ARGUMENTS])}\n"
    _write_file(contents_directory / "MacOS" / "MediaTable", os.fsencode(script)).chmod(0o755)
    _render_icon(contents_directory / "Resources" / "icon.icns", 512)
    return contents_directory.parent


def _install_windows_shortcut() -> Path:
    shortcut_path = Path(
        os.environ["APPDATA"], "Microsoft/Windows/Start Menu/Programs/MediaTable.lnk"
    )
    environment = {
        "LINK": str(shortcut_path),
        "TARGET": str(Path(sys.executable).with_name("pythonw.exe")),
        "ARGUMENTS": " ".join(LAUNCH_ARGUMENTS),
        "ICON": str(
            _render_icon(platformdirs.user_data_path("mediatable", False) / "icon.ico", 256)
        ),
    }
    command = ["powershell", "-NoProfile", "-NonInteractive", "-Command", CREATE_SHORTCUT_SCRIPT]
    result = subprocess.run(command, env=os.environ | environment, capture_output=True)
    if result.returncode or not shortcut_path.exists():
        raise MediaTableError(
            f"PowerShell could not create {shortcut_path} (exit code {result.returncode})."
        )
    return shortcut_path


def _write_file(path: Path, content: bytes) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def _render_icon(path: Path, size_pixels: int) -> Path:
    """Render the SVG icon to `path` as a square of `size_pixels`, and return `path`."""
    reader = QImageReader(ICON_PATH)
    reader.setScaledSize(QSize(size_pixels, size_pixels))
    path.parent.mkdir(parents=True, exist_ok=True)
    if not reader.read().save(str(path)):
        raise MediaTableError(f"The icon could not be written to {path}.")
    return path
