"""The lines of text under the preview's picture: the user's classes, concepts and metadata."""

from typing import NamedTuple

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QFont

from mediatable.gui.widgets.drawing import fit_chips
from mediatable.gui.widgets.row_summary import get_chips, get_stacked_files, is_provisional
from mediatable.gui.widgets.titles import get_concept_title
from mediatable.library.entities.decisions import get_replacement_mask
from mediatable.library.entities.fields import DETAIL_FIELDS
from mediatable.library.entities.models import get_active_model, get_score_keys
from mediatable.library.service import Table
from mediatable.utils.cell_formats import to_percentage
from mediatable.utils.files import decode_for_display

REPLACEMENT_HINT = "Same picture? C carries over."
MAX_CHIP_LINES = 4
METADATA_LINE_FIELDS = (
    ("megapixels", "size"),
    ("date",),
    ("location",),
    ("caption",),
    ("camera",),
    ("lens",),
    ("exposure", "aperture"),
    ("focal_length", "iso"),
    ("owner",),
    ("licence",),
    ("tags",),
    ("keywords",),
    ("folder",),
)


class TextLine(NamedTuple):
    text: str
    is_secondary: bool = False
    is_bold: bool = False
    elide: Qt.TextElideMode = Qt.TextElideMode.ElideRight


class ChipLine(NamedTuple):
    chips: list[tuple[str, str]]


class ScoreLine(NamedTuple):
    """A bar for `score`. `concept` is the stored name, or None for the predicted class."""

    title: str
    score: float
    score_text: str
    concept: str | None = None


type Line = TextLine | ChipLine | ScoreLine


def get_name_lines(table: Table, row: int) -> list[Line]:
    """Return the name of `row`, and those of the other files of its stack."""
    elide = Qt.TextElideMode.ElideMiddle
    return [
        TextLine(DETAIL_FIELDS["name"].format_cell(table, row), is_bold=True, elide=elide),
        *(
            TextLine(f"+ {decode_for_display(table.texts['name'][member])}", elide=elide)
            for member in get_stacked_files(table, row)
        ),
    ]


def get_class_lines(
    table: Table, row: int, font: QFont, width: int, include_prediction: bool = True
) -> list[Line]:
    """Return the buckets of `row`, wrapped to `width` in `font`, its prediction and stars."""
    chip_lines: list[ChipLine] = []
    for chip in get_chips(table, np.array([row]))[0]:
        chips = [*chip_lines[-1].chips, chip] if chip_lines else []
        is_whole = [label[:2] for label in fit_chips(tuple(chips), font, width)] == chips
        if chips and (is_whole or len(chip_lines) == MAX_CHIP_LINES):
            chip_lines[-1] = ChipLine(chips)
        else:
            chip_lines.append(ChipLine([chip]))
    lines: list[Line] = [*chip_lines]
    if include_prediction and not np.isnan(confidence := float(table["confidence"][row])):
        name = DETAIL_FIELDS["predicted"].format_cell(table, row) or "none of these"
        lines.append(ScoreLine(f"Predicted: {name}", confidence, f"{to_percentage(confidence)}%"))
    if rating := DETAIL_FIELDS["rating"].format_cell(table, row):
        lines.append(TextLine(rating))
    if table["replaces"][row] and get_replacement_mask(table)[row]:
        lines.append(TextLine(REPLACEMENT_HINT))
    return lines


def get_concept_lines(table: Table, row: int) -> list[ScoreLine]:
    """Return the active model's concepts for `row`, by descending score."""
    if (model := get_active_model(table)) is None:
        return []
    prefix = "~" if is_provisional(table, row) else ""
    scores = [float(table.get_cell(key, row)) for key in get_score_keys(model)]
    lines = [
        ScoreLine(get_concept_title(concept), score, f"{prefix}{to_percentage(score)}%", concept)
        for concept, score in zip(model.concepts, scores, strict=True)
        if not np.isnan(score)
    ]
    return sorted(lines, key=lambda line: -line.score)


def get_metadata_lines(table: Table, row: int) -> list[Line]:
    """Return a line for each of `METADATA_LINE_FIELDS` that has a value at `row`."""
    lines: list[Line] = []
    for names in METADATA_LINE_FIELDS:
        cells = [DETAIL_FIELDS[name].format_cell(table, row, long=True) for name in names]
        if text := "  ·  ".join(filter(None, cells)):
            line = TextLine(text, is_secondary=True)
            is_path = names == ("folder",)
            lines.append(line._replace(elide=Qt.TextElideMode.ElideLeft) if is_path else line)
    return lines
