"""Saving the worker's results in the library."""

import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from mediatable.concepts.registry import ModelInfo
from mediatable.library.entities.models import get_active_model, get_score_keys
from mediatable.library.entities.provisional import can_stand_in, set_score_origin
from mediatable.library.entities.ratings import save_file_ratings
from mediatable.library.entities.shots import (
    ShotIndex,
    assign_shot_rows,
    clear_pixel_columns,
    copy_parent_columns,
    include_child_rows,
)
from mediatable.library.ingest.file_rows import to_local_seconds
from mediatable.library.similarity.appearances import save_appearances
from mediatable.library.similarity.scoring import update_rankings
from mediatable.library.similarity.signatures import save_signatures
from mediatable.library.storage.schema import (
    Role,
    get_dtype,
    get_keys_with_role,
    get_norm_key,
    get_score_key,
)
from mediatable.library.storage.table import Table
from mediatable.library.storage.transaction import Transaction
from mediatable.media.capture_dates import DateSource
from mediatable.scoring.messages import FileInfo, ScoreResult
from mediatable.utils.arrays import Ints
from mediatable.utils.files import clamp_time, read_file_stamp

METADATA_KEYS = get_keys_with_role(Role.METADATA)
DATE_KEYS = ("taken", "taken_precision", "taken_source")
SERVICE_KEYS = ("title", "owner")
"""For a download, the service's values win: the file often has them stripped."""


def is_of_current_file(table: Table, result: ScoreResult, path: bytes) -> bool:
    """Return whether `result`, read from `path`, is of the file that its row in `table` has."""
    row, info = result.key, result.file_info
    if not (result.scores or result.error_message) and table["edited"][row]:
        return False  # The task predates the edit.
    stamp = (info.size, clamp_time(info.modified)) if info else read_file_stamp(path)
    return stamp == (table["size"].item(row), table["modified"].item(row)) and (
        path == table.get_path(row)
    )


def save_results(
    transaction: Transaction, library_path: Path, model: ModelInfo, results: Sequence[ScoreResult]
) -> None:
    """Write `results`, which `model` computed, to their rows and to the signature files."""
    rows = [result.key for result in results]
    errors = [result.error_message.replace("\0", "").encode(errors="replace") for result in results]
    transaction.set_cells("problem", rows, errors)
    transaction.set_cells("transient", rows, [result.is_transient for result in results])
    transaction.set_cells("read", rows, True)
    transaction.set_cells("outdated", rows, False)
    is_turned = np.array([_is_turned(transaction.table, result) for result in results], bool)
    is_scored = np.array([bool(result.scores) for result in results], bool)
    is_edited = transaction.table["edited"][rows] | (is_turned & is_scored)
    if len(edited_rows := np.compress(is_edited, rows)):
        clear_pixel_columns(transaction, include_child_rows(transaction.table, edited_rows))
        transaction.set_cells("edited", edited_rows, False)
    turned_rows = np.compress(is_turned & ~is_scored, rows)
    transaction.set_cells("edited", turned_rows, True)
    transaction.set_cells("read", turned_rows, False)
    # A file that cannot be decoded loses its provisional scores.
    norms = transaction.table[get_norm_key(model.id)]
    failures = (result for result in results if result.error_message and not result.is_transient)
    damaged_rows = [result.key for result in failures if np.isnan(norms[result.key])]
    for key in get_score_keys(model):
        transaction.set_cells(key, damaged_rows, np.nan)
    infos = {result.key: result.file_info for result in results if result.file_info}
    _save_file_infos(transaction, infos)
    successes = [result for result in results if result.file_info]
    shot_rows = _assign_rows(transaction, successes)

    def get_rows(selected: list[ScoreResult]) -> Ints:
        return np.array([row for result in selected for row in shot_rows[result.key]], np.int64)

    decoded = [result for result in successes if result.appearance]
    fingerprints = [
        infos[result.key].fingerprint for result in decoded for _ in shot_rows[result.key]
    ]
    thumbnails = b"".join(result.appearance for result in decoded)
    save_appearances(
        transaction, library_path, get_rows(decoded), np.array(fingerprints, np.uint64), thumbnails
    )
    if scored := [result for result in successes if result.scores]:
        _save_predictions(transaction, library_path, model, get_rows(scored), scored)


def _is_turned(table: Table, result: ScoreResult) -> bool:
    """Return whether a sidecar has changed the orientation since the row was last decoded."""
    row, info = result.key, result.file_info
    return bool(
        info
        and info.metadata["orientation"] != table["orientation"].item(row)
        and table["fingerprint"].item(row)
    )


