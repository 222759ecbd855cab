"""The worker's handler for converting a picture that plain Pillow would misread."""

import io

from mediatable.errors import DecodeError, format_error
from mediatable.media.fingerprint import compute_fingerprint
from mediatable.media.portable import convert_unless_portable
from mediatable.scoring.messages import ConvertResult, ConvertTask


def convert_file(task: ConvertTask) -> ConvertResult:
    """Convert `task.path` if it needs that. An error is returned as `error_message`."""
    try:
        if (data := convert_unless_portable(task.path, task.seconds, task.extension)) is None:
            return ConvertResult(task.key)
        if task.output_path:
            with open(task.output_path, "wb") as file:
                file.write(data)
    except (DecodeError, OSError) as error:
        return ConvertResult(task.key, format_error(error))
    return ConvertResult(task.key, "", compute_fingerprint(io.BytesIO(data)))
