"""The `score`, `explain` and `download` commands, which need no library."""

import sys
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

import mediatable
from mediatable.cli.console import (
    download_weights,
    exit_on_errors,
    open_output,
    print_message,
    print_skipped,
    show_progress,
)
from mediatable.cli.options import Model, Output, Scheduler, Verbose, Workers
from mediatable.utils.parallel import ignore_progress

app = typer.Typer()


@app.command()
def score(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Pictures and folders.", readable=False)
    ],
    model: Model = "instant",
    workers: Workers = None,
    scheduler: Scheduler = None,
    preview: Annotated[
        bool, typer.Option("--preview", help="Use embedded previews where files have them.")
    ] = False,
    output: Output = None,
    verbose: Verbose = False,
) -> None:
    """Score pictures, and print one CSV row for each, or for each shot of a video."""
    from mediatable.concepts.registry import find_model
    from mediatable.sources.directories import SkippedFiles
    from mediatable.utils.csv import (
        escape_formula,
        escape_path,
        format_scores,
        make_concept_headers,
        write_csv,
    )

    download_weights(model)
    concepts, skipped_files = find_model(model).concepts, SkippedFiles()
    errors: dict[Path, str] = {}
    prints_to_terminal = output is None and sys.stdout.isatty()

    def generate_rows() -> Iterator[list[str]]:
        result_count = 0
        for result_count, result in enumerate(
            mediatable.score(
                paths,
                model,
                workers,
                scheduler=scheduler,
                preview=preview,
                skipped_files=skipped_files,
            ),
            1,
        ):
            progress("Scoring", result_count, 0)
            if result.error:
                errors[result.path] = result.error
            cells = [""] * len(concepts) if result.error else format_scores(result.values)
            yield [
                escape_path(str(result.path)),
                *cells,
                "" if result.time is None else str(result.time),
                escape_formula(result.error or ""),
            ]
        if not result_count:
            print_message("No pictures were found.")

    with (
        open_output(output) as stream,
        nullcontext(ignore_progress) if prints_to_terminal else show_progress() as progress,
    ):
        write_csv(
            stream,
            ["path", *make_concept_headers(concepts, ["path", "time", "error"]), "time", "error"],
            generate_rows(),
        )
    print_skipped(skipped_files, verbose)
    exit_on_errors(errors)


@app.command()
def explain(
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A picture.", readable=False)],
    concept: Annotated[str, typer.Argument(metavar="CONCEPT", help="One of the model's.")],
    model: Model = "instant",
    time: Annotated[float, typer.Option(metavar="SECONDS", help="The frame of a video.")] = 0,
    overlay: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw the heat map over the picture, in a new file."),
    ] = None,
    output: Output = None,
) -> None:
    """Print what each part of a picture adds to the log-odds of a concept, the largest first."""
    import numpy as np

    from mediatable.utils.csv import write_csv

    download_weights(model)
    with open_output(output) as stream:
        heat_map = mediatable.explain(path, concept, model, time=time, overlay=overlay)
        contributions = heat_map.contributions
        order = np.argsort(-contributions, axis=None, stable=True)
        y, x = (np.column_stack(np.unravel_index(order, contributions.shape)) + 0.5).T
        columns = x / contributions.shape[1], y / contributions.shape[0], contributions.flat[order]
        write_csv(stream, ["x", "y", "contribution"], np.char.mod("%.6g", np.transpose(columns)))
    print_message(f"Score {heat_map.score:.4f}, bias {heat_map.bias:.4f}, by {heat_map.method}.")


@app.command()
def download(
    model: Annotated[str, typer.Argument(metavar="M", help="sharp, clip, text, or a model file.")],
    source: Annotated[
        Path | None,
        typer.Option("--from", metavar="FOLDER", help="A copy of the publisher's files."),
    ] = None,
) -> None:
    """Get and check the weights that a model needs, from Hugging Face or a folder."""
    with show_progress(log_stages=True) as progress:
        mediatable.download(model, source, progress=progress)
    print_message(f"{model} is ready.")
