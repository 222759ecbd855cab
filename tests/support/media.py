"""Decoding, exporting and comparing generated pictures."""

import io
import os

import numpy as np
from PIL import Image

from mediatable.media.decode import open_media
from mediatable.media.portable import convert_unless_portable
from tests.support import SAMPLES


def load_photo(size=(120, 80), name="cat"):
    return np.array(Image.open(SAMPLES / f"{name}.jpg").convert("RGB").resize(size))


def decode_path(path, max_size_pixels=500, seconds=0):
    with open_media(os.fsencode(path)) as media:
        media.seek(seconds)
        return media.decode_pixels(max_size_pixels)


def load_export(path):
    """Return the class directory export of `path` as torchvision's loader reads it."""
    data = convert_unless_portable(os.fsencode(path), 0, path.suffix)
    return np.array(Image.open(io.BytesIO(data) if data else path).convert("RGB"))


def measure_error(pixels, expected):
    """Return the mean absolute difference of two arrays that must have one shape."""
    assert pixels.shape == np.shape(expected)
    return np.abs(pixels.astype(float) - expected).mean()
