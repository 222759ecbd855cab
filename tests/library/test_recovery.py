"""Undo beside another process, backups, damaged or read-only storage, and failed pictures."""

import os
import shutil
import sqlite3
import stat
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest

import mediatable
from mediatable import MediaTableError
from mediatable.concepts.registry import get_model_path
from mediatable.concepts.serialization import load_model
from mediatable.library.editing import backups
from mediatable.library.editing.bucket_editor import BucketEditor
from mediatable.library.entities.buckets import get_buckets
from mediatable.library.storage.layout import get_backups_directory, get_signatures_directory
from mediatable.library.storage.store import Store, read_table
from mediatable.media.xmp import KEYWORDS, Xmp
from mediatable.scoring.messages import ScoreTask
from mediatable.scoring.tasks import score_file
from tests.support import ROOT, SAMPLE_COUNT, SAMPLES, get_file_names, run_command
from tests.support.generated_library import generate_library

CAT, DOGS, FIG = (SAMPLES / f"{name}.jpg" for name in ("cat", "dogs", "fig"))


@pytest.fixture
def other_library(library):
    with mediatable.Library(library.path) as opened_again:
        yield opened_again


def test_undoing_a_creation_keeps_what_another_process_filed(library, other_library):
    library.add_to_bucket("pets", CAT)
    other_library.add_to_bucket("pets", DOGS)
    assert library.undo() and get_file_names(library.find(bucket="pets")) == ["dogs.jpg"]
    assert library.redo() and library.buckets() == {"pets": 2}


@pytest.mark.parametrize("edit", ["delete", "rename"])
def test_undo_never_gives_two_buckets_one_name(library, other_library, edit):
    library.add_to_bucket("pets", [CAT, DOGS])
    library.delete_bucket("pets") if edit == "delete" else library.rename_bucket("pets", "x")
    other_library.add_to_bucket("PETS", FIG)
    assert library.undo() and library.buckets() == {"pets (2)": 2, "PETS": 1}


def test_undo_brings_back_the_deleted_bucket_of_returning_members(library, other_library):
    other_library.add_to_bucket("pets", CAT)
    library.remove_from_bucket("pets", CAT)
    other_library.delete_bucket("pets")
    assert library.undo() and library.buckets() == {"pets": 1}


def test_merge_keeps_rejections_unless_they_are_members(library):
    library.add_to_bucket("cats", CAT)
    library.add_to_bucket("pets", DOGS)
    library.reject("cats", [DOGS, FIG])
    library.reject("pets", CAT)
    library.merge_buckets("cats", "pets")
    assert get_file_names(library.find("rejected:pets")) == ["fig.jpg"]
    assert get_file_names(library.find(bucket="pets")) == ["cat.jpg", "dogs.jpg"]


def test_empty_library_file_names_its_backups_and_can_be_restored(library):
    library.add_to_bucket("pets", CAT)
    library.close()
    library.path.write_bytes(b"")
    with pytest.raises(MediaTableError, match=r"empty.*\.mtlib\.backups"):
        mediatable.Library(library.path)
    result = run_command("restore", library.backups()[0], "--library", library.path)
    assert (result.returncode, result.stderr) == (0, "Restored 1 bucket.\n")


def test_failed_backup_is_reported(library):
    get_backups_directory(library.path).write_text("A file is in the way.")
    result = run_command("bucket", "add", "pets", CAT, "--library", library.path)
    assert result.returncode == 0 and "Warning: The backup of" in result.stderr
    library.hide(FIG)
    with pytest.warns(RuntimeWarning, match="backup"):
        library.close()


def test_burst_of_edits_leaves_the_earlier_backups_of_the_day():
    start = datetime(2030, 1, 20, 9)
    earlier_days = [
        start - timedelta(days=days, hours=hours) for days in range(2, 19) for hours in (0, 1)
    ]
    morning = [start + timedelta(hours=hours) for hours in range(4)]
    burst = [start + timedelta(hours=5, seconds=seconds) for seconds in range(300)]
    kept = []
    for time in sorted([*earlier_days, *morning, *burst]):
        candidates = [backups.Backup(Path(), time, ""), *kept]
        kept = sorted(backups.select_kept_backups(candidates, 30), reverse=True)
    times = {backup.created for backup in kept}
    assert times >= {*morning, burst[0], *burst[-backups.KEEP_LATEST :]}
    assert len(times) == 30 + backups.KEEP_DAYS - 1


def test_companion_files_are_no_more_readable_than_the_library(empty_library):
    empty_library.path.chmod(0o600)
    empty_library.add(CAT)
    empty_library.add_to_bucket("pets", CAT)
    empty_library.close()
    paths = list(empty_library.path.parent.glob("empty.mtlib.*/*"))
    assert len(paths) == 4
    assert {stat.S_IMODE(path.stat().st_mode) for path in paths} == {0o600}


