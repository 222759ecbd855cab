"""Converting to sRGB from the colour encodings that ITU-T H.273 (CICP) numbers, HDR included.

Video streams, the `nclx` box of HEIF and AVIF, PNG's `cICP` chunk and JPEG XL use these numbers.
"""

from functools import cache
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from mediatable.utils.arrays import Pixels

BT709_PRIMARIES, BT2020_PRIMARIES, DCI_P3_PRIMARIES, DISPLAY_P3_PRIMARIES = 1, 9, 11, 12
LINEAR_TRANSFER, SRGB_TRANSFER, PQ_TRANSFER, HLG_TRANSFER = 8, 13, 16, 18
CHROMATICITIES = {
    BT709_PRIMARIES: ((0.640, 0.330), (0.300, 0.600), (0.150, 0.060)),
    BT2020_PRIMARIES: ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046)),
    DCI_P3_PRIMARIES: ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060)),
    DISPLAY_P3_PRIMARIES: ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060)),
}
"""The (x, y) of red, green and blue. The primaries of SDR television count as those of BT.709."""
D65_CHROMATICITY = 0.3127, 0.3290
REFERENCE_WHITE_NITS = 203
"""The luminance of diffuse white in HDR (ITU-R BT.2408), which is 1 in linear values here."""
PQ_PEAK_NITS, HLG_PEAK_NITS, HLG_SYSTEM_GAMMA = 10_000, 1000, 1.2
KNEE_LEVEL = 0.5
"""Tone mapping compresses only the linear values above this."""
PEAK_PERCENTILE, PEAK_GRID_SIZE = 99.5, 96
MAX_UINT16 = 65535
BLOCK_PIXEL_COUNT = 1 << 15
"""Pixels converted at once, so that the floating-point temporaries stay in the CPU's cache."""

type Samples = NDArray[Any]
"""Of uint8, uint16 or float32."""
type _LinearRgb = NDArray[np.float32]


class ColourEncoding(NamedTuple):
    """The H.273 code points of a picture's colour primaries and transfer function."""

    primaries: int = BT709_PRIMARIES
    transfer: int = SRGB_TRANSFER

    @property
    def is_hdr(self) -> bool:
        """Whether values can exceed the reference white."""
        return self.transfer in (LINEAR_TRANSFER, PQ_TRANSFER, HLG_TRANSFER)

    @property
    def needs_conversion(self) -> bool:
        """Whether the samples would look wrong if they were taken for sRGB."""
        return self.is_hdr or (
            self.primaries in CHROMATICITIES and self.primaries != BT709_PRIMARIES
        )


SRGB_ENCODING = ColourEncoding()


