"""Single-core time from file to scores, compared with decoding alone and with other methods.

The floor and the peers decode as MediaTable does: with simplejpeg, fast upsampling, and the largest
reduction that their input allows. The peers compute in float32. `instant` and `paper` project in
float32, and use bytes for the coordinates and the SVM's table.
"""

import argparse
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import cv2
import numpy as np
import onnxruntime
import simplejpeg

from benchmarks.harness import (
    format_milliseconds,
    list_picture_paths,
    make_loop,
    make_scoring_function,
    measure_interleaved,
    print_row,
)
from mediatable.concepts.registry import get_model_path
from mediatable.concepts.serialization import load_model
from mediatable.media.base import InputSpec
from mediatable.media.decode import open_media

type Decoder = Callable[[bytes], np.ndarray]


def make_decoder(paths: list[bytes], input_spec: InputSpec) -> Decoder:
    """Return a function that reads one of `paths` and decodes it at the scale for `input_spec`.

    The scales are found beforehand, so that the function parses no header and checks nothing.
    """
    shapes, colour_space = {}, "RGB" if input_spec.colour else "GRAY"
    for path in paths:
        with open_media(path) as media:
            shapes[path] = media.decode_reduced(input_spec, (media.width, media.height))[0].shape

    def decode_image(path: bytes) -> np.ndarray:
        height, width = shapes[path][:2]
        with open(path, "rb", buffering=0) as file:
            return simplejpeg.decode_jpeg(
                file.read(), colour_space, fastupsample=True, min_height=height, min_width=width
            )

    return decode_image


def make_mobilenet_function(onnx_path: Path, decode_image: Decoder) -> Callable[[bytes], object]:
    """Return a function that runs `onnx_path` on an image after one bilinear resize, uncropped."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(onnx_path, options)
    input_name = session.get_inputs()[0].name
    preprocess = partial(
        cv2.dnn.blobFromImage,
        scalefactor=1 / 58,
        size=(224, 224),
        mean=(124, 116, 104),
    )
    return lambda path: session.run(None, {input_name: preprocess(decode_image(path))})


def make_dense_sift_function(decode_image: Decoder) -> Callable[[bytes], object]:
    """Return a function that computes a dense SIFT histogram of an image.

    It uses the grid of the `paper` recipe: 24-pixel patches with a stride of 6. The codebook is
    random, because its values do not affect the time.
    """
    sift, codebook = cv2.SIFT.create(), np.random.default_rng(0).random((4096, 128), np.float32)
    half_norms, keypoints_by_shape = (codebook**2).sum(axis=1) / 2, {}

    def compute_histogram(path: bytes) -> object:
        grey_image = decode_image(path)[:, :, 0]
        if grey_image.shape not in keypoints_by_shape:
            y_positions, x_positions = (range(12, length - 12, 6) for length in grey_image.shape)
            keypoints_by_shape[grey_image.shape] = [
                cv2.KeyPoint(x, y, 4, 0) for y in y_positions for x in x_positions
            ]
        _, descriptors = sift.compute(grey_image, keypoints_by_shape[grey_image.shape])
        return np.bincount((descriptors @ codebook.T - half_norms).argmax(axis=1), minlength=4096)

    return compute_histogram


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="VOC 2007 test")
    parser.add_argument("camera", type=Path, help="a directory of camera JPEGs")
    parser.add_argument("paper", type=Path, help="a model trained with --recipe paper")
    parser.add_argument("peer", type=Path, help="the file that benchmarks.export_peer wrote")
    arguments = parser.parse_args()
    cv2.setNumThreads(0)
    photo_paths = list_picture_paths(arguments.photos)[:1000]
    score_with_instant = make_scoring_function(get_model_path("instant"))
    input_spec = load_model(get_model_path("instant")).input_spec
    functions = {
        "floor": make_decoder(photo_paths, input_spec),
        "paper": make_scoring_function(arguments.paper),
        "instant": score_with_instant,
        "MobileNetV4-small": make_mobilenet_function(
            arguments.peer, make_decoder(photo_paths, InputSpec(224))
        ),
    }
    tasks = {label: make_loop(function, photo_paths) for label, function in functions.items()}
    decode_grey = make_decoder(photo_paths[::25], InputSpec(500, colour=False))
    tasks["dense SIFT"] = make_loop(make_dense_sift_function(decode_grey), photo_paths[::25])
    measure_interleaved(tasks, 1)
    durations = {
        label: seconds / len(photo_paths)
        for label, seconds in measure_interleaved(tasks, 5).items()
    }
    durations["dense SIFT"] *= 25
    for label, seconds in durations.items():
        print_row(
            label,
            format_milliseconds(seconds),
            f"{seconds / durations['floor']:.2f}× floor",
            f"{seconds / durations['instant']:.2f}× instant",
        )

    camera_paths = list_picture_paths(arguments.camera)
    durations = measure_interleaved(
        {
            "reduced decode": make_loop(make_decoder(camera_paths, input_spec), camera_paths),
            "instant": make_loop(score_with_instant, camera_paths),
        },
        15,
    )
    for label, seconds in durations.items():
        print_row(
            f"camera JPEGs, {label}",
            format_milliseconds(seconds / len(camera_paths)),
            f"{seconds / durations['reduced decode']:.2f}×",
        )


if __name__ == "__main__":
    main()
