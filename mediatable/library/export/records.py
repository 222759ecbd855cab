"""The values that describe each picture outside the library."""

import os
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mediatable.library.entities.buckets import Bucket, get_buckets
from mediatable.library.entities.dates import PARTIAL_DATE_LENGTHS
from mediatable.library.entities.models import get_active_model, get_score_keys
from mediatable.library.entities.stacks import get_cover_rows
from mediatable.library.export.base import OFFLINE_MESSAGE, REPLACED_MESSAGE
from mediatable.library.export.columns import (
    CodedColumn,
    Column,
    DateColumn,
    NumberColumn,
    PathColumn,
    ScoreColumn,
    TextReader,
)
from mediatable.library.query.parser import evaluate_file_query, make_bucket_query
from mediatable.library.storage.schema import (
    COLUMN_SPECS,
    PAGE_SIZE,
    ColumnSpec,
    Role,
    ValueKind,
    get_norm_key,
)
from mediatable.library.storage.table import Table
from mediatable.utils.arrays import Floats, Ints
from mediatable.utils.files import decode_for_display

COORDINATE_DECIMALS = 7
EXPORTED_SPECS = {spec.export_name: spec for spec in COLUMN_SPECS.values() if spec.export_name}

_DATE_LENGTHS = np.full(256, len("2000-01-01T00:00:00"))
_DATE_LENGTHS[list(PARTIAL_DATE_LENGTHS)] = list(PARTIAL_DATE_LENGTHS.values())
_DECIMAL_SCALES = 10.0 ** np.arange(19)


class Memberships:
    """The buckets of the rows of `table`. Of the live ones, only `live_bucket` counts."""

    def __init__(self, table: Table, live_bucket: Bucket | None = None) -> None:
        self.masks = {
            bucket.name: table[bucket.key] for bucket in get_buckets(table) if not bucket.query
        }
        self._unconfirmed_masks = {
            bucket.name: table[bucket.unconfirmed_key]
            for bucket in get_buckets(table)
            if bucket.unconfirmed_key in table.arrays
        }
        if live_bucket and live_bucket.query:
            self.masks[live_bucket.name] = evaluate_file_query(
                table, make_bucket_query(live_bucket)
            )

    def read_names(self, rows: Ints, unconfirmed: bool = False) -> CodedColumn:
        """Return the names of the buckets, or only the `unconfirmed` ones, of each of `rows`."""
        combinations: list[tuple[str, ...]] = [()]
        codes = np.zeros(len(rows), np.int64)
        for name, mask in (self._unconfirmed_masks if unconfirmed else self.masks).items():
            if len(indices := np.flatnonzero(mask.take(rows))):
                distinct, inverse = np.unique(codes[indices], return_inverse=True)
                codes[indices] = len(combinations) + inverse
                combinations += [(*combinations[code], name) for code in distinct.tolist()]
        is_used = np.bincount(codes, minlength=1) > 0
        return CodedColumn(list(compress(combinations, is_used)), (is_used.cumsum() - 1)[codes])

    def get_names(self, rows: Ints, unconfirmed: bool = False) -> list[tuple[str, ...]]:
        """Return `read_names` as a list."""
        return self.read_names(rows, unconfirmed).to_list()


