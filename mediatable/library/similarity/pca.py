"""Principal component analysis of signatures, for comparing many pictures with many others."""

import numpy as np

from mediatable.library.similarity.scoring import sample_evenly
from mediatable.library.similarity.signatures import Signatures
from mediatable.utils.arrays import Floats, Ints
from mediatable.vision.nearest import normalize_rows

SAMPLE_COUNT = 5000
MIN_WHITENING_RIDGE = 0.002
"""The least variance added before whitening, out of a total of 1. Without it, a sample of
near-identical pictures would have its noise amplified until they looked unrelated."""


class PcaProjector:
    """Projects `signatures` onto the top `component_count` axes of a sample of `rows`.

    With `whiten`, the axes of high variance, which many pictures share, are scaled down.
    """

    def __init__(
        self, signatures: Signatures, rows: Ints, component_count: int, whiten: bool = False
    ) -> None:
        self._signatures = signatures
        sample = signatures.read_unit_vectors(sample_evenly(rows, SAMPLE_COUNT))
        variances, axes = np.linalg.eigh(sample.T @ sample / len(sample))
        variances, self._axes = variances[-component_count:], axes[:, -component_count:].copy()
        if whiten:
            self._axes /= np.sqrt(np.abs(variances) + max(variances.mean(), MIN_WHITENING_RIDGE))

    def __call__(self, rows: Ints) -> Floats:
        """Return the projections of `rows`, scaled to unit length."""
        return normalize_rows(self._signatures.read_codes(rows).astype(np.float32) @ self._axes)
