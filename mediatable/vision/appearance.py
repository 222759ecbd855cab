"""Decide from a stored grey thumbnail, the appearance, whether a picture is an edit of another.

Matching has three stages: a search of crops and orientations on low DCT frequencies, Gauss-Newton
refinement of the best candidates, and verification of the aligned band-passed detail.

Coordinates run from -0.5 to 0.5 along both axes of a picture. A transform is a 3x3 affine matrix
from the coordinates of the stored picture to those of the new one.
"""

import math
from collections.abc import Iterator
from functools import cache
from operator import itemgetter

import cv2
import numpy as np

from mediatable.utils.arrays import Bools, Doubles, Floats, Pixels

THUMBNAIL_SIZE = 32
APPEARANCE_BYTES = THUMBNAIL_SIZE**2
SAMPLE_SIZE = 3 * THUMBNAIL_SIZE
WARP_SIZE = 4 * THUMBNAIL_SIZE
RENDER_SIZE = 500
"""The longer side of the built-in models' input, before any halving."""

DCT_SIZE = 10
QUERY_FRACTION = 0.84
"""The central fraction of each side that the search compares, which excludes a border."""
CANDIDATE_COUNT = 4
MAX_ITERATIONS = 14
SMOOTHED_ITERATIONS = 2
"""The first iterations use blurred detail, which widens the basin of convergence."""
NOISE_LEVEL = 2.0
"""Detail of a lower amplitude, in grey levels, is not amplified by contrast normalization."""

MIN_OVERLAP_CELLS = 150
MIN_CORRELATION = 0.72
LOW_DETAIL_CORRELATION = 0.9
"""After a search, the minimum correlation is this less 0.001 per corner cell."""
MIN_CORNER_CORRELATION = 0.5
MIN_CORNER_CELLS_UNCROPPED = 20
BACKGROUND_FRACTIONS = (0.25, 0.45)
"""The fraction of cells at one grey level up to which a picture is a photo, and from which it is a
document. The next two limits are interpolated between their values for a photo and a document."""
MIN_CORNER_CELLS = (35, 80)
MAX_RESIDUALS = (1.2, 0.3)
WATERMARK_MARGIN = 0.16
"""The fraction of a photo, at each edge, in which the residual is not bounded."""

CELL_X, CELL_Y = (np.indices((THUMBNAIL_SIZE,) * 2)[::-1] + 0.5) / THUMBNAIL_SIZE - 0.5
ORIENTATIONS = [
    np.diag([x_sign, y_sign, 1.0])[:, axes]
    for axes in ([0, 1, 2], [1, 0, 2])
    for x_sign in (1, -1)
    for y_sign in (1, -1)
]
"""The four reflections, starting with the identity, and then the same with the axes swapped."""


def compute_appearance(pixels: Pixels) -> bytes:
    """Return a square grey thumbnail of `APPEARANCE_BYTES` bytes, none of which is zero."""
    return np.maximum(_sample_thumbnail(pixels), 1).tobytes()


def matches_appearance(appearance: bytes, aspect_ratio: float, pixels: Pixels) -> bool:
    """Return whether `pixels` is an edit of the picture with `appearance`, or the reverse.

    `aspect_ratio` is the stored picture's upright width / height. Recall is highest when the longer
    side of `pixels` is `RENDER_SIZE`. A featureless picture matches nothing, not even itself, and
    neither does an `appearance` of zeros or an `aspect_ratio` that is not positive and finite.
    """
    if len(appearance) != APPEARANCE_BYTES:
        raise ValueError(f"appearance has {len(appearance)} bytes, expected {APPEARANCE_BYTES}.")
    if not any(appearance) or not 0 < aspect_ratio < math.inf:
        return False
    stored = np.frombuffer(appearance, np.uint8).reshape(THUMBNAIL_SIZE, -1).astype(np.float32)
    if pixels.ndim == 3:
        pixels = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))
    source = _resize_square(pixels, WARP_SIZE)
    for orientation in ORIENTATIONS:
        if _verify_alignment(stored, aspect_ratio, pixels, source, np.zeros(2), orientation):
            return True

    thumbnail = _resize_square(source, THUMBNAIL_SIZE)
    new_aspect_ratio = pixels.shape[1] / pixels.shape[0]
    candidates = list(_search_crops(stored, aspect_ratio, thumbnail, new_aspect_ratio))
    for score, inverse in _search_crops(thumbnail, new_aspect_ratio, stored, aspect_ratio):
        candidates.append((score, np.linalg.inv(inverse).astype(np.float64)))
    border = _measure_border(source)
    for _, transform in sorted(candidates, key=itemgetter(0), reverse=True)[:CANDIDATE_COUNT]:
        refined = _refine_transform(stored, aspect_ratio, source, border, transform)
        if refined is not None and _verify_alignment(
            stored, aspect_ratio, pixels, source, border, refined
        ):
            return True
    return False


