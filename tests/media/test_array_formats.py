import os
import struct
from types import SimpleNamespace

import imagecodecs
import numpy as np
import pytest
import rawpy
import tifffile
from PIL import Image, ImageCms

import mediatable
from mediatable.errors import DecodeError
from mediatable.media.base import InputSpec
from mediatable.media.decode import open_media
from mediatable.media.resample import apply_orientation
from tests.support.encoders import encode_netpbm, encode_psd
from tests.support.media import decode_path, load_export, load_photo, measure_error

PHOTO = load_photo()
GREY = np.array(Image.fromarray(PHOTO).convert("L"))
GREY_RGB = np.dstack([GREY] * 3)
LINEAR = np.where(PHOTO > 10, ((PHOTO / 255 + 0.055) / 1.055) ** 2.4, PHOTO / 255 / 12.92)


def scale_levels(pixels, dtype):
    dtype = np.dtype(dtype)
    return (pixels / 255 * (1 if dtype.kind == "f" else np.iinfo(dtype).max)).astype(dtype)


ENCODERS = {
    "lossy.jxl": lambda pixels: imagecodecs.jpegxl_encode(pixels, 95),
    "container.jxl": lambda pixels: imagecodecs.jpegxl_encode(pixels, usecontainer=True),
    "16.jxl": lambda pixels: imagecodecs.jpegxl_encode(scale_levels(pixels, "u2")),
    "12.jxl": lambda pixels: imagecodecs.jpegxl_encode(pixels * np.uint16(16), bitspersample=12),
    "animated.jxl": lambda pixels: imagecodecs.jpegxl_encode(
        np.stack([np.atleast_3d(pixels), ~np.atleast_3d(pixels)]), planar=False
    ),
    "8.jp2": imagecodecs.jpeg2k_encode,
    "8.j2k": lambda pixels: imagecodecs.jpeg2k_encode(pixels, codecformat="j2k"),
    "12.jp2": lambda pixels: imagecodecs.jpeg2k_encode(pixels * np.uint16(16), bitspersample=12),
    "8.psd": lambda pixels: encode_psd(pixels, 2 * pixels.ndim - 3),
    "16.psd": lambda pixels: encode_psd(scale_levels(pixels, "u2"), 2 * pixels.ndim - 3, 1, False),
    "8.psb": lambda pixels: encode_psd(pixels, 2 * pixels.ndim - 3, version=2),
    "8.tga": imagecodecs.tga_encode,
    "rle.tga": lambda pixels: imagecodecs.tga_encode(pixels, rle=True),
    "8.ppm": lambda pixels: encode_netpbm(pixels, 255),
    "7.pnm": lambda pixels: encode_netpbm(pixels, 127),
    "16.ppm": lambda pixels: encode_netpbm(pixels, 65535),
}


@pytest.mark.parametrize("name", ENCODERS)
@pytest.mark.parametrize("is_grey", [False, True])
def test_format_is_decoded_at_any_size(tmp_path, name, is_grey):
    image = Image.fromarray(load_photo((401, 267))).convert("L" if is_grey else "RGB")
    (path := tmp_path / name).write_bytes(ENCODERS[name](np.array(image)))
    assert measure_error(decode_path(path), image.convert("RGB")) < 2
    # The reduced levels of JPEG 2000 are offset by up to half of their pixel.
    assert measure_error(decode_path(path, 90), image.convert("RGB").resize((90, 60))) < 8
    with open_media(os.fsencode(path), read_whole=False) as media:
        pixels = media.decode_for_model(InputSpec(200, colour=False, halved=True))
    assert measure_error(pixels, image.convert("L").resize((100, 67))) < 8
    if path.suffix == ".ppm":
        assert measure_error(load_export(path), image.convert("RGB")) < 1


def test_every_format_is_found_and_scored(tmp_path):
    for name, encode in ENCODERS.items():
        (tmp_path / name).write_bytes(encode(PHOTO))
    Image.fromarray(PHOTO).convert("1").save(tmp_path / "1.pbm")
    errors = {result.path.name: result.error for result in mediatable.score(tmp_path)}
    assert errors.keys() == {*ENCODERS, "1.pbm"} and not any(errors.values())


@pytest.mark.parametrize("name", ENCODERS)
@pytest.mark.parametrize("kept_fraction", [0.002, 0.3])
def test_truncated_file_is_an_error(tmp_path, name, kept_fraction):
    data = ENCODERS[name](PHOTO)
    (tmp_path / name).write_bytes(data[: int(len(data) * kept_fraction) + 2])
    with pytest.raises(DecodeError, match=r"cut off|Not a picture"):
        decode_path(tmp_path / name)


