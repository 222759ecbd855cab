from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mediatable import QueryError
from mediatable.library.entities.stacks import get_stacks
from mediatable.library.query.facet_tree import FacetCounts
from mediatable.library.query.facets import FACETS
from mediatable.library.query.parser import evaluate_query
from mediatable.library.storage.table import Table
from mediatable.media.capture_dates import DatePrecision
from tests.library.test_query import update_table

FOLDERS, DATES, LOCATIONS = FACETS
NAMES = [
    *(b"a", b"A", b"a b", b"or", b"*", b'"x"', b"a\\b", b"x\ny", b"caf\xe9", b"is:hidden", b"-1"),
    *("Café".encode(), "Cafe\u0301".encode(), b"Guinea", b"Guinea-Bissau", b"<b>"),
]


def count_nodes(facet, table):
    tree = facet.build_tree(table)
    counts = FacetCounts(tree, tree.count_captures(evaluate_query(table), get_stacks(table)), None)
    return counts, counts.list_nodes(range(len(counts.counts)))


def format_outline(facet, table):
    counts, nodes = count_nodes(facet, table)
    tree = counts.tree
    return [f"{'.' * tree.depths[n]}{tree.nodes.labels[n]} {counts.counts[n]}" for n in nodes]


def get_timestamp(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


def test_directory_tree_skips_leading_directories_and_sorts_naturally():
    directories = [b"/home/me/pics/roll 10", b"/home/me/pics/roll 9", b"/home/me/pics", b"C:\\x\\y"]
    assert format_outline(FOLDERS, update_table(Table(), 4, folder=directories)) == [
        *("All folders 4", ".pics 3", "..roll 9 1", "..roll 10 1", ".y 1"),
    ]


def test_calendar_lists_partial_dates_at_their_precision():
    dates = ["2020-01-01", "2020-10-01", "2020-10-17T23:59", "2020-10-02", "1931-02-03T12:00"]
    table = update_table(
        Table(),
        7,
        date=[*map(get_timestamp, dates), np.nan, 1e15],
        taken_precision=[DatePrecision.YEAR, DatePrecision.MONTH, DatePrecision.SECOND, 0, 0, 0, 0],
    )
    assert format_outline(DATES, table) == [
        *("All dates 7", ".1931 1", "..February 1", "...3 Tuesday 1", ".2020 4", "..October 3"),
        *("...2 Friday 1", "...17 Saturday 1", "...Day unknown 1", "..Month unknown 1"),
    ]


def test_locations_nest_towns_in_countries_and_omit_hidden_pictures():
    locations = [b"", b"Paris, France", b"Lyon, France", b"Singapore", b"Rome, Italy"]
    table = update_table(Table(), 5, location=locations, hidden=[0, 0, 0, 0, 1])
    assert format_outline(LOCATIONS, table) == [
        *("All locations 4", ".France 2", "..Lyon 1", "..Paris 1", ".Singapore 1"),
        ".No location 1",
    ]


@pytest.mark.parametrize("facet", FACETS)
def test_empty_table_has_only_the_root(facet):
    assert format_outline(facet, Table()) == [f"All {facet.title.lower()} 0"]


@settings(max_examples=30, deadline=None)
@given(
    st.lists(
        st.tuples(
            st.lists(st.sampled_from(NAMES), min_size=1, max_size=3),
            st.lists(st.sampled_from([name for name in NAMES if b"\n" not in name]), max_size=2),
            st.integers(-5 * 10**7, 5 * 10**7),
            st.booleans(),
        ),
        min_size=1,
        max_size=8,
    )
)
def test_each_count_equals_the_result_of_its_query(rows):
    directories, locations, dates, is_stacked = zip(*rows, strict=True)
    table = update_table(
        Table(),
        len(rows),
        folder=[b"/" + b"/".join(names) for names in directories],
        location=[b", ".join(names) for names in locations],
        date=dates,
        stack=np.array(is_stacked) * (np.argmax(is_stacked) + 1),
    )
    for facet in FACETS:
        counts, nodes = count_nodes(facet, table)
        for node in nodes:
            query = counts.tree.nodes.queries[node]
            assert evaluate_query(table, query).sum() == counts.counts[node], query
            assert facet.split_query(query) == ("", query)


@pytest.mark.parametrize(
    ("query", "expected_rows"),
    [
        ("under:/photos/trip", [0, 1]),
        ("under:/photos/trip/", [0, 1]),
        ("under:/", [0, 1, 2, 3]),
        ("country:guinea", [0, 3]),
        ("precision:year", [1]),
        ("date = 2020 and precision:month", [2]),
    ],
)
def test_hierarchy_terms_match_whole_components(query, expected_rows):
    table = update_table(
        Table(),
        4,
        folder=[b"/photos/trip", b"/photos/trip/1", b"/backup/photos/trip", b"/photos/trip 2"],
        location=[b"Conakry, Guinea", b"Bissau, Guinea-Bissau", b"Equatorial Guinea", b"Guinea"],
        date=get_timestamp("2020-01-01"),
        taken_precision=[0, DatePrecision.YEAR, DatePrecision.MONTH, DatePrecision.DAY],
    )
    assert evaluate_query(table, query).nonzero()[0].tolist() == expected_rows


def test_unknown_precision_is_a_query_error():
    with pytest.raises(QueryError, match="expected year or month"):
        evaluate_query(Table(), "precision:week")


@pytest.mark.parametrize(
    ("query", "expected_query"),
    [
        ("", "date = 2021"),
        ("date = 2020 and precision:year", "date = 2021"),
        ("DATE:2020 && cat > 0.5", "cat > 0.5 and date = 2021"),
        ("a date=2020 b", "a b and date = 2021"),
        ("a and date = 2020 and b", "a and b and date = 2021"),
        ("a or date = 2020", "(a or date = 2020) and date = 2021"),
        ("not date = 2020", "not date = 2020 and date = 2021"),
        ("date > 2000 (a date = 2020)", "date > 2000 (a date = 2020) and date = 2021"),
        ('"date = 2020" under:/x', '"date = 2020" under:/x and date = 2021'),
    ],
)
def test_replace_terms_keeps_the_rest_of_the_query(query, expected_query):
    assert DATES.replace_terms(query, "date = 2021") == expected_query
