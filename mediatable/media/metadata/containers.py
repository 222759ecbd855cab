"""Reading a file's embedded metadata with the parser that matches its content."""

import io
import logging
import re
from contextlib import suppress
from typing import BinaryIO

from mediatable.media.formats import RAW_EXTENSIONS, get_extension
from mediatable.media.metadata.avchd import PACKET_BYTES, SYNC_BYTE, read_transport_stream
from mediatable.media.metadata.ciff import read_ciff
from mediatable.media.metadata.collector import PARSE_ERRORS, Collector, LimitExceededError
from mediatable.media.metadata.dv import DV_HEADER_BYTES, FRAME_START_PATTERN, read_dv
from mediatable.media.metadata.file_bytes import get_file_bytes
from mediatable.media.metadata.iso_media import read_iso_media
from mediatable.media.metadata.raw_files import read_mrw, read_raf, read_tiff
from mediatable.media.metadata.riff import read_riff
from mediatable.media.metadata.stills import read_gif, read_jpeg, read_png, read_psd
from mediatable.media.metadata.video_tags import add_video_tag

logger = logging.getLogger(__name__)

HEADER_BYTES = 1024
BARE_JPEG_PATTERN = re.compile(
    rb"\xff\xd8(?:\xff\xe0\0\x10.{14})?(?:\xff[\xc0\xc2\xc4\xdb\xdd\xfe][^\xff]*+)++\xff\xda",
    re.DOTALL,
)
"""Only JFIF, tables and comments before the first scan, which saves parsing each segment."""
READERS = {
    b"\x89PNG": read_png,
    b"GIF8": read_gif,
    b"8BPS": read_psd,
    b"RIFF": read_riff,
    b"FUJI": read_raf,
    b"\0MRM": read_mrw,
}
FIRST_BOX_TYPES = (b"ftyp", b"moov", b"mdat", b"wide", b"free", b"skip", b"pnot", b"jP  ", b"JXL ")
FFMPEG_FORMATS = {
    b"\x1aE\xdf\xa3": "matroska",
    b"0&\xb2u": "asf",
    b"FLV\x01": "flv",
    b"OggS": "ogg",
    b"\x06\x0e+4": "mxf",
}


def collect_embedded(path: bytes, file: BinaryIO | None) -> Collector:
    """Collect the metadata inside `path`. `file` is `path` if that is open; it keeps its position.

    Raises OSError if the file cannot be read.
    """
    if file is None:
        with io.FileIO(path) as opened_file:
            return collect_embedded(path, opened_file)
    collector, position = Collector(), file.tell()
    try:
        _read_container(collector, path, file)
    except (*PARSE_ERRORS, LimitExceededError) as error:
        logger.debug("Ignoring the rest of the metadata in %r: %r", path, error)
    finally:
        file.seek(position)
    return collector


def _read_container(collector: Collector, path: bytes, file: BinaryIO) -> None:
    data = get_file_bytes(file)
    header = data[:HEADER_BYTES]
    if header.startswith(b"\xff\xd8"):
        if not BARE_JPEG_PATTERN.match(header):
            read_jpeg(collector, data)
    elif header[:4] in READERS:
        READERS[header[:4]](collector, data)
    elif header[4:8] in FIRST_BOX_TYPES:
        read_iso_media(collector, data)
    elif header[6:14] == b"HEAPCCDR":
        read_ciff(collector, data)
    elif header.startswith((b"II", b"MM")):
        read_tiff(collector, data, get_extension(path) in RAW_EXTENSIONS)
    elif FRAME_START_PATTERN.match(header):
        read_dv(collector, data[:DV_HEADER_BYTES])
    elif header[:4] in FFMPEG_FORMATS:
        _read_with_ffmpeg(collector, file, FFMPEG_FORMATS[header[:4]])
    else:
        for prefix_size in (4, 0):
            stride = prefix_size + PACKET_BYTES
            if data[: 3 * stride][prefix_size::stride] == bytes([SYNC_BYTE] * 3):
                read_transport_stream(collector, data, prefix_size)
                break


def _read_with_ffmpeg(collector: Collector, file: BinaryIO, container_format: str) -> None:
    import av

    collector.is_video = True
    file.seek(0)
    options = {"protocol_whitelist": "none", "codec_whitelist": "none", "probesize": "32"}
    with (
        suppress(av.FFmpegError),
        av.open(file, "r", container_format, container_options=options) as container,
    ):
        for key, text in container.metadata.items():
            add_video_tag(collector, key, text)
