"""Path conversion, text files and atomic writes."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import webencodings

from mediatable.errors import MediaTableError

type AnyPath = str | bytes | os.PathLike[str]

MAX_TEXT_BYTES = 1 << 30


def as_path(path: AnyPath) -> Path:
    """Convert `path`, which may be bytes, to a `Path`."""
    return Path(os.fsdecode(path))


def iterate_paths(paths: AnyPath | Iterable[AnyPath]) -> Iterable[AnyPath]:
    """Return `paths` as an iterable, wrapping a single path in a list."""
    return [paths] if isinstance(paths, str | bytes | os.PathLike) else paths


def decode_for_display(text: bytes) -> str:
    """Decode `text`, a path or label, as UTF-8 with U+FFFD in place of invalid bytes."""
    return text.decode(errors="replace")


@contextmanager
def write_atomically(target: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `target` if the block raises no exception."""
    if target.exists() and not target.is_file():  # A pipe or device is written to, not replaced.
        yield target
        return
    target = target.resolve()
    temporary_path = target.with_name(f".mediatable-{secrets.token_hex(6)}.part")
    try:
        yield temporary_path
        if target.exists():
            shutil.copymode(target, temporary_path)
        temporary_path.replace(target)
    except OSError as error:
        if error.filename == str(temporary_path):
            error.filename = str(target)
        raise
    finally:
        temporary_path.unlink(missing_ok=True)


@contextmanager
def open_text_output(target: Path) -> Iterator[TextIO]:
    """Open `target` for an atomic write of UTF-8 text.

    Raises MediaTableError if it is a binary file, such as a picture or library named by mistake.
    """
    if target.is_file():
        with target.open("rb") as existing_file:
            if b"\0" in existing_file.read(4096):
                raise MediaTableError(
                    f"{target} exists and is not a text file. Choose another name."
                )
    with (
        write_atomically(target) as temporary_path,
        temporary_path.open("w", encoding="utf-8", errors="surrogateescape", newline="") as stream,
    ):
        yield stream


def read_text(path: Path, encoding: str = "utf-8", errors: str = "strict") -> str:
    """Return the text of `path`. A byte order mark takes precedence over `encoding`.

    `errors` names the codec error handler.
    """
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise MediaTableError(f"{path} is larger than 1 GB.")
    try:
        text, _ = webencodings.decode(path.read_bytes(), encoding, errors=errors)
    except LookupError as error:
        raise MediaTableError(f"“{encoding}” is not a known encoding.") from error
    except UnicodeError as error:
        raise MediaTableError(
            f"{path} is not text in the {encoding} encoding. "
            "Save it as UTF-8 (“CSV UTF-8” in Excel)."
        ) from error
    return text


def clamp_time(nanoseconds: int) -> int:
    """Clamp a file time to 64 bits of `nanoseconds`, which file systems can exceed."""
    return max(-(1 << 63), min(nanoseconds, (1 << 63) - 1))


def read_file_stamp(path: bytes) -> tuple[int, int] | None:
    """Return the size and modification time of `path`, or None if it cannot be read."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size, clamp_time(status.st_mtime_ns)
