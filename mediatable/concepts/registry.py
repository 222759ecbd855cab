"""The registry of built-in models, and reading a model's header without importing any kernels."""

import errno
import json
import os
import shlex
import zipfile
from collections.abc import Container, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import xxhash

from mediatable.concepts.weights import CLIP, MOBILENET, SIGLIP, Weights
from mediatable.errors import MediaTableError, format_error
from mediatable.utils.arrays import Int8s, UInt16s
from mediatable.utils.files import AnyPath, as_path
from mediatable.utils.formatting import format_file_size

DEFAULT_MODEL = "instant"
SHARP_MODEL = "sharp"
CLIP_MODEL = "clip"
TEXT_MODEL = "text"
DEFAULT_SAME_PICTURE_COSINE = 0.98


@dataclass(frozen=True, kw_only=True)
class ModelSpec:
    """The declaration of a built-in model, whose trained file is `models/NAME.npz`.

    Code is referenced by import path, so that reading a declaration imports no numba, OpenCV or
    ONNX Runtime.
    """

    name: str
    """The public name of the model and of its recipe."""
    kind: str
    """The stored part name of its top-level estimator."""
    estimator_module: str
    """The module that defines that estimator."""
    recipe_factory: str
    """The `module:function` that returns the untrained estimator."""
    description: str
    """A short description for menus."""
    recipe_description: str
    """The method, as `mediatable recipes` lists it."""
    quality_rank: int
    """The quality of its signatures: higher is better, and a bag of words is 0."""
    same_picture_cosine: float = DEFAULT_SAME_PICTURE_COSINE
    """The similarity of two of its signatures above which they are of one picture, edited."""
    weights: Weights | None = None
    """The pretrained weights that it needs, if any."""
    supports_text_search: bool = False
    can_be_default: bool = True
    """Whether it is fast enough for the window to choose it unasked, once it is installed."""


MODEL_SPECS: dict[str, ModelSpec] = {
    spec.name: spec
    for spec in (
        ModelSpec(
            name=DEFAULT_MODEL,
            kind="bag-of-words",
            estimator_module="mediatable.concepts.bag_of_words",
            recipe_factory="mediatable.concepts.recipes:create_instant_recipe",
            description="the fastest",
            recipe_description="a tuned bag of words",
            quality_rank=0,
            same_picture_cosine=0.70,
        ),
        ModelSpec(
            name=SHARP_MODEL,
            kind="mobilenet",
            estimator_module="mediatable.concepts.networks",
            recipe_factory="mediatable.concepts.recipes:create_sharp_recipe",
            description="far more accurate",
            recipe_description="linear heads on a small network",
            quality_rank=1,
            same_picture_cosine=0.85,
            weights=MOBILENET,
        ),
        ModelSpec(
            name=CLIP_MODEL,
            kind="clip",
            estimator_module="mediatable.concepts.dual_encoders",
            recipe_factory="mediatable.concepts.recipes:create_clip_recipe",
            description="the most accurate; searches by text",
            recipe_description="linear heads on CLIP",
            quality_rank=2,
            same_picture_cosine=0.75,
            weights=CLIP,
            supports_text_search=True,
        ),
        ModelSpec(
            name=TEXT_MODEL,
            kind="siglip",
            estimator_module="mediatable.concepts.dual_encoders",
            recipe_factory="mediatable.concepts.recipes:create_text_recipe",
            description="slow; searches by text",
            recipe_description="the classes' names as phrases",
            quality_rank=3,
            weights=SIGLIP,
            can_be_default=False,
            supports_text_search=True,
        ),
    )
}
_SPECS_BY_KIND = {spec.kind: spec for spec in MODEL_SPECS.values()}
BUILT_IN_MODELS = tuple(MODEL_SPECS)
WEIGHTS = {spec.kind: spec.weights for spec in MODEL_SPECS.values() if spec.weights}
"""Pretrained weights by `kind`."""
RECIPE_DESCRIPTIONS = {spec.name: spec.recipe_description for spec in MODEL_SPECS.values()} | {
    "paper": "dense SURF and a random forest, as first published",
    "keypoints": "RootSIFT at keypoints, and a linear SVM",
    "pyramid": "dense SIFT in a spatial pyramid",
    "knn": "SIFT words, and the nearest pictures' votes",
    "moc-hqkf": "an orthogonal codebook, with hard words",
    "moc-sw": "an orthogonal codebook, with weighted words",
    "moc-swnn": "the same, with two words from each layer",
    "tree": "a vocabulary tree, to find the same object",
    "hssc": "the same, with learned metrics",
}
FORMAT_NAME = "mediatable-model"
FORMAT_VERSION = 1
CATEGORIZER_PART = "categorizer-model"
HEADER_MEMBER = "model.json"
MAX_UNPACKED_BYTES = 1 << 30


