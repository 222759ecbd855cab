"""Exports recognise which keywords release 0.1.0 added to its XMP sidecars."""

from xml.etree import ElementTree

import mediatable
from tests.compatibility.release import EXPECTED

NAMESPACES = {
    "dc": "http://purl.org/dc/elements/1.1/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
}
KEYWORD_PROPERTIES = ("dc:subject", "lr:hierarchicalSubject", "digiKam:TagsList")


def read_list_property(path, name="dc:subject"):
    return [item.text for item in ElementTree.parse(path).iterfind(f".//{name}/*/*", NAMESPACES)]


def read_all_keywords(directory):
    return {path: read_list_property(path) for path in directory.rglob("*.xmp")}


def test_export_of_unchanged_buckets_keeps_all_keywords(relocated_library_path):
    directory = relocated_library_path.parent
    released_keywords = read_all_keywords(directory)
    with mediatable.Library(relocated_library_path) as library:
        result = library.find("not is:offline").export(directory, "xmp")
    assert result.written > 0
    assert read_all_keywords(directory) == released_keywords


def test_export_removes_only_keywords_that_mediatable_added(relocated_library_path):
    directory = relocated_library_path.parent
    user_keywords = {directory / name: value for name, value in EXPECTED["user_keywords"].items()}
    for path, keywords in user_keywords.items():
        assert set(read_list_property(path)) > set(keywords)
    with mediatable.Library(relocated_library_path) as library:
        for name in reversed(library.buckets()):  # The live bucket, which uses "pets", is last.
            library.delete_bucket(name)
        library.find("not is:offline").export(directory, "xmp")
        (download,) = library.find("is:downloaded")

    for path, keywords in user_keywords.items():
        for name in KEYWORD_PROPERTIES:
            assert read_list_property(path, name) == keywords
    download_sidecar = download.path.with_name(f"{download.path.name}.xmp")
    assert read_list_property(download_sidecar) == list(download.tags)
    assert read_list_property(download_sidecar, "dc:creator") == [download.owner]
    removed_row_sidecar = directory / "pictures" / "astronaut.jpg.xmp"  # No longer exported.
    paths_with_keywords = {path for path, value in read_all_keywords(directory).items() if value}
    assert paths_with_keywords == {*user_keywords, download_sidecar, removed_row_sidecar}
