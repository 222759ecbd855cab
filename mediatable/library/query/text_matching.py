"""The meaning of a query's text terms: substrings, wildcards and paths."""

import os
import re
from dataclasses import replace

import numpy as np

from mediatable.library.query.lexer import Token
from mediatable.library.query.wildcards import TextPattern
from mediatable.library.storage.schema import Role, get_keys_with_role
from mediatable.library.storage.table import Table
from mediatable.utils.arrays import Bools

DEFAULT_SEARCH_KEYS = get_keys_with_role(Role.SEARCHED)
WORD_DELIMITERS = " /"
UNSUPPORTED_SYNTAX = {
    r"[,;&|]": "To combine terms, write each in full with “and” or “or” between them.",
    r"^[\^%]|\$$|\.[*+].|\\\.|\[.*\]": "The only wildcards are * and ?.",
    r"^[+~#@]": "Its first character is not an operator.",
}
"""Patterns for the syntax of other search tools, each with advice for an error message."""


def match_default_columns(table: Table, token: Token) -> Bools:
    """Return the mask of the rows of `table` that match `token`, a term with no prefix."""
    mask = np.zeros(table.row_count, bool)
    for key in DEFAULT_SEARCH_KEYS:
        if key in table.revisions:
            mask |= match_text_column(table, key, token)
    return mask


def match_text_column(table: Table, key: str, token: Token, whole_value: bool = False) -> Bools:
    """Return the mask of the rows of `table` whose text column `key` matches `token`.

    With `whole_value`, the token must match all of the value, or all of one keyword or tag.
    """
    column, text = table.texts[key], token.text
    pattern = TextPattern(text, token.kind == "word" and bool(re.search(r"[*?]", text)))
    if key == "folder" and text:
        return _match_directory(table, _normalize_path_pattern(pattern), whole_value)
    if pattern.has_wildcards:
        if key == "name":
            pattern = _allow_missing_extension(pattern)
        elif not whole_value:
            pattern = replace(
                pattern, left_delimiters=WORD_DELIMITERS, right_delimiters=WORD_DELIMITERS
            )
        mask = pattern.match_column(column)
    else:
        mask = column.match_substring(text, whole_line=whole_value)
    if key == "name" and re.search(r"[/\\]", text):
        mask |= _match_path(table, _normalize_path_pattern(pattern), whole_value)
    return mask


def find_syntax_advice(token: Token) -> str | None:
    """Return advice if `token` is unquoted and resembles syntax that queries do not have."""
    for pattern, advice in UNSUPPORTED_SYNTAX.items():
        if token.kind == "word" and re.search(pattern, token.text):
            return advice
    return None


def _allow_missing_extension(pattern: TextPattern) -> TextPattern:
    return replace(pattern, right_delimiters="" if "." in pattern.text else ".")


def _normalize_path_pattern(pattern: TextPattern) -> TextPattern:
    """Return `pattern` with single forward slashes, `~/` expanded and a leading `./` as `/`."""
    text = pattern.text.replace("\\", "/")
    if text.startswith("~/"):
        text = os.path.expanduser("~").replace("\\", "/") + text[1:]
    text = re.sub(r"/+", "/", re.sub(r"^(\.\.?/)+", "/", text))
    return TextPattern(text, pattern.has_wildcards, is_path=True)


def _match_directory(table: Table, pattern: TextPattern, whole_value: bool) -> Bools:
    """Match `pattern` against directories. A trailing slash marks the end of a component."""
    column, text = table.texts["folder"], pattern.text
    left_delimiters: str | None = None
    right_delimiters: str | None = None
    if whole_value:
        left_delimiters, right_delimiters = "/", ""
    elif pattern.has_wildcards:
        left_delimiters = right_delimiters = WORD_DELIMITERS
    elif "/" not in text:
        return column.match_substring(text)
    if text.startswith("/"):
        left_delimiters = None
    if text.endswith("/") and text != "/":
        text, right_delimiters = text[:-1], "" if whole_value else "/"
    return replace(
        pattern, text=text, left_delimiters=left_delimiters, right_delimiters=right_delimiters
    ).match_column(column)


def _match_path(table: Table, pattern: TextPattern, whole_value: bool) -> Bools:
    """Match `pattern`, which contains a slash, against each row's directory and file name."""
    directory, _, name = pattern.text.rpartition("/")
    name_pattern = replace(pattern, text=name)
    if pattern.has_wildcards:
        name_pattern = _allow_missing_extension(name_pattern)
    elif not whole_value:
        name_pattern = replace(name_pattern, right_delimiters=None)
    mask = name_pattern.match_column(table.texts["name"])
    if directory:
        mask &= _match_directory(table, replace(pattern, text=directory), whole_value=True)
    return mask if whole_value else mask | _match_directory(table, pattern, whole_value=False)
