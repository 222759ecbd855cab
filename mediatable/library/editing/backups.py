"""Rotating copies of the user's decisions. A backup is a library without scores."""

import json
import re
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import xxhash

from mediatable.library.entities.clusters import CLUSTERS_KEY, has_renamed_clusters
from mediatable.library.storage.layout import (
    LIBRARY_SUFFIX,
    create_companion_file,
    get_backups_directory,
    restrict_permissions,
)
from mediatable.library.storage.schema import Role, get_keys_with_role, is_decision
from mediatable.library.storage.store import Store, read_table
from mediatable.library.storage.table import Table
from mediatable.utils.files import write_atomically

KEEP_LATEST = 10
KEEP_DAYS = 14
RECENT_PERIOD = timedelta(hours=24)
MAX_RECENT_COUNT = 100
MAX_RECENT_BYTES = 1 << 30
IDENTITY_KEYS = get_keys_with_role(Role.IDENTITY)
HISTORY_KEYS = ("exported", "rating-exported", "rating-conflict", "seen", "replaces", "successor")
"""The columns that are neither decisions nor identity, but cannot be computed again."""
TIME_FORMAT = "%Y-%m-%d %H.%M.%S"
NAME_PATTERN = re.compile(r"(\d{4}-\d\d-\d\d \d\d\.\d\d\.\d\d) (\w+)-(\d+)(?: (\w+))?")
"""The time, the library's id, a sequence number, and since format 2 the contents' token."""


class Backup(NamedTuple):
    path: Path
    created: datetime
    library_id: str
    sequence_number: int = 0
    token: str | None = None


def list_backups(library_path: Path) -> list[Backup]:
    """Return the backups of the library at `library_path`, the newest first."""
    backups = [
        Backup(path, datetime.strptime(match[1], TIME_FORMAT), match[2], int(match[3]), match[4])
        for path in get_backups_directory(library_path).glob(f"*{LIBRARY_SUFFIX}")
        if (match := NAME_PATTERN.fullmatch(path.stem))
    ]
    return sorted(
        backups, key=lambda backup: (backup.created, backup.sequence_number), reverse=True
    )


def validate_backup(path: Path) -> None:
    """Raise `LibraryError` unless the file at `path` can be read as a backup."""
    read_table(path)


def create_backup(store: Store) -> Path | None:
    """Back up the decisions in `store`. Return None if the newest backup has them already."""
    table = store.table
    is_backup = store.path.parent.name.endswith(f"{LIBRARY_SUFFIX}.backups")
    if not (token := compute_backup_token(table)) or is_backup or store.is_read_only:
        return None
    library_id = table.records["id"]
    backups = [backup for backup in list_backups(store.path) if backup.library_id == library_id]
    if backups and backups[0].token == token:
        return None
    number = max((backup.sequence_number for backup in backups), default=0) + 1
    name = f"{datetime.now():{TIME_FORMAT}} {library_id}-{number:08} {token}{LIBRARY_SUFFIX}"
    target = get_backups_directory(store.path) / name
    keys = {*IDENTITY_KEYS, *HISTORY_KEYS, *(["cluster"] if has_renamed_clusters(table) else [])}
    with write_atomically(target) as temporary_path:
        create_companion_file(temporary_path, store.path)
        store.copy_to(temporary_path, lambda key: key in keys or is_decision(key))
    _rotate(store.path, library_id)
    return target


def compute_backup_token(table: Table) -> str | None:
    """Return a digest of what the user has decided or typed in `table`, or None if nothing."""
    records = table.records
    searches = sorted(table.get_records("ranking/phrase"))
    clusters = records[CLUSTERS_KEY] if has_renamed_clusters(table) else None
    if not ("decided" in records or searches or clusters):
        return None
    contents = [records.get("decided-token"), records.get("model"), searches, clusters]
    return xxhash.xxh32_hexdigest(json.dumps(contents).encode())


def _rotate(library_path: Path, library_id: str) -> None:
    """Delete the backups of `library_id` that `select_kept_backups` does not keep.

    Those of a lost library of the same name stay: they may be all that is left of it.
    """
    all_backups = list_backups(library_path)
    backups = [backup for backup in all_backups if backup.library_id == library_id]
    max_count = MAX_RECENT_BYTES // max(backups[0].path.stat().st_size, 1)
    for backup in {*backups} - select_kept_backups(backups, min(max_count, MAX_RECENT_COUNT)):
        backup.path.unlink(missing_ok=True)
    for backup in all_backups:
        restrict_permissions(backup.path, library_path)


def select_kept_backups(backups: list[Backup], max_recent_count: int) -> set[Backup]:
    """Return which of `backups`, sorted newest first, to keep.

    These are the `KEEP_LATEST` newest, the last of each of `KEEP_DAYS` days, and those within
    `RECENT_PERIOD` of the newest. Beyond `max_recent_count`, the latter are thinned where they
    are densest in time.
    """
    last_of_day = {backup.created.date(): backup for backup in reversed(backups)}
    recent = [backup for backup in backups if backups[0].created - backup.created < RECENT_PERIOD]
    while len(recent) > max(max_recent_count, KEEP_LATEST + 1):
        gaps = {
            index: recent[index - 1].created - recent[index].created
            for index in range(KEEP_LATEST, len(recent) - 1)
        }
        del recent[min(gaps, key=gaps.__getitem__)]
    return {*backups[:KEEP_LATEST], *recent, *list(last_of_day.values())[-KEEP_DAYS:]}