class RecordReader:
    """Reads the exported columns of `table`.

    With `blank_taken_paths`, an offline row's path is None if another file is there now, so that
    no reader applies the row's buckets to that file.
    """

    def __init__(self, table: Table, blank_taken_paths: bool = False) -> None:
        self._table, self._blank_taken_paths = table, blank_taken_paths
        self._memberships, self._directory_exists = Memberships(table), cache(os.path.isdir)

    def read_columns(self, rows: Ints) -> dict[str, Column]:
        """Return the columns of `rows` by export name, in the order of a JSON record."""
        texts, model_names, scores = TextReader(rows), *self._read_scores(rows)
        paths, errors = self._read_paths(rows, texts)
        return {
            "path": paths,
            "buckets": self._memberships.read_names(rows),
            **{name: self._read_column(spec, rows, texts) for name, spec in EXPORTED_SPECS.items()},
            "model": model_names,
            "error": errors,
            "unconfirmed": self._memberships.read_names(rows, unconfirmed=True),
            "scores": scores,
        }

    def _read_column(self, spec: ColumnSpec, rows: Ints, texts: TextReader) -> Column:
        table = self._table
        if spec.value_names:
            names = [name or None for name in spec.value_names]
            return CodedColumn(names, table[spec.key][rows].astype(np.int64))
        if spec.kind is ValueKind.TEXT:
            decode = _decode_list if Role.LIST in spec.roles else _decode_text
            return texts.read(table.texts[spec.key], decode)
        if spec.compute:
            values = spec.compute(*(table[key][rows] for key in spec.input_keys or [spec.key]))
        else:
            values = table[spec.key][rows]
        if spec.kind is ValueKind.DATE:
            return DateColumn(values, _DATE_LENGTHS.take(table["taken_precision"][rows]))
        if Role.INTEGER in spec.roles:
            return NumberColumn(np.rint(values, dtype=float), is_integer=True)
        if spec.kind is ValueKind.DEGREES:
            return NumberColumn(values.round(COORDINATE_DECIMALS))
        return NumberColumn(widen_floats(values) if values.dtype == np.float32 else values)

    def _read_paths(self, rows: Ints, texts: TextReader) -> tuple[PathColumn, CodedColumn]:
        """Return the paths of `rows`, and their errors."""
        table = self._table
        directories = texts.read(table.texts["folder"])
        prefixes = directories._replace(keys=list(map(_add_separator, directories.keys)))
        paths = PathColumn(prefixes, texts.read(table.texts["name"]), np.zeros(len(rows), bool))
        errors = texts.read(table.texts["problem"], _decode_text)
        if not len(offline := np.flatnonzero(table["offline"][rows])):
            return paths, errors
        codes, exists = directories.codes[offline], np.zeros(len(directories.keys), bool)
        for code in np.flatnonzero(np.bincount(codes)).tolist():
            exists[code] = self._directory_exists(directories.keys[code])
        messages = {
            index: f"{REPLACED_MESSAGE}, {os.fsdecode(path)}"
            for index in offline[exists[codes]].tolist()
            if os.path.exists(path := paths.get_path(index))
        }
        paths.is_blank[taken := np.fromiter(messages, np.int64)] = self._blank_taken_paths
        errors = errors.replace_cells(offline, [OFFLINE_MESSAGE])
        return paths, errors.replace_cells(taken, list(messages.values()))

    def _read_scores(self, rows: Ints) -> tuple[CodedColumn, ScoreColumn]:
        """Return the origin of the scores of each of `rows`, and the scores."""
        table, covers = self._table, get_cover_rows(self._table, rows)
        model = get_active_model(table)
        keys = get_score_keys(model) if model else []
        scores = np.array([table[key][covers] for key in keys], np.float32).reshape(-1, len(rows))
        if model is None:
            codes = np.zeros(len(rows), np.int64)
            return CodedColumn([None], codes), ScoreColumn((), scores, codes > 0)
        origins = TextReader(covers).read(table.texts["score-origin"], _decode_text)
        is_provisional = np.isnan(table[get_norm_key(model.id)][covers])
        is_provisional &= np.array(list(map(bool, origins.keys)))[origins.codes]
        is_scored = ~np.isnan(scores[0])
        names = origins.replace_cells(np.flatnonzero(~is_provisional), [model.name])
        names = names.replace_cells(np.flatnonzero(~is_scored), [b""])
        return names, ScoreColumn(model.concepts, scores, is_scored)


def _decode_text(text: bytes | str) -> str | None:
    return (decode_for_display(text) if isinstance(text, bytes) else text) or None


def _decode_list(text: bytes) -> tuple[str, ...]:
    return tuple(decode_for_display(text).split("\n")) if text else ()


@lru_cache(1 << 16)
def _add_separator(directory: bytes) -> bytes:
    return os.path.join(directory, b"")


def widen_floats(values: Floats) -> NDArray[np.float64]:
    """Return the shortest decimal that rounds to each of `values`: 2.8, and not 2.799999952."""
    if np.isnan(values).all():
        return values.astype(float)
    distinct, inverse = np.unique(values, return_inverse=True)
    widened = distinct.astype(float)
    pending = np.flatnonzero(np.isfinite(widened))
    for scale in _DECIMAL_SCALES:
        rounded = np.rint(widened[pending] * scale) / scale
        is_exact = rounded.astype(np.float32) == distinct[pending]
        widened[pending[is_exact]] = rounded[is_exact]
        if not len(pending := pending[~is_exact]):
            break
    return widened[inverse]


def iterate_records(table: Table, rows: Ints) -> Iterator[dict[str, Any]]:
    """Yield the columns of each of `rows` as a dict of plain objects. An unknown value is None."""
    reader = RecordReader(table)
    for start in range(0, len(rows), PAGE_SIZE):
        columns = reader.read_columns(rows[start : start + PAGE_SIZE])
        for cells in zip(*(column.to_list() for column in columns.values()), strict=True):
            yield dict(zip(columns, cells, strict=True))
