"""t-SNE in two dimensions, with the repulsive forces computed on a grid by FFT.

This is a particle-mesh method with bilinear weights, so an iteration takes linear time. Points are
complex numbers, which halves the number of array operations.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import fft, sparse

from mediatable.utils.arrays import Floats, Ints
from mediatable.utils.parallel import ProgressCallback, ignore_progress

type Complexes = NDArray[np.complex64]

STAGE = "Laying out the map"
PERPLEXITY_RATIO = 2 / 3
"""The perplexity of a point's affinities, as a fraction of its neighbour count."""
BISECTION_STEP_COUNT = 20
EARLY_ITERATION_COUNT, LATE_ITERATION_COUNT = 70, 190
EARLY_EXAGGERATION = 12.0
LATE_EXAGGERATIONS = {3000: 1.0, 10_000: 1.5}
"""By point count, interpolated. Without it, the clusters of many points have no gaps between."""
MAX_STEP = 5.0
MAX_GRID_SPACING = 0.4
"""In units of the Cauchy kernel's width. It is exceeded only at the largest grid size."""
GRID_SIZES = (32, 48, 64, 96, 128, 160, 192)
SPACINGS_PER_OCTAVE = 8
"""The grid spacing is rounded up to one of these, so that iterations share kernel spectra."""


def compute_affinities(neighbour_indices: Ints, distances: Floats) -> sparse.coo_array:
    """Return the upper triangle of the joint probabilities, scaled so that a row's mean sum is 1.

    `neighbour_indices` and the squared `distances` are (n, k), nearest first.
    """
    point_count, neighbour_count = distances.shape
    offsets = distances - distances[:, :1]
    offsets /= offsets.mean(axis=1, keepdims=True) + 1e-12
    target_entropy = np.log(max(PERPLEXITY_RATIO * neighbour_count, 1))
    log_precisions = np.zeros((point_count, 1), np.float32)
    for step_index in range(BISECTION_STEP_COUNT):
        exponents = -np.exp(log_precisions) * offsets
        weights = np.exp(exponents)
        weights /= (totals := weights.sum(axis=1, keepdims=True))
        entropies = np.log(totals) - (weights * exponents).sum(axis=1, keepdims=True)
        log_precisions += np.sign(entropies - target_entropy) * 4 / 2**step_index
    row_starts = np.arange(point_count + 1) * neighbour_count
    conditional = sparse.csr_array(
        (weights.ravel() / 2, neighbour_indices.ravel(), row_starts), (point_count, point_count)
    )
    return sparse.coo_array(sparse.triu(conditional + conditional.T, 1))


@lru_cache(2)
def _get_kernel_spectra(grid_size: int, spacing: float) -> tuple[Floats, Complexes]:
    """Return the 2-D DFTs of 1 / (1 + |d|²) and of d / (1 + |d|²)², padded to twice `grid_size`."""
    offsets = (np.fft.fftfreq(2 * grid_size) * 2 * grid_size * spacing).astype(np.float32)
    kernel = 1 / (1 + offsets[:, None] ** 2 + offsets**2)
    forces = (offsets[:, None] + 1j * offsets) * kernel**2
    return fft.fft2(kernel).real.astype(np.float32), fft.fft2(forces)


