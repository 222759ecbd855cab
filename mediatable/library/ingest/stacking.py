"""Forming stacks and choosing their covers.

A stack forms from files with one directory and stem. Like any other property of a picture, it
then survives the move, renaming or loss of a file.
"""

from pathlib import Path

import numpy as np

from mediatable.library.entities.shots import get_child_rows, get_file_rows
from mediatable.library.entities.stack_decisions import share_decisions
from mediatable.library.entities.stacks import get_cover_rows, get_stacks, include_stack_rows
from mediatable.library.ingest.namesakes import FileKind, Namesakes, fill_stem_keys, get_file_kinds
from mediatable.library.ingest.pairing import match_captures
from mediatable.library.storage.schema import depends_on_pixels, get_key_prefix
from mediatable.library.storage.store import Store
from mediatable.library.storage.table import Table
from mediatable.library.storage.transaction import Transaction
from mediatable.utils.arrays import Bools, Ints
from mediatable.utils.integer_sets import sort_distinct


def update_stacks(store: Store) -> None:
    """Bring all stacks in `store` in line with their files."""
    with store.transaction(derived=True) as transaction:
        fill_stem_keys(transaction)
    namesakes = Namesakes(table := store.table)
    rows = sort_distinct(np.flatnonzero(table["stack"]), *namesakes.pairs)
    update_stacks_of_rows(store, rows, namesakes)


def update_stacks_of_rows(store: Store, rows: Ints, namesakes: Namesakes) -> None:
    """Stack `rows` with those `namesakes` that are the same captures, and update their stacks."""
    if not len(rows := rows[namesakes.contains(rows) | (store.table["stack"][rows] > 0)]):
        return
    with store.transaction(derived=True) as transaction:
        table = transaction.table
        companions, stills = _find_new_pairs(store.path, table, rows, namesakes)
        members = include_stack_rows(table, sort_distinct(rows, companions, stills))
        members = members[table["parent"][members] == 0]
        labels = get_cover_rows(table, np.arange(table.row_count))
        labels = _merge_labels(labels, companions, stills)
        # A retired row has no file, and is a stack of its own.
        is_retired = ~table.texts["folder"].non_empty_mask[members]
        covers = _select_covers(table, members, np.where(is_retired, ~members, labels[members]))
        _save_stacks(transaction, members, covers)


def _find_new_pairs(
    library_path: Path, table: Table, rows: Ints, namesakes: Namesakes
) -> tuple[Ints, Ints]:
    """Return the companions that join a still's stack, and those stills. One is among `rows`."""
    companions, stills = namesakes.pairs
    is_requested = np.zeros(table.row_count, bool)
    is_requested[rows] = True
    is_ready = (table["read"] | table["previewed"]) & ~table["offline"] & ~table["removed"]
    is_ready &= ~table["outdated"] & ~table["edited"]
    mask = (is_requested[companions] | is_requested[stills]) & is_ready[companions]
    mask &= is_ready[stills] & ~_has_online_still(table, companions)
    companions, stills = companions[mask], stills[mask]
    mask = match_captures(library_path, table, companions, stills)
    companions, indices = np.unique(companions[mask], return_index=True)
    return companions, stills[mask][indices]


def _has_online_still(table: Table, rows: Ints) -> Bools:
    """Return whether each of `rows` is in a stack that has its still."""
    is_still = (get_file_kinds(table) == FileKind.STILL.value) & ~table["offline"]
    mask: Bools = get_stacks(table).collapse(is_still)[get_cover_rows(table, rows)]
    return mask


def _merge_labels(labels: Ints, companions: Ints, stills: Ints) -> Ints:
    """Return `labels`, with that of each of `companions` replaced by that of its still."""
    replacements = np.arange(len(labels))
    replacements[labels[companions]] = labels[stills]
    return replacements[labels]


def _save_stacks(transaction: Transaction, members: Ints, covers: Ints) -> None:
    """Store the `covers` of the file rows `members`. A cover without other members has no stack."""
    table, children = transaction.table, get_child_rows(transaction.table)
    references = table["stack"].copy()
    references[members] = np.where(np.bincount(covers)[covers] > 1, covers + 1, 0)
    parents = get_file_rows(table, children)
    references[children] = references[parents]
    rows = np.append(members, children[np.isin(parents, members)])
    changed_rows = rows[references[rows] != table["stack"][rows]]
    transaction.set_cells("stack", changed_rows, references[changed_rows])
    _copy_scores_to_new_covers(transaction, members[members == covers])
    rows = rows[references[rows] > 0]
    covered_rows = rows[references[rows] != rows + 1]
    if table["unmerged"].any():  # A new file may be a missing member, which its signature shows.
        covered_rows = covered_rows[~table["offline"][covered_rows]]
    for key in filter(depends_on_pixels, table.arrays):
        transaction.set_cells(key, covered_rows[~np.isnan(table[key][covered_rows])], np.nan)
    rows = rows[np.isin(references[rows], references[changed_rows])]
    share_decisions(transaction, rows, table["unmerged"][get_file_rows(table, rows)])


def _copy_scores_to_new_covers(transaction: Transaction, covers: Ints) -> None:
    """Give `covers` the scores of their previous covers, which are provisional for them."""
    table = transaction.table
    previous_covers = get_cover_rows(table, covers)
    covers, previous_covers = (
        rows[covers != previous_covers] for rows in (covers, previous_covers)
    )
    for key in table.arrays if len(covers) else ():
        if get_key_prefix(key) == "score":
            mask = np.isnan(table[key][covers])
            transaction.set_cells(key, covers[mask], table[key][previous_covers[mask]])


def _select_covers(table: Table, members: Ints, labels: Ints) -> Ints:
    """Return, for each of `members`, the best one of those that have its one of `labels`.

    If none can be scored, the present cover stays, since it has the scores.
    """
    is_unusable = table["offline"][members] | table.texts["problem"].non_empty_mask[members]
    is_other_unusable = is_unusable & (table["stack"][members] != members + 1)
    kinds = get_file_kinds(table, members)
    order = np.lexsort(
        (
            members,
            kinds,
            is_other_unusable,
            is_unusable,
            table["hidden"][members],
            table["removed"][members],
        )
    )
    _, firsts, inverse = np.unique(labels[order], return_index=True, return_inverse=True)
    covers = np.empty_like(members)
    covers[order] = members[order][firsts[inverse]]
    return covers
