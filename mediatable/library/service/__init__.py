"""The application layer: each use case once, for the window, the command line and Python.

It also exports the types from the layers below that its methods take and return.
"""

from mediatable.library.ingest.importer import ImportStatus
from mediatable.library.service.library_service import LibraryService
from mediatable.library.storage.layout import LIBRARY_SUFFIX
from mediatable.library.storage.table import Table

__all__ = ["LIBRARY_SUFFIX", "ImportStatus", "LibraryService", "Table"]
