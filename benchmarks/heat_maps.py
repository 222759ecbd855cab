"""Prints how often a heat map's peak lies in a VOC box of its class, beside guessing the centre.

A case is a picture and a class that is in it and not only "difficult". There is no tolerance around
the boxes. Choose `--smoothing` on trainval, and report the default on test.
"""

import argparse
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.harness import format_milliseconds, print_row
from mediatable.concepts.dataset import Box, Dataset
from mediatable.concepts.heat_maps import (
    SMOOTHING_BY_METHOD,
    compute_attribution,
    smooth_attribution,
)
from mediatable.concepts.registry import get_model_path
from mediatable.concepts.serialization import load_model
from mediatable.media.decode import open_media
from mediatable.sources.voc import read_voc

CENTRE = (0.5, 0.5)
CENTRE_LABEL = "the centre"


def is_inside_box(point: tuple[float, float], boxes: list[Box]) -> bool:
    x, y = point
    return any(box.left <= x <= box.right and box.top <= y <= box.bottom for box in boxes)


def measure_model(name: str, dataset: Dataset, smoothings: list[float]) -> None:
    """Print a row for the centre, and for the model `name` at each of `smoothings`."""
    model, hits, durations = load_model(get_model_path(name)), defaultdict(list), []
    for path, targets, all_boxes in zip(dataset.paths, dataset.targets, dataset.boxes, strict=True):
        with open_media(path) as media:
            pixels = media.decode_for_model(model.input_spec)
        for concept in np.flatnonzero(targets > 0):
            boxes = [box for box in all_boxes if box.concept == concept]
            concept_index = model.concepts.index(dataset.concepts[concept])
            start_time = time.process_time()
            attribution = compute_attribution(model, pixels, concept_index)
            hits[CENTRE_LABEL].append(is_inside_box(CENTRE, boxes))
            for smoothing in smoothings or [SMOOTHING_BY_METHOD[attribution.method]]:
                peak = smooth_attribution(attribution, pixels.shape, smoothing).peak
                hits[f"{name}, smoothing {smoothing}"].append(is_inside_box(peak, boxes))
            durations.append(time.process_time() - start_time)
    off_centre_mask = ~np.array(hits[CENTRE_LABEL])
    for label, row_hits in hits.items():
        print_row(
            label,
            f"{len(row_hits):,}",
            f"{np.mean(row_hits):.1%}",
            f"{np.mean(row_hits, where=off_centre_mask):.1%}",
            "" if label == CENTRE_LABEL else format_milliseconds(float(np.median(durations))),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voc", type=Path)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--split", default="test")
    parser.add_argument("--count", type=int, default=1000, help="pictures, drawn at random")
    parser.add_argument("--smoothing", type=float, nargs="+", default=[])
    arguments = parser.parse_args()
    dataset = read_voc(arguments.voc, (arguments.split,), with_boxes=True)
    rows = np.random.default_rng(0).permutation(len(dataset.paths))[: arguments.count]
    print_row("peak of", "cases", "in a box", "where the centre misses", "CPU time")
    with threadpool_limits(1):
        for name in arguments.models:
            measure_model(name, dataset.subset(rows.tolist()), arguments.smoothing)


if __name__ == "__main__":
    main()
