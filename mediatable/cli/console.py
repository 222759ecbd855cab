"""Results on standard output; progress and messages on standard error."""

import io
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import typer

from mediatable.utils.files import open_text_output
from mediatable.utils.formatting import format_count
from mediatable.utils.parallel import ProgressCallback

if TYPE_CHECKING:
    from mediatable import Pictures
    from mediatable.sources.directories import SkippedFiles


def print_message(message: str) -> None:
    """Print `message` to standard error, with control characters replaced.

    File names may contain escape sequences, which must not reach the terminal.
    """
    print(re.sub(r"[\0-\x09\x0b-\x1f\x7f-\x9f]", "?", message), file=sys.stderr)


def exit_on_errors(errors: Mapping[Path, str] | Mapping[str, str]) -> None:
    """Print `errors`, a message for each path, and exit with status 1 if there are any."""
    for path, error_message in errors.items():
        print_message(f"{path}: {error_message}")
    if errors:
        raise typer.Exit(1)


def print_skipped(skipped_files: SkippedFiles, verbose: bool) -> None:
    """Print the number of `skipped_files` and, if `verbose`, their paths and reasons."""
    for path, error_message in skipped_files.examples.items() if verbose else ():
        print_message(f"{os.fsdecode(path)}: {error_message}")
    if skipped_files.count:
        hint = "" if verbose else " --verbose says why."
        print_message(f"Passed over {format_count(skipped_files.count, 'other file')}.{hint}")


@contextmanager
def open_output(output: Path | None) -> Iterator[TextIO]:
    """Open the file `output` for UTF-8 text, or standard output if it is None or "-"."""
    if output is not None and str(output) != "-":
        with open_text_output(output) as stream:
            yield stream
        return
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape", newline="")
    yield sys.stdout
    sys.stdout.flush()


def write_pictures(pictures: Pictures, output: Path | None) -> None:
    """Write `pictures` as CSV to `output`, as opened by `open_output`."""
    with open_output(output) as stream:
        pictures.write(stream)


def download_weights(model: str | None) -> None:
    """Download the missing weights of `model`, with a message even if there is no terminal."""
    from mediatable.sources.weights import ensure_model

    if model:
        with show_progress(log_stages=True) as progress:
            ensure_model(model, progress)


@contextmanager
def show_progress(log_stages: bool = False) -> Iterator[ProgressCallback]:
    """Yield a callback that draws a progress bar on a terminal.

    Without a terminal, it prints a line for each stage if `log_stages` is set.
    """
    current_stage: str | None = None

    def enter_stage(stage: str) -> bool:
        """Record `stage`, and return whether it differs from the previous one."""
        nonlocal current_stage
        previous_stage, current_stage = current_stage, stage
        return stage != previous_stage

    def print_stage(stage: str, completed_count: int, total: int) -> None:
        if log_stages and enter_stage(stage):
            print_message(f"{stage}...")

    if not sys.stderr.isatty():
        yield print_stage
        return
    from rich import console, progress

    columns = (
        "{task.description}",
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(
        *columns, console=console.Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task_id = bar.add_task("Starting", total=None)

        def update_bar(stage: str, completed_count: int, total: int) -> None:
            if enter_stage(stage):
                bar.reset(task_id, description=stage)
            bar.update(task_id, completed=completed_count, total=total or None)

        yield update_bar
