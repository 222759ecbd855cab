"""A library that is restored from a backup goes on where the lost one stopped."""

import shutil

import pytest

import mediatable
from mediatable.library.entities.categories import get_entries
from mediatable.library.entities.clusters import get_clusters
from mediatable.library.entities.decisions import KEPT_ROWS_KEY
from mediatable.library.entities.models import get_active_model, get_known_models
from mediatable.media.bucket_keywords import get_added_buckets
from mediatable.media.xmp_rating import read_rating
from tests.support import get_file_names, write_video
from tests.support.captures import write_jpeg, write_random_picture
from tests.support.xmp_programs import rate_in_other_program, read_xmp


@pytest.fixture
def inbox(tmp_path):
    return tmp_path / "inbox"


@pytest.fixture
def library(empty_library, inbox):
    for name, numbers in (("a", range(6)), ("b", range(6, 12))):
        paths = [write_random_picture(inbox / f"{number}.jpg", number) for number in numbers]
        empty_library.add_to_bucket(name, paths)
    empty_library.add(inbox)
    empty_library._service.backups.create()  # What follows must cause another backup.
    return empty_library


@pytest.fixture(params=["empty", "scanned"])
def restore(request, library, inbox, tmp_path):
    """A function that closes `library`, and returns a new one with its newest backup restored."""
    with mediatable.Library(tmp_path / "new.mtlib") as new_library:

        def restore_newest_backup():
            library.close()
            if request.param == "scanned":  # In another order, so that the row indices differ.
                for path in sorted(inbox.glob("*.jpg"), reverse=True):
                    new_library.add_to_bucket("temporary", path)
                new_library.add(inbox)
            new_library.restore(library.backups()[0])
            new_library.add()
            return new_library

        yield restore_newest_backup


def export_splits(library, output, **options):
    result = library.find().export(output, "folders", split="50/50", **options)
    assert not result.problems
    return {path.name: path.parts[-3] for path in output.glob("*/*/*.jpg")}


def test_splits_are_restored_and_not_undone(library, restore, inbox, tmp_path):
    expected = export_splits(library, tmp_path / "first")
    new_library = restore()
    new_library.undo()
    # A new draw would divide this class in halves.
    test_names = [name for name, split in expected.items() if split == "test"]
    new_library.add_to_bucket("c", [inbox / name for name in test_names])
    new_library.add_to_bucket("d", [inbox / name for name in expected.keys() - test_names])
    assert export_splits(new_library, tmp_path / "second") == expected


def test_split_of_a_merged_row_goes_to_its_successor(library, restore, inbox, tmp_path):
    expected = export_splits(library, tmp_path / "first")
    test_names = [name for name, split in expected.items() if split == "test"]
    for name in expected:
        shutil.copy(inbox / name, inbox / f"copy {name}")
    library.add()
    for name in expected:
        (inbox / name).unlink()
    library.add()
    library.add_to_bucket("c", [inbox / f"copy {name}" for name in test_names])
    actual = export_splits(restore(), tmp_path / "second")
    assert actual == {f"copy {name}": split for name, split in expected.items()}


def test_earlier_data_set_is_updated_with_its_seed(library, restore, inbox, tmp_path):
    expected = export_splits(library, output := tmp_path / "out", seed=7)
    (new_library := restore()).remove_from_bucket("a", inbox / "0.jpg")
    del expected["0.jpg"]
    assert export_splits(new_library, output) == expected


def test_earlier_copies_are_updated_in_their_layout(library, restore, inbox, tmp_path):
    library.find().export(output := tmp_path / "out", "copies")
    (new_library := restore()).add(write_jpeg(tmp_path / "later" / "x.jpg").parent)
    assert not new_library.find().export(output, "copies").problems
    paths = {path.relative_to(output).as_posix() for path in output.rglob("*.jpg")}
    assert paths == {"later/x.jpg", *(f"{number}.jpg" for number in range(12))}


def test_earlier_sidecars_are_corrected(library, restore, inbox):
    library.rate(3, paths := [inbox / f"{number}.jpg" for number in range(3)])
    library.find().export(inbox, "xmp")
    library.rate(5, [paths[0], paths[2]])
    rate_in_other_program(inbox / "2.jpg.xmp", 1)
    new_library = restore()
    assert get_file_names(new_library.find("is:conflict")) == ["2.jpg"]
    new_library.rate(None, paths[1])
    new_library.remove_from_bucket("a", paths[1])
    new_library.find(bucket="b").export(inbox, "xmp")
    packets = [read_xmp(inbox / f"{path.name}.xmp") for path in paths]
    assert [*map(read_rating, packets)] == [5, None, 1]
    assert [get_added_buckets(packet)[0] for packet in packets] == [["a"], [], ["a"]]


