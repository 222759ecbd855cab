"""The background import follows the disk, through notifications and through polling."""

import ctypes
import errno
import gc
import io
import os
import sys
import time
import weakref
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from PIL import Image

import mediatable
from mediatable.library.entities.buckets import get_buckets
from mediatable.library.ingest import directory_monitor, directory_poller, write_tracker
from mediatable.library.ingest.directory_events import DirectoryEvents, is_on_network_drive
from mediatable.library.ingest.scanner import Scanner
from mediatable.library.service import LibraryService
from tests.support import write_noise_image

TIMEOUT_SECONDS = 60

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="Needs inotify.")
polled_only = pytest.mark.parametrize("mode", ["network"], indirect=True)
watched_only = pytest.mark.parametrize("mode", ["watched"], indirect=True)


def wait_until(predicate):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not predicate():
        assert time.monotonic() < deadline, "The condition was not met."
        time.sleep(0.01)


def simulate_mounts(monkeypatch, *mounts):
    partitions = [SimpleNamespace(mountpoint=str(path), fstype=kind) for path, kind in mounts]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: partitions)


def simulate_watch_limit(monkeypatch):
    from watchdog.observers import inotify_c

    def refuse_watch(*_):
        ctypes.set_errno(errno.ENOSPC)
        return -1

    monkeypatch.setattr(inotify_c, "inotify_add_watch", refuse_watch)


def encode_edit(path):
    """Return the picture at `path` as a JPEG of another quality."""
    buffer = io.BytesIO()
    Image.open(path).save(buffer, "JPEG", quality=70)
    return buffer.getvalue()


class LiveLibrary:
    """A library of `root` with a running background import."""

    def __init__(self, service, root):
        self.service, self.root, self._marker_count = service, root, 0

    @property
    def tree(self):
        return self.service.imports._importer.monitor.trees.get(os.fsencode(self.root))

    def get_names(self, mask=None):
        """Return the relative paths of the rows of `mask`, by default of the visible files."""
        table = self.service.table
        mask = ~table["offline"] & ~table["removed"] if mask is None else mask(table)
        paths = table.get_paths(np.flatnonzero(mask))
        return sorted(os.path.relpath(os.fsdecode(path), self.root) for path in paths)

    def get_pets(self):
        return self.get_names(lambda table: table[get_buckets(table)[0].key] & ~table["offline"])

    def get_row(self, name):
        table = self.service.table
        return table.get_paths(np.arange(table.row_count)).index(os.fsencode(self.root / name))

    def wait_until_idle(self):
        wait_until(lambda: not self.service.imports.status.is_busy)

    def wait_for_scan(self, directory=""):
        """Wait until a scan has seen all earlier changes in `directory`."""
        self._marker_count += 1
        name = os.path.join(directory, f"marker{self._marker_count}.png")
        write_noise_image(self.root / name, seed=1000 + self._marker_count)
        wait_until(lambda: name in self.get_names())
        self.wait_until_idle()

    def assert_no_errors_or_replacements(self):
        table = self.service.table
        assert not table.texts["problem"].non_empty_mask.any()
        assert not (table["replaces"].any() or table["incomplete"].any() or table["offline"].any())


@pytest.fixture(params=["watched", "network"])
def mode(request, monkeypatch, tmp_path):
    monkeypatch.setattr(directory_monitor, "START_DELAY_SECONDS", 0)
    monkeypatch.setattr(directory_monitor, "POLL_INTERVAL_SECONDS", 0.05)
    monkeypatch.setattr(directory_poller, "MIN_SWEEP_INTERVAL_SECONDS", 0)
    simulate_mounts(monkeypatch, (tmp_path, "nfs4" if request.param == "network" else "ext4"))
    if request.param == "watch limit":
        simulate_watch_limit(monkeypatch)
    return request.param


