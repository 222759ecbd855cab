"""The columns that users see, sort by and query: the declared ones, and the score columns."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mediatable.library.entities.dates import format_date_cell
from mediatable.library.entities.models import get_active_model, get_known_models
from mediatable.library.entities.rankings import LIKENESS, get_ranking_column_name, get_rankings
from mediatable.library.entities.ratings import get_rating, get_ratings
from mediatable.library.entities.stacks import get_stacks
from mediatable.library.storage.schema import (
    COLUMN_SPECS,
    MAP_KEYS,
    ColumnSpec,
    Section,
    ValueKind,
    get_score_key,
)
from mediatable.library.storage.table import Table
from mediatable.utils import capture_formats, cell_formats
from mediatable.utils.formatting import format_file_size
from mediatable.utils.text import normalize_case

__all__ = [
    "DETAIL_FIELDS",
    "Field",
    "Section",
    "ValueKind",
    "find_field",
    "format_value",
    "get_fields",
    "get_map_fields",
    "get_ranking_fields",
    "get_score_fields",
]

_DEFAULT_FORMATTERS: dict[ValueKind, Callable[[Any], str]] = {
    ValueKind.TEXT: cell_formats.format_text,
    ValueKind.SCORE: cell_formats.format_score,
    ValueKind.NUMBER: cell_formats.format_number,
    ValueKind.BYTES: lambda size: "" if math.isnan(size) else format_file_size(size),
    ValueKind.DATE: cell_formats.format_date,
    ValueKind.FOCAL_LENGTH: capture_formats.format_focal_length,
    ValueKind.APERTURE: capture_formats.format_aperture,
    ValueKind.EXPOSURE: capture_formats.format_exposure,
    ValueKind.DEGREES: capture_formats.format_degrees,
}
FIELD_ALIASES = {
    "focal": "focal_length",
    "focallength": "focal_length",
    "focal-length": "focal_length",
    "shutter": "exposure",
    "lat": "latitude",
    "lon": "longitude",
}


def format_value(value: float | bytes, kind: ValueKind) -> str:
    """Format `value` in the default way for its `kind`."""
    return _DEFAULT_FORMATTERS[kind](value)


@dataclass(frozen=True)
class Field:
    """A column under the `name` that users know it by."""

    name: str
    kind: ValueKind
    key: str
    spec: ColumnSpec | None = None
    """None for a column that exists only in some libraries, such as a concept's."""

    def get_values(self, table: Table) -> NDArray[np.floating[Any]]:
        """Return this numeric field for all rows of `table`, with NaN where it is unknown.

        The members of a stack have the scores and the sharpness of its cover, and the cover may
        have the rating of a member.
        """
        if self.kind is ValueKind.SCORE or self.key == "sharpness":
            return get_stacks(table).spread(table[self.key])
        if self.key == "rating":
            return get_ratings(table)
        if self.spec and self.spec.compute:
            return self.spec.compute(*(table[key] for key in self.spec.input_keys or [self.key]))
        return table[self.key]

    def format_cell(self, table: Table, row: int, long: bool = False) -> str:
        """Format this field at `row` of `table`. `long` is for more room than a column has."""
        if self.kind is ValueKind.DATE:
            return format_date_cell(table, self.key, row, long)
        if self.key == "rating":
            return cell_formats.format_rating(get_rating(table, row))
        if (spec := self.spec) and long and spec.long_formatter:
            return spec.long_formatter(table.get_cell(self.key, row))
        if spec and spec.formatter:
            return spec.formatter(
                *[table.get_cell(key, row) for key in spec.input_keys or [self.key]]
            )
        return _DEFAULT_FORMATTERS[self.kind](table.get_cell(self.key, row))


DETAIL_FIELDS = {
    key: Field(key, spec.kind, key, spec) for key, spec in COLUMN_SPECS.items() if spec.kind
}
"""The fields that every library has, by name."""


def get_score_fields(table: Table) -> list[Field]:
    """Return the active model's concepts. One named like a detail field is MODEL.CONCEPT."""
    if (model := get_active_model(table)) is None:
        return []
    reserved_names = (*DETAIL_FIELDS, LIKENESS)
    return [
        Field(
            f"{model.name}.{concept}" if normalize_case(concept) in reserved_names else concept,
            ValueKind.SCORE,
            get_score_key(model.id, concept),
        )
        for concept in model.concepts
    ]


def get_ranking_fields(table: Table) -> list[Field]:
    """Return a field for each ranking in `table`, in the order of `get_rankings`."""
    return [
        Field(get_ranking_column_name(table, ranking), ValueKind.SCORE, ranking.column)
        for ranking in get_rankings(table)
    ]


def get_map_fields(table: Table) -> list[Field]:
    """Return the two map coordinates, or no fields if `table` has no map."""
    keys = MAP_KEYS if "map" in table.records else ()
    return [Field(key.replace("/", "."), ValueKind.NUMBER, key) for key in keys]


def get_fields(table: Table) -> dict[str, Field]:
    """Return all fields by normalized name. Any model's concept is there as MODEL.CONCEPT."""
    active_id = table.records.get("model")
    qualified = [
        Field(f"{model.name}.{concept}", ValueKind.SCORE, get_score_key(model.id, concept))
        for model in sorted(get_known_models(table), key=lambda model: model.id == active_id)
        for concept in model.concepts
    ]
    derived = [*get_ranking_fields(table), *get_map_fields(table)]
    fields = [*qualified, *get_score_fields(table), *derived, *DETAIL_FIELDS.values()]
    return {normalize_case(field.name): field for field in fields}


def find_field(table: Table, name: str) -> Field | None:
    """Return the field of `table` that has `name` or that alias, ignoring case, or None."""
    fields, name = get_fields(table), normalize_case(name)
    return fields.get(name) or fields.get(FIELD_ALIASES.get(name, ""))
