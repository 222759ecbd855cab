"""The columns that the table can show."""

from typing import NamedTuple

from PySide6.QtCore import Qt

from mediatable.gui.widgets.drawing import LEFT, RIGHT
from mediatable.gui.widgets.row_summary import STATE_COLOUR
from mediatable.gui.widgets.titles import get_concept_title, get_field_title
from mediatable.library.entities.fields import (
    DETAIL_FIELDS,
    Field,
    Section,
    ValueKind,
    get_ranking_fields,
    get_score_fields,
)
from mediatable.library.entities.models import get_active_model, get_model_name
from mediatable.library.entities.rankings import get_rankings, get_text_searches
from mediatable.library.service import Table

THUMBNAIL_FIELD = Field("", ValueKind.TEXT, "picture")
"""Sorting by its empty name gives insertion order."""
HIDDEN_LEADING_NAMES = ("megapixels",)
"""Hidden by default, so that the table and 20 concepts fit a screen 1,366 pixels wide."""
RIGHT_ALIGNED_NAMES = (
    *("size", "megapixels", "focal_length", "aperture", "exposure", "iso"),
    *("latitude", "longitude", "sharpness"),
)


class Column(NamedTuple):
    """The presentation of one field in the table."""

    field: Field
    title: str
    sample_text: str = ""
    """Text whose rendered width is the default column width."""
    hidden: bool = False
    model_name: str = ""
    """The model that produces this column's scores."""
    colour: str = ""

    @property
    def is_score(self) -> bool:
        return self.field.kind is ValueKind.SCORE

    @property
    def align(self) -> Qt.AlignmentFlag:
        return RIGHT if self.field.name in RIGHT_ALIGNED_NAMES else LEFT


def _get_declared_columns(section: Section) -> list[Column]:
    return [
        Column(
            field,
            get_concept_title(spec.title),
            spec.width_sample,
            hidden=section is Section.OPTIONAL or field.name in HIDDEN_LEADING_NAMES,
        )
        for field in DETAIL_FIELDS.values()
        if (spec := field.spec) and spec.section is section
    ]


LEADING_COLUMNS = [Column(THUMBNAIL_FIELD, "Picture"), *_get_declared_columns(Section.LEADING)]
PREDICTION_COLUMNS = _get_declared_columns(Section.PREDICTION)
TRAILING_COLUMNS = _get_declared_columns(Section.OPTIONAL)
ATTRIBUTION_COLUMNS = _get_declared_columns(Section.CREDITS)
"""Attribution columns, visible once the library has downloads."""


def get_score_columns(table: Table) -> list[Column]:
    """Return the score columns of `table`: user-defined rankings, then the model's concepts.

    The text searches before the latest are hidden by default.
    """
    earlier_search_ids = {search.id for search in get_text_searches(table)[:-1]}
    ranking_columns = [
        Column(
            field,
            get_field_title(field),
            hidden=ranking.id in earlier_search_ids,
            model_name=get_model_name(table, ranking.model),
            colour=table.records[ranking.id]["colour"]
            if ranking.kind == "bucket"
            else STATE_COLOUR,
        )
        for field, ranking in zip(get_ranking_fields(table), get_rankings(table), strict=True)
    ]
    model_name = model.name if (model := get_active_model(table)) else ""
    return ranking_columns + [
        Column(field, get_field_title(field), model_name=model_name)
        for field in get_score_fields(table)
    ]
