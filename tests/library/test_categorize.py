"""Predicting classes, filing as predicted, and auditing labels."""

import shutil

import numpy as np
import pytest

import mediatable
from mediatable import MediaTableError
from mediatable.library.entities.buckets import find_bucket
from mediatable.library.similarity import class_prediction
from mediatable.library.similarity.learning import get_labelled_rows
from mediatable.library.similarity.signatures import get_active_signatures
from tests.support import SAMPLES, parse_csv, run_command, write_class_directories

CLASSES = ["across", "down", "slanted"]


@pytest.fixture
def stripes(empty_library, tmp_path):
    """A library of 8 pictures in each of `CLASSES`, of which 2 are filed."""
    empty_library.add(write_class_directories(tmp_path / "stripes", 8, seed=0))
    for name in CLASSES:
        empty_library.add_to_bucket(name, empty_library.find(f"folder:{name}")[:2])
    return empty_library


def get_labels(library):
    return [(picture.buckets, picture.unconfirmed) for picture in library.find()]


@pytest.mark.parametrize("sample_count", [4000, 8])
def test_examples_alone_predict_the_unfiled_pictures(stripes, monkeypatch, sample_count):
    monkeypatch.setattr(class_prediction, "MIN_RANDOM_SAMPLE_COUNT", sample_count)
    monkeypatch.setattr(class_prediction, "RANDOM_SAMPLE_COUNT_PER_CLASS", 1)
    pictures = stripes.categorize(CLASSES)
    assert [picture.path.parent.name for picture in pictures] == list(pictures.columns["predicted"])
    assert len(pictures) == len(stripes.find("is:uncategorized")) == 18
    assert len(stripes.find("predicted:down and confidence > 0.34")) == 8


def test_predicted_members_are_marked_and_teach_nothing_until_confirmed(stripes, monkeypatch):
    name = "mediatable.vision.categorization.LIKELIHOOD_WEIGHT_WITHOUT_NAMES"
    monkeypatch.setattr(name, 1)  # Or all are 100%.
    before, expected = get_labels(stripes), stripes.categorize(CLASSES).columns["confidence"]
    threshold = float(np.sort(expected)[5])
    assert expected.min() < threshold
    stripes.categorize(CLASSES, apply=True, min_confidence=threshold)
    assert len(stripes.find("is:predicted")) == 13
    assert sorted(stripes.categorize(CLASSES).columns["confidence"]) == pytest.approx(
        sorted(expected[expected < threshold])
    )
    table = stripes._service.table
    signatures = get_active_signatures(stripes.path, table)
    assert len(get_labelled_rows(table, signatures, find_bucket(table, "down"))[0]) == 2
    first = stripes.find("is:predicted")[:1]
    stripes.add_to_bucket(first[0].buckets[0], first)
    assert len(stripes.find("is:predicted")) == 12
    assert stripes.undo() and stripes.undo() and get_labels(stripes) == before


def test_marks_survive_a_backup_an_exported_table_and_a_merge(stripes, tmp_path):
    result = run_command("categorize", *CLASSES, "--apply", "--library", stripes.path)
    assert "Filed 18 pictures as predicted" in result.stderr
    expected = get_labels(stripes)
    assert sum(bool(unconfirmed) for _, unconfirmed in expected) == 18
    stripes.find().export(tmp_path / "labels.csv")
    for index, copy_labels in enumerate(
        [
            lambda new: new.restore(stripes.backups()[0]),
            lambda new: new.import_labels(tmp_path / "labels.csv"),
        ]
    ):
        with mediatable.Library(tmp_path / f"{index}.mtlib") as library:
            library.add(tmp_path / "stripes")
            copy_labels(library)
            assert get_labels(library) == expected
    stripes.merge_buckets("down", "across")
    assert len(stripes.find("bucket:across and is:predicted")) == 12
    stripes.delete_bucket("across")
    assert len(stripes.find("is:predicted")) == 6


@pytest.mark.parametrize(
    ("answer", "expected"), [("add_to_bucket", (("down",), ())), ("reject", ((), ()))]
)
def test_an_answer_outranks_a_prediction_when_rows_merge(stripes, tmp_path, answer, expected):
    stripes.categorize(CLASSES, apply=True)
    original = stripes.find("bucket:down and is:predicted")[0].path
    copy = shutil.copy(original, tmp_path / "stripes" / "copy.png")
    stripes.add()
    getattr(stripes, answer)("down", copy)
    original.unlink()
    stripes.add()
    assert [(p.buckets, p.unconfirmed) for p in stripes.find() if p.path == copy] == [expected]


def test_a_rejected_class_is_never_predicted(stripes):
    picture = stripes.find("folder:down and is:uncategorized")[:1]
    for name, expected in (
        ("down", {"across", "slanted"}),
        ("across", {"slanted"}),
        ("slanted", {""}),
    ):
        stripes.reject(name, picture)
        result = stripes.categorize(CLASSES)
        assert result.columns["predicted"][result.ids == picture.ids[0]][0] in expected


def test_audit_lists_a_wrong_label_first(stripes):
    stripes.import_folder_names()
    stripes.add_to_bucket("across", wrong := stripes.find("folder:down")[3:4], move=True)
    stripes.rename_bucket("down", "=down")
    (line,) = parse_csv(run_command("audit", "--top", "1", "--library", stripes.path).stdout)
    assert (line["path"], line["bucket"], line["suggested"]) == (
        str(wrong[0].path),
        "across",
        "'=down",
    )


