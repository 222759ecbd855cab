"""The general vocabulary that clusters are named from, with a shipped linear scorer for each name.

Reading it needs neither a network's weights nor its runtime.
"""

import json
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from mediatable.concepts.registry import MODEL_SPECS, ModelInfo
from mediatable.utils.arrays import Floats, Ints


class Vocabulary(NamedTuple):
    """The logits of `names` for a signature are `weights @ signature + biases`."""

    names: list[str]
    weights: Floats
    biases: Floats
    group_indices: Ints
    """The group of each name, such as that of the animals."""


def read_vocabulary_groups() -> list[list[str]]:
    """Return the names of each group in `models/vocabulary.json`."""
    return [*json.loads((files("mediatable.models") / "vocabulary.json").read_bytes()).values()]


def get_vocabulary_file_name(kind: str) -> str:
    """Return the name of the file in `models/` with the scorers for the network `kind`."""
    return f"{kind}-vocabulary.npz"


def load_vocabulary(model: ModelInfo) -> Vocabulary | None:
    """Return the vocabulary for the signatures of `model`, or None if there is none.

    Only the built-in text models have one: a user's model has its own whitening.
    """
    if not (model.supports_text_search and model.source in MODEL_SPECS):
        return None
    resource = files("mediatable.models") / get_vocabulary_file_name(model.kind)
    with resource.open("rb") as stream, np.load(stream) as arrays:
        weights = arrays["codes"] * arrays["scales"][:, None]
        return Vocabulary(arrays["names"].tolist(), weights, arrays["biases"], arrays["groups"])