def test_audit_answers_classes_and_seen_marks_are_restored(library, restore):
    library.categorize(["a: the first", "b"])
    library._service.audit.keep(library.find("name:3.jpg").ids)
    library._service.pictures.set_seen(library.find("name:4.jpg").ids, True)
    table = (new_library := restore())._service.table
    assert table.records[KEPT_ROWS_KEY] == new_library.find("name:3.jpg").ids.tolist()
    assert get_entries(table) == ["a: the first", "b"]
    assert get_file_names(new_library.find("not is:unseen")) == ["4.jpg"]


def test_replacement_is_still_offered_the_old_decisions(library, restore, inbox):
    write_jpeg(inbox / "0.jpg")
    library.add()
    library.rate(1, inbox / "1.jpg")
    assert get_file_names(restore().find("is:replacement")) == ["0.jpg"]


def test_classes_follow_the_restored_bucket_names(library):
    library.categorize(["a: the first", "b"])
    backup = library.backups()[0]
    library.rename_bucket("a", "renamed")
    library.restore(backup)
    assert get_entries(library._service.table) == ["a: the first", "b"]
    library.undo()
    assert get_entries(library._service.table) == ["renamed: the first", "b"]


def test_confirmed_member_wins_between_copies_that_were_merged_since(library, inbox):
    library.add(copy_path := shutil.copy(inbox / "0.jpg", inbox / "copy.jpg"))
    library.add_to_bucket("a", copy_path)
    library.remove_from_bucket("a", copy_path)
    library._service.backups.create()
    (inbox / "0.jpg").unlink()
    library.add()
    library.restore(library.backups()[0])
    assert get_file_names(library.find("bucket:a name:copy")) == ["copy.jpg"]
    assert not library.find("rejected:a")


@pytest.fixture
def uncut_video(empty_library, tmp_path):
    """A video of three shots that was filed before they were detected."""
    write_video(path := tmp_path / "a.mp4", ["cat", "coffee", "rocket"])
    empty_library.add_to_bucket("a", path)
    return path


def test_backup_from_before_a_video_was_cut_files_all_its_shots(empty_library, uncut_video):
    empty_library._service.backups.create()
    backup = empty_library.backups()[0]
    empty_library.add(uncut_video)
    empty_library.restore(backup)
    assert len(empty_library.find(bucket="a")) == 3


def test_undo_reaches_the_shots_that_were_detected_since(empty_library, uncut_video):
    empty_library.rate(4, uncut_video)
    empty_library.add(uncut_video)
    empty_library.undo()
    assert [picture.rating for picture in empty_library.find()] == [None] * 3
    empty_library.redo()
    assert [picture.rating for picture in empty_library.find()] == [4] * 3


def test_chosen_model_is_restored_into_a_new_library_once(library, restore, stripes_model):
    library.add(model=stripes_model)
    new_library = restore()
    new_library.undo()
    assert get_active_model(new_library._service.table).name == "stripes"
    assert not new_library.find("is:unscored")
    new_library.add(model="instant")
    new_library.restore(library.backups()[0])
    assert get_active_model(new_library._service.table).name == "instant"


def test_missing_model_does_not_displace_the_active_one(library, inbox, stripes_model, tmp_path):
    library.add(model=(model_path := shutil.copy(stripes_model, tmp_path / "mine.npz")))
    library.close()
    model_path.unlink()
    with mediatable.Library(tmp_path / "new.mtlib") as new_library:
        new_library.add(inbox)
        new_library.restore(library.backups()[0])
        assert not new_library.add().unreadable
        names = [model.name for model in get_known_models(new_library._service.table)]
    assert sorted(names) == ["instant", "mine"]


def test_renamed_clusters_are_restored(library, restore):
    def get_clusters_by_name(source):
        table = source._service.table
        return {
            cluster.name: [
                set(table.get_paths(rows)) for rows in (cluster.rows, cluster.typical_rows)
            ]
            for cluster in get_clusters(table, ~table["removed"])
        }

    library.cluster(3)
    library._service.discovery.rename_cluster(2, "mine")
    expected = get_clusters_by_name(library)
    assert "mine" in expected and get_clusters_by_name(restore()) == expected


@pytest.mark.parametrize("has_signatures", [False, True])
def test_saved_search_is_restored(require_weights, tmp_path, inbox, has_signatures):
    require_weights("clip")
    for name in ("cat", "coffee"):
        write_jpeg(inbox / f"{name}.jpg", name)
    with mediatable.Library(tmp_path / "lost.mtlib") as library:
        library.add(inbox)
        library.search("a kitten", keep=True)
        expected = library.find(sort="name").scores("search.a kitten")
    with mediatable.Library(tmp_path / "new.mtlib") as new_library:
        if has_signatures:
            new_library.add(inbox, "clip")
        new_library.restore(library.backups()[0])
        if not has_signatures:
            new_library.add(model="clip")
        scores = new_library.find(sort="name").scores("search.a kitten")
    assert expected[0] > expected[1] and scores == pytest.approx(expected, rel=0.01)
