"""The CSV files that accompany class directories. Loaders ignore files outside the classes.

None is called `metadata.csv`, which would stop Hugging Face's loader from labelling by directory.
"""

import io
from collections.abc import Callable, Iterable, Sequence

from mediatable.library.entities.buckets import get_buckets
from mediatable.library.export.manifest import ManifestEntry
from mediatable.library.storage.table import Table
from mediatable.utils.csv import escape_formula, escape_path, write_csv
from mediatable.utils.files import decode_for_display

CREDIT_KEYS = ("title", "owner", "tags", "licence", "page")
CREDITS_NAME, PREDICTED_NAME = "mediatable-credits.csv", "mediatable-predicted.csv"


def format_credits(table: Table, entries: Iterable[ManifestEntry]) -> bytes:
    """Return the CSV of the downloads among `entries`, or no bytes if there are none."""
    lines = [
        [
            entry.path,
            *(
                decode_for_display(table.texts[key][entry.row]).replace("\n", ";")
                for key in CREDIT_KEYS
            ),
        ]
        for entry in entries
        if entry.row >= 0 and table.texts["origin"][entry.row]
    ]
    return _format_table(CREDIT_KEYS, lines)


def format_predicted(table: Table, entries: Iterable[ManifestEntry]) -> bytes:
    """Return the CSV of the `entries` that were filed by prediction, or no bytes if none were."""
    buckets = {
        bucket.key: (bucket.name, table[bucket.unconfirmed_key]) for bucket in get_buckets(table)
    }
    lines = [
        [entry.path, bucket[0]]
        for entry in entries
        if entry.row >= 0 and (bucket := buckets.get(entry.bucket_key)) and bucket[1][entry.row]
    ]
    return _format_table(["bucket"], lines)


def _format_table(headers: Sequence[str], lines: list[list[str]]) -> bytes:
    """Return the CSV of `lines`, each a path followed by the cells under `headers`."""
    stream = io.StringIO(newline="")
    if lines:
        rows = sorted([escape_path(path), *map(escape_formula, cells)] for path, *cells in lines)
        write_csv(stream, ["path", *headers], rows)
    return stream.getvalue().encode(errors="surrogateescape")


TABLE_FORMATTERS: dict[str, Callable[[Table, Iterable[ManifestEntry]], bytes]] = {
    CREDITS_NAME: format_credits,
    PREDICTED_NAME: format_predicted,
}
"""By file name."""
