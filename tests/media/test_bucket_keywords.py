"""Bucket keywords, before and after other programs have saved them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mediatable.media.bucket_keywords import (
    HIERARCHICAL_KEYWORDS,
    KEYWORD_LISTS,
    KEYWORDS,
    PREDICTED_ROOT,
    TRACKING_PROPERTIES,
    get_all_keywords,
    remove_predicted_keywords,
)
from mediatable.media.xmp import Xmp
from tests.support.xmp_programs import (
    import_like_darktable,
    save_like_darktable,
    save_like_digikam,
    save_like_exiv2,
)


def make_packet(keywords=(), paths=()):
    xmp = Xmp()
    xmp.add_items(KEYWORDS, keywords)
    xmp.add_items(HIERARCHICAL_KEYWORDS, paths)
    return xmp


def test_group_becomes_hierarchy_that_includes_flat_keywords():
    (xmp := make_packet(["harbour"])).set_buckets(["animals/birds/herons", "best"])
    assert xmp.get_items(KEYWORDS) == ["harbour", "herons", "best"]
    assert xmp.get_items(HIERARCHICAL_KEYWORDS) == ["harbour", "animals|birds|herons", "best"]


@pytest.mark.parametrize("save", [save_like_exiv2, save_like_darktable, save_like_digikam])
@pytest.mark.parametrize(
    "buckets", [["best"], ["animals/cats", "pets/cats"], ["Paris, France", "a, b/c"], ["a|b"]]
)
@pytest.mark.parametrize("is_predicted", [False, True])
def test_added_keywords_are_removed_after_other_program_saves(save, buckets, is_predicted):
    own_keywords = ["animals", "Paris", "harbour"]
    (xmp := make_packet(own_keywords)).set_buckets(buckets, buckets if is_predicted else ())
    for _ in range(2):  # An export of unchanged buckets must not lose track of them.
        (xmp := Xmp(save(xmp.to_bytes()))).set_buckets(buckets, buckets if is_predicted else ())
    (xmp := Xmp(save(xmp.to_bytes()))).set_buckets(())
    assert get_all_keywords(xmp) == set(xmp.get_items(KEYWORDS)) == set(own_keywords)


@pytest.mark.parametrize("save", [bytes, save_like_exiv2, save_like_darktable, save_like_digikam])
@pytest.mark.parametrize("name", ["cats", "animals/cats", "cats, dogs"])
def test_keyword_of_release_is_removed(save, name):
    xmp = make_packet(["harbour", name])
    xmp.add_items("mediatable:subject", [name])
    data = xmp.to_bytes().replace(b"urn:mediatable:xmp:1:/", b"urn:mediatable:xmp:1:")
    (xmp := Xmp(save(data))).set_buckets(())
    assert get_all_keywords(xmp) == {"harbour"}


def test_tracking_properties_have_names_of_their_own():
    """exiftool identifies a property by its local name, and prefers the last."""
    (xmp := make_packet(["harbour"])).set_buckets(["animals/cats"])
    local_names = [tag.partition("}")[2].lower() for tag in xmp.get_property_tags()]
    assert len(set(local_names)) == len(local_names) == 4


def test_keyword_that_user_added_later_is_kept():
    (xmp := Xmp()).set_buckets(["animals/cats"])
    xmp.add_items(HIERARCHICAL_KEYWORDS, ["animals|dogs", "musicals|cats"])
    (xmp := Xmp(save_like_darktable(xmp.to_bytes()))).set_buckets(())
    assert get_all_keywords(xmp) == {"animals", "dogs", "musicals", "cats"}
    assert "animals|cats" not in xmp.get_items(HIERARCHICAL_KEYWORDS)


@pytest.mark.parametrize("keeps_namespace", [True, False])
def test_predicted_keyword_is_marked_and_not_read(keeps_namespace):
    (xmp := make_packet(["harbour"])).set_buckets(["animals/cats", "best"], ["animals/cats"])
    assert f"{PREDICTED_ROOT}|animals|cats" in xmp.get_items(HIERARCHICAL_KEYWORDS)
    xmp = Xmp(save_like_darktable(xmp.to_bytes()))
    for name in () if keeps_namespace else TRACKING_PROPERTIES:
        xmp.remove_property(name)
    remove_predicted_keywords(xmp)
    assert get_all_keywords(xmp) == {"harbour", "best"}


def test_leaf_of_prediction_is_not_read_after_import():
    (xmp := make_packet(["harbour"])).set_buckets(["animals/cats"], ["animals/cats"])
    xmp.indent()
    remove_predicted_keywords(xmp := Xmp(import_like_darktable(xmp.to_bytes())))
    assert get_all_keywords(xmp) == {"harbour"}


def test_confirming_removes_mark():
    (xmp := Xmp()).set_buckets(["cats"], ["cats"])
    xmp.set_buckets(["cats"])
    remove_predicted_keywords(xmp)
    assert get_all_keywords(xmp) == {"cats"}


@pytest.mark.parametrize("bucket", ["animals", "cats"])
def test_bucket_named_like_level_of_own_path_is_removed(bucket):
    xmp = make_packet(["cats"], ["animals|cats"])
    for buckets in ([bucket], [bucket], []):
        xmp.set_buckets(buckets)
    assert xmp.get_items(KEYWORDS) == ["cats"]
    assert xmp.get_items(HIERARCHICAL_KEYWORDS) == ["animals|cats"]


PATHS = st.lists(st.lists(st.sampled_from("abcd"), min_size=1, max_size=2), max_size=3)


@given(PATHS, st.lists(st.tuples(PATHS, st.booleans(), st.booleans()), max_size=3))
def test_own_keywords_survive_any_exports(own_paths, exports):
    xmp = make_packet(dict.fromkeys(path[-1] for path in own_paths))
    if any(len(path) > 1 for path in own_paths):
        xmp.add_items(HIERARCHICAL_KEYWORDS, dict.fromkeys(map("|".join, own_paths)))
    original_items = {name: set(xmp.get_items(name)) for name in KEYWORD_LISTS}
    original_keywords = get_all_keywords(xmp)
    for paths, is_predicted, is_saved in exports:
        names = ["/".join(path) for path in paths]
        xmp.set_buckets(names, names if is_predicted else ())
        assert {path[-1] for path in paths} <= set(xmp.get_items(KEYWORDS))
        data = xmp.to_bytes()
        xmp.set_buckets(names, names if is_predicted else ())
        assert xmp.to_bytes() == data
        xmp = Xmp(save_like_darktable(data) if is_saved else data)
    xmp.set_buckets(())
    assert get_all_keywords(xmp) == original_keywords
    assert all(items <= set(xmp.get_items(name)) for name, items in original_items.items())
    own_items = {"|".join(path) for path in own_paths}
    assert set(xmp.get_items(HIERARCHICAL_KEYWORDS)) <= own_items
