"""How CSV and JSON spell the cells of exported columns."""

import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np

from mediatable.library.export.columns import (
    SCORE_DECIMALS,
    CodedColumn,
    Column,
    DateColumn,
    NumberColumn,
    PathColumn,
    ScoreColumn,
)
from mediatable.library.export.text_fields import (
    Field,
    Strings,
    clear_cells,
    format_dates,
    format_floats,
    format_integers,
    get_digit_groups,
    select_text,
    take_texts,
)
from mediatable.utils.arrays import Bools, Floats, Ints
from mediatable.utils.csv import escape_formula

MAX_CACHED_TEXTS = 1 << 15
SCORE_STEPS = 10**SCORE_DECIMALS

_CSV_SPECIAL_PATTERN = re.compile(r'[,"\r\n]')
_CSV_SPECIAL_BYTES_PATTERN = re.compile(_CSV_SPECIAL_PATTERN.pattern.encode())
_LIST_SPECIAL_PATTERN = re.compile(r'[;"\r\n]')


def encode_text(text: str) -> bytes:
    """Encode `text` as UTF-8, with the original bytes of a file name that is not."""
    return text.encode(errors="surrogateescape")


def _quote_if_special(text: str, pattern: re.Pattern[str]) -> str:
    return '"' + text.replace('"', '""') + '"' if pattern.search(text) else text


def format_list_cell(texts: Sequence[str]) -> str:
    """Join `texts` with semicolons, quoting any that contains one."""
    return ";".join([_quote_if_special(escape_formula(t), _LIST_SPECIAL_PATTERN) for t in texts])


class Dialect(ABC):
    """Turns columns into fields. One instance serves one export, and caches its texts."""

    null: bytes
    date_quote: bytes

    def __init__(self) -> None:
        self._get_encoder = cache(self._make_encoder)

    @abstractmethod
    def format_value(self, value: Any) -> bytes:
        """Return the cell for None, a text or a tuple of texts."""

    @abstractmethod
    def _escape_path(self, text: str) -> str:
        """Return `text` as it stands between quotes. Slashes and dots must not change."""

    @abstractmethod
    def _get_quoted_paths(self, column: PathColumn) -> Bools:
        """Return which paths of `column` need quotes."""

    @abstractmethod
    def _format_scores(self, column: ScoreColumn) -> list[Field]: ...

    def format_column(self, column: Column) -> list[Field]:
        """Return the fields that make up the cells of `column`."""
        match column:
            case CodedColumn(keys, codes, decode):
                return [take_texts(list(map(self._get_encoder(decode), keys)), codes)]
            case NumberColumn(values, is_integer):
                return (format_integers if is_integer else format_floats)(values, self.null)
            case DateColumn(seconds, lengths):
                quote = select_text(is_known := ~np.isnan(seconds), self.date_quote)
                null = select_text(~is_known, self.null)
                return [null, quote, *format_dates(seconds, lengths), quote]
            case PathColumn():
                quote = select_text(self._get_quoted_paths(column) & ~column.is_blank, b'"')
                parts = [self._format_path_part(part, column.is_blank) for part in column[:2]]
                return [select_text(column.is_blank, self.null), quote, *parts, quote]
            case ScoreColumn():
                return self._format_scores(column)

    def _make_encoder(self, decode: Callable[[Any], Any]) -> Callable[[Any], bytes]:
        format_value = self.format_value
        return lru_cache(MAX_CACHED_TEXTS)(lambda key: format_value(decode(key)))

    def _format_path_part(self, part: CodedColumn, is_blank: Bools) -> Field:
        # All keys are escaped in one call. A canonical path has no component ".", so none has this.
        joined = b"//./".join(part.keys)
        escaped = encode_text(self._escape_path(os.fsdecode(joined)))
        part = part if escaped == joined else part._replace(keys=escaped.split(b"//./"))
        if is_blank.any():
            part = part.replace_cells(np.flatnonzero(is_blank), [b""])
        return take_texts(part.keys, part.codes)


def _get_score_codes(scores: Floats) -> Ints:
    """Return the index of each of `scores` among the texts for 0 to 1, and then NaN."""
    codes: Ints = np.rint(np.fmin(scores * SCORE_STEPS, SCORE_STEPS + 1)).astype(np.int64)
    return codes


@cache
def _get_csv_score_texts() -> Strings:
    return np.append(b",0." + get_digit_groups()[1][:SCORE_STEPS], [b",1.0000", b","])


@cache
def _get_json_score_texts() -> Strings:
    fractions = b"0." + get_digit_groups()[1][SCORE_STEPS + 1 :]
    return np.concatenate([[b"0.0"], fractions, [b"1.0", b"null"]])


class CsvDialect(Dialect):
    """Quotes as RFC 4180 says, and escapes formulas. Each score follows a comma of its own."""

    null = date_quote = b""

    def format_value(self, value: Any) -> bytes:
        text = format_list_cell(value) if isinstance(value, tuple) else escape_formula(value or "")
        return encode_text(_quote_if_special(text, _CSV_SPECIAL_PATTERN))

    def _escape_path(self, text: str) -> str:
        return text.replace('"', '""')

    def _get_quoted_paths(self, column: PathColumn) -> Bools:
        mask, search = np.zeros(len(column.is_blank), bool), _CSV_SPECIAL_BYTES_PATTERN.search
        for keys, codes, _ in (column.directories, column.names):
            joined = b"".join(keys)
            if any(byte in joined for byte in b',"\r\n'):
                mask |= np.array([search(key) is not None for key in keys])[codes]
        return mask

    def _format_scores(self, column: ScoreColumn) -> list[Field]:
        if not column.concepts:
            return []
        texts = _get_csv_score_texts().take(_get_score_codes(column.scores).T)
        return [texts.view(f"S{texts.itemsize * len(column.concepts)}").ravel()]


class JsonDialect(Dialect):
    """Writes ASCII, as `json.dumps` does by default."""

    null, date_quote = b"null", b'"'

    def format_value(self, value: Any) -> bytes:
        return json.dumps(value).encode()

    def _escape_path(self, text: str) -> str:
        return json.dumps(text)[1:-1]

    def _get_quoted_paths(self, column: PathColumn) -> Bools:
        return np.ones(len(column.is_blank), bool)

    def _format_scores(self, column: ScoreColumn) -> list[Field]:
        fields: list[Field] = [b"{"]
        for index, (concept, scores) in enumerate(zip(*column[:2], strict=True)):
            key = b"%s%s: " % (b", " if index else b"", self.format_value(concept))
            texts = _get_json_score_texts().take(_get_score_codes(scores.astype(float)))
            fields += [select_text(column.is_scored, key), clear_cells(texts, ~column.is_scored)]
        return [*fields, b"}"]
