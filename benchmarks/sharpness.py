"""How often the sharpest of five simulated frames is proposed.

    python -m benchmarks.sharpness DIRECTORY [--bursts N] [--seed N]

Each burst is made from one picture in DIRECTORY, at its own size. The picture is denoised first,
or its own noise would give away the frame that was not blurred. Every frame has a lens blur, its
own shift, exposure and sensor noise, and is saved as a JPEG. Four are also slightly out of focus,
shaken, or blurred only where a moving subject would be.
"""

import argparse
import os
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial

import cv2
import numpy as np

from benchmarks.harness import format_milliseconds, list_picture_paths, print_row
from mediatable.media.base import InputSpec
from mediatable.media.decode import open_media
from mediatable.scoring.tasks import measure_sharpness

FRAME_COUNT = 5
BLUR_KINDS = ("defocus", "shake", "subject")
LENS_SIGMA_PIXELS = 0.6
MIN_CAMERA_SIZE = 2000
DEFOCUS_RADII = {False: (0.8, 1.6), True: (1.0, 2.5)}
"""In pixels, by whether the picture is camera-sized. So are the lengths."""
SHAKE_LENGTHS = {False: (2.0, 4.0), True: (3.0, 8.0)}
NOISE_LEVELS = (1.0, 6.0)
"""The range of a burst's shot noise in levels of 255. Each frame's differs from it by up to 20%."""
MAX_SHIFT_FRACTION = 0.02
MAX_EXPOSURE_STOPS = 0.15
THUMBNAIL_SIZE = 512


@lru_cache(8)
def load_scene(path: bytes) -> np.ndarray:
    """Return the picture at `path` in linear light, with a gamma of 2."""
    with open_media(path) as media:
        pixels = media.decode_for_model(InputSpec(max(media.width, media.height), colour=False))
    return np.square(cv2.bilateralFilter(pixels.astype(np.float32), 5, 8, 2))


def make_kernel(kind: str, is_large: bool, rng: np.random.Generator) -> np.ndarray:
    """Return the lens blur at a random subpixel offset, combined with a blur of `kind`, if any."""
    steps = np.linspace(0, 1, 64)
    points = np.zeros(1, complex)
    if kind == "defocus":
        points = rng.uniform(*DEFOCUS_RADII[is_large]) * np.sqrt(steps) * np.exp(151.2j * steps)
    elif kind:
        angles = rng.uniform(0, 2 * np.pi) + rng.uniform(-1.5, 1.5) * steps
        points = np.cumsum(np.exp(1j * angles)) * rng.uniform(*SHAKE_LENGTHS[is_large]) / len(steps)
    points = points - points.mean() + complex(*rng.uniform(-0.5, 0.5, 2))
    radius = int(np.abs(points).max() + 3 * LENS_SIGMA_PIXELS)
    y, x = np.mgrid[-radius : radius + 1, -radius : radius + 1]
    distances = np.abs((x + 1j * y)[..., None] - points)
    kernel = np.exp(-0.5 * (distances / LENS_SIGMA_PIXELS) ** 2).sum(axis=2)
    return (kernel / kernel.sum()).astype(np.float32)


def make_frame(
    scene: np.ndarray, kind: str, noise_level: float, rng: np.random.Generator
) -> np.ndarray:
    """Return one exposure of `scene` with a blur of `kind`, or with only the lens's for ""."""
    is_large = max(scene.shape) >= MIN_CAMERA_SIZE
    margin = int(MAX_SHIFT_FRACTION * max(scene.shape))
    top, left = rng.integers(margin + 1, size=2)
    view = scene[top:, left:][: scene.shape[0] - margin, : scene.shape[1] - margin]
    frame = cv2.filter2D(view, -1, make_kernel("" if kind == "subject" else kind, is_large, rng))
    if kind == "subject":  # The middle 60% of each side.
        region = tuple(slice(length // 5, length - length // 5) for length in view.shape)
        frame[region] = cv2.filter2D(view[region], -1, make_kernel(kind, is_large, rng))
    frame *= 2 ** rng.uniform(-MAX_EXPOSURE_STOPS, MAX_EXPOSURE_STOPS)
    # Shot noise has a constant variance after a gamma of 2. Demosaicing correlates it.
    noise = cv2.GaussianBlur(rng.standard_normal(frame.shape, np.float32), (3, 3), 0.5)
    noise *= noise_level * rng.uniform(0.8, 1.2) / noise[:64].std()
    return cv2.add(np.sqrt(np.abs(frame)), noise, dtype=cv2.CV_8U)


def measure_burst(paths: list[bytes], seed: int, index: int) -> Counter[str]:
    """Return 1 for each method that chooses the sharp frame of the burst `index`, and CPU time."""
    rng, scene = np.random.default_rng([seed, index]), load_scene(paths[index % len(paths)])
    noise_level, quality = rng.uniform(*NOISE_LEVELS), int(rng.integers(80, 96))
    values, seconds = [], 0.0
    with tempfile.TemporaryDirectory() as directory:
        path = os.path.join(directory, "frame.jpg")
        for kind in [*rng.choice(BLUR_KINDS, FRAME_COUNT - 1), ""]:  # A tie counts as a miss.
            frame = make_frame(scene, kind, noise_level, rng)
            cv2.imwrite(path, frame, [cv2.IMWRITE_JPEG_QUALITY, quality])
            start_time = time.thread_time()
            with open_media(os.fsencode(path)) as media:
                sharpness = measure_sharpness(media)
                seconds += time.thread_time() - start_time
                sizes = max(frame.shape), min(THUMBNAIL_SIZE, max(frame.shape))
                images = [media.decode_for_model(InputSpec(size, colour=False)) for size in sizes]
            laplacians = (cv2.Laplacian(image, cv2.CV_16S) for image in images)
            values.append([sharpness, *(cv2.meanStdDev(image)[1].item() for image in laplacians)])
    is_right = np.argmax(values, axis=0) == FRAME_COUNT - 1
    methods = "MediaTable", "variance of the Laplacian", f"the same at {THUMBNAIL_SIZE} pixels"
    return Counter(dict(zip(methods, is_right.tolist(), strict=True)), seconds=seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory")
    parser.add_argument("--bursts", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    cv2.setNumThreads(0)
    task = partial(measure_burst, list_picture_paths(arguments.directory), arguments.seed)
    totals = Counter[str]()
    with ThreadPoolExecutor(os.process_cpu_count()) as executor:
        for counts in executor.map(task, range(arguments.bursts)):
            totals.update(counts)
    seconds = totals.pop("seconds") / (FRAME_COUNT * arguments.bursts)
    for method, count in totals.items():
        print_row(method, f"{count:d} of {arguments.bursts}", f"{count / arguments.bursts:.1%}")
    print_row("CPU time to decode and measure a frame", format_milliseconds(seconds))


if __name__ == "__main__":
    main()
