"""Exporting class directories as train, val and test."""

import os
import shutil
from collections import Counter

import pytest
from PIL import Image

import mediatable
from mediatable import MediaTableError
from mediatable.library.export.manifest import MANIFEST_NAME
from tests.support import SAMPLES, parse_csv, run_command, write_video
from tests.support.captures import write_pair, write_random_picture

SEEDS = range(6)


def make_exif(time_text):
    (exif := Image.Exif())[0x0110] = "Camera"
    exif.get_ifd(0x8769)[0x9003] = f"2020:01:02 {time_text}"
    return exif


@pytest.fixture
def inbox(tmp_path):
    return tmp_path / "inbox"


@pytest.fixture
def output(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def add_pictures(empty_library, inbox):
    def add_to_bucket(bucket_name, numbers):
        paths = [write_random_picture(inbox / f"{number}.jpg", number) for number in numbers]
        empty_library.add_to_bucket(bucket_name, paths)

    return add_to_bucket


@pytest.fixture
def library(empty_library, add_pictures):
    """Two classes whose pictures have been neither scored nor searched for duplicates."""
    add_pictures("a", range(20))
    add_pictures("b", range(20, 30))
    return empty_library


def export(library, output, split="80/10/10", bucket=None, **options):
    return library.find(bucket=bucket).export(output, "folders", split=split, **options)


def read_splits(output):
    """Return the split of each file name, after checking that it has only one."""
    pairs = {(path.name, path.parts[-3]) for path in output.glob("*/*/*.jpg")}
    assert len(dict(pairs)) == len(pairs)
    return dict(pairs)


def count_files(output):
    return Counter(path.parent.relative_to(output).as_posix() for path in output.rglob("*.jpg"))


def test_split_is_stratified_and_depends_on_seed_and_content(library, inbox, output, tmp_path):
    result = export(library, output, seed=1)
    assert result.summary == "Exported 30 pictures: 24 train, 3 val, 3 test."
    assert (result.details, result.problems) == ([], {})
    assert count_files(output) == {
        "train/a": 16,
        "val/a": 2,
        "test/a": 2,
        "train/b": 8,
        "val/b": 1,
        "test/b": 1,
    }
    with mediatable.Library(tmp_path / "other.mtlib") as other_library:
        for name, numbers in (("b", range(20, 30)), ("a", reversed(range(20)))):
            other_library.add_to_bucket(name, [inbox / f"{number}.jpg" for number in numbers])
        export(other_library, tmp_path / "same", seed=1)
    export(library, tmp_path / "different", seed=2)
    assert read_splits(tmp_path / "same") == read_splits(output)
    assert read_splits(tmp_path / "different") != read_splits(output)


def test_picture_keeps_split_after_additions_relabels_and_moves(
    library, add_pictures, inbox, output, tmp_path
):
    export(library, output)
    first_splits = read_splits(output)
    add_pictures("a", range(30, 50))
    for number in range(5):
        library.remove_from_bucket("a", inbox / f"{number}.jpg")
        library.add_to_bucket("b", inbox / f"{number}.jpg")
    library.rename_bucket("b", "c")
    library.add(inbox.rename(tmp_path / "moved"))
    library.close()
    with mediatable.Library(library.path) as reopened_library:
        for destination in (tmp_path / "new", output):
            assert export(reopened_library, destination, "0.8:0.1:0.1").exported == 50
            assert first_splits.items() < read_splits(destination).items()
    assert read_splits(output) == read_splits(tmp_path / "new")


def test_manifest_keeps_splits_and_seed_for_older_library(library, add_pictures, output, tmp_path):
    library.add()
    older_path = shutil.copy(library.path, tmp_path / "older.mtlib")
    export(library, output, seed=5, bucket="a")
    first_splits = read_splits(output)
    with mediatable.Library(older_path) as older_library:
        older_library.add_to_bucket("a", older_library.find(bucket="b"))
        older_library.delete_bucket("b")
        assert export(older_library, output).notices == []
        assert first_splits.items() < read_splits(output).items()
        assert "changed splits" in export(older_library, output, seed=6).notices[0]


def test_copies_bursts_and_shots_share_a_split(library, inbox, tmp_path):
    cat, dogs = (Image.open(SAMPLES / f"{name}.jpg") for name in ("cat", "dogs"))
    for index, scale in enumerate((1, 2, 3)):
        cat.reduce(scale).save(inbox / f"copy {index}.jpg", quality=70 + index)
        shutil.copy(SAMPLES / "rocket.jpg", inbox / f"identical {index}.jpg")
        write_random_picture(
            inbox / f"timed {index}.jpg", 99 + index, exif=make_exif(f"10:00:0{2 * index}")
        )
        frame = dogs.crop((8 * index, 0, dogs.width - 16 + 8 * index, dogs.height))
        frame.save(inbox / f"frame {index}.jpg", exif=make_exif(f"11:0{index}:00"))
    write_video(inbox / "clip 0.mp4", ("stream", "coffee", "palace"))
    library.add(inbox)
    library.add_to_bucket("a", library.find("not bucket:a and not bucket:b"))
    library.add_to_bucket("b", inbox / "copy 2.jpg")
    library.remove_from_bucket("a", inbox / "copy 2.jpg")
    used_splits = set()
    for seed in SEEDS:
        export(library, output := tmp_path / str(seed), "1:1:1", seed=seed)
        splits = read_splits(output)
        for prefix in ("copy", "identical", "timed", "frame", "clip"):
            group_splits = [split for name, split in splits.items() if name.startswith(prefix)]
            assert group_splits == group_splits[:1] * 3, prefix
            used_splits.add(group_splits[0])
    assert len(used_splits) == 3
    assert len(library.find("group > 0")) == 0  # The Duplicates view is left as it was.


def test_stack_is_exported_once_and_its_files_share_a_split(library, inbox, tmp_path):
    paths = write_pair(inbox, "pair")
    library.add(inbox)
    library.add_to_bucket("a", paths[0])
    for seed in SEEDS:
        result = export(library, output := tmp_path / str(seed), "1:1:1", seed=seed)
        assert (result.exported, result.written, result.left_out) == (31, 31, 0)
        (path,) = output.rglob("pair*")
        assert path.read_bytes() == paths[0].read_bytes()
        library.find("name:pair.dng").export(output, "folders", split="1:1:1")
        assert read_splits(output) == {"pair.jpg": path.parts[-3]}


def test_read_only_library_is_split_once_scored(library, output, monkeypatch):
    def export_read_only():
        with monkeypatch.context() as context:
            context.setattr(os, "access", lambda _, mode, **__: not mode & os.W_OK)
            with mediatable.Library(library.path) as read_only_library:
                return export(read_only_library, output)

    with pytest.raises(MediaTableError, match=r"not scored, and the library .* is read-only"):
        export_read_only()
    library.add()
    assert export_read_only().split_counts == {"train": 24, "val": 3, "test": 3}


def test_long_burst_without_metadata_shares_a_split(library, inbox, tmp_path):
    image = Image.open(SAMPLES / "dogs.jpg")
    for index in range(20):
        frame = image.crop((6 * index, 0, image.width - 120 + 6 * index, image.height))
        frame.save(inbox / f"frame {index}.jpg")
    library.add_to_bucket("a", list(inbox.glob("frame*")))
    export(library, tmp_path / "out", "1:1:1")
    splits = read_splits(tmp_path / "out")
    assert len({split for name, split in splits.items() if name.startswith("frame")}) == 1


def test_dates_without_a_time_make_no_burst(empty_library, inbox, output):
    paths = [
        write_random_picture(inbox / f"{n}.jpg", n, exif=make_exif("00:00:00")) for n in range(10)
    ]
    empty_library.add_to_bucket("a", paths)
    assert export(empty_library, output).split_counts == {"train": 8, "val": 1, "test": 1}


def test_later_copy_joins_split_of_hidden_original(library, inbox, output):
    export(library, output)
    names = [name for name, split in read_splits(output).items() if split == "test"]
    for name in names:
        Image.open(inbox / name).save(inbox / f"copy {name}", quality=60)
        library.add_to_bucket("a", inbox / f"copy {name}")
        library.hide(inbox / name)
    export(library, output)
    assert [read_splits(output)[f"copy {name}"] for name in names] == ["test"] * 3


def test_picture_that_links_two_splits_moves_them_to_train(empty_library, inbox, output):
    def add_frame(index):
        path = write_random_picture(
            inbox / f"{index}.jpg", index, exif=make_exif(f"10:00:0{2 * index}")
        )
        empty_library.add_to_bucket("a", path)

    add_frame(0)
    add_frame(2)
    assert export(empty_library, output, "1:1").split_counts == {"train": 1, "test": 1}
    add_frame(1)
    assert "Moved 1 picture" in export(empty_library, output, "1:1").notices[0]
    assert count_files(output) == {"train/a": 3}


def test_small_class_has_a_directory_in_every_split(library, add_pictures, output):
    add_pictures("rare", [99])
    for name in ("rare", "renamed"):
        result = export(library, output)
        assert f"test/{name}, val/{name}. Give ImageFolder allow_empty=True" in result.notices[0]
        assert not result.problems
        for split in ("train", "val", "test"):
            assert {path.name for path in (output / split).iterdir()} == {"a", "b", name}
        library.rename_bucket(name, "renamed")
    library.delete_bucket("renamed")
    export(library, output)
    assert {path.name for path in output.glob("*/*")} == {"a", "b"}


def test_class_named_like_a_split_is_reported(library, output):
    library.rename_bucket("a", "train")
    library.rename_bucket("b", "trainers")
    assert "takes these classes for splits: train. " in export(library, output).notices[0]
    export(library, output, None)
    assert count_files(output) == {"train": 20, "trainers": 10}


def test_destination_follows_layout_and_refuses_foreign_files(library, output):
    export(library, output, None)
    (output / MANIFEST_NAME).unlink()
    export(library, output, "80/20")
    expected = {"train/a": 16, "test/a": 4, "train/b": 8, "test/b": 2}
    assert count_files(output) == expected
    assert {path.name for path in output.iterdir()} == {MANIFEST_NAME, "train", "test"}
    for name in ("test/mine.jpg", "test/a/mine.jpg", "test/mine/a.jpg"):
        path = write_random_picture(output / name, 99)
        with pytest.raises(MediaTableError, match="not part of this export"):
            export(library, output, None)
        path.unlink()
        assert count_files(output) == expected


def test_command_splits_and_refuses_invalid_options(library, output):
    arguments = ["export", output, "--library", library.path]
    for options, message in (
        (["--format", "folders", "--split", "80/10/5"], "adds up to 95"),
        (["--format", "folders", "--seed", "1"], "needs a split"),
        (["--split", "80/20"], "needs the format folders"),
    ):
        process = run_command(*arguments, *options)
        assert process.returncode and message in process.stderr and not output.exists()
    library.add_to_bucket("b", library.find(sort="name")[:1])
    process = run_command(*arguments, "--format", "folders", "--split", "80%:20%", "--seed", "3")
    assert process.returncode == 0 and "0.jpg: In the classes a, b" in process.stderr
    assert len(read_splits(output)) == 30


def test_predicted_pictures_are_listed_until_confirmed(library, output):
    rows = library.find(bucket="b", sort="name").ids[:2]
    key = library._service.buckets.find("b").unconfirmed_key
    with library._service._context.store.transaction() as transaction:
        transaction.set_cells(key, rows, True)
    assert "lists 2 pictures filed by prediction" in export(library, output).notices[0]
    splits, path = read_splits(output), output / "mediatable-predicted.csv"
    assert {line["path"]: line["bucket"] for line in parse_csv(path.read_text())} == {
        f"{splits[name]}/b/{name}": "b" for name in ("20.jpg", "21.jpg")
    }
    library.add_to_bucket("b", library.find("is:predicted"))
    assert export(library, output).notices == [] and not path.exists()


def test_replacement_takes_the_split_with_the_decisions(library, inbox, output, tmp_path):
    export(library, output)
    for number in range(30):
        write_random_picture(inbox / f"{number}.jpg", 100 + number)
    library.add()
    assert library.carry_over(library.find("is:replacement")) == 30
    export(library, tmp_path / "second")
    assert read_splits(tmp_path / "second") == read_splits(output)
