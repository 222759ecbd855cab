"""Use cases: filling and changing buckets. Each edit is one step that can be undone."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from mediatable.errors import MediaTableError
from mediatable.library.editing.bucket_editor import BucketEditor
from mediatable.library.editing.undo_stack import EditResult
from mediatable.library.entities.bucket_groups import find_group
from mediatable.library.entities.buckets import Bucket, find_bucket, normalize_name
from mediatable.library.labels.importers import (
    Labels,
    read_directory_labels,
    read_keyword_labels,
    read_sheet_labels,
)
from mediatable.library.service.context import ServiceContext
from mediatable.library.service.pictures import PictureService, describe_rows
from mediatable.library.service.queries import QueryService
from mediatable.utils.arrays import Ints


class BucketService:
    def __init__(
        self, context: ServiceContext, pictures: PictureService, queries: QueryService
    ) -> None:
        self._store, self._undo_stack = context.store, context.undo_stack
        self._pictures, self._queries = pictures, queries

    def find(self, name: str) -> Bucket:
        """Return the bucket called `name`, or raise `MediaTableError`."""
        return find_bucket(self._store.refresh(), name)

    def create(self, name: str, rows: Ints, shortcut: int = 0) -> EditResult | None:
        """Create the bucket `name` with the members `rows`, and give it `shortcut` unless 0.

        If there are `rows`, an existing bucket of that name is used instead.
        """

        def edit(editor: BucketEditor) -> None:
            bucket = editor.get_or_create(name) if len(rows) else editor.create(name)
            editor.file_rows(bucket.key, rows)
            if shortcut:
                editor.assign_shortcut(bucket.key, shortcut)

        return self._apply(f"Create “{normalize_name(name)}”", edit)

    def create_live(self, name: str, query: str) -> EditResult | None:
        """Create the live bucket `name`, which always holds what `query` matches."""
        if not query.strip():
            raise MediaTableError("A live bucket needs a query.")
        self._queries.evaluate(query)
        label = f"Create “{normalize_name(name)}”"
        return self._apply(label, lambda editor: editor.create(name, query))

    def add(self, bucket: Bucket | str, rows: Ints, move: bool = False) -> EditResult | None:
        """Put `rows` in `bucket`. One that is given by name is created if it is missing.

        They leave the other buckets of its group if that is exclusive, or with `move`.
        """
        name = bucket.name if isinstance(bucket, Bucket) else normalize_name(bucket)

        def edit(editor: BucketEditor) -> None:
            target = bucket if isinstance(bucket, Bucket) else editor.get_or_create(name)
            editor.file_rows(target.key, rows, move)

        return self._apply(f"Put {describe_rows(rows)} in “{name}”", edit)

    def confirm(self, rows: Ints) -> EditResult | None:
        """Confirm the buckets that `rows` are in by prediction."""
        return self._apply(f"Confirm {describe_rows(rows)}", lambda editor: editor.confirm(rows))

    def set_exclusive(self, name: str, is_exclusive: bool) -> EditResult | None:
        """Set whether filing in a bucket of the group `name` removes from its other buckets."""
        group = find_group(self._store.refresh(), name)
        label = f"Make “{group[:-1]}” {'exclusive' if is_exclusive else 'not exclusive'}"
        return self._apply(label, lambda editor: editor.set_exclusive(group, is_exclusive))

    def remove(self, bucket: Bucket, rows: Ints) -> EditResult | None:
        """Take `rows` out of `bucket`."""
        label = f"Take {describe_rows(rows)} out of “{bucket.name}”"
        return self._apply(label, lambda editor: editor.set_members(bucket.key, rows, False))

    def reject(self, bucket: Bucket, rows: Ints) -> EditResult | None:
        """Record that `rows` do not belong in `bucket`, which learns from that."""
        label = f"Reject {describe_rows(rows)} for “{bucket.name}”"
        return self._apply(label, lambda editor: editor.reject(bucket.key, rows))

    def rename(self, bucket: Bucket, name: str) -> EditResult | None:
        """Rename `bucket` to `name`."""
        return self._apply(
            f"Rename “{bucket.name}”", lambda editor: editor.rename(bucket.key, name)
        )

    def recolour(self, bucket: Bucket, colour: str) -> EditResult | None:
        """Give `bucket` the `colour` #rrggbb."""
        label = f"Recolour “{bucket.name}”"
        return self._apply(label, lambda editor: editor.recolour(bucket.key, colour))

    def assign_shortcut(self, bucket: Bucket, shortcut: int) -> EditResult | None:
        """Give `bucket` the number key `shortcut`, or none with 0."""
        label = f"Change the key of “{bucket.name}”"
        return self._apply(label, lambda editor: editor.assign_shortcut(bucket.key, shortcut))

    def merge(self, bucket: Bucket, target: Bucket) -> EditResult | None:
        """Move the members and rejections of `bucket` into `target`, and delete it."""
        label = f"Merge “{bucket.name}” into “{target.name}”"
        return self._apply(label, lambda editor: editor.merge(bucket.key, target.key))

    def delete(self, bucket: Bucket) -> EditResult | None:
        """Delete `bucket`. Its pictures stay in the library."""
        return self._apply(f"Delete “{bucket.name}”", lambda editor: editor.delete(bucket.key))

    def read_sheet(self, path: Path, encoding: str = "utf-8") -> Labels:
        """Read the label sheet at `path`. Files that it names and the library lacks are added."""
        verify_paths = partial(self._pictures.verify_paths, add_unknown=True)
        return read_sheet_labels(path, verify_paths, encoding)

    def read_directory_names(self, rows: Ints) -> Labels:
        """Return the name of each one's directory as the label of `rows`."""
        return read_directory_labels(self._store.table, rows)

    def read_keywords(self, rows: Ints) -> Labels:
        """Return each one's keywords as the labels of `rows`."""
        return read_keyword_labels(self._store.table, rows)

    def import_labels(self, labels: Labels) -> EditResult | None:
        """Add the pictures in `labels` to the buckets of those names."""
        return self._undo_stack.apply("Import buckets", labels.apply)

    def _apply(self, label: str, edit: Callable[[BucketEditor], object]) -> EditResult | None:
        return self._undo_stack.apply(label, lambda transaction: edit(BucketEditor(transaction)))
