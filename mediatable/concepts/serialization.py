"""Saving and loading models: a zip of one JSON header and plain arrays, with no pickles."""

import importlib
import json
import math
import typing
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import MISSING
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mediatable.concepts.base import Model
from mediatable.concepts.registry import (
    CATEGORIZER_PART,
    FORMAT_NAME,
    FORMAT_VERSION,
    HEADER_MEMBER,
    MODEL_SPECS,
    ModelInfo,
    find_signature_model,
    get_base_node,
    get_model_path,
    open_model,
    report_invalid_model,
)
from mediatable.errors import MediaTableError
from mediatable.utils.files import write_atomically
from mediatable.vision.categorizer import Categorizer
from mediatable.vision.estimator import ESTIMATOR_TYPES, Estimator, require

PART_MODULES = {spec.kind: spec.estimator_module for spec in MODEL_SPECS.values()} | {
    CATEGORIZER_PART: "mediatable.concepts.categorizer_model",
    "categorizer": "mediatable.vision.categorizer",
    "channel": "mediatable.concepts.channels",
    "codebook-channel": "mediatable.concepts.channels",
    "dense-surf": "mediatable.vision.descriptors",
    "dense-colour": "mediatable.vision.descriptors",
    "dense-sift": "mediatable.vision.local_descriptors",
    "keypoint-sift": "mediatable.vision.local_descriptors",
    "codebook": "mediatable.vision.codebook",
    "tree": "mediatable.vision.tree",
    "hard-coding": "mediatable.vision.coding",
    "soft-weighting": "mediatable.vision.coding",
    "grids": "mediatable.vision.coding",
    "levels": "mediatable.vision.coding",
    "linear-svm": "mediatable.vision.linear_svm",
    "neighbours": "mediatable.vision.knn",
    "word-list": "mediatable.vision.sketch",
    "separable-pca": "mediatable.vision.pca",
    "forest": "mediatable.vision.forest",
    "bands": "mediatable.vision.pyramid",
    "intersection-svm": "mediatable.vision.svm",
    "linear-heads": "mediatable.vision.linear",
    "sigmoid": "mediatable.vision.calibration",
    "count-sketch": "mediatable.vision.sketch",
    "half-whitening": "mediatable.vision.whitening",
}
"""The module that declares each stored part name. Only those that a file uses are imported."""


def check_writable(path: Path) -> None:
    """Raise MediaTableError if `path` is unwritable or holds anything but a model.

    Call it before training, so that the error does not come after a long run.
    """
    if path.exists() and (not path.is_file() or path.stat().st_size):
        try:
            with open_model(path):
                pass
        except MediaTableError as error:
            raise MediaTableError(
                f"{path} exists and is not a model. Choose another name."
            ) from error
    probe_path = path.with_name(f".{path.name}.probe")
    try:
        probe_path.touch()
    except OSError as error:
        raise MediaTableError(f"Can't write in {path.parent}: {error.strerror}") from error
    probe_path.unlink()


