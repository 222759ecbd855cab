"""Embedding XMP leaves a file's pixels alone, and leaves one packet in it."""

import io
import struct

import av
import numpy as np
import pytest
from PIL import Image, ImageSequence

from mediatable.media.initial_xmp import read_initial_xmp
from mediatable.media.xmp import KEYWORDS, Xmp
from mediatable.media.xmp_embedding import EmbeddingError, copy_with_edits, plan_embedding

PIXELS = np.random.default_rng(0).integers(0, 256, (2, 18, 25, 4), np.uint8)


def embed_keywords(data, name, keywords):
    (xmp := Xmp()).add_items(KEYWORDS, keywords)
    source, target = io.BytesIO(data), io.BytesIO()
    copy_with_edits(source, target, plan_embedding(source, name.encode(), xmp), lambda: None)
    return target.getvalue()


def read_keywords(data, path):
    path.write_bytes(data)
    return read_initial_xmp(bytes(path)).get_items(KEYWORDS)


def encode_image(image_format, mode="RGB", frame_count=1, **options):
    first, *others = (Image.fromarray(pixels).convert(mode) for pixels in PIXELS[:frame_count])
    options |= {"save_all": True, "append_images": others} if others else {}
    first.save(buffer := io.BytesIO(), image_format, **options)
    return buffer.getvalue()


def encode_psd():
    header = struct.pack(">4sH6xHIIHH", b"8BPS", 1, 3, 18, 25, 8, 3)
    resource = b"8BIM\x03\xf0\x02ab\0\0\0\0\x01x\0"
    sections = bytes(4) + len(resource).to_bytes(4) + resource + bytes(4)
    return header + sections + bytes(2) + PIXELS[0, :, :, :3].transpose(2, 0, 1).tobytes()


def decode_frames(data):
    image = Image.open(io.BytesIO(data))
    frames = [image] if image.format == "PSD" else ImageSequence.Iterator(image)
    return [frame.convert("RGBA").tobytes() for frame in frames]


IMAGES = {
    "a.jpg": encode_image("JPEG", exif=b"Exif\0\0II*\0\x08\0\0\0\0\0\0\0\0\0") + b"trailer",
    "two images.jpg": encode_image("MPO", frame_count=2),
    "a.png": encode_image("PNG", frame_count=2),
    "a.tif": encode_image("TIFF", frame_count=2),
    "big.tif": encode_image("TIFF", big_tiff=True),
    "lossy.webp": encode_image("WEBP"),
    "lossless.webp": encode_image("WEBP", "RGBA", lossless=True),
    "animated.webp": encode_image("WEBP", frame_count=2),
    "a.gif": encode_image("GIF", frame_count=2),
    "a.psd": encode_psd(),
}


@pytest.mark.parametrize("name", IMAGES)
def test_packet_is_replaced_and_pixels_are_kept(name, tmp_path):
    data = IMAGES[name]
    for keywords in (["first"], ["café", "<odd>"]):
        data = embed_keywords(data, name, keywords)
        assert read_keywords(data, tmp_path / name) == keywords
        assert decode_frames(data) == decode_frames(IMAGES[name])


def test_jpeg_keeps_scan_and_trailer():
    original = IMAGES["a.jpg"]
    assert embed_keywords(original, "a.jpg", ["x"]).endswith(
        original[original.index(b"\xff\xdb") :]
    )


def test_removing_packet_after_mpf_index_keeps_second_image():
    segment = b"\xff\xe1\0\x23http://ns.adobe.com/xap/1.0/\0<x/>"
    original = IMAGES["two images.jpg"]
    offset = original.index(b"\xff\xdb")
    data = original[:offset] + segment + original[offset:]
    copy = embed_keywords(data, "a.jpg", ["x"])
    assert b"<x/>" not in copy
    assert len(copy) - copy.index(b"MPF\0") == len(data) - data.index(b"MPF\0")


def test_large_jpeg_packet_becomes_extended_xmp(tmp_path):
    keywords = [f"{index:0200}" for index in range(700)]
    data = embed_keywords(IMAGES["a.jpg"], "a.jpg", keywords)
    assert data.count(b"http://ns.adobe.com/xmp/extension/\0") == 3
    assert read_keywords(data, tmp_path / "a.jpg") == keywords
    assert read_keywords(embed_keywords(data, "a.jpg", ["x"]), tmp_path / "a.jpg") == ["x"]


@pytest.mark.parametrize(
    ("name", "flags"),
    [("a.mp4", "faststart"), ("a.mov", "faststart"), ("a.mov", "0"), ("a.mp4", "0")],
)
def test_video_keeps_its_packets(name, flags, tmp_path):
    def read_packets(data):
        with av.open(io.BytesIO(data)) as container:
            return [bytes(packet) for packet in container.demux() if packet.size]

    with av.open(path := tmp_path / name, "w", options={"movflags": flags}) as container:
        stream = container.add_stream("mpeg4", 5, width=32, height=32)
        for pixels in PIXELS:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgba")))
        container.mux(stream.encode())
    data = original = path.read_bytes()
    for keywords in (["first"], ["second"]):
        data = embed_keywords(data, name, keywords)
        assert read_keywords(data, path) == keywords
        assert read_packets(data) == read_packets(original) != []


@pytest.mark.parametrize("name", ["a.nef", "a.bmp", "a.avif"])
def test_other_formats_take_no_packet(name):
    data = encode_image({"a.nef": "TIFF", "a.bmp": "BMP", "a.avif": "AVIF"}[name])
    assert plan_embedding(io.BytesIO(data), name.encode(), Xmp()) is None


@pytest.mark.parametrize("name", IMAGES)
def test_damaged_file_raises_only_embedding_error(name):
    original, error_count = IMAGES[name], 0
    for index in range(16, 120):
        for data in (original[:index], original[:index] + b"\xff" + original[index + 1 :]):
            try:
                embed_keywords(data, name, ["x"])
            except EmbeddingError:
                error_count += 1
    assert error_count > 0
