"""Buckets under the names that classes and hierarchical keywords give them."""

import pytest

import mediatable
from mediatable.library.entities.categories import get_entries
from tests.support import SAMPLES


@pytest.fixture
def categorized(library):
    for name in ("cat", "dogs", "wine"):
        library.add_to_bucket(name, SAMPLES / f"{name}.jpg")
    library.categorize(["Cat: a tabby", "dogs", "wine"])
    return library


def test_renamed_bucket_stays_a_class(categorized):
    predicted_ids = categorized.find("predicted:cat").ids.tolist()
    categorized.rename_bucket("cat", "pets/felines")
    assert get_entries(categorized._service.table) == ["pets/felines: a tabby", "dogs", "wine"]
    assert categorized.find("predicted:pets/felines").ids.tolist() == predicted_ids != []
    categorized.undo()
    assert get_entries(categorized._service.table) == ["Cat: a tabby", "dogs", "wine"]
    assert categorized.find("predicted:cat").ids.tolist() == predicted_ids


def test_merged_classes_become_one(categorized):
    categorized.merge_buckets("cat", "dogs")
    assert get_entries(categorized._service.table) == ["dogs", "wine"]
    assert not categorized.find("predicted:cat")
    categorized.undo()
    categorized.redo()
    assert get_entries(categorized._service.table) == ["dogs", "wine"]


def test_keyword_hierarchy_is_imported_as_a_group(empty_library, photos, tmp_path):
    empty_library.add(photos / "cat.jpg")
    for name in ("animals/cats", "best"):
        empty_library.add_to_bucket(name, photos / "cat.jpg")
    empty_library.find().export(photos, "xmp")
    with mediatable.Library(tmp_path / "new.mtlib") as library:
        library.add(photos / "cat.jpg")
        library.import_keywords()
        assert library.buckets() == {"best": 1, "animals/cats": 1}
