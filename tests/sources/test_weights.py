import hashlib
import random

import pytest

import mediatable
from mediatable.concepts.weights import Weights, WeightsFile
from mediatable.sources.web.weights import CHUNK_BYTES, fetch_weights
from tests.support import SAMPLES, run_command

CONTENT = random.Random(0).randbytes(8 * CHUNK_BYTES)
FILE = WeightsFile("model.safetensors", len(CONTENT), hashlib.sha256(CONTENT).hexdigest())
WEIGHTS = Weights("maker/net", "abc123", (FILE,))


def read_weights_directory():
    return {file.name: file.read_bytes() for file in WEIGHTS.directory.iterdir()}


def test_pinned_revision_is_fetched_once_after_size_is_reported(hub):
    hub.files[FILE.name], steps = CONTENT, []
    for _ in range(2):
        fetch_weights(WEIGHTS, progress=lambda *step: steps.append((step, len(hub.requests))))
    assert hub.requests == [("/maker/net/resolve/abc123/model.safetensors", 0)]
    assert steps[0] == (("Downloading maker/net, 2.1 MB", 0, 2), 0)
    assert read_weights_directory() == {FILE.name: CONTENT}


@pytest.mark.parametrize("supports_ranges", [True, False])
def test_interrupted_download_is_resumed(hub, supports_ranges):
    hub.files[FILE.name], hub.supports_ranges, hub.truncation_offsets = (
        CONTENT,
        supports_ranges,
        [CHUNK_BYTES] * 5,
    )
    with pytest.raises(mediatable.MediaTableError, match="cut off"):
        fetch_weights(WEIGHTS)
    assert WEIGHTS.missing_files == [FILE]
    fetch_weights(WEIGHTS)
    assert hub.requests[-1][1] == 5 * CHUNK_BYTES * supports_ranges
    assert read_weights_directory() == {FILE.name: CONTENT}


@pytest.mark.parametrize("content", [CONTENT[::-1], CONTENT * 3, b"<html>Log in</html>"], ids=len)
def test_download_with_wrong_checksum_is_discarded(hub, content):
    hub.files[FILE.name] = content
    with pytest.raises(mediatable.MediaTableError, match="not the publisher's"):
        fetch_weights(WEIGHTS)
    assert read_weights_directory() == {}


def test_source_directory_is_verified_and_replaces_damaged_file(hub, tmp_path):
    (tmp_path / FILE.name).write_bytes(CONTENT[::-1])
    with pytest.raises(mediatable.MediaTableError, match="not the publisher's"):
        fetch_weights(WEIGHTS, tmp_path)
    assert read_weights_directory() == {}
    (WEIGHTS.directory / FILE.name).write_bytes(CONTENT[::-1])
    (tmp_path / FILE.name).write_bytes(CONTENT)
    fetch_weights(WEIGHTS, tmp_path)
    assert read_weights_directory() == {FILE.name: CONTENT} and not hub.requests


def test_failed_download_leaves_library_unchanged(hub, library):
    process = run_command("add", "--library", library.path, "--model", "sharp")
    assert (
        process.returncode == 1 and "15 MB" in process.stderr and "not downloaded" in process.stderr
    )
    assert {picture.model for picture in library.find()} == {"instant"}


def test_nothing_is_downloaded_unless_model_is_named(hub, library):
    process = run_command("search", "a cat", "--library", library.path)
    assert process.returncode == 1 and "mediatable download clip" in process.stderr
    assert run_command("similar", SAMPLES / "cat.jpg", "--library", library.path).returncode == 0
    assert not hub.requests
