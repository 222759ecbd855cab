"""Exported class directories load correctly through torchvision's loader."""

import io
import pickle
import shutil
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageFile, ImageOps

from mediatable.media import portable
from mediatable.media.decode import open_media
from mediatable.media.formats import has_picture_extension
from mediatable.media.portable import Portability, inspect_header
from tests.support import SHARED_DATA, needs_shared

# A separate process, because this one has the HEIF plugin.
LOADER_SCRIPT = """
import pickle, sys
from PIL import Image
for path in sys.argv[1:]:
    image = Image.open(path).convert("RGB")
    reduced = image.resize((4, 4), Image.Resampling.BOX)
    pickle.dump((image.size, reduced.tobytes()), sys.stdout.buffer)
"""
Y, X = np.mgrid[:48, :64]
GRADIENT = Image.fromarray(np.dstack([4 * X, 5 * Y, 200 - 2 * X]).astype(np.uint8))


def assert_loaded_as(expected_images):
    """Assert that the loader reads each path in `expected_images` as its image."""
    command = [sys.executable, "-c", LOADER_SCRIPT, *expected_images]
    output = io.BytesIO(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    for path, expected in expected_images.items():
        size, data = pickle.load(output)
        reduced = expected.convert("RGB").resize((4, 4), Image.Resampling.BOX)
        error = np.abs(np.frombuffer(data, np.uint8) - np.asarray(reduced, int).ravel())
        assert (size, error.mean() < 2.5) == (expected.size, True), path


def make_exif(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


def make_swapped_profile():
    """Return an RGB profile whose red and blue primaries are exchanged, named like sRGB."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return profile.replace(b"rXYZ", b"tXYZ").replace(b"bXYZ", b"rXYZ").replace(b"tXYZ", b"bXYZ")


def make_white_cmyk_profile():
    """Return a CMYK profile whose lookup table maps every colour to white."""
    curve, matrix = bytes(range(256)), (np.eye(3) * 65536).astype(">i4").tobytes()
    table = b"mft1\0\0\0\0\4\3\2\0" + matrix + 4 * curve + b"\xff\x80\x80" * 16 + 3 * curve
    header = struct.pack(">I4xI12s12x4s", 144 + len(table), 0x02100000, b"scnrCMYKLab ", b"acsp")
    return header.ljust(128, b"\0") + struct.pack(">I4sII", 1, b"A2B0", 144, len(table)) + table


def write_png_with_trailing_exif(path, orientation):
    GRADIENT.save(path)
    data, chunk = path.read_bytes(), b"eXIf" + make_exif(orientation).tobytes()[6:]
    framed = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    path.write_bytes(data[:-12] + framed + data[-12:])


@pytest.fixture
def input_directory(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


def export_directory(library, input_directory, links=False):
    library.add_to_bucket("all", input_directory)
    result = library.find().export(input_directory.parent / "out", "folders", links=links)
    return result, input_directory.parent / "out" / "all"


@pytest.mark.parametrize("links", [False, True])
def test_misread_files_are_converted(empty_library, input_directory, links):
    expected = {}

    def save(name, image, expected_image, **options):
        image.save(input_directory / name, **options)
        expected[name] = expected_image

    grey = Image.fromarray((4 * X).astype(np.uint8))
    save("heic.jpg", GRADIENT, GRADIENT, format="HEIF", quality=95)
    save("avif.png", GRADIENT, GRADIENT, format="AVIF", quality=95)
    for extension in ("tif", "png"):
        save(f"16.{extension}", Image.fromarray((4 * 257 * X).astype(np.uint16)), grey)
    save("float.tif", Image.fromarray((X / 63).astype(np.float32)), grey)
    swapped = Image.merge("RGB", GRADIENT.split()[::-1])
    save("wide.png", GRADIENT, swapped, icc_profile=make_swapped_profile())
    white = Image.new("RGB", GRADIENT.size, "white")
    save("cmyk.jpg", GRADIENT.convert("CMYK"), white, icc_profile=make_white_cmyk_profile())
    transparent = GRADIENT.copy()
    transparent.putalpha(0)
    save("alpha.png", transparent, white)
    for orientation in range(2, 9):
        tagged = GRADIENT.copy()
        tagged.info["exif"] = make_exif(orientation).tobytes()
        upright = ImageOps.exif_transpose(tagged)
        for extension in ("jpg", "png", "webp"):
            options = {"exif": make_exif(orientation), "quality": 95}
            save(f"{orientation}.{extension}", GRADIENT, upright, **options)
    write_png_with_trailing_exif(input_directory / "late.png", 8)
    expected["late.png"] = upright
    result, class_directory = export_directory(empty_library, input_directory, links)
    assert (result.written, result.problems) == (len(expected), {})
    assert not any(path.is_symlink() for path in class_directory.iterdir())
    assert_loaded_as({class_directory / name: image for name, image in expected.items()})


def test_rotated_tiffs_load_upright(empty_library, input_directory):
    expected = {}
    for mode in ("L", "RGB"):
        for compression in ("raw", "tiff_lzw"):
            image, name = GRADIENT.convert(mode), f"{mode} {compression}.tif"
            image.save(input_directory / name, exif=make_exif(6), compression=compression)
            expected[name] = image.transpose(Image.Transpose.ROTATE_270)
    _, class_directory = export_directory(empty_library, input_directory)
    assert_loaded_as({class_directory / name: image for name, image in expected.items()})


@pytest.mark.parametrize("links", [False, True])
def test_correctly_loaded_files_are_unchanged(empty_library, input_directory, links):
    srgb_profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    GRADIENT.save(input_directory / "srgb.jpg", icc_profile=srgb_profile, exif=make_exif(1))
    GRADIENT.save(input_directory / "png.jpg", format="PNG")
    GRADIENT.convert("RGBA").save(input_directory / "opaque.png")
    GRADIENT.convert("CMYK").save(input_directory / "cmyk.jpg")
    GRADIENT.save(input_directory / "trailer.jpg")
    with (input_directory / "trailer.jpg").open("ab") as file:
        file.write(bytes(100_000))
    _, class_directory = export_directory(empty_library, input_directory, links)
    for path in input_directory.iterdir():
        assert (class_directory / path.name).read_bytes() == path.read_bytes()
        assert (class_directory / path.name).is_symlink() == links


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
def test_truncated_unscored_file_is_reported(empty_library, input_directory, name):
    GRADIENT.save(path := input_directory / name, compress_level=0)
    path.write_bytes(path.read_bytes()[:-150])
    result, class_directory = export_directory(empty_library, input_directory)
    assert (list(result.problems), class_directory.exists()) == ([path], False)


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "TIFF", "BMP", "WEBP"])
def test_header_inspection_decodes_no_pixels(image_format, monkeypatch):
    GRADIENT.save(file := io.BytesIO(), image_format)
    loaded_images = []
    monkeypatch.setattr(ImageFile.ImageFile, "load", lambda image: loaded_images.append(image))
    assert (inspect_header(file), loaded_images) == (Portability.PORTABLE, [])


def test_picture_above_loader_pixel_limit_is_reduced(tmp_path, monkeypatch):
    monkeypatch.setattr(portable, "MAX_LOADER_PIXELS", 1536)
    GRADIENT.save(tmp_path / "a.png")
    data = portable.convert_unless_portable(bytes(tmp_path / "a.png"), 0, ".png")
    assert Image.open(io.BytesIO(data)).size == (31, 23)


def test_export_imports_no_decoder_into_calling_process(input_directory, tmp_path):
    GRADIENT.save(input_directory / "a.gif")
    script = """
import sys, mediatable
with mediatable.Library(f"{sys.argv[1]}/a.mtlib") as library:
    library.add_to_bucket("all", f"{sys.argv[1]}/in")
    pictures, initial_modules = library.find(), set(sys.modules)
    print([pictures.export(f"{sys.argv[1]}/{name}", name).written for name in ("folders", "xmp")])
print({"PIL", "simplejpeg", "cv2", "rawpy", "av", "numba"} & (sys.modules.keys() - initial_modules))
"""
    command = [sys.executable, "-c", script, tmp_path]
    output = subprocess.run(command, capture_output=True, text=True)
    assert output.stdout.splitlines() == ["[1, 1]", "set()"], output.stderr


@needs_shared
def test_real_files_load_as_displayed(empty_library, input_directory):
    paths = sorted((SHARED_DATA / "formats").glob("*/*"))
    for index, path in enumerate(p for p in paths if has_picture_extension(bytes(p))):
        is_misnamed = path.parent.name in ("heic", "avif", "gif", "apng", "mpo")
        shutil.copy(path, input_directory / f"{index}{'.jpg' if is_misnamed else path.suffix}")
    result, class_directory = export_directory(empty_library, input_directory)
    assert result.problems == {}
    expected = {}
    for path in input_directory.iterdir():
        with open_media(bytes(path)) as media:
            (output_path,) = class_directory.glob(f"{path.stem}.*")
            expected[output_path] = Image.fromarray(media.decode_pixels(65_500))
    assert_loaded_as(expected)
