"""The merged image of a Photoshop document (PSD or PSB). Layers are skipped without being read."""

import os
import struct
from typing import Any, BinaryIO

import cv2
import imagecodecs
import numpy as np
from numpy.typing import NDArray

from mediatable.errors import DecodeError
from mediatable.media.array_formats import ArrayImageFile, unpack_big_endian
from mediatable.media.base import TRUNCATED_MESSAGE, UnsupportedFormatError
from mediatable.media.cicp import LINEAR_TRANSFER, SRGB_ENCODING, ColourEncoding
from mediatable.media.samples import SampleFormat

HEADER = struct.Struct(">4sH6xHIIHH")
BITMAP, INDEXED = 0, 2
MODES = {BITMAP: "L", 1: "L", INDEXED: "RGB", 3: "RGB", 4: "CMYK", 7: "L", 8: "L", 9: "LAB"}
"""The channels that are shown in each colour mode. Alpha is not: the merged image is on white."""
DTYPES_BY_DEPTH = {1: np.uint8, 8: np.uint8, 16: np.uint16, 32: np.float32}
ICC_PROFILE_RESOURCE, VERSION_INFO_RESOURCE = 1039, 1057
UNCOMPRESSED, PACKBITS = 0, 1
MAX_RESOURCE_COUNT = 10_000
NO_MERGED_IMAGE_MESSAGE = "It has only layers: save it with Photoshop's Maximize Compatibility"


class PsdFile(ArrayImageFile):
    """A Photoshop `file` of `size` bytes."""

    def __init__(self, file: BinaryIO, size: int) -> None:
        self.file, self.size = file, size
        header = HEADER.unpack(self._read_bytes(HEADER.size))
        _, self._version, self._channel_count, height, width, self._depth, colour_mode = header
        if colour_mode not in MODES or self._depth not in DTYPES_BY_DEPTH or not width * height:
            raise UnsupportedFormatError
        mode = MODES[colour_mode]
        self._plane_count = 1 if colour_mode == INDEXED else len(mode)
        colour_data = self._read_bytes(self._read_integer(4))
        self._palette = colour_data if colour_mode == INDEXED else b""
        resources = self._read_resources()
        if resources.get(VERSION_INFO_RESOURCE, b"")[4:5] == b"\0":
            raise DecodeError(NO_MERGED_IMAGE_MESSAGE)
        self._image_offset = self._read_integer(4 * self._version) + file.tell()
        sample_format = SampleFormat(
            mode,
            encoding=ColourEncoding(transfer=LINEAR_TRANSFER)
            if self._depth == 32
            else SRGB_ENCODING,
            icc_profile=resources.get(ICC_PROFILE_RESOURCE),
        )
        dtype = np.dtype(DTYPES_BY_DEPTH[self._depth])
        super().__init__(file, size, (height, width, len(mode)), dtype, sample_format)

    def _read_bytes(self, byte_count: int) -> bytes:
        if self.file.tell() + byte_count > self.size:
            raise DecodeError(TRUNCATED_MESSAGE)
        return self.file.read(byte_count)

    def _read_integer(self, byte_count: int) -> int:
        return int.from_bytes(self._read_bytes(byte_count))

    def _read_resources(self) -> dict[int, bytes]:
        """Return the resources that decoding needs by their id, and move past their section."""
        end_offset, resources = self._read_integer(4) + self.file.tell(), {}
        for _ in range(MAX_RESOURCE_COUNT):
            if self.file.tell() + 12 > end_offset:
                break
            resource_id, name_length = struct.unpack(">4xHB", self._read_bytes(7))
            self.file.seek(name_length | 1, os.SEEK_CUR)  # Names and data have even lengths.
            byte_count = self._read_integer(4)
            next_offset = self.file.tell() + byte_count + byte_count % 2
            if resource_id in (ICC_PROFILE_RESOURCE, VERSION_INFO_RESOURCE):
                resources[resource_id] = self._read_bytes(byte_count)
            self.file.seek(next_offset)
        self.file.seek(end_offset)
        return resources

    def _decode_samples(self, min_size: tuple[int, int]) -> NDArray[Any]:
        row_count, row_bytes = self._plane_count * self.height, -(-self.width * self._depth // 8)
        self.file.seek(self._image_offset)
        if (compression := self._read_integer(2)) == UNCOMPRESSED:
            data = self._read_bytes(row_count * row_bytes)
        elif compression == PACKBITS:
            length_bytes = 2 * self._version
            table = self._read_bytes(self._channel_count * self.height * length_bytes)
            packed_size = int(np.frombuffer(table, f">u{length_bytes}")[:row_count].sum())
            data = bytes(
                imagecodecs.packbits_decode(
                    self._read_bytes(packed_size), out=row_count * row_bytes
                )
            )
        else:
            raise DecodeError(f"Unsupported PSD compression: {compression}")
        shape = self._plane_count, self.height, row_bytes // self._dtype.itemsize
        planes = unpack_big_endian(data, shape, self._dtype)
        if self._depth == 1:  # A set bit is black.
            return np.asarray(255 * np.unpackbits(~planes[0], axis=1, count=self.width))
        if self._palette:
            colours = np.frombuffer(self._palette, np.uint8).reshape(3, -1).T
            return np.asarray(colours.take(planes[0], axis=0))
        if self._sample_format.mode == "CMYK":  # 0 is full ink.
            planes = ~planes
        return np.asarray(cv2.merge(list(planes)))
