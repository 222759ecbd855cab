"""Exporting one record for each picture, as CSV, JSON Lines or JSON."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from mediatable.errors import MediaTableError
from mediatable.library.entities.models import get_active_model
from mediatable.library.export.base import ExporterSpec, ExportJob, ExportPreset, ExportResult
from mediatable.library.export.columns import SCORE_DECIMALS, CodedColumn, Column, NumberColumn
from mediatable.library.export.dialects import CsvDialect, JsonDialect, format_list_cell
from mediatable.library.export.records import EXPORTED_SPECS, RecordReader
from mediatable.library.export.text_fields import Field, join_fields
from mediatable.utils.csv import make_concept_headers
from mediatable.utils.files import open_text_output

__all__ = ["DETAIL_HEADERS", "EXPORTERS", "format_list_cell"]

BATCH_CELL_COUNT = 4_000_000
"""The cells that are read together. Two batches are in memory at a time."""
RELEASED_HEADERS = (
    *("time", "buckets", "date", "size", "width", "height", "camera", "taken", "rating"),
    *("keywords", "title", "owner", "tags", "licence", "page", "model", "error"),
)
"""These keep their positions after the scores. Other exported columns follow as declared."""
DETAIL_HEADERS = tuple(dict.fromkeys([*RELEASED_HEADERS, "unconfirmed", *EXPORTED_SPECS]))

type Blocks = Iterator[memoryview | bytes]
"""A file's bytes, in pieces that end between characters."""


def _make_extra_column(values: NDArray[Any]) -> Column:
    if values.dtype.kind in "fiu":
        return NumberColumn(values.astype(float).round(SCORE_DECIMALS), values.dtype.kind != "f")
    codes: dict[Any, int] = {}
    cells = np.array([codes.setdefault(value, len(codes)) for value in values.tolist()])
    return CodedColumn(list(codes), cells)


def _iterate_lines(
    job: ExportJob, make_fields: Callable[[dict[str, Column]], list[Field]]
) -> Iterator[memoryview]:
    """Yield blocks of the lines that `make_fields` makes from the columns of `job`.

    A second thread prepares the next batch while this one joins and writes.
    """
    reader, model = RecordReader(job.table, bool(job.destination)), get_active_model(job.table)
    batch_size = BATCH_CELL_COUNT // (len(DETAIL_HEADERS) + len(model.concepts if model else ()))

    def prepare_batch(start: int) -> list[Field]:
        batch = slice(start, start + batch_size)
        extra = {
            name: _make_extra_column(cells[batch]) for name, cells in job.extra_columns.items()
        }
        return make_fields(reader.read_columns(job.rows[batch]) | extra)

    starts = range(0, len(job.rows), batch_size)
    with ThreadPoolExecutor(1, "export") as executor:
        batches = executor.map(prepare_batch, starts, buffersize=1)
        for start, fields in zip(starts, batches, strict=True):
            job.progress("Writing", start, len(job.rows))
            for block in join_fields(fields, min(batch_size, len(job.rows) - start)):
                yield block.data


def _iterate_json_objects(job: ExportJob, prefix: bytes, suffix: bytes) -> Iterator[memoryview]:
    dialect = JsonDialect()

    def make_fields(columns: dict[str, Column]) -> list[Field]:
        fields: list[Field] = [prefix]
        for index, (name, column) in enumerate(columns.items()):
            key = b"%s%s: " % (b", " if index else b"{", dialect.format_value(name))
            fields += [key, *dialect.format_column(column)]
        return [*fields, b"}" + suffix]

    return _iterate_lines(job, make_fields)


def iterate_json_lines(job: ExportJob) -> Blocks:
    """Yield one JSON object on each line."""
    return _iterate_json_objects(job, b"", b"\n")


def iterate_json_array(job: ExportJob) -> Blocks:
    """Yield one JSON array of objects."""
    yield b"["
    for index, block in enumerate(_iterate_json_objects(job, b",\n", b"")):
        yield block if index else block[1:]
    yield b"\n]\n"


def iterate_csv_table(job: ExportJob) -> Blocks:
    """Yield CSV with the path, extra numbers, scores, details, and extra text."""
    dialect, model = CsvDialect(), get_active_model(job.table)
    leading = [name for name, values in job.extra_columns.items() if values.dtype.kind in "fiu"]
    trailing = [*DETAIL_HEADERS, *(name for name in job.extra_columns if name not in leading)]

    def make_fields(columns: dict[str, Column]) -> list[Field]:
        fields = dialect.format_column(columns["path"])
        for name in (*leading, "scores", *trailing):
            fields += [b"" if name == "scores" else b",", *dialect.format_column(columns[name])]
        return [*fields, b"\r\n"]

    concepts = make_concept_headers(model.concepts if model else (), ["path", *leading, *trailing])
    yield b",".join(map(dialect.format_value, ["path", *leading, *concepts, *trailing])) + b"\r\n"
    yield from _iterate_lines(job, make_fields)


def _make_spec(
    name: str, title: str, iterate_blocks: Callable[[ExportJob], Blocks], *other_extensions: str
) -> ExporterSpec:
    def export(job: ExportJob) -> ExportResult:
        if job.destination is None:
            raise MediaTableError(f"The format {name} needs a destination file.")
        with open_text_output(job.destination) as stream:
            stream.buffer.writelines(iterate_blocks(job))
        return ExportResult(len(job.rows))

    def write_stream(job: ExportJob, stream: TextIO) -> None:
        for block in iterate_blocks(job):
            stream.write(str(block, "utf-8", "surrogateescape"))

    return ExporterSpec(
        name, (ExportPreset(title),), export, (f".{name}", *other_extensions), write_stream
    )


EXPORTERS = (
    _make_spec("csv", "CSV table", iterate_csv_table),
    _make_spec("json", "JSON", iterate_json_array),
    _make_spec("jsonl", "JSON Lines", iterate_json_lines, ".ndjson"),
)
