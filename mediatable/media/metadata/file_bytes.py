"""Slicing a file like `bytes`, without reading all of it."""

import io
from typing import BinaryIO

BUFFER_BYTES = 32 << 10
MAX_BLOCK_BYTES = 16 << 20
"""The largest slice that a parser takes, and the most that it decompresses."""


class FileBytes:
    """The content of the seekable `file`. Unlike a memory map, it survives truncation."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._size = file.seek(0, io.SEEK_END)
        self._buffer, self._buffer_start = b"", 0

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, byte_range: slice) -> bytes:
        start, end, _ = byte_range.indices(self._size)
        if start >= end:
            return b""
        if start < self._buffer_start or end > self._buffer_start + len(self._buffer):
            self._file.seek(start)
            self._buffer = self._file.read(max(end - start, BUFFER_BYTES))
            self._buffer_start = start
        return self._buffer[start - self._buffer_start : end - self._buffer_start]


type Bytes = bytes | FileBytes


def get_file_bytes(file: BinaryIO) -> Bytes:
    """Return the content of `file`. That of an unmodified `BytesIO` is not copied."""
    return file.getvalue() if isinstance(file, io.BytesIO) else FileBytes(file)
