import gzip
import sqlite3
from contextlib import closing

import numpy as np
import pytest

import mediatable
from mediatable.library.editing.bucket_editor import BucketEditor
from mediatable.library.storage import migrations
from mediatable.library.storage.layout import get_backups_directory
from mediatable.library.storage.store import Store, read_table
from tests.support import ROOT, get_file_names


@pytest.fixture
def format_1_path(tmp_path):
    data = (ROOT / "tests" / "library" / "format-1.mtlib.gz").read_bytes()
    (path := tmp_path / "old.mtlib").write_bytes(gzip.decompress(data))
    return path


def dump_database(path):
    with closing(sqlite3.connect(path)) as database:
        return migrations.read_version(database), list(database.iterdump())


def test_opening_migrates_after_a_safety_copy(format_1_path):
    original = dump_database(format_1_path)
    Store(format_1_path).close()
    assert dump_database(format_1_path)[0] == migrations.get_latest_version() > original[0]
    assert dump_database(get_backups_directory(format_1_path) / "format 1.mtlib") == original


def test_failed_migration_changes_nothing(format_1_path, monkeypatch):
    def fail_halfway(database):
        database.execute("DELETE FROM pages")
        database.execute("SELECT * FROM missing_table")

    original = dump_database(format_1_path)
    monkeypatch.setitem(migrations.MIGRATIONS, migrations.get_latest_version() + 1, fail_halfway)
    with pytest.raises(mediatable.MediaTableError, match=r"could not be upgraded.*missing_table"):
        Store(format_1_path)
    assert dump_database(format_1_path) == original


def test_reading_an_old_file_migrates_only_in_memory(format_1_path):
    contents = format_1_path.read_bytes()
    assert read_table(format_1_path).row_count == 4
    assert format_1_path.read_bytes() == contents
    assert not get_backups_directory(format_1_path).exists()


def make_format_1_library(path, edit):
    """Format 1 differs from a new file only in its version, if no boolean cell is set."""
    with closing(Store(path)) as store, store.transaction() as transaction:
        transaction.set_cells("name", transaction.append_rows(2), [b"a-edited.jpg", b"b.jpg"])
        edit(transaction)
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 1")


def test_live_bucket_of_format_1_keeps_its_meaning(tmp_path):
    make_format_1_library(
        tmp_path / "a.mtlib",
        lambda transaction: BucketEditor(transaction).create("live", "-edited"),
    )
    with mediatable.Library(tmp_path / "a.mtlib") as library:
        assert get_file_names(library.find(bucket="live")) == ["a-edited.jpg"]
        library.save_filter("new", "-edited")
    with mediatable.Library(tmp_path / "a.mtlib") as library:
        assert get_file_names(library.find(bucket="new")) == ["b.jpg"]


def test_failures_of_format_1_are_retried(tmp_path):
    make_format_1_library(
        tmp_path / "a.mtlib", lambda transaction: transaction.set_cells("problem", [1], b"Crashed")
    )
    assert np.flatnonzero(read_table(tmp_path / "a.mtlib")["transient"]).tolist() == [1]
