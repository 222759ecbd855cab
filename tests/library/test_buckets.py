import pytest

import mediatable
from mediatable import MediaTableError
from mediatable.library.editing import backups
from tests.support import SAMPLE_COUNT, SAMPLES, get_file_names

CAT, DOGS, FIG = (SAMPLES / f"{name}.jpg" for name in ("cat", "dogs", "fig"))


def get_snapshot(library):
    """Return the file names of each bucket of `library`, and its visible row count."""
    members = {name: get_file_names(library.find(bucket=name)) for name in library.buckets()}
    return members, len(library.find())


def test_each_edit_is_one_undo_and_redo_step(library):
    edit_functions = [
        lambda: library.add_to_bucket("pets", [CAT, DOGS]),
        lambda: library.add_to_bucket("all", library.find()),
        lambda: library.remove_from_bucket("ALL", [DOGS]),
        lambda: library.save_filter("pets only", "bucket:pets and not bucket:all"),
        lambda: library.rename_bucket("pets", 'my "pets"'),
        lambda: library.hide(FIG),
        lambda: library.merge_buckets('my "pets"', "all"),
        lambda: library.import_folder_names(),
        lambda: library.delete_bucket("pets only"),
        lambda: library.delete_bucket("all"),
    ]
    snapshots = [get_snapshot(library)]
    for apply_edit in edit_functions:
        apply_edit()
        snapshots.append(get_snapshot(library))
        assert snapshots[-1] != snapshots[-2]
    assert snapshots[5][0]["pets only"] == ["dogs.jpg"]
    assert len(snapshots[7][0]["all"]) == SAMPLE_COUNT - 1
    for expected in snapshots[-2::-1]:
        assert library.undo() and get_snapshot(library) == expected
    assert not library.undo()
    for expected in snapshots[1:]:
        assert library.redo() and get_snapshot(library) == expected
    assert not library.redo()


def test_live_bucket_reevaluates_its_query(library):
    library.save_filter("uncategorized", "is:uncategorized")
    library.add_to_bucket("pets", CAT)
    assert library.buckets() == {"uncategorized": SAMPLE_COUNT - 1, "pets": 1}
    with pytest.raises(MediaTableError, match="live bucket"):
        library.add_to_bucket("uncategorized", CAT)


@pytest.mark.parametrize(
    ("apply_edit", "expected_message"),
    [
        (lambda library: library.add_to_bucket("  ", CAT), "1 to 200"),
        (lambda library: library.add_to_bucket("a\x1b", CAT), "printable"),
        (lambda library: library.add_to_bucket("new", [CAT, SAMPLES / "none.jpg"]), "none.jpg"),
        (lambda library: library.rename_bucket("pets", "WATCH"), "already"),
        (lambda library: library.remove_from_bucket("pest", CAT), "Did you mean “pets”"),
        (lambda library: library.merge_buckets("pets", "pets"), "different"),
        (lambda library: library.delete_bucket("pets"), "“watch” uses"),
    ],
)
def test_invalid_edit_raises_and_changes_nothing(library, apply_edit, expected_message):
    library.add_to_bucket("pets", CAT)
    library.save_filter("watch", "bucket:pets")
    original_snapshot = get_snapshot(library)
    with pytest.raises(MediaTableError, match=expected_message):
        apply_edit(library)
    assert get_snapshot(library) == original_snapshot


def test_backups_of_many_small_edits_are_kept_and_restorable(library_file):
    for index in range(backups.KEEP_LATEST + 3):
        with mediatable.Library(library_file) as library:
            library.add_to_bucket(f"b{index}", CAT)
    with mediatable.Library(library_file) as library:
        assert len(library.backups()) == backups.KEEP_LATEST + 3
        latest_snapshot = get_snapshot(library)
        library.restore(library.backups()[-4])
        assert list(library.buckets()) == ["b0", "b1", "b2", "b3"]
        assert library.undo()
        assert get_snapshot(library) == latest_snapshot


def test_backup_restores_after_library_is_corrupted_and_deleted(library_file):
    with mediatable.Library(library_file) as library:
        library.add_to_bucket("pets", [CAT, DOGS])
        library.hide(FIG)
        original_snapshot = get_snapshot(library)
    library_file.write_bytes(library_file.read_bytes()[:5000])
    with pytest.raises(MediaTableError, match="backups"):
        mediatable.Library(library_file)
    library_file.unlink()
    with mediatable.Library(library_file) as library:
        library.restore(library.backups()[0])
        assert get_snapshot(library) == original_snapshot
        assert library.add().scored == SAMPLE_COUNT
