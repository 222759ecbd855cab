"""Overriding a recipe's hyperparameters, and copying another model's vocabulary into it."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, replace
from typing import NamedTuple

from mediatable.concepts.bag_of_words import BagOfWords
from mediatable.errors import MediaTableError, format_did_you_mean
from mediatable.vision.cells import MAX_CELL_SIZE, MAX_WIDTH
from mediatable.vision.codebook import MAX_LAYERS, MAX_WORDS
from mediatable.vision.estimator import Estimator
from mediatable.vision.local_descriptors import MAX_LEVELS
from mediatable.vision.tree import MAX_LEAVES, VocabularyTree

NUMERIC_RANGES: dict[str, tuple[float, float]] = {
    "side": (128, MAX_WIDTH),
    "cells": (4, 1024),
    "cell": (2, MAX_CELL_SIZE),
    "step": (2, 64),
    "smoothing": (0, 8),
    "floor": (0.01, 100),
    "pedestal": (0.01, 100),
    "keypoints": (16, 10_000),
    "levels": (1, MAX_LEVELS),
    "dimensions": (1, 48),
    "trees": (1, 64),
    "depth": (1, 12),
    "branches": (2, 255),
    "words": (2, MAX_WORDS),
    "layers": (1, MAX_LAYERS),
    "neighbours": (1, 8),
    "ridge": (1e-6, 100),
    "bands": (1, 8),
    "grids": (1, 4),
    "penalty": (1e-4, 1e4),
    "k": (0, 1000),
}
"""The inclusive range of each numeric setting, by public name."""
BOOLEAN_LITERALS = {"true": True, "yes": True, "on": True, "1": True}
BOOLEAN_LITERALS |= {"false": False, "no": False, "off": False, "0": False}
VOCABULARY_KEYS = ("descriptor", "projection", "vocabulary")
"""The stored keys of the stages of a channel that `copy_vocabulary` copies."""


class Hyperparameter(NamedTuple):
    """One field of one estimator that a setting changes."""

    estimator: Estimator
    attribute: str

    @property
    def value(self) -> object:
        """The current value of the field."""
        return getattr(self.estimator, self.attribute)


def iterate_estimators(value: object) -> Iterator[Estimator]:
    """Yield every estimator in `value`, an estimator or a tuple, in post-order."""
    for item in value if isinstance(value, tuple) else ():
        yield from iterate_estimators(item)
    if isinstance(value, Estimator):
        for field in fields(value):
            yield from iterate_estimators(getattr(value, field.name, None))
        yield value


def get_hyperparameters(recipe: Estimator) -> dict[str, list[Hyperparameter]]:
    """Return the fields in `recipe` that each public setting name changes."""
    hyperparameters: dict[str, list[Hyperparameter]] = {}
    for estimator in iterate_estimators(recipe):
        for name, field in estimator.get_setting_fields().items():
            hyperparameters.setdefault(name, []).append(Hyperparameter(estimator, field.name))
    return hyperparameters


def apply_settings(recipe: Estimator, settings: Mapping[str, object]) -> None:
    """Set each of `settings` in every stage of `recipe` that has it. Values may be strings."""
    hyperparameters = get_hyperparameters(recipe)
    for raw_name, value in settings.items():
        if (name := raw_name.strip().lower()) not in hyperparameters:
            names = sorted(hyperparameters)
            hint = format_did_you_mean(name, names) or f" It has: {', '.join(names)}."
            raise MediaTableError(f"This recipe has no parameter “{raw_name}”.{hint}")
        for target in hyperparameters[name]:
            parsed_value = _parse_setting(name, str(value), type(target.value))
            setattr(target.estimator, target.attribute, parsed_value)
    for estimator in iterate_estimators(recipe):
        if isinstance(estimator, VocabularyTree) and estimator.size > MAX_LEAVES:
            raise MediaTableError(
                f"A tree has at most {MAX_LEAVES:,} leaves, but branches={estimator.branch_count} "
                f"and depth={estimator.depth} give {estimator.size:,}."
            )


def _parse_setting(name: str, raw_text: str, value_type: type) -> float:
    """Parse `raw_text` as `value_type`, and check it against the range of the setting `name`."""
    text = raw_text.strip().lower()
    if value_type is bool:
        if text not in BOOLEAN_LITERALS:
            raise MediaTableError(f"“{name}” takes yes or no, not “{raw_text}”.")
        return BOOLEAN_LITERALS[text]
    minimum, maximum = NUMERIC_RANGES[name]
    has_thousands_separator = value_type is int and text[-4:-3] == ","
    try:
        value: float = value_type(text.replace(",", "" if has_thousands_separator else "."))
    except ValueError:
        value = float("nan")
    if not minimum <= value <= maximum:
        expected = f"a {'whole ' * (value_type is int)}number from {minimum:g} to {maximum:,g}"
        raise MediaTableError(f"“{name}” takes {expected}, not “{raw_text}”.")
    return value


def _get_vocabulary_stages(model: BagOfWords) -> list[dict[str, Estimator]]:
    """Return the stages in `VOCABULARY_KEYS` of each channel of `model`, by attribute name."""
    return [
        {
            field.name: getattr(channel, field.name)
            for key, field in channel.get_stored_fields().items()
            if key in VOCABULARY_KEYS
        }
        for channel in model.channels
    ]


def _describe_vocabulary(model: BagOfWords) -> str:
    """Return the part names of the vocabulary stages of `model`, channel by channel."""
    return ", ".join(
        " + ".join(stage.part_name for stage in stages.values())
        for stages in _get_vocabulary_stages(model)
    )


def copy_vocabulary(recipe: object, source: object, settings: Mapping[str, object]) -> None:
    """Copy the descriptors, vocabularies and input size of the model `source` into `recipe`.

    The recipe keeps its coding, pooling and classifier. Raise MediaTableError if the models are
    incompatible, or if `settings` names a parameter of a copied stage.
    """
    if not (isinstance(recipe, BagOfWords) and isinstance(source, BagOfWords)):
        raise MediaTableError("Only bags of words have vocabularies.")
    if (actual := _describe_vocabulary(source)) != (expected := _describe_vocabulary(recipe)):
        raise MediaTableError(
            f"That model's vocabulary ({actual}) is of another kind than this recipe's "
            f"({expected})."
        )
    channel_stages = _get_vocabulary_stages(source)
    fixed_names = {"side"}.union(
        *(get_hyperparameters(stage) for stages in channel_stages for stage in stages.values())
    )
    if conflicts := fixed_names & {name.strip().lower() for name in settings}:
        raise MediaTableError(f"“{min(conflicts)}” can't be set: the vocabulary determines it.")
    pairs = zip(recipe.channels, channel_stages, strict=True)
    recipe.channels = tuple(replace(channel, **stages) for channel, stages in pairs)
    recipe.max_size_pixels, recipe.halved = source.max_size_pixels, source.halved
