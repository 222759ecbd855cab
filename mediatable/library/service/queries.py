"""Use cases: filtering, sorting and counting."""

from collections.abc import Iterable

from mediatable.library.entities.buckets import Bucket
from mediatable.library.entities.stacks import get_stacks
from mediatable.library.query.facet_tree import FacetCounts, FacetTree
from mediatable.library.query.facets import Facet
from mediatable.library.query.parser import count_bucket_members, evaluate_query
from mediatable.library.query.result_set import ResultSet
from mediatable.library.query.sorting import Sort
from mediatable.library.service.context import ServiceContext
from mediatable.library.similarity.learning import get_referenced_buckets, update_bucket_rankings
from mediatable.library.storage.table import Table
from mediatable.utils.arrays import Bools


class QueryService:
    """A bucket's score column is learned when a query first names it.

    These methods use the latest snapshot, and wait for the library file only to save such a column.
    """

    def __init__(self, context: ServiceContext) -> None:
        self._store = context.store
        self._facet_trees: dict[Facet, tuple[object, FacetTree]] = {}
        """The latest tree of each facet, after the version of the columns that it is from."""

    def evaluate(self, *queries: str) -> Bools:
        """Return the mask of the captures that match all `queries`."""
        return evaluate_query(self._prepare_table(queries), *queries)

    def build_result_set(
        self, queries: tuple[str, ...], sort: Sort, collapse_stacks: bool = False
    ) -> ResultSet:
        """Return the rows that match all `queries`, in the order `sort`.

        With `collapse_stacks`, a stack is represented by its cover.
        """
        table = self._prepare_table([*queries, sort.by])
        return ResultSet.from_query(table, queries, sort, collapse_stacks)

    def count_bucket_members(self) -> dict[Bucket, int | None]:
        """Return each bucket's file count, or None for a live one whose query has an error."""
        return count_bucket_members(self._prepare_table([]), collapse_stacks=False)

    def count_facet(self, facet: Facet, scope_query: str, query: str) -> FacetCounts:
        """Count, for each node of `facet`, the captures that selecting it would show.

        Those match `scope_query`, the node, and `query` without its terms of `facet`.
        """
        other_query, terms = facet.split_query(query)
        table = self._prepare_table([scope_query, other_query])
        version = table.row_count, *map(table.revisions.get, facet.column_keys)
        entry = self._facet_trees.get(facet)
        if entry is None or entry[0] != version:
            entry = self._facet_trees[facet] = version, facet.build_tree(table)
        tree, mask = entry[1], evaluate_query(table, scope_query, other_query)
        counts = tree.count_captures(mask, get_stacks(table))
        return FacetCounts(tree, counts, tree.nodes.find_node(terms))

    def _prepare_table(self, texts: Iterable[str]) -> Table:
        if buckets := get_referenced_buckets(self._store.table, *texts):
            update_bucket_rankings(self._store, buckets)
        return self._store.table
