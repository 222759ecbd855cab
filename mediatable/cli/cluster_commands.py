"""The command that discovers the classes of a collection."""

from typing import Annotated

import typer

import mediatable
from mediatable.cli.console import print_message, show_progress, write_pictures
from mediatable.cli.options import LibraryFile, Output, Where

app = typer.Typer()


@app.command("cluster")
def print_clusters(
    library_path: LibraryFile,
    count: Annotated[
        int | None,
        typer.Option(metavar="N", help="The number of clusters. [default: from the pictures]"),
    ] = None,
    where: Where = "",
    output: Output = None,
) -> None:
    """Split the pictures into clusters, and print each one's cluster and its proposed name."""
    with mediatable.Library(library_path, create=False) as library:
        with show_progress() as progress:
            pictures = library.cluster(count, where, progress=progress)
        write_pictures(pictures, output)
    print_message(pictures.summary)
