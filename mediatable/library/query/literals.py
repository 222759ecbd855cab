"""Parsing and formatting the number, size and date literals of a query."""

import math
import re
from datetime import UTC, datetime, timedelta

from mediatable.library.entities.fields import ValueKind, format_value
from mediatable.utils.capture_formats import MAX_FRACTIONAL_EXPOSURE_SECONDS
from mediatable.utils.cell_formats import timestamp_to_datetime

BYTE_UNITS = {"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9}
UNITS: dict[ValueKind, dict[str, float]] = {
    ValueKind.BYTES: BYTE_UNITS,
    ValueKind.SCORE: {"": 1, "%": 0.01},
    ValueKind.FOCAL_LENGTH: {"": 1, "mm": 1},
    ValueKind.EXPOSURE: {"": 1, "s": 1, "sec": 1, "ms": 0.001},
    ValueKind.DEGREES: {"": 1, "°": 1},
}
"""The factor of each suffix that a number may have."""
EXAMPLES = {
    ValueKind.BYTES: "500kb or 2.5mb",
    ValueKind.SCORE: "0.6 or 60%",
    ValueKind.FOCAL_LENGTH: "50 or 50mm",
    ValueKind.APERTURE: "2.8 or f/2.8",
    ValueKind.EXPOSURE: "1/250 or 2s",
    ValueKind.DEGREES: "52.37 or -4.9",
}
ROUNDED_KINDS = (ValueKind.FOCAL_LENGTH, ValueKind.APERTURE, ValueKind.EXPOSURE)
"""A value as it is displayed stands for all that are displayed so: f/1.8 includes 1.78."""


def parse_quantity(text: str, kind: ValueKind) -> tuple[float, float]:
    """Return the lowest and highest value that `text` denotes in a column of `kind`.

    Raise `ValueError`, with the expected format, if `text` is invalid.
    """
    if kind is ValueKind.DATE:
        return _parse_period(text)
    number = re.sub(r"^[fƒ]/?", "", text.lower()) if kind is ValueKind.APERTURE else text.lower()
    match = re.fullmatch(r"(-?(?:\d+[.,]?\d*|[.,]\d+))(?:/([1-9]\d{0,8}))?\s*(\D*)", number)
    units = UNITS.get(kind, {"": 1})
    if not match or match[3] not in units or (match[2] and kind is not ValueKind.EXPOSURE):
        raise ValueError(f"Expected a number, such as {EXAMPLES.get(kind, '3')}, not “{text}”.")
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", match[1]) and kind is not ValueKind.DEGREES:
        integer, decimal = match[1].replace(",", ""), match[1].replace(",", ".")
        raise ValueError(f"“{match[1]}” could be {integer} or {decimal}. Write one of those.")
    value = float(match[1].replace(",", ".")) * units[match[3]] / int(match[2] or 1)
    if kind is ValueKind.SCORE and not 0 <= value <= 1:
        raise ValueError(f"Scores range from 0 to 1, or from 0% to 100%, not “{text}”.")
    return _get_rounding_interval(value, kind, bool(match[2]))


def _get_rounding_interval(value: float, kind: ValueKind, is_fraction: bool) -> tuple[float, float]:
    """Return the range of the values of `kind` that are displayed as `value` is written."""
    if kind not in ROUNDED_KINDS or not 1e-9 < value < 1e9:
        return value, value
    if kind is ValueKind.EXPOSURE and value < MAX_FRACTIONAL_EXPOSURE_SECONDS:
        displayed = 1 / (denominator := round(1 / value))
        interval = 1 / (denominator + 0.5), 1 / (denominator - 0.5)
    else:
        step = 0.01 if kind is ValueKind.APERTURE and value < 1 else 0.1
        displayed = round(value / step) * step
        interval = displayed - step / 2, displayed + step / 2
    return interval if is_fraction or math.isclose(displayed, value) else (value, value)


def _parse_period(text: str) -> tuple[float, float]:
    """Return the first and last timestamp of the year, month or day in `text`."""
    expected = "Expected a date, such as 2020, 2020-05 or 2020-05-17"
    match = re.fullmatch(r"(\d{4})(?:[-/.](\d\d?)(?:[-/.](\d\d?))?)?", text)
    if not match:
        raise ValueError(f"{expected}, not “{text}”.")
    try:
        start = datetime(int(match[1]), int(match[2] or 1), int(match[3] or 1), tzinfo=UTC)
        if match[3]:
            end = start + timedelta(days=1)
        elif match[2]:
            end = (start + timedelta(days=31)).replace(day=1)
        else:
            end = start.replace(year=start.year + 1)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"There is no such date as “{text}”. {expected}.") from error
    return start.timestamp(), math.nextafter(end.timestamp(), -math.inf)


def format_quantity(value: float, kind: ValueKind) -> str:
    """Format `value`, from a column of `kind`, as text that `parse_quantity` accepts."""
    if kind is ValueKind.DATE:
        return timestamp_to_datetime(value).date().isoformat()
    if kind is ValueKind.BYTES:
        unit = next((unit for unit in ("gb", "mb", "kb") if value >= BYTE_UNITS[unit]), "b")
        return f"{round(value / BYTE_UNITS[unit], 2):g}{unit}"
    if kind in ROUNDED_KINDS:
        return format_value(value, kind).replace(" ", "")
    return f"{value:.3f}".rstrip("0").rstrip(".")
