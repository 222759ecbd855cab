"""Opening a file with the decoder that matches its content."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import BinaryIO

from PIL import Image

from mediatable.errors import DecodeError, format_error
from mediatable.media.array_formats import BmpFile, Jpeg2000File, JpegXlFile, NetpbmFile
from mediatable.media.base import (
    TOO_MANY_PIXELS_MESSAGE,
    TRUNCATED_MESSAGE,
    MediaFile,
    UnsupportedFormatError,
)
from mediatable.media.cicp_formats import AvifFile, HeifFile, PngFile
from mediatable.media.formats import (
    RAW_EXTENSIONS,
    VIDEO_EXTENSIONS,
    get_extension,
    identify_format,
)
from mediatable.media.jpeg import JpegFile
from mediatable.media.psd import PsdFile
from mediatable.media.still import StillImageFile, open_image
from mediatable.media.tiff import open_tiff

MAX_BYTES = 4 << 30
SMALL_FILE_BYTES = 256 << 10
MAX_IN_MEMORY_BYTES = 64 << 20
READ_BUFFER_BYTES = 16 << 10
MAGIC_BYTE_COUNT = 32

type Decoder = Callable[[BinaryIO, int], MediaFile]


def _open_with_pillow(pillow_format: str, file: BinaryIO, size: int) -> MediaFile:
    return StillImageFile(file, size, open_image(file, pillow_format))


def _open_netpbm(file: BinaryIO, size: int) -> MediaFile:
    image = open_image(file, "PPM")
    codec_name = image.tile[0].codec_name
    needs_scaling = codec_name == "ppm" or (codec_name == "raw" and image.mode == "I")
    return (NetpbmFile if needs_scaling else StillImageFile)(file, size, image)


STILL_DECODERS: dict[str | None, tuple[Decoder, ...]] = {
    "JPEG": (JpegFile,),
    "PNG": (PngFile,),
    "GIF": (partial(_open_with_pillow, "GIF"),),
    "WEBP": (partial(_open_with_pillow, "WEBP"),),
    "TIFF": (open_tiff,),
    "HEIF": (AvifFile, HeifFile),
    "JPEGXL": (JpegXlFile,),
    "JPEGXL_CODESTREAM": (JpegXlFile,),
    "JPEG2000": (Jpeg2000File,),
    "PSD": (PsdFile,),
    "BMP": (partial(_open_with_pillow, "BMP"), BmpFile),
    "NETPBM": (_open_netpbm,),
}
"""The decoders to try for each result of `identify_format`."""


def _open_raw(file: BinaryIO, size: int) -> MediaFile:
    from mediatable.media.raw import RawFile

    return RawFile(file, size)


def _open_video(file: BinaryIO, size: int) -> MediaFile:
    from mediatable.media.video import VideoFile

    return VideoFile(file, size)


def open_by_content(file: BinaryIO, size: int, suffix: bytes) -> MediaFile:
    """Open `file` with the first decoder that accepts it, or raise DecodeError.

    `suffix` only orders the decoders, except that a TGA file has no other signature.
    """
    magic_bytes = file.read(MAGIC_BYTE_COUNT)
    file.seek(0)
    format_name = identify_format(magic_bytes)
    still_decoders = STILL_DECODERS.get(format_name, ())
    if suffix == b".tga":
        still_decoders += (partial(_open_with_pillow, "TGA"),)
    # Most RAW files are TIFFs, of which Pillow would show only a thumbnail.
    may_be_raw = magic_bytes[:2] in (b"II", b"MM") and suffix not in (b".tif", b".tiff")
    if suffix in VIDEO_EXTENSIONS:
        decoders = [_open_video, *still_decoders] if size <= MAX_BYTES else [_open_video]
    elif size > MAX_BYTES:
        raise DecodeError("Larger than 4 GB")
    else:
        decoders = (
            [_open_raw, *still_decoders]
            if may_be_raw or suffix in RAW_EXTENSIONS
            else [*still_decoders, _open_raw, _open_video]
        )
    for decoder in decoders:
        with suppress(UnsupportedFormatError):
            return decoder(file, size)
        file.seek(0)
    is_known_format = format_name or magic_bytes[4:8] == b"ftyp"
    raise DecodeError(TRUNCATED_MESSAGE if is_known_format else "Not a picture in a known format")


@contextmanager
def open_media(path: bytes, read_whole: bool = True) -> Iterator[MediaFile]:
    """Open the picture or video at `path`. Any error in the block is raised as `DecodeError`.

    With `read_whole`, a picture is read once, for both decoding and hashing. Without it, only the
    parts that are asked for are read.
    """
    try:
        with io.FileIO(path) as unbuffered_file:
            file_stat = os.fstat(unbuffered_file.fileno())
            if not (size := file_stat.st_size):
                raise DecodeError("The file is empty")
            # One read instead of many, because each must reacquire the GIL.
            is_video = (suffix := get_extension(path)) in VIDEO_EXTENSIONS
            limit = MAX_IN_MEMORY_BYTES if read_whole and not is_video else SMALL_FILE_BYTES
            file: BinaryIO = (
                io.BytesIO(unbuffered_file.read(size))
                if size <= limit
                else io.BufferedReader(unbuffered_file, READ_BUFFER_BYTES)
            )
            with closing(open_by_content(file, size, suffix)) as media:
                media.path, media.modified = path, file_stat.st_mtime_ns
                yield media
    except DecodeError:
        raise
    except Image.DecompressionBombError as error:
        raise DecodeError(TOO_MANY_PIXELS_MESSAGE) from error
    except Exception as error:  # Decoders raise many exception types.
        reason = format_error(error)
        is_truncated = isinstance(error, EOFError) or any(
            marker in reason.lower() for marker in ("truncated", "end of file", "decoder error")
        )
        raise DecodeError(TRUNCATED_MESSAGE if is_truncated else reason) from error
