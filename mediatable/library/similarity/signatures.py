"""Signature storage: one file for each model beside the library, with a fixed-size entry per row.

The library stores each signature's norm. The norm is committed after the signature is on disk, so
it marks which entries are valid.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mediatable.concepts.registry import ModelInfo
from mediatable.errors import MediaTableError
from mediatable.library.entities.models import get_active_model, get_known_models
from mediatable.library.storage.layout import create_companion_file, get_signatures_directory
from mediatable.library.storage.schema import get_norm_key
from mediatable.library.storage.table import Table
from mediatable.library.storage.transaction import Transaction
from mediatable.utils.arrays import Floats, Int8s, Ints
from mediatable.utils.foreground import FOREGROUND_GATE
from mediatable.utils.parallel import ignore_progress, parallel_map

MAPPED_ROW_COUNT = 16_384
"""Rows memory-mapped at a time, so that a pass over a million signatures leaves none resident."""
PROBED_ROW_COUNT = 64
MIN_COVERAGE = 0.95
"""A usable model has at least this fraction of the signature count of the most complete one."""
NO_SIGNATURES_MESSAGE = (
    "No picture has a signature to compare yet. Let the window finish scoring, "
    "or run mediatable add."
)


def _get_signatures_path(library_path: Path, table: Table, model_id: str) -> Path:
    return get_signatures_directory(library_path) / f"{table.records['id']}-{model_id}.int8"


def _count_entries(path: Path, signature_size: int) -> int:
    return path.stat().st_size // signature_size if path.exists() else 0


class Signatures:
    """A snapshot of the signatures that `model` has computed for the rows of `table`."""

    def __init__(self, library_path: Path, table: Table, model: ModelInfo) -> None:
        self.model, self._path = model, _get_signatures_path(library_path, table, model.id)
        self.size: int = table.records.get(f"signatures/{model.id}", 1)
        """Bytes per signature."""
        self._entry_count = _count_entries(self._path, self.size)
        self.norms: Floats = table[get_norm_key(model.id)].copy()
        """Each row's Euclidean norm, or NaN if the row has no signature."""
        self.norms[self._entry_count :] = np.nan

    @cached_property
    def rows(self) -> Ints:
        """The rows that have a signature."""
        return np.flatnonzero(~np.isnan(self.norms))

    def filter_rows(self, rows: Ints) -> Ints:
        """Return those of `rows` that have a signature."""
        return rows[~np.isnan(self.norms[rows])]

    def _map_rows(self, start: int, stop: int) -> Int8s:
        FOREGROUND_GATE.wait()
        shape = min(stop, self._entry_count) - start, self.size
        return np.asarray(np.memmap(self._path, np.int8, "r", start * self.size, shape))

    def read_codes(self, rows: Ints) -> Int8s:
        """Return the dense part of the signatures of `rows`, without any visual words."""
        return self.model.split_signatures(self.read_signatures(rows))[0]

    def read_signatures(self, rows: Ints) -> Int8s:
        """Return the signatures of `rows`, of shape `(len(rows), size)`."""
        if not len(rows):
            return np.zeros((0, self.size), np.int8)
        start, stop = int(rows.min()), int(rows.max()) + 1
        if stop - start <= 2 * MAPPED_ROW_COUNT:
            return self._map_rows(start, stop)[rows - start]
        # The system maps the neighbours of a page that is read, so scattered rows would map it all.
        signatures = np.empty((len(rows), self.size), np.int8)
        order = np.argsort(rows, kind="stable")
        starts = np.flatnonzero(np.diff(rows[order] // MAPPED_ROW_COUNT)) + 1
        for indices in np.split(order, starts):
            signatures[indices] = self.read_signatures(rows[indices])
        return signatures

    def read_unit_vectors(self, rows: Ints) -> Floats:
        """Return the codes of `rows` divided by their norms."""
        return np.divide(self.read_codes(rows), self.norms[rows, None], dtype=np.float32)

    def iterate_chunks(self, rows: Ints) -> Iterator[Ints]:
        """Split `rows` into chunks that are small enough to read at once."""
        return iter(np.array_split(rows, len(rows) * 4 // MAPPED_ROW_COUNT + 1))

    def compute_dot_products(self, weights: Floats) -> Floats:
        """Return the dot product of each row's codes with `weights`, or NaN if it has none."""
        products = np.zeros(len(self.norms), np.float32)

        def multiply_chunk(start: int) -> None:
            codes, _ = self.model.split_signatures(
                self._map_rows(start, min(start + MAPPED_ROW_COUNT, len(products)))
            )
            # One call and no copy: converting block by block would contend for the GIL each time.
            np.einsum("ij,j->i", codes, weights, out=products[start:][: len(codes)])

        starts = range(0, min(len(products), self._entry_count), MAPPED_ROW_COUNT)
        list(parallel_map(multiply_chunk, starts, "Ranking", ignore_progress))
        return products + 0 * self.norms


def _get_usable_models(table: Table, excluded_model: ModelInfo | None = None) -> list[ModelInfo]:
    """Return the models that reach `MIN_COVERAGE`, in ascending order of quality.

    A model that is no longer active gets no new pictures, so offline rows, which the active one
    cannot score, count only if no other row has a signature.
    """
    models = [model for model in get_known_models(table) if model != excluded_model]
    masks = {model: table[get_norm_key(model.id)] > 0 for model in models}
    online_masks = {model: mask & ~table["offline"] for model, mask in masks.items()}
    masks = online_masks if any(mask.any() for mask in online_masks.values()) else masks
    counts = {model: int(np.count_nonzero(mask)) for model, mask in masks.items()}
    min_count, active_model = MIN_COVERAGE * max([1, *counts.values()]), get_active_model(table)
    return sorted(
        (model for model in models if counts[model] >= min_count),
        key=lambda model: (model.quality_rank, model == active_model),
    )


def get_best_signatures(
    library_path: Path, table: Table, excluded_model: ModelInfo | None = None
) -> Signatures | None:
    """Return the signatures of the best usable model other than `excluded_model`, or None."""
    models = _get_usable_models(table, excluded_model)
    return Signatures(library_path, table, models[-1]) if models else None


def require_best_signatures(library_path: Path, table: Table) -> Signatures:
    """Return the signatures of the best usable model, or raise `MediaTableError`."""
    if signatures := get_best_signatures(library_path, table):
        return signatures
    raise MediaTableError(NO_SIGNATURES_MESSAGE)


def get_active_signatures(library_path: Path, table: Table) -> Signatures:
    """Return the active model's signatures, or the best model's while it is below `MIN_COVERAGE`.

    Raise `MediaTableError` if no row of `table` has a signature.
    """
    models = sorted(_get_usable_models(table), key=lambda model: model == get_active_model(table))
    if models and len((signatures := Signatures(library_path, table, models[-1])).rows):
        return signatures
    raise MediaTableError(NO_SIGNATURES_MESSAGE)


def compute_norms(codes: Int8s) -> Floats:
    """Return the Euclidean norm of each row of `codes`, with a minimum of 1."""
    norms: Floats = np.maximum(np.linalg.norm(codes.astype(np.float32), axis=1), 1)
    return norms


def write_row_entries(
    path: Path, library_path: Path, rows: Ints, entries: NDArray[Any], sync: bool = True
) -> None:
    """Write the fixed-size `entries` of `rows` to the file `path`, and fsync it if `sync`."""
    create_companion_file(path, library_path)
    entry_size, order = entries[0].nbytes, np.argsort(rows)
    with path.open("r+b") as stream:
        for run in np.split(order, np.flatnonzero(np.diff(rows[order]) > 1) + 1):
            stream.seek(int(rows[run[0]]) * entry_size)
            stream.write(entries[run].tobytes())
        if sync:
            stream.flush()
            os.fsync(stream.fileno())


def save_signatures(
    transaction: Transaction, library_path: Path, model: ModelInfo, rows: Ints, codes: Int8s
) -> None:
    """Write `codes` to the file of `model` at `rows`, then set their norms in `transaction`."""
    invalidate_missing_signatures(transaction, library_path, model)
    path = _get_signatures_path(library_path, transaction.table, model.id)
    write_row_entries(path, library_path, rows, codes)
    transaction.set_record(f"signatures/{model.id}", codes.shape[1])
    transaction.set_record(f"verified/{model.id}", path.stat().st_mtime_ns)
    norms = compute_norms(model.split_signatures(codes)[0])
    transaction.set_cells(get_norm_key(model.id), rows, norms)


def invalidate_missing_signatures(
    transaction: Transaction, library_path: Path, model: ModelInfo, probe: bool = False
) -> None:
    """Clear the norms of rows whose signatures of `model` are lost, so that they are rescored.

    They are lost if the library at `library_path` was moved without them, or if the file does
    not match the norms. The whole file is read only if it was modified by something else or,
    with `probe`, if a sample of it is wrong.
    """
    table, key = transaction.table, get_norm_key(model.id)
    if f"signatures/{model.id}" not in table.records:
        return
    path = _get_signatures_path(library_path, table, model.id)
    modified = path.stat().st_mtime_ns if path.exists() else None
    is_modified = modified != table.records.get(f"verified/{model.id}")
    if not (is_modified or probe or modified is None):
        return
    signatures = Signatures(library_path, table, model)

    def find_invalid_rows(rows: Ints) -> Ints:
        norms = compute_norms(signatures.read_codes(rows))
        return rows[~np.isclose(norms, signatures.norms[rows], rtol=1e-4)]

    transaction.set_cells(
        key, np.flatnonzero((table[key] > 0) & np.isnan(signatures.norms)), np.nan
    )
    sample = signatures.rows[:: len(signatures.rows) // PROBED_ROW_COUNT + 1]
    if is_modified or len(find_invalid_rows(sample)):
        for rows in signatures.iterate_chunks(signatures.rows):
            transaction.set_cells(key, find_invalid_rows(rows), np.nan)
        transaction.set_record(f"verified/{model.id}", modified)


def remove_stale_signatures(transaction: Transaction, library_path: Path) -> None:
    """Invalidate missing signatures, and delete the files of models that the library dropped."""
    table = transaction.table
    models = get_known_models(table)
    for model in models:
        invalidate_missing_signatures(transaction, library_path, model, probe=True)
    for key in table.get_records("signatures"):
        if (model_id := key.partition("/")[2]) not in {model.id for model in models}:
            with suppress(OSError):
                _get_signatures_path(library_path, table, model_id).unlink(missing_ok=True)
                transaction.set_record(key, None)
                transaction.set_record(f"verified/{model_id}", None)
