"""What an exporter declares, receives and returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np

from mediatable.library.entities.buckets import Bucket
from mediatable.library.export.split_ratios import SplitRatios
from mediatable.library.storage.store import Store
from mediatable.library.storage.table import Table
from mediatable.scoring.pool import Pool
from mediatable.utils.arrays import Ints
from mediatable.utils.formatting import format_count
from mediatable.utils.parallel import ProgressCallback, ignore_progress

OFFLINE_MESSAGE = "Offline: the file was not found"
REPLACED_MESSAGE = "Offline: another picture has its path"


@dataclass(frozen=True)
class ExportOptions:
    """The choices beside the format. An exporter ignores those that do not apply to it."""

    links: bool = False
    """Whether to fill class directories with symbolic links instead of copies."""
    beside_pictures: bool = False
    """Whether to write beside each picture, which needs no destination."""
    group: str = ""
    """The only group of buckets to export, with its trailing slash. Its buckets are the classes."""
    flat: bool | None = None
    """Whether a group is a prefix of its classes' names instead of a directory above them.

    None means so for a split, and for a destination that is flat already.
    """
    split: SplitRatios | None = None
    seed: int | None = None
    """That of `split`. None means the one that the destination was split with, or else 0."""


@dataclass(frozen=True)
class ExportJob:
    """The `rows` of `table` to export, in order, whose files were just checked."""

    store: Store
    table: Table
    rows: Ints
    get_pool: Callable[[], Pool]
    destination: Path | None = None
    options: ExportOptions = field(default_factory=ExportOptions)
    bucket: Bucket | None = None
    """The bucket that the rows were selected by, if any."""
    extra_columns: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Columns of the query's own, such as `likeness`, with one value for each of `rows`."""
    progress: ProgressCallback = ignore_progress


@dataclass
class ExportResult:
    """What an export did."""

    written: int = 0
    """The number of records or files that the requested pictures have in the destination."""
    left_out: int = 0
    """The number of pictures for which the format has nothing to write."""
    problems: dict[Path, str] = field(default_factory=dict)
    """The pictures that could not be exported, and other files that need attention, with why."""
    exported: int | None = None
    """The number of pictures that were exported. None means one for each of `written`."""
    failed: int | None = None
    """The number of pictures that were not. None means all `problems` but the other ones."""
    other_problem_count: int = 0
    """The number of `problems` that concern no failed picture, such as an earlier export's file."""
    split_counts: dict[str, int] = field(default_factory=dict)
    """The number of exported pictures in each split."""
    in_several_classes: dict[Path, tuple[str, ...]] = field(default_factory=dict)
    """The pictures that were exported to several classes, counting their copies, with those."""
    notices: list[str] = field(default_factory=list)
    """What to know before loading the export."""
    left_out_reason: str = "in no bucket"
    """The words that follow the number `left_out` in `summary`."""

    @property
    def summary(self) -> str:
        """The counts in words. Exported, left out and failed pictures add up to the total."""
        exported = self.written if self.exported is None else self.exported
        failed = self.failed
        if failed is None:
            failed = len(self.problems) - self.other_problem_count
        total = exported + self.left_out + failed
        text = (
            f"Exported {f'{exported:,} of ' * (exported < total)}{format_count(total, 'picture')}"
        )
        if self.written != exported:
            text += f", as {format_count(self.written, 'file')}"
        if self.split_counts:
            text += ": " + ", ".join(f"{n:,} {name}" for name, n in self.split_counts.items())
        sentences = [f"{text}."]
        if self.left_out:
            sentences.append(f"Left out {self.left_out:,} {self.left_out_reason}.")
        if failed:
            sentences.append(f"{failed:,} could not be exported.")
        if self.other_problem_count:
            sentences.append(f"Check {format_count(self.other_problem_count, 'other file')}.")
        if count := len(self.in_several_classes):
            sentences.append(f"{count:,} {'is' if count == 1 else 'are'} in more than one class.")
        return " ".join(sentences)

    @property
    def details(self) -> list[str]:
        """The `notices`, and a line for each of `in_several_classes`."""
        return self.notices + [
            f"{path}: In the classes {', '.join(class_names)}"
            for path, class_names in self.in_several_classes.items()
        ]


class ExportPreset(NamedTuple):
    """One entry in the window's list of formats."""

    title: str
    options: ExportOptions = ExportOptions()


@dataclass(frozen=True)
class ExporterSpec:
    """The declaration of an export format, listed in the `EXPORTERS` of its module."""

    name: str
    """The value of `--format`."""
    presets: tuple[ExportPreset, ...]
    export: Callable[[ExportJob], ExportResult]
    extensions: tuple[str, ...] = ()
    """Those of the file that it writes, the usual one first. With none it fills a directory."""
    write_stream: Callable[[ExportJob, TextIO], None] | None = None
    """For a format that can also go to standard output."""
    has_classes: bool = False
    """Whether it writes class directories, to which `ExportOptions.flat` and `split` apply."""
