"""Use cases: backing up and restoring the user's decisions."""

from pathlib import Path

import numpy as np

from mediatable.errors import MediaTableError, format_error_with_path
from mediatable.library.editing.backups import (
    Backup,
    compute_backup_token,
    create_backup,
    list_backups,
)
from mediatable.library.editing.restore import restore_decisions
from mediatable.library.editing.restore_preferences import get_missing_searches, restore_models
from mediatable.library.editing.undo_stack import EditResult
from mediatable.library.entities.decisions import has_decisions
from mediatable.library.entities.rankings import get_text_searches
from mediatable.library.service.context import ServiceContext
from mediatable.library.similarity.appearances import archive_appearances, restore_appearances
from mediatable.library.similarity.scoring import save_ranking
from mediatable.library.similarity.signatures import Signatures
from mediatable.library.similarity.text_search import MAX_TEXT_SEARCHES
from mediatable.library.storage.store import read_table
from mediatable.library.storage.table import Table


class BackupError(MediaTableError):
    """A backup could not be written. The library itself has every edit."""


class BackupService:
    def __init__(self, context: ServiceContext) -> None:
        self._context, self._store, self._undo_stack = context, context.store, context.undo_stack

    def list(self) -> list[Backup]:
        """Return the library's backups, the newest first. This does not wait for the library."""
        return list_backups(self._store.path)

    def compute_token(self) -> str | None:
        """Return a value that changes whenever a new backup is due. This does not wait."""
        return compute_backup_token(self._store.table)

    def create(self) -> None:
        """Back up the decisions if they have changed. Raise `BackupError` if that fails."""
        try:
            if create_backup(self._store):
                table = self._store.table
                rows = np.flatnonzero(has_decisions(table) & (table["parent"] == 0))
                archive_appearances(self._store.path, table, rows)
        except (MediaTableError, OSError) as error:
            raise BackupError(
                f"The backup of {self._store.path} failed, but the library itself has every "
                f"edit. {format_error_with_path(error)}"
            ) from error

    def restore(self, backup_path: Path) -> EditResult | None:
        """Restore the backup at `backup_path` as one step, after backing up what it replaces."""
        backup = read_table(backup_path)
        self._store.refresh()
        self.create()
        self._restore_models_and_searches(backup)
        result = self._undo_stack.apply(
            "Restore a backup", lambda transaction: restore_decisions(transaction, backup)
        )
        # The files of the pictures that were appended may have been edited since the backup.
        with self._store.transaction() as transaction:
            restore_appearances(transaction, self._store.path, backup_path)
        self._context.create_scanner().identify_replacements()
        return result

    def _restore_models_and_searches(self, backup: Table) -> None:
        """Add those of `backup`. They precede the decisions, as live buckets may name them."""
        store = self._store
        with store.transaction() as transaction:
            restore_models(transaction, backup)
        available_count = MAX_TEXT_SEARCHES - len(get_text_searches(store.table))
        for search, model in get_missing_searches(store.table, backup)[::-1][:available_count]:
            save_ranking(store, Signatures(store.path, store.table, model), search)
