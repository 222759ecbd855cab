import fnmatch
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mediatable import QueryError
from mediatable.concepts.registry import ModelInfo
from mediatable.library.editing.bucket_editor import BucketEditor
from mediatable.library.entities.fields import get_fields
from mediatable.library.entities.models import activate_model
from mediatable.library.query.legacy import upgrade_legacy_query
from mediatable.library.query.lexer import quote_token, tokenize
from mediatable.library.query.parser import count_bucket_members, evaluate_query, get_completions
from mediatable.library.query.ranges import Range, set_range, split_range
from mediatable.library.query.result_set import ResultSet
from mediatable.library.query.sorting import Sort, sort_rows
from mediatable.library.storage.schema import PAGE_SIZE
from mediatable.library.storage.table import Table
from mediatable.library.storage.transaction import Transaction


def update_table(table, new_row_count=0, rows=None, **columns):
    transaction = Transaction(table)
    new_rows = transaction.append_rows(new_row_count)
    for key, values in columns.items():
        transaction.set_cells(
            {"dog": "score/m/dog"}.get(key, key), new_rows if rows is None else rows, values
        )
    return table.apply_changes(transaction.records, transaction.serialize_pages())


def make_table():
    dates = [
        datetime.fromisoformat(day).replace(tzinfo=UTC).timestamp()
        for day in (
            "2019-12-31T23:59",
            "2020-01-01",
            "2020-12-31T12:00",
            "2021-06-01",
            "2022-01-01",
        )
    ]
    table = update_table(
        Table(),
        5,
        name=[
            b"img10.jpg",
            b"IMG2.jpg",
            "Cafe\u0301 and bar.png".encode(),
            b"caf\xe9.jpg",
            b"hidden.jpg",
        ],
        keywords=[b"", b"dog\nold harbour", b"hot dog", b"", b""],
        camera=[b"Canon", b"", b"Nikon", b"Canon", b""],
        dog=[0.6, 0.9, 0.1, np.nan, 1],
        size=[500, 2_000_000, 3_000_000, 10, 10],
        date=dates,
        hidden=[0, 0, 0, 0, 1],
    )
    transaction = Transaction(table)
    activate_model(transaction, ModelInfo("quick", "quick", "m", ("dog", "size")))
    editor = BucketEditor(transaction)
    editor.set_members(editor.create("My pets").key, np.array([1, 4]))
    return table.apply_changes(transaction.records, transaction.serialize_pages())


TABLE = make_table()


@pytest.mark.parametrize(
    ("query", "expected_rows"),
    [
        ("", [0, 1, 2, 3]),
        ("dog > 0.6", [1]),
        ("DOG>=,6", [0, 1]),
        ("quick.dog ≥ 60 %", [0, 1]),
        ("not dog > 0.5", [2, 3]),
        ("dog != 0.6", [1, 2]),
        ('dog > 0.05 and not bucket:"my PETS" and date >= 2020', [2]),
        ("bucket:“My pets” or bucket:'My pets'", [1]),
        ('bucket:"My pets" is:hidden', [4]),
        ("date = 2020", [1, 2]),
        ("date > 2020", [3]),
        ("date <= 2020-12", [0, 1, 2]),
        ("date < 2020/1/1", [0]),
        ("size > 2 MB", [2]),
        ("img or café dog", [0, 1, 2]),
        ("(img or café) dog", [1, 2]),
        ('"and bar"', [2]),
        ("harb", [1]),
        ("keyword:dog", [1]),
        ("camera:can", [0, 3]),
        ("name = img2.JPG", [1]),
        ("is:uncategorized", [0, 2, 3]),
        ("is:unscored", [3]),
        ("rating >= 0", []),
        ("-dog", [0, 3]),
        ("!dog", [0, 3]),
        ("! dog", [0, 3]),
        ("–dog", [0, 3]),
        ("--dog", [1, 2]),
        ("img -dog", [0]),
        ('-"hot dog"', [0, 1, 3]),
        ("-dog > 0.5", [2, 3]),
        ('-bucket:"My pets"', [0, 2, 3]),
        ("-(img10 or bar)", [1, 3]),
        ("!(img10||bar)", [1, 3]),
        ("img && dog", [1]),
        ("img&&dog", [1]),
        ("img & dog", [1]),
        ("img&!dog", [0]),
        ("img10 || bar", [0, 2]),
        ("img10|bar", [0, 2]),
        ("img10 | bar && dog", [0, 2]),
        ("dog>0.5&size>1mb", [1]),
        ("camera:nikon|name:img2", [1, 2]),
        ("camera:nikon||img2", [1, 2]),
        ("size > -1", [0, 1, 2, 3]),
        ("camera != canon", [2]),
        ('camera != ""', [0, 2, 3]),
        ('camera = ""', [1]),
        ("not camera = canon", [1, 2]),
        ("camera:*", [0, 2, 3]),
        ("camera != c*", [2]),
        ("camera = n?kon", [2]),
        ("*.jpg", [0, 1, 3]),
        ("name:*.JPG", [0, 1, 3]),
        ("-*.jpg", [2]),
        ('"*.jpg"', []),
        ("img??.jpg", [0]),
        ("img?", [1]),
        ("caf?*.png", [2]),
        ("*.jp", []),
        ("harb*", [1]),
        ("keyword:harb*", []),
        ("keyword:*dog", [1, 2]),
        ("dog*harbour", []),
        ("\u2018hot dog’", [2]),
        ("__import__('os').system('x')", []),
    ],
)
def test_query_matches_expected_rows(query, expected_rows):
    assert np.flatnonzero(evaluate_query(TABLE, query)).tolist() == expected_rows


