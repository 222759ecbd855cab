import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance

from mediatable.vision import neighbour_index
from mediatable.vision.copy_detection import compare_images
from mediatable.vision.layout_descriptor import compute_layout_descriptors
from mediatable.vision.neighbour_index import NeighbourIndex, PairCriteria, encode_vectors
from tests.support import SAMPLES
from tests.support.documents import DOCUMENT_TEMPLATES, draw_receipt
from tests.support.edits import recompress_image


def compare(first, second):
    return compare_images(*(np.array(image.convert("L")) for image in (first, second)))


def test_correlation_is_high_only_for_copies():
    cat, coffee = (Image.open(SAMPLES / f"{name}.jpg") for name in ("cat", "coffee"))
    copy = cat.crop((20, 4, cat.width - 8, cat.height - 18)).resize((200, 150))
    comparison = compare(cat, ImageEnhance.Brightness(copy).enhance(0.7))
    assert comparison.is_copy and comparison.correlation > 0.85
    for other in (coffee, Image.new("L", (1, 1)), Image.new("L", (900, 1))):
        comparison = compare(cat, other)
        assert not comparison.is_copy and comparison.correlation < 0.3


def test_photo_with_moved_subject_is_not_a_copy():
    shot = (photo := Image.open(SAMPLES / "astronaut.jpg")).copy()
    left, top = photo.width // 3, photo.height // 4
    shot.paste(photo.crop((left, top, left + 60, top + 60)), (left + 6, top + 3))
    comparison = compare(photo, shot)
    assert comparison.correlation > 0.9 and not comparison.is_copy


@pytest.mark.parametrize("template", DOCUMENT_TEMPLATES)
def test_document_matches_its_copy_but_not_its_template(template):
    rng = np.random.default_rng(0)
    document, other = (DOCUMENT_TEMPLATES[template](rng) for _ in range(2))
    copy = document.crop((12, 20, document.width - 30, document.height - 8)).reduce(2)
    assert compare(document, recompress_image(copy, rng)).is_copy
    assert not compare(other, copy).is_copy and not compare(other, document).is_copy


def test_receipts_that_differ_in_one_digit_are_not_copies():
    receipts = [draw_receipt(np.random.default_rng(0)) for _ in range(2)]
    for receipt, text in zip(receipts, ("Order 1041", "Order 1047"), strict=True):
        ImageDraw.Draw(receipt).text((40, 1150), text, "black", font_size=28)
    assert not compare(*(receipt.resize((473, 1024)) for receipt in receipts)).is_copy


def test_layout_descriptor_is_equal_in_all_orientations():
    thumbnail = np.array(Image.open(SAMPLES / "cat.jpg").convert("L").resize((32, 32)))
    thumbnails = [np.rot90(image, k) for image in (thumbnail, thumbnail.T) for k in range(4)]
    descriptors, indices = compute_layout_descriptors(np.array(thumbnails))
    assert indices[:8].tolist() == list(range(8)) and abs(descriptors[0]).max() > 100
    assert np.allclose(descriptors[:8], descriptors[0], atol=0.1)


@pytest.mark.parametrize("max_exhaustive_count", [100, 100_000])
def test_index_finds_planted_pairs_and_links_equal_points(monkeypatch, max_exhaustive_count):
    monkeypatch.setattr(neighbour_index, "MAX_EXHAUSTIVE_COUNT", max_exhaustive_count)
    monkeypatch.setattr(neighbour_index, "MAX_LIST_LENGTH", 1500)
    points = (rng := np.random.default_rng(0)).standard_normal((8000, 64), np.float32)
    points[100:200] = points[:100] + rng.normal(0, 0.1, (100, 64))
    points[6000:] = points[-1]
    pairs, _ = NeighbourIndex(encode_vectors(points)).find_pairs(PairCriteria(0.6, 0.5, 0.95))
    is_equal = (pairs >= 6000).all(axis=1)
    distinct_pairs = {*map(tuple, np.sort(pairs[~is_equal]).tolist())}
    assert distinct_pairs <= {(i, i + 100) for i in range(100)} and len(distinct_pairs) >= 95
    assert np.array_equal(np.unique(pairs[is_equal]), np.arange(6000, 8000))
    assert len(pairs) <= 8000 * neighbour_index.NEIGHBOUR_COUNT
