from contextlib import closing

import numpy as np

from mediatable.library.similarity import signatures as signatures_module
from mediatable.library.similarity.bursts import label_bursts
from mediatable.library.storage.store import Store
from tests.support.generated_library import add_bursts, add_signatures, generate_library


def test_scattered_rows_are_read_in_their_order(tmp_path, monkeypatch):
    generate_library(path := tmp_path / "generated.mtlib", 500)
    add_signatures(path, "instant", 1000)
    add_bursts(path)
    with closing(Store(path)) as store:
        table = store.table
    signatures = signatures_module.get_active_signatures(path, table)
    rows = np.random.default_rng(0).integers(500, size=80)
    expected = signatures.read_signatures(np.arange(500))[rows]
    monkeypatch.setattr(signatures_module, "MAPPED_ROW_COUNT", 16)
    assert np.array_equal(signatures.read_signatures(rows), expected)
    assert np.array_equal(label_bursts(path, table) > 0, np.arange(500) % 50 < 5)
