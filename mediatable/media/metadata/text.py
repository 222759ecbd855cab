"""Decoding and normalizing the text of metadata."""

import re

MAX_TEXT_LENGTH = 300
INVALID_CHARACTER_PATTERN = re.compile(r"[\0-\x1f\ud800-\udfff\ufffe\uffff]")


def clean_text(text: object, max_length: int = MAX_TEXT_LENGTH) -> str:
    """Return `text` as one line of at most `max_length` characters valid in XML and UTF-8."""
    return " ".join(INVALID_CHARACTER_PATTERN.sub(" ", str(text)).split())[:max_length]


def decode_text(data: bytes) -> str:
    """Decode `data`, whose format declares no encoding, up to its terminator.

    It is UTF-16 after a byte order mark, UTF-8 if it is valid as that, and otherwise Windows-1252.
    """
    if data.startswith((b"\xfe\xff", b"\xff\xfe")):
        return data.decode("utf-16", "ignore").partition("\0")[0]
    data = data.partition(b"\0")[0]
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        # A field's length limit can truncate the last character of a UTF-8 text.
        if error.reason == "unexpected end of data" and not data[: error.start].isascii():
            return data[: error.start].decode()
        return data.decode("cp1252", "replace")


def decode_windows_text(data: bytes) -> str:
    """Decode `data`, which is little-endian UTF-16, up to its terminator."""
    return data.decode("utf-16-le", "ignore").partition("\0")[0]