def convert_encoded_to_srgb(samples: Samples, encoding: ColourEncoding) -> Pixels:
    """Convert RGB `samples` in `encoding` to 8-bit sRGB.

    Integers span their type's range, and floats have a nominal range of 0 to 1. HDR is tone-mapped
    so that the picture's own peak becomes white; one without highlights is not compressed.
    """
    height, width = samples.shape[:2]
    peak = 1.0
    if encoding.is_hdr:
        grid = samples[:: max(height // PEAK_GRID_SIZE, 1), :: max(width // PEAK_GRID_SIZE, 1)]
        levels = _compute_max_channel(_linearize_samples(grid, encoding))
        peak = float(np.percentile(levels, PEAK_PERCENTILE))
    pixels = np.empty(samples.shape, np.uint8)
    row_count = max(BLOCK_PIXEL_COUNT // width, 1)
    for top in range(0, height, row_count):
        linear = _linearize_samples(samples[top : top + row_count], encoding)
        if peak > 1:
            linear = _compress_highlights(linear, peak)
        indices = (np.clip(linear, 0, 1) * MAX_UINT16).astype(np.uint16)
        pixels[top : top + row_count] = _build_srgb_table().take(indices)
    return pixels


def _linearize_samples(samples: Samples, encoding: ColourEncoding) -> _LinearRgb:
    """Return `samples` as display light in BT.709 primaries, relative to the reference white."""
    primaries = encoding.primaries if encoding.primaries in CHROMATICITIES else BT709_PRIMARIES
    if samples.dtype.kind != "f":
        linear = _build_transfer_table(encoding.transfer, 256**samples.itemsize).take(samples)
    elif encoding.transfer == LINEAR_TRANSFER:
        linear = np.ascontiguousarray(samples, np.float32)
    else:
        indices = (np.clip(samples, 0, 1) * MAX_UINT16).astype(np.uint16)
        linear = _build_transfer_table(encoding.transfer, MAX_UINT16 + 1).take(indices)
    to_xyz = _build_xyz_matrix(primaries)
    matrix = np.linalg.solve(_build_xyz_matrix(BT709_PRIMARIES), to_xyz)
    if encoding.transfer == HLG_TRANSFER:  # HLG encodes scene light: apply the OOTF of BT.2100.
        luminance = np.asarray(cv2.transform(linear, to_xyz[1:2]), np.float32)
        linear = _scale_pixels(linear, luminance ** np.float32(HLG_SYSTEM_GAMMA - 1))
        matrix *= HLG_PEAK_NITS / REFERENCE_WHITE_NITS
    return np.asarray(cv2.transform(linear, matrix), np.float32)


def _compress_highlights(linear: _LinearRgb, peak: float) -> _LinearRgb:
    """Map `peak` to 1 with an extended Reinhard curve above `KNEE_LEVEL`, keeping each hue."""
    levels = np.maximum(_compute_max_channel(linear), KNEE_LEVEL)
    headroom = 1 - KNEE_LEVEL
    excess, peak_excess = (levels - KNEE_LEVEL) / headroom, (peak - KNEE_LEVEL) / headroom
    compressed = np.minimum(excess * (1 + excess / peak_excess**2) / (1 + excess), 1)
    return _scale_pixels(linear, (KNEE_LEVEL + headroom * compressed) / levels)


def _compute_max_channel(linear: _LinearRgb) -> NDArray[np.float32]:
    return np.asarray(np.maximum(np.maximum(linear[..., 0], linear[..., 1]), linear[..., 2]))


def _scale_pixels(linear: _LinearRgb, gains: NDArray[np.floating]) -> _LinearRgb:
    # Broadcasting over an axis of length 3 is several times slower than repeating `gains`.
    return np.asarray(linear * cv2.cvtColor(gains, cv2.COLOR_GRAY2RGB), np.float32)


@cache
def _build_xyz_matrix(primaries: int) -> NDArray[np.float64]:
    """Return the matrix from linear RGB in `primaries` to CIE XYZ, with white at D65."""
    *columns, white = (
        (x / y, 1, (1 - x - y) / y) for x, y in (*CHROMATICITIES[primaries], D65_CHROMATICITY)
    )
    matrix = np.array(columns).T
    return np.asarray(matrix * np.linalg.solve(matrix, white), np.float64)


@cache
def _build_transfer_table(transfer: int, level_count: int) -> NDArray[np.float32]:
    """Return the linear value of each of `level_count` levels. An SDR `transfer` counts as sRGB."""
    signal = np.linspace(0, 1, level_count)
    if transfer == PQ_TRANSFER:  # The EOTF of SMPTE ST 2084.
        power = signal ** (32 / 2523)
        ratio = np.maximum(power - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * power)
        linear = ratio ** (8192 / 1305) * PQ_PEAK_NITS / REFERENCE_WHITE_NITS
    elif transfer == HLG_TRANSFER:  # The inverse OETF of ITU-R BT.2100.
        upper = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        linear = np.where(signal <= 0.5, signal**2 / 3, upper)
    elif transfer == LINEAR_TRANSFER:
        linear = signal
    else:
        linear = np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
    return linear.astype(np.float32)


@cache
def _build_srgb_table() -> NDArray[np.uint8]:
    """Return the 8-bit sRGB level of each 16-bit linear value."""
    thresholds = _build_transfer_table(SRGB_TRANSFER, 2 * 255 + 1)[1::2]
    return thresholds.searchsorted(np.linspace(0, 1, MAX_UINT16 + 1)).astype(np.uint8)
