"""A library written by release 0.1.0 keeps every value that the release read from it."""

import json
from dataclasses import asdict

import numpy as np
import pytest
from PIL import Image

import mediatable
from mediatable.library.entities.models import get_active_model
from mediatable.library.entities.rankings import get_text_searches
from mediatable.library.storage.store import read_table
from tests.compatibility.release import (
    DECISION_PREFIXES,
    EXPECTED,
    EXPECTED_ARRAYS,
    FIXTURE_DIRECTORY,
    assert_columns_unchanged,
    assert_records_unchanged,
    read_library,
    select_expected_keys,
)
from tests.support import parse_csv


def test_columns_records_and_signatures_are_unchanged(released_library):
    assert_columns_unchanged(released_library.path, "")
    assert_records_unchanged(released_library.path, "")
    _, texts, _ = read_library(released_library.path)
    assert texts == EXPECTED["texts"]


def test_queries_match_the_same_rows(released_library):
    query_rows = {
        query: released_library.find(query).ids.tolist() for query in EXPECTED["query_rows"]
    }
    assert query_rows == EXPECTED["query_rows"]
    assert list(released_library.buckets().items()) == list(EXPECTED["bucket_sizes"].items())


def test_pictures_have_the_same_attributes(released_library):
    pictures = json.loads(json.dumps(list(map(asdict, released_library.find())), default=str))
    assert select_expected_keys(pictures, EXPECTED["pictures"]) == EXPECTED["pictures"]


def test_scores_of_every_model_and_ranking_are_readable(released_library):
    records = EXPECTED["records"]
    (pets_key,) = (
        key for key in records if key.startswith("bucket/") and records[key]["name"] == "pets"
    )
    column_keys = {
        "likeness": "score/ranking/likeness",
        "search.a cat": "score/ranking/phrase/a cat",
        "bucket.pets": f"score/ranking/{pets_key}",
    }
    for key, record in records.items():
        if key.startswith("model/"):
            for concept in record["concepts"]:
                model_id = key.removeprefix("model/")
                column_keys[f"{record['name']}.{concept}"] = f"score/{model_id}/{concept}"
    pictures = released_library.find()
    for name, key in column_keys.items():
        expected_scores = EXPECTED_ARRAYS[key][pictures.ids]
        np.testing.assert_array_equal(pictures.scores(name), expected_scores, err_msg=name)


def test_similar_uses_the_stored_signatures(released_library):
    pictures = released_library.similar(released_library.find("dogs"))
    expected = EXPECTED["likeness_to_dogs"]
    assert dict(zip(pictures.ids.tolist(), pictures.columns["likeness"], strict=True)) == (
        pytest.approx(dict(zip(expected["rows"], expected["values"], strict=True)), abs=1e-5)
    )


def test_csv_export_starts_with_the_released_columns(released_library, tmp_path):
    released_library.find().export(tmp_path / "export.csv", "csv")
    rows, expected_rows = (
        parse_csv((directory / "export.csv").read_text(encoding="utf-8"))
        for directory in (tmp_path, FIXTURE_DIRECTORY)
    )
    assert list(rows[0])[: len(expected_rows[0])] == list(expected_rows[0])
    assert select_expected_keys(rows, expected_rows) == expected_rows


def test_json_lines_export_has_the_released_values(released_library, tmp_path):
    released_library.find().export(tmp_path / "export.jsonl", "jsonl")
    records, expected_records = (
        list(map(json.loads, (directory / "export.jsonl").read_bytes().splitlines()))
        for directory in (tmp_path, FIXTURE_DIRECTORY)
    )
    assert select_expected_keys(records, expected_records) == expected_records


def test_backup_restores_into_a_new_library(released_library_path, tmp_path):
    (backup_path,) = released_library_path.parent.glob("Library.mtlib.backups/*.mtlib")
    with mediatable.Library(tmp_path / "new.mtlib") as library:
        library.restore(backup_path)
    assert_columns_unchanged(library.path, (*DECISION_PREFIXES, "fingerprint", "time", "parent"))
    assert_records_unchanged(library.path, ("bucket/", "source/"))
    with mediatable.Library(library.path) as library:
        table, backup = library._service.table, read_table(backup_path)
    assert get_active_model(table).source == get_active_model(backup).source
    restored, expected = ([s.weights for s in get_text_searches(t)] for t in (table, backup))
    assert restored == expected != []
    _, texts, _ = read_library(library.path)
    for key in ("folder", "name", "origin", "owner", "licence", "page"):
        assert texts[key] == EXPECTED["texts"][key]


def test_backup_is_listed_and_restores_a_deleted_bucket(released_library_path):
    (backup_path,) = released_library_path.parent.glob("Library.mtlib.backups/*.mtlib")
    with mediatable.Library(released_library_path) as library:
        assert backup_path in library.backups()
        library.delete_bucket("favourites")
        assert "favourites" not in library.buckets()
        library.restore(backup_path)
    assert_columns_unchanged(library.path, DECISION_PREFIXES)
    assert_records_unchanged(library.path, "bucket/")


def test_rescan_keeps_decisions_and_scores(relocated_library_path):
    with mediatable.Library(relocated_library_path) as library:
        result = library.add()
        assert (result.added, result.moved, result.edited) == (0, 0, 0)
        # The shipped model has been retrained, so only offline rows keep the release's scores.
        assert result.scored > 0 and not len(library.find("is:provisional and not is:offline"))
        offline_pictures = library.find("is:offline")
        released_scores = EXPECTED_ARRAYS[f"score/{EXPECTED['records']['model']}/cat"]
        assert len(offline_pictures)
        np.testing.assert_array_equal(
            offline_pictures.scores("cat"), released_scores[offline_pictures.ids]
        )
        assert library.buckets() == EXPECTED["bucket_sizes"]
    assert_columns_unchanged(
        library.path, (*DECISION_PREFIXES, "seen", "offline", "score/", "signatures/")
    )
    assert_records_unchanged(library.path, ("bucket/", "count", "view"))


@pytest.mark.parametrize("is_backup_released", [False, True])
def test_restore_follows_a_released_picture_that_was_cropped_and_renamed(
    relocated_library_path, is_backup_released
):
    with mediatable.Library(relocated_library_path) as library:
        released_backup_path = library.backups()[-1]
        path = library.find("not is:offline and not is:video", bucket="pets")[0].path
        library.add()  # This stores the appearances of the filed rows.
        library._service.backups.create()
        backup_path = released_backup_path if is_backup_released else library.backups()[0]
        image = Image.open(path).convert("RGB")
        image.crop((image.width // 8, image.height // 8, *image.size)).save(path)
        assert library.add().edited == 1
        new_path = path.rename(path.with_stem("renamed"))
        library.add()
        library.restore(backup_path)
        assert new_path in [picture.path for picture in library.find(bucket="pets")]
        assert library.buckets()["pets"] == EXPECTED["bucket_sizes"]["pets"]
