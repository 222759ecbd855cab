"""Edits that apply to all the pictures under a directory."""

import os

import numpy as np

from mediatable.errors import MediaTableError
from mediatable.library.entities.decisions import retire_rows
from mediatable.library.entities.paths import (
    PathIndex,
    get_directory_key,
    get_directory_mask,
    get_source_directories,
    is_inside,
    set_source_directory,
)
from mediatable.library.entities.shots import ShotIndex, include_child_rows
from mediatable.library.storage.table import Table
from mediatable.library.storage.transaction import Transaction
from mediatable.utils.files import AnyPath, decode_for_display
from mediatable.utils.paths import canonicalize_path


def remove_directory(transaction: Transaction, root: bytes) -> None:
    """Remove the pictures under `root` from the library. They keep their buckets."""
    table = transaction.table
    transaction.set_cells("removed", np.flatnonzero(get_directory_mask(table, root)), True)
    _record_removal(transaction, root, is_removed=True)
    for source in get_source_directories(table):
        if is_inside(source, root):
            set_source_directory(transaction, source, watched=False)


def is_removed_directory(table: Table, directory: bytes) -> bool:
    """Return whether `directory`, or a parent, was removed and not added again."""
    states = {os.fsencode(path): state for path, state in table.get_records("removed").values()}
    ancestors = [path for path in states if is_inside(directory, path)]
    return bool(ancestors and states[max(ancestors, key=len)])


def restore_directory(transaction: Transaction, root: bytes) -> None:
    """Bring back the removed pictures under `root`, if `root` itself is what was removed.

    It is if `remove_directory` was given it or a parent, or if all its pictures are removed and
    it is their closest common directory.
    """
    table = transaction.table
    if not table["removed"].any():
        return
    rows = np.flatnonzero(get_directory_mask(table, root))
    if is_removed_directory(table, root) or (
        len(rows)
        and table["removed"][rows].all()
        and os.path.commonpath([*{*table.texts["folder"].take(rows)}]) == root
    ):
        transaction.set_cells("removed", rows, False)
        _record_removal(transaction, root, is_removed=False)


def _record_removal(transaction: Transaction, root: bytes, is_removed: bool) -> None:
    """Record whether `root` `is_removed`. A directory's closest recorded ancestor decides."""
    for key, (path, _) in transaction.table.get_records("removed").items():
        if is_inside(os.fsencode(path), root):
            transaction.set_record(key, None)
    transaction.set_record(get_directory_key("removed", root), [os.fsdecode(root), is_removed])


def relocate_directory(transaction: Transaction, old: AnyPath, new: AnyPath) -> int:
    """Point the rows under the directory `old` at `new`, and return their number.

    No file is read. A later scan verifies the files whose size or time differs from their row's.
    """
    table = transaction.table
    old_root, new_root = os.path.abspath(os.fsencode(old)), canonicalize_path(os.fsencode(new))
    if not (mask := get_directory_mask(table, old_root)).any():
        mask = get_directory_mask(table, old_root := canonicalize_path(old_root))
    if not mask.any():
        raise MediaTableError(f"The library has no pictures under {decode_for_display(old_root)}.")

    def translate(directory: bytes) -> bytes:
        relative = directory[len(old_root) :].lstrip(os.sep.encode())
        return os.path.normpath(os.path.join(new_root, relative))

    rows = np.flatnonzero(mask)
    old_directories, names = table.texts["folder"].take(rows), table.texts["name"].take(rows)
    translations = {directory: translate(directory) for directory in set(old_directories)}
    directories = [translations[directory] for directory in old_directories]
    if not any(map(os.path.exists, map(os.path.join, directories, names, strict=True))):
        raise MediaTableError(
            f"None of the pictures from {decode_for_display(old_root)} "
            f"is in {decode_for_display(new_root)}."
        )
    # Where the new directory was added already, a row of the same file is merged into the older.
    index = PathIndex(table)
    twins = index.find_rows(directories, names)
    has_twin = (twins >= 0) & ~mask[twins] & (table["parent"][rows] == 0)
    old_digests, new_digests = table["fingerprint"][rows], table["fingerprint"][twins]
    is_same_file = (table["size"][rows] == table["size"][twins]) & (
        (old_digests == new_digests) | (old_digests == 0) | (new_digests == 0)
    )
    merged, replaced = has_twin & is_same_file, has_twin & ~is_same_file
    retire_rows(transaction, *ShotIndex(table).pair_rows(twins[merged], rows[merged]))
    transaction.set_cells("folder", rows, directories)
    transaction.set_cells("stem", rows, 0)
    # A row whose path another picture has taken stays offline.
    is_current = rows == index.find_rows(old_directories, names)
    transaction.set_cells("offline", include_child_rows(table, rows[is_current]), False)
    transaction.set_cells("offline", include_child_rows(table, rows[replaced]), True)
    transaction.set_cells("replaces", twins[replaced], rows[replaced] + 1)
    for source in get_source_directories(table):
        if is_inside(source, old_root):
            set_source_directory(transaction, source, watched=False)
            set_source_directory(transaction, translate(source))
    transaction.mark_paths_changed()
    transaction.needs_backup = "decided" in table.records
    return len(rows)
