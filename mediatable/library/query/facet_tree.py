"""A hierarchy over the rows of a table, in which each node has a query and a count."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from mediatable.library.entities.stacks import Stacks
from mediatable.library.storage.collation import compute_natural_keys, rank_texts
from mediatable.utils.arrays import Bools, Int32s, Ints
from mediatable.utils.foreground import FOREGROUND_GATE
from mediatable.utils.integer_sets import subtract_sets
from mediatable.utils.text import normalize_case

ROOT = 0
LAST_SORT_TEXT = "\U0010ffff"


@dataclass
class FacetNodes:
    """The nodes of a tree, by index. `ROOT` stands for all rows, and is its own parent."""

    labels: list[str] = field(default_factory=list)
    queries: list[str] = field(default_factory=list)
    parents: list[int] = field(default_factory=list)
    sort_texts: list[str] = field(default_factory=list)
    _nodes_by_query: dict[str, int] = field(default_factory=dict)

    def find_node(self, query: str) -> int | None:
        return self._nodes_by_query.get(normalize_case(query))

    def add_node(self, parent: int, label: str, query: str, sort_text: str = "") -> int:
        """Return the node of `query`, which is added if it is new. Case never matters in queries.

        Siblings are in the natural order of `sort_text`, or else of `label`.
        """
        FOREGROUND_GATE.wait()
        node = self._nodes_by_query.setdefault(normalize_case(query), len(self.labels))
        if node == len(self.labels):
            self.labels.append(label)
            self.queries.append(query)
            self.parents.append(parent)
            self.sort_texts.append(sort_text or label)
        return node


class FacetTree:
    """An immutable tree of `nodes`. `row_nodes` has the deepest node of each row."""

    def __init__(self, nodes: FacetNodes, row_nodes: Int32s) -> None:
        self.nodes, self._row_nodes = nodes, row_nodes
        self.parents: Ints = np.array(nodes.parents)
        self.depths: Ints = np.zeros_like(self.parents)
        ancestors = np.arange(len(self.parents))
        while ancestors.any():
            self.depths += ancestors != ROOT
            ancestors = self.parents[ancestors]
        text = normalize_case("\0".join([*nodes.sort_texts, ""])).encode()
        ranks = rank_texts(compute_natural_keys(np.frombuffer(text, np.uint8)))
        self._children = np.lexsort((ranks[1:], self.parents[1:])) + 1
        self._child_offsets = self.parents[self._children].searchsorted(np.arange(len(ranks) + 1))

    def get_children(self, node: int) -> Ints:
        return self._children[self._child_offsets[node] : self._child_offsets[node + 1]]

    def get_ancestors(self, node: int) -> list[int]:
        """Return the ancestors of `node`, from its parent to `ROOT`."""
        return [node := self.parents.item(node) for _ in range(self.depths[node])]

    def count_captures(self, mask: Bools, stacks: Stacks) -> Ints:
        """Return the number of captures of `mask` in the subtree of each node.

        As in a query, a stack is in each node that any of its members is in.
        """
        row_nodes, node_count = self._row_nodes, len(self.parents)
        counts = np.bincount(row_nodes.compress(mask), minlength=node_count)
        for depth in range(self.depths.max(), 0, -1):
            level = np.flatnonzero(self.depths == depth)
            np.add.at(counts, self.parents[level], counts[level])
        is_apart = mask[stacks.covers] & (row_nodes[stacks.rows] != row_nodes[stacks.covers])
        covers = stacks.covers[is_apart]
        uncounted_pairs = subtract_sets(
            self._encode_ancestor_pairs(covers, row_nodes[stacks.rows[is_apart]]),
            self._encode_ancestor_pairs(covers, row_nodes[covers]),
        )
        return counts + np.bincount(uncounted_pairs % node_count, minlength=node_count)

    def _encode_ancestor_pairs(self, covers: Ints, nodes: Ints | Int32s) -> Ints:
        """Return an integer for each of `covers` with its node, and with each non-root ancestor."""
        pairs = [covers[:0]]
        while nodes.any():
            pairs.append((covers * len(self.parents) + nodes)[nodes != ROOT])
            nodes = self.parents[nodes]
        return np.concatenate(pairs)


@dataclass(frozen=True, eq=False)
class FacetCounts:
    """The number of pictures that each node of `tree` would show."""

    tree: FacetTree
    counts: Ints
    active_node: int | None
    """The node that the query selects, or None if its terms are those of no node."""

    @cached_property
    def _listed_mask(self) -> Bools:
        """The nodes with pictures, and the path to `active_node`."""
        mask, node = self.counts > 0, self.active_node or ROOT
        mask[[node, *self.tree.get_ancestors(node)]] = True
        return mask

    def get_children(self, node: int) -> Ints:
        """Return the children of `node`, without the empty ones."""
        children = self.tree.get_children(node)
        return children[self._listed_mask[children]]

    def list_nodes(self, expanded_nodes: Iterable[int]) -> Ints:
        """Return `ROOT`, its children and those of `expanded_nodes`, in depth-first order."""
        expanded_mask = np.zeros(len(self.counts), bool)
        expanded_mask[[ROOT, *expanded_nodes]] = True
        runs, pending_runs = [], [np.array([ROOT])]
        while pending_runs:
            run = pending_runs.pop()
            if len(indices := np.flatnonzero(expanded_mask[run])):
                run, remainder = np.split(run, [indices[0] + 1])
                pending_runs += [remainder, self.get_children(run[-1])]
            runs.append(run)
        return np.concatenate(runs)
