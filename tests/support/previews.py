"""Camera-like files with embedded previews."""

import io
import struct

from PIL import Image, ImageOps

from tests.support import SAMPLES

LARGE_FILE_BYTES = 600_000


def open_sample(name, size):
    return Image.open(SAMPLES / f"{name}.jpg").convert("RGB").resize(size)


def write_camera_jpeg(path, sample="cat", preview=None, size=(900, 600), orientation=1):
    """Write a large JPEG of `sample` whose EXIF has the image `preview`, or else a padded copy."""
    image, thumbnail = open_sample(sample, size), io.BytesIO()
    (preview or ImageOps.pad(image, (160, 120))).save(thumbnail, "JPEG")
    # A TIFF header, IFD0 with a camera model and the orientation, and IFD1 with the thumbnail.
    first = struct.pack("<HHHI4sHHIII", 2, 0x0110, 2, 4, b"Cam", 0x0112, 3, 1, orientation, 38)
    second = struct.pack("<HHHIIHHIII", 2, 0x0201, 4, 1, 68, 0x0202, 4, 1, thumbnail.tell(), 0)
    image.save(path, exif=b"Exif\0\0II*\0\x08\0\0\0" + first + second + thumbnail.getvalue())
    path.write_bytes(path.read_bytes().ljust(LARGE_FILE_BYTES, b"\0"))
    return path
