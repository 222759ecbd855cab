"""Training in a subprocess, which keeps decoders and the JIT compiler out of the GUI process."""

import os
import pickle
import threading
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import mediatable
from mediatable.errors import MediaTableError, format_error_with_path
from mediatable.scoring.process import WorkerProcess, detach_standard_streams
from mediatable.utils.parallel import ProgressCallback

EXIT_MESSAGE = (
    "The training process exited before returning a result. It may have run out of memory."
)


def train_in_subprocess(arguments: dict[str, Any], progress: ProgressCallback) -> dict[Path, str]:
    """Run `mediatable.train(**arguments)` in a subprocess, and return its result.

    If `progress` raises, the subprocess is killed.
    """
    messages: SimpleQueue[Any] = SimpleQueue()
    process = WorkerProcess(
        ("-m", __name__), os.getcwd(), messages.put, lambda: messages.put(EXIT_MESSAGE)
    )
    process.send([arguments])
    progress_state = "Starting", 0, 0
    try:
        while True:
            progress(*progress_state)
            with suppress(Empty):
                if isinstance(message := messages.get(timeout=0.1), dict):
                    return message
                if isinstance(message, str):
                    raise MediaTableError(message)
                progress_state = message
    finally:
        process.kill()
        process.join()


def main() -> None:
    """Read the arguments from stdin, write progress and the result to stdout, and exit at EOF."""
    input_stream, output_stream = detach_standard_streams()
    (arguments,) = pickle.load(input_stream)

    def send_message(message: object) -> None:
        pickle.dump(message, output_stream)
        output_stream.flush()

    def run_training() -> None:
        try:
            send_message(
                mediatable.train(
                    **arguments, progress=lambda *progress_state: send_message(progress_state)
                )
            )
        except Exception as error:
            send_message(format_error_with_path(error))

    threading.Thread(target=run_training, daemon=True).start()
    input_stream.read()
    os._exit(0)


if __name__ == "__main__":
    main()
