"""Commands that train and evaluate models."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

import mediatable
from mediatable.cli.console import exit_on_errors, open_output, print_message, show_progress
from mediatable.cli.options import Model, Output, Split, Workers
from mediatable.errors import MediaTableError
from mediatable.utils.formatting import parse_settings

if TYPE_CHECKING:
    from mediatable import Evaluation

app = typer.Typer()

MAX_PRINTED_CONFUSIONS = 5


@app.command()
def train(
    data: Annotated[
        Path, typer.Argument(metavar="DATA", help="A VOC folder, class folders or a library.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")
    ],
    recipe: Annotated[
        str | None,
        typer.Option(
            metavar="R",
            help="`mediatable recipes` lists them. [default: instant; for a library, the best of "
            "sharp and clip that has scored it]",
        ),
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="Change a parameter of the recipe."),
    ] = None,
    vocabulary: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Use this model's words again.")
    ] = None,
    buckets: Annotated[
        list[str] | None,
        typer.Option("--bucket", metavar="NAME", help="Only these buckets of a library."),
    ] = None,
    background: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR", help="Pictures that show none of the classes. Repeatable."),
    ] = None,
    split: Split = None,
    seed: Annotated[
        int, typer.Option(min=0, metavar="N", help="The same seed gives the same model.")
    ] = 0,
) -> None:
    """Train a model on labelled pictures."""
    with show_progress(log_stages=True) as progress:
        unreadable = mediatable.train(
            data,
            output,
            recipe,
            settings=parse_settings(" ".join(settings or [])),
            vocabulary=vocabulary,
            split=split,
            buckets=buckets or (),
            background=background or (),
            seed=seed,
            progress=progress,
        )
    print_message(f"Saved {output}" + (", trained without these files:" if unreadable else ""))
    exit_on_errors(unreadable)


@app.command("recipes")
def list_recipes(output: Output = None) -> None:
    """Print the recipes, and the parameters that --set can change, as CSV."""
    from mediatable.concepts.hyperparameters import get_hyperparameters
    from mediatable.concepts.recipes import create_recipe
    from mediatable.concepts.registry import RECIPE_DESCRIPTIONS
    from mediatable.utils.csv import write_csv

    def format_settings(name: str) -> str:
        return " ".join(
            f"{key}={'/'.join(dict.fromkeys(str(entry.value).lower() for entry in entries))}"
            for key, entries in get_hyperparameters(create_recipe(name)).items()
        )

    with open_output(output) as stream:
        rows = [
            [name, method, format_settings(name)] for name, method in RECIPE_DESCRIPTIONS.items()
        ]
        write_csv(stream, ["recipe", "method", "parameters"], rows)


@app.command()
def evaluate(
    data: Annotated[
        Path, typer.Argument(metavar="DATA", help="A VOC folder, class folders or UKBench.")
    ],
    model: Model = "instant",
    retrieval: Annotated[
        bool, typer.Option("--retrieval", help="Measure “more like this”, as for UKBench.")
    ] = False,
    confusion: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the confusion matrix as CSV.")
    ] = None,
    curves: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw precision–recall curves: .svg, .png or .pdf."),
    ] = None,
    split: Split = None,
    workers: Workers = None,
    output: Output = None,
) -> None:
    """Measure a model on labelled pictures."""
    from mediatable.api.plots import check_plot_path
    from mediatable.sources.datasets import is_ukbench
    from mediatable.utils.csv import write_csv

    if (retrieval := retrieval or is_ukbench(data)) and (confusion or curves):
        raise typer.BadParameter("retrieval has no --confusion or --curves")
    if curves:
        check_plot_path(curves)
    with open_output(output) as stream:
        with show_progress(log_stages=True) as progress:
            run_evaluation = mediatable.evaluate_retrieval if retrieval else mediatable.evaluate
            result = run_evaluation(data, model, split=split, workers=workers, progress=progress)
        if isinstance(result, mediatable.Evaluation):
            _write_class_metrics(stream, result)
        else:
            metrics = [f"{result.kentucky_score:.4f}", f"{result.mean_average_precision:.4f}"]
            header = ["kentucky_score", "mean_average_precision", "queries"]
            write_csv(stream, header, [[*metrics, result.queries]])
            print_message(f"Kentucky score {metrics[0]} of 4, mAP {metrics[1]}")
    if isinstance(result, mediatable.Evaluation):
        if curves:
            result.draw_curves(curves)
        if confusion:
            _write_confusion_matrix(confusion, result)
    exit_on_errors(result.unreadable)


def _write_class_metrics(stream: TextIO, result: Evaluation) -> None:
    """Write the per-class metrics of `result` to `stream` as CSV, and print a summary."""
    from mediatable.utils.csv import escape_formula, write_csv

    header, mean = ["concept", "average_precision", "positives"], result.mean_average_precision
    rows = [
        [escape_formula(name), f"{value:.4f}", result.positives[name]]
        for name, value in result.average_precision.items()
    ] + [["mean", f"{mean:.4f}", ""]]
    print_message(f"mAP {mean:.4f} ({result.protocol})")
    if result.accuracy is not None:
        header.append("accuracy")
        for row, accuracy in zip(
            rows, [*result.class_accuracy.values(), result.accuracy], strict=True
        ):
            row.append(f"{accuracy:.4f}")
        print_message(f"Accuracy {result.accuracy:.2%}, as the mean over the classes")
        confusions = [
            (count, name, predicted)
            for name, counts in result.confusion.items()
            for predicted, count in counts.items()
            if count and predicted != name
        ]
        for count, name, predicted in sorted(confusions, reverse=True)[:MAX_PRINTED_CONFUSIONS]:
            print_message(f"  {count:,} of “{name}” taken for “{predicted}”")
    write_csv(stream, header, rows)


def _write_confusion_matrix(file: Path, result: Evaluation) -> None:
    """Write the confusion matrix of `result` to `file` as CSV."""
    from mediatable.utils.csv import escape_formula, write_csv

    if not result.confusion:
        raise MediaTableError("There is no confusion matrix, as not every picture has one class.")
    with open_output(file) as stream:
        rows = [
            [escape_formula(name), *counts.values()] for name, counts in result.confusion.items()
        ]
        write_csv(stream, ["class", *next(iter(result.confusion.values()))], rows)
