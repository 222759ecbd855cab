"""Exceptions whose messages are shown to users, and functions that format them."""

import difflib
import os
from collections.abc import Iterable


class MediaTableError(Exception):
    """An error that the user can correct. Its message is shown without a traceback."""


class DecodeError(MediaTableError):
    """One file cannot be decoded. The message gives the reason without the file's name."""


def format_error(error: BaseException) -> str:
    """Return the message of `error`, without the errno and file name of an `OSError`."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return str(error) or type(error).__name__


def format_error_with_path(error: BaseException) -> str:
    """Return `format_error(error)`, prefixed with the file name if `error` has one."""
    if isinstance(error, OSError) and isinstance(error.filename, str | bytes):
        return f"{os.fsdecode(error.filename)}: {format_error(error)}"
    return format_error(error)


def format_did_you_mean(text: str, choices: Iterable[str]) -> str:
    """Return a sentence to append that suggests the closest of `choices` to `text`, or ""."""
    matches = difflib.get_close_matches(text.lower(), list(choices), 1)
    return f" Did you mean “{matches[0]}”?" if matches else ""
