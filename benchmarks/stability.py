"""Measure the score difference between large photos and their 500-pixel copies."""

import argparse
import os
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

import mediatable
from benchmarks.harness import isolate_user_directories, list_picture_paths, print_row

DOWNSCALE_METHODS = {
    "Lanczos, PNG": (Image.Resampling.LANCZOS, "png", 0),
    "Lanczos, JPEG 90": (Image.Resampling.LANCZOS, "jpg", 90),
    "area, JPEG 95": (Image.Resampling.BOX, "jpg", 95),
    "bicubic, JPEG 75": (Image.Resampling.BICUBIC, "jpg", 75),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    photo_paths = [os.fsdecode(path) for path in list_picture_paths(*parser.parse_args().folders)]
    photo_paths = [path for path in photo_paths if max(Image.open(path).size) >= 1000]
    original_scores = np.array([result.values for result in mediatable.score(photo_paths)])
    with isolate_user_directories() as temporary_directory:
        for label, (resampling, extension, quality) in DOWNSCALE_METHODS.items():
            copy_paths = [
                temporary_directory / f"{index}.{extension}" for index in range(len(photo_paths))
            ]
            for photo_path, copy_path in zip(photo_paths, copy_paths, strict=True):
                image = ImageOps.exif_transpose(Image.open(photo_path)).convert("RGB")
                ImageOps.contain(image, (500, 500), resampling).save(copy_path, quality=quality)
            copy_scores = [result.values for result in mediatable.score(copy_paths)]
            max_differences = np.abs(original_scores - copy_scores).max(axis=1)
            within_tolerance = (
                f"{np.count_nonzero(max_differences <= 0.1)} of {len(max_differences)} within 0.1"
            )
            print_row(
                label,
                f"mean {max_differences.mean():.3f}",
                f"worst {max_differences.max():.3f}",
                within_tolerance,
            )


if __name__ == "__main__":
    main()
