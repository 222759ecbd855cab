"""The shares of the splits of a data set, as users type them."""

import re
from collections.abc import Sequence
from typing import NamedTuple, Self

from mediatable.errors import MediaTableError

SPLIT_NAMES = ("train", "val", "test")
MAX_SEED = 2**31 - 1
MAX_PART_COUNT = 20
"""Whole numbers with at most this sum are parts, as in 8:1:1. Larger ones must be percentages."""
SUM_TOLERANCE = 0.0101
"""Relative to the total. It admits 33/33/33."""
NUMBER_PATTERN = re.compile(r"[0-9]{1,9}(\.[0-9]{0,20})?|\.[0-9]{1,20}")


class SplitRatios(NamedTuple):
    """The fraction of the pictures that each split gets. The sum is 1."""

    train: float
    val: float
    test: float

    def __str__(self) -> str:
        """Return the percentages, which are equal however the ratios were typed."""
        return "/".join(f"{100 * fraction:.4g}" for fraction in self)

    @classmethod
    def parse(cls, value: str | Sequence[float]) -> Self:
        """Read the percentages, fractions or parts in `value`. Two numbers are train and test."""
        text = "/".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
        # Beside slashes or colons, a comma is a decimal separator.
        normalized = text.replace(",", ".") if re.search("[/:]", text) else text
        normalized = " ".join(normalized.replace("%", " ").split())
        tokens = re.split(r" ?[/:,;-] ?| ", normalized)
        prefix = f"The split “{text[:60]}”"
        if len(tokens) not in (2, 3) or not all(map(NUMBER_PATTERN.fullmatch, tokens)):
            raise MediaTableError(
                f"{prefix} is not two or three numbers. Write 80/10/10 for train, val and test, "
                "or 80/20 for train and test."
            )
        numbers = list(map(float, tokens))
        total, has_percent_sign = sum(numbers), "%" in text
        is_parts = total <= MAX_PART_COUNT and all(number.is_integer() for number in numbers)
        expected_total = 100 if has_percent_sign or total > 2 else 1
        if abs(total / expected_total - 1) > SUM_TOLERANCE and (has_percent_sign or not is_parts):
            raise MediaTableError(f"{prefix} adds up to {total:g}, not {expected_total}.")
        if not numbers[0] or not any(numbers[1:]):
            raise MediaTableError(f"{prefix} needs a share for train, and one for val or test.")
        train, val, test = numbers if len(numbers) == 3 else (numbers[0], 0, numbers[1])
        # Rounded, so that 0.7/0.1/0.2 and 70/10/20 break ties alike.
        return cls(*(round(number / total, 9) for number in (train, val, test)))
