"""Axis ticks at round values, with short labels."""

import math
from typing import NamedTuple

import numpy as np

from mediatable.gui.widgets.scale import Scale
from mediatable.library.entities.fields import ValueKind, format_value

SCORE_TICKS = (0, 0.05, 0.25, 0.5, 1)
DATE_STEPS = (
    *(("D", step) for step in (1, 2, 7, 14)),
    *(("M", step) for step in (1, 2, 3, 6)),
    *(("Y", step) for step in (1, 2, 5, 10, 20, 50, 100, 500, 5000)),
)
"""The `datetime64` unit and its multiple, from the finest."""


class Tick(NamedTuple):
    position: float
    """In [0, 1]."""
    label: str


def compute_ticks(scale: Scale, max_count: int = 6) -> list[Tick]:
    """Return at most `max_count` ticks within `scale`, in ascending order."""
    if scale.kind is ValueKind.SCORE:
        labels = {value: f"{value:.0%}" for value in SCORE_TICKS}
    elif scale.kind is ValueKind.DATE:
        labels = _get_date_labels(scale, max_count)
    else:
        values = _get_round_values(scale, max_count)
        labels = {value: format_value(value, scale.kind) for value in values}
    return [Tick(float(scale.normalize(np.array(value))), text) for value, text in labels.items()]


def _get_round_values(scale: Scale, max_count: int) -> list[float]:
    """Return the multiples in `scale` of a step that is 1, 2 or 5 times a power of ten."""
    min_step = (scale.high - scale.low) / (max_count - 1)
    power = 10.0 ** math.floor(math.log10(min_step))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= min_step)
    step = max(step, 1) if scale.kind is ValueKind.NUMBER else step
    multiples = range(math.ceil(scale.low / step), math.floor(scale.high / step) + 1)
    return [multiple * step for multiple in multiples]


def _get_date_labels(scale: Scale, max_count: int) -> dict[float, str]:
    """Return ISO labels by timestamp, for the starts of the finest periods that fit."""
    bounds = np.array([math.ceil(scale.low) - 1, math.floor(scale.high)], "datetime64[s]")
    for unit, step in DATE_STEPS:
        offset = 1970 if unit == "Y" else 0
        before, last = bounds.astype(f"datetime64[{unit}]").astype(np.int64) + offset
        if len(periods := range((before // step + 1) * step, last + 1, step)) <= max_count:
            starts = (np.array(periods, np.int64) - offset).astype(f"datetime64[{unit}]")
            timestamps = starts.astype("datetime64[s]").astype(np.int64)
            return dict(zip(timestamps.tolist(), map(str, starts), strict=True))
    return {}
