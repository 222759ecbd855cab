"""The resources that the services of one open library share."""

import threading
from pathlib import Path

from mediatable.errors import MediaTableError
from mediatable.library.editing.undo_stack import UndoStack
from mediatable.library.editing.upgrade import finish_upgrade
from mediatable.library.ingest.scanner import Scanner
from mediatable.library.storage.store import Store
from mediatable.scoring.pool import Pool


class ServiceContext:
    """The store of the library at `path`, its undo stack, and its worker process."""

    def __init__(self, path: Path, create: bool) -> None:
        self.store = Store(path, create)
        finish_upgrade(self.store)
        self.undo_stack = UndoStack(self.store)
        self.pool: Pool | None = None
        """The worker, once something has needed it."""
        self._pool_lock = threading.Lock()

    def get_pool(self) -> Pool:
        """Return the worker, starting one if there is none or it has failed.

        It runs until the library is closed, so that later requests find their model loaded.
        """
        with self._pool_lock:
            if self.store.is_closed:
                raise MediaTableError(f"The library {self.store.path} is closed.")
            if self.pool is None or self.pool.error_message:
                if self.pool:
                    self.pool.close()
                self.pool = Pool()
            return self.pool

    def create_scanner(self) -> Scanner:
        """Return a scanner that runs on the calling thread."""
        return Scanner(self.store, self.get_pool)

    def close(self) -> None:
        """Close the library file and stop the worker."""
        self.store.close()
        with self._pool_lock:
            if self.pool:
                self.pool.close()
