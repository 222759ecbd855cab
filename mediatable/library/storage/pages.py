"""The stored encoding of one page of a numeric column."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mediatable.library.storage.schema import PAGE_SIZE, get_dtype, make_blank_column

INDEX_DTYPE = np.dtype("<u2")


def encode_page(key: str, cells: NDArray[Any]) -> bytes:
    """Encode `PAGE_SIZE` `cells` of the column `key`.

    A blank page is empty. A boolean page is the indices of its true cells, if that is shorter.
    """
    if cells.dtype == bool and np.count_nonzero(cells) * INDEX_DTYPE.itemsize < PAGE_SIZE:
        return np.flatnonzero(cells).astype(INDEX_DTYPE).tobytes()
    blob = cells.tobytes()
    return b"" if blob == make_blank_column(key, PAGE_SIZE).tobytes() else blob


def decode_page(key: str, blob: bytes) -> NDArray[Any]:
    """Decode the `blob` that `encode_page` returned for the column `key`."""
    dtype = get_dtype(key)
    if blob and (dtype.kind != "b" or len(blob) == PAGE_SIZE):
        return np.frombuffer(blob, dtype)
    cells = make_blank_column(key, PAGE_SIZE)
    cells[np.frombuffer(blob, INDEX_DTYPE)] = True
    return cells
