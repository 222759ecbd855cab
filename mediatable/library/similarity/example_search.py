"""Query by example: rankings by similarity to given pictures."""

import os
from collections.abc import Callable

import numpy as np

from mediatable.concepts.registry import ModelInfo, find_signature_model
from mediatable.errors import MediaTableError
from mediatable.library.entities.paths import find_rows_by_path
from mediatable.library.entities.rankings import LIKENESS, Ranking
from mediatable.library.entities.stacks import get_cover_rows
from mediatable.library.similarity.scoring import sample_evenly
from mediatable.library.similarity.signatures import Signatures
from mediatable.library.storage.table import Table
from mediatable.scoring.messages import SignatureTask
from mediatable.scoring.pool import Pool
from mediatable.utils.arrays import Int8s, Ints
from mediatable.utils.files import AnyPath, as_path, decode_for_display
from mediatable.utils.integer_sets import sort_distinct
from mediatable.vision.nearest import normalize_rows

MAX_EXAMPLES = 5000
MAX_WORD_LISTS = 50


def _make_similarity_ranking(model: ModelInfo, examples: Int8s, label: str) -> Ranking:
    """Return a ranking by similarity to the signatures `examples`, titled `label`.

    It matches visual words if `model` has them, and otherwise the mean unit vector.
    """
    codes, words = model.split_signatures(examples)
    if model.slots:
        notes = {"words": words[sample_evenly(np.arange(len(words)), MAX_WORD_LISTS)].tolist()}
        return Ranking(LIKENESS, "likeness", model.id, [], text=label, notes=notes)
    weights = normalize_rows(normalize_rows(codes.astype(np.float32)).mean(axis=0))
    return Ranking(LIKENESS, "likeness", model.id, weights.tolist(), text=label)


def make_ranking_from_rows(signatures: Signatures, rows: Ints, label: str = "") -> Ranking:
    """Return a ranking, titled `label`, by similarity to those of `rows` in `signatures`."""
    if not len(scored_rows := signatures.filter_rows(rows)):
        raise MediaTableError(f"The model {signatures.model.name} has not scored the example.")
    examples = signatures.read_signatures(sample_evenly(scored_rows, MAX_EXAMPLES))
    return _make_similarity_ranking(signatures.model, examples, label)


def make_ranking_from_files(
    signatures: Signatures, table: Table, paths: list[AnyPath], get_pool: Callable[[], Pool]
) -> Ranking:
    """Return a ranking by similarity to the files and directories in `paths`.

    Files that are missing from `signatures` are scored by the pool that `get_pool` returns, but
    are not added to `table`.
    """
    if not paths:
        raise MediaTableError("Give a picture to compare with: the list of paths is empty.")
    rows, unknown_paths = find_rows_by_path(table, paths)
    scored_rows = signatures.filter_rows(sort_distinct(get_cover_rows(table, rows)))
    examples = [signatures.read_signatures(sample_evenly(scored_rows, MAX_EXAMPLES))]
    for path in map(as_path, unknown_paths if len(scored_rows) or not len(rows) else paths):
        model = get_pool().load_model(find_signature_model(signatures.model))
        try:
            codes = get_pool().run_task(SignatureTask(0, os.fsencode(path.absolute()), model))
        except MediaTableError as error:
            raise MediaTableError(f"{path}: {error}") from error
        examples.append(codes)
    label = decode_for_display(os.fsencode(as_path(paths[0]).name))
    return _make_similarity_ranking(signatures.model, np.vstack(examples), label)
