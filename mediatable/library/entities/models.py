"""The models that have scored a library, and which of them is active."""

import numpy as np

from mediatable.concepts.registry import ModelInfo
from mediatable.library.entities.provisional import copy_provisional_scores
from mediatable.library.storage.schema import get_norm_key, get_score_key
from mediatable.library.storage.table import Table
from mediatable.library.storage.transaction import Transaction


def get_known_models(table: Table) -> list[ModelInfo]:
    """Return the models that are registered in `table`, earlier versions first."""
    models = [
        ModelInfo(
            name=record["name"],
            source=record["source"],
            id=key.partition("/")[2],
            concepts=tuple(record["concepts"]),
            kind=record.get("kind", ""),
            slots=tuple(record.get("slots", ())),
        )
        for key, record in table.get_records("model").items()
    ]
    return sorted(models, key=lambda model: model.id == table.records.get(f"latest/{model.source}"))


def get_active_model(table: Table) -> ModelInfo | None:
    """Return the model whose scores are shown, or None before the first one is chosen."""
    active_id = table.records.get("model")
    return next((model for model in get_known_models(table) if model.id == active_id), None)


def get_score_keys(model: ModelInfo) -> list[str]:
    """Return the keys of the score columns of `model`, in the order of its concepts."""
    return [get_score_key(model.id, concept) for concept in model.concepts]


def get_model_name(table: Table, model_id: str) -> str:
    """Return the name of the registered model `model_id`."""
    return str(table.records[f"model/{model_id}"]["name"])


def register_model(transaction: Transaction, model: ModelInfo) -> None:
    """Record `model`, which takes over from the earlier versions that have its source."""
    table = transaction.table
    if table.records.get(f"latest/{model.source}") != model.id:
        for earlier in get_known_models(table):
            if earlier.source == model.source and earlier.id != model.id:
                _take_over(transaction, earlier, model)
    record = {
        "name": model.name,
        "source": model.source,
        "kind": model.kind,
        "concepts": [*model.concepts],
        "slots": [*model.slots],
    }
    transaction.set_record(f"model/{model.id}", record)
    transaction.set_record(f"latest/{model.source}", model.id)


def _take_over(transaction: Transaction, earlier: ModelInfo, model: ModelInfo) -> None:
    """Give `model` the scores, text searches and active state of its `earlier` version."""
    if transaction.get_record("model") == earlier.id:
        transaction.set_record("model", model.id)
    copy_provisional_scores(transaction, earlier, model)
    # Two versions of one network share the embedding that a text search weighs.
    for key, search in transaction.table.get_records("ranking/phrase").items():
        if search["model"] == earlier.id and earlier.kind == model.kind:
            transaction.set_record(key, search | {"model": model.id})


def activate_model(transaction: Transaction, model: ModelInfo) -> None:
    """Register `model` and make it the active one. The present scores stay as provisional."""
    previous = get_active_model(transaction.table)
    transaction.set_record("model", model.id)
    register_model(transaction, model)
    if previous and previous.source != model.source:
        copy_provisional_scores(transaction, previous, model)


def delete_superseded_models(transaction: Transaction) -> None:
    """Delete each earlier version of a model once the latest has scored all of its rows.

    An offline picture is never scored again, so it keeps the earlier version for good.
    """
    table = transaction.table
    for model in get_known_models(table):
        if (latest_id := table.records.get(f"latest/{model.source}", model.id)) != model.id:
            is_waiting = np.isnan(table[get_norm_key(latest_id)]) & ~table["removed"]
            if not (is_waiting & (table[get_norm_key(model.id)] > 0)).any():
                transaction.set_record(f"model/{model.id}", None)
                for key in (*get_score_keys(model), get_norm_key(model.id)):
                    transaction.replace_column(key, np.zeros(0))