@pytest.fixture
def live(mode, scored_samples, library_file, photos):
    """The `photos`, of which cat.jpg is in the bucket "pets" and fig.jpg is in `inner`."""
    with mediatable.Library(library_file) as library:
        library.relocate(next(iter(library.find())).path.parent, photos)
        (photos / "inner").mkdir()
        (photos / "fig.jpg").rename(photos / "inner/fig.jpg")
        library.add()
        library.add_to_bucket("pets", photos / "cat.jpg")
    with closing(LibraryService(library_file)) as service:
        service.imports.start()
        live = LiveLibrary(service, photos)
        wait_until(lambda: live.tree)
        live.wait_until_idle()
        yield live


@pytest.mark.parametrize(
    "mode", ["watched", "network", pytest.param("watch limit", marks=linux_only)], indirect=True
)
def test_new_files_and_directories_are_added_and_scored(live, mode):
    assert {state.is_watched for state in live.tree.states.values()} == {mode == "watched"}
    (live.root / "new/deep").mkdir(parents=True)
    (live.root / ".hidden").mkdir()
    names = {"inner/a.png", "new/deep/caf\udce9.png"}
    for seed, name in enumerate([".hidden/b.png", *names]):
        write_noise_image(live.root / name, seed=seed)
    wait_until(lambda: names <= set(live.get_names()))
    live.wait_for_scan("new/deep")
    assert ".hidden/b.png" not in live.get_names()
    assert live.service.imports.count_pending(live.service.table) == 0


def test_moved_files_and_directories_keep_their_rows(live):
    row_count = live.service.table.row_count
    (live.root / "cat.jpg").rename(live.root / "inner/kitten.jpg")
    wait_until(lambda: live.get_pets() == ["inner/kitten.jpg"])
    (live.root / "inner").rename(live.root / "outer")
    wait_until(lambda: live.get_pets() == ["outer/kitten.jpg"])
    assert live.service.table.row_count == row_count
    live.wait_for_scan("outer")
    (live.root / "outer/kitten.jpg").unlink()
    wait_until(lambda: live.get_pets() == [])


def test_only_changed_directory_is_scanned(live, monkeypatch):
    live.wait_for_scan("inner")
    scanned, visit_listing = set(), Scanner._visit_listing

    def record_listing(scanner, listing):
        scanned.add(listing.directory)
        visit_listing(scanner, listing)

    monkeypatch.setattr(Scanner, "_visit_listing", record_listing)
    live.wait_for_scan("inner")
    assert scanned == {os.fsencode(live.root / "inner")}


