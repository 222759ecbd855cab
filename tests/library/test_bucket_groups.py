import pytest

from mediatable import MediaTableError
from mediatable.library.entities.bucket_groups import flatten_tree
from mediatable.library.entities.buckets import Bucket, get_buckets
from tests.support import SAMPLES, get_file_names, run_command

CAT, DOGS, FIG = (SAMPLES / f"{name}.jpg" for name in ("cat", "dogs", "fig"))


def get_cat_buckets(library):
    return set(library.find("name:cat.jpg")[0].buckets)


def test_group_query_matches_all_its_buckets_and_a_bucket_keeps_its_own_name(library):
    library.add_to_bucket("Animals/cats", CAT)
    library.add_to_bucket("animals/dogs/small", DOGS)
    library.save_filter("animals/all", "bucket:animals/")
    assert len(library.find("bucket:animals")) == len(library.find(bucket="animals/all")) == 2
    library.add_to_bucket("animals", FIG)
    assert [len(library.find(f"bucket:{name}")) for name in ("animals", "animals/")] == [1, 3]
    assert get_file_names(library.find("bucket:animals/dogs")) == get_file_names(
        library.find("name:dogs")
    )
    with pytest.raises(MediaTableError, match="no bucket “anim”"):
        library.find("bucket:anim")


def test_exclusive_group_moves_between_its_branches_in_one_undo_step(library):
    names = {"a/x/1", "a/x/2", "a/y", "a", "b/y"}
    for name in names:
        library.add_to_bucket(name, CAT)
    library.set_exclusive("A")
    assert get_cat_buckets(library) == names
    library.add_to_bucket("a/x/3", CAT)
    assert get_cat_buckets(library) == names - {"a/y"} | {"a/x/3"}
    assert library.undo() and get_cat_buckets(library) == names
    assert library.undo()
    library.add_to_bucket("a/z", CAT)
    assert get_cat_buckets(library) == names | {"a/z"}


def test_move_leaves_other_groups_alone(library):
    for name in ("a/x", "b/x", "cats"):
        library.add_to_bucket(name, CAT)
    for name in ("a/y", "dogs"):
        assert run_command("bucket", "move", name, CAT, "--library", library.path).returncode == 0
    assert get_cat_buckets(library) == {"a/y", "b/x", "dogs"}


def test_exclusive_command_is_backed_up_and_names_an_unknown_group(library):
    library.add_to_bucket("pets/cats", CAT)
    result = run_command("bucket", "exclusive", "pest", "--library", library.path)
    assert result.returncode == 1 and "no group “pest”" in result.stderr
    for options in ([], ["--off"]):
        run_command("bucket", "exclusive", "pets", *options, "--library", library.path)
    library.restore(library.backups()[1])
    library.add_to_bucket("pets/dogs", CAT)
    assert get_cat_buckets(library) == {"pets/dogs"}


def test_import_replaces_a_label_of_an_exclusive_group_and_keeps_both_of_its_own(library, tmp_path):
    library.add_to_bucket("a/old", CAT)
    library.set_exclusive("a")
    (tmp_path / "labels.csv").write_text(f"path,label\n{CAT},a/x\n{CAT},a/y\n")
    library.import_labels(tmp_path / "labels.csv")
    assert get_cat_buckets(library) == {"a/x", "a/y"}
    assert len(library.find("rejected:a/x")) == 0


def test_tree_keeps_groups_together_and_odd_names_whole():
    names = ["a/x", "/root", "A/y/1", "b/", "a/z", "a//w"]
    buckets = [Bucket(name, name, "", index) for index, name in enumerate(names)]
    assert [(depth, label) for depth, label, _ in flatten_tree(buckets)] == [
        *[(0, "a"), (1, "x"), (1, "y"), (2, "1"), (1, "z"), (1, "/w")],
        *[(0, "/root"), (0, "b/")],
    ]


def test_every_bucket_has_its_own_colour(library, tmp_path):
    lines = [f"{CAT},class {index}\n" for index in range(300)]
    (tmp_path / "labels.csv").write_text("".join(["path,label\n", *lines]))
    library.import_labels(tmp_path / "labels.csv")
    assert len({bucket.colour for bucket in get_buckets(library._service.table)}) == 300
