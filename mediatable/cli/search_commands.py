"""Commands that find pictures by what they look like."""

from pathlib import Path
from typing import Annotated

import typer

import mediatable
from mediatable.cli.console import print_message, show_progress, write_pictures
from mediatable.cli.options import LibraryFile, Output, Top

app = typer.Typer()


@app.command("similar")
def print_similar(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="PATH...", help="Examples, in the library or not.", readable=False),
    ],
    library_path: LibraryFile,
    top: Top = 20,
    output: Output = None,
) -> None:
    """Print the pictures most like the examples, best first."""
    with mediatable.Library(library_path, create=False) as library:
        write_pictures(library.similar(paths, top), output)


@app.command("search")
def search_by_text(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="What to look for, in English.")],
    library_path: LibraryFile,
    top: Top = 20,
    keep: Annotated[bool, typer.Option("--keep", help="Save it as a column.")] = False,
    min_match: Annotated[
        float, typer.Option(min=0, max=1, help="Leave out pictures that score below this.")
    ] = 0,
    output: Output = None,
) -> None:
    """Print the pictures that best fit some words, best first.

    This needs `mediatable download clip`. The first search looks at every picture, which is slow.
    """
    with mediatable.Library(library_path, create=False) as library:
        with show_progress() as progress:
            pictures = library.search(text, top, keep=keep, min_match=min_match, progress=progress)
        write_pictures(pictures, output)
    if pictures.summary:
        print_message(pictures.summary)


@app.command("duplicates")
def print_duplicates(
    library_path: LibraryFile,
    similar: Annotated[bool, typer.Option("--similar", help="Add bursts and look-alikes.")] = False,
    output: Output = None,
) -> None:
    """Print groups of copies, even resized, rotated or lightly edited ones. Nothing is deleted."""
    with mediatable.Library(library_path, create=False) as library:
        with show_progress() as progress:
            pictures = library.duplicates(similar=similar, progress=progress)
        write_pictures(pictures, output)
    print_message(pictures.summary)


@app.command("map")
def print_map(library_path: LibraryFile, output: Output = None) -> None:
    """Print coordinates for each picture, such that similar ones are close."""
    with mediatable.Library(library_path, create=False) as library:
        with show_progress() as progress:
            pictures = library.map(progress=progress)
        write_pictures(pictures, output)
