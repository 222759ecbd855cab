"""Identifying a file by a hash of its content."""

from collections.abc import Callable
from typing import BinaryIO

import xxhash


def compute_fingerprint(file: BinaryIO, on_progress: Callable[[], None] = lambda: None) -> int:
    """Return a 64-bit digest of all of `file`, calling `on_progress` for each chunk.

    The digest is never 0, which means "unknown".
    """
    file.seek(0)
    digest = xxhash.xxh3_64()
    while chunk := file.read(1 << 18):
        on_progress()
        digest.update(chunk)
    return digest.intdigest() or 1
