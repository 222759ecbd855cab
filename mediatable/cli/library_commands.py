"""Commands that work on a library."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import mediatable
from mediatable.cli.console import (
    download_weights,
    exit_on_errors,
    open_output,
    print_message,
    print_skipped,
    show_progress,
    write_pictures,
)
from mediatable.cli.options import (
    MODEL_HELP,
    BucketName,
    LibraryFile,
    Output,
    PicturePaths,
    Scheduler,
    Top,
    Verbose,
    Where,
    Workers,
    require_paths_or_query,
)
from mediatable.errors import MediaTableError
from mediatable.utils.formatting import format_count

if TYPE_CHECKING:
    from mediatable.library.service.imports import ImportResult

app = typer.Typer()


@app.command("add")
def add_pictures(
    library_path: LibraryFile,
    paths: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[PATH]...",
            help="Files, folders or picture addresses. With none, all that were added before.",
        ),
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="M", help=f"{MODEL_HELP} [default: the library's]")
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="Read the files that failed before again.")
    ] = False,
    verbose: Verbose = False,
) -> None:
    """Add or rescan pictures and folders, and score what is new."""
    download_weights(model)
    with (
        mediatable.Library(library_path, create=bool(paths)) as library,
        show_progress() as progress,
    ):
        result = library.add(
            paths or None,
            model,
            workers=workers,
            scheduler=scheduler,
            retry_failed=retry_failed,
            progress=progress,
        )
    _report_import(result, verbose)


@app.command("flickr")
def add_from_flickr(
    library_path: LibraryFile,
    query: Annotated[str, typer.Argument(metavar="[QUERY]", help="Text to search for.")] = "",
    tags: Annotated[str, typer.Option(metavar="A,B", help="Tags that a photo must all have.")] = "",
    user: Annotated[str, typer.Option(metavar="NAME", help="Only this user's photos.")] = "",
    licence: Annotated[
        str,
        typer.Option(
            "--licence",
            "--license",
            metavar="L",
            help="any, open, commercial, public-domain, or a code such as by-sa.",
        ),
    ] = "any",
    since: Annotated[
        datetime | None,
        typer.Option(formats=["%Y-%m-%d"], metavar="DAY", help="Taken on or after."),
    ] = None,
    until: Annotated[
        datetime | None,
        typer.Option(formats=["%Y-%m-%d"], metavar="DAY", help="Taken on or before."),
    ] = None,
    count: Annotated[
        int, typer.Option("--count", "-n", metavar="N", help="How many photos.")
    ] = 100,
) -> None:
    """Download and score photos from Flickr.

    Flickr is searched with the key in FLICKR_API_KEY and FLICKR_API_SECRET, or one saved in the
    window. With no key, Openverse finds openly licensed Flickr photos.
    """
    from mediatable.sources.web.photos import Search, split_tags

    try:
        first_day, last_day = (day.date() if day else None for day in (since, until))
        search = Search(query, split_tags(tags), user, licence.lower(), first_day, last_day, count)
    except MediaTableError as error:
        raise typer.BadParameter(str(error)) from error
    with mediatable.Library(library_path) as library, show_progress() as progress:
        result = library.add_from_flickr(search, progress=progress)
    _report_import(result, verbose=False)


def _report_import(result: ImportResult, verbose: bool) -> None:
    counts = f"{result.added:,} added, {result.moved:,} moved, {result.edited:,} edited"
    for line in [*result.notices, f"{counts}, {result.scored:,} scored."]:
        print_message(line)
    print_skipped(result.passed_over, verbose)
    exit_on_errors(result.unreadable)


@app.command("list")
def list_pictures(
    library_path: LibraryFile,
    where: Where = "",
    sort: Annotated[
        str,
        typer.Option(
            metavar="COLUMN", help="Scores sort best first, other columns upwards. Or: shuffle."
        ),
    ] = "",
    reverse: Annotated[bool, typer.Option("--reverse", help="Turn the order round.")] = False,
    bucket: BucketName = None,
    top: Top = None,
    output: Output = None,
) -> None:
    """Print a library's pictures as CSV."""
    with mediatable.Library(library_path, create=False) as library:
        with show_progress() as progress:
            pictures = library.find(
                where, sort=sort, reverse=reverse, bucket=bucket, progress=progress
            )
        write_pictures(pictures[:top], output)