def test_backup_grows_with_the_members_and_not_with_the_buckets(tmp_path):
    generate_library(tmp_path / "a.mtlib", 20_000)
    store, rng = Store(tmp_path / "a.mtlib"), np.random.default_rng(0)
    size_before = backups.create_backup(store).stat().st_size
    with store.transaction() as transaction:
        editor = BucketEditor(transaction)
        for number in range(500):
            editor.set_members(editor.create(f"b{number}").key, rng.integers(20_000, size=20))
    assert backups.create_backup(store).stat().st_size - size_before < 500 * 1000
    store.close()


def test_commit_is_synced_with_its_directory(library):
    database: sqlite3.Connection = library._service._context.store._database
    assert database.execute("PRAGMA synchronous").fetchone() == (3,)


@pytest.mark.parametrize("keeps_time", [False, True])
def test_zeroed_signatures_are_computed_again(library, keeps_time):
    expected = library.similar(CAT).columns["likeness"]
    (path,) = get_signatures_directory(library.path).glob("*.int8")
    status = path.stat()
    path.write_bytes(bytes(status.st_size))
    if keeps_time:
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(MediaTableError, match="mediatable add"):
        library.similar(CAT)
    assert library.add().scored == SAMPLE_COUNT
    assert np.array_equal(library.similar(CAT).columns["likeness"], expected)


def test_read_only_library_answers_questions_and_refuses_edits(library, tmp_path, monkeypatch):
    library.add_to_bucket("pets", CAT)
    library.close()
    contents = library.path.read_bytes()
    monkeypatch.setattr(os, "access", lambda path, mode: not mode & os.W_OK)
    with mediatable.Library(library.path) as read_only_library:
        assert len(read_only_library.map()) == SAMPLE_COUNT
        assert len(read_only_library.suggest("pets", 3)) == 3
        assert len(read_only_library.find("bucket.pets > 0")) == SAMPLE_COUNT
        assert read_only_library.find().export(tmp_path / "out", "xmp").written == 1
        with pytest.raises(MediaTableError, match="read-only"):
            read_only_library.hide(CAT)
    assert library.path.read_bytes() == contents


@pytest.fixture
def faulty_worker(monkeypatch):
    script = ROOT / "tests" / "scoring" / "faulty_worker.py"
    monkeypatch.setattr("mediatable.scoring.worker_group.WORKER_COMMAND", [str(script)])


def test_picture_that_crashed_the_worker_is_retried_by_the_next_rescan(
    empty_library, tmp_path, faulty_worker, monkeypatch
):
    shutil.copy(CAT, tmp_path / "crash.jpg")
    assert list(empty_library.add(tmp_path).unreadable.values()) == ["The decoder crashed"]
    monkeypatch.setattr(
        "mediatable.scoring.worker_group.WORKER_COMMAND", ["-m", "mediatable.scoring.worker"]
    )
    result = empty_library.add()
    assert (result.scored, result.unreadable) == (1, {})


def test_any_failed_picture_can_be_retried(empty_library, tmp_path):
    path, data = tmp_path / "a.jpg", CAT.read_bytes()
    path.write_bytes(bytes(len(data)))
    status = path.stat()
    assert len(empty_library.add(path).unreadable) == 1
    path.write_bytes(data)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert empty_library.add().scored == 0
    result = run_command("add", "--retry-failed", "--library", empty_library.path)
    assert result.returncode == 0 and "1 scored" in result.stderr


def test_error_in_the_model_is_not_blamed_on_the_file(monkeypatch):
    model = load_model(get_model_path("instant"))
    monkeypatch.setattr(type(model), "predict", lambda *_: [][0])
    result = score_file(model, ScoreTask(0, os.fsencode(CAT), ""))
    assert result.is_transient and result.error_message.startswith("The model failed")


def test_changed_sidecar_is_read_without_scoring(empty_library, photos):
    empty_library.add(photos / "cat.jpg")
    xmp = Xmp()
    xmp.add_items(KEYWORDS, ["tabby"])
    (photos / "cat.jpg.xmp").write_bytes(xmp.to_bytes())
    assert empty_library.add().scored == 0
    (picture,) = empty_library.find()
    assert (picture.keywords, picture.model) == (("tabby",), "instant") and picture.width


def test_older_copy_of_the_library_gets_its_own_backups(library_file):
    older_copy = library_file.read_bytes()
    for name in ("first", "second"):
        library_file.write_bytes(older_copy)
        with mediatable.Library(library_file) as library:
            library.add_to_bucket(name, CAT)
    tables = map(read_table, library.backups())
    assert [get_buckets(table)[0].name for table in tables] == ["second", "first"]
