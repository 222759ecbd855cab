"""The pictures that a library returns to a program."""

import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from pathlib import Path
from typing import TextIO, overload

import numpy as np

from mediatable.errors import MediaTableError, format_did_you_mean
from mediatable.library.entities.buckets import Bucket
from mediatable.library.entities.fields import ValueKind, get_fields
from mediatable.library.export.base import ExportOptions, ExportResult
from mediatable.library.export.registry import find_exporter
from mediatable.library.export.split_ratios import SplitRatios
from mediatable.library.service import LibraryService
from mediatable.utils.arrays import Floats, Ints
from mediatable.utils.files import AnyPath, as_path
from mediatable.utils.parallel import ProgressCallback, ignore_progress
from mediatable.utils.text import normalize_case


@dataclass(frozen=True)
class Picture:
    """One row of a library. An unknown value is None."""

    path: Path
    """For an offline picture, where it was last seen; `error` then says so."""
    scores: dict[str, float]
    buckets: tuple[str, ...]
    date: datetime
    size: int
    width: int | None
    height: int | None
    camera: str | None
    taken: datetime | None
    rating: int | None
    """The user's, or else the file's: 0 to 5 stars, or -1 for rejected."""
    keywords: tuple[str, ...]
    title: str | None
    owner: str | None
    tags: tuple[str, ...]
    licence: str | None
    page: str | None
    time: float | None
    """For a shot of a video, the second at which it starts."""
    model: str | None
    error: str | None
    unconfirmed: tuple[str, ...]
    """Those of its `buckets` that it is in only by prediction."""
    stack: int | None
    """Equal for the files of one capture."""
    lens: str | None
    focal_length: float | None
    """In millimetres."""
    aperture: float | None
    """The f-number."""
    exposure: float | None
    """In seconds."""
    iso: int | None
    caption: str | None
    latitude: float | None
    longitude: float | None
    location: str | None
    taken_precision: str | None
    """One of "year", "month", "day" or "second". `taken` is the start of that period."""
    sharpness: float | None
    """None until something has needed it."""
    burst: int | None
    """Equal for the frames of one burst, once `Library.bursts` has found it."""


class Pictures:
    """The result of a query, in order. Iterate over it, or read whole columns at once.

    Which pictures it holds is fixed; their values are read from the library when requested.
    """

    def __init__(
        self,
        service: LibraryService,
        ids: Ints,
        bucket: Bucket | None = None,
        columns: Mapping[str, np.ndarray] | None = None,
        summary: str = "",
    ) -> None:
        self._service, self._bucket = service, bucket
        self.ids = ids
        """Each picture's id, which stays the same for the life of the library."""
        self.columns = dict(columns or {})
        """The values that the query added to each picture, such as its `likeness` or `group`."""
        self.summary = summary
        """The summary of a search for duplicates, or a text search's warning of no good match."""

    def __len__(self) -> int:
        return len(self.ids)

    @overload
    def __getitem__(self, index: int | np.integer) -> Picture: ...

    @overload
    def __getitem__(self, index: slice | np.ndarray) -> Pictures: ...

    def __getitem__(self, index: int | np.integer | slice | np.ndarray) -> Picture | Pictures:
        """Return one `Picture` for an integer, or `Pictures` for a slice, mask or index array."""
        if isinstance(index, slice | np.ndarray | list):
            columns = {name: values[index] for name, values in self.columns.items()}
            return Pictures(self._service, self.ids[index], self._bucket, columns)
        (picture,) = Pictures(self._service, self.ids[[operator.index(index)]])
        return picture

    def __iter__(self) -> Iterator[Picture]:
        names = [field.name for field in fields(Picture)]
        for record in self._service.exports.iterate_records(self.ids):
            record["path"] = Path(record["path"])
            for name in ("date", "taken"):
                # Unlike `datetime.fromisoformat`, this accepts a year or a month alone.
                record[name] = record[name] and np.datetime64(record[name], "s").item()
            yield Picture(*map(record.__getitem__, names))

    def scores(self, concept: str) -> Floats:
        """Return each picture's score for `concept`, or NaN if it is not scored."""
        table = self._service.table
        score_fields = {
            name: field
            for name, field in get_fields(table).items()
            if field.kind is ValueKind.SCORE
        }
        if (field := score_fields.get(normalize_case(concept))) is None:
            raise MediaTableError(
                f"There is no concept “{concept}”.{format_did_you_mean(concept, score_fields)}"
            )
        return np.asarray(field.get_values(table)[self.ids], np.float32)

    def write(self, stream: TextIO, format: str = "csv") -> None:
        """Write the pictures to `stream` in the `format` csv, json or jsonl."""
        self._service.exports.write_stream(self.ids, find_exporter(format), stream, self.columns)

    def export(
        self,
        destination: AnyPath,
        format: str | None = None,
        *,
        links: bool = False,
        group: str | None = None,
        flat: bool | None = None,
        split: str | Sequence[float] | None = None,
        seed: int | None = None,
        progress: ProgressCallback = ignore_progress,
    ) -> ExportResult:
        """Export the pictures to `destination` as csv, json, jsonl, folders, xmp or copies.

        The default `format` is that of the extension. Only the pictures in the bucket group
        `group` are exported, if one is given.

        For folders, `links` makes symbolic links, and `flat` chooses between `animals_birds` and
        `animals/birds`. A `split` such as "80/10/10" makes train, val and test, drawn with `seed`.
        """
        path = as_path(destination)
        options = ExportOptions(
            links=links,
            group=group or "",
            flat=flat,
            split=None if split is None else SplitRatios.parse(split),
            seed=None if seed is None else operator.index(seed),
        )
        exporter = find_exporter(format, path)
        return self._service.exports.export(
            self.ids, exporter, path, options, self._bucket, self.columns, progress
        )
