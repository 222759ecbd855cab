from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from unittest.mock import patch

from mediatable.library.entities.buckets import get_buckets
from mediatable.library.similarity import learning
from mediatable.library.storage.store import Store
from tests.support.generated_library import add_signatures, generate_library


def test_concurrent_requests_share_one_refit(tmp_path):
    generate_library(path := tmp_path / "generated.mtlib", 2000)
    add_signatures(path, "instant", 1000)
    with (
        closing(Store(path)) as store,
        patch.object(learning, "save_ranking", wraps=learning.save_ranking) as save_spy,
        ThreadPoolExecutor(3) as executor,
    ):
        buckets = get_buckets(store.table)[:1]
        list(executor.map(learning.update_bucket_rankings, [store] * 3, [buckets] * 3))
    assert save_spy.call_count == 1
