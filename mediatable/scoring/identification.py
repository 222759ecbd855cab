"""The worker's handler for deciding whether a changed file is still the same picture."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from mediatable.concepts.base import Model
from mediatable.errors import DecodeError
from mediatable.media.base import InputSpec, MediaFile
from mediatable.media.decode import open_media
from mediatable.media.fingerprint import compute_fingerprint
from mediatable.media.resample import apply_orientation
from mediatable.scoring.messages import (
    FileInfo,
    IdentifyResult,
    IdentifyTask,
    KnownPicture,
    KnownShot,
)
from mediatable.scoring.metadata_columns import read_media_columns
from mediatable.scoring.tasks import is_transient_error
from mediatable.utils.cell_formats import SECONDS_PER_DAY
from mediatable.vision.appearance import RENDER_SIZE, compute_appearance, matches_appearance

INPUT_SPEC = InputSpec(RENDER_SIZE, colour=False)
EQUAL_IMAGE_COSINE = 0.9999


def identify_file(task: IdentifyTask, get_model: Callable[[str], Model]) -> IdentifyResult:
    """Find the first of `task.candidates` that `task.path` is a version of.

    `get_model` returns the loaded model at a path.
    """
    try:
        with open_media(task.path) as media:
            metadata = read_media_columns(media, task.path)
            matches = (
                index
                for index, known in enumerate(task.candidates)
                if _is_same_picture(media, metadata, known, partial(get_model, known.model))
            )
            if (index := next(matches, None)) is None and task.candidates:
                return IdentifyResult(task.key)
            appearance = b""
            if not media.is_video:
                appearance = compute_appearance(media.decode_for_model(INPUT_SPEC))
            fingerprint, size = compute_fingerprint(media.file), media.upright_size
            file_info = FileInfo(media.size, media.modified, fingerprint, *size, metadata)
            return IdentifyResult(task.key, "", index, file_info, appearance)
    except DecodeError as error:
        return IdentifyResult(task.key, str(error), is_transient=is_transient_error(error))


def _is_same_picture(
    media: MediaFile, metadata: dict[str, Any], known: KnownPicture, get_model: Callable[[], Model]
) -> bool:
    """Weigh the evidence that `media`, which has `metadata`, is a version of `known`."""
    camera, captured = metadata["camera"], metadata["captured"]
    has_captures = bool(camera and known.camera) and not math.isnan(captured + known.captured)
    # A row from format 2 may hold its sidecar's date, which is no evidence either way.
    has_captures &= not known.captured == metadata["taken"] != captured
    is_same_capture = has_captures and (camera, captured) == (known.camera, known.captured)
    # Some programs write midnight for an unknown time. A trimmed video has other shots.
    if (
        is_same_capture
        and known.is_capture_unique
        and captured % SECONDS_PER_DAY
        and not media.is_video
    ):
        return True
    # The next frame of a burst looks like an edit, so another capture needs equal image data.
    may_be_edited = is_same_capture or not has_captures

    def matches_shot(shot: KnownShot) -> bool:
        media.seek(float(np.nan_to_num(shot.seconds)))
        if may_be_edited and shot.appearance:
            pixels = media.decode_for_model(INPUT_SPEC)
            if matches_appearance(shot.appearance, known.width / known.height, pixels):
                return True
        if not shot.signature:
            return False
        if may_be_edited and not shot.appearance:
            return max(_iterate_cosines(media, shot, get_model())) >= known.min_cosine
        return {media.width, media.height} == {known.width, known.height} and (
            next(_iterate_cosines(media, shot, get_model())) >= EQUAL_IMAGE_COSINE
        )

    return all(map(matches_shot, known.shots))


def _iterate_cosines(media: MediaFile, shot: KnownShot, model: Model) -> Iterator[float]:
    """Yield the cosine of the signatures of `shot` and of `media` in each EXIF orientation."""
    pixels = media.decode_for_model(model.input_spec)
    stored = np.frombuffer(shot.signature, np.int8).astype(float)
    for orientation in range(1, 9):
        signature = model.predict(apply_orientation(pixels, orientation)).signature.astype(float)
        norms = np.linalg.norm(signature) * np.linalg.norm(stored)
        yield float(signature @ stored / max(norms, 1))
