"""Axis scales, and the selector for the column that an axis displays."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PySide6.QtWidgets import QComboBox

from mediatable.gui.widgets.titles import get_field_title
from mediatable.library.entities.fields import (
    DETAIL_FIELDS,
    Field,
    ValueKind,
    get_map_fields,
    get_ranking_fields,
    get_score_fields,
)
from mediatable.library.service import Table


@dataclass(frozen=True)
class Scale:
    """Maps [low, high] to [0, 1]. Scores and sizes cluster near 0, so they use a square root."""

    kind: ValueKind
    low: float
    high: float

    @classmethod
    def from_values(cls, kind: ValueKind, values: NDArray[Any]) -> Scale:
        """Return a scale that covers `values`, ignoring NaN. Scores always span [0, 1]."""
        if kind is ValueKind.SCORE:
            return cls(kind, 0, 1)
        low, high = (float(ufunc.reduce(values, initial=np.nan)) for ufunc in (np.fmin, np.fmax))
        return cls(kind, 0, 1) if np.isnan(low) else cls(kind, low, max(high, low + 1))

    @property
    def _uses_square_root(self) -> bool:
        return self.kind in (ValueKind.SCORE, ValueKind.BYTES)

    def normalize(self, values: NDArray[Any]) -> NDArray[Any]:
        """Map `values` to positions in [0, 1]."""
        position: NDArray[Any] = ((values - self.low) / (self.high - self.low)).clip(0, 1)
        return np.sqrt(position) if self._uses_square_root else position

    def denormalize(self, position: float) -> float:
        """Map `position` in [0, 1] to a value."""
        return self.low + (self.high - self.low) * (
            position * position if self._uses_square_root else position
        )

    def get_ticks(self) -> list[tuple[float, float]]:
        """Return the (position, value) of each axis tick, with positions in [0, 1]."""
        if self.kind is ValueKind.SCORE:
            return [(value**0.5, value) for value in (0, 0.05, 0.25, 0.5, 0.75, 1)]
        return [(position / 4, self.denormalize(position / 4)) for position in range(5)]


class FieldSelector(QComboBox):
    """A combo box of the numeric columns."""

    def __init__(self, accessible_name: str, default_index: int = 0) -> None:
        super().__init__()
        self._fields: list[Field] = []
        self._default_index = default_index
        self.setAccessibleName(accessible_name)
        self.setMaxVisibleItems(30)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(10)

    @property
    def field(self) -> Field:
        return self._fields[self.currentIndex()]

    def select_field(self, name: str) -> None:
        """Make the field `name` current, if it is listed."""
        if (index := self.findData(name)) >= 0:
            self.setCurrentIndex(index)

    def load_fields(self, table: Table) -> None:
        """List the numeric fields of `table`, keeping the current item. Emits no signal."""
        fields = [
            *get_score_fields(table),
            *get_ranking_fields(table),
            *(field for field in DETAIL_FIELDS.values() if field.kind is not ValueKind.TEXT),
            *get_map_fields(table),
        ]
        if fields != self._fields:
            had_scores = bool(self._fields) and self._fields[0].kind is ValueKind.SCORE
            selected_name, self._fields = self.currentData() if had_scores else "", fields
            self.blockSignals(True)
            self.clear()
            for field in fields:
                self.addItem(get_field_title(field), field.name)
            self.setCurrentIndex(self._default_index)
            self.select_field(selected_name)
            self.blockSignals(False)
