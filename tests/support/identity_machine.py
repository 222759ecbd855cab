"""A Hypothesis state machine in which files change under two processes that share a library.

The machine knows which picture every file shows. After each step it checks that no row has
become another picture, that no decision is on a picture that never got it, and that none is lost.
"""

import io
import itertools
import os
import re
import shutil
import tempfile
from collections import Counter
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule
from PIL import Image, ImageEnhance

from mediatable.library.entities.buckets import get_buckets
from mediatable.library.entities.decisions import resolve_successors
from mediatable.library.similarity.appearances import read_appearance
from mediatable.library.storage.store import read_table
from mediatable.media.fingerprint import compute_fingerprint
from tests.support import SAMPLES, parse_csv
from tests.support.library_process import LibraryProcess

SAMPLE_PATHS = sorted(SAMPLES.glob("*.jpg"))
PADDED_SIZE = 40_000
"""Every file has this size, so that a size never tells two pictures apart."""
HIDDEN = "(hidden)"
MIN_COPY_INTERVAL = 8
"""Steps between copying the library and putting it back, which would else crowd out the rest."""
RELATIVE_PATHS = [f"{directory}/{number}.jpg" for directory in "ab" for number in range(4)]
EDITS = {
    "original": lambda image: image,
    "rotated": lambda image: image.transpose(Image.Transpose.ROTATE_90),
    "brightened": lambda image: ImageEnhance.Brightness(image).enhance(1.15),
    "grey": lambda image: image.convert("L"),
}

relative_paths = st.sampled_from(RELATIVE_PATHS)
selectors = st.integers(0, 255)
process_indices = st.integers(0, 1)


@cache
def encode_picture(picture, edit):
    image, buffer = Image.open(SAMPLE_PATHS[picture]).convert("RGB"), io.BytesIO()
    image.thumbnail((256, 256))
    EDITS[edit](image).save(buffer, "JPEG", quality=80)
    assert buffer.tell() <= PADDED_SIZE
    return buffer.getvalue().ljust(PADDED_SIZE, b"\0")


@cache
def get_pictures_by_content():
    return {
        encode_picture(picture, edit): picture
        for picture in range(len(SAMPLE_PATHS))
        for edit in EDITS
    }


def read_picture(path):
    return get_pictures_by_content()[Path(os.fsdecode(path)).read_bytes()]


def normalize_bucket_name(name):
    """An undo numbers a bucket's name if the other process has taken it."""
    return re.sub(r" \(\d+\)", "", name)


@contextmanager
def make_identity_machine():
    """Yield the machine's class, and a counter of the steps that its instances take."""
    processes, step_counts = [LibraryProcess(), LibraryProcess()], Counter()
    try:
        yield (
            type("Machine", (IdentityMachine,), {"processes": processes, "counts": step_counts}),
            step_counts,
        )
    finally:
        for process in processes:
            process.close()


