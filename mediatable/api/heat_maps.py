"""Explaining a score with a heat map."""

import math
import os
from pathlib import Path

from PIL import Image

from mediatable.concepts.base import HeatMap
from mediatable.concepts.registry import DEFAULT_MODEL
from mediatable.errors import MediaTableError
from mediatable.library.service.heat_maps import request_heat_map
from mediatable.scoring.messages import RenderTask
from mediatable.scoring.pool import Pool
from mediatable.sources.weights import ensure_model
from mediatable.utils.files import AnyPath, as_path, write_atomically

OVERLAY_SIZE_PIXELS = 1024
OVERLAY_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}


def explain(
    path: AnyPath,
    concept: str,
    model: AnyPath = DEFAULT_MODEL,
    *,
    time: float = 0,
    overlay: AnyPath | None = None,
) -> HeatMap:
    """Return which parts of the picture at `path` raise the score of `concept` by `model`.

    `time` selects a video's frame, in seconds. `overlay` names a new PNG or JPEG file, which
    receives the picture with the heat map drawn over it.
    """
    if not 0 <= time < math.inf:
        raise MediaTableError(f"The time must be 0 or more seconds, not {time}.")
    if overlay is not None:
        _check_overlay_path(as_path(overlay))
    model_info, encoded_path = ensure_model(model), os.fsencode(as_path(path).absolute())
    with Pool(1) as pool:
        try:
            heat_map = request_heat_map(pool, model_info, concept, encoded_path, time)
            if overlay is not None:
                task = RenderTask(0, encoded_path, OVERLAY_SIZE_PIXELS, time)
                _write_overlay(heat_map, _render_picture(pool, task), as_path(overlay))
        except MediaTableError as error:
            raise MediaTableError(f"{as_path(path)}: {error}") from error
    return heat_map


def _check_overlay_path(path: Path) -> None:
    if path.suffix.lower() not in OVERLAY_FORMATS:
        raise MediaTableError(f"The overlay {path} must end in {', '.join(OVERLAY_FORMATS)}.")
    if os.path.lexists(path):  # It may be one of the user's pictures.
        raise MediaTableError(f"The overlay {path} exists. Choose another name.")


def _render_picture(pool: Pool, task: RenderTask) -> Image.Image:
    (result,) = pool.render_queue.run([task])
    if result.error_message:
        raise MediaTableError(result.error_message)
    return Image.frombytes("RGB", (result.width, result.height), result.rgb)


def _write_overlay(heat_map: HeatMap, picture: Image.Image, path: Path) -> None:
    overlay = Image.fromarray(heat_map.create_overlay()).resize(picture.size)
    picture.paste(overlay, mask=overlay)
    with write_atomically(path) as temporary_path:
        picture.save(temporary_path, OVERLAY_FORMATS[path.suffix.lower()])
