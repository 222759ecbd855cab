"""Deciding, without changing any file, what an export does to its class directories."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import batched
from pathlib import Path

import numpy as np

from mediatable.errors import MediaTableError
from mediatable.library.entities.buckets import Bucket
from mediatable.library.entities.decisions import resolve_successors
from mediatable.library.entities.paths import PathIndex
from mediatable.library.entities.shots import get_active_file_mask
from mediatable.library.entities.stacks import collapse_stack_rows
from mediatable.library.export.base import ExportJob, ExportResult
from mediatable.library.export.class_files import ClassFile, make_export_names
from mediatable.library.export.class_layout import ClassLayout
from mediatable.library.export.class_tables import TABLE_FORMATTERS
from mediatable.library.export.file_names import make_unique_names
from mediatable.library.export.manifest import Manifest, ManifestEntry
from mediatable.library.export.records import Memberships
from mediatable.library.export.source_files import get_offline_reason, get_row_stamp, recheck_rows
from mediatable.library.export.split_assignment import SplitAssignment
from mediatable.library.export.split_ratios import SPLIT_NAMES
from mediatable.library.storage.table import Table
from mediatable.media.formats import is_system_file
from mediatable.utils.files import as_path, decode_for_display
from mediatable.utils.formatting import format_count
from mediatable.utils.integer_sets import sort_distinct
from mediatable.utils.parallel import get_core_count
from mediatable.utils.paths import canonicalize_path

ONLY_COPY_MESSAGE = "Kept, because its original is offline or unreadable"
LIBRARY_PICTURE_MESSAGE = "Not updated or deleted, because it is a picture in the library"


class ClassPlan:
    """The changes that bring `output_directory`, which has `manifest`, in line with `job`.

    Paths are relative to `output_directory`. Raises MediaTableError if it holds a file that this
    library did not write.
    """

    def __init__(self, job: ExportJob, output_directory: Path, manifest: Manifest) -> None:
        self._job, self._output_directory, self._manifest = job, output_directory, manifest
        self.table, self.options, self.result = job.table, job.options, ExportResult()
        self.layout = ClassLayout(job, output_directory)
        self.requested_rows: set[int] = set()
        """The pictures of `job` that are in an exported class."""
        self.class_directories: list[Path] = []
        """Those that exist already, with those of groups and splits. A parent comes first."""
        self.existing_entries: dict[str, ManifestEntry] = {}
        """The files that this library wrote. `row` is a current row, or -1."""
        self.expected_files: dict[str, ClassFile] = {}
        self.pending_files: list[ClassFile] = []
        """The expected files that are missing or outdated."""
        self.written_files: list[ClassFile] = []
        """The expected files that are up to date. The writer adds to them."""
        self.obsolete_paths: list[str] = []
        self.renamed_paths: dict[str, str] = {}
        """The new paths of the only remaining copies whose names online pictures need."""
        self.adopted_paths: list[str] = []
        """The files that the manifest lacks, but that equal what an export writes."""
        self.unowned_paths: set[str] = set()
        """Such files that are pictures in the library. The manifest never claims them."""
        self.recorded_table_names: set[str] = set()
        """Those of `TABLE_FORMATTERS` whose files this library wrote."""
        self._unrecorded_paths: list[str] = []
        self._get_source_error = cache(self._check_source)

        self._list_existing_files("")
        self._resolve_rows()
        self._protected_paths = set(self._iterate_library_pictures())
        self._assign_paths(dict(self._iterate_classes()))
        self._adopt_files()
        self._compare_files()
        for name in TABLE_FORMATTERS:
            self._check_table(name)

    def get_source_path(self, row: int) -> Path:
        return as_path(self.table.get_path(row))

    def is_requested(self, file: ClassFile) -> bool:
        """Return whether `file` is part of this export, and not of another bucket's earlier one."""
        return self._job.bucket is None or self._job.bucket.key == file.entry.bucket_key

    def _make_unexpected_path_error(self, relative_path: str) -> MediaTableError:
        return MediaTableError(
            f"{self._output_directory / relative_path} is not part of this export, and would be "
            "mistaken for it. Move it away, or choose a new or empty folder."
        )

    def _is_known_directory(self, relative_path: str) -> bool:
        """Return whether an export may have made `relative_path`, even as an empty class."""
        if relative_path in self.layout.known_directories:
            return True
        split_name, _, class_name = relative_path.partition("/")
        if split_name not in SPLIT_NAMES or not class_name:
            is_split = bool(self.options.split) and split_name in SPLIT_NAMES
            return is_split or self._manifest.has_directory(relative_path)
        return class_name in self.layout.known_directories or any(
            self._manifest.has_directory(f"{name}/{class_name}") for name in SPLIT_NAMES
        )

    def _list_existing_files(self, prefix: str) -> None:
        """List the directory `prefix` recursively. Files at the top belong to no class."""
        with os.scandir(self._output_directory / prefix) as iterator:
            children = sorted(iterator, key=lambda child: child.name)
        for child in children:
            path, is_directory = prefix + child.name, child.is_dir()
            is_known = is_directory and self._is_known_directory(path)
            if not (prefix or is_directory) or (
                is_system_file(os.fsencode(child.name)) and not is_known
            ):
                continue
            self._job.progress("Checking files", 0, 0)
            if is_directory:
                if not is_known or child.is_symlink() or child.is_junction():
                    raise self._make_unexpected_path_error(path)
                self.class_directories.append(self._output_directory / path)
                self._list_existing_files(f"{path}/")
            elif entry := self._manifest.find_entry(path):
                self.existing_entries[path] = replace(entry, path=path)
            else:
                self._unrecorded_paths.append(path)

    def _resolve_rows(self) -> None:
        """Point `existing_entries` at the current rows of their pictures, and check those rows."""
        index, entries = PathIndex(self.table), self.existing_entries
        rows = np.array([_find_row(self.table, index, e) for e in entries.values()], np.int64)
        is_known = rows >= 0
        self.table = recheck_rows(self._job, resolve_successors(self.table, rows[is_known]))
        rows[is_known] = resolve_successors(self.table, rows[is_known])
        for (path, entry), row in zip(entries.items(), rows.tolist(), strict=True):
            token = self.table["token"].item(row) if row >= 0 else entry.token
            entries[path] = replace(entry, row=row, token=token)

    def _iterate_library_pictures(self) -> Iterator[str]:
        """Yield the paths in the class directories that are, or hold the data of, a picture."""
        index, is_active = PathIndex(self.table), get_active_file_mask(self.table)
        root = canonicalize_path(os.fsencode(self._output_directory))
        for path in [*self.existing_entries, *self._unrecorded_paths]:
            *directory_names, name = os.fsencode(path).split(b"/")
            row = index.find_row(os.path.join(root, *directory_names), name)
            entry = self.existing_entries.get(path)
            if (row is not None and is_active[row]) or (entry and self._is_own_source(entry)):
                yield path

    def _is_own_source(self, entry: ManifestEntry) -> bool:
        """Return whether the picture of `entry` has become its exported file, or a link to it."""
        with suppress(OSError):
            if entry.row >= 0 and not entry.is_link:
                source_path = self.table.get_path(entry.row)
                return os.path.samefile(source_path, self._output_directory / entry.path)
        return False

    def _check_source(self, row: int) -> str:
        """Return why `row` cannot be exported, or ""."""
        problem = self.table.texts["problem"][row]
        return get_offline_reason(self.table, row) or decode_for_display(problem)

    def _iterate_classes(self) -> Iterator[tuple[Bucket, dict[int, bool]]]:
        """Yield each exported bucket, with the `links` option for each of its rows.

        When one bucket is exported, the others keep those earlier files that are still members.
        """
        job, table = self._job, self.table
        rows = collapse_stack_rows(table, sort_distinct(resolve_successors(table, job.rows)))
        is_exported = np.zeros(len(rows), bool)
        earlier_rows: dict[str, dict[int, bool]] = defaultdict(dict)
        for entry in self.existing_entries.values():
            if entry.row >= 0 and not (table["hidden"][entry.row] or table["removed"][entry.row]):
                earlier_rows[entry.bucket_key][entry.row] = entry.links
        for bucket in self.layout.directories:
            is_requested = bucket.key == job.bucket.key if job.bucket else not bucket.query
            if not (is_requested or (job.bucket and bucket.key in earlier_rows)):
                continue
            members = (
                Memberships(table, bucket).masks[bucket.name] if bucket.query else table[bucket.key]
            )
            if is_requested:
                is_exported |= members[rows]
                yield bucket, dict.fromkeys(rows[members[rows]].tolist(), job.options.links)
            else:
                candidates = sorted(earlier_rows[bucket.key].items())
                yield bucket, {row: links for row, links in candidates if members[row]}
        self.requested_rows = set(rows[is_exported].tolist())
        self.result.left_out = int((~is_exported).sum())
        if not is_exported.any() and not self.class_directories:
            raise MediaTableError(
                "None of these pictures is in a bucket, so there are no folders to make."
            )

    def _assign_splits(self, classes: dict[Bucket, dict[int, bool]]) -> SplitAssignment | None:
        """Give a split to each row of `classes` that can be exported, if one was requested."""
        if not (ratios := self.options.split):
            return None
        entries = self.existing_entries.values()
        splits = SplitAssignment(self._job, self.table, ratios, entries)
        splits.assign_rows([np.array([*rows], np.int64) for rows in classes.values()])
        if count := splits.moved_count:
            self.result.notices.append(
                f"Moved {format_count(count, 'picture')} to the split of a copy or burst."
            )
        if any(e.ratios and (e.ratios, e.seed) != (str(ratios), splits.seed) for e in entries):
            self.result.notices.append(
                "The destination had other ratios or another seed, so pictures changed splits."
            )
        return splits

    def _assign_paths(self, classes: dict[Bucket, dict[int, bool]]) -> None:
        """Fill `expected_files`. Rows that cannot be exported are reported, and get no name."""
        for links_by_row in classes.values():
            for row in list(filter(self._get_source_error, links_by_row)):
                self.result.problems[self.get_source_path(row)] = self._get_source_error(row)
                del links_by_row[row]
        splits = self._assign_splits(classes)
        ratios, seed = (str(self.options.split), splits.seed) if splits else ("", 0)
        # A library picture cannot be renamed, so it keeps its name for the row it was made from.
        fixed_rows: dict[str, dict[str, int]] = defaultdict(dict)
        for path in self._protected_paths & self.existing_entries.keys():
            directory, _, name = path.rpartition("/")
            fixed_rows[directory][name] = self.existing_entries[path].row
        for bucket, links_by_row in classes.items():
            class_name, rows_by_directory = self.layout.directories[bucket], defaultdict(list)
            for row in links_by_row:
                prefix = f"{splits.get_name(row)}/" if splits else ""
                rows_by_directory[prefix + class_name].append(row)
            for directory, rows in rows_by_directory.items():
                names = {row: name for name, row in fixed_rows[directory].items()}
                unnamed_rows = [row for row in rows if row not in names]
                reserved_names = [*fixed_rows[directory], *self.layout.get_child_names(class_name)]
                new_names = make_export_names(self.table, unnamed_rows, reserved_names)
                names.update(zip(unnamed_rows, new_names, strict=True))
                for row in rows:
                    path = f"{directory}/{names[row]}"
                    file = ClassFile.from_row(self.table, row, path, bucket.key, links_by_row[row])
                    entry = replace(file.entry, ratios=ratios, seed=seed)
                    self.expected_files[path] = replace(file, entry=entry)

    def _adopt_files(self) -> None:
        """Accept the unrecorded files that are what an export writes, and raise for any other."""
        paths = self._unrecorded_paths
        unsplit_files = self._list_unsplit_files() if paths else {}
        for path in paths:
            if path not in self.expected_files and path not in unsplit_files:
                raise self._make_unexpected_path_error(path)
        for batch in batched(paths, 8 * get_core_count(), strict=False):
            self._job.progress("Checking files", 0, 0)
            for files in (self.expected_files, unsplit_files):
                new_paths = (path for path in batch if path not in self.existing_entries)
                self._adopt_batch([files[path] for path in new_paths if path in files])
            for path in batch:
                if not (entry := self.existing_entries.get(path)):
                    raise self._make_unexpected_path_error(path)
                if self._is_own_source(entry):
                    self._protected_paths.add(path)
        self.adopted_paths = [path for path in paths if path not in self._protected_paths]
        self.unowned_paths = self._protected_paths.intersection(paths)

    def _list_unsplit_files(self) -> dict[str, ClassFile]:
        """Return the files of an export that has every row of the job, and no manifest or split."""
        table, files, rows = self.table, {}, sort_distinct(self._job.rows)
        for directories in (self.layout.directories, self.layout.flat_directories):
            for bucket, directory in directories.items():
                is_requested = self._job.bucket and self._job.bucket.key == bucket.key
                members = (rows if is_requested else rows[table[bucket.key][rows]]).tolist()
                for row, name in zip(members, make_export_names(table, members), strict=True):
                    path = f"{directory}/{name}"
                    files[path] = ClassFile.from_row(table, row, path, bucket.key, False)
        return files

    def _adopt_batch(self, files: list[ClassFile]) -> None:
        """Add to `existing_entries` those of `files` that exist as an export writes them."""
        online_files = []
        for file in files:
            if not self._get_source_error(file.entry.row):
                online_files.append(file)
                continue
            # The library's fingerprint stands in for the source.
            path = self._output_directory / file.entry.path
            fingerprint = 0 if path.is_symlink() else self.table["fingerprint"].item(file.entry.row)
            if (offline_entry := file.describe_file(path, fingerprint)).matches_file(path):
                self.existing_entries[file.entry.path] = offline_entry
        tasks = [file.make_task(None) for file in online_files]
        conversions = self._job.get_pool().convert_queue.run(tasks) if tasks else []
        for file, conversion in zip(online_files, conversions, strict=True):
            if entry := file.adopt_file(self._output_directory / file.entry.path, conversion):
                self.existing_entries[entry.path] = entry

    def _compare_files(self) -> None:
        """Sort the files into those to write, to delete, to rename, and to leave as they are."""
        settled_paths, kept_paths = set[str](), list[str]()
        for path, entry in self.existing_entries.items():
            file, full_path = self.expected_files.get(path), self._output_directory / path
            is_protected = path in self._protected_paths
            if file and is_protected and entry.source_size >= 0:
                entry = replace(entry, links=file.entry.links)  # A copy serves as well as a link.
            if file and file.is_satisfied_by(entry):
                fields = {key: getattr(file.entry, key) for key in ("bucket_key", "ratios", "seed")}
                self.existing_entries[path] = replace(entry, **fields)
                self.written_files.append(file)
                settled_paths.add(path)
            elif is_protected:
                self.result.problems[full_path] = LIBRARY_PICTURE_MESSAGE
                settled_paths.add(path)
            elif not entry.is_link and (entry.row < 0 or self._get_source_error(entry.row)):
                kept_paths.append(path)
            elif not entry.matches_file(full_path):
                raise self._make_unexpected_path_error(path)
            elif not file or file.entry.row != entry.row or entry.is_link:
                self.obsolete_paths.append(path)
        self.pending_files = [f for p, f in self.expected_files.items() if p not in settled_paths]
        self._rename_kept_files(kept_paths)

    def _rename_kept_files(self, kept_paths: list[str]) -> None:
        """Report `kept_paths`, and number those whose name an expected file has."""
        names_by_directory: dict[str, list[str]] = defaultdict(list)
        for path in kept_paths:
            directory_name, _, name = path.rpartition("/")
            names_by_directory[directory_name].append(name)
        used_paths = {*self.existing_entries} - {*kept_paths} | {*self.expected_files}
        for directory_name, names in names_by_directory.items():
            prefix = f"{directory_name}/"
            used_names = [path[len(prefix) :] for path in used_paths if path.startswith(prefix)]
            new_names = make_unique_names(names, reserved_names=used_names)
            for name, new_name in zip(names, new_names, strict=True):
                if new_name != name:
                    self.renamed_paths[prefix + name] = prefix + new_name
                self.result.problems[self._output_directory / directory_name / new_name] = (
                    ONLY_COPY_MESSAGE
                )

    def _check_table(self, name: str) -> None:
        """Raise if writing the file `name` would discard lines that this library did not write."""
        if not os.path.lexists(path := self._output_directory / name):
            return
        if (entry := self._manifest.find_entry(name)) and entry.matches_file(path):
            self.recorded_table_names.add(name)
            return
        entries = [*self.existing_entries.values(), *(f.entry for f in self.pending_files)]
        if expected_lines := set(TABLE_FORMATTERS[name](self.table, entries).splitlines()):
            is_regular = path.is_file() and not path.is_symlink()
            if not (is_regular and expected_lines.issuperset(path.read_bytes().splitlines())):
                raise self._make_unexpected_path_error(name)


def _find_row(table: Table, index: PathIndex, entry: ManifestEntry) -> int:
    """Return the row that `entry` was made from, or -1.

    In an older copy of the library, `entry.row` may be missing or another picture.
    """
    if 0 <= entry.row < table.row_count and table["token"].item(entry.row) == entry.token:
        return entry.row
    row = index.find_row(*os.path.split(os.fsencode(entry.source_path)))
    source_stamp = entry.source_size, entry.source_modified
    return row if row is not None and get_row_stamp(table, row) == source_stamp else -1
