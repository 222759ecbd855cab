"""The tokenizer of the query language."""

import re
from typing import NamedTuple

from mediatable.errors import MediaTableError

MAX_QUERY_LENGTH = 4000
OPERATOR_ALIASES = {"==": "=", "≤": "<=", "≥": ">=", "≠": "!=", "<>": "!=", "=>": ">=", "=<": "<="}
BOOLEAN_KEYWORDS = ("and", "or", "not")

_CHARACTER = r"""(?:(?!!=)[^\s()<>=≤≥≠:"“”&|])"""
_NEGATION = "[-–−!]"
_DRIVE_OR_SCHEME = r"(?:[A-Za-z]:(?=[\\/])|https?:(?=//))"
_COMMON_TOKENS = r"""(?P<punctuation>[():])
    | (?P<operator><=|>=|!=|==|<>|=>|=<|[<>=≤≥≠])
    | "(?P<quoted>(?:[^"]|"")*+)"
    | “(?P<curly>[^”]*)”
    | ['\u2018](?P<single>(?<=')[^']*(?=')|(?<=\u2018)[^’]*)['’](?![^\s():<>=&|])"""
_TERM_PATTERN = re.compile(
    rf"""{_COMMON_TOKENS}
    | (?P<and>&&?) | (?P<or>\|\|?)
    # A dash with no operand attached is text, as in `Paris - 2020`.
    | (?P<not>! | {_NEGATION}(?=[("“]|{_CHARACTER}))
    # So is an ampersand inside a word, as in `R&D`.
    | (?P<word>{_DRIVE_OR_SCHEME}?{_CHARACTER}+(?:&(?!{_NEGATION}){_CHARACTER}+)*)
    | (?P<unmatched_quote>\S)""",
    re.VERBOSE,
)
_TERM_START = rf"""\s | {_NEGATION} | [("“] | {_CHARACTER}++(?::|\s*(?:[<>=≤≥≠]|!=))"""
_VALUE_PATTERN = re.compile(
    rf"""{_COMMON_TOKENS}
    | (?P<and>&&) | (?P<or>\|\|)
    # A value has no negation, and includes a single & or | unless another term starts after it.
    | (?P<word>{_DRIVE_OR_SCHEME}?(?:{_CHARACTER}|[&|])
        (?:{_CHARACTER}|[&|](?![&|]|{_TERM_START}))*)
    | (?P<unmatched_quote>\S)""",
    re.VERBOSE,
)
"""Used instead of `_TERM_PATTERN` after a colon or a comparison operator."""
_PLAIN_WORD_PATTERN = re.compile(rf"(?!{_NEGATION}|['\u2018])(?:(?![*?]){_CHARACTER})+")


class QueryError(MediaTableError):
    """An invalid query. `reason` describes the error in `query[start:end]`."""

    def __init__(self, reason: str, query: str, start: int, end: int) -> None:
        self.reason, self.query, self.start, self.end = reason, query, start, max(end, start + 1)
        carets = " " * start + "^" * (self.end - start)
        super().__init__(
            f"{reason}\n  {query}\n  {carets}" if len(query) <= MAX_QUERY_LENGTH else reason
        )


class Token(NamedTuple):
    """A token and its span in the query. `text` has no enclosing quotation marks."""

    kind: str
    """One of "word", "quoted", "operator", "and", "or", "not", "(", ")", ":" and "end"."""
    text: str
    start: int
    end: int


def tokenize(query: str) -> list[Token]:
    """Split `query` into tokens, the last of kind "end". Raise `QueryError` if it is malformed."""
    if len(query) > MAX_QUERY_LENGTH:
        raise QueryError(
            f"A query has at most {MAX_QUERY_LENGTH:,} characters, not {len(query):,}.",
            query,
            MAX_QUERY_LENGTH,
            len(query),
        )
    tokens: list[Token] = []
    offset, is_value = 0, False
    while match := (_VALUE_PATTERN if is_value else _TERM_PATTERN).search(query, offset):
        kind = match.lastgroup or ""
        text = match[kind]
        if kind == "unmatched_quote":
            raise QueryError(f"The quotation mark {text} is unmatched.", query, *match.span())
        if kind == "punctuation" or (
            kind == "word" and text.lower() in BOOLEAN_KEYWORDS and not is_value
        ):
            kind = text.lower()
        elif kind == "operator":
            text = OPERATOR_ALIASES.get(text, text)
        elif kind in ("quoted", "curly", "single"):
            kind, text = "quoted", text.replace('""', '"') if kind == "quoted" else text
        tokens.append(Token(kind, text, *match.span()))
        offset, is_value = match.end(), kind in (":", "operator")
    return [*tokens, Token("end", "", len(query), len(query))]


def quote_token(text: str) -> str:
    """Return `text` as a single literal token, in quotation marks if it needs them."""
    if _PLAIN_WORD_PATTERN.fullmatch(text) and text.lower() not in BOOLEAN_KEYWORDS:
        return text
    return '"' + text.replace('"', '""') + '"'
