"""Quantising a network's weights to int8, with a cache on disk."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from mediatable.utils.arrays import Floats, Int8s
from mediatable.utils.files import write_atomically

MAX_CODE = 63
"""Seven bits: processors without VNNI add two products in 16 bits, which eight would overflow."""

type Tensors = dict[str, NDArray[Any]]


def quantize_weights(weight: Floats) -> tuple[Int8s, Floats]:
    """Quantise `weight` (outputs, inputs) to (inputs, outputs) int8 codes and (outputs,) scales."""
    scales = np.maximum(np.abs(weight).max(axis=1), 1e-12) / MAX_CODE
    return np.ascontiguousarray(np.rint(weight / scales[:, None]).astype(np.int8).T), scales


def load_quantized_tensors(source_path: Path, names: Sequence[str], cache_path: Path) -> Tensors:
    """Return `NAME:codes` and `NAME:scales` for each of `names` in the file `source_path`.

    They are read from `cache_path` if it is intact and current, and else computed and saved there
    if possible.
    """
    if not names:
        return {}
    status = source_path.stat()
    cache_key = json.dumps([MAX_CODE, status.st_size, status.st_mtime_ns, *names])
    # numpy raises TypeError or AttributeError if a damaged header names a dtype that it lacks.
    with (
        suppress(OSError, SafetensorError, TypeError, AttributeError),
        safe_open(cache_path, "numpy") as cache_file,
    ):
        tensors: Tensors = {name: cache_file.get_tensor(name) for name in cache_file.offset_keys()}
        if cache_file.metadata() == _compute_metadata(cache_key, tensors):
            return tensors
    tensors = {}
    with safe_open(source_path, "numpy") as source_file:
        for name in names:
            weight = source_file.get_tensor(name)
            tensors[f"{name}:codes"], tensors[f"{name}:scales"] = quantize_weights(
                weight.reshape(len(weight), -1)
            )
    with suppress(OSError, SafetensorError), write_atomically(cache_path) as temporary_path:
        save_file(tensors, temporary_path, _compute_metadata(cache_key, tensors))
    return tensors


def _compute_metadata(cache_key: str, tensors: Tensors) -> dict[str, str]:
    """Return the header of a cache file: a checksum of `cache_key` and all of `tensors`."""
    digest = xxhash.xxh3_128(cache_key.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {tensor.shape}".encode())
        digest.update(tensor.data)
    return {"checksum": digest.hexdigest()}
