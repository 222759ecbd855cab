"""Walking directories, and bringing a library's rows in line with the files there."""

import os
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache

import numpy as np

from mediatable.errors import format_error
from mediatable.library.editing.directories import is_removed_directory, restore_directory
from mediatable.library.entities.paths import (
    PathIndex,
    find_rows_by_path,
    get_directory_mask,
    get_source_directories,
    is_inside,
    set_source_directory,
)
from mediatable.library.entities.shots import get_active_file_mask, get_file_rows
from mediatable.library.ingest.change_detection import FileChangeTracker, FoundFile, stat_file
from mediatable.library.ingest.evidence import request_evidence
from mediatable.library.ingest.file_rows import append_files, assign_edited_files
from mediatable.library.ingest.merging import merge_missing_rows, merge_unidentified_rows
from mediatable.library.ingest.namesakes import Namesakes
from mediatable.library.ingest.reconciliation import Reconciler, ScanChanges
from mediatable.library.ingest.stacking import update_stacks, update_stacks_of_rows
from mediatable.library.ingest.write_tracker import WriteTracker
from mediatable.library.storage.layout import get_downloads_directory
from mediatable.library.storage.schema import PAGE_SIZE
from mediatable.library.storage.store import Store
from mediatable.library.storage.transaction import Transaction
from mediatable.media.sidecar_paths import get_stem
from mediatable.scoring.pool import Pool
from mediatable.sources.directories import DirectoryListing, SkippedFiles, list_pictures
from mediatable.utils.arrays import Bools, Ints
from mediatable.utils.files import AnyPath
from mediatable.utils.integer_sets import sort_distinct
from mediatable.utils.paths import canonicalize_path

SAVE_INTERVAL_SECONDS = 0.25
FIRST_SAVE_DELAY_SECONDS = 0.03
MAX_INDEXED_NAMES = 50_000
MAX_UNSAVED_FILES = 4 * PAGE_SIZE


