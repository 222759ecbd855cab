"""Applying a backup's decisions to the same pictures in a library."""

import os
from collections.abc import Callable, Hashable, Iterable

import numpy as np

from mediatable.library.editing.backups import IDENTITY_KEYS
from mediatable.library.editing.rating_editor import clear_obsolete_conflicts
from mediatable.library.editing.restore_history import restore_export_history
from mediatable.library.editing.restore_preferences import restore_clusters
from mediatable.library.editing.upgrade import FROM_FORMAT_1_KEY, upgrade_live_buckets
from mediatable.library.entities.buckets import get_buckets
from mediatable.library.entities.categories import CLASSES_KEY, rename_class
from mediatable.library.entities.decisions import KEPT_ROWS_KEY, resolve_successors
from mediatable.library.entities.matching import Candidate, pair_by_key
from mediatable.library.entities.paths import PathIndex
from mediatable.library.entities.shots import ShotIndex, get_child_rows, get_file_rows
from mediatable.library.entities.stack_decisions import share_decisions
from mediatable.library.storage.schema import (
    PAGE_SIZE,
    get_key_prefix,
    is_decision,
    make_blank_column,
)
from mediatable.library.storage.table import Table
from mediatable.library.storage.transaction import Transaction
from mediatable.utils.arrays import Bools, Ints
from mediatable.utils.integer_sets import subtract_sets
from mediatable.utils.text import normalize_case

UNMATCHED = -1
RESTORED_RECORD_PREFIXES = ("bucket", "exclusive", "source", "removed")


def restore_decisions(transaction: Transaction, backup: Table) -> None:
    """Make the buckets, the ratings, and what is hidden or removed, as they are in `backup`.

    Pictures that the library lacks are appended, and stay even if the restore is undone.
    """
    table = transaction.table
    rows = _match_rows(backup, table)
    _append_unmatched_rows(transaction, backup, rows)
    restore_export_history(transaction, backup, rows)
    restore_clusters(transaction, backup, rows)
    transaction.clear_undo_log()
    if backup.records["id"] != table.records["id"]:
        transaction.set_cells("seen", rows[backup["seen"] & (rows != UNMATCHED)], True)
    _restore_columns(transaction, backup, rows)
    for key in {*table.records, *backup.records}:
        if "/" in key and get_key_prefix(key) in RESTORED_RECORD_PREFIXES:
            transaction.set_record(key, backup.records.get(key))
    kept_rows = rows[np.array(backup.records.get(KEPT_ROWS_KEY, ()), np.int64)]
    transaction.set_record(KEPT_ROWS_KEY, subtract_sets(kept_rows, [UNMATCHED]).tolist() or None)
    _restore_classes(transaction, backup)
    members = np.flatnonzero(table["stack"])
    share_decisions(transaction, members, ~np.isin(members, rows))
    clear_obsolete_conflicts(transaction)
    if FROM_FORMAT_1_KEY in backup.records:
        upgrade_live_buckets(transaction)


def _restore_columns(transaction: Transaction, backup: Table, rows: Ints) -> None:
    """Set every decision column to that of `backup`, whose rows are `rows` here."""
    table, sources = transaction.table, np.flatnonzero(backup.texts["folder"].non_empty_mask)
    # What was decided about a video before it was cut applies to all its shots.
    uncut_sources, children = np.full(transaction.row_count, UNMATCHED), get_child_rows(table)
    stills = sources[np.isnan(backup["time"][sources])]
    uncut_sources[rows[stills]] = stills
    shot_sources = uncut_sources[get_file_rows(table, children)]
    targets = np.append(rows[sources], children[shot_sources != UNMATCHED])
    sources = np.append(sources, shot_sources[shot_sources != UNMATCHED])
    for key in filter(is_decision, {*table.arrays, *backup.arrays}):
        expected, values = make_blank_column(key, transaction.row_count), backup[key][sources]
        expected[targets[values > 0]] = values[values > 0]
        if key == "removed":  # A retired row has no file to come back to.
            expected[: table.row_count] |= ~table.texts["folder"].non_empty_mask
        changed_rows = np.flatnonzero(expected != transaction.get_column(key))
        transaction.set_cells(key, changed_rows, expected[changed_rows])
    is_merged = np.bincount(targets)[targets] > 1
    _settle_merged_rows(transaction, backup, sources[is_merged], targets[is_merged])


def _settle_merged_rows(
    transaction: Transaction, backup: Table, sources: Ints, targets: Ints
) -> None:
    """Decide between the answers of the `sources` in `backup` that share one of `targets`.

    As in a merge, a confirmed membership wins over a rejection, and both over a prediction.
    """
    for bucket in get_buckets(backup) if len(sources) else ():
        is_confirmed = backup[bucket.key][sources] & ~backup[bucket.unconfirmed_key][sources]
        confirmed_rows = targets[is_confirmed]
        rejected_rows = subtract_sets(targets[backup[bucket.rejected_key][sources]], confirmed_rows)
        transaction.set_cells(bucket.rejected_key, confirmed_rows, False)
        transaction.set_cells(bucket.key, rejected_rows, False)
        transaction.set_cells(
            bucket.unconfirmed_key, np.append(confirmed_rows, rejected_rows), False
        )