@pytest.mark.parametrize(
    ("query", "error_text", "reason"),
    [
        ("dgo > 0.5", "dgo", "Did you mean “dog”"),
        ("dog > 60", "60", "0 to 1"),
        ("dog > high", "high", "Expected a number"),
        ("dog >", "", "Expected a value"),
        ("size > 1,500", "1,500", "1500 or 1.500"),
        ("date > 01/02/2020", "01/02/2020", "Expected a date"),
        ("date > 2020-02-30", "2020-02-30", "no such date"),
        ("a and (b or c", "(", "never closed"),
        ("a ) b", ")", "Unexpected"),
        ('name:"abc', '"', "unmatched"),
        ("bucket:cats", "cats", "no bucket"),
        ("img, dog", "img,", "“and” or “or”"),
        ("name:jpg|png", "jpg|png", "“and” or “or”"),
        ("*.jpg;*.png", "*.jpg;*.png", "“and” or “or”"),
        ("img&dog", "img&dog", "“and” or “or”"),
        ("^img", "^img", "only wildcards"),
        ("img[0-9].jpg", "img[0-9].jpg", "only wildcards"),
        ("+dog", "+dog", "not an operator"),
        ("dog &&", "", "Expected a word"),
        ("is:blue", "blue", "expected one of"),
        ("(" * 1000, "(", "nests"),
        ("a " * 3000, None, "at most"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_query_error_has_reason_and_span(query, error_text, reason):
    with pytest.raises(QueryError, match=reason) as error_info:
        evaluate_query(TABLE, query)
    assert error_text is None or query[error_info.value.start : error_info.value.end] == error_text


@settings(max_examples=300)
@given(
    st.lists(
        st.sampled_from(
            [*get_completions(TABLE), *"()<>=:\"'%-!&|*?/ \0\udc80", "0.5", "9999", "1e999", "²"]
        ),
        max_size=7,
    )
)
def test_arbitrary_tokens_return_mask_or_raise_query_error(tokens):
    try:
        assert evaluate_query(TABLE, " ".join(tokens)).shape == (5,)
    except QueryError as error:
        assert error.start <= len(error.query)


@given(st.text(min_size=1))
def test_quote_token_round_trips(text):
    assert [token.text for token in tokenize(quote_token(text))] == [text, ""]


@pytest.mark.parametrize(
    ("sort", "expected_rows"),
    [
        (Sort("dog"), [4, 1, 0, 2, 3]),
        (Sort("dog", reverse=True), [2, 0, 1, 4, 3]),
        (Sort("name"), [2, 3, 4, 1, 0]),
        (Sort("camera"), [0, 3, 2, 1, 4]),
        (Sort("camera", reverse=True), [2, 0, 3, 1, 4]),
        (Sort("size", reverse=True), [2, 1, 0, 3, 4]),
    ],
)
def test_sort_is_stable_with_missing_values_last(sort, expected_rows):
    assert sort_rows(TABLE, sort).tolist() == expected_rows


def test_shuffle_preserves_order_when_rows_are_appended():
    table = update_table(Table(), 5000)
    order, extended_order = (
        sort_rows(state, Sort("shuffle", seed=3)) for state in (table, update_table(table, 100))
    )
    assert sorted(order) == list(range(5000)) != order.tolist()
    assert extended_order[extended_order < 5000].tolist() == order.tolist()


def test_frozen_result_set_preserves_order_and_counts_stale_rows():
    table, queries = make_table(), ("dog > 0.05 or is:unscored",)
    initial = ResultSet.from_query(table, queries, Sort("dog"))
    table = update_table(update_table(table, rows=[3], dog=0.95), 1, dog=0.99)
    frozen = initial.update_preserving_order(table, queries, np.zeros(0, int))
    assert (frozen.order.tolist(), frozen.stale_row_count) == ([1, 0, 2, 3, 5], 2)
    hidden = frozen.update_preserving_order(
        update_table(table, rows=[0], hidden=True), queries, np.array([0])
    )
    assert hidden.order.tolist() == [1, 2, 3, 5]
    restored = hidden.update_preserving_order(
        update_table(table, rows=[0], hidden=False), queries, np.array([0])
    )
    assert restored.order.tolist() == frozen.order.tolist()


def test_set_range_rewrites_only_bounds_of_given_field():
    dog = get_fields(TABLE)["dog"]
    assert split_range("a and dog > 0.2 and not dog > 0.9 and DOG <= 50%", dog) == (
        "a and not dog > 0.9",
        (0.2, 0.5),
    )
    assert set_range("a or dog > 0.2", dog, Range(0.25)) == "(a or dog > 0.2) and dog >= 0.25"
    assert set_range("(a or b) and dog >= 0.25", dog, Range()) == "(a or b)"


def find_rows(table, query):
    return np.flatnonzero(evaluate_query(table, query)).tolist()


def edit_buckets(table, edit_function):
    transaction = Transaction(table)
    edit_function(BucketEditor(transaction))
    return table.apply_changes(transaction.records, transaction.serialize_pages())


def make_path_table():
    return update_table(
        Table(),
        5,
        folder=[b"/p/trip", b"/p/trip/day1", b"/p/trips", rb"C:\p\trip", b"/home/me/R&D"],
        name=[b"a-edited.jpg", b"b.jpg", b"Paris - 2020.png", b"a.jpg", b"b&w, old.jpg"],
        keywords=[b"Animals|Dog", b"", b"", b"", b""],
        page=[b"", b"https://example.com/photos/7", b"", b"", b""],
    )


@pytest.mark.parametrize(
    ("query", "expected_rows"),
    [
        ("folder:trip", [0, 1, 2, 3]),
        ("folder:trip/", [0, 1, 3]),
        ("folder:/trip/", [0, 1, 3]),
        ("folder:./trip/", [0, 1, 3]),
        ("folder:trip\\", [0, 1, 3]),
        (r"folder:trip\day1", [1]),
        (r"folder:C:\p\trip", [3]),
        ("folder:~/R&D", [4]),
        ("folder:trip/*", [1]),
        ("folder:day?", [1]),
        ("folder = trip", [0, 3]),
        ("folder = /p/trip/day1/", [1]),
        ("trip/", [0, 1, 3]),
        ("trip/day1", [1]),
        ("trip/*.jpg", [0, 3]),
        ("/p/trip/day1/b.jpg", [1]),
        (r"name:day1\b.jpg", [1]),
        ("page:https://example.com/photos/7", [1]),
        ("a-edited", [0]),
        ("name:-edited", [0]),
        ('"-edited"', [0]),
        ("-edited", [1, 2, 3, 4]),
        ("Paris - 2020", [2]),
        ("b&w, old", [4]),
        ("keyword:Animals|Dog", [0]),
    ],
)
def test_paths_and_punctuation_match_expected_rows(monkeypatch, query, expected_rows):
    monkeypatch.setenv("HOME", "/home/me")
    assert find_rows(make_path_table(), query) == expected_rows


@settings(deadline=None)
@given(st.lists(st.text("abé日", min_size=1), min_size=1), st.text("abé日*?", min_size=1))
def test_wildcards_agree_with_fnmatch(values, pattern):
    table = update_table(Table(), len(values), camera=[value.encode() for value in values])
    expected_rows = [row for row, value in enumerate(values) if fnmatch.fnmatchcase(value, pattern)]
    assert find_rows(table, f"camera = {pattern}") == expected_rows


def test_wildcards_match_across_pages():
    names = [f"IMG_{row:05}.jpg".encode() for row in range(2 * PAGE_SIZE + 1)]
    table = update_table(Table(), len(names), name=names)
    assert find_rows(table, "IMG_0?192.jpg") == list(range(192, len(names), 1000))


def test_pattern_with_many_wildcards_does_not_backtrack():
    table = update_table(Table(), 2, name=[b"a" * 250, b"a" * 250 + b"b"])
    assert find_rows(table, "*a" * 100 + "*b") == [1]


def test_set_range_recognizes_symbolic_operators():
    dog = get_fields(TABLE)["dog"]
    assert split_range("-a&&dog>0.2&-dog>0.9", dog) == ("-a and -dog>0.9", (0.2, None))
    assert set_range("a || dog > 0.2", dog, Range(0.25)) == "(a || dog > 0.2) and dog >= 0.25"


@pytest.mark.parametrize("new_name", ["animals", "-a|b*", "R&D", "!"])
def test_renaming_bucket_updates_live_query_with_symbolic_operators(new_name):
    def create_and_rename(editor):
        bucket = editor.create("pets")
        editor.set_members(bucket.key, np.array([1]))
        editor.create("live", "img&&-bucket:pets||bucket:pets&camera:*")
        editor.rename(bucket.key, new_name)

    table = edit_buckets(make_table(), create_and_rename)
    assert find_rows(table, "bucket:live") == [0]
    assert find_rows(table, f"bucket:{quote_token(new_name)}") == [1]


def test_live_bucket_with_unmatched_punctuation_is_empty():
    table = edit_buckets(make_table(), lambda editor: editor.create("live", "b&w"))
    assert list(count_bucket_members(table).values()) == [1, 0]


@pytest.mark.parametrize(
    ("query", "expected_query"),
    [
        ("-edited or Animals|Dog", '"-edited" or "Animals|Dog"'),
        ('-dog && *.jpg and "-edited"', '-dog && *.jpg and "-edited"'),
        ("name!=b.jpg rating > -1", "name!=b.jpg rating > -1"),
    ],
)
def test_legacy_query_keeps_words_that_matched_literally(query, expected_query):
    assert upgrade_legacy_query(make_path_table(), query) == expected_query
