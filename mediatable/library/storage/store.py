"""The library's SQLite file, and the in-memory table that mirrors it.

Every page and record carries the revision that wrote it, so a refresh reads only what other
processes have changed.
"""

import json
import logging
import os
import secrets
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from mediatable.errors import MediaTableError, format_error
from mediatable.library.storage import migrations
from mediatable.library.storage.layout import (
    LIBRARY_SUFFIX,
    create_companion_file,
    get_backups_directory,
)
from mediatable.library.storage.schema import is_decision
from mediatable.library.storage.table import StoredPage, Table
from mediatable.library.storage.transaction import Transaction
from mediatable.utils.files import write_atomically

BUSY_TIMEOUT_SECONDS = 30
HEADER_BYTES = 100

logger = logging.getLogger(__name__)

# One lock for the process: closing any handle on a file drops all the process's POSIX locks on
# it, so no store may read a header while another is in a transaction.
_lock = threading.RLock()


class LibraryError(MediaTableError):
    """The library could not be opened, read or written. Nothing was changed."""


class Store:
    """An open library file. Any thread may use it; only reading `table` never blocks."""

    def __init__(self, path: Path, create: bool = True, *, read_only: bool = False) -> None:
        """Open the library at `path`, migrating it if it has an older format.

        A missing file is an error unless `create` is set. With `read_only`, or on storage that
        cannot be written, the file is never modified, and any migration happens in memory.
        """
        self.path = path.resolve()
        self.table = Table()
        """The latest snapshot."""
        self._stored_revision = -1
        with _lock, self._translate_errors("opened"):
            self._validate_header(create)
            self.is_read_only = read_only or (
                self.path.exists()
                and not (os.access(self.path, os.W_OK) and os.access(self.path.parent, os.W_OK))
            )
            self._database = _connect(self.path)
        self.is_closed = False
        try:
            self._migrate()
            self.refresh()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Close the file. `table` stays readable."""
        with _lock:
            self.is_closed = True
            self._database.close()

    def refresh(self) -> Table:
        """Read what other processes have committed, and return the latest table."""
        with self._sql_transaction("DEFERRED", "read"):
            return self._read_changes()

    @contextmanager
    def transaction(self, *, derived: bool = False) -> Iterator[Transaction]:
        """Yield a transaction that is on disk when the block ends, or is discarded if it raises.

        `derived` marks changes that can be computed again. On read-only storage those are kept
        in memory, whereas any other change raises `LibraryError`.
        """
        with _lock:
            with self._sql_transaction("DEFERRED" if self.is_read_only else "IMMEDIATE", "saved"):
                transaction = Transaction(self._read_changes())
                yield transaction
                if not (keys := transaction.changed_keys):
                    return
                revision = self.table.revision + 1
                records = transaction.records | {"revision": revision}
                if transaction.needs_backup or any(map(is_decision, keys)):
                    # An older copy of the library that is put back repeats revisions, not tokens.
                    records |= {"decided": revision, "decided-token": secrets.token_hex(4)}
                pages = list(transaction.serialize_pages())
                if not self.is_read_only:
                    _write(self._database, revision, records, pages)
                elif not derived:
                    raise LibraryError(
                        f"The library {self.path} could not be saved: it is read-only."
                    )
            if not self.is_read_only:
                self._stored_revision = revision
            self.table = self.table.apply_changes(records, pages)

    def copy_to(self, path: Path, include_key: Callable[[str], bool]) -> None:
        """Write a library to the empty file `path`.

        It has all the records, and the columns whose keys `include_key` accepts.
        """
        with self._sql_transaction("DEFERRED", "backed up"), closing(_connect(path)) as copy:
            table = self._read_changes()
            copy.execute("BEGIN")
            migrations.apply_migrations(copy)
            _write(copy, table.revision, table.records, [])
            for key in filter(include_key, table.revisions):
                pages = self._database.execute(
                    "SELECT key, page, cells FROM pages WHERE key = ?", [key]
                )
                _write(copy, table.revision, {}, pages)
            copy.commit()

    def _validate_header(self, create: bool) -> None:
        """Validate `application_id` and `user_version` from the raw header.

        SQLite can modify a file on opening it, and a foreign file must stay untouched.
        """
        if not self.path.exists():
            if not create:
                raise LibraryError(f"There is no library {self.path}.{self._get_backups_hint()}")
            if not self.path.parent.is_dir():
                raise LibraryError(f"There is no folder {self.path.parent} to keep a library in.")
            return
        if not self.path.is_file():
            raise LibraryError(f"{self.path} is not a MediaTable library.")
        with self.path.open("rb") as file:
            header = file.read(HEADER_BYTES)
        if not header:
            # An empty file is a library whose creation was interrupted, unless it has backups.
            if hint := self._get_backups_hint():
                raise LibraryError(f"{self.path} is damaged: the file is empty.{hint}")
        elif not (
            header.startswith(b"SQLite format 3\0") and header[68:72] == migrations.APPLICATION_ID
        ):
            raise LibraryError(
                f"{self.path} is not a MediaTable library.{self._get_backups_hint()}"
            )
        self._validate_version(int.from_bytes(header[60:64]))

    def _validate_version(self, version: int) -> None:
        if version > migrations.get_latest_version():
            raise LibraryError(f"{self.path} was saved by a newer MediaTable. Upgrade to open it.")

    def _migrate(self) -> None:
        """Apply the pending migrations in one transaction, after a safety copy."""
        with _lock, self._translate_errors("opened"):
            if migrations.read_version(self._database) == migrations.get_latest_version():
                return
            if self.is_read_only:
                with closing(self._database) as original:
                    self._database = _connect(":memory:")
                    original.backup(self._database)
        with self._sql_transaction("IMMEDIATE", "upgraded"), self._translate_decoding_errors():
            version = migrations.read_version(self._database)
            if 0 < version < migrations.get_latest_version() and not self.is_read_only:
                try:
                    self._write_safety_copy(version)
                except OSError as error:
                    raise LibraryError(
                        f"The library {self.path} needs an upgrade, but its safety copy could not "
                        f"be written in {get_backups_directory(self.path)}: {format_error(error)}."
                    ) from error
            migrations.apply_migrations(self._database)

    def _write_safety_copy(self, version: int) -> None:
        """Copy the whole file, of format `version`, while this store holds the write lock."""
        target = get_backups_directory(self.path) / f"format {version}{LIBRARY_SUFFIX}"
        logger.info("Migrating %s from format %d; the original is %s", self.path, version, target)
        with write_atomically(target) as temporary_path:
            create_companion_file(temporary_path, self.path)
            # The backup API refuses a source connection that is in a write transaction.
            with closing(_connect(self.path)) as source, closing(_connect(temporary_path)) as copy:
                source.backup(copy)

    def _read_changes(self) -> Table:
        since = [self._stored_revision]
        changed = self._database.execute("SELECT key, json FROM records WHERE revision > ?", since)
        with self._translate_decoding_errors():
            if records := {key: json.loads(text) for key, text in changed}:
                # A newer release may have migrated the file since it was opened.
                self._validate_version(migrations.read_version(self._database))
                pages = self._database.execute(
                    "SELECT key, page, cells FROM pages WHERE revision > ?", since
                )
                self.table = self.table.apply_changes(records, pages)
                self._stored_revision = self.table.revision
        return self.table

    @contextmanager
    def _translate_decoding_errors(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, LookupError, TypeError) as error:
            raise LibraryError(f"{self.path} is damaged.{self._get_backups_hint()}") from error

    @contextmanager
    def _sql_transaction(self, mode: str, verb: str) -> Iterator[None]:
        with _lock, self._translate_errors(verb):
            self._database.execute(f"BEGIN {mode}")
            try:
                yield
                self._database.commit()
            finally:
                self._database.rollback()

    @contextmanager
    def _translate_errors(self, verb: str) -> Iterator[None]:
        """Raise SQLite's errors as `LibraryError`; `verb` completes "could not be ..."."""
        try:
            yield
        except sqlite3.Error as error:
            hint = "" if isinstance(error, sqlite3.OperationalError) else self._get_backups_hint()
            raise LibraryError(
                f"The library {self.path} could not be {verb}: {error}.{hint}"
            ) from error

    def _get_backups_hint(self) -> str:
        directory = get_backups_directory(self.path)
        if not any(directory.glob(f"*{LIBRARY_SUFFIX}")):
            return ""
        return f" Its buckets can be restored into a new library from the backups in {directory}."


