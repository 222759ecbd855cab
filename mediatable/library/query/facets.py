"""The hierarchies to browse a library by, and their terms in a query."""

import calendar
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from mediatable.library.query.facet_tree import LAST_SORT_TEXT, ROOT, FacetNodes, FacetTree
from mediatable.library.query.hierarchy_terms import LOCATION_SEPARATOR, PARTIAL_PRECISIONS
from mediatable.library.query.lexer import Token, quote_token, tokenize
from mediatable.library.query.ranges import join_queries
from mediatable.library.storage.table import Table
from mediatable.library.storage.text_column import TextColumn
from mediatable.media.capture_dates import DatePrecision
from mediatable.utils.arrays import Int32s
from mediatable.utils.cell_formats import SECONDS_PER_DAY, timestamp_to_datetime
from mediatable.utils.files import decode_for_display

FIRST_DAY, LAST_DAY = np.array(["0001-01-01", "9998-12-31"], "datetime64[D]").astype(int).tolist()
"""The days since 1970 whose periods a query can name."""
PRECISION_COUNT = len(DatePrecision)


class Facet(NamedTuple):
    """The declaration of one hierarchy."""

    title: str
    column_keys: tuple[str, ...]
    """The columns that the tree depends on."""
    term_prefixes: tuple[str, ...]
    """The name and operator of each term in the queries of its nodes."""
    add_nodes: Callable[[Table, FacetNodes], Int32s]
    """Adds the nodes below the root, and returns each row's node."""

    def build_tree(self, table: Table) -> FacetTree:
        nodes = FacetNodes()
        nodes.add_node(ROOT, f"All {self.title.lower()}", "")
        return FacetTree(nodes, self.add_nodes(table, nodes))

    def split_query(self, query: str) -> tuple[str, str]:
        """Return `query` without this facet's top-level terms, and those terms as a node has them.

        Raise `QueryError` if `query` is malformed.
        """
        tokens, depth = tokenize(query), 0
        other_parts, terms, offset = [], [], 0
        for index, token in enumerate(tokens):
            depth += (token.kind == "(") - (token.kind == ")")
            if depth == 0 and token.kind == "or":
                return query, ""
            if depth == 0 and (term := self._match_term(tokens, index)):
                start = tokens[index - 1] if index and tokens[index - 1].kind == "and" else token
                other_parts.append(query[offset : start.start].strip())
                terms.append(term)
                offset = tokens[index + 2].end
        remainder = " ".join(filter(None, [*other_parts, query[offset:].strip()]))
        if (first_token := tokenize(remainder)[0]).kind == "and":
            remainder = remainder[first_token.end :].strip()
        return remainder, " and ".join(terms)

    def replace_terms(self, query: str, node_query: str) -> str:
        """Return `query` with this facet's top-level terms replaced by `node_query`."""
        return join_queries(self.split_query(query)[0], node_query)

    def _match_term(self, tokens: list[Token], index: int) -> str | None:
        """Return the term of this facet that starts at `tokens[index]` and is not negated."""
        if index + 3 >= len(tokens) or tokens[index - 1].kind in ("not", ":", "operator"):
            return None
        name, operator, value = tokens[index : index + 3]
        prefix = name.text.lower() + {":": ":", "operator": f" {operator.text} "}.get(
            operator.kind, ""
        )
        if prefix not in self.term_prefixes or value.kind not in ("word", "quoted"):
            return None
        return prefix + quote_token(value.text)


def _map_values(column: TextColumn, add_node: Callable[[str], int]) -> Int32s:
    """Return the node of each row of `column`. `add_node` is called once for each value."""
    get_node = cache(lambda value: add_node(decode_for_display(value)))
    return column.map_pages(lambda page: np.fromiter(map(get_node, page.values), int), np.int32)


