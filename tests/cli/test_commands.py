import os
import shutil
import subprocess
import sys

import pytest

import mediatable
from tests.support import SAMPLE_COUNT, SAMPLES, parse_csv, run_command, write_class_directories


def test_score_matches_the_python_api_and_reports_unreadable_files(photos):
    (photos / "bad.jpg").write_bytes(b"")
    for name in ("=cmd.jpg", 'caf\udce9, "x".jpg'):
        shutil.copy(photos / "cat.jpg", photos / name)
    process = run_command("score", ".", "missing", cwd=photos)
    rows = {row["path"]: row for row in parse_csv(process.stdout)}
    (expected,) = mediatable.score(SAMPLES / "cat.jpg")
    assert process.returncode == 1 and len(rows) == SAMPLE_COUNT + 4
    for path in ("cat.jpg", "./=cmd.jpg", 'caf\udce9, "x".jpg'):
        assert {name: float(rows[path][name]) for name in expected.scores} == pytest.approx(
            expected.scores, abs=1e-4
        )
    assert (rows["bad.jpg"]["cat"], rows["bad.jpg"]["error"]) == ("", "The file is empty")
    assert (
        "bad.jpg: The file is empty" in process.stderr and "missing: No such file" in process.stderr
    )


def test_scoring_imports_no_qt_and_requires_no_display(library_file):
    program = f"""
import sys, mediatable.cli.main
list(mediatable.score({str(SAMPLES)!r})), mediatable.Library({str(library_file)!r}).find()
assert not {{"PySide6", "numba", "sklearn"}} & set(sys.modules)
"""
    environment = {key: value for key, value in os.environ.items() if "DISPLAY" not in key}
    assert subprocess.run([sys.executable, "-c", program], env=environment).returncode == 0


def test_evaluate_reports_average_precision_of_a_trained_model(tmp_path):
    train_process = run_command(
        "train",
        write_class_directories(tmp_path / "train", 4, 0),
        "--recipe",
        "paper",
        "-o",
        tmp_path / "m",
    )
    assert train_process.returncode == 0 and "Fitting classifiers" in train_process.stderr
    process = run_command(
        "evaluate", write_class_directories(tmp_path / "test", 2, 50), "--model", tmp_path / "m"
    )
    assert [(row["concept"], row["average_precision"]) for row in parse_csv(process.stdout)] == [
        (name, "1.0000") for name in ("across", "down", "slanted", "mean")
    ]


def test_library_commands_add_categorize_export_and_restore(photos, tmp_path):
    def run_on_library(*arguments):
        process = run_command(*arguments, "--library", "a.mtlib", cwd=tmp_path)
        assert process.returncode == 0, process.stderr
        return parse_csv(process.stdout)

    run_on_library("add", "photos")
    run_on_library("bucket", "add", "pets", "photos/cat.jpg", "photos/dogs.jpg", "photos/fig.jpg")
    run_on_library("bucket", "remove", "pets", "--where", "fig")
    assert run_on_library("bucket", "list") == [{"bucket": "pets", "pictures": "2"}]
    assert [row["path"] for row in run_on_library("list", "--bucket", "pets", "--sort", "cat")] == [
        str(photos / "cat.jpg"),
        str(photos / "dogs.jpg"),
    ]
    assert len(run_on_library("list", "--where", "not bucket:pets")) == SAMPLE_COUNT - 2
    run_on_library("export", "out", "--format", "folders")
    assert sorted(os.listdir(tmp_path / "out" / "pets")) == ["cat.jpg", "dogs.jpg"]
    run_on_library("bucket", "delete", "pets")
    run_on_library("restore", run_on_library("restore")[1]["path"])
    assert run_on_library("bucket", "list") == [{"bucket": "pets", "pictures": "2"}]


@pytest.mark.parametrize(
    ("arguments", "expected_return_code", "expected_message"),
    [
        (["score"], 2, "Missing argument"),
        (["scroe", "."], 2, "Did you mean “score”"),
        (["score", ".", "--workers", "0"], 2, "--workers"),
        (["score", ".", "--model", "none"], 1, "no model"),
        (["score", ".", "--model", "samples.mtlib"], 1, "not a MediaTable model"),
        (["score", ".", "-o", "no/such/folder.csv"], 1, "folder.csv: No such file"),
        (["train", ".", "-o", "m"], 1, "not a VOC folder"),
        (["train", ".", "-o", "m", "--recipe", "soup"], 1, "instant, sharp"),
        (["list", "--library", "none.mtlib"], 1, "no library"),
        (["--library", "samples.mtlib", "list"], 2, "“list” must come before any option"),
        (["restore", "--library", "none.mtlib"], 1, "no library"),
        (["restore", __file__, "--library", "none.mtlib"], 1, "not a MediaTable library"),
        (["list", "--library", "samples.mtlib", "--sort", "kat"], 1, "Did you mean “cat”"),
        (["list", "--library", "samples.mtlib", "--where", "cat > x"], 1, "cat > x\n        ^"),
    ],
)
def test_invalid_arguments_print_an_error_and_create_no_files(
    library_file, arguments, expected_return_code, expected_message
):
    process = run_command(*arguments, cwd=library_file.parent)
    assert process.returncode == expected_return_code and expected_message in process.stderr
    assert sorted(os.listdir(library_file.parent)) == ["samples.mtlib", "samples.mtlib.signatures"]
