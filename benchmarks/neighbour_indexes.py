"""Compare `NeighbourIndex` with faiss and usearch, which must be installed, on one core.

Each index is built on the same descriptors and searched with all of them. Its recall is the
fraction of planted upright copies that it lists as a neighbour of their original, or the reverse.
"""

import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.copies import Copy
from benchmarks.harness import print_row
from mediatable.library.similarity.candidate_pairs import describe_signatures
from mediatable.library.similarity.signatures import get_active_signatures
from mediatable.library.storage.store import Store
from mediatable.utils.parallel import ignore_progress
from mediatable.vision.neighbour_index import (
    NEIGHBOUR_COUNT,
    NeighbourIndex,
    PairCriteria,
    decode_vectors,
)

FAISS_SETTINGS = {
    "IVF1024,PQ32x4fs": (1, 2, 4, 8),
    "IVF4096(PQ32x4fs,RFlat),PQ32x4fs": (2, 4, 8, 16),
    "IVF4096(IVF64,PQ32x4fs,RFlat),PQ16x4fs": (4, 8, 16),
    "IVF4096(PQ32x4fs,RFlat),Flat": (2, 4),
}
"""The numbers of probed lists to try for each index factory string."""
FAISS_TRAINING_COUNT = 65_536
SEARCH_SAMPLE_FRACTION = 0.1
"""The libraries search this fraction of the points, and their search time is scaled up."""


def compare_indexes(library_path: Path, copies: Sequence[Copy]) -> None:
    """Print the CPU time and recall of each index on the signatures at `library_path`."""
    import faiss
    import usearch.index

    with closing(Store(library_path)) as store:
        table = store.table
    signatures = get_active_signatures(library_path, table)
    codes = describe_signatures(signatures, np.arange(table.row_count), ignore_progress).codes
    online_rows = np.flatnonzero(~table["offline"])
    rows_by_path = dict(zip(table.get_paths(online_rows), online_rows.tolist(), strict=True))
    upright_copies = [copy for copy in copies if "rotated" not in copy.transform_name]
    pairs = np.array([[rows_by_path[bytes(path)] for path in c[:2]] for c in upright_copies])
    vectors = decode_vectors(codes)

    def report(label: str, build_seconds: float, search_seconds: float, recall: float) -> None:
        print_row(
            label,
            f"recall {recall:.3f}",
            f"{build_seconds:.1f} s to build",
            f"{search_seconds:.1f} s to search",
        )

    def measure_search(label: str, build_seconds: float, search) -> None:
        start_time = time.process_time()
        search(vectors[: int(SEARCH_SAMPLE_FRACTION * len(vectors))])
        search_seconds = (time.process_time() - start_time) / SEARCH_SAMPLE_FRACTION
        matches = [search(vectors[a]) == b[:, None] for a, b in (pairs.T, pairs.T[::-1])]
        report(label, build_seconds, search_seconds, np.hstack(matches).any(axis=1).mean())

    with threadpool_limits(1):
        for probe_count in (2, 3, 5):
            start_time = time.process_time()
            index = NeighbourIndex(codes, probe_count=probe_count)
            build_time = time.process_time()
            found_pairs, _ = index.find_pairs(PairCriteria(0.6, 0.7, 0.985))
            search_seconds = time.process_time() - build_time
            keys, found_keys = (np.sort(p, axis=1) @ [len(codes), 1] for p in (pairs, found_pairs))
            recall = np.isin(keys, found_keys).mean()
            report(f"ours, {probe_count} cells", build_time - start_time, search_seconds, recall)

        for description, probe_counts in FAISS_SETTINGS.items():
            start_time = time.process_time()
            index = faiss.index_factory(vectors.shape[1], description)
            inverted_file = faiss.extract_index_ivf(index)
            inverted_file.cp.niter, inverted_file.cp.min_points_per_centroid = 4, 1
            if "(IVF" in description:
                faiss.ParameterSpace().set_index_parameter(index, "quantizer_nprobe", 4)
            index.train(vectors[:: max(len(vectors) // FAISS_TRAINING_COUNT, 1)])
            index.add(vectors)
            build_seconds = time.process_time() - start_time
            for inverted_file.nprobe in probe_counts:
                measure_search(
                    f"faiss {description}, {inverted_file.nprobe} lists",
                    build_seconds,
                    lambda queries, index=index: index.search(queries, NEIGHBOUR_COUNT + 1)[1],
                )

        start_time = time.process_time()
        graph = usearch.index.Index(
            ndim=vectors.shape[1], dtype="i8", connectivity=8, expansion_add=16, expansion_search=16
        )
        graph.add(np.arange(len(vectors)), vectors, threads=1)
        measure_search(
            "usearch, 8-bit, connectivity 8, expansion 16",
            time.process_time() - start_time,
            lambda queries: graph.search(queries, NEIGHBOUR_COUNT + 1, threads=1).keys,
        )
