"""Reading and rewriting one column's range inside a query, for a slider to edit."""

from contextlib import suppress
from typing import NamedTuple

from mediatable.library.entities.fields import Field
from mediatable.library.query.lexer import Token, quote_token, tokenize
from mediatable.library.query.literals import ROUNDED_KINDS, format_quantity, parse_quantity
from mediatable.utils.text import normalize_case


class Range(NamedTuple):
    """Lower and upper bounds on a column. None means unbounded."""

    low: float | None = None
    high: float | None = None


def _split_conjunction(query: str) -> list[list[Token]]:
    """Return the tokens of each operand of the top-level "and" operators in `query`."""
    terms: list[list[Token]] = [[]]
    depth, tokens = 0, tokenize(query)[:-1]
    for token in tokens:
        depth += (token.kind == "(") - (token.kind == ")")
        if depth == 0 and token.kind == "or":
            return [tokens]
        if depth == 0 and token.kind == "and":
            terms.append([])
        else:
            terms[-1].append(token)
    return [term for term in terms if term]


def split_range(query: str, field: Field) -> tuple[str, Range]:
    """Return `query` without its top-level bounds on `field`, and those bounds."""
    other_terms, bounds = [], Range()
    for term in _split_conjunction(query):
        if (
            len(term) == 3
            and normalize_case(term[0].text) == normalize_case(field.name)
            and term[1].text[:1] in ("<", ">")
        ):
            with suppress(ValueError):
                low, high = parse_quantity(term[2].text, field.kind)
                bound = low if term[1].text in (">=", "<") else high
                bound = (low + high) / 2 if field.kind in ROUNDED_KINDS else bound
                bounds = bounds._replace(**{"low" if term[1].text[0] == ">" else "high": bound})
                continue
        other_terms.append(query[term[0].start : term[-1].end])
    return " and ".join(other_terms), bounds


def set_range(query: str, field: Field, bounds: Range) -> str:
    """Return `query` with its top-level bounds on `field` replaced by `bounds`."""
    other_terms, _ = split_range(query, field)
    pairs = zip((">=", "<="), bounds, strict=True)
    comparisons = [
        f"{quote_token(field.name)} {operator} {format_quantity(bound, field.kind)}"
        for operator, bound in pairs
        if bound is not None
    ]
    return join_queries(other_terms, *comparisons)


def join_queries(*queries: str) -> str:
    """Return the conjunction of `queries`, with parentheses where precedence requires them."""
    parts = [query.strip() for query in queries if query.strip()]
    return " and ".join(
        f"({part})" if len(parts) > 1 and len(_split_conjunction(f"{part} and x")) == 1 else part
        for part in parts
    )
