"""The `bucket` commands."""

from pathlib import Path
from typing import Annotated

import typer

import mediatable
from mediatable.cli.console import open_output, print_message, write_pictures
from mediatable.cli.options import (
    LibraryFile,
    Output,
    PicturePaths,
    Top,
    Where,
    require_paths_or_query,
)
from mediatable.utils.formatting import format_count

app = typer.Typer(help="Fill, list and change buckets.", no_args_is_help=True)


@app.command("add")
def add_to_bucket(
    name: str, library_path: LibraryFile, paths: PicturePaths = None, where: Where = ""
) -> None:
    """Put pictures in a bucket, which is created if need be."""
    require_paths_or_query(paths, where)
    with mediatable.Library(library_path, create=False) as library:
        count = library.add_to_bucket(name, paths or library.find(where))
    print_message(f"Put {format_count(count, 'picture')} in “{name}”.")


@app.command("move")
def move_to_bucket(
    name: str, library_path: LibraryFile, paths: PicturePaths = None, where: Where = ""
) -> None:
    """Put pictures in a bucket, and take them out of the other buckets of its group."""
    require_paths_or_query(paths, where)
    with mediatable.Library(library_path, create=False) as library:
        count = library.add_to_bucket(name, paths or library.find(where), move=True)
    print_message(f"Moved {format_count(count, 'picture')} to “{name}”.")


@app.command("exclusive")
def set_exclusive(
    group: str,
    library_path: LibraryFile,
    off: Annotated[bool, typer.Option("--off", help="Allow several buckets again.")] = False,
) -> None:
    """Make filing in one bucket of a group take pictures out of its other buckets."""
    with mediatable.Library(library_path, create=False) as library:
        library.set_exclusive(group, not off)


@app.command("remove")
def remove_from_bucket(
    name: str, library_path: LibraryFile, paths: PicturePaths = None, where: Where = ""
) -> None:
    """Take pictures out of a bucket."""
    require_paths_or_query(paths, where)
    with mediatable.Library(library_path, create=False) as library:
        count = library.remove_from_bucket(name, paths or library.find(where))
    print_message(f"Took {format_count(count, 'picture')} out of “{name}”.")


@app.command("suggest")
def print_suggestions(
    name: str, library_path: LibraryFile, top: Top = 20, output: Output = None
) -> None:
    """Print the pictures that most likely belong in a bucket, best first. None is filed."""
    with mediatable.Library(library_path, create=False) as library:
        write_pictures(library.suggest(name, top), output)


@app.command("reject")
def reject_pictures(
    name: str, library_path: LibraryFile, paths: PicturePaths = None, where: Where = ""
) -> None:
    """Say that pictures don't belong in a bucket, which learns from that."""
    require_paths_or_query(paths, where)
    with mediatable.Library(library_path, create=False) as library:
        count = library.reject(name, paths or library.find(where))
    print_message(f"Rejected {format_count(count, 'picture')} for “{name}”.")


@app.command("list")
def list_buckets(library_path: LibraryFile, output: Output = None) -> None:
    """Print the buckets and their sizes as CSV."""
    from mediatable.utils.csv import escape_formula, write_csv

    with mediatable.Library(library_path, create=False) as library, open_output(output) as stream:
        write_csv(
            stream,
            ["bucket", "pictures"],
            [[escape_formula(name), count] for name, count in library.buckets().items()],
        )


@app.command("save")
def save_live_bucket(name: str, query: str, library_path: LibraryFile) -> None:
    """Save a query as a live bucket."""
    with mediatable.Library(library_path, create=False) as library:
        library.save_filter(name, query)


@app.command("rename")
def rename_bucket(name: str, new_name: str, library_path: LibraryFile) -> None:
    """Rename a bucket."""
    with mediatable.Library(library_path, create=False) as library:
        library.rename_bucket(name, new_name)


@app.command("merge")
def merge_buckets(name: str, into: str, library_path: LibraryFile) -> None:
    """Move all of one bucket into another."""
    with mediatable.Library(library_path, create=False) as library:
        library.merge_buckets(name, into)


@app.command("delete")
def delete_bucket(name: str, library_path: LibraryFile) -> None:
    """Delete a bucket. Its pictures stay in the library."""
    with mediatable.Library(library_path, create=False) as library:
        library.delete_bucket(name)


@app.command("import")
def import_buckets(
    library_path: LibraryFile,
    file: Annotated[
        Path | None,
        typer.Argument(metavar="[CSV]", help="A CSV file or workbook of paths and labels."),
    ] = None,
    folders: Annotated[
        bool, typer.Option("--folders", help="From the names of the pictures' folders.")
    ] = False,
    keywords: Annotated[
        bool, typer.Option("--keywords", help="From the pictures' keywords.")
    ] = False,
    encoding: Annotated[
        str, typer.Option(metavar="NAME", help="The CSV's, such as windows-1252.")
    ] = "utf-8",
) -> None:
    """Fill buckets from a CSV, folder names or keywords."""
    if (file is not None) + folders + keywords != 1:
        raise typer.BadParameter("give one of a CSV file, --folders and --keywords")
    with mediatable.Library(library_path, create=False) as library:
        if file:
            labels = library.import_labels(file, encoding)
        else:
            labels = library.import_folder_names() if folders else library.import_keywords()
    for line in [labels.summary, *labels.problems]:
        print_message(line)
    if labels.problems:
        raise typer.Exit(1)
