"""Commands that rate pictures, and thin out bursts."""

from typing import Annotated

import typer

import mediatable
from mediatable.cli.console import print_message, show_progress, write_pictures
from mediatable.cli.options import LibraryFile, Output, PicturePaths, Where, require_paths_or_query
from mediatable.errors import MediaTableError
from mediatable.utils.formatting import format_count

app = typer.Typer()


# An unknown option is taken as an argument, so that STARS can be -1.
@app.command("rate", context_settings={"ignore_unknown_options": True})
def rate_pictures(
    stars: Annotated[
        str, typer.Argument(help="0 to 5; reject or -1; or clear, for the file's own rating.")
    ],
    library_path: LibraryFile,
    paths: PicturePaths = None,
    where: Where = "",
) -> None:
    """Give pictures stars, or reject them. No file is changed."""
    from mediatable.library.entities.ratings import parse_rating

    require_paths_or_query(paths, where)
    try:
        rating = None if stars == "clear" else parse_rating(stars)
    except MediaTableError as error:
        raise typer.BadParameter(str(error)) from error
    with mediatable.Library(library_path, create=False) as library:
        count = library.rate(rating, paths or library.find(where))
    verb = {None: "Cleared your rating of", -1: "Rejected"}.get(rating, "Rated")
    print_message(f"{verb} {format_count(count, 'picture')}.")


@app.command("bursts")
def list_bursts(
    library_path: LibraryFile,
    where: Where = "",
    keep: Annotated[
        bool, typer.Option("--keep", help="Hide every frame but the proposed one.")
    ] = False,
    output: Output = None,
) -> None:
    """Print the frames of each burst, with the sharpest proposed."""
    with mediatable.Library(library_path, create=False) as library:
        with show_progress() as progress:
            frames = library.bursts(where, keep=keep, progress=progress)
        write_pictures(frames, output)
    print_message(frames.summary)


@app.command("keep")
def keep_frames(library_path: LibraryFile, paths: PicturePaths = None, where: Where = "") -> None:
    """Keep these frames, and hide the others of their bursts."""
    require_paths_or_query(paths, where)
    with mediatable.Library(library_path, create=False) as library:
        count = library.keep_frames(paths or library.find(where))
    print_message(f"Hid {format_count(count, 'other frame')}.")


@app.command("hide")
def hide_pictures(
    library_path: LibraryFile,
    paths: PicturePaths = None,
    where: Where = "",
    off: Annotated[bool, typer.Option("--off", help="Show them again.")] = False,
) -> None:
    """Hide pictures from every query but is:hidden. No file is changed."""
    require_paths_or_query(paths, where)
    with mediatable.Library(library_path, create=False) as library:
        library.hide(paths or library.find(where), not off)