class Scanner:
    """One scan of the library in `store`. Call `add`, `rescan`, `refresh` or `recheck`, once.

    New files get rows as they are found. Files that could be known pictures, changed files and
    missing ones are reconciled together at the end. `get_pool` is called only if a changed file
    must be decoded. `checkpoint` is called often, and may raise to stop the scan.

    With `writes`, files that are still being written are left for a later scan. That is decided
    more strictly if the scan `is_automatic`.
    """

    def __init__(
        self,
        store: Store,
        get_pool: Callable[[], Pool],
        checkpoint: Callable[[], None] = lambda: None,
        writes: WriteTracker | None = None,
        is_automatic: bool = False,
    ) -> None:
        # No closure here refers to `self`: a reference cycle would keep old tables in memory.
        self._writes = writes
        self._is_finished = writes.create_filter(is_automatic) if writes else lambda _: True
        self._store, self._get_pool, self.checkpoint = store, get_pool, checkpoint
        self._table = store.refresh()
        self._index = PathIndex(self._table, MAX_INDEXED_NAMES)
        self._row_count, self._path_revision = self._table.row_count, self._index.path_revision
        self._tracker = FileChangeTracker(self._table, self._is_finished)
        self.changes = ScanChanges()
        self._reconciler = Reconciler(store, self._tracker, self.changes, get_pool, checkpoint)
        self._unsaved_files: list[FoundFile] = []
        self._deferred_files: list[FoundFile] = []
        self._next_save_time = time.monotonic() + FIRST_SAVE_DELAY_SECONDS
        self._accepts_new_file: Callable[[FoundFile], bool] = lambda _: True
        self.new_source_directories: list[bytes] = []
        self.errors: dict[bytes, str] = {}
        """The paths and URLs that got no row, with the reasons."""
        self.skipped_files = SkippedFiles()
        self.web_error = self.web_notice = ""
        """Why a web search ended early, and any other message about it."""

    def add(self, paths: Sequence[AnyPath]) -> None:
        """Scan the files and directories `paths`. Those that were removed come back."""
        is_directory = [os.path.isdir(path) for path in paths]
        named = [path for path, flag in zip(paths, is_directory, strict=True) if not flag]
        roots = [
            canonicalize_path(os.fsencode(path))
            for path, flag in zip(paths, is_directory, strict=True)
            if flag
        ]
        sources = get_source_directories(self._table)
        self.new_source_directories = [
            root for root in roots if not any(is_inside(root, source) for source in sources)
        ]
        # First, so that a rescan finishes an interrupted scan.
        with self._store.transaction() as transaction:
            for root in self.new_source_directories:
                set_source_directory(transaction, root)
            for root in roots:
                restore_directory(transaction, root)
        self._walk(paths)
        expected_mask = np.zeros(self._table.row_count, bool)
        for root in roots:
            expected_mask |= get_directory_mask(self._table, root)
        self._reconcile(expected_mask)
        self._merge_rows()
        with self._store.transaction() as transaction:
            table = transaction.table
            if table["removed"].any():
                files = filter(os.path.isfile, named)
                rows, _ = find_rows_by_path(table, files, include_removed=True)
                transaction.set_cells("removed", rows, False)
            retry_transient_failures(transaction, np.array(self.changes.rows, np.int64))
            request_evidence(transaction)
        update_stacks(self._store)

    def rescan(self) -> None:
        """Scan the source directories, and check every other row's file."""
        self._restrict_new_files()
        # Downloads are looked for beside the library, so that the two can be moved together.
        roots = [*get_source_directories(self._table), self._get_downloads_directory()]
        self._walk([*filter(os.path.isdir, roots)])
        self._reconcile(get_active_file_mask(self._table), derived=True)
        if not self._store.is_read_only:
            self._merge_rows()
            with self._store.transaction() as transaction:
                retry_transient_failures(transaction)
                request_evidence(transaction)
            update_stacks(self._store)

    def refresh(self, directories: Collection[bytes], is_source: Callable[[bytes], bool]) -> None:
        """Scan the canonical `directories`, which need not exist, without their subdirectories.

        New files get rows only in a directory that `is_source`, or if the user had added them.
        """
        self._restrict_new_files(is_source)
        for directory in filter(os.path.isdir, sorted(directories)):
            self._visit_listing(next(list_pictures([directory])))
        self._save_new_files()
        # A file that vanished while it was listed is no error, and others' counts still stand.
        self.errors = {path: text for path, text in self.errors.items() if os.path.lexists(path)}
        self.skipped_files = SkippedFiles()
        mask = np.zeros(self._store.table.row_count, bool)
        for directory in directories:
            for rows in self._index.directories.get(directory, ()):
                mask[rows] = True
        mask = mask[: self._row_count] & get_active_file_mask(self._table)
        self._reconcile(mask, derived=True)
        if self._store.is_read_only or self._store.table is self._table:
            return
        self._merge_rows()
        with self._store.transaction() as transaction:
            retry_transient_failures(transaction, np.flatnonzero(mask & self._table["offline"]))
        rows = sort_distinct(np.flatnonzero(mask), self.changes.rows)
        update_stacks_of_rows(self._store, rows, Namesakes(self._store.table))

    def recheck(self, rows: Ints, paths: Sequence[AnyPath] = ()) -> None:
        """Check the files of `rows`, and look in their directories for those that were renamed.

        Moved files are also looked for among `paths`. Unknown files get no rows, unless they
        have the path of a known one.
        """
        mask = np.zeros(self._table.row_count, bool)
        mask[get_file_rows(self._table, rows)] = True
        self._accepts_new_file = lambda _: False
        self._check_rows(mask)
        displaced_rows = np.flatnonzero(self._tracker.displaced_mask)
        for directory in filter(os.path.isdir, {*self._table.texts["folder"].take(displaced_rows)}):
            self._visit_listing(next(list_pictures([directory])))  # Without its subdirectories.
        self._walk(paths)
        self._reconcile(mask, derived=True)
        update_stacks_of_rows(self._store, np.flatnonzero(mask), Namesakes(self._store.table))

    def identify_replacements(self) -> None:
        """Compare the `unidentified` rows with those that they replace, and merge equal ones."""
        merge_unidentified_rows(self._store, self._get_pool, self.checkpoint)

    def assign_downloads(
        self, transaction: Transaction, files: list[FoundFile], rows: list[int | None]
    ) -> list[int]:
        """Give downloaded `files` these `rows`, else those of their paths, or new ones."""
        self._index.update(transaction.table)
        known_rows = {
            file: self._index.find_row(file.directory, file.name) if row is None else row
            for file, row in zip(files, rows, strict=True)
        }
        assigned = {file: row for file, row in known_rows.items() if row is not None}
        new_files = [file for file in files if file not in assigned]
        assign_edited_files(transaction, np.array([*assigned.values()], np.int64), [*assigned])
        if assigned:
            transaction.mark_paths_changed()
        self.changes.edited_count += len(assigned)
        self.changes.rows += assigned.values()
        assigned |= zip(new_files, self._append(transaction, new_files), strict=True)
        return [assigned[file] for file in files]

    def _get_downloads_directory(self) -> bytes:
        return canonicalize_path(os.fsencode(get_downloads_directory(self._store.path)))

    def _restrict_new_files(self, is_source: Callable[[bytes], bool] = lambda _: True) -> None:
        """Give rows to new files only in directories that are not removed, and are sources."""
        # What a cancelled search left among the downloads has no credits, so it gets no row.
        downloads, table, writes = self._get_downloads_directory(), self._table, self._writes

        @cache
        def accepts_directory(directory: bytes) -> bool:
            is_removed = is_removed_directory(table, directory)
            return directory != downloads and is_source(directory) and not is_removed

        def accepts_file(file: FoundFile) -> bool:
            return accepts_directory(file.directory) or bool(
                writes and writes.was_requested(file.path)
            )

        self._accepts_new_file = (lambda _: False) if self._store.is_read_only else accepts_file

    def _walk(self, paths: Sequence[AnyPath]) -> None:
        for listing in list_pictures(paths):
            self._visit_listing(listing)
        self._save_new_files()

    def _visit_listing(self, listing: DirectoryListing) -> None:
        self.checkpoint()
        self.skipped_files.add_listing(listing)
        if listing.error_message:
            self.errors[listing.directory] = listing.error_message
        for name in listing.names:
            files, is_due = self._unsaved_files, time.monotonic() > self._next_save_time
            # The halves of a pair are saved together, so that only one of them is scored.
            if (is_due or len(files) >= MAX_UNSAVED_FILES) and not (
                files and get_stem(files[-1].name) == get_stem(name)
            ):
                self._save_new_files()
            self._visit_file(listing, name)

    def _visit_file(self, listing: DirectoryListing, name: bytes) -> None:
        try:
            file = stat_file(
                listing.real_directory, name, listing.may_have_sidecars, listing.json_names
            )
        except OSError as error:
            self.errors[os.path.join(listing.directory, name)] = format_error(error)
            return
        if (row := self._index.find_row(file.directory, name)) is None:
            needs_reconciling = self._reconciler.needs_reconciling(file)
            if (needs_reconciling or self._accepts_new_file(file)) and self._is_finished(file):
                (self._deferred_files if needs_reconciling else self._unsaved_files).append(file)
            return
        # The index may be ahead of the tracker's table, in which the row may be elsewhere.
        if row < self._row_count and (
            self._index.path_revision == self._path_revision
            or self._table.get_path(row) == file.path
        ):
            self._tracker.compare(row, file)
        if row not in self._tracker.replacement_files:
            self.changes.rows.append(row)

    def _save_new_files(self) -> None:
        self.checkpoint()
        if self._unsaved_files:
            with self._store.transaction() as transaction:
                self._index.update(transaction.table)  # Another process may add the same files.
                rows = [
                    self._index.find_row(file.directory, file.name) for file in self._unsaved_files
                ]
                self.changes.rows += [row for row in rows if row is not None]
                unknown = zip(self._unsaved_files, rows, strict=True)
                self._append(transaction, [file for file, row in unknown if row is None])
            self._unsaved_files = []
        self._next_save_time = time.monotonic() + SAVE_INTERVAL_SECONDS

    def _append(self, transaction: Transaction, files: list[FoundFile]) -> Iterable[int]:
        rows: list[int] = append_files(transaction, files).tolist()
        self.changes.rows += rows
        self.changes.added_count += len(rows)
        return rows

    def _check_rows(self, mask: Bools) -> None:
        tracker, table = self._tracker, self._table
        unchecked = mask & ~tracker.unchanged_mask & ~tracker.displaced_mask
        if (unchecked & (table["parent"] == 0)).any():
            for directory, rows in table.texts["folder"].iterate_groups():
                self.checkpoint()
                tracker.check(directory, rows[unchecked[rows]])

    def _reconcile(self, expected_mask: Bools, derived: bool = False) -> None:
        self._check_rows(expected_mask)
        files = []
        for file in self._deferred_files:
            # It may be the original that an editor renamed before it began to write the new file.
            if self._writes and file.size in self._tracker.undecided_sizes:
                self._writes.postpone_directory(file.directory)
            else:
                files.append(file)
        self._reconciler.reconcile(files, self._accepts_new_file, derived)

    def _merge_rows(self) -> None:
        self.identify_replacements()
        self.changes.moved_count += merge_missing_rows(self._store)


def retry_transient_failures(transaction: Transaction, rows: Ints | None = None) -> None:
    """Make `rows`, or all rows, pending again if their failure may not have been the file's."""
    is_transient = transaction.table["transient"]
    retry_rows(
        transaction, np.flatnonzero(is_transient) if rows is None else rows[is_transient[rows]]
    )


def retry_rows(transaction: Transaction, rows: Ints) -> None:
    """Clear the errors of the file rows among `rows`, so that they are read again."""
    rows = rows[transaction.table["parent"][rows] == 0]
    transaction.set_cells("problem", rows, b"")
    transaction.set_cells("transient", rows, False)
    transaction.set_cells("read", rows, False)
