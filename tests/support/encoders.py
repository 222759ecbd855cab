"""Writers for the formats that no library here writes."""

import struct

import imagecodecs
import numpy as np


def encode_psd(samples, colour_mode=3, version=1, is_packed=True, resources=b"", palette=b""):
    """Return a document whose merged image is `samples`, after a layer section to be skipped."""
    planes = np.atleast_3d(samples).transpose(2, 0, 1).astype(samples.dtype.newbyteorder(">"))
    rows = [row.tobytes() for plane in planes for row in plane]
    if is_packed:
        rows = [imagecodecs.packbits_encode(row) for row in rows]
        rows.insert(0, b"".join(len(row).to_bytes(2 * version) for row in rows))
    fields = version, *planes.shape, 8 * samples.itemsize, colour_mode
    return b"".join(
        [
            struct.pack(">4sH6xHIIHH", b"8BPS", *fields),
            *(len(section).to_bytes(4) + section for section in (palette, resources)),
            (6).to_bytes(4 * version) + b"layers",
            int(is_packed).to_bytes(2),
            *rows,
        ]
    )


def encode_netpbm(pixels, max_level):
    samples = np.rint(pixels / 255 * max_level).astype(">u2" if max_level > 255 else "u1")
    magic = b"P6" if pixels.ndim == 3 else b"P5"
    return b"%s\n%d %d\n%d\n" % (magic, *pixels.shape[1::-1], max_level) + samples.tobytes()
