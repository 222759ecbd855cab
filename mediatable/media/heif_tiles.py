"""Decoding the HEVC tiles of a HEIF picture with FFmpeg, over twice as fast as libheif does.

This covers what phones write: 8 bits, 4:2:0, as one image or a grid (ISO/IEC 23008-12).
"""

import struct
from functools import cache
from itertools import chain

import av
import cv2
import numpy as np
from numpy.typing import NDArray

from mediatable.media.base import MAX_PIXELS, UnsupportedFormatError
from mediatable.media.heif_items import ItemReader
from mediatable.media.metadata.collector import PARSE_ERRORS, LimitExceededError
from mediatable.media.resample import apply_orientation, resize
from mediatable.utils.arrays import Pixels

BT601_WEIGHTS = 0.299, 0.114
LUMA_WEIGHTS = {
    1: (0.2126, 0.0722),
    2: BT601_WEIGHTS,
    5: BT601_WEIGHTS,
    6: BT601_WEIGHTS,
    9: (0.2627, 0.0593),
}
"""The weights of red and blue for each H.273 matrix code point. 2 means unspecified."""
TRANSFORM_ORIENTATIONS = {b"irot": (1, 8, 3, 6), b"imir": (4, 2)}
"""The EXIF orientation that equals each value of a transformative property."""
FULL_COLOUR_RANGE = 2


def decode_tiles(data: bytes, upright_size: tuple[int, int], max_size_pixels: int) -> Pixels:
    """Decode the primary item of `data` to RGB, rotated and mirrored as its properties say.

    `upright_size` is its expected (width, height), and the longer side is reduced to
    `max_size_pixels`. Raises UnsupportedFormatError for another layout, and for any damage.
    """
    try:
        return _decode_primary_item(ItemReader(data), upright_size, max_size_pixels)
    except (*PARSE_ERRORS, LimitExceededError, av.FFmpegError) as error:
        raise UnsupportedFormatError from error


def _decode_primary_item(
    reader: ItemReader, upright_size: tuple[int, int], max_size_pixels: int
) -> Pixels:
    properties_by_item = reader.read_properties()
    properties = properties_by_item[reader.primary_id]
    tile_ids, grid_shape = [reader.primary_id], (1, 1)
    if reader.get_item_type(reader.primary_id) == b"grid":
        grid = reader.read_item(reader.primary_id)
        tile_ids, grid_shape = reader.get_tile_ids(), (grid[2] + 1, grid[3] + 1)
    width, height = struct.unpack(">4xII", dict(properties)[b"ispe"])
    tile_properties = [dict(properties_by_item[tile_id]) for tile_id in tile_ids]
    configuration = tile_properties[0][b"hvcC"]
    if (
        sorted(upright_size) != sorted((width, height))  # It is cropped.
        or len(tile_ids) != grid_shape[0] * grid_shape[1]
        or any(tile[b"hvcC"] != configuration for tile in tile_properties)
    ):
        raise UnsupportedFormatError
    decoder = av.CodecContext.create("hevc", "r")
    decoder.extradata, decoder.thread_count = configuration, 1
    decoder.options = {"err_detect": "explode", "max_pixels": str(MAX_PIXELS // len(tile_ids))}
    packets = chain((av.Packet(reader.read_item(tile_id)) for tile_id in tile_ids), [None])
    frames = [frame for packet in packets for frame in decoder.decode(packet)]
    if len(frames) != len(tile_ids) or any(
        frame.format.name not in ("yuv420p", "yuvj420p") for frame in frames
    ):
        raise UnsupportedFormatError
    scale = min(max_size_pixels / max(width, height), 1)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    pixels = np.asarray(
        cv2.merge(
            [resize(_join_planes(frames, i, grid_shape, (width, height)), size) for i in range(3)]
        ),
        np.uint8,
    )
    matrix_code, is_full_range = frames[0].colorspace, frames[0].color_range == FULL_COLOUR_RANGE
    for box_type, body in (*properties_by_item[tile_ids[0]], *properties):
        if box_type == b"colr" and body.startswith(b"nclx"):
            matrix_code, is_full_range = int.from_bytes(body[8:10]), bool(body[10] & 0x80)
    matrix = _build_matrix(matrix_code, is_full_range)
    pixels = np.asarray(cv2.transform(pixels, matrix), np.uint8)
    for box_type, body in properties:
        if orientations := TRANSFORM_ORIENTATIONS.get(box_type):
            pixels = apply_orientation(pixels, orientations[body[0] % len(orientations)])
    return pixels


def _join_planes(
    frames: list[av.VideoFrame], index: int, grid_shape: tuple[int, int], size: tuple[int, int]
) -> Pixels:
    """Return the plane `index` of the picture of `size` whose tiles are `frames`."""
    tiles = [
        np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:, : plane.width]
        for plane in (frame.planes[index] for frame in frames)
    ]
    row_count, column_count = grid_shape
    joined = np.block([tiles[row * column_count :][:column_count] for row in range(row_count)])
    width, height = (-(-length // 2) for length in size) if index else size
    if joined.shape[0] < height or joined.shape[1] < width:
        raise UnsupportedFormatError
    return np.asarray(joined[:height, :width])


@cache
def _build_matrix(matrix_code: int, is_full_range: bool) -> NDArray[np.float64]:
    """Return the 3x4 affine matrix from 8-bit YCbCr to RGB."""
    red, blue = LUMA_WEIGHTS[matrix_code]
    luma = np.array([red, 1 - red - blue, blue])
    to_ycbcr = np.array(
        [luma, ([0, 0, 1] - luma) / (2 - 2 * blue), ([1, 0, 0] - luma) / (2 - 2 * red)]
    )
    gains = [1, 1, 1] if is_full_range else [255 / 219, 255 / 224, 255 / 224]
    to_rgb = np.linalg.inv(to_ycbcr) * gains
    return np.column_stack([to_rgb, -to_rgb @ [0 if is_full_range else 16, 128, 128]])