@pytest.mark.parametrize("name", ["container.jxl", "16.jxl", "8.jp2", "8.tga"])
def test_alpha_is_composited_on_white(tmp_path, name):
    (tmp_path / name).write_bytes(ENCODERS[name](np.dstack([PHOTO, np.full_like(GREY, 51)])))
    assert measure_error(decode_path(tmp_path / name), PHOTO * 0.2 + 204) < 1


def test_jpeg_xl_orientation_is_applied(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(PHOTO).save(tmp_path / "a.jpg", exif=exif, quality=95)
    data = imagecodecs.jpegxl_encode_jpeg((tmp_path / "a.jpg").read_bytes())
    (tmp_path / "a.jxl").write_bytes(data)
    assert measure_error(decode_path(tmp_path / "a.jxl"), np.rot90(PHOTO, -1)) < 3


def convert_to_lab(pixels):
    """Return `pixels` as CIELAB with 128 added to a* and b*."""
    profiles = map(ImageCms.createProfile, ("sRGB", "LAB"))
    image = ImageCms.buildTransform(*profiles, "RGB", "LAB").apply(Image.fromarray(pixels))
    return np.dstack(image.split())


@pytest.mark.parametrize(
    ("samples", "colour_mode", "expected"),
    [
        (np.dstack([PHOTO, GREY, GREY]), 3, PHOTO),
        (np.dstack([PHOTO, np.full_like(GREY, 255)]), 4, PHOTO),
        (convert_to_lab(PHOTO), 9, PHOTO),
        (LINEAR.astype(np.float32), 3, PHOTO),
        (GREY, 2, np.dstack([GREY, ~GREY, 0 * GREY])),
    ],
    ids=["selection-masks", "cmyk", "lab", "32-bit", "indexed"],
)
def test_psd_colour_modes(tmp_path, samples, colour_mode, expected):
    palette = bytes(range(256)) + bytes(range(256))[::-1] + bytes(256)
    (tmp_path / "a.psd").write_bytes(encode_psd(samples, colour_mode, palette=palette))
    assert measure_error(decode_path(tmp_path / "a.psd"), expected) < 1.5


def test_psd_without_merged_image_names_the_remedy(tmp_path):
    resource = b"8BIM" + struct.pack(">HxxIIBx", 1057, 5, 1, 0)
    (tmp_path / "a.psd").write_bytes(encode_psd(PHOTO, resources=resource))
    with pytest.raises(DecodeError, match="Maximize Compatibility"):
        decode_path(tmp_path / "a.psd")


def test_excessive_sample_count_is_refused_from_the_header(tmp_path):
    data = bytearray(encode_psd(LINEAR.astype(np.float32)))
    data[14:22] = struct.pack(">II", 22_000, 22_000)
    (tmp_path / "a.psd").write_bytes(data)
    with pytest.raises(DecodeError, match="4 GB of samples"):
        decode_path(tmp_path / "a.psd")


@pytest.mark.parametrize("dtype", ["u1", "u2", "u4", "f2", "f4", "f8"])
@pytest.mark.parametrize("photometric", ["minisblack", "miniswhite", "rgb"])
@pytest.mark.parametrize("alpha_type", ["unassalpha", "assocalpha", "unspecified"])
@pytest.mark.parametrize("is_planar", [False, True])
def test_tiff_layouts(tmp_path, dtype, photometric, alpha_type, is_planar):
    pixels = np.atleast_3d(PHOTO if photometric == "rgb" else GREY).copy()
    pixels[0, :2] = [[0], [255]]
    stored = ~pixels if photometric == "miniswhite" else pixels
    stored = stored * 0.6 if alpha_type == "assocalpha" else stored
    samples = scale_levels(np.dstack([stored, np.full_like(GREY, 153)]), dtype)
    tifffile.imwrite(
        path := tmp_path / "a.tif",
        np.moveaxis(samples, 2, 0) if is_planar else samples,
        photometric=photometric,
        planarconfig="separate" if is_planar else "contig",
        extrasamples=[alpha_type],
    )
    expected = np.broadcast_to(pixels, PHOTO.shape)
    expected = expected if alpha_type == "unspecified" else expected * 0.6 + 102
    assert measure_error(decode_path(path), expected) < 1.5
    assert measure_error(load_export(path), expected) < 1.5


@pytest.mark.parametrize(
    ("samples", "options"),
    [
        (PHOTO, {"compression": "jpeg2000"}),
        (PHOTO, {"bigtiff": True, "byteorder": ">"}),
        (PHOTO * np.uint16(16), {"bitspersample": 12}),
        (convert_to_lab(PHOTO) * np.uint16(256) ^ np.uint16([0, 32768, 32768]), {"photometric": 8}),
        (scale_levels(np.dstack([~PHOTO, 0 * GREY]), "f4"), {"photometric": "separated"}),
        (np.float32(LINEAR), {"iccprofile": imagecodecs.cms_profile("linearrgb")}),
        (np.float32(PHOTO / 255), {"iccprofile": b"invalid"}),
    ],
    ids=["jpeg2000", "bigtiff", "12-bit", "lab", "cmyk", "linear", "invalid-profile"],
)
def test_tiff_encodings(tmp_path, samples, options):
    tifffile.imwrite(tmp_path / "a.tif", samples, **{"photometric": "rgb"} | options)
    assert measure_error(decode_path(tmp_path / "a.tif"), PHOTO) < 2


@pytest.mark.parametrize("orientation", range(1, 9))
def test_float_tiff_orientation_is_applied(tmp_path, orientation):
    tags = [(0x0112, "H", 1, orientation)]
    tifffile.imwrite(tmp_path / "a.tif", np.float32(PHOTO / 255), photometric="rgb", extratags=tags)
    assert measure_error(decode_path(tmp_path / "a.tif"), apply_orientation(PHOTO, orientation)) < 1


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, -1e30])
@pytest.mark.parametrize("profile", [None, imagecodecs.cms_profile("srgb")], ids=["plain", "icc"])
def test_invalid_float_is_black(tmp_path, value, profile):
    samples = np.full((8, 8, 3), 0.6, np.float32)
    samples[0, 0] = value
    tifffile.imwrite(tmp_path / "a.tif", samples, photometric="rgb", iccprofile=profile)
    assert decode_path(tmp_path / "a.tif")[0, :2, 1].tolist() == [0, 153]


