"""Upgrading live-bucket queries saved by version 0.1.0, in which - ! & | * ? were plain text."""

import re

from mediatable.library.entities.buckets import get_buckets
from mediatable.library.entities.fields import get_fields
from mediatable.library.query.lexer import BOOLEAN_KEYWORDS, quote_token
from mediatable.library.storage.table import Table
from mediatable.utils.text import normalize_case

_LEGACY_TOKEN_PATTERN = re.compile(
    r"""  "(?:[^"]|"")*+" | “[^”]*” | '[^']*'(?![^\s():<>=]) | !=
    | (?P<word>(?:(?!!=)[^\s()<>=≤≥≠:"“”])+)""",
    re.VERBOSE,
)


def upgrade_legacy_query(table: Table, query: str) -> str:
    """Return `query` with quotation marks round each word whose old meaning must be preserved.

    Such a word contains what is now an operator or wildcard, and occurs literally in `table`: in a
    text column, or in the name of a bucket or column. Other words take their new meaning.
    """
    names = [*get_fields(table), *(normalize_case(bucket.name) for bucket in get_buckets(table))]

    def upgrade_token(match: re.Match[str]) -> str:
        word = match["word"]
        if not word or word.lower() in BOOLEAN_KEYWORDS or quote_token(word) == word:
            return match[0]
        occurs_literally = any(normalize_case(word) in name for name in names) or any(
            column.match_substring(word).any() for column in table.texts.values()
        )
        return quote_token(word) if occurs_literally else word

    return _LEGACY_TOKEN_PATTERN.sub(upgrade_token, query)
