"""The record, in a sidecar, of the file for which MediaTable added keywords."""

import os
from contextlib import suppress
from typing import NamedTuple, Self

from mediatable.media.fingerprint import compute_fingerprint
from mediatable.utils.files import clamp_time, read_file_stamp


class FileIdentity(NamedTuple):
    """A picture file's `size` in bytes, `modified` time in nanoseconds, and `fingerprint`."""

    size: int
    modified: int
    fingerprint: int
    taken: int = 0
    """The capture time in seconds, which survives edits. 0 if it identifies no single picture."""

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """Parse `text`, a result of `to_text`. Return None if it is invalid."""
        with suppress(ValueError):
            size, modified, fingerprint, taken = map(int, text.split())
            return cls(size, modified, fingerprint, taken)
        return None

    @classmethod
    def read(cls, path: bytes) -> Self:
        """Return the identity of the file at `path`, without a capture time."""
        with open(path, "rb") as file:
            status = os.fstat(file.fileno())
            return cls(status.st_size, clamp_time(status.st_mtime_ns), compute_fingerprint(file))

    def to_text(self) -> str:
        """Serialize as four decimal integers."""
        return f"{self.size} {self.modified} {self.fingerprint} {self.taken}"

    def matches_file(self, path: bytes, taken: float = 0) -> bool:
        """Return whether `path`, whose capture time is `taken`, holds this picture."""
        if self.taken and self.taken == taken:
            return True
        if read_file_stamp(path) == (self.size, self.modified):
            return True
        with suppress(OSError):
            if os.path.getsize(path) == self.size:
                with open(path, "rb") as file:
                    return compute_fingerprint(file) == self.fingerprint
        return False
