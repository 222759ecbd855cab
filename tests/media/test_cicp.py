import os
import struct
import zlib

import av
import imagecodecs
import numpy as np
import pillow_heif
import pytest

from mediatable.media.base import InputSpec
from mediatable.media.cicp import ColourEncoding, convert_encoded_to_srgb
from mediatable.media.decode import open_media
from tests.support.media import decode_path, load_export, load_photo, measure_error

PHOTO = load_photo((192, 128), "coffee")
BT709_TO_BT2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]
BT709_TO_P3 = [[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]]
PQ, HLG, DISPLAY_P3 = ColourEncoding(9, 16), ColourEncoding(9, 18), ColourEncoding(12, 13)


def encode_light(linear, encoding):
    """Return the signal from 0 to 1 for BT.709 light with white at 1, by BT.2100's formulas."""
    if encoding == DISPLAY_P3:
        linear = linear @ np.transpose(BT709_TO_P3)
        return np.where(linear > 0.0031308, 1.055 * linear ** (1 / 2.4) - 0.055, 12.92 * linear)
    nits = 203 * linear @ np.transpose(BT709_TO_BT2020) + 1e-9
    if encoding == PQ:
        power = (nits / 10_000) ** 0.1593017578125
        return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    luminance = nits @ [0.2627, 0.6780, 0.0593] / 1000
    scene = nits / 1000 * luminance[..., None] ** (-0.2 / 1.2)
    upper = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene > 1 / 12, upper, np.sqrt(3 * scene))


def encode_photo(encoding, bit_depth=16):
    linear = np.where(PHOTO > 10, ((PHOTO / 255 + 0.055) / 1.055) ** 2.4, PHOTO / 255 / 12.92)
    return np.rint(encode_light(linear, encoding).clip(0, 1) * (2**bit_depth - 1)).astype(np.uint16)


def write_png(path, encoding):
    data, chunk = imagecodecs.png_encode(encode_photo(encoding)), b"cICP" + bytes([*encoding, 0, 1])
    chunk = struct.pack(">I8sI", 4, chunk, zlib.crc32(chunk))
    path.write_bytes(data[:33] + chunk + data[33:])


def write_avif(path, encoding):
    samples = encode_photo(encoding, 10)
    path.write_bytes(imagecodecs.avif_encode(samples, 99, bitspersample=10, **encoding._asdict()))


def write_jpeg_xl(path, encoding):
    options = {"primaries": min(encoding.primaries, 11), "transfer": encoding.transfer}
    path.write_bytes(imagecodecs.jpegxl_encode(encode_photo(encoding), 98, **options))


def write_heif(path, encoding):
    pillow_heif.from_bytes("RGB;16", (192, 128), encode_photo(encoding).tobytes()).save(
        path,
        quality=90,
        chroma=444,
        thumbnails=[96],
        color_primaries=encoding.primaries,
        transfer_characteristics=encoding.transfer,
    )


def write_clip(path, encoding):
    frame = av.VideoFrame.from_ndarray(encode_photo(encoding), "rgb48le")
    frame = frame.reformat(format="yuv444p10le", dst_colorspace="BT2020", dst_color_range="MPEG")
    with av.open(path, "w") as container:
        stream = container.add_stream("ffv1", 25, width=192, height=128, pix_fmt="yuv444p10le")
        codec = stream.codec_context
        codec.color_primaries, codec.color_trc = encoding
        codec.colorspace, codec.color_range = 9, 1
        container.mux(stream.encode(frame) + stream.encode())


WRITERS = {
    "png": write_png,
    "avif": write_avif,
    "jxl": write_jpeg_xl,
    "heic": write_heif,
    "mkv": write_clip,
}


@pytest.mark.parametrize("extension", WRITERS)
@pytest.mark.parametrize("encoding", [PQ, HLG, DISPLAY_P3], ids=["pq", "hlg", "p3"])
def test_encoded_picture_matches_its_srgb_original(tmp_path, extension, encoding):
    WRITERS[extension](path := tmp_path / f"a.{extension}", encoding)
    assert measure_error(decode_path(path), PHOTO) < 2.5
    reduced = PHOTO.reshape(64, 2, 96, 2, 3).mean(axis=(1, 3))
    # libheif makes the thumbnail by sampling the nearest pixel.
    assert measure_error(decode_path(path, 96), reduced) < (8 if extension == "heic" else 4)
    with open_media(os.fsencode(path)) as media:
        grey = media.decode_for_model(InputSpec(192, colour=False))
    assert measure_error(grey, PHOTO @ [0.299, 0.587, 0.114]) < 2.5
    if extension == "png":
        assert measure_error(load_export(path), PHOTO) < 1


@pytest.mark.parametrize("encoding", [PQ, HLG], ids=["pq", "hlg"])
def test_highlights_are_compressed_and_midtones_are_kept(encoding):
    linear = np.linspace(0, 4.5, 451)[None, :, None].repeat(3, axis=2)
    pixels = convert_encoded_to_srgb(np.float32(encode_light(linear, encoding)), encoding)
    assert np.ptp(pixels, axis=2).max() <= 1
    levels = pixels[0, :, 1].astype(int)
    assert levels[[0, 18, 50, 450]].tolist() == pytest.approx([0, 118, 188, 255], abs=1)
    assert (np.diff(levels) >= 0).all() and (np.diff(levels[100::100]) > 0).all()
