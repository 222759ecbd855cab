"""Importing existing labels as buckets: from a sheet, directory names or keywords."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np

from mediatable.errors import MediaTableError
from mediatable.library.editing.bucket_editor import BucketEditor
from mediatable.library.editing.rating_editor import set_rating
from mediatable.library.entities.buckets import MAX_NAME_LENGTH, normalize_name
from mediatable.library.entities.ratings import get_rating, parse_rating
from mediatable.library.entities.shots import ShotIndex
from mediatable.library.labels.label_sheet import (
    ENCODING_ADVICE,
    SURROGATE_PATTERN,
    LabelRow,
    read_label_sheet,
)
from mediatable.library.labels.path_resolver import PathResolver, format_sheet_path
from mediatable.library.storage.table import Table
from mediatable.library.storage.transaction import Transaction
from mediatable.media.formats import VIDEO_EXTENSIONS, get_extension
from mediatable.utils.arrays import Ints
from mediatable.utils.files import decode_for_display
from mediatable.utils.formatting import format_count
from mediatable.utils.integer_sets import sort_distinct, subtract_sets
from mediatable.utils.text import normalize_case

FORMULA_ERRORS = ("#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!")


@dataclass
class Labels:
    """Imported labels: `rows` by bucket name, and a message in `problems` for each skipped line."""

    rows: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    problems: list[str] = field(default_factory=list)
    unconfirmed_rows: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    """Those of `rows` that are labelled only by prediction."""
    ratings: dict[int, int] = field(default_factory=dict)
    """By row, for the pictures whose rating changes."""
    kept_rating_count: int = 0
    """The number of ratings that were not imported, because the user has given another."""
    notice: str = ""
    """Why a whole column of the sheet was not imported."""

    @property
    def pictures(self) -> int:
        """The number of distinct rows that have a label."""
        return len({row for rows in self.rows.values() for row in rows})

    @property
    def summary(self) -> str:
        """The numbers of pictures, buckets and ratings, in sentences."""
        buckets = len({normalize_case(name) for name in self.rows})
        sentences = []
        if buckets or not (self.ratings or self.kept_rating_count):
            pictures = format_count(self.pictures, "picture")
            sentences.append(f"Put {pictures} in {format_count(buckets, 'bucket')}.")
        if self.ratings:
            sentences.append(f"Rated {format_count(len(self.ratings), 'picture')}.")
        if self.kept_rating_count:
            pictures = format_count(self.kept_rating_count, "picture")
            sentences.append(f"Kept your own, different rating of {pictures}.")
        return " ".join([*sentences, self.notice]).rstrip()

    def apply(self, transaction: Transaction) -> None:
        """Add the rows to their buckets in `transaction`, creating any that are missing.

        A row that has two labels of one exclusive group gets both, so that neither is lost.
        """
        editor = BucketEditor(transaction)
        members = [
            (editor.get_or_create(name).key, subtract_sets(rows, self.unconfirmed_rows[name]))
            for name, rows in self.rows.items()
        ]
        for add_members in (editor.file_rows, editor.set_members):
            for key, rows in members:
                add_members(key, rows)
        for name, predicted_rows in self.unconfirmed_rows.items():
            editor.add_predicted(editor.get_or_create(name).key, np.array(predicted_rows, np.int64))
        rated_rows, ratings = np.array([*self.ratings.items()], np.int64).reshape(-1, 2).T
        for rating in sort_distinct(ratings).tolist():
            set_rating(transaction, rated_rows[ratings == rating], rating)


def _read_column_labels(
    table: Table, keys: Sequence[str], rows: Ints, get_names: Callable[..., Iterable[str]]
) -> Labels:
    """Label `rows` with the names that `get_names` derives from their cells in columns `keys`."""
    rows_by_value, labels = defaultdict(list), Labels()
    values = zip(*(table.texts[key].take(rows) for key in keys), strict=True)
    for row, value in zip(rows.tolist(), values, strict=True):
        rows_by_value[value].append(row)
    for value in sorted(rows_by_value):
        for name in get_names(*value):
            if name := "".join(filter(str.isprintable, " ".join(name.split())))[:MAX_NAME_LENGTH]:
                labels.rows[name] += rows_by_value[value]
    return labels


def read_directory_labels(table: Table, rows: Ints) -> Labels:
    """Label each of `rows` in `table` with the name of its directory."""
    return _read_column_labels(
        table, ["folder"], rows, lambda directory: [decode_for_display(os.path.basename(directory))]
    )


def read_keyword_labels(table: Table, rows: Ints) -> Labels:
    """Label each of `rows` in `table` with its keywords. `animals|cats` gives `animals/cats`."""
    return _read_column_labels(table, ["keywords", "keyword-paths"], rows, _get_keyword_names)


def _get_keyword_names(keywords: bytes, paths: bytes) -> list[str]:
    """Return the hierarchical `paths` as names, and those `keywords` that are no level of one."""
    levels = set(paths.replace(b"|", b"\n").split(b"\n"))
    names = [keyword for keyword in keywords.split(b"\n") if keyword not in levels]
    return list(map(decode_for_display, names + paths.replace(b"|", b"/").split(b"\n")))


def read_sheet_labels(
    sheet_path: Path, verify_paths: Callable[[list[bytes]], Table], encoding: str = "utf-8"
) -> Labels:
    """Read the labels in the workbook, or CSV in `encoding`, at `sheet_path`.

    `verify_paths` returns the library's table after giving the files it is passed current rows.
    """
    label_rows, notice = read_label_sheet(sheet_path, encoding)
    labels, get_bucket_name = Labels(notice=notice), cache(_get_bucket_name)
    paths = [label_row.path for label_row in label_rows]
    resolver = PathResolver(table := verify_paths([]), sheet_path.parent, paths)
    if (verified_table := verify_paths(resolver.find_unverified_files())) is not table:
        resolver = PathResolver(table := verified_table, sheet_path.parent, paths)
    shot_index, capture_ratings = ShotIndex(table), dict[int, int]()
    for label_row in label_rows:
        try:
            rows = _find_shot_rows(table, shot_index, _resolve_row(resolver, label_row), label_row)
            for name in [*map(get_bucket_name, label_row.labels)]:
                labels.rows[name] += rows
                labels.unconfirmed_rows[name] += rows if name in label_row.unconfirmed else []
            if label_row.rating:
                _add_rating(labels, table, rows, parse_rating(label_row.rating), capture_ratings)
        except MediaTableError as error:
            labels.problems.append(f"{sheet_path}, line {label_row.line}: {error}")
    return labels


def _add_rating(
    labels: Labels, table: Table, rows: list[int], rating: int, capture_ratings: dict[int, int]
) -> None:
    """Add `rating` for `rows` to `labels`, and by the row of their cover to `capture_ratings`."""
    for row in rows:
        if rating == get_rating(table, row):
            continue
        if table["stars"][row]:
            labels.kept_rating_count += 1
            continue
        cover = stack - 1 if (stack := table["stack"].item(row)) else row
        if (earlier_rating := capture_ratings.setdefault(cover, rating)) != rating:
            raise MediaTableError(
                f"The rating {rating} was not imported, because an earlier line gives the picture "
                f"or its stack {earlier_rating}."
            )
        labels.ratings[row] = rating


def _get_bucket_name(label: str) -> str:
    if label in FORMULA_ERRORS:
        raise MediaTableError(f"The label {label} is the error of a spreadsheet formula.")
    return normalize_name(label)


def _resolve_row(resolver: PathResolver, label_row: LabelRow) -> int:
    if not label_row.path:
        raise MediaTableError(f"The label “{label_row.labels[0]}” has no path.")
    try:
        return resolver.resolve_path(label_row.path)
    except MediaTableError as error:
        if SURROGATE_PATTERN.search(label_row.path):
            raise MediaTableError(f"{error} {ENCODING_ADVICE}") from error
        raise


def _find_shot_rows(
    table: Table, shot_index: ShotIndex, file_row: int, label_row: LabelRow
) -> list[int]:
    """Return the shot of `file_row` that starts at `label_row.time`, or all if that is empty."""
    if not label_row.time or np.isnan(table["time"][file_row]):
        if label_row.time and get_extension(table.texts["name"][file_row]) in VIDEO_EXTENSIONS:
            raise MediaTableError(
                f"“{format_sheet_path(label_row.path)}” has not been cut into shots yet. "
                "Add it first."
            )
        return shot_index.get_rows(file_row)
    with suppress(ValueError):
        seconds = float(label_row.time.replace(",", "."))
        if (shot_row := shot_index.find_row(file_row, seconds)) is not None:
            return [shot_row]
    raise MediaTableError(
        f"No shot of “{format_sheet_path(label_row.path)}” starts at {label_row.time!r} seconds."
    )
