"""The model file format: its stored names, and the errors from loading it."""

import errno
import importlib
import io
import json
import zipfile
from dataclasses import dataclass, field

import numpy as np
import pytest

import mediatable
from mediatable.concepts.registry import BUILT_IN_MODELS, HEADER_MEMBER, find_model, get_model_path
from mediatable.concepts.serialization import PART_MODULES, load_model, save_model
from mediatable.vision.estimator import ESTIMATOR_TYPES, Estimator, store_as
from tests.support import ROOT, SAMPLES

FORMAT_1_MODEL = ROOT / "tests" / "concepts" / "format-1.npz"
FORMAT_1_KEYS = {
    "bag-of-words": "channels classifier calibration sketch side halved mirrored concepts",
    "categorizer-model": "base categorizer concepts",
    "categorizer": "weights_ name_weights_ biases_ none_slope_",
    "channel": "descriptor projection vocabulary pooling",
    "codebook-channel": "descriptor vocabulary coding pooling",
    "mobilenet": "whitening heads calibration concepts cells",
    "siglip": "whitening heads calibration concepts",
    "clip": "whitening heads calibration concepts",
    "dense-surf": "cell octave orientations soft pedestal",
    "dense-colour": "cell",
    "dense-sift": "cell step smoothing rooted floor",
    "keypoint-sift": "keypoints rooted levels",
    "codebook": "words layers centres_",
    "tree": "branches depth metrics planes_",
    "hard-coding": "",
    "soft-weighting": "neighbours ridge",
    "grids": "grids",
    "levels": "levels",
    "linear-svm": "penalty hellinger weights_ biases_",
    "neighbours": "k idf k_ words_ counts_ members_ gains_",
    "word-list": "size signs_ centre_ slots_",
    "separable-pca": "dimensions channel_axes_ across_axes_ components_ down_axes_ offsets_",
    "forest": "trees depth candidates splits_",
    "bands": "bands whole",
    "intersection-svm": "penalty steps heights_ table_ scales_ biases_",
    "linear-heads": "penalty weights_ biases_",
    "sigmoid": "slopes_ biases_",
    "count-sketch": "size signs_ centre_",
    "half-whitening": "size centre_ axes_ deviations_",
}
"""The keys of each part, in stored order. Existing model files depend on every one."""


def read_members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_members(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def test_every_part_has_its_format_1_keys():
    actual = {}
    for name, module in PART_MODULES.items():
        importlib.import_module(module)
        assert ESTIMATOR_TYPES[name].__module__ == module
        actual[name] = " ".join(ESTIMATOR_TYPES[name].get_stored_fields())
    assert actual == FORMAT_1_KEYS
    assert ESTIMATOR_TYPES.keys() == PART_MODULES.keys()


def test_field_without_stored_key_is_rejected():
    @dataclass
    class Example(Estimator):
        declared: int = field(default=0, metadata=store_as("key"))
        undeclared: int = 0

    with pytest.raises(TypeError, match=r"\['undeclared'\]"):
        Example.get_stored_fields()


@pytest.mark.parametrize("name", BUILT_IN_MODELS)
def test_saving_built_in_model_reproduces_its_members(tmp_path, name):
    expected = read_members(get_model_path(name))
    expected_header = json.loads(expected.pop(HEADER_MEMBER))
    save_model(load_model(get_model_path(name)), tmp_path / "copy", expected_header["provenance"])
    actual = read_members(tmp_path / "copy")
    header = json.loads(actual.pop(HEADER_MEMBER))
    assert list(actual.items()) == list(expected.items())
    assert header | {"model": None} == expected_header | {"model": None}
    assert expected_header["model"].items() <= header["model"].items()


def test_format_1_model_gives_its_original_scores():
    (result,) = mediatable.score(SAMPLES / "cat.jpg", FORMAT_1_MODEL)
    assert result.scores == pytest.approx(
        {"across": 0.106, "down": 0.133, "slanted": 0.076}, abs=0.03
    )


@pytest.mark.parametrize(
    ("modify_header", "message"),
    [
        (lambda header: header.update(version=99), r"newer MediaTable \(model format 99\)"),
        (lambda header: header.update(format="other"), "damaged: its format is 'other'"),
        (lambda header: header["model"]["channels"][0]["vocabulary"].update(depth=12), "damaged"),
        (lambda header: header["model"]["channels"][0]["descriptor"].update(cell="6"), "got '6'"),
        (lambda header: header["model"].update(side=100_000), "damaged: .*side.* got 100000"),
        (lambda header: header["model"]["concepts"].append("extra"), "damaged: .*class count"),
        (lambda header: header["model"]["sketch"].update(part="other"), "damaged: .*'other'"),
        (lambda header: header["model"].pop("classifier"), "damaged: .*'classifier'"),
    ],
)
def test_invalid_header_is_reported(tmp_path, modify_header, message):
    members = read_members(FORMAT_1_MODEL)
    modify_header(header := json.loads(members[HEADER_MEMBER]))
    path = write_members(tmp_path / "bad.npz", members | {HEADER_MEMBER: json.dumps(header)})
    with pytest.raises(mediatable.MediaTableError, match=message):
        list(mediatable.score(SAMPLES, path))


def test_truncated_file_is_reported_as_damaged(tmp_path):
    (tmp_path / "bad.npz").write_bytes(FORMAT_1_MODEL.read_bytes()[:1000])
    with pytest.raises(mediatable.MediaTableError, match=r"bad\.npz .* is damaged"):
        find_model(tmp_path / "bad.npz")


def test_oversized_array_shape_is_reported_as_damaged(tmp_path):
    array_header = {"descr": "<f8", "fortran_order": False, "shape": (1 << 50,)}
    np.lib.format.write_array_header_1_0(stream := io.BytesIO(), array_header)
    members = read_members(FORMAT_1_MODEL) | {"model.calibration.biases_.npy": stream.getvalue()}
    with pytest.raises(mediatable.MediaTableError, match=r"damaged: .*biases_\.npy"):
        load_model(write_members(tmp_path / "bad.npz", members))


@pytest.mark.parametrize("error_type", [ImportError, RuntimeError, ValueError])
def test_error_while_importing_an_estimator_keeps_its_cause(tmp_path, monkeypatch, error_type):
    (tmp_path / "broken_module.py").write_text(f"raise {error_type.__name__}('the real cause')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(PART_MODULES, "forest", "broken_module")
    with pytest.raises(error_type, match=r"^the real cause$"):
        load_model(FORMAT_1_MODEL)


@pytest.mark.parametrize("error", [MemoryError(), OSError(errno.EMFILE, "Too many open files")])
def test_system_error_while_reading_keeps_its_cause(monkeypatch, error):
    def raise_error(*_, **__):
        raise error

    monkeypatch.setattr(np.lib.format, "read_array", raise_error)
    with pytest.raises(type(error)) as raised:
        load_model(FORMAT_1_MODEL)
    assert raised.value is error
