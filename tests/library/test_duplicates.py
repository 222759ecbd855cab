import shutil

import numpy as np
import pytest
from PIL import Image

import mediatable
from mediatable.library.similarity import duplicates as duplicate_search
from mediatable.library.storage.layout import get_signatures_directory
from mediatable.vision import neighbour_index
from tests.support import SAMPLES, SHARED_DATA, needs_shared, parse_csv, run_command, write_video
from tests.support.documents import DOCUMENT_TEMPLATES
from tests.support.generated_library import append_blended_rows


def get_groups(pictures):
    """Return a mapping from each group's sorted file names to its kind."""
    names = np.array([picture.path.name for picture in pictures])
    groups, kinds = pictures.columns["group"], pictures.columns["kind"]
    return {tuple(sorted(names[groups == g].tolist())): kinds[groups == g][0] for g in set(groups)}


def save_capture(image, path, second):
    exif = Image.Exif()
    exif[0x0110], exif.get_ifd(0x8769)[0x9003] = "Camera", f"2024:05:01 10:00:{second:02}"
    image.save(path, exif=exif, quality=90 - second)


def save_orientations(source_path, directory):
    for method in Image.Transpose:
        Image.open(source_path).transpose(method).save(directory / f"{method.name}.jpg")
    return tuple(sorted([source_path.name, *(f"{method.name}.jpg" for method in Image.Transpose)]))


def test_duplicates_are_grouped_without_modifying_files(empty_library, photos):
    cat = Image.open(photos / "cat.jpg")
    cat.reduce(2).save(photos / "cat small.png")
    cat.crop((15, 10, cat.width - 5, cat.height - 12)).save(photos / "cat cut.jpg", quality=40)
    shutil.copy(photos / "coffee.jpg", photos / "coffee again.jpg")
    before = {file: file.read_bytes() for file in photos.iterdir()}
    empty_library.add(photos)
    rows = parse_csv(run_command("duplicates", "--library", empty_library.path).stdout)
    assert {row["path"].rpartition("/")[2]: (row["group"], row["kind"]) for row in rows} == {
        **dict.fromkeys(["cat.jpg", "cat small.png", "cat cut.jpg"], ("1", "copy")),
        **dict.fromkeys(["coffee.jpg", "coffee again.jpg"], ("2", "identical")),
    }
    assert list(rows[0])[-1] == "kind"
    assert len(empty_library.find("is:duplicate")) == 5
    assert before == {file: file.read_bytes() for file in photos.iterdir()}


def test_duplicates_pair_each_shot_of_copied_video(empty_library, tmp_path):
    shutil.copy(write_video(tmp_path / "a.mp4"), tmp_path / "b.mp4")
    write_video(tmp_path / "cut at the same times.mp4", ("wine", "palace", "rocket"))
    empty_library.add([tmp_path, SAMPLES / "cat.jpg"])
    duplicates = empty_library.duplicates()
    assert [picture.time for picture in duplicates] == [0, 0, 0.8, 0.8, 1.6, 1.6]
    assert duplicates.columns["group"].tolist() == [1, 1, 2, 2, 3, 3]


def test_rotated_and_mirrored_copies_are_found(empty_library, photos):
    names = save_orientations(photos / "dogs.jpg", photos)
    empty_library.add(photos)
    assert get_groups(empty_library.duplicates()) == {names: "copy"}


def test_missing_thumbnails_are_computed_once(empty_library, photos):
    names = save_orientations(photos / "dogs.jpg", photos)
    empty_library.add(photos)
    (path,) = get_signatures_directory(empty_library.path).glob("*appearance*")
    path.unlink()
    for expects_thumbnails in (True, False):
        stages = set()
        duplicates = empty_library.duplicates(progress=lambda stage, *_, s=stages: s.add(stage))
        assert get_groups(duplicates) == {names: "copy"}
        assert ("Making thumbnails" in stages) == expects_thumbnails


def test_large_group_is_found_with_linear_comparison_count(empty_library, photos, monkeypatch):
    cat, rng = Image.open(photos / "cat.jpg").reduce(3), np.random.default_rng(0)
    for index in range(600):
        pixels = (np.asarray(cat) + rng.normal(0, 2, (cat.height, cat.width, 1))).clip(0, 255)
        Image.fromarray(pixels.astype(np.uint8)).save(photos / f"cat {index}.jpg", quality=90)
    empty_library.add(photos)
    tasks, make_task = [], duplicate_search.CompareTask
    monkeypatch.setattr(neighbour_index, "MAX_EXHAUSTIVE_COUNT", 100)
    monkeypatch.setattr(
        duplicate_search, "CompareTask", lambda *fields: tasks.append(fields) or make_task(*fields)
    )
    names = tuple(sorted(path.name for path in photos.glob("cat*")))
    assert get_groups(empty_library.duplicates()) == {names: "copy"}
    assert 600 <= len(tasks) < 3 * 600