def test_stalled_copy_gets_no_row_until_it_is_complete(live):
    data = encode_edit(live.root / "cat.jpg")
    (live.root / "copy.jpg").write_bytes(data[: len(data) // 2])
    live.wait_for_scan()
    assert "copy.jpg" not in live.get_names()
    with (live.root / "copy.jpg").open("ab") as file:
        file.write(data[len(data) // 2 :])
    wait_until(lambda: "copy.jpg" in live.get_names())
    live.wait_until_idle()
    live.assert_no_errors_or_replacements()


@linux_only
@watched_only
def test_open_file_is_left_out_even_of_rescan(live):
    with (live.root / "open.bmp").open("wb") as file:
        Image.open(live.root / "cat.jpg").save(file, "BMP")
        file.flush()
        live.wait_for_scan()
        live.service.imports.rescan()
        live.wait_for_scan()
        assert "open.bmp" not in live.get_names()
    wait_until(lambda: "open.bmp" in live.get_names())


@watched_only
def test_file_added_while_growing_gets_row_when_finished(live, tmp_path, monkeypatch):
    data, tracker_type = encode_edit(live.root / "cat.jpg"), write_tracker.WriteTracker
    monkeypatch.setattr(tracker_type, "_is_being_written", lambda *_: True)
    for name in ("added.jpg", "other.jpg"):
        (tmp_path / name).write_bytes(data[:2000])
    live.service.imports.add([tmp_path / "added.jpg"])
    live.wait_until_idle()
    names = live.get_names()
    for name in ("other.jpg", "added.jpg"):
        (tmp_path / name).write_bytes(data)
    expected_name = os.path.relpath(tmp_path / "added.jpg", live.root)
    wait_until(lambda: live.get_names() != names)
    assert live.get_names() == sorted([*names, expected_name])


@watched_only
def test_finished_scanner_is_freed_without_garbage_collection(live, monkeypatch):
    scanners, refresh = weakref.WeakSet(), Scanner.refresh
    monkeypatch.setattr(Scanner, "refresh", lambda *args: (scanners.add(args[0]), refresh(*args)))
    gc.disable()
    try:
        live.wait_for_scan()
        wait_until(lambda: not scanners)
    finally:
        gc.enable()


@polled_only
def test_file_that_stays_truncated_becomes_failed_row(live, monkeypatch):
    monkeypatch.setattr(write_tracker, "TRUNCATED_TIMEOUT_SECONDS", 0.2)
    (live.root / "bad.jpg").write_bytes(encode_edit(live.root / "cat.jpg")[:700])
    wait_until(lambda: live.get_names(lambda t: t.texts["problem"].non_empty_mask) == ["bad.jpg"])


def test_slow_overwrite_keeps_row_and_buckets(live):
    path, row = live.root / "cat.jpg", live.get_row("cat.jpg")
    data = encode_edit(path)
    path.write_bytes(data[:2000])
    live.service.imports.recheck(np.array([row]))  # As the viewer does.
    live.wait_for_scan()
    live.assert_no_errors_or_replacements()
    path.write_bytes(data)
    wait_until(lambda: live.service.table["size"][row] == len(data))
    live.wait_until_idle()
    assert live.get_pets() == ["cat.jpg"]
    live.assert_no_errors_or_replacements()


def test_overwrite_in_place_is_noticed(live):
    data, row = encode_edit(live.root / "inner/fig.jpg"), live.get_row("inner/fig.jpg")
    (live.root / "inner/fig.jpg").write_bytes(data)
    wait_until(lambda: live.service.table["size"][row] == len(data))


def test_save_by_rename_keeps_row_and_buckets(live):
    data, row = encode_edit(live.root / "cat.jpg"), live.get_row("cat.jpg")
    (live.root / "cat.jpg.Xy12Ab").write_bytes(data)
    live.wait_for_scan()
    (live.root / "cat.jpg.Xy12Ab").replace(live.root / "cat.jpg")
    wait_until(lambda: live.service.table["size"][row] == len(data))
    assert live.get_pets() == ["cat.jpg"]
    live.assert_no_errors_or_replacements()


def test_slow_save_that_keeps_original_files_both(live):
    data = encode_edit(live.root / "cat.jpg")
    (live.root / "cat.jpg").rename(live.root / "inner/before.jpg")
    (live.root / "cat.jpg").write_bytes(data[:2000])
    live.wait_for_scan("inner")
    (live.root / "cat.jpg").write_bytes(data)
    wait_until(lambda: live.get_pets() == ["cat.jpg", "inner/before.jpg"])


def test_new_and_edited_sidecar_is_read(live):
    row = live.get_row("cat.jpg")
    for rating in (2, 4):
        (live.root / "cat.jpg.xmp").write_text(
            '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
            '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
            f'<rdf:Description xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:Rating="{rating}"/>'
            "</rdf:RDF></x:xmpmeta>"
        )
        wait_until(lambda rating=rating: live.service.table["rating"][row] == rating)


def test_drive_goes_offline_and_comes_back(live, tmp_path):
    names = live.get_names()
    live.root.rename(tmp_path / "unplugged")
    wait_until(lambda: live.get_names() == [])
    write_noise_image(tmp_path / "unplugged/inner/new.png", seed=1)
    (tmp_path / "unplugged").rename(live.root)
    wait_until(lambda: live.get_names() == sorted([*names, "inner/new.png"]))
    live.wait_for_scan("inner")
    assert live.get_pets() == ["cat.jpg"]


@watched_only
def test_linked_directory_is_followed(live, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere/cycle").symlink_to(live.root)
    (live.root / "link").symlink_to(tmp_path / "elsewhere")
    live.wait_for_scan()
    live.wait_for_scan(os.path.relpath(tmp_path / "elsewhere", live.root))


@linux_only
@watched_only
def test_directory_created_past_watch_limit_is_polled(live, monkeypatch):
    simulate_watch_limit(monkeypatch)
    (live.root / "late").mkdir()
    for _ in range(2):
        live.wait_for_scan("late")


@watched_only
def test_lost_events_cause_scan_of_whole_tree(live, monkeypatch):
    from watchdog.events import EventsLostEvent

    dispatch, lost_events = DirectoryEvents.dispatch, []
    monkeypatch.setattr(DirectoryEvents, "dispatch", lambda *args: lost_events.append(args))
    write_noise_image(live.root / "inner/new.png", seed=1)
    wait_until(lambda: lost_events)
    dispatch(lost_events[0][0], EventsLostEvent(str(live.root)))
    wait_until(lambda: "inner/new.png" in live.get_names())


@watched_only
def test_removed_pictures_and_directories_stay_removed(live):
    live.service.pictures.remove_directory(os.fsencode(live.root / "inner"))
    live.service.pictures.remove(np.array([live.get_row("cat.jpg")]))
    names = live.get_names()
    write_noise_image(live.root / "inner/new.png", seed=1)
    (live.root / "cat.jpg").write_bytes(encode_edit(live.root / "cat.jpg"))
    live.wait_for_scan()
    live.service.imports.rescan()
    live.wait_until_idle()
    assert live.get_names() == sorted([*names, "marker1.png"])
    live.service.pictures.remove_directory(os.fsencode(live.root))
    wait_until(lambda: live.tree is None)


@watched_only
def test_paused_import_scans_changes_on_resuming(live):
    imports = live.service.imports
    imports.pause()
    write_noise_image(live.root / "new.png", seed=1)
    wait_until(lambda: imports._importer.monitor._unscanned_directories)
    assert imports.status.is_paused and "new.png" not in live.get_names()
    imports.resume()
    wait_until(lambda: "new.png" in live.get_names())


@watched_only
def test_cancelled_import_scores_nothing_until_resumed(live):
    imports = live.service.imports
    imports.cancel()
    live.wait_for_scan()
    assert imports.count_pending(live.service.table) == 1
    imports.resume()
    wait_until(lambda: imports.count_pending(live.service.table) == 0)


@watched_only
def test_change_before_watch_starts_is_scanned(mode, tmp_path, monkeypatch):
    (root := tmp_path / "root/inner").mkdir(parents=True)
    watch = DirectoryEvents.watch

    def watch_late(events, path):
        wait_until(lambda: not service.imports.status.is_busy)
        write_noise_image(root / "early.png", seed=1)
        return watch(events, path)

    monkeypatch.setattr(DirectoryEvents, "watch", watch_late)
    with closing(LibraryService(tmp_path / "new.mtlib")) as service:
        service.imports.start()
        service.imports.add([root.parent])
        wait_until(lambda: service.table.row_count == 1)


@pytest.mark.parametrize(
    ("directory", "expected"),
    [
        (b"/home/me", False),
        (b"/mnt/nas/2020", True),
        (b"/mnt/nasty", False),
        (b"/mnt/nas/usb/a", False),
        (b"/mnt/ssh", True),
        (b"/mnt/auto", True),
        (b"\\\\server\\share", True),
    ],
)
def test_closest_mount_decides_whether_drive_is_remote(monkeypatch, directory, expected):
    simulate_mounts(
        monkeypatch,
        *[("/", "ext4"), ("/mnt/nas", "cifs"), ("/mnt/nas/usb", "fuseblk")],
        *[("/mnt/ssh", "fuse.sshfs"), ("/mnt/auto", "autofs"), ("/mnt/auto", "nfs")],
    )
    assert is_on_network_drive(directory) == expected


@watched_only
def test_changes_during_an_export_are_scanned_after_it(live):
    imports = live.service.imports
    with imports.defer_automatic_scans():
        write_noise_image(live.root / "new.png", seed=7)
        wait_until(lambda: imports._importer.monitor._unscanned_directories)
        assert not imports._importer._offer_scan(lambda scanner: None)
    wait_until(lambda: "new.png" in live.get_names())
