"""The `recipes` command."""

import json
import zipfile

import pytest

import mediatable
from tests.support import parse_csv, run_command, write_class_directories


@pytest.fixture(scope="module")
def recipe_rows():
    process = run_command("recipes")
    assert process.returncode == 0, process.stderr
    return {row["recipe"]: row for row in parse_csv(process.stdout)}


def test_recipes_lists_every_recipe_that_train_accepts(recipe_rows, tmp_path):
    with pytest.raises(mediatable.MediaTableError, match=", ".join(recipe_rows) + r"\.?$"):
        mediatable.train(tmp_path, tmp_path / "model.npz", "unknown")
    assert {"instant", "sharp", "text", "paper"} <= recipe_rows.keys()
    assert all(row["method"] and row["parameters"] for row in recipe_rows.values())


def test_recipes_prints_the_default_parameters(recipe_rows, tmp_path):
    """Setting every printed parameter to its printed value trains the same model as the default."""
    data_directory = write_class_directories(tmp_path / "train", 3, 0)
    settings = dict(pair.split("=") for pair in recipe_rows["paper"]["parameters"].split())
    assert {"trees", "depth", "penalty"} <= settings.keys()
    headers = []
    for overrides in ({}, settings):
        mediatable.train(data_directory, tmp_path / "model.npz", "paper", settings=overrides)
        with zipfile.ZipFile(tmp_path / "model.npz") as archive:
            headers.append(json.loads(archive.read("model.json")))
    assert headers[0] == headers[1]