def _restore_classes(transaction: Transaction, backup: Table) -> None:
    """Take the classes of `backup` if there are none, or else rename them with their buckets."""
    if not transaction.get_record(CLASSES_KEY):
        transaction.set_record(CLASSES_KEY, backup.records.get(CLASSES_KEY))
        return
    names = {bucket.key: bucket.name for bucket in get_buckets(transaction.table)}
    used_names = set(map(normalize_case, names.values()))
    for bucket in get_buckets(backup):
        if bucket.key in names and normalize_case(bucket.name) not in used_names:
            rename_class(transaction, names[bucket.key], bucket.name)


def _get_file_mask(table: Table) -> Bools:
    mask: Bools = table.texts["folder"].non_empty_mask & (table["parent"] == 0)
    return mask


def _match_rows(backup: Table, table: Table) -> Ints:
    """Return, for each row of `backup`, the row of the same picture in `table`, or `UNMATCHED`."""
    rows = np.full(backup.row_count, UNMATCHED)
    is_same_library = backup.records["id"] == table.records["id"]
    common = np.arange(min(backup.row_count, table.row_count) * is_same_library)
    tokens = backup["token"][common]
    same_rows = common[(tokens == table["token"][common]) & (tokens != 0)]
    rows[same_rows] = resolve_successors(table, same_rows)
    rows[same_rows[~table.texts["folder"].non_empty_mask[rows[same_rows]]]] = UNMATCHED

    def match_remaining(get_keys: Callable[[Table, Ints], Iterable[Hashable]]) -> None:
        def list_candidates(source: Table, mask: Bools) -> list[Candidate[int]]:
            source_rows = np.flatnonzero(mask & _get_file_mask(source))
            paths, keys = source.get_paths(source_rows), get_keys(source, source_rows)
            return [
                entry for entry in zip(source_rows.tolist(), paths, keys, strict=True) if entry[2]
            ]

        if unmatched := list_candidates(backup, rows == UNMATCHED):
            is_free = np.ones(table.row_count, bool)
            is_free[rows[rows != UNMATCHED]] = False
            pairs = pair_by_key(unmatched, list_candidates(table, is_free))
            rows[list(pairs)] = list(pairs.values())

    def get_stamps(source: Table, source_rows: Ints) -> Iterable[Hashable]:
        sizes, times = (source[key][source_rows].tolist() for key in ("size", "modified"))
        return zip(source.get_paths(source_rows), sizes, times, strict=True)

    match_remaining(get_stamps)
    match_remaining(lambda source, source_rows: source["fingerprint"][source_rows].tolist())
    # Format 1 has no tokens, but an edited file kept its row, and its name until it next moved.
    tokenless = common[(tokens == 0) & (rows[common] == UNMATCHED)]
    tokenless = tokenless[_get_file_mask(backup)[tokenless] & ~np.isin(tokenless, rows)]
    for row, name in zip(tokenless.tolist(), backup.texts["name"].take(tokenless), strict=True):
        names = table.texts["name"][row], os.path.basename(table.texts["former"][row])
        if table.texts["folder"][row] and name in names:
            rows[row] = row
    shots, children = ShotIndex(table), get_child_rows(backup)
    for child, parent in zip(children, rows[get_file_rows(backup, children)], strict=True):
        if rows[child] == UNMATCHED and parent != UNMATCHED:
            rows[child] = shots.find_row(parent, backup["time"][child]) or UNMATCHED
    return rows


def _append_unmatched_rows(transaction: Transaction, backup: Table, rows: Ints) -> None:
    """Append the rows of `backup` that are `UNMATCHED` in `rows`, and fill them in there."""
    missing = np.flatnonzero((rows == UNMATCHED) & backup.texts["folder"].non_empty_mask)
    rows[missing] = transaction.append_rows(len(missing))
    for chunk in np.array_split(missing, len(missing) // PAGE_SIZE + 1):
        for key in IDENTITY_KEYS:
            # The manifests of earlier exports name the tokens, which format 1 lacks.
            sources = chunk[backup[key][chunk] != 0] if key == "token" else chunk
            transaction.set_cells(key, rows[sources], backup.get_cells(key, sources))
    replacements = missing[backup["replaces"][missing] > 0]
    replaced_rows = rows[backup["replaces"][replacements] - 1]
    transaction.set_cells("replaces", rows[replacements], replaced_rows + 1)
    children = missing[backup["parent"][missing] > 0]
    transaction.set_cells("parent", rows[children], rows[get_file_rows(backup, children)] + 1)
    # A path that another row has now is not this picture's.
    index, files = PathIndex(transaction.table), missing[backup["parent"][missing] == 0]
    holders = index.find_rows(*(backup.texts[key].take(files) for key in ("folder", "name")))
    displaced_rows = rows[files[holders >= 0]]
    transaction.set_cells("offline", displaced_rows, True)
    transaction.set_cells("replaces", holders[holders >= 0], displaced_rows + 1)
    transaction.set_cells("unidentified", holders[holders >= 0], True)
