"""Telling a file that is still being copied from a finished one."""

import io
import os
import time

import numpy as np
import pillow_heif
import pytest
from PIL import Image

from mediatable.library.ingest import write_tracker
from mediatable.library.ingest.change_detection import stat_file
from mediatable.library.ingest.completeness import Completeness, read_completeness
from mediatable.library.ingest.write_tracker import WriteTracker
from tests.support import write_noise_image
from tests.support.captures import write_dng


def write_picture(path):
    if path.suffix == ".dng":
        write_dng(path)
    elif path.suffix == ".heic":
        image = Image.open(write_noise_image(path.with_suffix(".png"), size=(256, 192)))
        pillow_heif.from_pillow(image).save(path)
    else:
        write_noise_image(path, size=(256, 192))
    return path.read_bytes()


def read_bytes_completeness(path, data):
    path.write_bytes(data)
    return read_completeness(os.fsencode(path))


def stat_path(path):
    return stat_file(*os.path.split(os.fsencode(path)))


@pytest.mark.parametrize("extension", ["jpg", "png", "gif", "webp", "tif", "avif", "heic", "dng"])
def test_every_prefix_of_picture_is_truncated(tmp_path, extension):
    data = write_picture(path := tmp_path / f"a.{extension}")
    assert read_completeness(os.fsencode(path)) is Completeness.COMPLETE
    for size in [0, *np.linspace(64, len(data) * 0.99, 40).astype(int)]:
        assert read_bytes_completeness(path, data[:size]) is Completeness.TRUNCATED, size
    preallocated = data[: len(data) // 4].ljust(len(data), b"\0")
    assert read_bytes_completeness(path, preallocated) is not Completeness.COMPLETE


def test_jpeg_with_trailer_is_not_truncated(tmp_path):
    data = write_noise_image(path := tmp_path / "a.jpg", size=(1024, 768)).read_bytes()
    trailer = np.random.default_rng(0).bytes(50_000)
    assert read_bytes_completeness(path, data + trailer) is Completeness.UNKNOWN
    sample_table = b"stco" + np.arange(1, 200, dtype=">u4").tobytes() * 10
    assert read_bytes_completeness(path, data + trailer + sample_table) is Completeness.UNKNOWN
    assert read_bytes_completeness(path, data + bytes(100)) is Completeness.COMPLETE


@pytest.mark.parametrize("head", [b"II*\0\x08\0\0\0", b"MM\0*", b"\0\0\0\x08ftyp", b"RIFF0000WEBP"])
def test_random_structure_raises_no_error(tmp_path, head):
    rng = np.random.default_rng(0)
    for _ in range(50):
        data = head + rng.choice([0, 0, 0, 1, 8, 17, 255], 400).astype(np.uint8).tobytes()
        assert read_bytes_completeness(tmp_path / "a", data) in Completeness


def test_file_of_unknown_structure_needs_quiet_time(tmp_path, monkeypatch):
    clock, writes = [time.monotonic()], WriteTracker()
    monkeypatch.setattr(write_tracker.time, "monotonic", lambda: clock[0])
    Image.new("RGB", (9, 9), "red").save(buffer := io.BytesIO(), "BMP")
    future_time = time.time() + 1000  # A server's clock may be ahead.
    for size in (100, 200):
        (path := tmp_path / "a.bmp").write_bytes(buffer.getvalue()[:size])
        os.utime(path, (future_time, future_time))
        assert not writes.is_finished(stat_path(path))
        clock[0] += write_tracker.QUIET_SECONDS * 0.9
        assert writes.take_finished_directories() == set()
    clock[0] += write_tracker.QUIET_SECONDS * 0.2
    assert writes.take_finished_directories() == {os.fsencode(tmp_path)}
    assert writes.is_finished(stat_path(path)) and not writes.has_pending_files


@pytest.mark.parametrize("is_growing", [False, True])
def test_requested_scan_refuses_only_growing_file(tmp_path, monkeypatch, is_growing):
    data = write_picture(path := tmp_path / "a.jpg")
    path.write_bytes(data[:1000])
    monkeypatch.setattr(write_tracker, "RECENT_SECONDS", 1000)
    monkeypatch.setattr(
        write_tracker.time, "sleep", lambda _: is_growing and path.write_bytes(data[:2000])
    )
    assert WriteTracker().is_finished_on_request(stat_path(path)) is not is_growing
