"""A directory of pictures for each bucket, as torchvision's ImageFolder reads them."""

import os
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import batched, chain, product
from pathlib import Path

from mediatable.errors import DecodeError, MediaTableError, format_error
from mediatable.library.editing.restore_history import get_library_ids
from mediatable.library.export.base import (
    ExporterSpec,
    ExportJob,
    ExportOptions,
    ExportPreset,
    ExportResult,
)
from mediatable.library.export.class_files import ClassFile
from mediatable.library.export.class_plan import ClassPlan
from mediatable.library.export.class_report import complete_result
from mediatable.library.export.class_tables import TABLE_FORMATTERS
from mediatable.library.export.manifest import (
    Manifest,
    ManifestEntry,
    lock_directory,
    read_file_fingerprint,
)
from mediatable.media.formats import is_system_file
from mediatable.utils.parallel import ignore_progress, parallel_map

BATCH_SIZE = 8
"""The number of files that a thread sends to the worker at once."""
NO_PICTURES_MESSAGE = "This class has no pictures left, but holds hidden files. Delete it"

type StagedFile = tuple[ClassFile, Path, ManifestEntry | OSError | DecodeError]
"""A file, its temporary path, and its entry or the error that prevented it."""


def write_class_directories(job: ExportJob) -> ExportResult:
    """Make `job.destination` match `job`, changing only files that this library wrote there."""
    if (output_directory := job.destination) is None:
        raise MediaTableError("The format folders needs a destination directory.")
    is_new = not output_directory.exists()
    output_directory.mkdir(parents=True, exist_ok=True)
    with lock_directory(output_directory):
        try:
            manifest = Manifest(output_directory, get_library_ids(job.table))
            plan = ClassPlan(job, output_directory, manifest)
        except BaseException:
            if is_new:
                with suppress(OSError):
                    output_directory.rmdir()
            raise
        writer = _ClassDirectoryWriter(job, output_directory, manifest, plan)
        writer.apply_plan()
        return complete_result(plan, writer.empty_directories)


class _ClassDirectoryWriter:
    """Carries out `plan` in `output_directory`, recording each file in `manifest` first."""

    def __init__(
        self, job: ExportJob, output_directory: Path, manifest: Manifest, plan: ClassPlan
    ) -> None:
        self._job, self._output_directory = job, output_directory
        self._manifest, self._plan = manifest, plan
        self._entries, self._errors = dict(plan.existing_entries), plan.result.problems
        self.empty_directories: list[str] = []
        """The class directories that were made in splits without a picture of that class."""

    def apply_plan(self) -> None:
        """Delete, rename and write the files, and then compact the manifest."""
        plan = self._plan
        with self._manifest.open_journal():
            for path in plan.adopted_paths:
                self._manifest.append_entry(self._entries[path])
            for path in plan.obsolete_paths:
                self._delete_file(path)
            for old_path, new_path in plan.renamed_paths.items():
                entry = replace(self._entries.pop(old_path), path=new_path)
                self._install_file(self._output_directory / old_path, entry)
            self._delete_empty_directories()
            self._write_pictures()
            for name in TABLE_FORMATTERS:
                self._write_table(name)
        self._manifest.replace_entries(
            entry for path, entry in self._entries.items() if path not in plan.unowned_paths
        )
        self._create_empty_directories()
        expected_directories = {self._output_directory / path for path in self.empty_directories}
        for directory in filter(Path.exists, {*plan.class_directories} - expected_directories):
            if all(map(is_system_file, os.listdir(os.fsencode(directory)))):
                self._errors[directory] = NO_PICTURES_MESSAGE

    def _delete_file(self, relative_path: str) -> None:
        path = self._output_directory / relative_path
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            self._errors[path] = format_error(error)
        else:
            del self._entries[relative_path]

    def _delete_empty_directories(self) -> None:
        for directory in reversed(self._plan.class_directories):
            with suppress(OSError):
                directory.rmdir()  # ImageFolder raises for an empty class.

    def _create_empty_directories(self) -> None:
        """Give every split all classes, or ImageFolder would number them differently in each."""
        entries = [entry for entry in self._entries.values() if entry.ratios]
        classes = {(entry.split_name, entry.class_name) for entry in entries}
        split_names, class_names = ({pair[index] for pair in classes} for index in (0, 1))
        for pair in {*product(split_names, class_names)} - classes:
            self.empty_directories.append(path := "/".join(pair))
            (self._output_directory / path).mkdir(parents=True, exist_ok=True)

    def _install_file(self, current_path: Path, entry: ManifestEntry) -> None:
        """Record `entry`, and move the file at `current_path` to `entry.path`."""
        path, old_entry = self._output_directory / entry.path, self._entries.get(entry.path)
        # Checked again, because the file may have changed since the plan was made.
        if os.path.lexists(path) and not (old_entry and old_entry.matches_file(path, True)):
            raise FileExistsError(f"A different file is at {path}")
        self._manifest.append_entry(entry)
        path.parent.mkdir(parents=True, exist_ok=True)
        current_path.replace(path)
        self._entries[entry.path] = entry

    def _stage_files(self, files: Sequence[ClassFile]) -> list[StagedFile]:
        """Convert, copy or link `files` to temporary paths. This runs on several threads."""
        paths = [self._manifest.make_temporary_path() for _ in files]
        tasks = list(map(ClassFile.make_task, files, paths, strict=True))
        conversions = self._job.get_pool().convert_queue.run(tasks)
        staged_files: list[StagedFile] = []
        for file, path, conversion in zip(files, paths, conversions, strict=True):
            try:
                staged_files.append((file, path, file.stage_file(path, conversion)))
            except (OSError, DecodeError) as error:
                staged_files.append((file, path, error))
        return staged_files

    def _write_pictures(self) -> None:
        files, stage = self._plan.pending_files, "Linking" if self._job.options.links else "Copying"
        self._job.progress(stage, 0, len(files))
        batches = list(batched(files, BATCH_SIZE, strict=False))
        results = parallel_map(self._stage_files, batches, stage, ignore_progress)
        # Closing the generator waits for its threads, so none writes after a cancellation.
        with closing(results):  # type: ignore[type-var]
            for index, (file, path, outcome) in enumerate(chain.from_iterable(results)):
                try:
                    if not isinstance(outcome, ManifestEntry):
                        raise outcome
                    self._install_file(path, outcome)
                    self._plan.written_files.append(file)
                except (OSError, DecodeError) as error:
                    self._errors[file.source_path] = format_error(error)
                self._job.progress(stage, index + 1, len(files))

    def _write_table(self, name: str) -> None:
        path = self._output_directory / name
        if not (data := TABLE_FORMATTERS[name](self._plan.table, self._entries.values())):
            if name in self._plan.recorded_table_names:
                path.unlink(missing_ok=True)
            return
        temporary_path = self._manifest.make_temporary_path()
        temporary_path.write_bytes(data)
        entry = ManifestEntry(name, read_file_fingerprint(temporary_path), len(data))
        self._manifest.append_entry(entry)
        temporary_path.replace(path)
        self._entries[name] = entry


EXPORTERS = (
    ExporterSpec(
        "folders",
        (
            ExportPreset("A folder of copies for each bucket"),
            ExportPreset("A folder of links for each bucket", ExportOptions(links=True)),
        ),
        write_class_directories,
        has_classes=True,
    ),
)
