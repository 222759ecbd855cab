"""The export formats, collected from the `EXPORTERS` of this package's modules."""

import pkgutil
from functools import cache
from importlib import import_module
from pathlib import Path

from mediatable.errors import MediaTableError
from mediatable.library.export.base import ExporterSpec

DEFAULT_FORMAT = "csv"
UNSUPPORTED_EXTENSIONS = (
    *(".tsv", ".xls", ".xlsx", ".ods", ".parquet", ".xml", ".xmp"),
    *(".yaml", ".yml", ".html", ".zip", ".gz"),
)
"""A file with one of these would be misread if it held `DEFAULT_FORMAT`."""


@cache
def get_exporters() -> dict[str, ExporterSpec]:
    """Return the exporters by name, those that write one file first."""
    modules = pkgutil.iter_modules([str(Path(__file__).parent)], f"{__package__}.")
    specs = [
        spec for module in modules for spec in getattr(import_module(module.name), "EXPORTERS", ())
    ]
    return {
        spec.name: spec for spec in sorted(specs, key=lambda spec: (not spec.extensions, spec.name))
    }


def find_exporter(name: str | None, destination: Path | None = None) -> ExporterSpec:
    """Return the exporter called `name` or, with None, the one for the extension of `destination`.

    Any other extension gets `DEFAULT_FORMAT`, unless it is among `UNSUPPORTED_EXTENSIONS`.
    """
    exporters = get_exporters()
    if name is not None:
        if name not in exporters:
            raise MediaTableError(
                f"There is no format “{name}”. Give one of: {', '.join(exporters)}."
            )
        return exporters[name]
    extension = destination.suffix.lower() if destination else ""
    by_extension = {suffix: spec for spec in exporters.values() for suffix in spec.extensions}
    if extension in UNSUPPORTED_EXTENSIONS and extension not in by_extension:
        raise MediaTableError(
            f"No format has the extension “{extension}”. End the name in "
            f"{', '.join(by_extension)}, or name one of the formats: {', '.join(exporters)}."
        )
    return by_extension.get(extension, exporters[DEFAULT_FORMAT])
