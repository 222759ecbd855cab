"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

MODEL_HELP = "A model file, or instant, sharp, clip or text. Naming one downloads what it needs."

Model = Annotated[str, Option("--model", metavar="M", help=MODEL_HELP)]
Workers = Annotated[
    int | None, Option(min=1, max=256, metavar="N", help="Threads. [default: one a core]")
]
Output = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="Write the CSV here.")
]
Split = Annotated[
    str | None, Option(metavar="NAME", help="The VOC list, or the subfolder, to use.")
]
LibraryFile = Annotated[Path, Option("--library", metavar="FILE", help="The library.")]
Where = Annotated[str, Option(metavar="QUERY", help="For example: dog > 0.6 and not bucket:pets")]
BucketName = Annotated[str | None, Option("--bucket", metavar="NAME", help="Only this bucket.")]
Verbose = Annotated[bool, Option("--verbose", "-v", help="List the files that were passed over.")]
Top = Annotated[int | None, Option(min=0, metavar="N", help="Only the first N.")]
Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Score on this dask cluster, whose workers see the same paths."),
]
PicturePaths = Annotated[
    list[Path] | None,
    Argument(metavar="[PATH]...", help="Pictures and folders.", readable=False),
]


def require_paths_or_query(paths: list[Path] | None, where: str) -> None:
    """Raise a usage error unless exactly one of `paths` and `where` is given."""
    if bool(paths) == bool(where):
        raise BadParameter("give either paths or --where")
