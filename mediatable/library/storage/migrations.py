"""Numbered migrations of the library file. `user_version` is the last one applied."""

import secrets
import sqlite3
from collections.abc import Callable

import numpy as np

APPLICATION_ID = b"MTbl"


def _create_tables(database: sqlite3.Connection) -> None:
    """Version 1: the two tables, and the records of an empty library."""
    database.execute(f"PRAGMA application_id = {int.from_bytes(APPLICATION_ID)}")
    database.execute(
        "CREATE TABLE records (key TEXT PRIMARY KEY, revision INTEGER NOT NULL, json TEXT NOT NULL)"
    )
    database.execute(
        """CREATE TABLE pages (
            key TEXT NOT NULL, page INTEGER NOT NULL, revision INTEGER NOT NULL,
            cells BLOB NOT NULL, PRIMARY KEY (key, page)
        )"""
    )
    database.execute("CREATE INDEX pages_by_revision ON pages (revision)")
    database.executemany(
        "INSERT INTO records VALUES (?, 0, ?)",
        [("id", f'"{secrets.token_hex(8)}"'), ("revision", "0"), ("count", "0")],
    )


def _upgrade_to_version_2(database: sqlite3.Connection) -> None:
    """Version 2: sparse boolean pages, more columns, and failures that are retried.

    Version 1 did not tell a worker's crash or timeout from a damaged file, so each failed row is
    marked for one more attempt. `editing/upgrade.py` does the steps that need a `Table`.
    """
    if database.execute("SELECT 1 FROM records WHERE key = 'revision' AND json != '0'").fetchone():
        database.execute("INSERT INTO records VALUES ('from-format-1', 0, 'true')")
    # Only boolean pages have 4,096 bytes.
    dense = database.execute("SELECT rowid FROM pages WHERE length(cells) = 4096").fetchall()
    for row_id in dense:
        (blob,) = database.execute("SELECT cells FROM pages WHERE rowid = ?", row_id).fetchone()
        if len(indices := np.flatnonzero(np.frombuffer(blob, bool))) < 2048:
            cells = indices.astype("<u2").tobytes()
            database.execute("UPDATE pages SET cells = ? WHERE rowid = ?", [cells, *row_id])
    pages = database.execute("SELECT page, revision, cells FROM pages WHERE key = 'problem'")
    for page_index, revision, blob in pages.fetchall():
        has_text = np.array([bool(value) for value in blob[8192:].split(b"\0")])
        cells = has_text[np.frombuffer(blob, "<u2", 4096)].tobytes()
        database.execute(
            "INSERT INTO pages VALUES ('transient', ?, ?, ?)", [page_index, revision, cells]
        )


def _upgrade_to_version_3(database: sqlite3.Connection) -> None:
    """Version 3: stacks, more metadata, and decoders that read more files.

    Each row that was read is marked `outdated`, so the next scan reads its metadata again and
    retries it if it failed.
    """
    database.execute(
        "INSERT INTO pages SELECT 'outdated', page, revision, cells FROM pages WHERE key = 'read'"
    )


MIGRATIONS: dict[int, Callable[[sqlite3.Connection], None]] = {
    1: _create_tables,
    2: _upgrade_to_version_2,
    3: _upgrade_to_version_3,
}
"""By the version that each produces. A released migration is never changed."""


def get_latest_version() -> int:
    """Return the format version that this release writes."""
    return max(MIGRATIONS)


def read_version(database: sqlite3.Connection) -> int:
    """Return the format version of `database`, or 0 if it is empty."""
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def apply_migrations(database: sqlite3.Connection) -> None:
    """Upgrade `database` to the latest version, inside the caller's transaction."""
    for version in range(read_version(database) + 1, get_latest_version() + 1):
        MIGRATIONS[version](database)
        database.execute(f"PRAGMA user_version = {version}")
