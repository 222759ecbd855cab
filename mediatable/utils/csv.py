"""Writing CSV that is safe to open in a spreadsheet."""

import csv
import os
from collections.abc import Iterable, Sequence
from functools import cache
from typing import TextIO

import numpy as np

from mediatable.utils.arrays import Floats

FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


def escape_formula(text: str) -> str:
    """Prefix `text` with an apostrophe if a spreadsheet would evaluate it as a formula."""
    return f"'{text}" if text.startswith(FORMULA_PREFIXES) else text


def unescape_formula(cell: str) -> str:
    """Return the text that `escape_formula` turned into `cell`."""
    return cell[1:] if cell[:1] == "'" and cell[1:].startswith(FORMULA_PREFIXES) else cell


def escape_path(path: str) -> str:
    """Prefix `path` with `./` if it looks like a formula, so that it still names the same file."""
    return os.path.join(os.curdir, path) if path.startswith(FORMULA_PREFIXES) else path


@cache
def _get_score_strings() -> np.ndarray:
    return np.array([f"{value / 10_000:.4f}" for value in range(10_001)] + [""], object)


def format_scores(scores: Floats) -> list[str]:
    """Format each of `scores`, from 0 to 1, with four decimals. NaN becomes an empty string."""
    cells: list[str] = _get_score_strings()[
        np.rint(np.fmin(scores * 10_000, 10_001)).astype(int)
    ].tolist()
    return cells


def make_concept_headers(concepts: Sequence[str], other_headers: Sequence[str]) -> list[str]:
    """Return a header for each of `concepts`, with a suffix if it is one of `other_headers`.

    A user's class may be called "path", for example.
    """
    return [f"{concept} (score)" if concept in other_headers else concept for concept in concepts]


def write_csv(stream: TextIO, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """Write `header` and `rows` to `stream`. The caller escapes formulas in `rows`."""
    writer = csv.writer(stream)
    writer.writerow(map(escape_formula, header))
    writer.writerows(rows)
