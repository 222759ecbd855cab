"""Generated screenshots and scans: distinct pictures that share a template."""

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFilter

WORDS = (  # noqa: SIM905
    "north stone lamp cloud table market music bread early river paper garden window yellow "
    "winter coffee report budget travel office summer letter number silver animal forest"
).split()


def _make_phrase(rng: Generator, word_count: int) -> str:
    return " ".join(rng.choice(WORDS, word_count)).capitalize()


def _make_fields(rng: Generator) -> dict[str, str]:
    return {
        "To": _make_phrase(rng, 2),
        "Date": f"2024-{rng.integers(1, 13):02}-{rng.integers(1, 29):02}",
        "Reference": str(rng.integers(10**8, 10**9)),
        "Note": _make_phrase(rng, 2),
    }


def draw_receipt(rng: Generator) -> Image.Image:
    """Return a phone screenshot of a payment, in which only five short values vary."""
    draw = ImageDraw.Draw(image := Image.new("RGB", (720, 1560), "white"))
    draw.rectangle((0, 0, 720, 160), "#1a4fa0")
    draw.text((40, 80), "Payment sent", "white", font_size=40)
    draw.ellipse((260, 240, 460, 440), "#22aa22")
    draw.line((310, 340, 350, 385, 415, 300), "white", 14)
    draw.text((240, 490), f"{rng.uniform(100, 999):.2f}", "black", font_size=64)
    for index, (label, value) in enumerate(_make_fields(rng).items()):
        top = 660 + 110 * index
        draw.text((40, top), label, "grey", font_size=28)
        draw.text((330, top), value, "black", font_size=28)
        draw.line((40, top + 70, 680, top + 70), "#dddddd", 2)
    draw.rounded_rectangle((40, 1380, 680, 1480), 30, "#1a4fa0")
    draw.text((310, 1410), "Done", "white", font_size=36)
    return image


def draw_slide(rng: Generator) -> Image.Image:
    """Return a presentation slide with a title and a list."""
    draw = ImageDraw.Draw(image := Image.new("RGB", (1280, 720), "#f4f1ea"))
    draw.rectangle((0, 0, 1280, 120), "#503070")
    draw.ellipse((1000, 420, 1220, 640), "#e0a030")
    draw.text((60, 30), _make_phrase(rng, 3), "white", font_size=52)
    for index in range(rng.integers(2, 6)):
        draw.text((90, 180 + 80 * index), f"- {_make_phrase(rng, 4)}", "#202020", font_size=34)
    draw.text((60, 680), "Annual meeting", "grey", font_size=20)
    return image


def draw_chat(rng: Generator) -> Image.Image:
    """Return a dark phone screenshot of a conversation."""
    draw = ImageDraw.Draw(image := Image.new("RGB", (720, 1280), "#101418"))
    draw.rectangle((0, 0, 720, 130), "#203040")
    draw.text((120, 50), "Family", "white", font_size=38)
    for index in range(9):
        left, top = int(rng.choice([30, 250])), 170 + 115 * index
        colour = "#303840" if left == 30 else "#106050"
        draw.rounded_rectangle((left, top, left + 440, top + 85), 24, colour)
        draw.text((left + 24, top + 24), _make_phrase(rng, 3), "white", font_size=30)
    return image


def draw_scan(rng: Generator) -> Image.Image:
    """Return a filled-in form, with a scanner's skew, blur and noise."""
    draw = ImageDraw.Draw(image := Image.new("L", (850, 1100), 240))
    draw.text((80, 70), "Application form", 20, font_size=44)
    for index, (label, value) in enumerate(_make_fields(rng).items()):
        top = 170 + 70 * index
        draw.rectangle((80, top, 770, top + 70), outline=40, width=2)
        draw.text((100, top + 22), label, 20, font_size=22)
        draw.text((330, top + 22), value, 50, font_size=22)
    template_rng = np.random.default_rng(0)
    for index in range(16):
        draw.text((80, 500 + 32 * index), _make_phrase(template_rng, 10), 30, font_size=20)
    offset = tuple(rng.integers(-8, 9, 2).tolist())
    image = image.rotate(
        rng.uniform(-0.7, 0.7), Image.Resampling.BICUBIC, translate=offset, fillcolor=240
    )
    pixels = np.asarray(image.filter(ImageFilter.GaussianBlur(0.6)))
    noisy_pixels = (pixels + rng.normal(0, 3, pixels.shape)).clip(0, 255)
    return Image.fromarray(noisy_pixels.astype(np.uint8)).convert("RGB")


DOCUMENT_TEMPLATES = {
    "receipt": draw_receipt,
    "slide": draw_slide,
    "chat": draw_chat,
    "scan": draw_scan,
}