def compute_repulsion(points: Complexes) -> Complexes:
    """Return each of `points`' repulsive force, `sum(w² d) / mean(sum(w))` over the other points.

    `d` is the offset from the other point, and `w` is `1 / (1 + |d|²)`.
    """
    x, y = points.real - points.real.min(), points.imag - points.imag.min()
    extent = max(float(x.max()), float(y.max()), 1e-3)
    size = next((s for s in GRID_SIZES if extent < s * MAX_GRID_SPACING), GRID_SIZES[-1])
    octaves = np.ceil(SPACINGS_PER_OCTAVE * np.log2(extent / (size - 2))) / SPACINGS_PER_OCTAVE
    spacing = float(2**octaves)
    (x, x_nodes), (y, y_nodes) = np.modf(x / spacing), np.modf(y / spacing)
    nodes = (x_nodes * size + y_nodes).astype(np.intp) + np.array([[0], [1], [size], [size + 1]])
    weights = np.array([(1 - x) * (1 - y), (1 - x) * y, x * (1 - y), x * y])
    density = np.bincount(nodes.ravel(), weights.ravel(), size * size).astype(np.float32)
    spectrum = fft.fft2(density.reshape(size, size), (2 * size, 2 * size))
    kernel_spectrum, force_spectrum = _get_kernel_spectra(size, spacing)
    # By Parseval's theorem. It includes each point's interaction with its own four nodes.
    total = np.vdot(spectrum, spectrum * kernel_spectrum).real / spectrum.size
    x_split, y_split = 2 * x * (1 - x), 2 * y * (1 - y)
    own_total = (
        (1 - x_split) * (1 - y_split)
        + (x_split + y_split - 2 * x_split * y_split) / (1 + spacing**2)
        + x_split * y_split / (1 + 2 * spacing**2)
    ).sum()
    field = fft.ifft(fft.ifft(spectrum * force_spectrum, axis=0)[:size], axis=1)[:, :size]
    forces: Complexes = (field.ravel().take(nodes) * weights).sum(axis=0)
    return forces / np.float32(max((total - own_total) / len(points), 1e-3))


def embed_with_tsne(
    affinities: sparse.coo_array,
    initial_coordinates: Floats,
    progress: ProgressCallback = ignore_progress,
) -> Floats:
    """Return (n, 2) coordinates for `affinities`, as `compute_affinities` returns them.

    Gradient descent starts at `initial_coordinates`, which may have any scale.
    """
    point_count, edge_count = len(initial_coordinates), affinities.nnz
    heads, tails = (indices.astype(np.intp) for indices in affinities.coords)
    incidence = sparse.csc_array(
        (
            np.tile(np.array([1, -1], np.complex64), edge_count),
            np.column_stack([heads, tails]).ravel(),
            2 * np.arange(edge_count + 1),
        ),
        (point_count, edge_count),
    )
    # The noise separates equal points, whose forces would otherwise stay equal.
    noise = np.random.default_rng(0).normal(0, 1e-4, initial_coordinates.shape)
    scaled = 0.01 * initial_coordinates / (initial_coordinates.std() + 1e-9)
    points = np.ascontiguousarray(scaled + noise, np.float32).view(np.complex64).ravel()
    late_exaggeration = np.interp(
        point_count, [*LATE_EXAGGERATIONS], [*LATE_EXAGGERATIONS.values()]
    )
    completed_count, total_count = 0, EARLY_ITERATION_COUNT + LATE_ITERATION_COUNT
    for iteration_count, exaggeration, momentum in (
        (EARLY_ITERATION_COUNT, EARLY_EXAGGERATION, 0.5),
        (LATE_ITERATION_COUNT, float(late_exaggeration), 0.8),
    ):
        velocities, gains = np.zeros_like(points), np.ones(2 * point_count, np.float32)
        for _ in range(iteration_count):
            progress(STAGE, completed_count := completed_count + 1, total_count)
            offsets = points.take(heads) - points.take(tails)
            offsets *= affinities.data / (1 + offsets.real**2 + offsets.imag**2)
            forces = (compute_repulsion(points) / exaggeration - incidence @ offsets).view("f4")
            is_aligned = forces * velocities.view("f4") > 0
            gains = np.maximum(np.where(is_aligned, gains + 0.2, gains * 0.8), 0.01)
            velocities = momentum * velocities + (gains * forces).view(np.complex64)
            velocities *= MAX_STEP / np.maximum(np.abs(velocities), MAX_STEP)
            points += velocities
    return points.view(np.float32).reshape(-1, 2)
