"""Generate documents and transformed copies, as ground truth for duplicate detection."""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance

from tests.support.documents import DOCUMENT_TEMPLATES


def resize_image(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    scale = rng.uniform(0.4, 0.9)
    return image.resize((round(image.width * scale), round(image.height * scale)))


def crop_image(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Crop a random margin of up to 8% from each edge of `image`."""
    left, top, right, bottom = rng.uniform(0, 0.08, 4) * (image.size * 2)
    return image.crop((left, top, image.width - right, image.height - bottom))


def adjust_image(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    for enhancer in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
        image = enhancer(image).enhance(rng.uniform(0.8, 1.25))
    return image


def add_watermark(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    ImageDraw.Draw(image).text((10, image.height - 28), "example.org", "white", font_size=18)
    return image


def transpose_image(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Return `image` in one of the seven other orientations."""
    return image.transpose(Image.Transpose(rng.integers(7)))


TRANSFORMS = {
    "resized": [resize_image],
    "recompressed": [],
    "cropped": [crop_image],
    "edited": [adjust_image, add_watermark],
    "cropped, edited and resized": [crop_image, adjust_image, add_watermark, resize_image],
    "rotated or mirrored": [transpose_image],
    "rotated or mirrored, cropped and resized": [transpose_image, crop_image, resize_image],
}


class Copy(NamedTuple):
    path: Path
    original_path: Path
    transform_name: str


def generate_copies(
    original_paths: Sequence[Path], output_directory: Path, seed: int, watermark: bool = True
) -> list[Copy]:
    """Write a copy of each of `original_paths` to `output_directory`, cycling through `TRANSFORMS`.

    Documents need `watermark=False`: with other text on it, a document is another document.
    """
    rng, copies = np.random.default_rng(seed), []
    output_directory.mkdir()
    for index, (original_path, name) in enumerate(zip(original_paths, cycle(TRANSFORMS))):
        image = Image.open(original_path).convert("RGB")
        for transform in TRANSFORMS[name]:
            if watermark or transform is not add_watermark:
                image = transform(image, rng)
        quality = rng.integers(25, 60) if name == "recompressed" else 85
        image.save(path := output_directory / f"{index}.jpg", quality=int(quality))
        copies.append(Copy(path, original_path, name))
    return copies


def generate_documents(document_count: int, output_directory: Path, seed: int) -> list[Path]:
    """Write `document_count` distinct screenshots and scans to `output_directory`."""
    rng, paths = np.random.default_rng(seed), []
    output_directory.mkdir()
    for index, name in zip(range(document_count), cycle(DOCUMENT_TEMPLATES)):
        paths.append(output_directory / f"{name}-{index}.{'jpg' if name == 'scan' else 'png'}")
        DOCUMENT_TEMPLATES[name](rng).save(paths[-1], quality=85, compress_level=1)
    return paths