class IdentityMachine(RuleBasedStateMachine):
    """A decision is a (picture, bucket name or `HIDDEN`) pair."""

    processes: list[LibraryProcess]
    counts: Counter

    def __init__(self):
        super().__init__()
        self.directory = Path(tempfile.mkdtemp()).resolve()
        self.root, self.library_path = self.directory / "photos", self.directory / "a.mtlib"
        self.clock = itertools.count(1_600_000_000 * 10**9, 10**9)
        self.pictures_by_time, self.pictures_by_row = {}, {}
        self.required, self.permitted = set(), set()
        """The decisions that must be in the library, and those that may be."""
        self.backups, self.library_copy, self.last_copy_step = {}, None, self.counts.total()
        self._open_library()

    def teardown(self):
        for process in self.processes:
            process.call("close")
        shutil.rmtree(self.directory)

    @initialize(file_count=st.integers(2, 6))
    def create_files(self, file_count):
        for picture, relative_path in enumerate(RELATIVE_PATHS[:file_count]):
            self._write(self.root / relative_path, picture, "original")
        self.processes[0].call("add", [self.root])
        for picture, name in enumerate("xy"):
            self.processes[picture].call("add_to_bucket", name, self.root / RELATIVE_PATHS[picture])
            self.required.add((picture, name))
            self._record_undo_entry(picture, {(picture, name)}, set())
        self.permitted |= self.required
        self.back_up(0)

    @rule(relative_path=relative_paths, picture=st.integers(0, len(SAMPLE_PATHS) - 1))
    def create_or_replace_file(self, relative_path, picture):
        self._write(self.root / relative_path, picture, "original")
        self.counts["create or replace"] += 1

    @precondition(lambda self: self._list_files())
    @rule(selector=selectors, edit=st.sampled_from(list(EDITS)))
    def edit_file(self, selector, edit):
        path = self._select_file(selector)
        self._write(path, read_picture(path), edit)
        self.counts["edit"] += 1

    @precondition(lambda self: self._list_files())
    @rule(selector=selectors, relative_path=relative_paths)
    def move_file(self, selector, relative_path):
        (target := self.root / relative_path).parent.mkdir(exist_ok=True)
        self._select_file(selector).replace(target)
        self.counts["move or rename"] += 1

    @precondition(lambda self: self._list_files())
    @rule(selector=selectors, relative_path=relative_paths, keeps_time=st.booleans())
    def copy_file(self, selector, relative_path, keeps_time):
        source, target = self._select_file(selector), self.root / relative_path
        if source != target:
            target.parent.mkdir(exist_ok=True)
            shutil.copy2(source, target)
            if not keeps_time:
                self._touch(target)
        self.counts["copy"] += 1

    @precondition(lambda self: self._list_files())
    @rule(selector=selectors)
    def delete_file(self, selector):
        self._select_file(selector).unlink()
        self.counts["delete"] += 1

    @rule()
    def swap_directories(self):
        for source, target in ("ac", "ba", "cb"):
            if (self.root / source).exists():
                (self.root / source).rename(self.root / target)
        self.counts["swap directories"] += 1

    @rule(indices=st.sampled_from([[0], [1], [0, 1]]))
    def rescan(self, indices):
        """With both `indices`, the processes scan at the same time."""
        reachable_rows = self._find_reachable_rows()
        for index in indices:
            self.processes[index].send("add", None)
        for index in indices:
            self.processes[index].receive()
        if len(indices) > 1:  # Each may have left some files to the other.
            self.processes[0].call("add", None)
        table = self._check_library("rescan")
        assert not table["offline"][resolve_successors(table, reachable_rows)].any()
        online_rows = np.flatnonzero(~table["offline"] & ~table["removed"])
        assert sorted(table.get_paths(online_rows)) == [*map(os.fsencode, self._list_files())]
        for row in online_rows.tolist():
            assert read_picture(table.get_path(row)) == self.pictures_by_row[row]

    @precondition(lambda self: self._list_files())
    @rule(index=process_indices, selector=selectors, name=st.sampled_from(["x", "y", HIDDEN]))
    def decide(self, index, selector, name):
        path, process = self._select_file(selector), self.processes[index]
        decision = read_picture(path), name
        if name != HIDDEN:
            process.call("add_to_bucket", name, path)
        elif not process.call("hide", path):
            self._check_library("hide an unknown file")
            return
        self.required.add(decision)
        self.permitted.add(decision)
        self._record_undo_entry(index, {decision}, set())
        self._check_library("hide" if name == HIDDEN else "file")

    @rule(index=process_indices)
    def undo(self, index):
        assert self.processes[index].call("undo") == bool(self.undo_stacks[index])
        if self.undo_stacks[index]:
            added, removed = self.undo_stacks[index].pop()
            self.required = self.required - added | removed
        self._check_library("undo")

    @rule(index=process_indices)
    def back_up(self, index):
        for path in self.processes[index].call("back_up"):
            self.backups.setdefault(path, set(self.required))
        self._check_library("back up")

    @precondition(lambda self: self.backups)
    @rule(index=process_indices, selector=selectors)
    def restore(self, index, selector):
        path = list(self.backups)[selector % len(self.backups)]
        self.processes[index].call("restore", path)
        restored = set(self._list_decisions(read_table(path)))
        self._record_undo_entry(index, restored, self.required - restored)
        self.required = set(self.backups[path])
        self._check_library("restore")

    @precondition(lambda self: self.counts.total() > self.last_copy_step + MIN_COPY_INTERVAL)
    @rule()
    def copy_library_or_put_it_back(self):
        self.last_copy_step = self.counts.total()
        if self.library_copy is None:
            self.library_copy = self.library_path.read_bytes(), set(self.required)
        else:
            for process in self.processes:
                process.call("close")
            self.library_path.write_bytes(self.library_copy[0])
            self.required, self.library_copy, self.pictures_by_row = self.library_copy[1], None, {}
            self._open_library()
        self._check_library("copy the library or put it back")

    @rule(index=process_indices, export_format=st.sampled_from(["csv", "folders"]))
    def export(self, index, export_format):
        destination = self.directory / f"export {next(self.clock)}"
        self.processes[index].call("export", destination, export_format)
        if export_format == "csv":
            exported = [
                (line["path"], name)
                for line in parse_csv(destination.read_text())
                for name in line["buckets"].split(";")
                if name and os.path.exists(line["path"])
            ]
        else:
            exported = [(path, path.parent.name) for path in destination.glob("*/*.jpg")]
        for path, name in exported:
            assert (read_picture(path), normalize_bucket_name(name)) in self.permitted
        self._check_library("export")

    def _open_library(self):
        self.undo_stacks = [[], []]
        for process in self.processes:
            process.call("open", self.library_path)

    def _record_undo_entry(self, index, added, removed):
        if self.processes[index].call("count_undo_entries") > len(self.undo_stacks[index]):
            self.undo_stacks[index].append((added, removed))

    def _list_files(self):
        return sorted(self.root.glob("*/*.jpg"))

    def _select_file(self, selector):
        paths = self._list_files()
        return paths[selector % len(paths)]

    def _write(self, path, picture, edit):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encode_picture(picture, edit))
        self._touch(path)

    def _touch(self, path):
        """Give `path` a time of its own, by which the picture of its row is known."""
        time = next(self.clock)
        os.utime(path, ns=(time, time))
        self.pictures_by_time[time] = read_picture(path)

    def _list_decisions(self, table):
        keys = {bucket.key: normalize_bucket_name(bucket.name) for bucket in get_buckets(table)}
        for key, name in (keys | {"hidden": HIDDEN}).items():
            for time in table["modified"][table[key] & ~table["removed"]].tolist():
                yield self.pictures_by_time[time], name

    def _find_reachable_rows(self):
        """Return the filed rows that a rescan must find a file for.

        Their bytes are in some file, or their path has an edit of their picture.
        """
        table, reachable_rows = read_table(self.library_path), []
        fingerprints = {
            os.fsencode(path): compute_fingerprint(io.BytesIO(path.read_bytes()))
            for path in self._list_files()
        }
        is_filed = np.zeros(table.row_count, bool)
        for bucket in get_buckets(table):
            is_filed |= table[bucket.key]
        for row in np.flatnonzero(is_filed & ~table["removed"] & ~table["hidden"]).tolist():
            path = table.get_path(row)
            is_edited_in_place = (
                path in fingerprints
                and fingerprints[path] not in table["fingerprint"].tolist()
                and read_picture(path) == self.pictures_by_row[row]
                and read_appearance(self.library_path, table, row)
                and not table["offline"][row]
            )
            if is_edited_in_place or int(table["fingerprint"][row]) in fingerprints.values():
                reachable_rows.append(row)
        return np.array(reachable_rows, np.int64)

    def _check_library(self, step_name):
        self.counts[step_name] += 1
        table = read_table(self.library_path)
        for row, time in enumerate(table["modified"].tolist()):
            picture = self.pictures_by_time[time]
            assert self.pictures_by_row.setdefault(row, picture) == picture, "another picture"
        decisions = set(self._list_decisions(table))
        assert decisions <= self.permitted, "a decision is on another picture"
        assert decisions >= self.required, "a decision is lost"
        return table