def _add_directories(table: Table, nodes: FacetNodes) -> Int32s:
    nodes_by_path: dict[str, int] = {}
    occupied_nodes = set[int]()

    def add_directory(text: str) -> int:
        path, missing_paths = text.replace("\\", "/").rstrip("/"), []
        while path and path not in nodes_by_path:
            missing_paths.append(path)
            path = path.rpartition("/")[0].rstrip("/")
        node = nodes_by_path.get(path, ROOT)
        for path in reversed(missing_paths):
            query = f"under:{quote_token(path)}"
            node = nodes_by_path[path] = nodes.add_node(node, path.rpartition("/")[2], query)
        occupied_nodes.add(node)
        return node

    row_nodes = _map_values(table.texts["folder"], add_directory)
    _skip_leading_directories(nodes, occupied_nodes)
    return row_nodes


def _skip_leading_directories(nodes: FacetNodes, occupied_nodes: set[int]) -> None:
    """Start each top-level branch at its first directory with pictures or several children."""
    children = defaultdict[int, list[int]](list)
    for node, parent in enumerate(nodes.parents[1:], 1):
        children[parent].append(node)
    for node in children[ROOT]:
        while node not in occupied_nodes and len(children[node]) == 1:
            node = children[node][0]
        nodes.parents[node] = ROOT


def _add_locations(table: Table, nodes: FacetNodes) -> Int32s:
    def add_location(text: str) -> int:
        query = f"location = {quote_token(text)}"
        if not text:
            return nodes.add_node(ROOT, "No location", query, LAST_SORT_TEXT)
        town, _, country = text.rpartition(LOCATION_SEPARATOR)
        country_node = nodes.add_node(ROOT, country, f"country:{quote_token(country)}")
        return nodes.add_node(country_node, town, query) if town else country_node

    return _map_values(table.texts["location"], add_location)


def _add_dates(table: Table, nodes: FacetNodes) -> Int32s:
    @cache
    def add_year(year: int) -> int:
        return nodes.add_node(ROOT, str(year), f"date = {year:04}")

    @cache
    def add_month(year: int, month: int) -> int:
        query = f"date = {year:04}-{month:02}"
        return nodes.add_node(add_year(year), calendar.month_name[month], query, str(month))

    def add_partial_date(parent: int, label: str, precision_name: str) -> int:
        query = f"{nodes.queries[parent]} and precision:{precision_name}"
        return nodes.add_node(parent, label, query, LAST_SORT_TEXT)

    def add_date(day: int, precision: int) -> int:
        date = timestamp_to_datetime(day * SECONDS_PER_DAY).date()
        if precision == PARTIAL_PRECISIONS["year"]:
            return add_partial_date(add_year(date.year), "Month unknown", "year")
        month_node = add_month(date.year, date.month)
        if precision == PARTIAL_PRECISIONS["month"]:
            return add_partial_date(month_node, "Day unknown", "month")
        label = f"{date.day} {calendar.day_name[date.weekday()]}"
        return nodes.add_node(month_node, label, f"date = {date}")

    days = np.floor(table["date"] / SECONDS_PER_DAY)
    dated_mask = (days >= FIRST_DAY) & (days <= LAST_DAY)
    row_nodes = np.full(table.row_count, ROOT, np.int32)
    if len(keys := days[dated_mask].astype(np.int32)):
        first_day = int(keys.min())
        keys = (keys - first_day) * PRECISION_COUNT + table["taken_precision"][dated_mask]
        nodes_by_key = np.zeros(keys.max() + 1, np.int32)
        nodes_by_key[keys] = 1
        for key in np.flatnonzero(nodes_by_key).tolist():
            nodes_by_key[key] = add_date(first_day + key // PRECISION_COUNT, key % PRECISION_COUNT)
        row_nodes[dated_mask] = nodes_by_key[keys]
    return row_nodes


FACETS = (
    Facet("Folders", ("folder",), ("under:",), _add_directories),
    Facet("Dates", ("date", "taken_precision"), ("date = ", "date:", "precision:"), _add_dates),
    Facet("Locations", ("location",), ("country:", "location = "), _add_locations),
)