def _sample_thumbnail(pixels: Pixels) -> Pixels:
    """Average 3x3 bilinear samples per cell: the cost is independent of the size of `pixels`."""
    samples = cv2.resize(pixels, (SAMPLE_SIZE,) * 2, interpolation=cv2.INTER_LINEAR)
    if samples.ndim == 3:
        samples = cv2.cvtColor(samples, cv2.COLOR_RGB2GRAY)
    return np.asarray(cv2.resize(samples, (THUMBNAIL_SIZE,) * 2, interpolation=cv2.INTER_AREA))


def _resize_square(image: Pixels | Floats, size: int) -> Floats:
    return np.asarray(cv2.resize(image, (size, size), interpolation=cv2.INTER_AREA), np.float32)


def _build_dct_basis(length: float, centre: float) -> Floats:
    """Return the (DCT_SIZE, THUMBNAIL_SIZE) matrix that takes the DCT of a window on one axis."""
    positions = (np.linspace(-0.5, 0.5, 32 * THUMBNAIL_SIZE + 1)[1::2] - centre) / length
    basis = np.cos(np.pi * np.outer(np.arange(DCT_SIZE), positions + 0.5)) * (abs(positions) < 0.5)
    # Discretization leaves a response to the mean brightness in the other frequencies.
    basis[1:] -= np.outer(basis[1:].sum(axis=1), basis[0] / basis[0].sum())
    basis[0] *= math.sqrt(0.5)
    return np.asarray(basis.reshape(DCT_SIZE, THUMBNAIL_SIZE, -1).sum(axis=2), np.float32)


@cache
def _build_windows() -> tuple[Doubles, Doubles, Floats]:
    """Return the scale, centre and stacked DCT basis of every search window on one axis."""
    windows = []
    for length in QUERY_FRACTION * 1.07 ** np.arange(-10, 3):
        stride = length / 20
        step_count = int((1 - length) / 2 / stride)
        windows += [(length, step * stride) for step in range(-step_count, step_count + 1)]
    lengths, centres = np.array(windows).T
    return lengths / QUERY_FRACTION, centres, np.vstack([_build_dct_basis(*w) for w in windows])


def _search_crops(
    outer: Floats, outer_aspect_ratio: float, inner: Floats, inner_aspect_ratio: float
) -> Iterator[tuple[float, Doubles]]:
    """Yield, for each orientation, the best crops of `outer` as (score, transform to `inner`)."""
    scales, centres, bases = _build_windows()
    # The weights whiten the spectrum, and remove the mean.
    weights = np.hypot(*np.indices((DCT_SIZE, DCT_SIZE), np.float32)) ** 1.5
    query_basis = _build_dct_basis(QUERY_FRACTION, 0)
    query = query_basis @ inner @ query_basis.T * weights
    query /= np.linalg.norm(query) + 1e-6
    spectra = (bases @ outer @ bases.T).reshape(len(scales), DCT_SIZE, len(scales), DCT_SIZE)
    frequencies = np.arange(DCT_SIZE, dtype=np.float32)
    for is_transposed in (False, True):
        ratio = inner_aspect_ratio ** (-1 if is_transposed else 1) / outer_aspect_ratio
        rows, columns = np.nonzero(abs(np.log(scales / scales[:, None] / ratio)) < 0.075)
        if not len(rows):
            continue
        crops = (spectra[rows, :, columns] * weights).reshape(len(rows), -1)
        norms = np.sqrt(np.einsum("ij,ij->i", crops, crops)) + 1e-6
        x, y = centres[columns], centres[rows]
        for orientation in ORIENTATIONS[4:] if is_transposed else ORIENTATIONS[:4]:
            x_sign, y_sign, _ = orientation.sum(axis=1).tolist()
            oriented = query * np.outer(y_sign**frequencies, x_sign**frequencies)
            scores = crops @ (oriented.T if is_transposed else oriented).ravel() / norms
            for _ in range(2):
                best = scores.argmax()
                height = math.sqrt(scales[rows[best]] * scales[columns[best]] / ratio)
                window = np.array([[height * ratio, 0, x[best]], [0, height, y[best]], [0, 0, 1]])
                yield float(scores[best]), orientation @ np.linalg.inv(window)
                scores[np.hypot(x - x[best], y - y[best]) < 0.06] = -1


