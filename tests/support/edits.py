"""Seeded ordinary edits of a picture, after which it is still the same picture."""

import io
import math
from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps


def recompress_image(image: Image.Image, rng: Generator) -> Image.Image:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=int(rng.integers(30, 96)))
    return Image.open(buffer).convert(image.mode)


def resize_image(image: Image.Image, rng: Generator) -> Image.Image:
    scale = rng.uniform(0.4, 1.5)
    size = (math.ceil(image.width * scale), math.ceil(image.height * scale))
    filters = (Image.Resampling.BILINEAR, Image.Resampling.BICUBIC, Image.Resampling.LANCZOS)
    return image.resize(size, filters[rng.integers(len(filters))])


def rotate_image(image: Image.Image, rng: Generator) -> Image.Image:
    return image.rotate(90 * int(rng.integers(1, 4)), expand=True)


def mirror_image(image: Image.Image, rng: Generator) -> Image.Image:
    return ImageOps.mirror(image) if rng.random() < 0.8 else ImageOps.flip(image)


def straighten_image(image: Image.Image, rng: Generator) -> Image.Image:
    """Rotate by 0.5 to 5 degrees, and crop to the largest rectangle of the same aspect ratio."""
    degrees = rng.uniform(0.5, 5)
    angle, elongation = math.radians(degrees), max(image.size) / min(image.size)
    margin = (1 - 1 / (math.cos(angle) + elongation * math.sin(angle))) / 2
    left, top = int(margin * image.width), int(margin * image.height)
    rotated = image.rotate(degrees * rng.choice([-1, 1]), Image.Resampling.BICUBIC)
    return rotated.crop((left, top, image.width - left, image.height - top))


def crop_image(
    image: Image.Image, rng: Generator, fraction_range: tuple[float, float] = (0.6, 1.0)
) -> Image.Image:
    """Keep an independent fraction in `fraction_range` of each side, at any offset."""
    width, height = (math.ceil(length * rng.uniform(*fraction_range)) for length in image.size)
    left = int(rng.integers(image.width - width + 1))
    top = int(rng.integers(image.height - height + 1))
    return image.crop((left, top, left + width, top + height))


def adjust_brightness(image: Image.Image, rng: Generator) -> Image.Image:
    return ImageEnhance.Brightness(image).enhance(rng.uniform(1.1, 1.5) ** rng.choice([-1, 1]))


def adjust_contrast(image: Image.Image, rng: Generator) -> Image.Image:
    return ImageEnhance.Contrast(image).enhance(rng.uniform(1.1, 1.5) ** rng.choice([-1, 1]))


def adjust_gamma(image: Image.Image, rng: Generator) -> Image.Image:
    gamma = rng.uniform(1.1, 1.7) ** rng.choice([-1, 1])
    return image.point(lambda value: round(255 * (value / 255) ** gamma))


def convert_to_greyscale(image: Image.Image, rng: Generator) -> Image.Image:
    return image.convert("L").convert(image.mode)


def add_watermark(image: Image.Image, rng: Generator) -> Image.Image:
    """Draw a line of text, 3 to 6% of the shorter side high, in a corner or at the bottom."""
    font_size = max(1.0, min(image.size) * rng.uniform(0.03, 0.06))
    left, right, bottom = font_size, image.width - font_size, image.height - font_size
    positions = {
        "lt": (left, font_size),
        "rt": (right, font_size),
        "lb": (left, bottom),
        "mb": (image.width / 2, bottom),
        "rb": (right, bottom),
    }
    anchor = str(rng.choice(list(positions)))
    mask = Image.new("L", image.size)
    opacity, font = int(rng.integers(128, 256)), ImageFont.load_default(font_size)
    ImageDraw.Draw(mask).text(positions[anchor], "© Photo Studio", opacity, font, anchor)
    colour = "white" if rng.random() < 0.75 else "black"
    return Image.composite(Image.new(image.mode, image.size, colour), image, mask)


def add_border(image: Image.Image, rng: Generator) -> Image.Image:
    """Add a uniform border, 1 to 6% of the shorter side wide."""
    border_width = math.ceil(min(image.size) * rng.uniform(0.01, 0.06))
    return ImageOps.expand(image, border_width, str(rng.choice(["white", "black"])))


EDITS: dict[str, Callable[[Image.Image, Generator], Image.Image]] = {
    "rotate": rotate_image,
    "mirror": mirror_image,
    "straighten": straighten_image,
    "crop": crop_image,
    "brightness": adjust_brightness,
    "contrast": adjust_contrast,
    "gamma": adjust_gamma,
    "greyscale": convert_to_greyscale,
    "watermark": add_watermark,
    "border": add_border,
    "resize": resize_image,
    "recompress": recompress_image,
}
"""The edits by name, in the order of application. Each takes an RGB or L image."""


def apply_random_edit(image: Image.Image, rng: Generator) -> tuple[Image.Image, str]:
    """Apply one, two or three distinct `EDITS`. Return the result and their names joined by "+"."""
    all_names = list(EDITS)
    indices = np.sort(rng.choice(len(all_names), rng.integers(1, 4), replace=False))
    names = [all_names[index] for index in indices]
    for name in names:
        image = EDITS[name](image, rng)
    return image, "+".join(names)
