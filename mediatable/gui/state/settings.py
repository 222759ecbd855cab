"""Persistent window settings that are independent of any library."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import platformdirs

from mediatable.library.service import LIBRARY_SUFFIX
from mediatable.utils.files import write_atomically

MAX_RECENT_LIBRARIES = 8


def get_default_library_path() -> Path:
    """Return the path of the default library, creating its parent directory."""
    return (
        platformdirs.user_data_path("mediatable", False, ensure_exists=True)
        / f"Library{LIBRARY_SUFFIX}"
    )


class Settings(dict[str, Any]):
    """The contents of window.json; empty if that file is missing or invalid."""

    def __init__(self) -> None:
        self._path = platformdirs.user_config_path("mediatable", False) / "window.json"
        with suppress(OSError, ValueError, TypeError):
            self.update(json.loads(self._path.read_bytes()))

    def save(self) -> None:
        """Write window.json atomically."""
        # Failing to save the layout does not justify an error dialog.
        with suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with write_atomically(self._path) as temporary_path:
                temporary_path.write_text(json.dumps(self, indent=1))

    @property
    def recent_libraries(self) -> list[Path]:
        return [Path(path) for path in self.get("recent", [])]

    def add_recent_library(self, library_path: Path) -> None:
        """Move `library_path` to the front of the recent libraries, and save."""
        self["recent"] = list(map(str, dict.fromkeys([library_path, *self.recent_libraries])))[
            :MAX_RECENT_LIBRARIES
        ]
        self.save()
