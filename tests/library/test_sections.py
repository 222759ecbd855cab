import gc
import weakref

import numpy as np
import pytest

from mediatable.library.query.burst_layout import arrange_bursts
from mediatable.library.query.sections import Sections
from mediatable.library.query.sorting import Sort, sort_rows
from mediatable.library.storage.schema import PAGE_SIZE
from mediatable.library.storage.table import Table
from mediatable.media.capture_dates import DatePrecision
from tests.library.test_query import update_table


def make_sections(table, sort):
    return Sections.from_sort(table, sort, sort_rows(table, sort))


def get_headings(sections):
    return [
        (sections.get_title(index), int(count))
        for index, count in enumerate(np.diff(sections.bounds))
    ]


def parse_timestamps(texts):
    return np.array(texts, "datetime64[s]").astype(float)


def test_dates_have_a_section_for_each_day_to_their_precision():
    dates = ["1969-12-31T23:59", "2020", "2020-01-01T08:00", "2020-01-01T23:59:59", "2020-03"]
    second, year, month = DatePrecision.SECOND, DatePrecision.YEAR, DatePrecision.MONTH
    table = update_table(
        Table(),
        6,
        taken=[*parse_timestamps(dates), np.nan],
        taken_precision=[0, year, second, second, month, 0],
    )
    expected = [
        ("Wednesday, 31 December 1969", 1),
        ("2020", 1),
        ("Wednesday, 1 January 2020", 2),
        ("March 2020", 1),
    ]
    missing = ("No capture date", 1)
    assert get_headings(make_sections(table, Sort("taken"))) == [*expected, missing]
    assert get_headings(make_sections(table, Sort("taken", True))) == [*expected[::-1], missing]


@pytest.mark.parametrize(
    ("step_days", "expected_heading"),
    [(0.25, ("Friday, 1 January 2021", 4)), (1, ("January 2021", 31)), (31, ("2021", 12))],
)
def test_sparse_dates_fall_back_to_months_and_years(step_days, expected_heading):
    dates = parse_timestamps(["2021"]) + np.arange(100) * step_days * 86_400
    sections = make_sections(update_table(Table(), 100, date=dates), Sort("date"))
    assert get_headings(sections)[0] == expected_heading


def test_equal_text_on_different_pages_is_one_section():
    table = update_table(Table(), 2 * PAGE_SIZE, folder=[b"/a/10", b"/a/9"] * PAGE_SIZE)
    assert get_headings(make_sections(table, Sort("folder"))) == [
        ("/a/9", PAGE_SIZE),
        ("/a/10", PAGE_SIZE),
    ]


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("predicted", [b"dog", b"", b"dog"], [("dog", 2), ("No predicted class", 1)]),
        ("rating", [2, -1, 0], [("Rejected", 1), ("No stars", 1), ("★★", 1)]),
        ("iso", [np.nan, 1600, np.nan], [("ISO 1600", 1), ("No ISO", 2)]),
        ("aperture", [2.8, 2.8, 2.8], [("f/2.8", 3)]),
        ("group", [1, 1, np.nan], [("Group 1", 2), ("No group", 1)]),
        ("taken", [np.nan] * 3, [("No capture date", 3)]),
        ("name", [b"a", b"a", b"b"], []),
        ("size", [1, 1, 2], []),
    ],
)
def test_section_titles_and_counts(name, values, expected):
    table = update_table(Table(), 3, **{name: values})
    assert get_headings(make_sections(table, Sort(name))) == expected


@pytest.mark.parametrize(("expanded_bursts", "expected_count"), [((), 3), ((1,), 4)])
def test_a_stacked_burst_does_not_split_a_section(expanded_bursts, expected_count):
    table = update_table(Table(), 5, rating=[1, 1, 1, 5, 5], burst=[0, 1, 0, 1, 0])
    order, _, bursts = arrange_bursts(table, np.arange(5), np.ones(5, bool), expanded_bursts)
    sections = make_sections(table, Sort("rating")).with_bursts(order, bursts)
    assert get_headings(sections) == [("★", expected_count), ("★★★★★", 1)]


def test_frozen_order_keeps_its_sections_and_appends_one_for_new_rows():
    table = update_table(Table(), 4, predicted=[b"cat", b"cat", b"dog", b"fox"])
    sections, table_reference = make_sections(table, Sort("predicted")), weakref.ref(table)
    sections = sections.with_order(np.array([0, 1, 3, 4, 5]))
    del table
    gc.collect()
    assert table_reference() is None
    assert get_headings(sections) == [("cat", 2), ("fox", 1), ("Added since sorting", 2)]
    assert get_headings(sections.with_order(np.zeros(0, np.int64))) == []
