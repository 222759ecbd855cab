import tarfile

import pytest

import mediatable
from tests.compatibility.release import EXPECTED, FIXTURE_DIRECTORY


@pytest.fixture
def released_library_path(tmp_path):
    """Extract the released library and its pictures. Its rows still point to the original root."""
    with tarfile.open(FIXTURE_DIRECTORY / "library.tar.xz") as archive:
        archive.extractall(tmp_path / "photos", filter="data")
    return tmp_path / "photos" / "Library.mtlib"


@pytest.fixture
def released_library(released_library_path):
    with mediatable.Library(released_library_path, create=False) as library:
        yield library


@pytest.fixture
def relocated_library_path(released_library_path):
    """The released library, with its rows pointing to the extracted pictures."""
    with mediatable.Library(released_library_path, create=False) as library:
        library.relocate(EXPECTED["root"], released_library_path.parent)
    return released_library_path
