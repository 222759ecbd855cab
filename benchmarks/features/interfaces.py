"""Each feature through each interface.

A method returns once its result is available to the user.
"""

from collections import deque
from contextlib import ExitStack
from unittest.mock import patch

from PySide6.QtWidgets import QMessageBox

import mediatable
from benchmarks.driver import Driver
from benchmarks.features.job import BUCKET_QUERY, CLASS_NAMES, QUERY, SEARCH_TEXT, Job
from benchmarks.harness import run_command
from mediatable.gui.dialogs.export import ExportDialog
from mediatable.gui.dialogs.training import TrainingDialog
from mediatable.gui.state.task_runner import TaskRunner
from mediatable.library.editing.backups import list_backups
from mediatable.library.entities.buckets import find_bucket
from mediatable.library.export.registry import find_exporter
from mediatable.library.query.sorting import Sort


class PythonInterface:
    """Runs the features of `job` through the Python API."""

    def __init__(self, job: Job) -> None:
        self.job = job

    def open(self):
        self.library = mediatable.Library(self.job.library)

    def close(self):
        self.library.close()

    def score(self):
        deque(mediatable.score(self.job.photos), 0)

    def add(self):
        self.library.add(self.job.photos)

    def rescan(self):
        self.library.add()

    def query(self):
        list(self.library.find(QUERY, sort="cat")[:100])

    def fill_bucket(self):
        self.library.add_to_bucket("chosen", self.library.find(BUCKET_QUERY))

    def undo_and_redo(self):
        assert self.library.undo() and self.library.redo()

    def suggest(self):
        list(self.library.suggest("chosen", 20))

    def similar(self):
        list(self.library.similar(self.job.example, 20))

    def search(self):
        list(self.library.search(SEARCH_TEXT, 20))

    def duplicates(self):
        self.library.duplicates()

    def map(self):
        self.library.map()

    def categorize(self):
        list(self.library.categorize(CLASS_NAMES)[:20])

    def audit(self):
        list(self.library.audit(CLASS_NAMES, 20))

    def cluster(self):
        list(self.library.cluster()[:20])

    def export(self, export_format: str):
        self.library.find().export(self.job.directory / f"out.{export_format}", export_format)

    def import_labels(self):
        self.library.import_labels(self.job.labels)

    def train(self):
        mediatable.train(self.job.library, self.job.directory / "model.npz", buckets="few")

    def restore(self):
        self.library.restore(self.library.backups()[-1])

    def relocate(self):
        self.library.relocate(self.job.photos, self.job.moved)


class CommandLineInterface:
    """Runs the features of `job` as subprocesses."""

    def __init__(self, job: Job) -> None:
        self.job = job

    def _run_on_library(self, *arguments):
        run_command(*arguments, "--library", self.job.library)

    def open(self):
        self._run_on_library("bucket", "list")

    def close(self):
        """Do nothing: each command closes the library itself."""

    def score(self):
        run_command("score", self.job.photos)

    def add(self):
        self._run_on_library("add", self.job.photos)

    def rescan(self):
        self._run_on_library("add")

    def query(self):
        self._run_on_library("list", "--where", QUERY, "--sort", "cat", "--top", 100)

    def fill_bucket(self):
        self._run_on_library("bucket", "add", "chosen", "--where", BUCKET_QUERY)

    def suggest(self):
        self._run_on_library("bucket", "suggest", "chosen")

    def similar(self):
        self._run_on_library("similar", self.job.example)

    def search(self):
        self._run_on_library("search", SEARCH_TEXT)

    def duplicates(self):
        self._run_on_library("duplicates")

    def map(self):
        self._run_on_library("map")

    def categorize(self):
        self._run_on_library("categorize", *CLASS_NAMES)

    def audit(self):
        self._run_on_library("audit", *CLASS_NAMES)

    def cluster(self):
        self._run_on_library("cluster")

    def export(self, export_format: str):
        self._run_on_library(
            "export", self.job.directory / f"out.{export_format}", "--format", export_format
        )

    def import_labels(self):
        self._run_on_library("bucket", "import", self.job.labels)

    def train(self):
        run_command(
            "train", self.job.library, "-o", self.job.directory / "m.npz", "--bucket", "few"
        )

    def restore(self):
        self._run_on_library("restore", list_backups(self.job.library)[-1].path)

    def relocate(self):
        self._run_on_library("relocate", self.job.photos, self.job.moved)


