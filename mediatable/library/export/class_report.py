"""Counting what an export of class directories wrote, and warning of what loaders would misread."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

from mediatable.library.export.base import ExportResult
from mediatable.library.export.class_files import ClassFile
from mediatable.library.export.class_plan import ClassPlan
from mediatable.library.export.class_tables import PREDICTED_NAME
from mediatable.library.export.split_ratios import SPLIT_NAMES
from mediatable.utils.formatting import format_count

MAX_LISTED_NAMES = 10
SPLIT_KEYWORD_PATTERN = re.compile(
    r"(?<![^-._ 0-9/])(train|training|val|valid|validation|dev|test|testing|eval|evaluation)"
    r"(?![^-._ 0-9/])"
)
"""A directory name that Hugging Face's `datasets` takes for a split, at any depth."""


def complete_result(plan: ClassPlan, empty_directories: Collection[str]) -> ExportResult:
    """Return the result of `plan`, which was applied and left `empty_directories` in splits."""
    result = plan.result
    files = [file for file in plan.written_files if plan.is_requested(file)]
    split_names = {file.entry.row: file.entry.split_name for file in files}
    failed_rows = plan.requested_rows - split_names.keys()
    failed_paths = {plan.get_source_path(row) for row in failed_rows}
    result.written, result.exported, result.failed = len(files), len(split_names), len(failed_rows)
    result.other_problem_count = len(result.problems.keys() - failed_paths)
    result.in_several_classes = _find_pictures_in_several_classes(plan, files)
    if ratios := plan.options.split:
        names = list(split_names.values())
        result.split_counts = {
            name: names.count(name)
            for name, ratio in zip(SPLIT_NAMES, ratios, strict=True)
            if ratio
        }
    result.notices += _make_notices(plan, empty_directories)
    return result


def _find_pictures_in_several_classes(
    plan: ClassPlan, files: list[ClassFile]
) -> dict[Path, tuple[str, ...]]:
    """Return the classes of each of `files` that, or an identical file of which, is in several."""

    def get_content_key(file: ClassFile) -> tuple[object, float]:
        fingerprint = plan.table["fingerprint"].item(file.entry.row)
        return fingerprint or file.entry.source_path, file.entry.seconds

    classes: dict[object, set[str]] = defaultdict(set)
    for file in plan.written_files:
        classes[get_content_key(file)].add(file.entry.class_name)
    return {
        file.source_path: tuple(sorted(class_names))
        for file in files
        if len(class_names := classes[get_content_key(file)]) > 1
    }


def _make_notices(plan: ClassPlan, empty_directories: Collection[str]) -> Iterable[str]:
    table, entries = plan.table, [file.entry for file in plan.written_files]
    class_names = {entry.class_name for entry in entries}
    keys = {bucket.key: bucket.unconfirmed_key for bucket in plan.layout.directories}
    if rows := {entry.row for entry in entries if table[keys[entry.bucket_key]][entry.row]}:
        yield f"{PREDICTED_NAME} lists {format_count(len(rows), 'picture')} filed by prediction."
    if names := {name.partition("/")[0] for name in class_names if "/" in name}:
        yield (
            f"Groups are nested, so ImageFolder reads each as one class: {_join_names(names)}. "
            "For a class for each bucket, load the group's folder, or export flat."
        )
    if not plan.options.split:
        return
    if empty_directories:
        yield (
            f"Too few unrelated pictures for every split, so these folders are empty: "
            f"{_join_names(empty_directories)}. Give ImageFolder allow_empty=True."
        )
    if names := set(filter(SPLIT_KEYWORD_PATTERN.search, class_names)):
        yield (
            f"Hugging Face's loader takes these classes for splits: {_join_names(names)}. "
            'Rename the buckets, or give it data_files={"train": "DEST/train/**", ...}.'
        )


def _join_names(names: Collection[str]) -> str:
    omitted_count = len(names) - MAX_LISTED_NAMES
    suffix = f" and {omitted_count:,} more" if omitted_count > 0 else ""
    return ", ".join(sorted(names)[:MAX_LISTED_NAMES]) + suffix
