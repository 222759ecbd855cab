"""Sample paths, media generators and helpers shared by the tests."""

import csv
import io
import os
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "assets" / "samples"
SAMPLE_COUNT = len(list(SAMPLES.glob("*.jpg")))
SHARED_DATA = ROOT.parent / "shared" / "data"
needs_shared = pytest.mark.skipif(not SHARED_DATA.is_dir(), reason="needs the shared data sets")


def write_noise_image(path, seed=0, size=(48, 36), **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = np.random.default_rng(seed).integers(256, size=(size[1], size[0], 3), dtype=np.uint8)
    Image.fromarray(pixels).save(path, **options)
    return path


def write_stripes_image(path, orientation, seed):
    """Write noisy stripes to `path`, with `orientation` "across", "down" or "slanted"."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[:90, :120]
    offset = {"across": y, "down": x, "slanted": (x + y) / 1.4}[orientation]
    grey = 128 + 80 * np.sin(offset / rng.uniform(1, 2.5)) + rng.normal(0, 12, y.shape)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(grey.clip(0, 255).astype(np.uint8)).save(path)
    return path


def write_class_directories(directory, images_per_class, seed):
    """Write one subdirectory of striped images per orientation, and return `directory`."""
    for orientation in ("across", "down", "slanted"):
        for index in range(images_per_class):
            write_stripes_image(directory / orientation / f"{index}.jpg", orientation, seed + index)
    return directory


def write_video(path, scenes=("cat", "stream", "coffee"), frames_per_scene=20, rotation=0):
    """Write a 25 fps video to `path` that pans across each sample image named in `scenes`."""
    with av.open(path, "w") as container:
        stream = container.add_stream("mpeg4", 25, width=320, height=240, bit_rate=4_000_000)
        if rotation:
            stream.set_display_rotation(rotation)
        for scene in scenes:
            image = Image.open(SAMPLES / f"{scene}.jpg").convert("RGB").resize((400, 280))
            for left in range(frames_per_scene):
                frame = av.VideoFrame.from_image(image.crop((left, 0, left + 320, 240)))
                container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def run_command(*arguments, **options):
    command = [sys.executable, "-m", "mediatable", *map(os.fspath, arguments)]
    result = subprocess.run(
        command, capture_output=True, encoding="utf-8", errors="surrogateescape", **options
    )
    assert "Traceback" not in result.stderr
    return result


def parse_csv(text):
    return list(csv.DictReader(io.StringIO(text)))


def get_file_names(pictures):
    return [picture.path.name for picture in pictures]
