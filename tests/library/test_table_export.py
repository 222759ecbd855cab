"""The columnar writers agree byte for byte with the standard library's `csv` and `json`."""

import csv
import io
import json
import os
import tracemalloc
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mediatable
from mediatable.library.editing.bucket_editor import BucketEditor
from mediatable.library.entities.models import get_active_model, get_score_keys
from mediatable.library.export import tabular
from mediatable.library.export.records import iterate_records, widen_floats
from mediatable.library.export.text_fields import (
    format_floats,
    format_integers,
    join_fields,
    take_texts,
)
from mediatable.library.storage.store import Store, read_table
from mediatable.media.capture_dates import DatePrecision
from mediatable.utils.csv import escape_formula
from tests.support.generated_library import generate_library

ROW_COUNT = 9000
TEXTS = [
    *(b"=1+1", b"-2", b"@a", b"\ta", b'say "a"', b"a,b", b"a;b", b"a\nb", b"a\rb", b"a\\b"),
    *("é猫🐈".encode(), b"caf\xe9", b"\x01\x7f", b" a ", b"a." * 3000, b"a.", b".a", b"plain"),
]
PARTIAL_DATES = {
    DatePrecision.YEAR: "1969",
    DatePrecision.MONTH: "1969-12",
    DatePrecision.DAY: "1969-12-31",
    DatePrecision.SECOND: "1969-12-31T23:59:58",
}


def join_lines(fields, line_count):
    return b"".join(join_fields([*fields, b"\n"], line_count)).decode().splitlines()


@pytest.fixture(scope="module")
def library_path(tmp_path_factory):
    """A library of several pages, with awkward values in its first rows."""
    directory = tmp_path_factory.mktemp("tables")
    generate_library(path := directory / "a.mtlib", ROW_COUNT)
    (directory / "taken.jpg").touch()
    with closing(Store(path)) as store, store.transaction() as transaction:
        rows = np.arange(len(TEXTS))
        for key in ("name", "camera", "keywords", "caption", "problem"):
            transaction.set_cells(key, rows, TEXTS)
        transaction.set_cells("folder", rows + 5, [b"/" + text for text in TEXTS])
        transaction.set_cells("folder", [40, 41], [b"/", os.fsencode(directory)])
        transaction.set_cells("name", [41], [b"taken.jpg"])
        transaction.set_cells("offline", rows, False)
        transaction.set_cells("score-origin", [3], b"instant, from a preview")
        for key in ("taken", "rating", "latitude", *get_score_keys(get_active_model(store.table))):
            transaction.set_cells(key, [7, 8], np.nan)
        score_key = get_score_keys(get_active_model(store.table))[1]
        transaction.set_cells(score_key, [1, 2, 4, 5], [0, 1, 0.5, 1e-4])
        transaction.set_cells("rating", [9], -1)
        transaction.set_cells("exposure", [1, 2], [1 / 32_000, 30])
        transaction.set_cells("taken", [50, 51, 52, 53], -2)
        transaction.set_cells("taken_precision", [50, 51, 52, 53], list(PARTIAL_DATES))
        editor = BucketEditor(transaction)
        for name in ("=SUM(1)", "a;b", 'é, "x"'):
            editor.set_members(editor.get_or_create(name).key, np.arange(0, 60, len(name)))
    return path


@pytest.fixture(params=["", "cat"])
def exported(request, library_path, tmp_path, monkeypatch):
    """A function that exports in small batches, and the expected records."""
    monkeypatch.setattr(tabular, "BATCH_CELL_COUNT", 100_000)
    monkeypatch.setattr("mediatable.library.service.pictures.find_stale_rows", lambda *_: [])
    with mediatable.Library(library_path) as library:
        pictures = library.find(sort=request.param)
        records = list(iterate_records(read_table(library_path), pictures.ids))
        (taken,) = [record for record in records if record["path"].endswith("taken.jpg")]
        assert taken["error"] == f"Offline: another picture has its path, {taken['path']}"
        taken["path"] = None

        def export(name):
            pictures.export(tmp_path / name)
            return (tmp_path / name).read_bytes().decode(errors="surrogateescape")

        yield export, records


def test_json_equals_standard_library(exported):
    export, records = exported
    lines = list(map(json.dumps, records))
    assert export("a.jsonl").split("\n") == [*lines, ""]
    assert export("a.json").split("\n") == ("[\n" + ",\n".join(lines) + "\n]\n").split("\n")


def test_csv_equals_standard_library(exported):
    export, records = exported

    def format_cell(value):
        if not isinstance(value, tuple):
            return escape_formula(value) if isinstance(value, str) else value
        csv.writer(cell := io.StringIO(), delimiter=";").writerow(map(escape_formula, value))
        return cell.getvalue().removesuffix("\r\n")

    concepts = list(max((record["scores"] for record in records), key=len))
    actual = export("a.csv")
    cells = list(csv.reader(io.StringIO(actual, newline="")))[1:]
    writer = csv.writer(expected := io.StringIO())
    writer.writerow(["path", *concepts, *tabular.DETAIL_HEADERS])
    for record, line in zip(records, cells, strict=True):
        scores = line[1 : 1 + len(concepts)]
        # A score at a tie may be rounded either way.
        assert [float(text) for text in scores if len(text) == 6] == pytest.approx(
            list(record["scores"].values()), abs=1.01e-4
        )
        details = (format_cell(record[name]) for name in tabular.DETAIL_HEADERS)
        writer.writerow([record["path"], *scores, *details])
    assert actual.split("\r\n") == expected.getvalue().split("\r\n")


def test_records_have_plain_values(library_path):
    rows = np.array([50, 51, 52, 53, 11, 7, 3])
    *dated, invalid, unknown, provisional = iterate_records(read_table(library_path), rows)
    assert [record["taken"] for record in dated] == list(PARTIAL_DATES.values())
    assert (invalid["camera"], invalid["path"][-4:]) == ("caf\ufffd", "caf\udce9")
    assert [unknown[name] for name in ("taken", "rating", "model", "scores")] == [None] * 3 + [{}]
    assert (unknown["keywords"], unknown["buckets"][-1]) == (("a", "b"), "=SUM(1)")
    assert provisional["model"] == "instant, from a preview"


@given(st.lists(st.floats() | st.floats(-200, 200).map(lambda x: round(x, 7)), min_size=1))
def test_floats_are_formatted_as_repr(values):
    expected = [repr(value) if np.isfinite(value) else "null" for value in values]
    assert join_lines(format_floats(np.array(values), b"null"), len(values)) == expected


@given(st.lists(st.none() | st.integers(-(2**53), 2**53) | st.integers(-2, 10_001), min_size=1))
def test_integers_are_formatted_as_json(values):
    fields = format_integers(np.array(values, float), b"null")
    assert join_lines(fields, len(values)) == list(map(json.dumps, values))


def test_single_precision_floats_keep_their_shortest_text():
    values = (10 ** np.random.default_rng(0).uniform(-6, 6, 10_000)).astype(np.float32)
    values[:3] = 2.8, 0, np.nan
    np.testing.assert_array_equal(widen_floats(values), values.astype(str).astype(float))


def test_one_long_text_does_not_widen_all_lines():
    codes = np.zeros(50_000, np.int64)
    codes[7] = 1
    tracemalloc.start()
    blocks = join_fields([take_texts([b"a", b"b" * 1_000_000], codes)], len(codes))
    size, peak_bytes = sum(map(len, blocks)), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert size == 1_049_999 and peak_bytes < 30_000_000
