"""The worker's handlers for scoring and text query tasks."""

import os
import stat
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from mediatable.concepts.base import Model, Prediction
from mediatable.concepts.serialization import load_model
from mediatable.errors import DecodeError, MediaTableError, format_error
from mediatable.media.base import InputSpec, MediaFile, resize_for_model
from mediatable.media.decode import open_media
from mediatable.media.fingerprint import compute_fingerprint
from mediatable.scoring.messages import (
    FileInfo,
    ScoreResult,
    ScoreTask,
    TaskResult,
    TextQueryTask,
    XmpTask,
)
from mediatable.scoring.metadata_columns import read_media_columns, read_metadata_columns
from mediatable.utils.arrays import Pixels
from mediatable.vision.appearance import compute_appearance
from mediatable.vision.sharpness import compute_sharpness

MAX_SHARPNESS_SIZE = 4200
"""The longer side in pixels above which a picture is halved before its sharpness is measured."""

_load_text_model = cache(load_model)


class _ModelError(DecodeError):
    """The model raised on pixels that were decoded. `open_media` lets a `DecodeError` pass."""


def score_file(
    model: Model, task: ScoreTask, on_progress: Callable[[], None] = lambda: None
) -> ScoreResult:
    """Score each shot of `task.path` with `model`, calling `on_progress` during long steps.

    An error is returned as the result's `error_message`.
    """
    file_info, shots, predictions, appearances = None, [], [], []
    needs_pixels = task.decode or (task.predict and not task.use_preview)
    try:
        with open_media(task.path, read_whole=needs_pixels and not task.use_preview) as media:
            metadata = read_media_columns(media, task.path) if task.read_file_info else {}
            uses_preview = task.use_preview and task.predict
            if uses_preview and (preview := media.decode_preview()) is not None:
                predictions.append(_predict(model, resize_for_model(preview, model.input_spec)))
                needs_pixels = False
            for shot in media.iterate_shots(on_progress) if needs_pixels else ():
                pixels = media.decode_for_model(model.input_spec)
                predictions += [_predict(model, pixels)] if task.predict else []
                appearances += [compute_appearance(pixels)] if task.read_file_info else []
                shots += [shot] if shot else []
            if task.read_file_info:
                fingerprint = compute_fingerprint(media.file, on_progress) if needs_pixels else 0
                size = media.upright_size if needs_pixels or predictions else (0, 0)
                file_info = FileInfo(
                    media.size, media.modified, fingerprint, *size, metadata, media.is_incomplete
                )
    except DecodeError as error:
        is_transient = is_transient_error(error)
        file_info = (
            _describe_damaged_file(task.path) if task.read_file_info and not is_transient else None
        )
        return ScoreResult(task.key, str(error), file_info=file_info, is_transient=is_transient)
    return ScoreResult(
        task.key,
        scores=b"".join(prediction.scores.tobytes() for prediction in predictions),
        signature=b"".join(prediction.signature.tobytes() for prediction in predictions),
        file_info=file_info,
        shots=tuple(shots),
        appearance=b"".join(appearances),
    )


def _describe_damaged_file(path: bytes) -> FileInfo | None:
    """Return what is known of `path` without a decoder, as for the RAW file of a new camera."""
    with suppress(OSError):
        if stat.S_ISREG((status := os.stat(path)).st_mode):
            with open(path, "rb") as file:
                metadata = read_metadata_columns(path, file)
            return FileInfo(status.st_size, status.st_mtime_ns, 0, 0, 0, metadata)
    return None


def is_transient_error(error: DecodeError) -> bool:
    """Return whether `error` came from the system or the model, rather than from the file."""
    cause = error.__cause__
    is_system_error = isinstance(cause, MemoryError) or (isinstance(cause, OSError) and cause.errno)
    return isinstance(error, _ModelError) or bool(is_system_error)


def _predict(model: Model, pixels: Pixels) -> Prediction:
    try:
        return model.predict(pixels)
    except Exception as error:
        raise _ModelError(
            f"The model failed on this picture: {type(error).__name__}: {format_error(error)}"
        ) from error


def measure_sharpness(media: MediaFile) -> float:
    """Return the sharpness of the selected frame of `media`, to two decimal places."""
    size = max(media.width, media.height)
    while size > MAX_SHARPNESS_SIZE:
        size = -(-size // 2)
    return round(compute_sharpness(media.decode_for_model(InputSpec(size, colour=False))), 2)


def read_xmp_packet(task: XmpTask) -> TaskResult:
    """Return the metadata inside `task.path` as serialized XMP."""
    from mediatable.media.initial_xmp import read_initial_xmp

    try:
        return TaskResult(task.key, "", read_initial_xmp(task.path).to_bytes())
    except OSError as error:
        return TaskResult(task.key, format_error(error))


def encode_text_query(task: TextQueryTask) -> TaskResult:
    """Encode `task.text` with the text encoder of `task.model`."""
    from mediatable.concepts.dual_encoders import DualEncoderModel

    try:
        if not isinstance(model := _load_text_model(Path(task.model)), DualEncoderModel):
            raise MediaTableError(f"The model {Path(task.model).stem} can't search by text.")
        return TaskResult(task.key, "", model.encode_text(task.text, task.is_class)._asdict())
    except MediaTableError as error:
        return TaskResult(task.key, str(error))
