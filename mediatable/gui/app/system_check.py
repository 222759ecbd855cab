"""Detection of missing Linux system libraries, on which Qt would abort without a useful message."""

import ctypes
import os
import sys

from mediatable.errors import MediaTableError

# Shared library -> (Debian and Ubuntu package, Fedora package).
REQUIRED_LIBRARIES = {
    "libEGL.so.1": ("libegl1", "libglvnd-egl"),
    "libGL.so.1": ("libgl1", "libglvnd-glx"),
    "libdbus-1.so.3": ("libdbus-1-3", "dbus-libs"),
    "libfontconfig.so.1": ("libfontconfig1", "fontconfig"),
    "libglib-2.0.so.0": ("libglib2.0-0", "glib2"),
    "libxkbcommon.so.0": ("libxkbcommon0", "libxkbcommon"),
}
X11_LIBRARIES = {
    "libX11-xcb.so.1": ("libx11-xcb1", "libX11-xcb"),
    "libxcb-cursor.so.0": ("libxcb-cursor0", "xcb-util-cursor"),
    "libxcb-icccm.so.4": ("libxcb-icccm4", "xcb-util-wm"),
    "libxcb-image.so.0": ("libxcb-image0", "xcb-util-image"),
    "libxcb-keysyms.so.1": ("libxcb-keysyms1", "xcb-util-keysyms"),
    "libxcb-randr.so.0": ("libxcb-randr0", "libxcb"),
    "libxcb-render-util.so.0": ("libxcb-render-util0", "xcb-util-renderutil"),
    "libxcb-shape.so.0": ("libxcb-shape0", "libxcb"),
    "libxcb-sync.so.1": ("libxcb-sync1", "libxcb"),
    "libxcb-xfixes.so.0": ("libxcb-xfixes0", "libxcb"),
    "libxcb-xkb.so.1": ("libxcb-xkb1", "libxcb"),
    "libxkbcommon-x11.so.0": ("libxkbcommon-x11-0", "libxkbcommon-x11"),
}
NO_DISPLAY_MESSAGE = (
    "There is no display to open the window on. `mediatable score` works without one."
)


def _can_load_library(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def check_system(needs_display: bool = True) -> None:
    """Raise MediaTableError on Linux if Qt's system libraries are missing, naming the packages.

    With `needs_display`, also check the X11 libraries and DISPLAY.
    """
    if sys.platform != "linux":
        return
    platform = os.environ.get("QT_QPA_PLATFORM") or (
        "wayland" if os.environ.get("WAYLAND_DISPLAY") else "xcb"
    )
    uses_x11 = needs_display and platform == "xcb"
    required_libraries = REQUIRED_LIBRARIES | X11_LIBRARIES if uses_x11 else REQUIRED_LIBRARIES
    error_messages = [NO_DISPLAY_MESSAGE] if uses_x11 and not os.environ.get("DISPLAY") else []
    if missing_packages := [
        packages
        for library, packages in required_libraries.items()
        if not _can_load_library(library)
    ]:
        debian_packages, fedora_packages = (
            " ".join(dict.fromkeys(names)) for names in zip(*missing_packages, strict=True)
        )
        error_messages.append(
            "The window needs system libraries that are not installed.\n"
            f"  Debian, Ubuntu:  sudo apt install {debian_packages}\n"
            f"  Fedora:          sudo dnf install {fedora_packages}"
        )
    if error_messages:
        raise MediaTableError("\n".join(error_messages))
