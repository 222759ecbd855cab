"""Which model answers a text search."""

from mediatable.concepts.registry import CLIP_MODEL, TEXT_MODEL, ModelInfo, find_model
from mediatable.library.entities.models import get_known_models
from mediatable.library.entities.rankings import Ranking
from mediatable.library.storage.schema import get_norm_key
from mediatable.library.storage.table import Table


def select_search_model(table: Table, search: Ranking | None = None) -> ModelInfo:
    """Return the model for a new text search in `table`, or for the existing `search`.

    A new search uses `clip`, unless `table` has `text` signatures or only `text` is installed. An
    existing one keeps its model, because its weights apply to no other's signatures.
    """
    clip_model, text_model = find_model(CLIP_MODEL), find_model(TEXT_MODEL)
    if search:
        sources = {model.id: model.source for model in (*get_known_models(table), text_model)}
        return text_model if sources.get(search.model) == TEXT_MODEL else clip_model
    has_text_signatures = (table[get_norm_key(text_model.id)] > 0).any()
    is_only_text_installed = clip_model.download_size and not text_model.download_size
    return text_model if has_text_signatures or is_only_text_installed else clip_model
