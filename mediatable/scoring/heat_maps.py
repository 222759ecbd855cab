"""The worker's handler for heat maps."""

from collections.abc import Callable

from mediatable.concepts.base import Model
from mediatable.errors import DecodeError, format_error
from mediatable.media.decode import open_media
from mediatable.scoring.messages import FILE_CHANGED_MESSAGE, HeatMapTask, TaskResult
from mediatable.utils.files import clamp_time


def explain_file(task: HeatMapTask, get_model: Callable[[str], Model]) -> TaskResult:
    """Return the heat map that `task` requests. `get_model` returns a loaded model by its path."""
    # Imported lazily: it imports numba, which a worker with only a network does not need.
    from mediatable.concepts.heat_maps import compute_heat_map

    model = get_model(task.model)
    try:
        with open_media(task.path) as media:
            if task.stamp and task.stamp != (media.size, clamp_time(media.modified)):
                raise DecodeError(FILE_CHANGED_MESSAGE)
            media.seek(task.seconds)
            pixels = media.decode_for_model(model.input_spec)
        return TaskResult(task.key, "", compute_heat_map(model, pixels, task.concept_index))
    except DecodeError as error:
        return TaskResult(task.key, str(error))
    except Exception as error:  # An uncaught one would stop all scoring.
        message = f"The model failed on this picture: {type(error).__name__}: {format_error(error)}"
        return TaskResult(task.key, message)