@pytest.mark.parametrize("name", ["float.tif", "16.ppm", "8.ppm", "16.psd", "16.jxl", "8.jp2"])
def test_file_that_is_not_read_whole_decodes_equally(tmp_path, monkeypatch, name):
    monkeypatch.setattr("mediatable.media.decode.SMALL_FILE_BYTES", 0)
    if name in ENCODERS:
        (tmp_path / name).write_bytes(ENCODERS[name](PHOTO))
    else:
        tifffile.imwrite(tmp_path / name, np.float32(PHOTO / 255), photometric="rgb")
    with open_media(os.fsencode(tmp_path / name), read_whole=False) as media:
        assert measure_error(media.decode_pixels(500), PHOTO) == 0


def test_bmp_with_unusual_bit_masks(tmp_path):
    words = PHOTO[::-1].astype("<u4") @ np.array([1 << 24, 1 << 4, 1 << 16], "<u4")
    header = struct.pack("<IiiHHI20x3I", 40, 120, 80, 1, 32, 3, 255 << 24, 255 << 4, 255 << 16)
    data = b"BM" + struct.pack("<I4xI", 66 + words.nbytes, 66) + header + words.tobytes()
    (tmp_path / "a.bmp").write_bytes(data)
    assert measure_error(decode_path(tmp_path / "a.bmp"), PHOTO) == 0
    assert measure_error(load_export(tmp_path / "a.bmp"), PHOTO) == 0


def test_profile_with_degenerate_primaries_is_ignored(tmp_path):
    profile = bytearray(imagecodecs.cms_profile("adobergb"))
    for name, primary in {
        b"rXYZ": (0, 0, 0),
        b"gXYZ": (-(1 << 31), 0, 0),
        b"bXYZ": (0, 0, 0),
    }.items():
        (offset,) = struct.unpack_from(">I", profile, profile.index(name) + 4)
        struct.pack_into(">3i", profile, offset + 8, *primary)
    Image.fromarray(PHOTO).save(tmp_path / "a.png", icc_profile=bytes(profile))
    assert measure_error(decode_path(tmp_path / "a.png"), PHOTO) == 0


def test_raw_file_with_unsupported_preview_is_developed(tmp_path, monkeypatch):
    class RawWithHevcPreview:
        sizes = SimpleNamespace(width=120, height=80, flip=0)

        def extract_thumb(self):
            raise NotImplementedError("thumb type: 6")

        def postprocess(self, **options):
            return PHOTO

        open_buffer = close = lambda *arguments: None

    monkeypatch.setattr(rawpy, "RawPy", RawWithHevcPreview)
    (tmp_path / "a.cr3").write_bytes(b"\0\0\0\x18ftypcrx ")
    assert measure_error(decode_path(tmp_path / "a.cr3"), PHOTO) == 0