@app.command("export")
def export_pictures(
    destination: Annotated[
        Path, typer.Argument(metavar="DEST", help="A file for a table; else a folder.")
    ],
    library_path: LibraryFile,
    format: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Such as csv, jsonl, folders, xmp or copies. [default: by DEST's extension]",
        ),
    ] = None,
    bucket: BucketName = None,
    group: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Only this group of buckets, which become the classes."),
    ] = None,
    where: Where = "",
    links: Annotated[
        bool, typer.Option("--links", help="Fill class folders with links, not copies.")
    ] = False,
    flat: Annotated[
        bool | None,
        typer.Option(
            "--flat/--nested",
            help="Class folders such as animals_birds, or animals/birds. "
            "[default: flat with --split or if DEST is]",
            show_default=False,
        ),
    ] = None,
    split: Annotated[
        str | None,
        typer.Option(
            metavar="RATIOS",
            help="Divide class folders into train, val and test (80/10/10), or train and test "
            "(80/20).",
        ),
    ] = None,
    seed: Annotated[
        int | None,
        typer.Option(metavar="N", min=0, help="Draw another split. [default: DEST's, or 0]"),
    ] = None,
) -> None:
    """Write a table, class folders or XMP sidecars."""
    from mediatable.library.export.registry import find_exporter
    from mediatable.library.export.split_ratios import SplitRatios

    try:
        exporter = find_exporter(format, destination)
        ratios = None if split is None else SplitRatios.parse(split)
    except MediaTableError as error:
        raise typer.BadParameter(str(error)) from error
    with mediatable.Library(library_path, create=False) as library, show_progress() as progress:
        result = library.find(where, bucket=bucket).export(
            destination,
            exporter.name,
            links=links,
            group=group,
            flat=flat,
            split=ratios,
            seed=seed,
            progress=progress,
        )
    for line in [result.summary, *result.details]:
        print_message(line)
    exit_on_errors(result.problems)


@app.command("carry-over")
def carry_over(library_path: LibraryFile, paths: PicturePaths = None, where: Where = "") -> None:
    """Give files the buckets of the pictures whose paths they took.

    `list --where is:replacement` shows such files.
    """
    require_paths_or_query(paths, where)
    with mediatable.Library(library_path, create=False) as library:
        count = library.carry_over(paths or library.find(where))
    print_message(f"Carried decisions over to {format_count(count, 'picture')}.")


@app.command("relocate")
def relocate_directory(old: Path, new: Path, library_path: LibraryFile) -> None:
    """Say that the folder OLD is now at NEW, without reading its pictures."""
    with mediatable.Library(library_path, create=False) as library:
        print_message(f"Relocated {format_count(library.relocate(old, new), 'picture')}.")


@app.command("restore")
def restore_backup(
    library_path: LibraryFile,
    backup: Annotated[
        Path | None, typer.Argument(help="With none, the backups are listed, newest first.")
    ] = None,
) -> None:
    """Put the buckets back as a backup has them."""
    from mediatable.library.editing.backups import list_backups, validate_backup
    from mediatable.utils.csv import write_csv

    if backup is None:
        if not (backups := list_backups(library_path.resolve())) and not library_path.exists():
            raise MediaTableError(f"There is no library {library_path}, and no backup of it.")
        with open_output(None) as stream:
            write_csv(stream, ["path"], [[entry.path] for entry in backups])
        return
    if not library_path.exists() or not library_path.stat().st_size:
        validate_backup(backup)  # An invalid backup must not leave a new, empty library behind.
        if library_path.is_file():
            library_path.unlink()  # A truncated library holds nothing, and would be refused.
    with mediatable.Library(library_path) as library:
        library.restore(backup)
        print_message(f"Restored {format_count(len(library.buckets()), 'bucket')}.")
