"""Camera RAW files, decoded from their embedded preview if that is large enough."""

import io
from contextlib import suppress
from typing import Any, BinaryIO

import cv2
import numpy as np
import rawpy as untyped_rawpy

from mediatable.errors import DecodeError
from mediatable.media.base import (
    TRUNCATED_MESSAGE,
    InputSpec,
    MediaFile,
    UnsupportedFormatError,
    pixel_budget,
)
from mediatable.media.jpeg import JpegFile
from mediatable.media.preview import DECODED_PREVIEW_PIXELS, crop_to_aspect_ratio
from mediatable.media.resample import apply_orientation, downsample_by_two, resize
from mediatable.media.still import StillImageFile, open_image
from mediatable.utils.arrays import Pixels

rawpy: Any = untyped_rawpy

ORIENTATIONS = {0: 1, 1: 2, 2: 4, 3: 3, 4: 5, 5: 8, 6: 6, 7: 7}
"""The EXIF orientation for each LibRaw flip value."""
SUFFICIENT_PREVIEW_PIXELS = 1024
"""A preview with this longer side is used even for larger requests: demosaicing takes seconds."""


class RawFile(MediaFile):
    """A RAW `file` of `size` bytes. Raises UnsupportedFormatError if LibRaw cannot open it."""

    def __init__(self, file: BinaryIO, size: int) -> None:
        try:
            self._raw = rawpy.RawPy()
            # Given a path, which it takes only as UTF-8, LibRaw reads just what it needs.
            name = getattr(file, "name", None)
            if name and (path := name.decode(errors="replace")).encode() == name:
                self._raw.open_file(path)
            else:
                self._raw.open_buffer(file)
        except rawpy.LibRawError as error:
            raise UnsupportedFormatError from error
        self._preview = self._open_preview()
        self.embedded_orientation = ORIENTATIONS.get(self._raw.sizes.flip, 1)
        super().__init__(file, size, self._raw.sizes.width, self._raw.sizes.height)

    def _open_preview(self) -> StillImageFile | None:
        # rawpy raises NotImplementedError for H.265 and JPEG XL previews.
        with suppress(rawpy.LibRawError, UnsupportedFormatError, NotImplementedError):
            thumbnail = self._raw.extract_thumb()
            preview: StillImageFile
            if thumbnail.format == rawpy.ThumbFormat.JPEG:
                preview = JpegFile(io.BytesIO(thumbnail.data), len(thumbnail.data))
            else:
                file = io.BytesIO(cv2.imencode(".bmp", thumbnail.data[..., ::-1])[1].tobytes())
                preview = StillImageFile(file, thumbnail.data.size, open_image(file, "BMP"))
            preview.orientation_override = 1  # The RAW file's orientation is applied instead.
            return preview
        return None

    def decode_stored_preview(self) -> Pixels | None:
        """Return the embedded preview, reduced, or None."""
        if not (preview := self._preview):
            return None
        side = min(2 * DECODED_PREVIEW_PIXELS, max(preview.width, preview.height))
        return crop_to_aspect_ratio(
            preview.decode_for_model(InputSpec(side)), self.width / self.height
        )

    def decode_for_model(self, input_spec: InputSpec) -> Pixels:
        """Decode to `input_spec` from the preview if it is large enough, or else by demosaicing."""
        preview = self._preview
        if preview and max(preview.width, preview.height) >= min(
            input_spec.side, SUFFICIENT_PREVIEW_PIXELS
        ):
            size_pixels = min(input_spec.side, max(preview.width, preview.height))
            with suppress(DecodeError, OSError):
                pixels = preview.decode_for_model(input_spec._replace(side=size_pixels))
                if not preview.is_incomplete:
                    return apply_orientation(pixels, self.get_orientation())
        use_half_size = 2 * input_spec.side <= max(self.width, self.height)
        with pixel_budget.reserve(2 * self.width * self.height):
            try:
                pixels = self._raw.postprocess(
                    half_size=use_half_size, use_camera_wb=True, user_flip=0
                )
            except rawpy.LibRawError as error:
                raise DecodeError(TRUNCATED_MESSAGE) from error
            scale = input_spec.side / max(pixels.shape[:2])
            pixels = resize(
                pixels,
                (max(1, round(pixels.shape[1] * scale)), max(1, round(pixels.shape[0] * scale))),
            )
        if not input_spec.colour or pixels.shape[2:] != (3,):
            pixels = pixels.reshape(*pixels.shape[:2], -1).mean(axis=2).astype(np.uint8)
            pixels = np.dstack([pixels] * 3) if input_spec.colour else pixels
        return apply_orientation(
            downsample_by_two(pixels) if input_spec.halved else pixels, self.get_orientation()
        )

    def close(self) -> None:
        """Release LibRaw's buffers."""
        self._raw.close()
