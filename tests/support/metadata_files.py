"""Builders of files that hold metadata, and of the blocks in them."""

import io
import os
import struct
import time
import zlib
from contextlib import contextmanager

from PIL import Image

from mediatable.media.metadata import read_file_metadata
from mediatable.utils.cell_formats import timestamp_to_datetime

MAKE, MODEL, DATE_ORIGINAL, DATE_DIGITIZED, MAKER_NOTE = 0x010F, 0x0110, 0x9003, 0x9004, 0x927C
XMP_NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "aux": "http://ns.adobe.com/exif/1.0/aux/",
    "tiff": "http://ns.adobe.com/tiff/1.0/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "MicrosoftPhoto": "http://ns.microsoft.com/photo/1.0/",
}
XMP_UUID = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")
SECONDS_FROM_1904_TO_1970 = 2_082_844_800


def read_content(directory, content, name="a.jpg"):
    """Write `content` to the file `name`, and return its metadata."""
    (directory / name).write_bytes(content)
    return read_file_metadata(os.fsencode(directory / name))


def format_taken(metadata):
    """Format the date of `metadata` to its precision. No date gives an empty string."""
    if not metadata.taken_precision:
        return ""
    length = (4, 7, 10, 19)[metadata.taken_precision - 1]
    return str(timestamp_to_datetime(metadata.taken))[:length]


@contextmanager
def use_time_zone(monkeypatch, name):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", name)
        time.tzset()
        yield
    time.tzset()


def make_xmp(**properties):
    """Return a packet with `properties`, named as `prefix_name`. A list becomes an rdf:Bag."""
    attributes = "".join(f' xmlns:{prefix}="{uri}"' for prefix, uri in XMP_NAMESPACES.items())
    simple = elements = ""
    for key, value in properties.items():
        name = key.replace("_", ":")
        if isinstance(value, list):
            items = "".join(f"<rdf:li>{item}</rdf:li>" for item in value)
            elements += f"<{name}><rdf:Bag>{items}</rdf:Bag></{name}>"
        else:
            simple += f' {name}="{value}"'
    return (
        f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF{attributes}>'
        f'<rdf:Description rdf:about=""{simple}>{elements}</rdf:Description></rdf:RDF></x:xmpmeta>'
    ).encode()


def make_exif(main=(), details=(), gps=()):
    """Return EXIF, with JPEG's prefix, that has these tags in each of its three directories."""
    exif = Image.Exif()
    exif.update(main)
    exif.get_ifd(0x8769).update(details)
    exif.get_ifd(0x8825).update(gps)
    return exif.tobytes()


def make_tiff(main=(), details=(), gps=()):
    return make_exif(main, details, gps)[6:]


def make_iptc(*datasets):
    return b"".join(
        struct.pack(">BBBH", 28, 2, number, len(text)) + text for number, text in datasets
    )


def make_resource(identifier, body):
    return struct.pack(">4sHxxI", b"8BIM", identifier, len(body)) + body + bytes(len(body) % 2)


def make_segment(marker, body):
    return struct.pack(">BBH", 255, marker, len(body) + 2) + body


def encode_image(image_format, **options):
    buffer = io.BytesIO()
    Image.new("RGB", (16, 16), "teal").save(buffer, image_format, **options)
    return buffer.getvalue()


def make_jpeg(exif=b"", xmp=b"", iptc=b"", segments=b""):
    if exif:
        segments += make_segment(0xE1, exif)
    if xmp:
        segments += make_segment(0xE1, b"http://ns.adobe.com/xap/1.0/\0" + xmp)
    if iptc:
        segments += make_segment(0xED, b"Photoshop 3.0\0" + make_resource(0x0404, iptc))
    return b"\xff\xd8" + segments + encode_image("JPEG")[2:]


def make_png(*chunks):
    """Return a PNG with `chunks`, each a type and a body, after its pixels."""
    png = encode_image("PNG")
    encoded = (
        len(body).to_bytes(4) + name + body + zlib.crc32(name + body).to_bytes(4)
        for name, body in chunks
    )
    return png[:-12] + b"".join(encoded) + png[-12:]


def make_box(box_type, *parts):
    body = b"".join(parts)
    return (len(body) + 8).to_bytes(4) + box_type + body


def make_text_box(box_type, text):
    return make_box(box_type, struct.pack(">HH", len(text), 0x55C4), text)


def make_keys_box(tags):
    """Return a QuickTime `meta` box with the text of each key in `tags`."""
    keys = [make_box(b"mdta", key.encode()) for key in tags]
    items = [
        make_box(index.to_bytes(4), make_box(b"data", (1).to_bytes(4), bytes(4), text.encode()))
        for index, text in enumerate(tags.values(), 1)
    ]
    return make_box(
        b"meta",
        make_box(b"hdlr", bytes(8), b"mdta", bytes(14)),
        make_box(b"keys", len(keys).to_bytes(8), *keys),
        make_box(b"ilst", *items),
    )


def make_movie(*boxes, user_data=(), created=0, brand=b"qt  "):
    """Return a movie whose header has the Unix time `created`, and no tracks."""
    header = make_box(
        b"mvhd", (created and created + SECONDS_FROM_1904_TO_1970).to_bytes(8), bytes(92)
    )
    movie = make_box(b"moov", header, make_box(b"udta", *user_data), *boxes)
    return make_box(b"ftyp", brand, bytes(4)) + make_box(b"mdat", bytes(50_000)) + movie


def make_chunk(chunk_type, *parts):
    body = b"".join(parts)
    return chunk_type + len(body).to_bytes(4, "little") + body + bytes(len(body) % 2)
