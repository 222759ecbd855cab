"""Time each format from file to scores against its decoder alone, and time directory listing."""

import argparse
import io
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

import av
import cv2
import imagecodecs
import numpy as np
import rawpy
import tifffile
from PIL import Image, ImageOps

from benchmarks.harness import (
    format_milliseconds,
    isolate_user_directories,
    measure_interleaved,
    print_row,
)
from mediatable.concepts.registry import get_model_path
from mediatable.concepts.serialization import load_model
from mediatable.media.decode import open_media
from mediatable.scoring.messages import ScoreTask
from mediatable.scoring.tasks import score_file
from mediatable.sources.directories import list_pictures
from tests.support.encoders import encode_netpbm, encode_psd

MAX_SIZE_PIXELS = 2000
GENERATED_FORMATS = {
    "progressive.jpg": ("RGB", {"progressive": True}),
    "cmyk.jpg": ("CMYK", {}),
    "grey.jpg": ("L", {}),
    "rgb.png": ("RGB", {}),
    "alpha.png": ("RGBA", {}),
    "palette.png": ("P", {}),
    "photo.webp": ("RGB", {}),
    "photo.gif": ("P", {}),
    "photo.bmp": ("RGB", {}),
    "plain.tif": ("RGB", {}),
    "lzw.tif": ("RGB", {"compression": "tiff_lzw"}),
    "photo.avif": ("RGB", {}),
    "photo.tga": ("RGB", {}),
    "rle.tga": ("RGB", {"compression": "tga_rle"}),
    "photo.ppm": ("RGB", {}),
}
GENERATED_CLIPS = {
    "interlaced.ts": ("mpegts", "mpeg2video", {"flags": "+ildct+ilme"}),
    "clip.mod": ("vob", "mpeg2video", {}),
    "clip.m2v": ("mpeg2video", "mpeg2video", {}),
    "clip.3g2": ("3g2", "mpeg4", {}),
    "hlg.mov": (
        "mov",
        "libx264",
        {"preset": "ultrafast", "color_trc": "arib-std-b67", "color_primaries": "bt2020"},
    ),
}
CLIP_FRAME_COUNT = 250
ROUND_COUNT = 7

type Decoder = Callable[[Path], object]


