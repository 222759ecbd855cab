"""Descriptors of a thumbnail's low spatial frequencies, in a canonical orientation."""

import numpy as np

from mediatable.utils.arrays import Floats, Ints, UInt8s

FREQUENCY_COUNT = 8
"""DCT frequencies along each axis. Higher ones do not survive a small crop."""
AMBIGUOUS_ANGLE = np.pi / 16
"""A brightness gradient this close to an axis or a diagonal also gets the orientation beyond it."""
ODD_SIGNS = ((-1) ** np.arange(FREQUENCY_COUNT)).astype(np.float32)


def compute_layout_descriptors(thumbnails: UInt8s) -> tuple[Floats, Ints]:
    """Return descriptors of the square `thumbnails` (n, size, size), and each one's thumbnail.

    A thumbnail is rotated or mirrored until its brightness gradient lies in one octant, so all
    eight orientations give the same descriptor. One near the octant's edge gets a second.
    """
    spectra = _compute_spectra(thumbnails)
    for axis, gradient in ((2, spectra[:, 0, 1]), (1, spectra[:, 1, 0])):
        spectra[gradient < 0] *= np.expand_dims(ODD_SIGNS, 2 - axis)
    is_steep = spectra[:, 1, 0] > spectra[:, 0, 1]
    spectra[is_steep] = spectra[is_steep].transpose(0, 2, 1)
    angles = np.arctan2(spectra[:, 1, 0], spectra[:, 0, 1])
    near_axis = np.flatnonzero(angles < AMBIGUOUS_ANGLE)
    near_diagonal = np.flatnonzero(angles > np.pi / 4 - AMBIGUOUS_ANGLE)
    alternatives = spectra[near_axis] * ODD_SIGNS[:, None], spectra[near_diagonal].mT
    return (
        np.concatenate([spectra, *alternatives]).reshape(-1, FREQUENCY_COUNT**2),
        np.concatenate([np.arange(len(spectra)), near_axis, near_diagonal]),
    )


def _compute_spectra(thumbnails: UInt8s) -> Floats:
    """Return the windowed DCT of `thumbnails` without their mean, weighted by frequency."""
    count, size, _ = thumbnails.shape
    positions, frequencies = (np.arange(size) + 0.5) / size, np.arange(FREQUENCY_COUNT)
    window = np.sqrt(np.sin(np.pi * positions))
    basis = (np.cos(np.pi * np.outer(frequencies, positions)) * window).astype(np.float32)
    row_spectra = thumbnails.astype(np.float32).reshape(-1, size) @ basis.T
    spectra: Floats = basis @ row_spectra.reshape(count, size, FREQUENCY_COUNT)
    mean_response = np.outer(basis.sum(axis=1), basis.sum(axis=1))
    spectra -= spectra[:, :1, :1] * (mean_response / mean_response[0, 0])
    spectra *= np.hypot(frequencies, frequencies[:, None]).astype(np.float32)
    return spectra