class WindowInterface:
    """Runs the features of `job` in the window."""

    def __init__(self, job: Job) -> None:
        self.job = job

    def _perform_action(self, action, dialog_path=None, choice_index=0):
        """Run `action` until idle.

        File dialogs return `dialog_path`; lists, item `choice_index`.
        """
        dialog_stubs = {
            "QFileDialog.getOpenFileName": lambda *_: (str(dialog_path), ""),
            "QFileDialog.getSaveFileName": lambda *_: (str(dialog_path), ""),
            "QFileDialog.getExistingDirectory": lambda *_: str(dialog_path),
            "QInputDialog.getItem": lambda *arguments, **_: (arguments[3][choice_index], True),
        }
        with ExitStack() as stack:
            for name, stub in dialog_stubs.items():
                stack.enter_context(patch(f"PySide6.QtWidgets.{name}", stub))
            self.driver.measure_action(action, self._is_idle)
        errors = [message for message in self.driver.messages if not message.startswith("Exported")]
        assert not errors, errors
        for message_box in self.window.findChildren(QMessageBox):
            message_box.close()

    def _is_idle(self) -> bool:
        is_busy = any(runner.is_busy for runner in self._runners)
        return not (
            is_busy
            or self.view_state.query_runner.is_busy
            or self.session.service.imports.status.is_busy
        )

    def open(self):
        self.driver = Driver(self.job.library)
        self.window = self.driver.window
        self.session, self.view_state = self.window.session, self.window.view_state
        self._runners = self.window.findChildren(TaskRunner)
        self.driver.measure_action(lambda: None, lambda: self.view_state.is_idle)

    def reset_view(self):
        self.window.views.set_mode("table")
        self.view_state.set_query(scope="", query="", sort=Sort())
        self.driver.wait_until(
            lambda: self._is_idle() and self.session.service.imports.is_model_ready
        )
        self.driver.run_event_loop(0.3)

    def close(self):
        self.window.close()

    def add(self):
        self._perform_action(lambda: self.driver.drop_directory(self.job.photos))

    def rescan(self):
        self._perform_action(self.session.service.imports.rescan)

    def query(self):
        self._perform_action(lambda: self.view_state.set_query(query=QUERY, sort=Sort("cat")))

    def fill_bucket(self):
        self._perform_action(lambda: self.view_state.set_query(query=BUCKET_QUERY))
        bucket = find_bucket(self.view_state.table, "chosen")
        self._perform_action(
            lambda: self.window.bucket_controller.set_membership(bucket, self.view_state.order)
        )

    def undo_and_redo(self):
        self._perform_action(lambda: self.session.undo())
        self._perform_action(lambda: self.session.redo())

    def suggest(self):
        self._perform_action(
            lambda: self.view_state.set_query(
                scope=find_bucket(self.view_state.table, "chosen").key
            )
        )

    def similar(self):
        self._perform_action(
            lambda: self.window.search_controller.find_similar_to_file(self.job.example)
        )

    def search(self):
        self._perform_action(lambda: self.window.search_controller.search_by_text(SEARCH_TEXT))

    def duplicates(self):
        self._perform_action(self.window.search_controller.find_duplicates)

    def map(self):
        self._perform_action(self.window.search_controller.show_map)

    def categorize(self):
        with patch(
            "mediatable.gui.controllers.categories.prompt_for_lines", lambda *_: CLASS_NAMES
        ):
            self._perform_action(self.window.category_controller.categorize)

    def audit(self):
        self._perform_action(lambda: self.window.views.set_mode("audit"))

    def cluster(self):
        self._perform_action(self.window.discovery_controller.find_clusters)

    def export(self, export_format: str):
        def fill_dialog(dialog: ExportDialog) -> bool:
            # As in the other interfaces, sidecars go to an output directory.
            preset = find_exporter(export_format).presets[export_format == "xmp"]
            dialog.format_selector.setCurrentText(preset.title)
            return True

        with patch.object(ExportDialog, "exec", fill_dialog):
            self._perform_action(
                self.window.import_export_controller.export_pictures,
                self.job.directory / f"out.{export_format}",
            )

    def import_labels(self):
        self._perform_action(self.window.import_export_controller.import_sheet, self.job.labels)

    def train(self):
        def fill_dialog(dialog: TrainingDialog) -> bool:
            dialog.data_selector.setCurrentIndex(dialog.data_selector.findText("The bucket “few”"))
            return True

        with patch.object(TrainingDialog, "exec", fill_dialog):
            self._perform_action(
                self.window.model_controller.train_model, self.job.directory / "model.npz"
            )

    def restore(self):
        self._perform_action(self.window.library_controller.restore_backup, choice_index=-2)

    def relocate(self):
        self._perform_action(self.window.library_controller.relocate_directory, self.job.moved)