def decode_with_pillow(path: Path) -> None:
    """Decode `path`; a JPEG at the smallest scale whose longer edge has 500 pixels or more."""
    with Image.open(path) as image:
        image.draft(None, tuple(length * 500 // max(image.size) for length in image.size))
        image.load()


def decode_with_libraw(path: Path) -> None:
    with path.open("rb") as file, rawpy.imread(file) as raw:
        preview = raw.extract_thumb().data
        preview = (
            cv2.imdecode(np.frombuffer(preview, np.uint8), cv2.IMREAD_COLOR)
            if isinstance(preview, bytes)
            else preview
        )
        if max(preview.shape) < 500:
            raw.postprocess(half_size=max(raw.sizes.width, raw.sizes.height) >= 1000)


def decode_with_pyav(path: Path) -> None:
    with av.open(path) as container:
        container.streams.video[0].codec_context.thread_count = 1
        for _ in container.decode(video=0):
            pass


def write_array_formats(pixels: np.ndarray, directory: Path) -> dict[Path, Decoder]:
    """Write `pixels` in the formats that Pillow cannot write, and return each one's decoder."""
    deep_pixels = pixels * np.uint16(257)
    tifffile.imwrite(float_tiff := io.BytesIO(), np.float32(pixels / 255), compression="zlib")
    pq_options = {"bitspersample": 10, "primaries": 9, "transfer": 16, "speed": 10}

    def read_with(decode: Callable[..., object], **options: int) -> Decoder:
        return lambda path: decode(path.read_bytes(), **options)

    files = {
        "photo.jxl": (
            imagecodecs.jpegxl_encode(pixels, 90, effort=3),
            read_with(imagecodecs.jpegxl_decode),
        ),
        "photo.jp2": (
            imagecodecs.jpeg2k_encode(pixels, 45),
            read_with(imagecodecs.jpeg2k_decode, skipres=2),
        ),
        "photo.psd": (encode_psd(pixels), decode_with_pillow),
        "16-bit.ppm": (
            encode_netpbm(pixels, 65535),
            lambda path: cv2.imread(path, cv2.IMREAD_UNCHANGED),
        ),
        "float.tif": (float_tiff.getvalue(), partial(tifffile.imread, maxworkers=1)),
        "pq.avif": (
            imagecodecs.avif_encode(deep_pixels >> 6, 70, **pq_options),
            read_with(imagecodecs.avif_decode),
        ),
    }
    for name, (data, _) in files.items():
        (directory / name).write_bytes(data)
    return {directory / name: decode for name, (_, decode) in files.items()}


def write_clips(pixels: np.ndarray, directory: Path) -> dict[Path, Decoder]:
    """Write each of `GENERATED_CLIPS` as one shot that pans across `pixels`."""
    for name, (container_format, codec, options) in GENERATED_CLIPS.items():
        with av.open(directory / name, "w", container_format) as container:
            stream = container.add_stream(codec, 25, options | {"b": "6M"}, width=720, height=576)
            for left in range(CLIP_FRAME_COUNT):
                frame = av.VideoFrame.from_ndarray(pixels[-576:, left : left + 720])
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
    return {directory / name: decode_with_pyav for name in GENERATED_CLIPS}


def list_with_scandir(directory: str) -> list[str]:
    paths = []
    with os.scandir(directory) as entries:
        for entry in entries:
            if entry.is_dir():
                paths += list_with_scandir(entry.path)
            else:
                paths.append(entry.path)
    return paths


def measure_listing(root_directory: Path) -> None:
    for index in range(100_000):
        if index % 500 == 0:
            (directory := root_directory / str(index)).mkdir(parents=True)
        (directory / f"IMG_{index}.jpg").touch()
    durations = measure_interleaved(
        {
            "baseline": partial(list_with_scandir, str(root_directory)),
            "mediatable": lambda: list(list_pictures([root_directory])),
        },
        9,
    )
    print_row(
        "listing 100,000 files",
        *map(format_milliseconds, durations.values()),
        f"{durations['mediatable'] / durations['baseline']:.2f}×",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path, help="a camera photo, to save in each format")
    parser.add_argument(
        "samples", type=Path, help="a directory with the subdirectories heic, raw and video"
    )
    arguments = parser.parse_args()
    cv2.setNumThreads(0)
    if hasattr(os, "sched_setaffinity"):  # Some decoders start their own threads.
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    model = load_model(get_model_path("instant"))
    with open_media(os.fsencode(arguments.photo)) as media_file:
        predict = partial(model.predict, media_file.decode_for_model(model.input_spec))
    with isolate_user_directories() as temporary_directory:
        photo = ImageOps.contain(Image.open(arguments.photo), (MAX_SIZE_PIXELS, MAX_SIZE_PIXELS))
        decoders_by_path: dict[Path, Decoder] = {
            temporary_directory / name: decode_with_pillow for name in GENERATED_FORMATS
        }
        for name, (mode, options) in GENERATED_FORMATS.items():
            photo.convert(mode).save(temporary_directory / name, **options)
        decoders_by_path |= write_array_formats(np.array(photo), temporary_directory)
        decoders_by_path |= write_clips(np.array(photo), temporary_directory)
        for subdirectory, decode in {
            "heic": decode_with_pillow,
            "raw": decode_with_libraw,
            "video": decode_with_pyav,
        }.items():
            decoders_by_path |= dict.fromkeys(
                sorted((arguments.samples / subdirectory).iterdir()), decode
            )
        for path, decode in decoders_by_path.items():
            score_path = partial(score_file, model, ScoreTask(0, os.fsencode(path), ""))
            assert not score_path().error_message
            durations = measure_interleaved(
                {"decoder": partial(decode, path), "mediatable": score_path}, ROUND_COUNT
            ) | measure_interleaved({"model": predict}, ROUND_COUNT)
            ratio = (
                durations["mediatable"] - (0 if decode is decode_with_pyav else durations["model"])
            ) / durations["decoder"]
            print_row(
                path.name,
                format_milliseconds(durations["decoder"]),
                format_milliseconds(durations["mediatable"]),
                f"{ratio:.2f}×",
            )
        measure_listing(temporary_directory / "tree")


if __name__ == "__main__":
    main()