def read_table(path: Path) -> Table:
    """Return the contents of the library or backup at `path`, without modifying the file."""
    with closing(Store(path, create=False, read_only=True)) as store:
        return store.table


def _connect(path: Path | str) -> sqlite3.Connection:
    database = sqlite3.connect(
        path, timeout=BUSY_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False
    )
    try:
        # The default rollback journal stays: unlike a write-ahead log, it needs no shared memory,
        # so it is safe on a network drive. Deleting it is the commit, which only EXTRA syncs.
        database.execute("PRAGMA synchronous = EXTRA")
        database.execute("PRAGMA fullfsync = ON")  # A plain fsync is not durable on macOS.
        database.execute("PRAGMA trusted_schema = OFF")
    except BaseException:
        database.close()
        raise
    return database


def _write(
    database: sqlite3.Connection,
    revision: int,
    records: Mapping[str, object],
    pages: Iterable[StoredPage],
) -> None:
    database.executemany(
        "REPLACE INTO records VALUES (?, ?, ?)",
        [(key, revision, json.dumps(value)) for key, value in records.items()],
    )
    # With an update in place, SQLite writes only the blocks of a blob that differ.
    database.executemany(
        "INSERT INTO pages VALUES (?, ?, ?, ?) ON CONFLICT (key, page) "
        "DO UPDATE SET revision = excluded.revision, cells = excluded.cells",
        [(key, page_index, revision, cells) for key, page_index, cells in pages],
    )
