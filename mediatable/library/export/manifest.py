"""The record, in an output directory, of the files that an export wrote there.

The manifest is a JSON Lines journal. An entry is appended before its file is moved into place, so
an interrupted export leaves no file unrecorded. A path in it is only ever a lookup key for a file
that was listed in the output directory, so a forged entry cannot lead outside.
"""

import json
import os
import secrets
import stat
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TextIO

from mediatable.errors import MediaTableError
from mediatable.library.ingest.relinking import read_fingerprint
from mediatable.utils.files import read_file_stamp
from mediatable.utils.text import normalize_case

MANIFEST_NAME = ".mediatable-manifest"
TEMPORARY_PREFIX, TEMPORARY_SUFFIX = ".mediatable-export-", ".part"


@dataclass(frozen=True, slots=True)
class ManifestEntry:
    """One exported file and its origin. The field names are the keys stored in the manifest."""

    path: str
    """Relative to the output directory, with a forward slash."""
    fingerprint: int = 0
    """That of the exported file, or 0 for a symbolic link to `source_path`."""
    size: int = 0
    modified: int = 0
    bucket_key: str = ""
    row: int = -1
    token: int = 0
    source_path: str = ""
    source_size: int = -1
    """-1 if the file is known to be outdated."""
    source_modified: int = 0
    seconds: float = 0.0
    orientation: int = 0
    """The one that a sidecar gave the source, or 0."""
    links: bool = False
    """The value of `ExportOptions.links` that it was exported with."""
    ratios: str = ""
    """Those of the split that it is in, as text, or ""."""
    seed: int = 0

    @property
    def split_name(self) -> str:
        return self.path.partition("/")[0] if self.ratios else ""

    @property
    def class_name(self) -> str:
        """Its directory, relative to that of any split."""
        directory = self.path.rpartition("/")[0]
        return directory.partition("/")[2] if self.ratios else directory

    @property
    def is_link(self) -> bool:
        return not self.fingerprint

    def matches_file(self, path: Path, trust_stamp: bool = False) -> bool:
        """Return whether `path` is what was written. `trust_stamp` accepts equal size and time."""
        if self.is_link:
            return path.is_symlink() and path.readlink() == Path(self.source_path)
        status = path.lstat()
        if not stat.S_ISREG(status.st_mode) or status.st_size != self.size:
            return False
        if trust_stamp and read_file_stamp(os.fsencode(path)) == (self.size, self.modified):
            return True
        return read_file_fingerprint(path) == self.fingerprint


_DEFAULT_RECORD = asdict(ManifestEntry(""))


def list_directories(path: str) -> list[str]:
    """Return the directories that lead to the relative file `path`, the outermost first."""
    return [path[:index] for index, character in enumerate(path) if character == "/"]


def read_file_fingerprint(path: Path) -> int:
    """Return the fingerprint of `path`, or 0 if it is a symbolic link or not a readable file."""
    is_regular = path.is_file() and not path.is_symlink()
    return read_fingerprint(os.fsencode(path), lambda: None) if is_regular else 0


class Manifest:
    """The entries that `library_ids` have in the manifest of `output_directory`.

    All are written back under the first of `library_ids`.
    """

    def __init__(self, output_directory: Path, library_ids: Sequence[str]) -> None:
        self._output_directory, self._library_ids = output_directory, library_ids
        self._path = output_directory / MANIFEST_NAME
        self._journal: TextIO | None = None
        self._entries_by_path: dict[str, list[ManifestEntry]] = {}
        if self._path.is_symlink() or (self._path.exists() and not self._path.is_file()):
            raise MediaTableError(f"The manifest {self._path} is not a regular file. Delete it.")
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            for entry in filter(None, map(self._parse_line, file)):
                self._entries_by_path.setdefault(normalize_case(entry.path), []).append(entry)
        directories = {path.rpartition("/")[0] for path in self._entries_by_path}
        self._directory_keys = {key for path in directories for key in list_directories(f"{path}/")}

    def has_directory(self, relative_path: str) -> bool:
        """Return whether any entry is below the directory `relative_path`."""
        return normalize_case(relative_path) in self._directory_keys

    def find_entry(self, relative_path: str) -> ManifestEntry | None:
        """Return the latest entry that matches the existing file `relative_path`, or None."""
        entries = self._entries_by_path.get(normalize_case(relative_path), [])
        path = self._output_directory / relative_path
        return next(
            (entry for entry in entries[::-1] if entry.matches_file(path, len(entries) == 1)), None
        )

    def make_temporary_path(self) -> Path:
        """Return a new hidden path outside the class directories, which `open_journal` deletes."""
        name = f"{TEMPORARY_PREFIX}{secrets.token_hex(8)}{TEMPORARY_SUFFIX}"
        return self._output_directory / name

    @contextmanager
    def open_journal(self) -> Iterator[None]:
        """Allow `append_entry` in the block, and delete all temporary files after it."""
        try:
            # Rewriting drops a truncated last line, and detaches the file from any hard link.
            self.replace_entries(e for entries in self._entries_by_path.values() for e in entries)
            with self._path.open("a", encoding="ascii") as self._journal:
                yield
        finally:
            for path in self._output_directory.glob(f"{TEMPORARY_PREFIX}*{TEMPORARY_SUFFIX}"):
                with suppress(OSError):
                    path.unlink()

    def append_entry(self, entry: ManifestEntry) -> None:
        """Record `entry`, whose file is about to be moved into place."""
        assert self._journal
        self._journal.write(self._format_line(entry))
        self._journal.flush()

    def replace_entries(self, entries: Iterable[ManifestEntry]) -> None:
        """Atomically replace the whole manifest with `entries`."""
        temporary_path = self.make_temporary_path()
        with temporary_path.open("x", encoding="ascii") as file:
            file.writelines(map(self._format_line, entries))
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(self._path)

    def _format_line(self, entry: ManifestEntry) -> str:
        record = {name: getattr(entry, name) for name in _DEFAULT_RECORD}
        return json.dumps({"library": self._library_ids[0]} | record) + "\n"

    def _parse_line(self, line: bytes) -> ManifestEntry | None:
        with suppress(ValueError, KeyError, TypeError, RecursionError):
            record: dict[str, Any] = _DEFAULT_RECORD | json.loads(line)
            if record["library"] in self._library_ids and all(
                type(record[name]) is type(default) for name, default in _DEFAULT_RECORD.items()
            ):
                os.fsencode(record["source_path"])  # Raises for a lone surrogate.
                return ManifestEntry(**{name: record[name] for name in _DEFAULT_RECORD})
        return None


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Exclude other exports from `directory`, where the system can lock a directory."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    descriptor = os.open(directory, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise MediaTableError(f"Another export is writing to {directory}.") from error
        except OSError:  # Some network file systems have no locks.
            pass
        yield
    finally:
        os.close(descriptor)
