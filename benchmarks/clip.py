"""`clip` compared with the published float32 network at batch 8, both on ONNX Runtime.

The float32 graph has the same fused operators and the same decoder, and takes a centre crop.
"""

import argparse
import os
import tempfile
from collections.abc import Callable, Sequence
from itertools import batched
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import cv2
import numpy as np

import mediatable
from benchmarks.caltech import list_caltech_classes
from benchmarks.harness import list_picture_paths, measure_interleaved, print_row
from mediatable.concepts.dual_encoders import ClipModel, resize_to_square
from mediatable.concepts.onnx_session import OnnxSession
from mediatable.concepts.recipes import create_clip_recipe
from mediatable.concepts.weights import CLIP
from mediatable.media.decode import open_media
from mediatable.utils.arrays import Floats, Pixels
from mediatable.vision.nearest import normalize_rows
from tools.export_clip_graphs import export_image_graph

BATCH_SIZE = 8
TIMED_PHOTO_COUNT, ROUND_COUNT = 48, 5
PEER_LABEL = f"float32, batch {BATCH_SIZE}"

type EmbeddingFunction = Callable[[Sequence[bytes]], Floats]


def crop_centre(pixels: Pixels) -> Pixels:
    size = min(pixels.shape[:2])
    top, left = ((length - size) // 2 for length in pixels.shape[:2])
    return resize_to_square(pixels[top : top + size, left : left + size])


def make_embedding_functions(model: ClipModel) -> dict[str, EmbeddingFunction]:
    """Return functions from paths to embeddings, by label."""
    with tempfile.TemporaryDirectory() as directory:
        export_image_graph(Path(directory), optimize=False)
        peer = OnnxSession("clip-picture", CLIP, Path(directory))

    def decode_file(path: bytes) -> Pixels:
        with open_media(path) as media_file:
            return media_file.decode_for_model(model.input_spec)

    def make_function(embed: Callable[[list[Pixels]], object], size: int) -> EmbeddingFunction:
        return lambda paths: np.vstack(
            [embed([*map(decode_file, batch)]) for batch in batched(paths, size, strict=False)]
        )

    return {
        PEER_LABEL: make_function(
            lambda images: normalize_rows(peer(np.stack([*map(crop_centre, images)]))), BATCH_SIZE
        ),
        "clip": make_function(model.compute_batch_features, 1),
        f"clip, batch {BATCH_SIZE}": make_function(model.compute_batch_features, BATCH_SIZE),
    }


def report_speed(model: ClipModel, directory: Path) -> None:
    """Print the single-core time from file to embedding for the photos in `directory`."""
    paths = list_picture_paths(directory)[:TIMED_PHOTO_COUNT]
    functions = make_embedding_functions(model)
    for function in functions.values():
        function(paths[:BATCH_SIZE])
    tasks = {label: lambda embed=embed: embed(paths) for label, embed in functions.items()}
    durations = measure_interleaved(tasks, ROUND_COUNT)
    for label, seconds in durations.items():
        milliseconds, speedup = 1000 * seconds / len(paths), durations[PEER_LABEL] / seconds
        print_row(label, f"{milliseconds:.1f} ms", f"{speedup:.2f}× as fast")


def report_accuracy(model: ClipModel, directory: Path) -> None:
    """Print the accuracy on Caltech-101 in `directory` from the class names alone."""
    classes = list_caltech_classes(directory)
    names = np.array([model.compute_prompt_features(name) for name in classes])
    paths = [path for class_paths in classes.values() for path in class_paths]
    labels = np.repeat(np.arange(len(classes)), [*map(len, classes.values())])
    functions = make_embedding_functions(model)
    for label in ("clip", PEER_LABEL):
        accuracy = np.mean((functions[label](paths) @ names.T).argmax(axis=1) == labels)
        print_row(label, f"{accuracy:.1%} of {len(paths):,}")


def main() -> None:
    reports = {"speed": report_speed, "names": report_accuracy}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measurement", choices=reports)
    parser.add_argument("photos", type=Path, help="VOC 2007 for speed; Caltech-101 for names")
    arguments = parser.parse_args()
    cv2.setNumThreads(0)
    mediatable.download("clip")
    reports[arguments.measurement](create_clip_recipe(), arguments.photos)


if __name__ == "__main__":
    main()