def test_copies_are_found_among_generated_rows(empty_library, photos):
    names = save_orientations(photos / "dogs.jpg", photos)
    empty_library.add(photos)
    append_blended_rows(empty_library.path, 200)
    with mediatable.Library(empty_library.path) as library:
        assert get_groups(library.duplicates()) == {names: "copy"}


def test_documents_on_one_template_are_not_copies(empty_library, tmp_path):
    rng = np.random.default_rng(0)
    for name, draw_document in DOCUMENT_TEMPLATES.items():
        for index in range(3):
            (image := draw_document(rng)).save(tmp_path / f"{name}-{index}.jpg")
        image.reduce(2).save(tmp_path / f"{name}-small.jpg")
    empty_library.add(tmp_path)
    assert get_groups(empty_library.duplicates()) == {
        (f"{name}-2.jpg", f"{name}-small.jpg"): "copy" for name in DOCUMENT_TEMPLATES
    }


@needs_shared
def test_shared_receipts_are_only_similar(empty_library):
    empty_library.add(SHARED_DATA / "cases" / "false-duplicates")
    assert len(empty_library.duplicates()) == 0
    assert empty_library.duplicates(similar=True).columns["kind"].tolist() == ["similar"] * 3


def test_burst_is_listed_only_as_similar(empty_library, photos):
    for second in range(3):
        save_capture(Image.open(photos / "cat.jpg"), photos / f"cat {second}.jpg", second)
    Image.open(photos / "wine.jpg").reduce(2).save(photos / "wine small.jpg")
    empty_library.add(photos)
    # The file without metadata joins one shot, and must not link it to the others.
    cat_names, wine_names = sorted(get_groups(empty_library.duplicates()))
    assert len(cat_names) == 2 and "cat.jpg" in cat_names
    assert wine_names == ("wine small.jpg", "wine.jpg")
    rows = parse_csv(run_command("duplicates", "--similar", "--library", empty_library.path).stdout)
    assert [row["kind"] for row in rows] == ["similar"] * 4 + ["copy"] * 2


def test_copy_with_equal_capture_time_is_a_copy(empty_library, tmp_path):
    for factor in (1, 2):
        save_capture(Image.open(SAMPLES / "cat.jpg").reduce(factor), tmp_path / f"{factor}.jpg", 0)
    empty_library.add(tmp_path)
    assert get_groups(empty_library.duplicates()) == {("1.jpg", "2.jpg"): "copy"}


@pytest.mark.parametrize("similar", [False, True])
def test_path_taken_over_since_the_scan_is_not_reported(empty_library, photos, tmp_path, similar):
    shutil.copy(photos / "coffee.jpg", photos / "coffee again.jpg")
    for name in ("cat", "wine"):
        Image.open(photos / f"{name}.jpg").reduce(2).save(photos / f"{name} small.jpg")
    empty_library.add(photos)
    for name in ("coffee again.jpg", "cat small.jpg"):
        Image.open(SAMPLES / "rocket.jpg").save(photos / name)
    (photos / "wine small.jpg").rename(photos / "renamed.jpg")
    duplicates = empty_library.duplicates(similar=similar)
    assert get_groups(duplicates) == {("renamed.jpg", "wine.jpg"): "copy"}


def test_file_edited_since_the_scan_is_not_identical(empty_library, photos):
    path = shutil.copy(photos / "coffee.jpg", photos / "coffee again.jpg")
    empty_library.add(photos)
    Image.open(path).reduce(2).save(path)
    assert len(empty_library.duplicates()) == 0
    empty_library.add()
    assert get_groups(empty_library.duplicates()) == {("coffee again.jpg", "coffee.jpg"): "copy"}


def test_offline_pictures_match_only_identical_files(empty_library, photos):
    shutil.copy(photos / "coffee.jpg", photos / "coffee again.jpg")
    Image.open(photos / "cat.jpg").reduce(2).save(photos / "cat small.jpg")
    empty_library.add(photos)
    for name in ("coffee again.jpg", "cat small.jpg"):
        (photos / name).unlink()
    duplicates = empty_library.duplicates()
    assert get_groups(duplicates) == {("coffee again.jpg", "coffee.jpg"): "identical"}
    assert duplicates.summary.endswith("1 unscored or offline picture could not be checked.")
