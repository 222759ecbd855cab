"""Models saved by release 0.1.0 keep their ids, predictions and stored field names."""

import io
import json
import zipfile

import numpy as np
import pytest

import mediatable
from tests.compatibility.release import FIXTURE_DIRECTORY, select_expected_keys

EXPECTED_MODELS = json.loads((FIXTURE_DIRECTORY / "models.json").read_bytes())
# Rounding differs between CPUs, which can move a few descriptors to another visual word.
SCORE_TOLERANCE = 0.02
MIN_SIGNATURE_COSINE = 0.98
MIN_SHARED_WORD_FRACTION = 0.9
RETRAINED_MODELS = ("instant", "sharp")
"""These shipped models have new classifiers, and so new ids and scores, but the same signatures."""

for_each_model = pytest.mark.parametrize("name", EXPECTED_MODELS)


def get_model_source(name):
    """Return the fixture's path, or `name` itself for a shipped model."""
    return FIXTURE_DIRECTORY / name if name.endswith(".npz") else name


def load_and_save_model(source, output_path):
    """Load `source`, save it as `output_path`, and return the id and path of `source`."""
    from mediatable.concepts.registry import find_model, get_model_path
    from mediatable.concepts.serialization import load_model, save_model

    source_path = get_model_path(source)
    save_model(load_model(source_path), output_path, {})
    return find_model(source).id, source_path


def read_model_file(path):
    """Return the tree of parts in model.json, and the arrays by member name."""
    with zipfile.ZipFile(path) as archive:
        array_names = [name for name in archive.namelist() if name.endswith(".npy")]
        arrays = {name: np.load(io.BytesIO(archive.read(name))) for name in array_names}
        return json.loads(archive.read("model.json"))["model"], arrays


@for_each_model
def test_model_keeps_its_id_and_saves_the_same_fields(name, tmp_path):
    model_id, source_path = load_and_save_model(get_model_source(name), tmp_path / "saved.npz")
    assert (model_id == EXPECTED_MODELS[name]["id"]) == (name not in RETRAINED_MODELS)
    expected_parts, expected_arrays = read_model_file(source_path)
    parts, arrays = read_model_file(tmp_path / "saved.npz")
    if name.endswith(".npz"):
        assert parts == expected_parts
    else:  # A shipped file may omit a field that has a default.
        assert select_expected_keys(parts, expected_parts) == expected_parts
    assert arrays.keys() == expected_arrays.keys()
    for key, expected_array in expected_arrays.items():
        np.testing.assert_array_equal(arrays[key], expected_array, err_msg=key, strict=True)


@for_each_model
def test_model_predicts_the_recorded_values(name, require_weights):
    expected = EXPECTED_MODELS[name]
    if expected["weights"]:
        require_weights(expected["weights"])
    (result,) = mediatable.score(FIXTURE_DIRECTORY / "input.png", get_model_source(name))
    assert result.error is None
    assert list(result.scores) == list(expected["scores"])
    if name not in RETRAINED_MODELS:
        assert result.scores == pytest.approx(expected["scores"], abs=SCORE_TOLERANCE)

    expected_signature = np.frombuffer(bytes.fromhex(expected["signature"]), np.int8)
    assert result.signature.shape == expected_signature.shape
    signatures = np.stack([result.signature, expected_signature])
    code_count = len(expected_signature) - 2 * sum(expected["word_slots"])
    codes = signatures[:, :code_count].astype(float)
    assert codes[0] @ codes[1] / np.linalg.norm(codes, axis=1).prod() >= MIN_SIGNATURE_COSINE
    if expected["word_slots"]:
        words, expected_words = (set(row[code_count:].view("<u2")) for row in signatures)
        assert len(words & expected_words) >= MIN_SHARED_WORD_FRACTION * len(words | expected_words)
