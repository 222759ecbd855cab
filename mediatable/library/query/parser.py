"""The query language: `dog > 0.6 and not bucket:pets and date >= 2020`.

A query is parsed by recursive descent directly into boolean masks over the columns.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

import numpy as np

from mediatable.errors import MediaTableError, format_did_you_mean
from mediatable.library.entities.bucket_groups import find_group, get_group_mask, get_group_names
from mediatable.library.entities.buckets import (
    Bucket,
    find_bucket,
    get_buckets,
    get_categorized_mask,
    get_unconfirmed_mask,
)
from mediatable.library.entities.dates import get_period_ends
from mediatable.library.entities.decisions import get_replacement_mask
from mediatable.library.entities.fields import (
    Field,
    ValueKind,
    find_field,
    get_fields,
    get_ranking_fields,
    get_score_fields,
)
from mediatable.library.entities.models import get_active_model
from mediatable.library.entities.provisional import get_provisional_mask
from mediatable.library.entities.ratings import get_ratings
from mediatable.library.entities.stacks import get_stacks
from mediatable.library.query.hierarchy_terms import HIERARCHY_PREFIXES
from mediatable.library.query.lexer import (
    BOOLEAN_KEYWORDS,
    QueryError,
    Token,
    quote_token,
    tokenize,
)
from mediatable.library.query.literals import UNITS, parse_quantity
from mediatable.library.query.text_matching import (
    find_syntax_advice,
    match_default_columns,
    match_text_column,
)
from mediatable.library.storage.schema import COLUMN_SPECS
from mediatable.library.storage.table import Table
from mediatable.utils.arrays import Bools
from mediatable.utils.foreground import FOREGROUND_GATE

MAX_NESTING_DEPTH = 50


def get_unscored_mask(table: Table) -> Bools:
    """Return the mask of the rows of `table` that the active model has not scored."""
    fields = get_score_fields(table)
    return np.isnan(fields[0].get_values(table)) if fields else np.ones(table.row_count, bool)


STATE_PREDICATES: dict[str, Callable[[Table], Bools]] = {
    "uncategorized": lambda table: ~get_categorized_mask(table),
    "unseen": lambda table: ~table["seen"],
    "hidden": lambda table: table["hidden"],
    "failed": lambda table: table.texts["problem"].non_empty_mask,
    "offline": lambda table: table["offline"],
    "replacement": get_replacement_mask,
    "predicted": get_unconfirmed_mask,
    "provisional": lambda table: get_stacks(table).spread(
        get_provisional_mask(table, get_active_model(table))
    ),
    "unscored": get_unscored_mask,
    "video": lambda table: ~np.isnan(table["time"]),
    "duplicate": lambda table: table["group"] > 0,
    "downloaded": lambda table: table.texts["origin"].non_empty_mask,
    "stacked": lambda table: table["stack"] > 0,
    "incomplete": lambda table: table["incomplete"],
    "isolated": lambda table: table["isolated"],
    "rejected": lambda table: get_ratings(table) < 0,
    "unrated": lambda table: np.nan_to_num(get_ratings(table)) == 0,
    "conflict": lambda table: table["rating-conflict"],
    "burst": lambda table: table["burst"] > 0,
}
ANY_MEMBER_STATES = ("replacement", "incomplete", "isolated", "rejected", "conflict")
"""A stack is in one of these states if any member is. For the others, its cover decides."""
TEXT_PREFIXES = {spec.query_prefix: key for key, spec in COLUMN_SPECS.items() if spec.query_prefix}
PREFIX_ALIASES = {"keywords": "keyword", "tags": "tag", "license": "licence", "place": "location"}


def evaluate_query(table: Table, *queries: str) -> Bools:
    """Return the mask of the captures in `table` that match all `queries`.

    A stack is represented by its cover, and satisfies a condition if any member does. Hidden rows
    are excluded unless a query contains `is:hidden`. Raise `QueryError` if a query is invalid.
    """
    return _EvaluationContext(table, collapses_stacks=True).evaluate(queries)


def evaluate_file_query(table: Table, *queries: str) -> Bools:
    """Return the mask of `evaluate_query`, but with each member of a stack evaluated separately."""
    return _EvaluationContext(table, collapses_stacks=False).evaluate(queries)


def make_bucket_query(bucket: Bucket) -> str:
    """Return the query that matches the members of `bucket`."""
    return f"bucket:{quote_token(bucket.name)}"


def make_group_query(group_name: str) -> str:
    """Return the query that matches the members of all buckets in `group_name`."""
    return f"bucket:{quote_token(group_name)}"


def count_bucket_members(table: Table, collapse_stacks: bool = True) -> dict[Bucket, int | None]:
    """Return each bucket's member count in `table`, or None if its live query is invalid.

    With `collapse_stacks`, a stack counts once.
    """
    evaluate = evaluate_query if collapse_stacks else evaluate_file_query
    visible_mask, member_counts = evaluate_file_query(table), dict[Bucket, int | None]()
    for bucket in get_buckets(table):
        try:
            if bucket.query:
                member_mask = evaluate(table, make_bucket_query(bucket))
            else:
                member_mask = table[bucket.key] & visible_mask
                if collapse_stacks:
                    member_mask = get_stacks(table).collapse(member_mask)
            member_counts[bucket] = int(np.count_nonzero(member_mask))
        except QueryError:
            member_counts[bucket] = None
    return member_counts


def get_completions(table: Table) -> list[str]:
    """Return every string that can start a query term for `table`."""
    fields = [field for field in get_fields(table).values() if field.kind is not ValueKind.TEXT]
    unqualified_names = {
        field.name for field in [*get_score_fields(table), *get_ranking_fields(table)]
    }
    return [
        *(
            quote_token(field.name)
            for field in fields
            if field.kind is not ValueKind.SCORE or field.name in unqualified_names
        ),
        *map(make_bucket_query, buckets := get_buckets(table)),
        *dict.fromkeys(make_group_query(name) for b in buckets for name in get_group_names(b.name)),
        *(f"is:{state}" for state in STATE_PREDICATES),
        *(f"{prefix}:" for prefix in (*TEXT_PREFIXES, *HIERARCHY_PREFIXES, "rejected")),
        *BOOLEAN_KEYWORDS,
    ]


class _EvaluationContext:
    """State shared between a query and the queries of the live buckets that it references."""

    def __init__(self, table: Table, collapses_stacks: bool) -> None:
        self.table, self._collapses_stacks = table, collapses_stacks
        self.include_hidden = False
        self.depth = 0
        self.live_bucket_masks: dict[str, Bools] = {}
        """The masks of the live buckets evaluated so far, by key."""

    def collapse(self, mask: Bools) -> Bools:
        """Return the `mask` of one condition for whole stacks, if they are collapsed."""
        return get_stacks(self.table).collapse(mask) if self._collapses_stacks else mask

    def evaluate(self, queries: tuple[str, ...]) -> Bools:
        """Return the mask of the visible rows that match all `queries`."""
        FOREGROUND_GATE.wait()
        masks = [_Parser(self, query).parse() for query in queries]
        visible_mask = ~self.table["removed"]
        if not self.include_hidden:
            visible_mask &= ~self.table["hidden"]
        visible_mask = self.collapse(visible_mask)
        for mask in masks:
            visible_mask &= mask
        return visible_mask


class _Parser:
    """A recursive-descent parser that evaluates `query` as it consumes the tokens."""

    def __init__(self, context: _EvaluationContext, query: str, is_stored: bool = False) -> None:
        """`is_stored` is true for a live bucket's query, which may always match nothing."""
        self._is_stored = is_stored
        self._context, self._table, self._query = context, context.table, query
        self._tokens = tokenize(query)[::-1]

    def parse(self) -> Bools:
        if self._accept_token("end"):
            return np.ones(self._table.row_count, bool)
        mask = self._parse_disjunction()
        if not self._accept_token("end"):
            self._raise_error(f"Unexpected “{self._tokens[-1].text}”.", self._tokens[-1])
        return mask

    def _raise_error(self, reason: str, token: Token) -> NoReturn:
        raise QueryError(reason, self._query, token.start, token.end)

    def _accept_token(self, *kinds: str) -> Token | None:
        return self._tokens.pop() if self._tokens[-1].kind in kinds else None

    def _expect_value(self, expected: str) -> Token:
        return self._accept_token("word", "quoted") or self._raise_error(
            f"Expected {expected}.", self._tokens[-1]
        )

    def _parse_disjunction(self) -> Bools:
        mask = self._parse_conjunction()
        while self._accept_token("or"):
            mask = mask | self._parse_conjunction()
        return mask

    def _parse_conjunction(self) -> Bools:
        mask = self._parse_term()
        while self._accept_token("and") or self._tokens[-1].kind in ("word", "quoted", "not", "("):
            mask = mask & self._parse_term()
        return mask

    def _parse_term(self) -> Bools:
        self._context.depth += 1
        if self._context.depth > MAX_NESTING_DEPTH:
            self._raise_error(
                f"A query nests at most {MAX_NESTING_DEPTH} levels deep.", self._tokens[-1]
            )
        if self._accept_token("not"):
            mask = ~self._parse_term()
        elif open_parenthesis := self._accept_token("("):
            mask = self._parse_disjunction()
            if not self._accept_token(")"):
                self._raise_error("The parenthesis “(” is never closed.", open_parenthesis)
        else:
            word = self._expect_value("a word, or a condition such as cat > 0.5")
            mask = self._parse_condition(word)
        self._context.depth -= 1
        return mask

    def _parse_condition(self, word: Token) -> Bools:
        if self._accept_token(":"):
            return self._evaluate_prefix(word, self._expect_value(f"a value after “{word.text}:”"))
        if operator := self._accept_token("operator"):
            mask = self._parse_comparison(self._resolve_field(word), operator)
        else:
            mask = self._check_text_match(match_default_columns(self._table, word), word)
        return self._context.collapse(mask)

    def _match_text(self, key: str, value: Token, whole_value: bool) -> Bools:
        mask = match_text_column(self._table, key, value, whole_value)
        if key == "predicted":
            mask = get_stacks(self._table).spread(mask)
        return self._check_text_match(mask, value)

    def _check_text_match(self, mask: Bools, token: Token) -> Bools:
        """Return `mask`, or raise an error if it is empty and `token` looks like other syntax."""
        if not self._is_stored and (advice := find_syntax_advice(token)) and not mask.any():
            self._raise_error(
                f"No picture matches the text “{token.text}”. {advice} "
                "To search for exactly this text, put it in quotation marks.",
                token,
            )
        return mask

    def _evaluate_prefix(self, prefix: Token, value: Token) -> Bools:
        name = PREFIX_ALIASES.get(prefix.text.lower(), prefix.text.lower())
        collapse = self._context.collapse
        if name in TEXT_PREFIXES:
            key = TEXT_PREFIXES[name]
            return collapse(self._match_text(key, value, whole_value=key != name))
        if name in HIERARCHY_PREFIXES:
            try:
                return collapse(HIERARCHY_PREFIXES[name](self._table, value.text))
            except ValueError as error:
                self._raise_error(str(error), value)
        if name in ("bucket", "rejected"):
            return self._evaluate_bucket(value, rejected=name == "rejected")
        if name != "is":
            field = find_field(self._table, name)
            if field and field.kind not in (ValueKind.TEXT, ValueKind.SCORE):
                return collapse(self._compare_values(field, "=", value))
            self._raise_error(
                f"Unknown prefix “{prefix.text}”. Before a colon, expected one of: bucket, "
                f"rejected, is, {', '.join(TEXT_PREFIXES | HIERARCHY_PREFIXES)}.",
                prefix,
            )
        if (state := value.text.lower()) not in STATE_PREDICATES:
            self._raise_error(
                f"Unknown state “{value.text}”. "
                f"After “is:”, expected one of: {', '.join(STATE_PREDICATES)}.",
                value,
            )
        self._context.include_hidden |= state == "hidden"
        mask = STATE_PREDICATES[state](self._table)
        return collapse(mask) if state in ANY_MEMBER_STATES else mask

    def _evaluate_bucket(self, name: Token, rejected: bool) -> Bools:
        """Evaluate the bucket `name` or, if there is none, the group of that name."""
        try:
            find_bucket(self._table, name.text)
        except MediaTableError:
            with suppress(MediaTableError):
                group = find_group(self._table, name.text)
                return self._context.collapse(get_group_mask(self._table, group, rejected))
        try:
            bucket = find_bucket(self._table, name.text)
            if bucket.query and bucket.key not in self._context.live_bucket_masks:
                self._context.live_bucket_masks[bucket.key] = _Parser(
                    self._context, bucket.query, is_stored=True
                ).parse()
        except QueryError as error:
            cause = error.reason.rpartition(" works: ")[2]
            self._raise_error(f"The live bucket “{name.text}” no longer works: {cause}", name)
        except MediaTableError as error:
            self._raise_error(str(error), name)
        if bucket.query and not rejected:
            return self._context.live_bucket_masks[bucket.key]
        return self._context.collapse(self._table[bucket.rejected_key if rejected else bucket.key])

    def _resolve_field(self, name: Token) -> Field:
        if (field := find_field(self._table, name.text)) is None:
            hint = format_did_you_mean(name.text, get_fields(self._table))
            self._raise_error(f"There is no column “{name.text}”.{hint}", name)
        return field

    def _parse_comparison(self, field: Field, operator: Token) -> Bools:
        value = self._expect_value(f"a value after “{operator.text}”")
        if field.kind is ValueKind.TEXT:
            if operator.text not in ("=", "!="):
                self._raise_error(f"“{field.name}” is text: use =, != or a colon.", operator)
            equal_mask = self._match_text(field.key, value, whole_value=True)
            if operator.text == "=":
                return equal_mask
            return ~equal_mask & self._table.texts[field.key].non_empty_mask
        return self._compare_values(field, operator.text, value)

    def _compare_values(self, field: Field, operator: str, value: Token) -> Bools:
        """Compare the numeric `field` with `value`. A partial date must match as a whole."""
        next_token = self._tokens[-1]
        if next_token.kind == "word" and next_token.text.lower() in UNITS.get(field.kind, ()):
            value = value._replace(text=value.text + self._tokens.pop().text, end=next_token.end)
        try:
            low, high = parse_quantity(value.text, field.kind)
        except ValueError as error:
            self._raise_error(str(error), value)
        values = field.get_values(self._table)
        ends = get_period_ends(self._table, values) if field.kind is ValueKind.DATE else values
        match operator:
            case "<":
                return ends < low
            case "<=":
                return ends <= high
            case ">":
                return values > high
            case ">=":
                return values >= low
            case "=":
                return (values >= low) & (ends <= high)
        return (ends < low) | (values > high)
