"""Synthetic libraries of any size, for tests and benchmarks that decode no images."""

from pathlib import Path

import numpy as np

from mediatable.concepts.registry import find_model
from mediatable.library.editing.bucket_editor import BucketEditor
from mediatable.library.entities.models import activate_model, get_score_keys
from mediatable.library.ingest.namesakes import compute_stem_keys
from mediatable.library.similarity.appearances import read_appearances, save_appearances
from mediatable.library.similarity.signatures import get_active_signatures, save_signatures
from mediatable.library.storage.store import Store
from mediatable.media.capture_dates import DatePrecision, DateSource

KEYWORDS = [b"", b"", b"beach\nsummer", b"family", b"archive\nglass plate\nharbour", b"garden"]
ROWS_PER_TRANSACTION = 50_000
BASIS_VECTOR_COUNT = 4000
BLEND_TERM_COUNT = 8


def _generate_capture_columns(rows: np.ndarray, timestamps: np.ndarray) -> dict:
    """Return camera settings and a position for all `rows`, and a caption for one in five."""
    rng, count = np.random.default_rng(rows[0]), len(rows)
    caption = b"Boats return to the harbour at dusk, seen from the end of pier %d"
    return {
        "captured": timestamps,
        "taken_precision": DatePrecision.SECOND,
        "taken_source": DateSource.EXIF_ORIGINAL,
        "lens": [b"Lens %d" % (row // 50 % 40) for row in rows.tolist()],
        "focal_length": rng.integers(12, 400, count),
        "aperture": rng.choice([1.8, 2.8, 4, 5.6, 8, 11], count),
        "exposure": 1 / rng.choice([2, 30, 60, 250, 1000], count),
        "iso": rng.choice([100, 400, 1600], count),
        "caption": [b"" if row % 5 else caption % row for row in rows.tolist()],
        "latitude": rng.uniform(-60, 70, count),
        "longitude": rng.uniform(-180, 180, count),
        "location": [b"Town %d, Country" % (row // 100) for row in rows.tolist()],
    }


def generate_library(path: Path, row_count: int) -> None:
    """Create a library at `path` with `row_count` random rows, all marked offline."""
    rng, store, model = np.random.default_rng(0), Store(path), find_model()
    for start_row in range(0, row_count, ROWS_PER_TRANSACTION):
        batch_size = min(ROWS_PER_TRANSACTION, row_count - start_row)
        with store.transaction() as transaction:
            activate_model(transaction, model)
            rows = transaction.append_rows(batch_size)
            timestamps = rng.uniform(1e9, 1.75e9, batch_size).round()
            columns = {
                "folder": [
                    b"/archive/%d/roll %d" % (row // 40_000, row // 250) for row in rows.tolist()
                ],
                "name": [
                    b"IMG_%07d.jpg" % number
                    for number in rng.integers(10**7, size=batch_size).tolist()
                ],
                "camera": [b"Camera %d" % (row // 250 % 30) for row in rows.tolist()],
                "keywords": [
                    KEYWORDS[index] for index in rng.integers(len(KEYWORDS), size=batch_size)
                ],
                "size": rng.integers(100_000, 9_000_000, batch_size),
                "fingerprint": rng.integers(1, 2**63, batch_size),
                "modified": timestamps * 1e9,
                "date": timestamps,
                "taken": timestamps,
                "rating": rng.integers(6, size=batch_size),
                "width": 4000,
                "height": 3000,
                "read": True,
                "offline": True,
            } | {key: rng.beta(0.3, 3, batch_size) for key in get_score_keys(model)}
            columns |= _generate_capture_columns(rows, timestamps)
            columns["stem"] = compute_stem_keys(columns["folder"], columns["name"])
            for key, values in columns.items():
                transaction.set_cells(key, rows, values)
            editor = BucketEditor(transaction)
            for bucket_name in ("pets", "vehicles", "people"):
                member_rows = rows[rng.random(batch_size) < 0.03]
                editor.set_members(editor.get_or_create(bucket_name).key, member_rows)
    store.close()


def add_signatures(path: Path, model_name: str, dimension_count: int) -> None:
    """Store a random signature of model `model_name` for every row of the library at `path`.

    Each signature has `dimension_count` values: the sum of three of `BASIS_VECTOR_COUNT` shared
    vectors, plus uniform noise of similar magnitude.
    """
    rng, store, model = np.random.default_rng(0), Store(path), find_model(model_name)
    scales = np.linspace(16, 4, dimension_count, dtype=np.float32)
    basis = rng.standard_normal((BASIS_VECTOR_COUNT, dimension_count), np.float32) * scales
    row_count = store.table.row_count
    for rows in np.array_split(np.arange(row_count), row_count // ROWS_PER_TRANSACTION + 1):
        noise = rng.integers(-30, 31, (len(rows), dimension_count), np.int8)
        vectors = sum(basis[rng.integers(len(basis), size=len(rows))] for _ in range(3)) + noise
        signatures = vectors.clip(-127, 127).astype(np.int8)
        with store.transaction() as transaction:
            activate_model(transaction, model)
            save_signatures(transaction, path, model, rows, signatures)
    store.close()


def add_bursts(path: Path, frame_count: int = 5, interval: int = 50) -> None:
    """Make the first `frame_count` of every `interval` rows of the library at `path` a burst."""
    store = Store(path)
    signatures = get_active_signatures(path, table := store.table)
    rows = np.flatnonzero(np.arange(table.row_count) % interval < frame_count)
    first_rows = rows - rows % interval
    with store.transaction() as transaction:
        transaction.set_cells("taken", rows, table["taken"][first_rows] + rows % interval)
        codes = signatures.read_signatures(first_rows)
        save_signatures(transaction, path, signatures.model, rows, codes)
    store.close()


def blend_vectors(examples: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return `count` random vectors with the mean and covariance of the 8-bit `examples` (n, d)."""
    mean = examples.mean(axis=0).round().astype(np.int16)
    deviations = np.vstack([examples - mean, mean - examples])
    indices = rng.integers(len(deviations), size=(BLEND_TERM_COUNT, count))
    vectors = sum(deviations[row] for row in indices) * np.float32(BLEND_TERM_COUNT**-0.5) + mean
    limits = np.iinfo(examples.dtype)
    return vectors.round().clip(limits.min + 1, limits.max).astype(examples.dtype)


def append_blended_rows(path: Path, row_count: int) -> None:
    """Append `row_count` offline rows to the library at `path`, whose pictures must be scored.

    Their signatures and thumbnails have the mean and covariance of those of its pictures.
    """
    rng, store = np.random.default_rng(0), Store(path)
    signatures, first_row = get_active_signatures(path, store.table), store.table.row_count
    codes = signatures.read_signatures(signatures.rows)
    thumbnails = read_appearances(path, store.table, signatures.rows)[1].reshape(len(codes), -1)
    generate_library(path, row_count)
    new_rows = first_row + np.arange(row_count)
    for rows in np.array_split(new_rows, row_count // ROWS_PER_TRANSACTION + 1):
        with store.transaction() as transaction:
            new_codes = blend_vectors(codes, len(rows), rng)
            save_signatures(transaction, path, signatures.model, rows, new_codes)
            fingerprints = transaction.table["fingerprint"][rows]
            new_thumbnails = blend_vectors(thumbnails, len(rows), rng).tobytes()
            save_appearances(transaction, path, rows, fingerprints, new_thumbnails)
    store.close()
