import os
import unicodedata

import pytest

from mediatable.utils.paths import canonicalize_name, canonicalize_path


@pytest.fixture
def case_insensitive_file_system(monkeypatch):
    """Make `lexists` ignore case and Unicode form, as on Windows and macOS."""

    def normalize_name(name):
        return unicodedata.normalize("NFC", os.fsdecode(name)).lower()

    def lexists(path):
        directory, name = os.path.split(path)
        return normalize_name(name) in map(normalize_name, os.listdir(directory))

    monkeypatch.setattr("os.path.lexists", lexists)


def test_canonical_path_uses_listed_spelling(tmp_path, case_insensitive_file_system):
    (tmp_path / "Trips").mkdir()
    (photo := tmp_path / "Trips" / "Cafe\u0301.JPG").touch()
    assert canonicalize_path(os.fsencode(tmp_path / "TRIPS" / "caf\u00e9.jpg")) == os.fsencode(
        photo
    )


def test_names_differing_only_in_case_stay_distinct(tmp_path):
    names = [b"a.jpg", b"A.JPG"]
    for name in names:
        (tmp_path / name.decode()).touch()
    if len(os.listdir(tmp_path)) == 1:
        pytest.skip("needs a case-sensitive file system")
    for name in [*names, b"A.jpg"]:
        assert canonicalize_name(os.fsencode(tmp_path), name) == name
