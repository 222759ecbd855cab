"""Use cases: choosing the library's model, and reading its buckets to train one."""

import numpy as np

from mediatable.concepts.dataset import Dataset
from mediatable.concepts.registry import (
    BUILT_IN_MODELS,
    DEFAULT_MODEL,
    ModelInfo,
    find_model,
    select_best_installed_model,
)
from mediatable.library.entities.models import activate_model, get_active_model, register_model
from mediatable.library.labels.training_set import read_training_set
from mediatable.library.service.context import ServiceContext
from mediatable.library.service.pictures import PictureService
from mediatable.utils.files import AnyPath


class ModelService:
    def __init__(self, context: ServiceContext, pictures: PictureService) -> None:
        self._store, self._pictures = context.store, pictures

    def activate(self, model: ModelInfo | None = None, default: str = DEFAULT_MODEL) -> ModelInfo:
        """Make `model` the library's, and return it.

        With None, the library's model is read again from its source, in case it was retrained. A
        new library gets the model `default`.
        """
        if model is None:
            current = get_active_model(self._store.refresh())
            model = find_model(current.source if current else default)
        if model != get_active_model(self._store.refresh()):
            with self._store.transaction(derived=True) as transaction:
                activate_model(transaction, model)
        return model

    def activate_best_installed(self) -> None:
        """Replace the library's model with the best installed one, if it is a lesser built-in."""
        current, best = self.activate(), find_model(select_best_installed_model())
        if current.source in BUILT_IN_MODELS and current.quality_rank < best.quality_rank:
            self.activate(best)

    def register(self, source: AnyPath) -> ModelInfo:
        """List the model `source`, a built-in name or a path, among the library's models."""
        model = find_model(source)
        with self._store.transaction() as transaction:
            register_model(transaction, model)
        return model

    def read_training_set(self, bucket_names: tuple[str, ...], seed: int) -> tuple[Dataset, str]:
        """Return the buckets `bucket_names`, sampled with `seed`, and the default recipe."""
        table = self._pictures.verify_rows(np.flatnonzero(~self._store.table["removed"]))
        return read_training_set(self._store.path, table, bucket_names, seed)