@dataclass(frozen=True)
class ModelInfo:
    """The identity and capabilities of a model, as read from its header."""

    name: str
    source: str
    """The argument for `find_model`: a built-in name or an absolute path."""
    id: str
    """A digest of the model's contents."""
    concepts: tuple[str, ...]
    kind: str = ""
    """The stored part name of the estimator that computes its signatures."""
    slots: tuple[int, ...] = ()
    """The length of each word list at the end of its signatures, if there are any."""

    def split_signatures(self, signatures: Int8s) -> tuple[Int8s, UInt16s]:
        """Split `signatures` (n, bytes) into the codes compared by cosine, and the word lists."""
        end = signatures.shape[1] - 2 * sum(self.slots)
        return signatures[:, :end], signatures[:, end:].view("<u2")

    @property
    def weights(self) -> Weights | None:
        """The pretrained weights that the model needs, if any."""
        return WEIGHTS.get(self.kind)

    @property
    def same_picture_cosine(self) -> float:
        """As in `ModelSpec`. A user's own model gets the cautious default."""
        spec = MODEL_SPECS.get(self.source)
        return spec.same_picture_cosine if spec else DEFAULT_SAME_PICTURE_COSINE

    @property
    def quality_rank(self) -> int:
        """The quality of the signatures: higher is better; 0 for a bag of words or unknown kind."""
        spec = _SPECS_BY_KIND.get(self.kind)
        return spec.quality_rank if spec else 0

    @property
    def supports_text_search(self) -> bool:
        """Whether a text query can be compared with the signatures."""
        spec = _SPECS_BY_KIND.get(self.kind)
        return spec.supports_text_search if spec else False

    @property
    def download_size(self) -> int:
        """The size in bytes of the weights that are not downloaded yet."""
        return self.weights.missing_bytes if self.weights else 0

    def check_weights(self) -> None:
        """Raise MediaTableError if the weights are not downloaded."""
        if size := self.download_size:
            raise MediaTableError(
                f"The model {self.name} needs a download of {format_file_size(size)}. "
                "Choose it under File > Model, or run: "
                f"mediatable download {shlex.quote(self.source)}"
            )


def get_model_path(source: AnyPath) -> Path:
    """Return the path of `source`, a built-in model's name or a model file."""
    if source in BUILT_IN_MODELS:
        return Path(str(files("mediatable.models") / f"{os.fsdecode(source)}.npz"))
    return as_path(source).absolute()


@contextmanager
def report_invalid_model(path: Path) -> Iterator[None]:
    """Convert errors in the block to a MediaTableError that says the file at `path` is damaged.

    The block must only parse and validate the file. Import, memory and system errors, which do not
    come from its contents, propagate unchanged.
    """
    try:
        yield
    except MediaTableError, ImportError, MemoryError:
        raise
    except Exception as error:
        # A corrupt offset makes zipfile seek to a negative position, which is EINVAL.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        cause = (
            f"missing or unknown name {error}"
            if isinstance(error, KeyError)
            else format_error(error)
        )
        raise MediaTableError(
            f"{path} is not a MediaTable model, or is damaged: {cause}"
        ) from error


@contextmanager
def open_model(path: Path) -> Iterator[tuple[zipfile.ZipFile, dict[str, Any]]]:
    """Yield the archive at `path` and its validated header.

    Errors raised in the block propagate unchanged; see `report_invalid_model`.
    """
    if not path.is_file():
        raise MediaTableError(
            f"There is no model {path}. Give a model file, or one of: {', '.join(BUILT_IN_MODELS)}."
        )
    with ExitStack() as stack:
        with report_invalid_model(path):
            archive = stack.enter_context(zipfile.ZipFile(path))
            size = sum(member.file_size for member in archive.infolist())
            if size > MAX_UNPACKED_BYTES:
                raise ValueError(
                    f"it unpacks to {size:,} bytes, and the limit is {MAX_UNPACKED_BYTES:,}"
                )
            header = json.loads(archive.read(HEADER_MEMBER))
            if header["format"] != FORMAT_NAME:
                raise ValueError(f"its format is {header['format']!r}, not {FORMAT_NAME!r}")
            if header["version"] > FORMAT_VERSION:
                raise MediaTableError(
                    f"{path} was saved by a newer MediaTable (model format {header['version']}). "
                    "Upgrade to use it."
                )
        yield archive, header


def get_base_node(header: dict[str, Any]) -> dict[str, Any]:
    """Return the node of `header` that describes the model that computes the signatures."""
    node: dict[str, Any] = header["model"]
    return node["base"] if node["part"] == CATEGORIZER_PART else node


def find_model(source: AnyPath = DEFAULT_MODEL) -> ModelInfo:
    """Read the description of `source`, a built-in model's name or a model file."""
    path = get_model_path(source)
    with open_model(path) as (archive, header), report_invalid_model(path):
        concepts, base = tuple(map(str, header["model"]["concepts"])), get_base_node(header)
        kind, slots = str(base["part"]), tuple(map(int, base.get("sketch", {}).get("slots_", ())))
        contents = [(member.filename, member.CRC) for member in archive.infolist()]
    digest = xxhash.xxh3_64_hexdigest(json.dumps(contents).encode())
    resolved_source = path.stem if source in BUILT_IN_MODELS else str(path)
    return ModelInfo(path.stem, resolved_source, digest, concepts, kind, slots)


def find_signature_model(stored: ModelInfo) -> ModelInfo:
    """Return the model that computes the signatures of `stored`, as a library has recorded it.

    A new version of a built-in model has another classifier, and the same signatures.
    """
    model = find_model(stored.source)
    if model.id != stored.id and model.source not in BUILT_IN_MODELS:
        raise MediaTableError(f"The model {stored.source} has changed. Score the library again.")
    return model


def select_best_installed_model(kinds: Container[str] = _SPECS_BY_KIND) -> str:
    """Return the name of the best built-in model that `can_be_default` and needs no download.

    A network counts only if its kind is among `kinds`.
    """
    specs = [
        spec
        for spec in MODEL_SPECS.values()
        if not spec.weights
        or (spec.can_be_default and spec.kind in kinds and not spec.weights.missing_files)
    ]
    return max(specs, key=lambda spec: spec.quality_rank).name


def read_recipe_name(path: Path) -> str:
    """Return the name of the recipe that the model at `path` was trained from."""
    with open_model(path) as (_, header), report_invalid_model(path):
        return str(header["provenance"]["recipe"])
