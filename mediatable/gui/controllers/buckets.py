"""Commands that edit buckets, bucket membership and row flags."""

from functools import partial

import numpy as np
from PySide6.QtCore import QObject
from PySide6.QtGui import QColor, QGuiApplication
from PySide6.QtWidgets import QColorDialog, QMenu, QWidget

from mediatable.gui.controllers.selected_rows import require_selected_rows
from mediatable.gui.dialogs.bucket_picker import BucketPicker
from mediatable.gui.dialogs.common import prompt_for_choice, prompt_for_text
from mediatable.gui.state.settings import Settings
from mediatable.gui.state.view_state import ViewState
from mediatable.gui.widgets.drawing import escape_menu_text
from mediatable.library.entities.bucket_groups import get_exclusive_key
from mediatable.library.entities.buckets import SHORTCUTS, Bucket, get_buckets
from mediatable.library.entities.decisions import get_replacement_mask
from mediatable.library.entities.shots import get_file_rows
from mediatable.library.query.ranges import join_queries
from mediatable.library.service.buckets import BucketService
from mediatable.library.service.pictures import describe_rows
from mediatable.utils.arrays import Ints
from mediatable.utils.files import decode_for_display


class BucketController(QObject):
    """Each command captures its rows when invoked, so a dialog or re-sort cannot change them."""

    def __init__(self, window: QWidget, view_state: ViewState, settings: Settings) -> None:
        super().__init__(window)
        self._window, self._view_state, self._session, self._settings = (
            window,
            view_state,
            view_state.session,
            settings,
        )

    def _advance_if_enabled(self) -> None:
        if self._settings.get("advance", True):
            self._view_state.selection.advance()

    def _find_bucket_by_shortcut(self, shortcut: int) -> Bucket | None:
        return next(
            (bucket for bucket in get_buckets(self._session.table) if bucket.shortcut == shortcut),
            None,
        )

    def set_membership(self, bucket: Bucket, rows: Ints, *, is_member: bool = True) -> None:
        """Add `rows` to `bucket`, or remove them if `is_member` is false."""
        if len(rows):
            edit = BucketService.add if is_member else BucketService.remove
            self._session.submit(lambda service: edit(service.buckets, bucket, rows))

    def assign_by_shortcut(self, shortcut: int) -> None:
        """Add the selection to the bucket with `shortcut`.

        If there is none, prompt for a name and create it.
        """
        rows = self._view_state.selection.get_rows()
        if (bucket := self._find_bucket_by_shortcut(shortcut)) is None:
            if self.create_bucket(rows, shortcut):
                self._advance_if_enabled()
            return
        self.set_membership(bucket, require_selected_rows(self._view_state))
        self._advance_if_enabled()

    def unassign_by_shortcut(self, shortcut: int) -> None:
        """Remove the selection from the bucket with `shortcut`, if there is one."""
        if bucket := self._find_bucket_by_shortcut(shortcut):
            self.set_membership(bucket, require_selected_rows(self._view_state), is_member=False)

    def remove_from_current_bucket(self) -> None:
        """Remove the selection from the bucket that is the current scope."""
        if bucket := self._view_state.bucket:
            self.set_membership(bucket, require_selected_rows(self._view_state), is_member=False)
        else:
            self._session.notified.emit(
                "Open a bucket to take pictures out of it, or press H to hide them."
            )

    def create_bucket(self, rows: Ints, shortcut: int = 0) -> bool:
        """Prompt for a name, and create a bucket with `rows` and `shortcut` (0 for none).

        Return False if the prompt was cancelled.
        """
        prompt = (
            f"Name of a new bucket for {describe_rows(rows)}:"
            if len(rows)
            else "Name of the new bucket:"
        )
        if (name := prompt_for_text(self._window, "New Bucket", prompt)) is None:
            return False
        self._session.submit(lambda service: service.buckets.create(name, rows, shortcut))
        return True

    def assign_by_name(self, rows: Ints) -> None:
        """Prompt for an existing or new bucket name, and add `rows` to that bucket."""
        if not len(rows):
            return
        names = [bucket.name for bucket in get_buckets(self._session.table) if not bucket.query]
        title = f"Put {describe_rows(rows)} in a bucket"
        if name := BucketPicker(self._window, title, names).prompt_for_name():
            self._session.submit(lambda service: service.buckets.add(name, rows))

    def fill_menu(self, menu: QMenu, is_member: bool) -> None:
        """Fill `menu` with an action per bucket that sets the selection to `is_member`."""
        menu.clear()
        rows, table = self._view_state.selection.get_rows(), self._session.table
        for bucket in get_buckets(table):
            if not bucket.query and (is_member or table[bucket.key][rows].any()):
                shortcut_hint = (
                    f"\t{'' if is_member else 'Alt+'}{bucket.shortcut}" if bucket.shortcut else ""
                )
                menu.addAction(
                    escape_menu_text(bucket.name) + shortcut_hint,
                    partial(self.set_membership, bucket, rows, is_member=is_member),
                )
        if is_member:
            menu.addAction("New Bucket…", lambda: self.create_bucket(rows))

    def toggle_hidden(self) -> None:
        """Hide the selected rows, or unhide them if all are hidden."""
        if len(rows := require_selected_rows(self._view_state)):
            is_hidden = not self._session.table["hidden"][rows].all()
            self._session.submit(lambda service: service.pictures.set_hidden(rows, is_hidden))
            self._view_state.selection.advance()

    def toggle_seen(self) -> None:
        """Mark the selected rows as seen, or as unseen if all but the current row are seen."""
        if len(rows := require_selected_rows(self._view_state)):
            self._session.autosave.save()
            is_seen = not self._session.table["seen"][
                rows[rows != self._view_state.selection.current_row]
            ].all()
            self._session.submit(lambda service: service.pictures.set_seen(rows, is_seen))

    def remove_selected(self) -> None:
        """Remove the selected rows from the library. Their files are not deleted."""
        if len(rows := require_selected_rows(self._view_state)):
            self._session.submit(lambda service: service.pictures.remove(rows))

    def carry_over(self) -> None:
        """Give the selected replacements the decisions of the pictures that they replaced."""
        if not len(rows := require_selected_rows(self._view_state)):
            return
        table = self._session.table
        if get_replacement_mask(table)[get_file_rows(table, rows)].any():
            self._session.submit(lambda service: service.pictures.carry_over(rows)[0])
        else:
            self._session.notified.emit("None of these took the place of a picture that you filed.")

    def retry_failed(self) -> None:
        """Read the selected failed pictures again, or all failed ones if none is selected."""
        rows = self._view_state.selection.get_rows()
        self._session.submit(
            lambda service: service.pictures.retry_failed(rows if len(rows) else None),
            self._session.resume_scoring,
        )

    def copy_paths(self) -> None:
        """Copy the selected pictures' current paths to the clipboard, one per line."""
        rows, paths = require_selected_rows(self._view_state), list[bytes]()
        if len(rows):
            self._session.submit(
                lambda service: paths.extend(service.pictures.get_current_paths(rows)),
                lambda: QGuiApplication.clipboard().setText(decode_for_display(b"\n".join(paths))),
            )

    def invert_selection(self) -> None:
        self._view_state.selection.select(np.logical_not(self._view_state.selection.mask))

    def save_filter(self) -> None:
        """Prompt for a name, and save the scope and query as a live bucket."""
        view_state = self._view_state
        if view_state.error or not view_state.query.strip():
            self._session.notified.emit(
                "Type a filter first; a live bucket holds whatever matches it."
            )
        elif name := prompt_for_text(self._window, "Save Filter", "Name of the live bucket:"):
            query = join_queries(view_state.scope_query, view_state.query)
            self._session.submit(lambda service: service.buckets.create_live(name, query))

    def rename_bucket(self, bucket: Bucket) -> None:
        """Prompt for a new name for `bucket`."""
        if name := prompt_for_text(self._window, "Rename Bucket", "New name:", bucket.name):
            self._session.submit(lambda service: service.buckets.rename(bucket, name))

    def recolour_bucket(self, bucket: Bucket) -> None:
        """Prompt for a new colour for `bucket`."""
        if (
            colour := QColorDialog.getColor(QColor(bucket.colour), self._window, "Bucket Colour")
        ).isValid():
            self._session.submit(lambda service: service.buckets.recolour(bucket, colour.name()))

    def assign_shortcut(self, bucket: Bucket) -> None:
        """Prompt for the number key of `bucket`."""
        shortcut = prompt_for_choice(
            self._window,
            "Bucket Key",
            "Key that fills this bucket:",
            ["None", *map(str, SHORTCUTS)],
            bucket.shortcut,
        )
        if shortcut is not None:
            self._session.submit(lambda service: service.buckets.assign_shortcut(bucket, shortcut))

    def merge_bucket(self, bucket: Bucket) -> None:
        """Prompt for a target bucket, and merge `bucket` into it."""
        target_buckets = [
            other
            for other in get_buckets(self._session.table)
            if other != bucket and not other.query
        ]
        if not target_buckets:
            self._session.notified.emit("There is no other bucket to merge with.")
        elif (
            index := prompt_for_choice(
                self._window,
                "Merge Buckets",
                "Move all its pictures into:",
                [other.name for other in target_buckets],
            )
        ) is not None:
            self._session.submit(
                lambda service: service.buckets.merge(bucket, target_buckets[index])
            )

    def is_group_exclusive(self) -> bool:
        """Return whether the current group, or that of the current bucket, is exclusive."""
        return bool(
            self._session.table.records.get(get_exclusive_key(self._view_state.group_name or ""))
        )

    def toggle_exclusive(self) -> None:
        """Toggle whether the current group, or that of the current bucket, is exclusive."""
        if name := self._view_state.group_name:
            is_exclusive = not self.is_group_exclusive()
            self._session.submit(lambda service: service.buckets.set_exclusive(name, is_exclusive))

    def delete_bucket(self, bucket: Bucket) -> None:
        """Delete `bucket`, as an undoable edit."""
        self._session.submit(lambda service: service.buckets.delete(bucket))
