"""Use case: showing which parts of a picture raise the score of a concept."""

import numpy as np

from mediatable.concepts.base import HeatMap
from mediatable.concepts.registry import ModelInfo, find_signature_model
from mediatable.errors import MediaTableError
from mediatable.library.entities.models import get_active_model
from mediatable.library.service.context import ServiceContext
from mediatable.scoring.messages import HeatMapTask
from mediatable.scoring.pool import Pool
from mediatable.utils.text import normalize_case


def find_concept_index(model: ModelInfo, concept: str) -> int:
    """Return the index of `concept` in `model`, ignoring case if no name matches exactly."""
    if concept in model.concepts:
        return model.concepts.index(concept)
    if normalize_case(concept) not in (names := [*map(normalize_case, model.concepts)]):
        raise MediaTableError(
            f"The model {model.name} has no concept “{concept}”. "
            f"Choose from: {', '.join(model.concepts)}."
        )
    return names.index(normalize_case(concept))


def request_heat_map(
    pool: Pool,
    model: ModelInfo,
    concept: str,
    path: bytes,
    seconds: float = 0,
    stamp: tuple[int, int] | None = None,
) -> HeatMap:
    """Have `pool` explain the score of `concept` by `model`. The rest is as in `HeatMapTask`."""
    concept_index = find_concept_index(model, concept)
    task = HeatMapTask(0, path, pool.load_model(model), concept_index, seconds, stamp)
    heat_map: HeatMap = pool.run_task(task)
    return heat_map


class HeatMapService:
    def __init__(self, context: ServiceContext) -> None:
        self._context = context

    def compute(self, row: int, concept: str) -> HeatMap:
        """Return the heat map of the active model's `concept` in the picture at `row`."""
        table = self._context.store.table
        if (model := get_active_model(table)) is None:
            raise MediaTableError("The library has no model yet.")
        if table["offline"][row]:
            raise MediaTableError("The picture is offline.")
        return request_heat_map(
            self._context.get_pool(),
            find_signature_model(model),
            concept,
            table.get_path(row),
            float(np.nan_to_num(table["keyframe"][row])),
            (table["size"].item(row), table["modified"].item(row)),
        )
