"""Restoring the chosen model, the text searches and the renamed clusters. None is undone."""

from contextlib import suppress
from dataclasses import replace

from mediatable.concepts.registry import ModelInfo, find_model
from mediatable.errors import MediaTableError
from mediatable.library.editing.restore_history import get_library_ids
from mediatable.library.entities.clusters import CLUSTERS_KEY, has_renamed_clusters
from mediatable.library.entities.models import (
    activate_model,
    get_active_model,
    get_known_models,
    register_model,
)
from mediatable.library.entities.rankings import Ranking, get_text_searches
from mediatable.library.storage.schema import make_blank_column
from mediatable.library.storage.table import Table
from mediatable.library.storage.transaction import Transaction
from mediatable.utils.arrays import Ints


def restore_models(transaction: Transaction, backup: Table) -> None:
    """Register the models of `backup` that are missing, and activate its own in a new library.

    A model whose file or weights are missing does not displace an active one.
    """
    table = transaction.table
    known_models = {model.source: model for model in get_known_models(table)}
    for source, model in {model.source: model for model in get_known_models(backup)}.items():
        if source not in known_models:
            known_models[source] = _find_current_version(model) or model
            register_model(transaction, known_models[source])
    if not (chosen_model := get_active_model(backup)):
        return
    model = known_models[chosen_model.source]
    is_first_restore = backup.records["id"] not in get_library_ids(table)
    if not get_active_model(table) or (
        is_first_restore and _find_current_version(model) and not model.download_size
    ):
        activate_model(transaction, model)


def _find_current_version(model: ModelInfo) -> ModelInfo | None:
    with suppress(MediaTableError, OSError):
        return find_model(model.source)
    return None


def get_missing_searches(table: Table, backup: Table) -> list[tuple[Ranking, ModelInfo]]:
    """Return the text searches of `backup` that `table` lacks, oldest first, with their models.

    Call `restore_models` first. Two versions of a network share the embedding that a search weighs.
    """
    models = {model.source: model for model in get_known_models(table)}
    sources = {model.id: model.source for model in get_known_models(backup)}
    return [
        (replace(search, model=(model := models[sources[search.model]]).id), model)
        for search in get_text_searches(backup)
        if search.key not in table.records
    ]


def restore_clusters(transaction: Transaction, backup: Table, rows: Ints) -> None:
    """Take the clusters of `backup` if only those were renamed. Its rows are `rows` here, or -1."""
    if has_renamed_clusters(transaction.table) or not has_renamed_clusters(backup):
        return
    mask = (rows >= 0) & (backup["cluster"] > 0)
    column = make_blank_column("cluster", transaction.row_count)
    column[rows[mask]] = backup["cluster"][mask]
    transaction.replace_column("cluster", column)
    records = [
        record | {"typical": [rows.item(row) for row in record["typical"] if mask[row]]}
        for record in backup.records[CLUSTERS_KEY]
    ]
    transaction.set_record(CLUSTERS_KEY, records)
