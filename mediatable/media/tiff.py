"""TIFF files: through Pillow, or through tifffile if Pillow lacks or misreads their layout."""

from contextlib import suppress
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL.ExifTags import Base as Tag
from PIL.ImageFile import ImageFile

from mediatable.media.array_formats import DECODER_ERRORS, ArrayImageFile
from mediatable.media.base import MediaFile, UnsupportedFormatError
from mediatable.media.cicp import MAX_UINT16
from mediatable.media.samples import SampleFormat
from mediatable.media.still import StillImageFile, open_image, read_orientation

WHITE_IS_ZERO, BLACK_IS_ZERO, RGB, PALETTE, SEPARATED, YCBCR, CIELAB = 0, 1, 2, 3, 5, 6, 8
MODES_BY_PHOTOMETRIC: dict[int, str] = {
    WHITE_IS_ZERO: "L",
    BLACK_IS_ZERO: "L",
    RGB: "RGB",
    PALETTE: "RGB",
    SEPARATED: "CMYK",
    CIELAB: "LAB",
}
"""The colour filter array and linear raw of RAW files are left to LibRaw."""
SEPARATE_PLANES = 2
ASSOCIATED_ALPHA, UNASSOCIATED_ALPHA = 1, 2


def open_tiff(file: BinaryIO, size: int) -> MediaFile:
    """Open the TIFF `file` of `size` bytes. Raises UnsupportedFormatError for a RAW file."""
    image = None
    with suppress(UnsupportedFormatError):
        image = open_image(file, "TIFF")
    if image is None:
        return ArrayTiffFile(file, size)
    if Tag.DNGVersion in (tags := getattr(image, "tag_v2", {})):  # Pillow decodes its thumbnail.
        raise UnsupportedFormatError
    return ArrayTiffFile(file, size) if _is_misread(tags) else TiffFile(file, size, image)


def _is_misread(tags: Any) -> bool:
    """Return whether Pillow, having opened a file with `tags`, decodes it wrongly or not at all."""
    photometric = tags.get(Tag.PhotometricInterpretation)
    bit_depth = max(tags.get(Tag.BitsPerSample, (1,)))
    is_planar = tags.get(Tag.PlanarConfiguration) == SEPARATE_PLANES
    return photometric in MODES_BY_PHOTOMETRIC and (
        bit_depth > 16
        or (bit_depth > 8 and (is_planar or photometric == WHITE_IS_ZERO))
        or (is_planar and Tag.ExtraSamples in tags)
    )


class TiffFile(StillImageFile):
    """A TIFF `file` of `size` bytes, which Pillow has opened as `image` and turns upright."""

    def __init__(self, file: BinaryIO, size: int, image: ImageFile) -> None:
        super().__init__(file, size, image)
        self.applied_orientation = read_orientation(image)

    def get_embedded_orientation(self) -> int:
        """Return the orientation in the header, which Pillow deletes when it decodes."""
        return self.applied_orientation


class ArrayTiffFile(ArrayImageFile):
    """A TIFF `file` of `size` bytes with any sample type and any number of channels."""

    def __init__(self, file: BinaryIO, size: int) -> None:
        import tifffile  # Slow to import, and seldom needed.

        file.seek(0)
        try:  # Without `name`, tifffile takes the file's own, and fails on bytes.
            self._page = page = tifffile.TiffFile(file, name="image.tif").pages.first
        except DECODER_ERRORS as error:
            raise UnsupportedFormatError from error
        is_jpeg = page.photometric == YCBCR and page.compression == tifffile.COMPRESSION.JPEG
        mode = "RGB" if is_jpeg else MODES_BY_PHOTOMETRIC.get(page.photometric)
        if not mode or page.dtype is None or Tag.DNGVersion in page.tags or not page.size:
            raise UnsupportedFormatError
        alpha_type = next(iter(page.extrasamples), None)
        has_alpha = alpha_type in (ASSOCIATED_ALPHA, UNASSOCIATED_ALPHA) and mode in ("L", "RGB")
        max_level = 0
        if page.photometric == PALETTE:
            has_alpha, max_level = False, MAX_UINT16
        elif page.dtype.kind in "bu" and page.bitspersample not in (16, 32, 64):
            max_level = 2**page.bitspersample - 1
        sample_format = SampleFormat(
            mode + "A" * has_alpha,
            max_level,
            icc_profile=page.iccprofile,
            is_premultiplied=has_alpha and alpha_type == ASSOCIATED_ALPHA,
            is_inverted=page.photometric == WHITE_IS_ZERO,
        )
        shape = page.imagelength, page.imagewidth, page.samplesperpixel * page.imagedepth
        super().__init__(file, size, shape, page.dtype, sample_format)
        if (orientation := page.tags.valueof(Tag.Orientation)) in range(1, 9):
            self.embedded_orientation = int(orientation)

    def _decode_samples(self, min_size: tuple[int, int]) -> NDArray[Any]:
        page = self._page
        # The axes are plane, depth, row, column and interleaved channel.
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
        planes = planes.view(np.uint8) if planes.dtype == bool else planes
        samples = planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, -1)
        if page.photometric == PALETTE and page.colormap is not None:
            return page.colormap.T.take(samples[..., 0], axis=0)
        if page.photometric == CIELAB and samples.dtype.kind == "u":  # a* and b* are signed.
            samples[..., 1:3] ^= 1 << (page.bitspersample - 1)
        return samples
