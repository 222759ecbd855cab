"""Single-core time from file to scores for `sharp` and `text`, compared with PyTorch."""

import argparse
import os
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import cv2
import timm
import torch
from PIL import Image
from transformers import AutoImageProcessor, SiglipVisionModel

import mediatable
from benchmarks.harness import (
    format_milliseconds,
    list_picture_paths,
    make_loop,
    make_scoring_function,
    measure_interleaved,
    print_row,
)
from mediatable.concepts.registry import get_model_path
from mediatable.concepts.weights import MOBILENET, SIGLIP


def make_mobilenet_function(size_pixels: int):
    network = timm.create_model(f"hf-hub:{MOBILENET.repository}", pretrained=True, num_classes=20)
    data_config = timm.data.resolve_model_data_config(network.eval())
    preprocess = timm.data.create_transform(
        **data_config | {"input_size": (3, size_pixels, size_pixels)}
    )
    return lambda path: network(preprocess(Image.open(path).convert("RGB"))[None])


def make_siglip_function():
    network = SiglipVisionModel.from_pretrained(SIGLIP.repository)
    preprocess = AutoImageProcessor.from_pretrained(SIGLIP.repository)
    return lambda path: network(**preprocess(Image.open(path).convert("RGB"), return_tensors="pt"))


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="VOC 2007 test")
    photo_paths = list_picture_paths(parser.parse_args().photos)
    cv2.setNumThreads(0)
    torch.set_num_threads(1)
    for model_name, photo_count, baselines in (
        (
            "sharp",
            200,
            {
                "timm at its usual 224": make_mobilenet_function(224),
                "timm at 336": make_mobilenet_function(336),
            },
        ),
        ("text", 8, {"transformers": make_siglip_function()}),
    ):
        mediatable.download(model_name)
        functions = {model_name: make_scoring_function(get_model_path(model_name)), **baselines}
        tasks = {
            label: make_loop(function, photo_paths[:photo_count])
            for label, function in functions.items()
        }
        measure_interleaved(tasks, 1)
        durations = measure_interleaved(tasks, 5)
        for label, seconds in durations.items():
            print_row(
                label,
                format_milliseconds(seconds / photo_count),
                f"{seconds / durations[model_name]:.2f}× {model_name}",
            )


if __name__ == "__main__":
    main()