def _measure_border(source: Floats) -> Doubles:
    """Return the thickness of a uniform border as fractions of (width, height), or zeros."""
    differs = abs(source - np.median(source[0])) > 24
    profiles = (differs.mean(axis=axis) > 0.05 for axis in (0, 1))
    thickness = np.array([min(profile.argmax(), profile[::-1].argmax()) for profile in profiles])
    return np.minimum(thickness + 1.0, 10) / WARP_SIZE if thickness.all() else np.zeros(2)


def _warp_image[T: (Pixels, Floats)](image: T, transform: Doubles, width: int, height: int) -> T:
    """Resample `image` to `width` x `height` pixels in the stored picture's coordinates."""
    input_matrix, output_matrix = (
        np.array([[columns, 0, (columns - 1) / 2], [0, rows, (rows - 1) / 2], [0, 0, 1]])
        for rows, columns in (image.shape, (height, width))
    )
    matrix = (input_matrix @ transform @ np.linalg.inv(output_matrix))[:2]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(
        cv2.warpAffine(image, matrix, (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    )


def _warp_thumbnail(source: Floats, transform: Doubles) -> Floats:
    return _resize_square(_warp_image(source, transform, WARP_SIZE, WARP_SIZE), THUMBNAIL_SIZE)


def _compute_overlap(transform: Doubles, margins: Doubles) -> Bools:
    """Return the mask of cells that lie inside the new picture, less its (x, y) `margins`."""
    inside_x, inside_y = (
        abs(a * CELL_X + b * CELL_Y + c) + 0.35 * math.hypot(a, b) / THUMBNAIL_SIZE < 0.5 - margin
        for (a, b, c), margin in zip(transform[:2], margins, strict=True)
    )
    return np.asarray(inside_x & inside_y)


def _blur_image(image: Floats, sigma: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(image, (0, 0), sigma, borderType=cv2.BORDER_CONSTANT))


def _extract_detail(image: Floats, mask: Bools) -> Floats:
    """Subtract the local mean of the cells in `mask`, and zero the other cells."""
    weights = mask.astype(np.float32)
    local_mean = _blur_image(image * weights, 1.3) / (_blur_image(weights, 1.3) + 1e-6)
    return np.asarray((image - local_mean) * weights)


def _normalize_detail(image: Floats, mask: Bools) -> Floats:
    """Return detail of uniform local contrast, so that no single edge dominates a correlation."""
    detail = _extract_detail(image, mask)
    return np.asarray(detail / np.sqrt(_blur_image(detail * detail, 1.7) + NOISE_LEVEL**2))


def _compute_correlation(first: Floats, second: Floats) -> float:
    norm = math.sqrt(np.vdot(first, first) * np.vdot(second, second) + 1e-6)
    return float(np.vdot(first, second)) / norm


def _refine_transform(
    stored: Floats, aspect_ratio: float, source: Floats, border: Doubles, transform: Doubles
) -> Doubles | None:
    """Optimize the offset, scale and angle of `transform`. Return None if it does not converge."""
    for iteration in range(MAX_ITERATIONS):
        mask = _compute_overlap(transform, border)
        expected = _normalize_detail(stored, mask)
        actual = _normalize_detail(_warp_thumbnail(source, transform), mask)
        if iteration < SMOOTHED_ITERATIONS:
            expected, actual = _blur_image(expected, 1), _blur_image(actual, 1)
        elif _compute_correlation(expected, actual) < 0.15 + 0.04 * iteration:
            return None
        dy, dx = np.gradient((expected + actual) / 2, 1 / THUMBNAIL_SIZE)
        d_scale = dx * CELL_X + dy * CELL_Y
        d_angle = dy * CELL_X * aspect_ratio - dx * CELL_Y / aspect_ratio
        jacobian = np.stack([dx, dy, d_scale, d_angle], axis=-1)[mask]
        # Central differences underestimate the gradient of fine detail, so the step is damped.
        step = 0.8 * np.linalg.lstsq(jacobian, (expected - actual)[mask])[0]
        x, y, scale, angle = step
        update = [[scale, -angle / aspect_ratio, x], [angle * aspect_ratio, scale, y], [0, 0, 0]]
        transform = transform @ (np.eye(3) + update)
        if iteration >= SMOOTHED_ITERATIONS and abs(step).max() < 0.0005:
            break
    return transform


def _extract_corners(image: Floats, mask: Bools) -> Floats:
    """Return the mixed derivative inside `mask`. It is zero for gradients and level horizons."""
    interior = cv2.erode(mask.astype(np.uint8), np.ones((3, 3), np.uint8)) > 0
    return np.asarray(cv2.Sobel(image, -1, 1, 1, scale=1 / 12), np.float32)[interior]


def _count_corner_cells(image: Floats, mask: Bools) -> float:
    return float(np.minimum(_extract_corners(image, mask) ** 2, 1).sum())


def _compute_residual(stored: Floats, warped: Floats, mask: Bools) -> Floats:
    """Return the local difference that no tone curve explains, relative to the local contrast."""
    levels = (stored - stored[mask].mean()) / (np.ptp(stored[mask]) + 1)
    powers = np.vander(levels.ravel(), 5).reshape(*stored.shape, -1)
    predicted = powers @ np.linalg.lstsq(powers[mask], warped[mask])[0]
    expected, actual = _extract_detail(predicted, mask), _extract_detail(warped, mask)
    contrast = np.sqrt(_blur_image(np.square(expected) + np.square(actual), 1.5) / 2)
    return np.asarray(np.sqrt(_blur_image(np.square(expected - actual), 0.7)) / (contrast + 6))


def _verify_alignment(
    stored: Floats,
    aspect_ratio: float,
    pixels: Pixels,
    source: Floats,
    border: Doubles,
    transform: Doubles,
) -> bool:
    """Return whether `pixels`, of which `source` is a reduction, matches under `transform`."""
    mask = _compute_overlap(transform, border)
    if mask.sum() < MIN_OVERLAP_CELLS:
        return False
    expected = _normalize_detail(stored, mask)

    def score_thumbnail(thumbnail: Floats) -> float:
        return _compute_correlation(expected, _normalize_detail(thumbnail, mask))

    warped = _warp_thumbnail(source, transform)
    if score_thumbnail(warped) < 0.5:
        return False
    is_uncropped = abs(transform - transform.round()).max() < 0.004
    if is_uncropped:
        transform = transform.round()

    # Sampling at the models' input sizes reproduces the aliasing in `stored`.
    width, height = (math.ceil(RENDER_SIZE * min(1, aspect_ratio**power)) for power in (1, -1))
    rendered = _warp_image(pixels, transform, width, height)
    half_size = ((width + 1) // 2, (height + 1) // 2)
    halved: Pixels = np.asarray(cv2.resize(rendered, half_size, interpolation=cv2.INTER_AREA))
    sampled = (_sample_thumbnail(image).astype(np.float32) for image in (rendered, halved))
    warped = max(warped, *sampled, key=score_thumbnail)

    background_fraction = np.bincount(stored[mask].astype(int)).max() / mask.sum()
    corner_count = min(_count_corner_cells(image, mask) for image in (stored, warped))
    if is_uncropped:
        min_corner_count, min_correlation = float(MIN_CORNER_CELLS_UNCROPPED), MIN_CORRELATION
    else:
        min_corner_count = np.interp(background_fraction, BACKGROUND_FRACTIONS, MIN_CORNER_CELLS)
        min_correlation = max(MIN_CORRELATION, LOW_DETAIL_CORRELATION - corner_count / 1000)
    if corner_count < min_corner_count or score_thumbnail(warped) < min_correlation:
        return False
    # Different landscapes can correlate through their horizontal bands alone.
    corners = (_extract_corners(d, mask) for d in (expected, _normalize_detail(warped, mask)))
    if _compute_correlation(*corners) < MIN_CORNER_CORRELATION:
        return False

    residual = _compute_residual(stored, warped, mask)
    if background_fraction < BACKGROUND_FRACTIONS[1]:
        residual = residual * _compute_overlap(transform, np.full(2, WATERMARK_MARGIN))
    max_residual = np.interp(background_fraction, BACKGROUND_FRACTIONS, MAX_RESIDUALS)
    return bool(residual[mask].max() <= max_residual)
