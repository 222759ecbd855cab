"""The `mediatable` command."""

import logging
import sys
import warnings
from pathlib import Path
from typing import Annotated

import typer

from mediatable.cli import (
    bucket_commands,
    category_commands,
    cluster_commands,
    culling_commands,
    library_commands,
    model_commands,
    search_commands,
    training_commands,
)
from mediatable.cli.console import print_message
from mediatable.errors import MediaTableError, format_did_you_mean, format_error_with_path
from mediatable.scoring.worker_group import start_worker_early
from mediatable.utils.logging import configure_logging

logger = logging.getLogger(__name__)

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(model_commands.app)
app.add_typer(library_commands.app)
app.add_typer(search_commands.app)
app.add_typer(category_commands.app)
app.add_typer(cluster_commands.app)
app.add_typer(culling_commands.app)
app.add_typer(training_commands.app)
app.add_typer(bucket_commands.app, name="bucket")


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print(f"MediaTable {version('mediatable')}")
        raise typer.Exit


@app.callback()
def handle_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Score, sort and categorize large collections of pictures.

    With no command, `mediatable [PATH...] [--library FILE]` opens the window.
    """


@app.command("open")
def open_window(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PATH]...", help="Pictures and folders to add, or a library."),
    ] = None,
    library: Annotated[
        Path | None, typer.Option(metavar="FILE", help="[default: the last one used]")
    ] = None,
) -> None:
    """Open the window."""
    for path in paths or []:
        if not path.exists():
            if str(path) in _get_command_names():
                raise typer.BadParameter(f"the command “{path}” must come before any option.")
            suggestion = format_did_you_mean(str(path), _get_command_names())
            raise typer.BadParameter(f"“{path}” is not a command, file or folder.{suggestion}")
    from mediatable.gui.app.main import run_application

    raise typer.Exit(run_application(paths or [], library))


@app.command("launcher")
def create_launcher() -> None:
    """Add MediaTable to this user's applications menu."""
    from mediatable.gui.app.system_check import check_system

    check_system(needs_display=False)
    from mediatable.gui.app.desktop_entry import install_launcher

    print_message(f"Wrote {install_launcher()}. Delete that to remove it.")


def _get_command_names() -> list[str]:
    return list(typer.main.get_group(app).commands)


def main() -> None:
    """Run the command in `sys.argv`, or `open` if it names none."""
    # Modify `sys.argv`, because typer expands wildcards on Windows only in arguments from there.
    if not sys.argv[1:] or sys.argv[1] not in (*_get_command_names(), "-h", "--help", "--version"):
        sys.argv.insert(1, "open")
    configure_logging()
    warnings.showwarning = lambda message, *_, **__: print_message(f"Warning: {message}")
    warnings.filterwarnings("ignore", module="PIL")
    try:
        if sys.argv[1] == "score":
            start_worker_early()
        # Calling `app` itself would replace the `sys.excepthook` that logs uncaught exceptions.
        typer.main.get_command(app)(prog_name="mediatable")
    except (MediaTableError, OSError, MemoryError) as error:
        logger.exception("The command %r failed", sys.argv[1])
        print_message(f"Error: {format_error_with_path(error)}")
        sys.exit(1)
