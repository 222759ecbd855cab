"""Moving decisions from a picture whose file is gone to another row of the same picture.

A scan relinks a moved file before it gets a row. This covers the rest: a copy that had its own
row before the original was deleted, and a moved file whose metadata was rewritten.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import numpy as np

from mediatable.concepts.registry import ModelInfo
from mediatable.library.entities.decisions import get_replacement_mask, has_decisions, retire_rows
from mediatable.library.entities.matching import pair_by_key
from mediatable.library.entities.models import get_known_models, get_score_keys
from mediatable.library.entities.shots import ShotIndex
from mediatable.library.ingest.change_detection import is_on_mounted_device, stat_file
from mediatable.library.ingest.identification import Identifier
from mediatable.library.similarity.signatures import Signatures
from mediatable.library.storage.schema import get_norm_key
from mediatable.library.storage.store import Store
from mediatable.library.storage.table import Table
from mediatable.library.storage.transaction import Transaction
from mediatable.scoring.pool import Pool
from mediatable.utils.arrays import Bools, Ints, UInt64s
from mediatable.utils.files import read_file_stamp
from mediatable.utils.integer_sets import match_members, sort_distinct

type KeyFunction = Callable[[Ints], UInt64s]
"""Returns a key for each of some rows, or 0 for none."""


def merge_missing_rows(store: Store) -> int:
    """Merge each decided row whose file is gone into an online row of the same picture.

    The twins of rows that are new and scored are looked for even if they are not marked offline.
    Return the number of merged files.
    """
    table = store.table
    is_new, is_file = table["unmerged"] & table["read"], (table["parent"] == 0) & ~table["removed"]
    source_mask = is_file if is_new.any() else is_file & table["offline"]
    target_mask, pairs = is_file & ~table["offline"], dict[int, int]()
    if source_mask.any() and target_mask.any():
        source_mask, shots = source_mask & has_decisions(table), cache(lambda: ShotIndex(table))
        for get_keys, signatures in _iterate_keys(store.path, table) if source_mask.any() else ():
            matches = _match_rows(table, get_keys, source_mask, target_mask, is_new)
            for source, target in matches.items():
                if not signatures or _have_equal_signatures(signatures, shots(), source, target):
                    pairs[source], source_mask[source] = target, False
    if not (pairs or is_new.any()):
        return 0
    with store.transaction() as transaction:
        transaction.set_cells("unmerged", np.flatnonzero(is_new), False)
        return _merge_pairs(transaction, table, pairs)


def merge_unidentified_rows(
    store: Store, get_pool: Callable[[], Pool], checkpoint: Callable[[], None]
) -> None:
    """Merge the rows that `unidentified` rows replace into them, if they are the same pictures.

    A restore leaves such rows, as does a scan that could not read a changed file.
    """
    table = store.table
    if not len(rows := np.flatnonzero(table["unidentified"])):
        return
    files = {}
    for row in rows[get_replacement_mask(table)[rows]].tolist():
        with suppress(OSError):
            file = stat_file(table.texts["folder"][row], table.texts["name"][row])
            if (file.size, file.modified) == (table["size"][row], table["modified"][row]):
                files[file] = row
    identifier = Identifier(store.path, table, get_pool)
    candidates = {file: [int(table["replaces"][row]) - 1] for file, row in files.items()}
    matches = identifier.identify(candidates, checkpoint)
    with store.transaction() as transaction:
        transaction.set_cells("unidentified", rows, False)
        transaction.set_cells(
            "unidentified", [files[file] for file in identifier.undecided_files], True
        )
        _merge_pairs(transaction, table, {row: files[file] for file, (row, _) in matches.items()})


def _merge_pairs(transaction: Transaction, table: Table, pairs: dict[int, int]) -> int:
    """Merge each key of `pairs` into its value, unless either has changed since `table`."""
    if not pairs:
        return 0
    sources, targets, current = np.array([*pairs]), np.array([*pairs.values()]), transaction.table
    is_valid = np.ones(len(pairs), bool)
    for rows in (sources, targets):
        is_valid &= np.equal(current.get_paths(rows), table.get_paths(rows))
        is_valid &= current["modified"][rows] == table["modified"][rows]
    retire_rows(transaction, *ShotIndex(current).pair_rows(sources[is_valid], targets[is_valid]))
    return int(is_valid.sum())


def _iterate_keys(
    library_path: Path, table: Table
) -> Iterator[tuple[KeyFunction, Signatures | None]]:
    """Yield a function for the rows' keys, and the signatures that must confirm equal keys.

    The first keys are equal for identical files. The others are equal for equal image data,
    from which a model computes the same signature and scores.
    """
    yield partial(table.take, "fingerprint"), None
    for model in get_known_models(table):
        yield partial(_compute_score_keys, table, model), Signatures(library_path, table, model)


def _compute_score_keys(table: Table, model: ModelInfo, rows: Ints) -> UInt64s:
    keys = get_norm_key(model.id), get_score_keys(model)[0], "width", "height"
    norms, scores, widths, heights = (table.take(key, rows) for key in keys)
    bits = np.column_stack([norms, scores]).view(np.uint64)[:, 0]
    dimensions = (widths.astype(np.uint64) << 16) + heights.astype(np.uint64)
    return np.where(norms > 0, bits ^ dimensions, 0)


def _match_rows(
    table: Table, get_keys: KeyFunction, source_mask: Bools, target_mask: Bools, is_new: Bools
) -> dict[int, int]:
    """Pair the rows of `source_mask` whose file is gone with present rows of equal keys."""

    def select_twins(rows: Ints, other_rows: Ints) -> Ints:
        """Return those of `rows` that have the key of one of `other_rows`."""
        if not (len(rows) and len(other_rows)):
            return rows[:0]
        return rows[match_members(get_keys(rows), get_keys(other_rows))]

    def describe_rows(rows: Ints) -> Iterator[tuple[int, bytes, int]]:
        return zip(rows.tolist(), table.get_paths(rows), get_keys(rows).tolist(), strict=True)

    sources = np.flatnonzero(source_mask)
    sources = sources[get_keys(sources) != 0]
    twins = select_twins(sources[~is_new[sources]], np.flatnonzero(is_new & target_mask))
    sources = sort_distinct(sources[table["offline"][sources]], twins)
    targets = select_twins(np.flatnonzero(target_mask), sources)
    sources = select_twins(sources, targets)

    def is_present(row: int) -> bool:
        stamp = table["size"][row], table["modified"][row]
        return read_file_stamp(table.get_path(row)) == stamp

    def is_gone(row: int) -> bool:
        """A changed file at the path of an online row is left for the scan to identify."""
        is_absent = read_file_stamp(table.get_path(row)) is None
        return is_absent or (bool(table["offline"][row]) and not is_present(row))

    def is_deleted(row: int) -> bool:
        """Hiding one of two copies and deleting it must not hide the other."""
        device, path = int(table["device"][row]), table.get_path(row)
        is_mounted = (
            is_on_mounted_device(path, device) if device else os.path.isdir(os.path.dirname(path))
        )
        return is_mounted and not table["hidden"][row] and is_gone(row)

    pairs: dict[int, int] = {}
    for rows, accepts_source in ((targets[is_new[targets]], is_gone), (targets, is_deleted)):
        unpaired = (row for row in select_twins(sources, rows).tolist() if row not in pairs)
        missing = np.array([row for row in unpaired if accepts_source(row)], np.int64)
        present = np.array([*filter(is_present, select_twins(rows, missing).tolist())], np.int64)
        pairs |= pair_by_key(describe_rows(missing), describe_rows(present))
    return pairs


def _have_equal_signatures(
    signatures: Signatures, shots: ShotIndex, source: int, target: int
) -> bool:
    """Return whether every shot of the files `source` and `target` has the same signature."""
    first, second = (np.array(shots.get_rows(row)) for row in (source, target))
    return all(len(signatures.filter_rows(rows)) == len(first) for rows in (first, second)) and (
        np.array_equal(signatures.read_signatures(first), signatures.read_signatures(second))
    )
