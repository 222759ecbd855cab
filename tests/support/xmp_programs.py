"""XMP as other programs write it, and what they do to a sidecar when they save it.

`benchmarks.sidecars` checks the same round trips against the real Exiv2 and darktable.
"""

import os
import re
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from mediatable.media.bucket_keywords import HIERARCHICAL_KEYWORDS, KEYWORDS
from mediatable.media.xmp import Xmp
from mediatable.media.xmp_rating import RATING


def make_packet(
    keywords: Sequence[str] = (), rating: object = "", title: str = "", toolkit: str = "Other"
) -> bytes:
    (xmp := Xmp()).add_items(KEYWORDS, keywords)
    xmp.set_credits(title, "", "", "")
    if rating:
        xmp.set_value("xmp:Rating", str(rating))
    return xmp.to_bytes().replace(b'meta/"', b'meta/" x:xmptk="%s"' % toolkit.encode(), 1)


def read_xmp(path: Path | str) -> Xmp:
    return Xmp.read(os.fsencode(path))


def write_raw_file(path: Path) -> Path:
    """Write a TIFF, the container of most RAW formats, whose noise depends on `path`'s name."""
    rng = np.random.default_rng(zlib.crc32(path.name.encode()))
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(rng.integers(0, 256, (48, 64, 3), np.uint8)).save(path, "TIFF")
    return path


def save_like_exiv2(data: bytes) -> bytes:
    """Name Exiv2 as the toolkit, and end our namespace with a slash."""
    data = re.sub(rb' x:xmptk="[^"]*"', b"", data).replace(b'xmp:1:"', b'xmp:1:/"')
    return data.replace(b'"adobe:ns:meta/"', b'"adobe:ns:meta/" x:xmptk="XMP Core 4.4.0-Exiv2"', 1)


def save_like_darktable(data: bytes) -> bytes:
    """Split the preferred list at commas, and write it back whole and as all its levels."""
    xmp = Xmp(data)
    items = xmp.get_items(HIERARCHICAL_KEYWORDS) or xmp.get_items(KEYWORDS)
    tags = sorted({part.strip() for item in items for part in item.split(",")})
    xmp.set_items(HIERARCHICAL_KEYWORDS, tags)
    xmp.set_items(KEYWORDS, sorted({level for tag in tags for level in tag.split("|")}))
    return save_like_exiv2(xmp.to_bytes())


def import_like_darktable(data: bytes) -> bytes:
    """Return the `a.NEF.xmp` that darktable makes of both lists of an `a.xmp`."""
    source, xmp = Xmp(data), Xmp()
    xmp.set_value("darktable:xmp_version", "5")
    for name in (KEYWORDS, HIERARCHICAL_KEYWORDS):
        assert all(f">{item}</rdf:li>\n".encode() in data for item in source.get_items(name))
        xmp.add_items(HIERARCHICAL_KEYWORDS, source.get_items(name))
    return save_like_darktable(xmp.to_bytes())


def save_like_digikam(data: bytes) -> bytes:
    """Write the preferred list's tags to all lists. This follows digiKam's default settings."""
    xmp = Xmp(data)
    items = xmp.get_items("digiKam:TagsList") or [
        item.replace("|", "/") for item in xmp.get_items(HIERARCHICAL_KEYWORDS)
    ]
    tags = items or xmp.get_items(KEYWORDS)
    for name in ("digiKam:TagsList", "MicrosoftPhoto:LastKeywordXMP"):
        xmp.set_items(name, tags)
    for name in (HIERARCHICAL_KEYWORDS, "mediapro:CatalogSets"):
        xmp.set_items(name, [tag.replace("/", "|") for tag in tags])
    xmp.set_items(KEYWORDS, sorted({tag.rpartition("/")[2] for tag in tags}))
    return save_like_exiv2(xmp.to_bytes())


def rate_in_other_program(path, rating):
    (xmp := read_xmp(path)).set_value(RATING, str(rating))
    modified = path.stat().st_mtime_ns + 10**9
    path.write_bytes(save_like_exiv2(xmp.to_bytes()))
    os.utime(path, ns=(modified, modified))
