"""Locations of the fixtures that tools/make_release_fixtures.py wrote, and their readers."""

import json
from pathlib import Path

import numpy as np

FIXTURE_DIRECTORY = Path(__file__).parent / "release-0.1.0"
EXPECTED = json.loads((FIXTURE_DIRECTORY / "library.json").read_bytes())
with np.load(FIXTURE_DIRECTORY / "arrays.npz") as archive:
    EXPECTED_ARRAYS = dict(archive)
DECISION_PREFIXES = ("bucket/", "rejected/", "hidden", "removed")


def read_library(path):
    """Return the records, text columns and arrays of the library at `path`.

    The arrays are the numeric columns by key, and each model's signatures as `signatures/ID`.
    The public API does not expose these, so this is the one function that imports the storage.
    """
    from mediatable.library.entities.models import get_known_models
    from mediatable.library.similarity.signatures import Signatures
    from mediatable.library.storage.store import Store

    store = Store(path, create=False)
    table = store.table
    store.close()
    rows = np.arange(table.row_count)
    texts = {
        key: [text.decode() for text in table.texts[key].take(rows)] for key in EXPECTED["texts"]
    }
    arrays = {key: table[key] for key in EXPECTED_ARRAYS if not key.startswith("signatures/")}
    for model in get_known_models(table):
        signatures = Signatures(path, table, model)
        arrays[f"signatures/{model.id}"] = signatures.read_signatures(signatures.rows)
    return dict(table.records), texts, arrays


def select_expected_keys(actual, expected):
    """Return `actual` without the dict keys, at any depth, that later releases have added."""
    if isinstance(actual, dict) and isinstance(expected, dict):
        return {
            key: select_expected_keys(value, expected[key])
            for key, value in actual.items()
            if key in expected
        }
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        return list(map(select_expected_keys, actual, expected, strict=True))
    return actual


def assert_columns_unchanged(path, key_prefixes):
    """Assert that the arrays whose keys start with any of `key_prefixes` hold recorded values."""
    _, _, arrays = read_library(path)
    keys = [key for key in EXPECTED_ARRAYS if key.startswith(key_prefixes)]
    assert keys, f"No recorded array starts with {key_prefixes}."
    for key in keys:
        np.testing.assert_array_equal(arrays[key], EXPECTED_ARRAYS[key], err_msg=key)


def assert_records_unchanged(path, key_prefixes):
    """Assert that the records whose keys start with any of `key_prefixes` hold recorded values."""
    records, _, _ = read_library(path)
    expected = {
        key: value
        for key, value in EXPECTED["records"].items()
        if key.startswith(key_prefixes) and key not in ("revision", "decided")  # Write counters.
    }
    assert expected, f"No recorded record starts with {key_prefixes}."
    assert select_expected_keys(records, expected) == expected
