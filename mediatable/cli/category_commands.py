"""Commands that sort a collection into classes, and check its labels."""

from pathlib import Path
from typing import Annotated

import typer

import mediatable
from mediatable.cli.console import print_message, show_progress, write_pictures
from mediatable.cli.options import LibraryFile, Output, Top, Where

app = typer.Typer()


@app.command("categorize")
def categorize_pictures(
    names: Annotated[
        list[str], typer.Argument(metavar="NAME...", help="A bucket, or 'NAME: DESCRIPTION'.")
    ],
    library_path: LibraryFile,
    where: Where = "",
    apply: Annotated[bool, typer.Option("--apply", help="File them, as predicted.")] = False,
    min_confidence: Annotated[
        float, typer.Option(min=0, max=1, help="With --apply, file only from this confidence.")
    ] = 0,
    save_model: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the categorizer as a model.")
    ] = None,
    output: Output = None,
) -> None:
    """Predict the class of each picture in none of these buckets, best question first."""
    with mediatable.Library(library_path, create=False) as library:
        with show_progress() as progress:
            pictures = library.categorize(
                names,
                where,
                apply=apply,
                min_confidence=min_confidence,
                save_model=save_model,
                progress=progress,
            )
        write_pictures(pictures, output)
    if pictures.summary:
        print_message(pictures.summary)


@app.command("audit")
def print_suspect_labels(
    library_path: LibraryFile,
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME...]", help="By default the classes last categorized by, or all buckets."
        ),
    ] = None,
    group: Annotated[
        str | None, typer.Option(metavar="NAME", help="Compare the buckets of this group.")
    ] = None,
    kept_paths: Annotated[
        list[Path] | None,
        typer.Option(
            "--keep", metavar="PATH", readable=False, help="First record that its label is right."
        ),
    ] = None,
    top: Top = 20,
    output: Output = None,
) -> None:
    """Print the pictures that are likeliest to be in the wrong bucket, with a suggested one."""
    with mediatable.Library(library_path, create=False) as library:
        if kept_paths:
            library.keep_labels(kept_paths)
        write_pictures(library.audit(names or (), top, group=group), output)
