"""The worker's handler for comparing two possible copies."""

from collections.abc import Iterator
from contextlib import contextmanager

from mediatable.errors import DecodeError
from mediatable.media.base import InputSpec, MediaFile
from mediatable.media.decode import open_media
from mediatable.scoring.messages import (
    FILE_CHANGED_MESSAGE,
    ComparedFile,
    CompareResult,
    CompareTask,
)
from mediatable.scoring.tasks import measure_sharpness
from mediatable.utils.arrays import Pixels
from mediatable.utils.files import clamp_time
from mediatable.vision.appearance import RENDER_SIZE, compute_appearance
from mediatable.vision.copy_detection import compare_images

MAX_COMPARED_SIZE = 1024
"""The longer side in pixels, at which the text of a screenshot or scan is still legible."""
APPEARANCE_INPUT_SPEC = InputSpec(RENDER_SIZE, colour=False, halved=True)


def compare_files(task: CompareTask) -> CompareResult:
    """Compare the two files of `task` or, if it has one, compute its appearance or sharpness."""
    images: list[Pixels] = []
    try:
        if task.measures_sharpness:
            with _open_file(task.first) as media:
                return CompareResult(task.key, sharpness=measure_sharpness(media))
        if task.second is None:
            pixels = _decode_file(task.first, APPEARANCE_INPUT_SPEC)
            return CompareResult(task.key, appearance=compute_appearance(pixels))
        for file in (task.first, task.second):
            images.append(_decode_file(file))
    except DecodeError as error:
        return CompareResult(task.key, str(error), failed_index=len(images))
    return CompareResult(task.key, "", *compare_images(*images))


@contextmanager
def _open_file(file: ComparedFile) -> Iterator[MediaFile]:
    with open_media(file.path) as media:
        if (media.size, clamp_time(media.modified)) != file.stamp:
            raise DecodeError(FILE_CHANGED_MESSAGE)
        media.seek(file.seconds)
        yield media


def _decode_file(file: ComparedFile, input_spec: InputSpec | None = None) -> Pixels:
    """Decode `file` to `input_spec`, by default in grey at up to `MAX_COMPARED_SIZE`."""
    with _open_file(file) as media:
        size = min(MAX_COMPARED_SIZE, max(media.width, media.height))
        return media.decode_for_model(input_spec or InputSpec(size, colour=False))
