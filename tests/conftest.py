import os
import shutil

import psutil
import pytest
from hypothesis import settings

import mediatable
from mediatable.concepts.registry import MODEL_SPECS
from mediatable.concepts.weights import MOBILENET
from tests.hub_server import HubServer
from tests.photo_server import API_KEY, PhotoServer
from tests.support import SAMPLES, write_class_directories

os.environ["QT_QPA_PLATFORM"] = "offscreen"
WEIGHTS_DIRECTORY = MOBILENET.directory.parent
MISSING_WEIGHT_FILES = {
    name: spec.weights.missing_files for name, spec in MODEL_SPECS.items() if spec.weights
}
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolated_environment(tmp_path_factory, monkeypatch):
    """Redirect the user directories and credentials, and fail if a child process is leaked."""
    home = tmp_path_factory.mktemp("home")
    for directory_type in ("CONFIG", "DATA", "CACHE", "STATE"):
        directory = home / directory_type
        directory.mkdir()
        monkeypatch.setenv(f"XDG_{directory_type}_HOME", str(directory))
        monkeypatch.setattr(
            f"platformdirs.user_{directory_type.lower()}_path",
            lambda *_, directory=directory, **__: directory,
        )
    monkeypatch.setattr("platformdirs.user_log_path", lambda *_, **__: home / "STATE" / "log")
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    monkeypatch.setenv("MEDIATABLE_WEIGHTS", str(home / "weights"))
    monkeypatch.setenv("HF_ENDPOINT", "nowhere://")
    for name in ("FLICKR_API_KEY", "FLICKR_API_SECRET"):
        monkeypatch.delenv(name, raising=False)
    yield
    assert psutil.Process().children(recursive=True) == []


@pytest.fixture(scope="session", autouse=True)
def compile_kernels():
    """Compile the kernels once, before any test that waits for scores."""
    list(mediatable.score(SAMPLES / "cat.jpg"))


@pytest.fixture
def server(monkeypatch):
    """A mock server for Flickr, Openverse and their image hosts."""
    monkeypatch.setattr("mediatable.sources.web.http.INITIAL_BACKOFF_SECONDS", 0.001)
    with PhotoServer() as photo_server:
        for name, value in photo_server.environment.items():
            monkeypatch.setenv(name, value)
        yield photo_server


@pytest.fixture
def require_weights(monkeypatch):
    """Return a function that enables the downloaded weights of `model_name`.

    No test downloads weights. If they are missing, the test is skipped, or fails when the
    environment variable CI is set.
    """

    def enable_weights(model_name):
        if MISSING_WEIGHT_FILES[model_name]:
            message = f"needs `mediatable download {model_name}`: no weights in {WEIGHTS_DIRECTORY}"
            if os.environ.get("CI"):
                pytest.fail(message)
            pytest.skip(message)
        monkeypatch.setenv("MEDIATABLE_WEIGHTS", str(WEIGHTS_DIRECTORY))

    return enable_weights


@pytest.fixture
def hub(monkeypatch):
    """A mock server for Hugging Face."""
    monkeypatch.setattr("mediatable.sources.web.http.INITIAL_BACKOFF_SECONDS", 0.001)
    with HubServer() as hub_server:
        monkeypatch.setenv("HF_ENDPOINT", hub_server.url)
        yield hub_server


@pytest.fixture
def flickr_credentials(monkeypatch):
    monkeypatch.setenv("FLICKR_API_KEY", API_KEY)
    monkeypatch.setenv("FLICKR_API_SECRET", "the-secret")


@pytest.fixture
def photos(tmp_path):
    return shutil.copytree(SAMPLES, tmp_path / "photos")


@pytest.fixture(scope="session")
def scored_samples(tmp_path_factory):
    path = tmp_path_factory.mktemp("scored") / "samples.mtlib"
    with mediatable.Library(path) as library:
        library.add(SAMPLES)
    return path


@pytest.fixture
def library_file(scored_samples, tmp_path):
    """A copy of the scored library. Its rows point into `SAMPLES`, which must not be modified."""
    shutil.copytree(f"{scored_samples}.signatures", tmp_path / "samples.mtlib.signatures")
    return shutil.copy(scored_samples, tmp_path / "samples.mtlib")


@pytest.fixture
def library(library_file):
    with mediatable.Library(library_file) as library:
        yield library


@pytest.fixture
def empty_library(tmp_path):
    with mediatable.Library(tmp_path / "empty.mtlib") as library:
        yield library


@pytest.fixture(scope="session")
def stripes_model(tmp_path_factory):
    directory = tmp_path_factory.mktemp("stripes")
    mediatable.train(
        write_class_directories(directory / "train", 8, seed=0), directory / "stripes.npz", "paper"
    )
    return directory / "stripes.npz"
