import numpy as np
import pytest
from scipy.cluster.hierarchy import cophenet, is_valid_linkage, linkage

from mediatable.vision.nearest import normalize_rows
from mediatable.vision.ward import compute_ward_linkage


@pytest.mark.parametrize(("count", "copy_count"), [(2, 1), (300, 1), (7, 40)])
def test_the_hierarchy_is_that_of_scipy(count, copy_count):
    points = normalize_rows(np.random.default_rng(0).standard_normal((count, 8), np.float32))
    points = np.tile(points, (copy_count, 1))
    hierarchy = compute_ward_linkage(points)
    assert is_valid_linkage(hierarchy)
    assert cophenet(hierarchy) == pytest.approx(cophenet(linkage(points, "ward")), abs=1e-3)