@contextmanager
def _create_archive(
    path: Path, provenance: Mapping[str, object]
) -> Iterator[tuple[zipfile.ZipFile, dict[str, object]]]:
    """Yield a new archive and its header, and then write both to `path` atomically."""
    with (
        write_atomically(path) as temporary_path,
        zipfile.ZipFile(temporary_path, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        header = {"format": FORMAT_NAME, "version": FORMAT_VERSION, "provenance": provenance}
        yield archive, header
        with archive.open(HEADER_MEMBER, "w") as member:
            member.write(json.dumps(header, indent=1).encode())


def save_model(model: Estimator, path: Path, provenance: Mapping[str, object]) -> None:
    """Write `model` to `path` atomically, with `provenance` in its header."""
    with _create_archive(path, provenance) as (archive, header):
        header["model"] = _serialize_value(model, "model", archive)


def save_categorizer(
    base: ModelInfo,
    categorizer: Categorizer,
    concepts: tuple[str, ...],
    path: Path,
    provenance: Mapping[str, object],
) -> None:
    """Write the `CategorizerModel` of `categorizer`, which takes the signatures of `base`.

    The arrays of `base` are copied without loading it, so that no kernel is imported.
    """
    with open_model(get_model_path(find_signature_model(base).source)) as (source, base_header):
        names = [name for name in source.namelist() if name.startswith("model.")]
        members = {name: source.read(name) for name in names if name != HEADER_MEMBER}
    provenance = {"recipe": base_header["provenance"]["recipe"], **provenance}
    with _create_archive(path, provenance) as (archive, header):
        for name, contents in members.items():
            archive.writestr(zipfile.ZipInfo(name), contents, zipfile.ZIP_DEFLATED)
        header["model"] = {
            "part": CATEGORIZER_PART,
            "base": get_base_node(base_header),
            "categorizer": _serialize_value(categorizer, "categorizer", archive),
            "concepts": concepts,
        }


def load_model(path: Path) -> Model:
    """Load and validate the model at `path`. Raise MediaTableError if the file is invalid."""
    with open_model(path) as (archive, header):
        with report_invalid_model(path):
            modules = [PART_MODULES[name] for name in _iterate_part_names(header["model"])]
        # An import can fail with any exception type, and the file is never the cause.
        for module in modules:
            importlib.import_module(module)
        with report_invalid_model(path):
            model: Model = _deserialize_value(header["model"], Estimator, archive)
            require(hasattr(model, "predict"), "a complete model", header["model"]["part"])
    return model


def _iterate_part_names(value: object) -> Iterator[str]:
    """Yield the part name of every estimator in `value`, a node of the JSON header."""
    if isinstance(value, dict):
        yield value["part"]
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from _iterate_part_names(item)


def _serialize_value(value: object, member_name: str, archive: zipfile.ZipFile) -> object:
    """Return `value` as JSON data, writing its arrays to `archive` under `member_name`."""
    if isinstance(value, Estimator):
        if value.part_name not in PART_MODULES:
            raise TypeError(f"{type(value).__name__} has no part name in PART_MODULES")
        return {"part": value.part_name} | {
            key: _serialize_value(getattr(value, field.name), f"{member_name}.{key}", archive)
            for key, field in value.get_stored_fields().items()
        }
    if isinstance(value, tuple):
        return [
            _serialize_value(item, f"{member_name}.{index}", archive)
            for index, item in enumerate(value)
        ]
    if isinstance(value, np.ndarray):
        with archive.open(f"{member_name}.npy", "w") as member:
            np.save(member, value, allow_pickle=False)
        return f"{member_name}.npy"
    return value


def _deserialize_value(value: Any, annotation: Any, archive: zipfile.ZipFile) -> Any:
    """Rebuild a field from `value`, checked against `annotation`: kernels do not validate input."""
    if typing.get_origin(annotation) is tuple:
        item_type = typing.get_args(annotation)[0]
        return tuple(_deserialize_value(item, item_type, archive) for item in value)
    if not isinstance(annotation, type):
        return _read_array(archive, value)
    if not issubclass(annotation, Estimator):
        allowed_types = (int, float) if annotation is float else annotation
        require(isinstance(value, allowed_types), annotation.__name__, repr(value))
        return value
    estimator_type = ESTIMATOR_TYPES[value["part"]]
    require(issubclass(estimator_type, annotation), f"a {annotation.__name__}", value["part"])
    estimator = estimator_type.__new__(estimator_type)
    for key, field in estimator_type.get_stored_fields().items():
        # A file from before a field was added lacks its key, and gets the class's default.
        if key in value or field.default is MISSING:
            setattr(estimator, field.name, _deserialize_value(value[key], field.type, archive))
    estimator.validate()
    return estimator


def _read_array(archive: zipfile.ZipFile, member_name: str) -> NDArray[Any]:
    """Read the `.npy` member `member_name` of `archive` as a C-contiguous array."""
    with archive.open(member_name) as member:
        # Check the shape first: a corrupt one would otherwise be reported as a MemoryError.
        if np.lib.format.read_magic(member) == (1, 0):
            shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        else:
            shape, _, dtype = np.lib.format.read_array_header_2_0(member)
        size, max_size = math.prod(shape) * dtype.itemsize, archive.getinfo(member_name).file_size
        require(size <= max_size, f"at most {max_size} bytes in {member_name}", size)
        member.seek(0)
        return np.require(np.lib.format.read_array(member, allow_pickle=False), requirements="C")