def test_audit_lists_kept_labels_last(stripes):
    stripes.import_folder_names()
    stripes.add_to_bucket("across", wrong := stripes.find("folder:down")[3:5], move=True)
    assert stripes.keep_labels(wrong[:1]) == 1
    assert stripes.audit().ids[[0, -1]].tolist() == wrong.ids[::-1].tolist()
    result = run_command("audit", "--keep", wrong[1].path, "--top", "24", "--library", stripes.path)
    last_paths = {line["path"] for line in parse_csv(result.stdout)[-2:]}
    assert last_paths == {str(picture.path) for picture in wrong}


def test_audit_defaults_to_group_then_last_classes_then_all_buckets(stripes):
    def get_audited_names(**arguments):
        return set(stripes.audit(**arguments).columns["bucket"])

    for name in CLASSES[:2]:
        stripes.add_to_bucket(f"lines/{name}", stripes.find(f"folder:{name}")[4:])
    group_names = {"lines/across", "lines/down"}
    assert get_audited_names() == {*CLASSES, *group_names}
    stripes.categorize(CLASSES[1:])
    assert get_audited_names() == set(CLASSES[1:])
    assert get_audited_names(group="Lines") == group_names
    result = run_command("audit", "--group", "lines", "--library", stripes.path)
    assert {line["bucket"] for line in parse_csv(result.stdout)} == group_names
    stripes.add_to_bucket("dots/large", stripes.find()[:1])
    with pytest.raises(MediaTableError, match="two of the group “dots”"):
        stripes.audit(group="dots")
    with pytest.raises(MediaTableError, match="not both"):
        stripes.audit(CLASSES, group="lines")


def test_audit_does_not_doubt_the_only_member_of_a_class(stripes):
    stripes.import_folder_names()
    stripes.add_to_bucket("rare", only := stripes.find("folder:down")[:1], move=True)
    assert only.ids[0] not in stripes.audit(top=5).ids


def test_audit_lists_conflicts_of_an_exclusive_group_first(stripes):
    for name in CLASSES:
        stripes.add_to_bucket(f"lines/{name}", stripes.find(f"folder:{name}"))
    stripes.add_to_bucket("lines/across", both := stripes.find("folder:down")[3:4])
    stripes.set_exclusive("lines")
    result = stripes.audit([f"lines/{name}" for name in CLASSES], 1)
    assert result.ids == both.ids
    assert [*result.columns["bucket"], *result.columns["suggested"]] == [
        "lines/across;lines/down",
        "lines/down",
    ]


def test_only_answers_to_the_random_sample_give_an_estimate(stripes):
    stripes.import_folder_names()
    assert stripes.review(CLASSES).estimate_accuracy() is None
    stripes.undo()
    review = stripes.review(CLASSES)
    page = review.get_page(12, random=True)
    review.answer(page, [picture.path.parent.name for picture in page])
    estimate = review.estimate_accuracy()
    assert estimate.accuracy == 1 and estimate.sample_count == 12 and estimate.lower < 0.9
    result = run_command("categorize", *CLASSES, "--library", stripes.path)
    assert "from 12 random answers" in result.stderr and len(parse_csv(result.stdout)) == 6


def test_an_answer_replaces_a_prediction_and_none_rejects_every_class(stripes):
    stripes.categorize(CLASSES, apply=True)
    review, pictures = stripes.review(CLASSES), stripes.find("folder:down and is:predicted")[:2]
    review.answer(pictures, ["ACROSS", ""])
    assert [(p.buckets, p.unconfirmed) for p in pictures] == [(("across",), ()), ((), ())]
    assert not np.isin(pictures.ids, review.get_page(30).ids).any()
    with pytest.raises(MediaTableError, match="“cats” is not one of the classes"):
        review.answer(pictures, "cats")


def test_a_saved_categorizer_scores_another_collection(stripes, tmp_path):
    model_path = tmp_path / "stripes.npz"
    run_command("categorize", *CLASSES, "--save-model", model_path, "--library", stripes.path)
    with mediatable.Library(tmp_path / "other.mtlib") as other:
        other.add(write_class_directories(tmp_path / "other", 3, seed=1), model_path)
        for name in CLASSES:
            assert list(other.find(f"{name} > 0.5").ids) == list(other.find(f"folder:{name}").ids)
            other.add_to_bucket(name, other.find(f"folder:{name}")[:1])
        other.categorize(CLASSES, save_model=tmp_path / "second.npz")
    (result,) = mediatable.score(stripes.find("folder:down")[0].path, tmp_path / "second.npz")
    assert result.scores["down"] > 0.5


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["down", "DOWN"], "2 to 500 different classes, not 1"),
        (["down", "cats"], "“cats” has no example.*download clip"),
    ],
)
def test_invalid_classes_are_named(stripes, names, message):
    with pytest.raises(MediaTableError, match=message):
        stripes.categorize(names)


def test_names_alone_categorize_and_leave_out_the_rest(library, require_weights):
    require_weights("clip")
    pictures = library.categorize(["pets/cats: a cat", "dogs", "a rocket"])
    predicted = {
        p.path: name for p, name in zip(pictures, pictures.columns["predicted"], strict=True)
    }
    names = [predicted[SAMPLES / f"{name}.jpg"] for name in ("cat", "dogs", "rocket", "coffee")]
    assert names == ["pets/cats", "dogs", "a rocket", ""]
    assert library.buckets() == {}
