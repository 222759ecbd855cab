"""The facade over one open library."""

from pathlib import Path

from mediatable.library.editing.undo_stack import UndoStack
from mediatable.library.service.audit import AuditService
from mediatable.library.service.backups import BackupService
from mediatable.library.service.buckets import BucketService
from mediatable.library.service.categories import CategoryService
from mediatable.library.service.context import ServiceContext
from mediatable.library.service.culling import CullingService
from mediatable.library.service.discovery import DiscoveryService
from mediatable.library.service.exports import ExportService
from mediatable.library.service.heat_maps import HeatMapService
from mediatable.library.service.imports import ImportService
from mediatable.library.service.models import ModelService
from mediatable.library.service.pictures import PictureService
from mediatable.library.service.queries import QueryService
from mediatable.library.service.search import SearchService
from mediatable.library.storage.table import Table
from mediatable.scoring.pool import Pool


class LibraryService:
    """The use cases of the library at `path`, in groups. Any thread may call them.

    Properties never wait for the library file. Methods may, unless their docstring says not, so
    the window calls them on a background thread. Edits are on disk when they return.
    """

    def __init__(self, path: Path, create: bool = True) -> None:
        self._context = context = ServiceContext(path, create)
        self.path = context.store.path
        self.undo_stack: UndoStack = context.undo_stack
        self.pictures = PictureService(context)
        self.models = ModelService(context, self.pictures)
        self.imports = ImportService(context, self.models)
        self.queries = QueryService(context)
        self.buckets = BucketService(context, self.pictures, self.queries)
        self.search = SearchService(context, self.imports, self.pictures)
        self.categories = CategoryService(context, self.pictures, self.search)
        self.culling = CullingService(context, self.pictures)
        self.audit = AuditService(context, self.search)
        self.discovery = DiscoveryService(context, self.search)
        self.exports = ExportService(context, self.pictures, self.models, self.imports, self.search)
        self.heat_maps = HeatMapService(context)
        self.backups = BackupService(context)

    @property
    def table(self) -> Table:
        """The latest snapshot that this process has read or written."""
        return self._context.store.table

    @property
    def running_pool(self) -> Pool | None:
        """The worker, for rendering thumbnails, or None if it is not running."""
        pool = self._context.pool
        return pool if pool and not pool.error_message else None

    def refresh(self) -> Table:
        """Read what other processes have saved, and return the latest snapshot."""
        return self._context.store.refresh()

    def update_derived_state(self) -> None:
        """Bring the background import and the buckets' score columns up to date."""
        self.imports.select_models()
        self.imports.read_missing_evidence()
        self.search.update_bucket_rankings()

    def close(self) -> None:
        """Stop the background work and close the library. Callers back it up first."""
        self.imports.stop()
        self._context.close()