def save_preview_results(
    transaction: Transaction, model: ModelInfo, results: Sequence[ScoreResult]
) -> None:
    """Write the metadata in `results`, and the scores of `model` as provisional ones.

    Errors are left for the main pass to find. Rows that it has already read are skipped.
    """
    table = transaction.table
    transaction.set_cells("previewed", [result.key for result in results], True)
    results = [result for result in results if not table["read"][result.key]]
    _save_file_infos(
        transaction, {result.key: result.file_info for result in results if result.file_info}
    )
    active = get_active_model(table)
    if (
        (scored := [result for result in results if result.scores and not result.shots])
        and active
        and can_stand_in(model, active)
    ):
        rows = [result.key for result in scored]
        scores = np.frombuffer(b"".join(result.scores for result in scored), np.float32)
        columns = dict(zip(model.concepts, scores.reshape(len(rows), -1).T, strict=True))
        for concept in active.concepts:
            transaction.set_cells(get_score_key(active.id, concept), rows, columns[concept])
        set_score_origin(transaction, rows, f"{model.name}, from the preview")
        set_score_origin(transaction, [r.key for r in scored if r.appearance], model.name)


def _assign_rows(transaction: Transaction, results: list[ScoreResult]) -> dict[int, list[int]]:
    """Return the rows of the shots of each of `results`, and update those of later shots."""
    get_index, shot_rows = cache(lambda: ShotIndex(transaction.table)), {}
    for result in results:
        row = result.key
        if not result.shots and math.isnan(transaction.table["time"][row]):
            shot_rows[row] = [row]
        elif result.appearance:
            shot_rows[row] = assign_shot_rows(transaction, get_index(), row, result.shots)
        else:  # Only the video's metadata was read.
            shot_rows[row] = get_index().get_rows(row)
    pairs = [(child, parent) for parent, rows in shot_rows.items() for child in rows[1:]]
    copy_parent_columns(transaction, *np.array(pairs, np.int64).reshape(-1, 2).T)
    return shot_rows


def _save_predictions(
    transaction: Transaction,
    library_path: Path,
    model: ModelInfo,
    rows: Ints,
    results: list[ScoreResult],
) -> None:
    scores = np.frombuffer(b"".join(result.scores for result in results), np.float32)
    for key, column in zip(get_score_keys(model), scores.reshape(len(rows), -1).T, strict=True):
        transaction.set_cells(key, rows, column)
    buffer = b"".join(result.signature for result in results)
    signatures = np.frombuffer(buffer, np.int8).reshape(len(rows), -1)
    save_signatures(transaction, library_path, model, rows, signatures)
    update_rankings(transaction, model, rows, model.split_signatures(signatures)[0])


def _save_file_infos(transaction: Transaction, infos: dict[int, FileInfo]) -> None:
    decoded = {row: info for row, info in infos.items() if info.fingerprint}
    transaction.set_cells(
        "fingerprint", [*decoded], [info.fingerprint for info in decoded.values()]
    )
    transaction.set_cells(
        "incomplete", [*decoded], [info.is_incomplete for info in decoded.values()]
    )
    measured = {row: info for row, info in infos.items() if info.width}
    transaction.set_cells("width", [*measured], [info.width for info in measured.values()])
    transaction.set_cells("height", [*measured], [info.height for info in measured.values()])
    table, rows = transaction.table, np.array(list(infos), np.int64)
    is_download = table.texts["licence"].non_empty_mask[rows]
    has_service_date = is_download & ~np.isnan(table.take("taken", rows))
    has_service_date &= np.isin(
        table["taken_source"][rows], (DateSource.UNKNOWN, DateSource.WEB_SERVICE)
    )
    transaction.set_cells("taken_source", rows[has_service_date], DateSource.WEB_SERVICE)
    for key in METADATA_KEYS:
        values = np.array([info.metadata[key] for info in infos.values()], get_dtype(key))
        if key == "rating":
            save_file_ratings(transaction, rows, values)
            continue
        keeps_value = has_service_date if key in DATE_KEYS else is_download & (key in SERVICE_KEYS)
        transaction.set_cells(key, rows[~keeps_value], values[~keeps_value])
    taken = transaction.get_cells("taken", rows)
    modified = [to_local_seconds(clamp_time(info.modified)) for info in infos.values()]
    transaction.set_cells("date", rows, np.where(np.isnan(taken), modified, taken))
