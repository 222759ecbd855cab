"""JPEG files: a fast path for intact ones, and repairs for those that other programs also show."""

import io
from typing import BinaryIO

import numpy as np
import simplejpeg
from PIL import Image

from mediatable.errors import DecodeError
from mediatable.media.base import TRUNCATED_MESSAGE, InputSpec, UnsupportedFormatError
from mediatable.media.jpeg_markers import END_OF_IMAGE, find_end_of_scans, repair_header
from mediatable.media.preview import decode_jpeg_preview
from mediatable.media.samples import convert_image
from mediatable.media.still import StillImageFile, open_image
from mediatable.utils.arrays import Pixels

MAX_MISSING_FRACTION = 0.1
"""The fraction of its rows that an incomplete picture may lack."""
FILL_LEVELS = 127, 128
"""The values of the samples for which libjpeg has no data. Pillow inverts those of CMYK."""
EXIF_PREFIX, ICC_PREFIX = b"Exif\0\0", b"ICC_PROFILE\0"


class JpegFile(StillImageFile):
    """A JPEG `file` of `size` bytes. Raises UnsupportedFormatError if it has no valid frame."""

    def __init__(self, file: BinaryIO, size: int) -> None:
        self._repaired_data = b""
        try:
            image = open_image(file, "JPEG")
        except UnsupportedFormatError:  # Pillow also raises for faults in the metadata.
            file.seek(0)
            self._repaired_data, payloads = repair_header(file.read(size))
            image = open_image(io.BytesIO(self._repaired_data), "JPEG")
            image.info |= _collect_display_metadata(payloads)
        super().__init__(file, size, image)
        self._is_plain = image.mode in ("RGB", "L")

    @property
    def has_repaired_header(self) -> bool:
        """Whether Pillow cannot open the file as it is."""
        return bool(self._repaired_data)

    def decode_reduced(self, input_spec: InputSpec, size: tuple[int, int]) -> tuple[Pixels, bool]:
        """Decode towards `size`; the flag says whether the pixels already meet `input_spec`."""
        scale = input_spec.side / max(self.width, self.height)
        self.file.seek(0)
        data = self._repaired_data or self.file.read(self.size)
        if self._is_plain:
            # The JPEG decoder can do the halving itself, with the same result for less work.
            halved = input_spec.halved and scale == 1
            reduction = _choose_reduction(0.5 if halved else scale)
            try:
                pixels: Pixels = simplejpeg.decode_jpeg(
                    data if data.endswith(END_OF_IMAGE) else data + END_OF_IMAGE,
                    "RGB" if input_spec.colour else "GRAY",
                    fastupsample=True,
                    min_width=-(-self.width // reduction),
                    min_height=-(-self.height // reduction),
                )
                return pixels if input_spec.colour else pixels[:, :, 0], halved
            except ValueError as error:
                image = self._decode_tolerantly(data, size, _is_premature_end(error))
        else:
            image = self._decode_tolerantly(data, size, False)
        return convert_image(image, size, input_spec.colour, self.image.info), False

    def _decode_tolerantly(
        self, data: bytes, size: tuple[int, int], ends_prematurely: bool
    ) -> Image.Image:
        """Decode `data` towards `size` with Pillow, and set `is_incomplete`.

        simplejpeg's lenient mode is no alternative: after a warning it also ignores fatal errors,
        and then returns uninitialized memory.
        """
        try:
            image = _load_reduced(data, size)
        except OSError:  # The end marker is missing, and a trailer may be in its place.
            data = data[: find_end_of_scans(data)] + END_OF_IMAGE
            image = _load_reduced(data, size)
            ends_prematurely = _lacks_scan_data(data, image)
        if ends_prematurely:
            if _count_filled_rows(image) > MAX_MISSING_FRACTION * image.height:
                raise DecodeError(TRUNCATED_MESSAGE)
            self.is_incomplete = True
        return image

    def decode_stored_preview(self) -> Pixels | None:
        """Return the EXIF or MPF preview as stored, or None."""
        return decode_jpeg_preview(self.image, self.file) if self._is_plain else None

    def estimate_pixel_count(self, scale: float) -> int:
        """Return the peak pixel count. A progressive JPEG is buffered whole at any `scale`."""
        is_streamed = self._is_plain and not self.image.info.get("progressive")
        reduction = _choose_reduction(scale) if is_streamed else 1
        return self.width * self.height // reduction**2 + self.size // 4

    def get_embedded_orientation(self) -> int:
        """Return the EXIF orientation, or 1 if it is missing or invalid."""
        if self.image.info.keys().isdisjoint(("exif", "xmp")):
            return 1
        return super().get_embedded_orientation()


def _collect_display_metadata(payloads: list[bytes]) -> dict[str | tuple[int, int], bytes]:
    """Return the EXIF data and ICC profile in the segment `payloads`, as in Pillow's `info`."""
    profile_chunks = sorted(payload for payload in payloads if payload.startswith(ICC_PREFIX))
    return {
        "exif": next((payload for payload in payloads if payload.startswith(EXIF_PREFIX)), b""),
        "icc_profile": b"".join(chunk[len(ICC_PREFIX) + 2 :] for chunk in profile_chunks),
    }


def _choose_reduction(scale: float) -> int:
    """Return the largest of 8, 4, 2 and 1 that `scale` allows: only these have a fast IDCT."""
    return next((reduction for reduction in (8, 4, 2) if reduction * scale <= 1), 1)


def _load_reduced(data: bytes, size: tuple[int, int]) -> Image.Image:
    image = open_image(io.BytesIO(data), "JPEG")
    image.draft(None, size)
    image.load()
    return image


def _is_premature_end(error: ValueError) -> bool:
    return "premature end" in str(error).lower()


def _lacks_scan_data(data: bytes, image: Image.Image) -> bool:
    """Return whether a scan of the JPEG `data`, which was decoded to `image`, is too short."""
    try:
        colour_space = "CMYK" if image.mode == "CMYK" else "GRAY"
        simplejpeg.decode_jpeg(data, colour_space, min_width=1, min_height=1)
    except ValueError as error:
        # libjpeg reports only its first warning, which may be about something else.
        last_pixel = np.asarray(image.getpixel((image.width - 1, image.height - 1)))
        return _is_premature_end(error) or bool(np.isin(last_pixel, FILL_LEVELS).all())
    return False


def _count_filled_rows(image: Image.Image) -> int:
    """Return the number of rows of `image` for which libjpeg had no data."""
    rows = np.asarray(image).reshape(image.height, -1)
    return int(((rows.min(axis=1) >= FILL_LEVELS[0]) & (rows.max(axis=1) <= FILL_LEVELS[1])).sum())
