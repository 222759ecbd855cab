import gzip
import sqlite3
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import mediatable
from mediatable.library.editing.undo_stack import UndoStack
from mediatable.library.storage import migrations
from mediatable.library.storage.pages import decode_page, encode_page
from mediatable.library.storage.schema import PAGE_SIZE
from mediatable.library.storage.store import Store, read_table
from tests.support import ROOT, SAMPLE_COUNT, SAMPLES, get_file_names
from tests.support.crashes import run_full_disk_trial, run_kill_trials

ROW_COUNT = 2 * PAGE_SIZE + 5
names_by_row = st.dictionaries(
    st.integers(0, ROW_COUNT - 1),
    st.binary(max_size=4).filter(lambda text: b"\0" not in text),
    max_size=6,
)


def read_files(directory):
    return {path: path.read_bytes() for path in directory.iterdir() if path.is_file()}


def assert_names_and_sizes(store, expected_names):
    table = store.refresh()
    assert table.texts["name"].take(np.arange(ROW_COUNT)) == expected_names
    assert table["size"].tolist() == list(map(len, expected_names))


@given(st.lists(names_by_row, min_size=1, max_size=4))
@example([{0: b"a"}, {}, {0: b"a"}, {0: b"bc", PAGE_SIZE: b"d"}, {0: b""}])
def test_edit_undo_and_redo_update_every_store(tmp_path_factory, updates):
    path = tmp_path_factory.mktemp("store") / "a.mtlib"
    writer, reader = Store(path), Store(path)
    undo_stack, expected_states = UndoStack(writer), [[b""] * ROW_COUNT]
    with writer.transaction() as transaction:
        transaction.append_rows(ROW_COUNT)

    def assert_state(expected_names):
        for store in (writer, reader):
            assert_names_and_sizes(store, expected_names)

    for update in updates:

        def apply_update(transaction, update=update):
            transaction.set_cells("name", list(update), list(update.values()))
            transaction.set_cells("size", list(update), list(map(len, update.values())))

        expected_names = [update.get(row, name) for row, name in enumerate(expected_states[-1])]
        has_changes = expected_names != expected_states[-1]
        assert (undo_stack.apply("update", apply_update) is not None) == has_changes
        assert_state(expected_names)
        if has_changes:
            expected_states.append(expected_names)
    for expected_names in reversed(expected_states[:-1]):
        assert undo_stack.undo() is not None
        assert_state(expected_names)
    assert undo_stack.undo() is None
    for expected_names in expected_states[1:]:
        assert undo_stack.redo() is not None
        assert_state(expected_names)
    assert undo_stack.redo() is None
    for store in (writer, reader, Store(path)):
        assert_names_and_sizes(store, expected_states[-1])
        store.close()


def test_failed_transaction_is_rolled_back(library_file):
    store = Store(library_file)
    with pytest.raises(ZeroDivisionError), store.transaction() as transaction:
        transaction.set_cells("hidden", [0], True)
        raise ZeroDivisionError
    assert not store.refresh()["hidden"].any()
    store.close()


@pytest.mark.parametrize("file_type", ["picture", "database", "newer"])
def test_unsupported_file_is_rejected_unmodified(library_file, tmp_path, file_type):
    path = library_file if file_type == "newer" else tmp_path / "other"
    if file_type == "picture":
        path.write_bytes((SAMPLES / "cat.jpg").read_bytes())
    else:
        connection, version = sqlite3.connect(path), migrations.get_latest_version() + 1
        connection.executescript(f"PRAGMA user_version = {version}; CREATE TABLE unrelated (x)")
        connection.close()
    original_files = read_files(tmp_path)
    with pytest.raises(
        mediatable.MediaTableError,
        match="newer MediaTable" if file_type == "newer" else "not a MediaTable",
    ):
        mediatable.Library(path)
    assert read_files(tmp_path) == original_files


def test_journal_mode_requires_no_shared_memory(library_file):
    connection = sqlite3.connect(library_file)
    assert connection.execute("PRAGMA journal_mode").fetchone() == ("delete",)
    connection.close()


def test_concurrent_processes_lose_no_edit(library):
    script = """
import sys, mediatable
with mediatable.Library(sys.argv[1]) as library:
    for index in range(int(sys.argv[2]), len(library.find()), 2):
        library.add_to_bucket("shared", library.find()[index : index + 1])
"""
    processes = [
        subprocess.Popen([sys.executable, "-c", script, library.path, start_index])
        for start_index in "01"
    ]
    assert [process.wait() for process in processes] == [0, 0]
    assert library.buckets() == {"shared": SAMPLE_COUNT}


def test_undo_preserves_edits_of_other_connections(library):
    library.add_to_bucket("pets", SAMPLES / "fig.jpg")
    library.add_to_bucket("pets", SAMPLES / "cat.jpg")
    with mediatable.Library(library.path) as other_library:
        other_library.add_to_bucket("pets", SAMPLES / "dogs.jpg")
    library.undo()
    assert get_file_names(library.find(bucket="pets")) == ["dogs.jpg", "fig.jpg"]


def test_sigkill_loses_no_confirmed_edit(photos, tmp_path):
    result = run_kill_trials(photos, tmp_path, kill_count=5)
    assert result.confirmed_count > 0
    assert result.lost_count == 0


def test_full_disk_loses_no_confirmed_edit(library_file):
    result = run_full_disk_trial(library_file)
    assert result.confirmed_count > 0
    assert result.lost_count == 0


def test_format_1_library_opens(tmp_path):
    (tmp_path / "old.mtlib").write_bytes(
        gzip.decompress((ROOT / "tests" / "library" / "format-1.mtlib.gz").read_bytes())
    )
    with mediatable.Library(tmp_path / "old.mtlib") as library:
        assert library.buckets() == {"pets": 3, "feline": 1}
        (picture,) = library.find(bucket="feline")
        assert (picture.path.as_posix(), picture.scores, picture.keywords) == (
            "/photos/b.jpg",
            {"cat": 0.75},
            ("café", "home"),
        )
        assert get_file_names(library.find("is:hidden")) == ["d.jpg"]


def test_earlier_table_never_shows_a_later_transaction(library_file):
    store = Store(library_file)
    table = store.table
    sizes = table["size"].tolist()
    with store.transaction() as transaction:
        transaction.set_cells("size", [0, *transaction.append_rows(1)], 1)
    assert table["size"].tolist() == sizes
    assert store.table["size"].tolist() == [1, *sizes[1:], 1]
    store.close()


@given(st.sets(st.integers(0, PAGE_SIZE - 1), max_size=5), st.booleans())
@example(set(range(PAGE_SIZE // 2)), False)
def test_boolean_page_round_trips(indices, is_inverted):
    cells = np.isin(np.arange(PAGE_SIZE), list(indices), invert=is_inverted)
    assert np.array_equal(decode_page("hidden", encode_page("hidden", cells)), cells)


def test_repeated_substring_match_is_independent_of_the_callers_changes(library_file):
    names = read_table(library_file).texts["name"]
    expected = [b"cat" in name for name in names.take(np.arange(len(names)))]
    names.match_substring("cat")[:] = True
    assert names.match_substring("cat").tolist() == expected
    assert not names.match_substring("cat", whole_line=True).any()
